"""Training a block is a pure function of a job, so any thread or machine gives the same bytes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays import simd
from taxolearn._arrays.compact import Compact, compact
from taxolearn._arrays.rows import Rows, offsets
from taxolearn._arrays.shuffle import derive_seed
from taxolearn._arrays.simd import LANES
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.blocks import Block, block_starts
from taxolearn._methods.tree.label_tree import LabelTree
from taxolearn._methods.tree.training.solver import Problem, row_terms, shrunk, solve
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import stop_flag


@dataclass(frozen=True)
class SolverSettings:
    C: float
    prune: float
    row_length: float  # the typical |x|. The other settings speak of rows scaled to length 1
    tolerance: float = 0.3
    max_epochs: int | None = None
    prune_power: float = 0.0  # as in `thresholds_of`
    l1: float = 0.0  # the penalty, beside |w|^2 / 2

    @property
    def epochs(self) -> int:
        """More would lower the objective, but hardly change an answer. A large C converges more slowly."""
        return self.max_epochs or round(8 * min(max(self.C, 1), 1e4) ** 0.5)


@dataclass(frozen=True, eq=False)
class BlockJob:
    """Tell each sibling's rows from the other rows of their parent."""

    rows: np.ndarray  # the parent's and any that stray there, rising
    positive_starts: np.ndarray  # sibling j's rows are positive_rows[positive_starts[j] : ...[j + 1]]
    positive_rows: np.ndarray
    seed: int
    multiples: np.ndarray | None = None  # if the rows are a sample, how many each stands for

    @property
    def size(self) -> int:
        return len(self.positive_starts) - 1

    @property
    def effort(self) -> int:
        return (len(self.rows) + 1) * simd.group_count(self.size)

    def among(self, chosen: np.ndarray) -> BlockJob:
        """The job on the rows that a mask chooses."""
        kept = chosen[self.positive_rows]
        starts = offsets(kept)[self.positive_starts]
        return BlockJob(self.rows[chosen[self.rows]], starts, self.positive_rows[kept], self.seed)

    def used_lanes(self, group: int) -> int:
        """A bit for each lane of the group that holds a sibling."""
        return 2 ** min(LANES, self.size - group * LANES) - 1

    def positive_masks(self) -> np.ndarray:
        """Groups of lanes by rows, with a bit for each sibling that the row belongs to."""
        masks = np.zeros((simd.group_count(self.size), len(self.rows)), np.uint16)
        _mark_positives(self.rows, self.positive_starts, self.positive_rows, masks)
        return masks


def block_jobs(
    task: Task, tree: LabelTree, seed: int, hard_negatives: sparse.csr_array | None = None
) -> list[BlockJob]:
    """The jobs that train a tree, in the order of its blocks.

    `hard_negatives` marks, for each row, labels that a search may take it to. A block of leaves learns to
    refuse such rows, and so does a pair, where one sibling would otherwise take whatever the other refuses.
    Wider blocks of inner nodes do not: they would grow strict, and turn away rows of their own.
    """
    paths = tree.paths(task.n_labels)
    reached = (task.Y @ paths).tocsc()
    visited = None if hard_negatives is None else ((task.Y + hard_negatives) @ paths).tocsc()
    starts, members = reached.indptr.astype(np.int64), reached.indices.astype(np.int32, copy=False)
    everyone = np.arange(task.X.n_rows, dtype=np.int32)  # rows with no label are negatives at the root
    jobs = []
    for first, end in pairwise(block_starts(tree).tolist()):
        parent = tree.parents[first]
        rows = members[starts[parent] : starts[parent + 1]] if parent else everyone
        if visited is not None and parent and (end - first == 2 or not tree.child_counts[first:end].any()):
            rows = visited.indices[visited.indptr[parent] : visited.indptr[parent + 1]].astype(np.int32)
        positives = starts[first : end + 1] - starts[first], members[starts[first] : starts[end]]
        jobs.append(BlockJob(rows, *positives, derive_seed(seed, first)))
    return jobs


def train_block(X: Rows, row_weights: np.ndarray, job: BlockJob, settings: SolverSettings) -> Block:
    # Dividing X by its row length is the same as scaling the costs, the bias and the threshold.
    square = settings.row_length**2
    rows = compact(X, job.rows)
    costs = row_weights[job.rows] * np.float64(settings.C / square)
    terms = row_terms(
        rows.shared, rows.private, costs if job.multiples is None else costs * job.multiples, square
    )
    l1 = settings.l1 / settings.row_length
    problem = Problem(
        rows.shared, rows.private, terms, square, settings.tolerance, settings.epochs, rows.n_dense, l1
    )
    weights, signed_alphas = simd.aligned_zeros(rows.shared.width + 1), simd.aligned_zeros(len(job.rows))
    thresholds = thresholds_of(rows, settings.prune / settings.row_length, settings.prune_power)
    groups = []
    for group, masks in enumerate(job.positive_masks()):
        seed = job.seed + (group << 32)
        solve(problem, masks, job.used_lanes(group), weights, signed_alphas, seed, stop_flag())
        groups.append(prune(rows, weights, signed_alphas, thresholds, l1))
        weights[:] = signed_alphas[:] = 0
    return pack(rows, groups, job.size)


