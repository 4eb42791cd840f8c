"""Answers to labelled rows, beside the truth."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.ranked import entries, scattered
from taxolearn._arrays.rows import offsets
from taxolearn._data.batch import MATRIX, Batch
from taxolearn._data.ledger import Ledger
from taxolearn._model.model import Model
from taxolearn._model.parts import Settings
from taxolearn._model.predictions import Decisions, Predictions, Ranking, Request
from taxolearn._model.tables import learned_subtrees, subtree_table
from taxolearn._runtime.workers import slices
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.labels import Labels, indicator
from taxolearn._taxonomy.taxonomy import with_roots
from taxolearn._trust.certificate import CONFIDENCE_LEVEL, Certificate, Promise
from taxolearn._trust.fallbacks import subtree_probabilities
from taxolearn._workflows.labelled import Labelled, Truth, suspicion

PLACES = 1, 3, 5  # the k of each precision at k
_SCORED = 200  # labels a row. Many unlikely labels add up to a likely subtree
_NEGLIGIBLE = 1e-3
_QUOTED_CHARACTERS = 240
_SUSPECT_LEAD = 0.5  # of the best label's probability over the given label's


class Attempt(NamedTuple):
    """What one model answered. It does not keep the model, since folds have one each."""

    labels: Labels
    certificate: Certificate | None
    found: Predictions
    node_scores: sparse.csr_array | None  # for label sets, the probabilities of the likeliest subtrees
    drift: list[str]
    has_budget: bool

    @classmethod
    def of(cls, model: Model, batch: Batch, threads: int) -> Attempt:
        k = max(*PLACES, model.calibration.depth, 1 if model.labels.exclusive else _SCORED)
        found = model.infer(batch, Request(k, sets=True, offers=True, costs=True), threads)
        by_node = None if model.labels.exclusive else _node_scores(model, batch, found.ranking)
        return cls(
            model.labels,
            model.certificate,
            found,
            by_node,
            model.drift(found.profile(model.labels)),
            _has_budget(model.settings),
        )


def _has_budget(settings: Settings) -> bool:
    inner = settings.parameters.get("estimator")
    return (
        _has_budget(inner) if isinstance(inner, Settings) else settings.parameters.get("budget") is not None
    )


def _node_scores(model: Model, batch: Batch, ranking: Ranking) -> sparse.csr_array:
    if learned_subtrees(model) is None:
        scores = scattered(ranking.probabilities, ranking.numbers, len(model.labels))
        return subtree_probabilities(scores, model.labels.ancestry, exclusive=False)
    tables = (subtree_table(model, batch.take(part), None, 1) for part in slices(len(batch), 512))
    return sparse.vstack([sparse.csr_array(table * (table > _NEGLIGIBLE)) for table in tables], "csr")


@dataclass(frozen=True, eq=False)
class Trial:
    rows: Labelled
    attempts: Sequence[Attempt]  # for consecutive runs of the rows
    seen: int = 0  # rows whose text the model has learned from

    @classmethod
    def run(cls, model: Model, rows: Labelled, threads: int) -> Trial:
        learned = (
            model.ledger.keys[: model.ledger.n_own] if isinstance(model.ledger, Ledger) else rows.keys[:0]
        )
        return cls(rows, [Attempt.of(model, rows.batch, threads)], int(np.isin(rows.keys, learned).sum()))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def labels(self) -> Labels:
        """Those that can be answered, in a hierarchy that holds every true label too."""
        labels = self.attempts[0].labels
        if len(self.attempts) > 1:
            values = dict.fromkeys(chain.from_iterable(each.labels.values for each in self.attempts))
            labels = replace(labels, values=tuple(values))
        if strangers := [label for label in self.rows.ids if label not in labels.hierarchy]:
            labels = replace(labels, taxonomy=with_roots(labels.hierarchy, strangers))
        return labels

    @cached_property
    def truth(self) -> Truth:
        return Truth.of(self.labels, self.rows.id_lists)

    @cached_property
    def found(self) -> Predictions:
        return Predictions.join([self._renumbered(attempt) for attempt in self.attempts])

    def _renumbered(self, attempt: Attempt) -> Predictions:
        numbers = np.array([*map(self.labels.numbers.get, attempt.labels.ids), -1], np.int32)
        ranking, sets = attempt.found.ranking, attempt.found.sets
        return replace(
            attempt.found,
            ranking=replace(ranking, numbers=numbers[ranking.numbers]),
            sets=None if sets is None else indicator(sets.indptr, numbers[sets.indices], len(self.labels)),
            offers=None,  # each model's have their own width
        )

    def promises(self, precision: float) -> list[Promise]:
        """One for each attempt, or none unless all are calibrated."""
        certificates = [each.certificate for each in self.attempts if each.certificate]
        if len(certificates) < len(self.attempts):
            return []
        return [certificate.promise(precision, CONFIDENCE_LEVEL) for certificate in certificates]

    def decisions(self, precision: float) -> Decisions:
        offers = [attempt.found.offers for attempt in self.attempts if attempt.found.offers]
        return Decisions.join(
            [Decisions.of(*pair) for pair in zip(offers, self.promises(precision), strict=True)]
        )

    @property
    def offered_confidence(self) -> np.ndarray:
        return np.concatenate([each.found.offers.confidence for each in self.attempts if each.found.offers])

    @property
    def known(self) -> np.ndarray:
        """A mask of the rows whose very text training had."""
        return np.concatenate([each.found.offers.known for each in self.attempts if each.found.offers])

    @cached_property
    def suspects(self) -> list[int]:
        """The rows where the model is sure of another label, although it knows theirs, worst first."""
        lead = self.confidence - (self.found.ranking.probabilities * self.hits).max(axis=1)
        is_learned = np.diff(self.truth.labels.indptr) == self.truth.sizes
        rows = np.flatnonzero((lead >= _SUSPECT_LEAD) & is_learned & (self.offered_confidence >= 0))
        scores = suspicion(self.found.ranking.take(rows), self.truth.labels[rows])[0]
        return rows[np.argsort(-scores, kind="stable")].tolist()

    @property
    def best(self) -> np.ndarray:
        return self.found.ranking.numbers[:, 0]

    @property
    def confidence(self) -> np.ndarray:
        return self.found.ranking.probabilities[:, 0]

    @cached_property
    def predicted(self) -> sparse.csr_array:
        """Rows by labels: the best label, or the label set."""
        if self.found.sets is not None:
            return self.found.sets
        return indicator(offsets(self.best >= 0), self.best[self.best >= 0], len(self.labels))

    @cached_property
    def matched(self) -> sparse.csr_array:
        """Rows by labels: those that are both predicted and true."""
        return self.truth.labels * self.predicted

    @cached_property
    def predicted_nodes(self) -> sparse.csr_array:
        return self.predicted @ self.labels.ancestry.astype(bool)

    @property
    def node_scores(self) -> sparse.csr_array:
        """Rows by nodes, for label sets."""
        hierarchy, tables = self.labels.hierarchy, []
        for attempt in self.attempts:
            labels, own = attempt.labels, attempt.node_scores
            assert own is not None
            nodes = np.array(list(map(hierarchy.index, labels.hierarchy.ids)))
            by_row = own.data, nodes[own.indices], own.indptr
            tables.append(sparse.csr_array(by_row, (own.shape[0], len(hierarchy))))
        return sparse.vstack(tables, "csr")

    @cached_property
    def hits(self) -> np.ndarray:
        """Which of the ranked labels are true."""
        return entries(self.truth.labels, self.found.ranking.numbers)

    @property
    def right(self) -> np.ndarray:
        return self.hits[:, 0]

    @cached_property
    def depths(self) -> np.ndarray:
        """Of the hierarchy's nodes."""
        return np.array(list(map(self.labels.hierarchy.depth, self.labels.hierarchy)))

    def quoted(self, row: int) -> str:
        """The start of a row's text. A matrix has none."""
        columns = (cells for name, cells in self.rows.batch.columns.items() if name != MATRIX)
        text = " · ".join(filter(None, (as_id(cells[row]) for cells in columns if np.ndim(cells[row]) == 0)))
        return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
