"""Probabilities for a row's ranked labels.

A fixed formula gives first log-odds, and a logistic regression on held-out rows corrects them. The best
label has weights of its own. Where a row has one true label, the others share what the best leaves over.
Summing those understates a subtree, so another regression corrects the confidence of a parent.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.ranked import SHARPNESS
from taxolearn._runtime.jit import inlined, kernel

N_FEATURES = 12
_SUBTREE_FEATURES = 4

DEPTH = 10
_STIFFNESS = 2.0  # the pull towards the earlier weights, which rules when there are few rows


class Evidence(NamedTuple):
    """What is known of some rows' ranked labels, from which their probabilities are computed."""

    margins: np.ndarray  # rows by ranks, padded with -inf
    supports: np.ndarray  # the log of each ranked label's number of training rows
    words: np.ndarray  # each row's number of words, and of known words


class _Rule(NamedTuple):
    """The settings of a `Calibration`, in the form that kernels take."""

    exclusive: bool
    depth: int
    sharpness: float
    elsewhere: float
    unfamiliar: float


@dataclass(frozen=True, eq=False)
class Calibration:
    """Turns the margins of ranked labels into probabilities."""

    exclusive: bool  # each row has exactly one label
    depth: int = 5  # the labels that are compared, so that no probability depends on how many are asked for
    weights: np.ndarray = field(default_factory=lambda: np.zeros((2, N_FEATURES)))  # the best's, and others'
    sharpness: float = SHARPNESS  # log-odds for each unit of margin
    elsewhere: float = -0.5  # the margin that stands for all labels outside the ranking
    unfamiliar: float = 1 / 3  # the most that is believed of a text with no known word
    subtree_weights: np.ndarray = field(default_factory=lambda: np.zeros(_SUBTREE_FEATURES))

    def __post_init__(self) -> None:
        require(type(self.exclusive) is bool and 0 < self.depth <= 1000, "a depth from 1 to 1000")
        require_array(self.weights, "calibration weights", np.float64, 2, N_FEATURES)
        require_array(self.subtree_weights, "weights for subtrees", np.float64, _SUBTREE_FEATURES)

    def probabilities(self, evidence: Evidence, n_labels: int) -> np.ndarray:
        """Return each ranked label's probability, as rows by ranks padded with 0."""
        out = np.zeros(evidence.margins.shape)
        # Numba takes microseconds to tell a named tuple's type, which a lone text would notice.
        _probabilities(evidence[:], self._rule[:], self.weights, n_labels, out)
        return out

    def calibration_features(self, evidence: Evidence) -> np.ndarray:
        """Return the regression's inputs, as rows by ranks by features. The first is the first log-odds."""
        return _all_features(evidence, self._rule)

    def subtree_confidence(self, best: np.ndarray, subtrees: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Correct the summed probabilities of the subtrees above each row's best label. -1 stays -1."""
        if not self.subtree_weights.any():
            return subtrees
        features = _subtree_features(best, subtrees, sizes)
        odds = features[..., 0] + np.einsum("ijk,k", features, self.subtree_weights)
        odds = np.maximum.accumulate(odds, axis=1)  # a broader subtree is never less likely
        return np.where(subtrees >= 0, best[:, None] + (1 - best[:, None]) / (1 + np.exp(-odds)), -1)

    def with_subtrees_fitted(
        self, best: np.ndarray, subtrees: np.ndarray, sizes: np.ndarray, right: np.ndarray
    ) -> Calibration:
        """Fit the correction for subtrees, on rows whose best label was wrong.

        `right` marks the subtrees that held the truth.
        """
        given = subtrees >= 0
        weights = regression(
            _subtree_features(best, subtrees, sizes)[given], right[given], np.zeros(_SUBTREE_FEATURES)
        )
        return replace(self, subtree_weights=weights)

    @cached_property
    def _rule(self) -> _Rule:
        """The settings, as the kernels take them."""
        return _Rule(
            self.exclusive, self.depth, *map(float, (self.sharpness, self.elsewhere, self.unfamiliar))
        )


def names_only_calibration() -> Calibration:
    """Return the fixed calibration for a model that learned from names alone.

    It has no rows to calibrate on, and its margins lie far lower than usual.

    These weights were fitted to such models' answers for the training rows of six taxonomies, pooled.
    """
    best = [-0.05, -1.14, -0.79, -1.15, -0.51, 1.76, 0, -1.14, 0.47, 0.7, 0, 0]
    others = [-0.14, -1.49, 0.67, 0, 0.35, 3.13, 1.05, 0.61, 0.75, 0.41, 0, 0]
    return Calibration(True, DEPTH, np.array([best, others]), elsewhere=-1.0)


def log_odds(shares: np.ndarray) -> np.ndarray:
    """Return log(p / (1 - p)) for each share, kept finite at 0 and 1."""
    shares = shares.clip(1e-6, 1 - 1e-6)
    return np.log(shares / (1 - shares))


def _subtree_features(best: np.ndarray, subtrees: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the four inputs of the regression for each subtree above each row's best label.

    They are the log-odds that the subtree is right although the best label is wrong, a constant, the best
    label's log-odds, and the log of the subtree's number of labels.
    """
    rest = (subtrees - best[:, None]) / np.maximum(1 - best[:, None], 1e-9)
    features = np.ones((*subtrees.shape, _SUBTREE_FEATURES))
    features[..., 0] = log_odds(rest)
    features[..., 2] = log_odds(best)[:, None]
    features[..., 3] = np.log(sizes)
    return features


@inlined
def _fill_features(evidence: Evidence, row: int, rule: _Rule, features: np.ndarray) -> int:
    """Fill in the features of one row's ranks, and return how many ranks have them."""
    margins, supports, words = evidence.margins[row], evidence.supports[row], evidence.words[row]
    exclusive, depth, count = rule.exclusive, rule.depth, 0
    while count < (min(depth, len(margins)) if exclusive else len(margins)) and margins[count] > -np.inf:
        count += 1
    if count == 0:
        return 0
    best = np.float64(margins[0])
    rivals = np.exp(min(max(rule.sharpness * (rule.elsewhere - best), -30.0), 30.0))
    for rank in range(1, min(count, depth)):
        rivals += np.exp(rule.sharpness * (margins[rank] - best))
    log_rivals, known = np.log(rivals), np.log1p(words[1])
    for rank in range(count):
        margin: float = np.float64(margins[rank])
        if rank:
            lead: float = margin - best
        elif count > 1:
            lead = best - margins[1]
        else:
            lead = 1.0
        # The log of its weight over that of all labels but the best.
        share = rule.sharpness * (margin - best) - log_rivals
        if exclusive:
            odds = share - np.log(max(1 - np.exp(share), 1e-9)) if rank else share
        else:
            odds = rule.sharpness * margin
        margin, lead = min(max(margin, -3.0), 3.0), min(max(lead, -3.0), 3.0)
        features[rank, 0], features[rank, 1] = min(max(odds, -30.0), 30.0), 1.0
        features[rank, 2], features[rank, 3] = margin, max(margin, 0.0)
        features[rank, 4], features[rank, 5] = lead, min(abs(lead), 0.25)
        features[rank, 6], features[rank, 7] = min(max(share / rule.sharpness, -3.0), 3.0), 1 / (1 + rank)
        features[rank, 8], features[rank, 9] = words[1] / max(words[0], 1), known
        features[rank, 10], features[rank, 11] = supports[rank], supports[0 if rank else min(1, count - 1)]
    return count


@kernel
def _all_features(evidence: Evidence, rule: _Rule) -> np.ndarray:
    """Return the regression's inputs for every row, as rows by ranks by features."""
    margins = evidence.margins
    features = np.zeros((margins.shape[0], margins.shape[1], N_FEATURES))
    for row in range(len(margins)):
        _fill_features(evidence, row, rule, features[row])
    return features


@kernel
def _probabilities(
    evidence_fields: tuple, rule_fields: tuple, weights: np.ndarray, n_labels: int, out: np.ndarray
) -> None:
    """Fill `out` with each ranked label's probability, given `Evidence` and a `_Rule` as plain tuples."""
    evidence, rule = Evidence(*evidence_fields), _Rule(*rule_fields)
    margins, words, exclusive = evidence.margins, evidence.words, rule.exclusive
    features = np.empty((margins.shape[1], N_FEATURES))
    for row in range(len(margins)):
        count = _fill_features(evidence, row, rule, features)
        others = 0.0
        for rank in range(count):
            odds = features[rank, 0]
            for at in range(N_FEATURES):
                odds += weights[min(rank, 1), at] * features[rank, at]
            out[row, rank] = 1 / (1 + np.exp(-odds))
            others += out[row, rank] if rank else 0.0
        if words[row, 1] == 0:
            out[row, 0] = min(out[row, 0], rule.unfamiliar)
        scale = (1 - out[row, 0]) / max(others, 1.0) if exclusive else 1.0
        left = 1 - out[row, 0]
        for rank in range(1, count):
            out[row, rank] = min(out[row, rank] * scale, out[row, rank - 1] * (1 - 1e-9))
            left -= out[row, rank]
        # What is left goes to all labels, in shares that fall gently with rank: 2n, 2n - 1, ... n + 1.
        unit = max(left, 0.0) / (n_labels * (3 * n_labels + 1) / 2) if exclusive else 0.0
        for rank in range(margins.shape[1]):
            if margins[row, rank] > -np.inf:
                out[row, rank] = min(out[row, rank] + unit * (2 * n_labels - rank), 1.0)


def recalibrated(earlier: Calibration, evidence: Evidence, hits: np.ndarray) -> Calibration:
    """Fit a calibration to held-out rows, from an earlier one. `hits` marks the true ranked labels."""
    calibration = replace(earlier, depth=DEPTH, subtree_weights=np.zeros(_SUBTREE_FEATURES))
    features = calibration.calibration_features(evidence)
    ranked = features[:, :, 1] > 0
    best, others = ranked & (np.arange(hits.shape[1]) == 0), ranked & (np.arange(hits.shape[1]) > 0)
    if calibration.exclusive:
        others &= ~hits[:, :1]
    weights = [
        regression(features[part], hits[part], start)
        for part, start in zip((best, others), earlier.weights, strict=True)
    ]
    return replace(calibration, weights=np.array(weights))


def regression(features: np.ndarray, hits: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Fit a logistic regression with a ridge towards `start`, and return its weights.

    The first feature is also an offset, which scikit-learn's regression does not offer.
    """
    from scipy.optimize import minimize  # slow to import, and predicting does not need it
    from scipy.special import expit

    # einsum, unlike a threaded matrix product, gives the same bytes on any number of cores.
    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, moved = features[:, 0] + np.einsum("ij,j", features, weights), weights - start
        value = (np.logaddexp(0, odds) - hits * odds).sum() + _STIFFNESS / 2 * moved @ moved
        return value, np.einsum("i,ij", expit(odds) - hits, features) + _STIFFNESS * moved

    def curvature(weights: np.ndarray) -> np.ndarray:
        p = expit(features[:, 0] + np.einsum("ij,j", features, weights))
        weighted = features * (p * (1 - p))[:, None]
        return np.einsum("ij,ik", weighted, features) + _STIFFNESS * np.eye(len(start))

    return minimize(loss, start, jac=True, hess=curvature, method="trust-exact", options={"gtol": 1e-3}).x
