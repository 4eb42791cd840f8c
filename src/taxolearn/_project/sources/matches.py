"""A text that people gave one label gets that label again."""

from collections.abc import Sequence
from functools import cached_property

from taxolearn._project.facts import MATCH, Offer, Row
from taxolearn._project.revisions import single_labels
from taxolearn._project.store import answers, decisions
from taxolearn._project.store.database import Database
from taxolearn._project.text_decisions import TextDecisions

_PRIOR, _PRIOR_REPEATS = 0.99, 30  # the agreement on a repeated text, and the weight of that belief


class Matches:
    """The source that gives a row the labels that people gave the same text."""

    def __init__(self, db: Database) -> None:
        self._db, self._cache = db, answers.TextCache(db)

    def offer(self, rows: Sequence[Row], offers: Sequence[Offer]) -> list[Offer]:
        """Answer each row whose text people have decided, and hold for review those they disagree on."""
        texts = self._cache.load({row.key for row in rows})
        return [self._matched(texts.get(row.key), offer) for row, offer in zip(rows, offers, strict=True)]

    def _matched(self, text: TextDecisions | None, offer: Offer) -> Offer:
        """Return the offer for one row, given the decisions on its text."""
        if text is None or (votes := text.match) is None:
            return offer
        if len(votes.meanings) > 1:  # people disagree, and a decision will settle it
            return offer._replace(is_held=True)
        if (labels := single_labels(votes.meanings[0])) is None:  # its code was split
            return offer
        score = 1 - self._disagreement / len(votes.decisions)  # the more often it was coded alike, the surer
        return Offer(MATCH, labels, score, votes.decisions[-1].id)

    @cached_property
    def _disagreement(self) -> float:
        """The chance that people give a text another label the second time."""
        repeats, alike = decisions.repeat_record(self._db)
        return 1 - (alike + _PRIOR * _PRIOR_REPEATS) / (repeats + _PRIOR_REPEATS)
