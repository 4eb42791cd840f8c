"""A text that people gave one label gets that label again."""

from collections.abc import Sequence
from functools import cached_property

from taxolearn._project.facts import MATCH, Offer, Row
from taxolearn._project.ledger import Text
from taxolearn._project.revisions import chosen
from taxolearn._project.store import answers, decisions
from taxolearn._project.store.database import Database

_EXPECTED, _WORTH = 0.99, 30  # the agreement on a repeated text, and how many repeats that belief is worth
_MANY = 50  # a text with more decisions is kept from one chunk of rows to the next


class Matches:
    def __init__(self, db: Database) -> None:
        self._db, self._texts = db, dict[int, Text]()

    def offer(self, rows: Sequence[Row], offers: Sequence[Offer]) -> list[Offer]:
        self._texts = {key: text for key, text in self._texts.items() if len(text.known) > _MANY}
        self._texts |= answers.texts(self._db, {row.key for row in rows} - self._texts.keys())
        return [self._matched(row, offer) for row, offer in zip(rows, offers, strict=True)]

    def _matched(self, row: Row, offer: Offer) -> Offer:
        if row.key not in self._texts or (word := self._texts[row.key].match) is None:
            return offer
        if len(word.meanings) > 1:  # people disagree, and a decision will settle it
            return offer._replace(is_held=True)
        if (labels := chosen(word.meanings[0])) is None:  # its code was split
            return offer
        score = 1 - self._disagreement / len(word.decisions)  # the more often it was coded alike, the surer
        return Offer(MATCH, labels, score, word.decisions[-1].id)

    @cached_property
    def _disagreement(self) -> float:
        """The chance that people give a text another label the second time."""
        repeats, alike = decisions.repeat_record(self._db)
        return 1 - (alike + _EXPECTED * _WORTH) / (repeats + _WORTH)
