import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, f1_score
from support import fit, grid_taxonomy, run, topic_matrix, topic_texts, write

from taxolearn import Taxonomy, TextClassifier, TreeClassifier, metrics
from taxolearn._workflows.evaluate.evaluation import evaluate
from taxolearn._workflows.evaluate.report import coverage_curve
from taxolearn._workflows.labelled import Labelled

TAXONOMY = grid_taxonomy(4, 5)
MARKUP = "</script><img src=x onerror=alert(1)> $x^$ & co"


def partly_vague(n_rows, seed):
    """Every third text tells only its group."""
    texts, y = topic_texts(n_rows, seed=seed)
    texts[::3] = [f"group{label[1]}w0 filler{at}" for at, label in enumerate(y[::3])]
    return texts, y


@pytest.fixture(scope="module")
def fitted():
    return TextClassifier(TAXONOMY).fit(*partly_vague(2000, seed=0))


def opened(page, evaluation, folder):
    evaluation.write_report(folder / "report.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    assert requests == [page.url]
    return page


def test_figures_agree_with_the_metrics(fitted):
    texts, y = topic_texts(2500, seed=1)  # more than one batch
    evaluation = fitted.evaluate(iter(texts), y)
    figures, ranked = json.loads(json.dumps(evaluation.figures)), fitted.predict_top_k(texts, 5)
    assert figures["rows"] == 2500
    assert figures["accuracy"] == fitted.score(texts, y)
    assert figures["precision_at_3"] == pytest.approx(metrics.precision_at_k(y, ranked, k=3))
    assert figures["calibration_error"] == pytest.approx(metrics.calibration_error(y, ranked))
    assert figures["hierarchical_f1"] == metrics.hierarchical_f1(y, ranked[0][:, 0], taxonomy=TAXONOMY)
    assert figures["macro_f1"] == pytest.approx(f1_score(y, ranked[0][:, 0], average="macro"))
    assert figures["macro_f1"] == pytest.approx(metrics.macro_f1(y, ranked[0][:, 0]))
    assert (
        figures["accuracy_low"] < figures["accuracy"] < figures["accuracy_high"] < figures["accuracy"] + 0.02
    )
    assert f"{figures['accuracy']:.1%}" in str(evaluation)


def test_decision_figures_agree_with_decide(fitted):
    texts, y = partly_vague(600, seed=1)
    figures, decided = fitted.evaluate(texts, y, precision=0.9).figures, fitted.decide(texts, 0.9)
    right = np.array([said in TAXONOMY.path(true) for said, true in zip(decided.predicted, y, strict=True)])
    for key, decision in (("accepted", "accept"), ("backed_off", "parent")):
        assert figures[f"{key}_share"] == np.mean(decided.decision == decision) > 0
        assert figures[f"{key}_precision"] == right[decided.decision == decision].mean()
    answered = decided.predicted[decided.decision != "review"]
    assert figures["review_share"] == pytest.approx(1 - len(answered) / 600)
    assert figures["mean_depth"] == np.mean(list(map(TAXONOMY.depth, answered)))
    assert figures["guaranteed"] is False


def test_label_sets(tmp_path):
    (X, first), (other, second) = topic_matrix(500), topic_matrix(500, seed=1)
    X, y = X + other, [[], *({*pair} for pair in zip(first[1:], second[1:], strict=True))]
    model = TreeClassifier(TAXONOMY, tree="flat").fit(X[:300], y[:300])
    X, y = X[300:], [[], *y[301:]]
    evaluation = model.evaluate(X, y)
    true = [[any(node in TAXONOMY.path(label) for label in row) for node in TAXONOMY] for row in y]
    area = average_precision_score(true, model.predict_subtree_proba(X), average="micro")
    assert evaluation.figures["micro_average_precision"] == pytest.approx(area, abs=0.01)
    assert evaluation.figures["micro_f1"] == metrics.microlabel_f1(y, model.predict(X))
    assert evaluation.figures["complexity_ratio"] == 1
    assert "accepted_share" not in evaluation.figures
    evaluation.write_report(tmp_path / "report.html")
    assert "not calibrated" in (tmp_path / "report.html").read_text("utf-8")


def test_an_unseen_label_is_wrong(tmp_path):
    X = np.eye(2)
    evaluation = TreeClassifier().fit(X, ["a", "b"]).evaluate(X, ["a", "new"])
    assert evaluation.figures["accuracy"] == evaluation.figures["hierarchical_recall"] == 0.5
    assert evaluation.figures["macro_f1"] == pytest.approx(1 / 3)
    evaluation.write_report(tmp_path / "report.html")
    assert "never seen in training" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("texts", "y", "message"),
    [
        (["a"], ["g9"], "Not in the taxonomy"),
        (["a", "b"], ["g0"], "X has 2 rows"),
        ([], ["g0"], "no labelled row"),
    ],
)
def test_bad_input(fitted, texts, y, message):
    with pytest.raises(ValueError, match=message):
        fitted.evaluate(texts, y)


