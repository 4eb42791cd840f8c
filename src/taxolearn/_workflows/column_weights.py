"""Weighing several text columns against each other, on held-out rows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from taxolearn._arrays.ranked import entries
from taxolearn._arrays.rows import Rows
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import grouped_folds
from taxolearn._features.union import Design
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.learner import TreeLearner
from taxolearn._runtime.progress import log, progress

_LEAST_ROWS, _MOST_ROWS = 200, 8000  # on which the columns are weighed
_STEP, _MOST_STEPS = 4.0, 3


def with_column_weights(design: Design, corpus: Corpus, seed: int, threads: int) -> Design:
    """Return the design with a weight for each text column, if there are several and enough rows.

    Each column in turn is made lighter, or else heavier, for as long as held-out rows gain by it.
    """
    if len(design.recipes) < 2 or corpus.n_own < _LEAST_ROWS:
        return design
    used = min(1, _MOST_ROWS / corpus.n_own)
    if (fold := next(grouped_folds(corpus.keys[: corpus.n_own], seed, 1, 0.3 * used, used), None)) is None:
        return design
    training, testing, truth = corpus.take(fold[0]), corpus.batch.take(fold[1]), corpus.Y[fold[1]]
    features, X = design.fit(corpus.schema, training.batch, threads)
    held_out = features.rows(testing, threads)
    learner = TreeLearner(random_state=seed).suited_to(len(training), True)

    def quality(weights: dict[str, float]) -> float:
        """Return the held-out rows' mean reciprocal rank, which is less noisy than their accuracy."""
        shares = np.divide(replace(design, weights=weights).column_shares(corpus.schema), features.shares)
        scales = np.repeat(np.sqrt(shares, dtype=np.float32), np.diff(features.starts))
        forest = learner.fit(
            Task(_scale_columns(X, scales), training.Y, training.weights), corpus.labels, threads
        )
        hits = entries(truth, forest.top_k(_scale_columns(held_out, scales), 5)[0])
        return float(np.mean(hits.any(axis=1) / (1 + hits.argmax(axis=1))))

    weights = dict.fromkeys(design.recipes, 1.0)
    best = quality(weights)
    with progress("Weighing the columns", len(weights)) as advance:
        for name in design.recipes:
            for factor in (1 / _STEP, _STEP):
                steps = 0
                while steps < _MOST_STEPS:
                    trial = weights | {name: weights[name] * factor}
                    if (found := quality(trial)) <= best:
                        break
                    weights, best, steps = trial, found, steps + 1
                if steps:
                    break
            advance(1)
    total = sum(weights.values())
    shares = (f"{weight / total:.0%} ({name})" for name, weight in weights.items())
    log.info(f"The text columns weigh {', '.join(shares)}.")
    return replace(design, weights=weights)


def _scale_columns(X: Rows, scales: np.ndarray) -> Rows:
    """Multiply each column of a matrix by its scale."""
    return X._replace(values=X.values * scales[X.columns])
