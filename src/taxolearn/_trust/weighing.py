"""Combining a model's answer with a second opinion, by weights learned from people's decisions.

Three logistic regressions give the chance that the shared label is right where the two agree, and that each
is right where they do not. Each sees a constant and the log odds of the model's confidence, of the opinion's,
and of the model's probability for the opinion's label.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.checks import require, require_array
from taxolearn._trust.certificate import Certificate

_UNSTATED = 0.8  # an opinion's confidence, where it gives none
_LEAST = 0.005  # no probability counts as nearer to 0 or 1
_STIFFNESS = np.array([0.5, 4.0, 2.0, 4.0])  # each weight's pull towards its start

# Weights to start from, for: both agree; the opinion, against the model; the model, against the opinion.
_TRUSTED = np.array([[0.5, 0.4, 0.9, 0.0], [0.0, -0.3, 1.0, 0.2], [-1.0, 0.7, -0.7, 0.0]])
_USELESS = np.array([[0.0, 1.0, 0.0, 0.0], [-5.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]])


class Pairs(NamedTuple):
    """What the model and the adviser said of some rows."""

    agree: np.ndarray
    confidence: np.ndarray  # the model's, in its own label
    stated: np.ndarray  # the opinion's confidence, or NaN
    support: np.ndarray  # the model's probability for the opinion's label

    def take(self, rows: np.ndarray) -> Pairs:
        """Return the pairs of these rows alone."""
        return Pairs(*(column[rows] for column in self))

    @property
    def features(self) -> np.ndarray:
        """The regressions' inputs: a constant, and the log odds of the three probabilities."""
        shares = np.column_stack([self.confidence, np.nan_to_num(self.stated, nan=_UNSTATED), self.support])
        shares = shares.clip(_LEAST, 1 - _LEAST)
        return np.column_stack([np.ones(len(shares)), np.log(shares / (1 - shares))])


@dataclass(frozen=True, eq=False)
class Weighing:
    """The weights of the three regressions that combine a model's answer with a second opinion."""

    weights: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.weights, "an opinion's weights", np.float64, *_TRUSTED.shape)
        require(np.isfinite(self.weights).all(), "finite weights")

    @classmethod
    def at_its_word(cls) -> Weighing:
        """Return the weights to use before any decision is known, which trust the adviser's confidence."""
        return cls(_TRUSTED)

    @classmethod
    def fit(cls, pairs: Pairs, model_right: np.ndarray, opinion_right: np.ndarray) -> Weighing:
        """Learn the weights from rows on which it is known whether the model and the opinion were right.

        They are fitted from a trusting start and from a distrusting one, and the likelier is kept. So a few
        decisions expose a useless adviser, and no decisions take an adviser at its word.
        """
        features, differ = pairs.features, ~pairs.agree
        cases = [(pairs.agree, opinion_right), (differ, opinion_right), (differ, model_right)]

        def fit_from(starts: np.ndarray) -> list[tuple[np.ndarray, float]]:
            return [
                _fit_logistic(features[rows], right[rows], start)
                for (rows, right), start in zip(cases, starts, strict=True)
            ]

        best = min(fit_from(_TRUSTED), fit_from(_USELESS), key=lambda fit: sum(loss for _, loss in fit))
        return cls(np.array([weights for weights, _ in best]))

    def combine(self, pairs: Pairs, may_overrule: np.ndarray | bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return whether each row takes the opinion's label, and the chance that its label is right."""
        both, opinion, model = 1 / (1 + np.exp(-np.einsum("cf,rf->cr", self.weights, pairs.features)))
        overrules = (opinion > model) & may_overrule
        either = np.where(overrules, opinion, model) / np.maximum(opinion + model, 1)
        return pairs.agree | overrules, np.where(pairs.agree, both, either)


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """How a model did together with one adviser, on held-out rows."""

    adviser: str
    weighing: Weighing
    certificate: Certificate  # of the combined answers


def _fit_logistic(features: np.ndarray, right: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, float]:
    """Fit a logistic regression with a normal prior around `start`. Return its weights and its loss."""
    from scipy.optimize import minimize  # slow to import, and predicting does not need it
    from scipy.special import expit

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = np.einsum("ij,j", features, weights), weights - start
        value = (np.logaddexp(0, odds) - right * odds).sum() + (_STIFFNESS * moved) @ moved / 2
        return value, np.einsum("i,ij", expit(odds) - right, features) + _STIFFNESS * moved

    found = minimize(loss, start, jac=True, method="BFGS")
    return found.x, float(found.fun)
