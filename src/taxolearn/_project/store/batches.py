"""Batches, the files that they came in, and the versions of their rows."""

import json
from collections.abc import Iterator, Sequence

from taxolearn._data.schema import Schema
from taxolearn._project.facts import ProjectBatch, Row, Upload
from taxolearn._project.store.database import Database, Record, from_json
from taxolearn._runtime.errors import InputError, listing

# A query that has `answers` gives the fields of a Row with these two.
ROW_FIELDS = "answers.row, answers.batch, rows.name, answers.key, versions.cells, versions.inputs"
WITH_ROWS = "CROSS JOIN rows ON rows.id = answers.row CROSS JOIN versions ON versions.id = answers.version"

_LOST_ZEROS = 11  # the most that a spreadsheet is taken to have dropped from an id


def as_row(fields: Record) -> Row:
    """Build a `Row` from a record that starts with the columns of `ROW_FIELDS`."""
    number, batch, id, key, cells, inputs = fields[:6]
    return Row(number, batch, id, key, from_json(cells), from_json(inputs))


def as_rows(records: Sequence[Record]) -> list[Row]:
    """Do what `as_row` does for many records, whose JSON is decoded in one call."""
    numbers, batches, ids, keys, cells, inputs, *_ = zip(*records, strict=True)
    decoded = (from_json(f"[{','.join(texts)}]") for texts in (cells, inputs))
    return list(map(Row, numbers, batches, ids, keys, *decoded))


def all_batches(db: Database) -> list[ProjectBatch]:
    """Read every batch with its latest upload, oldest first."""
    found = db.execute(
        """SELECT batches.id, name, reading, max(uploads.id) FROM batches JOIN uploads ON batch = batches.id
        GROUP BY batches.id ORDER BY batches.id"""
    )
    return [ProjectBatch(number, name, Upload(**json.loads(reading))) for number, name, reading, _ in found]


def all_headings(db: Database) -> list[str]:
    """Return the headings of every file that was added, also of one that has been replaced since."""
    return db.column("SELECT DISTINCT value FROM uploads, json_each(reading, '$.columns')")


def find_batch(db: Database, name: str) -> ProjectBatch:
    """Return the batch with this name, or raise an `InputError` that lists the names."""
    batches = {each.name: each for each in all_batches(db)}
    if name not in batches:
        names = listing(list(reversed(batches)), 8) or "none"
        raise InputError(f"No batch is called {listing([name])}. The project has {names}.")
    return batches[name]


def batch_of(db: Database, row: Row) -> ProjectBatch:
    """Return the batch that a row is in."""
    return next(each for each in all_batches(db) if each.id == row.batch)


def chosen_batches(db: Database, name: str | None) -> list[ProjectBatch]:
    """Return the batch of that name, or all if there is no name."""
    return all_batches(db) if name is None else [find_batch(db, name)]


def schema(db: Database) -> Schema | None:
    """Return the columns that the project's models read, as its first file settled them; None before that."""
    reading = db.value("SELECT reading FROM uploads LIMIT 1")
    return None if reading is None else Schema(json.loads(reading)["kinds"])


def label_separator(db: Database) -> str:
    """Return what separates a row's labels in the project's files."""
    chosen = [each.upload.label_sep for each in all_batches(db) if each.upload.label_sep is not None]
    return chosen[-1] if chosen else "|"


def row(db: Database, number: int) -> Row:
    """Read the row with this number, as its batch's latest file has it."""
    query = f"SELECT {ROW_FIELDS} FROM answers {WITH_ROWS} WHERE answers.row = ?"
    return as_row(db.execute(query, (number,)).fetchone())


def rows_named(db: Database, id: str) -> list[Row]:
    """Return the row of each batch that has this id."""
    query = f"""SELECT {ROW_FIELDS} FROM rows CROSS JOIN answers ON answers.row = rows.id
        CROSS JOIN versions ON versions.id = answers.version WHERE name = ? AND NOT is_gone"""
    found = db.execute(query, (id,)).fetchall()
    return list(map(as_row, found))


def rows_padded(db: Database, id: str) -> list[Row]:
    """Return the rows whose id a spreadsheet would turn into this one, by dropping its leading zeros."""
    if not id.isdecimal():
        return []
    return [each for count in range(1, _LOST_ZEROS + 1) for each in rows_named(db, "0" * count + id)]


def decided_texts(db: Database) -> Iterator[list[tuple[int, list[object]]]]:
    """Yield the key and the inputs of each text that has a decision, some thousands at a time."""
    found = db.execute(
        """SELECT key, inputs FROM versions
        WHERE inputs IS NOT NULL AND key IN (SELECT key FROM decisions) GROUP BY key"""
    )
    while chunk := found.fetchmany(4096):
        yield [(key, json.loads(inputs)) for key, inputs in chunk]


def keys_of(db: Database, row: int) -> list[int]:
    """Return the keys of all the texts that a row has had."""
    return db.column("SELECT DISTINCT key FROM versions WHERE row = ?", row)


def has_text(db: Database, row: int, key: int) -> bool:
    """Tell whether a row is still in its batch, with the text that has this key."""
    return bool(db.value("SELECT 1 FROM answers WHERE row = ? AND key = ? AND NOT is_gone", row, key))


def add_batch(db: Database, name: str) -> int:
    """Store a new, empty batch, and return its number."""
    return db.add("batches", name=name)
