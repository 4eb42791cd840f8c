"""The queue: which rows people are to code, who has them in hand, and what is shown beside them."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from taxolearn._project.facts import Answer, Row
from taxolearn._project.store import answers
from taxolearn._project.store.batches import ROW_FIELDS, WITH_ROWS, as_row
from taxolearn._project.store.database import Database, as_json, packed, unpacked
from taxolearn._taxonomy.ids import LabelSet

# Nobody is their own second coder, or rules on their own decision.
_SUITS_PERSON = "(parties IS NULL OR :who NOT IN (SELECT value FROM json_each(parties)))"
_CHOSEN = "answers.batch IN (SELECT value FROM json_each(:batches))"
_SECOND = "reason = 'review' AND labels NOT NULL"  # it waits for a second coder


class CodingAids(NamedTuple):
    """What is shown beside a row to help a person code it."""

    suggestions: LabelSet  # best first
    taxonomy: int  # of those
    model: int | None
    audited: list[tuple[LabelSet, int]]  # the answers that audits have on its text, with their taxonomy
    suspicion: tuple[LabelSet, str] | None  # another label, and why


class Handout(NamedTuple):
    """The card that a person was last given for a row."""

    stamp: str
    given_at: float  # in seconds since 1970


def aids(db: Database, row: Row) -> CodingAids:
    """Read a row's suggestions, the audited answers on its text, and any suspicion of its label."""
    query = "SELECT labels, taxonomy, model FROM suggestions WHERE row = ?"
    labels, version, model = db.execute(query, (row.number,)).fetchone() or ("[]", 1, None)
    audited = db.execute(
        """SELECT DISTINCT proposals.labels, taxonomy FROM answers INDEXED BY answers_by_key
        CROSS JOIN proposals ON proposals.id = proposal CROSS JOIN rounds ON rounds.id = round
        WHERE answers.key = ? AND reason = 'audit'""",
        (row.key,),
    )
    suspicion = db.execute("SELECT suggested, why FROM suspects WHERE row = ?", (row.number,)).fetchone()
    return CodingAids(
        unpacked(labels),
        version,
        model,
        [(unpacked(labels), version) for labels, version in audited],
        None if suspicion is None else (unpacked(suspicion[0]), suspicion[1]),
    )


def in_order(db: Database, batches: Sequence[int], who: str | None) -> Iterator[tuple[Row, Answer]]:
    """Yield one row for each queued text of these batches that suits a person, and then the suspects."""
    values = {"batches": as_json(batches), "who": who or ""}
    texts = f"""SELECT row, min(batch * 1e6 + priority) AS place FROM answers
        WHERE reason NOT NULL AND {_CHOSEN} AND {_SUITS_PERSON} GROUP BY key"""
    for query in (
        f"({texts}) CROSS JOIN answers USING (row) {WITH_ROWS} ORDER BY place, answers.row",
        f"suspects CROSS JOIN answers USING (row) {WITH_ROWS} WHERE {_CHOSEN} AND reason IS NULL ORDER BY "
        "rank",
    ):
        for fields in db.execute(f"SELECT {ROW_FIELDS}, {answers.FIELDS} FROM {query}", values):
            yield as_row(fields), answers.as_answer(fields[6:])


def counts(db: Database, batches: Sequence[int]) -> Counter[str]:
    """Count the queued texts by their reason. The key "second" has those that wait for a second coder."""
    texts = f"""SELECT min(iif({_SECOND}, 'second', reason)) AS reason FROM answers
        WHERE answers.reason NOT NULL AND {_CHOSEN} GROUP BY key
        UNION ALL SELECT 'suspect' FROM suspects CROSS JOIN answers USING (row)
        WHERE {_CHOSEN} AND reason IS NULL"""
    query = f"SELECT reason, count(*) FROM ({texts}) GROUP BY 1"
    return Counter(dict(db.execute(query, {"batches": as_json(batches)})))


def row_counts(db: Database, batch: int) -> dict[str, int]:
    """Count a batch's queued rows by their reason, which is "second" if they wait for a second coder."""
    query = f"""SELECT iif({_SECOND}, 'second', reason), count(*) FROM answers
        WHERE batch = ? AND reason NOT NULL GROUP BY 1"""
    return dict(db.execute(query, (batch,)))


def unrun_batches(db: Database) -> list[str]:
    """Name the batches with rows that nobody can code until a run has queued them."""
    rows = "SELECT 1 FROM answers WHERE batch = batches.id AND is_due AND labels IS NULL AND reason IS NULL"
    return db.column(f"SELECT name FROM batches WHERE EXISTS ({rows}) ORDER BY id")


def rows_left(db: Database, most: int) -> int:
    """Count the rows in the queue, but stop at `most`."""
    return db.value("SELECT count(*) FROM (SELECT 1 FROM answers WHERE reason NOT NULL LIMIT ?)", most)


def hand_out(db: Database, who: str, holder: str, n: int, batch: int | None, seconds: float) -> list[int]:
    """Lease up to n queued rows to a person's window, and return their numbers.

    The rows that the `holder` has already come first. Nobody else gets their texts for some `seconds`.
    """
    db.execute("DELETE FROM leases WHERE until < ?", (time.time(),))
    values = {"who": who, "holder": holder}
    chosen = "" if batch is None else f"AND batch = {batch}"
    own = "leases CROSS JOIN answers USING (row) WHERE holder = :holder AND who = :who"
    free = """answers INDEXED BY queue
        WHERE key NOT IN (SELECT key FROM leases) AND key NOT IN (SELECT key FROM skips WHERE who = :who)"""
    rows: dict[int, int] = {}
    for source, order in ((own, "leases.rowid"), (free, "batch, priority")):
        query = f"""SELECT answers.key, row FROM {source} AND reason NOT NULL AND {_SUITS_PERSON} {chosen}
            ORDER BY {order}"""
        with closing(db.execute(query, values)) as found:
            while len(rows) < n and (row := found.fetchone()):
                rows.setdefault(*row)
    for row in rows.values():
        lease(db, row, who, holder, seconds)
    return list(rows.values())


