"""Best-first and beam search over trained trees.

A node's score is the sum of the edge scores on its path. No edge score is positive, so a node bounds all
below it, and always opening the best node finds the exact best labels after few classifiers.
"""

from typing import NamedTuple

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.rows import Rows
from taxolearn._arrays.simd import LANES
from taxolearn._methods.tree.blocks import BLOCK_SIZE
from taxolearn._methods.tree.search.heap import replace_worst, sort_best_first
from taxolearn._methods.tree.search.index import Index, Workspace, add_margins, workspace
from taxolearn._runtime.jit import inlined, kernel

_LABEL, _FIRST_CHILD, _CHILD_COUNT, _FIRST_BLOCK = range(4)
_ROUNDING = 0.1


class SearchPlan(NamedTuple):
    """The settings of one search."""

    first_tree: int  # those before it are left out
    beam: int  # nodes opened on each level; 0 is best-first
    patience: int  # classifiers that a tree may evaluate before it stops going back to nodes passed over
    slack: float  # a node is opened only if it beats the labels in hand by more than this
    pooled_depth: int  # with several leaves for a label, how many each tree looks for; otherwise 0
    reach: float  # once the heap is full, a node this far below the best label is not opened
    n_labels: int
    barriers: np.ndarray  # for each node and a group of padding: 0, or -inf to keep the search out


class Scratch(NamedTuple):
    """Arrays that a search reuses from row to row."""

    room: Workspace
    margins: np.ndarray
    node_scores: np.ndarray
    waiting_scores: np.ndarray
    waiting_nodes: np.ndarray
    opened: np.ndarray


@inlined
def edge_scores(margins: simd.Lanes) -> simd.Lanes:
    """Turn margins into scores of edges, -h^2.

    h is the hinge max(0, 1 - margin) with its corner rounded, so that no two margins tie.
    """
    shortfall = simd.splat(1.0) - simd.maximum(margins, simd.splat(-1e6))
    shortfall = simd.maximum(shortfall, simd.splat(-100.0))
    hinge = simd.splat(0.5) * (shortfall + simd.sqrt(shortfall * shortfall + simd.splat(_ROUNDING)))
    return simd.splat(0.0) - hinge * hinge


@inlined
def _as_margin(score: float) -> float:
    """Return the margin that one edge would need for a path's score: the inverse of `edge_scores`."""
    hinge = np.sqrt(max(-score, 1e-8))
    return 1 - hinge + _ROUNDING / (4 * hinge)


