"""What people decided. A decision is never changed, only superseded."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from taxolearn._project.facts import Decision
from taxolearn._project.store.database import Database, Record, as_json, from_json, now, packed, unpacked
from taxolearn._taxonomy.ids import LabelSet

_FIELDS = ", ".join(f"decisions.{name}" for name in Decision._fields)
_NOT_UNDONE = """kind != 'undo'
    AND NOT EXISTS (SELECT 1 FROM decisions AS later WHERE later.undoes = decisions.id)"""


class TrainingRow(NamedTuple):
    """A row whose label a person gave, for a model to learn from."""

    row: int
    inputs: list[object]
    labels: LabelSet
    decision: int
    is_correction: bool


def _as_decision(fields: Record) -> Decision:
    """Build a `Decision` from its columns."""
    found = Decision(*fields)
    return found._replace(labels=unpacked(fields[6]), shown=unpacked(fields[14]))


def _select(db: Database, condition: str, *parameters: object) -> Iterator[Decision]:
    """Yield the decisions that meet an SQL condition."""
    return map(_as_decision, db.execute(f"SELECT {_FIELDS} FROM decisions WHERE {condition}", parameters))


def last(db: Database) -> int:
    """Return the number of the latest decision, or 0."""
    return db.latest("decisions")


def highest_number(db: Database) -> int:
    """Return the highest number that a decision has ever had, even if its batch was removed since; or 0."""
    return db.value("SELECT seq FROM sqlite_sequence WHERE name = 'decisions'") or 0


def count(db: Database, after: int = 0, *, corrections: bool = False) -> int:
    """Count the decisions whose number is above `after`, or only the corrections among them."""
    return db.value(
        "SELECT count(*) FROM decisions WHERE id > ? AND (NOT ? OR reach = 3)", after, corrections
    )


def numbered(db: Database, number: int) -> Decision | None:
    """Return the decision with this number, or None."""
    return next(_select(db, "id = ?", number), None) if 0 < number < 2**63 else None


def requested(db: Database, request: str) -> Decision | None:
    """Return the decision that was made under this request key, or None."""
    return next(_select(db, "request = ?", request), None)


def on_row(db: Database, row: int) -> list[Decision]:
    """Return all decisions on a row, oldest first, undos included."""
    return list(_select(db, "row = ? ORDER BY id", row))


def on_texts(db: Database, keys: Iterable[int]) -> Iterator[Decision]:
    """Yield the decisions on these texts, each text's oldest first."""
    return _select(db, "key IN (SELECT value FROM json_each(?)) ORDER BY key, id", as_json(list(keys)))


def by_person(db: Database, who: str) -> list[Decision]:
    """Return a person's decisions that nobody has undone."""
    return list(_select(db, f"who = ? AND kind != 'example' AND {_NOT_UNDONE} ORDER BY id", who))


def count_by(db: Database, who: str, most: int) -> int:
    """Count the rows that a person has coded, but stop at `most`."""
    own = "SELECT 1 FROM decisions WHERE who = ? AND kind = 'decision' AND reach = 0 LIMIT ?"
    return db.value(f"SELECT count(*) FROM ({own})", who, most)


def personal_by_text(db: Database) -> Iterator[list[Decision]]:
    """Yield, text by text, the decisions of named people that nobody has undone."""
    found = _select(db, f"kind != 'example' AND {_NOT_UNDONE} ORDER BY key, id")
    return (list(own) for _, own in groupby(found, lambda each: each.key))


def coders(db: Database) -> list[str]:
    """Return the names of those who have coded rows from the queue."""
    return _names(db, "kind = 'decision' AND reach = 0")


def people(db: Database) -> list[str]:
    """Return the names of all users, and of all who have made a decision: those who could rule on a row."""
    deciders = _names(db, "kind != 'example' AND kind != 'undo'")
    return sorted({*deciders, *db.column("SELECT name FROM users")})


def _names(db: Database, condition: str) -> list[str]:
    """Return the distinct names on the decisions that meet an SQL condition, sorted.

    It jumps from name to name in the index, so that the time does not grow with the decisions.
    """
    names = [""]
    query = f"SELECT who FROM decisions WHERE {condition} AND who > ? ORDER BY who LIMIT 1"
    while (name := db.value(query, names[-1])) is not None:
        names.append(name)
    return names[1:]


def add(db: Database, decision: Decision, request: str | None = None) -> int:
    """Store a decision, and return the number that it gets."""
    stored = {
        "id": None,
        "labels": packed(decision.labels),
        "shown": packed(decision.shown),
        "made_at": now(),
    }
    return db.add("decisions", **decision._asdict() | stored, request=request)


