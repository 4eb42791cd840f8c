"""Adding a file as a batch: whole or not at all, and only once."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import chain, count, islice
from typing import Any

from taxolearn._data.cells import as_text
from taxolearn._project.data_file import DataFile, Wishes, file_name
from taxolearn._project.database import Database, as_json, latest, now, scalar, storable, transaction
from taxolearn._project.decisions import EXAMPLE, ROW_TEXT, Verdict, checked_name, record
from taxolearn._project.files import Options, cell_text
from taxolearn._project.labels import as_stored
from taxolearn._project.matches import refresh_matches, text_key
from taxolearn._project.settings import Settings
from taxolearn._project.store import Store
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.progress import log, progress

_PREVIEWED, _PREVIEWED_CHARACTERS = 6, 200


@dataclass(frozen=True)
class Added:
    batch: str | None  # None if the file brought no new row
    examples: int  # rows that came with a label
    work: int  # new rows without one
    known: int  # rows that the project had already

    def __str__(self) -> str:
        if self.batch is None and not self.examples:
            return f"The project has these {self.known:,} rows already. Nothing changed."
        known = f" {self.known:,} rows were in the project already." if self.known else ""
        place = f" as the batch {self.batch!r}" if self.batch else ""
        return f"Added {self.examples:,} examples and {self.work:,} rows to code{place}.{known}"


@dataclass(frozen=True)
class Preview:
    """How a file would be read."""

    columns: list[str]
    rows: list[list[str]]  # the first few
    summary: str = ""
    inputs: list[str] = field(default_factory=list)  # the columns that a model reads
    label: str | None = None
    id: str | None = None
    fault: str = ""  # why its columns cannot be used as they are


def preview(store: Store, data: Any, wishes: Wishes, options: Options) -> Preview:
    with store.reading() as db:
        known, taxonomy = Settings.read(db).columns, store.taxonomy(db)
    with DataFile.open_table(data, known, wishes, options) as table:
        first = list(islice(table.rows, _PREVIEWED))
        table.rows, columns = chain(first, table.rows), table.columns
        seen = Preview(columns, [[as_text(cell)[:_PREVIEWED_CHARACTERS] for cell in row] for _, row in first])
        try:
            file = DataFile(table, taxonomy, known, wishes, options)
        except InputError as error:
            return replace(seen, fault=str(error).removeprefix(f"{table.name}: "))
        label, id = (None if at is None else columns[at] for at in (file.label_at, file.id_at))
        inputs = [columns[at] for at in file.rows.input_places.values()]
        return replace(seen, summary=_summary(file), inputs=inputs, label=label, id=id)


def add(store: Store, data: Any, name: str | None, wishes: Wishes, options: Options) -> Added:
    name = None if name is None else checked_name(name, "A batch's name")
    with store.connected() as db:
        known, version = Settings.read(db).columns, latest(db, "taxonomies")
        with (
            DataFile.open(data, store.taxonomy(db, version), known, wishes, options) as file,
            transaction(db, "DEFERRED"),
        ):
            digest = _stage(db, file)
        log.info(" ".join([f"Read {file.table.name} ({_summary(file)}).", *file.table.notes]))
        with transaction(db):
            settings, size = Settings.read(db), scalar(db, "SELECT count(*) FROM incoming")
            if scalar(db, "SELECT 1 FROM batches WHERE digest = ?", digest):
                return Added(None, 0, 0, size)
            if version != latest(db, "taxonomies") or settings.columns.kinds not in ({}, file.columns.kinds):
                raise InputError("The project changed while the file was read. Add it again.")
            replace(settings, columns=file.columns).write(db)
            return _insert(
                db, file, _batch_name(db, name, data), digest, size, ids_are_wished=bool(wishes.id)
            )


def _summary(file: DataFile) -> str:
    table, parts = file.table, [f"inputs {listing(file.columns.inputs, 4)}"]
    for role, at in (("label", file.label_at), ("id", file.id_at)):
        parts.append(f"no {role} column" if at is None else f"{role} {listing([table.columns[at]])}")
    return "; ".join([table.form, *parts])


def _stage(db: Database, file: DataFile) -> str:
    """Copy the rows to a temporary table, so that reviewers do not wait for the file. Give their digest."""
    table = file.table
    digest = sha256(as_json([table.columns, file.label_at]).encode())

    def staged() -> Iterator[tuple[object, ...]]:
        with progress("Reading rows") as advance:
            for line, cells, inputs, labels, note in file.rows:
                digest.update((stored := as_json(cells)).encode())
                id = None if file.id_at is None else storable(cell_text(cells, file.id_at))
                yield (
                    line,
                    id,
                    text_key(inputs, id or digest.hexdigest()),
                    stored,
                    as_json(inputs),
                    as_stored(labels),
                    storable(note),
                )
                if line % 1000 == 0:
                    advance(1000)

    db.execute("CREATE TEMP TABLE incoming (line, name TEXT, key, cells, inputs, labels, note)")
    db.executemany("INSERT INTO incoming VALUES (?, ?, ?, ?, ?, ?, ?)", staged())
    return digest.hexdigest()


def _batch_name(db: Database, wish: str | None, data: Any) -> str:
    taken = {name for (name,) in db.execute("SELECT name FROM batches")}
    if wish in taken:
        raise InputError(f"Another batch is called {wish!r}. Choose a new name with --batch.")
    stem = wish or checked_name(file_name(data).split(".")[0][:90].strip() or "batch", "A batch's name")
    return next(name for n in count(1) if (name := stem if n == 1 else f"{stem}-{n}") not in taken)


def _id_fault(db: Database, file: DataFile) -> InputError | None:
    faults = {
        "is empty": "SELECT line, name FROM incoming WHERE name = ''",
        "stands on an earlier row too": """SELECT max(line), name FROM incoming
            GROUP BY name HAVING count(*) > 1""",
        "belongs to another text in the project": """SELECT line, name FROM incoming JOIN rows USING (name)
            JOIN answers ON row = rows.id WHERE answers.key != incoming.key""",
    }
    for fault, query in faults.items():
        if found := db.execute(f"{query} LIMIT 1").fetchone():
            return file.table.error(f"The id {listing([found[1]])} {fault}.", found[0])
    return None


def _insert(
    db: Database, file: DataFile, name: str, digest: str, size: int, *, ids_are_wished: bool
) -> Added:
    id_column = None if file.id_at is None else file.table.columns[file.id_at]
    if id_column and (fault := _id_fault(db, file)):
        if ids_are_wished:
            raise InputError(f"{fault} Correct it, or pass --id '' to have the rows numbered.")
        log.warning(f"{fault} So the rows are numbered instead, from {name}#1.")
        id_column = None
    if id_column is None:
        db.execute("UPDATE incoming SET name = ? || '#' || rowid", (name,))
        if scalar(db, "SELECT 1 FROM incoming JOIN rows USING (name)"):
            raise InputError(f"Ids such as {name}#1 are in use. Choose a new name with --batch.")
    before, batch = latest(db, "rows"), latest(db, "batches") + 1
    added = db.execute(
        """INSERT INTO rows (id, name, cells, inputs) SELECT ? + rowid, name, cells, inputs FROM incoming
        WHERE name NOT IN (SELECT name FROM rows WHERE id <= ?1) ORDER BY rowid""",
        (before,),
    ).rowcount
    if added:
        db.execute(
            "INSERT INTO batches (id, name, digest, added_at, columns, id_column) VALUES (?, ?, ?, ?, ?, ?)",
            (batch, name, digest, now(), as_json(file.table.columns), id_column),
        )
    db.execute(
        """INSERT INTO answers (row, batch, key) SELECT rows.id, ?2, key
        FROM incoming CROSS JOIN rows ON rows.id = ?1 + incoming.rowid""",
        (before, batch),
    )
    db.execute(f"INSERT INTO row_words (rowid, text) SELECT id, {ROW_TEXT} FROM rows WHERE id > ?", (before,))
    # A file that grew may bring its old labels again, which must not undo what people corrected since.
    labelled = db.execute(
        """SELECT row, incoming.labels, note FROM incoming CROSS JOIN rows USING (name) CROSS JOIN answers
        ON row = rows.id WHERE incoming.labels IS NOT NULL AND decision IS NULL"""
    )
    examples = record(db, (Verdict(*each) for each in labelled), EXAMPLE, name)
    db.execute("DROP TABLE incoming")
    refresh_matches(db, "SELECT key FROM answers WHERE row > ?1 AND decided IS NULL", before)
    work = scalar(db, "SELECT count(*) FROM answers WHERE row > ? AND decided IS NULL", before)
    return Added(name if added else None, examples, work, size - added)
