"""Handing rows to people one at a time, and taking their decisions."""

import json
import sqlite3
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from hashlib import sha256

from taxolearn._data.cells import as_text
from taxolearn._io.labels.reader import LabelReader
from taxolearn._project.categories import Category
from taxolearn._project.database import Database, as_json, latest, scalar, storable, transaction
from taxolearn._project.decisions import DECISION, Verdict, checked_note, find_row, record
from taxolearn._project.labels import CANNOT_BE_CODED, listed, packed, unpacked
from taxolearn._project.neighbours import Neighbour, neighbours
from taxolearn._project.settings import Settings
from taxolearn._project.store import Store, find_batch
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.taxonomy import Taxonomy

LEASE_SECONDS = 900
_MOST_COUNTED = 100_000


@dataclass(frozen=True)
class Card:
    """A row as a person sees it. Nothing on it tells an audit's row from another."""

    id: str
    batch: str
    inputs: dict[str, str]  # the columns that the model reads
    others: dict[str, str]
    suggestions: list[Category]
    neighbours: list[Neighbour]
    decided: list[Category]  # its labels, if a person has given any
    remark: str
    taxonomy: int  # its version


@dataclass(frozen=True)
class About:
    """What a reviewer's page needs to know, quickly."""

    name: str
    key: str  # tells this project from another that is served at the same address later
    batches: list[str]
    several: bool  # whether rows often have several labels
    taxonomy: int
    left: int  # rows in the queue
    left_is_more: bool  # counting stopped early


def card(db: Database, row: sqlite3.Row, taxonomy: Taxonomy) -> Card:
    batch = db.execute("SELECT * FROM batches WHERE id = ?", (row["batch"],)).fetchone()
    inputs = dict(zip(Settings.read(db).columns.inputs, map(as_text, json.loads(row["inputs"])), strict=True))
    cells = zip(json.loads(batch["columns"]), map(as_text, json.loads(row["cells"])), strict=True)
    others = {name: text for name, text in cells if name not in inputs and name != batch["id_column"]}
    suspicion = db.execute("SELECT * FROM suspects WHERE row = ?", (row["row"],)).fetchone()
    labels, remark = unpacked(row["suggestions"]), ""
    if suspicion:
        labels, remark = unpacked(suspicion["suggested"]), suspicion["why"]
    elif row["reason"] == "recode":
        remark = "Its category was split. These are the candidates."
    elif row["disputed"] and row["decided"] is None:
        remark = "People have given this text different labels. Your decision settles it."
    # The answer of a match or a rule must be on offer too, or an audit would be biased against it.
    labels += tuple(label for label in unpacked(row["labels"]) if label not in labels)
    return Card(
        row["name"],
        batch["name"],
        inputs,
        others,
        [Category.of(taxonomy, label) for label in labels],
        neighbours(db, row, taxonomy),
        [Category.of(taxonomy, label) for label in listed(row["decided"])],
        remark,
        latest(db, "taxonomies"),
    )


def next_rows(store: Store, who: str, holder: str, n: int, batch: str | None) -> list[Card]:
    """The holder's rows, topped up to n. Nobody else gets their texts for a while."""
    with store.connected() as db:
        db.execute("PRAGMA synchronous = NORMAL")  # a lease need not outlive a power cut
        with transaction(db):
            db.execute("DELETE FROM leases WHERE until < ?", (time.time(),))
            chosen = "" if batch is None else f"AND batch = {find_batch(db, batch)['id']}"
            rows: dict[int, sqlite3.Row] = {}
            free = (
                "key NOT IN (SELECT key FROM leases) AND key NOT IN (SELECT key FROM skips WHERE who = :who)"
            )
            own = "leases CROSS JOIN answers USING (row) WHERE holder = :holder"
            for source, order in (
                (own, "leases.rowid"),
                (f"answers INDEXED BY queue WHERE {free}", "batch, priority"),
            ):
                query = (
                    f"SELECT row, answers.key FROM {source} AND reason IS NOT NULL {chosen} ORDER BY {order}"
                )
                with closing(db.execute(query, {"who": who, "holder": holder})) as found:
                    while len(rows) < n and (row := found.fetchone()):
                        rows.setdefault(row["key"], row)
            for row in rows.values():
                lease(db, row["row"], holder)
        with transaction(db, "DEFERRED"):
            query = "SELECT * FROM rows JOIN answers ON row = id WHERE id = ?"
            whole = [db.execute(query, (row["row"],)).fetchone() for row in rows.values()]
            return [card(db, row, store.taxonomy(db)) for row in whole]


def lease(db: Database, row: int, holder: str) -> None:
    """Take or keep a row's text, unless someone else has it."""
    db.execute(
        """INSERT INTO leases SELECT key, row, ?2, ?3 FROM answers WHERE row = ?1
        ON CONFLICT (key) DO UPDATE SET until = ?3, row = ?1 WHERE holder = ?2""",
        (row, holder, time.time() + LEASE_SECONDS),
    )


def suspect_cards(store: Store, n: int) -> list[Card]:
    with store.reading() as db:
        query = """SELECT rows.*, answers.* FROM suspects CROSS JOIN answers USING (row)
            CROSS JOIN rows ON id = row ORDER BY rank LIMIT ?"""
        return [card(db, row, store.taxonomy(db)) for row in db.execute(query, (n,))]


def about(store: Store) -> About:
    with store.reading() as db:
        born = scalar(db, "SELECT made_at FROM taxonomies WHERE id = 1")
        left = "SELECT count(*) FROM (SELECT 1 FROM answers WHERE reason IS NOT NULL LIMIT ?)"
        count = scalar(db, left, _MOST_COUNTED)
        return About(
            storable(store.folder.resolve().name),
            sha256(bytes(store.folder.resolve()) + born.encode()).hexdigest()[:16],
            [name for (name,) in db.execute("SELECT name FROM batches ORDER BY id")],
            Settings.read(db).several,
            latest(db, "taxonomies"),
            count,
            count == _MOST_COUNTED,
        )


def decide(
    store: Store,
    id: str,
    labels: Sequence[str],
    who: str,
    note: str = "",
    shown: Sequence[str] | None = None,
    request: str | None = None,
    version: int | None = None,
) -> int:
    """Give the decision's number. `version` is that of the taxonomy that the person chose from."""
    with store.writing() as db:
        if request and (number := scalar(db, "SELECT id FROM decisions WHERE request = ?", request)):
            return number
        if version not in (None, latest(db, "taxonomies")):
            raise InputError("The taxonomy was revised in the meantime. Decide the row again.")
        reader = LabelReader(store.taxonomy(db))
        stored = packed(reader.node(storable(label)) for label in labels if label != CANNOT_BE_CODED)
        offered = None if shown is None else as_json(shown)
        verdict = Verdict(find_row(db, id)["row"], stored, checked_note(note), offered, request)
        record(db, [verdict], DECISION, who)
        return latest(db, "decisions")


def skip(db: Database, id: str, who: str) -> None:
    """Leave a row to the others."""
    key = find_row(db, id)["key"]
    db.execute("INSERT OR IGNORE INTO skips VALUES (?, ?)", (who, key))
    db.execute("DELETE FROM leases WHERE key = ?", (key,))


def unskip(db: Database, id: str | None, who: str, holder: str) -> None:
    """That row, or all."""
    if id is None:
        db.execute("DELETE FROM skips WHERE who = ?", (who,))
    else:
        row = find_row(db, id)
        db.execute("DELETE FROM skips WHERE who = ? AND key = ?", (who, row["key"]))
        lease(db, row["row"], holder)
