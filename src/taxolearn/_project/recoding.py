"""After a split, the model chooses among each row's own candidates."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._model.model import Model
from taxolearn._model.predictions import Request
from taxolearn._project.facts import Choices, Offer, Recoding, Row, as_table
from taxolearn._project.machine import Machine
from taxolearn._project.store import proposals
from taxolearn._project.store.folder import Store
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, label_set

_LEAST_EXAMPLES = 3  # a label with fewer decided rows counts as one that the model has no examples of


def recode(store: Store, machine: Machine) -> int:
    """Store the model's choice for each row of a split code that it is sure of; return their number.

    The others stay in the queue, with the candidates in the model's order.
    """
    if machine.model is None or machine.training is None:
        return 0
    sure, examples, number = [], Counter[str](), machine.training.id
    with store.connected() as db:
        with db.reading():
            if not (splits := proposals.splits(db)):
                return 0
            for labels, count in proposals.label_counts(db, machine.training.last_decision):
                examples.update(dict.fromkeys(labels, count))
            proposals.start_staging(db)
            for choices in splits:
                for chunk in proposals.rows_to_recode(db, choices):
                    rows = [row for row, _ in chunk]
                    offers = _offers(machine.model, rows, choices, examples, machine.threads)
                    proposals.stage(db, rows, offers)
                    for (row, is_held), offer in zip(chunk, offers, strict=True):
                        if (score := offer.score or 0) >= machine.settings.target.level and not is_held:
                            choice = Recoding(
                                machine.revisions.version, choices, offer.labels or (), score, number
                            )
                            sure.append((row.number, choice))
        with db.writing():
            proposals.store_suggestions(db, number)
            proposals.add_recodings(db, sure)
    return len(sure)


def _offers(
    model: Model, rows: Sequence[Row], choices: Choices, examples: Counter[str], threads: int
) -> list[Offer]:
    """Have the model choose one candidate from each group of a split, and return an offer for each row."""
    batch = model.read(as_table(model.schema, (row.inputs for row in rows)))
    by_group = [_ranked(model, batch, list(candidates), examples, threads) for candidates in choices]
    offers = []
    for ranked in zip(*by_group, strict=True):
        orders, chances = zip(*ranked, strict=True)
        labels = label_set(order[0] for order in orders if order[0] != CANNOT_BE_CODED)
        suggestions = tuple(dict.fromkeys(chain.from_iterable(orders)))
        offers.append(Offer(labels=labels, score=float(np.prod(chances)), suggestions=suggestions))
    return offers


def _ranked(
    model: Model, batch: Batch, candidates: list[str], examples: Counter[str], threads: int
) -> list[tuple[list[str], float]]:
    """Return each row's candidates from best to worst, and the chance that the first is right."""
    allowed = np.isin(model.labels.ids, candidates)
    if len(candidates) == 1 or not allowed.any():
        chance = 1.0 if len(candidates) == 1 else 0.0
        return [(candidates, chance)] * len(batch)
    # A model favours the labels that it has examples of, so it is trusted only on equal terms.
    is_fair = (
        allowed.sum() == len(candidates)
        and len({examples[each] >= _LEAST_EXAMPLES for each in candidates}) == 1
    )
    ranking = model.infer(batch, Request(len(candidates), allowed), threads).ranking
    shares = ranking.probabilities[:, 0] / ranking.probabilities.sum(axis=1).clip(1e-9)
    chances = np.where(is_fair & (ranking.words[:, 1] > 0), shares, 0)
    orders = ([model.labels.ids[number] for number in row if number >= 0] for row in ranking.numbers.tolist())
    return [
        (list(dict.fromkeys([*order, *candidates])), chance)
        for order, chance in zip(orders, chances.tolist(), strict=True)
    ]
