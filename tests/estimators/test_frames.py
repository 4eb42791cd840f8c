"""Data frames in and out, columns of vectors, and what a notebook shows."""

import io
import json

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import fit, grid_taxonomy, records, run, topic_matrix, topic_texts

from taxolearn import Taxonomy, TextClassifier, load, read_examples

TEXTS, LABELS = topic_texts(600, noise=0.1)
VECTORS = topic_matrix(600, noise=0.1)[0].toarray()


@pytest.fixture(scope="module")
def model():
    return TextClassifier(grid_taxonomy(4, 5)).fit(TEXTS, LABELS)


@pytest.mark.parametrize("lazy", [pl.LazyFrame, lambda columns: duckdb.from_arrow(pa.table(columns))])
def test_a_lazy_frame_or_a_relation_is_read_like_a_frame(model, lazy):
    X, y = lazy({"text": TEXTS}), lazy({"label": LABELS})
    assert model.predict(X).tolist() == model.predict_frame(X)["predicted"].to_numpy().tolist()
    assert model.predict(X).tolist() == model.predict(TEXTS).tolist()
    assert model.evaluate(X, y).figures == model.evaluate(TEXTS, LABELS).figures
    assert fit(X, y).score(X, y) == fit(TEXTS, LABELS).score(TEXTS, LABELS)
    both = read_examples(lazy({"text": TEXTS, "label": LABELS}))
    assert (both.X, both.y) == ({"text": TEXTS}, LABELS)


def test_a_frame_has_the_files_columns_and_the_callers_index(model, folder):
    rows = pd.DataFrame({"text": TEXTS[:4]}, pd.Index([7, 7, 2, 5], name="case"))
    rows.to_csv("rows.csv", index=False)
    model.save("m")
    written = io.StringIO(run("predict m rows.csv -k 2 --precision 0.8").stdout)
    expected = pd.read_csv(written, keep_default_na=False)
    for given in (rows, rows.text):
        found = model.predict_frame(given, k=2, precision=0.8)
        pd.testing.assert_frame_equal(found, expected.drop(columns="text").set_axis(rows.index))
    assert model.predict_frame(rows[:0]).columns.tolist() == [
        "predicted",
        "predicted_name",
        "confidence",
        "model_id",
    ]


@pytest.mark.parametrize(
    ("given", "kind"),
    [
        (pl.DataFrame({"text": TEXTS}), pl.DataFrame),
        (pl.Series(TEXTS), pl.DataFrame),
        (pa.table({"text": TEXTS}), pa.Table),
        (TEXTS, pd.DataFrame),
    ],
)
def test_a_frame_is_of_the_callers_library(model, given, kind):
    found = model.predict_frame(given)
    assert type(found) is kind
    assert np.asarray(found["predicted"]).tolist() == model.predict(TEXTS).tolist()


def test_parents_that_are_texts_stand_beside_labels_that_are_numbers():
    texts, labels = topic_texts(1500, noise=0)
    texts[::3] = [f"group{label[1]}w0 row{row}" for row, label in enumerate(labels[::3])]
    taxonomy = Taxonomy.from_edges(sorted({(label[:2], int(label[1] + label[3])) for label in labels}))
    model = TextClassifier(taxonomy).fit(texts, [int(label[1] + label[3]) for label in labels])
    texts = [texts[1], "group1w0 unseen"]
    found = model.predict_frame(pl.Series(texts), precision=0.9)
    assert {"accept", "parent"} <= set(found["decision"])
    assert found["predicted"].to_list() == list(map(str, model.decide(texts, 0.9).predicted))


def test_vectors_are_learned_beside_texts_and_may_be_missing(folder):
    taxonomy = Taxonomy(dict.fromkeys(LABELS, ()), names={"g0.0": "first"})
    rows = pd.DataFrame({"note": "same", "vector": [None, *VECTORS[1:]]})
    model = TextClassifier(taxonomy).fit(rows[:500], LABELS[:500])
    as_matrix = fit(VECTORS[:500], LABELS[:500]).score(VECTORS[500:], LABELS[500:])
    assert model.score(rows[500:], LABELS[500:]) > as_matrix - 0.05
    model.update(rows[500:], LABELS[500:], earlier=(rows[:500], LABELS[:500]))
    model.save("m")
    again = pl.DataFrame({"note": "same", "vector": VECTORS[1:]})
    assert (load("m").predict_proba(again) == model.predict_proba(rows[1:])).all()
    assert "(vector)" in model.explain({"note": "", "vector": VECTORS[1]}).steps[0].contributions
    with pytest.raises(ValueError, match="vectors of 2 numbers, but had 72"):
        model.predict({"note": [""], "vector": [[1, 2]]})
    for bad in ([1.0], [np.nan] * 72, "words"):
        with pytest.raises(ValueError, match=r"row 1 \(from 0\) is no list of 72 finite numbers"):
            model.predict({"note": ["", ""], "vector": [VECTORS[0], bad]})


def test_vectors_in_any_file_give_one_model(folder):
    rows = pd.DataFrame({"vector": VECTORS[:100].astype(float).round(3).tolist(), "label": LABELS[:100]})
    rows.to_parquet("rows.parquet")
    rows.to_json("rows.jsonl", orient="records", lines=True)
    rows.to_csv("rows.csv", index=False)
    expected = fit(rows[["vector"]], rows.label).predict(rows).tolist()
    assert np.mean(expected == rows.label) > 0.9
    for name in ("rows.parquet", "rows.jsonl", "rows.csv"):
        assert "vector 'vector'" in run(f"train {name} --no-calibration -o m").stderr
        assert [row["predicted"] for row in records(run("predict m rows.csv"))] == expected
    (folder / "bad.csv").write_text('vector,label\n"[0.1, 0.2]",a\n"[0.1, 0.2, 0.3]",b\n')
    assert "line 3" in run("train bad.csv -o m", status=1).stderr


def test_an_explanation_in_a_notebook_keeps_text_as_text():
    model = fit(["rye loaf", "aged gouda"], ["<b>bread", "cheese"])
    shown = model.explain("rye")._repr_html_()
    assert "&lt;b&gt;bread" in shown
    assert "<b>" not in shown
    assert f"rye {model.explain('rye').steps[0].contributions['rye']:+.2f}" in shown


def test_info_tells_what_a_model_is(model, folder):
    model.save("m")
    facts = json.loads(run("info m --json --precision 0.9").stdout)
    assert facts == load("m").info(0.9).facts
    assert facts["file"]["bytes"] == (folder / "m").stat().st_size
    assert abs(pd.Timestamp(facts["file"]["written"]).timestamp() - (folder / "m").stat().st_mtime) < 1
    assert (facts["data"]["rows"], facts["data"]["labels"], facts["data"]["categories"]) == (600, 20, 24)
    assert facts["settings"]["preset"] == "default"
    assert facts["promise"]["statement"] == str(model.promise(0.9))
    assert "promises no precision" in str(fit(TEXTS, LABELS).info())
