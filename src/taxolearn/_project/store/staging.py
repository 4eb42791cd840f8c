"""A file's rows on their way in: set aside, compared with the batches, and then stored."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import NamedTuple

from taxolearn._project.facts import ProjectBatch, hashed
from taxolearn._project.store import answers, pairing, words
from taxolearn._project.store.database import Database, as_json, from_json, json_rows, now, packed
from taxolearn._taxonomy.ids import LabelSet

# The rows of batch ?1 that the staged file lacks.
_DROPPED = """SELECT row FROM answers WHERE batch = ?1 AND NOT is_gone
    AND row NOT IN (SELECT row FROM incoming WHERE row NOT NULL)"""
_STANDING_EXAMPLE = """kind = 'example'
    AND NOT EXISTS (SELECT 1 FROM decisions AS later WHERE later.undoes = decisions.id)"""


class IncomingRows(NamedTuple):
    """Some rows of a file that is being added. Each field has an entry for each row, or columns that do."""

    lines: Sequence[int]
    ids: Sequence[str | None]
    keys: Sequence[int | None]  # None for an empty row
    cells: Sequence[Sequence[object]]
    inputs: Sequence[Sequence[object]]
    labels: Sequence[LabelSet | None]
    notes: Sequence[str]


class BatchOverlap(NamedTuple):
    """What a staged file has in common with a batch."""

    rows: int  # in the batch
    ids: int
    texts: int  # under the same id; if the file has no ids, anywhere


class BatchChanges(NamedTuple):
    """What a staged file does to its batch."""

    new: int
    work: int  # new rows with no label
    changed: int  # rows with another text
    dropped: int
    dropped_decisions: int
    unlabelled: int  # rows that stay, and had a label in the earlier file but have none in this
    erased: int  # rows of the file that stay out


def stage(db: Database, blocks: Iterable[IncomingRows]) -> int:
    """Copy a file's rows to a temporary table, so that coders do not wait for it. Return their number.

    The table goes with the connection, which is quicker than dropping it.
    """
    db.execute("PRAGMA temp.page_size = 65536")
    db.execute(
        "CREATE TEMP TABLE incoming (line, name TEXT, key INTEGER, cells, inputs, labels, note, row, "
        "taxonomy)"
    )
    for each in blocks:
        # Python binds None several times as slowly as an empty text, which no id and no label set is.
        ids, labels = [id or "" for id in each.ids], [packed(own) or "" for own in each.labels]
        db.executemany(
            "INSERT INTO incoming VALUES (?, nullif(?, ''), ?, ?, ?, nullif(?, ''), ?, NULL, NULL)",
            zip(
                each.lines,
                ids,
                each.keys,
                *map(json_rows, (each.cells, each.inputs)),
                labels,
                each.notes,
                strict=True,
            ),
        )
    db.execute("CREATE INDEX incoming_by_name ON incoming (name)")
    return db.value("SELECT count(*) FROM incoming")


def repeated_id(db: Database) -> tuple[int, str] | None:
    """Return the line and the id of a staged row whose id stands on an earlier row too."""
    query = (
        "SELECT max(line), name FROM incoming WHERE name NOT NULL GROUP BY name HAVING count(*) > 1 LIMIT 1"
    )
    return db.execute(query).fetchone()


def overlaps(db: Database, *, has_ids: bool) -> dict[int, BatchOverlap]:
    """Count the ids and texts that the staged file shares with each batch, by the batch's number."""
    if not db.value("SELECT EXISTS (SELECT 1 FROM answers)"):
        return {}
    if has_ids:
        shared = """SELECT answers.batch, count(*), sum(answers.key = coalesce(incoming.key, answers.key))
            FROM incoming CROSS JOIN rows USING (name) CROSS JOIN answers ON answers.row = rows.id
            WHERE NOT is_gone GROUP BY 1"""
    else:
        shared = """SELECT batch, 0, count(*) FROM answers
            WHERE key IN (SELECT key FROM incoming) AND NOT is_gone GROUP BY 1"""
    return {
        batch: BatchOverlap(answers.size(db, batch), ids, texts)
        for batch, ids, texts in db.execute(shared).fetchall()
    }


def line_up(db: Database, own: ProjectBatch, *, has_ids: bool) -> BatchChanges:
    """Pair each staged row with its row in the batch, and count what storing them would change."""
    batch, name = own.id, own.name
    erased = pairing.with_ids(db, own) if has_ids else pairing.without_ids(db, own)
    # An empty row is like no other, and keeps the key that it has.
    db.create_function("hashed", 1, hashed)
    db.execute(
        """UPDATE incoming SET key = coalesce(
            (SELECT answers.key FROM answers JOIN versions ON versions.id = version
                WHERE answers.row = incoming.row AND versions.inputs = incoming.inputs),
            hashed(char(9) || ?1 || char(9) || name)
        ) WHERE key IS NULL""",
        (name,),
    )
    counts = db.execute(
        """SELECT total(coalesce(is_gone, 1)), total(coalesce(is_gone, 1) AND incoming.labels IS NULL),
        total(NOT is_gone AND answers.key != incoming.key) FROM incoming LEFT JOIN answers USING (row)"""
    ).fetchone()
    new, work, changed = map(int, counts)
    dropped = db.value(f"SELECT count(*) FROM ({_DROPPED})", batch)
    decided = f"SELECT count(*) FROM decisions WHERE kind IN ('decision', 'ruling') AND row IN ({_DROPPED})"
    unlabelled = db.value(
        f"""SELECT count(*) FROM incoming WHERE labels IS NULL
        AND row IN (SELECT row FROM decisions WHERE batch = ? AND {_STANDING_EXAMPLE})""",
        batch,
    )
    return BatchChanges(new, work, changed, dropped, db.value(decided, batch), unlabelled, erased)


