"""H-M³ (Rousu, Saunders, Szedmak and Shawe-Taylor): a structured SVM over the edges of a tree.

    minimise  |w|^2 / 2 + sum_i C_i max_z (loss(y_i, z) + <w, phi(x_i, z) - phi(x_i, y_i)>),

where phi puts x at each edge's joint state. Here z ranges over rooted subtrees, and roots hang from a node
that is always on. The states (on, on), (on, off) and (off, off) of the edge from p to v are then z_v,
z_p - z_v and 1 - z_p. Both phi and the loss are affine in z, so w folds into one vector for each node, and a
row's dual variables into one marginal for each node. Block-coordinate Frank-Wolfe moves those marginals.
"""

import numpy as np
from scipy import sparse

from taxolearn._baselines.local import Weights
from taxolearn._baselines.nodes import Nodes
from taxolearn._baselines.subtrees import pass_up
from taxolearn._core.errors import InputError
from taxolearn._core.jit import inlined, kernel
from taxolearn._core.rows import Rows
from taxolearn._core.shuffle import shuffle
from taxolearn._core.workers import stop_flag
from taxolearn._mmr.kernels import row_squares
from taxolearn._mmr.products import with_constant
from taxolearn._packed.scaling import Scaling
from taxolearn._structure.label_tree import Task

LOSSES = ("delta", "hierarchical")

_STEPS = 5  # on a row at each visit. They read no features, and so are cheap
_MOST_BYTES = 4e9


def hm3(
    task: Task, nodes: Nodes, C: float, loss: str, tolerance: float, max_epochs: int, seed: int
) -> tuple[Weights, float, int]:
    """The nodes' gains, the relative duality gap, and the number of epochs."""
    if np.diff(nodes.parents.starts).max() > 1:
        raise InputError("HM3 needs a tree, but a category has several parents. Use HSVM, which takes a DAG.")
    scaling = Scaling.of(task.X)
    X = with_constant(scaling.centered(task.X), scaling.row_length)
    features, columns = np.unique(X.columns, return_inverse=True)
    X = Rows(X.starts, columns.astype(np.uint32), X.values, len(features))
    if (needed := len(nodes) * (4 * X.width + 5 * X.n_rows)) > _MOST_BYTES:
        raise InputError(
            f"HM3 keeps a number for each node and each feature or row, which is {needed / 1e9:.0f} GB here. "
            "Use MMRClassifier or TreeClassifier."
        )
    truth = np.ascontiguousarray(nodes.reached(task.Y).toarray())
    costs = task.weights * np.float64(C / scaling.row_length**2)
    problem = X, row_squares(X), truth, costs, nodes.tree_parents, loss == "hierarchical"
    weights, marginals = np.zeros((X.width, len(nodes)), np.float32), truth.astype(np.float32)
    order, epochs, gap = np.arange(X.n_rows), 0, 1.0
    while gap > tolerance and epochs < max_epochs and not stop_flag()[0]:
        epochs += 1
        shuffle(order, len(order), seed + epochs)
        gap = _epoch(*problem, order, _STEPS, weights, marginals, stop_flag())
        if gap <= tolerance:  # that was read while w moved
            gap = _epoch(*problem, order, 0, weights, marginals, stop_flag())
    found = sparse.csr_array(weights[:-1].T)
    matrix = sparse.csr_array((found.data, features[found.indices], found.indptr), (len(nodes), task.X.width))
    biases = weights[-1] * scaling.row_length - (matrix @ scaling.center if len(scaling.center) else 0)
    return (matrix, biases), gap, epochs


@inlined
def _loss_slopes(truth: np.ndarray, parents: np.ndarray, hierarchical: bool, slopes: np.ndarray) -> None:
    """loss(y, z) = slopes . (z - y). The hierarchical loss charges a node only if its parent is right."""
    for node in range(len(parents)):
        parent = parents[node]
        charged = not hierarchical or parent == len(parents) or truth[parent]
        slopes[node] = -1.0 if truth[node] else 1.0 if charged else 0.0
        if hierarchical and truth[node] and parent < len(parents):
            slopes[parent] += 1


@kernel
def _epoch(
    X: Rows,
    squares: np.ndarray,
    truth: np.ndarray,
    costs: np.ndarray,
    parents: np.ndarray,
    hierarchical: bool,
    order: np.ndarray,
    n_steps: int,
    weights: np.ndarray,
    marginals: np.ndarray,
    stop: np.ndarray,
) -> float:
    n = len(parents)
    gains, slopes, best, moved = np.zeros(n), np.zeros(n), np.zeros(n), np.zeros(n, np.float32)
    way, pull = np.zeros(n + 1), np.zeros(n + 1)  # the last place is the roots' parent, which never moves
    gap = primal = 0.0
    for row in order:
        if stop[0]:
            break
        own, cost = marginals[row], costs[row]
        _loss_slopes(truth[row], parents, hierarchical, slopes)
        for node in range(n):
            gains[node], moved[node] = slopes[node], 0
        for entry in range(X.starts[row], X.starts[row + 1]):
            value, feature = X.values[entry], weights[X.columns[entry]]
            for node in range(n):
                gains[node] += value * feature[node]
        changed = False
        for step in range(max(n_steps, 1)):
            for node in range(n):
                best[node] = gains[node]
            pass_up(best, parents)
            rise = curvature = 0.0
            for node in range(n):
                best[node] = best[node] > 0 and (parents[node] == n or best[parents[node]] > 0)
                way[node], pull[node] = best[node] - own[node], 0.0
                rise += gains[node] * way[node]
            if step == 0:
                gap += cost * rise
                for node in range(n):
                    primal += cost * gains[node] * (best[node] - truth[row, node])
                    primal += cost * (gains[node] - slopes[node]) * (truth[row, node] - own[node]) / 2
            if n_steps == 0 or rise <= 1e-6:
                break
            for node in range(n):
                child, parent = way[node], way[parents[node]]
                curvature += child**2 + (parent - child) ** 2 + parent**2
                pull[node] += 2 * child - parent
                pull[parents[node]] += 2 * parent - child
            length, changed = min(rise / (cost * squares[row] * curvature), 1.0), True
            for node in range(n):
                own[node] += length * way[node]
                moved[node] += length * cost * pull[node]
                gains[node] -= length * cost * squares[row] * pull[node]
        if changed:
            for entry in range(X.starts[row], X.starts[row + 1]):
                value, feature = X.values[entry], weights[X.columns[entry]]
                for node in range(n):
                    feature[node] -= value * moved[node]
    return gap / max(primal, gap, 1e-300)
