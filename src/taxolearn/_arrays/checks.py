"""Checks for the parts of a model. A part is a frozen dataclass that checks itself when it is made.

Kernels check no bounds, and a model file may hold anything, so no part exists unchecked.
"""

import numpy as np


class DamagedPart(ValueError):
    """A part of a model contradicts itself or its neighbours."""


def require(condition: object, what: str) -> None:
    """Raise `DamagedPart` unless the condition holds. `what` says what was expected."""
    if not condition:
        raise DamagedPart(f"expected {what}")


def require_array(
    array: np.ndarray, name: str, dtype: type, *shape: int | None, below: int | None = None
) -> None:
    """Require a finite, contiguous array of this type and shape, with values within [0, below).

    None in the shape stands for any length.
    """
    require(isinstance(array, np.ndarray) and array.dtype == dtype, f"{name} of type {dtype.__name__}")
    fits = array.ndim == len(shape) and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    require(fits and array.flags.c_contiguous, f"{name} of shape {shape}")
    require(array.dtype.kind != "f" or np.isfinite(array).all(), f"finite {name}")
    if below is not None and array.size:
        require(array.min() >= 0 and array.max() < below, f"{name} from 0 to below {below}")


def require_offsets(
    starts: np.ndarray, name: str, total: int, count: int | None = None, dtype: type = np.int64
) -> None:
    """Require the starts of `count` consecutive runs that cover `total` entries."""
    require_array(starts, name, dtype, None if count is None else count + 1)
    covers = len(starts) and starts[0] == 0 and starts[-1] == total
    require(covers and (starts[:-1] <= starts[1:]).all(), f"{name} that rise from 0 to {total}")
