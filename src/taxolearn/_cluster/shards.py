"""Batches and rows that stay on a cluster's workers, and jobs on some of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from taxolearn._arrays.rows import Rows, plain
from taxolearn._cluster.client import Cluster
from taxolearn._data.batch import Batch
from taxolearn._runtime.workers import Job, Result

if TYPE_CHECKING:
    from distributed import Future

_SHARD_ENTRIES = 2**22


@dataclass(frozen=True, eq=False)
class Shards:
    """Futures of consecutive runs of rows."""

    cluster: Cluster
    futures: Sequence[Future]
    starts: np.ndarray

    def each(self, work: Callable[..., Result], *inputs: object) -> list[Future[Result]]:
        """Futures of `work(*inputs, shard)`."""
        return [self.cluster.submit(work, *inputs, shard) for shard in self.futures]

    def pieces(self, take: Callable[..., Result], rows: np.ndarray) -> list[Future[Result]]:
        """Futures of `take(shard, own_rows)`, for rising rows. There is at least one."""
        owned = [rows[first:end] for first, end in pairwise(np.searchsorted(rows, self.starts))]
        used = [at for at, own in enumerate(owned) if len(own)] or [0]
        return [
            self.cluster.submit(partial(take, rows=owned[at] - int(self.starts[at])), self.futures[at])
            for at in used
        ]


@dataclass(frozen=True, eq=False)
class ShardedRows:
    """Stands in for `Rows` in training label trees, which read a matrix through `map_rows` and `take`."""

    shards: Shards
    width: int
    n_entries: int
    n_filled: int  # rows that have an entry
    square: float  # the sum over all entries

    @classmethod
    def of(cls, shards: Shards, width: int) -> ShardedRows:
        totals = shards.cluster.fetch_all(shards.each(_totals), "Making features")
        return cls(shards, width, *map(sum, zip(*totals, strict=True)))  # type: ignore[arg-type]

    @property
    def n_rows(self) -> int:
        return int(self.shards.starts[-1])

    def take(self, rows: np.ndarray) -> Rows:
        """Fetch some rows."""
        rising, places = np.unique(rows, return_inverse=True)
        pieces = self.shards.cluster.fetch_all(self.shards.pieces(_take, rising))
        return _writable(Rows.stack(pieces)).take(places)


def map_rows(
    cluster: Cluster,
    work: Callable[[Rows, Job], Result],
    X: Rows | ShardedRows,
    jobs: Sequence[tuple[np.ndarray, Job]],
    sizes: Sequence[float],
    title: str,
) -> list[Result]:
    """Call `work(X[rows], job)` for each pair of rising rows and a job.

    X is sent once, unless it is there already. Each shard's worker cuts out a job's rows, and only those
    travel on.
    """

    def submit(at: int, sent: list[Future]) -> Future[Result]:
        shards = X.shards if isinstance(X, ShardedRows) else Shards(cluster, sent[len(jobs) :], _cuts(X))
        pieces = shards.pieces(_take, jobs[at][0])
        return cluster.client.submit(_on_pieces, work, sent[at], *pieces, pure=False, priority=sizes[at])

    return cluster.complete([*(job for _, job in jobs), *_unsent(X)], submit, sizes, title)


def _cuts(X: Rows) -> np.ndarray:
    inner = np.searchsorted(X.starts, np.arange(_SHARD_ENTRIES, X.starts[-1], _SHARD_ENTRIES))
    return np.concatenate([[0], inner, [X.n_rows]])


def _unsent(X: Rows | ShardedRows) -> Iterator[Rows]:
    if isinstance(X, Rows):
        yield from (X.take(slice(start, end)) for start, end in pairwise(_cuts(X).tolist()))


def _totals(X: Rows) -> tuple[int, int, float]:
    return X.n_entries, X.n_filled, X.square


def _take(shard: Rows, rows: np.ndarray) -> Rows:
    return shard if len(rows) == shard.n_rows else _writable(shard).take(rows)


def _on_pieces(work: Callable[[Rows, Job], Result], job: Job, *pieces: Rows) -> Result:
    return work(_writable(Rows.stack(pieces)), job)


def _writable(rows: Rows) -> Rows:
    """Arrays may arrive read-only."""
    return Rows(plain(rows.starts), plain(rows.columns), plain(rows.values), rows.width)


@dataclass(frozen=True, eq=False)
class ShardedBatch(Batch):
    """It has no columns here. `take` fetches some rows, so take only a bounded number."""

    shards: Shards

    def __len__(self) -> int:
        return int(self.shards.starts[-1])

    def by_row(self, work: Callable[[Batch], np.ndarray]) -> np.ndarray:
        return np.concatenate(self.shards.cluster.fetch_all(self.shards.each(work)))

    def take(self, rows: slice | np.ndarray) -> Batch:
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        rising, places = np.unique(wanted, return_inverse=True)
        return Batch.stack(self.shards.cluster.fetch_all(self.shards.pieces(Batch.take, rising))).take(places)

    def followed_by(self, more: Batch) -> Batch:
        futures = [*self.shards.futures, self.shards.cluster.submit(partial(Batch, more.columns))]
        starts = np.append(self.shards.starts, len(self) + len(more))
        return replace(self, shards=replace(self.shards, futures=futures, starts=starts))
