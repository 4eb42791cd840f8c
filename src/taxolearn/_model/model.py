"""A fitted model, and the one route from a row to an answer."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any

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
from taxolearn._model.cascade import EarlyExit, Ranker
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
from taxolearn._trust.drift import LEAST_ROWS, Profile, branches_of, drift
from taxolearn._trust.fallbacks import Fallbacks
from taxolearn._trust.known import Ballots, KnownTexts
from taxolearn._trust.label_sets import SetRule
from taxolearn._trust.weighing import TrackRecord

if TYPE_CHECKING:
    from taxolearn._model.file import MappedFile

_PART_ROWS = 2048


class _Inputs:
    """A batch and its features, which are made only if a stage needs them."""

    def __init__(self, features: Features, batch: Batch) -> None:
        self._features, self.batch = features, batch
        self._encoded: tuple[Rows, np.ndarray] | None = None

    @property
    def rows(self) -> Rows:
        return self._encode()[0]

    @property
    def words(self) -> np.ndarray:
        return self._encode()[1]

    def _encode(self) -> tuple[Rows, np.ndarray]:
        self._encoded = self._encoded or self._features.transform(self.batch)
        return self._encoded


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
    exits: tuple[EarlyExit, ...] = ()  # the cheaper stages that a row meets first, in order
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
        require(not self.exits or self.labels.exclusive, "one label a row for a cascade")
        for early in self.exits:
            if early.ranker:
                self.with_ranker(early.ranker, early.calibration)  # which checks its parts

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
        n_rows = len(batch)
        if n_rows > 1 and (found := batch.distinct()):
            return self.infer(found[0], request, threads).take(found[1])
        if n_rows <= _PART_ROWS:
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
        """Answer a part of a batch by the model alone, without matches and rules."""
        self.check_source()
        decides = request.offers or request.promise is not None
        keys = exact_keys(self.schema, batch) if self.known or decides else None
        ballots = self.known.ballots(keys) if self.known and keys is not None else None
        with_sets = request.sets and not self.labels.exclusive
        depths = [self.calibration.depth] if request.probabilities else []
        depths += [self.set_rule.most] if with_sets else []
        inputs = _Inputs(self.features, batch)
        ranking = self._rank(inputs, [*depths, int(request.k)], request.allowed, request.probabilities)
        if self.known and ballots and keys is not None:
            if request.probabilities:
                votes = ballots if request.allowed is None else self.known.ballots(keys, request.allowed)
                ranking = ranking.recalled(self.known, votes, self.labels.exclusive)
            else:  # votes are weighed against probabilities
                known = np.flatnonzero(ballots.known)
                recalled = self._infer(Request(request.k, request.allowed), batch.take(known)).ranking
                ranking.numbers[known, : request.k] = recalled.numbers
        offers = decisions = None
        if decides and keys is not None:
            offers, decisions = self._decide(request, inputs, ranking, keys, ballots)
        self.check_source()
        return Predictions(
            ranking.first(request.k),
            self._sets(inputs, ranking, request.allowed) if with_sets else None,
            offers,
            decisions,
            self.scorer.costs(inputs.rows) if request.costs and isinstance(self.scorer, CountsCost) else None,
            inputs.rows.matrix if request.features else None,
            self._nearest(inputs.rows, ranking, request.examples) if request.examples else None,
            self._evidence(inputs.rows, ranking.first(request.evidence)) if request.evidence else None,
        )

    def _decide(
        self, request: Request, inputs: _Inputs, ranking: Ranking, keys: np.ndarray, ballots: Ballots | None
    ) -> tuple[Offers, Decisions | None]:
        """Return what is offered for each row, and with a promise, what is decided."""
        unrestricted = ranking
        if request.allowed is not None:
            unrestricted = self._rank(inputs, [self.calibration.depth], None, True)
            if self.known and ballots:
                unrestricted = unrestricted.recalled(self.known, ballots, self.labels.exclusive)
        offers = self.offers(unrestricted, keys, ballots, with_parents=request.parents)
        if request.allowed is not None:
            offers = self._restricted_offers(offers, unrestricted, ranking, request.allowed)
        if request.promise is None:
            return offers, None
        decisions = Decisions.of(offers, request.promise)
        return offers, decisions if request.allowed is None else self._with_raised_parents(decisions, ranking)

    def _rank(
        self, inputs: _Inputs, depths: list[int], allowed: np.ndarray | None, calibrated: bool
    ) -> Ranking:
        """Rank each row by the first stage that is sure of it. Under a restriction, that is the last."""
        if not self.exits or allowed is not None:
            ranking = self._margins(inputs, depths, allowed)
            return self.with_probabilities(ranking, inputs.words, allowed) if calibrated else ranking
        depths, batch = [self.calibration.depth, *depths], inputs.batch
        parts, places, waiting = [], [], np.arange(len(batch))
        for stage, early in zip_longest(self.stages, self.exits):
            ranking = stage.with_probabilities(stage._margins(_Inputs(stage.features, batch), depths, None))
            unsure = np.flatnonzero(~early.is_sure(ranking)) if early else waiting[:0]
            if len(unsure) < len(waiting) or not len(waiting):
                sure = np.delete(np.arange(len(waiting)), unsure) if len(unsure) else slice(None)
                parts.append(ranking.take(sure))
                places.append(waiting[sure])
                if not len(unsure):
                    break
                batch, waiting = batch.take(unsure), waiting[unsure]
        return parts[0] if len(parts) == 1 else Ranking.join(parts).take(np.argsort(np.concatenate(places)))

    def _margins(self, inputs: _Inputs, depths: list[int], allowed: np.ndarray | None) -> Ranking:
        """Rank by this model's own scorer and second stage. Each further depth only adds to the ranking."""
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
                found = _lengthened(found, self.scorer.top_k(rows, depth, allowed))
        numbers, margins = found
        if self.filled:  # a row with an empty cell where training had none counts as having no known word
            words = np.where(self.features.blanks(inputs.batch, self.filled).max(axis=1)[:, None], 0, words)
        return Ranking(numbers, margins, np.empty((len(numbers), 0)), self.supports.take(numbers), words)

    def with_probabilities(
        self, ranking: Ranking, words: np.ndarray | None = None, allowed: np.ndarray | None = None
    ) -> Ranking:
        """Add probabilities to a ranking by this model's own margins.

        A label set is chosen by them, so an empty cell must not lower them: it goes by the true `words`.
        """
        n_labels = self.scorer.n_labels if allowed is None else int(allowed[: self.scorer.n_labels].sum())
        evidence = ranking.evidence
        if words is not None and not self.labels.exclusive:
            evidence = evidence._replace(words=words)
        probabilities = self.calibration.probabilities(evidence, n_labels)
        return Ranking(ranking.numbers, ranking.margins, probabilities, ranking.supports, ranking.words)

    @cached_property
    def stages(self) -> list[Model]:
        """Each stage of the cascade as a model that only ranks, from the cheapest to this one's own."""
        stages = [self.with_ranker(self.ranker, self.calibration)]
        for early in reversed(self.exits):
            stages.insert(0, self.with_ranker(early.ranker or stages[0].ranker.one_tree(), early.calibration))
        return stages

    @property
    def ranker(self) -> Ranker:
        return Ranker(self.features, self.scorer, self.precedents, self.second_stage)

    def with_ranker(self, ranker: Ranker, calibration: Calibration) -> Model:
        """Return a model that ranks by these parts alone: with no votes, matches or rules."""
        labels = self.labels
        if len(labels) > ranker.scorer.n_labels and self.overrides:
            labels = replace(labels, values=labels.values[: self.scorer.n_labels])
        alone = {"labels": labels, "calibration": calibration, "exits": (), "known": None, "overrides": None}
        return replace(self, **vars(ranker), **alone)  # type: ignore[arg-type]

    def _evidence(self, rows: Rows, ranking: Ranking) -> np.ndarray:
        """Gather what the second stage judges each candidate by."""
        assert self.precedents
        found = Candidates(*map(np.ascontiguousarray, (ranking.numbers, *ranking.evidence)))
        return gather(self.precedents, self._families, rows, found, self.labels.exclusive)

    def _nearest(self, rows: Rows, ranking: Ranking, count: int) -> Nearest:
        assert self.precedents
        candidates = np.ascontiguousarray(ranking.numbers[:, : self.calibration.depth])
        return Nearest(*nearest(self.precedents.store, rows, candidates, count))

    def _sets(self, inputs: _Inputs, ranking: Ranking, allowed: np.ndarray | None) -> sparse.csr_array:
        if not isinstance(self.scorer, ChoosesSets):
            chosen = self.set_rule.chosen(ranking.probabilities)
            return indicator(offsets(chosen.sum(axis=1)), ranking.numbers[chosen], len(self.labels))
        sets = self.scorer.label_sets(inputs.rows).astype(bool)
        if allowed is None:
            return sets
        sets.data &= allowed[sets.indices]
        sets.eliminate_zeros()
        emptied = (
            (np.diff(sets.indptr) == 0) & (ranking.numbers[:, 0] >= 0) & (not self.set_rule.may_be_empty)
        )
        return sets + indicator(offsets(emptied), ranking.numbers[emptied, 0], len(self.labels))

    def offers(
        self, ranking: Ranking, keys: np.ndarray, ballots: Ballots | None, *, with_parents: bool = True
    ) -> Offers:
        """List the answers that a decision may choose from: the best label, and the nodes above it.

        A new text with no known word is offered nothing, and nor is one that seems to fit no category.
        """
        head, nowhere = ranking.first(self.calibration.depth), np.zeros(len(keys), bool)
        known, disputed = (ballots.known, ballots.disputed) if ballots else (nowhere, nowhere)
        is_answerable = (ranking.words[:, 1] > 0) | known
        if self.none_label in self.labels.numbers:
            is_answerable &= head.numbers[:, 0] != self.labels.numbers[self.none_label]
        nodes, confidence = head.numbers[:, :0], head.probabilities[:, :0]
        if with_parents:
            nodes, summed = self.fallbacks.of(head.numbers, head.probabilities)
            sizes = self.fallbacks.sizes[nodes]
            corrected = self.calibration.subtree_confidence(head.probabilities[:, 0], summed, sizes)
            confidence = np.where(is_answerable[:, None], np.where(known[:, None], summed, corrected), -1)
        best = np.where(is_answerable, head.probabilities[:, 0], -1)
        return Offers(best, nodes, confidence, keys, known, disputed, nowhere)

    def _restricted_offers(
        self, offers: Offers, unrestricted: Ranking, restricted: Ranking, allowed: np.ndarray
    ) -> Offers:
        """Withdraw the offers that a restriction changes, since the thresholds were found without one."""
        is_same = unrestricted.numbers[:, 0] == restricted.numbers[:, 0]
        wholly_allowed = ~allowed @ self.labels.ancestry == 0
        return replace(
            offers,
            confidence=np.where(is_same, offers.confidence, -1),
            node_confidence=np.where(wholly_allowed[offers.nodes], offers.node_confidence, -1),
        )

    def _with_raised_parents(self, decisions: Decisions, restricted: Ranking) -> Decisions:
        """Raise each parent's confidence to that of its labels, which a restriction has made likelier."""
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
        if self.certificate is None or batch.rows < least_rows:
            return []
        branches, earlier = self._branches
        return drift(batch.by_branch(branches), earlier, self.labels.hierarchy, least_rows)

    @cached_property
    def _branches(self) -> tuple[dict[str, str], Profile]:
        """Each category's branch, and the profile by branch of the rows that the promise was measured on."""
        assert self.certificate
        branches = branches_of(self.labels.hierarchy)
        return branches, self.certificate.profile.by_branch(branches)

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


def _lengthened(head: tuple[np.ndarray, ...], long: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Continue a ranking with a longer one, which may disagree. The head stays, so no answer depends on k."""
    repeated = np.zeros(long[0].shape, bool)
    for column in head[0].T:
        repeated |= long[0] == column[:, None]
    numbers = np.hstack([head[0], np.where(repeated, -1, long[0])])
    margins = np.hstack([head[1], np.where(repeated, -np.inf, long[1])])
    order = np.argsort(numbers < 0, axis=1, kind="stable")[:, : long[0].shape[1]]
    margins = np.minimum.accumulate(np.take_along_axis(margins, order, axis=1), axis=1)
    return np.take_along_axis(numbers, order, axis=1), np.ascontiguousarray(margins)