def still_queued(db: Database, rows: Iterable[int]) -> list[int]:
    """Return those of the rows that are still in the queue."""
    return [row for row in rows if db.value("SELECT reason FROM answers WHERE row = ?", row)]


def lease(db: Database, row: int, who: str, holder: str, seconds: float) -> None:
    """Reserve a row's text for a person for some seconds, or renew that, unless someone else has it."""
    db.execute(
        """INSERT INTO leases SELECT key, row, ?2, ?3, ?4 FROM answers WHERE row = ?1
        ON CONFLICT (key) DO UPDATE SET until = ?4, row = ?1, who = ?2, holder = ?3
        WHERE (who = ?2 AND holder = ?3) OR until < ?5""",
        (row, who, holder, time.time() + seconds, time.time()),
    )


def release(db: Database, who: str, holder: str | None) -> None:
    """End a person's leases: those of one `holder`, or all."""
    db.execute("DELETE FROM leases WHERE who = ? AND holder = coalesce(?, holder)", (who, holder))


def note_handout(db: Database, row: int, who: str, stamp: str) -> None:
    """Record the stamp of the card that a person was given for a row, and when they first got one."""
    db.execute(
        """INSERT INTO handouts SELECT id, ?2, ?3, ?4 FROM rows WHERE id = ?1
        ON CONFLICT DO UPDATE SET stamp = ?3""",
        (row, who, stamp, time.time()),
    )


def handout(db: Database, row: int, who: str) -> Handout | None:
    """Return the stamp of the card that a person has for a row, and when they got it."""
    found = db.execute("SELECT stamp, at FROM handouts WHERE row = ? AND who = ?", (row, who)).fetchone()
    return None if found is None else Handout(*found)


def restart_clock(db: Database, who: str) -> None:
    """Count the time that a person takes over the cards in their hand from now."""
    held = "SELECT row FROM leases WHERE who = ?2"
    db.execute(f"UPDATE handouts SET at = ?1 WHERE who = ?2 AND row IN ({held})", (time.time(), who))


def suggester(db: Database, row: int) -> int | None:
    """Return the number of the model whose suggestions a row has, or None."""
    return db.value("SELECT model FROM suggestions WHERE row = ?", row)


def clear_decided(db: Database, last_decision: int) -> None:
    """Drop the leases, handouts and suspicions that the decisions after this one have dealt with."""
    new = "FROM decisions WHERE id > ?"
    db.execute(f"DELETE FROM leases WHERE key IN (SELECT key {new})", (last_decision,))
    db.execute(f"DELETE FROM handouts WHERE (row, who) IN (SELECT row, who {new})", (last_decision,))
    db.execute(
        f"""DELETE FROM suspects
        WHERE (SELECT key FROM answers WHERE row = suspects.row) IN (SELECT key {new})""",
        (last_decision,),
    )


def skip_notes(db: Database, key: int) -> list[tuple[str, str]]:
    """Return who has skipped a text with a note, and the note."""
    return db.execute("SELECT who, note FROM skips WHERE key = ? AND note != ''", (key,)).fetchall()


def skip(db: Database, key: int, who: str, note: str = "") -> None:
    """Record that a person leaves a text to others, and end their lease of it."""
    db.execute("INSERT OR REPLACE INTO skips VALUES (?, ?, ?)", (who, key, note))
    db.execute("DELETE FROM leases WHERE key = ? AND who = ?", (key, who))


def unskip(db: Database, key: int | None, who: str) -> None:
    """Forget that a person skipped a text; with no key, all texts."""
    db.execute("DELETE FROM skips WHERE who = ? AND key = coalesce(?, key)", (who, key))


def suspects(db: Database, most: int) -> list[int]:
    """Return the numbers of at most so many decided rows whose label is probably wrong, worst first."""
    query = """SELECT row FROM suspects CROSS JOIN answers USING (row) WHERE source = 'person'
        ORDER BY rank LIMIT ?"""
    return db.column(query, most)


def is_suspect(db: Database, row: int) -> bool:
    """Tell whether a row's label is on the list of those that are probably wrong."""
    return bool(db.value("SELECT 1 FROM suspects WHERE row = ?", row))


def replace_suspects(db: Database, found: Iterable[tuple[int, str, str]]) -> None:
    """Replace the list of suspect rows by `found`: decision numbers, each with a better label and why.

    The most suspect come first, and one is kept for each text. Nobody is asked about a row that was decided
    twice, or in the meantime.
    """
    db.execute("DELETE FROM suspects")
    db.executemany(
        """INSERT INTO suspects SELECT own.row, ?2, ?3, ?4 FROM decisions AS own
        CROSS JOIN answers USING (row)
        WHERE own.id = ?1 AND origin = ?1 AND source = 'person' AND reach = 0
        AND NOT EXISTS (SELECT 1 FROM decisions WHERE row = own.row AND id != own.id)
        AND NOT EXISTS (SELECT 1 FROM decisions WHERE key = own.key AND reach > 0 AND id > own.id)
        AND own.key NOT IN (SELECT key FROM suspects CROSS JOIN answers USING (row))""",
        ((decision, rank, packed((label,)), why) for rank, (decision, label, why) in enumerate(found)),
    )
