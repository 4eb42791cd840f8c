"""Cosines between a row and the stored rows of its candidate labels."""

from typing import NamedTuple

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.rows import Rows
from taxolearn._arrays.simd import LANES
from taxolearn._runtime.jit import inlined, kernel

EXAMPLE, NAME, ANCESTORS = range(3)  # the roles of stored rows
UNUSED = 255  # the view of a feature that is not compared
LEVELS = 255  # of a weight. A posting is a stored row's number, shifted left by 8 bits, and its weight

FIRST, SECOND, THIRD, CENTROID, CROWD, COVER, CONTAINED, NAMED, NAME_CONTAINED, ABOVE = range(10)
N_MEASURES = 10
_FINE = 2**14  # the length of a row's vector, in whole numbers


class Postings(NamedTuple):
    """The stored rows, as an inverted index from features to rows.

    Rows are grouped by label, and have length 1 in each view. Vectors, if any, are the last view.
    """

    row_starts: np.ndarray  # for each label
    roles: np.ndarray
    views: np.ndarray  # for each feature
    posting_starts: np.ndarray  # for each feature
    postings: np.ndarray  # rising within a feature
    vectors: np.ndarray  # int8, rows by the leading dense features
    vector_scales: np.ndarray  # which bring them to length 1
    sum_lengths: np.ndarray  # labels by views: the length of the sum of the label's rows


class _Tally(NamedTuple):
    """One row's similarities to its candidates' stored rows, which lie one after another."""

    places: np.ndarray  # each candidate's first
    cosines: np.ndarray  # views by stored rows
    contained: np.ndarray  # the share of the stored row's squared length that lies on shared features
    scales: np.ndarray  # the row's squared length in each view
    vector: np.ndarray


@kernel
def measure(store: Postings, X: Rows, candidates: np.ndarray) -> np.ndarray:
    """Measure how like each row is to its candidates' stored rows.

    Return an array of rows by candidates by views by measures.
    """
    n_rows, k = candidates.shape
    out = np.zeros((n_rows, k, store.sum_lengths.shape[1], N_MEASURES), np.float32)
    tally, order = _tally(store, k), np.empty(k, np.int64)
    for row in range(n_rows):
        labels = candidates[row]
        count = _compare(store, X, row, labels, order, tally, out[row])
        for rank in range(count):
            for view in range(out.shape[2]):
                _summarise(store, tally, labels[rank], rank, view, out[row, rank, view])
    return out


