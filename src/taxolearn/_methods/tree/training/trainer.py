"""One trainer for any structure. Its jobs run on this machine's threads, or on a cluster by subtrees."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows
from taxolearn._arrays.shuffle import derive_seed
from taxolearn._cluster.client import Cluster
from taxolearn._cluster.shards import map_rows
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.blocks import Block, Blocks, block_starts
from taxolearn._methods.tree.label_tree import LabelTree
from taxolearn._methods.tree.training.jobs import BlockJob, SolverSettings, block_jobs, train_block
from taxolearn._runtime.workers import CLUSTER, run_jobs

_MOST_ENTRIES = 2**28  # 2 GB


def train_trees(
    task: Task,
    trees: Sequence[LabelTree],
    settings: SolverSettings,
    seed: int,
    threads: int,
    hard_negatives: sparse.csr_array | None = None,
) -> Blocks:
    """Train the classifiers of all the trees, and return their blocks in order."""
    jobs = [
        within_bounds(job, task)
        for at, tree in enumerate(trees)
        for job in block_jobs(task, tree, derive_seed(seed, at), hard_negatives)
    ]
    return Blocks.join(run_block_jobs(task, trees, jobs, settings, threads))


def within_bounds(job: BlockJob, task: Task) -> BlockJob:
    """Return the job, on a sample of its rows if they would take too much memory.

    Rows of rare labels all stay, and a row of a common one stands for those left out.
    """
    most_rows = _MOST_ENTRIES * task.X.n_rows / max(task.X.n_entries, 1)
    if len(job.rows) <= most_rows:
        return job
    chances = _chances(_peers(task)[job.rows], most_rows)
    drawn = np.random.default_rng(job.seed).random(len(job.rows)) < chances
    chosen = np.zeros(task.X.n_rows, bool)
    chosen[job.rows[drawn]] = True
    return replace(job.among(chosen), multiples=(1 / chances[drawn]).astype(np.float32))


def _peers(task: Task) -> np.ndarray:
    """Count, for each row, the rows of its rarest label; or those with no label, if it has none."""
    Y, labelled = task.Y, np.diff(task.Y.indptr) > 0
    peers = np.full(len(labelled), np.count_nonzero(~labelled))
    peers[labelled] = np.minimum.reduceat(np.bincount(Y.indices)[Y.indices], Y.indptr[:-1][labelled])
    return peers


def _chances(peers: np.ndarray, total: float) -> np.ndarray:
    """Return each row's chance of being kept: min(1, quota / peers), such that they sum to `total`."""
    sizes, counts = np.unique(peers, return_counts=True)
    whole = np.cumsum(counts) - counts  # the rows of rarer labels
    quotas = (total - whole) / np.cumsum((counts / sizes)[::-1])[::-1]
    return np.minimum(1, quotas.max() / peers)


@dataclass(frozen=True, eq=False)
class _Bundle:
    """The jobs of one subtree, with rows numbered within the subtree."""

    weights: np.ndarray
    jobs: list[BlockJob]


def run_block_jobs(
    task: Task, trees: Sequence[LabelTree], jobs: Sequence[BlockJob], settings: SolverSettings, threads: int
) -> list[Block]:
    """Train a block for each job, on the cluster if there is one.

    `jobs` are those of all the trees, in the order of their blocks.
    """
    if cluster := CLUSTER.get():
        return _on_cluster(cluster, task, _subtrees(trees, jobs), jobs, settings)
    work = partial(train_block, task.X, task.weights, settings=settings)
    return run_jobs(work, jobs, threads, title="Training", sizes=[job.effort for job in jobs])


def _subtrees(trees: Sequence[LabelTree], jobs: Sequence[BlockJob]) -> list[list[int]]:
    """Group the block numbers by subtree. A root's blocks stand alone, as do those that are sampled."""
    groups: dict[tuple[int, int], list[int]] = defaultdict(list)
    number = 0
    for at, tree in enumerate(trees):
        large = {0}  # parents
        for first in block_starts(tree)[:-1].tolist():
            if jobs[number].multiples is not None:
                large.add(int(tree.parents[first]))
            top = first
            while tree.parents[top] not in large:
                top = int(tree.parents[top])
            groups[at, top if top != first else -first].append(number)
            number += 1
    return list(groups.values())


def _on_cluster(
    cluster: Cluster, task: Task, groups: list[list[int]], jobs: Sequence[BlockJob], settings: SolverSettings
) -> list[Block]:
    """Train each group of jobs on one worker, and return the blocks in the jobs' order."""
    bundles = [_bundled(task, [jobs[number] for number in group]) for group in groups]
    sizes = [sum(job.effort for job in bundle.jobs) for _, bundle in bundles]
    trained = map_rows(cluster, partial(_train_bundle, settings=settings), task.X, bundles, sizes, "Training")
    blocks = {
        number: block
        for group, own in zip(groups, trained, strict=True)
        for number, block in zip(group, own, strict=True)
    }
    return [blocks[number] for number in range(len(jobs))]


def _bundled(task: Task, jobs: list[BlockJob]) -> tuple[np.ndarray, _Bundle]:
    """Return the rows that these jobs use, and the jobs renumbered for a matrix of just those."""
    used = np.zeros(task.X.n_rows, bool)
    for job in jobs:
        used[job.rows] = True
    local = np.cumsum(used, dtype=np.int32) - 1
    renumbered = [replace(job, rows=local[job.rows], positive_rows=local[job.positive_rows]) for job in jobs]
    return np.flatnonzero(used).astype(np.int32), _Bundle(task.weights[used], renumbered)


def _train_bundle(X: Rows, bundle: _Bundle, settings: SolverSettings) -> list[Block]:
    return [train_block(X, bundle.weights, job, settings) for job in bundle.jobs]
