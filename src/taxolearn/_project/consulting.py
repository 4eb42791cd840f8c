"""Asking the project's adviser about the rows that the model is unsure of."""

from collections import defaultdict
from dataclasses import dataclass, replace

from taxolearn._opinions.pairs import questions_about
from taxolearn._opinions.questions import EXAMPLES, Opinion, Question
from taxolearn._opinions.replies import consult
from taxolearn._project.cards import CardMaker
from taxolearn._project.facts import ProjectBatch, Row, as_table
from taxolearn._project.machine import Machine, ask
from taxolearn._project.sources.opinion import is_for_adviser
from taxolearn._project.store import opinions, proposals
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._project.store.proposals import Scope
from taxolearn._runtime.errors import counted


@dataclass(frozen=True)
class _StoredReplies:
    """An adviser's replies by the text's key, kept in the database.

    Each is saved as it arrives, so that none that was paid for is lost.
    """

    db: Database
    adviser: str
    batch: int

    def __contains__(self, key: int) -> bool:
        return opinions.has_reply(self.db, self.adviser, key)

    def __setitem__(self, key: int, opinion: Opinion | None) -> None:
        with self.db.writing():
            opinions.add_reply(self.db, self.adviser, self.batch, key, opinion)


def budget_left(db: Database, machine: Machine, batch: ProjectBatch) -> int | None:
    """Return how many more of a batch's texts may be asked about. None is any number."""
    if machine.adviser is None or machine.model is None or batch.upload.opinion:
        return 0
    if machine.settings.llm_rows is None:
        return None
    return max(machine.settings.llm_rows - opinions.count(db, machine.adviser.name, batch.id), 0)


def ask_adviser(store: Store, machine: Machine, batch: ProjectBatch, scope: Scope) -> str | None:
    """Ask the adviser about a scope's unsure texts, and return a sentence on how that went, or None.

    Those with the most errors to expect go first.
    """
    adviser, model = machine.adviser, machine.model
    assert adviser is not None
    assert model is not None
    with store.connected() as db:
        with db.reading():
            errors, rows = _unsure(db, machine, batch, scope)
            budget = budget_left(db, machine, batch)

        def questions(keys: list[int]) -> list[Question]:
            """Build the adviser's question for each of these texts."""
            asked = [rows[key] for key in keys]
            inputs = model.read(as_table(model.schema, (row.inputs for row in asked)))
            bare = questions_about(model, inputs, machine.threads)
            with db.reading():
                card_maker = CardMaker(db)
                return [_with_examples(each, row, card_maker) for each, row in zip(bare, asked, strict=True)]

        keys = sorted(errors, key=lambda key: -errors[key])
        replies = _StoredReplies(db, adviser.name, batch.id)
        answered = consult(adviser, machine.revisions.taxonomy(), keys, questions, replies, budget)
        unanswered = sum(key not in replies for key in keys)
    if not (answered or unanswered):
        return None
    news = f"Got a reply on {counted(answered, 'unsure text')} of {batch.name!r}"
    if not unanswered:
        return f"{news}."
    cause = "--llm-rows is reached" if answered == budget else f"{adviser.name} has failed. Run again later"
    return f"{news}, and none on {unanswered:,}, since {cause}."


def _unsure(
    db: Database, machine: Machine, batch: ProjectBatch, scope: Scope
) -> tuple[dict[int, float], dict[int, Row]]:
    """Find a scope's texts whose score is below the target.

    Return two dicts by the text's key: the errors to expect in its rows, and one of those rows.
    """
    sources, errors, first = machine.own_sources(db, batch), defaultdict[int, float](float), dict[int, Row]()
    for rows in proposals.rows_in(db, scope):
        for row, offer in zip(rows, ask(sources, rows), strict=True):
            score = offer.score or 0
            if is_for_adviser(offer) and score < machine.settings.target.level and any(row.inputs):
                errors[row.key] += 1 - score
                first.setdefault(row.key, row._replace(cells=[]))
    return errors, first


def _with_examples(question: Question, row: Row, card_maker: CardMaker) -> Question:
    """Return the question with the nearest decided rows as its examples."""
    nearest = card_maker.neighbours(row, list(question.candidates), with_own_text=False)[:EXAMPLES]
    examples = ((each.text, "|".join(label.id for label in each.labels)) for each in nearest)
    return replace(question, examples=tuple(examples))
