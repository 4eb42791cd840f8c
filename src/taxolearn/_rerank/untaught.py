"""A second stage with fixed weights, for a model that has only names, and so no rows to learn one from."""

import numpy as np

from taxolearn._rerank.evidence import SHARPNESS, n_values, place_of
from taxolearn._rerank.judge import Judge
from taxolearn._rerank.neighbours import ABOVE, CENTROID, CONTAINED, COVER
from taxolearn._rerank.precedents import Precedents
from taxolearn._rerank.second_stage import SecondStage

_STEMS, _FRAGMENTS, _VECTORS = 0, 2, 3  # views
# In units of margin. Round values that gained on development rows of four taxonomies.
_WEIGHTS = {
    (_VECTORS, CENTROID): 3.0,
    (_VECTORS, ABOVE): 1.0,
    (_STEMS, CONTAINED): 0.75,
    (_FRAGMENTS, CENTROID): 0.5,
    (_FRAGMENTS, COVER): 0.5,
}
_DAMPING = 0.5  # the sum spreads wider than the margins do, and would overstate the confidence
_DEPTH = 50


def untaught_second_stage(precedents: Precedents) -> SecondStage:
    """A candidate gets the row's best margin, less the weighted gaps between its values and the best."""
    weights = np.zeros(n_values(precedents), np.float32)
    margin = np.eye(1, len(weights))[0]
    for (view, measure), weight in _WEIGHTS.items():
        if view < precedents.n_views:
            weights[place_of(view, measure)] = weight
    own = _DAMPING * (margin + weights)
    return SecondStage(Judge.linear(SHARPNESS * own, SHARPNESS * (margin - own), SHARPNESS / 2), _DEPTH)
