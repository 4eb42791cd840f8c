"""Choosing, on held-out rows, how sure a cheap stage must be to spare a row the dearer ones."""

from collections.abc import Sequence

import numpy as np

from taxolearn._model.cascade import leads
from taxolearn._model.predictions import Ranking
from taxolearn._runtime.progress import log

ROWS_FOR_A_GATE = 1000  # fewer could not show a loss as small as the next
_MOST_LOSS = 0.001  # of the accuracy, at the last gate
_FURTHER_LOSS = 0.0002  # at each before it, which saves far less time
_LEAST_SHARE = 0.15  # of the rows. If fewer stop, a stage costs the others more than it saves


def choose_gates(early: Sequence[Ranking], last: Ranking) -> list[float]:
    """Return for each early stage the lowest gate at which the expected loss of accuracy is negligible.

    A row's loss is the last stage's probability for the answer that the row would get, less that for the
    early stage's. That is far less noisy than counting true labels. A stage that does not pay gets an
    infinite gate, as do those before it.
    """
    gates, chances, most = [np.inf] * len(early), last.probabilities[:, 0], _MOST_LOSS
    for at, ranking in reversed(list(enumerate(early))):
        own = (last.probabilities * (last.numbers == ranking.numbers[:, :1])).sum(axis=1)
        lead = leads(ranking)
        order = np.argsort(-lead, kind="stable")
        is_too_much = np.cumsum((chances - own)[order]) > most * len(order)
        gate = max(float(lead[order[is_too_much.argmax() if is_too_much.any() else -1]]), 0.0)
        if (share := np.mean(lead > gate)) < _LEAST_SHARE:
            break
        stage = "One tree" if at == 0 else "The model without the encoder"
        log.info(f"{stage} is sure enough of {share:.0%} of the held-out rows.")
        gates[at], chances, most = gate, np.where(lead > gate, own, chances), _FURTHER_LOSS
    return gates
