"""What an update is told, it keeps."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from support import fit, grid_taxonomy, run, topic_texts, write

from taxolearn import Taxonomy, TextClassifier, load

GRID = grid_taxonomy(4, 5)
X, Y = EARLIER = topic_texts(600)

pytestmark = pytest.mark.usefixtures("folder")


def revised(drop=(), **names):
    return Taxonomy({node: GRID.parents(node) for node in GRID if node not in drop}, **names)


def test_a_merged_id_is_not_repaired_into_another():
    Path("old.csv").write_text("id,parent\n1,\n1.1,1\n1.2,1\n1.10,1\n")
    Path("new.csv").write_text("id,parent\n1,\n1.1,1\n1.2,1\n")
    Path("t.csv").write_text("text,label\n" + "apple,1.1\npear,1.2\nquince,1.10\n" * 20)
    Path("merges.csv").write_text("old,new\n1.10,1.2\n")
    run("train t.csv --taxonomy old.csv --no-calibration -o m")
    run("update m t.csv --taxonomy new.csv --merges merges.csv -o m")
    assert load("m").predict(["quince"]) == "1.2"


def test_the_columns_of_merges_can_be_named():
    fit(X, Y, GRID).save("m")
    write("t.csv", text=X, label=Y)
    write("merges.csv", kept=["g0.1"], gone=["g0.0"])
    assert "--old-column" in run("update m t.csv --merges merges.csv -o m", status=1).stderr
    run("update m t.csv --merges merges.csv --old-column gone --new-column kept -o m")
    assert set(Y) - set(load("m").classes_) == {"g0.0"}


def test_a_category_whose_rows_are_missing_is_named():
    model = fit([*X, "quince jam", "quince tart"], [*Y, "fruit", "fruit"])
    with pytest.raises(ValueError, match="none for 'fruit'"):
        model.update(["leaf0x0w0 extra"], ["g0.0"], earlier=EARLIER)


def test_a_merged_category_is_not_learned_again_from_its_name():
    model = fit(X, Y, revised(names={"g0.0": "Quinces"}))
    model.update(earlier=EARLIER, merges={"g0.0": "g0.1"})
    assert "g0.0" not in model.classes_


def test_new_rows_follow_a_merge_and_so_do_those_of_later_updates():
    model = fit(X, Y, GRID, keep_texts=True)
    change = {"taxonomy": revised(["g0.0"]), "merges": {"g0.0": "g0.1"}}
    assert model.update(["quince"] * 3, ["g0.0"] * 3, earlier=EARLIER, **change).dropped_rows == 0
    assert model.update(["medlar"] * 3, ["g0.0"] * 3, earlier=EARLIER).dropped_rows == 0
    assert model.predict(["quince", "medlar", "leaf0x0w0 leaf0x0w1"]).tolist() == ["g0.1"] * 3


def test_new_values_of_a_category_column_are_learned():
    old, new = {"text": X, "shop": ["a", "b"] * 300}, {"text": ["item"] * 40, "shop": ["c", "d"] * 20}
    model = fit(old, Y, text_columns=["text"])
    model.update(new, ["g0.0", "g3.3"] * 20, earlier=(old, Y))
    assert model.predict({"text": ["item"] * 2, "shop": ["c", "d"]}).tolist() == ["g0.0", "g3.3"]


def test_the_rule_for_label_sets_is_updated():
    lists = [[label] for label in Y]
    model = fit(X, lists)
    model.update(
        ["quince"] * 30 + ["spam"] * 30, [list("abcdefghijklmno")] * 30 + [[]] * 30, earlier=(X, lists)
    )
    assert list(map(len, model.predict(["quince", "spam"]))) == [15, 0]


def test_a_name_changed_without_rows_is_learned_by_the_next_update():
    model = fit(X, Y, GRID)
    model.update(taxonomy=revised(names={"g2.2": "Quinces"}))
    model.update(earlier=EARLIER)
    assert model.predict(["quinces"]) == "g2.2"


@pytest.mark.parametrize("heading", ["predicted", "Predicted", " PREDICTED "])
def test_a_backed_off_answer_is_no_label(heading):
    fit(X, Y, GRID).save("m")
    write("t.csv", text=X, label=Y)
    Path("checked.csv").write_text(f"text,{heading},decision\nquince,g1,parent\npear,g0.0,accept\n")
    assert "1 new" in run("update m checked.csv --earlier t.csv -o m").stdout
    assert "g1" not in load("m").classes_


@pytest.mark.parametrize("flags", ["--sheet A", ""])
def test_the_earlier_rows_are_read_as_in_training(flags):
    with pd.ExcelWriter("w.xlsx") as book:
        for name in "BA":
            pd.DataFrame({"text": X, "label": Y}).to_excel(book, sheet_name=name, index=False)
    write("n.csv", text=["quince"], label=["g0.0"])
    run("train w.xlsx --sheet A --no-calibration -o m")
    assert "1 new" in run(f"update m n.csv --earlier w.xlsx {flags} -o m").stdout


def test_the_promise_stays_if_nothing_changes_and_else_becomes_an_estimate():
    model = TextClassifier(GRID).fit(X, Y).calibrate(*topic_texts(1000, seed=1))
    promise = model.promise(0.8)
    model.update(X, Y)
    assert model.promise(0.8) == promise
    changes = model.update(X, ["g3.3"] * 20 + Y[20:])
    assert changes.corrected_rows == 20 - Y[:20].count("g3.3")
    assert not model.promise(0.8).guaranteed
    assert "before the model was updated" in str(model.promise(0.8))


def test_a_category_is_retired_from_an_indicator():
    marks = pd.get_dummies(Y)
    model = fit(X, marks, GRID)
    assert model.update(earlier=(X, marks), taxonomy=revised(["g0.0"])).retired == ("g0.0",)
    assert "g0.0" not in model.classes_


def test_corrections_and_new_rows_outlive_later_updates():
    texts, labels = [*X, "quince", "medlar"], [*Y, "g0.0", "g0.0"]
    fit(texts, labels, GRID, keep_texts=True).save("m")
    write("train.csv", text=texts, label=labels)
    for text, label in (("Quince", "g1.1"), ("sloe", "g2.2"), ("medlar", "g3.3"), ("sloe", "g2.4")):
        write("fix.csv", text=[text], label=[label])
        run("update m fix.csv --earlier train.csv -o m")
    run("update m train.csv -o m")
    assert load("m").predict(["quince", "sloe", "medlar"]).tolist() == ["g1.1", "g2.4", "g3.3"]


def test_a_model_without_texts_refuses_to_forget_what_an_update_brought():
    model = fit(X, Y, GRID)
    model.update(["quince"], ["g1.1"], earlier=EARLIER)
    with pytest.raises(ValueError, match="brought 1 row that the model would now forget"):
        model.update(["sloe"], ["g2.2"], earlier=EARLIER)
    model.update(["sloe"], ["g2.2"], earlier=([*X, "quince"], [*Y, "g1.1"]))
    assert model.predict(["quince", "sloe"]).tolist() == ["g1.1", "g2.2"]


@pytest.mark.parametrize("of_format_2", [False, True])
@pytest.mark.parametrize("heavy", ["g0.0", "g1.1"])
def test_a_correction_is_for_its_very_text_and_outlasts_the_next_update(heavy, of_format_2):
    earlier = [*X, "truck < 5 t", "truck > 5 t"], [*Y, "g0.0", heavy]
    model = TextClassifier(GRID, preset="fast").fit(*earlier)
    if of_format_2:
        model._model = replace(model._model, ledger=replace(model._model.ledger, exact_keys=None))
    assert model.update(["Truck>5 t"], ["g2.2"], earlier=earlier).corrected_rows == 1
    model.update(["quince"], ["g3.3"], earlier=earlier)
    assert model.predict(["truck < 5 t", "truck > 5 t"]).tolist() == ["g0.0", "g2.2"]


def test_a_model_with_sample_weights_is_not_updated():
    model = TextClassifier(calibrated=False).fit(X, Y, sample_weight=[1, 2] * 300)
    with pytest.raises(ValueError, match="sample weights"):
        model.update(["quince"], ["g1.1"], earlier=EARLIER)


def test_a_conflict_in_one_file_is_named_and_the_later_row_can_win():
    texts, labels = [*X, "quince", "quince"], [*Y, "g0.0", "g0.0"]
    both = [*texts, "quince"], [*labels, "g1.1"]
    assert "--later-wins" in str(fit(texts, labels).update(*both))
    model = fit(texts, labels)
    assert model.update(*both, later_wins=True).conflicts == 0
    assert model.predict(["quince"]) == "g1.1"


@pytest.fixture
def answers():
    """A model "m" of "t.csv", and its output for three new texts, as written to "out.csv"."""
    TextClassifier(revised(names={node: f"Kind {node}" for node in GRID}), preset="fast").fit(X, Y).save("m")
    write("t.csv", text=X, label=Y)
    write("new.csv", text=["leaf0x0w0 quince", "leaf1x1w1 pear", "leaf2x2w2 plum"])
    run("predict m new.csv --precision 0.9 -o out.csv")
    return pd.read_csv("out.csv", dtype=str)


def test_corrections_survive_further_updates_and_an_old_copy_of_the_output(answers):
    answers.assign(predicted=["g3.3", *answers.predicted[1:]]).to_csv("fixed.csv", index=False)
    run("update m fixed.csv --earlier t.csv -o m")
    earlier = "--earlier t.csv --earlier fixed.csv"
    assert "row 2: This is an older model's" in run(f"update m out.csv {earlier} -o m", status=1).stderr
    assert "also an input" in run(f"update m new.csv {earlier} -o fixed.csv", status=1).stderr
    write("more.csv", text=["medlar"], label=["g0.1"])
    assert "1 new, 0 corrected" in run(f"update m more.csv {earlier} -o m").stdout
    assert load("m").predict(["leaf0x0w0 quince", "medlar"]).tolist() == ["g3.3", "g0.1"]


def test_a_changed_name_is_not_passed_over(answers):
    answers.assign(predicted_name=["Kind g3.3", *answers.predicted_name[1:]]).to_csv("fixed.csv", index=False)
    said = run("update m fixed.csv --earlier t.csv -o m", status=1).stderr
    assert "row 2: 'predicted_name' was changed" in said
    answers.assign(predicted_name="K?nd").to_csv("fixed.csv", index=False)  # as a spreadsheet may spoil it
    assert "3 new" in run("update m fixed.csv --earlier t.csv -o m").stdout


def test_a_parent_that_a_person_gave_is_learned_unlike_one_that_was_left(answers):
    write("t.csv", text=[*X, "vague"], label=[*Y, "g1"])
    run("update m t.csv -o m")
    answers.loc[0, ["predicted", "decision"]] = "g3", "review"
    answers.loc[1, ["predicted", "predicted_name", "decision"]] = "g1", "Kind g1", "parent"
    answers.loc[2, ["predicted", "predicted_name", "decision"]] = "g0", "Kind g2", "parent"
    answers.to_csv("fixed.csv", index=False)
    assert "2 new" in run("update m fixed.csv --earlier t.csv -o m").stdout
    assert {"g0", "g3"} <= set(load("m").classes_)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize(
    ("edit", "said"), [({"predicted": "g3.3"}, "was changed"), ({"mine": "x"}, "'mine'")]
)
def test_an_edited_output_is_replaced_by_neither_answers_nor_a_model(answers, name, edit, said):
    for _ in range(2):
        run(f"predict m new.csv -k 2 -o {name}")
    save = pd.DataFrame.to_csv if name.endswith("csv") else pd.DataFrame.to_excel
    save(answers.assign(**edit), name, index=False)
    assert said in run(f"predict m new.csv -o {name}", status=1).stderr
    for command in ("train t.csv", "update m t.csv"):
        assert "is a table" in run(f"{command} -o {name}", status=1).stderr


def test_a_models_own_answers_calibrate_nothing(answers):
    assert "own answers" in run("calibrate m out.csv --label predicted -o m", status=1).stderr


def test_rows_of_a_merged_category_are_measured_under_its_new_id():
    model = fit(X, Y, GRID)
    model.update(earlier=EARLIER, taxonomy=revised(["g0.0"]), merges={"g0.0": "g0.1"})
    model.save("m")
    write("test.csv", text=["leaf0x0w0 leaf0x0w1"], label=["g0.0"])
    assert json.loads(run("evaluate m test.csv --json").stdout)["accuracy"] == 1


def test_the_label_for_no_category_is_not_merged_away():
    with pytest.raises(ValueError, match="fit no category"):
        fit(X, Y, none_label="g0.0").update(earlier=EARLIER, merges={"g0.0": "g0.1"})
