"""The dual of the paper's problem (1), and its two solvers. It has one variable a row:

    minimise  sum_ij alpha_i alpha_j k(x_i, x_j) <psi(y_i), psi(y_j)> / 2 - sum_i t_i alpha_i
    over      0 <= alpha_i <= C_i.

The paper's (2) lacks the half that (1) implies. The target t_i is 1, less what a free bias already gives.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows, offsets
from taxolearn._arrays.shuffle import shuffle
from taxolearn._methods.mmr.embedding import LabelVectors
from taxolearn._methods.mmr.kernels import Gram, Kernel, check_finite, row_squares
from taxolearn._methods.mmr.products import with_constant
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import slices, stop_flag

_WORKING_ROWS = 256
_INNER_PASSES = 10
_CHUNK_CELLS = 2**21  # kernel values computed at once


@dataclass(frozen=True, eq=False)
class KernelInputs:
    """Rows, and the kernel that compares them."""

    X: Rows
    anchors: Rows  # see Kernel.anchors
    kernel: Kernel

    def take(self, rows: np.ndarray) -> KernelInputs:
        """Return the inputs of these rows alone."""
        X = self.X.take(rows)
        return replace(self, X=X, anchors=X if self.anchors is self.X else self.anchors.take(rows))

    def sample(self, size: int) -> KernelInputs:
        """Draw up to `size` of the rows at random, the same each time."""
        return self.take(np.random.default_rng(0).permutation(self.X.n_rows)[:size])

    @cached_property
    def typical_square(self) -> float:
        """An estimate of the mean of k(x, x), from a sample of the rows."""
        sample = self.sample(128)
        square = Gram(self.kernel, sample.anchors)(sample.X).diagonal().mean(dtype=np.float64)
        return float(f"{square:.3g}") if square > 0 else 1.0


@dataclass(frozen=True, eq=False)
class DualProblem:
    """The data of the dual problem: the rows, their outputs' vectors, and the bound on each row's alpha."""

    inputs: KernelInputs
    vectors: LabelVectors
    outputs: np.ndarray  # each row's number among the vectors
    costs: np.ndarray  # C_i
    seed: int

    @property
    def X(self) -> Rows:
        return self.inputs.X

    def gap(self, alphas: np.ndarray, margins: np.ndarray, targets: np.ndarray) -> float:
        """Return the relative duality gap: the primal objective less the dual one, over the primal.

        `margins` are <psi(y_i), W phi(x_i)>.
        """
        square, loss = (alphas * margins).sum(), (self.costs * np.maximum(targets - margins, 0)).sum()
        return float((square + loss - (alphas * targets).sum()) / max(square / 2 + loss, 1e-300))


class Visits(NamedTuple):
    """Where each row's features find their weights, at each node of the row's output.

    A visit is a row and one node of its output. Those of row i are starts[i] up to starts[i + 1].
    """

    starts: np.ndarray
    reads: np.ndarray  # the node's two values in LabelVectors.factors
    writes: np.ndarray
    first_weights: np.ndarray  # where the node's weights begin
    first_slots: np.ndarray  # where in `slots` the row's entries begin
    slots: np.ndarray  # an entry's place among the node's weights


class LinearDual:
    """Coordinate descent for the linear kernel, which keeps W itself and needs no kernel matrix.

    A coordinate of the label vectors (a node) has weights only for the features of the rows that touch it.
    So a step costs the row's non-zeros times its path's length, however many nodes there are.
    """

    def __init__(self, problem: DualProblem, bias_square: float) -> None:
        self._problem = problem
        self._X = X = with_constant(problem.X, bias_square**0.5) if bias_square else problem.X
        self._diagonal = check_finite(row_squares(X)) * problem.vectors.squares[problem.outputs]
        self.alphas, self._margins = np.zeros(X.n_rows), np.zeros(X.n_rows)
        self._order, self._seed = np.arange(X.n_rows), problem.seed

        read, write = problem.vectors.factors
        both = (read + 1j * write)[problem.outputs]  # one matrix, so that the two have one pattern
        rows = np.repeat(np.arange(X.n_rows), np.diff(both.indptr))
        lengths = np.diff(X.starts)[rows]
        loads = np.bincount(both.indices, lengths, both.shape[1]).astype(np.int64)
        # Where a weight for every feature takes no more room than slots would, X's columns are the slots.
        full = loads >= 2 * X.width
        slots = np.empty(len(X.columns) + loads[~full].sum(), np.uint32)
        slots[: len(X.columns)] = X.columns
        features = np.empty(np.minimum(loads, X.width).sum(), np.int32)
        by_node, first_slots = np.argsort(both.indices, kind="stable"), X.starts[rows]
        visit_starts = offsets(np.bincount(both.indices, minlength=len(full)))
        self._node_starts = _lay_out(X, rows, by_node, visit_starts, full, first_slots, slots, features)
        self._features = features[: self._node_starts[-1]]
        self._weights = np.zeros(len(self._features))
        self._visits = Visits(
            both.indptr.astype(np.int64),
            both.data.real.copy(),
            both.data.imag.copy(),
            self._node_starts[both.indices],
            first_slots,
            slots,
        )

    def sweep(self, targets: np.ndarray, tolerance: float) -> float:
        """Update every row's alpha once, in random order, and return the duality gap."""
        self._seed += 1
        shuffle(self._order, len(self._order), self._seed)
        self._pass(self._order, targets, learn=True)
        # Each margin was read before later rows moved W, so a small gap is measured again with W at rest.
        if (gap := self._problem.gap(self.alphas, self._margins, targets)) > tolerance:
            return gap
        self._pass(np.arange(len(targets)), targets, learn=False)
        return self._problem.gap(self.alphas, self._margins, targets)

    def _pass(self, order: np.ndarray, targets: np.ndarray, *, learn: bool) -> None:
        """Compute the margins of the rows in `order`, and with `learn` also update their alphas and W."""
        state = self._weights, self.alphas, self._margins
        terms = targets, self._diagonal, self._problem.costs
        _epoch(self._X, self._visits, order, *terms, *state, learn, stop_flag())

    def finish(self) -> sparse.csr_array:
        """Return W as features by coordinates.

        This uses the solver up, since its slots and W are both large.
        """
        del self._visits
        values, starts = self._weights.astype(np.float32), self._node_starts
        del self._weights
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        weights = sparse.csc_array((values, self._features, starts), (self._X.width, len(starts) - 1)).tocsr()
        weights.resize(self._problem.X.width, weights.shape[1])
        weights.eliminate_zeros()
        return weights


