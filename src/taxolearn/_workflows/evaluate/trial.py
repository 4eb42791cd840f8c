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
from taxolearn._arrays.sets import is_among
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

TOP_KS = 1, 3, 5  # the k of each precision at k
_SCORED = 200  # labels a row. Many unlikely labels add up to a likely subtree
_NEGLIGIBLE = 1e-3
_QUOTED_CHARACTERS = 240
_SUSPECT_LEAD = 0.5  # of the best label's probability over the given label's


class ModelAnswers(NamedTuple):
    """What one model answered. It does not keep the model, since folds have one each."""

    labels: Labels
    certificate: Certificate | None
    found: Predictions
    node_scores: sparse.csr_array | None  # for label sets, the probabilities of the likeliest subtrees
    drift: list[str]
    has_budget: bool

    @classmethod
    def of(cls, model: Model, batch: Batch, threads: int) -> ModelAnswers:
        """Answer a batch with one model, keeping all that an evaluation needs."""
        k = max(*TOP_KS, model.calibration.depth, 1 if model.labels.exclusive else _SCORED)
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
    """Tell whether the estimator, or the one inside it, was given a `budget`."""
    inner = settings.parameters.get("estimator")
    if isinstance(inner, Settings):
        return _has_budget(inner)
    return settings.parameters.get("budget") is not None


def _node_scores(model: Model, batch: Batch, ranking: Ranking) -> sparse.csr_array:
    """Compute each row's probability of lying at or under each node, leaving out the negligible ones."""
    if learned_subtrees(model) is None:
        scores = scattered(ranking.probabilities, ranking.numbers, len(model.labels))
        return subtree_probabilities(scores, model.labels.ancestry, exclusive=False)
    tables = (subtree_table(model, batch.take(part), None, 1) for part in slices(len(batch), 512))
    return sparse.vstack(
        [sparse.csr_array(np.where(table > _NEGLIGIBLE, table, 0)) for table in tables], "csr"
    )


