"""A second opinion in predict, evaluate and calibrate."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
from chat_server import chat_server, coded, failure
from sklearn.linear_model import LogisticRegression
from support import grid_taxonomy, records, run, topic_texts, write

from taxolearn import TextClassifier
from taxolearn._runtime.errors import InputError
from taxolearn._trust.weighing import Pairs, Weighing

TEXTS, LABELS = topic_texts(1600, noise=0.55)
TRUTH = dict(zip(TEXTS, LABELS, strict=True))
HELD_OUT, NEW = slice(600, 1300), slice(1300, None)


def oracle(question):
    return TRUTH[question.text], 0.95


def liar(question):
    return next(label for label in question.candidates if label != TRUTH[question.text]), 0.99


@pytest.fixture(scope="module")
def trained():
    return TextClassifier(grid_taxonomy(4, 5), preset="fast").fit(TEXTS[:600], LABELS[:600])


@pytest.fixture
def model(trained, folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    trained.save("model")
    return copy.copy(trained)


def test_the_weights_approach_plain_logistic_regression():
    rng = np.random.default_rng(0)
    pairs = Pairs(np.ones(4000, bool), *rng.uniform(0.05, 0.95, (3, 4000)))
    right = rng.random(4000) < pairs.stated * 0.5 + pairs.confidence * 0.4
    twin = LogisticRegression(C=1e6, fit_intercept=False).fit(pairs.features, right)
    confidence = Weighing.fit(pairs, right, right).combine(pairs)[1]
    assert confidence == pytest.approx(twin.predict_proba(pairs.features)[:, 1], abs=0.02)


def test_ten_decisions_expose_an_adviser_that_is_sure_and_wrong():
    pairs = Pairs(np.zeros(10, bool), np.full(10, 0.6), np.full(10, 0.99), np.full(10, 0.01))
    assert Weighing.at_its_word().combine(pairs)[0].all()
    taken, confidence = Weighing.fit(pairs, np.arange(10) < 6, np.zeros(10, bool)).combine(pairs)
    assert not taken.any()
    assert confidence == pytest.approx(0.6, abs=0.03)


def test_unsure_texts_are_sent_once_and_the_budget_goes_to_the_most_useful(model):
    texts = TEXTS[NEW][:60]
    write("new.csv", text=texts * 2, secret="hidden")
    confidence = dict(zip(texts, model.predict_top_k(texts, 1)[1][:, 0], strict=True))
    with chat_server(lambda request: coded(TRUTH[request.text], 0.99)) as server:
        command = f"predict model new.csv -k 2 --llm stand-in --llm-url {server.url}"
        assert "Sending 5 rows to stand-in" in run(f"{command} --llm-rows 5").stderr
        assert {request.text for request in server.requests} == set(sorted(texts, key=confidence.get)[:5])
        rows = records(run(command))
        assert records(run(command)) == rows
    unsure = sorted(text for text in texts if confidence[text] < 0.9)
    assert sorted(request.text for request in server.requests) == unsure
    for row in rows:
        assert row["predicted"] != row["predicted_2"]
        if row["text"] in unsure:
            assert (row["predicted"], row["predicted_by"]) == (TRUTH[row["text"]], "opinion")
        else:
            assert (row["second_opinion"], row["predicted_by"]) == ("", "model")


def test_an_unmeasured_opinion_changes_no_acceptance(model):
    alone = model.predict_frame(TEXTS[NEW], precision=0.7)
    advised = model.predict_frame(TEXTS[NEW], precision=0.7, opinion=liar)
    accepted = alone.decision == "accept"
    assert accepted.any()
    assert accepted.equals(advised.decision == "accept")
    assert alone.predicted[accepted].equals(advised.predicted[accepted])
    assert "not calibrated together with liar" in " ".join(
        str(model.evaluate(TEXTS[NEW], LABELS[NEW], opinion=liar)).split()
    )


@pytest.mark.parametrize(("adviser", "least_gain"), [(oracle, 0.2), (liar, -0.1)])
def test_calibrating_learns_what_an_adviser_is_worth(model, adviser, least_gain):
    model.calibrate(TEXTS[HELD_OUT], LABELS[HELD_OUT], opinion=adviser)
    figures = model.evaluate(TEXTS[NEW], LABELS[NEW], precision=0.9, opinion=adviser).figures
    assert figures["advised_accepted_precision"] >= 0.9
    assert figures["advised_accepted_share"] > figures["accepted_share"] + least_gain
    assert figures["advised_accuracy"] > figures["accuracy"] + least_gain / 10


def test_the_joint_promise_needs_every_reply_and_the_same_adviser(model):
    write("held-out.csv", text=TEXTS[HELD_OUT][:300], label=LABELS[HELD_OUT][:300])
    write("new.csv", text=TEXTS[NEW][:40])
    down = []
    with chat_server(lambda request: failure(402) if down else coded(TRUTH[request.text])) as server:
        llm = f"--llm stand-in --llm-url {server.url}"
        assert (
            "nothing was calibrated"
            in run(f"calibrate model held-out.csv -o model {llm} --llm-rows 3", 1).stderr
        )
        run(f"calibrate model held-out.csv -o model {llm}")
        down.append(True)
        failed = run(f"predict model new.csv --precision 0.9 {llm}")
        down.clear()
        whole = run(f"predict model new.csv --precision 0.9 {llm}")
        other = run(f"predict model new.csv --precision 0.9 {llm} --llm other")
    assert "together with stand-in: Guarantee" in whole.stderr
    assert {row["decision"] for row in records(whole) if row["predicted_by"] == "opinion"} == {"accept"}
    for result in (failed, other):
        assert "For the model together" not in result.stderr
        assert all(row["decision"] == "review" for row in records(result) if row["predicted_by"] == "opinion")
    run("calibrate model held-out.csv -o model")
    assert "not calibrated together" in run(f"predict model new.csv --precision 0.9 {llm}").stderr


def test_a_column_of_opinions_stays_with_its_rows(model):
    labels, last_year = LABELS[NEW][:50], ["nonsense", *LABELS[NEW][1:49], "g0"]
    write("new.csv", text=TEXTS[NEW][:50], label=["", "", *labels[2:]], old=last_year, sure="99%")
    result = run("evaluate model new.csv --json --opinion old --opinion-confidence sure")
    assert json.loads(result.stdout)["advised_accuracy"] >= 46 / 48
    result = run("predict model new.csv --opinion OLD")
    assert [row["second_opinion"] for row in records(result)] == ["", *last_year[1:]]
    assert "'nonsense'" in result.stderr
    assert "no confidence" in run("predict model new.csv --opinion old --opinion-confidence text").stderr
    assert "no column 'older'" in run("predict model new.csv --opinion older", 1).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"llm": "stand-in"}, "needs --llm-url"),
        ({"llm_rows": 5}, "--llm"),
        ({"opinion_confidence": "sure"}, "needs --opinion"),
        ({"opinion": 3}, "must be a function"),
        ({"opinion": oracle, "within": "g0"}, "leave out --within"),
    ],
)
def test_mistaken_options_are_named(model, options, message):
    with pytest.raises(InputError, match=message):
        model.predict_frame(pd.Series(TEXTS[:2]), **options)


def test_a_column_of_opinions_that_has_shifted_loses_the_joint_promise(model, caplog):
    held_out = pd.DataFrame({"text": TEXTS[HELD_OUT], "other": LABELS[HELD_OUT]})
    model.calibrate(held_out, LABELS[HELD_OUT], opinion="other")
    alone = model.predict_frame(TEXTS[NEW], precision=0.6)
    shifted = pd.DataFrame({"text": TEXTS[NEW], "other": np.roll(LABELS[NEW], 1)})
    answers = model.predict_frame(shifted, precision=0.6, opinion="other").query("decision == 'accept'")
    assert answers.predicted.equals(alone.query("decision == 'accept'").predicted)
    assert "as if their column had shifted" in caplog.text
    in_line = model.predict_frame(shifted.assign(other=LABELS[NEW]), precision=0.6, opinion="other")
    assert set(in_line.decision) == {"accept"}
