"""A round fixes the machine's answers for some of a batch's rows, and draws their audits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from taxolearn._project import preparing
from taxolearn._project.facts import (
    ACCURACY,
    DEFERRED,
    LESSON,
    MATCH,
    MODEL,
    POOLED,
    PRECISION,
    PROMISED,
    PROVISIONAL,
    RULE,
    TRIAL,
    UNAUDITED,
    Audit,
    Finding,
    ProjectBatch,
    Round,
    Target,
    as_table,
    hashed,
)
from taxolearn._project.machine import Machine, ask
from taxolearn._project.sources import AnswerSource
from taxolearn._project.sources.model import ModelSource
from taxolearn._project.sources.opinion import OpinionSource
from taxolearn._project.store import answers, audits, decisions, proposals
from taxolearn._project.store.database import CHUNK, Database
from taxolearn._project.store.folder import Store
from taxolearn._project.store.proposals import Scope
from taxolearn._runtime.progress import progress
from taxolearn._trust.audit import Claim, lowered, optimism, plan_audit, risk_of_look
from taxolearn._workflows.curate import pick

_PICKED, _PICKED_FROM = 1000, 10_000
_COPIES_WAIT = 10_000  # in the queue. The first copy's decision will answer them
_FEW = 50  # texts. No audit could judge so few matches or rules' answers, so they are taken at their word
_LEAST_FOR_DRIFT = 8  # new texts
_BASES = (None, PROMISED, UNAUDITED, PROVISIONAL, DEFERRED)
_MOST_UNAUDITED = 300  # rows of one source. More pass an audit or go to people


@dataclass
class _Plan:
    """What becomes of each staged offer."""

    offers: np.ndarray
    first_steps: dict[str, int] = field(default_factory=dict)  # of each audit, by its source
    spared: float = 0  # the texts that the audits are expected to spare
    purpose: str = ""  # of a round that comes before the audits
    asked: np.ndarray | None = None  # the places of the texts that such a round queues

    def __post_init__(self) -> None:
        self.audits = np.full(len(self.offers), -1)  # places in `first_steps`
        self.steps = np.full(len(self.offers), -1)
        self.drawn = np.zeros(len(self.offers), bool)
        self.bases = np.zeros(len(self.offers), int)  # places in _BASES

    @property
    def open_texts(self) -> np.ndarray:
        """The places of the texts that go to people whatever the audits show."""
        places = np.flatnonzero((self.audits < 0) & (self.bases == 0))
        return places[np.unique(self.offers["key"][places], return_index=True)[1]]

    @property
    def work(self) -> int:
        """The texts that people are expected to code."""
        return round(len(np.unique(self.offers["key"][self.bases == 0])) - self.spared)

    def of(self, source: str) -> np.ndarray:
        """Give a mask of the offers that a source, or the machine as one, could stand behind."""
        has_score = ~np.isnan(self.offers["score"])
        return has_score if source == POOLED else has_score & (self.offers["source"] == source.encode())


def hold_round(
    store: Store, machine: Machine, batch: ProjectBatch, scope: Scope, *, may_prepare: bool
) -> Round:
    """Answer the rows of a scope. All is worked out aside, so that people need not wait for it."""
    target = machine.settings.target
    with store.connected() as db:
        with db.reading():
            since, sources = decisions.last(db), machine.sources(db, batch)
            _stage_offers(db, sources, batch, scope)
            offers, warnings = proposals.staged(db), _drift(db, machine, sources, scope)
            plan_for = partial(_plan_audits, db, offers, machine.settings.seed, batch, scope, bool(warnings))
            plan, forecast = plan_for(target), tuple[int, ...]()
            if scope.is_whole and not _earlier_looks(db, batch, POOLED, scope):
                targets = (replace(target, measure=measure) for measure in (PRECISION, ACCURACY))
                forecast = tuple((plan if each == target else plan_for(each)).work for each in targets)
            rng = np.random.default_rng([machine.settings.seed, len(offers)])
            if may_prepare and scope.is_whole and not _has_pooled_audit(db, batch, scope):
                plan = _prepare(db, offers, machine, batch, sources, rng) or plan
            picked = _picked(db, offers, plan.open_texts, machine) if plan.asked is None else plan.asked
            priorities = _priorities(plan, picked, rng)
        with db.writing():
            is_promised = bool((plan.bases == _BASES.index(PROMISED)).any())
            round = Round(
                *(0, batch.id, scope.is_whole, target),
                *(machine.revisions.version, machine.model_number, machine.rule_set),
                promise=str(machine.promise) if is_promised else "",
                drift=warnings,
                purpose=plan.purpose,
                asked=0 if plan.asked is None else len(plan.asked),
                forecast=forecast,
            )
            closing = [each for each in audits.all_audits(db, batch.id) if each.id in scope.closing]
            number = audits.add_round(db, round, closing)
            numbers = [
                audits.add_audit(db, number, source, len(_earlier_looks(db, batch, source, scope)), first)
                for source, first in plan.first_steps.items()
            ]
            proposals.store_staged(db, number, since, machine.model_number, _fates(plan, numbers, priorities))
            answers.refresh_batch(db, batch.id)
    return replace(round, id=number)


def _prepare(
    db: Database,
    offers: np.ndarray,
    machine: Machine,
    batch: ProjectBatch,
    sources: Sequence[AnswerSource],
    rng: np.random.Generator,
) -> _Plan | None:
    """Plan a trial or a lesson, if one should come before the audit."""
    target, batch_rows = machine.settings.target, answers.size(db, batch.id)
    n_checked = next((each.n_checked for each in sources if isinstance(each, OpinionSource)), 0)
    purpose, asked = TRIAL, preparing.trial(offers, n_checked, rng)
    if not len(asked):
        n_examples = machine.training.rows if machine.training else 0
        if not (preparing.pending(db, batch.id) or preparing.starts_from_nothing(offers, n_examples)):
            return None
        hopeless = preparing.beyond_hope(offers, target, batch_rows)
        if not (size := preparing.lesson_size(len(hopeless), n_examples, batch_rows)):
            return None
        # A model that has seen no example knows too little to pick, and a random lesson is hard to beat.
        picked = _picked(db, offers, hopeless, machine) if n_examples else hopeless[:0]
        others = rng.permutation(np.setdiff1d(hopeless, picked))
        purpose, asked = LESSON, np.concatenate([picked, others])[:size]
    plan = _Plan(offers, purpose=purpose, asked=asked)
    is_likely = offers["score"] >= target.level
    plan.bases[:] = np.where(is_likely, _BASES.index(PROVISIONAL), _BASES.index(DEFERRED))
    plan.bases[np.isin(offers["key"], offers["key"][asked])] = 0
    return plan


def _stage_offers(db: Database, sources: Sequence[AnswerSource], batch: ProjectBatch, scope: Scope) -> None:
    proposals.start_staging(db)
    with progress(f"Answering {batch.name}", proposals.scope_size(db, scope)) as advance:
        for rows in proposals.rows_in(db, scope):
            proposals.stage(db, rows, ask(sources, rows))
            advance(len(rows))


def _drift(db: Database, machine: Machine, sources: Sequence[AnswerSource], scope: Scope) -> tuple[str, ...]:
    """Compare the rows with those that the model's promise was measured on. A part has its batch's drift."""
    earlier = audits.rounds(db, scope.batch)
    if earlier and not scope.is_whole and earlier[-1].drift:
        return earlier[-1].drift
    model = next((each for each in sources if isinstance(each, ModelSource)), None)
    if model is None or machine.model is None or (earlier and not scope.is_whole and scope.closing):
        return ()
    return tuple(machine.model.drift(model.profile, least_rows=_LEAST_FOR_DRIFT))


def _earlier_looks(db: Database, batch: ProjectBatch, source: str, scope: Scope) -> list[Audit]:
    """Give the audits of a source that have spent some of the batch's risk, or still may."""
    return [
        each
        for each in audits.all_audits(db, batch.id)
        if (source == each.source or POOLED in (source, each.source))
        and (not (each.is_closed or each.id in scope.closing) or audits.was_seen(db, each))
    ]


