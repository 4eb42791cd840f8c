"""Keeps what `ledger.derive` says of each row. No other module writes the tables `answers` and `findings`."""

from collections import defaultdict
from collections.abc import Iterable

from taxolearn._project import ledger
from taxolearn._project.facts import Answer, Audit, Proposal, Recoding
from taxolearn._project.ledger import Context
from taxolearn._project.store import audits, catalogue, decisions
from taxolearn._project.store.database import Database, Record, as_json, packed, unpacked
from taxolearn._project.text_decisions import RowFacts, TextDecisions

FIELDS = ", ".join(f"answers.{name}" for name in Answer._fields)
_PROPOSAL = """proposals.id, round, proposals.key, since, proposals.source, proposals.labels, score,
    proposals.origin, basis, proposals.audit, proposals.step, is_drawn, is_sampled, proposals.priority"""
_WRITE = f"UPDATE answers SET ({', '.join(Answer._fields)}) = ({', '.join('?' * len(Answer._fields))})"
# The rows on which the decisions after ?1 bear.
_TOUCHED = """SELECT row FROM answers WHERE key IN (SELECT key FROM decisions WHERE id > ?1)
    UNION SELECT row FROM proposals INDEXED BY proposals_drawn
    WHERE is_drawn AND key IN (SELECT key FROM decisions WHERE id > ?1)"""
_MANY_DECISIONS = 50  # a text with more decisions is kept from one chunk of rows to the next


def as_answer(fields: Record) -> Answer:
    """Build an `Answer` from the columns that `FIELDS` selects."""
    labels, source, origin, confidence, assurance, choices, sides, reason, priority, parties, *rest = fields
    head = unpacked(labels), source, origin, confidence, assurance, unpacked(choices), unpacked(sides)
    return Answer(*head, reason, priority, unpacked(parties), *rest)


def _stored(answer: Answer) -> Record:
    """Turn an `Answer` into the values of its columns."""
    labels, source, origin, confidence, assurance, choices, sides, reason, priority, parties, *rest = answer
    head = packed(labels), source, origin, confidence, assurance, packed(choices), packed(sides)
    return *head, reason, priority, packed(parties), *rest


def answer(db: Database, row: int) -> Answer:
    """Read the stored answer of the row with this number."""
    return as_answer(db.execute(f"SELECT {FIELDS} FROM answers WHERE row = ?", (row,)).fetchone())


def proposal(db: Database, number: int) -> Proposal:
    """Read the proposal with this number."""
    fields = db.execute(f"SELECT {_PROPOSAL} FROM proposals WHERE id = ?", (number,)).fetchone()
    return _as_proposal(fields, audits.taxonomies_of_rounds(db))


def size(db: Database, batch: int) -> int:
    """Count the rows that a batch has now."""
    return db.value("SELECT count(*) FROM answers WHERE batch = ? AND NOT is_gone", batch)


def context(db: Database) -> Context:
    """Read the project-wide facts that `ledger.derive` needs."""
    share = catalogue.settings(db).double_code
    # By default, double coding starts with the second coder.
    double_codes = len(decisions.coders(db)) > 1 if share is None else share > 0
    return Context(
        catalogue.revisions(db),
        {each.id: each for each in audits.all_audits(db)},
        audits.whole_rounds(db),
        double_codes,
    )


def follow_versions(db: Database, last_version: int, last_decision: int) -> None:
    """Update the answers of all rows that a later version or decision than these bears on.

    All new rows whose text nobody has decided have the same answer, which is derived once.
    """
    last_row = db.value("SELECT max(row) FROM answers") or 0
    facts, new_row = context(db), RowFacts(0, 0, 0, False, False, None, ())
    blank = _stored(ledger.derive(new_row, TextDecisions((), facts.revisions), facts))
    db.execute(
        f"""INSERT INTO answers (row, batch, version, key, is_gone, {", ".join(Answer._fields)})
        SELECT row, batch, versions.id, key, cells IS NULL, {", ".join("?" * len(blank))}
        FROM versions CROSS JOIN rows ON rows.id = row WHERE versions.id > ? ORDER BY versions.id
        ON CONFLICT DO UPDATE SET version = excluded.version, key = excluded.key,
        is_gone = excluded.is_gone""",
        (*blank, last_version),
    )
    changed = """SELECT row FROM versions WHERE id > ?2 AND (row <= ?3 OR cells IS NULL
        OR EXISTS (SELECT 1 FROM decisions WHERE key = versions.key))"""
    refresh(db, f"{changed} UNION {_TOUCHED}", last_decision, last_version, last_row)


def follow_decisions(db: Database, last_decision: int) -> None:
    """Update the answers of all rows that a later decision than this one bears on."""
    refresh(db, _TOUCHED, last_decision)


def refresh_all(db: Database) -> None:
    """Derive and store the answer of every row again."""
    refresh(db, "SELECT id FROM rows")


def refresh_batch(db: Database, batch: int) -> None:
    """Derive and store the answers of a batch's rows again."""
    refresh(db, "SELECT row FROM answers WHERE batch = ?", batch)


def refresh_audit(db: Database, audit: Audit) -> None:
    """Derive and store the answers of all rows under an audit again."""
    refresh(db, "SELECT row FROM answers WHERE batch = ? AND audit = ?", audit.round.batch, audit.id)


