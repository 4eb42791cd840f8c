"""The hierarchical baselines: an SVM for each node, H-SVM, H-RLS and H-M³.

H-M³ (Rousu, Saunders, Szedmak and Shawe-Taylor): a structured SVM over the edges of a tree.

    minimise  |w|^2 / 2 + sum_i C_i max_z (loss(y_i, z) + <w, phi(x_i, z) - phi(x_i, y_i)>),

where z switches the nodes of a rooted subtree on, and phi puts x at each edge's joint state: z_parent +
z_child. A root hangs from a node that is always on. A row's dual variables are marginals over those states,
and pairwise Frank-Wolfe steps move them, one row at a time. Plain steps would zigzag for hundreds of epochs.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows
from taxolearn._arrays.shuffle import derive_seed, shuffle
from taxolearn._methods.baselines.nodes import Nodes, NodeScorer
from taxolearn._methods.learner import Learner, Task, warn_unconverged
from taxolearn._methods.mmr.kernels import row_squares
from taxolearn._methods.mmr.products import SparseMatrix
from taxolearn._methods.tree.blocks import Scaling
from taxolearn._methods.tree.training.jobs import BlockJob, SolverSettings, train_block
from taxolearn._runtime.errors import InputError, check_choice
from taxolearn._runtime.jit import inlined, kernel
from taxolearn._runtime.parameters import check_number, check_whole, seed_of
from taxolearn._runtime.workers import run_jobs, slices, stop_flag
from taxolearn._taxonomy.labels import Labels

Weights = tuple[sparse.csr_array, np.ndarray]  # nodes by features, and a bias for each node

_GROUP = 32  # nodes that are solved together
_RIDGE_TOLERANCE = 1e-6

LOSSES = ("delta", "hierarchical")

_OFF_OFF, _ON_OFF, _ON_ON, _STATES = range(4)
_STEPS = 3  # on a row at each visit. They read no features, and so are cheap
_MOST_BYTES = 4e9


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


def hm3(
    task: Task, nodes: Nodes, C: float, losses: np.ndarray, tolerance: float, max_epochs: int, seed: int
) -> tuple[Weights, float, int]:
    """Train H-M³.

    Return the weights of the nodes' gains, the relative duality gap and the number of epochs.
    """
    if np.diff(nodes.parents.starts).max() > 1:
        raise InputError("HM3 needs a tree, but a category has several parents. Use HSVM, which takes a DAG.")
    features, columns = np.unique(task.X.columns, return_inverse=True)
    X = Rows(task.X.starts, columns.astype(np.uint32), task.X.values, len(features))
    if (needed := len(nodes) * (12 * X.width + 13 * X.n_rows)) > _MOST_BYTES:
        raise InputError(
            f"HM3 keeps numbers for each node and each feature or row, which is {needed / 1e9:.0f} GB here. "
            "Use MMRClassifier or TreeClassifier."
        )
    parents = nodes.tree_parents
    on = np.pad(nodes.reached(task.Y).toarray(), ((0, 0), (0, 1)), constant_values=True)
    truth = np.ascontiguousarray(on[:, :-1].astype(np.uint8) + on[:, parents])
    squares = row_squares(X)
    costs = task.weights * np.float64(C / (squares.mean() or 1))
    problem = X, squares, truth, costs, parents, losses
    weights = np.zeros((X.width, _STATES * len(nodes)), np.float32)
    marginals = np.eye(_STATES, dtype=np.float32)[truth].reshape(X.n_rows, -1)
    order, epochs, gap = np.arange(X.n_rows), 0, 1.0
    while gap > tolerance and epochs < max_epochs and not stop_flag()[0]:
        epochs += 1
        shuffle(order, len(order), seed + epochs)
        gap = _epoch(*problem, order, _STEPS, weights, marginals, stop_flag())
        if gap <= tolerance:  # that was read while w moved
            gap = _epoch(*problem, order, 0, weights, marginals, stop_flag())

    # Adding a node changes the state of its own edge and its children's.
    by_child = (weights[:, _ON_OFF::_STATES] - weights[:, _OFF_OFF::_STATES]) @ nodes.parents.rows.matrix
    gains = weights[:, _ON_ON::_STATES] - weights[:, _ON_OFF::_STATES] + by_child
    found = sparse.csr_array(gains.T)
    matrix = sparse.csr_array((found.data, features[found.indices], found.indptr), (len(nodes), task.X.width))
    return (matrix, np.zeros(len(nodes))), gap, epochs


def edge_losses(loss: str, miss_cost: float) -> np.ndarray:
    """Return the loss of an edge, as true states by predicted states.

    The hierarchical loss charges a child only under a right parent.
    """
    losses = np.zeros((_STATES, _STATES), np.float32)
    losses[_ON_OFF, _ON_ON], losses[_ON_ON, _ON_OFF] = 1, miss_cost
    if loss == "delta":
        losses[_OFF_OFF, _ON_ON], losses[_ON_ON, _OFF_OFF] = 1, miss_cost
    return losses


@inlined
def _decode(scores: np.ndarray, parents: np.ndarray, below: np.ndarray, states: np.ndarray) -> None:
    """Find the place in `scores` of each edge's state in the best subtree: one pass up, and one down."""
    n = len(parents)
    for node in range(n + 1):
        below[node, 0] = below[node, 1] = 0  # the best score under the node, if it is off and if it is on
    for node in range(n - 1, -1, -1):
        at = _STATES * node
        off, on = scores[at + _ON_OFF] + below[node, 0], scores[at + _ON_ON] + below[node, 1]
        below[parents[node], 0] += scores[at + _OFF_OFF] + below[node, 0]
        below[parents[node], 1] += max(off, on)
        states[node] = at + (_ON_ON if on > off else _ON_OFF)
    for node in range(n):
        if parents[node] < n and states[parents[node]] != _STATES * parents[node] + _ON_ON:
            states[node] = _STATES * node + _OFF_OFF


