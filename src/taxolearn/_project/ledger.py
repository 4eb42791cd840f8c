"""Derives how a row stands from the facts. Nothing else gives a row its label, source or place in the queue.

It reads no store and keeps no state, so the same facts always give the same answer.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from taxolearn._project.facts import (
    ADJUDICATE,
    AUDIT,
    CERTIFIED,
    DEFERRED,
    EXAMPLE,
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
    UNDO,
    Answer,
    Audit,
    Choices,
    Decision,
    Finding,
    Proposal,
    Reach,
    Recoding,
)
from taxolearn._project.revisions import Revisions, chosen
from taxolearn._taxonomy.ids import LabelSet

_NEVER = 2**63  # later than any decision
_RULINGS_FIRST, _SECOND_CODINGS = -1.0, 1.0  # places in the queue; an audit's rows lie between 0 and 1


@dataclass(frozen=True)
class Context:
    """The facts that bear on every row."""

    revisions: Revisions
    audits: Mapping[int, Audit]
    whole_rounds: Mapping[int, int]  # each batch's latest
    double_codes: bool


class RowFacts(NamedTuple):
    number: int
    batch: int
    key: int
    is_gone: bool = False  # erased, or left out of its batch's latest file
    has_new_text: bool = False
    proposal: Proposal | None = None  # the latest
    recodings: Sequence[Recoding] = ()


class Hold(Enum):
    """How a proposal stands. The values of those that answer their row are what an export says."""

    VOID = "void"  # there is none, or what it rested on is gone
    OPEN = "open"  # it is too unsure
    DEFERRED = DEFERRED  # it waits for a later round
    SAMPLED = "sampled"
    PROVISIONAL = PROVISIONAL
    CERTIFIED = CERTIFIED
    PROMISED = PROMISED
    UNAUDITED = UNAUDITED


_UNANSWERED = (Hold.VOID, Hold.OPEN, Hold.DEFERRED, Hold.SAMPLED)


class Word(NamedTuple):
    """What some decisions say together."""

    decisions: Sequence[Decision]
    meanings: Sequence[Choices]  # more than one, if they disagree


class Text:
    """All decisions on one text, oldest first. Any number of rows can share the work that is done here."""

    def __init__(self, decisions: Sequence[Decision], revisions: Revisions) -> None:
        undone = {each.undoes for each in decisions}
        self._revisions = revisions
        self.last = decisions[-1].id if decisions else 0
        self.known = {each.id for each in decisions}
        self.rows = {each.row for each in decisions}
        self.made = [each for each in decisions if each.kind != UNDO and each.id not in undone]
        self.standing = self._not_replaced()
        self.standing_ids = {each.id for each in self.standing}
        self._by_row = _grouped(self.standing, "row")
        self._by_batch = _grouped((each for each in self.standing if each.kind != EXAMPLE), "batch")
        self._decided_rows = {each.row for each in self.made}
        self._decided_batches = {each.batch for each in self.made if each.kind != EXAMPLE}
        self._words: dict[tuple[int, int, bool], Word | None] = {}
        self._races: dict[int, bool] = {}

    def meaning(self, decision: Decision) -> Choices:
        return self._revisions.choices(decision.labels, decision.taxonomy)

    @cached_property
    def match(self) -> Word | None:
        """What people say of the text, for a batch in which nobody has decided it."""
        personal = [each.id for each in self.standing if each.kind != EXAMPLE]
        since = personal[-1] if personal else 0
        return self._word([each for each in self.standing if each.kind != EXAMPLE or each.id > since])

    def on_row(self, row: RowFacts) -> Word | None:
        """Give the row's own decisions, or all in its batch if two people coded the text at once."""
        if not (own := self._by_row.get(row.number)):
            return None
        if not (personal := [each for each in own if each.kind != EXAMPLE]):
            return self._word(own[-1:])
        return self._word(self._by_batch[row.batch] if self._is_raced(row.batch) else personal)

    def on_copies(self, row: RowFacts, since: int | None, *, needs_person: bool) -> Word | None:
        """Give the decisions on equal texts that speak for the row too.

        Those are the ones in its batch, and corrections made since its answer was fixed. A row that waits
        for a person also takes the first decision made elsewhere since then, so that no text is coded twice.
        """
        if since is None:
            was_decided = row.number in self._decided_rows or row.batch in self._decided_batches
            since = 0 if was_decided else _NEVER
        if (asked := (row.batch, since, needs_person)) not in self._words:
            found = [each for each in self.standing if _speaks_for(each, row.batch, since)]
            if needs_person and not found:
                found = [each for each in self.standing if each.kind != EXAMPLE and each.id > since][:1]
            self._words[asked] = self._word(found)
        return self._words[asked]

    def checks(self, row: int, batch: int, since: int) -> list[Decision]:
        """Give every decision on a drawn answer, replaced or not: evidence that was seen is not dropped."""
        later = [each for each in self.made if each.id > since and (each.kind != EXAMPLE or each.row == row)]
        return later[:1] + [each for each in later[1:] if each.row == row or _speaks_for(each, batch, since)]

    def _not_replaced(self) -> list[Decision]:
        """Go from the newest to the oldest, keeping how far back the later decisions reach."""
        corrected: dict[Choices, int] = {}
        ruled: dict[int, dict[Choices, int]] = defaultdict(dict)
        on_row: dict[int, int] = {}
        own: dict[tuple[int, str], int] = {}
        newest_taxonomy, standing = 0, []
        for each in reversed(self.made):
            meaning, is_personal = self.meaning(each), each.kind != EXAMPLE
            overruling = [*corrected.items(), *(ruled[each.batch].items() if is_personal else ())]
            if not (
                any(each.id <= seen and other != meaning for other, seen in overruling)
                or each.id <= on_row.get(each.row, 0)
                or (is_personal and each.seen <= own.get((each.row, each.who), -1))
                or (each.taxonomy < newest_taxonomy and chosen(meaning) is None)  # split, and coded anew
            ):
                standing.append(each)
            if is_personal:
                newest_taxonomy = max(newest_taxonomy, each.taxonomy)
                _extend(own, (each.row, each.who), each.seen)
            if each.reach >= Reach.ROW:
                _extend(on_row, each.row, each.seen)
            if each.reach >= Reach.BATCH:
                _extend(corrected if each.reach == Reach.TEXT else ruled[each.batch], meaning, each.seen)
        return standing[::-1]

    def _word(self, decisions: Sequence[Decision]) -> Word | None:
        """A decision has no say once a ruling, a correction or its own maker has seen it and gone on."""
        settled, own, voices = 0, dict[str, int](), []
        for each in reversed(decisions):
            if each.id > max(settled, own.get(each.who, 0)):
                voices.append(each)
            if each.kind != EXAMPLE:
                _extend(own, each.who, each.seen)
            if each.kind == RULING or each.reach == Reach.TEXT:
                settled = max(settled, each.seen)
        voices.reverse()
        return Word(voices, sorted(set(map(self.meaning, voices)))) if voices else None

    def _is_raced(self, batch: int) -> bool:
        """Whether two people in a batch disagree, and the later did not see the earlier."""
        if batch not in self._races:
            latest: dict[tuple[str, Choices], int] = {}
            self._races[batch] = False
            for each in self._by_batch[batch]:
                own = self.meaning(each)
                if any(
                    at > each.seen and who != each.who and said != own for (who, said), at in latest.items()
                ):
                    self._races[batch] = True
                latest[each.who, own] = each.id
        return self._races[batch]


