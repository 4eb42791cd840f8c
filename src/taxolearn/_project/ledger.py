"""Derives how a row stands from the facts. Nothing else gives a row its label, source or place in the queue.

It reads no store and keeps no state, so the same facts always give the same answer.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from taxolearn._project.facts import (
    ADJUDICATE,
    AUDIT,
    CERTIFIED,
    DEFERRED,
    MATCH,
    MODEL,
    PERSON,
    PROMISED,
    PROVISIONAL,
    RECODE,
    REVIEW,
    RULE,
    RULING,
    UNAUDITED,
    Answer,
    Audit,
    Choices,
    Decision,
    Finding,
    Proposal,
    Reach,
)
from taxolearn._project.revisions import Revisions, single_labels
from taxolearn._project.text_decisions import RowFacts, TextDecisions, Votes
from taxolearn._taxonomy.ids import LabelSet

_RULINGS_FIRST, _SECOND_CODINGS = -1.0, 1.0  # places in the queue; an audit's rows lie between 0 and 1


@dataclass(frozen=True)
class Context:
    """The facts that bear on every row: the taxonomies, the audits, and whether rows are coded twice."""

    revisions: Revisions
    audits: Mapping[int, Audit]
    whole_rounds: Mapping[int, int]  # each batch's latest
    double_codes: bool


class ProposalState(Enum):
    """The present state of a proposal. The values of those that answer their row are what an export says."""

    VOID = "void"  # there is none, or what it rested on is gone
    OPEN = "open"  # it is too unsure
    DEFERRED = DEFERRED  # it waits for a later round
    SAMPLED = "sampled"
    PROVISIONAL = PROVISIONAL
    CERTIFIED = CERTIFIED
    PROMISED = PROMISED
    UNAUDITED = UNAUDITED


_UNANSWERED = (ProposalState.VOID, ProposalState.OPEN, ProposalState.DEFERRED, ProposalState.SAMPLED)


def derive(row: RowFacts, text: TextDecisions, context: Context) -> Answer:
    """Work out a row's label, source, certificate and place in the queue."""
    proposal = row.proposal
    if proposal and proposal.key != row.key:  # it was made for an earlier text of the row
        proposal = None
    state = _proposal_state(proposal, row.batch, text, context) if proposal else ProposalState.VOID
    votes = None
    if text.standing:
        since = proposal.since if proposal else None
        needs_person = state in _UNANSWERED or (proposal is not None and _moved(proposal, context) is None)
        votes = text.on_row(row) or text.on_copies(row, since, needs_person=needs_person)
    if votes:
        answer = _by_people(row, votes, proposal, text, context)
    else:
        answer = _by_machine(row, proposal, state, text, context)
    if row.is_gone:
        answer = Answer(is_settled=True, is_error=answer.is_error)
    if proposal is None:
        return answer._replace(seen=text.last)
    return answer._replace(seen=text.last, proposal=proposal.id, audit=proposal.audit, step=proposal.step)


def _proposal_state(proposal: Proposal, batch: int, text: TextDecisions, context: Context) -> ProposalState:
    """Work out a proposal's state from its round, its audit and the decisions on its text."""
    if proposal.audit is None:
        if proposal.round < context.whole_rounds.get(batch, 0):
            return ProposalState.VOID
        if proposal.is_sampled:  # for an adviser's trial
            return ProposalState.SAMPLED
        state = ProposalState(proposal.basis) if proposal.basis else ProposalState.OPEN
    else:
        audit = context.audits[proposal.audit]
        if audit.is_closed:
            return ProposalState.VOID
        state = _state_in_audit(proposal, audit)
        if state in (ProposalState.SAMPLED, ProposalState.PROVISIONAL) and _moved(proposal, context) is None:
            return ProposalState.VOID  # its code was split before it was vouched for
    if (
        proposal.source == MATCH
        and state != ProposalState.SAMPLED
        and _is_stale(proposal, state, text, context)
    ):
        return ProposalState.VOID
    return state


