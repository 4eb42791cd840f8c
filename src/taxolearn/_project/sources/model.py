"""The model answers the rows that no earlier source has, and suggests labels for all."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._model.model import Model
from taxolearn._model.predictions import Predictions, Request
from taxolearn._project.facts import MATCH, MODEL, Offer, Row, as_table
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet, label_set
from taxolearn._trust.certificate import Promise
from taxolearn._trust.drift import Profile

SUGGESTIONS = 5
_DEPTH = 10  # labels that bear on the chance of a whole set


class ModelSource:
    """The source that answers by a trained model. It also profiles the texts, for the test of drift."""

    def __init__(self, model: Model, threads: int, promise: Promise | None = None) -> None:
        self._model, self._threads, self._promise = model, threads, promise
        self.profile, self._profiled = Profile(), set[int]()

    def offer(self, rows: Sequence[Row], offers: Sequence[Offer]) -> list[Offer]:
        """Answer the rows that have no answer yet, and add the model's suggestions to all."""
        batch = self._model.read(as_table(self._model.schema, (row.inputs for row in rows)))
        places_of, result = defaultdict(list), list(offers)
        for at, offer in enumerate(offers):
            places_of[offer.branch].append(at)
        for branch, places in places_of.items():
            if (found := self._within(batch.take(np.array(places)), branch)) is None:
                continue
            new = []
            for place, (at, own) in enumerate(zip(places, self._offers(found), strict=True)):
                earlier = offers[at]
                if earlier.source or earlier.is_held:
                    result[at] = earlier._replace(suggestions=own.suggestions)
                else:
                    result[at] = own._replace(branch=branch)
                if earlier.source != MATCH and rows[at].key not in self._profiled:
                    self._profiled.add(rows[at].key)
                    new.append(place)
            self.profile += found.take(np.array(new, int)).profile(self._model.labels)
        return result

    def _within(self, batch: Batch, branch: LabelSet | None) -> Predictions | None:
        """Predict among the labels under a branch, or all; None if the model knows no label there."""
        try:
            allowed = self._model.allowed(branch)
        except InputError:  # the model knows no label there
            return None
        return self._model.infer(
            batch, Request(_DEPTH, allowed, sets=True, offers=True, promise=self._promise), self._threads
        )

    def _offers(self, found: Predictions) -> list[Offer]:
        """Turn a model's predictions into an offer for each row. One with no known word gets no score."""
        ids, ranking = self._model.labels.ids, found.ranking
        numbers = ranking.numbers.tolist()
        if found.sets is None:
            chosen, confidence = [row[:1] for row in numbers], ranking.probabilities[:, 0]
        else:
            chosen = [found.sets.indices[start:end].tolist() for start, end in pairwise(found.sets.indptr)]
            given = [[number in own for number in row] for row, own in zip(numbers, chosen, strict=True)]
            confidence = np.where(given, ranking.probabilities, 1 - ranking.probabilities).prod(axis=1)
        promised = np.zeros(len(numbers), bool)
        if self._promise and found.decisions:
            # The promise speaks only of a set's best label, so the whole set must be likely enough too.
            is_likely = (found.sets is None) | (confidence >= self._promise.precision)
            promised = found.decisions.accepted & is_likely
        is_known = (ranking.words[:, 1] > 0) & (ranking.numbers[:, 0] >= 0)
        top_chances = ranking.probabilities[:, :SUGGESTIONS].tolist()
        scores, has_words, is_promised = confidence.tolist(), is_known.tolist(), promised.tolist()
        offers = []
        for at, ranked in enumerate(numbers):
            labels = [ids[number] for number in chosen[at] if number >= 0]
            offer = Offer(
                source=MODEL,
                labels=label_set(label for label in labels if label != CANNOT_BE_CODED),
                score=scores[at] if has_words[at] else None,
                is_promised=is_promised[at],
                suggestions=tuple(ids[number] for number in ranked[:SUGGESTIONS] if number >= 0),
                chances=tuple(top_chances[at]),
            )
            offers.append(offer)
        return offers
