"""How a restriction to some labels changes a model's answers. `allowed` is a mask of the labels."""

from dataclasses import replace

import numpy as np

from taxolearn._model.overrides import Effect
from taxolearn._model.predictions import Decisions, Offers, Ranking
from taxolearn._taxonomy.labels import Labels
from taxolearn._trust.fallbacks import Fallbacks


def narrowed(allowed: np.ndarray | None, within: tuple[str, ...], labels: Labels) -> np.ndarray:
    """Return a mask of the allowed labels that lie under the nodes `within`. None allows all."""
    return labels.under(within) if allowed is None else labels.under(within) & allowed


def is_permitted(effect: Effect, allowed: np.ndarray | None, labels: Labels, n_scored: int) -> bool:
    """Tell whether a match or a rule leaves an answer that is allowed, and that the model can give.

    The model itself gives only the first `n_scored` labels.
    """
    if effect.within:
        return bool(narrowed(allowed, effect.within, labels)[:n_scored].any())
    return allowed is None or all(allowed[labels.numbers[label]] for label in effect.labels)


def restricted_offers(
    offers: Offers, unrestricted: Ranking, restricted: Ranking, allowed: np.ndarray, labels: Labels
) -> Offers:
    """Withdraw the offers that a restriction changes, since the thresholds were found without one."""
    is_same = unrestricted.numbers[:, 0] == restricted.numbers[:, 0]
    wholly_allowed = ~allowed @ labels.ancestry == 0
    return replace(
        offers,
        confidence=np.where(is_same, offers.confidence, -1),
        node_confidence=np.where(wholly_allowed[offers.nodes], offers.node_confidence, -1),
    )


def with_raised_parents(decisions: Decisions, restricted: Ranking, fallbacks: Fallbacks) -> Decisions:
    """Raise each parent's confidence to that of its labels, which a restriction has made likelier."""
    nodes, confidence = fallbacks.of(restricted.numbers, restricted.probabilities)
    shared = np.where(nodes == decisions.parents[:, None], confidence, 0).max(axis=1)
    return replace(decisions, parent_confidence=np.maximum(decisions.parent_confidence, shared))
