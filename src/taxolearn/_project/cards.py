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
from taxolearn._taxonomy.search import Category

# These bound the search for neighbours, however large the project.
_WORDS, _HITS_A_WORD, _CANDIDATES = 16, 400, 80
_SHOWN, _SHOWN_OF_A_LABEL, _SHOWN_CHARACTERS = 5, 2, 300


@dataclass(frozen=True)
class Neighbour:
    text: str
    labels: list[Category]


@dataclass(frozen=True)
class Card:
    """A row as a person sees it. Its `stamp` goes back with their decision."""

    id: str
    batch: str
    inputs: dict[str, str]  # the columns that the model reads
    others: dict[str, str]  # but for hidden ones
    suggestions: list[Category]  # best first; for an audit or a ruling, in random order
    neighbours: list[Neighbour]
    decided: list[Category]  # its labels, if a person has given any and the reader may see them
    remark: str
    taxonomy: int  # its version
    stamp: str
    reason: str | None  # why it is in the queue
    sides: list[list[Category]]  # the sets of labels that a ruling is between
    note: str  # of the decision in `decided`
    coder: str  # who made that


@dataclass(frozen=True)
class CardQuestion:
    """What a person is asked about a row."""

    reason: str | None
    candidates: list[str]
    sides: list[LabelSet]
    remark: str
    stamp: Stamp


