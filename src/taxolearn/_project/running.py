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
from taxolearn._runtime.errors import counted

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
    """Judge audits, train and answer batches, and yield a sentence on each thing done.

    The caller holds `store.exclusive`.
    """
    with store.reading() as db:
        redone, all_batches = None if redo is None else batches.find_batch(db, redo), batches.all_batches(db)
    if model is not None:
        models.use_model(store, model)
        yield f"Model {model} is in use."
    for batch in all_batches:
        yield from _judge(store, batch)
    with store.reading() as db:
        batch_waits = redone is not None or any(_waits_for_answers(db, batch) for batch in all_batches)
        is_due = model is None and models.is_training_due(store, db, batch_waits=batch_waits)
        training_set = models.TrainingSet.read(db) if is_due else None
    if training_set and (trained := models.learn(store, training_set, threads)):
        yield trained
    with store.reading() as db:
        machine = Machine.load(store, db, threads, adviser)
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
    if training_set:
        models.refresh_suspects(store, training_set, threads)


def _judge(store: Store, batch: ProjectBatch) -> list[str]:
    """Judge each finished audit of a batch, and return a sentence on each new verdict."""
    with store.writing() as db:
        news = [certificates.judge(db, each, batch.name) for each in audits.all_audits(db, batch.id)]
    return list(filter(None, news))


def _answer(store: Store, machine: Machine, batch: ProjectBatch, *, is_redone: bool) -> Iterator[str]:
    """Get the second opinions that a batch lacks, hold a round if one is due, and yield what was done."""
    with store.reading() as db:
        scope = _choose_scope(db, batch, machine, is_redone=is_redone)
        unadvised = _scope_to_ask(db, batch, machine, scope)
    if unadvised and (news := ask_adviser(store, machine, batch, unadvised)):
        yield news
        with store.reading() as db:
            scope = _choose_scope(db, batch, machine, is_redone=is_redone)
    if scope:
        round = hold_round(store, machine, batch, scope, may_prepare=not is_redone)
        yield f"Answered the batch {batch.name!r}."
        if round.forecast:
            yield _forecast(round)


def _forecast(round: Round) -> str:
    """Say in a sentence how many texts people are likely to code under each kind of target."""
    (precision, accuracy), level = round.forecast, f"{round.target.level:g}"
    premise = {TRIAL: "If the second opinion is as good as it says", LESSON: "With no better model than this"}
    return (
        f"{premise.get(round.purpose, 'With any audit')}, people are likely to code "
        f"{counted(precision, 'more text')} for --precision {level}, or {accuracy:,} for --accuracy "
        f"{level}, the weaker promise."
    )


def _scope_to_ask(db: Database, batch: ProjectBatch, machine: Machine, scope: Scope | None) -> Scope | None:
    """Return the rows to ask the adviser about, or None.

    They are those about to be answered, and open ones that an earlier run could not ask about.
    """
    if machine.adviser is None or budget_left(db, machine, batch) == 0:
        return None
    if scope and scope.is_whole:
        return scope
    if not opinions.lacks_replies(db, machine.adviser.name, batch.id, machine.settings.target.level):
        return scope
    live = [each for each in audits.all_audits(db, batch.id) if not (each.is_closed or has_failed(each))]
    begun = [each for each in live if audits.was_seen(db, each)]
    if any(each.source == POOLED for each in begun):
        return None  # that audit has the whole batch's allowance
    return Scope(batch.id, is_whole=True, kept=[each.id for each in begun])


def _waits_for_answers(db: Database, batch: ProjectBatch) -> bool:
    """Tell whether a batch waits for answers: it has rows that are due, or an audit that has failed."""
    if proposals.scope_size(db, Scope(batch.id)):
        return True
    return any(map(has_failed, audits.all_audits(db, batch.id)))


def has_failed(audit: Audit) -> bool:
    """Tell whether an audit has failed for good, and its rows are yet to be answered again."""
    verdict = audit.verdict
    return not audit.is_closed and verdict is not None and verdict.step is None and not verdict.asks_rulings


