"""A small network that gives each candidate its log-odds against "none of these".

A candidate's inputs are its evidence, and the most of each value that any of its row's candidates has. The
last of 32 units is linear, and the others are ReLUs.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.ranked import SHARPNESS
from taxolearn._arrays.shuffle import shuffle
from taxolearn._arrays.simd import LANES
from taxolearn._runtime.jit import inlined, kernel

_UNITS = 2 * LANES
_LINEAR = 1 << LANES - 1  # its lane in the second half
_EPOCHS, _BATCH, _RATE = 10, 32, 0.005
_PULL = 5.0  # towards the first stage's ranking, in rows' worth of loss


@dataclass(frozen=True, eq=False)
class Judge:
    """A small neural network that scores each candidate label from its evidence."""

    weights: np.ndarray  # a row for each value, one for each value's most, the biases, and the output's

    def __post_init__(self) -> None:
        require_array(self.weights, "a network's weights", np.float32, None, _UNITS)
        require(len(self.weights) > 2 and len(self.weights) % 2 == 0, "two weights for each value")

    @property
    def n_values(self) -> int:
        """The number of values of evidence for each candidate."""
        return len(self.weights) // 2 - 1

    @classmethod
    def linear(cls, of_values: np.ndarray, of_most: np.ndarray, bias: float) -> Judge:
        """Build a judge that is linear in a candidate's values and in their maxima over the row."""
        weights = np.zeros((2 * len(of_values) + 2, _UNITS), np.float32)
        weights[:, -1] = *of_values, *of_most, bias, 1
        return cls(weights)

    @classmethod
    def fit(
        cls, evidence: np.ndarray, counts: np.ndarray, hits: np.ndarray, exclusive: bool, seed: int
    ) -> Judge:
        """Train a judge on evidence of rows by ranks by values.

        `counts` are the rows' numbers of candidates, and `hits` marks the true ones.
        """
        n, sample = evidence.shape[2], evidence[:2000][np.arange(hits.shape[1]) < counts[:2000, None]]
        center, spread = sample.mean(axis=0), sample.std(axis=0) + np.float32(0.02)
        start = np.zeros((2 * n + 2, _UNITS), np.float32)
        start[0, -1], start[-1, -1] = SHARPNESS * spread[0], 1
        start[-2, -1] = SHARPNESS * (center[0] + (0.5 if exclusive else 0.0))
        weights, rng = start.copy(), np.random.default_rng(seed)
        weights[:n, :-1] = rng.normal(0, 0.7 / n**0.5, (n, _UNITS - 1))
        weights[n:-2, :-1] = -weights[:n, :-1] * (np.arange(_UNITS - 1) % 2)  # these start on the gaps
        weights[-1, :-1] = rng.normal(0, 0.05, _UNITS - 1)
        _train((evidence - center) / spread, counts, hits, exclusive, start.ravel(), weights.ravel(), seed)
        weights[:-2] /= np.tile(spread, 2)[:, None]
        weights[-2] -= np.einsum("i,ij", np.tile(center, 2), weights[:-2])
        return cls(weights)

    def log_odds(self, evidence: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Return each candidate's log-odds, as rows by ranks padded with -inf."""
        return _all_log_odds(evidence, counts, self.weights.ravel())


@inlined
def _add_weighted(
    low: simd.Lanes, high: simd.Lanes, values: np.ndarray, weights: np.ndarray, first: int
) -> tuple[simd.Lanes, simd.Lanes]:
    """Add each value times its row of weights, from row `first` on, to the two halves of the units."""
    for at in range(len(values)):
        value = simd.splat(values[at])
        low = low + value * simd.load(weights, (first + at) * _UNITS)
        high = high + value * simd.load(weights, (first + at) * _UNITS + LANES)
    return low, high


@inlined
def _forward(
    values: np.ndarray, count: int, weights: np.ndarray, most: np.ndarray, units: np.ndarray, odds: np.ndarray
) -> None:
    """Run the network on one row's `count` candidates, and fill in `most`, `units` and `odds`."""
    n, zero = len(most), simd.splat(0.0)
    for at in range(n):
        most[at] = values[0, at]
    for rank in range(1, count):
        for at in range(n):
            most[at] = max(most[at], values[rank, at])
    biases, output = 2 * n * _UNITS, (2 * n + 1) * _UNITS
    shared = _add_weighted(simd.load(weights, biases), simd.load(weights, biases + LANES), most, weights, n)
    for rank in range(count):
        low, high = _add_weighted(shared[0], shared[1], values[rank], weights, 0)
        low, high = simd.maximum(low, zero), simd.where(_LINEAR, high, simd.maximum(high, zero))
        simd.store(units, rank * _UNITS, low)
        simd.store(units, rank * _UNITS + LANES, high)
        terms, odds[rank] = low * simd.load(weights, output) + high * simd.load(weights, output + LANES), 0
        for lane in range(LANES):
            odds[rank] += simd.lane(terms, lane)


@kernel
def _all_log_odds(evidence: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Run the network on every row, and return rows by ranks of log-odds, padded with -inf."""
    n_rows, k, n = evidence.shape
    odds = np.full((n_rows, k), -np.inf, np.float32)
    most, units = np.empty(n, np.float32), np.empty(k * _UNITS, np.float32)
    for row in range(n_rows):
        _forward(evidence[row], counts[row], weights, most, units, odds[row])
    return odds


@inlined
def _add_outer(
    low: simd.Lanes, high: simd.Lanes, values: np.ndarray, gradient: np.ndarray, first: int
) -> None:
    """Add each value times the two halves of the units to its row of `gradient`, from row `first` on."""
    for at in range(len(values)):
        value, place = simd.splat(values[at]), (first + at) * _UNITS
        simd.store(gradient, place, simd.load(gradient, place) + value * low)
        simd.store(gradient, place + LANES, simd.load(gradient, place + LANES) + value * high)


@kernel
def _train(
    evidence: np.ndarray,
    counts: np.ndarray,
    hits: np.ndarray,
    exclusive: bool,
    start: np.ndarray,
    weights: np.ndarray,
    seed: int,
) -> None:
    """Train `weights` in place by Adam, with a pull towards `start`.

    The loss is the cross-entropy: of a softmax with "none" at 0, or of each candidate on its own.
    """
    n_rows, k, n = evidence.shape
    most, units, odds = np.empty(n, np.float32), np.empty(k * _UNITS, np.float32), np.empty(k, np.float32)
    gradient, mean, square = np.zeros_like(weights), np.zeros_like(weights), np.zeros_like(weights)
    order, one, zero = np.arange(n_rows), np.ones(1, np.float32), simd.splat(0.0)
    output = (2 * n + 1) * _UNITS
    for seen in range(_EPOCHS * n_rows):
        if seen % n_rows == 0:
            shuffle(order, n_rows, seed + seen)
        row = order[seen % n_rows]
        _forward(evidence[row], counts[row], weights, most, units, odds)
        total, all_low, all_high = np.float32(1), zero, zero
        for rank in range(counts[row]):
            odds[rank] = np.exp(min(odds[rank], np.float32(50)))
            total += odds[rank]
        for rank in range(counts[row]):
            error = odds[rank] / (total if exclusive else 1 + odds[rank]) - hits[row, rank]
            if abs(error) < 1e-3:
                continue
            low, high = simd.load(units, rank * _UNITS), simd.load(units, rank * _UNITS + LANES)
            _add_outer(simd.splat(error) * low, simd.splat(error) * high, one, gradient, 2 * n + 1)
            low = simd.where(simd.greater(low, zero), simd.splat(error) * simd.load(weights, output), zero)
            on = simd.greater(high, zero) | _LINEAR
            high = simd.where(on, simd.splat(error) * simd.load(weights, output + LANES), zero)
            _add_outer(low, high, evidence[row, rank], gradient, 0)
            all_low, all_high = all_low + low, all_high + high
        _add_outer(all_low, all_high, most, gradient, n)
        _add_outer(all_low, all_high, one, gradient, 2 * n)
        if (seen + 1) % _BATCH == 0:
            warm_up = min(1, seen / (20 * _BATCH))
            rate = np.float32(_RATE * warm_up * (1 - seen / (_EPOCHS * n_rows)))
            _adam_step(weights, start, gradient, mean, square, rate, np.float32(_PULL * _BATCH / n_rows))


@inlined
def _adam_step(
    weights: np.ndarray,
    start: np.ndarray,
    gradient: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    rate: np.float32,
    pull: np.float32,
) -> None:
    """Take one step of Adam, with a pull towards `start`, and reset the gradient."""
    tiny = np.float32(1e-6)  # also keeps idle weights from decaying into slow subnormal numbers
    for at in range(len(weights)):
        slope, gradient[at] = gradient[at] + pull * (weights[at] - start[at]) + tiny, 0
        mean[at] += np.float32(0.1) * (slope - mean[at])
        square[at] += np.float32(0.02) * (slope * slope + tiny - square[at])
        weights[at] -= rate * mean[at] / np.sqrt(square[at])