class Dealer:
    """Makes the questions and the cards of one moment."""

    def __init__(self, db: Database) -> None:
        self._db, self._revisions, self._secret = db, catalogue.revisions(db), catalogue.settings(db).key
        self._taxonomy = self._revisions.taxonomy()
        self._batches = {each.id: each for each in batches.all_batches(db)}

    def question(self, row: Row, answer: Answer, *, from_queue: bool) -> CardQuestion:
        """In the queue, nothing tells which label the machine or another coder has given."""
        aids, reason, sides, remark = queue.aids(self._db, row), answer.reason, [], ""
        candidates = self._revisions.candidates(aids.suggestions, aids.taxonomy)
        if answer.sides is not None and (from_queue or answer.labels is None):
            sides = self._luck(row).sample(answer.sides, len(answer.sides))
            candidates = [label for side in sides for label in listed(side)]
            remark = "This text has been given different labels. Choose one of them, or a better one."
        elif reason == RECODE and answer.choices is not None:
            codes = [code for group in answer.choices for code in group]
            candidates = [code for code in candidates if code in codes] + codes
            remark = "Its category was split. These are the candidates."
        elif aids.audited and answer.labels is None:  # its decision will also serve another batch's audit
            audited = [x for labels, v in aids.audited for x in self._revisions.candidates(listed(labels), v)]
            reason, candidates = AUDIT, self._shuffled(audited, candidates, self._luck(row))
        elif aids.suspicion and reason is None:
            reason, candidates, remark = SUSPECT, list(aids.suspicion[0]), aids.suspicion[1]
        if not from_queue:
            candidates += listed(answer.labels)
        notes = [f"{who} skipped it: “{note}”" for who, note in queue.skip_notes(self._db, row.key)]
        remark = " ".join(filter(None, [remark, *notes]))
        batch = self._batches[row.batch]
        own = stamp(self._secret, self._revisions.version, batch, row, answer, from_queue=from_queue)
        return CardQuestion(reason, list(dict.fromkeys(candidates)), sides, remark, own)

    def _luck(self, row: Row) -> random.Random:
        """Give a text the same order every time, which nobody can work out without the project's key."""
        return random.Random(f"{self._secret}\n{row.key}")

    def _shuffled(self, audited: list[str], others: list[str], rng: random.Random) -> list[str]:
        """Hide an audited answer among other labels, so that taking the first fails the audit."""
        leaves = self._taxonomy.leaves
        padding = [leaves[at] for at in rng.sample(range(len(leaves)), min(len(leaves), SUGGESTIONS))]
        labels = list(dict.fromkeys([*audited, *others, *padding]))[: max(SUGGESTIONS, len(set(audited)))]
        return rng.sample(sorted(labels), len(labels))

    def card(self, number: int, *, from_queue: bool) -> Card:
        row, answer = batches.row(self._db, number), answers.answer(self._db, number)
        question, batch = self.question(row, answer, from_queue=from_queue), self._batches[row.batch]
        upload, is_blind = batch.upload, from_queue and answer.reason is not None
        left_out = {*upload.headings.values(), *upload.hidden, *upload.label_columns, upload.id_column}
        is_decided = answer.source == PERSON and answer.origin is not None and not is_blind
        decision = decisions.numbered(self._db, answer.origin or 0) if is_decided else None
        # The same text would give away what an audit or a second coding is to check.
        is_check = question.reason in (AUDIT, ADJUDICATE) or (is_blind and answer.reason == REVIEW)
        return Card(
            row.id,
            batch.name,
            dict(zip(upload.kinds, map(as_text, row.inputs), strict=True)),
            {
                name: as_text(x)
                for name, x in zip(upload.columns, row.cells, strict=True)
                if name not in left_out
            },
            self._categories(question.candidates),
            self.neighbours(row, question.candidates, with_own_text=not is_check),
            self._categories(listed(answer.labels)) if decision else [],
            question.remark,
            self._revisions.version,
            str(question.stamp),
            question.reason,
            [self._categories(listed(side)) for side in question.sides],
            decision.note if decision else "",
            decision.who if decision else "",
        )

    def own_card(self, row: Row, who: str) -> Card:
        """Make a card on which a person can change their own decision. It shows and replaces no other."""
        made = answers.texts(self._db, [row.key])[row.key].made
        own = [each for each in made if each.row == row.number and each.who == who and each.kind != EXAMPLE]
        if not own:
            raise InputError(f"{who} has no decision on the row {listing([row.id])}. A lead can correct it.")
        card, last = self.card(row.number, from_queue=False), own[-1]
        labels = self._revisions.candidates(listed(last.labels), last.taxonomy)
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
            remark="",
            stamp=str(blind),
            reason=None,
            sides=[],
            note=last.note,
            coder=who,
        )

    def _categories(self, labels: LabelSet | list[str]) -> list[Category]:
        return [Category.of(self._taxonomy, label) for label in labels]

    def neighbours(self, row: Row, candidates: list[str], *, with_own_text: bool) -> list[Neighbour]:
        """Find the decided rows that share most rare words with a row, those of a moment ago included."""
        db, scores = self._db, dict[int, float]()
        total = decisions.last(db)
        for word in sorted(words.words_of(row_text(row.inputs)[:2000]), key=len)[-_WORDS:]:
            hits = words.decisions_with(db, "text", word, _HITS_A_WORD)
            searched = total - hits[-1] + 1 if len(hits) == _HITS_A_WORD else total
            for number in hits:
                scores[number] = scores.get(number, 0) + log(1 + searched / len(hits))
        # Shared words miss much that the model sees, so its suggestions count too.
        for rank, label in enumerate(candidates[:_SHOWN]):
            phrase = " ".join(words.words_of(label))
            for number in scores.keys() & words.decisions_with(db, "about", phrase, _HITS_A_WORD):
                scores[number] *= 1 + 1 / (2 + rank)
        found = {}
        for number in sorted(scores, key=lambda number: -scores[number])[:_CANDIDATES]:
            if other := words.decided_text(db, number):
                other_row, key, inputs, labels = other
                if other_row != row.number and (key != row.key or with_own_text):
                    text = row_text(inputs)
                    found[key, labels] = scores[number] / sqrt(4 + len(words.words_of(text))), text
        nearest, of_label = list[Neighbour](), Counter[LabelSet]()
        for (_, labels), (_, text) in sorted(found.items(), key=lambda item: -item[1][0]):
            of_label[labels] += 1
            if of_label[labels] <= _SHOWN_OF_A_LABEL and len(nearest) < _SHOWN:
                nearest.append(Neighbour(text[:_SHOWN_CHARACTERS], self._categories(listed(labels))))
        return nearest


def listed(labels: LabelSet | None) -> LabelSet:
    """Give some labels, with "cannot be coded" as a label."""
    return () if labels is None else labels or (CANNOT_BE_CODED,)


def row_text(inputs: list[object]) -> str:
    return " · ".join(filter(None, map(as_text, inputs)))
