"""Training a block is a pure function of a job, so any thread or machine gives the same bytes."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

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
from taxolearn._methods.tree.training.pruning import pack, prune, pruning_thresholds
from taxolearn._methods.tree.training.solver import Problem, row_terms, solve
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import stop_flag


@dataclass(frozen=True)
class SolverSettings:
    """The costs, pruning and stopping rule with which each block is trained."""

    C: float
    prune: float
    row_length: float  # the typical |x|. The other settings speak of rows scaled to length 1
    tolerance: float = 0.3
    max_epochs: int | None = None
    prune_power: float = 0.0  # as in `pruning_thresholds`
    l1: float = 0.0  # the penalty, beside |w|^2 / 2

    @property
    def epochs(self) -> int:
        """The most passes over the rows.

        More would lower the objective, but hardly change an answer. A large C converges more slowly.
        """
        return self.max_epochs or round(8 * min(max(self.C, 1), 1e4) ** 0.5)


@dataclass(frozen=True, eq=False)
class BlockJob:
    """The rows on which a block learns to tell each sibling's rows from the others of their parent."""

    rows: np.ndarray  # the parent's and any that stray there, rising
    positive_starts: np.ndarray  # sibling j's rows are positive_rows[positive_starts[j] : ...[j + 1]]
    positive_rows: np.ndarray
    seed: int
    multiples: np.ndarray | None = None  # if the rows are a sample, how many each stands for

    @property
    def size(self) -> int:
        """The number of siblings."""
        return len(self.positive_starts) - 1

    @property
    def effort(self) -> int:
        """A number in proportion to the job's running time."""
        return (len(self.rows) + 1) * simd.group_count(self.size)

    def among(self, chosen: np.ndarray) -> BlockJob:
        """Return the job on the rows that a mask chooses."""
        kept = chosen[self.positive_rows]
        starts = offsets(kept)[self.positive_starts]
        return BlockJob(self.rows[chosen[self.rows]], starts, self.positive_rows[kept], self.seed)

    def positive_masks(self) -> np.ndarray:
        """Return a bit for each sibling that a row belongs to, as groups of lanes by rows."""
        masks = np.zeros((simd.group_count(self.size), len(self.rows)), np.uint16)
        _mark_positives(self.rows, self.positive_starts, self.positive_rows, masks)
        return masks


def block_jobs(
    task: Task, tree: LabelTree, seed: int, hard_negatives: sparse.csr_array | None = None
) -> list[BlockJob]:
    """Return the jobs that train a tree, in the order of its blocks.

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
    """Train and prune the classifiers of one block of siblings."""
    # Dividing X by its row length is the same as scaling the costs, the bias and the threshold.
    square = settings.row_length**2
    rows = compact(X, job.rows)
    costs = row_weights[job.rows] * np.float64(settings.C / square)
    if job.multiples is not None:
        costs = costs * job.multiples
    terms = row_terms(rows.shared, rows.private, costs, square)
    l1 = settings.l1 / settings.row_length
    problem = Problem(
        rows.shared, rows.private, terms, square, settings.tolerance, settings.epochs, rows.n_dense, l1
    )
    thresholds = pruning_thresholds(rows, settings.prune / settings.row_length, settings.prune_power)
    return solve_block(problem, rows, job, thresholds, np.empty((0, 0), np.float32))


def solve_block(
    problem: Problem, rows: Compact, job: BlockJob, thresholds: np.ndarray, start: np.ndarray
) -> Block:
    """Solve each group of sixteen siblings, prune their weights, and pack those by feature.

    `start` has the weights to begin with, features by siblings with the bias last. If empty, they are 0.
    """
    features = np.concatenate([rows.features, rows.private.columns])
    weights, signed_alphas = simd.aligned_zeros(rows.shared.width + 1), simd.aligned_zeros(len(job.rows))
    masks, kept, sources, biases = _solve_groups(
        problem,
        job.positive_masks(),
        job.size,
        start,
        weights,
        signed_alphas,
        thresholds,
        job.seed,
        stop_flag(),
    )
    return Block(biases, *pack(masks, kept, sources, features, problem.n_dense, job.size))


@kernel
def _solve_groups(
    problem: Problem,
    positives: np.ndarray,
    size: int,
    start: np.ndarray,
    weights: np.ndarray,
    signed_alphas: np.ndarray,
    thresholds: np.ndarray,
    seed: int,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Solve and prune all groups of a block in one call, since threads wait for each other between calls.

    Return the arguments `masks`, `kept` and `sources` of `pack`, and the biases.
    """
    n_groups, n_features = len(positives), len(thresholds)
    masks = np.empty((n_groups, n_features), np.uint16)
    kept = np.empty(n_groups * LANES * n_features, np.uint16)
    sources, biases = np.zeros(n_groups + 1, np.int64), np.empty(n_groups * LANES, np.float32)
    for group in range(n_groups):
        if group:
            weights.fill(0)
            signed_alphas.fill(0)
        for feature in range(len(start)):
            simd.store(weights, feature * LANES, simd.load(start[feature], group * LANES))
        used_lanes = (1 << min(LANES, size - group * LANES)) - 1
        solve(problem, positives[group], used_lanes, weights, signed_alphas, seed + (group << 32), stop)
        n_kept = prune(problem, weights, signed_alphas, thresholds, masks[group], kept[sources[group] :])
        sources[group + 1] = sources[group] + n_kept
        simd.store(biases, group * LANES, simd.load(weights, len(weights) - LANES))
    return masks, kept, sources, biases[:size]


@kernel
def _mark_positives(
    rows: np.ndarray, starts: np.ndarray, positive_rows: np.ndarray, masks: np.ndarray
) -> None:
    """Set each sibling's bit in the masks of its rows, which are found in `rows` by binary search."""
    for sibling in range(len(starts) - 1):
        for member in range(starts[sibling], starts[sibling + 1]):
            low, high = 0, len(rows) - 1
            while low < high:
                middle = (low + high) // 2
                below = rows[middle] < positive_rows[member]
                low, high = middle + 1 if below else low, high if below else middle
            masks[sibling // LANES, low] |= 1 << sibling % LANES
