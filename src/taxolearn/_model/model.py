"""A fitted model, and the one route from a row to an answer."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.rows import Rows, offsets
from taxolearn._data.batch import Batch
from taxolearn._data.keys import exact_keys
from taxolearn._data.ledger import Corrections, Ledger, RowSample
from taxolearn._data.schema import Schema
from taxolearn._features.columns import CategoryColumn
from taxolearn._features.union import Features
from taxolearn._methods.scorer import ChoosesSets, CountsCost, Scorer
from taxolearn._migrations.formats import State
from taxolearn._model.overrides import Effect, Overrides, overridden
from taxolearn._model.parts import FORMAT_VERSION, Settings, from_state, state_of_attributes, to_state
from taxolearn._model.predictions import Decisions, Nearest, Offers, Predictions, Ranking, Request
from taxolearn._rerank.neighbours import nearest
from taxolearn._rerank.precedents import Precedents
from taxolearn._rerank.second_stage import Candidates, SecondStage, families_of, gather, n_values
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.progress import log
from taxolearn._runtime.workers import slices, spread
from taxolearn._taxonomy.labels import Labels, indicator
from taxolearn._trust.calibration import Calibration
from taxolearn._trust.certificate import CONFIDENCE_LEVEL, Certificate, Promise
from taxolearn._trust.drift import LEAST_ROWS, Profile, drift
from taxolearn._trust.fallbacks import Fallbacks
from taxolearn._trust.known import Ballots, KnownTexts
from taxolearn._trust.label_sets import SetRule
from taxolearn._trust.weighing import TrackRecord

if TYPE_CHECKING:
    from taxolearn._model.file import MappedFile

_PART_ROWS = 2048


class _Inputs(NamedTuple):
    """A batch as the stages read it."""

    rows: Rows
    words: np.ndarray
    gaps: np.ndarray | None  # the rows with an empty cell where training had none
    keys: np.ndarray  # exact


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    features: Features
    scorer: Scorer
    labels: Labels
    calibration: Calibration
    set_rule: SetRule
    supports: np.ndarray  # the log of each label's number of training rows
    settings: Settings
    certificate: Certificate | None = None
    ledger: Ledger | RowSample | None = None
    corrections: Corrections = field(default_factory=Corrections)
    precedents: Precedents | None = None
    second_stage: SecondStage | None = None
    none_label: str | None = None  # it stands for texts that fit no category
    track_record: TrackRecord | None = None  # with an adviser, under this very calibration
    known: KnownTexts | None = None
    filled: tuple[str, ...] = ()  # the columns that training hardly ever saw empty
    overrides: Overrides | None = None  # labels that only these can give come after the scorer's
    source: MappedFile | None = None  # which the arrays lie in

    def __post_init__(self) -> None:
        require(self.scorer.n_features == self.features.width, "a scorer as wide as the features")
        require(self.schema.width in (None, self.features.width), "features as wide as the matrix")
        n_labels = self.scorer.n_labels
        given = self.overrides.ids if self.overrides else set()
        require(given <= self.labels.numbers.keys(), "matches and rules with the model's labels")
        require(
            n_labels <= len(self.labels) and given >= set(self.labels.ids[n_labels:]),
            "a scorer with as many labels as the model",
        )
        require(self.calibration.exclusive == self.labels.exclusive, "a calibration for this form of labels")
        require_array(self.supports, "supports", np.float32, n_labels)
        require(self.ledger is None or self.ledger.n_labels == n_labels, "a ledger of these labels")
        require(self.known is None or self.known.n_labels == n_labels, "known texts of these labels")
        require(set(self.filled) <= self.schema.kinds.keys(), "filled columns that the model reads")
        if kept := self.precedents:
            require(len(kept.sum_lengths) == n_labels, "precedents of these labels")
            require(len(kept.views) == self.features.width, "precedents with these features")
            require(kept.vectors.shape[1] in (0, self.features.dense_width), "precedents with these vectors")
        if stage := self.second_stage:
            require(
                kept and stage.judge.n_values == n_values(kept),
                "evidence for the second stage",
            )

    @property
    def has_examples(self) -> bool:
        return self.precedents is not None and len(self.precedents.texts) > 0

    def check_source(self) -> None:
        if self.source:
            self.source.check()

    def read(self, X: Any) -> Batch:
        """Check a user's rows. The first values of a column that the model has never seen get a note."""
        batch = self.schema.read(X)
        for column in list(self._unremarked):
            if unknown := column.unknown(batch):
                self._unremarked.discard(column)
                log.warning(
                    f"The column {column.name!r} has values that count as empty, "
                    f"since training had none like them: {listing(unknown)}."
                )
        return batch

    def infer(self, batch: Batch, request: Request, threads: int = 1) -> Predictions:
        """No row's answer depends on the rows beside it."""
        if request.examples and not self.has_examples:
            raise InputError(
                "This model keeps no training texts, so it has no examples to show. "
                "Train it with the default preset and --keep-texts (in Python, keep_texts=True)."
            )
        if found := batch.distinct():
            return self.infer(found[0], request, threads).take(found[1])
        if len(batch) <= _PART_ROWS:
            return self._answer(request, batch)
        parts = [batch.take(part) for part in slices(len(batch), _PART_ROWS)]
        return Predictions.join(spread(partial(self._answer, request), parts, threads, title="Predicting"))

    def _answer(self, request: Request, batch: Batch) -> Predictions:
        if self.overrides is None:
            return self._infer(request, batch)
        effects, rows_of = self.overrides.effects(self.schema, batch), defaultdict(list)
        for row, effect in enumerate(effects):
            if not self._obeys(effect, request.allowed):
                effects[row] = Effect(is_held=True)
            rows_of[effects[row].within].append(row)
        request, parts = replace(request, probabilities=True), []
        for within, rows in rows_of.items() or [((), [])]:
            allowed = self._allowed_within(within, request.allowed) if within else request.allowed
            parts.append(self._infer(replace(request, allowed=allowed), batch.take(np.array(rows, int))))
        found = Predictions.join(parts).take(np.argsort(list(chain.from_iterable(rows_of.values()))))
        found = overridden(found, effects, self.labels)
        if request.promise and found.offers:
            return replace(found, decisions=Decisions.of(found.offers, request.promise))
        return found

    def _obeys(self, effect: Effect, allowed: np.ndarray | None) -> bool:
        """Whether an effect leaves an answer that the restriction allows, and that the model can give."""
        if effect.within:
            return bool(self._allowed_within(effect.within, allowed)[: self.scorer.n_labels].any())
        return allowed is None or all(allowed[self.labels.numbers[label]] for label in effect.labels)

    def _allowed_within(self, within: tuple[str, ...], allowed: np.ndarray | None) -> np.ndarray:
        return self.labels.under(within) if allowed is None else self.labels.under(within) & allowed

    def _infer(self, request: Request, batch: Batch) -> Predictions:
        self.check_source()
        decides = request.offers or request.promise is not None
        gaps = self.features.blanks(batch, self.filled).max(axis=1) if self.filled else None
        keys = exact_keys(self.schema, batch) if self.known or decides else np.zeros(len(batch), np.int64)
        inputs = _Inputs(*self.features.transform(batch), gaps, keys)
        rows, with_sets = inputs.rows, request.sets and not self.labels.exclusive
        depths = [self.calibration.depth] if request.probabilities else []
        depths += [self.set_rule.most] if with_sets else []
        ranking = self._rank(inputs, [*depths, int(request.k)], request.allowed, request.probabilities)
        if not request.probabilities and (known := np.flatnonzero(self._ballots(keys).known)).size:
            recalled = self._infer(Request(request.k, request.allowed), batch.take(known)).ranking
            ranking.numbers[known, : request.k] = recalled.numbers
        offers = decisions = None
        if decides:
            whole = ranking if request.allowed is None else self._rank(inputs, depths[:1], None, True)
            offers = self.offers(whole, keys, self._ballots(keys))
            if request.allowed is not None:
                offers = self._obeying(offers, whole, request.allowed)
            if request.promise:
                decisions = Decisions.of(offers, request.promise)
                decisions = decisions if whole is ranking else self._shared_out(decisions, ranking)
        self.check_source()
        return Predictions(
            ranking.first(request.k),
            self._sets(rows, ranking, request.allowed) if with_sets else None,
            offers,
            decisions,
            self.scorer.costs(rows) if request.costs and isinstance(self.scorer, CountsCost) else None,
            rows.matrix if request.features else None,
            self._nearest(rows, ranking, request.examples) if request.examples else None,
            self._evidence(rows, ranking.first(request.evidence)) if request.evidence else None,
        )

    def _rank(
        self, inputs: _Inputs, depths: list[int], allowed: np.ndarray | None, calibrated: bool
    ) -> Ranking:
        rows, words = inputs.rows, inputs.words
        allowed = None if allowed is None else allowed[: self.scorer.n_labels]
        found = self.scorer.top_k(rows, self.second_stage.depth if self.second_stage else depths[0], allowed)
        if self.second_stage:
            first = Ranking(*found, found[1], self.supports.take(found[0]), words)
            second = first.rescored(
                self.second_stage.margins(self._evidence(rows, first), first.counts, self.labels.exclusive)
            )
            found = second.numbers, second.margins
        for depth in depths:
            if depth > found[0].shape[1]:
                found = _continued(found, self.scorer.top_k(rows, depth, allowed))
        numbers, margins = found
        trusted = words if inputs.gaps is None else np.where(inputs.gaps[:, None], 0, words)  # as if empty
        ranking = Ranking(numbers, margins, np.empty((len(numbers), 0)), self.supports.take(numbers), trusted)
        if not calibrated:
            return ranking
        n_labels = self.scorer.n_labels if allowed is None else int(allowed.sum())
        # A label set is chosen by the probabilities, so a gap must not lower them.
        evidence = ranking.evidence if self.labels.exclusive else ranking.evidence._replace(words=words)
        ranking = replace(ranking, probabilities=self.calibration.probabilities(evidence, n_labels))
        if self.known is None:
            return ranking
        return ranking.recalled(self.known, self.known.ballots(inputs.keys, allowed), self.labels.exclusive)

    def _ballots(self, keys: np.ndarray) -> Ballots:
        return self.known.ballots(keys) if self.known else Ballots.of_new_texts(len(keys))

    def _evidence(self, rows: Rows, ranking: Ranking) -> np.ndarray:
        assert self.precedents
        found = Candidates(*map(np.ascontiguousarray, (ranking.numbers, *ranking.evidence)))
        return gather(self.precedents, self._families, rows, found, self.labels.exclusive)

    def _nearest(self, rows: Rows, ranking: Ranking, count: int) -> Nearest:
        assert self.precedents
        candidates = np.ascontiguousarray(ranking.numbers[:, : self.calibration.depth])
        return Nearest(*nearest(self.precedents.store, rows, candidates, count))

    def _sets(self, rows: Rows, ranking: Ranking, allowed: np.ndarray | None) -> sparse.csr_array:
        if not isinstance(self.scorer, ChoosesSets):
            chosen = self.set_rule.chosen(ranking.probabilities)
            return indicator(offsets(chosen.sum(axis=1)), ranking.numbers[chosen], len(self.labels))
        sets = self.scorer.label_sets(rows).astype(bool)
        if allowed is None:
            return sets
        sets.data &= allowed[sets.indices]
        sets.eliminate_zeros()
        emptied = (
            (np.diff(sets.indptr) == 0) & (ranking.numbers[:, 0] >= 0) & (not self.set_rule.may_be_empty)
        )
        return sets + indicator(offsets(emptied), ranking.numbers[emptied, 0], len(self.labels))

    def offers(self, ranking: Ranking, keys: np.ndarray, ballots: Ballots) -> Offers:
        """A new text with no known word is offered nothing, and nor is one that seems to fit no category."""
        head, familiar = ranking.first(self.calibration.depth), (ranking.words[:, 1] > 0) | ballots.known
        if self.none_label in self.labels.numbers:
            familiar &= head.numbers[:, 0] != self.labels.numbers[self.none_label]
        nodes, confidence = self.fallbacks.of(head.numbers, head.probabilities)
        corrected = self.calibration.subtree_confidence(
            head.probabilities[:, 0], confidence, self.fallbacks.sizes[nodes]
        )
        confidence = np.where(ballots.known[:, None], confidence, corrected)
        return Offers(
            np.where(familiar, head.probabilities[:, 0], -1),
            nodes,
            np.where(familiar[:, None], confidence, -1),
            keys,
            ballots.known,
            ballots.disputed,
            np.zeros(len(keys), bool),
        )

    def _obeying(self, offers: Offers, whole: Ranking, allowed: np.ndarray) -> Offers:
        """The thresholds were found on unrestricted answers, so those stand only if they obey."""
        wholly_allowed = ~allowed @ self.labels.ancestry == 0
        return replace(
            offers,
            confidence=np.where(allowed[whole.numbers[:, 0]], offers.confidence, -1),
            node_confidence=np.where(wholly_allowed[offers.nodes], offers.node_confidence, -1),
        )

    def _shared_out(self, decisions: Decisions, restricted: Ranking) -> Decisions:
        """A restriction raises the labels' probabilities, and a parent must not show less than its labels."""
        head = restricted.first(self.calibration.depth)
        nodes, confidence = self.fallbacks.of(head.numbers, head.probabilities)
        shared = np.where(nodes == decisions.parents[:, None], confidence, 0).max(axis=1)
        return replace(decisions, parent_confidence=np.maximum(decisions.parent_confidence, shared))

    def allowed(self, within: Any = None, outside: Any = None) -> np.ndarray | None:
        """A mask of the labels under the nodes `within`, but not under the nodes `outside`. None is all."""
        if within is None and outside is None:
            return None
        mask = np.ones(len(self.labels), bool) if within is None else self.labels.under(within)
        if outside is not None:
            mask &= ~self.labels.under(outside)
        if not mask[: self.scorer.n_labels].any():
            raise InputError("The restriction leaves none of the model's labels. Widen it.")
        return None if mask.all() else mask

    def promise(
        self, precision: float, confidence_level: float = CONFIDENCE_LEVEL, allowed: np.ndarray | None = None
    ) -> Promise:
        if self.certificate is None:
            raise InputError(
                "This model is not calibrated, so it promises no precision. Calibrate it on held-out rows."
            )
        promise = self.certificate.promise(precision, confidence_level)
        promise = replace(promise, has_overrides=self.overrides is not None)
        return promise if allowed is None else promise._restricted()

    def drift(self, batch: Profile, *, least_rows: int = LEAST_ROWS) -> list[str]:
        """Say how a batch's new texts differ from those that the promise was measured on, if they do."""
        if self.certificate is None:
            return []
        return drift(batch, self.certificate.profile, self.labels.hierarchy, least_rows)

    def to_state(self) -> State:
        self.check_source()
        return to_state(self)

    @classmethod
    def from_state(cls, state: State, version: int) -> Model:
        """Pickles name this method."""
        return from_state(cls, state, version)

    def __reduce__(self) -> tuple[object, ...]:
        return Model.from_state, (self.to_state(), FORMAT_VERSION)

    def __setstate__(self, attributes: dict[str, object]) -> None:
        """Only a pickle of release 0.1.0 holds attributes."""
        vars(self).update(vars(Model.from_state(state_of_attributes(attributes), 1)))

    @cached_property
    def _families(self) -> np.ndarray:
        return families_of(self.labels)

    @cached_property
    def fallbacks(self) -> Fallbacks:
        return Fallbacks(self.labels)

    @cached_property
    def _unremarked(self) -> set[CategoryColumn]:
        return {block for block in self.features.blocks if isinstance(block, CategoryColumn)}


def _continued(head: tuple[np.ndarray, ...], long: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A longer search may revise an approximate one. Keep the head, so that no answer depends on k."""
    repeated = np.zeros(long[0].shape, bool)
    for column in head[0].T:
        repeated |= long[0] == column[:, None]
    numbers = np.hstack([head[0], np.where(repeated, -1, long[0])])
    margins = np.hstack([head[1], np.where(repeated, -np.inf, long[1])])
    order = np.argsort(numbers < 0, axis=1, kind="stable")[:, : long[0].shape[1]]
    margins = np.minimum.accumulate(np.take_along_axis(margins, order, axis=1), axis=1)
    return np.take_along_axis(numbers, order, axis=1), np.ascontiguousarray(margins)
