"""Copying some rows of a matrix into the least space, for work that passes over them many times."""

import threading
from typing import NamedTuple

import numpy as np

from taxolearn._core.dense import starts_dense
from taxolearn._core.jit import kernel
from taxolearn._core.rows import Rows, plain

_LEAST_DENSE = 16  # fewer may be chance, and would gain nothing

_this_thread = threading.local()


class Compact(NamedTuple):
    """Rows in two parts. Most features of text occur in one row only, and so link no two rows."""

    shared: Rows  # the features that several rows have, renumbered from 0
    private: Rows  # the others, under their own numbers
    features: np.ndarray  # the own number of each column of `shared`
    n_dense: int = 0  # every row starts with this many columns, numbered 0, 1, 2... both here and in X


def compact(X: Rows, rows: np.ndarray) -> Compact:
    # Zeroing a table as wide as X for each of thousands of small nodes would cost more than training them.
    table = getattr(_this_thread, "table", None)
    _this_thread.table = None
    if table is None or len(table) < X.width:
        table = np.zeros(X.width, np.int32)
    rows = plain(rows, np.int64)
    n_entries = int((X.starts[rows + 1] - X.starts[rows]).sum())
    seen = np.empty(min(n_entries, X.width) + 1, np.uint32)
    seen = seen[: _count(X, rows, table, seen)]
    features = seen[table[seen] > 1]
    table[seen] = -1
    table[features] = np.arange(len(features), dtype=np.int32)
    n_private = len(seen) - len(features)
    shared = _room(len(rows), n_entries - n_private, len(features))
    private = _room(len(rows), n_private, X.width)
    _split(X, rows, table, shared, private)
    table[seen] = 0
    _this_thread.table = table
    return Compact(
        _trimmed(shared), _trimmed(private), features, _dense_start(X, rows) if len(rows) > 1 else 0
    )


def _room(n_rows: int, n_entries: int, width: int) -> Rows:
    spare = n_entries + 1
    return Rows(
        np.zeros(n_rows + 1, np.int64), np.empty(spare, np.uint32), np.empty(spare, np.float32), width
    )


def _trimmed(rows: Rows) -> Rows:
    return Rows(rows.starts, rows.columns[:-1], rows.values[:-1], rows.width)


@kernel
def _dense_start(X: Rows, rows: np.ndarray) -> int:
    count = X.width
    for row in rows:
        count = starts_dense(X, row, count)
        if count < _LEAST_DENSE:
            return 0
    return count


# Both loops write every entry and advance only past those that belong, since a branch would be a coin toss.


@kernel
def _count(X: Rows, rows: np.ndarray, counts: np.ndarray, seen: np.ndarray) -> int:
    n_seen = 0
    for row in rows:
        for entry in range(np.uint64(X.starts[row]), np.uint64(X.starts[row + 1])):
            column = X.columns[entry]
            seen[np.uint64(n_seen)] = column
            n_seen += counts[column] == 0
            counts[column] += 1
    return n_seen


@kernel
def _split(X: Rows, rows: np.ndarray, renumbered: np.ndarray, shared: Rows, private: Rows) -> None:
    n_shared = n_private = np.uint64(0)
    for position, row in enumerate(rows):
        for entry in range(np.uint64(X.starts[row]), np.uint64(X.starts[row + 1])):
            column, value = X.columns[entry], X.values[entry]
            local = renumbered[column]
            shared.columns[n_shared], shared.values[n_shared] = local, value
            private.columns[n_private], private.values[n_private] = column, value
            n_shared += np.uint64(local >= 0)
            n_private += np.uint64(local < 0)
        shared.starts[position + 1], private.starts[position + 1] = n_shared, n_private
