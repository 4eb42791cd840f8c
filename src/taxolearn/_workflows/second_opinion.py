"""A model's answers with a second opinion on the unsure ones, outside a project.

Model and adviser together are one predictor, with a certificate of their own. It was measured with every
unsure row asked about, so it decides only where that is so again. Elsewhere the model's own promise decides,
and an opinion is a suggestion.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._data.columns import column_names, columns_of, has_names
from taxolearn._data.keys import batch_keys
from taxolearn._model.model import Model
from taxolearn._model.overrides import Effect
from taxolearn._model.predictions import ACCEPT, REVIEW, Decisions, Predictions, Request
from taxolearn._model.tables import answer_columns
from taxolearn._opinions.language_model import LanguageModel
from taxolearn._opinions.pairs import UNSURE, pairs_of, questions_about
from taxolearn._opinions.questions import (
    CANDIDATES,
    Adviser,
    FunctionAdviser,
    Opinion,
    OpinionParser,
    Question,
)
from taxolearn._opinions.replies import ReplyFile, consult
from taxolearn._runtime.errors import InputError, counted, listing
from taxolearn._runtime.parameters import check_whole
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import as_id, folded
from taxolearn._trust.certificate import NEVER, Outcomes, Promise
from taxolearn._trust.drift import LEAST_ROWS
from taxolearn._trust.weighing import Pairs, TrackRecord, Weighing

_AT_ODDS = "Most opinions contradict answers that the model is sure of, as if their column had shifted"


class OpinionOptions(TypedDict, total=False):
    """The keywords with which a user asks for a second opinion."""

    llm: str | None  # a language model's name
    llm_url: str | None
    llm_rows: int | None  # the most rows to send
    opinion: str | Callable[[Question], object] | None  # a column, or a function
    opinion_confidence: str | None  # a column


class AdvisedAnswers(NamedTuple):
    """Each row's answer, once the opinions are weighed."""

    labels: list[str]
    confidence: np.ndarray  # -1 for an answer that is never accepted
    opinions: list[Opinion | None]
    advised: np.ndarray  # the label is the opinion's
    accepted: np.ndarray


class _Consulted(NamedTuple):
    """The model's answers to a batch, with the opinions that were gathered on it."""

    found: Predictions
    opinions: list[Opinion | None]
    rows: np.ndarray  # the positions of the rows that have an opinion
    pairs: Pairs  # for each of those, the model's answer beside the opinion
    unasked: int  # the number of unsure texts without a reply
    new: np.ndarray  # a mask of the rows that the joint promise covers: new texts that no rule answers


