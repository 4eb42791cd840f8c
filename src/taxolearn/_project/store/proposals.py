"""What the machine says of rows: a round's proposals, suggestions for coders, and choices after a split."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from taxolearn._project.facts import Choices, Offer, Recoding, Round, Row
from taxolearn._project.store import answers
from taxolearn._project.store.batches import ROW_FIELDS, WITH_ROWS, as_row
from taxolearn._project.store.database import Database, as_json, from_json, packed, unpacked
from taxolearn._taxonomy.ids import LabelSet


@dataclass(frozen=True)
class Scope:
    """Which of a batch's rows a round answers. It never has one that people have settled."""

    batch: int
    is_whole: bool = False  # all that no audit in `kept` holds
    kept: Sequence[int] = ()
    closing: Sequence[int] = ()  # all that these audits hold
    also: Sequence[int] = ()  # these rows


class ProposedRow(NamedTuple):
    """A row with its latest proposal."""

    row: Row
    offer: Offer
    taxonomy: int  # the version of the offer's labels and branch


class QueuedRow(NamedTuple):
    """A row in the queue, with the nodes that a rule limits it to."""

    row: Row
    branch: LabelSet | None
    taxonomy: int  # the version of the branch


class MachineAnswer(NamedTuple):
    """Labels that the machine once gave a row."""

    source: str
    labels: LabelSet
    taxonomy: int
    score: float | None


class Placement(NamedTuple):
    """What a round does with a row's staged offer. The fields are those of a `Proposal`."""

    row: int
    basis: str | None
    audit: int | None
    step: int | None
    is_drawn: bool
    is_sampled: bool
    priority: float


_IN_SCOPE = """answers.batch = ?1 AND NOT is_settled AND (
    is_due OR answers.audit IN (SELECT value FROM json_each(?4)) OR answers.row IN (SELECT value
    FROM json_each(?5))
    OR (?2 AND (answers.audit IS NULL OR answers.audit NOT IN (SELECT value FROM json_each(?3)))))"""


def _parameters(scope: Scope) -> tuple[object, ...]:
    """Return the values for the parameters of `_IN_SCOPE`."""
    return scope.batch, scope.is_whole, *map(as_json, (scope.kept, scope.closing, scope.also))


def scope_size(db: Database, scope: Scope) -> int:
    """Count the rows in a scope."""
    return db.value(f"SELECT count(*) FROM answers WHERE {_IN_SCOPE}", *_parameters(scope))


def rows_in(db: Database, scope: Scope) -> Iterator[list[Row]]:
    """Yield the rows in a scope, some thousands at a time."""
    query = f"SELECT {ROW_FIELDS} FROM answers {WITH_ROWS} WHERE {_IN_SCOPE} ORDER BY answers.row"
    return (list(map(as_row, chunk)) for chunk in db.chunks(query, *_parameters(scope)))


def since_of(db: Database, round: Round) -> int | None:
    """Return the number of the last decision before a round; None if no row still has its proposal."""
    own = "SELECT proposal FROM answers WHERE batch = ?"
    return db.value(
        f"SELECT since FROM proposals WHERE id IN ({own}) AND round = ? LIMIT 1", round.batch, round.id
    )


def still_queued(db: Database, round: Round) -> int:
    """Count the texts that a round has queued, and that nobody has decided yet."""
    query = """SELECT count(DISTINCT answers.key) FROM answers CROSS JOIN proposals ON proposals.id = proposal
        WHERE batch = ? AND reason NOT NULL AND NOT is_settled AND round = ? AND basis IS NULL"""
    return db.value(query, round.batch, round.id)


def changeable(db: Database, batch: int) -> Iterator[ProposedRow]:
    """Yield a batch's rows whose answer a new rule may change: not settled, certified or in a sample."""
    for *fields, source, labels, origin, is_held, branch, version in db.execute(
        f"""SELECT {ROW_FIELDS}, proposals.source, proposals.labels, proposals.origin, is_held, branch,
        taxonomy FROM answers {WITH_ROWS}
        CROSS JOIN proposals ON proposals.id = proposal CROSS JOIN rounds ON rounds.id = round
        WHERE answers.batch = ? AND NOT is_settled AND assurance != 'certified' AND NOT is_sampled""",
        (batch,),
    ):
        offer = Offer(source, unpacked(labels), origin=origin, is_held=is_held, branch=unpacked(branch))
        yield ProposedRow(as_row(tuple(fields)), offer, version)


