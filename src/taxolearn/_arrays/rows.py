"""The one form of matrix that kernels read, and the fence that any other form passes to become it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse

from taxolearn._runtime.errors import InputError
from taxolearn._runtime.limits import MAX_FEATURES
from taxolearn._runtime.workers import slices

_DENSE = 0.25  # the share of non-zeros from which filling in the zeros costs little


class Rows(NamedTuple):
    """Compressed sparse rows in fixed types, so that each kernel compiles once.

    Columns are unsigned because Numba tests every signed index for being negative. No row repeats one.
    """

    starts: np.ndarray  # int64, from 0
    columns: np.ndarray  # uint32
    values: np.ndarray  # float32
    width: int

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Rows:
        """Wrap a CSR matrix of our own making. `as_rows` is for a user's."""
        columns = as_kernel_array(matrix.indices, np.int32).view(np.uint32)
        values = as_kernel_array(matrix.data, np.float32)
        return cls(as_kernel_array(matrix.indptr, np.int64), columns, values, int(matrix.shape[1]))

    @classmethod
    def dense(cls, array: np.ndarray) -> Rows:
        """Store every cell of an array, zeros too.

        Kernels take a faster path over columns 0, 1, 2... at the start of a row.
        """
        n_rows, width = array.shape
        columns = np.tile(np.arange(width, dtype=np.uint32), n_rows)
        return cls(np.arange(n_rows + 1) * width, columns, as_kernel_array(array, np.float32).ravel(), width)

    @classmethod
    def stack(cls, parts: Sequence[Rows]) -> Rows:
        """Join parts of one width, one below the other."""
        if len(parts) == 1:
            return parts[0]
        starts = offsets(np.concatenate([np.diff(part.starts) for part in parts]))
        columns = np.concatenate([part.columns for part in parts])
        return cls(starts, columns, np.concatenate([part.values for part in parts]), parts[0].width)

    @classmethod
    def collected(cls, parts: Iterable[Rows], n_entries: int, width: int) -> Rows:
        """Stack parts of at most `n_entries` entries in all, holding only one at a time."""
        columns, values, lengths, end = np.empty(n_entries, np.uint32), np.empty(n_entries, np.float32), [], 0
        for part in parts:
            start, end = end, end + part.n_entries
            columns[start:end], values[start:end] = part.columns, part.values
            lengths.append(np.diff(part.starts))
        return cls(offsets(np.concatenate(lengths)), columns[:end], values[:end], width)

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @property
    def n_entries(self) -> int:
        return len(self.values)

    @property
    def n_filled(self) -> int:
        """The number of rows that have an entry."""
        return int(np.count_nonzero(np.diff(self.starts)))

    @property
    def square(self) -> float:
        """The sum of the squares of all entries."""
        parts = slices(self.n_entries, 2**16)
        return float(sum(np.square(self.values[part], dtype=np.float64).sum() for part in parts))

    @property
    def matrix(self) -> sparse.csr_array:
        """A SciPy view that shares these arrays, so it must not be changed or sorted in place."""
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts
        return sparse.csr_array((self.values, self.columns.view(np.int32), starts), (self.n_rows, self.width))

    def take(self, rows: slice | np.ndarray) -> Rows:
        """Return some rows. A slice shares these arrays, and row numbers copy them."""
        if not isinstance(rows, slice):
            return Rows.of(self.matrix[rows])
        start, stop, _ = rows.indices(self.n_rows)
        entries = slice(self.starts[start], self.starts[stop])
        starts = self.starts[start : stop + 1] - entries.start
        return Rows(starts, self.columns[entries], self.values[entries], self.width)


