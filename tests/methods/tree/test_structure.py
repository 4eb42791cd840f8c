import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from taxolearn import Taxonomy
from taxolearn._arrays.checks import DamagedPart
from taxolearn._arrays.rows import as_rows
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.builders.centroids import label_centroids
from taxolearn._methods.tree.builders.kmeans import kmeans_tree
from taxolearn._methods.tree.label_tree import LabelTree, taxonomy_tree


def test_centroids_are_normalised_sums():
    rng = np.random.default_rng(0)
    X = rng.integers(-1, 2, (50, 30)).astype(float)  # sums often pass through zero
    Y = sparse.csr_array(rng.random((50, 20)) < 0.1)
    centroids = label_centroids(Task(as_rows(X), Y, np.ones(50, np.float32)), 2)
    np.testing.assert_allclose(centroids.matrix.toarray(), normalize(Y.T @ X), atol=1e-4)


def test_kmeans_finds_planted_groups():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(16), 64))
    points = np.kron(np.eye(16)[groups], np.ones(30)) * (rng.random((1024, 480)) < 0.3)
    tree = kmeans_tree(as_rows(normalize(points)), 0, 2)
    leaves = np.flatnonzero(tree.labels >= 0)
    assert sorted(tree.labels[leaves]) == list(range(1024))
    assert adjusted_rand_score(groups[tree.labels[leaves]], tree.parents[leaves]) > 0.75


def test_kmeans_splits_labels_that_are_all_alike():
    tree = kmeans_tree(as_rows(np.ones((3000, 1))), 0, 1)
    assert tree.child_counts.max() <= 150
    assert np.count_nonzero(tree.labels >= 0) == 3000


def test_a_taxonomy_becomes_a_tree_with_inner_labels_as_leaves():
    edges = [("a", "a1"), ("a", "a2"), ("b", "b1"), ("b1", "b11"), ("b", "a2"), ("c", "unused")]
    tree = taxonomy_tree(Taxonomy.from_edges(edges), ["a", "a1", "a2", "b11"])
    assert tree == LabelTree.from_nested([[0, 1, 2], 3])


@pytest.mark.parametrize(
    ("counts", "labels"), [([1, 0, 1], [-1, 0, -1]), ([2, 0], [-1, 0]), ([1, 0], [-1, -1]), ([0], [0])]
)
def test_what_is_not_a_tree_is_refused(counts, labels):
    with pytest.raises(DamagedPart):
        LabelTree(np.array(counts, np.int32), np.array(labels, np.int32))
