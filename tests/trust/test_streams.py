"""Rows as they come: known texts, missing cells, and the wrong feed."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import grid_taxonomy, records, run, topic_texts, write

from taxolearn import Taxonomy, TextClassifier, load
from taxolearn._taxonomy.labels import indicator_of_ids
from taxolearn._trust.certificate import HELD_OUT, Certificate, Outcomes
from taxolearn._trust.drift import Profile, branches_of, drift
from taxolearn._trust.known import KnownTexts

GRID = grid_taxonomy(4, 5)
SHOPS = {"Netflux": "g0.0", "Petrolia": "g1.0", "Crumbs": "g2.0"}
TEXTS, LABELS = topic_texts(1500, noise=0.15)
TRAINING = [*TEXTS, *[*SHOPS] * 300, *["Bazaar"] * 40], [*LABELS, *[*SHOPS.values()] * 300]
TRAINING[1].extend(["g0.1"] * 32 + ["g3.1"] * 8)
STRAYS = [f"{text.split()[0]} set a timer for {at} minutes" for at, text in enumerate(TEXTS[:200])]


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("streams") / "m"
    TextClassifier(GRID, preset="fast").fit(*TRAINING).save(path)
    return path


@pytest.fixture
def model(model_path):
    return load(model_path)


def test_a_text_coded_alike_many_times_is_sure_and_one_coded_both_ways_is_not(model):
    decided = model.decide(["netflux ", "Bazaar"], 0.95)
    assert decided[["predicted", "decision"]].tolist() == [("g0.0", "accept"), ("g0.1", "review")]
    assert decided.confidence.tolist() == [pytest.approx(1, abs=0.005), pytest.approx(0.8, abs=0.12)]
    np.testing.assert_allclose(model.predict_proba(["Bazaar", "Crumbs", TEXTS[0]]).sum(axis=1), 1)
    assert model.predict(["Bazaar"], within="g3") == "g3.1"


def test_a_few_texts_that_repeat_are_accepted_although_no_new_text_can_be():
    model = TextClassifier().fit([*SHOPS] * 300, [*SHOPS.values()] * 300)
    assert model.decide([*SHOPS, "Crumbs bakery"]).decision.tolist() == ["accept"] * 3 + ["review"]
    assert "all new texts go to review" in str(model.promise())


def test_known_texts_lend_new_ones_no_allowance_and_are_measured_on_their_own(model):
    texts, labels = topic_texts(1000, noise=0.6, seed=5)
    alone = model.calibrate(texts, labels).promise(0.9, confidence_level=0.9)
    model.calibrate([*texts, *[*SHOPS] * 2000], [*labels, *[*SHOPS.values()] * 2000])
    assert model.promise(0.9).accept_threshold >= alone.accept_threshold
    assert model.promise(0.9).known.guaranteed
    model.calibrate([*texts, *[*SHOPS] * 100], [*labels, *["g3.3"] * 300])
    assert set(model.decide([*SHOPS], 0.9).decision) == {"review"}


@pytest.mark.parametrize(("label", "decision"), [("g0.0", "accept"), ("g3.3", "review")])
def test_a_few_rows_that_recode_known_texts_end_their_promise(model, label, decision):
    texts, labels = topic_texts(500, seed=5)
    model.calibrate([*texts, *["Netflux"] * 30], [*labels, *[label] * 30])
    assert model.decide(["Netflux"], 0.9).decision == [decision]
    assert ("90% precision on their own" in str(model.promise(0.9))) == (decision == "accept")


def test_the_training_rows_are_no_evidence_for_known_texts(model):
    with pytest.raises(ValueError, match="has learned from"):
        model.calibrate(*TRAINING)
    texts, labels = topic_texts(500, seed=5)
    assert not model.calibrate([*texts, *TRAINING[0]], [*labels, *TRAINING[1]]).promise().known.guaranteed


@pytest.mark.parametrize(("right", "repeated", "passes"), [(1, 0, True), (0, 1, False), (1, 1, True)])
def test_a_new_text_that_is_often_wrong_counts_as_often(right, repeated, passes):
    def outcomes(right, repeated):
        nothing = np.full((len(right), 1), -1.0)
        return Outcomes(np.full(len(right), 0.9), right, nothing, nothing > 0, repeated)

    is_copy = np.arange(300) >= 200
    testing = outcomes(~is_copy | bool(right), is_copy & bool(repeated))
    promise = Certificate(outcomes(np.ones(50, bool), None), testing, HELD_OUT).promise(0.95, 0.9)
    assert (promise.accept_threshold < 1) == passes


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.sets(st.sampled_from("abcd"))), min_size=1))
def test_ballots_are_the_counts_of_each_keys_labels(rows):
    keys, numbers = np.array([key for key, _ in rows]), dict(zip("abcd", range(4), strict=True))
    Y = indicator_of_ids([sorted(labels) for _, labels in rows], numbers)
    ballots = KnownTexts.of(keys, Y, np.ones(len(rows))).ballots(np.arange(5))
    for key, (voted, votes, count) in enumerate(zip(*ballots, strict=True)):
        expected = Y.toarray()[keys == key].sum(axis=0)
        assert (count, sorted(votes, reverse=True)) == ((keys == key).sum(), votes.tolist())
        assert dict(zip(voted[voted >= 0], votes, strict=False)) == {
            at: n for at, n in enumerate(expected) if n
        }


def test_a_row_with_an_empty_cell_goes_to_review_unless_training_had_such_rows():
    prices = np.random.default_rng(0).choice([1.0, 2.0, 3.0, 50.0], 600) + np.arange(600) / 1000
    labels, asked = np.where(prices > 10, "dear", "cheap"), {"text": ["item"] * 2, "price": [1.5001, None]}
    model = TextClassifier(preset="fast").fit({"text": ["item"] * 600, "price": prices}, labels)
    assert model.decide(asked, 0.9).decision.tolist() == ["accept", "review"]
    assert model.predict_top_k(asked, 1)[1][1] < 0.9
    alone = TextClassifier(preset="fast").fit({"price": prices}, labels)
    assert alone.decide({"price": asked["price"]}, 0.9).decision.tolist() == ["accept", "review"]
    prices[np.flatnonzero(prices < 10)[:100]] = np.nan
    model.fit({"text": ["item"] * 600, "price": prices}, labels)
    assert model.decide(asked, 0.9).decision.tolist() == ["accept", "accept"]


def test_one_text_for_all_labels_is_refused():
    with pytest.raises(ValueError, match="Every training row has the same"):
        TextClassifier(GRID).fit(["n/a", "N/A"] * 4, ["g0.0", "g1.0"] * 4)


@pytest.mark.parametrize("empty", ["", " - "])
def test_texts_that_are_all_empty_are_refused_although_the_taxonomy_has_names(empty):
    taxonomy = Taxonomy({"a": [], "b": []}, names={"a": "Apples", "b": "Boats"})
    with pytest.raises(ValueError, match="'text' is empty in every row"):
        TextClassifier(taxonomy).fit([empty] * 8, ["a", "b"] * 4)


def test_the_wrong_feed_gets_no_promise_and_only_its_known_texts_are_answered(model):
    assert {"accept"} < set(model.decide(topic_texts(300, noise=0.15, seed=1)[0], 0.8).decision) | {""}
    with pytest.warns(UserWarning, match="More of its words are unknown.*No precision is promised"):
        assert model.decide([*STRAYS, "Crumbs"], 0.8).decision.tolist() == ["review"] * 200 + ["accept"]
    with pytest.warns(UserWarning, match="Drift"):
        assert "accept" in model.decide(STRAYS, 0.8, ignore_drift=True).decision


@pytest.mark.usefixtures("folder")
def test_predict_judges_drift_on_the_whole_file_and_can_fail_on_it(model_path, monkeypatch):
    monkeypatch.setattr("taxolearn._workflows.predict_file._batch_rows", lambda _: 50)
    texts, labels = topic_texts(400, noise=0.15, seed=1)
    Path("in").mkdir()
    write("in/sorted.csv", text=np.array(texts)[np.argsort(labels)])
    write("in/wrong.csv", text=[*texts[:50], *STRAYS])
    usual = run(f"predict {model_path} in/sorted.csv --precision 0.8 --fail-on-drift")
    assert "80% precision" in usual.stderr
    assert {row["model_id"] for row in records(usual)} == {load(model_path).model_id_}
    wrong = run(f"predict {model_path} in/wrong.csv --precision 0.8 --fail-on-drift", 3)
    assert "80% precision" not in wrong.stderr
    assert sum(row["decision"] != "review" for row in records(wrong)) == len({*texts[:50]} & {*TEXTS})
    assert "Drift" in run(f"predict {model_path} in/wrong.csv").stderr
    for _ in ("first", "resumed"):
        said = run(f"predict {model_path} in -o out --precision 0.8 --fail-on-drift", 3).stderr
        assert "wrong.csv: More" in said
        assert "sorted.csv:" not in said


def test_drift_on_a_worked_example():
    def warnings(*profiles):
        return drift(*(each.by_branch(branches_of(GRID)) for each in profiles), GRID)

    earlier = Profile(1000, 100.0, 800.0, {"g0.0": 500, "g1.0": 499, "g2.0": 1})
    assert warnings(Profile(100, 12.0, 78.0, {"g0.1": 55, "g1.0": 45}), earlier) == []
    assert warnings(Profile(1, 1.0, 0.0, {"g2.0": 1}), earlier) == []
    assert warnings(Profile(100, 40.0, 95.0, {"g0.0": 50, "g1.0": 30, "g2.0": 20}), earlier) == [
        "More of its words are unknown: 40%, against 10% before.",
        "The share of g1 has changed: 30%, against 50% before.",
        "The share of g2 has changed: 20%, against 0% before.",
    ]
