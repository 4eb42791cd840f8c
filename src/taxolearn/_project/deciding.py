"""Recording what people decide, and taking it back."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from taxolearn._io.labels.reader import LabelReader
from taxolearn._project import certificates
from taxolearn._project.facts import (
    DECISION,
    EXAMPLE,
    REVIEW,
    RULING,
    UNDO,
    Answer,
    Decision,
    Reach,
    Row,
    hashed,
)
from taxolearn._project.stamps import ACTS, Stamp, act_on
from taxolearn._project.store import answers, batches, catalogue, decisions, queue, words
from taxolearn._project.store.database import Database
from taxolearn._project.store.decisions import Entry
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, check_characters, folded, label_set

SENT_BACK = "sent back"  # the note of an undo that a lead made for a coder's rows
_MAX_NAME, _MAX_NOTE = 100, 10_000  # characters
_LONGEST_ROW = 600  # seconds; a longer time over one row was a break
# By default, so many of a coder's first rows go to a second coder, and then fewer.
_FIRST_ROWS, _FIRST_SHARE, _LATER_SHARE = 300, 0.12, 0.03


class Recorder:
    """Turns one person's entries into decisions. It sees every row as it stood before the first."""

    def __init__(self, db: Database, who: str) -> None:
        self._db, self.who, self._settings = db, who, catalogue.settings(db)
        self._coded = decisions.count_by(db, who, _FIRST_ROWS)
        self.since = decisions.last(db)

    def decision(self, entry: Entry, answer: Answer, *, overrule: bool = False) -> Decision:
        """Build the decision that an entry stands for, without storing it.

        An entry that does not tell what its maker saw is taken to be on the row as it is now.
        """
        kind, reach, seen = entry.kind, entry.reach, entry.seen
        if kind is None:
            # Nobody asked for the default double coding, so there a bare label is a correction.
            is_unasked = answer.reason == REVIEW and self._settings.double_code is None
            (kind, reach), seen = ACTS[act_on(answer, from_queue=not is_unasked)], answer.seen
        elif _is_lost(self._db, seen, entry.key):
            seen = 0
        if kind == RULING and self.who in (answer.parties or ()) and not overrule:
            kind, reach = DECISION, Reach.OWN  # nobody rules on their own decision, but they may change it
        is_first = reach == Reach.OWN and answer.labels is None and answer.reason == REVIEW
        facts = entry.row, entry.batch, entry.key, kind, reach, entry.labels, self.who, entry.taxonomy, seen
        is_doubled = is_first and self._is_drawn_for_second_coder(entry)
        return Decision(0, *facts, is_doubled=is_doubled, note=entry.note, shown=entry.shown)

    def add(self, decision: Decision, request: str | None = None) -> int:
        """Store a decision, with the model whose suggestions its row had, and return its number."""
        if decision.reach == Reach.OWN:
            self._coded += 1
        return decisions.add(
            self._db, decision._replace(model=queue.suggester(self._db, decision.row)), request
        )

    def _is_drawn_for_second_coder(self, entry: Entry) -> bool:
        """Decide, by a hash of its text, whether an entry's row also goes to a second coder."""
        share = self._settings.double_code
        if share is None:
            share = _FIRST_SHARE if self._coded < _FIRST_ROWS else _LATER_SHARE
        return hashed(f"{self._settings.seed}\n{entry.key}") % 10_000 < share * 10_000


def _is_lost(db: Database, seen: int, key: int) -> bool:
    """Tell whether the decision that a stamp saw on a text was lost when a backup was restored.

    Its number has then not been given yet, or was given again on another text.
    """
    if named := decisions.numbered(db, seen):
        return named.key != key
    return seen > decisions.highest_number(db)


@contextmanager
def recording(db: Database, who: str) -> Iterator[Recorder]:
    """Yield a `Recorder` for a person, and then update all that follows from their new decisions."""
    recorder, was_team = Recorder(db, who), len(decisions.coders(db)) > 1
    yield recorder
    if decisions.last(db) > recorder.since:
        words.index(db, db.latest("versions"), recorder.since)
        queue.clear_decided(db, recorder.since)
        answers.follow_decisions(db, recorder.since)
        if not was_team and len(decisions.coders(db)) > 1:
            answers.refresh_doubles(db)
        certificates.drop_needless_rulings(db)


