"""The preset `best` on rows without text, as a user meets it."""

import numpy as np
import pandas as pd
import pytest
from support import fit, grid_taxonomy, records, run

from taxolearn import TextClassifier, TreeClassifier, load
from taxolearn._methods.network import learner

TAXONOMY = grid_taxonomy(2, 2)


@pytest.fixture(autouse=True)
def small_networks(monkeypatch):
    monkeypatch.setattr(learner, "_HIDDEN", (48, 24))
    monkeypatch.setattr(learner, "_LEAST_STEPS", 200)
    monkeypatch.setattr(learner, "_EPOCHS", 1)


def checkers(n_rows, seed):
    """No line tells the group, or the leaf."""
    X = np.random.default_rng(seed).normal(size=(n_rows, 4))
    X += np.sign(X)
    return X, np.array([f"g{int(a * b > 0)}.{int(c * d > 0)}" for a, b, c, d in X])


X, Y = checkers(600, 0)
NEW, TRUTH = checkers(400, 1)


def test_a_table_of_numbers_gets_a_network_that_keeps_its_promise(folder):
    for name, (rows, labels) in {"train": (X, Y), "held": checkers(400, 2), "new": (NEW, TRUTH)}.items():
        pd.DataFrame(rows).add_prefix("m").assign(label=labels).to_csv(f"{name}.csv", index=False)
    assert "--preset best tries neural networks" in run("train train.csv -o plain.model").stderr
    assert "chose neural networks" in run("train train.csv --preset best -o best.model").stderr
    run("calibrate best.model held.csv -o best.model")
    answers = pd.DataFrame(records(run("predict best.model new.csv --precision 0.95")))
    accepted = answers.decision == "accept"
    assert accepted.mean() > 0.9
    assert (answers.predicted == TRUTH)[accepted].mean() > 0.95 > 0.5 > fit(X, Y).score(NEW, TRUTH)


def test_probabilities_of_label_sets_respect_the_hierarchy_and_survive_saving(tmp_path):
    sets = [[label, "g0.0"] if row[0] > 1.5 else [label] for row, label in zip(X, Y, strict=True)]
    for n_jobs in (1, 2):
        model = TextClassifier(TAXONOMY, preset="best", n_jobs=n_jobs).fit(X, sets)
        model.save(tmp_path / str(n_jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    table = load(tmp_path / "1").predict_subtree_proba(NEW, ["g0", "g0.0", "g0.1"])
    np.testing.assert_array_equal(table[:7], model.predict_subtree_proba(NEW[:7], ["g0", "g0.0", "g0.1"]))
    assert (table[:, :1] >= table).all()
    assert np.mean((table[:, 2] > 0.5) == (TRUTH == "g0.1")) > 0.95


def test_a_named_method_is_left_as_it_is():
    model = fit(X, Y, preset="best", estimator=TreeClassifier(tree="flat"))
    assert model.complexity_ratio(NEW) == 1


def test_an_update_trains_the_networks_anew():
    model = fit(X[:500], Y[:500], preset="best")
    assert model.update(X[500:], Y[500:], earlier=(X[:500], Y[:500])).refitted == 1
    assert model.score(NEW, TRUTH) > 0.95
