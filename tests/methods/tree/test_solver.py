"""The sixteen-lane solver against scikit-learn's LIBLINEAR, and its parts against NumPy."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.svm import LinearSVC

from taxolearn._arrays.compact import compact
from taxolearn._arrays.rows import as_rows
from taxolearn._arrays.shuffle import shuffle
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.label_tree import LabelTree, flat_tree
from taxolearn._methods.tree.training.jobs import SolverSettings
from taxolearn._methods.tree.training.trainer import train_trees

EXACT = {"prune": 0.0, "tolerance": 1e-4, "max_epochs": 2000}


def random_task(n_rows=120, n_features=300, n_labels=37, seed=0):
    """So sparse that many features belong to one row, which the solver treats apart."""
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n_rows, n_features), density=0.015, rng=rng, format="csr")
    Y = sparse.csr_array(rng.random((n_rows, n_labels)) < 0.15)
    return Task(as_rows(X), Y, rng.uniform(0.5, 2, n_rows).astype(np.float32))


def reference(X, positive, weights, C):
    svm = LinearSVC(C=C, tol=1e-8, max_iter=100_000).fit(X.toarray(), positive, sample_weight=weights)
    return svm.coef_[0], svm.intercept_[0]


@pytest.mark.parametrize("n_labels", [1, 16, 37, 130])
def test_each_lane_is_a_weighted_linear_svm(n_labels):
    task = random_task(n_labels=n_labels)
    blocks = train_trees(task, [flat_tree(n_labels)], SolverSettings(C=2.0, row_length=1.0, **EXACT), 0, 2)
    learned = blocks.matrix(task.X.width).toarray()
    for label in range(n_labels):
        weights, bias = reference(task.X.matrix, task.Y.toarray()[:, label], task.weights, 2.0)
        np.testing.assert_allclose(learned[label], weights, rtol=0.005, atol=0.002)
        assert blocks.biases[label] == pytest.approx(bias, abs=0.002)


def test_with_an_l1_penalty_each_lane_is_an_elastic_net():
    """The reference splits each weight into a positive and a negative part, for a general solver."""
    task, l1 = random_task(n_labels=3), 0.4
    settings = SolverSettings(C=2.0, row_length=1.0, l1=l1, **EXACT)
    learned = train_trees(task, [flat_tree(3)], settings, 0, 1).matrix(300).toarray()
    X = np.column_stack([task.X.matrix.toarray(), np.ones(120)])
    penalties = np.tile(np.append(np.full(300, l1), 0), 2)
    for weights, y in zip(learned, 2.0 * task.Y.toarray().T - 1, strict=True):

        def loss(parts, y=y):
            w = parts[:301] - parts[301:]
            hinge = np.maximum(1 - y * (X @ w), 0)
            slope = w - 4 * (task.weights * hinge * y) @ X
            return w @ w / 2 + 2 * task.weights @ hinge**2 + penalties @ parts, np.append(
                slope, -slope
            ) + penalties

        parts = minimize(loss, np.zeros(602), jac=True, bounds=[(0, None)] * 602, tol=1e-14).x
        np.testing.assert_allclose(weights, (parts[:301] - parts[301:])[:300], rtol=0.005, atol=0.003)
        assert 10 < np.count_nonzero(weights) < 150


def test_a_node_trains_on_its_parents_rows_and_the_root_on_all():
    task = random_task(n_labels=4)
    tree = LabelTree.from_nested([[0, 1], [2, 3]])
    blocks = train_trees(task, [tree], SolverSettings(C=1.0, row_length=1.0, **EXACT), 0, 1)
    learned, Y = blocks.matrix(task.X.width).toarray(), task.Y.toarray()
    left = Y[:, :2].any(axis=1)
    assert not Y.any(axis=1).all()
    np.testing.assert_allclose(learned[0], reference(task.X.matrix, left, task.weights, 1)[0], atol=0.01)
    under_left = reference(task.X.matrix[left], Y[left, 1], task.weights[left], 1)[0]
    np.testing.assert_allclose(learned[3], under_left, atol=0.01)


@pytest.mark.parametrize("prune_power", [0, 0.5])
def test_pruning_drops_exactly_the_small_weights(prune_power):
    task, trees = random_task(), [flat_tree(37)]
    whole, pruned = (
        train_trees(task, trees, settings, 0, 1).matrix(300).toarray()
        for settings in (SolverSettings(1.0, 0, 1.0), SolverSettings(1.0, 0.2, 1.0, prune_power=prune_power))
    )
    least = 0.2 / (np.maximum(np.count_nonzero(task.X.matrix.toarray(), axis=0), 1) / 2) ** prune_power
    clear = np.abs(np.abs(whole) - least) > 0.002
    np.testing.assert_array_equal(pruned[clear], np.where(np.abs(whole) > least, whole, 0)[clear])
    assert 0 < np.count_nonzero(pruned) < np.count_nonzero(whole)


@pytest.mark.parametrize("seed", range(5))
def test_compact_rows_hold_the_same_entries(seed):
    X, rows = random_task(seed=seed).X, np.random.default_rng(seed).permutation(120)[: 20 * seed]
    parts, expected = compact(X, rows), X.matrix.toarray()[rows]
    rebuilt = parts.private.matrix.toarray()
    rebuilt[:, parts.features] += parts.shared.matrix.toarray()
    np.testing.assert_array_equal(rebuilt, expected)
    assert set(parts.features) == set(np.flatnonzero(np.count_nonzero(expected, axis=0) > 1))


def test_shuffle_is_uniform_and_leaves_the_tail():
    counts = np.zeros((4, 4))
    for seed in range(4000):
        order = np.arange(6)
        shuffle(order, 4, seed)
        assert list(order[4:]) == [4, 5]
        counts[np.arange(4), order[:4]] += 1
    np.testing.assert_allclose(counts, 1000, rtol=0.12)
