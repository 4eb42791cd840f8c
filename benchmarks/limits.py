"""How near the inner loops are to the machine's limits, and how time and memory grow.

    python benchmarks/limits.py

The data is made up: each label has a few words of its own, and all share a Zipf vocabulary.
"""

import subprocess
import sys
import timeit

import numpy as np
from contenders import peak_megabytes
from scipy import sparse
from sklearn.preprocessing import normalize
from tasks import print_table
from threadpoolctl import threadpool_limits

from taxolearn import TreeClassifier
from taxolearn._arrays import simd
from taxolearn._arrays.rows import Rows, as_rows
from taxolearn._methods.tree.training.solver import Problem, row_terms, solve
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import stop_flag


def best_of(work):
    work()
    return min(timeit.repeat(work, number=1, repeat=5))


@kernel
def stream_lines(weights, columns, row_length):
    """The solver's memory traffic and nothing else: read a row's cache lines, then write them."""
    for start in range(0, len(columns) - row_length + 1, row_length):
        total = simd.splat(0.0)
        for entry in range(start, start + row_length):
            total = simd.maximum(total, simd.load(weights, columns[np.uint64(entry)] * 16))
        for entry in range(start, start + row_length):
            simd.store(weights, columns[np.uint64(entry)] * 16, total)


def epoch_seconds(X, n_dense):
    """One pass, on random targets, so that every row both reads and writes."""
    nothing = Rows(np.zeros_like(X.starts), X.columns[:0], X.values[:0], 1)
    problem = Problem(X, nothing, row_terms(X, nothing, np.ones(X.n_rows), 1.0), 1.0, 0.0, 1, n_dense)
    targets = np.random.default_rng(0).integers(2**16, size=X.n_rows).astype(np.uint16)
    weights, alphas = simd.aligned_zeros(X.width + 1), simd.aligned_zeros(X.n_rows)

    def epoch():
        weights[:] = alphas[:] = 0
        solve(problem, targets, 2**16 - 1, weights, alphas, 0, stop_flag())

    return best_of(epoch)


def loops():
    rng = np.random.default_rng(0)
    for width in (5_000, 500_000):
        X = as_rows(normalize(sparse.random_array((20_000, width), density=100 / width, rng=rng)))
        weights = simd.aligned_zeros(width)
        ours, bare = (
            epoch_seconds(X, 0),
            best_of(lambda X=X, weights=weights: stream_lines(weights, X.columns, 100)),
        )
        cells = (f"{1e9 * seconds / len(X.values):.1f} ns a non-zero" for seconds in (ours, bare))
        yield f"Sparse, {width * 64 / 1e6:g} MB of weights", *cells, f"{bare / ours:.0%}"
    X, square = Rows.dense(normalize(rng.normal(size=(2000, 384)))), rng.random((1500, 1500), np.float32)
    with threadpool_limits(1):
        peak = 2 * 1500**3 / best_of(lambda: square @ square) / 1e9
    for title, n_dense in (("Dense, 384 columns", 384), ("The same on the sparse path", 0)):
        rate = 4 * 16 * len(X.values) / epoch_seconds(X, n_dense) / 1e9
        yield title, f"{rate:.0f} GFLOP/s", f"{peak:.0f} GFLOP/s", f"{rate / peak:.0%}"


def made_up(n_rows, n_labels, seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(n_labels, size=n_rows, dtype=np.int32)
    common = np.minimum(rng.zipf(1.3, (n_rows, 10)), 50_000) - 1
    topical = [
        50_000 + (labels[:, None] // span * 97 + rng.integers(8, size=(n_rows, 3))) * 7919 % 200_000
        for span in (1, 30)
    ]
    columns = np.hstack([common, *topical]).astype(np.int32)
    X = sparse.csr_array(
        (np.ones(columns.size, np.float32), columns.ravel(), np.arange(n_rows + 1) * 16), (n_rows, 250_000)
    )
    X.sum_duplicates()
    return normalize(X), labels


def grown(n_rows, n_labels):
    TreeClassifier().fit(*made_up(500, 200, 0)).predict(made_up(5, 200, 0)[0])
    model, rows, test = TreeClassifier(n_jobs=2), made_up(n_rows, n_labels, 0), made_up(5000, n_labels, 1)[0]
    fit = timeit.timeit(lambda: model.fit(*rows), number=1)
    search = best_of(lambda: model.set_params(n_jobs=1).predict_top_k(test, 5)) / 5000
    return f"{n_rows:,}", f"{n_labels:,}", f"{fit:.2f}", f"{1e6 * search:.1f}", f"{peak_megabytes():,.0f}"


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*grown(*map(int, sys.argv[1:])))
    else:
        print_table(["The solver's pass", "Measured", "Limit", "Share"], loops())
        sizes = ["200000", "5000"], ["2000000", "5000"], ["200000", "50000"], ["2000000", "50000"]
        runs = (
            subprocess.check_output([sys.executable, __file__, *size], text=True).split() for size in sizes
        )
        print_table(["Rows", "Labels", "Fit, s", "µs a row", "Peak MB"], runs)
