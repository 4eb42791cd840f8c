"""Bringing a trained forest up to date, at the cost of what changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.compact import Compact
from taxolearn._arrays.rows import Rows, offsets
from taxolearn._arrays.shuffle import derive_seed
from taxolearn._arrays.simd import LANES
from taxolearn._methods.learner import Change, Task
from taxolearn._methods.tree.blocks import Block, Blocks, block_starts
from taxolearn._methods.tree.builders.engine import Engine
from taxolearn._methods.tree.label_tree import INNER, LabelTree, Nested, taxonomy_tree
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._methods.tree.training.jobs import (
    BlockJob,
    SolverSettings,
    block_jobs,
    solve_block,
    train_block,
)
from taxolearn._methods.tree.training.pruning import pruning_thresholds
from taxolearn._methods.tree.training.solver import Problem, row_terms
from taxolearn._runtime.workers import run_jobs

_WARM_START_ROWS = 2000  # a smaller block costs next to nothing to refit

FRESH_SHARE = 0.03  # a block is warm-started, not refitted, if fewer of its rows than this are fresh


def regrown(tree: LabelTree, renumbered: np.ndarray, neighbours: dict[int, int]) -> LabelTree:
    """Drop the retired labels, and put each new label beside its neighbour, an earlier label."""
    children: list[list[Nested]] = [[] for _ in range(len(tree))]
    for node, parent in enumerate(tree.parents[1:].tolist(), 1):
        label = tree.labels[node]
        is_kept_leaf = label != INNER and renumbered[label] >= 0
        children[parent].append(renumbered[label] if is_kept_leaf else children[node])
    for label, neighbour in neighbours.items():
        children[tree.parents[np.argmax(tree.labels == neighbour)]].append(label)
    return LabelTree.from_nested(children[0])


def _revised_trees(forest: Forest, change: Change, renumbered: np.ndarray) -> list[LabelTree]:
    """Return the forest's trees, changed to hold the present labels.

    A tree that followed the taxonomy follows the new one. In others, a new label goes beside the earlier
    label that its rows are most often given.
    """
    old, new = change.earlier_labels, change.labels
    added = np.setdiff1d(np.arange(len(new)), renumbered)
    neighbours = {}
    if len(added):
        examples = change.Y[:, added].tocsc()
        best, margins = forest.top_k(change.encode(examples.indices), 1, renumbered >= 0)
        rows_by_label = map(slice, examples.indptr[:-1], examples.indptr[1:])
        for label, rows in zip(added.tolist(), rows_by_label, strict=True):
            votes = np.bincount(best[rows, 0], np.exp(np.clip(margins[rows, 0], -2, 1)), len(old))
            neighbours[label] = int(np.where(renumbered >= 0, votes, -1).argmax())
    given = taxonomy_tree(old.taxonomy, old.ids) if old.taxonomy else None
    return [
        taxonomy_tree(new.hierarchy, new.ids) if tree == given else regrown(tree, renumbered, neighbours)
        for tree in forest.trees
    ]


def refitted(forest: Forest, change: Change, engine: Engine) -> tuple[Forest, float]:
    """Retrain the blocks that a change affects. Return the forest, and the share of such blocks."""
    forest = replace(forest, blocks=forest.blocks.in_bfloats())
    if change.n_features > forest.n_features:
        moved = replace(forest.blocks, features=change.moved_features[forest.blocks.features])
        forest = replace(forest, blocks=moved, n_features=change.n_features)
    renumbered, (n_rows, n_labels) = change.renumbered, change.Y.shape
    trees = _revised_trees(forest, change, renumbered)
    # Each label that stays has a random mark, in its earlier place and in its present one.
    marks = np.where(renumbered >= 0, np.random.default_rng(0).integers(1, 2**40, forest.n_labels), 0)
    marks_now = np.zeros(n_labels, np.int64)
    marks_now[renumbered[marks > 0]] = marks[marks > 0]
    no_features = Rows(np.zeros(n_rows + 1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32), 0)
    task = Task(no_features, change.Y, change.weights)

    blocks: dict[int, Block] = {}
    pending: dict[int, tuple[BlockJob, Callable[..., Block]]] = {}
    first_block = n_blocks = 0
    for at, (old_tree, tree) in enumerate(zip(forest.trees, trees, strict=True)):
        old_keys = _block_keys(old_tree, marks)
        earlier = {key: first_block + number for number, key in enumerate(old_keys)}
        first_block += len(old_keys)
        lost_rows = (change.lost_rows @ tree.paths(n_labels))[tree.parents[block_starts(tree)[:-1]]]
        jobs = block_jobs(task, tree, derive_seed(engine.seed, at))
        for key, job, has_lost in zip(_block_keys(tree, marks_now), jobs, lost_rows, strict=True):
            # A 0 in the key is a sibling of only new labels, which no earlier classifier can stand for.
            is_reusable = key in earlier and all(key) and not has_lost
            old = forest.blocks.block(earlier[key]) if is_reusable else None
            n_fresh = np.count_nonzero(change.fresh[job.rows])
            if old and len(job.rows) > _WARM_START_ROWS and 0 < n_fresh < FRESH_SHARE * len(job.rows):
                pending[n_blocks] = job.among(change.fresh), partial(warm_start_block, old=old)
            elif not old or n_fresh:
                pending[n_blocks] = job, train_block
            else:
                blocks[n_blocks] = old
            n_blocks += 1

    work = list(pending.values())
    X = _needed_rows(forest, change, [job for job, _ in work])
    trained = run_jobs(
        lambda pair: pair[1](X, change.weights, pair[0], settings=engine.settings),
        work,
        engine.threads,
        title="Refitting",
        sizes=[job.effort for job, _ in work],
    )
    blocks.update(zip(pending, trained, strict=True))
    joined = Blocks.join([blocks[number] for number in range(n_blocks)])
    return replace(forest, trees=tuple(trees), blocks=joined, n_labels=n_labels), len(pending) / n_blocks


def _block_keys(tree: LabelTree, marks: np.ndarray) -> list[tuple[int, ...]]:
    """Return a key for each block, equal for blocks that divide the same labels in the same way.

    `marks` has a random number for each label. A key sums those under the parent and under each sibling.
    """
    sums = (marks @ tree.paths(len(marks))).tolist()
    return [(sums[tree.parents[first]], *sums[first:end]) for first, end in pairwise(block_starts(tree))]


def _needed_rows(forest: Forest, change: Change, jobs: Sequence[BlockJob]) -> Rows:
    """Compute the features of the rows that the jobs read, in a matrix whose other rows are empty."""
    lengths = np.zeros(change.Y.shape[0], np.int64)
    for job in jobs:
        lengths[job.rows] = 1
    needed = np.flatnonzero(lengths)
    rows = forest.scaling.centered(change.encode(needed))
    lengths[needed] = np.diff(rows.starts)
    return rows._replace(starts=offsets(lengths))


def warm_start_block(
    X: Rows, row_weights: np.ndarray, job: BlockJob, old: Block, settings: SolverSettings
) -> Block:
    """Continue the coordinate descent on the job's rows alone, with the earlier rows' variables held fixed.

    The biases stay as they are: every earlier row would have pushed back against a change to them.
    """
    new = X.take(job.rows)
    features, local = np.unique(new.columns, return_inverse=True)
    shared = Rows(new.starts, local.astype(np.uint32), new.values, len(features))
    no_private = Rows(np.zeros_like(new.starts), new.columns[:0], new.values[:0], X.width)
    rows = Compact(shared, no_private, features)
    costs = row_weights[job.rows] * np.float64(settings.C / settings.row_length**2)
    l1, terms = settings.l1 / settings.row_length, row_terms(shared, rows.private, costs, 0.0)
    problem = Problem(shared, rows.private, terms, 0.0, settings.tolerance, settings.epochs, 0, l1)

    places = np.zeros(X.width, np.int32)
    places[features] = np.arange(1, len(features) + 1)
    touched = places[old.features] > 0
    known = old.runs(touched)
    start = np.zeros((len(features) + 1, simd.group_count(job.size) * LANES), np.float32)
    start[np.repeat(places[known.features] - 1, known.lengths), known.siblings] = known.values
    start += np.sign(start) * np.float32(l1)  # as they were before they shrank
    start[-1, : job.size] = old.biases
    thresholds = pruning_thresholds(
        rows, settings.prune / settings.row_length, settings.prune_power, 1 / FRESH_SHARE
    )
    solved = solve_block(problem, rows, job, thresholds, start)
    _, *runs = map(np.concatenate, zip(solved, old.runs(~touched), strict=True))
    return Block(old.biases, *runs)
