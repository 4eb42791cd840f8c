"""Checks on the numbers that a user gives. scikit-learn's own are not public."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from taxolearn._runtime.errors import InputError


def check_whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    is_whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not is_whole or not least <= int(value) <= most:
        span = f"from {least}" + (f" to {most:,}" if most < math.inf else "")
        raise InputError(f"{name} must be a whole number {span}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, *, above: float | None = None, least: float | None = None) -> float:
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if (
        not math.isfinite(number)
        or (above is not None and number <= above)
        or (least is not None and number < least)
    ):
        bound = f" above {above}" if above is not None else f" from {least}" if least is not None else ""
        raise InputError(f"{name} must be a number{bound}, not {value!r}.")
    return number


def check_share(name: str, value: object) -> float:
    if not (isinstance(value, float | np.floating) and 0 < value < 1):
        raise InputError(f"{name} must lie between 0 and 1, such as 0.95, not {value!r}.")
    return float(value)


def seed_of(random_state: Any) -> int:
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31 - 1))  # as scikit-learn draws it
    return check_whole("random_state", random_state, 0)
