"""Fitting features to a batch that stays on a cluster's workers. They equal those fitted on one machine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, cast

import numpy as np

from taxolearn._arrays.rows import Rows, offsets
from taxolearn._cluster.shards import ShardedBatch, ShardedRows
from taxolearn._data import characters
from taxolearn._data.batch import Batch
from taxolearn._data.schema import TEXT, Schema
from taxolearn._features.featurizer import Featurizer
from taxolearn._features.ngrams import Recipe
from taxolearn._features.text import TextColumn
from taxolearn._features.union import FIT_BY_KIND, Design, Features, check_not_empty
from taxolearn._features.vocabulary import count_ngrams, least_frequency

if TYPE_CHECKING:
    from distributed import Future

_SHARE_KEYS = 2**23  # that one job adds up

_COUNT = np.dtype([("key", np.int64), ("frequency", np.int32), ("arrival", np.int64)])


def fit_features(design: Design, schema: Schema, batch: ShardedBatch) -> tuple[Features, Rows]:
    """Do what `Design.fit` does, and leave the rows on the workers."""
    cluster, shares = batch.shards.cluster, tuple(design.column_shares(schema))
    blocks: list[Future] = [
        _fit_text_column(name, batch, design.recipes[name], design.respells(name))
        if kind == TEXT
        else _fit_whole_column(name, batch, FIT_BY_KIND[kind])
        for name, kind in schema.kinds.items()
    ]
    features = check_not_empty(Features(tuple(cluster.fetch_all(blocks)), shares))
    futures = batch.shards.each(_transform, cluster.submit(partial(_as_spelled, shares), *blocks))
    return features, cast(Rows, ShardedRows.of(replace(batch.shards, futures=futures), features.width))


def _fit_whole_column(name: str, batch: ShardedBatch, fit: Callable[[str, Batch], Featurizer]) -> Future:
    """Gather a column on one worker, fit its featurizer there, and return the future."""
    return batch.shards.cluster.submit(
        partial(_fit_parts, name, fit), *batch.shards.each(partial(_select_column, name))
    )


def _fit_text_column(name: str, batch: ShardedBatch, recipe: Recipe, respell: bool) -> Future[TextColumn]:
    """Fit a text column's vocabulary on the workers, and return the future.

    The n-grams are dealt out by their keys, so that no worker meets all the rare ones.
    """
    cluster, lengths = batch.shards.cluster, batch.lengths(name)
    counts = batch.shards.each(partial(_count_shard, name, recipe))
    arrivals = offsets(cluster.fetch_all([cluster.submit(len, own) for own in counts], "Reading words"))
    n_shares = int(arrivals[-1]) // _SHARE_KEYS + 1
    totals = []
    for share in range(n_shares):
        dealt = zip(arrivals.tolist(), counts, strict=False)
        parts = [cluster.submit(partial(_select_share, share, n_shares, first), own) for first, own in dealt]
        totals.append(cluster.submit(_add_up, *parts))
    tallies = cluster.fetch_all(
        [cluster.submit(_frequency_histogram, own) for own in totals], "Choosing words"
    )
    least = least_frequency(np.array(list(map(sum, zip_longest(*tallies, fillvalue=0)))))
    starts = offsets(lengths)
    n_alphabet_rows = int(np.searchsorted(starts[:-1], characters.CHUNK_CHARACTERS)) if respell else 0
    facts = len(batch), int(starts[-1]), batch.take(slice(n_alphabet_rows)).texts(name)
    kept = [cluster.submit(partial(_frequent, least), own) for own in totals]
    return cluster.submit(partial(_text_column, name, recipe, facts), *kept)


def _count_shard(name: str, recipe: Recipe, shard: Batch) -> np.ndarray:
    """Return each n-gram of a shard's column, with its number of texts and its order of arrival."""
    texts = shard.texts(name)
    keys, frequencies, _ = count_ngrams([texts[run] for run in characters.text_slices(texts)], recipe, 1)
    counts = np.empty(len(keys), _COUNT)
    counts["key"], counts["frequency"], counts["arrival"] = keys, frequencies, np.arange(len(keys))
    return counts


def _select_share(share: int, n_shares: int, first_arrival: int, counts: np.ndarray) -> np.ndarray:
    """Return the counts whose keys fall in one of `n_shares`, with arrivals numbered across shards."""
    own = counts[(counts["key"] >> 8) % n_shares == share]  # the lowest bits tell the kind
    own["arrival"] += first_arrival
    return own


def _add_up(*parts: np.ndarray) -> np.ndarray:
    """Sum the frequencies of equal keys, keeping each key's first arrival."""
    counts = np.concatenate(parts)
    _, firsts, numbers = np.unique(counts["key"], return_index=True, return_inverse=True)
    totals = counts[firsts]
    totals["frequency"] = np.bincount(numbers, counts["frequency"])
    return totals


def _frequency_histogram(counts: np.ndarray) -> np.ndarray:
    """Return how many n-grams have each frequency."""
    return np.bincount(counts["frequency"])


def _frequent(least: int, counts: np.ndarray) -> np.ndarray:
    """Return the n-grams that occur in at least `least` texts."""
    return counts[counts["frequency"] >= least]


def _text_column(
    name: str, recipe: Recipe, facts: tuple[int, int, Sequence[str]], *parts: np.ndarray
) -> TextColumn:
    """Build a text column from the kept n-grams, in their order of arrival.

    `facts` are the last three arguments of `TextColumn.of`.
    """
    counts = np.concatenate(parts)
    order = np.argsort(counts["arrival"])
    return TextColumn.of(name, recipe, counts["key"][order], counts["frequency"][order], *facts)


def _select_column(name: str, shard: Batch) -> Batch:
    """Return a batch of just the named column."""
    return Batch({name: shard.columns[name]})


def _fit_parts(name: str, fit: Callable[[str, Batch], Featurizer], *parts: Batch) -> Featurizer:
    """Fit a featurizer to a column that comes in parts."""
    return fit(name, Batch.stack(parts))


def _as_spelled(shares: tuple[float, ...], *blocks: Featurizer) -> Features:
    """Combine blocks into features that do not respell, as training rows need."""
    return Features(blocks, shares).as_spelled


def _transform(features: Features, shard: Batch) -> Rows:
    return features.rows(shard, 1)