@kernel
def search(
    index_fields: tuple, plan_fields: tuple, row_fields: tuple, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's best k labels and margins, padded with -1 and -inf, and how many classifiers it met.

    Where a label has several leaves, exp(score) is summed over them and averaged over the trees.
    It takes an `Index`, a `SearchPlan` and `Rows` as plain tuples, whose types Numba tells far sooner.
    """
    index, plan, X = Index(*index_fields), SearchPlan(*plan_fields), Rows(*row_fields)
    n_nodes, n_rows, roots = len(index.nodes), len(X.starts) - 1, index.roots[plan.first_tree :]
    labels, scores = np.empty((n_rows, k), np.int32), np.empty((n_rows, k), np.float32)
    costs = np.zeros(n_rows, np.int64)
    scratch = Scratch(
        workspace(min(len(X.values), X.width)),
        np.empty(BLOCK_SIZE, np.float32),
        np.empty(n_nodes + LANES, np.float32),
        np.empty(n_nodes + LANES, np.float32),
        np.empty(n_nodes, np.int32),
        np.empty(n_nodes, np.int32),
    )
    tree_scores, tree_labels = np.empty(plan.pooled_depth, np.float32), np.empty(plan.pooled_depth, np.int32)
    pool = np.zeros(plan.n_labels if plan.pooled_depth else 0)
    pooled = np.empty(len(pool), np.int32)
    for row in range(len(labels)):
        best_scores, best_labels = scores[row], labels[row]
        best_scores.fill(-np.inf)
        best_labels.fill(-1)
        n_pooled = 0
        for root in roots:
            tree_scores.fill(-np.inf)
            heap = (tree_scores, tree_labels) if plan.pooled_depth else (best_scores, best_labels)
            n_opened, cost = _search_tree(index, plan, scratch, root, X, row, heap[0], heap[1])
            costs[row] += cost
            for at in range(n_opened if plan.pooled_depth else 0):
                node = scratch.opened[at]
                first, count = index.nodes[node, _FIRST_CHILD], index.nodes[node, _CHILD_COUNT]
                for child in range(first, first + count):
                    label, score = index.nodes[child, _LABEL], scratch.node_scores[child]
                    if label >= 0 and score > -np.inf:
                        if pool[label] == 0:
                            pooled[n_pooled] = label
                            n_pooled += 1
                        pool[label] += np.exp(max(np.float64(score), -700.0))
        least = 0.0
        for at in range(n_pooled):
            label = pooled[at]
            if pool[label] > least:
                replace_worst(best_scores, best_labels, k, np.log(pool[label] / len(roots)), label)
                least = np.exp(np.float64(best_scores[0])) * len(roots)
            pool[label] = 0
        sort_best_first(best_scores, best_labels)
        for rank in range(k):
            best_scores[rank] = _as_margin(best_scores[rank])
    return labels, scores, costs


@inlined
def _search_tree(
    index: Index,
    plan: SearchPlan,
    scratch: Scratch,
    root: int,
    X: Rows,
    row: int,
    scores: np.ndarray,
    labels: np.ndarray,
) -> tuple[int, int]:
    """Search one tree for one row, and keep the best labels in the heap of `scores` and `labels`.

    Return how many nodes were opened and how many classifiers evaluated.
    """
    nodes, opened, margins, node_scores = index.nodes, scratch.opened, scratch.margins, scratch.node_scores
    waiting_scores, waiting_nodes = scratch.waiting_scores, scratch.waiting_nodes
    opened[0], node_scores[root] = root, 0
    n_chosen, n_opened, n_waiting, cost, leader = 1, 0, 0, 0, np.float32(-np.inf)
    while n_opened < n_chosen:
        node = opened[n_opened]
        n_opened += 1
        first, count = nodes[node, _FIRST_CHILD], nodes[node, _CHILD_COUNT]
        cost += count
        for offset in range(0, count, BLOCK_SIZE):
            size = min(BLOCK_SIZE, count - offset)
            for at in range(0, size, LANES):
                simd.store(margins, at, simd.load(index.biases, first + offset + at))
            add_margins(
                index, nodes[node, _FIRST_BLOCK] + offset // BLOCK_SIZE, size, X, row, scratch.room, margins
            )
            for at in range(0, size, LANES):
                child, real = first + offset + at, (1 << min(LANES, size - at)) - 1
                lanes = simd.splat(node_scores[node]) + edge_scores(simd.load(margins, at))
                lanes = lanes + simd.load(plan.barriers, child)
                simd.store(node_scores, child, simd.where(real, lanes, simd.load(node_scores, child)))
                promising = simd.greater(lanes, simd.splat(scores[0])) & real
                while promising:
                    sibling = child + simd.first_lane(promising)
                    promising &= promising - 1
                    if nodes[sibling, _LABEL] < 0:
                        waiting_scores[n_waiting], waiting_nodes[n_waiting] = node_scores[sibling], sibling
                        n_waiting += 1
                    elif node_scores[sibling] > scores[0]:
                        leader = max(leader, node_scores[sibling])
                        replace_worst(
                            scores, labels, len(scores), node_scores[sibling], nodes[sibling, _LABEL]
                        )
        if n_opened < n_chosen:
            continue
        for _ in range(min(max(plan.beam, 1), n_waiting)):
            best = _best_position(waiting_scores, n_waiting)
            if waiting_scores[best] <= scores[0] + plan.slack:
                break
            if scores[0] > -np.inf and waiting_scores[best] < leader - plan.reach:
                break
            # A search for one label would have ended here, so a search for more must not replace that label.
            if leader * 1.0001 < waiting_scores[best] <= leader + plan.slack and plan.slack > 0:
                node_scores[waiting_nodes[best]] = leader * 1.0001
            opened[n_chosen] = waiting_nodes[best]
            n_chosen += 1
            n_waiting -= 1
            waiting_scores[best], waiting_nodes[best] = waiting_scores[n_waiting], waiting_nodes[n_waiting]
        if plan.beam or cost + nodes[opened[n_chosen - 1], _CHILD_COUNT] > plan.patience:
            n_waiting = 0
    return n_opened, cost


@inlined
def _best_position(scores: np.ndarray, count: int) -> int:
    """Return the place of the highest among the first `count` scores.

    Few nodes wait at a time, so scanning sixteen at once beats keeping a heap.
    """
    lanes = simd.splat(-np.inf)
    simd.store(scores, count, lanes)
    for at in range(0, count, LANES):
        lanes = simd.maximum(lanes, simd.load(scores, at))
    best = simd.splat(simd.largest(lanes))
    for at in range(0, count, LANES):
        as_good = simd.greater(best, simd.load(scores, at)) ^ 0xFFFF
        if as_good:
            return at + simd.first_lane(as_good)
    return 0