def decide(
    db: Database,
    row: Row,
    labels: Sequence[str],
    who: str,
    *,
    note: str = "",
    shown: Sequence[str] = (),
    stamp: str | None = None,
    taxonomy: int | None = None,
    request: str | None = None,
    overrule: bool = False,
) -> int:
    """Check one person's labels for a row, store them as a decision, and return its number.

    With no `stamp`, it is on the last card that `who` got. If it only repeats the row's last decision, that
    one's number is returned.
    """
    revisions, handout = catalogue.revisions(db), queue.handout(db, row.number, who)
    if not stamp:
        stamp = handout.stamp if handout else None
    seen = None if stamp is None else _checked_stamp(db, stamp, row, who)
    version = taxonomy or (seen.taxonomy if seen else revisions.version)
    if not 0 < version <= revisions.version:
        raise InputError(f"The project has no taxonomy {version}. Decide the row again.")
    revisions.check_not_retired(labels, version)
    reader = LabelReader(revisions.taxonomy(version))
    chosen = label_set(reader.node(label) for label in labels if label != CANNOT_BE_CODED)
    if not all(revisions.choices(chosen, version)):
        raise InputError(
            "The taxonomy was revised in the meantime, and lacks that code. Decide the row again."
        )
    entry = Entry(0, row.number, row.batch, row.key, chosen, version, checked_note(note), tuple(shown))
    if seen:
        kind, reach = ACTS[seen.act]
        entry = entry._replace(kind=kind, reach=reach, seen=seen.seen)
    with recording(db, who) as recorder:
        decision = recorder.decision(entry, answers.answer(db, row.number), overrule=overrule)
        if (repeated := _repeated(db, decision, is_stamped=seen is not None)) and not request:
            return repeated.id
        return recorder.add(decision._replace(seconds=_seconds(db, who, handout)), request)


def _checked_stamp(db: Database, text: str, row: Row, who: str) -> Stamp:
    """Parse a stamp, and raise an `InputError` unless this project made it for this row and text."""
    stamp, batch = Stamp.parse(text), batches.batch_of(db, row)
    if stamp is None or stamp != stamp.sealed(catalogue.settings(db).key, batch, row.id, row.key):
        raise InputError(f"The row {listing([row.id])} is not as it was shown to {who}. Open it again.")
    return stamp


def _repeated(db: Database, decision: Decision, *, is_stamped: bool) -> Decision | None:
    """Return the last decision on the row if this one only repeats it, and otherwise None."""
    trail = decisions.on_row(db, decision.row)
    if not trail or trail[-1].kind in (EXAMPLE, UNDO) or (is_stamped and trail[-1].seen != decision.seen):
        return None
    if not is_stamped and decisions.is_corrected(db, decision.key, decision.labels, trail[-1].id):
        return None
    fields = ("who", "key", "labels", "taxonomy", "note")
    return trail[-1] if all(getattr(trail[-1], x) == getattr(decision, x) for x in fields) else None


def _seconds(db: Database, who: str, handout: queue.Handout | None) -> float | None:
    """Return how long a person took over a card, and restart their clock; None if that is not known.

    The time counts from the handout or, as cards come several at a time, from their last decision.
    """
    if handout is None:
        return None
    seconds = time.time() - handout.given_at
    queue.restart_clock(db, who)
    return seconds if 0 <= seconds <= _LONGEST_ROW else None


def undo(db: Database, decision: int | str, who: str) -> Decision:
    """Take back a decision, given by its number or request key, and return it. Twice equals once."""
    if isinstance(decision, str):
        undone = decisions.requested(db, decision)
    else:
        undone = decisions.numbered(db, decision)
    if undone is None or undone.kind == UNDO:
        raise InputError(f"There is no decision {decision} to undo.")
    made = answers.texts(db, [undone.key])[undone.key].made
    if undone not in made:
        return undone
    # Those who coded the row without sight of this decision have not built on it.
    if any(each.seen >= undone.id and each.row == undone.row and _builds_on(each, undone) for each in made):
        raise InputError("A later decision came after that one. Decide the row again instead.")
    with recording(db, who):
        _add_undo(db, undone, who, "")
    return undone


