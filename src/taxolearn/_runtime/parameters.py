"""Checks on the numbers that a user gives. scikit-learn's own are not public."""

import math
from numbers import Integral, Real

import numpy as np

from taxolearn._runtime.errors import InputError


def check_whole(name: str, value: object, least: int, most: float = math.inf) -> int:
    """Return a setting as an int, refusing all but a whole number from `least` to `most`."""
    # The test for int comes first, because that for Integral is slow.
    if type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool)):
        number = int(value)
        if least <= number <= most:
            return number
    span = f"from {least}" + (f" to {most:,}" if most < math.inf else "")
    raise InputError(f"{name} must be a whole number {span}, not {value!r}.")


def check_number(
    name: str, value: object, *, above: float | None = None, least: float | None = None
) -> float:
    """Return a setting as a float, refusing all but a finite number within the given bound."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if (
        not math.isfinite(number)
        or (above is not None and number <= above)
        or (least is not None and number < least)
    ):
        bound = ""
        if above is not None:
            bound = f" above {above}"
        elif least is not None:
            bound = f" from {least}"
        raise InputError(f"{name} must be a number{bound}, not {value!r}.")
    return number


def check_share(name: str, value: object) -> float:
    """Return a setting as a float, refusing all but one strictly between 0 and 1."""
    if not (isinstance(value, float | np.floating) and 0 < value < 1):
        raise InputError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)


def seed_of(random_state: object) -> int:
    """Return the seed for a `random_state`: the number itself, or else one drawn from the generator."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))  # as scikit-learn draws it
    return check_whole("random_state", random_state, 0)
