"""The only two ways in which facts leave the store: removing a batch, and erasing a row."""

import errno
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from taxolearn._project.facts import match_key
from taxolearn._project.store import answers, batches, catalogue, words
from taxolearn._project.store.database import Database, as_json, from_json, now
from taxolearn._project.store.pairing import cells_mark, id_mark, text_mark

_OF_ROWS = ("suggestions", "suspects", "leases", "handouts", "recodings", "former_labels")
_WITH_KEYS = ("versions", "decisions", "proposals")


@contextmanager
def _allowing_deletion(db: Database) -> Iterator[None]:
    """Lift the triggers that protect decisions for the length of a block, then rebuild the word index."""
    db.add("dropping", is_allowed=1)
    yield
    db.execute("DELETE FROM dropping")
    words.rebuild(db)


def _drop_models(db: Database, rows: str, *parameters: object) -> list[int]:
    """Mark as dropped the models that may have learned from the rows of a query; return their numbers."""
    first = db.value(f"SELECT min(id) FROM decisions WHERE row IN ({rows})", *parameters)
    dropped = db.column("SELECT id FROM models WHERE last_decision >= ? AND NOT is_dropped", first)
    db.execute("UPDATE models SET is_dropped = 1 WHERE last_decision >= ?", (first,))
    if dropped:
        db.execute("DELETE FROM suspects")  # a suspicion may quote another row
    return dropped


def decisions_in(db: Database, batch: int) -> tuple[int, int]:
    """Count a batch's examples, and the decisions that named people made in it."""
    examples, personal = db.execute(
        """SELECT total(kind = 'example'), total(kind IN ('decision', 'ruling')) FROM decisions
        WHERE batch = ?""",
        (batch,),
    ).fetchone()
    return int(examples), int(personal)


def remove_batch(db: Database, batch: int) -> list[int]:
    """Delete a batch and all that was said of it. Return the models that had learned from it."""
    rows = f"SELECT id FROM rows WHERE batch = {batch}"
    rounds = f"SELECT id FROM rounds WHERE batch = {batch}"
    audits = f"SELECT id FROM audits WHERE round IN ({rounds})"
    models = _drop_models(db, rows)
    if not db.value("SELECT 1 FROM batches WHERE id != ?", batch):  # the next may have other columns
        models += db.column("SELECT id FROM models WHERE NOT is_dropped")
        db.execute("UPDATE models SET is_dropped = 1")
    db.execute("CREATE TEMP TABLE freed AS SELECT DISTINCT key FROM decisions WHERE batch = ?", (batch,))
    with _allowing_deletion(db):
        answers.forget_batch(db, batch)
        for table in (*_OF_ROWS, *_WITH_KEYS, "erasures"):
            db.execute(f"DELETE FROM {table} WHERE row IN ({rows})")
        for table in ("verdicts", "closings"):
            db.execute(f"DELETE FROM {table} WHERE audit IN ({audits})")
        db.execute(f"DELETE FROM audits WHERE round IN ({rounds})")
        for table in ("replies", "rounds", "uploads", "rows"):
            db.execute(f"DELETE FROM {table} WHERE batch = {batch}")
        db.execute(f"DELETE FROM batches WHERE id = {batch}")
    db.execute("DELETE FROM skips WHERE NOT EXISTS (SELECT 1 FROM answers WHERE key = skips.key)")
    chosen = "SELECT value FROM json_each(?1)"
    db.execute(f"DELETE FROM suggestions WHERE model IN ({chosen})", (as_json(models),))
    recoded = db.column(f"DELETE FROM recodings WHERE model IN ({chosen}) RETURNING row", as_json(models))
    answers.refresh(
        db,
        f"""{chosen} UNION SELECT row FROM answers WHERE key IN freed
        UNION SELECT row FROM proposals WHERE is_drawn AND key IN freed
        UNION SELECT row FROM decisions WHERE is_doubled""",
        as_json(recoded),
    )
    return models


