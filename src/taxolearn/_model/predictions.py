"""What can be asked of a model, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy import sparse

from taxolearn._runtime.parameters import check_whole
from taxolearn._taxonomy.labels import Labels
from taxolearn._trust.calibration import Evidence
from taxolearn._trust.certificate import Promise
from taxolearn._trust.drift import Profile
from taxolearn._trust.known import Ballots, KnownTexts

ACCEPT, PARENT, REVIEW = ACTIONS = "accept", "parent", "review"
MOST_EXAMPLES = 20


@dataclass(frozen=True, eq=False)
class Request:
    """What a caller wants of `Model.infer`. A stage whose result is not asked for is skipped."""

    k: int = 1  # ranked labels for each row
    allowed: np.ndarray | None = None  # a mask of the labels
    probabilities: bool = True
    sets: bool = False  # of a model that gives several labels a row
    offers: bool = False
    parents: bool = True  # among the offers
    promise: Promise | None = None  # to decide by
    costs: bool = False  # of a method that counts them
    features: bool = False
    examples: int = 0  # the nearest training rows, of a model that keeps some
    evidence: int = 0  # for a second stage, on this many of the first stage's labels

    def __post_init__(self) -> None:
        check_whole("k", self.k, 1)
        check_whole("examples", self.examples, 0, MOST_EXAMPLES)


class _ByRow:
    """A dataclass of which each field has an entry for each row."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Stack the rows of several parts, in order."""
        if len(parts) == 1:
            return parts[0]
        return cls(*(_joined([getattr(part, field.name) for part in parts]) for field in fields(cls)))  # type: ignore[arg-type]

    def take(self, rows: np.ndarray | slice) -> Self:
        """Return the rows that an index, a mask or a slice picks."""
        parts = (getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]
        return type(self)(*[_taken(part, rows) for part in parts])


def _taken(part: _ByRow | np.ndarray | sparse.csr_array | None, rows: np.ndarray | slice) -> object:
    """Return some rows of one field, which may be None."""
    if part is None:
        return None
    return part.take(rows) if isinstance(part, _ByRow) else part[rows]


def _joined(parts: list) -> object:
    """Stack one field of several parts: arrays, sparse matrices, nested parts or None."""
    if parts[0] is None:
        return None
    if isinstance(parts[0], _ByRow):
        return parts[0].join(parts)
    return sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class Ranking(_ByRow):
    """Each row's labels, best first. Past the labels reached, numbers are -1 and probabilities 0."""

    numbers: np.ndarray
    margins: np.ndarray
    probabilities: np.ndarray
    supports: np.ndarray
    words: np.ndarray  # each row's number of words, and of known words

    @property
    def evidence(self) -> Evidence:
        """The margins, supports and word counts, from which a calibration makes probabilities."""
        return Evidence(*map(np.ascontiguousarray, (self.margins, self.supports, self.words)))

    @property
    def counts(self) -> np.ndarray:
        """The number of labels that the search reached for each row."""
        return np.count_nonzero(self.numbers >= 0, axis=1)

    def rescored(self, margins: np.ndarray) -> Ranking:
        """Return the ranking sorted by new margins, without its probabilities."""
        order = np.arange(len(margins))[:, None], np.argsort(-margins, axis=1, kind="stable")
        return Ranking(
            self.numbers[order], margins[order], self.probabilities[:, :0], self.supports[order], self.words
        )

    def recalled(self, known: KnownTexts, ballots: Ballots | None, exclusive: bool) -> Ranking:
        """Return the ranking with known texts ranked by their training votes.

        The margins stay the scorer's.
        """
        if ballots is None or not len(rows := np.flatnonzero(ballots.known)):
            return self
        recall = ballots.take(rows).recall(self.numbers[rows], self.probabilities[rows])
        numbers, probabilities = self.numbers.copy(), self.probabilities.copy()
        numbers[rows], probabilities[rows] = recall.numbers, known.probabilities(recall, exclusive)
        return replace(self, numbers=numbers, probabilities=probabilities)

    def first(self, k: int) -> Ranking:
        """Return the ranking cut to its best k labels."""
        ranks = np.s_[:, :k]
        return Ranking(
            self.numbers[ranks],
            self.margins[ranks],
            self.probabilities[ranks],
            self.supports[ranks],
            self.words,
        )


@dataclass(frozen=True, eq=False)
class Nearest(_ByRow):
    """Each row's nearest training rows, nearest first. `tables.examples_of` spells them out."""

    rows: np.ndarray  # among the model's precedents, padded with -1
    cosines: np.ndarray