def decided_rows(db: Database, batch: int) -> Iterator[tuple[Row, LabelSet]]:
    """Yield each row of a batch that a person has labelled, with its labels."""
    query = (
        f"SELECT {ROW_FIELDS}, labels FROM answers {WITH_ROWS} WHERE answers.batch = ? AND source = 'person'"
    )
    return ((as_row(fields), unpacked(fields[-1])) for fields in db.execute(query, (batch,)))


def start_staging(db: Database) -> None:
    """Create the temporary table for offers, so that coders need not wait while the model answers."""
    db.execute(
        """CREATE TEMP TABLE offers
        (row INTEGER PRIMARY KEY, key, source, labels, score, origin, is_promised, is_held, branch,
        suggestions, advice)"""
    )


def stage(db: Database, rows: Sequence[Row], offers: Sequence[Offer]) -> None:
    """Put the offers for some rows into the temporary table."""
    db.executemany(
        "INSERT INTO offers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(_stored_offer, rows, offers)
    )


def _stored_offer(row: Row, offer: Offer) -> tuple[object, ...]:
    """Return the cells of an offer's line in the temporary table."""
    advice = None if offer.advice is None else as_json(offer.advice)
    answer = offer.source, packed(offer.labels), offer.score, offer.origin
    limits = offer.is_promised, offer.is_held, packed(offer.branch)
    return row.number, row.key, *answer, *limits, as_json(offer.suggestions), advice


def staged(db: Database) -> np.ndarray:
    """Read the staged offers as a NumPy record array, in the order of their rows. NaN is no score."""
    query = """SELECT row, key, coalesce(source, ''), coalesce(score, -1), is_promised, advice NOT NULL
        FROM offers ORDER BY row"""
    longest = db.value("SELECT max(length(CAST(source AS BLOB))) FROM offers") or 1
    kinds = [("row", int), ("key", int), ("source", f"S{longest}"), ("score", float), ("is_promised", bool)]
    found = np.fromiter(db.execute(query), [*kinds, ("is_advised", bool)])
    found["score"][found["score"] < 0] = np.nan
    return found


def inputs_of(db: Database, rows: Sequence[int]) -> list[list[object]]:
    """Read the model's inputs for each of these row numbers."""
    query = "SELECT inputs FROM answers CROSS JOIN versions ON versions.id = version WHERE answers.row = ?"
    return [from_json(db.value(query, row)) for row in rows]


def store_staged(db: Database, round: int, since: int, model: int | None, plan: Iterable[Placement]) -> None:
    """Store the staged offers as a round's proposals, each placed as `plan` says, with their suggestions."""
    db.executemany(
        f"""INSERT INTO proposals (row, basis, audit, step, is_drawn, is_sampled, priority,
            round, since, key, source, labels, score, origin, is_held, branch, advice)
        SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, {round}, {since}, key, source, labels, score, origin, is_held,
        branch, advice
        FROM offers WHERE row = ?1""",
        plan,
    )
    store_suggestions(db, model)


def store_suggestions(db: Database, model: int | None) -> None:
    """Store the staged offers' suggestions as this model's, and drop the temporary table."""
    if model is not None:
        query = "REPLACE INTO suggestions SELECT row, ?, ?, suggestions FROM offers"
        db.execute(query, (model, db.latest("taxonomies")))
    db.execute("DROP TABLE offers")


def with_old_suggestions(db: Database, model: int) -> Iterator[list[QueuedRow]]:
    """Yield, in chunks, the queued rows whose suggestions do not come from this model."""
    for chunk in db.chunks(
        f"""SELECT {ROW_FIELDS}, branch, coalesce(rounds.taxonomy, 1) FROM answers {WITH_ROWS}
        LEFT JOIN suggestions USING (row) LEFT JOIN proposals ON proposals.id = proposal
        LEFT JOIN rounds ON rounds.id = round
        WHERE reason NOT NULL AND choices IS NULL AND suggestions.model IS NOT ?""",
        model,
    ):
        yield [QueuedRow(as_row(fields), unpacked(fields[-2]), fields[-1]) for fields in chunk]


