"""A row as a person sees it, on the page or in the queue's file."""

import random
from collections import Counter
from dataclasses import dataclass, replace
from math import log, sqrt

from taxolearn._data.cells import as_text
from taxolearn._project.facts import ADJUDICATE, AUDIT, EXAMPLE, PERSON, RECODE, REVIEW, SUSPECT, Answer, Row
from taxolearn._project.sources.model import SUGGESTIONS
from taxolearn._project.stamps import Stamp, stamp
from taxolearn._project.store import answers, batches, catalogue, decisions, queue, words
from taxolearn._project.store.database import Database
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet
from taxolearn._taxonomy.search import Category, search_words

# These bound the search for neighbours, however large the project.
_WORDS, _HITS_A_WORD, _CANDIDATES = 16, 400, 80
_SHOWN, _SHOWN_OF_A_LABEL, _SHOWN_CHARACTERS = 5, 2, 300
_OVERRULED = "Someone else has since changed this label. If you give another, the row waits for a ruling."


@dataclass(frozen=True)
class Neighbour:
    """A decided row that is like the one on a card: the start of its `text`, and its `labels`."""

    text: str
    labels: list[Category]


@dataclass(frozen=True)
class Card:
    """A row as a person sees it, with all that helps them to code it.

    Attributes
    ----------
    id, batch : str
        The row's id, and the name of its batch.
    inputs : dict of str
        The cells that the model reads, by their heading.
    others : dict of str
        Its other cells, but for hidden ones.
    suggestions : list of Category
        The best first; for an audit or a ruling, in random order.
    neighbours : list of Neighbour
        Similar rows that people have decided, each with its `text` and `labels`.
    decided : list of Category
        Its labels, if a person has given any and the reader may see them.
    remark : str
        What the reader should know, such as that its category was split.
    taxonomy : int
        The version of the taxonomy.
    stamp : str
        A code for what the card shows. Pass it to `Project.decide`.
    reason : str or None
        Why it is in the queue: "audit", "adjudicate", "review", "recode" or "suspect".
    sides : list of list of Category
        The sets of labels that a ruling is between.
    note, coder : str
        The note and the maker of the decision in `decided`.
    """

    id: str
    batch: str
    inputs: dict[str, str]
    others: dict[str, str]
    suggestions: list[Category]
    neighbours: list[Neighbour]
    decided: list[Category]
    remark: str
    taxonomy: int
    stamp: str
    reason: str | None
    sides: list[list[Category]]
    note: str
    coder: str


@dataclass(frozen=True)
class CardQuestion:
    """What a person is asked about a row: why, among which candidates, and under which stamp."""

    reason: str | None
    candidates: list[str]
    sides: list[LabelSet]
    remark: str
    stamp: Stamp


