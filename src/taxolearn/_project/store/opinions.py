"""An adviser's kept replies, and what people made of its opinions."""

from collections.abc import Iterable
from typing import NamedTuple

from taxolearn._opinions.questions import Opinion
from taxolearn._project.facts import Advice, Round
from taxolearn._project.store.database import Database, as_json, from_json, now, unpacked
from taxolearn._taxonomy.ids import LabelSet


class Outcome(NamedTuple):
    """Some advice, and what a person then decided."""

    advice: Advice
    taxonomy: int  # of the advice
    labels: LabelSet  # in the taxonomy in force


def add_reply(db: Database, adviser: str, batch: int, key: int, opinion: Opinion | None) -> None:
    """Store an adviser's reply on a text. None is a reply that named no category."""
    label, confidence = opinion or (None, None)
    versions = {"taxonomy": db.latest("taxonomies"), "after_round": db.latest("rounds")}
    db.add(
        "replies",
        adviser=adviser,
        key=key,
        batch=batch,
        label=label,
        confidence=confidence,
        made_at=now(),
        **versions,
    )


def has_reply(db: Database, adviser: str, key: int) -> bool:
    """Tell whether an adviser has already replied on the text with this key."""
    return bool(db.value("SELECT 1 FROM replies WHERE adviser = ? AND key = ?", adviser, key))


def count(db: Database, adviser: str, batch: int) -> int:
    """Count the texts that an adviser has answered for a batch."""
    return db.value("SELECT count(*) FROM replies WHERE adviser = ? AND batch = ?", adviser, batch)


def on_texts(db: Database, adviser: str, keys: Iterable[int]) -> dict[int, tuple[Opinion, int]]:
    """Return an adviser's opinion on each of these texts that has one, with its taxonomy's version."""
    found = db.execute(
        """SELECT key, label, confidence, taxonomy FROM replies
        WHERE adviser = ? AND key IN (SELECT value FROM json_each(?)) AND label NOT NULL""",
        (adviser, as_json(list(keys))),
    )
    return {key: (Opinion(label, confidence), version) for key, label, confidence, version in found}


def last_adviser(db: Database, batch: int) -> str | None:
    """Return the name of the adviser that last replied for a batch, or None."""
    return db.value("SELECT adviser FROM replies WHERE batch = ? ORDER BY id DESC LIMIT 1", batch)


def came_after(db: Database, round: Round) -> bool:
    """Tell whether opinions on a round's batch have come in since it was held."""
    query = "SELECT 1 FROM replies WHERE batch = ? AND after_round >= ? AND label NOT NULL LIMIT 1"
    return bool(db.value(query, round.batch, round.id))


def lacks_replies(db: Database, adviser: str, batch: int, below: float) -> bool:
    """Tell whether a batch has an open row that the adviser should be asked about.

    That is one with no reply yet, whose model score is `below` a level.
    """
    query = """SELECT 1 FROM answers CROSS JOIN proposals ON proposals.id = proposal
        WHERE batch = ? AND answers.source IS NULL AND NOT is_settled AND NOT is_sampled
        AND proposals.source = 'model' AND advice IS NULL AND branch IS NULL AND coalesce(score, 0) < ?
        AND NOT EXISTS (SELECT 1 FROM replies WHERE adviser = ? AND key = answers.key) LIMIT 1"""
    return bool(db.value(query, batch, below, adviser))


def advice_of(db: Database, proposal: int | None) -> Advice | None:
    """Return the second opinion that was weighed for a proposal, or None."""
    stored = db.value("SELECT advice FROM proposals WHERE id = ?", proposal)
    return None if stored is None else _as_advice(stored)


def advisers(db: Database, batch: int) -> dict[str, int]:
    """Count the rows of a batch on which each adviser's opinion was weighed."""
    query = """SELECT json_extract(advice, '$[0]'), count(*) FROM answers
        CROSS JOIN proposals ON proposals.id = proposal WHERE batch = ? AND advice NOT NULL GROUP BY 1"""
    return dict(db.execute(query, (batch,)))


def outcomes(db: Database, adviser: str, most: int) -> list[Outcome]:
    """Return an adviser's latest opinions on rows that a person then decided, with their labels."""
    found = db.execute(
        """SELECT advice, taxonomy, answers.labels FROM proposals INDEXED BY proposals_advised
        CROSS JOIN answers ON answers.row = proposals.row AND proposal = proposals.id
        CROSS JOIN rounds ON rounds.id = round
        WHERE advice NOT NULL AND json_extract(advice, '$[0]') = ? AND answers.source = 'person'
        AND answers.key = proposals.key ORDER BY proposals.id DESC LIMIT ?""",
        (adviser, most),
    )
    return [Outcome(_as_advice(advice), version, unpacked(labels)) for advice, version, labels in found]


def _as_advice(stored: str) -> Advice:
    """Decode an `Advice` from its stored JSON."""
    advice = Advice(*from_json(stored))
    if advice.model_labels is None:
        return advice
    return advice._replace(model_labels=tuple(advice.model_labels))
