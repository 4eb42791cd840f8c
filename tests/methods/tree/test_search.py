"""The compiled search against scoring every node in NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from taxolearn._arrays.rows import as_rows
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.blocks import Blocks, Scaling, block_starts
from taxolearn._methods.tree.label_tree import LabelTree
from taxolearn._methods.tree.search.forest import Forest, LastTree
from taxolearn._methods.tree.training.jobs import SolverSettings
from taxolearn._methods.tree.training.trainer import train_trees

N_LABELS = 200


def random_nesting(labels, rng):
    """Uneven in depth and in width, with leaves beside inner nodes."""
    if len(labels) <= rng.integers(1, 25):
        return list(labels)
    cuts = np.sort(rng.choice(np.arange(1, len(labels)), min(rng.integers(1, 20), len(labels) - 1), False))
    return [random_nesting(part, rng) for part in np.split(labels, cuts)]


def forest_of(shapes, seed=0):
    rng = np.random.default_rng(seed)
    X = as_rows(sparse.random_array((600, 80), density=0.08, rng=rng))
    Y = sparse.csr_array(rng.random((600, N_LABELS)) < 0.01)
    trees = tuple(map(LabelTree.from_nested, shapes))
    blocks = train_trees(Task(X, Y, np.ones(600, np.float32)), trees, SolverSettings(1.0, 0.05, 1.0), 0, 2)
    return Forest(trees, blocks, Scaling.of(X), N_LABELS, 80, 0, None), X.take(slice(0, 60))


def random_forest(n_trees, seed=0):
    rng = np.random.default_rng(seed)
    return forest_of([random_nesting(rng.permutation(N_LABELS), rng) for _ in range(n_trees)], seed)


def node_scores(forest, X):
    """For each tree, rows by nodes."""
    shortfall = (
        1 - (X.matrix @ forest.blocks.matrix(X.width).T).toarray().astype(float) - forest.blocks.biases
    )
    edges = -(((shortfall + np.sqrt(shortfall**2 + 0.1)) / 2) ** 2)
    for tree in forest.trees:
        scores, edges = np.pad(edges[:, : len(tree) - 1], ((0, 0), (1, 0))), edges[:, len(tree) - 1 :]
        for node in range(1, len(tree)):
            scores[:, node] += scores[:, tree.parents[node]]
        yield scores


def brute_force(forest, X):
    total = np.zeros((X.n_rows, N_LABELS))
    for tree, scores in zip(forest.trees, node_scores(forest, X), strict=True):
        np.add.at(total.T, tree.labels[tree.labels >= 0], np.exp(scores[:, tree.labels >= 0]).T)
    hinge = np.sqrt(-np.log(total / len(forest.trees)))
    return 1 - hinge + 0.025 / hinge


def assert_best(found, expected):
    labels, margins = found
    np.testing.assert_allclose(margins, -np.sort(-expected)[:, : labels.shape[1]], atol=2e-4)
    np.testing.assert_allclose(margins, np.take_along_axis(expected, labels, axis=1), atol=2e-4)
    assert all(len(set(row)) == len(row) for row in labels)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("k", [1, 5, N_LABELS])
def test_best_first_is_exact(seed, k):
    forest, X = random_forest(1, seed)
    assert_best(forest.top_k(X, k), brute_force(forest, X))


@pytest.mark.parametrize("n_trees", [1, 3])
@pytest.mark.parametrize("k", [1, 7, N_LABELS])
def test_a_beam_wider_than_the_tree_is_exact(n_trees, k):
    forest, X = random_forest(n_trees)
    assert_best(replace(forest, beam=1000).top_k(X, k), brute_force(forest, X))


def test_an_ensemble_passes_over_far_branches_and_still_fills_its_ranks():
    forest, X = random_forest(3)
    labels, margins = forest.top_k(X, 10)
    expected = brute_force(forest, X)
    assert (labels >= 0).all()
    assert (margins <= np.take_along_axis(expected, labels, axis=1) + 2e-4).all()
    assert np.mean(labels[:, 0] == expected.argmax(axis=1)) > 0.9
    np.testing.assert_array_equal(forest.top_k(X, 1)[0][:, 0], labels[:, 0])


def test_a_node_wider_than_a_block():
    forest, X = forest_of([range(N_LABELS)])
    assert_best(forest.top_k(X, N_LABELS), brute_force(forest, X))
    assert (forest.costs(X) == N_LABELS).all()


def test_a_label_on_two_leaves_is_listed_once():
    forest, X = forest_of([[list(range(120)), list(range(80, N_LABELS))]])
    assert_best(forest.top_k(X, N_LABELS), brute_force(forest, X))


@pytest.mark.parametrize("greedy", [{"beam": 1}, {"patience": 0}])
def test_greedy_descent_and_its_cost(greedy):
    forest, X = forest_of([np.arange(N_LABELS).reshape(5, 4, 10).tolist()])
    tree, (scores,), expected = forest.trees[0], node_scores(forest, X), []
    for row in scores:
        node = 0
        while tree.labels[node] < 0:
            node = tree.first_child[node] + row[tree.first_child[node] : tree.first_child[node + 1]].argmax()
        expected.append(tree.labels[node])
    forest = replace(forest, **greedy)
    labels, margins = forest.top_k(X, 12)
    assert list(labels[:, 0]) == expected
    assert (forest.costs(X) == 5 + 4 + 10).all()
    assert (labels[:, 10:] == -1).all()
    assert np.isneginf(margins[:, 10:]).all()


@pytest.mark.parametrize("shortcut", [{"slack": 0.7}, {"patience": 40}, {"beam": 2}])
def test_the_best_label_does_not_depend_on_k(shortcut):
    exact, X = random_forest(1)
    forest = replace(exact, **shortcut)
    assert forest.costs(X).sum() < exact.costs(X).sum()
    np.testing.assert_array_equal(forest.top_k(X, 10)[0][:, 0], forest.top_k(X, 1)[0][:, 0])


def test_a_restricted_search_is_exact_among_the_allowed_labels():
    forest, X = random_forest(1)
    allowed = np.arange(N_LABELS) % 7 == 0
    assert_best(forest.top_k(X, 5, allowed), np.where(allowed, brute_force(forest, X), -np.inf))


def test_huge_values_still_give_a_label():
    forest, X = random_forest(3)
    labels, margins = forest.top_k(X._replace(values=X.values * np.float32(3e38)), 3)
    assert (labels >= 0).all()
    assert np.isfinite(margins).all()


def test_weights_of_one_byte_are_close_and_are_searched_exactly():
    forest, X = random_forest(1)
    small = replace(forest, blocks=forest.blocks.in_bytes())
    exact, rounded = (each.blocks.matrix(80).toarray() for each in (forest, small))
    assert small.blocks.weights.dtype == np.int8
    np.testing.assert_allclose(*(np.sign(w) * np.sqrt(np.abs(w)) for w in (rounded, exact)), atol=1 / 63)
    assert_best(small.top_k(X, N_LABELS), brute_force(small, X))
    np.testing.assert_array_equal(small.blocks.in_bfloats().in_bytes().weights, small.blocks.weights)


def test_a_weight_too_large_for_a_byte_is_not_cut():
    blocks = random_forest(1)[0].blocks
    blocks.weights[0] = np.float32(-16).view(np.uint32) >> 16
    assert blocks.in_bytes() is blocks


def test_the_last_tree_alone_ranks_as_a_forest_of_it_would():
    forest, X = random_forest(2)
    n_blocks = len(block_starts(forest.trees[0])) - 1
    blocks = Blocks.join([forest.blocks.block(at) for at in range(n_blocks, len(forest.blocks.sizes))])
    alone = replace(forest, trees=forest.trees[1:], blocks=blocks)
    assert_best(LastTree(forest).top_k(X, 20), brute_force(alone, X))


def test_rounding_to_bytes_twice_equals_once():
    small = random_forest(1)[0].blocks.in_bytes()
    positive = replace(small, weights=np.abs(small.weights))
    np.testing.assert_array_equal(positive.in_bytes().weights, positive.weights)
