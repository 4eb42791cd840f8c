"""Recording the decisions that were made in a spreadsheet."""

from dataclasses import dataclass
from pathlib import Path

from taxolearn._data.options import DataKeywords
from taxolearn._io.opening import open_table
from taxolearn._project.deciding import Recorder, recording
from taxolearn._project.exchange.label_file import LabelFile
from taxolearn._project.facts import EXAMPLE, UNDO, Decision, Reach
from taxolearn._project.stamps import has_stamps
from taxolearn._project.store import answers, batches, catalogue, decisions, queue
from taxolearn._project.store.database import Database
from taxolearn._project.store.decisions import Entry
from taxolearn._project.store.folder import Store
from taxolearn._runtime.errors import InputError, counted
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import folded


@dataclass(frozen=True)
class LabelOutcome:
    """What `Project.label` recorded. Print it.

    Attributes
    ----------
    decided : int
        Rows that got a new decision.
    unchanged : int
        Rows that had this very decision, or whose exported answer nobody touched.
    blank : int
        Rows with no label.
    disputed : int
        Of the decided rows, those on which someone else has decided otherwise.
    corrected : int
        Of the decided rows, those that had another label.
    outdated : int
        Of the unchanged rows, those that were handed in before and have been changed since.
    """

    decided: int
    unchanged: int
    blank: int
    disputed: int = 0
    corrected: int = 0
    outdated: int = 0

    def __str__(self) -> str:
        text = (
            f"Recorded {self.decided:,} decisions. {self.unchanged:,} rows were unchanged, and "
            f"{self.blank:,} had no label."
        )
        if self.corrected:
            text += f" It corrects {counted(self.corrected, 'row')}, and any with the same text."
        if self.disputed:
            text += (
                f" On {counted(self.disputed, 'row')} someone else has decided otherwise, so a ruling is due."
            )
        if self.outdated:
            text += (
                f" The labels of {counted(self.outdated, 'row')} were handed in before, and have been "
                "changed since. To bring them back, edit a fresh export."
            )
        return text


def label(store: Store, data: object, who: str, batch: str | None, options: DataKeywords) -> LabelOutcome:
    """Record the labels that a person gave in a file as their decisions: all of them, or none."""
    with store.connected() as db:
        with db.reading(), open_table(data, ["id", "label"], **options) as table:
            known = decisions.people(db)  # a name that is typed in another case is no second person
            if who not in known:
                who = next((name for name in known if folded(name) == folded(who)), who)
            file = LabelFile(db, table, batch, options.get("path_sep"), who)
            file.stage()
        log.info(f"Read {table.name} ({file.summary}).")
        file.check()
        with db.writing():
            with recording(db, who) as recorder:
                recorded, corrected, outdated = _record(db, file, recorder)
            disputed = decisions.disputes_since(db, recorder.since)
    return LabelOutcome(recorded, file.filled - recorded, file.blank, disputed, corrected, outdated)


def _record(db: Database, file: LabelFile, recorder: Recorder) -> tuple[int, int, int]:
    """Store the staged entries that are new. Return how many are recorded, corrections, and outdated."""
    revisions, recorded, corrected, outdated = catalogue.revisions(db), 0, 0, 0
    for entry in decisions.staged(db):
        if not batches.has_text(db, entry.row, entry.key):
            raise file.table.error(
                "Its row was changed while the file was read. Hand it in again.", entry.line
            )
        answer = answers.answer(db, entry.row)
        decision = recorder.decision(entry, answer)
        differs = answer.labels is not None and answer.labels != revisions.moved(entry.labels, entry.taxonomy)
        if not _is_repeated(db, entry, decision):
            recorder.add(decision)
            recorded += 1
            if differs and decision.reach == Reach.TEXT:
                corrected += 1
        elif differs:
            outdated += 1
    # A correction settles its text, but not over another line of the same file.
    for entry in decisions.staged_against(db, recorder.since):
        answer = answers.answer(db, entry.row)
        if not entry.is_stamped and answer.labels == entry.labels:
            recorder.add(recorder.decision(entry, answer))
            recorded += 1
    return recorded, corrected, outdated


def _is_repeated(db: Database, entry: Entry, decision: Decision) -> bool:
    """Tell whether a line was handed in before. The same file again must not undo what happened since."""
    on_row = decisions.on_row(db, entry.row)
    trail = [each for each in on_row if each.kind not in (EXAMPLE, UNDO) and each.key == entry.key]
    revisions, own = catalogue.revisions(db), [each for each in trail if each.who == decision.who]

    def says_the_same(earlier: Decision) -> bool:
        """Tell whether an earlier decision has the entry's labels, allowing for revisions between."""
        if earlier.labels == entry.labels:
            return True
        meanings = (revisions.choices(each.labels, each.taxonomy) for each in (earlier, entry))
        return earlier.taxonomy != entry.taxonomy and len(set(meanings)) == 1

    # Whoever brings it: a file that is passed from coder to coder still has the first one's labels.
    from_same_export = [each for each in trail if entry.is_stamped and each.seen == decision.seen]
    if any(says_the_same(each) and each.note == entry.note for each in from_same_export):
        return True
    if not (own and says_the_same(own[-1])):
        return False
    answer = answers.answer(db, entry.row)
    if entry.is_stamped:  # the row waits for someone else, and this coder stands by their decision
        return (
            decision.who in (answer.parties or ())
            and decision.reach == Reach.OWN
            and own[-1].note == entry.note
        )
    is_asked_again = (answer.choices is not None and answer.labels is None) or queue.is_suspect(db, entry.row)
    return own[-1].note == entry.note and not is_asked_again


def lines_not_handed_in(store: Store, path: Path) -> list[int]:
    """Return the numbers of a file's lines that have a fault, or a label that was never recorded.

    It raises an `InputError` for an export that cannot be read.
    """
    with store.reading() as db:
        table = None
        try:
            with open_table(path, ["id", "label", "stamp"]) as table:
                file = LabelFile(db, table, None, None, "")
                file.stage()
        except InputError as error:
            is_stamped = table.matches("stamp") if table else has_stamps(path)
            if is_stamped:
                remedy = (
                    "It is an export and may hold people's work, so it is not replaced. Mend it or delete it."
                )
                raise InputError(f"{error} {remedy}") from None
            return []
        revisions, lines = catalogue.revisions(db), file.faults.lines
        for entry in decisions.staged(db):
            known = [each.labels for each in decisions.on_row(db, entry.row) if each.kind != UNDO]
            now = answers.answer(db, entry.row).labels
            if entry.labels not in known and now != revisions.moved(entry.labels, entry.taxonomy):
                lines.append(entry.line)
        return sorted(lines)