def _builds_on(later: Decision, earlier: Decision) -> bool:
    """Tell whether a later decision rests on an earlier: it rules or corrects, or has the same maker."""
    return later.reach > Reach.OWN or later.who == earlier.who


def _add_undo(db: Database, undone: Decision, who: str, note: str) -> None:
    """Store the undo that takes back a decision."""
    facts = undone.row, undone.batch, undone.key, UNDO, Reach.OWN, (), who, db.latest("taxonomies"), undone.id
    decisions.add(db, Decision(0, *facts, undoes=undone.id, note=note))


def send_back(db: Database, coder: str, who: str, batch: str | None) -> int:
    """Undo a coder's decisions that nobody else has confirmed, and return the number of their rows.

    Those rows are queued again, for someone else.
    """
    if coder not in (known := decisions.people(db)):
        raise InputError(
            f"Nobody called {listing([coder])} has decided a row. These have: {listing(known, 12)}."
        )
    chosen, rows = {each.id for each in batches.chosen_batches(db, batch)}, set()
    own = [each for each in decisions.by_person(db, coder) if each.batch in chosen]
    texts = answers.texts(db, {each.key for each in own})
    standing = [each for each in own if each.id in texts[each.key].standing_ids]
    doubted = {each.row for each in standing if not decisions.is_backed(db, each)}
    with recording(db, who):
        for each in own:
            if each.row in doubted and batches.has_text(db, each.row, each.key):
                _add_undo(db, each, who, SENT_BACK)
                rows.add(each.row)
                if len(known) > 1:
                    queue.skip(db, each.key, coder)
    return len(rows)


def find_row(db: Database, id: str, batch: str | None, who: str | None = None) -> Row:
    """Return the row with an id, or raise an `InputError` if none or several have it.

    Where several batches have it, `batch` must tell which, or else a card that `who` has in hand.
    """
    number = None if batch is None else batches.find_batch(db, batch).id
    found = [row for row in batches.rows_named(db, id) if number in (None, row.batch)]
    if not found:
        found = [row for row in batches.rows_padded(db, id) if number in (None, row.batch)]
    if len(found) > 1 and who is not None:
        found = [row for row in found if queue.handout(db, row.number, who)] or found
    if not found:
        raise InputError(f"No row has the id {listing([id])}. Use the ids that the project exported.")
    if len(found) > 1:
        names = listing([batches.batch_of(db, row).name for row in found])
        raise InputError(
            f"The id {listing([id])} stands in the batches {names}. Name one with --batch, or in a column "
            "'batch'."
        )
    return found[0]


def checked_name(name: str, what: str = "A coder's name") -> str:
    """Return a name with its spacing tidied, or raise an `InputError` that calls it `what`."""
    check_characters([name], what)
    name = " ".join(name.split())
    # Persian and Indic names need the zero-width joiners, which do not count as printable.
    if not 0 < len(name) <= _MAX_NAME or not name.replace("\u200c", "").replace("\u200d", "").isprintable():
        raise InputError(f"{what} has 1 to {_MAX_NAME} printable characters, unlike {listing([name])}.")
    return name


def known_name(db: Database, who: str) -> str:
    """Return a name as the project has it. One that is typed in another case is no second person."""
    known = decisions.people(db)
    return who if who in known else next((name for name in known if folded(name) == folded(who)), who)


def checked_note(note: str) -> str:
    """Return a note without outer spaces, or raise an `InputError` if it is too long or no valid text."""
    check_characters([note], "A note")
    if len(note) > _MAX_NOTE:
        raise InputError(f"A note has at most {_MAX_NOTE:,} characters. Shorten it.")
    return note.strip()
