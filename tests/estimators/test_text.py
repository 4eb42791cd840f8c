import logging

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import grid_taxonomy, topic_texts

from taxolearn import Taxonomy, TextClassifier, TreeClassifier
from taxolearn._data.folds import calibration_folds
from taxolearn._data.keys import batch_keys
from taxolearn._data.schema import Schema
from taxolearn._model.predictions import Request

TEXTS, LABELS = topic_texts(1500)
FRUIT = Taxonomy(
    {"1": [], "11": ["1"], "12": ["1"], "13": ["1"], "2": [], "21": ["2"]},
    names={"11": "Apples", "12": "Pears", "13": "Quinces", "21": "Hammers"},
    synonyms={"12": ["Birnen"]},
    descriptions={"21": "For driving nails"},
)
FRUIT_TEXTS = ["red apple", "green apple", "ripe pear", "soft pear", "claw hammer", "steel hammer"]
FRUIT_LABELS = [11, 11, 12, 12, 21, 21]


@pytest.fixture(scope="module")
def model():
    return TextClassifier(grid_taxonomy(4, 5)).fit(TEXTS, LABELS)


def test_names_and_synonyms_teach_categories_with_no_rows(caplog):
    with caplog.at_level(logging.INFO, "taxolearn"):
        model = TextClassifier(FRUIT).fit(FRUIT_TEXTS, FRUIT_LABELS)
    assert "no rows: '13'" in caplog.text
    assert model.predict(["quinces", "birnen"]).tolist() == [13, 12]
    assert 13 not in TextClassifier(FRUIT, use_names=False).fit(FRUIT_TEXTS, FRUIT_LABELS).classes_
    assert model.predict_top_k(["driving nails"], 1)[1] < 0.5
    described = TextClassifier(FRUIT, use_descriptions=True).fit(FRUIT_TEXTS, FRUIT_LABELS)
    assert described.predict(["driving nails"]) == 21


def test_coarse_labels_stay_coarse():
    assert TextClassifier(FRUIT).fit(FRUIT_TEXTS, [1, 1, 1, 1, 2, 2]).classes_.tolist() == [1, 2]


def test_scripts_without_spaces():
    model = TextClassifier().fit(
        ["大豆种植农场", "小麦种植", "汽车修理厂", "汽车轮胎修理"], ["farm", "farm", "garage", "garage"]
    )
    assert model.predict(["种植大豆", "修理汽车的店"]).tolist() == ["farm", "garage"]


def test_fragments_see_through_a_typo_unless_switched_off():
    texts, labels = ["plumbing", "accounts", "accounts firm"], ["p", "a", "a"]
    assert TextClassifier().fit(texts, labels).predict(["plmbing"]) == "p"
    assert TextClassifier(char_ngrams=None, preset="fast").fit(texts, labels).predict(["plmbing"]) == "a"


def test_word_pairs_see_order_unless_switched_off():
    texts, labels = ["dog food", "food dog"], ["a", "b"]
    assert TextClassifier(calibrated=False).fit(texts, labels).predict(texts).tolist() == labels
    assert len(set(TextClassifier(word_pairs=False, calibrated=False).fit(texts, labels).predict(texts))) == 1


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, dict, lambda table: list(zip(*table.values(), strict=True))]
)
def test_text_columns_keep_their_own_meaning(form):
    table = {"job": ["teacher", "driver", None], "employer": ["driver", "teacher", "shop"]}
    assert TextClassifier().fit(form(table), list("abc")).predict(form(table)).tolist() == list("abc")


def test_numbers_and_categories_beside_a_text():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"text": "item", "price": rng.uniform(0, 2000, 400), "shop": rng.choice(["x", "y"], 400)}
    )
    labels = table.shop + np.where(table.price > 1000, "-dear", "-cheap")
    table.loc[0, "price"] = None
    model = TextClassifier(text_columns=["text"]).fit(table, labels)
    assert model.score(table[["shop", "price", "text"]], labels) > 0.9
    assert (
        "price = 1900.0"
        in model.explain({"text": "item", "price": 1900, "shop": "new"}).steps[0].contributions
    )
    with pytest.raises(ValueError, match=r"'price'.*row 0.*'dear'"):
        model.predict({"text": ["item"], "price": ["dear"], "shop": ["x"]})


def test_empty_and_unknown_texts_get_a_row_with_low_confidence_and_no_acceptance(model):
    texts = ["", "   ", None, "?!", "zzz qqq", "leaf1x1w1zzz"]
    assert (model.predict_top_k(texts, 1)[1] < 0.4).all()
    assert set(model.decide(texts, 0.05).decision) == {"review"}