def splits(db: Database) -> list[Choices]:
    """Return each distinct set of candidates between which some row waits to be recoded."""
    return [
        unpacked(each) for each in db.column("SELECT DISTINCT choices FROM answers WHERE reason = 'recode'")
    ]


def rows_to_recode(db: Database, choices: Choices) -> Iterator[list[tuple[Row, bool]]]:
    """Yield the rows that wait with these candidates, and whether a rule holds each for review."""
    for chunk in db.chunks(
        f"""SELECT {ROW_FIELDS}, is_held FROM answers {WITH_ROWS}
        LEFT JOIN proposals ON proposals.id = proposal
        WHERE reason = 'recode' AND choices = ?""",
        packed(choices),
    ):
        yield [(as_row(fields), bool(fields[-1])) for fields in chunk]


def label_counts(db: Database, last_decision: int) -> Iterator[tuple[LabelSet, int]]:
    """Yield how many rows people had given each set of labels by some decision."""
    query = "SELECT labels, count(*) FROM answers WHERE source = 'person' AND origin <= ? GROUP BY 1"
    return ((unpacked(labels), count) for labels, count in db.execute(query, (last_decision,)))


def add_recodings(db: Database, recodings: Iterable[tuple[int, Recoding]]) -> None:
    """Store a model's choice for each of some split rows, and update their answers."""
    last = db.latest("recodings")
    db.executemany(
        "INSERT INTO recodings VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (
            (row, each.taxonomy, packed(each.choices), packed(each.labels), each.confidence, each.model)
            for row, each in recodings
        ),
    )
    answers.refresh(db, "SELECT row FROM recodings WHERE id > ?", last)


def codes_in_use(db: Database) -> Iterator[tuple[str, str]]:
    """Yield each code that a row has or waits between, with the id of one such row."""
    for labels, choices, sides, name in db.execute(
        """SELECT labels, choices, sides, (SELECT name FROM rows WHERE id = first) FROM (
            SELECT labels, iif(labels IS NULL, choices, NULL) AS choices, sides, min(row) AS first
            FROM answers GROUP BY 1, 2, 3
        )"""
    ):
        groups = (unpacked(labels) or (), *(unpacked(choices) or ()), *(unpacked(sides) or ()))
        yield from ((code, name) for group in groups for code in group)


def keep_former_labels(db: Database) -> None:
    """Store every row's present labels under the taxonomy in force, before that is replaced."""
    query = "INSERT INTO former_labels SELECT row, ?, labels FROM answers WHERE labels NOT NULL"
    db.execute(query, (db.latest("taxonomies"),))


def former_labels(db: Database, row: int) -> dict[int, LabelSet]:
    """Return the labels that a row had in each earlier taxonomy, by its version."""
    found = db.execute("SELECT taxonomy, labels FROM former_labels WHERE row = ?", (row,))
    return {version: unpacked(labels) for version, labels in found}


def moved_and_split(db: Database) -> tuple[int, int]:
    """Count the rows to which the latest revision gave a new code, and those whose code it split."""
    moved, split = db.execute(
        """SELECT total(answers.labels != former.labels), total(reason = 'recode')
        FROM answers LEFT JOIN former_labels AS former ON former.row = answers.row AND taxonomy = ?""",
        (db.latest("taxonomies") - 1,),
    ).fetchone()
    return int(moved), int(split)


def said_by_machine(db: Database, row: int, *, only_shown: bool) -> list[MachineAnswer]:
    """Return every answer that the machine proposed for a row, or only those that an export showed."""
    found = db.execute(
        """SELECT source, labels, taxonomy, score FROM proposals JOIN rounds ON rounds.id = round
        WHERE row = ?1 AND labels NOT NULL AND (NOT ?2 OR basis NOT NULL OR (audit NOT NULL
        AND NOT is_sampled))
        UNION ALL SELECT 'model', labels, taxonomy, confidence FROM recodings WHERE row = ?1""",
        (row, only_shown),
    )
    return [
        MachineAnswer(source, unpacked(labels), version, score) for source, labels, version, score in found
    ]
