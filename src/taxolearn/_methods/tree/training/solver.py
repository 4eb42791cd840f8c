"""Sixteen linear classifiers on the same rows, solved in one pass.

Each lane solves the dual of the support vector machine with a squared hinge,

    minimise  |w|^2 / 2 + sum_i alpha_i^2 / (4 c_i) - sum_i alpha_i   over alpha >= 0,
    where     w = sum_i alpha_i y_i x_i,

by coordinate descent (Hsieh et al., 2008, "A dual coordinate descent method for large-scale linear SVM").

An L1 penalty l1 * |w|_1 in the primal moves each weight of that sum towards 0 by l1, or to 0 (Shalev-Shwartz
and Zhang, 2012, "Proximal stochastic dual coordinate ascent"). The solver keeps the plain sum, and shrinks a
weight as it reads it. The weights that are left make up for the others, as pruning afterwards cannot.

Weights lie feature by feature, so one non-zero reads one cache line and advances all sixteen problems.
"""

from typing import NamedTuple

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.compact import dense_dot
from taxolearn._arrays.rows import Rows
from taxolearn._arrays.shuffle import shuffle
from taxolearn._arrays.simd import LANES
from taxolearn._runtime.jit import inlined, kernel

_LAST_STRIDE = 0.3


class Problem(NamedTuple):
    """What all the siblings of a block share."""

    X: Rows  # the features that several rows have
    private: Rows  # the others
    terms: np.ndarray  # three for each row: 1 / (2 c_i), its private features' |x|^2, and its step length
    bias_square: float  # the square of the constant feature that stands for the bias
    tolerance: float  # on the largest projected gradient
    max_epochs: int
    n_dense: int = 0  # every row starts with the columns 0, 1, 2..., which need no looking up
    l1: float = 0.0  # on all weights but those of the bias and the dense columns


@kernel
def row_terms(shared: Rows, private: Rows, costs: np.ndarray, bias_square: float) -> np.ndarray:
    """Compute the three constants of each row that `Problem.terms` holds.

    A feature of one row needs no weight while solving: it adds alpha_i x^2 to that row's margin alone.
    """
    terms = np.empty((len(costs), 3), np.float32)
    for row in range(len(costs)):
        ridge, own = 0.5 / costs[row], _square(private, row)
        terms[row, 0], terms[row, 1] = ridge, own
        terms[row, 2] = 1 / (_square(shared, row) + own + bias_square + ridge)
    return terms


@inlined
def _square(X: Rows, row: int) -> float:
    """Return a row's squared length."""
    total = 0.0
    for entry in range(np.uint64(X.starts[row]), np.uint64(X.starts[row + 1])):
        total += X.values[entry] ** 2
    return total


