"""Rows laid out for kernels that pass over them often: in the least space, and dense at the start."""

import threading
from typing import NamedTuple

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.rows import Rows, as_kernel_array
from taxolearn._runtime.jit import inlined, kernel

_LEAST_DENSE = 16  # fewer may be chance, and would gain nothing

_this_thread = threading.local()


@inlined
def starts_dense(X: Rows, row: int, most: int) -> int:
    """Count how many of a row's first entries, up to `most`, are its columns 0, 1, 2..."""
    start, count = X.starts[row], 0
    while count < most and start + count < X.starts[row + 1] and X.columns[np.uint64(start + count)] == count:
        count += 1
    return count


@inlined
def dense_dot(
    weights: np.ndarray, first: int, stride: int, values: np.ndarray, start: int, count: int
) -> simd.Lanes:
    """Sum values[start + j] * the lanes at weights[first + j * stride], for j below `count`.

    Four partial sums keep one multiply-add from waiting for the last.
    """
    a = b = c = d = simd.splat(0.0)
    for column in range(0, count - 3, 4):
        at, entry = first + column * stride, start + column
        a = a + simd.splat(values[np.uint64(entry)]) * simd.load(weights, at)
        b = b + simd.splat(values[np.uint64(entry + 1)]) * simd.load(weights, at + stride)
        c = c + simd.splat(values[np.uint64(entry + 2)]) * simd.load(weights, at + 2 * stride)
        d = d + simd.splat(values[np.uint64(entry + 3)]) * simd.load(weights, at + 3 * stride)
    for column in range(count & ~3, count):
        a = a + simd.splat(values[np.uint64(start + column)]) * simd.load(weights, first + column * stride)
    return (a + b) + (c + d)


class Compact(NamedTuple):
    """Rows split into the features that several of them share, and those that only one has.

    Most features of text occur in one row only, and so link no two rows.
    """

    shared: Rows  # the features that several rows have, renumbered from 0
    private: Rows  # the others, under their own numbers
    features: np.ndarray  # the own number of each column of `shared`
    n_dense: int = 0  # every row starts with this many columns, numbered 0, 1, 2... both here and in X


def compact(X: Rows, rows: np.ndarray) -> Compact:
    """Copy some rows of X, split into their shared features, renumbered from 0, and their private ones."""
    # Zeroing a table as wide as X for each of thousands of small nodes would cost more than training them.
    table = getattr(_this_thread, "table", None)
    _this_thread.table = None
    if table is None or len(table) < X.width:
        table = np.zeros(X.width, np.int32)
    rows = as_kernel_array(rows, np.int64)
    n_entries = int((X.starts[rows + 1] - X.starts[rows]).sum())
    seen = np.empty(min(n_entries, X.width) + 1, np.uint32)
    features = np.empty_like(seen)
    n_seen, width = _renumber(X, rows, table, seen, features)
    n_dense = _count_dense_columns(X, rows) if len(rows) > 1 else 0
    private = _allocate_rows(len(rows), n_seen - width, X.width)
    if _is_range(rows, X.n_rows) and _is_range(
        features[:width], X.width
    ):  # as at the root of a large vocabulary
        return Compact(X, _without_spare(private), features[:width], n_dense)
    shared = _allocate_rows(len(rows), n_entries - (n_seen - width), width)
    _split(X, rows, table, seen[:n_seen], shared, private)
    _this_thread.table = table
    return Compact(_without_spare(shared), _without_spare(private), features[:width], n_dense)


def _is_range(numbers: np.ndarray, count: int) -> bool:
    """Tell whether the numbers are 0, 1, 2... up to `count` - 1."""
    return len(numbers) == count and np.array_equal(numbers, np.arange(count))


def _allocate_rows(n_rows: int, n_entries: int, width: int) -> Rows:
    """Allocate rows to be filled in, with one spare entry that a kernel may overwrite."""
    spare = n_entries + 1
    return Rows(
        np.zeros(n_rows + 1, np.int64), np.empty(spare, np.uint32), np.empty(spare, np.float32), width
    )


def _without_spare(rows: Rows) -> Rows:
    """Return the rows without their spare last entry."""
    return Rows(rows.starts, rows.columns[:-1], rows.values[:-1], rows.width)


@kernel
def _count_dense_columns(X: Rows, rows: np.ndarray) -> int:
    """Count the columns 0, 1, 2... with which all these rows start, or return 0 if they are few."""
    count = X.width
    for row in rows:
        count = starts_dense(X, row, count)
        if count < _LEAST_DENSE:
            return 0
    return count


# These loops write every entry and advance only past those that belong, since a branch would be a coin toss.


@inlined
def _entries(X: Rows, rows: np.ndarray, position: int) -> range:
    """Return the range of entries of `rows[position]`, and prefetch later rows, which lie scattered."""
    simd.prefetch(X.starts, rows[min(position + 8, len(rows) - 1)])
    ahead = X.starts[np.uint64(rows[min(position + 4, len(rows) - 1)])]
    simd.prefetch(X.columns, ahead)
    simd.prefetch(X.values, ahead)
    return range(np.uint64(X.starts[rows[position]]), np.uint64(X.starts[rows[position] + 1]))


@kernel
def _renumber(
    X: Rows, rows: np.ndarray, table: np.ndarray, seen: np.ndarray, shared: np.ndarray
) -> tuple[int, int]:
    """List and count the columns that occur, and the shared ones. `table` gets their new numbers, or -1."""
    n_seen = n_shared = 0
    for position in range(len(rows)):
        for entry in _entries(X, rows, position):
            column = X.columns[entry]
            seen[np.uint64(n_seen)] = column
            n_seen += table[column] == 0
            table[column] += 1
    for at in range(n_seen):
        shared[np.uint64(n_shared)] = column = seen[at]
        is_shared = table[column] > 1
        table[column] = (n_shared + 1) * is_shared - 1  # n_shared if is_shared, else -1
        n_shared += is_shared
    return n_seen, n_shared


@kernel
def _split(
    X: Rows, rows: np.ndarray, table: np.ndarray, seen: np.ndarray, shared: Rows, private: Rows
) -> None:
    """Copy the rows' entries into `shared` or `private`, as `table` says, and reset `table` to zeros."""
    n_shared = n_private = np.uint64(0)
    for position in range(len(rows)):
        for entry in _entries(X, rows, position):
            column, value = X.columns[entry], X.values[entry]
            local = table[column]
            shared.columns[n_shared], shared.values[n_shared] = local, value
            private.columns[n_private], private.values[n_private] = column, value
            n_shared += np.uint64(local >= 0)
            n_private += np.uint64(local < 0)
        shared.starts[position + 1], private.starts[position + 1] = n_shared, n_private
    for at in range(len(seen)):
        table[seen[at]] = 0