@kernel
def _epoch(
    X: Rows,
    squares: np.ndarray,
    truth: np.ndarray,
    costs: np.ndarray,
    parents: np.ndarray,
    losses: np.ndarray,
    order: np.ndarray,
    n_steps: int,
    weights: np.ndarray,
    marginals: np.ndarray,
    stop: np.ndarray,
) -> float:
    """Make one pass over the rows, with `n_steps` Frank-Wolfe steps on each.

    Return the relative duality gap.
    """
    n, size = len(parents), _STATES * len(parents)
    scores, held, moved = np.zeros(size, np.float32), np.zeros(size, np.float32), np.zeros(size, np.float32)
    below, best, worst = np.zeros((n + 1, 2)), np.zeros(n, np.int64), np.zeros(n, np.int64)
    gap = primal = 0.0
    for row in order:
        if stop[0]:
            break
        own, cost = marginals[row], costs[row]
        for node in range(n):
            for state in range(_STATES):
                at = _STATES * node + state
                scores[at], moved[at] = losses[truth[row, node], state], 0
        for entry in range(X.starts[row], X.starts[row + 1]):
            value, feature = X.values[entry], weights[X.columns[entry]]
            for at in range(size):
                scores[at] += value * feature[at]

        _decode(scores, parents, below, best)
        top = true = expected = expected_loss = 0.0
        for node in range(n):
            top, true = top + scores[best[node]], true + scores[_STATES * node + truth[row, node]]
            for state in range(_STATES):
                at = _STATES * node + state
                expected += own[at] * scores[at]
                expected_loss += own[at] * losses[truth[row, node], state]
        gap += cost * (top - expected)
        primal += cost * (top - true + (true - expected + expected_loss) / 2)
        if n_steps == 0 or top - expected < 1e-4:
            continue

        for step in range(n_steps):  # move mass to the best subtree from the worst that has some
            if step:
                _decode(scores, parents, below, best)
            for at in range(size):
                held[at] = -scores[at] if own[at] > 1e-6 else -1e9
            _decode(held, parents, below, worst)
            rise, changes, most = 0.0, 0, 1.0
            for node in range(n):
                if best[node] != worst[node]:
                    rise += scores[best[node]] - scores[worst[node]]
                    changes, most = changes + 2, min(most, own[worst[node]])
            if rise <= 0:
                break
            mass = min(rise / (cost * squares[row] * changes), most)
            for node in range(n):
                if best[node] != worst[node]:
                    for at, amount in ((best[node], mass), (worst[node], -mass)):
                        own[at] += amount
                        moved[at] += cost * amount
                        scores[at] -= cost * amount * squares[row]
        for entry in range(X.starts[row], X.starts[row + 1]):
            value, feature = X.values[entry], weights[X.columns[entry]]
            for at in range(size):
                feature[at] -= value * moved[at]
    return gap / max(primal, gap, 1e-300)


class NodeLearner(Learner):
    """A method with a weight vector for each node, whose answer may stop at an inner category."""

    stops_at_ancestors = True


@dataclass(frozen=True, kw_only=True)
class PerNodeLearner(NodeLearner):
    """Trains an SVM for each node, on all rows."""

    C: float
    under_parents = False

    def fit(self, task: Task, labels: Labels, threads: int) -> NodeScorer:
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