def _choose_scope(db: Database, batch: ProjectBatch, machine: Machine, *, is_redone: bool) -> Scope | None:
    """Choose the rows of a batch that this run answers; None if there are none.

    Only a redo touches those that are certified.
    """
    rounds = audits.rounds(db, batch.id)
    live = [each for each in audits.all_audits(db, batch.id) if not each.is_closed]
    failed = [each for each in live if has_failed(each)]
    unstarted = [each for each in live if not audits.was_seen(db, each)]

    def whole(closing: list[Audit]) -> Scope:
        """Return the scope of the whole batch, but for the rows of open audits other than those `closing`."""
        kept = [each.id for each in live if each not in closing]
        return Scope(batch.id, is_whole=True, kept=kept, closing=sorted({each.id for each in closing}))

    if not rounds:
        scope = whole([])
    elif is_redone and not _is_fresh(db, rounds[-1], machine):
        scope = whole(live)
    elif rounds[-1].target != machine.settings.target:
        scope = whole([each for each in live if each.verdict is None or each.verdict.step is None])
    elif opinions.came_after(db, rounds[-1]):
        scope = whole(failed + unstarted)
    elif rounds[-1].purpose:
        last = rounds[-1]
        is_outdated = last.taxonomy != machine.revisions.version or last.rule_set != machine.rule_set
        if not (is_outdated or preparing.is_done(db, rounds[-1]) or _waits_for_answers(db, batch)):
            return None
        scope = whole(failed + unstarted)
    else:
        ruled = _changed_by_rules(db, batch, machine) if rounds[-1].rule_set != machine.rule_set else []
        if _should_start_over(db, rounds[-1], machine, live, unstarted, are_rules_new=bool(ruled)):
            scope = whole(failed + unstarted)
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
    unstarted: list[Audit],
    *,
    are_rules_new: bool,
) -> bool:
    """Tell whether to answer the whole batch again, and not just its new and changed rows.

    A newer model never overrules an audit, and is not worth new answers for a few open rows.
    """
    counts = summaries.counts(db, last.batch)
    due, rows = sum(each.rows for each in counts if each.is_due), sum(each.rows for each in counts)
    if due > _WORTH_STARTING_OVER * rows and len(unstarted) == len(live):
        return True
    if unstarted and (are_rules_new or last.taxonomy != machine.revisions.version):
        return len(unstarted) == len(live)
    whole = next((each for each in reversed(audits.rounds(db, last.batch)) if each.is_whole), last)
    if whole.model == machine.model_number or any(each.source in (MODEL, POOLED) for each in live):
        return False
    open_rows = sum(each.rows for each in counts if each.source is None)
    return open_rows >= _WORTH_ANOTHER_TRY or (open_rows > 0 and all(each.source != MODEL for each in counts))


def _changed_by_rules(db: Database, batch: ProjectBatch, machine: Machine) -> list[int]:
    """Return the numbers of a batch's rows that the rules in force treat otherwise than the old did."""
    rules, changed = Rules(machine.rules, batch), []
    for row, old, version in proposals.changeable(db, batch.id):
        if old.source == MATCH or (old.is_held and old.origin is None):  # people's word comes before any rule
            continue
        (new,) = rules.offer([row], [Offer()])
        labels = None
        if old.source == RULE and old.labels is not None:
            labels = machine.revisions.moved(old.labels, version)
        branch = tuple(sorted(machine.revisions.candidates(old.branch or (), version))) or None
        if (labels, bool(old.is_held), branch) != (new.labels, new.is_held, new.branch):
            changed.append(row.number)
    return changed


def _suggest_again(store: Store, machine: Machine) -> None:
    """Update the queued rows' suggestions by the model in use. Their batch's answers stay fixed."""
    if machine.model is None or machine.training is None:
        return
    source = ModelSource(machine.model, machine.threads)
    with store.connected() as db:
        with db.reading():
            proposals.start_staging(db)
            by_number = {each.id: each for each in batches.all_batches(db)}
            opinion_source = cache(lambda number: machine.opinion_source(db, by_number[number]))
            for chunk in proposals.with_old_suggestions(db, machine.training.id):
                rows = [each.row for each in chunk]
                branches = [machine.revisions.candidates(each.branch or (), each.taxonomy) for each in chunk]
                offers = source.offer(rows, [Offer(branch=tuple(branch) or None) for branch in branches])
                for number, group in groupby(zip(rows, offers, strict=True), lambda pair: pair[0].batch):
                    own, offered = zip(*group, strict=True)
                    opinion = opinion_source(number)
                    proposals.stage(db, own, opinion.offer(own, offered) if opinion else offered)
        with db.writing():
            proposals.store_suggestions(db, machine.training.id)


def void_answers_of(db: Database, dropped: list[int]) -> None:
    """Take back the answers that `dropped` models gave, except those whose audit has begun."""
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
