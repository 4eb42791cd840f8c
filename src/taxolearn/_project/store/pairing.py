"""Finds which of a batch's rows each row of its corrected file is. The file is staged in `incoming`."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import partial

from taxolearn._data.cells import as_text
from taxolearn._io.table import heading_key
from taxolearn._project.facts import ProjectBatch, hashed
from taxolearn._project.store import batches, catalogue
from taxolearn._project.store.database import Database, Record, as_json, from_json

_UNPAIRED = """answers CROSS JOIN rows ON rows.id = answers.row WHERE answers.batch = ?1 AND name NOT NULL
    AND answers.row NOT IN (SELECT row FROM incoming WHERE row NOT NULL)"""
_STORED_CELLS = "(SELECT cells FROM versions WHERE id = version)"


class MayBeErased(Exception):
    """The row on this line of a file without ids may be an erased one, or another with its text."""

    def __init__(self, line: int) -> None:
        self.line = line


def id_mark(secret: str, id: str) -> int:
    """Return the keyed hash by which an erased id is known again, also if it has lost its leading zeros."""
    return hashed(f"{secret}\n{id.lstrip('0') if id.isdecimal() else id}")


def cells_mark(secret: str, stored: str) -> int:
    """Return the keyed hash by which an erased row without an id is known again, from its stored cells."""
    return hashed(f"{secret}\n{_as_texts(from_json(stored))}")


def text_mark(secret: str, key: int | None) -> int:
    """Return the keyed hash by which such a row is known if its other cells have changed, from its key."""
    return hashed(f"{secret}\n{key}")


def _as_texts(cells: Iterable[object]) -> str:
    """Join cells into one text, which is the same whether a file had them as numbers or as texts."""
    return as_json([as_text(cell).strip() for cell in cells])


def by_ids(db: Database, batch: ProjectBatch) -> None:
    """Pair each staged row with the batch's row that has exactly its id."""
    query = "UPDATE incoming SET row = (SELECT id FROM rows WHERE name = incoming.name AND batch = ?)"
    db.execute(query, (batch.id,))


def with_ids(db: Database, batch: ProjectBatch) -> int:
    """Pair staged rows with the batch's by their ids, which may have lost leading zeros.

    Staged rows that were erased are dropped, and their number is returned.
    """
    by_ids(db, batch)
    padded = defaultdict(list)
    for row, name in db.execute(f"SELECT answers.row, name FROM {_UNPAIRED} AND name GLOB '0*'", (batch.id,)):
        if name.isdecimal():
            padded[name.lstrip("0") or "0"].append((row, name))
    db.executemany(
        "UPDATE incoming SET row = ?, name = ? WHERE name = ? AND row IS NULL",
        [(*rows[0], number) for number, rows in padded.items() if len(rows) == 1],
    )
    marks, secret = _marks(db, batch, "id_mark"), catalogue.settings(db).key
    if not marks:
        return 0
    new = db.execute("SELECT rowid, name FROM incoming WHERE row IS NULL")
    return _drop(db, [place for place, name in new if marks[id_mark(secret, name)]])


def without_ids(db: Database, batch: ProjectBatch) -> int:
    """Pair staged rows with the batch's by their cells, then their text, then their place.

    New rows are numbered. Staged rows that were erased are dropped, and their number is returned.
    """
    erased = 0
    if numbered := db.value("SELECT count(*) FROM rows WHERE batch = ?", batch.id):
        _by_equal(db, batch, "cells", _STORED_CELLS)
        _by_shared_columns(db, batch)
        erased_rows = _ErasedRows(db, batch)
        erased = erased_rows.drop_by_cells()
        _by_equal(db, batch, "key", "answers.key")
        erased_rows.check_none_is_left()
        _by_place(db, batch)
    db.execute("DROP INDEX incoming_by_name")  # nothing looks the new names up
    if not numbered:
        db.execute("UPDATE incoming SET name = ? || '#' || rowid", (batch.name,))
        return erased
    db.execute("UPDATE incoming SET name = (SELECT name FROM rows WHERE id = row) WHERE row NOT NULL")
    db.execute(
        """UPDATE incoming SET name = ?1 || '#' || (?2 + rank) FROM
        (SELECT rowid AS place, row_number() OVER (ORDER BY rowid) AS rank FROM incoming WHERE row IS NULL)
        WHERE incoming.rowid = place""",
        (batch.name, numbered),
    )
    return erased


