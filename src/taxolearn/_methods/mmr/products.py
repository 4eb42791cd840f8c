"""Matrix products in which each row's result is the same, to the bit, in any batch and on any thread."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from taxolearn._arrays import simd
from taxolearn._arrays.checks import require, require_array, require_offsets
from taxolearn._arrays.rows import Rows
from taxolearn._arrays.simd import LANES
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import slices

_TABLE_CELLS = 2**22  # in a dense table of intermediate results


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """Compressed sparse rows, as a part of a model."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    width: int

    def __post_init__(self) -> None:
        require(0 <= self.width < 2**31, "a width")
        require_array(self.columns, "columns", np.uint32, None, below=self.width)
        require_array(self.values, "values", np.float32, len(self.columns))
        require_offsets(self.starts, "row starts", len(self.columns))

    @classmethod
    def of(cls, matrix: sparse.sparray | np.ndarray) -> SparseMatrix:
        """Convert a dense or SciPy matrix."""
        return cls(*Rows.of(sparse.csr_array(matrix)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def rows(self) -> Rows:
        return Rows(self.starts, self.columns, self.values, self.width)


def batches(X: Rows, width: int) -> list[Rows]:
    """Split X into batches, each small enough for a dense table of results that is `width` wide."""
    return [X.take(part) for part in slices(X.n_rows, max(1, _TABLE_CELLS // max(width, 1)))]


def with_constant(X: Rows, value: float) -> Rows:
    """Return X with one more column that holds `value` in every row. Its weight is a regularised bias."""
    ends = X.starts[1:]
    columns, values = np.insert(X.columns, ends, X.width), np.insert(X.values, ends, value)
    return Rows(X.starts + np.arange(len(X.starts)), columns, values, X.width + 1)


def sparse_product(left: Rows, right: Rows) -> np.ndarray:
    """Multiply two sparse matrices, and return the product as a dense one."""
    require(left.width == right.n_rows, "matrices that can be multiplied")
    out = np.zeros((left.n_rows, right.width), np.float32)
    _sparse_product(left, right, out)
    return out


@kernel
def _sparse_product(left: Rows, right: Rows, out: np.ndarray) -> None:
    """Add the product of `left` and `right` to `out`."""
    for row in range(len(out)):
        sums = out[row]
        for entry in range(left.starts[row], left.starts[row + 1]):
            inner, value = np.int64(left.columns[entry]), left.values[entry]
            for at in range(np.uint64(right.starts[inner]), np.uint64(right.starts[inner + 1])):
                sums[right.columns[at]] += value * right.values[at]


def tiled(rows: np.ndarray) -> np.ndarray:
    """Rearrange dense rows into tiles of sixteen, column by column, for sixteen products with one load."""
    padded = np.pad(rows, ((0, -len(rows) % LANES), (0, 0)))
    return np.ascontiguousarray(padded.reshape(-1, LANES, rows.shape[1]).transpose(0, 2, 1))


def dense_dots(rows: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """Return the dot product of each of `rows` with each row in `tiles`, the padding included."""
    require(rows.shape[1] == tiles.shape[1], "rows of one width")
    padded = np.ascontiguousarray(np.pad(rows, ((0, -len(rows) % 4), (0, 0))))
    out = np.empty((len(padded), len(tiles) * LANES), np.float32)
    _dense_dots(padded, tiles.ravel(), len(tiles), out.ravel())
    return out[: len(rows)]


@kernel
def _dense_dots(rows: np.ndarray, tiles: np.ndarray, n_tiles: int, out: np.ndarray) -> None:
    """Write the dot products of `rows` with the tiled rows into `out`, four rows at a time."""
    width, stride = rows.shape[1], n_tiles * LANES
    for first in range(0, n_tiles, 16):  # these tiles stay in the cache while all the rows pass
        for row in range(0, len(rows), 4):
            w, x, y, z = rows[row], rows[row + 1], rows[row + 2], rows[row + 3]
            for tile in range(first, min(first + 16, n_tiles)):
                a = b = c = d = simd.splat(0.0)
                for column in range(width):
                    lanes = simd.load(tiles, (tile * width + column) * LANES)
                    a, b = a + simd.splat(w[column]) * lanes, b + simd.splat(x[column]) * lanes
                    c, d = c + simd.splat(y[column]) * lanes, d + simd.splat(z[column]) * lanes
                at = row * stride + tile * LANES
                simd.store(out, at, a)
                simd.store(out, at + stride, b)
                simd.store(out, at + 2 * stride, c)
                simd.store(out, at + 3 * stride, d)