def test_a_very_long_text(model):
    assert model.predict(["leaf1x2w0 group1w1 " * 200_000]) == "g1.2"


def test_one_bare_text_is_not_read_as_letters(model):
    with pytest.raises(ValueError, match=r"\[text\]"):
        model.predict("leaf1x2w0")


def test_an_inner_estimator_is_used_and_left_unfitted():
    inner = TreeClassifier(grid_taxonomy(4, 5), tree="taxonomy", beam=1)
    model = TextClassifier(estimator=inner, calibrated=False).fit(TEXTS, LABELS)
    assert model.predict_top_k(TEXTS[:1], 6)[0][0, 5] is None
    assert not hasattr(inner, "classes_")


@pytest.mark.parametrize(
    "option", [{"char_ngrams": (5, 3)}, {"word_pairs": 2}, {"estimator": "svm"}, {"calibrated": "no"}]
)
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        TextClassifier(**option).fit(FRUIT_TEXTS, FRUIT_LABELS)


@pytest.mark.parametrize("n_rows", [100, 10_000, 1_000_000])
def test_folds_hold_out_new_and_known_texts_at_a_capped_cost(n_rows):
    groups = np.random.default_rng(0).integers(n_rows // 2, size=n_rows)
    folds = list(calibration_folds(groups, 0))
    assert not any(np.intersect1d(training, held_out).size for training, held_out in folds)
    known = [np.isin(groups[held_out], groups[training]) for training, held_out in folds]
    assert 0 < np.concatenate(known).mean() < 0.5
    held_out = np.concatenate([rows[~own] for (_, rows), own in zip(folds, known, strict=True)])
    assert len(set(held_out)) == len(held_out) >= min(n_rows, 3500)
    assert sum(len(training) for training, _ in folds) <= 210_000
    assert len(set(batch_keys(*Schema.of_table(["Soy  farm", "soy farm ", "soy farms"], None)))) == 2


def test_small_stand_ins_report_supports_on_the_full_models_scale(monkeypatch):
    seen = []
    monkeypatch.setattr("taxolearn._data.folds._MOST_TRAINING_ROWS", 1000)
    monkeypatch.setattr(
        "taxolearn._workflows.folds.calibrate_new_texts",
        lambda model, rankings, *_, **__: seen.append(rankings[-1]) or model,
    )
    texts, labels = topic_texts(4000)
    TextClassifier().fit(texts, labels)
    counts = np.unique(labels, return_counts=True)[1]
    shift = seen[0].supports[:, 0] - np.log1p(counts)[seen[0].numbers[:, 0]]
    assert abs(shift.mean()) < 0.1


def test_very_many_short_texts_get_a_looser_fit_unless_told_otherwise(monkeypatch):
    def scores(**settings):
        model = TextClassifier(estimator=TreeClassifier(**settings), calibrated=False).fit(TEXTS, LABELS)
        return model.predict_top_k(TEXTS[:50], 3)[1]

    usual = scores()
    monkeypatch.setattr("taxolearn._methods.tree.learner._MANY_ROWS", len(TEXTS) / 4)
    np.testing.assert_array_equal(scores(), scores(C=1.5, prune=0.07 * 2**0.5))
    np.testing.assert_array_equal(usual, scores(C=3, prune=0.07))
    assert not np.array_equal(scores(), usual)


def test_an_explanation_adds_up_and_speaks_in_words(model):
    text = "Leaf1x2w0, leaf1x2w0 leaf1x2w1 group1w1 leaf1x3w1 unheard"
    explanation = model.explain(text)
    labels, scores = model.predict_top_k([text], 2)
    assert [explanation.label, explanation.runner_up] == labels[0].tolist()
    assert [explanation.confidence, explanation.runner_up_confidence] == scores[0].tolist()
    assert [step.node for step in explanation.steps] == ["g1", "g1.2"]
    for step in explanation.steps:
        assert step.bias + sum(step.contributions.values()) == pytest.approx(step.margin)
        assert set(step.contributions) == {"leaf1x2w0", "leaf1x2w1", "group1w1", "leaf1x3w1"}
    assert (
        explanation.steps[1].contributions["leaf1x3w1"] < 0 < explanation.steps[1].contributions["leaf1x2w0"]
    )
    assert "against: leaf1x3w1" in str(explanation)


@pytest.mark.parametrize("shift", [0, 5])
def test_an_explained_margin_is_the_one_that_the_search_saw(shift):
    rows = np.eye(20)[np.arange(60) % 20] + shift
    model = TreeClassifier(tree="flat").fit(rows, np.arange(60) % 20)
    assert model.explain(rows[3]).steps[0].margin == pytest.approx(
        model._infer(rows[3:4], Request()).ranking.margins[0, 0], abs=1e-3
    )
