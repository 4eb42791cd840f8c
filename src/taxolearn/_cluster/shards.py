"""Batches and rows that stay on a cluster's workers, and jobs on some of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from taxolearn._arrays.rows import Rows, as_kernel_array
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
        """Start `work(*inputs, shard)` for each shard, and return the futures."""
        return [self.cluster.submit(work, *inputs, shard) for shard in self.futures]

    def pieces(self, take: Callable[..., Result], rows: np.ndarray) -> list[Future[Result]]:
        """Start `take(shard, own_rows)` for each shard that has some of these rising rows.

        There is always at least one future.
        """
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
        """Describe shards of `Rows`, by fetching their totals."""
        totals = shards.cluster.fetch_all(shards.each(_totals), "Making features")
        return cls(shards, width, *map(sum, zip(*totals, strict=True)))  # type: ignore[arg-type]

    @property
    def n_rows(self) -> int:
        return int(self.shards.starts[-1])

    def take(self, rows: np.ndarray) -> Rows:
        """Fetch some rows from the workers."""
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
    """Return the row numbers at which X is cut into shards of about equal entries."""
    inner = np.searchsorted(X.starts, np.arange(_SHARD_ENTRIES, X.starts[-1], _SHARD_ENTRIES))
    return np.concatenate([[0], inner, [X.n_rows]])


def _unsent(X: Rows | ShardedRows) -> Iterator[Rows]:
    """Yield the shards of a local matrix, or nothing if it is on the workers already."""
    if isinstance(X, Rows):
        yield from (X.take(slice(start, end)) for start, end in pairwise(_cuts(X).tolist()))


def _totals(X: Rows) -> tuple[int, int, float]:
    """Return the numbers of entries and of filled rows, and the sum of squares."""
    return X.n_entries, X.n_filled, X.square


def _take(shard: Rows, rows: np.ndarray) -> Rows:
    """Return some rising rows of a shard, without a copy if they are all of it."""
    return shard if len(rows) == shard.n_rows else _writable(shard).take(rows)


def _on_pieces(work: Callable[[Rows, Job], Result], job: Job, *pieces: Rows) -> Result:
    """Stack the pieces into one matrix, and run the job on it."""
    return work(_writable(Rows.stack(pieces)), job)


def _writable(rows: Rows) -> Rows:
    """Return the rows with writable arrays, since Dask may deliver read-only ones."""
    return Rows(
        as_kernel_array(rows.starts), as_kernel_array(rows.columns), as_kernel_array(rows.values), rows.width
    )


@dataclass(frozen=True, eq=False)
class ShardedBatch(Batch):
    """A batch whose columns stay on the workers. `take` fetches rows, so take a bounded number."""

    shards: Shards

    def __len__(self) -> int:
        return int(self.shards.starts[-1])

    def by_row(self, work: Callable[[Batch], np.ndarray]) -> np.ndarray:
        """Run some work on each shard, and join its results in the rows' order."""
        return np.concatenate(self.shards.cluster.fetch_all(self.shards.each(work)))

    def take(self, rows: slice | np.ndarray) -> Batch:
        """Fetch some rows from the workers, in the order given."""
        wanted = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        rising, places = np.unique(wanted, return_inverse=True)
        return Batch.stack(self.shards.cluster.fetch_all(self.shards.pieces(Batch.take, rising))).take(places)

    def followed_by(self, more: Batch) -> Batch:
        """Return the batch with more rows at its end, as one more shard."""
        futures = [*self.shards.futures, self.shards.cluster.submit(partial(Batch, more.columns))]
        starts = np.append(self.shards.starts, len(self) + len(more))
        return replace(self, shards=replace(self.shards, futures=futures, starts=starts))
