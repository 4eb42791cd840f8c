import json

import numpy as np
import pandas as pd
import pytest
from support import fit, grid_taxonomy, run, topic_texts, write

TAXONOMY = grid_taxonomy(4, 5)
TEXTS, LABELS = topic_texts(400, seed=1)


@pytest.fixture(scope="module")
def models():
    return fit(*topic_texts(60), TAXONOMY), fit(*topic_texts(1000), TAXONOMY)


def test_a_comparison_agrees_with_the_predictions(models):
    comparison = models[0].compare(models[1], iter(TEXTS), LABELS)
    first, second = (model.predict(TEXTS) for model in models)
    accuracy = comparison.figures["accuracy"]
    assert (accuracy.first, accuracy.second) == (np.mean(first == LABELS), np.mean(second == LABELS))
    assert 0 < accuracy.low < accuracy.difference == accuracy.second - accuracy.first < accuracy.high
    assert [row.line - 1 for row in comparison.changed] == np.flatnonzero(first != second).tolist()
    worse = [row.line - 1 for row in comparison.changed if row.change == "worse"]
    assert worse == np.flatnonzero((first == LABELS) & (second != LABELS)).tolist()
    gains = pd.Series((second == LABELS).astype(int) - (first == LABELS)).groupby(LABELS).sum()
    assert {each.id: each.second - each.first for each in comparison.gained} == dict(gains[gains > 0])
    assert {each.id: each.second - each.first for each in comparison.lost} == dict(gains[gains < 0])
    assert str(comparison).startswith("The second model is more accurate")
    assert str(models[1].compare(models[0], TEXTS, LABELS)).startswith("The first model")


def test_a_model_does_not_differ_from_itself(models):
    comparison = models[1].compare(models[1], TEXTS, LABELS)
    assert comparison.changed == comparison.gained == comparison.lost == []
    assert "do not show" in str(comparison)


def test_the_command_pairs_the_rows_of_models_that_read_differently(models, folder):
    models[0].save("first")
    texts, labels = topic_texts(1000)
    fit({"title": texts}, [[label] for label in labels]).save("second")
    write("rows.csv", text=TEXTS, title=TEXTS, label=["", *LABELS[1:]])
    found = json.loads(run("compare first second rows.csv --json -o changed.csv").stdout)
    assert found["rows"] == 399
    assert found["figures"]["accuracy"]["first"] == models[0].score(TEXTS[1:], LABELS[1:])
    changed = pd.read_csv("changed.csv")
    assert changed.line.tolist() == [row["line"] for row in found["changed"]] != []
    assert changed.text.tolist() == [TEXTS[line - 2] for line in changed.line]
    assert "must be a file" in run("compare first second -", status=2, stdin="").stderr
    piped = run("compare first first -", stdin=(folder / "rows.csv").read_text())
    assert "399 rows do not show" in piped.stdout


def test_rows_of_several_files_are_paired_by_file_and_line(models, folder):
    models[0].save("first")
    texts, labels = topic_texts(1000)
    fit(texts, [[label] for label in labels]).save("second")
    (folder / "rows").mkdir()
    write("rows/a.csv", text=TEXTS[:200], label=["", *LABELS[1:200]])
    write("rows/b.csv", text=[text.replace(" ", "\n") for text in TEXTS[200:]], label=LABELS[200:])
    found = json.loads(run("compare first second rows --json").stdout)
    starts = {"a.csv": 0, "b.csv": 200}
    assert {row["file"] for row in found["changed"]} == set(starts)
    for row in found["changed"]:
        assert row["text"].split() == TEXTS[starts[row["file"]] + row["line"] - 2].split()
    assert "a.csv " in run("compare first second rows").stdout
    assert found["rows"] == 399
    assert found["figures"]["accuracy"]["first"] == models[0].score(TEXTS[1:], LABELS[1:])


def test_compare_can_fail_a_job_when_the_second_model_is_worse(folder):
    texts, labels = topic_texts(600, noise=0.1)
    fit(texts, labels).save("good")
    fit(texts[:25], labels[:25]).save("poor")
    write("test.csv", **dict(zip(["text", "label"], topic_texts(200, noise=0.1, seed=1), strict=True)))
    assert json.loads(run("compare good poor test.csv --fail-if-worse --json", 3).stdout)["is_worse"]
    run("compare poor good test.csv --fail-if-worse")
