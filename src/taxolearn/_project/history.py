"""Finding rows, and saying who answered them and why."""

from dataclasses import dataclass, replace
from itertools import chain, islice

from taxolearn._project.cards import row_text, shown_labels
from taxolearn._project.facts import (
    EXAMPLE,
    MATCH,
    MODEL,
    OPINION,
    PERSON,
    RULE,
    UNDO,
    Answer,
    Decision,
    Reach,
)
from taxolearn._project.store import (
    answers,
    audits,
    batches,
    catalogue,
    decisions,
    opinions,
    summaries,
    words,
)
from taxolearn._project.store.database import Database
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, folded
from taxolearn._taxonomy.search import Category

_MOST_CODES = 20  # that a query may name
_MOST_ERASED = 20  # rows that head the list when there is no query


@dataclass(frozen=True)
class TrailEntry:
    """One decision in a row's history.

    Attributes
    ----------
    number : int
        The decision's number, for `Project.undo`.
    kind : str
        "example", "decision", "ruling" or "undo".
    labels : list of Category
        The labels given, in the taxonomy of that time.
    who : str
        Who made it; for an example, its batch.
    made_at : str
        When, in ISO 8601 and UTC.
    note : str
        Their note.
    shown : list of str
        The suggestions that they saw.
    model : int or None
        The number of the model that had suggested those.
    taxonomy : int
        The version of the taxonomy.
    is_correction : bool
        Whether its maker saw the row's label. Then it holds for equal texts too.
    """

    number: int
    kind: str
    labels: list[Category]
    who: str
    made_at: str
    note: str
    shown: list[str]
    model: int | None
    taxonomy: int
    is_correction: bool

    def __str__(self) -> str:
        parts = (
            self.made_at,
            self.kind,
            ", ".join(each.id for each in self.labels),
            f"by {self.who}",
            f"({self.note})" if self.note else "",
        )
        return " ".join(filter(None, parts))


@dataclass(frozen=True)
class RowHistory:
    """A row with its answer, and every decision on it. Print it.

    Attributes
    ----------
    id : str
        The row's id; empty if it was erased.
    batch, text : str
        The name of its batch, and its inputs as one text.
    labels : list of Category
        Its labels now; empty while it is open.
    source : str or None
        What gave them: "person", "match", "rule", "model" or "opinion".
    trail : list of TrailEntry
        The decisions on it, oldest first.
    origin : str
        Whose decision, which rule or which model gave its answer, in words.
    """

    id: str
    batch: str
    text: str
    labels: list[Category]
    source: str | None
    trail: list[TrailEntry]
    origin: str

    def __str__(self) -> str:
        labels = ", ".join(each.id for each in self.labels) or "open"
        return "\n  ".join(
            [f"{self.id} in {self.batch}: {self.text}", f"{labels}. {self.origin}", *map(str, self.trail)]
        )

    def seen_by(self, coder: str) -> "RowHistory":
        """Return the history with only one coder's decisions, so that they learn no one else's answer.

        Parameters
        ----------
        coder : str
            The coder's name.
        """
        own = [each for each in self.trail if each.who == coder and each.kind != EXAMPLE]
        return replace(self, labels=own[-1].labels if own else [], source=None, trail=own, origin="")


def history(
    db: Database, query: str, batch: str | None, who: str | None, most: int, skip: int
) -> list[RowHistory]:
    """Find the rows with this id or label, or with these words in their text, coder or note."""
    number = None if batch is None else batches.find_batch(db, batch).id
    found = words.search(db, query, _codes_named(db, query), number, who)
    if folded(query) in ("", "erased") and batch is None and who is None:
        erased = summaries.erased_rows(db)
        found = chain(erased if query.strip() else erased[:_MOST_ERASED], found)
    distinct = dict[int, None]()
    while len(distinct) < skip + most and (row := next(found, None)) is not None:
        distinct[row] = None
    names = {each.id: each.name for each in batches.all_batches(db)}
    return [_row_history(db, row, names) for row in list(distinct)[skip:]]


