"""Kernel functions on input rows, and their values against a fixed set of rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse

from taxolearn._arrays.checks import require
from taxolearn._arrays.rows import Rows
from taxolearn._methods.mmr.products import dense_dots, sparse_product, tiled
from taxolearn._runtime.errors import InputError

Array: TypeAlias = np.ndarray | sparse.csr_array
KernelFunction = Callable[[Array, Array], Array]

KERNELS = ("linear", "poly", "rbf", "precomputed")

_DENSE = 0.15  # the share of non-zeros from which multiplying the zeros too is quicker


@dataclass(frozen=True)
class Kernel:
    """An input kernel and its parameters: one of KERNELS, or a user's function, which cannot be saved."""

    kind: str | KernelFunction
    gamma: float = 1.0
    degree: int = 1
    coef0: float = 0.0
    dense_input: bool = False  # whether the function takes arrays, and not sparse matrices

    def __post_init__(self) -> None:
        require(callable(self.kind) or self.kind in KERNELS, "a known kernel")
        require(self.gamma > 0 and 0 < self.degree <= 100 and self.coef0 >= 0, "a kernel's parameters")

    def anchors(self, X: Rows) -> Rows:
        """Return the rows that stand for the training rows X in the kernel.

        They are X itself, or for a precomputed kernel unit rows, a product with which picks a column.
        """
        return Rows.of(sparse.eye_array(X.n_rows, format="csr")) if self.kind == "precomputed" else X


class Gram:
    """Computes a kernel's values between any rows and a fixed set of them, the anchors."""

    def __init__(self, kernel: Kernel, anchors: Rows) -> None:
        self.kernel, self.anchors = kernel, anchors
        self._dense = len(anchors.values) > _DENSE * anchors.n_rows * anchors.width
        if callable(kernel.kind):
            self._user_anchors = self._for_user(anchors)
        elif self._dense:
            rows = anchors.matrix.toarray()
            # Distances are the same from any origin, and rounding is least from the middle.
            self._origin = rows.mean(axis=0) if kernel.kind == "rbf" else np.float32(0)
            rows -= self._origin
            self._tiles, self._squares = tiled(rows), np.square(rows).sum(axis=1)
        else:
            self._transposed, self._squares = Rows.of(anchors.matrix.T.tocsr()), row_squares(anchors)

    def __call__(self, X: Rows) -> np.ndarray:
        """Return the kernel's values, rows by anchors, as float32."""
        kind = self.kernel.kind
        with np.errstate(over="ignore", invalid="ignore", under="ignore"):
            return check_finite(self._call_function(kind, X) if callable(kind) else self._compute_built_in(X))

    def _compute_built_in(self, X: Rows) -> np.ndarray:
        """Compute a built-in kernel between X and the anchors."""
        kernel = self.kernel
        if self._dense:
            rows = X.matrix.toarray() - self._origin
            values, squares = dense_dots(rows, self._tiles)[:, : self.anchors.n_rows], (rows**2).sum(axis=1)
        else:
            values, squares = sparse_product(X, self._transposed), row_squares(X)
        if kernel.kind == "rbf":
            values -= self._squares / 2
            values -= squares[:, None] / 2
            values *= 2 * kernel.gamma
            return np.exp(values, out=values)
        if kernel.kind == "poly":
            base = values * kernel.gamma + kernel.coef0
            values[:] = base
            for _ in range(kernel.degree - 1):
                values *= base
        return values

    def _call_function(self, function: KernelFunction, X: Rows) -> np.ndarray:
        """Call the user's kernel on X and the anchors, and check the shape of its result."""
        shape = X.n_rows, self.anchors.n_rows
        if 0 in shape:
            return np.zeros(shape, np.float32)
        found = function(self._for_user(X), self._user_anchors)
        values = dense_copy(found, np.float32)
        if values.shape != shape:
            raise InputError(
                f"kernel(A, B) must return a matrix of A's rows by B's rows, {shape}, not {values.shape}."
            )
        return values

    def _for_user(self, X: Rows) -> Array:
        """Convert rows to the float64 matrix, dense or sparse, that the user's kernel takes."""
        matrix = X.matrix.astype(np.float64)
        return matrix.toarray() if self.kernel.dense_input else matrix


def dense_copy(given: ArrayLike | sparse.sparray, dtype: DTypeLike) -> np.ndarray:
    """Copy a user's numbers, which may be a sparse matrix, into an array."""
    is_sparse = isinstance(given, sparse.sparray | sparse.spmatrix)
    return np.array(sparse.csr_array(given).toarray() if is_sparse else given, dtype)


def row_squares(X: Rows) -> np.ndarray:
    """Return each row's squared length."""
    squares = sparse.csr_array((np.square(X.values), X.columns.view(np.int32), X.starts), (X.n_rows, X.width))
    return squares.sum(axis=1)


def check_finite(values: np.ndarray) -> np.ndarray:
    """Return a kernel's values as they are. Raise InputError if one is NaN or infinite."""
    if not np.isfinite(values).all():
        raise InputError(
            "The kernel gave NaN or a number too large for float32. Scale X, or change the kernel."
        )
    return values