def _state_in_audit(proposal: Proposal, audit: Audit) -> ProposalState:
    """Return the state of a proposal that is under an audit, by that audit's latest verdict."""
    assert proposal.step is not None
    if proposal.is_sampled:
        return ProposalState.SAMPLED
    if audit.verdict is None:
        return ProposalState.PROVISIONAL
    passed = audit.verdict.step
    return ProposalState.CERTIFIED if passed is not None and proposal.step <= passed else ProposalState.OPEN


def _is_stale(match: Proposal, state: ProposalState, text: TextDecisions, context: Context) -> bool:
    """Tell whether the decision that a match copied was taken back, and no other gives the same labels.

    Removing that decision's batch spares a certified match.
    """
    if match.origin in text.standing_ids or (
        state == ProposalState.CERTIFIED and match.origin not in text.known
    ):
        return False
    assert match.labels is not None
    return not text.match or text.match.meanings != [context.revisions.choices(match.labels, match.taxonomy)]


def _moved(proposal: Proposal, context: Context) -> LabelSet | None:
    """Return a proposal's labels in the taxonomy in force; None if it has none, or one was split."""
    return None if proposal.labels is None else context.revisions.moved(proposal.labels, proposal.taxonomy)


def _by_people(
    row: RowFacts, votes: Votes, proposal: Proposal | None, text: TextDecisions, context: Context
) -> Answer:
    """Derive the answer of a row that people have decided: their label, or a dispute to rule on.

    A labelled row is queued again if it needs a ruling for an audit, or a second coder.
    """
    audit, is_error = None, False
    if proposal and proposal.audit:
        audit = context.audits[proposal.audit]
        is_error = not all(_agrees(proposal, each, context) for each in votes.decisions)
    if len(votes.meanings) > 1:
        people = _people(votes.decisions)
        return Answer(
            sides=_sides(votes),
            reason=ADJUDICATE if len(people) > 1 else REVIEW,
            priority=_RULINGS_FIRST,
            parties=people if len(people) > 1 else None,
            is_settled=True,
            is_error=is_error,
        )
    own = text.on_row(row)
    last = votes.decisions[-1]
    answer = Answer(source=PERSON if own else MATCH, origin=last.id, is_settled=True, is_error=is_error)
    answer = _labelled(answer, votes.meanings[0], row, context)
    if answer.choices is not None:
        return answer
    if proposal and proposal.is_drawn and audit and _asks_rulings(audit):
        checks = text.checks(row.number, row.batch, proposal.since)
        if finding(proposal, checks, context) == Finding.DOUBTED:
            said = {_moved(proposal, context), *(single_labels(text.meaning(each)) for each in checks)}
            return answer._replace(
                sides=tuple(sorted(labels for labels in said if labels is not None)),
                reason=ADJUDICATE,
                priority=_RULINGS_FIRST,
                parties=_people(checks),
            )
    if own and context.double_codes and last.is_doubled and last is text.made[-1]:
        return answer._replace(reason=REVIEW, priority=_SECOND_CODINGS, parties=(last.who,))
    return answer


def _asks_rulings(audit: Audit) -> bool:
    """Tell whether an open audit wants a second person to rule where a coder differed from the machine."""
    return not audit.is_closed and audit.verdict is not None and audit.verdict.asks_rulings


def _people(decisions: Iterable[Decision]) -> tuple[str, ...]:
    """Return the names of those who made some decisions, sorted and each once."""
    return tuple(sorted({each.who for each in decisions}))


def _sides(votes: Votes) -> tuple[LabelSet, ...]:
    """Return the label sets that a ruling must choose between. Each candidate of a split is one."""
    sides = set[LabelSet]()
    for meaning in votes.meanings:
        if (labels := single_labels(meaning)) is not None:
            sides.add(labels)
        else:
            sides.update((code,) for group in meaning for code in group)
    return tuple(sorted(sides))


