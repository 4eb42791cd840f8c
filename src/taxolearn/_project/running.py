"""Doing whatever is due. Each step is saved whole, so that a run that was stopped can be run again."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby

from taxolearn._opinions.questions import Adviser
from taxolearn._project import certificates, models, preparing
from taxolearn._project.consulting import ask_adviser, budget_left
from taxolearn._project.facts import (
    LESSON,
    MATCH,
    MODEL,
    POOLED,
    RULE,
    TRIAL,
    Audit,
    Offer,
    ProjectBatch,
    Round,
)
from taxolearn._project.machine import Machine
from taxolearn._project.recoding import recode
from taxolearn._project.rounds import hold_round
from taxolearn._project.sources.model import ModelSource
from taxolearn._project.sources.rules import Rules
from taxolearn._project.store import answers, audits, batches, decisions, opinions, proposals, summaries
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._project.store.proposals import Scope

_WORTH_ANOTHER_TRY = 200  # open rows, for which a newer model answers a batch again
_WORTH_STARTING_OVER = 0.1  # new rows, as a share of a batch whose audit nobody has begun


def run(
    store: Store,
    threads: int,
    *,
    model: int | None = None,
    redo: str | None = None,
    adviser: Adviser | None = None,
) -> Iterator[str]:
    """Judge audits, train, and answer batches. Yield what was done. The caller holds `store.alone`."""
    with store.reading() as db:
        redone, all_batches = None if redo is None else batches.find_batch(db, redo), batches.all_batches(db)
    if model is not None:
        models.use_model(store, model)
        yield f"Model {model} is in use."
    for batch in all_batches:
        yield from _judge(store, batch)
    with store.reading() as db:
        batch_waits = redone is not None or any(_waits(db, batch) for batch in all_batches)
        is_due = model is None and models.is_training_due(store, db, batch_waits=batch_waits)
        lessons = models.Lessons.read(db) if is_due else None
    if lessons and (trained := models.learn(store, lessons, threads)):
        yield trained
    with store.reading() as db:
        machine = Machine.of(store, db, threads, adviser)
    for batch in all_batches:
        is_redone = batch == redone
        while answered := list(_answer(store, machine, batch, is_redone=is_redone)):
            yield from answered
            # A round takes rows out of the audits that it leaves open, which can change their verdicts.
            yield from _judge(store, batch)
            with store.reading() as db:
                if not any(map(has_failed, audits.all_audits(db, batch.id))):
                    break
            is_redone = False
    _suggest_again(store, machine)
    if moved := recode(store, machine):
        yield f"The model gave {moved:,} rows of split categories their new code."
    if lessons:
        models.refresh_suspects(store, lessons, threads)


def _judge(store: Store, batch: ProjectBatch) -> list[str]:
    with store.writing() as db:
        news = [certificates.judge(db, each, batch.name) for each in audits.all_audits(db, batch.id)]
    return list(filter(None, news))


def _answer(store: Store, machine: Machine, batch: ProjectBatch, *, is_redone: bool) -> Iterator[str]:
    """Get the second opinions that a batch lacks, and hold a round if one is due."""
    with store.reading() as db:
        scope = _scope(db, batch, machine, is_redone=is_redone)
        unadvised = _scope_to_ask(db, batch, machine, scope)
    if unadvised and (news := ask_adviser(store, machine, batch, unadvised)):
        yield news
        with store.reading() as db:
            scope = _scope(db, batch, machine, is_redone=is_redone)
    if scope:
        round = hold_round(store, machine, batch, scope, may_prepare=not is_redone)
        yield f"Answered the batch {batch.name!r}."
        if round.forecast:
            yield _forecast(round)


def _forecast(round: Round) -> str:
    (precision, accuracy), level = round.forecast, f"{round.target.level:g}"
    premise = {TRIAL: "If the second opinion is as good as it says", LESSON: "With no better model than this"}
    return (
        f"{premise.get(round.purpose, 'With the audit')}, people are likely to code {precision:,} more texts "
        f"for --precision {level}, or {accuracy:,} for --accuracy {level}, the weaker promise."
    )


def _scope_to_ask(db: Database, batch: ProjectBatch, machine: Machine, scope: Scope | None) -> Scope | None:
    """Give the rows that are about to be answered, and open ones that an earlier run could not ask about."""
    if machine.adviser is None or budget_left(db, machine, batch) == 0:
        return None
    if scope and scope.is_whole:
        return scope
    if not opinions.lacks_replies(db, machine.adviser.name, batch.id, machine.settings.target.level):
        return scope
    begun = [
        x
        for x in audits.all_audits(db, batch.id)
        if not (x.is_closed or has_failed(x)) and audits.was_seen(db, x)
    ]
    if any(each.source == POOLED for each in begun):
        return None  # that audit has the whole batch's allowance
    return Scope(batch.id, True, [each.id for each in begun])


def _waits(db: Database, batch: ProjectBatch) -> bool:
    return bool(proposals.scope_size(db, Scope(batch.id))) or any(
        map(has_failed, audits.all_audits(db, batch.id))
    )


def has_failed(audit: Audit) -> bool:
    """Tell whether an audit has failed for good, and its rows are yet to be answered again."""
    verdict = audit.verdict
    return not audit.is_closed and verdict is not None and verdict.step is None and not verdict.asks_rulings


def _scope(db: Database, batch: ProjectBatch, machine: Machine, *, is_redone: bool) -> Scope | None:
    """Choose the rows to answer. Only a redo touches those that are certified."""
    rounds = audits.rounds(db, batch.id)
    live = [each for each in audits.all_audits(db, batch.id) if not each.is_closed]
    failed = [each for each in live if has_failed(each)]
    unbegun = [each for each in live if not audits.was_seen(db, each)]

    def whole(closing: list[Audit]) -> Scope:
        return Scope(
            batch.id, True, [x.id for x in live if x not in closing], sorted({x.id for x in closing})
        )

    if not rounds:
        scope = whole([])
    elif is_redone and not _is_fresh(db, rounds[-1], machine):
        scope = whole(live)
    elif rounds[-1].target != machine.settings.target:
        scope = whole([each for each in live if each.verdict is None or each.verdict.step is None])
    elif opinions.came_after(db, rounds[-1]):
        scope = whole(failed + unbegun)
    elif rounds[-1].purpose:
        is_outdated = (rounds[-1].taxonomy, rounds[-1].rule_set) != (
            machine.revisions.version,
            machine.rule_set,
        )
        if not (is_outdated or preparing.is_done(db, rounds[-1]) or _waits(db, batch)):
            return None
        scope = whole(failed + unbegun)
    else:
        ruled = _ruled_otherwise(db, batch, machine) if rounds[-1].rule_set != machine.rule_set else []
        if _should_start_over(db, rounds[-1], machine, live, unbegun, are_rules_new=bool(ruled)):
            scope = whole(failed + unbegun)
        else:
            scope = Scope(batch.id, closing=[each.id for each in failed])
        scope = replace(scope, also=ruled)
    return scope if scope.closing or proposals.scope_size(db, scope) else None


def _is_fresh(db: Database, round: Round, machine: Machine) -> bool:
    """Tell whether a round answered its whole batch just as one would now, so that a redo is needless."""
    now = machine.settings.target, machine.revisions.version, machine.model_number, machine.rule_set
    return (
        (round.target, round.taxonomy, round.model, round.rule_set) == now
        and round.is_whole
        and not round.purpose
        and proposals.since_of(db, round) == decisions.last(db)
        and all(each.is_closed or each.round == round for each in audits.all_audits(db, round.batch))
        and not proposals.scope_size(db, Scope(round.batch))
    )


def _should_start_over(
    db: Database,
    last: Round,
    machine: Machine,
    live: list[Audit],
    unbegun: list[Audit],
    *,
    are_rules_new: bool,
) -> bool:
    """A newer model never overrules an audit, and is not worth new answers for a few open rows."""
    counts = summaries.counts(db, last.batch)
    due, rows = sum(each.rows for each in counts if each.is_due), sum(each.rows for each in counts)
    if due > _WORTH_STARTING_OVER * rows and len(unbegun) == len(live):
        return True
    if unbegun and (are_rules_new or last.taxonomy != machine.revisions.version):
        return len(unbegun) == len(live)
    whole = next((each for each in reversed(audits.rounds(db, last.batch)) if each.is_whole), last)
    if whole.model == machine.model_number or any(each.source in (MODEL, POOLED) for each in live):
        return False
    open_rows = sum(each.rows for each in counts if each.source is None)
    return open_rows >= _WORTH_ANOTHER_TRY or (open_rows > 0 and all(each.source != MODEL for each in counts))


def _ruled_otherwise(db: Database, batch: ProjectBatch, machine: Machine) -> list[int]:
    """Give the rows on which the rules in force have another effect than those of their round had."""
    rules, changed = Rules(machine.rules, batch), []
    for row, old, version in proposals.changeable(db, batch.id):
        if old.source == MATCH or (old.is_held and old.origin is None):  # people's word comes before any rule
            continue
        (new,) = rules.offer([row], [Offer()])
        labels = (
            machine.revisions.moved(old.labels, version)
            if old.source == RULE and old.labels is not None
            else None
        )
        branch = tuple(sorted(machine.revisions.candidates(old.branch or (), version))) or None
        if (labels, bool(old.is_held), branch) != (new.labels, new.is_held, new.branch):
            changed.append(row.number)
    return changed


def _suggest_again(store: Store, machine: Machine) -> None:
    """Give queued rows the suggestions of the model in use, though their batch's answers stay fixed."""
    if machine.model is None or machine.training is None:
        return
    source = ModelSource(machine.model, machine.threads)
    with store.connected() as db:
        with db.reading():
            proposals.start_staging(db)
            by_number = {each.id: each for each in batches.all_batches(db)}
            opinion_source = cache(lambda number: machine.opinion_source(db, by_number[number]))
            for chunk in proposals.with_old_suggestions(db, machine.training.id):
                rows = [row for row, _, _ in chunk]
                branches = (
                    machine.revisions.candidates(branch or (), version) for _, branch, version in chunk
                )
                offers = source.offer(rows, [Offer(branch=tuple(x) or None) for x in branches])
                for number, group in groupby(zip(rows, offers, strict=True), lambda pair: pair[0].batch):
                    own, offered = zip(*group, strict=True)
                    opinion = opinion_source(number)
                    proposals.stage(db, own, opinion.offer(own, offered) if opinion else offered)
        with db.writing():
            proposals.store_suggestions(db, machine.training.id)


def void_answers_of(db: Database, dropped: list[int]) -> None:
    """Take back the answers of models that learned from a removed batch, unless an audit has begun."""
    for batch in batches.all_batches(db):
        rounds = audits.rounds(db, batch.id)
        latest_whole = max((each.id for each in rounds if each.is_whole), default=0)
        if any(each.model in dropped for each in rounds if each.id >= latest_whole):
            live = [each for each in audits.all_audits(db, batch.id) if not each.is_closed]
            empty = replace(
                rounds[-1], is_whole=True, model=None, promise="", drift=(), purpose="", forecast=()
            )
            audits.add_round(db, empty, [each for each in live if not audits.was_seen(db, each)])
            answers.refresh_batch(db, batch.id)
