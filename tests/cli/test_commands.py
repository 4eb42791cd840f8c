"""The commands, as a user types them."""

import gzip
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from support import grid_taxonomy, records, run, topic_texts, write

from taxolearn import Taxonomy, TextClassifier, TreeClassifier, load
from taxolearn._cli import main
from taxolearn._cli.train import METHODS

TEXTS, LABELS = topic_texts(1200, noise=0.2)
GRID = grid_taxonomy(4, 5)
TAXONOMY = Taxonomy(
    {node: GRID.parents(node) for node in GRID}, names={node: f"Name of {node}" for node in GRID}
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    write(folder / "train.csv", text=TEXTS[:800], label=LABELS[:800])
    write(folder / "test.csv", id=range(400), text=TEXTS[800:], label=LABELS[800:])
    TAXONOMY.write(folder / "taxonomy.csv")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run("train train.csv --taxonomy taxonomy.csv -o m")
    return folder


@pytest.fixture(autouse=True)
def folder(trained, tmp_path, monkeypatch):
    for path in trained.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)


def test_train_gives_the_model_that_python_gives():
    expected = TextClassifier(TAXONOMY).fit(TEXTS[:800], LABELS[:800]).predict_top_k(TEXTS[800:], 2)
    rows = records(run("predict m test.csv -k 2"))
    assert list(rows[0]) == [
        "id",
        "text",
        "label",
        "predicted",
        "predicted_name",
        "confidence",
        "predicted_2",
        "predicted_name_2",
        "confidence_2",
        "model_id",
    ]
    assert [[row["predicted"], row["predicted_2"]] for row in rows] == expected[0].tolist()
    assert [float(row["confidence"]) for row in rows] == expected[1][:, 0].round(4).tolist()
    assert rows[0]["predicted_name"] == f"Name of {rows[0]['predicted']}"
    load("m").predict_file("test.csv", "python.csv", k=2)
    assert Path("python.csv").read_text() == run("predict m test.csv -k 2").stdout


def test_predict_counts_what_it_wrote():
    assert "Wrote 400 rows.\n" in run("predict m test.csv -o out.csv").stderr
    result = run("predict m test.csv --precision 0.9")
    accepted = sum(row["decision"] == "accept" for row in records(result))
    assert f"Wrote 400 rows: {accepted} accept" in result.stderr


def test_evaluate_agrees_with_predict():
    rows, figures = records(run("predict m test.csv")), json.loads(run("evaluate m test.csv --json").stdout)
    assert figures["rows"] == 400
    assert figures["accuracy"] == pytest.approx(sum(row["predicted"] == row["label"] for row in rows) / 400)
    assert figures["hierarchical_f1"] > figures["accuracy"] > 0.7


def test_standard_input_compression_and_empty_texts():
    lines = "\n".join(json.dumps({"text": text}) for text in ["leaf1x1w0 leaf1x1w1", "", None])
    run("predict m - --precision 0.8 -o out.jsonl.gz", stdin=gzip.compress(lines.encode()))
    answers = [json.loads(line) for line in gzip.decompress(Path("out.jsonl.gz").read_bytes()).splitlines()]
    assert [answer["decision"] for answer in answers] == ["accept", "review", "review"]
    assert run("predict m -", stdin="text\n").stdout == "text,predicted,predicted_name,confidence,model_id\n"


def test_input_columns_with_the_answers_names_are_kept_and_formulas_stay_text():
    write("again.csv", text=["=1+1"], predicted=["old"], input_predicted=["older"], Confidence=[1])
    (row,) = records(run("predict m again.csv"))
    assert list(row.items())[:4] == [
        ("text", "'=1+1"),
        ("input_input_predicted", "old"),
        ("input_predicted", "older"),
        ("input_Confidence", "1"),
    ]
    assert records(run("predict m again.csv --raw-text"))[0]["text"] == "=1+1"


def test_the_model_remembers_its_columns_and_separator():
    write("own.csv", title=TEXTS, body="more", tags=[f"{label};{label[:2]}" for label in LABELS])
    run("train own.csv --text title --text body --label tags --label-sep ';' -o own")
    rows = records(run("predict own own.csv"))
    assert sum(set(row["predicted_labels"].split(";")) == set(row["tags"].split(";")) for row in rows) > 1000
    assert json.loads(run("evaluate own own.csv --json").stdout)["accuracy"] > 0.95


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        *((f"--method {method}", {"estimator__tree": method}) for method in METHODS[1:-1]),
        ("--method auto", {"estimator": None}),
        ("--budget 0.6", {"estimator__budget": 0.6, "estimator__n_trees": 1}),
        ("--method mmr --balanced", {"estimator__kernel": "linear", "estimator__class_weight": "balanced"}),
        ("--method mmr --kernel rbf", {"estimator__kernel": "rbf"}),
        ("--balanced --trees 2", {"estimator__class_weight": "balanced", "estimator__n_trees": 2}),
        ("--no-names --descriptions", {"use_names": False, "use_descriptions": True}),
        ("--seed 1 --trees 1", {"random_state": 1, "estimator__random_state": 1}),
    ],
)
def test_every_method_trains_and_decides(flags, settings):
    run(f"train train.csv --taxonomy taxonomy.csv {flags} -o other")
    assert load("other").get_params().items() >= settings.items()
    figures = json.loads(run("evaluate other test.csv --json").stdout)
    assert figures["accuracy"] > 0.6
    assert "accept" in {row["decision"] for row in records(run("predict other test.csv --precision 0.7"))}


