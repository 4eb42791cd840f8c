"""A cascade: cheaper stages before a model's own, and the gates through which sure rows leave them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from taxolearn._arrays.checks import require
from taxolearn._features.union import Features
from taxolearn._methods.scorer import Scorer
from taxolearn._methods.tree.search.forest import Forest, LastTree
from taxolearn._model.predictions import Ranking
from taxolearn._rerank.precedents import Precedents
from taxolearn._rerank.second_stage import SecondStage
from taxolearn._trust.calibration import Calibration


@dataclass(frozen=True, eq=False)
class Ranker:
    """The parts of a model that take a row to its ranked labels."""

    features: Features
    scorer: Scorer
    precedents: Precedents | None
    second_stage: SecondStage | None

    def one_tree(self) -> Ranker:
        """Return the cheapest part of this ranker: one tree, with no respelling and no second stage."""
        require(isinstance(self.scorer, Forest), "a forest after a stage of one tree")
        return Ranker(self.features.as_spelled, LastTree(cast(Forest, self.scorer)), None, None)


@dataclass(frozen=True, eq=False)
class EarlyExit:
    """A cheaper stage, whose answer stands where its confidence is above `gate`."""

    gate: float
    calibration: Calibration
    ranker: Ranker | None = None  # None is one tree of the next stage, on words as they are spelled

    def __post_init__(self) -> None:
        require(0.5 <= self.gate <= 1 and isinstance(self.ranker, Ranker | None), "a gate and a ranker")

    def is_sure(self, ranking: Ranking) -> np.ndarray:
        """Mark the rows that stop at this stage."""
        return ranking.probabilities[:, 0] > self.gate
