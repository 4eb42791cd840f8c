"""Each label as the direction of its rows."""

from functools import partial
from itertools import pairwise

import numpy as np

from taxolearn._arrays.rows import Rows, offsets
from taxolearn._cluster.shards import ShardedRows, map_rows
from taxolearn._methods.learner import Task
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import run_jobs, slices

# A centroid with more features than this keeps only those of at least average square.
_LONG = 512
_JOB_ROWS = 200_000


def label_centroids(task: Task, threads: int) -> Rows:
    """Return the sum of each label's rows, at unit length."""
    members = Rows.of(task.Y.T.tocsr())
    if isinstance(task.X, ShardedRows):
        return _on_cluster(task.X, members)
    runs = [members.take(labels) for labels in slices(task.n_labels, task.n_labels // 8 + 1)]
    return Rows.stack(run_jobs(partial(_centroids, task.X), runs, threads))


def _on_cluster(X: ShardedRows, members: Rows) -> Rows:
    """Compute the labels' centroids on the workers. A job has a run of labels, and only their rows."""
    cuts = np.searchsorted(members.starts, np.arange(0, max(members.n_entries, 1), _JOB_ROWS))
    jobs = []
    for first, end in pairwise(np.unique([*cuts, members.n_rows]).tolist()):
        run = members.take(slice(first, end))
        rows, places = np.unique(run.columns, return_inverse=True)
        jobs.append((rows, run._replace(columns=places.astype(np.uint32))))
    sizes = [len(rows) for rows, _ in jobs]
    return Rows.stack(map_rows(X.shards.cluster, _centroids, X, jobs, sizes, "Summing each label's rows"))


def _centroids(X: Rows, members: Rows) -> Rows:
    """Return the sum, at unit length, of the rows of X that each row of `members` lists."""
    entries_before = offsets(X.starts[members.columns + 1] - X.starts[members.columns])[members.starts]
    size = np.minimum(np.diff(entries_before), X.width).sum() + 1
    out = Rows(np.zeros_like(members.starts), np.empty(size, np.uint32), np.empty(size, np.float32), X.width)
    _sum_rows(X, members, np.zeros(X.width, np.float32), out, _LONG)
    return out.take(slice(None))


@kernel
def _sum_rows(X: Rows, members: Rows, sums: np.ndarray, out: Rows, long: int) -> None:
    """Write each label's centroid to `out`, using `sums` (zeros) as scratch space.

    One with more than `long` features keeps only those of at least average square.
    """
    for label in range(len(members.starts) - 1):
        start = end = np.uint64(out.starts[label])
        for member in range(members.starts[label], members.starts[label + 1]):
            row = members.columns[member]
            for entry in range(np.uint64(X.starts[row]), np.uint64(X.starts[row + 1])):
                column = X.columns[entry]
                out.columns[end] = column  # always written but kept only if new, which spares a branch
                end += np.uint64(sums[column] == 0)
                # Zero marks a column as not yet listed, so a sum that cancels must not return to it.
                total = sums[column] + X.values[entry]
                sums[column] = total if total != 0 else np.float32(1e-30)
        square = 0.0
        for entry in range(start, end):
            square += np.float64(sums[out.columns[entry]]) ** 2
        least = square / (end - start) if end - start > long else 0.0
        scale = 1 / np.sqrt(max(square, 1e-50))
        kept = start
        for entry in range(start, end):
            column = out.columns[entry]
            out.columns[kept], out.values[kept] = column, sums[column] * scale
            kept += np.uint64(np.float64(sums[column]) ** 2 >= least)
            sums[column] = 0
        out.starts[label + 1] = kept
