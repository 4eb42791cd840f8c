"""Small made-up data sets, and shorthands for the tests."""

import csv
import io
import shlex
import tracemalloc

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy import sparse

from taxolearn import Taxonomy, TextClassifier
from taxolearn._cli import main

_APPROXIMATE = "The solver stops near the optimum, so a weight and a repeated row agree only roughly."
CONTRACT_EXCEPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": _APPROXIMATE,
    "check_sample_weight_equivalence_on_sparse_data": _APPROXIMATE,
}


def grid_taxonomy(n_groups, group_size):
    """Groups g0, g1, ... with the leaves g0.0, g0.1, ..."""
    edges = [(f"g{group}", f"g{group}.{leaf}") for group in range(n_groups) for leaf in range(group_size)]
    return Taxonomy.from_edges(edges)


def topic_texts(n_rows, n_groups=4, group_size=5, noise=0.3, seed=0):
    """Texts of five words and their leaves. A word tells the leaf or the group, or is noise."""
    rng = np.random.default_rng(seed)
    texts, labels = [], []
    for group, leaf in zip(
        rng.integers(n_groups, size=n_rows), rng.integers(group_size, size=n_rows), strict=True
    ):
        words = []
        for kind in rng.random(5):
            if kind < noise:
                words.append(f"leaf{rng.integers(n_groups)}x{rng.integers(group_size)}w{rng.integers(3)}")
            elif kind < (1 + noise) / 2:
                words.append(f"group{group}w{rng.integers(3)}")
            else:
                words.append(f"leaf{group}x{leaf}w{rng.integers(3)}")
        texts.append(" ".join(words))
        labels.append(f"g{group}.{leaf}")
    return texts, labels


def topic_matrix(n_rows, n_groups=4, group_size=5, noise=0.3, seed=0):
    """The same task as word counts in rows of length 1, with the same columns for every seed."""
    texts, labels = topic_texts(n_rows, n_groups, group_size, noise, seed)
    stems = [f"group{group}" for group in range(n_groups)]
    stems += [f"leaf{group}x{leaf}" for group in range(n_groups) for leaf in range(group_size)]
    columns = {f"{stem}w{form}": 3 * at + form for at, stem in enumerate(stems) for form in range(3)}
    X = np.zeros((n_rows, len(columns)), np.float32)
    for row, text in enumerate(texts):
        np.add.at(X[row], [columns[word] for word in text.split()], 1)
    return sparse.csr_array(X / np.linalg.norm(X, axis=1, keepdims=True)), np.array(labels)


def run(line, status=0, stdin=None):
    """A command, as typed after `taxolearn`."""
    result = CliRunner().invoke(main, shlex.split(line), input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def records(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def write(name, **columns):
    pd.DataFrame(columns).to_csv(name, index=False)


def fit(X, y=None, taxonomy=None, **options):
    """A quick model."""
    return TextClassifier(taxonomy, calibrated=False, **options).fit(X, y)


def peak_memory(call):
    """Return the most bytes that a call holds at once.

    Tracing counts the whole process, with its imports, its other threads and the growth of Python's own
    tables. Those only ever add, so this is the least of three calls.
    """
    peaks = []
    for _ in range(3):
        tracemalloc.start()
        try:
            call()
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    return min(peaks)
