"""Making a fitted model smaller, without changing its answers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from taxolearn._features.ngrams import KIND_MASK, WORD
from taxolearn._features.text import TextColumn
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._model.model import Model


def without_unused_features(model: Model) -> Model:
    """Drop the n-grams that no weight and no precedent uses, and number the rest anew.

    Whole words stay, since they tell a known word from a slip.
    """
    forest, precedents, blocks = model.scorer, model.precedents, list(model.features.blocks)
    if not isinstance(forest, Forest) or len(forest.scaling.center) or model.schema.width is not None:
        return model
    used = np.diff(precedents.posting_starts) > 0 if precedents else np.zeros(forest.n_features, bool)
    used[forest.blocks.features] = True
    for at, own in enumerate(np.split(used, model.features.starts[1:-1])):
        if isinstance(column := blocks[at], TextColumn):
            own |= column.keys & KIND_MASK == WORD
            blocks[at] = replace(column, keys=column.keys[own], idf=column.idf[own])
        else:
            own[:] = True
    if precedents:
        starts = precedents.posting_starts[np.append(used, True)]
        precedents = replace(precedents, views=precedents.views[used], posting_starts=starts)
    numbers = np.cumsum(used, dtype=np.uint32) - np.uint32(1)
    weights = replace(forest.blocks, features=numbers[forest.blocks.features])
    return replace(
        model,
        features=replace(model.features, blocks=tuple(blocks)),
        scorer=replace(forest, blocks=weights, n_features=int(used.sum())),
        precedents=precedents,
    )