@kernel
def solve(
    problem: Problem,
    positives: np.ndarray,
    used_lanes: int,
    weights: np.ndarray,
    signed_alphas: np.ndarray,
    seed: int,
    stop: np.ndarray,
) -> None:
    """Train sixteen classifiers at once, by dual coordinate descent.

    Add to `weights` (the bias comes last), and fill `signed_alphas` (zeros) with y_i alpha_i.

    `positives` holds a mask for each row: the lanes in which y_i is +1.
    """
    X, terms = problem.X, problem.terms
    starts, columns, values = X.starts, X.columns, X.values
    zero, bias = simd.splat(0.0), simd.load(weights, X.width * LANES)
    one = simd.where(used_lanes, simd.splat(1.0), zero)
    n_rows = n_active = len(positives)
    order = np.arange(n_rows)
    for epoch in range(problem.max_epochs):
        shuffle(order, n_active, seed + epoch)
        worst, saw_all = zero, n_active == n_rows
        n_seen, n_active = n_active, 0
        # Short steps in the last pass keep the rows that happen to come last from having the last word.
        stride = np.float32(_LAST_STRIDE if epoch == problem.max_epochs - 1 else 1)
        for position in range(n_seen):
            if position % 4096 == 0 and stop[0]:
                return
            row = np.uint64(order[position])
            far, near = np.uint64(order[min(position + 4, n_seen - 1)]), order[min(position + 2, n_seen - 1)]
            simd.prefetch(starts, far)
            simd.prefetch(signed_alphas, far * LANES)
            simd.prefetch(columns, starts[np.uint64(near)])
            simd.prefetch(values, starts[np.uint64(near)])

            start, end = np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])
            y = simd.where(positives[row], one, zero - one)
            alpha = y * simd.load(signed_alphas, row * LANES)
            first_sparse = start + np.uint64(problem.n_dense)
            if problem.l1:
                margin, curvature = bias + _shrunk_dot(problem, weights, y * alpha, row), terms[row, 0]
            else:
                margin = bias + _dot(weights, columns, values, first_sparse, end)
                curvature = terms[row, 0] + terms[row, 1]
            margin = y * (margin + dense_dot(weights, 0, LANES, values, starts[row], problem.n_dense))
            gradient = margin - one + alpha * simd.splat(curvature)
            step = simd.splat(terms[row, 2] * stride)
            new_alpha = simd.maximum(alpha - gradient * step, zero)
            projected = simd.absolute(new_alpha - alpha) / step
            worst = simd.maximum(worst, projected)

            if simd.greater(projected, simd.splat(0.1 * problem.tolerance)):
                change = y * (new_alpha - alpha)
                simd.store(signed_alphas, row * LANES, y * new_alpha)
                bias = bias + change * simd.splat(problem.bias_square)
                for column in range(problem.n_dense):
                    moved = simd.splat(values[start + np.uint64(column)]) * change
                    simd.store(weights, column * LANES, simd.load(weights, column * LANES) + moved)
                for entry in range(first_sparse, end):
                    at = columns[entry] * LANES
                    simd.store(weights, at, simd.load(weights, at) + simd.splat(values[entry]) * change)

            # A row that supports no lane is set aside until the others have settled.
            if simd.greater(new_alpha + alpha, zero):
                order[position], order[n_active] = order[n_active], row
                n_active += 1
        if simd.largest(worst) <= problem.tolerance or epoch == problem.max_epochs - 2:
            if saw_all and simd.largest(worst) <= problem.tolerance:
                break
            n_active = n_rows
    simd.store(weights, X.width * LANES, bias)


@inlined
def soft_threshold(lanes: simd.Lanes, l1: float) -> simd.Lanes:
    """Move each lane towards 0 by `l1`, or to 0: the soft threshold."""
    zero, step = simd.splat(0.0), simd.splat(l1)
    return simd.maximum(lanes - step, zero) - simd.maximum(zero - lanes - step, zero)


@inlined
def _shrunk_dot(
    problem: Problem, weights: np.ndarray, signed_alpha: simd.Lanes, row: np.uint64
) -> simd.Lanes:
    """Return a row's dot product with the shrunk weights of its sparse features, shared and private."""
    X, private, total, after = problem.X, problem.private, simd.splat(0.0), row + np.uint64(1)
    for entry in range(np.uint64(X.starts[row] + problem.n_dense), np.uint64(X.starts[after])):
        lanes = simd.load(weights, X.columns[entry] * LANES)
        total = total + simd.splat(X.values[entry]) * soft_threshold(lanes, problem.l1)
    for entry in range(np.uint64(private.starts[row]), np.uint64(private.starts[after])):
        value = simd.splat(private.values[entry])
        total = total + value * soft_threshold(value * signed_alpha, problem.l1)
    return total


@inlined
def _dot(
    weights: np.ndarray, columns: np.ndarray, values: np.ndarray, start: np.uint64, end: np.uint64
) -> simd.Lanes:
    """Return the dot product of the entries from `start` to `end` with each lane's weights."""
    # Two sums, so that one multiply-add need not wait for the last.
    even, odd = simd.splat(0.0), simd.splat(0.0)
    entry, one = start, np.uint64(1)
    while entry + one < end:
        even = even + simd.splat(values[entry]) * simd.load(weights, columns[entry] * LANES)
        odd = odd + simd.splat(values[entry + one]) * simd.load(weights, columns[entry + one] * LANES)
        entry += one + one
    if entry < end:
        even = even + simd.splat(values[entry]) * simd.load(weights, columns[entry] * LANES)
    return even + odd