@kernel
def _mark_positives(
    rows: np.ndarray, starts: np.ndarray, positive_rows: np.ndarray, masks: np.ndarray
) -> None:
    for sibling in range(len(starts) - 1):
        for member in range(starts[sibling], starts[sibling + 1]):
            low, high = 0, len(rows) - 1
            while low < high:
                middle = (low + high) // 2
                below = rows[middle] < positive_rows[member]
                low, high = middle + 1 if below else low, high if below else middle
            masks[sibling // LANES, low] |= 1 << sibling % LANES


class Pruned(NamedTuple):
    """One group of lanes without its small weights. Shared features come first, then private ones."""

    masks: np.ndarray  # for each feature, the lanes that were kept
    weights: np.ndarray  # those lanes' weights as bfloat16, feature by feature
    biases: np.ndarray


def thresholds_of(rows: Compact, threshold: float, prune_power: float, multiple: float = 1) -> np.ndarray:
    """threshold / (n / 2)^prune_power for a feature in n rows, where each row stands for `multiple`.

    A small weight on a common feature changes more answers than a larger one on a rare feature.
    """
    thresholds = np.full(rows.shared.width + len(rows.private.values), threshold, np.float32)
    if prune_power:
        counts = np.ones_like(thresholds)
        _count(rows.shared.columns, counts[: rows.shared.width])
        thresholds /= (counts * multiple / 2) ** prune_power
    thresholds[: rows.n_dense] = 0  # on dense columns, small weights add up
    return thresholds


@kernel
def _count(columns: np.ndarray, counts: np.ndarray) -> None:
    """NumPy's `bincount` would copy the columns to twice their size."""
    counts[:] = 0
    for column in columns:
        counts[column] += 1


def prune(
    rows: Compact, weights: np.ndarray, signed_alphas: np.ndarray, thresholds: np.ndarray, l1: float
) -> Pruned:
    """Shrink the solver's weights by `l1`, and drop those of size up to their feature's threshold."""
    masks = np.empty(rows.shared.width + len(rows.private.values), np.uint16)
    kept = np.empty(len(masks) * LANES, np.uint16)
    n_kept = _prune(
        weights, rows.shared.width, rows.n_dense, rows.private, signed_alphas, thresholds, l1, masks, kept
    )
    return Pruned(masks, kept[:n_kept].copy(), weights[-LANES:].copy())


def pack(rows: Compact, groups: Sequence[Pruned], size: int) -> Block:
    """Merge the groups of a block of `size` siblings into one run for each feature."""
    masks, kept, biases = map(np.concatenate, zip(*groups, strict=True)) if len(groups) > 1 else groups[0]
    masks = masks.reshape(len(groups), len(groups[0].masks))
    features = np.concatenate([rows.features, rows.private.columns])
    live, lengths, n_entries = _runs(masks, features, rows.n_dense, size)
    siblings, weights = np.empty(n_entries, np.uint8), np.zeros(n_entries, np.uint16)
    sources = np.array([0, *accumulate(len(group.weights) for group in groups)])
    _interleave(masks, kept, sources, live, lengths, size, siblings, weights)
    return Block(biases[:size], features[: len(live)].copy(), lengths, siblings, weights)


@kernel
def _prune(
    weights: np.ndarray,
    n_shared: int,
    n_dense: int,
    private: Rows,
    signed_alphas: np.ndarray,
    thresholds: np.ndarray,
    l1: float,
    masks: np.ndarray,
    kept: np.ndarray,
) -> int:
    n_kept = row = 0
    for feature in range(len(masks)):
        if feature < n_shared:
            lanes = simd.load(weights, feature * LANES)
        else:
            while private.starts[row + 1] <= feature - n_shared:
                row += 1
            lanes = simd.load(signed_alphas, row * LANES) * simd.splat(private.values[feature - n_shared])
        if l1 and feature >= n_dense:
            lanes = shrunk(lanes, l1)
        mask = simd.greater(simd.absolute(lanes), simd.splat(thresholds[feature]))
        masks[feature] = mask
        while mask:
            kept[n_kept] = simd.to_bfloat(simd.lane(lanes, simd.first_lane(mask)))
            n_kept += 1
            mask &= mask - 1
    return n_kept


@kernel
def _runs(
    masks: np.ndarray, features: np.ndarray, n_dense: int, size: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """The places of the features that keep a weight, their runs' lengths, and the sum of those."""
    live, lengths = np.empty(len(features), np.int32), np.empty(len(features), np.uint8)
    n_live = n_entries = 0
    for at in range(len(features)):
        length = 0
        for group in range(len(masks)):
            length += simd.lane_count(masks[group, at])
        # A nearly full run is padded with zeros, which lets the search add it sixteen weights at a time.
        lengths[n_live] = size if length > 0.6 * size or at < n_dense else length
        live[n_live], features[n_live] = at, features[at]  # live features move to the front
        n_entries += lengths[n_live]
        n_live += lengths[n_live] > 0
    return live[:n_live], lengths[:n_live], n_entries


@kernel
def _interleave(
    masks: np.ndarray,
    kept: np.ndarray,
    sources: np.ndarray,
    live: np.ndarray,
    lengths: np.ndarray,
    size: int,
    siblings: np.ndarray,
    weights: np.ndarray,
) -> None:
    start = 0
    for run, feature in enumerate(live):
        full, entry = lengths[run] == size, start
        for sibling in range(size if full else 0):
            siblings[start + sibling] = sibling
        for group in range(len(masks)):
            mask = np.int64(masks[group, feature])
            while mask:
                sibling = group * LANES + simd.first_lane(mask)
                at = start + sibling if full else entry
                siblings[at], weights[at] = sibling, kept[sources[group]]
                sources[group] += 1
                entry += 1
                mask &= mask - 1
        start += lengths[run]