@kernel
def _lay_out(
    X: Rows,
    rows: np.ndarray,
    by_node: np.ndarray,
    visit_starts: np.ndarray,
    full: np.ndarray,
    first_slots: np.ndarray,
    slots: np.ndarray,
    features: np.ndarray,
) -> np.ndarray:
    """Lay out the weights: fill in `slots` and `features`, and return where each node's weights begin."""
    node_starts, places = np.zeros(len(full) + 1, np.int64), np.zeros(X.width, np.int64)
    n_slots, n_weights = len(X.columns), 0
    for node in range(len(full)):
        first = n_weights
        if full[node]:
            for column in range(X.width):
                features[first + column] = column
            n_weights += X.width
        else:
            for at in range(visit_starts[node], visit_starts[node + 1]):
                visit = by_node[at]
                first_slots[visit] = n_slots
                for entry in range(X.starts[rows[visit]], X.starts[rows[visit] + 1]):
                    feature = X.columns[entry]
                    if places[feature] <= first:  # places count from 1, so this is an earlier node's
                        features[n_weights] = feature
                        n_weights += 1
                        places[feature] = n_weights
                    slots[n_slots] = places[feature] - 1 - first
                    n_slots += 1
        node_starts[node + 1] = n_weights
    return node_starts


@kernel
def _epoch(
    X: Rows,
    visits: Visits,
    order: np.ndarray,
    targets: np.ndarray,
    diagonal: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    alphas: np.ndarray,
    margins: np.ndarray,
    learn: bool,
    stop: np.ndarray,
) -> None:
    """Make one pass of dual coordinate descent over the rows in `order`.

    Without `learn`, only set margins.
    """
    values, slots = X.values, visits.slots
    for row in order:
        if stop[0]:
            return
        start, length = np.uint64(X.starts[row]), np.uint64(X.starts[row + 1] - X.starts[row])
        margin = 0.0
        for visit in range(visits.starts[row], visits.starts[row + 1]):
            base, slot = np.uint64(visits.first_weights[visit]), np.uint64(visits.first_slots[visit])
            dot = 0.0
            for entry in range(length):
                dot += values[start + entry] * weights[base + slots[slot + entry]]
            margin += visits.reads[visit] * dot
        margins[row] = margin
        step = (targets[row] - margin) / max(diagonal[row], 1e-300)
        change = min(max(alphas[row] + step, 0.0), costs[row]) - alphas[row]
        if learn and change != 0:
            alphas[row] += change
            for visit in range(visits.starts[row], visits.starts[row + 1]):
                base, slot = np.uint64(visits.first_weights[visit]), np.uint64(visits.first_slots[visit])
                amount = change * visits.writes[visit]
                for entry in range(length):
                    weights[base + slots[slot + entry]] += amount * values[start + entry]


