"""Rounds, their audits, and the evidence that people's decisions have given on each."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import NamedTuple

from taxolearn._project.facts import Audit, Finding, Round, Target, Verdict
from taxolearn._project.store.database import Database, Record, as_json, now, unpacked
from taxolearn._taxonomy.ids import LabelSet


class DrawnAnswer(NamedTuple):
    """One answer of an audit's sample, with what people made of it."""

    row: int
    key: int
    step: int
    source: str
    labels: LabelSet
    score: float
    finding: Finding


class StepCount(NamedTuple):
    """How many of an audit's answers have one step and one set of labels."""

    step: int
    labels: LabelSet
    rows: int


class StepProgress(NamedTuple):
    """How far people have got with the answers in one step of an audit."""

    step: int
    unseen: int  # answers that nobody has looked at
    errors: int  # that people have found, in the sample or not


def rounds(db: Database, batch: int | None = None) -> list[Round]:
    """Return the rounds of one batch or of all, oldest first."""
    found = db.execute(
        """SELECT id, batch, is_whole, target, taxonomy, model, rule_set, promise, drift, purpose, asked,
        forecast FROM rounds WHERE batch = coalesce(?, batch) ORDER BY id""",
        (batch,),
    )
    return list(map(_as_round, found))


def _as_round(fields: Record) -> Round:
    """Build a `Round` from its columns."""
    number, batch, is_whole, target, taxonomy, model, rule_set, promise, drift, purpose, asked, forecast = (
        fields
    )
    head = number, batch, bool(is_whole), Target(**json.loads(target)), taxonomy, model, rule_set, promise
    return Round(*head, unpacked(drift), purpose, asked, unpacked(forecast))


def whole_rounds(db: Database) -> dict[int, int]:
    """Return the number of each batch's latest round that answered the whole of it."""
    return dict(db.execute("SELECT batch, max(id) FROM rounds WHERE is_whole GROUP BY batch"))


def taxonomies_of_rounds(db: Database) -> dict[int, int]:
    """Return each round's taxonomy version, by the round's number."""
    return dict(db.execute("SELECT id, taxonomy FROM rounds"))


def all_audits(db: Database, batch: int | None = None) -> list[Audit]:
    """Return the audits of one batch or of all, oldest first."""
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
    """Store a new round, close the audits in `closing`, and return the round's number."""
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
    """Store a new audit of a source's answers in a round, and return its number."""
    return db.add("audits", round=round, source=source, look=look, first_step=first_step)


def add_verdict(db: Database, audit: Audit, verdict: Verdict) -> None:
    """Store a new verdict on an audit. The earlier ones stay."""
    db.add("verdicts", audit=audit.id, made_at=now(), **asdict(verdict))


def sample(db: Database, audit: Audit) -> list[DrawnAnswer]:
    """Return an audit's sample, but for rows that were erased before anyone coded them."""
    found = db.execute(
        """SELECT row, key, step, source, labels, score, finding
        FROM findings CROSS JOIN proposals ON id = proposal
        WHERE findings.audit = ? AND NOT (finding = ? AND row IN (SELECT row FROM erasures))""",
        (audit.id, Finding.PENDING),
    )
    return [
        DrawnAnswer(row, key, step, source, unpacked(labels), score, Finding(finding))
        for row, key, step, source, labels, score, finding in found
    ]


def was_seen(db: Database, audit: Audit) -> bool:
    """Tell whether anyone has coded a text of the sample, even if that was undone since."""
    query = """SELECT 1 FROM findings CROSS JOIN proposals ON proposals.id = proposal
        CROSS JOIN decisions USING (key) WHERE findings.audit = ? AND decisions.id > since
        AND (kind != 'example' OR decisions.row = proposals.row) LIMIT 1"""
    return bool(audit.verdicts or db.value(query, audit.id))


def population(db: Database, audit: Audit) -> Iterator[StepCount]:
    """Yield how many of an audit's answers each step has with each label."""
    query = "SELECT step, labels, count(*) FROM proposals WHERE audit = ? GROUP BY step, labels"
    return (StepCount(step, unpacked(labels), rows) for step, labels, rows in db.execute(query, (audit.id,)))


def progress(db: Database, audit: Audit) -> list[StepProgress]:
    """Count, for each step of an audit, the answers that nobody has seen and the errors found."""
    found = db.execute(
        """SELECT step, sum(relies), sum(is_error) FROM answers INDEXED BY answers_by_batch
        WHERE batch = ? AND audit = ? GROUP BY step""",
        (audit.round.batch, audit.id),
    )
    return [StepProgress(*each) for each in found]


def queued(db: Database, audit: Audit, reason: str, *, most: int = -1) -> int:
    """Count an audit's texts that are in the queue for a reason, but stop at `most`.

    Those that wait for a second coder are left out.
    """
    texts = """SELECT DISTINCT key FROM answers WHERE reason = ?1 AND audit = ?2
        AND (labels IS NULL OR ?1 != 'review') LIMIT ?3"""
    return db.value(f"SELECT count(*) FROM ({texts})", reason, audit.id, most)


def texts_between(db: Database, audit: Audit, low: int, high: int) -> int:
    """Count an audit's texts that nobody has seen, in the steps above `low` and up to `high`."""
    query = """SELECT count(DISTINCT key) FROM answers INDEXED BY answers_by_batch
        WHERE batch = ? AND audit = ? AND relies AND step > ? AND step <= ?"""
    return db.value(query, audit.round.batch, audit.id, low, high)


def errors_outside(db: Database, audit: Audit) -> float:
    """Return how many errors may lie in the batch's machine answers outside an audit of accuracy.

    All that no audit covers may be wrong. Those under an earlier certificate of precision have its allowance.
    """
    found = db.execute(
        """SELECT iif(assurance = 'certified', audit, NULL), count(*) FROM answers
        WHERE batch = ? AND assurance != '' AND NOT (relies AND audit IS ?) GROUP BY 1""",
        (audit.round.batch, audit.id),
    )
    levels = {each.id: each.round.target.level for each in all_audits(db, audit.round.batch)}
    return sum(rows * (1 - levels.get(other, 0)) for other, rows in found)
