"""Learnability: a problem is as easy as the fewest boosted trees that overfit a projection of it.

The trees have depth 2, and boost the logistic loss (Friedman, 2001). Each feature of the projection tells
a random third of the labels from another.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows
from taxolearn._arrays.shuffle import derive_seed
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.blocks import Block, Blocks
from taxolearn._methods.tree.builders.engine import Engine, stratified_folds
from taxolearn._runtime.jit import inlined, kernel
from taxolearn._runtime.workers import run_jobs

CODE_LENGTH = 20
SPARSITY = 1 / 3
_MOST_TRAINING_ROWS = 10_000  # of a projection that only measures

RUNGS = (1, 2, 4, 8, 16)
SAMPLE_ROWS = 32  # of each side. More rows are harder to overfit, so problems are compared at one size
_PAIRS_DRAWN = 60


def random_code(n_labels: int, length: int, sparsity: float, seed: int) -> np.ndarray:
    """Draw a code of labels by bits. In each bit a share `sparsity` is 0, and the rest +1 and -1 evenly."""
    n_signed = max(min(2, n_labels), round(n_labels * (1 - sparsity)))
    column = np.pad(np.resize(np.array([1, -1], np.int8), n_signed), (0, n_labels - n_signed))
    rng = np.random.default_rng(seed)
    return np.column_stack([rng.permutation(column) for _ in range(length)])


def fit_code(task: Task, code: np.ndarray, engine: Engine) -> Blocks:
    """Train a classifier for each bit of a code.

    A row's target is the sign of its labels' sum; 0 is left out.
    """

    def fit_bit(bit: np.ndarray) -> Block:
        signs = task.Y @ bit.astype(np.int32)
        rows = np.flatnonzero(signs)
        sides = Task(task.X.take(rows), sparse.csr_array(signs[rows, None] > 0), task.weights[rows])
        return replace(engine, threads=1).fit_flat(sides).block(0)

    return Blocks.join(run_jobs(fit_bit, list(code.T), engine.threads))


def project(X: Rows, bits: Blocks) -> np.ndarray:
    """Return each row's probability of +1 in each bit.

    The margin that minimises the squared hinge is 2p - 1.
    """
    margins = (X.matrix @ bits.matrix(X.width).T).toarray() + bits.biases
    return np.clip((1 + margins) / 2, 0, 1)


def held_out_projection(task: Task, groups: Sequence[list[int]], engine: Engine) -> np.ndarray:
    """Give each group of labels a code word, and project each row by classifiers that have not seen it.

    Seen rows would just spell their code words, and so make every problem look easy.
    """
    seed = derive_seed(engine.seed, len(groups))
    code = np.zeros((task.n_labels, CODE_LENGTH), np.int8)
    for labels, word in zip(groups, random_code(len(groups), CODE_LENGTH, SPARSITY, seed), strict=True):
        code[labels] = word
    points = np.empty((task.X.n_rows, CODE_LENGTH), np.float32)
    rng = np.random.default_rng(seed)
    for training, held_out in stratified_folds(task, 2, engine.seed):
        training = np.sort(rng.permutation(training)[:_MOST_TRAINING_ROWS])
        points[held_out] = project(task.X.take(held_out), fit_code(task.take(training), code, engine))
    return points


def trees_to_overfit(X: np.ndarray, positive: np.ndarray, most: int) -> int:
    """Count the fewest boosted trees that make no error on these rows, or return `most` + 1."""
    columns = np.ascontiguousarray(X.T, np.float32)
    return _boost(columns, np.argsort(columns, axis=1, kind="stable"), positive, most)


@kernel
def _boost(columns: np.ndarray, orders: np.ndarray, positive: np.ndarray, most: int) -> int:
    """Boost trees of depth 2 until no row is wrong. Return how many it took, or `most` + 1."""
    n_rows = len(positive)
    margins, residuals = np.zeros(n_rows), np.zeros(n_rows)
    nodes = np.zeros(n_rows, np.int64)  # node v has the children 2v + 1 and 2v + 2
    for n_trees in range(1, most + 1):
        for row in range(n_rows):
            residuals[row], nodes[row] = positive[row] - 1 / (1 + np.exp(-margins[row])), 0
        for node in range(3):
            _split(columns, orders, residuals, nodes, node)
        sums, curvatures = np.zeros(7), np.zeros(7)
        for row in range(n_rows):
            sums[nodes[row]] += residuals[row]
            curvatures[nodes[row]] += abs(residuals[row]) * (1 - abs(residuals[row]))
        errors = 0
        for row in range(n_rows):  # a Newton step in each leaf
            margins[row] += sums[nodes[row]] / max(curvatures[nodes[row]], 1e-12)
            errors += (margins[row] > 0) != positive[row]
        if errors == 0:
            return n_trees
    return most + 1


@inlined
def _split(
    columns: np.ndarray, orders: np.ndarray, residuals: np.ndarray, nodes: np.ndarray, node: int
) -> None:
    """Send the node's rows to its children, by the threshold that most lowers their squared error."""
    count, total = 0, 0.0
    for row in range(len(nodes)):
        if nodes[row] == node:
            count, total = count + 1, total + residuals[row]
    best_gain, best_column, threshold = 0.0, 0, np.float32(np.inf)
    for column in range(len(columns)):
        n_left, left, last = 0, 0.0, np.float32(np.inf)
        for row in orders[column]:
            if nodes[row] == node:
                if columns[column, row] > last:
                    gain = (left * count - total * n_left) ** 2 / (n_left * (count - n_left))
                    if gain > best_gain:
                        best_gain, best_column, threshold = gain, column, last
                n_left, left, last = n_left + 1, left + residuals[row], columns[column, row]
    for row in range(len(nodes)):
        if nodes[row] == node:
            nodes[row] = 2 * node + 1 + (columns[best_column, row] > threshold)


def lowest_rung(points: np.ndarray, left: np.ndarray, right: np.ndarray) -> int:
    """Return the position in RUNGS of the fewest boosted trees that tell the rows `left` from `right`.

    It is len(RUNGS) if none do. A row on both sides, which has labels in both, is left out.
    """
    left, right = np.setdiff1d(left, right), np.setdiff1d(right, left)
    if not (len(left) and len(right)):
        return 0
    positive = np.repeat([False, True], [len(left), len(right)])
    return bisect_left(RUNGS, trees_to_overfit(points[np.concatenate([left, right])], positive, RUNGS[-1]))


def ease(points: np.ndarray, left: np.ndarray, right: np.ndarray) -> float:
    """Score how easily the rows `left` are told from `right`: 1 if one tree does, 0 if sixteen fail."""
    return 1 - lowest_rung(points, left, right) / len(RUNGS)


def mean_ease(task: Task, groups: Sequence[list[int]], engine: Engine) -> float:
    """Return the mean `ease` of random pairs of these groups of labels, in a projection learned for them."""
    points, columns = held_out_projection(task, groups, engine), task.Y.tocsc()
    members = [columns[:, labels].indices for labels in groups]
    rng = np.random.default_rng(engine.seed)

    def random_pair() -> list[np.ndarray]:
        priorities = rng.random(task.X.n_rows)
        return [sample(members[at], priorities) for at in rng.choice(len(groups), 2, replace=False)]

    return float(np.mean([ease(points, *random_pair()) for _ in range(_PAIRS_DRAWN)]))


def sample(rows: np.ndarray, priorities: np.ndarray) -> np.ndarray:
    """Sample the rows of lowest random priority.

    A sample of two samples is then a fair one of their union.
    """
    rows = np.unique(rows)
    return rows[np.argsort(priorities[rows])[:SAMPLE_ROWS]]