@dataclass(eq=False)
class SecondOpinion:
    """The source of second opinions for one model during one command: an adviser, or columns of a table."""

    model: Model
    name: str
    adviser: Adviser | None = None
    columns: Sequence[str] = ()  # of labels, and perhaps of their confidence
    budget: int | None = None  # the rows that may still be sent
    promised: int = 0  # rows so far that the promise of both together has decided
    unpromised: int = 0  # and that it could not decide
    is_at_odds: bool = False  # in some batch, most opinions were against answers that the model accepts

    def __post_init__(self) -> None:
        self._taxonomy = self.model.labels.hierarchy
        self._replies: dict[int, Opinion | None] = {}  # by the key of a row
        if isinstance(self.adviser, LanguageModel):
            self._replies = ReplyFile(self.adviser, self._taxonomy)

    @property
    def _record(self) -> TrackRecord | None:
        """The model's record of being calibrated together with this adviser, if it was."""
        record = self.model.track_record
        return record if record and record.adviser == self.name else None

    @classmethod
    def of(cls, model: Model, **options: Unpack[OpinionOptions]) -> SecondOpinion | None:
        """Check a user's options and build the second opinion that they name, or None if they name none."""
        if unknown := options.keys() - OpinionOptions.__annotations__:
            raise TypeError(f"Unexpected keyword arguments: {listing(sorted(unknown))}.")
        llm, url, rows = options.get("llm"), options.get("llm_url"), options.get("llm_rows")
        opinion, confidence = options.get("opinion"), options.get("opinion_confidence")
        if confidence is not None and not isinstance(opinion, str):
            raise InputError("--opinion-confidence needs --opinion, the column of labels.")
        if all(given is None for given in (llm, url, rows, opinion)):
            return None
        if model.schema.width is not None:
            raise InputError("This model reads a matrix, and a second opinion needs texts or named columns.")
        budget = None if rows is None else check_whole("llm_rows", rows, 0)
        if opinion is not None and (llm or url):
            raise InputError("There is one second opinion at a time. Give --llm or --opinion.")
        if isinstance(opinion, str):
            return cls(model, opinion, columns=[opinion] if confidence is None else [opinion, confidence])
        adviser = LanguageModel(llm or "", url or "") if opinion is None else FunctionAdviser(opinion)
        return cls(model, adviser.name, adviser, budget=budget)

    def stated_in(self, X: object) -> np.ndarray | None:
        """Read each row's opinion from a table. None if the opinions must be asked for."""
        if not self.columns:
            return None
        if not has_names(X):
            raise InputError(f"X has no named columns, so none is {self.name!r}. Give a data frame.")
        headings = [str(heading) for heading in column_names(X)]
        by_spelling = {folded(heading): heading for heading in headings}
        names = [name if name in headings else by_spelling.get(folded(name), name) for name in self.columns]
        if missing := [name for name in names if name not in headings]:
            raise InputError(
                f"There is no column {listing(missing)} to take opinions from. "
                f"The columns are {listing(headings, 10)}."
            )
        columns, check = columns_of(X, names), OpinionParser(self._taxonomy)
        cells = list(zip(*(columns[name] for name in names), strict=True))
        stated = np.fromiter((check(*row) for row in cells), object, len(cells))
        check.warn_of_faults(f"the column {self.name!r}")
        return stated

    def answers(
        self, batch: Batch, stated: np.ndarray | None, own: Promise | None, threads: int
    ) -> AdvisedAnswers:
        """Get opinions on a batch, and weigh them against the model's answers to settle each row.

        `stated` has the opinions if a column gave them. `own` is the model's own promise, if rows are to be
        decided.
        """
        joint = self.promise(own) if own else None
        consulted = self._consult(batch, stated, None if joint else own, threads)
        weighing = self._record.weighing if self._record else Weighing.at_its_word()
        accepted = _accepted(consulted.found, own)
        contradicts = _contradicts_sure_answers(consulted, accepted)
        self.is_at_odds |= contradicts
        if joint and not (consulted.unasked or contradicts):
            self.promised += len(batch)
            measured, threshold = consulted.new, joint.accept_threshold
        else:
            self.unpromised += len(batch)
            measured, threshold = np.zeros(len(batch), bool), NEVER
        free = (measured | ~accepted)[consulted.rows]  # a label under the model's own promise stays
        weighed = consulted._replace(rows=consulted.rows[free], pairs=consulted.pairs.take(free))
        answers = self._weigh(weighed, weighing)
        return answers._replace(accepted=np.where(measured, answers.confidence >= threshold, accepted))

    def promise(self, own: Promise) -> Promise | None:
        """Return the joint promise of model and adviser, at the target of the model's `own` promise.

        It is None unless they were calibrated together and can accept some rows.
        """
        if self._record is None:
            return None
        promise = self._record.certificate.promise(own.precision, own.confidence_level)
        return None if promise.accept_threshold == NEVER else promise

    def verdict(self, own: Promise) -> str:
        """Say what model and adviser can promise together."""
        if self._record is None:
            return f"The model was not calibrated together with {self.name}, so its opinions go to review."
        target = f"{100 * own.precision:g}% precision"
        if (joint := self.promise(own)) is None:
            return f"Together with {self.name}, no threshold shows {target}, so its opinions go to review."
        return (
            f"For the model together with {self.name}: {joint._grounds}: accepted rows have {target}. This "
            "is for texts that are unseen in training and like those rows, and holds overall. Known texts "
            "are decided by the model's own promise."
        )

    def statement(self, own: Promise) -> str:
        """Say what is promised of the rows that have been answered so far."""
        if self.promise(own) is None:
            return f"{self.verdict(own)} For the model's own answers: {own}"
        said = []
        if self.promised or not self.unpromised:
            said.append(self.verdict(own))
        if self.unpromised:
            cause = _AT_ODDS if self.is_at_odds else "Some unsure rows got no reply"
            said.append(
                f"{cause}, so on {counted(self.unpromised, 'row')} the opinions are "
                f"only suggestions for review. For the model's own answers there: {own}"
            )
        return " ".join(said)

    def announce(self, own: Promise | None) -> None:
        """Log what is promised of the rows answered so far, as a warning if the joint promise missed any."""
        if own:
            log.log(logging.WARNING if self.unpromised else logging.INFO, self.statement(own))

    def measured(
        self,
        batch: Batch,
        stated: np.ndarray | None,
        id_lists: Sequence[Sequence[str]],
        planning: np.ndarray,
        repeated: np.ndarray,
        threads: int,
    ) -> TrackRecord:
        """Measure model and adviser together on labelled rows, for a joint certificate.

        The weights are learned from the `planning` rows, and the others are left to test the thresholds.
        """
        if self.name == "<lambda>":
            raise InputError("A promise is tied to its adviser's name, so define the function with def.")
        consulted = self._consult(batch, stated, None, threads)
        if consulted.unasked:
            raise InputError(
                f"{counted(consulted.unasked, 'unsure row')} got no reply from {self.name}, so nothing was "
                "calibrated. The replies so far are kept. Run again, with a higher --llm-rows if it had one."
            )
        is_planning = np.isin(np.arange(len(batch)), planning)
        teaching = is_planning[consulted.rows]
        rows = consulted.rows[teaching]
        model_right = are_right(self._best_ids(consulted.found), id_lists)
        opinion_right = are_right([each.label if each else "" for each in consulted.opinions], id_lists)
        weighing = Weighing.fit(consulted.pairs.take(teaching), model_right[rows], opinion_right[rows])
        answers = self._weigh(consulted, weighing)
        no_parents = np.full((len(batch), 1), -1.0), np.zeros((len(batch), 1), bool)
        outcomes = answers.confidence, are_right(answers.labels, id_lists), *no_parents, repeated
        planned = Outcomes(*(column[is_planning] for column in outcomes))
        tested = Outcomes(*(column[~is_planning] for column in outcomes))
        assert self.model.certificate
        certificate = replace(self.model.certificate, planning=planned, testing=tested, known=None)
        return TrackRecord(self.name, weighing, certificate)

    def _consult(
        self, batch: Batch, stated: np.ndarray | None, own: Promise | None, threads: int
    ) -> _Consulted:
        """Answer a batch with the model, and take the `stated` opinions or else ask about the unsure rows."""
        found = self.model.infer(batch, Request(CANDIDATES, offers=True), threads)
        assert found.offers
        is_open = np.ones(len(batch), bool)
        if overrides := self.model.overrides:  # no opinion overrules a project's matches and rules
            is_open[:] = [each == Effect() for each in overrides.effects(self.model.schema, batch)]
        if stated is None:
            is_unsure = ~_accepted(found, own) if own else found.offers.confidence < UNSURE
            unsure = np.flatnonzero(is_open & is_unsure)
            opinions, unasked = self._ask(batch, unsure, found.offers.confidence, threads)
        else:
            opinions, unasked = np.where(is_open, stated, None).tolist(), 0  # type: ignore[call-overload]
        rows = np.flatnonzero([opinion is not None for opinion in opinions])
        pairs = pairs_of(self.model, found.ranking.take(rows), list(filter(None, opinions)))
        return _Consulted(found, opinions, rows, pairs, unasked, is_open & ~found.offers.known)

    def _ask(
        self, batch: Batch, unsure: np.ndarray, confidence: np.ndarray, threads: int
    ) -> tuple[list[Opinion | None], int]:
        """Ask the adviser about the unsure rows. Return each row's opinion, and how many got no reply.

        Each text is asked about once, and those with the most errors to expect go first.
        """
        assert self.adviser
        keys = batch_keys(self.model.schema, batch)[unsure]
        distinct, firsts, copies = np.unique(keys, return_index=True, return_counts=True)
        errors = copies * (1 - confidence[unsure[firsts]].clip(0))
        row_of = dict(zip(distinct.tolist(), unsure[firsts].tolist(), strict=True))

        def questions(asked: Sequence[int]) -> list[Question]:
            """Build the questions about the texts that have these keys."""
            rows = np.array([row_of[key] for key in asked])
            return questions_about(self.model, batch.take(rows), threads)

        in_order = distinct[np.argsort(-errors, kind="stable")].tolist()
        answered = consult(self.adviser, self._taxonomy, in_order, questions, self._replies, self.budget)
        opinions: list[Opinion | None] = [None] * len(batch)
        for row, key in zip(unsure.tolist(), keys.tolist(), strict=True):
            opinions[row] = self._replies.get(key)
        unasked = sum(key not in self._replies for key in row_of)
        if unasked:  # the budget is spent or the server has failed, and either holds for later batches
            self.budget = 0
            log.warning(f"{counted(unasked, 'unsure text')} got no second opinion.")
        elif self.budget is not None:
            self.budget -= answered
        return opinions, unasked

    def _best_ids(self, found: Predictions) -> list[str]:
        """Return the id of each row's best label, or "" where it has none."""
        ids = [*self.model.labels.ids, ""]
        return [ids[number] for number in found.ranking.numbers[:, 0].tolist()]

    def _weigh(self, consulted: _Consulted, weighing: Weighing) -> AdvisedAnswers:
        """Choose the model's label or the opinion for each row, with a confidence. Accept none yet."""
        assert consulted.found.offers
        own = consulted.found.offers.confidence
        labels, confidence, advised = self._best_ids(consulted.found), own.copy(), np.zeros(len(own), bool)
        advised[consulted.rows], confidence[consulted.rows] = weighing.combine(consulted.pairs)
        for row, opinion in enumerate(consulted.opinions):
            if opinion and advised[row]:
                labels[row] = opinion.label
        never = np.where(advised, [label == self.model.none_label for label in labels], own < 0).astype(bool)
        confidence[never] = -1
        return AdvisedAnswers(labels, confidence, consulted.opinions, advised, np.zeros(len(own), bool))


