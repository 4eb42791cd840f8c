"""What the machine says of rows: a round's proposals, suggestions for coders, and choices after a split."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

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


_IN_SCOPE = """answers.batch = ?1 AND NOT is_settled AND (
    is_due OR answers.audit IN (SELECT value FROM json_each(?4)) OR answers.row IN (SELECT value
    FROM json_each(?5))
    OR (?2 AND (answers.audit IS NULL OR answers.audit NOT IN (SELECT value FROM json_each(?3)))))"""


def _parameters(scope: Scope) -> tuple[object, ...]:
    return scope.batch, scope.is_whole, *map(as_json, (scope.kept, scope.closing, scope.also))


def scope_size(db: Database, scope: Scope) -> int:
    return db.value(f"SELECT count(*) FROM answers WHERE {_IN_SCOPE}", *_parameters(scope))


def rows_in(db: Database, scope: Scope) -> Iterator[list[Row]]:
    query = f"SELECT {ROW_FIELDS} FROM answers {WITH_ROWS} WHERE {_IN_SCOPE} ORDER BY answers.row"
    return (list(map(as_row, chunk)) for chunk in db.chunks(query, *_parameters(scope)))


def since_of(db: Database, round: Round) -> int | None:
    """Give the last decision that a round knew of."""
    own = "SELECT proposal FROM answers WHERE batch = ?"
    return db.value(
        f"SELECT since FROM proposals WHERE id IN ({own}) AND round = ? LIMIT 1", round.batch, round.id
    )


def still_queued(db: Database, round: Round) -> int:
    """Count the texts that a round has queued, and that nobody has decided yet."""
    query = """SELECT count(DISTINCT answers.key) FROM answers CROSS JOIN proposals ON proposals.id = proposal
        WHERE batch = ? AND reason NOT NULL AND NOT is_settled AND round = ? AND basis IS NULL"""
    return db.value(query, round.batch, round.id)


def changeable(db: Database, batch: int) -> Iterator[tuple[Row, Offer, int]]:
    """Yield the rows that a new rule may change, with what was proposed and its taxonomy's version."""
    for *fields, source, labels, origin, is_held, branch, version in db.execute(
        f"""SELECT {ROW_FIELDS}, proposals.source, proposals.labels, proposals.origin, is_held, branch,
        taxonomy FROM answers {WITH_ROWS}
        CROSS JOIN proposals ON proposals.id = proposal CROSS JOIN rounds ON rounds.id = round
        WHERE answers.batch = ? AND NOT is_settled AND assurance != 'certified' AND NOT is_sampled""",
        (batch,),
    ):
        offer = Offer(source, unpacked(labels), origin=origin, is_held=is_held, branch=unpacked(branch))
        yield as_row(tuple(fields)), offer, version


def decided_rows(db: Database, batch: int) -> Iterator[tuple[Row, LabelSet]]:
    """Yield the rows of a batch that a person has labelled."""
    query = (
        f"SELECT {ROW_FIELDS}, labels FROM answers {WITH_ROWS} WHERE answers.batch = ? AND source = 'person'"
    )
    return ((as_row(fields), unpacked(fields[-1])) for fields in db.execute(query, (batch,)))


def start_staging(db: Database) -> None:
    """Make room for offers. They wait in a temporary table, so that coders do not wait for the model."""
    db.execute(
        """CREATE TEMP TABLE offers
        (row INTEGER PRIMARY KEY, key, source, labels, score, origin, is_promised, is_held, branch,
        suggestions, advice)"""
    )


def stage(db: Database, rows: Sequence[Row], offers: Sequence[Offer]) -> None:
    db.executemany(
        "INSERT INTO offers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (
                row.number,
                row.key,
                source,
                packed(labels),
                *middle,
                packed(branch),
                as_json(suggested),
                advice and as_json(advice),
            )
            for row, (source, labels, *middle, branch, suggested, _, advice) in zip(rows, offers, strict=True)
        ),
    )


def staged(db: Database) -> np.ndarray:
    """Give a record for each staged offer. A score of NaN means that there is none."""
    query = """SELECT row, key, coalesce(source, ''), coalesce(score, -1), is_promised, advice NOT NULL
        FROM offers ORDER BY row"""
    kinds = [("row", int), ("key", int), ("source", "S8"), ("score", float), ("is_promised", bool)]
    found = np.fromiter(db.execute(query), [*kinds, ("is_advised", bool)])
    found["score"][found["score"] < 0] = np.nan
    return found


def inputs_of(db: Database, rows: Sequence[int]) -> list[list[object]]:
    query = "SELECT inputs FROM answers CROSS JOIN versions ON versions.id = version WHERE answers.row = ?"
    return [from_json(db.value(query, row)) for row in rows]


def store_staged(db: Database, round: int, since: int, model: int | None, plan: Iterable[tuple]) -> None:
    """Fix the staged offers. `plan` has each row with its basis, audit, step, draw, sampling and priority."""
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
    """Keep the staged offers' suggestions, and drop the rest."""
    if model is not None:
        query = "REPLACE INTO suggestions SELECT row, ?, ?, suggestions FROM offers"
        db.execute(query, (model, db.latest("taxonomies")))
    db.execute("DROP TABLE offers")


def with_old_suggestions(db: Database, model: int) -> Iterator[list[tuple[Row, LabelSet | None, int]]]:
    """Yield queued rows that have another model's suggestions, with their branch and its version."""
    for chunk in db.chunks(
        f"""SELECT {ROW_FIELDS}, branch, coalesce(rounds.taxonomy, 1) FROM answers {WITH_ROWS}
        LEFT JOIN suggestions USING (row) LEFT JOIN proposals ON proposals.id = proposal
        LEFT JOIN rounds ON rounds.id = round
        WHERE reason NOT NULL AND choices IS NULL AND suggestions.model IS NOT ?""",
        model,
    ):
        yield [(as_row(fields), unpacked(fields[-2]), fields[-1]) for fields in chunk]


def splits(db: Database) -> list[Choices]:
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
    last = db.latest("recodings")
    db.executemany(
        "INSERT INTO recodings VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        (
            (row, x.taxonomy, packed(x.choices), packed(x.labels), x.confidence, x.model)
            for row, x in recodings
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
    query = "INSERT INTO former_labels SELECT row, ?, labels FROM answers WHERE labels NOT NULL"
    db.execute(query, (db.latest("taxonomies"),))


def former_labels(db: Database, row: int) -> dict[int, LabelSet]:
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


def said_by_machine(
    db: Database, row: int, *, only_shown: bool
) -> list[tuple[str, LabelSet, int, float | None]]:
    """Give the source, labels, taxonomy and score of what was proposed for a row, or shown of it."""
    found = db.execute(
        """SELECT source, labels, taxonomy, score FROM proposals JOIN rounds ON rounds.id = round
        WHERE row = ?1 AND labels NOT NULL AND (NOT ?2 OR basis NOT NULL OR (audit NOT NULL
        AND NOT is_sampled))
        UNION ALL SELECT 'model', labels, taxonomy, confidence FROM recodings WHERE row = ?1""",
        (row, only_shown),
    )
    return [(source, unpacked(labels), version, score) for source, labels, version, score in found]