class KernelDual:
    """Decomposition for any kernel: optimise the rows that are furthest from optimal, then choose again.

    Kernel values are computed for many rows at once, and kept in a cache of fixed size.
    """

    def __init__(self, problem: DualProblem, bias_square: float, cache_bytes: float) -> None:
        self._problem, self._bias_square = problem, np.float32(bias_square)
        self._gram = Gram(problem.inputs.kernel, problem.inputs.anchors)
        n_rows = problem.X.n_rows
        self.alphas, self._margins = np.zeros(n_rows), np.zeros(n_rows)
        n_slots = min(n_rows, max(2, int(cache_bytes / (4 * n_rows))))
        self._cache = np.empty((n_slots, n_rows), np.float32)  # rows of the product of the two kernels
        self._slots, self._owners = np.full(n_rows, -1), np.full(n_slots, -1)
        self._last_uses, self._clock = np.zeros(n_slots, np.int64), 0
        self._rng = np.random.default_rng(problem.seed)

    def sweep(self, targets: np.ndarray, tolerance: float) -> float:
        """Optimise working sets until as many rows as there are have been visited. Return the duality gap."""
        alphas, margins, costs = self.alphas, self._margins, self._problem.costs
        size = min(_WORKING_ROWS, len(self._cache))
        for _ in range(0, len(alphas), size):
            rows = self._working_rows(targets - margins, size)
            _optimise(self._cache, self._fetch(rows), rows, targets, costs, alphas, margins)
            gap = self._problem.gap(alphas, margins, targets)
            if gap <= tolerance or stop_flag()[0]:
                break
        return gap

    def _working_rows(self, shortfalls: np.ndarray, size: int) -> np.ndarray:
        """Choose a working set: the rows furthest from optimal, and some free, cached rows at random.

        The worst rows tend to pull one way. Without others to give way, they take up to 18 times the steps.
        """
        can_rise, can_fall = self.alphas < self._problem.costs, self.alphas > 0
        draws = self._rng.random(len(shortfalls))
        companions = _largest(draws * (can_rise & can_fall & (self._slots >= 0)), size // 2)
        # At the start all rows tie, and neighbours in a sorted file would make a poor working set.
        violations = np.abs(shortfalls) * np.where(shortfalls > 0, can_rise, can_fall) * (1 + 1e-6 * draws)
        violations[companions] = 0
        return np.sort(np.concatenate([companions, _largest(violations, size - len(companions))]))

    def finish(self) -> sparse.csr_array:
        """Return each training row's alpha times its output's vector, as rows by coordinates."""
        write = self._problem.vectors.factors[1]
        return (sparse.diags_array(self.alphas) @ write[self._problem.outputs]).tocsr()

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        """Bring these rows of the kernel matrix into the cache, and return their slots.

        Those that were missing replace the least recently used.
        """
        self._clock += 1
        known = self._slots[rows] >= 0
        self._last_uses[self._slots[rows[known]]] = self._clock
        missing = rows[~known]
        if len(missing):
            free = np.argsort(self._last_uses, kind="stable")[: len(missing)]
            evicted = self._owners[free]
            self._slots[evicted[evicted >= 0]] = -1
            self._owners[free], self._slots[missing], self._last_uses[free] = missing, free, self._clock
            for part in slices(len(missing), max(4, _CHUNK_CELLS // len(self._slots) // 4 * 4)):
                if not stop_flag()[0]:
                    self._compute(missing[part], free[part])
        return self._slots[rows]

    def _compute(self, rows: np.ndarray, slots: np.ndarray) -> None:
        """Compute these rows of the input kernel times the output kernel, into these cache slots."""
        problem = self._problem
        distinct, places = np.unique(problem.outputs[rows], return_inverse=True)
        by_output = np.ascontiguousarray(problem.vectors.kernel_rows(distinct), np.float32)
        by_input = np.ascontiguousarray(self._gram(problem.X.take(rows)))
        _multiply(by_input, self._bias_square, by_output, places, problem.outputs, slots, self._cache)


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the `count` largest values, leaving out zeros."""
    places = np.flatnonzero(values)
    return places if len(places) <= count else places[np.argpartition(-values[places], count)[:count]]


@kernel
def _multiply(
    by_input: np.ndarray,
    bias_square: np.float32,
    by_output: np.ndarray,
    places: np.ndarray,
    outputs: np.ndarray,
    slots: np.ndarray,
    cache: np.ndarray,
) -> None:
    """Write (input kernel + bias_square) * output kernel for some rows into their `slots` of the cache."""
    for at in range(len(slots)):
        inputs, likeness, out = by_input[at], by_output[places[at]], cache[slots[at]]
        for other in range(len(out)):
            out[other] = (inputs[other] + bias_square) * likeness[np.uint64(outputs[other])]


@kernel
def _optimise(
    cache: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    targets: np.ndarray,
    costs: np.ndarray,
    alphas: np.ndarray,
    margins: np.ndarray,
) -> None:
    """Run coordinate descent among `rows` alone, and then update every row's margin once."""
    size = len(rows)
    block, shortfalls, changes = np.zeros((size, size)), np.zeros(size), np.zeros(size)
    for i in range(size):
        shortfalls[i] = targets[rows[i]] - margins[rows[i]]
        for j in range(size):
            block[i, j] = cache[slots[i], rows[j]]
    for _ in range(_INNER_PASSES):
        for i in range(size):
            row = rows[i]
            step = shortfalls[i] / max(block[i, i], 1e-300)
            change = min(max(alphas[row] + step, 0.0), costs[row]) - alphas[row]
            if change != 0:
                alphas[row] += change
                changes[i] += change
                for j in range(size):
                    shortfalls[j] -= change * block[i, j]
    for i in range(size):
        change, products = changes[i], cache[slots[i]]
        if change != 0:
            for row in range(len(margins)):
                margins[row] += change * products[row]
