"""A batch's answers in bulk: listed for an export, or counted."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from taxolearn._data.cells import as_number
from taxolearn._data.texts import Coded, coded
from taxolearn._project.facts import Answer, ProjectBatch, Row
from taxolearn._project.store.batches import ROW_FIELDS, WITH_ROWS, as_rows
from taxolearn._project.store.database import Database, Record, from_json, unpacked
from taxolearn._taxonomy.ids import LabelSet

_IS_SEEN = "answers.labels NOT NULL AND assurance = ''"  # people gave the labels, on this row or a copy


class AnswerCount(NamedTuple):
    """How many of a batch's rows have one source and one standing."""

    source: str | None
    assurance: str
    audit: int | None
    step: int | None
    is_due: bool
    rows: int


class ShareGroup(NamedTuple):
    """Rows with the same labels, proposal and place in an audit, summed for estimating the shares."""

    labels: LabelSet | None
    proposed: LabelSet | None
    taxonomy: int | None  # of the proposal
    audit: int | None
    is_seen: bool
    is_drawn: bool
    rows: int
    weight: float  # the sum of their weights
    squares: float  # and of the squares of those


class ExportedAnswer(NamedTuple):
    """What an export says of an answer, apart from its confidence. Many rows have the same."""

    answer: Answer  # with only the fields that an export shows or stamps
    coder: str  # if a named person decided it
    note: str
    model: int | None  # if a model had a part in it


class ExportedBlock(NamedTuple):
    """Consecutive rows of a batch, with their answers."""

    rows: list[Row]
    confidences: Sequence[float | None]
    answers: Coded[ExportedAnswer]


class LastSeen(NamedTuple):
    """What is still known of a row, even one that has left its batch."""

    batch: int
    id: str | None  # None once it is erased
    inputs: list[object]
    is_gone: bool


def exported_blocks(db: Database, batch: int) -> Iterator[ExportedBlock]:
    """Yield a batch's rows with their answers, a few thousand at a time, in the file's order."""
    model = """CASE WHEN confidence IS NULL OR answers.source NOT IN ('model', 'opinion') THEN NULL
        WHEN choices NOT NULL THEN answers.origin
        ELSE (SELECT model FROM proposals CROSS JOIN rounds ON rounds.id = round
        WHERE proposals.id = proposal)
        END"""
    for chunk in db.chunks(
        f"""SELECT {ROW_FIELDS}, confidence, answers.labels, answers.source, assurance, sides, answers.audit,
            answers.step, answers.seen, iif(kind = 'example', NULL, who), note, {model}
        FROM answers {WITH_ROWS} LEFT JOIN decisions ON decisions.id = iif(source = 'person', origin, NULL)
        WHERE answers.batch = ? AND NOT is_gone ORDER BY answers.row""",
        batch,
    ):
        stored = coded([fields[7:] for fields in chunk])
        yield ExportedBlock(as_rows(chunk), [fields[6] for fields in chunk], stored.map(_as_exported))


def _as_exported(fields: Record) -> ExportedAnswer:
    """Build an `ExportedAnswer` from the columns that `exported_blocks` selects after the confidence."""
    labels, source, assurance, sides, audit, step, seen, coder, note, model = fields
    answer = Answer(
        unpacked(labels),
        source,
        assurance=assurance,
        sides=unpacked(sides),
        audit=audit,
        step=step,
        seen=seen,
    )
    return ExportedAnswer(answer, coder or "", note or "", model)


def counts(db: Database, batch: int) -> list[AnswerCount]:
    """Count a batch's rows by their source, assurance, audit and step, and by whether a run is due."""
    found = db.execute(
        """SELECT source, assurance, audit, step, is_due, count(*) FROM answers
        WHERE batch = ? AND NOT is_gone GROUP BY 1, 2, 3, 4, 5""",
        (batch,),
    )
    return [AnswerCount(*each) for each in found]


def share_groups(db: Database, batch: ProjectBatch) -> Iterator[ShareGroup]:
    """Yield a batch's rows in groups that count alike towards the shares, with their summed weights."""
    weight, upload = "1.0", batch.upload
    if upload.weight is not None:
        db.create_function("number", 1, lambda cell: as_number(cell, upload.weight_decimal))
        cell = f"json_extract(cells, '$[{upload.columns.index(upload.weight)}]')"
        weight = f"(SELECT number({cell}) FROM versions WHERE id = version)"
    for labels, proposed, *rest in db.execute(
        f"""SELECT labels, proposed, taxonomy, audit, is_seen, is_drawn, count(*), sum(w), sum(w * w) FROM (
            SELECT answers.labels, proposals.labels AS proposed, taxonomy, {_IS_SEEN} AS is_seen, is_drawn,
                iif(relies OR {_IS_SEEN}, answers.audit, NULL) AS audit, {weight} AS w
            FROM answers LEFT JOIN proposals ON proposals.id = proposal LEFT JOIN rounds ON rounds.id = round
            WHERE answers.batch = ? AND NOT is_gone
        ) GROUP BY 1, 2, 3, 4, 5, 6""",
        (batch.id,),
    ):
        yield ShareGroup(unpacked(labels), unpacked(proposed), *rest)


def erased_at(db: Database, row: int) -> str | None:
    """Return the time at which a row was erased, or None."""
    return db.value("SELECT made_at FROM erasures WHERE row = ?", row)


def erased_rows(db: Database) -> list[int]:
    """Return the numbers of the erased rows, the latest first."""
    return db.column("SELECT row FROM erasures ORDER BY made_at DESC, row")


def last_seen(db: Database, row: int) -> LastSeen:
    """Return any row's batch, id and last inputs, and whether it has left the batch."""
    batch, name, inputs, is_gone = db.execute(
        """SELECT rows.batch, name,
            (SELECT inputs FROM versions WHERE row = ?1 AND inputs NOT NULL ORDER BY id DESC), is_gone
        FROM rows JOIN answers ON row = id WHERE id = ?1""",
        (row,),
    ).fetchone()
    return LastSeen(batch, name, from_json(inputs or "[]"), bool(is_gone))
