"""One model file that answers as its project does."""

from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from projects import TAXONOMY, exported, frame
from support import records, run, topic_texts, write

from taxolearn import Project, load
from taxolearn.server import create_app

TEXTS, LABELS = topic_texts(600, noise=0.1)
SURE = "leaf0x0w0 leaf0x0w1 leaf0x0w2 group0w0"
WORK = {
    "Secret  Recipe": ("g3.3", "match"),
    "retired": ("cannot be coded", "match"),
    f"{SURE} invoice 12": ("g2", "rule"),
    f"{SURE} abroad": ("g1.1", "rule"),
    SURE: ("g0.0", "model"),
}
RULES = frame(
    phrase=["recipe", "", "France", "urgent", "tool"],
    pattern=["", r"invoice \d+", "", "", ""],
    column=["", "", "Country", "", ""],
    label=["g0.0", "g2", "g1.1", "", ""],
    within=["", "", "", "", "g3"],
    review=["", "", "", "yes", ""],
)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    project = Project.create(folder / "p", TAXONOMY, preset="fast")
    project.add(frame(text=TEXTS, label=LABELS), batch="examples")
    project.run()
    later = frame(
        text=["secret recipe", "retired", "either", "either"],
        label=["g3.3", "cannot be coded", "g0.0", "g0.1"],
    )
    project.add(later, batch="later")
    countries = ["France" if "abroad" in text else "Peru" for text in WORK]
    project.add(frame(id=range(len(WORK)), text=[*WORK], country=countries), batch="work")
    project.rules(RULES)
    project.run(model=1)
    assert "5 rules" in run(f"project publish {folder / 'p'} -o {folder / 'm'}").stdout
    return project, folder / "m", {"text": [*WORK], "country": countries}


@pytest.mark.usefixtures("folder")
def test_predict_and_serve_answer_as_the_project_does(published):
    project, path, work = published
    own = [(row["label"], row["source"]) for row in exported(project, batch="work").values()]
    assert own[:4] == [*WORK.values()][:4]
    write("work.csv", **work)
    rows = records(run(f"predict {path} work.csv --precision 0.9 -k 2"))
    assert [(row["predicted"], row["predicted_by"]) for row in rows] == [*WORK.values()]
    assert {row["decision"] for row in rows} == {"accept"}
    assert rows[2]["predicted_2"] == "g0.0"
    inputs = [list(row) for row in zip(*work.values(), strict=True)]
    served = (
        TestClient(create_app(path)).post("/predict/batch", json={"inputs": inputs, "precision": 0.9}).json()
    )
    assert [(row["decision"]["id"], row["source"]) for row in served["predictions"]] == [*WORK.values()]
    assert load(path).evaluate(work, [label for label, _ in WORK.values()]).figures["accuracy"] == 1
    assert b"secret" not in path.read_bytes().lower()


def test_disputed_texts_and_rules_for_review_or_a_branch_are_not_accepted(published):
    model, texts = (
        load(published[1]),
        ["either", f"{SURE} urgent", f"{SURE} tool", "leaf3x1w0 leaf3x1w1 group3w0 tool"],
    )
    X = {"text": texts, "country": [""] * 4}
    decided = model.decide(X, 0.8)
    assert decided.decision.tolist() == ["review"] * 3 + ["accept"]
    assert [label[:2] for label in decided.predicted[1:]] == ["g0", "g3", "g3"]
    assert all(label.startswith("g0") for label in model.predict(published[2], within="g0"))
    np.testing.assert_allclose(model.predict_proba(published[2]).sum(axis=1), 1, atol=0.02)
    assert model.explain({"text": "retired", "country": ""}).source == "match"
    with pytest.raises(ValueError, match="publish again"):
        model.update(X, ["g0.0"] * 4)


def test_a_project_without_a_model_has_nothing_to_publish(tmp_path):
    with pytest.raises(ValueError, match="no model to publish"):
        Project.create(tmp_path / "p", TAXONOMY).publish(tmp_path / "m")
    assert not Path(tmp_path / "m").exists()


def test_no_second_opinion_overrules_a_match_or_a_rule(published):
    texts = ["retired", "either", f"{SURE} urgent", f"{SURE} tool", "unheard of"]
    rows = frame(text=texts, country="Peru", old="g2.2", sure=1)
    answers = load(published[1]).predict_frame(rows, precision=0.9, opinion="old", opinion_confidence="sure")
    assert (answers.predicted == "g2.2").tolist() == [False, False, False, False, True]
