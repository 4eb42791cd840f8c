"""From numbered n-grams to weighted rows."""

import threading

import numpy as np

from taxolearn._core.jit import kernel
from taxolearn._core.rows import Rows
from taxolearn._features.ngrams import FRAGMENT, KIND_MASK, PAIR, WORD

_this_thread = threading.local()

# The length of each kind's part of a row, before the whole row is brought to length 1.
_KIND_LENGTHS = np.zeros(KIND_MASK + 1)
_KIND_LENGTHS[[WORD, PAIR, FRAGMENT]] = 1.0, 0.7, 1.2


def count(starts: np.ndarray, numbers: np.ndarray, width: int) -> Rows:
    """How often each number from 0 occurs in each run of `numbers`."""
    tally = getattr(_this_thread, "tally", None)
    if tally is None or len(tally) < width:
        tally = _this_thread.tally = np.zeros(width, np.int32)  # kept, since one text touches little of it
    room = len(numbers) + 1
    counts = Rows(
        np.zeros(len(starts), np.int64), np.empty(room, np.uint32), np.empty(room, np.float32), width
    )
    return _first(counts, _count(starts, numbers, tally, counts))


def weigh(counts: Rows, columns: np.ndarray, idf: np.ndarray, kinds: np.ndarray) -> Rows:
    """Overwrite counts with (1 + log count) * idf, under `columns`; an entry whose column is -1 is dropped."""
    return _first(counts, _weigh(counts, columns, idf, kinds, _KIND_LENGTHS))._replace(width=len(idf))


def _first(rows: Rows, n_entries: int) -> Rows:
    return Rows(rows.starts, rows.columns[:n_entries], rows.values[:n_entries], rows.width)


@kernel
def _count(starts: np.ndarray, numbers: np.ndarray, tally: np.ndarray, out: Rows) -> int:
    end = np.uint64(0)
    for row in range(len(starts) - 1):
        start = end
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            if numbers[at] >= 0:
                column = np.uint32(numbers[at])
                out.columns[end] = column
                end += np.uint64(tally[column] == 0)
                tally[column] += 1
        for entry in range(start, end):
            out.values[entry] = tally[out.columns[entry]]
            tally[out.columns[entry]] = 0
        out.starts[row + 1] = end
    return np.int64(end)


@kernel
def _weigh(rows: Rows, columns: np.ndarray, idf: np.ndarray, kinds: np.ndarray, lengths: np.ndarray) -> int:
    scales = np.empty(len(lengths))
    read = end = np.uint64(0)
    for row in range(len(rows.starts) - 1):
        start, read_end = end, np.uint64(rows.starts[row + 1])
        scales.fill(0)
        for entry in range(read, read_end):
            if columns[entry] >= 0:
                column, times = np.uint32(columns[entry]), rows.values[entry]
                value = idf[column] if times == 1 else idf[column] * (np.float32(1) + np.log(times))
                rows.columns[end], rows.values[end] = column, value
                scales[kinds[column]] += value * value
                end += np.uint64(1)
        square = 0.0
        for kind in range(len(lengths)):
            square += lengths[kind] ** 2 * (scales[kind] > 0)
        for kind in range(len(lengths)):
            scales[kind] = lengths[kind] / np.sqrt(scales[kind] * square)
        for entry in range(start, end):
            rows.values[entry] *= scales[kinds[rows.columns[entry]]]
        rows.starts[row + 1], read = end, read_end
    return np.int64(end)