def rows_ever_named(db: Database, id: str) -> list[tuple[int, int]]:
    """Return the number and the batch of each row with this id, also of those that have left their batch."""
    return db.execute("SELECT id, batch FROM rows WHERE name = ?", (id,)).fetchall()


def was_erased(db: Database, id: str) -> bool:
    """Tell whether a row with this id has been erased from any batch."""
    return bool(db.value("SELECT 1 FROM erasures WHERE id_mark = ?", id_mark(catalogue.settings(db).key, id)))


def erase_rows(db: Database, id: str, rows: Sequence[int]) -> list[int]:
    """Blank all that could identify some rows. Return the models that had learned from them.

    Their labels stay, with no text or id, because an audit that had drawn them must keep its evidence.
    """
    chosen, last_version = ", ".join(map(str, rows)), db.latest("versions")
    models = _drop_models(db, chosen)
    secret = catalogue.settings(db).key
    is_numbered = any(id.startswith(f"{each.name}#") for each in batches.all_batches(db))
    for row in rows:
        marks = {"id_mark": id_mark(secret, id)}
        if is_numbered:
            query = "SELECT cells, inputs FROM versions WHERE row = ? AND cells NOT NULL ORDER BY id DESC"
            cells, inputs = db.execute(query, (row,)).fetchone()
            marks["cells_mark"] = cells_mark(secret, cells)
            marks["text_mark"] = text_mark(secret, match_key(from_json(inputs)))
        db.add("erasures", row=row, made_at=now(), **marks)
    with _allowing_deletion(db):
        for table in _OF_ROWS:
            db.execute(f"DELETE FROM {table} WHERE row IN ({chosen})")
        db.execute(
            f"UPDATE skips SET note = '' WHERE key IN (SELECT key FROM versions WHERE row IN ({chosen}))"
        )
        db.execute(f"UPDATE rows SET name = NULL WHERE id IN ({chosen})")
        db.execute(f"UPDATE versions SET cells = NULL, inputs = NULL WHERE row IN ({chosen})")
        db.execute(f"UPDATE decisions SET note = '', shown = '[]', request = NULL WHERE row IN ({chosen})")
        db.execute(f"UPDATE proposals SET advice = NULL WHERE row IN ({chosen})")
        for key in db.column(f"SELECT DISTINCT key FROM versions WHERE row IN ({chosen})"):
            if not db.value("SELECT 1 FROM versions WHERE key = ? AND inputs NOT NULL", key):
                _forget_text(db, key)
    for row in rows:
        db.add(
            "versions", row=row, key=db.value("SELECT key FROM versions WHERE row = ? ORDER BY id DESC", row)
        )
    answers.follow_versions(db, last_version, db.latest("decisions"))
    catalogue.write_value(db, "is_scrub_due", True)
    return models


def _forget_text(db: Database, key: int) -> None:
    """Replace the hash of a text that no row has any longer, since a guess could be checked against it."""
    other = secrets.randbits(63)
    for table in _WITH_KEYS:
        db.execute(f"UPDATE {table} SET key = ? WHERE key = ?", (other, key))
    for table in ("skips", "replies"):
        db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
    answers.rekey(db, key, other)


def is_scrub_due(db: Database) -> bool:
    """Tell whether bytes of an erased row may still be in the database's files."""
    return bool(catalogue.read_value(db, "is_scrub_due"))


def scrub(db: Database) -> None:
    """Write the database afresh and empty its log, so that no deleted byte is left in either."""
    with db.only_writer():
        db.execute("VACUUM")
        is_blocked = db.value("PRAGMA wal_checkpoint(TRUNCATE)")
    if is_blocked:
        remedy = "Another program is reading the project, so the erasure is not finished. Give it again"
        raise OSError(errno.EBUSY, remedy)
    with db.writing():
        catalogue.write_value(db, "is_scrub_due", False)