def _kept_audits(db: Database, batch: ProjectBatch, scope: Scope) -> list[Audit]:
    return [
        each for each in audits.all_audits(db, batch.id) if not (each.is_closed or each.id in scope.closing)
    ]


def _has_pooled_audit(db: Database, batch: ProjectBatch, scope: Scope) -> bool:
    return any(each.source == POOLED for each in _kept_audits(db, batch, scope))


def _plan_audits(
    db: Database,
    offers: np.ndarray,
    seed: int,
    batch: ProjectBatch,
    scope: Scope,
    has_drifted: bool,
    target: Target,
) -> _Plan:
    """Under a target of precision each source is audited alone, so that none lends another its allowance."""
    plan = _Plan(offers)
    sources = [each.decode() for each in np.unique(plan.offers["source"]) if each]
    is_pooled = target.measure == ACCURACY
    live = _kept_audits(db, batch, scope)
    if _has_pooled_audit(db, batch, scope):
        return plan  # that audit has the whole batch's allowance, so all other rows are for people
    for judged in [POOLED] if is_pooled else sources:
        own, earlier = plan.of(judged), _earlier_looks(db, batch, judged, scope)
        scores = _tempered(db, plan.offers["score"], earlier)
        bases = np.zeros(len(plan.offers), int)
        for source in sources if is_pooled else [judged]:
            if source == MODEL and not (earlier or has_drifted):  # the promise assumes rows like earlier ones
                basis, taken, is_few = PROMISED, plan.of(source) & plan.offers["is_promised"], False
            elif source in (MATCH, RULE) and not _is_discredited(db, source, earlier, target.level):
                is_few = len(np.unique(plan.offers["key"][plan.of(source)])) <= _FEW and not earlier
                basis, taken = UNAUDITED, plan.of(source) & (is_few | (scores >= target.level))
            else:
                continue
            if is_few or taken.sum() <= _MOST_UNAUDITED:
                bases[taken] = _BASES.index(basis)
        budget = None
        if is_pooled:  # earlier certificates of precision may each have used up their share
            kept = sum(unseen for each in live for _, unseen, _ in audits.progress(db, each))
            budget = (1 - target.level) * (answers.size(db, batch.id) - kept)
        claim = Claim(target.level, risk_of_look(target.confidence_level, len(earlier)), budget)
        rng = np.random.default_rng([seed, abs(hashed(f"{batch.name}\n{judged}")), len(earlier)])
        audit = plan_audit(scores[own], plan.offers["key"][own], claim, rng, must_repay=bool(bases.any()))
        if audit is None:
            plan.bases[own] = bases[own]
        else:
            plan.audits[own] = np.where(audit.steps >= 0, len(plan.first_steps), -1)
            plan.steps[own], plan.drawn[own] = audit.steps, audit.drawn
            plan.first_steps[judged] = audit.first_step
            plan.spared += audit.spared
    return plan