def _codes_named(db: Database, query: str) -> list[str | None]:
    """Return the codes that equal the query, or whose name contains it. None is "cannot be coded"."""
    taxonomy, wanted = catalogue.taxonomy(db), folded(query)
    if query.strip() in taxonomy:
        return [query.strip()]
    if wanted == CANNOT_BE_CODED:
        return [None]
    named = (node for node in taxonomy if wanted in taxonomy.name(node).casefold())
    return list(islice(named, _MOST_CODES)) if len(wanted) > 2 else []


def _row_history(db: Database, row: int, batch_names: dict[int, str]) -> RowHistory:
    """Gather one row's text, labels and decisions, and where its answer came from."""
    revisions, answer = catalogue.revisions(db), answers.answer(db, row)
    batch, id, inputs, is_gone = summaries.last_seen(db, row)

    def entry(each: Decision) -> TrailEntry:
        """Turn a decision into a line of the trail, with the categories of its own taxonomy."""
        taxonomy, labels = (
            revisions.taxonomy(each.taxonomy),
            () if each.kind == UNDO else shown_labels(each.labels),
        )
        categories = [Category.of(taxonomy, label) for label in labels]
        facts = each.who, each.made_at, each.note, list(each.shown), each.model, each.taxonomy
        return TrailEntry(each.id, each.kind, categories, *facts, each.reach == Reach.TEXT)

    if erased_at := summaries.erased_at(db, row):
        return RowHistory("", batch_names[batch], "", [], None, [], f"A row was erased at {erased_at}.")
    return RowHistory(
        id or "",
        batch_names[batch],
        row_text(inputs),
        [Category.of(revisions.taxonomy(), label) for label in shown_labels(answer.labels)],
        answer.source,
        list(map(entry, decisions.on_row(db, row))),
        "The batch's latest file does not have it." if is_gone else _origin(db, answer, batch, batch_names),
    )


def _origin(db: Database, answer: Answer, batch: int, batch_names: dict[int, str]) -> str:
    """Say in a sentence where an answer came from: whose decision, which rule or which model."""
    if answer.source is None:
        return "People have given it different labels." if answer.sides else "It has no answer yet."
    if answer.source in (PERSON, MATCH):
        if (decision := decisions.numbered(db, answer.origin or 0)) is None:
            return "Matches a decision in a batch that was removed."
        what = "an example" if decision.kind == EXAMPLE else f"{decision.who}'s {decision.kind}"
        if answer.source == PERSON:
            return "It came as an example." if decision.kind == EXAMPLE else f"{what}."
        id = summaries.last_seen(db, decision.row).id
        return f"Matches {what} on {f'row {id}' if id else 'an erased row'} of {batch_names[decision.batch]}."
    if answer.choices is not None:
        return f"Recoded by model {answer.origin}, with a confidence of {answer.confidence:.0%}."
    proposal = answers.proposal(db, answer.proposal or 0)
    round = next(each for each in audits.rounds(db, batch) if each.id == proposal.round)
    if answer.source == RULE and answer.origin is not None:
        return f"Rule {answer.origin + 1}: {catalogue.rules(db, round.rule_set)[answer.origin].condition}."
    if answer.source == RULE:
        return "A rule."
    sure = f"with a confidence of {answer.confidence:.0%}"
    if answer.source not in (MODEL, OPINION):
        return f"The {answer.source}, {sure}."
    if (advice := opinions.advice_of(db, proposal.id)) is None:
        return f"Model {round.model}, {sure}."
    if answer.source == OPINION:
        return f"The second opinion of {advice.adviser}, {sure}."
    stance = "agrees" if advice.agrees else f"was {advice.label}"
    return f"Model {round.model}, {sure}. The second opinion of {advice.adviser} {stance}."