def _by_equal(db: Database, batch: ProjectBatch, column: str, stored: str) -> None:
    """Pair unpaired rows whose staged `column` equals the SQL expression `stored`.

    Among equal rows the first goes with the first, the second with the second, and so on.
    """
    db.execute(
        f"""CREATE TEMP TABLE unpaired AS SELECT answers.row AS old, {stored} AS value,
        row_number() OVER (PARTITION BY {stored} ORDER BY is_gone, answers.row) AS rank FROM {_UNPAIRED}""",
        (batch.id,),
    )
    db.execute("CREATE INDEX unpaired_by_value ON unpaired (value, rank)")
    db.execute(
        f"""UPDATE incoming SET row = old FROM (
            SELECT rowid AS place, {column} AS value, row_number() OVER (PARTITION BY {column}
            ORDER BY rowid) AS rank
            FROM incoming WHERE row IS NULL
        ) CROSS JOIN unpaired USING (value, rank) WHERE incoming.rowid = place"""
    )
    db.execute("DROP TABLE unpaired")


def _by_shared_columns(db: Database, batch: ProjectBatch) -> None:
    """Pair unpaired rows that read alike in the columns that both files have, apart from their labels."""
    earlier = batches.find_batch(db, batch.name).upload
    old, new = (list(map(heading_key, upload.columns)) for upload in (earlier, batch.upload))
    labels = set(map(heading_key, (*earlier.label_columns, *batch.upload.label_columns)))
    shared = [name for name in new if name in old and name not in labels]

    def shared_cells(headings: list[str], stored: str | None) -> str | None:
        """Return a row's cells in the shared columns as one text."""
        if stored is None:
            return None
        cells = dict(zip(headings, from_json(stored), strict=False))
        return _as_texts(map(cells.get, shared))

    if shared:
        db.create_function("new_cells", 1, partial(shared_cells, new))
        db.create_function("old_cells", 1, partial(shared_cells, old))
        _by_equal(db, batch, "new_cells(cells)", f"old_cells({_STORED_CELLS})")


def _by_place(db: Database, batch: ProjectBatch) -> None:
    """Pair the remaining rows by their place, taking their texts to have been corrected.

    That is done only where equally many are left after the same paired row in both files.
    """
    paired = set(db.column("SELECT row FROM incoming WHERE row NOT NULL"))
    old_after, new_after, anchor = defaultdict(list), defaultdict(list), 0
    for (row,) in db.execute(
        "SELECT row FROM answers WHERE batch = ? AND NOT is_gone ORDER BY row", (batch.id,)
    ):
        if row in paired:
            anchor = row
        else:
            old_after[anchor].append(row)
    anchor = 0
    for place, row in db.execute("SELECT rowid, row FROM incoming ORDER BY rowid"):
        if row is None:
            new_after[anchor].append(place)
        else:
            anchor = row
    for anchor, rows in old_after.items():
        if len(rows) == len(new_after[anchor]):
            db.executemany(
                "UPDATE incoming SET row = ? WHERE rowid = ?", zip(rows, new_after[anchor], strict=True)
            )


class _ErasedRows:
    """Drops unpaired staged rows that were erased from a batch without ids: at most one for each erasure."""

    def __init__(self, db: Database, batch: ProjectBatch) -> None:
        self._db, self._secret = db, catalogue.settings(db).key
        self._cells, self._texts = _marks(db, batch, "cells_mark"), _marks(db, batch, "text_mark")

    def drop_by_cells(self) -> int:
        """Drop the rows that have all of an erased row's cells, and return their number."""
        erased = []
        for place, cells, key in self._unpaired():
            if self._cells[mark := cells_mark(self._secret, cells)]:
                self._cells[mark] -= 1
                self._texts[text_mark(self._secret, key)] -= 1
                erased.append(place)
        return _drop(self._db, erased)

    def check_none_is_left(self) -> None:
        """Raise `MayBeErased` if an unpaired row has the text of an erased row that has not been found."""
        for place, _, key in self._unpaired():
            if self._texts[text_mark(self._secret, key)] > 0:
                raise MayBeErased(self._db.value("SELECT line FROM incoming WHERE rowid = ?", place))

    def _unpaired(self) -> Iterable[Record]:
        """Return the place, cells and key of each unpaired staged row, or none if nothing was erased."""
        return (
            self._db.execute("SELECT rowid, cells, key FROM incoming WHERE row IS NULL")
            if self._cells
            else ()
        )


def _marks(db: Database, batch: ProjectBatch, column: str) -> Counter[int]:
    """Count the keyed hashes of a batch's erased rows, in one `column` of the erasures."""
    return Counter(
        db.column(f"SELECT {column} FROM erasures JOIN rows ON id = row WHERE batch = ?", batch.id)
    )


def _drop(db: Database, places: list[int]) -> int:
    """Delete the staged rows with these rowids, and return their number."""
    db.executemany("DELETE FROM incoming WHERE rowid = ?", [(place,) for place in places])
    return len(places)
