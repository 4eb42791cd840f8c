"""A text that people gave one label gets that label again."""

from collections.abc import Sequence
from functools import cached_property

from taxolearn._project.facts import MATCH, Offer, Row
from taxolearn._project.ledger import Text
from taxolearn._project.revisions import chosen
from taxolearn._project.store import answers, decisions
from taxolearn._project.store.database import Database

_EXPECTED, _WORTH = 0.99, 30  # the agreement on a repeated text, and how many repeats that belief is worth


class Matches:
    def __init__(self, db: Database) -> None:
        self._db, self._cache = db, answers.TextCache(db)

    def offer(self, rows: Sequence[Row], offers: Sequence[Offer]) -> list[Offer]:
        texts = self._cache.load({row.key for row in rows})
        return [self._matched(texts.get(row.key), offer) for row, offer in zip(rows, offers, strict=True)]

    def _matched(self, text: Text | None, offer: Offer) -> Offer:
        if text is None or (word := text.match) is None:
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