def as_kernel_array(array: ArrayLike, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return the array as contiguous, aligned and writable, copying only if it is not.

    Numba would compile again for any other array.
    """
    array = np.asarray(array, dtype, order="C")
    return array if array.flags.behaved else array.copy()


def offsets(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return where each of consecutive runs starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


def as_rows(X: Any) -> Rows:
    """Check a sparse matrix, array or data frame, and convert it without changing it."""
    if _is_canonical_csr(X):
        return Rows.of(X)
    if not sparse.issparse(X):
        X = _dense_numbers(X)
        if X.shape[1] <= MAX_FEATURES and np.count_nonzero(X) > _DENSE * X.size and np.isfinite(X).all():
            # SciPy's conversion takes several times as long.
            rows, filled = Rows.dense(X), X != 0
            if filled.all():
                return rows
            return Rows(offsets(filled.sum(axis=1)), rows.columns[filled.ravel()], X[filled], rows.width)
    matrix = _sparse_as_csr(X) if sparse.issparse(X) else sparse.csr_array(X)
    if matrix.shape[1] > MAX_FEATURES:
        raise InputError(f"X has {matrix.shape[1]:,} columns; the limit is {MAX_FEATURES:,}. Renumber them.")
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.astype(np.float64)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    with np.errstate(over="ignore"):
        rows = Rows.of(matrix)
    if not np.isfinite(rows.values).all():
        entry = np.argmin(np.isfinite(rows.values))
        raise InputError(
            f"X has NaN, infinity or a number too large for float32 in row "
            f"{np.searchsorted(rows.starts, entry, 'right') - 1}, column {rows.columns[entry]} "
            "(counting from 0). Fill it in, or drop the row."
        )
    return rows


def _is_canonical_csr(X: Any) -> bool:
    """Tell whether X is a sound float CSR matrix in canonical form, with no stored zero.

    SciPy's checks take several times as long as a search.
    """
    if not (sparse.issparse(X) and X.format == "csr" and X.ndim == 2 and X.dtype.char in "fd"):
        return False
    starts, columns, sizes = X.indptr, X.indices, np.abs(X.data)
    if starts.shape != (X.shape[0] + 1,) or not columns.shape == sizes.shape == (starts[-1],):
        return False
    if not (len(columns) and starts[0] == 0 and (starts[:-1] <= starts[1:]).all()):
        return False
    rising = np.empty(len(columns) + 1, bool)
    np.less(columns[:-1], columns[1:], out=rising[1:-1])
    rising[starts] = True
    in_range = 0 <= columns.min() <= columns.max() < X.shape[1] <= MAX_FEATURES
    return bool(in_range and rising.all() and 0 < sizes.min() <= sizes.max() < 3e38)


def _sparse_as_csr(X: Any) -> sparse.csr_array:
    """Check a user's sparse matrix, and convert it to CSR."""
    _check_shape_and_kind(X)
    try:
        if X.format in ("csr", "csc"):  # SciPy's own routines trust these indices, as ours do
            type(X)((X.data, X.indices, X.indptr), X.shape).check_format()
        matrix = X.tocsr()
    except ValueError as error:
        raise InputError(f"X is a damaged sparse matrix: {error}.") from error
    # A new wrapper, because the user's may remember a sortedness that no longer holds.
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), matrix.shape)


def _dense_numbers(X: Any) -> np.ndarray:
    """Convert a user's array or frame to a float32 matrix, refusing text."""
    array = np.asarray(X)
    if array.dtype.kind in "US" or (array.dtype.kind == "O" and array.size and type(array.flat[0]) is str):
        raise InputError("X holds text, not numbers. Use TextClassifier for texts.")
    _check_shape_and_kind(array)
    with np.errstate(over="ignore"):
        return array.astype(np.float32, copy=False)


def _check_shape_and_kind(X: Any) -> None:
    """Refuse an array that is complex, or that has not two dimensions."""
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported. Give real numbers.")
    if X.ndim != 2:
        raise InputError(
            f"X must have two dimensions, not the shape {X.shape}. "
            "Reshape your data with X.reshape(1, -1) if it is one row."
        )


def is_mostly_filled(X: Rows) -> bool:
    """Tell whether so many cells have an entry that X is best treated as dense."""
    return X.n_entries > _DENSE * X.n_rows * X.width
