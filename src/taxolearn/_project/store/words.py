"""The full-text index of rows and decisions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from taxolearn._project.store.database import Database, as_json, from_json, unpacked
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet
from taxolearn._taxonomy.search import search_words, stems

_TEXT = "searchable((SELECT group_concat(value, ' ') FROM json_each(inputs)))"
_MOST_WORDS = 4  # of a search for a code
_VERSION = """versions.id = (SELECT max(id) FROM versions
    WHERE row = decisions.row AND key = decisions.key AND inputs NOT NULL)"""


class DecidedText(NamedTuple):
    """A row that a person has labelled."""

    row: int
    key: int
    inputs: list[object]
    labels: LabelSet


def index(db: Database, last_version: int, last_decision: int) -> None:
    """Add to the full-text index the row versions and the decisions that came after these."""
    db.execute(
        f"""INSERT INTO row_words (rowid, text) SELECT id, {_TEXT} FROM versions WHERE id > ?
        AND inputs NOT NULL""",
        (last_version,),
    )
    db.execute(
        f"""INSERT INTO decision_words (rowid, text, about)
        SELECT decisions.id, {_TEXT}, searchable(iif(labels = '[]', ?2, labels) || ' ' || who || ' ' || note)
        FROM decisions CROSS JOIN versions ON {_VERSION} WHERE decisions.id > ?1 AND kind != 'undo'""",
        (last_decision, CANNOT_BE_CODED),
    )


def rebuild(db: Database) -> None:
    """Index everything afresh, which leaves no word of what has been deleted."""
    for table in ("row_words", "decision_words"):
        db.execute(f"INSERT INTO {table} ({table}) VALUES ('delete-all')")
    index(db, 0, 0)


def decisions_with(db: Database, column: str, phrase: str, most: int) -> list[int]:
    """Return the numbers of the latest decisions that have a phrase in one `column` of the index.

    That is "text", for their row's text, or "about", for their labels, coder and note.
    """
    query = "SELECT rowid FROM decision_words(?) ORDER BY rowid DESC LIMIT ?"
    return db.column(query, f'{column}: "{phrase}"', most)


def decided_text(db: Database, decision: int) -> DecidedText | None:
    """Return a decision's row, if that decision still labels it."""
    found = db.execute(
        """SELECT answers.row, answers.key, inputs, answers.labels FROM decisions
        CROSS JOIN answers USING (row) CROSS JOIN versions ON versions.id = version
        WHERE decisions.id = ?1 AND origin = ?1 AND source = 'person'""",
        (decision,),
    ).fetchone()
    if found is None:
        return None
    row, key, inputs, labels = found
    return DecidedText(row, key, from_json(inputs), unpacked(labels))