def test_no_threshold_splits_a_tie():
    curve = coverage_curve(np.array([0.5, 0.9, 0.5, 0.1]), np.array([True, True, False, False]))
    np.testing.assert_allclose(curve, [[1 / 4, 3 / 4, 1], [1, 2 / 3, 1 / 2]])


def test_the_report_in_a_browser(fitted, page, tmp_path):
    named = Taxonomy({node: TAXONOMY.parents(node) for node in TAXONOMY}, names={"g0.0": MARKUP})
    model = replace(fitted._model, labels=replace(fitted._model.labels, taxonomy=named))
    texts, y = topic_texts(200, noise=0, seed=1)
    planted = f"leaf1x1w0 leaf1x1w1 leaf1x1w2 group1w0 {MARKUP}"
    texts, y = [*[planted] * 9, *texts], [*["g0.0"] * 9, *y]
    opened(page, evaluate(model, Labelled.of(model, texts, y), 0.95, 1), tmp_path)

    assert f"{fitted.score(texts, y):.1%}" in page.inner_text("#headline")
    assert page.locator("svg").count() == 2
    first_line = "tr:nth-child(2) td"
    assert page.locator(f"#confusions {first_line}").all_inner_texts()[:3] == [f"{MARKUP} g0.0", "g1.1", "9"]
    assert page.locator(f"#suspects {first_line}").all_inner_texts()[:2] == ["row 1", planted]
    assert page.locator(f"#needs {first_line}").all_inner_texts()[:2] == [
        f"{MARKUP} g0.0",
        str(y.count("g0.0")),
    ]
    assert page.locator("#tree .line").count() == 4
    page.click("#tree summary")
    cells = page.locator("#tree details div.line").first.locator("> span")
    found = metrics.accuracy_by_class(y, fitted.predict(texts))["g0.0"]
    assert [cells.nth(at).inner_text() for at in range(3)] == [
        f"{MARKUP} g0.0",
        str(y.count("g0.0")),
        f"{found:.1%}",
    ]
    assert page.locator("img").count() == 0


def test_a_large_taxonomy_makes_a_small_page(page, tmp_path):
    taxonomy = Taxonomy(dict.fromkeys(range(25_000), ()))
    model = TreeClassifier(taxonomy).fit(np.eye(2), [0, 1])
    opened(page, model.evaluate(np.ones((25_000, 2)), np.arange(25_000)), tmp_path)
    assert page.locator("*").count() < 2000
    page.click("#tree button")
    assert page.locator("#tree .line").count() == 100
    page.fill("#find", "24999")
    assert page.locator("#tree .line").count() == 1


def test_a_groups_figures_are_those_of_its_rows(fitted, folder):
    texts, y = partly_vague(300, seed=1)
    offices = [MARKUP, "north", "north"] * 100
    fitted.save("m")
    write("rows.csv", text=["x", *texts], label=["", *y], Office=["south", *offices])
    groups = json.loads(run("evaluate m rows.csv --by office --json").stdout)["groups"]
    evaluation = fitted.evaluate({"text": texts, "office": offices}, y, by="office")
    assert groups == evaluation.groups == fitted.evaluate(texts, y, by=offices).groups
    assert list(groups) == ["north", MARKUP]
    alone = fitted.evaluate(texts[::3], y[::3]).figures
    assert groups[MARKUP] == {key: alone[key] for key in groups[MARKUP]}
    assert "<img" not in evaluation._repr_html_()
    assert "&lt;img" in evaluation._repr_html_()
    with pytest.raises(ValueError, match="by has 2"):
        fitted.evaluate(texts, y, by=["a", "b"])


def test_folds_never_answer_a_text_that_they_learned(folder):
    texts, y = topic_texts(600, noise=0.1)
    # Only memory could get these right.
    texts, y = texts + [f"word{chr(256 + at)}" for at in range(100)] * 2, y + y[:100] * 2
    write("rows.csv", text=texts, label=y, kind=["plain"] * 600 + ["odd"] * 200)
    TAXONOMY.write("taxonomy.csv")
    run("train rows.csv --taxonomy taxonomy.csv --no-calibration -o m")
    assert "learned from the text of 800 of these 800 rows" in run("evaluate m rows.csv").stdout
    found = json.loads(run("evaluate m rows.csv --folds 3 --by kind --json --report r.html").stdout)
    assert found["rows"] == 800
    assert found["groups"]["odd"]["accuracy"] < 0.2
    fresh = fit(texts, y, TAXONOMY).score(*topic_texts(1000, noise=0.1, seed=1))
    assert found["groups"]["plain"]["accuracy"] == pytest.approx(fresh, abs=0.05)


@pytest.mark.parametrize("form", [str, lambda label: [label]])
def test_folds_of_an_unfitted_model_decide_and_miss_a_label_of_one_row(form):
    texts, y = topic_texts(500, 2, 2, noise=0)
    model = TextClassifier(estimator=TreeClassifier())
    evaluation = model.evaluate([*texts, "lone"], list(map(form, [*y, "a"])), folds=2, by=[0] * 500 + [1])
    assert evaluation.groups["1"]["accuracy"] == 0
    assert evaluation.figures["accepted_share"] > 0.5
    assert evaluation.figures["accepted_precision"] > 0.95
    assert evaluation.figures["guaranteed"] is False


