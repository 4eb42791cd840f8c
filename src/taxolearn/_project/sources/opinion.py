"""A second opinion is weighed against the model's answer.

A label that the model gave stays the model's, however much surer the opinion makes it. Only a label that
overrules the model's is the opinion's, so those answers must pass an audit on their own merits.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from taxolearn._opinions.questions import Opinion, OpinionParser
from taxolearn._project.facts import MODEL, OPINION, Advice, Offer, ProjectBatch, Row
from taxolearn._project.sources.model import SUGGESTIONS
from taxolearn._project.store import catalogue, opinions
from taxolearn._project.store.database import Database
from taxolearn._trust.weighing import Pairs, Weighing

_LEARNED_FROM = 2000  # of the latest decisions, so that the weights follow an adviser that changes


class OpinionSource:
    """The source that weighs a second opinion against the model's answer.

    It takes opinions from the batch's column if there is one, and otherwise from the kept replies.
    """

    def __init__(self, db: Database, batch: ProjectBatch, adviser: str) -> None:
        self._db, self._upload, self._adviser = db, batch.upload, adviser
        self._revisions = catalogue.revisions(db)
        self._check = OpinionParser(self._revisions.taxonomy())
        self._outcomes = opinions.outcomes(db, adviser, _LEARNED_FROM)

    @property
    def n_checked(self) -> int:
        """How many of this adviser's opinions people have checked."""
        return len(self._outcomes)

    def offer(self, rows: Sequence[Row], offers: Sequence[Offer]) -> list[Offer]:
        """Rescore each of the model's offers by its row's opinion, or replace it if that is likelier."""
        stated = self._stated(rows)
        advice = {
            at: self._advice(opinion, offer)
            for at, (opinion, offer) in enumerate(zip(stated, offers, strict=True))
            if opinion and is_for_adviser(offer)
        }
        # The model's promise was measured on its own labels, so no opinion takes a row from under it.
        may_overrule = np.array([not offers[at].is_promised for at in advice], bool)
        taken, scores = self._weighing.combine(_pairs(list(advice.values())), may_overrule)
        result = list(offers)
        for (at, each), is_taken, score in zip(advice.items(), taken.tolist(), scores.tolist(), strict=True):
            result[at] = _advised(offers[at], each, is_taken, score)
        return result

    def _stated(self, rows: Sequence[Row]) -> list[Opinion | None]:
        """Return each row's opinion in the taxonomy in force, or None where it has none."""
        if self._upload.opinion:
            names = filter(None, (self._upload.opinion, self._upload.opinion_confidence))
            places = [self._upload.columns.index(name) for name in names]
            return [self._check(*(row.cells[at] for at in places)) for row in rows]
        current: dict[int, Opinion] = {}
        replies = opinions.on_texts(self._db, self._adviser, {row.key for row in rows})
        for key, (opinion, version) in replies.items():
            if labels := self._revisions.moved((opinion.label,), version):
                current[key] = opinion._replace(label=labels[0])
        return [current.get(row.key) for row in rows]

    def _advice(self, opinion: Opinion, offer: Offer) -> Advice:
        """Put an opinion beside what the model said of the same row."""
        support = dict(zip(offer.suggestions, offer.chances, strict=False)).get(opinion.label, 0)
        return Advice(self._adviser, *opinion, offer.labels, offer.score or 0, support)

    @cached_property
    def _weighing(self) -> Weighing:
        """How far to trust the adviser against the model, fitted on rows that people then decided."""
        moved, model_right, opinion_right = self._revisions.moved, [], []
        for advice, version, labels in self._outcomes:
            model_right.append(
                advice.model_labels is not None and moved(advice.model_labels, version) == labels
            )
            opinion_right.append(moved((advice.label,), version) == labels)
        pairs = _pairs([each.advice for each in self._outcomes])
        return Weighing.fit(pairs, np.array(model_right, bool), np.array(opinion_right, bool))


def is_for_adviser(offer: Offer) -> bool:
    """Tell whether a second opinion may have a say on a row, since no match or rule has."""
    return offer.source in (None, MODEL) and not offer.is_held and offer.branch is None


def _pairs(advice: Sequence[Advice]) -> Pairs:
    """Turn some advice into the arrays that `Weighing` takes."""
    return Pairs(
        np.array([each.agrees for each in advice], bool),
        np.array([each.model_confidence for each in advice], float),
        np.array([each.stated for each in advice], float),
        np.array([each.support for each in advice], float),
    )


def _advised(offer: Offer, advice: Advice, is_taken: bool, score: float) -> Offer:
    """Return the offer with the advice, its new score, and the adviser's label if that `is_taken`."""
    others = [label for label in offer.suggestions if label != advice.label]
    others.insert(0 if is_taken else 1, advice.label)
    offer = offer._replace(advice=advice, suggestions=tuple(others[:SUGGESTIONS]), chances=())
    if is_taken and not advice.agrees:
        return offer._replace(source=OPINION, labels=(advice.label,), score=score)
    if offer.score is None and not is_taken:
        return offer
    return offer._replace(score=score)