@dataclass(frozen=True, eq=False)
class Trial:
    """Labelled rows with the answers that they got, from one model or from one for each fold."""

    rows: Labelled
    attempts: Sequence[ModelAnswers]  # for consecutive runs of the rows
    seen: int = 0  # rows whose text the model has learned from

    @classmethod
    def run(cls, model: Model, rows: Labelled, threads: int) -> Trial:
        """Answer the labelled rows with one model, and count those whose text it has learned."""
        seen = 0
        if isinstance(model.ledger, Ledger):
            seen = int(is_among(rows.keys, model.ledger.keys[: model.ledger.n_own]).sum())
        return cls(rows, [ModelAnswers.of(model, rows.batch, threads)], seen)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def labels(self) -> Labels:
        """The labels that any of the models can answer, in a hierarchy that holds every true label too."""
        labels = self.attempts[0].labels
        if len(self.attempts) > 1:
            values = dict.fromkeys(chain.from_iterable(each.labels.values for each in self.attempts))
            labels = replace(labels, values=tuple(values))
        if unknown := [label for label in self.rows.ids if label not in labels.hierarchy]:
            labels = replace(labels, taxonomy=with_roots(labels.hierarchy, unknown))
        return labels

    @cached_property
    def truth(self) -> Truth:
        """The rows' true labels, as indicator matrices."""
        return Truth.of(self.labels, self.rows.id_lists)

    @cached_property
    def found(self) -> Predictions:
        """The answers of all attempts, joined in the order of the rows."""
        return Predictions.join([self._renumbered(attempt) for attempt in self.attempts])

    def _renumbered(self, attempt: ModelAnswers) -> Predictions:
        """Return an attempt's answers with its labels numbered as in `labels`."""
        numbers = np.array([*map(self.labels.numbers.get, attempt.labels.ids), -1], np.int32)
        ranking, sets = attempt.found.ranking, attempt.found.sets
        return replace(
            attempt.found,
            ranking=replace(ranking, numbers=numbers[ranking.numbers]),
            sets=None if sets is None else indicator(sets.indptr, numbers[sets.indices], len(self.labels)),
            offers=None,  # each model's have their own width
        )

    def promises(self, precision: float) -> list[Promise]:
        """Return each attempt's promise at this precision, or no promises unless all are calibrated."""
        certificates = [each.certificate for each in self.attempts if each.certificate]
        if len(certificates) < len(self.attempts):
            return []
        return [certificate.promise(precision, CONFIDENCE_LEVEL) for certificate in certificates]

    def decisions(self, precision: float) -> Decisions:
        """Decide each row at this precision, by the promise of the model that answered it."""
        offers = [attempt.found.offers for attempt in self.attempts if attempt.found.offers]
        return Decisions.join(
            [Decisions.of(*pair) for pair in zip(offers, self.promises(precision), strict=True)]
        )

    @property
    def offered_confidence(self) -> np.ndarray:
        """Each row's confidence as `decide` sees it: negative for a row that is never accepted."""
        return np.concatenate([each.found.offers.confidence for each in self.attempts if each.found.offers])

    @property
    def known(self) -> np.ndarray:
        """A mask of the rows whose exact text was in training."""
        return np.concatenate([each.found.offers.known for each in self.attempts if each.found.offers])

    @cached_property
    def suspects(self) -> list[int]:
        """The rows that look mislabelled, worst first: the model knows their label but prefers another."""
        own_probability = np.where(self.hits, self.found.ranking.probabilities, 0).max(axis=1)
        lead = self.confidence - own_probability
        is_learned = np.diff(self.truth.labels.indptr) == self.truth.sizes
        rows = np.flatnonzero((lead >= _SUSPECT_LEAD) & is_learned & (self.offered_confidence >= 0))
        scores = suspicion(self.found.ranking.take(rows), self.truth.labels[rows])[0]
        return rows[np.argsort(-scores, kind="stable")].tolist()

    @property
    def best(self) -> np.ndarray:
        """The number of each row's best label, or -1 if it has none."""
        return self.found.ranking.numbers[:, 0]

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each row's best label."""
        return self.found.ranking.probabilities[:, 0]

    @cached_property
    def predicted(self) -> sparse.csr_array:
        """An indicator matrix of rows by labels, which marks the best label or the predicted label set."""
        if self.found.sets is not None:
            return self.found.sets
        return indicator(offsets(self.best >= 0), self.best[self.best >= 0], len(self.labels))

    @cached_property
    def matched(self) -> sparse.csr_array:
        """An indicator matrix of rows by labels, which marks those that are both predicted and true."""
        return self.truth.labels * self.predicted

    @cached_property
    def predicted_nodes(self) -> sparse.csr_array:
        """An indicator matrix of rows by nodes, which marks the predicted labels and their ancestors."""
        return self.predicted @ self.labels.ancestry.astype(bool)

    @property
    def node_scores(self) -> sparse.csr_array:
        """For label sets, each row's probability of lying at or under each node, as rows by nodes."""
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
        """A mask of rows by ranks, which marks the ranked labels that are true."""
        return entries(self.truth.labels, self.found.ranking.numbers)

    @property
    def right(self) -> np.ndarray:
        """A mask of the rows whose best label is true."""
        return self.hits[:, 0]

    @cached_property
    def depths(self) -> np.ndarray:
        """The depth of each of the hierarchy's nodes, from 1 at the top."""
        return np.array(list(map(self.labels.hierarchy.depth, self.labels.hierarchy)))

    def quoted(self, row: int) -> str:
        """Return the start of a row's cells as one text, to show in a report. For a matrix it is empty."""
        columns = (cells for name, cells in self.rows.batch.columns.items() if name != MATRIX)
        scalars = [as_id(cells[row]) for cells in columns if np.ndim(cells[row]) == 0]
        text = " · ".join(filter(None, scalars))
        return text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