def _speaks_for(decision: Decision, batch: int, since: int) -> bool:
    if decision.batch == batch:
        return decision.kind != EXAMPLE
    return decision.reach == Reach.TEXT and decision.id > since


def _extend(reaches: dict, key: object, seen: int) -> None:
    reaches[key] = max(reaches.get(key, 0), seen)


def _grouped(decisions: Iterable[Decision], field: str) -> dict[int, list[Decision]]:
    groups: dict[int, list[Decision]] = {}
    for each in decisions:
        groups.setdefault(getattr(each, field), []).append(each)
    return groups


def derive(row: RowFacts, text: Text, context: Context) -> Answer:
    """Work out a row's label, source, certificate and place in the queue."""
    proposal = row.proposal if row.proposal and row.proposal.key == row.key else None
    hold = _hold(proposal, row.batch, text, context) if proposal else Hold.VOID
    word = None
    if text.standing:
        since = proposal.since if proposal else None
        needs_person = hold in _UNANSWERED or bool(proposal and _moved(proposal, context) is None)
        word = text.on_row(row) or text.on_copies(row, since, needs_person=needs_person)
    if word:
        answer = _by_people(row, word, proposal, text, context)
    else:
        answer = _by_machine(row, proposal, hold, text, context)
    if row.is_gone:
        answer = Answer(is_settled=True, is_error=answer.is_error)
    if proposal is None:
        return answer._replace(seen=text.last)
    return answer._replace(seen=text.last, proposal=proposal.id, audit=proposal.audit, step=proposal.step)