def test_the_report_names_its_sources_lines_and_blank_rows_also_on_a_phone(fitted, page, folder):
    texts, y = topic_texts(200, noise=0, seed=1)
    planted = "leaf1x1w0 leaf1x1w1 leaf1x1w2 group1w0 " + "long" * 40
    write("held-out.csv", text=["two\nlines", planted, *texts], label=["", "g0.0", *y], office=[MARKUP] * 202)
    fitted.save("codes.model")
    run("evaluate codes.model held-out.csv --report report.html --by office")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((folder / "report.html").as_uri())
    header = page.inner_text("header")
    assert re.search(
        r"codes\.model \(\w{12}\).* 201 labelled rows of held-out\.csv\. \d{4}-\d\d-\d\d", header
    )
    assert "no label: 1" in header
    assert page.inner_text("#suspects td") == "row 3"
    page.click("#decisions summary")
    page.click("#tree summary")
    too_wide = "parts => parts.filter(part => part.scrollWidth > part.clientWidth).map(part => part.id)"
    assert page.eval_on_selector_all("html, section", too_wide) == []
    assert page.locator("#suspects .quotes").first.bounding_box()["width"] > 300


def test_a_miss_is_called_a_miss_and_each_suspect_can_be_found(fitted, page, folder):
    texts, y = topic_texts(400, noise=0, seed=1)
    y = ["g9" if at % 10 == 1 else "g0.0" if at % 4 == 0 else label for at, label in enumerate(y)]
    (folder / "rows").mkdir()
    for name, part in (("a", slice(200)), ("b", slice(200, None))):
        write(f"rows/{name}.csv", text=texts[part], label=y[part])
    fitted.save("m")
    flags = "--unknown-labels skip --precision 0.9 --report report.html --suspects all.csv --fail-on-miss"
    printed = run(f"evaluate m rows {flags}", 3).stdout
    assert "The target of 90% precision was missed" in printed
    assert not re.search("Guarantee|Estimate|Precision at|flat model", printed)
    suspects = pd.read_csv("all.csv")
    for each in suspects.itertuples():
        assert pd.read_csv(f"rows/{each.file}").text[each.row - 2] == each.text
    page.goto((folder / "report.html").as_uri())
    assert re.search("was missed.*taxonomy lacks it: 40", page.inner_text("header"), re.DOTALL)
    assert page.locator(".accepted").count() == 0
    assert f"the first 24 of {len(suspects)}" in page.inner_text("#suspects")
    assert page.inner_text("#suspects td") == f"{suspects.file[0]}, row {suspects.row[0]}"


def test_the_report_names_the_sheet_the_target_of_folds_and_the_breadth_of_parents(fitted, page, folder):
    texts, y = partly_vague(300, seed=1)
    with pd.ExcelWriter("w.xlsx") as book:
        for name in ("May", "June"):
            pd.DataFrame({"text": texts, "label": ["", *y[1:]]}).to_excel(book, sheet_name=name, index=False)
    fitted.save("m")
    assert (
        "multi-label" not in run("evaluate m w.xlsx --sheet June --precision 0.9 --report report.html").stderr
    )
    page.goto((folder / "report.html").as_uri())
    assert "w.xlsx, sheet June" in page.inner_text("header")
    rows = sum(fitted.decide(texts[1:], 0.9).decision == "parent")
    assert page.locator("#breadths td").all_inner_texts()[:3] == ["1 (broadest)", str(rows), "5"]
    folded = TextClassifier(preset="fast").evaluate(texts, y, folds=2, precision=0.8)
    assert "The target is 80% precision" in " ".join(str(folded).split())


def test_branches_sort_and_exact_never_passes_found(page, tmp_path):
    texts, y = topic_texts(600, noise=0.1)
    model = fit(texts, [[label] for label in y], TAXONOMY)
    # The second label is never in the text, although the best label is true.
    texts, y = topic_texts(300, noise=0, seed=1)
    sets = [[], *([label, "g3.0"] for label in y[1:])]
    opened(page, model.evaluate(texts, sets), tmp_path)
    assert "1 of the rows have no label" in page.inner_text("header")
    page.fill("#find", ".")

    def column(number):
        cells = page.locator(f"#tree .line > span:nth-child({number})").all_inner_texts()
        return [float(cell.strip("%")) for cell in cells]

    assert all(exact <= found for found, exact in zip(column(3), column(4), strict=True))
    assert column(3) != sorted(column(3))
    page.click("#order >> text=Found")
    assert column(3) == sorted(column(3))
    page.click("#order >> text=Found")
    assert column(3) == sorted(column(3), reverse=True)
    page.click("#order >> text=Rows")
    assert column(2) == sorted(column(2), reverse=True)