def _accepted(found: Predictions, promise: Promise | None) -> np.ndarray:
    """Mark the rows that the model accepts under a promise. Without a promise, it accepts none."""
    assert found.offers
    return Decisions.of(found.offers, promise).accepted if promise else np.zeros(len(found.offers.keys), bool)


def _contradicts_sure_answers(consulted: _Consulted, accepted: np.ndarray) -> bool:
    """Tell whether the adviser differs on most rows that the model accepts. Then it is not as calibrated."""
    agree = consulted.pairs.agree[accepted[consulted.rows]]
    return len(agree) >= LEAST_ROWS and bool(agree.mean() < 0.5)


def are_right(labels: Sequence[str], id_lists: Sequence[Sequence[str]]) -> np.ndarray:
    """Mark the rows whose predicted label is among their true ids."""
    return np.array([label in ids for label, ids in zip(labels, id_lists, strict=True)], bool)


def advised_columns(
    opinion: SecondOpinion, batch: Batch, table: object, request: Request, threads: int
) -> dict[str, list[Any]]:
    """Answer a batch with a second opinion, as the columns that `predict` writes.

    `table` has the columns of opinions, if they come from any.
    """
    if request.allowed is not None:
        raise InputError("A second opinion may name any category, so leave out --within and --outside.")
    answers = opinion.answers(batch, opinion.stated_in(table), request.promise, threads)
    found = opinion.model.infer(batch, replace(request, promise=None), threads)
    columns = _columns_with_opinions(opinion.model, found, answers)
    if request.promise:
        columns["decision"] = np.where(answers.accepted, ACCEPT, REVIEW).tolist()
    return columns