def refresh_doubles(db: Database) -> None:
    """Derive and store the answers of the rows that were drawn for a second coder again."""
    refresh(db, "SELECT row FROM decisions WHERE is_doubled")


def refresh_drawn(db: Database, audit: int) -> None:
    """Derive and store the answers of an audit's sample again."""
    refresh(db, "SELECT row FROM findings JOIN proposals ON id = proposal WHERE findings.audit = ?", audit)


def refresh(db: Database, rows: str, *parameters: object) -> None:
    """Derive and store again the answers and findings of the rows whose numbers the query `rows` selects."""
    facts, versions, cache = context(db), audits.taxonomies_of_rounds(db), TextCache(db)
    for chunk in db.chunks(
        f"""SELECT answers.row, batch, answers.key, is_gone,
        EXISTS (SELECT 1 FROM versions WHERE row = answers.row AND id < version AND key != answers.key),
        {_PROPOSAL} FROM answers
        LEFT JOIN proposals ON proposals.id = (SELECT max(id) FROM proposals WHERE row = answers.row)
        WHERE answers.row IN ({rows}) ORDER BY answers.row""",
        *parameters,
    ):
        numbers = as_json([fields[0] for fields in chunk])
        drawn, recodings = _drawn(db, numbers, versions), _recodings(db, numbers)
        keys = {fields[2] for fields in chunk} | {each.key for _, _, each in drawn}
        decided = cache.load(keys)
        undecided, derived = TextDecisions((), facts.revisions), []
        for number, batch, key, is_gone, has_new_text, *fields in chunk:
            latest = None if fields[0] is None else _as_proposal(tuple(fields), versions)
            row = RowFacts(number, batch, key, is_gone, has_new_text, latest, recodings.get(number, ()))
            derived.append((*_stored(ledger.derive(row, decided.get(key, undecided), facts)), number))
        db.executemany(f"{_WRITE} WHERE row = ?", derived)
        for number, batch, each in drawn:
            checks = decided.get(each.key, undecided).checks(number, batch, each.since)
            values = each.id, each.audit, ledger.finding(each, checks, facts)
            db.execute(
                "INSERT INTO findings VALUES (?, ?, ?3) ON CONFLICT DO UPDATE SET finding = ?3", values
            )


def texts(db: Database, keys: Iterable[int]) -> dict[int, TextDecisions]:
    """Read the decisions on each of these texts that has any, by the text's key."""
    by_key = defaultdict(list)
    for each in decisions.on_texts(db, keys):
        by_key[each.key].append(each)
    revisions = catalogue.revisions(db)
    return {key: TextDecisions(own, revisions) for key, own in by_key.items()}


class TextCache:
    """Reads the decisions on texts a chunk at a time, and caches the texts that have many."""

    def __init__(self, db: Database) -> None:
        self._db, self._texts = db, dict[int, TextDecisions]()

    def load(self, keys: set[int]) -> dict[int, TextDecisions]:
        """Return the decisions on each of these texts that has any, by its key. Others may be included."""
        self._texts = {key: text for key, text in self._texts.items() if len(text.known) > _MANY_DECISIONS}
        self._texts |= texts(self._db, keys - self._texts.keys())
        return self._texts


def _as_proposal(fields: Record, versions: dict[int, int]) -> Proposal:
    """Build a `Proposal` from its columns. `versions` has each round's taxonomy."""
    number, round, key, since, source, labels, *rest = fields
    return Proposal(number, round, key, since, versions[round], source, unpacked(labels), *rest)


def _drawn(db: Database, rows: str, versions: dict[int, int]) -> list[tuple[int, int, Proposal]]:
    """Return the row, the batch and the proposal for each time that one of `rows`, a JSON list, was drawn."""
    found = db.execute(
        f"""SELECT row, batch, {_PROPOSAL} FROM proposals INDEXED BY proposals_drawn
        CROSS JOIN rows ON rows.id = row WHERE is_drawn AND row IN (SELECT value FROM json_each(?))""",
        (rows,),
    )
    return [(row, batch, _as_proposal(tuple(fields), versions)) for row, batch, *fields in found]


def _recodings(db: Database, rows: str) -> dict[int, list[Recoding]]:
    """Read the models' choices after splits for `rows`, a JSON list, by the row."""
    found = defaultdict(list)
    for row, taxonomy, choices, labels, *rest in db.execute(
        """SELECT row, taxonomy, choices, labels, confidence, model FROM recodings
        WHERE row IN (SELECT value FROM json_each(?)) ORDER BY id""",
        (rows,),
    ):
        found[row].append(Recoding(taxonomy, unpacked(choices), unpacked(labels), *rest))
    return found


def forget_batch(db: Database, batch: int) -> None:
    """Delete a batch's derived answers and findings."""
    own = "SELECT audits.id FROM audits JOIN rounds ON rounds.id = round WHERE batch = ?"
    db.execute(f"DELETE FROM findings WHERE audit IN ({own})", (batch,))
    db.execute("DELETE FROM answers WHERE batch = ?", (batch,))


def rekey(db: Database, old: int, new: int) -> None:
    """Replace a text's key in the stored answers."""
    db.execute("UPDATE answers SET key = ? WHERE key = ?", (new, old))
