"""Texts that people have coded before, and how far their votes can be trusted.

A label's share of a known text is (its votes + the model's probability) / (the text's rows + 1), so votes
rank the labels and the model breaks ties. A logistic regression on held-out rows corrects the best share.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array, require_offsets
from taxolearn._trust.calibration import log_odds, regression

_N_FEATURES = 5


class Ballots(NamedTuple):
    """For each of some rows, what the training rows with its text were given."""

    numbers: np.ndarray  # labels, the most voted first, padded with -1
    votes: np.ndarray
    rows: np.ndarray  # 0 for a new text

    @property
    def known(self) -> np.ndarray:
        """A mask of the rows whose text was trained on."""
        return self.rows > 0

    @property
    def disputed(self) -> np.ndarray:
        """Whether no label was given to all of the text's rows."""
        return self.votes[:, 0] < self.rows * (1 - 1e-6)

    def take(self, rows: np.ndarray) -> Ballots:
        return Ballots(*(table[rows] for table in self))

    def recall(self, numbers: np.ndarray, probabilities: np.ndarray) -> Recall:
        """Merge the votes of known texts with the model's ranked labels for them."""
        chances, unvoted = np.zeros(self.votes.shape), numbers >= 0
        for at in range(self.numbers.shape[1]):
            same = (numbers == self.numbers[:, [at]]) & (numbers >= 0)
            chances[:, at], unvoted = (probabilities * same).sum(axis=1), unvoted & ~same
        labels = np.hstack([self.numbers, np.where(unvoted, numbers, -1)])
        chances = np.hstack([chances, np.where(unvoted, probabilities, 0)])
        totals = np.hstack([self.votes, np.zeros(numbers.shape)]) + chances
        order = np.argsort(np.where(labels >= 0, -totals, 1), axis=1, kind="stable")[:, : numbers.shape[1]]
        labels, totals, chances = (np.take_along_axis(x, order, axis=1) for x in (labels, totals, chances))
        shares, rows = totals / (self.rows[:, None] + 1), self.rows
        features = (
            log_odds(shares[:, 0]),
            np.ones(len(rows)),
            log_odds(chances[:, 0]),
            np.log(rows),
            self.disputed,
        )
        return Recall(labels, shares, np.column_stack(features))


class Recall(NamedTuple):
    """Known rows' labels, best first and padded with -1, and what speaks for the best."""

    numbers: np.ndarray
    shares: np.ndarray
    features: np.ndarray  # for the regression, of which the first is the best share's log-odds


@dataclass(frozen=True, eq=False)
class KnownTexts:
    """The labels that each training text was given, by the text's exact key. It holds no text."""

    keys: np.ndarray  # rising
    rows: np.ndarray  # with each key
    starts: np.ndarray  # of each key's labels
    numbers: np.ndarray
    votes: np.ndarray
    n_labels: int
    weights: np.ndarray = field(default_factory=lambda: np.zeros(_N_FEATURES))

    def __post_init__(self) -> None:
        require_array(self.keys, "keys of known texts", np.int64, None)
        require_array(self.rows, "their rows", np.int32, len(self.keys))
        require_array(self.numbers, "their labels", np.int32, None, below=self.n_labels)
        require_array(self.votes, "their votes", np.float32, len(self.numbers))
        require_offsets(self.starts, "their starts", len(self.numbers), len(self.keys))
        require_array(self.weights, "their weights", np.float64, _N_FEATURES)
        require(len(self.keys) and (self.rows > 0).all() and (self.votes >= 0).all(), "rows and votes")

    @classmethod
    def of(cls, keys: np.ndarray, Y: sparse.csr_array, weights: np.ndarray) -> KnownTexts:
        """Count the votes. A text has one for each of its rows, shared out by their weights."""
        distinct, places, rows = np.unique(keys, return_inverse=True, return_counts=True)
        ballots = weights * (rows / np.maximum(np.bincount(places, weights), 1e-30))[places]
        votes = sparse.csr_array((ballots, (places, np.arange(len(keys))))) @ Y.astype(float)
        order = np.lexsort((votes.indices, -votes.data, votes.tocoo().row))
        numbers, counts = votes.indices[order].astype(np.int32), votes.data[order].astype(np.float32)
        return cls(
            distinct, rows.astype(np.int32), votes.indptr.astype(np.int64), numbers, counts, Y.shape[1]
        )

    def ballots(self, keys: np.ndarray, allowed: np.ndarray | None = None) -> Ballots | None:
        """Look up the votes for some rows, or return None if all their texts are new."""
        if not np.count_nonzero(self.keys.take(self.keys.searchsorted(keys), mode="clip") == keys):
            return None
        return self.votes_for(keys, allowed)

    def votes_for(self, keys: np.ndarray, allowed: np.ndarray | None = None, width: int = 0) -> Ballots:
        """Look up the votes for the allowed labels: for the `width` most voted, or with 0 for all."""
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        found = self.keys[places] == keys
        starts, sizes = self.starts[places], np.where(found, self.starts[places + 1] - self.starts[places], 0)
        ranks = np.arange(width or sizes.max(initial=1))
        real = ranks < sizes[:, None]
        entries = (starts[:, None] + ranks)[real]
        numbers, votes = np.full(real.shape, -1, np.int32), np.zeros(real.shape)
        numbers[real], votes[real] = self.numbers[entries], self.votes[entries]
        if allowed is not None:
            real &= allowed[numbers]
            numbers, votes, found = np.where(real, numbers, -1), np.where(real, votes, 0), real.any(axis=1)
        return Ballots(numbers, votes, np.where(found, self.rows[places], 0))

    def probabilities(self, recall: Recall, exclusive: bool) -> np.ndarray:
        """Correct the best label's share. Where one label is true, the others share what it leaves."""
        odds = recall.features[:, 0] + np.einsum("ij,j", recall.features, self.weights)
        best, shares = 1 / (1 + np.exp(-odds)), recall.shares.copy()
        if exclusive:
            # Of two labels with equal votes, neither is likelier than the other.
            others = shares[:, 1:] / np.maximum(1 - shares[:, :1], 1e-12)
            rival = others[:, :1].sum(axis=1) * (1 + 1e-6)
            best = np.maximum(best, rival / (1 + rival))
            shares[:, 1:] = others * (1 - best[:, None])
        shares[:, 0] = best
        return np.where(recall.numbers >= 0, np.minimum(shares, best[:, None]), 0)

    def fitted(self, recall: Recall, right: np.ndarray) -> KnownTexts:
        """Learn the correction from held-out rows, and whether their best labels were right."""
        return replace(self, weights=regression(recall.features, right, self.weights))