def has_labels(db: Database) -> bool:
    """Tell whether any staged row has a label."""
    return bool(db.value("SELECT 1 FROM incoming WHERE labels NOT NULL"))


def changed_cells(db: Database) -> Iterator[tuple[int, list[object], list[object]]]:
    """Yield the line, the cells and the stored cells of each lined-up row for which those differ."""
    for line, cells, stored in db.execute(
        """SELECT line, incoming.cells, versions.cells FROM incoming CROSS JOIN answers USING (row)
        CROSS JOIN versions ON versions.id = version WHERE incoming.cells != versions.cells"""
    ):
        yield line, from_json(cells), from_json(stored)


def store(db: Database, batch: ProjectBatch, *, keeps_examples: bool) -> int:
    """Make the staged file the batch's latest, once it is lined up. Return the number of its new examples.

    If it `keeps_examples`, its labels were not read, and each row has the example that it had.
    """
    last_version, last_decision = db.latest("versions"), db.latest("decisions")
    db.add("uploads", batch=batch.id, made_at=now(), reading=as_json(asdict(batch.upload)))
    db.execute(
        f"INSERT INTO versions (row, key) SELECT row, key FROM answers WHERE row IN ({_DROPPED})", (batch.id,)
    )
    db.execute(
        "INSERT INTO rows (batch, name) SELECT ?, name FROM incoming WHERE row IS NULL ORDER BY rowid",
        (batch.id,),
    )
    pairing.by_ids(db, batch)
    db.execute(
        """INSERT INTO versions (row, key, cells, inputs)
        SELECT incoming.row, incoming.key, incoming.cells, incoming.inputs
        FROM incoming LEFT JOIN answers USING (row) LEFT JOIN versions ON versions.id = version
        WHERE (versions.cells, versions.inputs) IS NOT (incoming.cells, incoming.inputs)"""
    )
    examples = _store_examples(db, batch, keeps_examples)
    words.index(db, last_version, last_decision)
    answers.follow_versions(db, last_version, last_decision)
    return examples


def _store_examples(db: Database, batch: ProjectBatch, keeps_examples: bool) -> int:
    """Undo the examples that the file no longer has, store its new ones, and return their number."""
    values = {"batch": batch.id, "who": batch.name, "taxonomy": db.latest("taxonomies"), "now": now()}
    db.execute("CREATE INDEX incoming_by_row ON incoming (row)")
    # A code that a row already had keeps the meaning that it had then, whatever has been revised since.
    db.execute(
        f"""UPDATE incoming SET labels = old.labels, taxonomy = old.taxonomy, note = iif(?1, old.note,
        incoming.note)
        FROM (
            SELECT row, labels, taxonomy, note FROM decisions WHERE batch = ?2 AND {_STANDING_EXAMPLE}
        ) AS old
        WHERE old.row = incoming.row AND (?1 OR old.labels = incoming.labels)""",
        (keeps_examples, batch.id),
    )
    same = """incoming.row = decisions.row AND incoming.key = decisions.key
        AND incoming.labels = decisions.labels AND incoming.note = decisions.note"""
    db.execute(
        f"""INSERT INTO decisions (row, batch, key, kind, reach, labels, who, taxonomy, seen, undoes, made_at)
        SELECT row, batch, key, 'undo', 0, '[]', :who, :taxonomy, id, id, :now FROM decisions
        WHERE row IN (SELECT row FROM answers WHERE batch = :batch AND NOT is_gone) AND {_STANDING_EXAMPLE}
        AND NOT EXISTS (SELECT 1 FROM incoming WHERE {same})""",
        values,
    )
    return db.execute(
        f"""INSERT INTO decisions (row, batch, key, kind, reach, labels, who, taxonomy, seen, note, made_at)
        SELECT row, :batch, key, 'example', 0, labels, :who, coalesce(taxonomy, :taxonomy), 0, note, :now
        FROM incoming
        WHERE labels NOT NULL
        AND NOT EXISTS (
            SELECT 1 FROM decisions INDEXED BY decisions_by_row WHERE {same} AND {_STANDING_EXAMPLE}
        )
        ORDER BY row""",
        values,
    ).rowcount


def conflicts(db: Database, batch: int, after: int) -> list[str]:
    """Return the ids of the examples after decision `after` whose text already has another label."""
    return db.column(
        """WITH new AS MATERIALIZED (
            SELECT key, labels, min(row) AS row FROM decisions WHERE id > ?2 AND kind = 'example'
            GROUP BY 1, 2
        ) SELECT name FROM new CROSS JOIN rows ON rows.id = new.row WHERE EXISTS (
            SELECT 1 FROM answers INDEXED BY answers_by_key WHERE key = new.key AND labels != new.labels
            AND (batch != ?1 OR row = new.row)
        ) ORDER BY new.row""",
        batch,
        after,
    )
