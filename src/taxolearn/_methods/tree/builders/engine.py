"""The trainer and the search under one set of settings, for code that fits many models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows, is_mostly_filled
from taxolearn._cluster.shards import ShardedRows
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.blocks import Blocks, Scaling
from taxolearn._methods.tree.label_tree import LabelTree, flat_tree
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._methods.tree.training.jobs import SolverSettings
from taxolearn._methods.tree.training.trainer import train_trees
from taxolearn._runtime.workers import run_jobs, slices

PRUNE = 0.07
PATIENCE = 800  # past this many classifiers nothing scores well, and looking further finds nothing better
_BATCH_ROWS = 2048


@dataclass(frozen=True)
class Engine:
    """Trains and searches label trees under one set of settings.

    Its tasks are centred already, so its forests centre nothing.
    """

    settings: SolverSettings
    seed: int
    threads: int
    beam: int = 0

    def fit(
        self, task: Task, trees: Sequence[LabelTree], hard_negatives: sparse.csr_array | None = None
    ) -> Forest:
        """Train the classifiers of these trees."""
        blocks = train_trees(task, trees, self.settings, self.seed, self.threads, hard_negatives)
        scaling = Scaling(np.empty(0, np.float32), self.settings.row_length)
        return Forest(tuple(trees), blocks, scaling, task.n_labels, task.X.width, self.beam, PATIENCE)

    def fit_flat(self, task: Task) -> Blocks:
        """Train one classifier for each label, against all the other rows."""
        return train_trees(task, [flat_tree(task.n_labels)], self.settings, self.seed, self.threads)

    def top_k(self, forest: Forest, X: Rows, k: int) -> tuple[np.ndarray, ...]:
        """Return each row's best k labels and their margins, searching on several threads."""
        batches = slices(X.n_rows, _BATCH_ROWS)
        parts = run_jobs(lambda rows: forest.top_k(X.take(rows), k), batches, self.threads, title="Searching")
        return tuple(map(np.concatenate, zip(*parts, strict=True)))


def centered(task: Task) -> tuple[Task, Scaling]:
    """Return the task with its rows centred if they are dense, and the scaling that does so."""
    X = task.X
    if isinstance(X, ShardedRows) and is_mostly_filled(X):
        X = X.take(np.arange(X.n_rows))
    scaling = Scaling.of(X)
    return Task(scaling.centered(X), task.Y, task.weights), scaling


def weighted_hits(forest: Forest, held_out: Task) -> np.ndarray:
    """Return each row's weight if its best label is right, and otherwise 0."""
    best = forest.top_k(held_out.X, 1)[0][:, 0]
    return held_out.weights * held_out.Y[np.arange(len(best)), best].astype(np.float64)


def stratified_folds(task: Task, n_folds: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Split rows into stratified folds, each of rows to train on and rows to score.

    Each label's rows are dealt round, so that all folds know it.
    """
    n_rows = task.X.n_rows
    if n_rows < n_folds:
        return [(np.arange(n_rows), np.arange(n_rows))]
    first_labels = np.append(task.Y.indices, 0)[task.Y.indptr[:-1]]
    order = np.lexsort([np.random.default_rng(seed).random(n_rows), first_labels])
    folds = np.argsort(order) % n_folds
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(n_folds)]
