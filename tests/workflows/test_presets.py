"""Presets, the second stage inside a model, its examples, and texts that fit no category."""

import logging
from pathlib import Path

import numpy as np
import pytest
from support import grid_taxonomy, records, run, topic_texts, write

from taxolearn import Taxonomy, TextClassifier, TreeClassifier, load
from taxolearn._features.union import Features
from taxolearn._runtime.errors import InputError


def families(n_rows, seed):
    """Each text is a family's three words, a little damaged. The words alone say nothing of the label."""
    rng, shared = np.random.default_rng(seed), np.random.default_rng(0)
    words, labels = shared.integers(40, size=(400, 4)), shared.integers(12, size=400)
    chosen = rng.integers(400, size=n_rows)
    texts = [
        " ".join(f"w{word}" for word in rng.permutation([*words[at], rng.integers(40)])) for at in chosen
    ]
    return texts, [f"g{label // 4}.{label % 4}" for label in labels[chosen]]


@pytest.fixture(scope="module")
def staged():
    return TextClassifier(grid_taxonomy(3, 4), keep_texts=True).fit(*families(1500, 1))


def test_the_second_stage_beats_the_trees_where_precedents_decide(staged):
    test = families(600, 2)
    alone = TextClassifier(grid_taxonomy(3, 4), keep_texts=True, second_stage=False).fit(*families(1500, 1))
    assert staged.score(*test) > alone.score(*test) + 0.15
    figures = staged.evaluate(*test).figures
    assert figures["calibration_error"] < 0.06


def test_it_serves_label_sets_and_several_columns():
    def rows(n_rows, seed):
        texts, labels = families(n_rows, seed)
        return {"title": texts, "note": ["none"] * n_rows}, [[label, label[:2]] for label in labels]

    scores = [
        TextClassifier(second_stage=on).fit(*rows(1500, 1)).evaluate(*rows(400, 2)).figures["micro_f1"]
        for on in (False, True)
    ]
    assert scores[1] > scores[0] + 0.1


def test_answers_depend_neither_on_k_nor_on_the_file_and_obey_restrictions(staged, tmp_path):
    texts = families(60, 3)[0]
    staged.save(tmp_path / "m")
    few, all_ = staged.predict_top_k(texts, 2), load(tmp_path / "m").predict_top_k(texts, 12)
    assert (few[0] == all_[0][:, :2]).all()
    assert (few[1] == all_[1][:, :2]).all()
    assert all(len(set(row)) == 12 for row in all_[0])
    assert all(label.startswith("g1") for label in staged.predict(texts, within="g1"))


def test_the_same_bytes_on_any_number_of_threads(staged, tmp_path):
    staged.save(tmp_path / "one")
    TextClassifier(grid_taxonomy(3, 4), keep_texts=True, n_jobs=3).fit(*families(1500, 1)).save(
        tmp_path / "three"
    )
    assert (tmp_path / "one").read_bytes() == (tmp_path / "three").read_bytes()


def test_an_update_brings_its_rows_in_as_precedents(staged, tmp_path):
    staged.save(tmp_path / "m")
    model, (texts, labels) = load(tmp_path / "m"), families(1500, 1)
    other = "g0.0" if labels[0] != "g0.0" else "g0.1"
    model.update(["brand new words", texts[0]], ["g2.3", other], earlier=(texts, labels))
    first = model.explain("brand new words").examples[0]
    assert (first.text, first.label, round(first.similarity, 1)) == ("brand new words", "g2.3", 1)
    assert all(each.label == other for each in model.explain(texts[0]).examples if each.text == texts[0])
    assert model.score(*families(300, 2)) > staged.score(*families(300, 2)) - 0.03


def test_it_says_when_it_is_left_out(caplog):
    with caplog.at_level(logging.INFO, "taxolearn"):
        model = TextClassifier(keep_texts=True).fit(*topic_texts(100))
    assert "second stage is left out" in caplog.text
    assert model._model.second_stage is None
    assert model.explain("leaf0x1w1").examples


def test_a_preset_fills_in_only_what_is_open():
    rows = topic_texts(400)
    fast = TextClassifier(preset="fast").fit(*rows)._model
    assert (len(fast.scorer.trees), fast.precedents) == (1, None)
    assert fast.certificate
    own = (
        TextClassifier(preset="fast", estimator=TreeClassifier(n_trees=3), second_stage=True)
        .fit(*rows)
        ._model
    )
    assert own.settings.parameters["estimator"].parameters["n_trees"] == 3
    assert own.precedents
    assert TextClassifier(estimator=TreeClassifier(tree="flat")).fit(*rows)._model.precedents is None
    with pytest.raises(InputError, match="preset"):
        TextClassifier(preset="quick").fit(*rows)
    with pytest.raises(InputError, match="calibration"):
        TextClassifier(second_stage=True, calibrated=False).fit(*rows)


