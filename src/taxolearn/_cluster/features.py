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
from taxolearn._features.union import OTHER_COLUMNS, Design, Features, with_words
from taxolearn._features.vocabulary import count, least_frequency

if TYPE_CHECKING:
    from distributed import Future

_SHARE_KEYS = 2**23  # that one job adds up

_COUNT = np.dtype([("key", np.int64), ("frequency", np.int32), ("arrival", np.int64)])


def fit_features(design: Design, schema: Schema, batch: ShardedBatch) -> tuple[Features, Rows]:
    """Do what `Design.fit` does, and leave the rows on the workers."""
    cluster, shares = batch.shards.cluster, tuple(design.column_shares(schema))
    blocks: list[Future] = [
        _counted_column(name, batch, design.recipes[name], design.respells(name))
        if kind == TEXT
        else _whole_column(name, batch, OTHER_COLUMNS[kind])
        for name, kind in schema.kinds.items()
    ]
    features = with_words(Features(tuple(cluster.fetch_all(blocks)), shares))
    futures = batch.shards.each(_rows, cluster.submit(partial(_as_spelled, shares), *blocks))
    return features, cast(Rows, ShardedRows.of(replace(batch.shards, futures=futures), features.width))


def _whole_column(name: str, batch: ShardedBatch, fit: Callable[[str, Batch], Featurizer]) -> Future:
    """One worker sees the whole of this column."""
    return batch.shards.cluster.submit(partial(_fitted, name, fit), *batch.shards.each(partial(_only, name)))


def _counted_column(name: str, batch: ShardedBatch, recipe: Recipe, respell: bool) -> Future[TextColumn]:
    """The n-grams are dealt out by their keys, so that no worker meets all the rare ones."""
    cluster, lengths = batch.shards.cluster, batch.lengths(name)
    counts = batch.shards.each(partial(_counts, name, recipe))
    arrivals = offsets(cluster.fetch_all([cluster.submit(len, own) for own in counts], "Reading words"))
    n_shares = int(arrivals[-1]) // _SHARE_KEYS + 1
    totals = []
    for share in range(n_shares):
        dealt = zip(arrivals.tolist(), counts, strict=False)
        parts = [cluster.submit(partial(_dealt, share, n_shares, first), own) for first, own in dealt]
        totals.append(cluster.submit(_added_up, *parts))
    tallies = cluster.fetch_all([cluster.submit(_tally, own) for own in totals], "Choosing words")
    least = least_frequency(np.array(list(map(sum, zip_longest(*tallies, fillvalue=0)))))
    starts = offsets(lengths)
    first_chunk = batch.take(slice(int(np.searchsorted(starts[:-1], characters.CHUNK_CHARACTERS)) * respell))
    facts = len(batch), int(starts[-1]), first_chunk.texts(name)
    kept = [cluster.submit(partial(_frequent, least), own) for own in totals]
    return cluster.submit(partial(_text_column, name, recipe, facts), *kept)


def _counts(name: str, recipe: Recipe, shard: Batch) -> np.ndarray:
    texts = shard.texts(name)
    keys, frequencies, _ = count([texts[run] for run in characters.text_slices(texts)], recipe, 1)
    counts = np.empty(len(keys), _COUNT)
    counts["key"], counts["frequency"], counts["arrival"] = keys, frequencies, np.arange(len(keys))
    return counts


def _dealt(share: int, n_shares: int, first_arrival: int, counts: np.ndarray) -> np.ndarray:
    own = counts[(counts["key"] >> 8) % n_shares == share]  # the lowest bits tell the kind
    own["arrival"] += first_arrival
    return own


def _added_up(*parts: np.ndarray) -> np.ndarray:
    counts = np.concatenate(parts)
    _, firsts, numbers = np.unique(counts["key"], return_index=True, return_inverse=True)
    totals = counts[firsts]
    totals["frequency"] = np.bincount(numbers, counts["frequency"])
    return totals


def _tally(counts: np.ndarray) -> np.ndarray:
    return np.bincount(counts["frequency"])


def _frequent(least: int, counts: np.ndarray) -> np.ndarray:
    return counts[counts["frequency"] >= least]


def _text_column(
    name: str, recipe: Recipe, facts: tuple[int, int, Sequence[str]], *parts: np.ndarray
) -> TextColumn:
    counts = np.concatenate(parts)
    order = np.argsort(counts["arrival"])
    return TextColumn.of(name, recipe, counts["key"][order], counts["frequency"][order], *facts)


def _only(name: str, shard: Batch) -> Batch:
    return Batch({name: shard.columns[name]})


def _fitted(name: str, fit: Callable[[str, Batch], Featurizer], *parts: Batch) -> Featurizer:
    return fit(name, Batch.stack(parts))


def _as_spelled(shares: tuple[float, ...], *blocks: Featurizer) -> Features:
    return Features(blocks, shares).as_spelled


def _rows(features: Features, shard: Batch) -> Rows:
    return features.rows(shard, 1)