def _by_machine(
    row: RowFacts, proposal: Proposal | None, state: ProposalState, text: TextDecisions, context: Context
) -> Answer:
    """Derive the answer of a row that no person has decided: a match, the proposal, or none yet."""
    priority = proposal.priority if proposal else 0.0
    if state == ProposalState.SAMPLED:
        return Answer(reason=AUDIT, priority=priority)
    match = text.match if text.standing else None
    is_matched = match is not None and len(match.meanings) == 1
    if match and is_matched and _yields_to_match(proposal, state, match):
        answer = Answer(source=MATCH, origin=match.decisions[-1].id, assurance=PROVISIONAL, is_due=True)
        return _labelled(answer, match.meanings[0], row, context)
    if state in _UNANSWERED:
        # A row that never was in a run waits for one. One that has lost its answer is queued at once.
        was_decided = row.number in text.rows or bool(proposal and text.last)
        is_queued = state == ProposalState.OPEN or (row.has_new_text and proposal is None) or was_decided
        return Answer(
            sides=_sides(match) if match and not is_matched else None,
            reason=REVIEW if is_queued else None,
            priority=priority,
            is_due=state == ProposalState.VOID,
            relies=state == ProposalState.OPEN,
        )
    assert proposal is not None
    assert proposal.labels is not None
    answer = Answer(
        source=proposal.source,
        origin=proposal.origin,
        confidence=None if proposal.source in (MATCH, RULE) else proposal.score,
        assurance=state.value,
        relies=True,
    )
    return _labelled(answer, context.revisions.choices(proposal.labels, proposal.taxonomy), row, context)


def _yields_to_match(proposal: Proposal | None, state: ProposalState, match: Votes) -> bool:
    """Tell whether a match with people's decisions takes the place of a row's proposal.

    It does if the proposal is missing or void. It never replaces another match, or an answer that an audit
    holds. Otherwise it does if its latest decision is newer than the proposal.
    """
    if proposal is None or state == ProposalState.VOID:
        return True
    if state in (ProposalState.PROVISIONAL, ProposalState.CERTIFIED) or proposal.source == MATCH:
        return False
    return match.decisions[-1].id > proposal.since


def _labelled(answer: Answer, choices: Choices, row: RowFacts, context: Context) -> Answer:
    """Return the answer with its labels filled in.

    Labels that were split take a model's choice, or else the row is queued to be recoded.
    """
    if (labels := single_labels(choices)) is not None:
        return answer._replace(labels=labels)
    split = Answer(choices=choices, is_settled=True, is_error=answer.is_error)
    for each in row.recodings:
        if context.revisions.narrowed(each.choices, each.taxonomy) == choices:
            choices = context.revisions.choices(each.labels, each.taxonomy)
            if (labels := single_labels(choices)) is not None:
                return split._replace(
                    labels=labels,
                    source=MODEL,
                    origin=each.model,
                    confidence=each.confidence,
                    assurance=UNAUDITED,
                )
    priority = abs(row.key) % 1000 / 1000  # the hash shuffles the rows
    return split._replace(choices=choices, reason=RECODE, priority=priority)


def finding(proposal: Proposal, checks: Sequence[Decision], context: Context) -> Finding:
    """Judge a drawn answer by the decisions that check it.

    A disagreement is an error until a second person rules for the machine, which can happen only once.
    """
    doubter, is_ruled_on = None, False
    for each in checks:
        agrees = _agrees(proposal, each, context)
        if doubter is None:
            if not agrees and is_ruled_on:
                return Finding.WRONG
            if not agrees:
                doubter = each.who
        elif each.who != doubter and (each.reach > Reach.OWN or each.kind == RULING):
            if not agrees:
                return Finding.WRONG
            doubter, is_ruled_on = None, True
    if doubter is not None:
        return Finding.DOUBTED
    if is_ruled_on:
        return Finding.UPHELD
    return Finding.RIGHT if checks else Finding.PENDING


def _agrees(proposal: Proposal, decision: Decision, context: Context) -> bool:
    """Tell whether a decision gives the same labels as a proposal.

    They are compared in the later of their two taxonomies, so that no revision since can make an error
    vanish.
    """
    assert proposal.labels is not None
    version = max(proposal.taxonomy, decision.taxonomy)
    ours = context.revisions.choices(proposal.labels, proposal.taxonomy, version)
    theirs = context.revisions.choices(decision.labels, decision.taxonomy, version)
    return ours == theirs or (
        single_labels(ours) is not None and single_labels(ours) == single_labels(theirs)
    )
