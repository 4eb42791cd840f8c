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
    TOO_FEW_TO_AUDIT,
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
from taxolearn._project.store.proposals import Placement, Scope
from taxolearn._runtime.progress import progress
from taxolearn._trust.audit import Claim, lowered, optimism, plan_audit, risk_of_look
from taxolearn._workflows.curate import pick

_PICKED, _PICKED_FROM = 1000, 10_000  # texts that go first in the queue, and those that they are picked from
_COPIES_WAIT = 10_000  # in the queue. The first copy's decision will answer them
_LEAST_FOR_DRIFT = 8  # new texts
_BASES = (None, PROMISED, UNAUDITED, PROVISIONAL, DEFERRED)  # what `Proposal.basis` may be
_MOST_UNAUDITED = 300  # rows of one source. More pass an audit or go to people


@dataclass
class _Plan:
    """What a round will do with each staged offer: audit it, accept it unaudited, or queue it."""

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
        """The index of one offer for each text that goes to people, whatever the audits show."""
        places = np.flatnonzero((self.audits < 0) & (self.bases == 0))
        return places[np.unique(self.offers["key"][places], return_index=True)[1]]

    @property
    def work(self) -> int:
        """How many texts people are expected to code."""
        return round(len(np.unique(self.offers["key"][self.bases == 0])) - self.spared)

    def of(self, source: str) -> np.ndarray:
        """Return a mask of the scored offers of one source, or of all sources for POOLED."""
        has_score = ~np.isnan(self.offers["score"])
        return has_score if source == POOLED else has_score & (self.offers["source"] == source.encode())