class CardMaker:
    """Builds the cards and the questions that people see, from one state of the database."""

    def __init__(self, db: Database) -> None:
        self._db, self._revisions, self._secret = db, catalogue.revisions(db), catalogue.settings(db).key
        self._taxonomy = self._revisions.taxonomy()
        self._batches = {each.id: each for each in batches.all_batches(db)}

    def question(self, row: Row, answer: Answer, *, from_queue: bool) -> CardQuestion:
        """Work out what to ask about a row: the reason, the candidates, a remark and the stamp.

        In the queue, nothing tells which label the machine or another coder has given.
        """
        aids, reason, sides, remark = queue.aids(self._db, row), answer.reason, [], ""
        candidates = self._revisions.candidates(aids.suggestions, aids.taxonomy)
        if answer.sides is not None and (from_queue or answer.labels is None):
            sides = self._rng(row).sample(answer.sides, len(answer.sides))
            candidates = [label for side in sides for label in shown_labels(side)]
            remark = "This text has been given different labels. Choose one of them, or a better one."
        elif reason == RECODE and answer.choices is not None:
            codes = [code for group in answer.choices for code in group]
            candidates = [code for code in candidates if code in codes] + codes
            remark = "Its category was split. These are the candidates."
        elif aids.audited and answer.labels is None:  # its decision will also serve another batch's audit
            audited = []
            for labels, version in aids.audited:
                audited += self._revisions.candidates(shown_labels(labels), version)
            reason, candidates = AUDIT, self._shuffled(audited, candidates, self._rng(row))
        elif aids.suspicion and reason is None:
            reason, candidates, remark = SUSPECT, list(aids.suspicion[0]), aids.suspicion[1]
        if not from_queue:
            candidates += shown_labels(answer.labels)
        notes = [f"{who} skipped it: “{note}”" for who, note in queue.skip_notes(self._db, row.key)]
        remark = " ".join(filter(None, [remark, *notes]))
        batch = self._batches[row.batch]
        own = stamp(self._secret, self._revisions.version, batch, row, answer, from_queue=from_queue)
        return CardQuestion(reason, list(dict.fromkeys(candidates)), sides, remark, own)

    def _rng(self, row: Row) -> random.Random:
        """Return a random generator that orders a text's candidates alike every time.

        Nobody can work out that order without the project's key.
        """
        return random.Random(f"{self._secret}\n{row.key}")

    def _shuffled(self, audited: list[str], others: list[str], rng: random.Random) -> list[str]:
        """Return the audited labels shuffled among others, so that taking the first fails the audit."""
        leaves = self._taxonomy.leaves
        padding = [leaves[at] for at in rng.sample(range(len(leaves)), min(len(leaves), SUGGESTIONS))]
        labels = list(dict.fromkeys([*audited, *others, *padding]))[: max(SUGGESTIONS, len(set(audited)))]
        return rng.sample(sorted(labels), len(labels))

    def card(self, number: int, *, from_queue: bool) -> Card:
        """Build the card of the row with this number. One `from_queue` hides a label under check."""
        row, answer = batches.row(self._db, number), answers.answer(self._db, number)
        question, batch = self.question(row, answer, from_queue=from_queue), self._batches[row.batch]
        upload, is_blind = batch.upload, from_queue and answer.reason is not None
        left_out = {*upload.headings.values(), *upload.hidden, *upload.label_columns, upload.id_column}
        others = {
            name: as_text(cell)
            for name, cell in zip(upload.columns, row.cells, strict=True)
            if name not in left_out
        }
        decision = None
        if answer.source == PERSON and answer.origin is not None and not is_blind:
            decision = decisions.numbered(self._db, answer.origin)
        # The same text would give away what an audit or a second coding is to check.
        is_check = question.reason in (AUDIT, ADJUDICATE) or (is_blind and answer.reason == REVIEW)
        return Card(
            id=row.id,
            batch=batch.name,
            inputs=dict(zip(upload.kinds, map(as_text, row.inputs), strict=True)),
            others=others,
            suggestions=self._categories(question.candidates),
            neighbours=self.neighbours(row, question.candidates, with_own_text=not is_check),
            decided=self._categories(shown_labels(answer.labels)) if decision else [],
            remark=question.remark,
            taxonomy=self._revisions.version,
            stamp=str(question.stamp),
            reason=question.reason,
            sides=[self._categories(shown_labels(side)) for side in question.sides],
            note=decision.note if decision else "",
            coder=decision.who if decision else "",
        )

    def own_card(self, row: Row, who: str) -> Card:
        """Build a card on which a person can change their own decision on a row.

        It shows nobody else's decision, and a decision on it replaces none of theirs.
        """
        text = answers.texts(self._db, [row.key])[row.key]
        own = [
            each for each in text.made if each.row == row.number and each.who == who and each.kind != EXAMPLE
        ]
        if not own:
            raise InputError(f"{who} has no decision on the row {listing([row.id])}. A lead can correct it.")
        card, last = self.card(row.number, from_queue=False), own[-1]
        labels = self._revisions.candidates(shown_labels(last.labels), last.taxonomy)
        candidates = list(dict.fromkeys([*self._revisions.candidates(last.shown, last.taxonomy), *labels]))
        blind = stamp(
            self._secret,
            card.taxonomy,
            self._batches[row.batch],
            row,
            Answer(seen=last.seen),
            from_queue=True,
        )
        return replace(
            card,
            suggestions=self._categories(candidates),
            neighbours=self.neighbours(row, candidates, with_own_text=False),
            decided=self._categories(labels),
            remark="" if last.id in text.standing_ids else _OVERRULED,
            stamp=str(blind),
            reason=None,
            sides=[],
            note=last.note,
            coder=who,
        )

    def _categories(self, labels: LabelSet | list[str]) -> list[Category]:
        """Look up the category of each code in the taxonomy in force."""
        return [Category.of(self._taxonomy, label) for label in labels]

    def neighbours(self, row: Row, candidates: list[str], *, with_own_text: bool) -> list[Neighbour]:
        """Find the decided rows that share most rare words with a row, those of a moment ago included."""
        scores, found = self._decision_scores(row, candidates), {}
        for number in sorted(scores, key=lambda number: -scores[number])[:_CANDIDATES]:
            other = words.decided_text(self._db, number)
            if other and other.row != row.number and (other.key != row.key or with_own_text):
                text = row_text(other.inputs)
                found[other.key, other.labels] = scores[number] / sqrt(4 + len(search_words(text))), text
        nearest, of_label = list[Neighbour](), Counter[LabelSet]()
        for (_, labels), (_, text) in sorted(found.items(), key=lambda item: -item[1][0]):
            of_label[labels] += 1
            if of_label[labels] <= _SHOWN_OF_A_LABEL and len(nearest) < _SHOWN:
                nearest.append(Neighbour(text[:_SHOWN_CHARACTERS], self._categories(shown_labels(labels))))
        return nearest

    def _decision_scores(self, row: Row, candidates: list[str]) -> dict[int, float]:
        """Score decisions, by their number, on the words that their text shares with a row (by IDF)."""
        db, scores = self._db, dict[int, float]()
        total = decisions.last(db)
        for word in sorted(search_words(row_text(row.inputs)[:2000]), key=len)[-_WORDS:]:
            hits = words.decisions_with(db, "text", word, _HITS_A_WORD)
            searched = total - hits[-1] + 1 if len(hits) == _HITS_A_WORD else total
            for number in hits:
                scores[number] = scores.get(number, 0) + log(1 + searched / len(hits))
        # Shared words miss much that the model sees, so its suggestions count too.
        for rank, label in enumerate(candidates[:_SHOWN]):
            phrase = " ".join(search_words(label))
            for number in scores.keys() & words.decisions_with(db, "about", phrase, _HITS_A_WORD):
                scores[number] *= 1 + 1 / (2 + rank)
        return scores


def shown_labels(labels: LabelSet | None) -> LabelSet:
    """Return labels as people see them: the empty set as "cannot be coded", and None as no label."""
    if labels is None:
        return ()
    return labels or (CANNOT_BE_CODED,)


def row_text(inputs: list[object]) -> str:
    """Join a row's inputs into one text."""
    return " · ".join(filter(None, map(as_text, inputs)))