def coded_with(
    db: Database, words: Sequence[str], most: int, but_for: int | None
) -> Iterator[tuple[list[object], LabelSet]]:
    """Yield the inputs and labels of the coded rows that have words like these, but for those with one key.

    Of too many, it takes the latest and the earliest, since an official index is usually added first.
    """
    words, numbers = words[:_MOST_WORDS], set[int]()
    share = most
    if len(words) > 1:
        share = most // (len(words) + 1)  # one search for all the words, and one for each
        numbers |= _first_and_last(db, " AND ".join(f'"{word}"' for word in words), share)
    for word in words:
        found, (start, short) = _first_and_last(db, f'"{word}"', share), stems(word)
        # A search by a start reads every row that has it, which takes long for a letter or two.
        if len(found) < share and (len(start) > 2 or not start.isascii()):
            found |= _first_and_last(db, f'"{start}"* OR "{short}"', share - len(found) // 2)
        numbers |= found
    condition = "decisions.id IN (SELECT value FROM json_each(?)) AND answers.key IS NOT ?"
    return _coded(db, condition, as_json(sorted(numbers)), but_for)


def _first_and_last(db: Database, query: str, most: int) -> set[int]:
    """Return at most so many numbers of decisions whose text fits a query: the earliest and the latest."""
    found = "SELECT rowid FROM decision_words(?) ORDER BY rowid {} LIMIT ?"
    last = db.column(found.format("DESC"), f"text: ({query})", most - most // 2)
    if len(last) < most - most // 2:
        return set(last)
    return {*last, *db.column(found.format("ASC"), f"text: ({query})", most // 2)}


def coded_sample(db: Database, most: int) -> Iterator[tuple[list[object], LabelSet]]:
    """Yield the inputs and labels of some coded rows, evenly from the first to the last."""
    last = db.latest("decisions")
    numbers = as_json(list(range(1, last + 1, 1 + last // most)))
    return _coded(db, "decisions.id IN (SELECT value FROM json_each(?))", numbers)


def _coded(db: Database, condition: str, *parameters: object) -> Iterator[tuple[list[object], LabelSet]]:
    """Yield the inputs and labels of the rows whose standing decision meets an SQL condition."""
    found = db.execute(
        f"""SELECT inputs, answers.labels FROM decisions CROSS JOIN answers USING (row)
        CROSS JOIN versions ON versions.id = version
        WHERE {condition} AND origin = decisions.id AND source = 'person'""",
        parameters,
    )
    return ((from_json(inputs), unpacked(labels)) for inputs, labels in found)


def search(
    db: Database, query: str, codes: Sequence[str | None], batch: int | None, who: str | None
) -> Iterator[int]:
    """Yield the numbers of the rows that fit a query, some of them twice.

    It looks for their id, for words of their decisions or their text, and for the labels in `codes`. With no
    query it lists a batch, or else the rows that were last decided. Each search starts only when the one
    before has run out.
    """
    for found, term in _searches(query, codes, lists_batch=bool(batch and not who)):
        for (row,) in db.execute(
            f"""SELECT answers.row FROM ({found} LIMIT -1) AS found CROSS JOIN answers USING (row)
            WHERE batch = coalesce(:batch, batch) AND (:who IS NULL OR EXISTS
                (SELECT 1 FROM decisions WHERE row = answers.row AND +who = :who AND kind != 'example'))""",
            {"term": term, "batch": batch, "who": who},
        ):
            yield row


def _searches(query: str, codes: Sequence[str | None], *, lists_batch: bool) -> list[tuple[str, str]]:
    """List the SQL queries that find a query's rows, the most exact first, each with its `:term`."""
    query = query.strip()
    if not query:
        return [(_LISTED if lists_batch else "SELECT row FROM decisions ORDER BY id DESC", "")]
    searches = [("SELECT id AS row FROM rows WHERE name = :term", query)]
    if terms := [f'"{word}"' for word in search_words(query)[:12]]:  # no such word holds a quote
        whole, prefixes = " ".join(terms), " ".join(f"{term} *" if len(term) > 4 else term for term in terms)
        for term in dict.fromkeys([whole, prefixes]):
            searches += [(_BY_DECISION, term), (_BY_TEXT, term)]
    searches += [(_BY_LABEL, as_json([] if code is None else [code])) for code in codes]
    if len(query) > 2:
        searches.append((_BY_PART, query.lower()))
    return searches


_BY_DECISION = """SELECT row FROM decision_words(:term) CROSS JOIN decisions ON id = decision_words.rowid
    ORDER BY decision_words.rowid DESC"""
_BY_TEXT = """SELECT row FROM row_words(:term) CROSS JOIN versions ON id = row_words.rowid
    ORDER BY row_words.rowid DESC"""
_BY_LABEL = "SELECT row FROM answers INDEXED BY answers_by_label WHERE labels = :term ORDER BY row DESC"
# No index finds the middle of a word, so only the latest rows are read for it.
_BY_PART = """SELECT row FROM versions WHERE id > (SELECT max(id) FROM versions) - 50000
    AND instr(lower(inputs), :term) ORDER BY id DESC"""
_LISTED = "SELECT row FROM answers WHERE batch = :batch ORDER BY row"