def hold_round(
    store: Store, machine: Machine, batch: ProjectBatch, scope: Scope, *, may_prepare: bool
) -> Round:
    """Answer the rows of a scope, draw their audits, and store all that as a new round.

    It is worked out before the write transaction starts, so that people need not wait. If it `may_prepare`, a
    trial or a lesson can take the audit's place.
    """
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
                preparation = _prepare(db, offers, machine, batch, sources, rng)
                plan = plan if preparation is None else preparation
            picked = (
                _most_informative(db, offers, plan.open_texts, machine) if plan.asked is None else plan.asked
            )
            priorities = _priorities(plan, picked, rng)
        with db.writing():
            is_promised = bool((plan.bases == _BASES.index(PROMISED)).any())
            round = Round(
                id=0,
                batch=batch.id,
                is_whole=scope.is_whole,
                target=target,
                taxonomy=machine.revisions.version,
                model=machine.model_number,
                rule_set=machine.rule_set,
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
            proposals.store_staged(
                db, number, since, machine.model_number, _placements(plan, numbers, priorities)
            )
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
    """Return the plan of a trial or a lesson if one should come before the audit, and otherwise None."""
    target, batch_rows = machine.settings.target, answers.size(db, batch.id)
    n_checked = next((each.n_checked for each in sources if isinstance(each, OpinionSource)), 0)
    purpose, asked = TRIAL, preparing.trial(offers, n_checked, rng)
    if not len(asked):
        n_examples = machine.training.rows if machine.training else 0
        if not (preparing.pending(db, batch.id) or preparing.starts_from_nothing(offers, n_examples)):
            return None
        unlikely = preparing.unlikely_to_pass(offers, target, batch_rows)
        if not (size := preparing.lesson_size(len(unlikely), n_examples, batch_rows)):
            return None
        # A model that has seen no example knows too little to pick, and a random lesson is hard to beat.
        picked = _most_informative(db, offers, unlikely, machine) if n_examples else unlikely[:0]
        others = rng.permutation(np.setdiff1d(unlikely, picked))
        purpose, asked = LESSON, np.concatenate([picked, others])[:size]
    plan = _Plan(offers, purpose=purpose, asked=asked)
    is_likely = offers["score"] >= target.level
    plan.bases[:] = np.where(is_likely, _BASES.index(PROVISIONAL), _BASES.index(DEFERRED))
    plan.bases[np.isin(offers["key"], offers["key"][asked])] = 0
    return plan


def _stage_offers(db: Database, sources: Sequence[AnswerSource], batch: ProjectBatch, scope: Scope) -> None:
    """Ask the sources about each row of a scope, and put their offers into a temporary table."""
    proposals.start_staging(db)
    with progress(f"Answering {batch.name}", proposals.scope_size(db, scope)) as advance:
        for rows in proposals.rows_in(db, scope):
            proposals.stage(db, rows, ask(sources, rows))
            advance(len(rows))


def _drift(db: Database, machine: Machine, sources: Sequence[AnswerSource], scope: Scope) -> tuple[str, ...]:
    """Return warnings on how the new rows differ from those that the model's promise was measured on.

    A round for part of a batch takes over the warnings of the round before.
    """
    earlier = audits.rounds(db, scope.batch)
    if earlier and not scope.is_whole and earlier[-1].drift:
        return earlier[-1].drift
    model = next((each for each in sources if isinstance(each, ModelSource)), None)
    if model is None or machine.model is None or (earlier and not scope.is_whole and scope.closing):
        return ()
    return tuple(machine.model.drift(model.profile, least_rows=_LEAST_FOR_DRIFT))


def _earlier_looks(db: Database, batch: ProjectBatch, source: str, scope: Scope) -> list[Audit]:
    """Return the batch's earlier audits of a source that count against its confidence level.

    Those are the ones that stay open, and the ones whose sample someone has begun to code.
    """
    looks = []
    for audit in audits.all_audits(db, batch.id):
        overlaps = source == audit.source or POOLED in (source, audit.source)
        stays_open = not (audit.is_closed or audit.id in scope.closing)
        if overlaps and (stays_open or audits.was_seen(db, audit)):
            looks.append(audit)
    return looks


def _kept_audits(db: Database, batch: ProjectBatch, scope: Scope) -> list[Audit]:
    """Return a batch's audits that will still be open after a round with this scope."""
    return [
        each for each in audits.all_audits(db, batch.id) if not (each.is_closed or each.id in scope.closing)
    ]


def _has_pooled_audit(db: Database, batch: ProjectBatch, scope: Scope) -> bool:
    """Tell whether an audit of the whole batch's accuracy will still be open after this round."""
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
    """Decide for each offer whether it comes under an audit, counts without one, or goes to people.

    Under a target of precision each source is audited alone, so that none lends another its allowance.
    """
    plan = _Plan(offers)
    sources = [each.decode() for each in np.unique(plan.offers["source"]) if each]
    is_pooled = target.measure == ACCURACY
    live = _kept_audits(db, batch, scope)
    if _has_pooled_audit(db, batch, scope):
        return plan  # that audit has the whole batch's allowance, so all other rows are for people
    for judged in [POOLED] if is_pooled else sources:
        own, earlier = plan.of(judged), _earlier_looks(db, batch, judged, scope)
        scores = _lowered_scores(db, plan.offers["score"], earlier)
        judged_sources = sources if is_pooled else [judged]
        bases = _bases_without_audit(db, plan, judged_sources, scores, earlier, has_drifted, target.level)
        budget = None
        if is_pooled:  # earlier certificates of precision may each have used up their share
            kept = sum(step.unseen for each in live for step in audits.progress(db, each))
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


def _bases_without_audit(
    db: Database,
    plan: _Plan,
    sources: Sequence[str],
    scores: np.ndarray,
    earlier: Sequence[Audit],
    has_drifted: bool,
    level: float,
) -> np.ndarray:
    """Return, as an index in `_BASES`, why each offer of these sources may count if no audit is drawn."""
    bases = np.zeros(len(plan.offers), int)
    for source in sources:
        own = plan.of(source)
        if source == MODEL and not (earlier or has_drifted):  # the promise assumes rows like earlier ones
            basis, taken = PROMISED, own & plan.offers["is_promised"]
        elif source in (MATCH, RULE) and not _is_discredited(db, source, earlier, level):
            if not earlier and len(np.unique(plan.offers["key"][own])) <= TOO_FEW_TO_AUDIT:
                bases[own] = _BASES.index(UNAUDITED)
                continue
            basis, taken = UNAUDITED, own & (scores >= level)
        else:
            continue
        if taken.sum() <= _MOST_UNAUDITED:
            bases[taken] = _BASES.index(basis)
    return bases


def _lowered_scores(db: Database, scores: np.ndarray, earlier: Sequence[Audit]) -> np.ndarray:
    """Return the scores, lowered by as much as the last audit found them too high."""
    if not earlier:
        return scores
    coded = [each for each in audits.sample(db, earlier[-1]) if each.finding != Finding.PENDING]
    if not coded:
        return scores
    right = np.array([not each.finding.is_error for each in coded])
    return lowered(scores, optimism(np.array([each.score for each in coded]), right))


def _is_discredited(db: Database, source: str, earlier: Sequence[Audit], level: float) -> bool:
    """Tell whether people have found more errors in a source's samples than the target allows."""
    findings = []
    for audit in earlier:
        own = (each.finding for each in audits.sample(db, audit) if each.source == source)
        findings += [finding for finding in own if finding != Finding.PENDING]
    return sum(each.is_error for each in findings) > (1 - level) * len(findings)


def _most_informative(db: Database, offers: np.ndarray, among: np.ndarray, machine: Machine) -> np.ndarray:
    """Return those of the offers' indices `among` that the next model would learn most from, best first."""
    places = among[:_PICKED_FROM]
    if machine.model is None or not len(places):
        return places[:0]
    inputs = proposals.inputs_of(db, offers["row"][places].tolist())
    batch = machine.model.read(as_table(machine.model.schema, inputs))
    return places[pick(machine.model, batch, _PICKED, machine.threads)]


def _priorities(plan: _Plan, picked: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return each offer's place in the queue, lowest first.

    The audit's sample comes first, shuffled among as many picked rows. Then come the least sure, and last the
    copies of a text.
    """
    priorities = _PICKED + 1 + np.nan_to_num(plan.offers["score"])
    priorities[picked] = np.arange(len(picked)) / max(min(plan.drawn.sum(), len(picked)), 1)
    priorities[plan.drawn] = rng.random(plan.drawn.sum())
    order = np.argsort(priorities, kind="stable")
    is_copy = np.ones(len(priorities), bool)
    is_copy[order[np.unique(plan.offers["key"][order], return_index=True)[1]]] = False
    return np.where(is_copy, priorities + _COPIES_WAIT, priorities)


def _placements(plan: _Plan, audit_numbers: Sequence[int], priorities: np.ndarray) -> Iterator[Placement]:
    """Yield what the plan does with each row, in the form in which it is stored."""
    keys, numbers = plan.offers["key"], [*audit_numbers, None]
    sampled = np.isin(keys, keys[plan.drawn]) & (plan.audits >= 0)
    if plan.purpose == TRIAL:
        sampled = plan.bases == 0
    columns = plan.offers["row"], plan.bases, plan.audits, plan.steps, plan.drawn, sampled, priorities
    for start in range(0, len(keys), CHUNK):
        chunk = [column[start : start + CHUNK].tolist() for column in columns]
        for row, basis, audit, step, *rest in zip(*chunk, strict=True):
            yield Placement(row, _BASES[basis], numbers[audit], None if audit < 0 else step, *rest)