@dataclass(frozen=True, eq=False)
class Offers(_ByRow):
    """The answers that a decision chooses from. The confidence of one that is never given is -1."""

    confidence: np.ndarray  # of the best label
    nodes: np.ndarray  # above it, deepest first
    node_confidence: np.ndarray
    keys: np.ndarray  # exact
    known: np.ndarray  # training had this very text
    disputed: np.ndarray  # and gave it different labels
    settled: np.ndarray  # a match or a rule gave the label, and its own confidence decides


@dataclass(frozen=True, eq=False)
class NewTexts(_ByRow):
    """What the test for drift needs of rows that training did not have."""

    keys: np.ndarray
    unknown: np.ndarray  # the share of the words
    confidence: np.ndarray
    numbers: np.ndarray  # of the best label

    def distinct(self) -> NewTexts:
        """Return each text once, by rising key, so that the first few are a fair sample."""
        return self.take(np.unique(self.keys, return_index=True)[1])

    def profile(self, labels: Labels) -> Profile:
        """Sum up the distinct texts' unknown words, confidence and labels, for the test for drift."""
        once = self.distinct()
        return Profile.of(once.unknown, once.confidence, map(labels.ids.__getitem__, once.numbers.tolist()))


@dataclass(frozen=True, eq=False)
class Decisions(_ByRow):
    """For each row, whether its best label is accepted, it backs off to a parent, or it goes to review."""

    accepted: np.ndarray
    parents: np.ndarray  # the node that a row backs off to, or -1
    parent_confidence: np.ndarray

    @classmethod
    def of(cls, offers: Offers, promise: Promise) -> Decisions:
        """Decide each row by comparing its offers with a promise's thresholds."""
        accepted, backed_off, place = promise._verdicts(
            offers.confidence, offers.node_confidence, offers.known, offers.disputed
        )
        accepted = np.where(offers.settled, offers.confidence >= promise.precision, accepted)
        chosen = np.arange(len(place)), place
        return cls(accepted, np.where(backed_off, offers.nodes[chosen], -1), offers.node_confidence[chosen])

    @property
    def backed_off(self) -> np.ndarray:
        """A mask of the rows that are answered with a parent."""
        return self.parents >= 0

    @property
    def codes(self) -> np.ndarray:
        """Each row's place in `ACTIONS`."""
        return np.where(self.accepted, 0, np.where(self.backed_off, 1, 2))

    @property
    def actions(self) -> np.ndarray:
        """Each row's decision as a word: "accept", "parent" or "review"."""
        return np.array(ACTIONS)[self.codes]


@dataclass(frozen=True, eq=False)
class Predictions(_ByRow):
    """A model's answers for a batch. What the request did not ask for is None."""

    ranking: Ranking
    sets: sparse.csr_array | None = None  # rows by labels
    offers: Offers | None = None
    decisions: Decisions | None = None
    costs: np.ndarray | None = None  # the classifiers that finding the best label evaluated
    features: sparse.csr_array | None = None
    examples: Nearest | None = None
    evidence: np.ndarray | None = None
    sources: np.ndarray | None = None  # of a published model's answers: "match", "rule" or "model"

    @property
    def new_texts(self) -> NewTexts:
        """The rows that are neither known nor empty. Without offers, each row counts as another new text."""
        words, best = self.ranking.words, self.ranking.first(1)
        keys = self.offers.keys if self.offers else np.arange(len(words))
        unknown = 1 - words[:, 1] / np.maximum(words[:, 0], 1)
        is_new = (words[:, 0] > 0) & (best.numbers[:, 0] >= 0)
        if self.offers:
            is_new &= ~self.offers.known
        return NewTexts(keys, unknown, best.probabilities[:, 0], best.numbers[:, 0]).take(is_new)

    def profile(self, labels: Labels) -> Profile:
        """Sum these answers up for `Model.drift`. The profiles of a batch's parts add up."""
        return self.new_texts.profile(labels)

    def with_new_texts_reviewed(self) -> Predictions:
        """Send all rows but known texts to review, as is done once a batch has drifted."""
        if self.decisions is None or self.offers is None:
            return self
        stand = self.offers.known
        parents = np.where(stand, self.decisions.parents, -1)
        return replace(
            self, decisions=replace(self.decisions, accepted=self.decisions.accepted & stand, parents=parents)
        )
