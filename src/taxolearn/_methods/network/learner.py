"""Networks as a method, trained by AdamW (Loshchilov and Hutter, 2019) on the cross-entropy, with dropout."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from taxolearn._arrays.shuffle import derive_seed
from taxolearn._data.folds import calibration_folds
from taxolearn._data.keys import row_keys
from taxolearn._methods.learner import Learner, Task
from taxolearn._methods.network.scorer import Network, Networks, Outputs, inputs
from taxolearn._methods.scorer import Scorer
from taxolearn._methods.tree.blocks import Scaling
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.parameters import seed_of
from taxolearn._runtime.progress import log
from taxolearn._runtime.workers import run_jobs, slices, stop_flag
from taxolearn._taxonomy.labels import Labels

_HIDDEN = (512, 256)
_BATCH_ROWS = 128
_EPOCHS = 60
_LEAST_STEPS = 300
_MOST_WORK = 3e11  # rows seen times weights: about half a minute
_RATE, _WARM_UP_STEPS, _DECAY = 3e-3, 50, 0.05


class Dropout(NamedTuple):
    """The shares of inputs and of hidden units that are dropped in training."""

    inputs: float
    hidden: float


def n_weights(n_features: int, n_outputs: int) -> int:
    """Count the weights of a network with so many inputs and outputs."""
    return sum(a * b for a, b in pairwise((n_features, *_HIDDEN, n_outputs)))


def train_network(task: Task, outputs: Outputs, scaling: Scaling, dropout: Dropout, seed: int) -> Network:
    """Train one network by AdamW. The columns of `task.Y` are its outputs."""
    rng = np.random.default_rng(seed)
    network = _initial_network(task, outputs.exclusive, rng)
    parameters = [array.ravel() for array in (*network.weights, *network.biases)]
    moments = [np.zeros((2, len(array)), np.float32) for array in parameters]
    row_weights = (task.weights / task.weights.mean(dtype=np.float64)).astype(np.float32)
    wanted = max(_EPOCHS * task.X.n_rows / _BATCH_ROWS, _LEAST_STEPS)
    n_steps = math.ceil(min(wanted, _MOST_WORK / _BATCH_ROWS / n_weights(task.X.width, outputs.width)))
    for step, rows in enumerate(islice(_shuffled_batches(task.X.n_rows, rng), n_steps)):
        if stop_flag()[0]:
            break
        batch = Task(task.X.take(rows), task.Y[rows], row_weights[rows] / _BATCH_ROWS)
        found = gradients(network, batch, outputs, scaling, dropout, rng)
        rate = _RATE * min((step + 1) / _WARM_UP_STEPS, 1) * (1 - step / n_steps)
        for at, gradient in enumerate(found):
            kept = 1 - rate * _DECAY if at < len(network.weights) else 1.0  # biases do not decay
            _adam_step(parameters[at], gradient.ravel(), moments[at], np.float32(rate), np.float32(kept))
    return network


def gradients(
    network: Network,
    batch: Task,
    outputs: Outputs,
    scaling: Scaling,
    dropout: Dropout,
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Backpropagate a batch's weighted loss.

    Return the gradient of each layer's weights, then of its biases.
    """
    layers = [_with_dropout(inputs(batch.X, scaling), dropout.inputs, rng)]
    for weights, biases in zip(network.weights[:-1], network.biases, strict=False):
        layers.append(_with_dropout(np.maximum(layers[-1] @ weights + biases, 0), dropout.hidden, rng))
    errors = outputs.probabilities(layers[-1] @ network.weights[-1] + network.biases[-1])
    errors[batch.Y.nonzero()] -= 1
    by_layer = [errors * batch.weights[:, None]]
    for layer, weights in zip(layers[:0:-1], network.weights[:0:-1], strict=True):
        by_layer.insert(0, by_layer[0] @ weights.T * (layer > 0) / (1 - dropout.hidden))
    of_weights = [layer.T @ errors for layer, errors in zip(layers, by_layer, strict=True)]
    return of_weights + [errors.sum(axis=0) for errors in by_layer]


def _initial_network(task: Task, exclusive: bool, rng: np.random.Generator) -> Network:
    """Initialise a network, so that it answers with each output's share of the rows."""
    shapes = pairwise((task.X.width, *_HIDDEN))
    hidden = [rng.standard_normal(shape, np.float32) / shape[0] ** 0.5 for shape in shapes]
    shares = (task.Y.sum(axis=0) + 0.5) / (task.X.n_rows + 1)
    priors = np.log(shares if exclusive else shares / (1 - shares)).astype(np.float32)
    return Network(
        (*hidden, np.zeros((_HIDDEN[-1], task.n_labels), np.float32)),
        (*(np.zeros(width, np.float32) for width in _HIDDEN), priors),
    )