def _hold(proposal: Proposal, batch: int, text: Text, context: Context) -> Hold:
    if proposal.audit is None:
        if proposal.round < context.whole_rounds.get(batch, 0):
            return Hold.VOID
        if proposal.is_sampled:  # for an adviser's trial
            return Hold.SAMPLED
        hold = Hold(proposal.basis) if proposal.basis else Hold.OPEN
    else:
        audit = context.audits[proposal.audit]
        if audit.is_closed:
            return Hold.VOID
        hold = _hold_in_audit(proposal, audit)
        if hold in (Hold.SAMPLED, Hold.PROVISIONAL) and _moved(proposal, context) is None:
            return Hold.VOID  # its code was split before it was vouched for
    if proposal.source == MATCH and hold != Hold.SAMPLED and _is_stale(proposal, hold, text, context):
        return Hold.VOID
    return hold


def _hold_in_audit(proposal: Proposal, audit: Audit) -> Hold:
    assert proposal.step is not None
    if proposal.is_sampled:
        return Hold.SAMPLED
    if audit.verdict is None:
        return Hold.PROVISIONAL
    passed = audit.verdict.step
    return Hold.CERTIFIED if passed is not None and proposal.step <= passed else Hold.OPEN


def _is_stale(match: Proposal, hold: Hold, text: Text, context: Context) -> bool:
    """Whether the decision that a match copied was taken back. Removing its batch spares a certified one."""
    if match.origin in text.standing_ids or (hold == Hold.CERTIFIED and match.origin not in text.known):
        return False
    assert match.labels is not None
    return not text.match or text.match.meanings != [context.revisions.choices(match.labels, match.taxonomy)]


def _moved(proposal: Proposal, context: Context) -> LabelSet | None:
    return None if proposal.labels is None else context.revisions.moved(proposal.labels, proposal.taxonomy)


def _by_people(row: RowFacts, word: Word, proposal: Proposal | None, text: Text, context: Context) -> Answer:
    audit = context.audits[proposal.audit] if proposal and proposal.audit else None
    is_error = bool(proposal and audit and not all(_agrees(proposal, x, context) for x in word.decisions))
    if len(word.meanings) > 1:
        people = _people(word.decisions)
        return Answer(
            sides=_sides(word),
            reason=ADJUDICATE if len(people) > 1 else REVIEW,
            priority=_RULINGS_FIRST,
            parties=people if len(people) > 1 else None,
            is_settled=True,
            is_error=is_error,
        )
    own = text.on_row(row)
    last = word.decisions[-1]
    answer = Answer(source=PERSON if own else MATCH, origin=last.id, is_settled=True, is_error=is_error)
    answer = _labelled(answer, word.meanings[0], row, context)
    if answer.choices is not None:
        return answer
    if proposal and proposal.is_drawn and audit and _asks_rulings(audit):
        checks = text.checks(row.number, row.batch, proposal.since)
        if finding(proposal, checks, context) == Finding.DOUBTED:
            said = {_moved(proposal, context), *(chosen(text.meaning(each)) for each in checks)}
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
    return not audit.is_closed and audit.verdict is not None and audit.verdict.asks_rulings


