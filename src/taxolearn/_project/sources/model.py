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
    """It also profiles the new texts that it is given, for the test of drift."""

    def __init__(self, model: Model, threads: int, promise: Promise | None = None) -> None:
        self._model, self._threads, self._promise = model, threads, promise
        self.profile, self._profiled = Profile(), set[int]()

    def offer(self, rows: Sequence[Row], offers: Sequence[Offer]) -> list[Offer]:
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
        try:
            allowed = self._model.allowed(branch)
        except InputError:  # the model knows no label there
            return None
        return self._model.infer(
            batch, Request(_DEPTH, allowed, sets=True, offers=True, promise=self._promise), self._threads
        )

    def _offers(self, found: Predictions) -> list[Offer]:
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
        return [
            Offer(
                MODEL,
                label_set(ids[number] for number in own if number >= 0 and ids[number] != CANNOT_BE_CODED),
                chance if has_words else None,
                is_promised=is_promised,
                suggestions=tuple(ids[number] for number in ranked[:SUGGESTIONS] if number >= 0),
                chances=tuple(chances),
            )
            for own, ranked, chances, chance, has_words, is_promised in zip(
                chosen,
                numbers,
                ranking.probabilities[:, :SUGGESTIONS].tolist(),
                confidence.tolist(),
                is_known.tolist(),
                promised.tolist(),
                strict=True,
            )
        ]
