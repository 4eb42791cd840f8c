"""A file that comes back loses no decision, and forges none."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from projects import TAXONOMY, answers, code, dump, exported, frame, sheet

from taxolearn import Project, Taxonomy

WORDS = ["oak", "elm", "ash", "yew", "fir", "box", "bay", "fig", "gum"]
WIDER = Taxonomy({node: TAXONOMY.parents(node) for node in TAXONOMY} | {"new": []})


@pytest.fixture
def queued(folder):
    """Nine open rows, with the first letters for ids, and no model."""
    project = Project.create("project", Taxonomy({node: TAXONOMY.parents(node) for node in TAXONOMY}))
    project.add(frame(id=list("abcdefghi"), text=WORDS), batch="may")
    project.run()
    return project


@pytest.mark.parametrize(
    "lost",
    [
        [],
        ["label_name"],
        ["stamp"],
        ["stamp", "label_name"],
        ["source", "batch"],
        ["stamp", "source", "certificate", "confidence", "model_id", "batch"],
    ],
)
def test_an_unedited_export_records_nothing_whatever_has_changed_since(auditing, truth, lost):
    rows = sheet(auditing, batch="may").drop(columns=lost)
    auditing.rules(frame(phrase=["group1w0"], label=["g0.0"]))
    auditing.run(redo="may", model=1)
    assert (sheet(auditing, batch="may").label != rows.label).sum() > 50
    assert auditing.label(rows, by="first").decided == 0
    rows.loc[rows.query("label != ''").index[0], "label"] = "cannot be coded: a test"
    assert auditing.label(rows, by="first").decided == 1


def test_a_correction_handed_in_twice_does_not_make_its_copies_decisions(project):
    project.add(frame(id=list("abc"), text=["oak"] * 3))
    project.decide("a", "g0.0", by="first", note="mine")
    rows = sheet(project)
    rows.loc["a", "label"] = "g0.1"
    assert [project.label(rows, by="lead").decided for _ in range(2)] == [1, 0]
    assert answers(project, *"abc") == [("g0.1", "person"), ("g0.1", "match"), ("g0.1", "match")]
    assert (exported(project)["a"]["coder"], exported(project)["a"]["note"]) == ("lead", "")


@pytest.mark.parametrize(("kept", "lost"), [("0210", "210"), ("4.10", "4.1")])
def test_a_spreadsheet_that_drops_zeros_changes_no_decision(folder, kept, lost):
    project = Project.create("project", Taxonomy({kept: [], lost: [], "7": []}))
    project.add(frame(id=list("abcd"), text=WORDS[:4], label=[kept, lost, "7", ""]))
    project.export("rows.csv")
    clean, before = Path("rows.csv").read_text(), dump(project)
    Path("rows.csv").write_text(clean.replace(kept, lost))
    assert project.label("rows.csv").decided == 0
    Path("rows.csv").write_text(clean.replace(kept, lost).replace(",d,,", f",d,{lost},"))
    with pytest.raises(ValueError, match=f"line 5: The label could be '{min(kept, lost)}'"):
        project.label("rows.csv")
    assert dump(project) == before
    Path("rows.csv").write_text(clean.replace(",d,,", f",d,{lost},"))  # its zeros are intact
    assert project.label("rows.csv").decided == 1
    assert answers(project, "a", "d") == [(kept, "person"), (lost, "person")]


@pytest.mark.parametrize("is_file", [True, False])
def test_a_late_decision_is_a_dispute_for_a_third_person(queued, is_file):
    queue, (card,) = sheet(queued, queue=True), queued.next_rows("second", seconds=0)
    queued.decide(card.id, "g0.0", by="first")
    queue.loc[card.id, "label"] = "g1.1"
    for _ in range(2):
        queued.label(queue, by="second") if is_file else queued.decide(card.id, "g1.1", by="second")
    assert answers(queued, card.id) == [("", "")]
    assert exported(queued, queue=True)[card.id]["reason"] == "adjudicate"
    assert card.id not in [
        each.id for who in ("first", "second") for each in queued.next_rows(who, 9, seconds=0)
    ]
    (ruling,) = queued.next_rows("third")
    assert (ruling.id, {each.id for each in ruling.suggestions}, ruling.decided) == (
        card.id,
        {"g0.0", "g1.1"},
        [],
    )
    queued.decide(card.id, "g2.2", by="third")
    assert answers(queued, card.id) == [("g2.2", "person")]
    assert [each.kind for each in queued.history(card.id)[0].trail] == ["decision", "decision", "ruling"]


@pytest.mark.parametrize("is_stamped", [True, False])
def test_a_file_given_again_after_a_revision_undoes_no_correction(queued, is_stamped):
    queue = sheet(queued, queue=True).loc[["a"]].assign(label="g0.0")
    queue = queue if is_stamped else queue[["id", "label"]]
    queued.label(queue, by="first")
    queued.decide("a", "g0.1", by="lead")
    queued.revise(WIDER)
    assert "were handed in before" in str(queued.label(queue, by="first"))
    assert answers(queued, "a") == [("g0.1", "person")]


def test_a_queue_that_was_out_during_a_revision_is_read_in_its_own_taxonomy(queued):
    queue = sheet(queued, queue=True).loc[list("abc")].assign(label=["g0.0", "g1.0", "new"])
    queued.revise(
        WIDER, crosswalk=frame(old=["g0.0", "g0.1", "g1.0", "g1.0"], new=["g0.1", "g0.0", "g1.0", "g1.1"])
    )
    queued.label(queue, by="first")
    assert answers(queued, *"abc") == [("g0.1", "person"), ("", ""), ("new", "person")]
    assert exported(queued, queue=True)["b"]["reason"] == "recode"


def test_a_fresh_export_can_bring_an_earlier_label_back(queued):
    queued.decide("a", "g0.0", by="lead")
    queued.decide("a", "g0.1", by="second")
    rows = sheet(queued)
    rows.loc["a", "label"] = "g0.0"
    assert queued.label(rows, by="lead").corrected == 1
    assert answers(queued, "a") == [("g0.0", "person")]


@pytest.mark.parametrize("columns", [slice(None), ["id", "text", "label"]])
def test_lines_whose_ids_have_shifted_are_refused(queued, columns):
    queue, before = sheet(queued, queue=True).assign(label="g0.0").loc[:, columns], dump(queued)
    queue["id"] = [*queue.id[:4], *queue.id[5:], ""]
    queue.to_csv("queue.csv", index=False)
    with pytest.raises(ValueError, match=r"(?s)line 6: .*shifted.*line 7, 8, 9.*Nothing from the file"):
        queued.label("queue.csv")
    assert dump(queued) == before


@pytest.mark.parametrize(
    "move",
    [sorted, lambda x: [*x[1:], ""], lambda x: ["", "", *x[:-2]], lambda x: [*x[:900], *x[903:], "", "", ""]],
)
def test_labels_that_were_shifted_or_sorted_on_their_own_are_refused(certified, move):
    rows = sheet(certified, batch="may")
    with pytest.raises(ValueError, match="shifted or sorted"):
        certified.label(rows.assign(label=move(list(rows.label))))


def test_two_labels_that_were_moved_are_refused_but_corrections_to_the_usual_one_are_not(project):
    project.add(frame(text=[f"oak {at}" for at in range(150)], label=["g0.0", "g0.0", "g0.1"] * 50))
    rows = sheet(project)
    for moved in ([*rows.label[1:], ""], ["", "", *rows.label[:-2]], sorted(rows.label)):
        with pytest.raises(ValueError, match="shifted or sorted"):
            project.label(rows.assign(label=moved))
    assert project.label(rows.assign(label="g0.0")).corrected == 50


def test_many_corrections_among_all_labels_are_no_shift(certified):
    rows = sheet(certified, batch="may").query("label != ''")[:300]
    corrected = np.random.default_rng(0).choice(TAXONOMY.leaves, 300)
    assert certified.label(rows.assign(label=corrected)).decided == (rows.label != corrected).sum()


def test_another_projects_queue_is_refused(queued):
    other = Project.create("other", queued.taxonomy)
    other.add(frame(id=list("abcdefghi"), text=WORDS), batch="may")
    with pytest.raises(ValueError, match="not in this project"):
        other.label(sheet(queued, queue=True).assign(label="g0.0"))


@pytest.mark.parametrize("name", ["queue.csv", "queue.xlsx"])
def test_an_export_does_not_replace_labels_that_were_not_handed_in(queued, name):
    queued.export(name, queue=True)
    queued.export(name, queue=True)
    queue = sheet(queued, queue=True).assign(label=["g0.0", "g0.1", "typo", *[""] * 6])
    save = pd.DataFrame.to_csv if name.endswith("csv") else pd.DataFrame.to_excel
    save(queue, name, index=False)
    with pytest.raises(ValueError, match=r"labels on 3 lines that were not handed in \(2, 3, 4\)"):
        queued.export(name, queue=True)
    save(queue.replace("typo", "g0.2"), name, index=False)
    queued.label(name)
    assert queued.export(name, queue=True) == 6


def test_a_corrected_text_is_sent_to_replace_and_keeps_its_label(queued):
    queued.decide("b", "g1.1", by="first")
    rows = sheet(queued)
    rows.loc["a", "text"] = "old oak"
    for label in ("", "g0.0"):
        rows.loc["a", "label"] = label
        with pytest.raises(ValueError, match=r"row 1: This text .* add --replace"):
            queued.label(rows)
    with pytest.raises(ValueError, match="It is an export of this project"):
        queued.add(rows)
    added = queued.add(rows, replace=True)
    assert (added.changed, added.examples, added.dropped, queued.label(rows).decided) == (1, 0, 0, 1)
    assert answers(queued, "a", "b") == [("g0.0", "person"), ("g1.1", "person")]
    assert list(sheet(queued).columns) == list(rows.columns)


def test_a_line_for_a_text_that_has_been_replaced_is_refused(queued):
    queue = sheet(queued, queue=True).assign(label="g0.0")
    queued.add(frame(id=list("abcdefghi"), text=["pine", *WORDS[1:]]), replace=True)
    with pytest.raises(ValueError, match="Its text has been replaced"):
        queued.label(queue)


@pytest.mark.parametrize("heading", ["Reason", "Note", "Source", "Batch", "Stamp", "Why"])
def test_a_text_column_may_have_a_name_that_exports_use(folder, heading):
    project = Project.create("project", Taxonomy({"A": [], "B": []}))
    project.add(frame(id=["a", "b", "c"], **{heading: WORDS[:3]}), text=heading)
    project.run()
    assert project.label(sheet(project, queue=True).loc[["a"]].assign(label="A")).decided == 1
    assert project.label(sheet(project).loc[["b"]].assign(label="B")).decided == 1
    assert project.label(frame(id=["c"], label=["B"], **{heading: ["ash"]})).decided == 1
    assert [row["note"] for row in exported(project).values()] == [""] * 3


@pytest.mark.parametrize("heading", ["text", "Code", "a", "cert"])
def test_shifted_texts_are_refused_whatever_their_heading(project, heading):
    project.add(frame(id=["a", "b", "c"], **{heading: WORDS[:3]}), text=heading)
    with pytest.raises(ValueError, match="This text is not that of its id"):
        project.label(sheet(project).assign(label="g0.0", **{heading: WORDS[1:4]}))


def test_texts_that_a_spreadsheet_spoils_are_no_fault(project):
    project.add(frame(id=list("abcd"), text=["007", "1/2", "Жук", "=oak"]))
    rows = sheet(project).assign(label="g0.0", text=["7", "02-Jan", "???", "#NAME?"])
    assert project.label(rows).decided == 4


def test_a_correction_settles_its_text(project):
    project.add(frame(id=list("abc"), text=["elm"] * 3, label="g0.0"), batch="examples")
    project.add(frame(id=range(30), text=["oak"] * 30), batch="may")
    project.run()
    code(project, dict.fromkeys(map(str, range(30)), "g0.0"), "review")
    project.decide("17", "g0.1", by="lead")
    project.decide("b", "g0.1", by="lead")
    assert {row["label"] for row in exported(project).values()} == {"g0.1"}
    assert not project.next_rows("second")


def test_one_file_can_give_equal_texts_different_labels(project):
    project.add(frame(id=list("ab"), text=["oak"] * 2))
    project.label(frame(id=["a"], label=["g0.0"]), by="first")
    for _ in range(2):
        project.label(frame(id=list("ab"), label=["g0.0", "g0.1"]), by="first")
        assert answers(project, *"ab") == [("g0.0", "person"), ("g0.1", "person")]


def test_a_file_that_is_passed_on_keeps_each_coders_lines_their_own(queued):
    queue = sheet(queued, queue=True)
    queue.loc[["a", "b"], "label"] = "g0.0"
    queued.label(queue, by="first")
    queue.loc["c", "label"] = "g0.1"
    assert queued.label(queue, by="second").decided == 1
    assert [exported(queued)[id]["coder"] for id in "abc"] == ["first", "first", "second"]


def test_an_earlier_copy_of_a_file_does_not_undo_the_later(queued):
    line = sheet(queued, queue=True).loc[["a"]]
    results = [
        queued.label(line.assign(label=x), by=who)
        for x, who in (("g0.0", "first"), ("g0.1", "First"), ("g0.0", "first"))
    ]
    assert [(each.decided, each.outdated) for each in results] == [(1, 0), (1, 0), (0, 1)]
    assert answers(queued, "a") == [("g0.1", "person")]


def test_a_queue_that_lost_most_columns_still_makes_a_late_label_a_dispute(queued):
    line = sheet(queued, queue=True).loc[["a"], ["id", "text", "label", "reason"]]
    queued.decide("a", "g0.0", by="first")
    assert queued.label(line.assign(label="g0.1"), by="second").disputed == 1


def test_a_line_from_before_an_empty_cell_was_filled_is_refused(project):
    project.add(frame(id=["a"], title=["oak"], duty=[""]), text=["title", "duty"], batch="may")
    project.run()
    queue = sheet(project, queue=True).assign(label="g0.0")
    project.add(frame(id=["a"], title=["oak"], duty=["fells"]), batch="may", replace=True)
    with pytest.raises(ValueError, match="Its text has been replaced"):
        project.label(queue)


@pytest.mark.parametrize("damage", [(",g0.0,", ",g0.0,stray,"), (",g0.0,", ',"g0.0,'), (",label,", ",Code,")])
def test_an_export_that_cannot_be_read_is_not_replaced(queued, damage):
    Path("queue.csv").write_text(
        sheet(queued, queue=True).assign(label="g0.0").to_csv(index=False).replace(*damage, 1)
    )
    with pytest.raises(ValueError, match="may hold people's work"):
        queued.export("queue.csv", queue=True)


@pytest.mark.parametrize("is_export", [True, False])
def test_a_replacement_after_a_revision_keeps_what_its_examples_meant(project, is_export):
    rows = frame(id=["a", "b"], text=["oka", "elm"], label=["g0.0", "g0.1"])
    project.add(rows, batch="examples")
    project.revise(WIDER, crosswalk=frame(old=["g0.0", "g0.1"], new=["g0.1", "g0.0"]))
    project.add((sheet(project) if is_export else rows).replace("oka", "oak"), batch="examples", replace=True)
    assert answers(project, "a", "b") == [("g0.1", "person"), ("g0.0", "person")]


def test_a_retired_code_is_not_repaired_into_its_parent(folder):
    project = Project.create("project", Taxonomy({"K35": [], "K35.0": ["K35"], "K35.1": ["K35"]}))
    project.add(frame(id=["a"], text=["oak"]))
    project.revise(Taxonomy({"K35": [], "K35.2": ["K35"], "K35.1": ["K35"]}))
    rows = frame(id=["a"], text=["oak"], label=["K35.0"])
    for give in (project.label, project.add, lambda _: project.decide("a", "K35.0", by="first")):
        with pytest.raises(ValueError, match=r"'K35\.0'"):
            give(rows)


@pytest.fixture
def with_code_column(project):
    """Two rows that came with a `Code`, and two that came without that column."""
    coded = frame(id=["a", "b"], Activity=["oak", "elm"], Code=["g0.0", "g0.1"])
    project.add(coded, text="Activity", label="Code", batch="coded")
    project.add(frame(id=["c", "d"], Activity=["ash", "yew"]), batch="may")
    return project


def test_a_queue_has_one_column_for_labels(with_code_column):
    with_code_column.run()
    columns = sheet(with_code_column, queue=True).columns
    assert list(columns[:3]) == ["Activity", "id", "label"]


@pytest.mark.parametrize(("id", "line"), [("a", 2), ("c", 4)])
def test_a_code_in_the_inputs_label_column_is_neither_passed_over_nor_replaced(with_code_column, id, line):
    rows = sheet(with_code_column)
    rows.loc[id, "Code"] = "g1.1"
    rows.to_csv("answers.csv", index=False)
    with pytest.raises(ValueError, match=f"line {line}: The column 'Code' was changed, but only 'label'"):
        with_code_column.label("answers.csv", by="first")
    with pytest.raises(ValueError, match="not handed in"):
        with_code_column.export("answers.csv")
    rows.loc[id, "label"] = "g1.1"
    assert with_code_column.label(rows, by="first").decided == 1


def test_the_inputs_own_code_beside_a_corrected_label_is_no_edit(with_code_column):
    with_code_column.decide("a", "g1.1", by="lead")
    rows = sheet(with_code_column)
    assert list(rows.loc["a", ["Code", "label"]]) == ["g0.0", "g1.1"]
    assert with_code_column.label(rows, by="first").decided == 0


@pytest.mark.parametrize("name", ["may.csv", "may.xlsx"])
def test_an_export_does_not_replace_a_file_that_was_added(project, name):
    save = pd.DataFrame.to_csv if name.endswith("csv") else pd.DataFrame.to_excel
    save(frame(Activity=WORDS, Code=["g0.0"] * 9), name, index=False)
    project.add(name, text="Activity", label="Code")
    before = Path(name).read_bytes()
    with pytest.raises(ValueError, match="is no export, but a file of rows"):
        project.export(name)
    assert Path(name).read_bytes() == before
    other = Path(f"other-{name}")
    save(frame(unrelated=[1, 2]), other, index=False)
    assert [project.export(other) for _ in range(2)] == [9, 9]


def save_filled(project, name, label, **options):
    sheet(project, queue=True, **options).assign(label=label).to_csv(name, index=False)


def test_rulings_that_take_a_side_are_not_replaced_until_handed_in(queued, caplog):
    for who, label in (("first", "g0.0"), ("second", "g0.1")):
        save_filled(queued, f"{who}.csv", label)
    for who in ("first", "second"):
        queued.label(f"{who}.csv", by=who)
    assert [len(exported(queued, queue=True, by=who)) for who in ("FIRST", "third")] == [0, 9]
    save_filled(queued, "rulings.csv", "g0.1")
    assert queued.label("rulings.csv", by="second").decided == 0
    assert "Those rows wait for someone else" in caplog.text
    with pytest.raises(ValueError, match="labels on 9 lines that were not handed in"):
        queued.export("rulings.csv", queue=True)
    assert queued.label("rulings.csv", by="third").decided == 9
    assert queued.export("rulings.csv", queue=True) == 0


def test_coders_who_agree_in_queues_of_their_own_both_count_but_once(queued):
    for who in ("first", "second"):
        save_filled(queued, f"{who}.csv", "g0.0", by=who)
    assert queued.label("first.csv", by="third").decided == 9  # it was passed on
    with pytest.raises(ValueError, match="not handed in"):
        queued.export("second.csv")
    assert queued.label("second.csv", by="second").decided == 9
    for name, who in product(("first.csv", "second.csv"), ("first", "second", "third")):
        assert queued.label(name, by=who).decided == 0
    assert [each.who for each in queued.history("a")[0].trail] == ["third", "second"]
    assert queued.export("first.csv") == queued.export("second.csv") == 9


def test_a_workbook_with_a_copy_of_the_queue_is_not_replaced(queued):
    queued.export("queue.xlsx", queue=True)
    workbook = openpyxl.load_workbook("queue.xlsx")
    workbook.copy_worksheet(workbook.active)
    workbook.save("queue.xlsx")
    with pytest.raises(ValueError, match="may hold people's work"):
        queued.export("queue.xlsx", queue=True)


def test_reports_and_published_models_replace_only_what_an_export_would(auditing):
    save_filled(auditing, "queue.csv", "g0.0")
    frame(text=WORDS).to_csv("june.csv", index=False)
    for write, own in ((partial(auditing.report, batch="may"), "shares.csv"), (auditing.publish, "my.model")):
        for name, fault in (("queue.csv", "not handed in"), ("june.csv", "a file of rows")):
            with pytest.raises(ValueError, match=fault):
                write(name)
        for _ in range(2):
            write(own)
    with pytest.raises(ValueError, match=r"End the name in \.html"):
        auditing.report("report.pdf", batch="may")


def test_an_export_that_kept_only_its_last_columns_forges_nothing(auditing):
    rows = sheet(auditing, batch="may")[["text", "id", "label", "coder", "note", "batch"]]
    with pytest.raises(ValueError, match="may be a line of an export"):
        auditing.label(rows, by="first")
    assert auditing.label(rows[:2].assign(label="g0.0", coder="First"), by="first").decided == 2


def test_codes_in_the_column_of_names_are_neither_passed_over_nor_replaced(queued):
    sheet(queued, queue=True).assign(label_name="g0.0").to_csv("queue.csv", index=False)
    with pytest.raises(ValueError, match="line 2: The column 'label_name' was changed"):
        queued.label("queue.csv")
    with pytest.raises(ValueError, match="not handed in"):
        queued.export("queue.csv", queue=True)


def test_a_column_of_a_coders_own_is_named_and_not_replaced(queued, caplog):
    sheet(queued).assign(mine="g0.0", label=["g0.1", *[""] * 8]).to_csv("rows.csv", index=False)
    assert queued.label("rows.csv").decided == 1
    assert "not from 'mine'" in caplog.text
    with pytest.raises(ValueError, match="has gained 'mine'"):
        queued.export("rows.csv")


def test_a_column_that_a_batch_has_lost_is_no_coders(project):
    project.add(frame(id=["a"], text=["oak"], guess=["g0.0"]), batch="may")
    project.export("rows.csv")
    project.add(frame(id=["a"], text=["oak"]), replace=True)
    assert project.export("rows.csv") == 1


def test_nobody_rules_on_their_own_dispute_under_their_name_in_another_case(queued):
    line = sheet(queued, queue=True).loc[["a"]]
    for who, label in (("first", "g0.0"), ("second", "g0.1")):
        queued.label(line.assign(label=label), by=who)
    assert "a" not in [card.id for card in queued.next_rows("FIRST", 9)]
    queued.decide("a", "g0.0", by="FIRST")
    assert answers(queued, "a") == [("", "")]


def test_a_changed_name_is_no_correction_and_a_column_of_hints_is_no_fault(with_code_column):
    rows = sheet(with_code_column).assign(hint="g1.1")
    rows.loc["c", "label"] = "g0.2"
    with pytest.raises(ValueError, match="row 1: The column 'label_name' was changed"):
        with_code_column.label(rows.replace("Kind 0.0", "Kind 1.1"))
    assert with_code_column.label(rows).decided == 1


def test_an_export_with_a_changed_input_label_replaces_nothing(with_code_column):
    rows = sheet(with_code_column, batch="coded")
    rows.loc["b", "Activity"] = "old elm"
    with pytest.raises(ValueError, match="row 1: The column 'Code' was changed"):
        with_code_column.add(rows.assign(Code=["g1.1", "g0.1"]), replace=True)
    assert with_code_column.add(rows, replace=True).changed == 1


def test_inputs_named_like_a_queues_columns_go_out_and_come_back(project):
    project.add(frame(reason=WORDS, why="late", certificate="none"), text="reason")
    rows = sheet(project)
    assert project.add(rows, replace=True).changed == 0
    assert sheet(project).equals(rows)
    with pytest.raises(ValueError, match="This text is not that of its id"):
        project.label(rows.assign(input_reason=WORDS[::-1], label="g0.0"))


def test_the_column_of_ids_that_was_named_goes_before_one_called_id(project):
    project.add(frame(number=[1, 2], id=[2, 1], text=WORDS[:2]), id="number")
    project.label(frame(number=[1], id=[2], label=["g0.0"]))
    project.label(sheet(project).loc[["2"]].assign(label="g0.1"))
    assert answers(project, "1", "2") == [("g0.0", "person"), ("g0.1", "person")]