def _people(decisions: Iterable[Decision]) -> tuple[str, ...]:
    return tuple(sorted({each.who for each in decisions}))


def _sides(word: Word) -> tuple[LabelSet, ...]:
    """Each candidate of a split is a side of its own."""
    sides = set[LabelSet]()
    for meaning in word.meanings:
        labels = chosen(meaning)
        sides.update([labels] if labels is not None else ((code,) for group in meaning for code in group))
    return tuple(sorted(sides))


def _by_machine(row: RowFacts, proposal: Proposal | None, hold: Hold, text: Text, context: Context) -> Answer:
    priority = proposal.priority if proposal else 0.0
    if hold == Hold.SAMPLED:
        return Answer(reason=AUDIT, priority=priority)
    match = text.match if text.standing else None
    is_matched = match is not None and len(match.meanings) == 1
    if match and is_matched and _yields_to_match(proposal, hold, match):
        answer = Answer(source=MATCH, origin=match.decisions[-1].id, assurance=PROVISIONAL, is_due=True)
        return _labelled(answer, match.meanings[0], row, context)
    if hold in _UNANSWERED:
        # A row that never was in a run waits for one. One that has lost its answer is queued at once.
        was_decided = row.number in text.rows or bool(proposal and text.last)
        is_queued = hold == Hold.OPEN or (row.has_new_text and proposal is None) or was_decided
        return Answer(
            sides=_sides(match) if match and not is_matched else None,
            reason=REVIEW if is_queued else None,
            priority=priority,
            is_due=hold == Hold.VOID,
            relies=hold == Hold.OPEN,
        )
    assert proposal is not None
    assert proposal.labels is not None
    answer = Answer(
        source=proposal.source,
        origin=proposal.origin,
        confidence=None if proposal.source in (MATCH, RULE) else proposal.score,
        assurance=hold.value,
        relies=True,
    )
    return _labelled(answer, context.revisions.choices(proposal.labels, proposal.taxonomy), row, context)


def _yields_to_match(proposal: Proposal | None, hold: Hold, match: Word) -> bool:
    """New examples answer a row that is open or that no audit holds, unless it is a match already."""
    if proposal is None or hold == Hold.VOID:
        return True
    if hold in (Hold.PROVISIONAL, Hold.CERTIFIED) or proposal.source == MATCH:
        return False
    return match.decisions[-1].id > proposal.since


def _labelled(answer: Answer, choices: Choices, row: RowFacts, context: Context) -> Answer:
    """Fill in the labels. Those that were split take a model's choice, or else are queued to be recoded."""
    if (labels := chosen(choices)) is not None:
        return answer._replace(labels=labels)
    split = Answer(choices=choices, is_settled=True, is_error=answer.is_error)
    for each in row.recodings:
        if context.revisions.narrowed(each.choices, each.taxonomy) == choices:
            choices = context.revisions.choices(each.labels, each.taxonomy)
            if (labels := chosen(choices)) is not None:
                found = {"labels": labels, "origin": each.model, "confidence": each.confidence}
                return split._replace(source=MODEL, assurance=UNAUDITED, **found)  # type: ignore[arg-type]
    return split._replace(choices=choices, reason=RECODE, priority=abs(row.key) % 1000 / 1000)


def finding(proposal: Proposal, checks: Sequence[Decision], context: Context) -> Finding:
    """Judge a drawn answer. A disagreement is an error until a second person rules for the machine, once."""
    doubter, is_ruled_on = None, False
    for each in checks:
        agrees = _agrees(proposal, each, context)
        if doubter is None:
            if not agrees and is_ruled_on:
                return Finding.WRONG
            doubter = None if agrees else each.who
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
    """Compare in the later of their two taxonomies, so that no revision since can make an error vanish."""
    assert proposal.labels is not None
    version = max(proposal.taxonomy, decision.taxonomy)
    ours = context.revisions.choices(proposal.labels, proposal.taxonomy, version)
    theirs = context.revisions.choices(decision.labels, decision.taxonomy, version)
    return ours == theirs or (chosen(ours) is not None and chosen(ours) == chosen(theirs))
