"""A fitted model, and the one route from a row to an answer."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, zip_longest
from typing import TYPE_CHECKING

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
from taxolearn._model.restrictions import is_permitted, narrowed, restricted_offers, with_raised_parents
from taxolearn._rerank.neighbours import nearest
from taxolearn._rerank.precedents import Precedents
from taxolearn._rerank.second_stage import Candidates, SecondStage, families_of, gather_evidence, n_values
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


class _LazyFeatures:
    """A batch and its features, which are made only if a stage needs them."""

    def __init__(self, features: Features, batch: Batch) -> None:
        self._features, self.batch = features, batch
        self._encoded: tuple[Rows, np.ndarray] | None = None

    @property
    def rows(self) -> Rows:
        """The feature matrix."""
        return self._encode()[0]

    @property
    def words(self) -> np.ndarray:
        """Each row's number of words, and of known words."""
        return self._encode()[1]

    def _encode(self) -> tuple[Rows, np.ndarray]:
        """Return the feature matrix and the word counts, which the first call computes."""
        if self._encoded is None:
            self._encoded = self._features.transform(self.batch)
        return self._encoded


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model: how rows become features, how labels are ranked, and what is promised."""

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
        if self.exits:
            require(self.labels.exclusive, "one label a row for a cascade")
            depths = {stage.calibration.depth for stage in self.stages}  # each stage checks its own parts
            require(len(depths) == 1, "stages that rank equally deep")

    @property
    def has_examples(self) -> bool:
        """Whether the model keeps training texts that it can show."""
        return self.precedents is not None and len(self.precedents.texts) > 0

    def check_source(self) -> None:
        """Raise an error if the mapped file that holds the arrays has been written over."""
        if self.source:
            self.source.check()

    def read(self, X: object) -> Batch:
        """Turn a user's rows into a checked batch.

        Values that training never had get one warning a column.
        """
        batch = self.schema.read(X)
        for column in list(self._columns_to_warn_of):
            if unknown := column.unknown(batch):
                self._columns_to_warn_of.discard(column)
                log.warning(
                    f"The column {column.name!r} has values that count as empty, "
                    f"since training had none like them: {listing(unknown)}."
                )
        return batch

    def infer(self, batch: Batch, request: Request, threads: int = 1) -> Predictions:
        """Answer a batch as the request asks. No row's answer depends on the rows beside it."""
        if request.examples and not self.has_examples:
            raise InputError(
                "This model keeps no training texts, so it has no examples to show. "
                "Train it with the default preset and --keep-texts (in Python, keep_texts=True)."
            )
        n_rows = len(batch)
        if n_rows > 1 and (found := batch.distinct()):
            distinct, places = found
            return self.infer(distinct, request, threads).take(places)
        if n_rows <= _PART_ROWS:
            return self._infer_with_overrides(request, batch)
        parts = [batch.take(part) for part in slices(len(batch), _PART_ROWS)]
        return Predictions.join(
            spread(partial(self._infer_with_overrides, request), parts, threads, title="Predicting")
        )

    def _infer_with_overrides(self, request: Request, batch: Batch) -> Predictions:
        """Answer a part of a batch by the matches and rules, if there are any, and otherwise by the model."""
        if self.overrides is None:
            return self._infer_without_overrides(request, batch)
        effects, rows_of = self.overrides.effects(self.schema, batch), defaultdict(list)
        for row, effect in enumerate(effects):
            if not is_permitted(effect, request.allowed, self.labels, self.scorer.n_labels):
                effects[row] = Effect(is_held=True)
            rows_of[effects[row].within].append(row)
        request, parts = replace(request, probabilities=True), []
        if not effects:  # no rows still get an empty answer
            rows_of[()] = []
        for within, rows in rows_of.items():
            allowed = narrowed(request.allowed, within, self.labels) if within else request.allowed
            parts.append(
                self._infer_without_overrides(
                    replace(request, allowed=allowed), batch.take(np.array(rows, int))
                )
            )
        found = Predictions.join(parts).take(np.argsort(list(chain.from_iterable(rows_of.values()))))
        found = overridden(found, effects, self.labels)
        if request.promise and found.offers:
            return replace(found, decisions=Decisions.of(found.offers, request.promise))
        return found

    def _infer_without_overrides(self, request: Request, batch: Batch) -> Predictions:
        """Answer a part of a batch by the model alone, without matches and rules."""
        self.check_source()
        decides = request.offers or request.promise is not None
        keys = exact_keys(self.schema, batch) if self.known or decides else None
        ballots = self.known.ballots(keys) if self.known and keys is not None else None
        with_sets = request.sets and not self.labels.exclusive
        depths = [self.calibration.depth] if request.probabilities else []
        if with_sets:
            depths.append(self.set_rule.most)
        inputs = _LazyFeatures(self.features, batch)
        ranking = self._rank(inputs, [*depths, int(request.k)], request.allowed, request.probabilities)
        if self.known and ballots and keys is not None:
            if request.probabilities:
                votes = ballots if request.allowed is None else self.known.ballots(keys, request.allowed)
                ranking = ranking.recalled(self.known, votes, self.labels.exclusive)
            else:  # votes are weighed against probabilities
                known = np.flatnonzero(ballots.known)
                recalled = self._infer_without_overrides(
                    Request(request.k, request.allowed), batch.take(known)
                ).ranking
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
        self,
        request: Request,
        inputs: _LazyFeatures,
        ranking: Ranking,
        keys: np.ndarray,
        ballots: Ballots | None,
    ) -> tuple[Offers, Decisions | None]:
        """Return what is offered for each row, and with a promise, what is decided."""
        unrestricted = ranking
        if request.allowed is not None:
            unrestricted = self._rank(inputs, [self.calibration.depth], None, True)
            if self.known and ballots:
                unrestricted = unrestricted.recalled(self.known, ballots, self.labels.exclusive)
        offers = self.offers(unrestricted, keys, ballots, with_parents=request.parents)
        if request.allowed is not None:
            offers = restricted_offers(offers, unrestricted, ranking, request.allowed, self.labels)
        if request.promise is None:
            return offers, None
        decisions = Decisions.of(offers, request.promise)
        if request.allowed is not None:
            decisions = with_raised_parents(decisions, ranking.first(self.calibration.depth), self.fallbacks)
        return offers, decisions

    def _rank(
        self, inputs: _LazyFeatures, depths: list[int], allowed: np.ndarray | None, calibrated: bool
    ) -> Ranking:
        """Rank each row by the first stage that is sure of it. Under a restriction, that is the last."""
        if not self.exits or allowed is not None:
            ranking = self._margins(inputs, depths, allowed)
            return self.with_probabilities(ranking, inputs.words, allowed) if calibrated else ranking
        return self._rank_by_cascade(inputs.batch, [self.calibration.depth, *depths])

    def _rank_by_cascade(self, batch: Batch, depths: list[int]) -> Ranking:
        """Pass rows from stage to stage until one is sure of them, and return the rankings in row order."""
        parts, places, waiting = [], [], np.arange(len(batch))
        for stage, early in zip_longest(self.stages, self.exits):
            ranking = stage.with_probabilities(
                stage._margins(_LazyFeatures(stage.features, batch), depths, None)
            )
            if early is None:
                break
            is_sure = early.is_sure(ranking)
            unsure = np.flatnonzero(~is_sure)
            if not len(unsure):
                break
            if len(unsure) < len(waiting):
                parts.append(ranking.take(is_sure))
                places.append(waiting[is_sure])
                batch, waiting = batch.take(unsure), waiting[unsure]
        if not parts:
            return ranking
        return Ranking.join([*parts, ranking]).take(np.argsort(np.concatenate([*places, waiting])))

    def _margins(self, inputs: _LazyFeatures, depths: list[int], allowed: np.ndarray | None) -> Ranking:
        """Rank by this model's own scorer and second stage, without probabilities.

        Each further depth only extends the ranking, so its head does not depend on the last.
        """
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
                found = _extend_ranking(found, self.scorer.top_k(rows, depth, allowed))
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
        """The parts of the last stage that take a row to its ranked labels."""
        return Ranker(self.features, self.scorer, self.precedents, self.second_stage)

    def with_ranker(self, ranker: Ranker, calibration: Calibration) -> Model:
        """Return a model that ranks by these parts alone: with no votes, matches or rules."""
        labels = self.labels
        if len(labels) > ranker.scorer.n_labels and self.overrides:
            labels = replace(labels, values=labels.values[: self.scorer.n_labels])
        return replace(
            self, **vars(ranker), labels=labels, calibration=calibration, exits=(), known=None, overrides=None
        )

    def _evidence(self, rows: Rows, ranking: Ranking) -> np.ndarray:
        """Gather what the second stage judges each candidate by."""
        assert self.precedents
        found = Candidates(*map(np.ascontiguousarray, (ranking.numbers, *ranking.evidence)))
        return gather_evidence(self.precedents, self._families, rows, found, self.labels.exclusive)

    def _nearest(self, rows: Rows, ranking: Ranking, count: int) -> Nearest:
        """Find each row's `count` nearest training rows, among those of its best labels."""
        assert self.precedents
        candidates = np.ascontiguousarray(ranking.numbers[:, : self.calibration.depth])
        return Nearest(*nearest(self.precedents.store, rows, candidates, count))

    def _sets(self, inputs: _LazyFeatures, ranking: Ranking, allowed: np.ndarray | None) -> sparse.csr_array:
        """Choose each row's set of labels, and return them as a matrix of rows by labels."""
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
        head, no_rows = ranking.first(self.calibration.depth), np.zeros(len(keys), bool)
        known, disputed = (ballots.known, ballots.disputed) if ballots else (no_rows, no_rows)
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
        return Offers(best, nodes, confidence, keys, known, disputed, no_rows)

    def allowed(self, within: object = None, outside: object = None) -> np.ndarray | None:
        """Return a mask of the labels under the nodes `within`, but not under `outside`.

        None stands for all.
        """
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
        """Find the thresholds that keep a precision, by the model's certificate.

        `allowed` is a restriction.
        """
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
        """Return the model as the plain data that files and pickles store."""
        self.check_source()
        return to_state(self)

    @classmethod
    def from_state(cls, state: State, version: int) -> Model:
        """Build a model from stored data of some format version. Pickles name this method."""
        return from_state(cls, state, version)

    def __reduce__(self) -> tuple[object, ...]:
        return Model.from_state, (self.to_state(), FORMAT_VERSION)

    def __setstate__(self, attributes: dict[str, object]) -> None:
        """Restore a pickle of release 0.1.0, the only one that holds attributes."""
        vars(self).update(vars(Model.from_state(state_of_attributes(attributes), 1)))

    @cached_property
    def _families(self) -> np.ndarray:
        """Each label's parent and grandparent, which the second stage reads."""
        return families_of(self.labels)

    @cached_property
    def fallbacks(self) -> Fallbacks:
        """The nodes above each label, to which a doubtful answer may back off."""
        return Fallbacks(self.labels)

    @cached_property
    def _columns_to_warn_of(self) -> set[CategoryColumn]:
        """The category columns whose unknown values have had no warning yet."""
        return {block for block in self.features.blocks if isinstance(block, CategoryColumn)}


def _extend_ranking(
    head: tuple[np.ndarray, ...], long: tuple[np.ndarray, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Continue a ranking with a longer one, which may disagree. The head stays, so no answer depends on k."""
    repeated = np.zeros(long[0].shape, bool)
    for column in head[0].T:
        repeated |= long[0] == column[:, None]
    numbers = np.hstack([head[0], np.where(repeated, -1, long[0])])
    margins = np.hstack([head[1], np.where(repeated, -np.inf, long[1])])
    order = np.argsort(numbers < 0, axis=1, kind="stable")[:, : long[0].shape[1]]
    margins = np.minimum.accumulate(np.take_along_axis(margins, order, axis=1), axis=1)
    return np.take_along_axis(numbers, order, axis=1), np.ascontiguousarray(margins)