class Entry(NamedTuple):
    """A label that a person has filled in, on a line of a file."""

    line: int
    row: int
    batch: int
    key: int
    labels: LabelSet
    taxonomy: int
    note: str
    shown: LabelSet
    kind: str | None = None  # with `reach` and `seen`, where the line tells what its maker saw
    reach: int = 0
    seen: int = 0
    is_stamped: bool = False
    coder: str = ""  # as in its stamp


def start_staging(db: Database) -> None:
    """Create the temporary table for a file's entries, so that coders need not wait while it is read."""
    db.execute(f"CREATE TEMP TABLE entries ({', '.join(Entry._fields)}, UNIQUE (row))")


def stage(db: Database, entry: Entry) -> Entry | None:
    """Put an entry into the temporary table. If its row has one already, keep and return that instead."""
    stored = entry._asdict() | {"labels": packed(entry.labels), "shown": packed(entry.shown)}
    query = f"INSERT OR IGNORE INTO entries VALUES ({', '.join('?' * len(entry))})"
    if db.execute(query, tuple(stored.values())).rowcount:
        return None
    return _as_entry(db.execute("SELECT * FROM entries WHERE row = ?", (entry.row,)).fetchone())


def staged(db: Database) -> Iterator[Entry]:
    """Yield the entries in the temporary table, in the order of their lines."""
    return map(_as_entry, db.execute("SELECT * FROM entries ORDER BY line"))


def staged_against(db: Database, after: int) -> list[Entry]:
    """Return the staged entries that were not recorded, and that a new correction contradicts.

    A correction is new if its number is above `after`.
    """
    found = db.execute(
        """SELECT * FROM entries WHERE key IN (SELECT key FROM decisions WHERE id > ?1 AND reach > 0)
        AND row NOT IN (SELECT row FROM decisions WHERE id > ?1)
        AND EXISTS (SELECT 1 FROM decisions WHERE key = entries.key AND id > ?1
        AND labels != entries.labels)""",
        (after,),
    )
    return list(map(_as_entry, found))


def disputes_since(db: Database, after: int) -> int:
    """Count the rows that were decided after some decision, and are in dispute."""
    rows = "SELECT row FROM decisions WHERE id > ?"
    return db.value(
        f"SELECT count(*) FROM answers WHERE row IN ({rows}) AND labels IS NULL AND sides NOT NULL", after
    )


def notes(db: Database, row: int, *, other_than: LabelSet | None = None) -> list[str]:
    """Return the notes of the decisions on a row, but for those that gave the labels `other_than`."""
    return db.column("SELECT note FROM decisions WHERE row = ? AND labels IS NOT ?", row, packed(other_than))


def _as_entry(fields: Record) -> Entry:
    """Build an `Entry` from a row of the temporary table."""
    return Entry(*fields)._replace(labels=unpacked(fields[4]), shown=unpacked(fields[7]))


def is_corrected(db: Database, key: int, labels: LabelSet, after: int) -> bool:
    """Tell whether a correction since some decision has given a text other labels than these."""
    query = "SELECT 1 FROM decisions WHERE key = ? AND id > ? AND reach > 0 AND labels != ? LIMIT 1"
    return bool(db.value(query, key, after, packed(labels)))


def is_backed(db: Database, decision: Decision) -> bool:
    """Tell whether another person has given the decision's row the same labels."""
    query = f"SELECT 1 FROM decisions WHERE row = ? AND who != ? AND labels = ? AND {_NOT_UNDONE}"
    return bool(
        db.value(f"{query} AND kind != 'example'", decision.row, decision.who, packed(decision.labels))
    )


def training_rows(db: Database) -> list[TrainingRow]:
    """Read every row that a person has labelled, for training."""
    found = db.execute(
        """SELECT answers.row, inputs, answers.labels, origin, reach > 0 FROM answers
        CROSS JOIN versions ON versions.id = version CROSS JOIN decisions ON decisions.id = origin
        WHERE source = 'person' ORDER BY answers.row"""
    )
    return [
        TrainingRow(row, from_json(inputs), unpacked(labels), *rest) for row, inputs, labels, *rest in found
    ]


def repeat_record(db: Database) -> tuple[int, int]:
    """Count the rows that people coded whose text they had coded before, and those that they coded alike."""
    repeats, alike = db.execute(
        """SELECT count(earlier), total(earlier = labels) FROM (
            SELECT labels, lag(labels) OVER (PARTITION BY key ORDER BY origin) AS earlier
            FROM answers WHERE source = 'person'
        )"""
    ).fetchone()
    return repeats, int(alike)
