"""H-M³ (Rousu, Saunders, Szedmak and Shawe-Taylor): a structured SVM over the edges of a tree.

    minimise  |w|^2 / 2 + sum_i C_i max_z (loss(y_i, z) + <w, phi(x_i, z) - phi(x_i, y_i)>),

where z switches the nodes of a rooted subtree on, and phi puts x at each edge's joint state: z_parent +
z_child. A root hangs from a node that is always on. A row's dual variables are marginals over those states,
and pairwise Frank-Wolfe steps move them, one row at a time. Plain steps would zigzag for hundreds of epochs.
"""

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows
from taxolearn._arrays.shuffle import shuffle
from taxolearn._methods.baselines.nodes import Nodes, Weights
from taxolearn._methods.learner import Task
from taxolearn._methods.mmr.kernels import row_squares
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.jit import inlined, kernel
from taxolearn._runtime.workers import stop_flag

LOSSES = ("delta", "hierarchical")

_OFF_OFF, _ON_OFF, _ON_ON, _STATES = range(4)
_STEPS = 3  # on a row at each visit. They read no features, and so are cheap
_MOST_BYTES = 4e9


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
