"""Each step of the builders against a slow twin or a worked example."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from support import topic_matrix

from taxolearn._arrays.rows import as_rows
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.builders import hcst
from taxolearn._methods.tree.builders.budget import accuracy_merit, lifted
from taxolearn._methods.tree.builders.confusions import confusions, held_out_guesses, spectral_split
from taxolearn._methods.tree.builders.engine import Engine
from taxolearn._methods.tree.builders.hcst import largest_clique
from taxolearn._methods.tree.builders.kmeans import fanouts_within
from taxolearn._methods.tree.builders.ladder import ease, trees_to_overfit
from taxolearn._methods.tree.label_tree import LabelTree
from taxolearn._methods.tree.training.jobs import SolverSettings, block_jobs
from taxolearn._taxonomy.label_reading import read_labels

ENGINE = Engine(SolverSettings(1.0, 0.01, 1.0), seed=0, threads=1)


def task_of(X, y):
    return Task(as_rows(X), read_labels(y, None)[1], np.ones(len(y), np.float32))


TASK = task_of(*topic_matrix(900, 6, 5))


@pytest.fixture(scope="module")
def graph():
    return confusions(TASK, held_out_guesses(TASK, ENGINE))


CRITERIA = {
    "joint size": (hcst.joint_size, lambda mean, one, other: mean / (one + other) ** 3),
    "size difference": (
        hcst.size_difference(9),
        lambda mean, one, other: mean / np.exp(9 * abs(one - other)),
    ),
}


def slow_merging(confusion, shares, descent, formula):
    """Algorithm 1 on a dense matrix, recomputing everything at each step."""
    forest = [([label], label) for label in range(len(shares))]
    depths = np.zeros(len(shares))

    def merit(pair):
        (one, _), (other, _) = pair
        return formula(confusion[np.ix_(one, other)].mean(), shares[one].sum(), shares[other].sum())

    while len(forest) + 2 * shares @ depths > descent:
        one, other = pair = max(combinations(forest, 2), key=merit)
        forest = [tree for tree in forest if tree not in pair] + [(one[0] + other[0], [one[1], other[1]])]
        depths[one[0] + other[0]] += 1
    return LabelTree.from_nested([nested for _, nested in forest])


@pytest.mark.parametrize(("criterion", "formula"), CRITERIA.values(), ids=CRITERIA)
def test_greedy_merging_matches_the_dense_algorithm(criterion, formula):
    upper = np.triu(np.random.default_rng(0).random((30, 30)), 1)
    rows = TASK.Y.sum(axis=0) + 1
    merger = hcst.Merger(TASK, sparse.csr_array(upper + upper.T), criterion)
    for descent in (30, 14, 20):
        assert merger.tree_within(descent) == slow_merging(
            upper + upper.T, rows / rows.sum(), descent, formula
        )


def test_labels_with_no_confusions_still_merge():
    tree = hcst.Merger(TASK, sparse.csr_array((30, 30))).tree_within(12)
    assert tree.child_counts[0] < 12
    assert set(tree.child_counts[1:]) == {0, 2}


def test_confusions_and_the_spectral_split_find_the_planted_groups(graph):
    assert (graph != graph.T).nnz == 0
    assert not graph.diagonal().any()
    groups = spectral_split(graph, np.arange(30), 6, seed=0)
    assert sorted(group.tolist() for group in groups) == np.arange(30).reshape(6, 5).tolist()


def test_the_spectral_split_bounds_its_groups_on_an_empty_graph():
    groups = spectral_split(sparse.csr_array((60, 60)), np.arange(60), 4, seed=0)
    assert sorted(np.concatenate(groups)) == list(range(60))
    assert max(map(len, groups)) <= 23


@settings(derandomize=True, max_examples=60)
@given(st.sets(st.sampled_from(list(combinations(range(8), 2))), min_size=1))
def test_the_clique_is_a_largest_one(edges):
    subsets = (subset for size in range(2, 9) for subset in combinations(range(8), size))
    cliques = [subset for subset in subsets if edges.issuperset(combinations(subset, 2))]
    found = tuple(sorted(largest_clique(sorted(edges))))
    assert found in cliques
    assert len(found) == len(cliques[-1])


def test_the_clique_search_is_bounded():
    rng = np.random.default_rng(0)
    edges = {pair for pair in combinations(range(200), 2) if rng.random() < 0.9}
    found = sorted(largest_clique(sorted(edges)))
    assert len(found) > 20
    assert edges.issuperset(combinations(found, 2))


def test_ease_falls_as_a_line_is_cut_into_more_stripes():
    points, rows = np.arange(64, dtype=np.float32)[:, None], np.arange(64)
    scores = [
        ease(points, rows[rows // width % 2 == 0], rows[rows // width % 2 == 1]) for width in (32, 8, 1)
    ]
    assert 1 == scores[0] > scores[1] > scores[2] == 0


def test_boosting_needs_as_many_trees_as_scikit_learns():
    def theirs(X, positive):
        booster = GradientBoostingClassifier(n_estimators=16, learning_rate=1, max_depth=2, random_state=0)
        right = [(found == positive).all() for found in booster.fit(X, positive).staged_predict(X)]
        return [*right, True].index(True) + 1

    rng, positive = np.random.default_rng(0), np.arange(64) < 32
    problems = [rng.normal(size=(64, 3)) + gap * positive[:, None] for gap in np.linspace(0, 4, 20)]
    ours, expected = np.array([[trees_to_overfit(X, positive, 16), theirs(X, positive)] for X in problems]).T
    assert len(set(expected)) > 5
    assert np.mean(ours == expected) >= 0.8  # equally good splits may be taken in another order


def test_the_filter_takes_the_largest_clique_on_the_lowest_rung(monkeypatch):
    needs = {(0, 1): 2, (2, 3): 1, (4, 5): 1, (5, 6): 1, (4, 6): 1, (7, 8): 5, (8, 9): 5}
    judge = hcst.LearnabilityFilter(TASK, ENGINE)
    monkeypatch.setattr(judge, "_rung", needs.get)
    assert judge.choose(list(needs)) == (4, 5)
    assert judge.choose([(0, 1), (2, 3), (4, 5)]) == (2, 3)
    assert judge.choose([(7, 8), (8, 9)]) == (7, 8)


@pytest.mark.parametrize(("recode", "expected"), [(True, [30, 15, 7]), (False, [30])])
def test_the_code_is_renewed_when_the_forest_halves(monkeypatch, graph, recode, expected):
    sizes, project = [], hcst.held_out_projection
    monkeypatch.setattr(
        hcst, "held_out_projection", lambda *given: sizes.append(len(given[1])) or project(*given)
    )
    hcst.Merger(TASK, graph, judge=hcst.LearnabilityFilter(TASK, ENGINE, recode=recode)).tree_within(10)
    assert sizes == expected


def test_levels_are_added_only_as_the_cost_demands():
    assert [fanouts_within(100, descent) for descent in (100, 25, 15, 0)] == [[], [12], [6, 4], [3, 2, 3, 2]]


def test_strays_join_blocks_of_leaves_and_pairs_only():
    task = task_of(np.eye(8), range(8))
    tree = LabelTree.from_nested([[[0, 1], 2, 3], [[4, 5, 6], 7]])
    suspects = sparse.csr_array(([True, True], ([7, 0], [0, 4])), (8, 8))
    rows = [job.rows.tolist() for job in block_jobs(task, tree, 0, suspects)]
    assert rows == [list(range(8)), [0, 1, 2, 3], [0, 4, 5, 6, 7], [0, 1, 7], [0, 4, 5, 6]]


def test_the_merit_of_a_trial_is_scikit_learns_two_accuracies():
    y, predicted = np.array([0, 0, 0, 0, 1, 2]), np.array([0, 0, 0, 1, 1, 0])
    expected = accuracy_score(y, predicted) + balanced_accuracy_score(y, predicted) / 2
    assert accuracy_merit(1.0 * (y == predicted), task_of(np.eye(6), y)) == pytest.approx(expected)


def test_a_lift_raises_the_margins_of_inner_nodes_only():
    forest = ENGINE.fit(TASK, [LabelTree.from_nested([[[0, 1], 2], *range(3, 30)])])
    before, after = (each.steps(TASK.X.take(np.arange(1)), 0) for each in (forest, lifted(forest, 0.5)))
    assert [new.margin - old.margin for old, new in zip(before, after, strict=True)] == pytest.approx(
        [0.5, 0.5, 0]
    )
