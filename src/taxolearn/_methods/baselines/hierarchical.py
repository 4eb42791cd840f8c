"""The hierarchical baselines: an SVM for each node, H-SVM, H-RLS and H-M³."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import sparse

from taxolearn._arrays.shuffle import derive_seed
from taxolearn._methods.baselines.hm3 import LOSSES, edge_losses, hm3
from taxolearn._methods.baselines.nodes import Nodes, NodeScorer, Weights
from taxolearn._methods.learner import Learner, Task, warn_unconverged
from taxolearn._methods.mmr.kernels import row_squares
from taxolearn._methods.mmr.products import SparseMatrix
from taxolearn._methods.tree.blocks import Scaling
from taxolearn._methods.tree.training.jobs import BlockJob, SolverSettings, train_block
from taxolearn._runtime.errors import check_choice
from taxolearn._runtime.parameters import check_number, check_whole, seed_of
from taxolearn._runtime.workers import run_jobs, slices, stop_flag
from taxolearn._taxonomy.labels import Labels

_GROUP = 32  # nodes that are solved together
_RIDGE_TOLERANCE = 1e-6


def node_svms(task: Task, nodes: Nodes, C: float, under_parents: bool, seed: int, threads: int) -> Weights:
    """Train a linear SVM for each node: on all rows, or with `under_parents` on those of its parents."""
    scaling = Scaling.of(task.X)
    X = scaling.centered(task.X)
    settings = SolverSettings(C, prune=1e-3, row_length=scaling.row_length, tolerance=0.05, max_epochs=200)

    def fit(job: BlockJob) -> Weights:
        block = train_block(X, task.weights, job, settings)
        weights = block.matrix(X.width)
        return weights, block.biases - (weights @ scaling.center if len(scaling.center) else 0)

    return _for_each_node(fit, task, nodes, under_parents, seed, threads)


def node_ridges(task: Task, nodes: Nodes, alpha: float, threads: int) -> Weights:
    """Train a ridge regression for each node, on its parents' rows scaled to length 1.

    The targets are +1 and -1, and there is no intercept.
    """
    lengths = np.sqrt(row_squares(task.X), dtype=np.float64)
    typical_length = lengths[lengths > 0].mean() if lengths.any() else 1.0
    roots = np.sqrt(task.weights, dtype=np.float64)
    scaled = (sparse.diags_array(roots / np.where(lengths > 0, lengths, 1)) @ task.X.matrix).tocsr()

    def fit(job: BlockJob) -> Weights:
        X = scaled[job.rows]
        features = np.unique(X.indices)
        signs = np.full((len(job.rows), job.size), -1.0)
        siblings = np.repeat(np.arange(job.size), np.diff(job.positive_starts))
        signs[np.searchsorted(job.rows, job.positive_rows), siblings] = 1
        found = sparse.csr_array(
            _ridge(X[:, features], signs * roots[job.rows, None], alpha).T / typical_length
        )
        values = found.data.astype(np.float32)
        weights = sparse.csr_array((values, features[found.indices], found.indptr), (job.size, task.X.width))
        return weights, np.zeros(job.size)

    return _for_each_node(fit, task, nodes, True, 0, threads)


def _ridge(X: sparse.csr_array, targets: np.ndarray, alpha: float) -> np.ndarray:
    """Solve (X'X + alpha) w = X't by conjugate gradients, for all columns of targets at once.

    SciPy's solver takes only one.
    """
    residuals = X.T @ targets
    weights, directions = np.zeros_like(residuals), residuals.copy()
    squares = np.square(residuals).sum(axis=0)
    enough = _RIDGE_TOLERANCE**2 * squares
    while (unsolved := squares > enough).any() and not stop_flag()[0]:
        products = X.T @ (X @ directions) + alpha * directions
        steps = _ratio_where(unsolved, squares, (directions * products).sum(axis=0))
        weights += steps * directions
        residuals -= steps * products
        earlier, squares = squares, np.square(residuals).sum(axis=0)
        directions = residuals + _ratio_where(unsolved, squares, earlier) * directions
    return weights


def _ratio_where(mask: np.ndarray, numerators: np.ndarray, denominators: np.ndarray) -> np.ndarray:
    """Divide where the mask is true, and give 0 elsewhere."""
    return np.divide(numerators, denominators, out=np.zeros_like(numerators), where=mask)


def _for_each_node(
    fit: Callable[[BlockJob], Weights], task: Task, nodes: Nodes, under_parents: bool, seed: int, threads: int
) -> Weights:
    """Run `fit` on groups of nodes that train on the same rows, and join the weights in the nodes' order.

    With `under_parents`, a node's rows are those that have all of its parents.
    """
    reached = nodes.reached(task.Y).tocsc()
    rows_of = np.split(reached.indices.astype(np.int32), reached.indptr[1:-1])
    families = defaultdict(list)
    for node, parents in enumerate(np.split(nodes.parents.columns, nodes.parents.starts[1:-1])):
        families[tuple(parents) if under_parents else ()].append(node)
    jobs: list[BlockJob] = []
    order: list[int] = []
    for above, family in families.items():
        rows = reduce(np.intersect1d, [rows_of[node] for node in above] or [np.arange(task.X.n_rows)])
        for part in slices(len(family), _GROUP):
            positives = reached[:, family[part]]
            marks = positives.indptr.astype(np.int64), positives.indices.astype(np.int32)
            jobs.append(BlockJob(rows.astype(np.int32), *marks, derive_seed(seed, len(order))))
            order += family[part]

    def fit_or_refuse(job: BlockJob) -> Weights:
        """Fit a group of nodes. With no rows, they always say no."""
        if len(job.rows):
            return fit(job)
        return sparse.csr_array((job.size, task.X.width), dtype=np.float32), np.full(job.size, -1.0)

    parts = run_jobs(fit_or_refuse, jobs, threads, title="Training", sizes=[job.effort for job in jobs])
    weights, biases = zip(*parts, strict=True)
    places = np.argsort(order)
    return sparse.vstack(weights, format="csr")[places], np.concatenate(biases)[places]


class NodeLearner(Learner):
    """A method with a weight vector for each node, whose answer may stop at an inner category."""

    stops_at_ancestors = True


@dataclass(frozen=True, kw_only=True)
class PerNodeLearner(NodeLearner):
    """Trains an SVM for each node, on all rows."""

    C: float
    under_parents = False

    def fit(self, task: Task, labels: Labels, threads: int) -> NodeScorer:
        """Fit a linear classifier for each node of the taxonomy."""
        C, seed, nodes = check_number("C", self.C, above=0), seed_of(self.random_state), Nodes.of(labels)
        return _scorer(task, labels, nodes, node_svms(task, nodes, C, self.under_parents, seed, threads))


class HSVMLearner(PerNodeLearner):
    """Trains H-SVM: an SVM for each node, on the rows of its parents."""

    under_parents = True


@dataclass(frozen=True, kw_only=True)
class HRLSLearner(NodeLearner):
    """Trains H-RLS: a ridge regression for each node, on the rows of its parents."""

    alpha: float

    def fit(self, task: Task, labels: Labels, threads: int) -> NodeScorer:
        """Fit a ridge regression for each node of the taxonomy."""
        alpha, nodes = check_number("alpha", self.alpha, above=0), Nodes.of(labels)
        return _scorer(task, labels, nodes, node_ridges(task, nodes, alpha, threads))


@dataclass(frozen=True, kw_only=True)
class HM3Learner(NodeLearner):
    """Trains H-M³: one structured SVM over the edges of a tree."""

    loss: str
    C: float
    tol: float
    max_iter: int
    miss_cost: float = 1.0

    def fit(self, task: Task, labels: Labels, threads: int) -> NodeScorer:
        check_choice("loss", self.loss, LOSSES)
        losses = edge_losses(self.loss, check_number("miss_cost", self.miss_cost, above=0))
        C, tol = check_number("C", self.C, above=0), check_number("tol", self.tol, above=0)
        max_iter, nodes = check_whole("max_iter", self.max_iter, 1), Nodes.of(labels)
        [(weights, gap, sweeps)] = run_jobs(
            lambda seed: hm3(task, nodes, C, losses, tol, max_iter, seed),
            [seed_of(self.random_state)],
            1,
            title="Training",
        )
        if gap > tol:
            warn_unconverged(
                f"The solver stopped at max_iter={max_iter} with a gap of {gap:.2g}, above tol={tol}. "
                "Raise max_iter, or lower C."
            )
        return replace(_scorer(task, labels, nodes, weights), joint=True, sweeps=sweeps)


def _scorer(task: Task, labels: Labels, nodes: Nodes, fitted: Weights) -> NodeScorer:
    """Wrap the nodes' fitted weights and biases as a scorer."""
    weights, biases = SparseMatrix.of(fitted[0].T), fitted[1].astype(np.float32)
    return NodeScorer(nodes, weights, biases, labels.exclusive, nodes.spelled_out(task.Y), joint=False)
