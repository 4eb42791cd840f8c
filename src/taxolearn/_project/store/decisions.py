"""What people decided. A decision is never changed, only superseded."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from taxolearn._project.facts import Decision
from taxolearn._project.store.database import Database, as_json, from_json, now, packed, unpacked
from taxolearn._taxonomy.ids import LabelSet

_FIELDS = ", ".join(f"decisions.{name}" for name in Decision._fields)
_NOT_UNDONE = """kind != 'undo'
    AND NOT EXISTS (SELECT 1 FROM decisions AS later WHERE later.undoes = decisions.id)"""


class Lesson(NamedTuple):
    """A row whose label a person gave, for a model to learn from."""

    row: int
    inputs: list[object]
    labels: LabelSet
    decision: int
    is_correction: bool


def _as_decision(fields: tuple) -> Decision:
    found = Decision(*fields)
    return found._replace(labels=unpacked(fields[6]), shown=unpacked(fields[14]))


def _select(db: Database, condition: str, *parameters: object) -> Iterator[Decision]:
    return map(_as_decision, db.execute(f"SELECT {_FIELDS} FROM decisions WHERE {condition}", parameters))


def last(db: Database) -> int:
    return db.latest("decisions")


def count(db: Database, after: int = 0, *, corrections: bool = False) -> int:
    """Count the decisions after one, or only the corrections among them."""
    return db.value(
        "SELECT count(*) FROM decisions WHERE id > ? AND (NOT ? OR reach = 3)", after, corrections
    )


def numbered(db: Database, number: int) -> Decision | None:
    return next(_select(db, "id = ?", number), None) if 0 < number < 2**63 else None


def requested(db: Database, request: str) -> Decision | None:
    return next(_select(db, "request = ?", request), None)


def on_row(db: Database, row: int) -> list[Decision]:
    return list(_select(db, "row = ? ORDER BY id", row))


def on_texts(db: Database, keys: Iterable[int]) -> Iterator[Decision]:
    """Yield the decisions on these texts, each text's oldest first."""
    return _select(db, "key IN (SELECT value FROM json_each(?)) ORDER BY key, id", as_json(list(keys)))


def by_person(db: Database, who: str) -> list[Decision]:
    """Give a person's decisions that nobody has undone."""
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
    """Give the names of those who have coded rows from the queue."""
    return _names(db, "kind = 'decision' AND reach = 0")


def people(db: Database) -> list[str]:
    """Give the names of all who could rule on a row."""
    deciders = _names(db, "kind != 'example' AND kind != 'undo'")
    return sorted({*deciders, *db.column("SELECT name FROM users")})


def _names(db: Database, condition: str) -> list[str]:
    """Jump from name to name in the index, so that the time does not follow the decisions."""
    names = [""]
    query = f"SELECT who FROM decisions WHERE {condition} AND who > ? ORDER BY who LIMIT 1"
    while (name := db.value(query, names[-1])) is not None:
        names.append(name)
    return names[1:]


def add(db: Database, decision: Decision, request: str | None = None) -> int:
    """Store a decision under a new number, and give that."""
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


def start_staging(db: Database) -> None:
    """Make room for a file's entries. They wait in a temporary table, so that coders do not wait for it."""
    db.execute(f"CREATE TEMP TABLE entries ({', '.join(Entry._fields)}, UNIQUE (row))")


def stage(db: Database, entry: Entry) -> Entry | None:
    """Keep an entry, unless its row has one already. Then give that."""
    stored = entry._replace(labels=packed(entry.labels), shown=packed(entry.shown))  # type: ignore[arg-type]
    if db.execute(f"INSERT OR IGNORE INTO entries VALUES ({', '.join('?' * len(entry))})", stored).rowcount:
        return None
    return _as_entry(db.execute("SELECT * FROM entries WHERE row = ?", (entry.row,)).fetchone())


def staged(db: Database) -> Iterator[Entry]:
    return map(_as_entry, db.execute("SELECT * FROM entries ORDER BY line"))


def staged_against(db: Database, after: int) -> list[Entry]:
    """Give the entries that were not recorded, and whose text a correction since has given other labels."""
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
    """Give the notes on a row, or those that came with other labels than some."""
    return db.column("SELECT note FROM decisions WHERE row = ? AND labels IS NOT ?", row, packed(other_than))


def _as_entry(fields: tuple) -> Entry:
    return Entry(*fields)._replace(labels=unpacked(fields[4]), shown=unpacked(fields[7]))


def is_corrected(db: Database, key: int, labels: LabelSet, after: int) -> bool:
    """Tell whether a correction since some decision has given a text other labels than these."""
    query = "SELECT 1 FROM decisions WHERE key = ? AND id > ? AND reach > 0 AND labels != ? LIMIT 1"
    return bool(db.value(query, key, after, packed(labels)))


def is_backed(db: Database, decision: Decision) -> bool:
    """Tell whether someone else has given the row the same labels."""
    query = f"SELECT 1 FROM decisions WHERE row = ? AND who != ? AND labels = ? AND {_NOT_UNDONE}"
    return bool(
        db.value(f"{query} AND kind != 'example'", decision.row, decision.who, packed(decision.labels))
    )


def lessons(db: Database) -> list[Lesson]:
    found = db.execute(
        """SELECT answers.row, inputs, answers.labels, origin, reach > 0 FROM answers
        CROSS JOIN versions ON versions.id = version CROSS JOIN decisions ON decisions.id = origin
        WHERE source = 'person' ORDER BY answers.row"""
    )
    return [Lesson(row, from_json(inputs), unpacked(labels), *rest) for row, inputs, labels, *rest in found]


def repeat_record(db: Database) -> tuple[int, int]:
    """Count the rows that people coded whose text they had coded before, and those that they coded alike."""
    repeats, alike = db.execute(
        """SELECT count(earlier), total(earlier = labels) FROM (
            SELECT labels, lag(labels) OVER (PARTITION BY key ORDER BY origin) AS earlier
            FROM answers WHERE source = 'person'
        )"""
    ).fetchone()
    return repeats, int(alike)
