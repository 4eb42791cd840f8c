"""A round fixes the machine's answers for some of a batch's rows, and draws their audits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from taxolearn._project.drift import Profile, drift
from taxolearn._project.facts import (
    ACCURACY,
    MATCH,
    MODEL,
    POOLED,
    PROMISED,
    RULE,
    UNAUDITED,
    Audit,
    Batch,
    Finding,
    Round,
    as_table,
    hashed,
)
from taxolearn._project.machine import Machine, ask
from taxolearn._project.sources import Source
from taxolearn._project.sources.model import ModelSource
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
_BASES = (None, PROMISED, UNAUDITED)


@dataclass
class _Plan:
    """What becomes of each staged offer."""

    offers: np.ndarray
    first_steps: dict[str, int] = field(default_factory=dict)  # of each audit, by its source

    def __post_init__(self) -> None:
        self.audits = np.full(len(self.offers), -1)  # places in `first_steps`
        self.steps = np.full(len(self.offers), -1)
        self.drawn = np.zeros(len(self.offers), bool)
        self.bases = np.zeros(len(self.offers), int)  # places in _BASES

    def of(self, source: str) -> np.ndarray:
        """Give a mask of the offers that a source, or the machine as one, could stand behind."""
        has_score = ~np.isnan(self.offers["score"])
        return has_score if source == POOLED else has_score & (self.offers["source"] == source.encode())


def hold_round(store: Store, machine: Machine, batch: Batch, scope: Scope) -> None:
    """Answer the rows of a scope. All is worked out aside, so that people need not wait for it."""
    with store.connected() as db:
        with db.reading():
            since, sources = decisions.last(db), machine.sources(db, batch)
            _stage_offers(db, sources, batch, scope)
            warnings = _drift(db, machine, sources, scope)
            plan = _Plan(proposals.staged(db))
            _decide_fates(db, plan, machine, batch, scope, has_drifted=bool(warnings))
            rng = np.random.default_rng([machine.settings.seed, len(plan.offers)])
            priorities = _priorities(plan, _picked(db, plan, machine), rng)
        with db.writing():
            is_promised = bool((plan.bases == _BASES.index(PROMISED)).any())
            facts = machine.settings.target, machine.revisions.version, machine.model_number, machine.rule_set
            round = Round(
                0, batch.id, scope.is_whole, *facts, str(machine.promise) if is_promised else "", warnings
            )
            closing = [each for each in audits.all_audits(db, batch.id) if each.id in scope.closing]
            number = audits.add_round(db, round, closing)
            numbers = [
                audits.add_audit(db, number, source, len(_earlier_looks(db, batch, source, scope)), first)
                for source, first in plan.first_steps.items()
            ]
            proposals.store_staged(db, number, since, machine.model_number, _fates(plan, numbers, priorities))
            answers.refresh_batch(db, batch.id)


def _stage_offers(db: Database, sources: Sequence[Source], batch: Batch, scope: Scope) -> None:
    proposals.start_staging(db)
    with progress(f"Answering {batch.name}", proposals.scope_size(db, scope)) as advance:
        for rows in proposals.rows_in(db, scope):
            proposals.stage(db, rows, ask(sources, rows))
            advance(len(rows))


def _drift(db: Database, machine: Machine, sources: Sequence[Source], scope: Scope) -> tuple[str, ...]:
    """Compare the rows with those that the model's promise was measured on. A part has its batch's drift."""
    earlier = audits.rounds(db, scope.batch)
    if earlier and not scope.is_whole and earlier[-1].drift:
        return earlier[-1].drift
    model = next((each for each in sources if isinstance(each, ModelSource)), None)
    if model is None or machine.training is None or (earlier and not scope.is_whole and scope.closing):
        return ()
    return tuple(drift(model.profile, Profile.read(machine.training.profile), machine.revisions.taxonomy()))


def _earlier_looks(db: Database, batch: Batch, source: str, scope: Scope) -> list[Audit]:
    """Give the audits of a source that have spent some of the batch's risk, or still may."""
    return [
        each
        for each in audits.all_audits(db, batch.id)
        if (source == each.source or POOLED in (source, each.source))
        and (not (each.is_closed or each.id in scope.closing) or audits.was_seen(db, each))
    ]


def _decide_fates(
    db: Database, plan: _Plan, machine: Machine, batch: Batch, scope: Scope, *, has_drifted: bool
) -> None:
    """Under a target of precision each source is audited alone, so that none lends another its allowance."""
    target = machine.settings.target
    sources = [each.decode() for each in np.unique(plan.offers["source"]) if each]
    is_pooled = target.measure == ACCURACY
    live = [
        each for each in audits.all_audits(db, batch.id) if not (each.is_closed or each.id in scope.closing)
    ]
    if any(each.source == POOLED for each in live):
        return  # that audit has the whole batch's allowance, so all other rows are for people
    for judged in [POOLED] if is_pooled else sources:
        own, earlier = plan.of(judged), _earlier_looks(db, batch, judged, scope)
        scores = _tempered(db, plan.offers["score"], earlier)
        bases = np.zeros(len(plan.offers), int)
        for source in sources if is_pooled else [judged]:
            if source == MODEL and not (earlier or has_drifted):  # the promise assumes rows like earlier ones
                bases[plan.of(source) & plan.offers["is_promised"]] = _BASES.index(PROMISED)
            elif source in (MATCH, RULE) and not _is_discredited(db, source, earlier, target.level):
                is_few = len(np.unique(plan.offers["key"][plan.of(source)])) <= _FEW and not earlier
                bases[plan.of(source) & (is_few | (scores >= target.level))] = _BASES.index(UNAUDITED)
        budget = None
        if is_pooled:  # earlier certificates of precision may each have used up their share
            kept = sum(unseen for each in live for _, unseen, _ in audits.progress(db, each))
            budget = (1 - target.level) * (answers.size(db, batch.id) - kept)
        claim = Claim(target.level, risk_of_look(target.confidence_level, len(earlier)), budget)
        rng = np.random.default_rng(
            [machine.settings.seed, abs(hashed(f"{batch.name}\n{judged}")), len(earlier)]
        )
        audit = plan_audit(scores[own], plan.offers["key"][own], claim, rng, must_repay=bool(bases.any()))
        if audit is None:
            plan.bases[own] = bases[own]
        else:
            plan.audits[own] = np.where(audit.steps >= 0, len(plan.first_steps), -1)
            plan.steps[own], plan.drawn[own] = audit.steps, audit.drawn
            plan.first_steps[judged] = audit.first_step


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


def _picked(db: Database, plan: _Plan, machine: Machine) -> np.ndarray:
    """Give the places of the open offers that the next model would learn most from, best first."""
    places = np.flatnonzero((plan.audits < 0) & (plan.bases == 0))
    places = places[np.unique(plan.offers["key"][places], return_index=True)[1][:_PICKED_FROM]]
    if machine.model is None or not len(places):
        return places[:0]
    inputs = proposals.inputs_of(db, plan.offers["row"][places].tolist())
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
    columns = plan.offers["row"], plan.bases, plan.audits, plan.steps, plan.drawn, sampled, priorities
    for start in range(0, len(keys), CHUNK):
        for row, basis, audit, step, *rest in zip(
            *(x[start : start + CHUNK].tolist() for x in columns), strict=True
        ):
            yield row, _BASES[basis], numbers[audit], None if audit < 0 else step, *rest