def test_the_tuned_settings_are_the_ones_trained_with(monkeypatch):
    monkeypatch.setattr(
        TextClassifier, "tune", lambda self, _, seconds: self.set_params(estimator=TreeClassifier(C=seconds))
    )
    run("train train.csv --tune 3 -o tuned")
    assert load("tuned").estimator.C == 3


def test_calibrate_turns_the_estimate_into_a_guarantee():
    assert "Estimate" in run("predict m test.csv --precision 0.8").stderr
    run("calibrate m test.csv -o m")
    assert "Guarantee, at 99%" in run("predict m test.csv --precision 0.8 --confidence-level 0.99").stderr
    run("train train.csv --no-calibration -o quick")
    assert "not calibrated" in run("predict quick test.csv --precision 0.8", 1).stderr


def test_restricting_and_explaining():
    assert {
        row["predicted"][:2]
        for row in records(run("predict m test.csv --within g1 --within g2 --outside g2"))
    } == {"g1"}
    assert run("explain m 'leaf1x2w0 group1w1'").stdout.startswith("Answer: g1.2 Name of g1.2")
    assert json.loads(run("explain m leaf1x2w0 --json").stdout)["label"] == "g1.2"


def test_a_taxonomy_or_a_learned_tree_is_printed_written_and_taken_back():
    counts = {"nodes": 24, "roots": 4, "leaves": 20, "depth": 2, "with_several_parents": 0}
    assert (
        json.loads(run("taxonomy taxonomy.csv --json").stdout)
        == json.loads(run("taxonomy m --json").stdout)
        == counts
    )
    assert run("taxonomy m").stdout.splitlines()[1:3] == ["g0 Name of g0", "  g0.0 Name of g0.0"]
    assert run("taxonomy m --depth 1").stdout.splitlines()[1] == "g0 Name of g0  (+5 below)"
    run("train train.csv --method hcst-greedy -o learned")
    run("taxonomy learned -o tree.csv")
    run("train train.csv --structure tree.csv --taxonomy taxonomy.csv -o again")
    assert run("taxonomy again --learned --json").stdout == run("taxonomy tree.csv --json").stdout


def test_a_reviewers_corrections_update_the_model():
    write("new.csv", text=["quince jam", "quince tart", "something vague"])
    run("predict m new.csv --precision 0.9 -o coded.csv")
    pd.read_csv("coded.csv").assign(predicted=["g2.4", "g2.4", "g1"]).to_csv("coded.csv", index=False)
    before = Path("m").read_bytes()
    assert "--earlier" in run("update m coded.csv -o m", 1).stderr
    assert Path("m").read_bytes() == before
    write("merges.csv", old=["g0.0"], new=["g0.1"])
    Taxonomy({node: GRID.parents(node) for node in GRID if node != "g0.0"}).write("next.csv")
    printed = run(
        "update m coded.csv --earlier train.csv --taxonomy next.csv --merges merges.csv -o m"
    ).stdout
    assert "Rows: 2 new" in printed
    assert "g0.0 into g0.1" in printed
    assert load("m").predict(["quince", "leaf0x0w0 leaf0x0w1"]).tolist() == ["g2.4", "g0.1"]
    run("predict m test.csv -o both.csv")
    assert "--label" in run("update m both.csv --earlier train.csv -o m", 1).stderr


def test_feature_files_and_models_from_python():
    Path("rows.svm").write_text("a 1:1\nb 2:1\nc 3:1 4:1\n" * 5)
    run("train rows.svm -o svm")
    assert [row["predicted"] for row in records(run("predict svm rows.svm"))] == list("abc") * 5
    frame = pd.DataFrame({"x": [1.0, 0.0], "y": [0.0, 1.0]})
    TreeClassifier().fit(frame, [7, 8]).save("frame")
    write("rows.csv", y=[1, 0], x=[0, 1])
    assert [row["predicted"] for row in records(run("predict frame rows.csv"))] == ["8", "7"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train train.csv -o train.csv", "also an input"),
        ("train train.csv -o nowhere/m", "does not exist"),
        ("train train.csv --label code -o x", "code"),
        ("train train.csv --budget 0.01 -o x", "budget"),
        ("train train.csv --method taxonomy -o x", "needs a taxonomy"),
        ("train train.csv --kernel rbf -o x", "--method mmr"),
        ("train -o x", "Give DATA"),
        ("predict m test.csv -o m", "also an input"),
        ("predict m test.csv -o test.csv", "also an input"),
        ("predict test.csv test.csv", "not a taxolearn model"),
        ("predict m taxonomy.csv", "text"),
        ("predict m test.csv --within g9", "Not in the taxonomy"),
        ("predict m test.csv --precision 95", "--precision"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_no_file(line, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code in (1, 2)
    assert words in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_predicting_does_not_import_scikit_learn():
    code = "import sys; from taxolearn._cli import main; main(sys.argv[1:], standalone_mode=False)"
    code += "; print('sklearn' in sys.modules)"
    command = [sys.executable, "-c", code, "predict", "m", "test.csv", "--precision", "0.9", "-o", "out.csv"]
    assert subprocess.check_output(command, text=True).strip() == "False"


def test_the_demo_runs_and_so_do_the_commands_that_it_suggests():
    printed = run("demo --project").stdout
    assert "not for clinical use" in printed
    assert len(Taxonomy.read("taxolearn-demo/taxonomy.csv").leaves) > 1800
    assert Path("taxolearn-demo/report.html").exists()
    for line in printed.splitlines()[-4:-1]:
        run(line.replace("\\", "/").removeprefix("  taxolearn "))
    assert "audit" in run("project status taxolearn-demo/project").stdout
    assert "overwrite" in run("demo --folder .", 2).stderr
