"""Recording the decisions that were made in a spreadsheet."""

from dataclasses import dataclass

from taxolearn._data.options import DataKeywords
from taxolearn._io.opening import open_table
from taxolearn._project.deciding import Recorder, recording
from taxolearn._project.exchange.label_file import LabelFile
from taxolearn._project.facts import EXAMPLE, UNDO, Decision, Reach, hashed
from taxolearn._project.stamps import coder_mark
from taxolearn._project.store import answers, batches, catalogue, decisions, queue
from taxolearn._project.store.database import Database
from taxolearn._project.store.decisions import Entry
from taxolearn._project.store.folder import Store
from taxolearn._runtime.errors import counted
from taxolearn._runtime.progress import log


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
    own_lines = []
    for entry in decisions.staged(db):
        if not batches.has_text(db, entry.row, entry.key):
            raise file.table.error(
                "Its row was changed while the file was read. Hand it in again.", entry.line
            )
        answer = answers.answer(db, entry.row)
        decision = recorder.decision(entry, answer)
        differs = answer.labels is not None and answer.labels != revisions.moved(entry.labels, entry.taxonomy)
        if not _is_repeated(db, entry, decision):
            recorder.add(decision, _request_key(entry))
            recorded += 1
            if differs and decision.reach == Reach.TEXT:
                corrected += 1
        elif differs:
            outdated += 1
        elif entry.is_stamped and not is_handed_in(db, entry, decision.seen):
            own_lines.append(entry.line)
    if own_lines:
        log.warning(
            f"{recorder.who} has given these labels before, on {file.faults.named(own_lines)}. "
            "Those rows wait for someone else."
        )
    # A correction settles its text, but not over another line of the same file.
    for entry in decisions.staged_against(db, recorder.since):
        answer = answers.answer(db, entry.row)
        if not entry.is_stamped and answer.labels == entry.labels:
            recorder.add(recorder.decision(entry, answer))
            recorded += 1
    return recorded, corrected, outdated


def _request_key(entry: Entry) -> str | None:
    """Return the key under which a line of one coder's own queue is recorded; None for any other line."""
    if not entry.coder:
        return None
    return f"line {entry.row} {entry.coder} {hashed(repr((entry.key, entry.seen, entry.labels, entry.note)))}"


def is_handed_in(db: Database, entry: Entry, seen: int) -> bool:
    """Tell whether this very line of an export has been recorded. `seen` is as its decision would have it.

    Anyone may have brought it, since a file that is passed on still has the first coder's labels. Only
    queues that were exported for different coders are known to be different files.
    """
    if (key := _request_key(entry)) and decisions.requested(db, key):
        return True
    return any(
        each.seen == seen and each.note == entry.note and _says_the_same(db, each, entry)
        for each in _earlier_decisions(db, entry)
        if entry.coder in ("", coder_mark(each.who))
    )


def _is_repeated(db: Database, entry: Entry, decision: Decision) -> bool:
    """Tell whether a line says nothing new. The same file again must not undo what happened since."""
    if entry.is_stamped and is_handed_in(db, entry, decision.seen):
        return True
    own = [each for each in _earlier_decisions(db, entry) if each.who == decision.who]
    if not (own and _says_the_same(db, own[-1], entry) and own[-1].note == entry.note):
        return False
    answer = answers.answer(db, entry.row)
    if entry.is_stamped:  # the row waits for someone else, and this coder stands by their decision
        return decision.who in (answer.parties or ()) and decision.reach == Reach.OWN
    is_asked_again = (answer.choices is not None and answer.labels is None) or queue.is_suspect(db, entry.row)
    return not is_asked_again


def _earlier_decisions(db: Database, entry: Entry) -> list[Decision]:
    """Return what named people have decided on an entry's row and text, oldest first."""
    on_row = decisions.on_row(db, entry.row)
    return [each for each in on_row if each.kind not in (EXAMPLE, UNDO) and each.key == entry.key]


def _says_the_same(db: Database, earlier: Decision, entry: Entry) -> bool:
    """Tell whether an earlier decision has an entry's labels, allowing for revisions between."""
    if earlier.labels == entry.labels:
        return True
    meanings = {catalogue.revisions(db).choices(each.labels, each.taxonomy) for each in (earlier, entry)}
    return earlier.taxonomy != entry.taxonomy and len(meanings) == 1