def _tempered(db: Database, scores: np.ndarray, earlier: Sequence[Audit]) -> np.ndarray:
    """Lower the scores by as much as the last audit found them too high."""
    coded = [
        each for audit in earlier[-1:] for each in audits.sample(db, audit) if each.finding != Finding.PENDING
    ]
    if not coded:
        return scores
    right = np.array([not each.finding.is_error for each in coded])
    return lowered(scores, optimism(np.array([each.score for each in coded]), right))


def _is_discredited(db: Database, source: str, earlier: Sequence[Audit], level: float) -> bool:
    """Tell whether people have found more errors in a source's samples than the target allows."""
    findings = [
        each.finding
        for audit in earlier
        for each in audits.sample(db, audit)
        if each.source == source and each.finding != Finding.PENDING
    ]
    return sum(each.is_error for each in findings) > (1 - level) * len(findings)


def _picked(db: Database, offers: np.ndarray, among: np.ndarray, machine: Machine) -> np.ndarray:
    """Give those of some places that the next model would learn most from, best first."""
    places = among[:_PICKED_FROM]
    if machine.model is None or not len(places):
        return places[:0]
    inputs = proposals.inputs_of(db, offers["row"][places].tolist())
    batch = machine.model.read(as_table(machine.model.schema, inputs))
    return places[pick(machine.model, batch, _PICKED, machine.threads)]


def _priorities(plan: _Plan, picked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The audit comes first, shuffled among as many picked rows. Then come the least sure."""
    priorities = _PICKED + 1 + np.nan_to_num(plan.offers["score"])
    priorities[picked] = np.arange(len(picked)) / max(min(plan.drawn.sum(), len(picked)), 1)
    priorities[plan.drawn] = rng.random(plan.drawn.sum())
    order = np.argsort(priorities, kind="stable")
    is_copy = np.ones(len(priorities), bool)
    is_copy[order[np.unique(plan.offers["key"][order], return_index=True)[1]]] = False
    return np.where(is_copy, priorities + _COPIES_WAIT, priorities)


def _fates(plan: _Plan, audit_numbers: Sequence[int], priorities: np.ndarray) -> Iterator[tuple]:
    """Yield each row with its basis, audit, step, draw, sampling and priority."""
    keys, numbers = plan.offers["key"], [*audit_numbers, None]
    sampled = np.isin(keys, keys[plan.drawn]) & (plan.audits >= 0)
    if plan.purpose == TRIAL:
        sampled = plan.bases == 0
    columns = plan.offers["row"], plan.bases, plan.audits, plan.steps, plan.drawn, sampled, priorities
    for start in range(0, len(keys), CHUNK):
        for row, basis, audit, step, *rest in zip(
            *(x[start : start + CHUNK].tolist() for x in columns), strict=True
        ):
            yield row, _BASES[basis], numbers[audit], None if audit < 0 else step, *rest
