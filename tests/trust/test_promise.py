"""Calibration and the precision promise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.isotonic import IsotonicRegression
from support import grid_taxonomy, topic_matrix, topic_texts

from taxolearn import TextClassifier, TreeClassifier
from taxolearn._arrays.ranked import entries, scattered
from taxolearn._taxonomy.labels import Labels
from taxolearn._trust.certificate import HELD_OUT as HELD_OUT_ROWS
from taxolearn._trust.certificate import Certificate, Outcomes
from taxolearn._trust.fallbacks import Fallbacks, subtree_probabilities

TAXONOMY = grid_taxonomy(4, 5)
TRAINING, HELD_OUT, NEW = (topic_texts(n, noise=0.45, seed=seed) for seed, n in enumerate([2000, 3000, 8000]))


@pytest.fixture(scope="module")
def model():
    return TextClassifier(TAXONOMY).fit(*TRAINING).calibrate(*HELD_OUT)


def miscalibration(confidence, right):
    return np.abs(IsotonicRegression().fit_transform(confidence, right) - confidence).mean()


def simulated(rng, n_rows, bend):
    """Outcomes whose true chance of being right is known, and is not what the model claims."""
    confidence = rng.beta(2, 0.7, n_rows)
    fallback = np.column_stack([confidence**0.5, confidence**0.15])
    luck = rng.random(n_rows)
    return Outcomes(confidence, luck < confidence**bend, fallback, luck[:, None] < fallback**bend)


@pytest.mark.parametrize(
    ("n_rows", "precision", "bend"), [(500, 0.9, 1.0), (500, 0.8, 2.0), (3000, 0.95, 1.5)]
)
def test_both_groups_keep_the_precision_as_often_as_stated(n_rows, precision, bend):
    rng = np.random.default_rng(0)
    world = simulated(rng, 200_000, bend)
    broken, shares, parents = 0, [], []
    for _ in range(150):
        certificate = Certificate(
            simulated(rng, n_rows // 3, bend), simulated(rng, 2 * n_rows // 3, bend), HELD_OUT_ROWS
        )
        promise = certificate.promise(precision, 0.9)
        accepted = world.accepted(promise.accept_threshold, precision).right
        backed_off = world.backed_off(
            promise.parent_threshold, precision, accept=promise.accept_threshold
        ).right
        broken += any(len(group) and group.mean() < precision for group in (accepted, backed_off))
        shares.append(len(accepted) / len(world))
        parents.append(len(backed_off))
    assert broken <= 0.1 * 150
    assert np.mean(shares) > 0.15
    assert any(parents)


@pytest.mark.parametrize(("n_right", "backs_off"), [(80, False), (81, True)])
def test_thresholds_on_outcomes_worked_by_hand(n_right, backs_off):
    # With 10 steps, parents get the risk 0.1 * 0.2 / 11 = 0.00182. A run of n right answers at a precision
    # of 0.925 has the chance 0.925 ** n, which is 0.00196 for 80 and 0.00181 for 81.
    def outcomes(n_sure, n_vague):
        sure = np.arange(n_sure + n_vague) < n_sure
        parents = np.full((len(sure), 1), 0.99)
        return Outcomes(np.where(sure, 0.9, 0.2), sure, parents, parents > 0)

    promise = Certificate(outcomes(50, 50), outcomes(100, n_right), HELD_OUT_ROWS).promise(0.925, 0.9)
    assert 0.2 < promise.accept_threshold <= 0.9
    assert (promise.parent_threshold <= 0.99) == backs_off


def test_a_parent_is_safe_on_its_own_however_well_the_others_do():
    def outcomes(confidence, right):
        return Outcomes(np.zeros(len(right)), np.zeros(len(right), bool), confidence[:, None], right[:, None])

    rng, rows = np.random.default_rng(0), np.arange(6000)
    confidence = np.select([rows % 10 == 0, rows % 10 < 4], [0.6, 0.96], 0.999)
    for chance, least in ((1.0, 0.96), (0.88, 0.999)):
        right = rng.random(6000) < np.where(confidence == 0.96, chance, 1)
        promise = Certificate(
            outcomes(confidence, right), outcomes(confidence, right), HELD_OUT_ROWS
        ).promise(0.95, 0.9)
        given = outcomes(confidence, right).backed_off(promise.parent_threshold, 0.95, accept=np.inf)
        assert given.confidence.min() == least
    assert outcomes(confidence, right).backed_off(0, 0.95, accept=np.inf).confidence.min() == 0.96


@pytest.mark.parametrize("precision", [0.7, 0.8, 0.9])
def test_decisions_keep_the_precision_on_new_rows(model, precision):
    decided = pd.DataFrame(model.decide(NEW[0], precision, k=2))
    assert list(decided) == ["predicted", "confidence", "decision", "predicted_2", "confidence_2"]
    decided["right"] = [
        answer in TAXONOMY.path(label) for answer, label in zip(decided.predicted, NEW[1], strict=True)
    ]
    groups = dict(list(decided.groupby("decision")))
    assert groups["accept"].right.mean() >= precision
    assert set(groups["accept"].predicted) <= set(TAXONOMY.leaves)
    if (parents := groups.get("parent")) is not None:
        assert parents.right.mean() >= precision
        assert list(parents.predicted) == [TAXONOMY.parents(label)[0] for label in parents.predicted_2]


def test_a_row_that_names_only_its_group_backs_off():
    def vague(n_rows, seed):
        texts, labels = topic_texts(n_rows, noise=0.1, seed=seed)
        return [
            text if at % 2 else f"group{labels[at][1]}w0 {seed}x{at}" for at, text in enumerate(texts)
        ], labels

    model = TextClassifier(TAXONOMY).fit(*vague(1000, 0)).calibrate(*vague(2000, 1))
    texts = ["group2w0 other", "leaf2x1w0 leaf2x1w1 group2w1"]
    assert model.decide(texts, 0.95)[["predicted", "decision"]].tolist() == [
        ("g2", "parent"),
        ("g2.1", "accept"),
    ]
    assert model.decide(texts, 0.95, within="g2").decision.tolist() == ["parent", "accept"]
    assert set(model.decide(texts, 0.95, outside="g2.1").decision) == {"review"}
    away = model.decide(texts, 0.95, outside="g2")
    assert set(away.decision) == {"review"}
    assert not any(label.startswith("g2") for label in away.predicted)


def test_training_gives_an_estimate_and_calibrating_a_guarantee(model):
    trained = TextClassifier(TAXONOMY).fit(*TRAINING)
    assert not trained.promise().guaranteed
    assert str(trained.promise(0.8)).startswith("Estimate")
    assert str(model.promise(0.8)).startswith("Guarantee, at 90% confidence from 3,000")
    np.testing.assert_array_equal(trained.predict(NEW[0]), model.predict(NEW[0]))
    for each in (trained, model):
        labels, scores = each.predict_top_k(NEW[0], 1)
        assert miscalibration(scores[:, 0], labels[:, 0] == NEW[1]) < 0.035


def test_too_few_rows_promise_nothing_and_say_how_many_would():
    texts, labels = topic_texts(450, noise=0, seed=3)
    sure = [f"leaf{label[1]}x{label[3]}w0 {text}" for text, label in zip(texts, labels, strict=True)]
    model = TextClassifier(TAXONOMY).fit(sure[:300], labels[:300]).calibrate(sure[300:340], labels[300:340])
    with pytest.warns(UserWarning, match="there were 40, and at least 75 are needed"):
        assert set(model.decide(sure[:5], 0.95).decision) == {"review"}
    assert model.calibrate(sure[300:], labels[300:]).promise(0.95).accept_threshold < np.inf


def test_any_estimator_can_be_calibrated_but_promises_nothing_before():
    model = TreeClassifier(TAXONOMY, C=0.02).fit(*topic_matrix(1000, noise=0.45))
    X, y = topic_matrix(6000, noise=0.45, seed=2)
    with pytest.raises(ValueError, match="not calibrated"):
        model.decide(X)
    right = model.predict(X) == y
    assert miscalibration(model.predict_proba(X).max(axis=1), right) > 0.1
    model.calibrate(*topic_matrix(6000, noise=0.45, seed=1))
    assert miscalibration(model.predict_proba(X).max(axis=1), right) < 0.035
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_label_sets_are_calibrated_and_subtrees_nest():
    def paired(n_rows, seed):
        (a, first), (b, second) = topic_texts(n_rows, seed=seed), topic_texts(n_rows, seed=seed + 50)
        return [f"{x} {y}" for x, y in zip(a, b, strict=True)], [
            {x, y} for x, y in zip(first, second, strict=True)
        ]

    model, (texts, truth) = TextClassifier(TAXONOMY).fit(*paired(2500, 0)), paired(2000, 1)
    table = model.predict_proba(texts)
    marks = np.array([[label in row for label in model.classes_] for row in truth])
    assert miscalibration(table.ravel(), marks.ravel()) < 0.01
    sets = model.predict(texts)
    assert 2 * sum(len(a & b) for a, b in zip(sets, truth, strict=True)) / sum(map(len, sets + truth)) > 0.6
    groups = model.predict_subtree_proba(texts, ["g0"])
    assert ((table[:, :5] - 1e-12 <= groups) & (groups <= 1)).all()


@pytest.mark.parametrize("precision", [0, 1.0, 95, "high", float("nan")])
def test_a_precision_is_a_fraction(model, precision):
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.decide(["x"], precision)


@pytest.mark.parametrize("form", ["single", "lists"])
def test_the_compiled_sums_for_parents_are_those_of_the_sparse_product(form):
    rng, labels = np.random.default_rng(0), Labels(TAXONOMY.leaves, form, TAXONOMY)
    ranked = np.argsort(rng.random((50, len(labels))))[:, :6].astype(np.int32)
    ranked[::5, 3:], ranked[7] = -1, -1
    chances = rng.dirichlet(np.ones(6), 50) * (ranked >= 0)
    nodes, found = Fallbacks(labels).of(ranked, chances)
    sums = subtree_probabilities(scattered(chances, ranked, len(labels)), labels.ancestry, labels.exclusive)
    np.testing.assert_allclose(found, np.where(nodes >= 0, entries(sums, nodes), -1))