def test_examples_in_the_output_and_a_file_without_texts(folder):
    texts, labels = topic_texts(200)
    write("rows.csv", text=texts, label=labels)
    write("more.csv", text=["private matter"], label=labels[:1])
    assert "--preset best" in run("train rows.csv --keep-texts -o m").stderr
    first = records(run("predict m rows.csv --examples 2"))[0]
    assert (first["example_1"], first["example_label_1"]) == (texts[0], labels[0])
    assert first["example_2"]
    assert texts[0].encode() in Path("m").read_bytes()
    run("train rows.csv -o m")
    run("update m more.csv --earlier rows.csv -o m")
    assert b"leaf" not in Path("m").read_bytes()
    assert b"private" not in Path("m").read_bytes()
    assert "--keep-texts" in run("predict m rows.csv --examples 2", 1).output


def test_rows_marked_as_fitting_nothing_send_their_like_to_review(folder):
    texts, labels = topic_texts(900, noise=0.1)
    strays = [f"hello weather {n} today leaf0x0w{n % 3}" for n in range(40)]
    grid_taxonomy(4, 5).write("taxonomy.csv")
    write("rows.csv", text=texts + strays, label=labels + ["none"] * 40)
    run("train rows.csv --taxonomy taxonomy.csv --none-label none -o m")
    found = load("m").decide(["hello weather today leaf0x0w1", "leaf0x0w1 leaf0x0w2 group0w1"], 0.8)
    assert found.decision.tolist() == ["review", "accept"]
    assert found.predicted[0] == "none"


def test_names_alone_give_a_model_that_promises_nothing(folder):
    names = {"b": "Bakeries", "c": "Carpenters and joiners", "d": "Dentists"}
    Taxonomy(dict.fromkeys(names, ()), names=names, synonyms={"d": ["tooth doctor"]}).write("taxonomy.csv")
    run("train --taxonomy taxonomy.csv -o m")
    assert load("m").predict(["I am a carpenter", "bakery", "tooth care"]).tolist() == ["c", "b", "d"]
    with pytest.raises(InputError, match="promises no precision"):
        load("m").promise()


def test_equal_rows_are_scored_once_and_answered_alike(staged, monkeypatch):
    texts, sizes, transform = families(30, 4)[0], [], Features.transform
    alone = [staged.decide([text], 0.8).tolist()[0] for text in texts]
    monkeypatch.setattr(Features, "transform", lambda self, X: sizes.append(len(X)) or transform(self, X))
    assert staged.decide(texts + texts[::-1], 0.8).tolist() == alone + alone[::-1]
    assert sizes == [30]


def test_columns_of_noise_get_little_weight_and_do_no_harm():
    def rows(n_rows, seed):
        texts, labels = topic_texts(n_rows, noise=0.6, seed=seed)
        noise = {f"noise {at}": topic_texts(n_rows, seed=seed + at)[0][::-1] for at in (1, 2, 3)}
        return noise | {"title": texts}, labels

    (X, y), (new, truth) = rows(1200, 10), rows(600, 20)
    weighed, equal = (TextClassifier(preset=p, second_stage=False).fit(X, y) for p in ("default", "fast"))
    assert weighed._model.features.shares[-1] > 0.7
    assert weighed.score(new, truth) > equal.score(new, truth) + 0.02
    alone = TextClassifier(second_stage=False).fit(X["title"], y)
    assert weighed.score(new, truth) > alone.score(new["title"], truth) - 0.03


def test_many_rows_get_one_tree_unless_more_are_asked_for(monkeypatch):
    monkeypatch.setattr("taxolearn._workflows.plan.MANY_ROWS", 500)
    rows, two = topic_texts(600, 15, 10), TreeClassifier(n_trees=2)
    models = TextClassifier(), TextClassifier(second_stage=False), TextClassifier(estimator=two)
    assert [len(model.fit(*rows)._model.scorer.trees) for model in models] == [1, 2, 2]


def test_very_many_rows_get_two_sparse_trees_in_bytes_that_can_be_updated(monkeypatch):
    rows, test = topic_texts(2000), topic_texts(500, seed=1)
    usual = TextClassifier(grid_taxonomy(4, 5)).fit(*rows)
    monkeypatch.setattr("taxolearn._methods.tree.learner._MANY_ROWS", 400)
    monkeypatch.setattr("taxolearn._methods.tree.refit._WARM_START_ROWS", 100)
    for limit in ("plan.MANY_ROWS", "plan.MOST_KEPT_ROWS", "folds.MOST_KEPT_ROWS"):
        monkeypatch.setattr(f"taxolearn._workflows.{limit}", 1000)
    model = TextClassifier(grid_taxonomy(4, 5)).fit(*rows)
    assert (len(model._model.scorer.trees), model._model.precedents) == (2, None)
    for is_updated in (False, True):
        if is_updated:
            model.update(*topic_texts(20, seed=2), earlier=rows)
        weights = model._model.scorer.blocks.weights
        assert weights.dtype == np.int8
        assert np.count_nonzero(weights) < np.count_nonzero(usual._model.scorer.blocks.weights) * 0.8
        assert model.score(*test) > usual.score(*test) - 0.02