def _columns_with_opinions(model: Model, found: Predictions, answers: AdvisedAnswers) -> dict[str, list[Any]]:
    """Build the columns that `predict` writes, with each weighed answer ahead of the model's own."""
    columns, names = answer_columns(model, found), model.labels.hierarchy.name
    ranks = []  # the three columns of the best answer, those of the second best, and so on
    for place in range(1, found.ranking.numbers.shape[1] + 1):
        suffix = "" if place == 1 else f"_{place}"
        ranks.append([columns[name + suffix] for name in ("predicted", "predicted_name", "confidence")])
    for row, label in enumerate(answers.labels):
        if answers.opinions[row] is None:
            continue
        own = [[column[row] for column in rank] for rank in ranks]
        confidence = round(max(float(answers.confidence[row]), 0), 4)
        first = [model.labels.value_of(label), names(label), confidence] if label else own[0]
        others = [cells for cells in own if as_id(cells[0]) != label]
        for rank, cells in zip(ranks, [first, *others], strict=False):
            for column, cell in zip(rank, cells, strict=True):
                column[row] = cell
        if "predicted_labels" in columns and as_id(own[0][0]) != label:
            columns["predicted_labels"][row] = label
    return columns | {
        "predicted_by": np.where(answers.advised, "opinion", columns.get("predicted_by", "model")).tolist(),
        "second_opinion": [model.labels.value_of(x.label) if x else None for x in answers.opinions],
    }
