"""Works out which of people's decisions on one text still count, and for which rows. It reads no store."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, TypeVar

from taxolearn._project.facts import EXAMPLE, RULING, UNDO, Choices, Decision, Proposal, Reach, Recoding
from taxolearn._project.revisions import Revisions, single_labels

_NEVER = 2**63  # later than any decision
_Key = TypeVar("_Key")


class RowFacts(NamedTuple):
    """What the ledger needs to know of one row, apart from the decisions on its text."""

    number: int
    batch: int
    key: int
    is_gone: bool = False  # erased, or left out of its batch's latest file
    has_new_text: bool = False
    proposal: Proposal | None = None  # the latest
    recodings: Sequence[Recoding] = ()


class Votes(NamedTuple):
    """The decisions that count for a row, with the distinct labels that they give."""

    decisions: Sequence[Decision]
    meanings: Sequence[Choices]  # more than one, if they disagree


class TextDecisions:
    """All decisions on one text, oldest first, and which of them count for a given row.

    All rows with that text share the work that is done here.
    """

    def __init__(self, decisions: Sequence[Decision], revisions: Revisions) -> None:
        undone = {each.undoes for each in decisions}
        self._revisions = revisions
        self.last = decisions[-1].id if decisions else 0
        self.known = {each.id for each in decisions}
        self.rows = {each.row for each in decisions}
        self.made = [each for each in decisions if each.kind != UNDO and each.id not in undone]  # not undone
        self.standing = self._not_replaced()  # neither undone nor replaced
        self.standing_ids = {each.id for each in self.standing}
        self._by_row, self._by_batch = dict[int, list[Decision]](), dict[int, list[Decision]]()
        for each in self.standing:
            self._by_row.setdefault(each.row, []).append(each)
            if each.kind != EXAMPLE:
                self._by_batch.setdefault(each.batch, []).append(each)
        self._decided_rows = {each.row for each in self.made}
        self._decided_batches = {each.batch for each in self.made if each.kind != EXAMPLE}
        self._copy_votes: dict[tuple[int, int, bool], Votes | None] = {}
        self._crossed: dict[int, bool] = {}

    def meaning(self, decision: Decision) -> Choices:
        """Return what a decision's labels have become in the taxonomy in force."""
        return self._revisions.choices(decision.labels, decision.taxonomy)

    @cached_property
    def match(self) -> Votes | None:
        """The votes that a batch takes over if nobody has decided the text there, or None."""
        personal = [each.id for each in self.standing if each.kind != EXAMPLE]
        since = personal[-1] if personal else 0
        return self._votes([each for each in self.standing if each.kind != EXAMPLE or each.id > since])

    def on_row(self, row: RowFacts) -> Votes | None:
        """Return the votes of a row's own decisions, or None if it has none.

        If two people in its batch coded the text at once and disagree, all of the batch's decisions count.
        """
        if not (own := self._by_row.get(row.number)):
            return None
        if not (personal := [each for each in own if each.kind != EXAMPLE]):
            return self._votes(own[-1:])
        return self._votes(self._by_batch[row.batch] if self._has_crossed_decisions(row.batch) else personal)

    def on_copies(self, row: RowFacts, since: int | None, *, needs_person: bool) -> Votes | None:
        """Return the votes of the decisions on other rows with this text that count for `row`, or None.

        Those are the ones in its batch, and corrections made since its answer was fixed. A row that
        `needs_person` also takes the first decision made elsewhere since then, so that no text is coded
        twice.
        """
        if since is None:
            was_decided = row.number in self._decided_rows or row.batch in self._decided_batches
            since = 0 if was_decided else _NEVER
        if (asked := (row.batch, since, needs_person)) not in self._copy_votes:
            found = [each for each in self.standing if _speaks_for(each, row.batch, since)]
            if needs_person and not found:
                found = [each for each in self.standing if each.kind != EXAMPLE and each.id > since][:1]
            self._copy_votes[asked] = self._votes(found)
        return self._copy_votes[asked]

    def checks(self, row: int, batch: int, since: int) -> list[Decision]:
        """Return the decisions after `since` that check a drawn row's answer.

        Replaced ones count too: evidence that was seen is not dropped.
        """
        later = [each for each in self.made if each.id > since and (each.kind != EXAMPLE or each.row == row)]
        return later[:1] + [each for each in later[1:] if each.row == row or _speaks_for(each, batch, since)]

    def _not_replaced(self) -> list[Decision]:
        """Return the decisions that no later one has replaced, oldest first."""
        # Going from the newest to the oldest, these keep the last decision that the later ones had seen.
        corrected: dict[Choices, int] = {}  # by the labels of a correction
        ruled: dict[int, dict[Choices, int]] = defaultdict(dict)  # by the batch and the labels of a ruling
        on_row: dict[int, int] = {}  # by the row
        own: dict[tuple[int, str], int] = {}  # by the row and the person
        newest_taxonomy, standing = 0, []
        for each in reversed(self.made):
            meaning, is_personal = self.meaning(each), each.kind != EXAMPLE
            overruling = list(corrected.items())
            if is_personal:
                overruling += ruled[each.batch].items()
            is_overruled = any(each.id <= seen and other != meaning for other, seen in overruling)
            is_replaced_on_row = each.id <= on_row.get(each.row, 0)
            is_changed_by_maker = is_personal and each.seen <= own.get((each.row, each.who), -1)
            is_recoded = (
                each.taxonomy < newest_taxonomy and single_labels(meaning) is None
            )  # split, and coded anew
            if not (is_overruled or is_replaced_on_row or is_changed_by_maker or is_recoded):
                standing.append(each)
            if is_personal:
                newest_taxonomy = max(newest_taxonomy, each.taxonomy)
                _extend(own, (each.row, each.who), each.seen)
            if each.reach >= Reach.ROW:
                _extend(on_row, each.row, each.seen)
            if each.reach == Reach.BATCH:
                _extend(ruled[each.batch], meaning, each.seen)
            elif each.reach == Reach.TEXT:
                _extend(corrected, meaning, each.seen)
        return standing[::-1]

    def _votes(self, decisions: Sequence[Decision]) -> Votes | None:
        """Collect those of some decisions that still count; None if none does.

        A decision stops counting once a ruling, a correction or its own maker has seen it and decided again.
        """
        settled, own, counting = 0, dict[str, int](), []
        for each in reversed(decisions):
            if each.id > max(settled, own.get(each.who, 0)):
                counting.append(each)
            if each.kind != EXAMPLE:
                _extend(own, each.who, each.seen)
            if each.kind == RULING or each.reach == Reach.TEXT:
                settled = max(settled, each.seen)
        counting.reverse()
        return Votes(counting, sorted(set(map(self.meaning, counting)))) if counting else None

    def _has_crossed_decisions(self, batch: int) -> bool:
        """Tell whether two people in a batch disagree, and the later did not see the earlier."""
        if batch not in self._crossed:
            latest: dict[tuple[str, Choices], int] = {}
            self._crossed[batch] = False
            for each in self._by_batch[batch]:
                own = self.meaning(each)
                unseen = (key for key, number in latest.items() if number > each.seen)
                if any(who != each.who and said != own for who, said in unseen):
                    self._crossed[batch] = True
                latest[each.who, own] = each.id
        return self._crossed[batch]


def _speaks_for(decision: Decision, batch: int, since: int) -> bool:
    """Tell whether a decision also labels equal texts in a batch.

    It does if a person made it in that batch, or if it is a correction made after `since`.
    """
    if decision.batch == batch:
        return decision.kind != EXAMPLE
    return decision.reach == Reach.TEXT and decision.id > since


def _extend(reaches: dict[_Key, int], key: _Key, seen: int) -> None:
    """Raise `reaches[key]` to `seen`, if that is higher."""
    reaches[key] = max(reaches.get(key, 0), seen)
