"""Which labels a model mistakes for which, as a sparse graph, and the tree that partitions it.

The partition is top-down and spectral (Bengio, Weston and Grangier, 2010).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows, offsets
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.builders.centroids import label_centroids
from taxolearn._methods.tree.builders.engine import Engine, stratified_folds
from taxolearn._methods.tree.builders.kmeans import kmeans_tree, split
from taxolearn._taxonomy.labels import indicator

_FOLDS = 3
_GUESSES = 16  # labels scored for each row
_NEIGHBOURS = 24  # kept for each label
_SHARPNESS = 5  # of the softmax. Hard counts would leave most pairs at zero, and plain margins blur them

_POWER_STEPS = 30


class Guesses(NamedTuple):
    """Each row's best labels and their margins, from a model that has not seen the row."""

    labels: np.ndarray
    margins: np.ndarray
    n_labels: int

    def best(self, k: int) -> sparse.csr_array:
        """Return an indicator of rows by labels, true at each row's k best."""
        labels = np.sort(self.labels[:, :k], axis=1)
        return indicator(offsets((labels >= 0).sum(axis=1)), labels[labels >= 0], self.n_labels)


def held_out_guesses(task: Task, engine: Engine) -> Guesses:
    """Rank each row's labels by cross-validation, with the default tree.

    That is one-vs-rest up to 128 labels, and stays quick beyond.
    """
    engine, shape = replace(engine, beam=0), (task.X.n_rows, _GUESSES)
    labels, margins = np.empty(shape, np.int32), np.empty(shape, np.float32)
    for training, held_out in stratified_folds(task, _FOLDS, engine.seed):
        part = task.take(training)
        tree = kmeans_tree(label_centroids(part, engine.threads), engine.seed, engine.threads)
        forest = engine.fit(part, [tree])
        labels[held_out], margins[held_out] = engine.top_k(forest, task.X.take(held_out), _GUESSES)
    return Guesses(labels, margins, task.n_labels)


def confusions(task: Task, guesses: Guesses) -> sparse.csr_array:
    """Build a symmetric matrix of labels by labels: the share of one's held-out rows that go to the other."""
    labels, margins, _ = guesses
    odds = np.exp(_SHARPNESS * (margins - margins[:, :1]), dtype=np.float64)
    shares = odds * (task.weights / odds.sum(axis=1))[:, None]
    places = np.nonzero(labels >= 0)[0], labels[labels >= 0]
    totals = task.Y.T @ sparse.csr_array((shares[labels >= 0], places), task.Y.shape)
    strongest = _strongest_shares(sparse.csr_array(totals))
    return sparse.csr_array(strongest + strongest.T)


def _strongest_shares(totals: sparse.csr_array) -> sparse.csr_array:
    """Turn each row into shares of its sum, and keep only its largest entries off the diagonal."""
    totals.sort_indices()
    rows = np.repeat(np.arange(totals.shape[0]), np.diff(totals.indptr))
    shares = np.where(rows == totals.indices, 0, totals.data / totals.sum(axis=1)[rows])
    order = np.lexsort([-shares, rows])
    kept = order[(np.arange(len(rows)) - totals.indptr[rows] < _NEIGHBOURS) & (shares[order] > 0)]
    return sparse.csr_array((shares[kept], (rows[kept], totals.indices[kept])), totals.shape)


def spectral_split(
    confusions: sparse.csr_array, labels: np.ndarray, n_clusters: int, seed: int
) -> list[np.ndarray]:
    """Split labels into clusters that are often confused, by spectral clustering.

    It clusters the rows of the leading eigenvectors of D^-1/2 A D^-1/2, scaled to length 1. The mean degree
    is added to D. Otherwise each scrap of a disconnected graph would claim an eigenvector.
    """
    if len(labels) <= n_clusters:
        return list(labels[:, None])
    from sklearn.utils.extmath import randomized_svd  # slow to import

    graph = confusions[labels][:, labels]
    degrees = graph.sum(axis=1)
    scale = sparse.diags_array((degrees + degrees.mean() + 1e-12) ** -0.5)
    # The shift makes every eigenvalue positive, so the leading singular vectors are the ones wanted.
    shifted = sparse.csr_array(scale @ graph @ scale + sparse.eye_array(len(labels)))
    vectors = randomized_svd(shifted, n_clusters, n_iter=_POWER_STEPS, random_state=seed)[0]
    vectors = vectors.round(8)  # or a label outside every eigenvector would be placed by rounding errors
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-8)
    points = Rows.of(sparse.csr_array(vectors / lengths))
    return [labels[members] for members in split(points, np.arange(len(labels)), n_clusters, seed)]
