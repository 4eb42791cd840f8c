import copy

import numpy as np
import pytest
from support import grid_taxonomy, topic_matrix, topic_texts

from taxolearn import Taxonomy, TextClassifier, TreeClassifier, load
from taxolearn._methods.tree import refit

FULL = grid_taxonomy(12, 12)
LATE = ("g3.3", "g7.0")
TEXTS, LABELS = topic_texts(6000, 12, 12, noise=0.1)
NEW_TEXTS, NEW_LABELS = topic_texts(3000, 12, 12, noise=0.1, seed=1)


def revised(drop=(), parents=None, names=None):
    return Taxonomy(
        {node: FULL.parents(node) for node in FULL if node not in drop} | (parents or {}), names=names
    )


def rows_where(wanted, texts=TEXTS, labels=LABELS):
    return tuple(
        map(list, zip(*(row for row in zip(texts, labels, strict=True) if wanted(row[1])), strict=True))
    )


EARLY, LATER = rows_where(lambda label: label not in LATE), rows_where(lambda label: label in LATE)


@pytest.fixture(scope="module")
def trained():
    return TextClassifier(revised(LATE), char_ngrams=None).fit(*EARLY)


@pytest.fixture
def model(trained):
    return copy.copy(trained)


@pytest.mark.parametrize("warm_share", [0.0, 0.5])
@pytest.mark.parametrize("together", [False, True])
def test_added_categories_are_learned_and_old_ones_kept(model, monkeypatch, warm_share, together):
    monkeypatch.setattr(refit, "FRESH_SHARE", warm_share)
    if together:
        changes = model.update(TEXTS, LABELS, taxonomy=FULL)
    else:
        changes = model.update(*LATER, earlier=EARLY, taxonomy=FULL)
    assert (changes.added, changes.new_rows) == (LATE, len(LATER[0]))
    assert 0 < changes.refitted < 0.6
    retrained = TextClassifier(FULL, char_ngrams=None, calibrated=False).fit(TEXTS, LABELS)
    for wanted, slack in ((lambda label: label in LATE, 0.1), (lambda label: label not in LATE, 0.015)):
        rows = rows_where(wanted, NEW_TEXTS, NEW_LABELS)
        assert model.score(*rows) > retrained.score(*rows) - slack


def test_after_an_update_it_only_estimates_until_calibrated_and_can_be_updated_again(model, tmp_path):
    assert "is an estimate" in str(model.update(*LATER, earlier=EARLY, taxonomy=FULL))
    model.save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert not model.promise().guaranteed
    assert model.update(TEXTS, LABELS).refitted == 0
    assert model.calibrate(NEW_TEXTS, NEW_LABELS).promise().guaranteed


@pytest.mark.parametrize("rows", [LATER, (NEW_TEXTS * 2, NEW_LABELS * 2), (TEXTS[:3000], LABELS[:3000])])
def test_without_the_earlier_rows_it_refuses_and_changes_nothing(model, trained, rows):
    with pytest.raises(ValueError, match="--earlier"):
        model.update(*rows, taxonomy=FULL)
    assert vars(model).keys() == vars(trained).keys()
    assert all(value is vars(trained)[name] for name, value in vars(model).items())


def test_a_corrected_row_replaces_its_earlier_twin():
    texts, labels = [*TEXTS, "odd one out"], [*LABELS, "g0.0"]
    model = TextClassifier(FULL, calibrated=False).fit(texts, labels)
    assert model.predict(["odd one out"]) == "g0.0"
    changes = model.update(["Odd  one out", TEXTS[0]], ["g5.5", LABELS[0]], earlier=(texts, labels))
    assert (changes.new_rows, changes.corrected_rows) == (0, 1)
    assert model.predict(["odd one out"]) == "g5.5"


def test_a_name_alone_a_move_a_retirement_and_a_merge(model):
    taxonomy = revised(
        (*LATE, "g1.1", "g2.2"), {"g0.0": ["g9"], "fresh": ["g4"]}, {"fresh": "Quinces", "g4.4": "Pears"}
    )
    changes = model.update(earlier=EARLY, taxonomy=taxonomy, merges={"g2.2": "g2.3"})
    assert (changes.added, changes.renamed, changes.moved, changes.retired) == (
        ("fresh",),
        ("g4.4",),
        ("g0.0",),
        ("g1.1",),
    )
    assert changes.dropped_rows == EARLY[1].count("g1.1")
    assert not {"g1.1", "g2.2"} & set(model.classes_)
    texts = ["quinces", "pears", "leaf2x2w0 leaf2x2w1 group2w0", "leaf0x0w0 leaf0x0w1 group0w0"]
    assert model.predict(texts).tolist() == ["fresh", "g4.4", "g2.3", "g0.0"]
    assert model.predict_subtree_proba(texts[3:], "g9") > 0.5


def test_renaming_needs_no_rows_but_retiring_does(model):
    changes = model.update(taxonomy=revised(LATE, names={"g0": "First"}))
    assert (model.taxonomy_.name("g0"), changes.refitted, changes.calibrated) == ("First", 0, True)
    with pytest.raises(ValueError, match="--earlier"):
        model.update(taxonomy=revised((*LATE, "g0.0")))


def test_a_misspelt_label_is_not_taken_for_a_retired_one(model):
    with pytest.raises(ValueError, match=r"Not in the taxonomy: 'g0\.99'"):
        model.update(["text"], ["g0.99"], earlier=EARLY)


def test_label_sets_in_two_columns_with_no_taxonomy():
    def table(texts):
        return {"first": [text[:20] for text in texts], "second": texts}

    earlier = table(EARLY[0]), [[label, label.split(".")[0]] for label in EARLY[1]]
    model = TextClassifier(calibrated=False).fit(*earlier)
    before = model.score(*earlier)
    assert model.update(
        table(["quince jam", "quince tart"]), [["fruit"], ["fruit"]], earlier=earlier
    ).added == ("fruit",)
    assert model.predict_top_k(table(["quince jam"]), 1)[0] == "fruit"
    assert model.score(*earlier) > before - 0.01


@pytest.mark.parametrize("estimator", [None, TreeClassifier(budget=0.6)])
def test_matrices_are_updated_too_and_a_budget_is_kept_by_retraining(estimator):
    X, y = topic_matrix(2000, 6, 6)
    late = y == "g1.1"
    model = TextClassifier(estimator=estimator).fit(X[~late], y[~late])
    changes = model.update(X[late], y[late], earlier=(X[~late], y[~late]))
    assert changes.outdated == (estimator is None)
    assert np.mean(model.predict(X[late]) == "g1.1") > 0.6


def test_a_misspelt_keyword_is_refused():
    texts, labels = topic_texts(100)
    with pytest.raises(ValueError, match="later_win"):
        TextClassifier(calibrated=False).fit(texts, labels).update(texts, labels, later_win=True)
