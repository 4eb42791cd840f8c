"""Ranking the candidates again, and finding out whether that pays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from taxolearn._arrays.checks import require
from taxolearn._rerank.evidence import SHARPNESS
from taxolearn._rerank.judge import Judge
from taxolearn._runtime.workers import run_jobs

_PARTS = 3
_LEAST_ROWS = 300


@dataclass(frozen=True, eq=False)
class SecondStage:
    judge: Judge
    depth: int  # candidates

    def __post_init__(self) -> None:
        require(0 < self.depth <= 1000, "a depth from 1 to 1000")

    @classmethod
    def fit(
        cls,
        evidence: np.ndarray,
        counts: np.ndarray,
        hits: np.ndarray,
        exclusive: bool,
        seed: int,
        threads: int,
    ) -> tuple[SecondStage, np.ndarray] | None:
        """Also returns each row's margins, by a judge that has not seen it. None if there is no gain."""
        if len(counts) < _LEAST_ROWS:
            return None
        parts = np.arange(len(counts)) % _PARTS

        def without(part: int) -> Judge:
            rows = parts != part
            return Judge.fit(evidence[rows], counts[rows], hits[rows], exclusive, seed + part)

        *partial, whole = run_jobs(without, range(_PARTS + 1), threads, title="Learning the second stage")
        margins = np.empty(hits.shape, np.float32)
        for part, judge in enumerate(partial):
            rows = parts == part
            margins[rows] = cls(judge, hits.shape[1]).margins(evidence[rows], counts[rows], exclusive)
        first = np.where(np.isfinite(margins), evidence[:, :, 0], -np.inf)
        gains = _merits(margins, hits, exclusive) - _merits(first, hits, exclusive)
        return (cls(whole, hits.shape[1]), margins) if gains.sum() > 0 else None

    def margins(self, evidence: np.ndarray, counts: np.ndarray, exclusive: bool) -> np.ndarray:
        """On the first stage's scale, where "none of these" stands at -0.5."""
        return self.judge.log_odds(evidence, counts) / np.float32(SHARPNESS) - np.float32(0.5 * exclusive)


def _merits(margins: np.ndarray, hits: np.ndarray, exclusive: bool) -> np.ndarray:
    """The accuracy, and the mean precision over all shares of the surest rows."""
    odds = np.exp(SHARPNESS * np.clip(margins + 0.5, -9, 9, dtype=float))
    confidence = odds.max(axis=1) / (1 + odds.sum(axis=1) * exclusive)
    right = hits[np.arange(len(hits)), margins.argmax(axis=1)][np.argsort(-confidence, kind="stable")]
    return np.array([right.mean(), np.mean(np.cumsum(right) / np.arange(1, len(right) + 1))])
