"""The second stage: the evidence for each candidate, ranking by it, and finding out whether that pays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.checks import require
from taxolearn._arrays.ranked import SHARPNESS
from taxolearn._arrays.rows import Rows
from taxolearn._rerank.judge import Judge
from taxolearn._rerank.neighbours import ABOVE, CENTROID, CONTAINED, COVER, FIRST, N_MEASURES, measure
from taxolearn._rerank.precedents import Precedents
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import run_jobs
from taxolearn._taxonomy.labels import Labels

_N_BASIC, _N_TWINS = 8, 3  # values before the views' measures, and after them
_MAX_GAP = 1.2  # a margin this far behind hardly ever wins, and is not worth comparing

_PARTS = 3
_LEAST_ROWS = 300

_STEMS, _FRAGMENTS, _VECTORS = 0, 2, 3  # views
# In units of margin. Round values that gained on development rows of four taxonomies.
_WEIGHTS = {
    (_VECTORS, CENTROID): 3.0,
    (_VECTORS, ABOVE): 1.0,
    (_STEMS, CONTAINED): 0.75,
    (_FRAGMENTS, CENTROID): 0.5,
    (_FRAGMENTS, COVER): 0.5,
}
_DAMPING = 0.5  # the sum spreads wider than the margins do, and would overstate the confidence
_DEPTH = 50


class Candidates(NamedTuple):
    """The first stage's best labels: rows by ranks, padded with -1."""

    numbers: np.ndarray
    margins: np.ndarray
    supports: np.ndarray
    words: np.ndarray  # each row's number of words, and of known words


def n_values(precedents: Precedents) -> int:
    """Return the number of values of evidence that `gather_evidence` gives for each candidate."""
    return _N_BASIC + precedents.n_views * N_MEASURES + _N_TWINS


def place_of(view: int, measure: int) -> int:
    """Return the place of one view's measure among a candidate's values of evidence."""
    return _N_BASIC + view * N_MEASURES + measure


def gather_evidence(
    precedents: Precedents, families: np.ndarray, X: Rows, found: Candidates, exclusive: bool
) -> np.ndarray:
    """Compute the evidence for each candidate: rows by ranks by values, of which the first is the margin."""
    to_beat = found.margins[:, :1] if exclusive else np.minimum(found.margins[:, :1], 0)
    contenders = np.where(found.margins >= to_beat - _MAX_GAP, found.numbers, np.int32(-1))
    measures = measure(precedents.store, X, contenders).reshape(
        *contenders.shape, precedents.n_views * N_MEASURES
    )
    return _evidence(found, families, measures)


@kernel
def _evidence(found: Candidates, families: np.ndarray, measures: np.ndarray) -> np.ndarray:
    """Lay out each candidate's evidence: what the first stage says, its measures, and signs of a twin."""
    n_rows, k = found.numbers.shape
    out = np.zeros((n_rows, k, _N_BASIC + measures.shape[2] + _N_TWINS), np.float32)
    shares = np.empty(k, np.float32)
    for row in range(n_rows):
        numbers, margins, words = found.numbers[row], found.margins[row], found.words[row]
        count, total = 0, 0.0
        while count < k and numbers[count] >= 0:
            shares[count] = np.exp(SHARPNESS * (margins[count] - margins[0]))
            total += shares[count]
            count += 1
        known, length = words[1] / max(words[0], 1), np.log1p(words[0])
        for rank in range(count):
            own = out[row, rank]
            own[0], own[1], own[2] = min(max(margins[rank], -3), 3), shares[rank] / total, 1 / (1 + rank)
            own[3], own[4], own[5] = found.supports[row, rank], known, length
            for other in range(count):
                for level in range(2):
                    related = families[numbers[other], level] == families[numbers[rank], level]
                    own[6 + level] += shares[other] / total * related  # a branch would be mispredicted
            for at in range(measures.shape[2]):
                own[_N_BASIC + at] = measures[row, rank, at]
            # A twin of the row, with the same words in any order, says far more than a close neighbour does.
            stems = measures[row, rank, FIRST]
            fragments = measures[row, rank, _FRAGMENTS * N_MEASURES + FIRST]
            own[-3], own[-2], own[-1] = min(stems, 1) ** 8, min(stems, 1) ** 64, min(fragments, 1) ** 8
    return out


def families_of(labels: Labels) -> np.ndarray:
    """Return each label's parent and grandparent. A label that has none stands in for it."""
    hierarchy = labels.hierarchy
    paths = ([label, label, *hierarchy.path(label)] for label in labels.ids)
    return np.array([(hierarchy.index(path[-2]), hierarchy.index(path[-3])) for path in paths], np.int32)


@dataclass(frozen=True, eq=False)
class SecondStage:
    """Ranks the first stage's best `depth` labels again, by a judge of their evidence."""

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
        """Train a second stage, or return None if it would gain nothing.

        Also return each row's margins, by a judge that has not seen the row.
        """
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
        """Return the candidates' margins on the first stage's scale, where "none of these" is -0.5."""
        shift = np.float32(0.5 if exclusive else 0)
        return self.judge.log_odds(evidence, counts) / np.float32(SHARPNESS) - shift


def _merits(margins: np.ndarray, hits: np.ndarray, exclusive: bool) -> np.ndarray:
    """Return the accuracy, and the mean precision over all shares of the surest rows."""
    odds = np.exp(SHARPNESS * np.clip(margins + 0.5, -9, 9, dtype=float))
    confidence = odds.max(axis=1)
    if exclusive:
        confidence /= 1 + odds.sum(axis=1)
    right = hits[np.arange(len(hits)), margins.argmax(axis=1)][np.argsort(-confidence, kind="stable")]
    return np.array([right.mean(), np.mean(np.cumsum(right) / np.arange(1, len(right) + 1))])


def fixed_second_stage(precedents: Precedents) -> SecondStage:
    """Build a second stage of fixed weights, for a model with no rows to train one on.

    A candidate gets the row's best margin, less the weighted gaps between its values and the best.
    """
    weights = np.zeros(n_values(precedents), np.float32)
    margin = np.eye(1, len(weights))[0]
    for (view, kind), weight in _WEIGHTS.items():
        if view < precedents.n_views:
            weights[place_of(view, kind)] = weight
    own = _DAMPING * (margin + weights)
    return SecondStage(Judge.linear(SHARPNESS * own, SHARPNESS * (margin - own), SHARPNESS / 2), _DEPTH)
