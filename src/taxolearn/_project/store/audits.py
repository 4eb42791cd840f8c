"""Rounds, their audits, and the evidence that people's decisions have given on each."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import NamedTuple

from taxolearn._project.facts import Audit, Finding, Round, Target, Verdict
from taxolearn._project.store.database import Database, as_json, now, unpacked
from taxolearn._taxonomy.ids import LabelSet


class Drawn(NamedTuple):
    """One answer of an audit's sample."""

    row: int
    key: int
    step: int
    source: str
    labels: LabelSet
    score: float
    finding: Finding


def rounds(db: Database, batch: int | None = None) -> list[Round]:
    """Give the rounds of one batch or of all, oldest first."""
    found = db.execute(
        """SELECT id, batch, is_whole, target, taxonomy, model, rule_set, promise, drift, purpose, asked,
        forecast FROM rounds WHERE batch = coalesce(?, batch) ORDER BY id""",
        (batch,),
    )
    return list(map(_as_round, found))


def _as_round(fields: tuple) -> Round:
    number, batch, is_whole, target, taxonomy, model, rule_set, promise, drift, purpose, asked, forecast = (
        fields
    )
    head = number, batch, bool(is_whole), Target(**json.loads(target)), taxonomy, model, rule_set, promise
    return Round(*head, unpacked(drift), purpose, asked, unpacked(forecast))


def whole_rounds(db: Database) -> dict[int, int]:
    return dict(db.execute("SELECT batch, max(id) FROM rounds WHERE is_whole GROUP BY batch"))


def taxonomies_of_rounds(db: Database) -> dict[int, int]:
    return dict(db.execute("SELECT id, taxonomy FROM rounds"))


def all_audits(db: Database, batch: int | None = None) -> list[Audit]:
    """Give the audits of one batch or of all, oldest first."""
    by_number, verdicts = {each.id: each for each in rounds(db, batch)}, defaultdict(list)
    query = "SELECT audit, step, sample, errors, asks_rulings FROM verdicts ORDER BY id"
    for audit, step, sample, errors, asks_rulings in db.execute(query):
        verdicts[audit].append(Verdict(step, sample, errors, bool(asks_rulings)))
    query = "SELECT id, round, source, look, first_step, id IN (SELECT audit FROM closings) FROM audits"
    return [
        Audit(number, by_number[round], source, look, first_step, tuple(verdicts[number]), bool(is_closed))
        for number, round, source, look, first_step, is_closed in db.execute(f"{query} ORDER BY id")
        if round in by_number
    ]


def add_round(db: Database, round: Round, closing: Iterable[Audit] = ()) -> int:
    """Store a round under a new number, and give that. It closes the audits whose rows it answers again."""
    stored = {
        "id": None,
        "target": as_json(asdict(round.target)),
        "drift": as_json(round.drift),
        "forecast": as_json(round.forecast),
    }
    number = db.add("rounds", **asdict(round) | stored, made_at=now())
    for audit in closing:
        db.add("closings", audit=audit.id, round=number)
    return number


def add_audit(db: Database, round: int, source: str, look: int, first_step: int) -> int:
    return db.add("audits", round=round, source=source, look=look, first_step=first_step)


def add_verdict(db: Database, audit: Audit, verdict: Verdict) -> None:
    db.add("verdicts", audit=audit.id, made_at=now(), **asdict(verdict))


def sample(db: Database, audit: Audit) -> list[Drawn]:
    """Give an audit's sample, but for rows that were erased before anyone coded them."""
    found = db.execute(
        """SELECT row, key, step, source, labels, score, finding
        FROM findings CROSS JOIN proposals ON id = proposal
        WHERE findings.audit = ? AND NOT (finding = ? AND row IN (SELECT row FROM erasures))""",
        (audit.id, Finding.PENDING),
    )
    return [
        Drawn(row, key, step, source, unpacked(labels), score, Finding(finding))
        for row, key, step, source, labels, score, finding in found
    ]


def was_seen(db: Database, audit: Audit) -> bool:
    """Tell whether anyone has coded a text of the sample, even if that was undone since."""
    query = """SELECT 1 FROM findings CROSS JOIN proposals ON proposals.id = proposal
        CROSS JOIN decisions USING (key) WHERE findings.audit = ? AND decisions.id > since
        AND (kind != 'example' OR decisions.row = proposals.row) LIMIT 1"""
    return bool(audit.verdicts or db.value(query, audit.id))


def population(db: Database, audit: Audit) -> Iterator[tuple[int, LabelSet, int]]:
    """Yield how many of an audit's answers each step has with each label."""
    query = "SELECT step, labels, count(*) FROM proposals WHERE audit = ? GROUP BY step, labels"
    return ((step, unpacked(labels), rows) for step, labels, rows in db.execute(query, (audit.id,)))


def progress(db: Database, audit: Audit) -> list[tuple[int, int, int]]:
    """Give each step with its answers that nobody has seen, and the errors that people have found in it."""
    return db.execute(
        """SELECT step, sum(relies), sum(is_error) FROM answers INDEXED BY answers_by_batch
        WHERE batch = ? AND audit = ? GROUP BY step""",
        (audit.round.batch, audit.id),
    ).fetchall()


def queued(db: Database, audit: Audit, reason: str, *, most: int = -1) -> int:
    """Count the texts of an audit that are in the queue for a reason, but not those for a second coder."""
    texts = """SELECT DISTINCT key FROM answers WHERE reason = ?1 AND audit = ?2
        AND (labels IS NULL OR ?1 != 'review') LIMIT ?3"""
    return db.value(f"SELECT count(*) FROM ({texts})", reason, audit.id, most)


def texts_between(db: Database, audit: Audit, low: int, high: int) -> int:
    """Count the texts that nobody has seen in the steps above `low`, up to `high`."""
    query = """SELECT count(DISTINCT key) FROM answers INDEXED BY answers_by_batch
        WHERE batch = ? AND audit = ? AND relies AND step > ? AND step <= ?"""
    return db.value(query, audit.round.batch, audit.id, low, high)


def unvouched(db: Database, audit: Audit) -> float:
    """Give the errors that may lie in the machine's other answers in the batch, outside an audit of accuracy.

    Any that no audit covers may be wrong. Those under an earlier certificate of precision have its allowance.
    """
    found = db.execute(
        """SELECT iif(assurance = 'certified', audit, NULL), count(*) FROM answers
        WHERE batch = ? AND assurance != '' AND NOT (relies AND audit IS ?) GROUP BY 1""",
        (audit.round.batch, audit.id),
    )
    levels = {each.id: each.round.target.level for each in all_audits(db, audit.round.batch)}
    return sum(rows * (1 - levels.get(other, 0)) for other, rows in found)
