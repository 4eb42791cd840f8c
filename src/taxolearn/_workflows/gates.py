"""Choosing, on held-out rows, how sure a cheap stage must be to spare a row the dearer ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.ranked import entries
from taxolearn._model.predictions import Ranking
from taxolearn._runtime.progress import log
from taxolearn._workflows.labelled import Truth

ROWS_FOR_A_GATE = 1000  # fewer could not show losses as small as these
_PRECISIONS = 0.9, 0.95, 0.98
_MOST_LOST = 0.001, 0.005, 0.005, 0.015  # of each of the `merits`. The last is the noisiest
_GATES = 1 - np.geomspace(0.005, 0.25, 35)
# If a smaller share of the rows stops at one tree, or before the encoder, a stage costs more than it saves.
_LEAST_SHARES = 0.4, 0.1


class _StageAnswers(NamedTuple):
    """Each held-out row's best label by some stage."""

    confidence: np.ndarray
    right: np.ndarray
    chance: np.ndarray  # that it is right, by the last stage. Its mean is far less noisy than that of `right`

    @classmethod
    def of(cls, ranking: Ranking, last: Ranking, truth: Truth) -> _StageAnswers:
        """Record if each row's best label at a stage is true, and its probability there and at the last."""
        best = ranking.numbers[:, :1]
        chance = np.where(last.numbers == best, last.probabilities, 0).sum(axis=1)
        return cls(ranking.probabilities[:, 0], entries(truth.labels, best)[:, 0], chance)

    def gated(self, gate: float, later: _StageAnswers) -> _StageAnswers:
        """Return these answers where they pass the gate, and the later ones elsewhere."""
        return _StageAnswers(
            *(np.where(self.confidence > gate, *both) for both in zip(self, later, strict=True))
        )

    def merits(self) -> np.ndarray:
        """Return the accuracy, and then the largest share of the surest rows that has each precision."""
        right = np.cumsum(self.right[np.argsort(-self.confidence, kind="stable")])
        counts = np.arange(1, len(right) + 1)
        accepted = [counts[right >= precision * counts].max(initial=0) for precision in _PRECISIONS]
        return np.array([self.chance.mean(), *np.divide(accepted, len(right))])


def choose_gates(early: Sequence[Ranking], last: Ranking, truth: Truth) -> list[float]:
    """Return for each early stage the lowest gate with which the cascade is as good as its last stage.

    The gate before the dearest stage is lowered first, since it saves the most. A stage that does not pay
    gets an infinite gate, as do those before it.
    """
    gates = [np.inf] * len(early)
    later = _StageAnswers.of(last, last, truth)
    best = later.merits()
    for at in reversed(range(len(early))):
        own, gate = _StageAnswers.of(early[at], last, truth), np.inf
        for lower in _GATES.tolist():
            if (best - own.gated(lower, later).merits() > _MOST_LOST).any():
                break
            gate = lower
        if (share := np.mean(own.confidence > gate)) < _LEAST_SHARES[at]:
            break
        stage = "The model without its encoder" if at else "One tree"
        log.info(
            f"{stage} is sure enough of {share:.0%} of the held-out rows, above a confidence of {gate:.3f}."
        )
        gates[at], later = gate, own.gated(gate, later)
    return gates
