"""Trained trees as the search reads them: one numbering of all nodes, and a hash table for each block."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from taxolearn._core import simd
from taxolearn._core.dense import dense_dot, starts_dense
from taxolearn._core.jit import inlined, kernel
from taxolearn._core.rows import Rows, offsets
from taxolearn._core.simd import LANES
from taxolearn._core.stored import require
from taxolearn._packed.block import BLOCK_SIZE, Blocks
from taxolearn._structure.label_tree import LabelTree

# A slot is a run in 64 bits: its feature, its first entry within the block, and its length. Zero is empty.
_FEATURE_SHIFT, _ENTRY_SHIFT = 36, 8
_ENTRY_MASK, _LENGTH_MASK = 2**28 - 1, 2**8 - 1


class Index(NamedTuple):
    roots: np.ndarray
    nodes: (
        np.ndarray
    )  # for each: its label or INNER, its first child, its number of children, its first block
    biases: np.ndarray  # for each node, and then a group of padding
    slot_starts: np.ndarray  # for each block
    entry_starts: np.ndarray
    n_dense: np.ndarray  # for each block, how many of its first runs are full and for the features 0, 1, 2...
    slots: np.ndarray
    siblings: np.ndarray
    weights: np.ndarray


def build_index(trees: Sequence[LabelTree], blocks: Blocks) -> Index:
    roots = offsets([len(tree) for tree in trees])[:-1]
    counts = np.concatenate([tree.child_counts for tree in trees])
    first_child = np.concatenate(
        [tree.first_child[:-1] + root for tree, root in zip(trees, roots, strict=True)]
    )
    labels = np.concatenate([tree.labels for tree in trees])
    nodes = np.column_stack([labels, first_child, counts, offsets(-(-counts // BLOCK_SIZE))[:-1]])
    biases = np.pad(np.insert(blocks.biases, roots - np.arange(len(roots)), 0), (0, LANES))
    require(np.diff(blocks.entry_starts).max() <= _ENTRY_MASK, "blocks of fewer than 2^28 weights")
    slot_starts = offsets(2 * np.diff(blocks.run_starts) + 1)  # half empty, so that a miss ends soon
    slots = np.zeros(slot_starts[-1], np.int64)
    n_dense = _fill_slots(
        blocks.sizes, blocks.run_starts, blocks.features, blocks.lengths, slot_starts, slots
    )
    entries = blocks.siblings, blocks.weights
    return Index(
        roots, nodes.astype(np.int32), biases, slot_starts, blocks.entry_starts, n_dense, slots, *entries
    )


@inlined
def _home(feature: Any, n_slots: int) -> Any:
    """Fibonacci hashing, brought into range by a multiplication."""
    return (np.int64(feature) * 0x9E3779B1 & 0xFFFFFFFF) * n_slots >> 32


@kernel
def _fill_slots(
    sizes: np.ndarray,
    run_starts: np.ndarray,
    features: np.ndarray,
    lengths: np.ndarray,
    slot_starts: np.ndarray,
    slots: np.ndarray,
) -> np.ndarray:
    n_dense = np.zeros(len(sizes), np.int64)
    for block in range(len(sizes)):
        first, end, entry = slot_starts[block], slot_starts[block + 1], 0
        for run in range(run_starts[block], run_starts[block + 1]):
            at = first + _home(features[run], end - first)
            while slots[at]:
                at = at + 1 if at + 1 < end else first
            slots[at] = np.int64(features[run]) << _FEATURE_SHIFT | entry << _ENTRY_SHIFT | lengths[run]
            entry += lengths[run]
            n_dense[block] += (
                features[run] == n_dense[block] == run - run_starts[block] and lengths[run] == sizes[block]
            )
    return n_dense


@inlined
def add_margins(
    index: Index, block: int, size: int, X: Rows, row: int, found: np.ndarray, margins: np.ndarray
) -> None:
    """Add the row's dot product with each sibling of the block to `margins`. `found` is scratch space.

    Slots and runs are mostly out of cache, so each pass asks for all that the next will read.
    """
    slots, siblings, weights = index.slots, index.siblings, index.weights
    first, end, base = index.slot_starts[block], index.slot_starts[block + 1], index.entry_starts[block]
    n_dense = starts_dense(X, row, index.n_dense[block])
    n_dense = max(0, min(n_dense, (len(weights) - LANES - base) // size)) if n_dense else 0
    for at in range(0, size if n_dense else 0, LANES):
        total = dense_dot(weights, base + at, size, X.values, X.starts[row], n_dense)
        simd.store(margins, at, simd.load(margins, at) + total)
    entries = range(np.uint64(X.starts[row] + n_dense), np.uint64(X.starts[row + 1]))
    for entry in entries:
        simd.prefetch(slots, first + _home(X.columns[entry], end - first))
    n_found = 0
    for entry in entries:
        feature = np.int64(X.columns[entry])
        at = first + _home(feature, end - first)
        slot = slots[np.uint64(at)]
        while slot and slot >> _FEATURE_SHIFT != feature:
            at = at + 1 if at + 1 < end else first
            slot = slots[np.uint64(at)]
        start = base + (slot >> _ENTRY_SHIFT & _ENTRY_MASK)
        simd.prefetch(weights, start)
        simd.prefetch(siblings, start)
        found[np.uint64(n_found), 0], found[np.uint64(n_found), 1] = slot, entry
        n_found += slot != 0
    for hit in range(n_found):
        slot, value = found[hit, 0], X.values[np.uint64(found[hit, 1])]
        start, length = base + (slot >> _ENTRY_SHIFT & _ENTRY_MASK), slot & _LENGTH_MASK
        # Lanes past the run's end gather other runs' weights, but nobody reads margins past the block's size.
        if length == size and start + length + LANES <= len(weights):
            for at in range(0, length, LANES):
                simd.store(
                    margins, at, simd.load(margins, at) + simd.splat(value) * simd.load(weights, start + at)
                )
        else:
            for at in range(np.uint64(start), np.uint64(start + length)):
                margins[siblings[at]] += value * simd.from_bfloat(weights[at])