def _shuffled_batches(n_rows: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield batches of row numbers for ever, shuffled anew in each epoch."""
    while True:
        order = rng.permutation(n_rows)
        yield from (order[part] for part in slices(n_rows, _BATCH_ROWS))


def _with_dropout(table: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Apply dropout: zero a random share of the cells, and scale the others up."""
    return table * (rng.random(table.shape, np.float32) >= share) / (1 - share)


@kernel
def _adam_step(
    values: np.ndarray, gradient: np.ndarray, moments: np.ndarray, rate: np.float32, kept: np.float32
) -> None:
    """Make one AdamW step on `values` and their `moments`, in place. `kept` is what weight decay leaves."""
    means, squares = moments[0], moments[1]
    for at in range(len(values)):
        slope = gradient[at] + np.float32(1e-15)  # or an idle unit's moments would sink to slow subnormals
        means[at] += np.float32(0.1) * (slope - means[at])
        squares[at] += np.float32(0.01) * (slope * slope - squares[at])
        values[at] = kept * values[at] - rate * means[at] / (np.sqrt(squares[at]) + np.float32(1e-7))


_DROPOUTS = Dropout(0.15, 0.15), Dropout(0.2, 0.5), Dropout(0.6, 0.5)
_MOST_WEIGHTS = 5_000_000  # of a network. More could not be trained in minutes
_ENOUGH_HELD_OUT = 400
_RANKS = 20


@dataclass(frozen=True, kw_only=True)
class NetworkLearner(Learner):
    """Trains an ensemble of networks with one setting of dropout."""

    dropout: Dropout
    n_networks: int = 4

    def fit(self, task: Task, labels: Labels, threads: int) -> Networks:
        outputs, targets = Outputs.of(labels, task.Y)
        task, scaling = replace(task, Y=targets), Scaling.of(task.X)
        seeds = [derive_seed(seed_of(self.random_state), number) for number in range(self.n_networks)]
        with threadpool_limits(1):  # a threaded product would round differently on each number of cores
            members = run_jobs(
                lambda seed: train_network(task, outputs, scaling, self.dropout, seed),
                seeds,
                threads,
                title="Training networks",
            )
        return Networks(tuple(members), scaling, outputs, (self.dropout.inputs, self.dropout.hidden))


@dataclass(frozen=True, kw_only=True)
class VectorLearner(Learner):
    """Trains networks with the dropout that does best on held-out rows, or the linear method if that wins."""

    linear: Learner

    def fit(self, task: Task, labels: Labels, threads: int) -> Scorer:
        """Compare the linear method and networks on held-out rows, and train the best on all rows."""
        if n_weights(task.X.width, Outputs.of(labels, task.Y)[0].width) > _MOST_WEIGHTS:
            log.info("There are too many columns or labels for a network, so the model is linear.")
            return self.linear.fit(task, labels, threads)
        folds = list(calibration_folds(row_keys(task.X), seed_of(self.random_state)))
        needed = np.searchsorted(np.cumsum([len(held_out) for _, held_out in folds]), _ENOUGH_HELD_OUT) + 1

        def held_out_score(learner: Learner) -> float:
            return sum(
                _ranking_precision(learner.fit(task.take(training), labels, 1), task.take(held_out))
                for training, held_out in folds[:needed]
            )

        candidates = [self.linear, *map(self._networks, _DROPOUTS)]
        trials = [self.linear, *(replace(self._networks(each), n_networks=1) for each in _DROPOUTS)]
        with threadpool_limits(1):  # set once, since the trials would undo each other's
            best = candidates[np.argmax(run_jobs(held_out_score, trials, threads, title="Choosing a model"))]
        log.info(f"The held-out rows chose {'a linear model' if best is self.linear else 'neural networks'}.")
        return best.fit(task, labels, threads)

    def for_folds(self, scorer: Scorer) -> Learner:
        """Return the method that gave `scorer`, with fewer networks, so that a fold need not choose again."""
        if isinstance(scorer, Networks):
            return replace(self._networks(Dropout(*scorer.dropout)), n_networks=2)
        return self.linear.for_folds(scorer)

    def suited_to(self, n_rows: int, word_pairs: bool) -> VectorLearner:
        """Return the learner with its linear method's open settings settled for such data."""
        return replace(self, linear=self.linear.suited_to(n_rows, word_pairs))

    def _networks(self, dropout: Dropout) -> NetworkLearner:
        """Return the learner of networks with this dropout."""
        return NetworkLearner(dropout=dropout, random_state=self.random_state)


def _ranking_precision(scorer: Scorer, held_out: Task) -> float:
    """Return the weighted sum of the rows' average precisions. For one label, that is its reciprocal rank."""
    numbers = scorer.top_k(held_out.X, min(_RANKS, held_out.n_labels))[0]
    hits = held_out.Y[np.arange(len(numbers))[:, None], numbers].toarray() & (numbers >= 0)
    precisions = hits * hits.cumsum(axis=1) / np.arange(1, hits.shape[1] + 1)
    return float((precisions.sum(axis=1) / np.maximum(held_out.Y.sum(axis=1), 1) * held_out.weights).sum())
