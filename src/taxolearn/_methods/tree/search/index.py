"""Trained trees as the search reads them: one numbering of all nodes, and a hash table for each block."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.checks import require
from taxolearn._arrays.compact import dense_dot, starts_dense
from taxolearn._arrays.rows import Rows, offsets
from taxolearn._arrays.simd import LANES
from taxolearn._methods.tree.blocks import BLOCK_SIZE, Blocks
from taxolearn._methods.tree.label_tree import LabelTree
from taxolearn._runtime.jit import inlined, kernel

# A slot is a run in 64 bits: its feature, its first entry within the block, and its length. Zero is empty.
_FEATURE_SHIFT, _ENTRY_SHIFT = 36, 8
_ENTRY_MASK, _LENGTH_MASK = 2**28 - 1, 2**8 - 1
_LINE = 8  # slots on a cache line, which are compared at once. A full line spills into the next
_PILE = 2048


class Index(NamedTuple):
    """All the nodes and weights of a forest, laid out for the search."""

    roots: np.ndarray
    nodes: np.ndarray  # for each: its label or INNER, first child, number of children and first block
    biases: np.ndarray  # for each node, and then a group of padding
    line_starts: np.ndarray  # for each block
    entry_starts: np.ndarray
    n_dense: np.ndarray  # for each block, how many of its first runs are full and for the features 0, 1, 2...
    slots: np.ndarray
    siblings: np.ndarray
    weights: np.ndarray


def build_index(trees: Sequence[LabelTree], blocks: Blocks) -> Index:
    """Number the nodes of all trees as one, and hash each block's runs by their features."""
    roots = offsets([len(tree) for tree in trees])[:-1]
    counts = np.concatenate([tree.child_counts for tree in trees])
    first_child = np.concatenate(
        [tree.first_child[:-1] + root for tree, root in zip(trees, roots, strict=True)]
    )
    labels = np.concatenate([tree.labels for tree in trees])
    nodes = np.column_stack([labels, first_child, counts, offsets(-(-counts // BLOCK_SIZE))[:-1]])
    biases = np.pad(np.insert(blocks.biases, roots - np.arange(len(roots)), 0), (0, LANES))
    require(np.diff(blocks.entry_starts).max() <= _ENTRY_MASK, "blocks of fewer than 2^28 weights")
    line_starts = offsets(2 * np.diff(blocks.run_starts) // _LINE + 1)  # half empty, so that few lines spill
    slots = simd.aligned_zeros(line_starts[-1], np.int64)
    n_dense = _fill_slots(
        blocks.sizes, blocks.run_starts, blocks.features, blocks.lengths, line_starts, slots
    )
    entries = blocks.siblings, blocks.weights
    return Index(
        roots, nodes.astype(np.int32), biases, line_starts, blocks.entry_starts, n_dense, slots, *entries
    )


@inlined
def _home(feature: int, n_lines: int) -> np.int64:
    """Return the line at which the search for a feature starts, by Fibonacci hashing."""
    return (np.int64(feature) * 0x9E3779B1 & 0xFFFFFFFF) * n_lines >> 32


@kernel
def _fill_slots(
    sizes: np.ndarray,
    run_starts: np.ndarray,
    features: np.ndarray,
    lengths: np.ndarray,
    line_starts: np.ndarray,
    slots: np.ndarray,
) -> np.ndarray:
    """Enter each run in its block's hash table, and return each block's number of leading dense runs."""
    n_dense = np.zeros(len(sizes), np.int64)
    for block in range(len(sizes)):
        first, end, entry = line_starts[block], line_starts[block + 1], 0
        for run in range(run_starts[block], run_starts[block + 1]):
            line = first + _home(features[run], end - first)
            while slots[line * _LINE + _LINE - 1]:
                line = line + 1 if line + 1 < end else first
            at = line * _LINE + simd.first_lane(simd.matching(slots, line * _LINE, -1, 0))
            slots[at] = np.int64(features[run]) << _FEATURE_SHIFT | entry << _ENTRY_SHIFT | lengths[run]
            entry += lengths[run]
            n_dense[block] += (
                features[run] == n_dense[block] == run - run_starts[block] and lengths[run] == sizes[block]
            )
    return n_dense


class Workspace(NamedTuple):
    """Scratch arrays for `add_margins`."""

    full: np.ndarray  # the slot and the row's entry, for each run that lists every sibling
    partial: np.ndarray  # the same for the others
    products: np.ndarray
    targets: np.ndarray


@kernel
def workspace(longest_row: int) -> Workspace:
    """Allocate scratch arrays for rows of up to this many entries."""
    full, partial = np.empty((longest_row + 1, 2), np.int64), np.empty((longest_row + 1, 2), np.int64)
    return Workspace(full, partial, np.empty(_PILE, np.float32), np.empty(_PILE, np.uint8))


@inlined
def add_margins(
    index: Index, block: int, size: int, X: Rows, row: int, room: Workspace, margins: np.ndarray
) -> None:
    """Add the row's dot product with each sibling of the block to `margins`.

    Lanes past the block's size gather other runs' weights, but nobody reads those margins.
    """
    weights, base = index.weights, index.entry_starts[block]
    n_dense = starts_dense(X, row, index.n_dense[block])
    n_dense = max(0, min(n_dense, (len(weights) - LANES - base) // size)) if n_dense else 0
    n_full, n_partial = _find_runs(index, block, size, X, X.starts[row] + n_dense, X.starts[row + 1], room)
    for at in range(0, size, LANES):
        total = simd.load(margins, at) + dense_dot(weights, base + at, size, X.values, X.starts[row], n_dense)
        for hit in range(n_full):
            value = X.values[np.uint64(room.full[hit, 1])]
            total = total + simd.splat(value) * simd.load(weights, _start(room.full[hit, 0], base) + at)
        simd.store(margins, at, total)
    _add_partial_runs(index, base, X.values, room, n_partial, margins)


@inlined
def _start(slot: int, base: int) -> int:
    """Return the first entry of a slot's run, in a block whose entries start at `base`."""
    return base + (slot >> _ENTRY_SHIFT & _ENTRY_MASK)


@inlined
def _find_runs(
    index: Index, block: int, size: int, X: Rows, start: int, stop: int, room: Workspace
) -> tuple[int, int]:
    """List in `room` the block's runs for X's entries from `start` to `stop`.

    Return the numbers of full and of partial runs. Slots and runs are mostly out of cache, so each pass
    prefetches all that the next will read.
    """
    slots, base = index.slots, index.entry_starts[block]
    first, end = index.line_starts[block], index.line_starts[block + 1]
    entries = range(np.uint64(start), np.uint64(stop))
    for entry in entries:
        simd.prefetch(slots, (first + _home(X.columns[entry], end - first)) * _LINE)
    n_full = n_partial = 0
    for entry in entries:
        key = np.int64(X.columns[entry]) << _FEATURE_SHIFT
        line = first + _home(X.columns[entry], end - first)
        while True:
            found = simd.matching(slots, line * _LINE, -1 << _FEATURE_SHIFT, key)
            # Without a match this is the line's last slot, which is empty unless the line has spilled.
            slot = slots[np.uint64(line * _LINE + simd.first_lane(found | 1 << _LINE - 1))]
            if min(slot, (slot ^ key) >> _FEATURE_SHIFT) == 0:  # an `or` would branch on a coin toss
                break
            line = line + 1 if line + 1 < end else first
        simd.prefetch(index.weights, _start(slot, base))
        simd.prefetch(index.siblings, _start(slot, base))
        full = (slot & _LENGTH_MASK == size) & (_start(slot, base) + size + LANES <= len(index.weights))
        # Both lists are written, and at most one grows, so that there is no branch to mispredict.
        room.full[np.uint64(n_full), 0], room.full[np.uint64(n_full), 1] = slot, entry
        room.partial[np.uint64(n_partial), 0], room.partial[np.uint64(n_partial), 1] = slot, entry
        n_full += full
        n_partial += (slot != 0) - full
    return n_full, n_partial


@inlined
def _add_partial_runs(
    index: Index, base: int, values: np.ndarray, room: Workspace, count: int, margins: np.ndarray
) -> None:
    """Add the partial runs in `room`, each times its value in the row, to their siblings' margins.

    A loop for each short run would mostly mispredict its end, so the runs are piled up for one loop.
    """
    weights, siblings, piled = index.weights, index.siblings, 0
    for hit in range(count):
        slot, value = room.partial[hit, 0], values[np.uint64(room.partial[hit, 1])]
        start, length = _start(slot, base), slot & _LENGTH_MASK
        if start + length + LANES > len(weights):
            for at in range(start, start + length):
                margins[siblings[at]] += value * simd.as_float(weights[at])
        else:
            for at in range(0, length, LANES):
                simd.store(room.products, piled + at, simd.splat(value) * simd.load(weights, start + at))
                simd.copy_bytes(siblings, start + at, room.targets, piled + at)
            piled += length
        if hit == count - 1 or piled > _PILE - BLOCK_SIZE:
            for at in range(np.uint64(piled)):
                margins[room.targets[at]] += room.products[at]
            piled = 0