@kernel
def nearest(store: Postings, X: Rows, candidates: np.ndarray, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's n nearest examples among its candidates', padded with -1, and their mean cosines."""
    n_rows, k = candidates.shape
    found, cosines = np.full((n_rows, n), -1, np.int32), np.zeros((n_rows, n), np.float32)
    tally, order = _tally(store, k), np.empty(k, np.int64)
    unread = np.zeros((k, len(tally.scales), N_MEASURES), np.float32)
    for row in range(n_rows):
        for rank in range(_compare(store, X, row, candidates[row], order, tally, unread)):
            first = store.row_starts[candidates[row, rank]]
            for stored in range(first, store.row_starts[candidates[row, rank] + 1]):
                cosine, at = np.float32(0), n
                for view in range(len(tally.scales)):
                    cosine += tally.cosines[view, tally.places[rank] + stored - first] / len(tally.scales)
                while store.roles[stored] == EXAMPLE and at and cosine > cosines[row, at - 1]:
                    at -= 1
                    if at + 1 < n:
                        found[row, at + 1], cosines[row, at + 1] = found[row, at], cosines[row, at]
                    found[row, at], cosines[row, at] = stored, np.minimum(cosine, 1)
    return found, cosines


@kernel
def _tally(store: Postings, k: int) -> _Tally:
    """Allocate a tally with room for the stored rows of any k labels."""
    most = 0
    for label in range(len(store.row_starts) - 1):
        most = max(most, store.row_starts[label + 1] - store.row_starts[label])
    shape = store.sum_lengths.shape[1], k * most
    return _Tally(
        np.empty(k, np.int64),
        np.empty(shape, np.float32),
        np.empty(shape, np.float32),
        np.empty(shape[0], np.float32),
        np.empty(store.vectors.shape[1], np.int16),
    )


@inlined
def _compare(
    store: Postings, X: Rows, row: int, labels: np.ndarray, order: np.ndarray, tally: _Tally, out: np.ndarray
) -> int:
    """Compare one row with its candidates' stored rows, and return the number of candidates.

    It fills in the tally, and the measure `COVER` in `out`.
    """
    starts, postings, cosines, contained = store.row_starts, store.postings, tally.cosines, tally.contained
    count = total = 0
    while count < len(labels) and labels[count] >= 0:
        at = count
        while at and labels[order[at - 1]] > labels[count]:
            order[at] = order[at - 1]
            at -= 1
        order[at], tally.places[count] = count, total
        total += starts[labels[count] + 1] - starts[labels[count]]
        count += 1
    for view in range(len(tally.scales)):
        tally.scales[view] = 1e-12
        for at in range(np.uint64(total)):
            cosines[view, at] = contained[view, at] = 0
    entries = range(np.uint64(X.starts[row]), np.uint64(X.starts[row + 1]))
    for entry in entries:
        simd.prefetch(store.posting_starts, X.columns[entry])
        if store.views[X.columns[entry]] != UNUSED:
            tally.scales[store.views[X.columns[entry]]] += X.values[entry] ** 2
    for entry in entries:  # the postings are mostly out of cache
        at, end = store.posting_starts[X.columns[entry]], store.posting_starts[X.columns[entry] + 1]
        for eighth in range(8):
            simd.prefetch(postings, at + (end - at) * eighth // 8)
    for entry in entries:
        feature = X.columns[entry]
        view = store.views[feature]
        if view == UNUSED:
            continue
        value = X.values[entry] / np.sqrt(tally.scales[view])
        at, end = store.posting_starts[feature], store.posting_starts[feature + 1]
        for place in range(count):
            if at == end:
                break
            rank = order[place]
            first, last = starts[labels[rank]], starts[labels[rank] + 1]
            at = begun = _lower_bound(postings, at, end, first << 8)
            shift = tally.places[rank] - first
            while at < end and postings[np.uint64(at)] < last << 8:
                posting = np.int64(postings[np.uint64(at)])
                weight, stored = np.float32(posting & LEVELS) * np.float32(1 / LEVELS), (posting >> 8) + shift
                cosines[view, np.uint64(stored)] += value * weight
                contained[view, np.uint64(stored)] += weight * weight
                at += 1
            out[rank, view, COVER] += value * value * (at > begun)  # a branch would be mispredicted
    if store.vectors.shape[1]:
        _compare_vectors(store, X.values[X.starts[row] :], labels[:count], tally)
    return count


@inlined
def _lower_bound(postings: np.ndarray, low: int, high: int, least: int) -> int:
    """Return the first place in a rising run whose posting is at least `least`, or else the run's end.

    Each step of a binary search is a coin toss for the processor, so the last four are one comparison.
    """
    while high - low > (LANES if low + LANES <= len(postings) else 0):
        middle = (low + high) >> 1
        below = postings[np.uint64(middle)] < least
        low, high = middle + 1 if below else low, high if below else middle
    if low == high:
        return low
    return low + simd.lane_count(simd.below(postings, low, least) & (1 << high - low) - 1)


@inlined
def _compare_vectors(store: Postings, values: np.ndarray, labels: np.ndarray, tally: _Tally) -> None:
    """Tally the cosines between a row's vector and the stored vectors of these labels.

    The sums are of whole numbers, which the compiler may add up in any order.
    """
    square, query = 1e-12, tally.vector
    for at in range(len(query)):
        square += values[at] ** 2
    for at in range(len(query)):
        query[at] = values[at] * _FINE / np.sqrt(square)
    for rank, label in enumerate(labels):
        for stored in range(store.row_starts[label], store.row_starts[label + 1]):
            vector, dot = store.vectors[stored], np.int32(0)
            for at in range(len(query)):
                dot = np.int32(dot + np.int32(query[at]) * np.int32(vector[at]))
            place = tally.places[rank] + stored - store.row_starts[label]
            tally.cosines[-1, place] = dot * store.vector_scales[stored] / _FINE


@inlined
def _summarise(store: Postings, tally: _Tally, label: int, rank: int, view: int, out: np.ndarray) -> None:
    """Reduce the tallied cosines of one candidate's stored rows, in one view, to the measures in `out`."""
    first = store.row_starts[label]
    best = second = third = total = crowd = np.float32(0)
    for stored in range(first, store.row_starts[label + 1]):
        at = np.uint64(tally.places[rank] + stored - first)
        cosine, role = tally.cosines[view, at], store.roles[np.uint64(stored)]
        if role == ANCESTORS:
            out[ABOVE] = cosine
            continue
        if role == NAME:
            out[NAMED] = max(out[NAMED], cosine)
            out[NAME_CONTAINED] = max(out[NAME_CONTAINED], tally.contained[view, at])
        if cosine > best:
            out[CONTAINED] = tally.contained[view, at]
        third = max(third, min(second, cosine))
        second = max(second, min(best, cosine))
        best = max(best, cosine)
        total += cosine
        crowd += (cosine * cosine) ** 2
    out[FIRST], out[SECOND], out[THIRD] = best, second, third
    out[CENTROID], out[CROWD] = total / store.sum_lengths[label, view], np.log(np.float32(1) + 8 * crowd)
