import dataclasses
import re
import sqlite3
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from projects import TAXONOMY, answers, dump, exported, exported_lines, frame, sheet
from support import write

from taxolearn import Project, Taxonomy


def test_a_file_goes_in_once_whatever_its_name(project):
    write("may.csv", id=["a", "b"], text=["oak", "elm"], label=["g0.0", ""], site=["north", "=1+1"])
    added, before = project.add("may.csv"), dump(project)
    assert (added.batch, added.examples, added.work) == ("may", 1, 1)
    assert project.add(Path("may.csv").rename("copy.csv")).known == 2
    assert dump(project) == before
    row = exported(project)["b"]
    assert (row["text"], row["site"], row["label"], row["source"]) == ("elm", "=1+1", "", "")
    project.export("out.csv")
    assert "'=1+1" in Path("out.csv").read_text()


def test_a_file_that_grew_brings_only_its_new_rows_and_undoes_no_correction(project):
    project.add(frame(id=["a"], text=["oak"], label=["g0.0"]))
    project.decide("a", "g1.1", by="first")
    added = project.add(frame(id=["a", "b"], text=["oak", "elm"], label=["g0.0", "g0.1"]), replace=True)
    assert (added.examples, added.known) == (1, 1)
    assert answers(project, "a", "b") == [("g1.1", "person"), ("g0.1", "person")]


def test_columns_are_remembered_and_may_move_or_change_case(project):
    project.add(frame(No=[1], Job=["oak"], Code=["g0.0"]), id="No", text="Job", label="Code")
    Path("june.csv").write_text("Survey of June\n\njob;NO\n OAK ;2\n;\n")
    assert project.add("june.csv").work == 1
    assert answers(project, "2") == [("g0.0", "match")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,text,label\nb,elm,g0.0\nc,ash,g9.9\n", "line 3.*'g9.9'"),
        ("id,text\nb,elm\nb,ash\n", "line 3: The id 'b' stands on an earlier row"),
        ("id,text\nb,elm\n,ash\n", "line 3: The id '' is empty"),
        (f"id,text\n{'b' * 30_000},elm\n", "line 2: An id has at most 20,000 characters"),
        ("id,text\n", "no rows"),
        ("id,text\nb,\n", "nothing in 'text'"),
        ("id,words\nb,elm\n", "'text'"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_names_its_row_and_changes_nothing(project, content, message):
    project.add(frame(id=["a"], text=["oak"]))
    before = dump(project)
    Path("bad.csv").write_text(content)
    with pytest.raises(ValueError, match=f"bad.csv.*{message}"):
        project.add("bad.csv", id="id")
    assert dump(project) == before


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,label\na,g0.0\nz,g0.0\n", "line 3: No row has the id 'z'"),
        ("id,label\na,g0.0\nb,g9\n", "line 3: .*'g9'"),
        ("id,label\na,g0.0\na,g0.1\n", "line 3: The id 'a' has another label"),
        ("id,text,label\na,ash,g0.0\nb,yew,g0.0\n", "line 2: This text"),
        ("id,answer\na,g0.0\n", "needs the columns"),
    ],
)
def test_bad_decisions_name_their_row_and_change_nothing(project, content, message):
    project.add(frame(id=["a", "b"], text=["oak", "elm"]))
    before = dump(project)
    Path("bad.csv").write_text(content)
    with pytest.raises(ValueError, match=message):
        project.label("bad.csv")
    assert dump(project) == before


def test_a_spreadsheet_may_drop_the_zeros_of_ids_and_codes(folder):
    project = Project.create("project", Taxonomy.from_edges([("01", "0101"), ("01", "0102")]))
    project.add(frame(id=["007"], text=["oak"]))
    project.label(frame(id=[7], label=[102]))
    assert answers(project, "007") == [("0102", "person")]


def test_only_a_project_opens_and_none_is_made_twice(project):
    with pytest.raises(ValueError, match="is a project already"):
        Project.create("project", TAXONOMY)
    with pytest.raises(ValueError, match="is not a project"):
        Project(".")
    with project._store.connected() as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ValueError, match=re.escape("newer taxolearn (store version 99)")):
        Project("project")
    Path("project/project.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(ValueError, match="is damaged"):
        Project("project")


def test_a_changed_file_stops_and_names_replace(project):
    write("may.csv", id=list("abcd"), text=["oak", "elm", "ash", "yew"], label=["g0.0", "", "", ""])
    project.add("may.csv")
    project.decide("b", "g1.1", by="first")
    project.decide("c", "g2.2", by="first")
    write("may.csv", id=list("abcde"), text=["oak", "elm", "fir", "yew", "box"], label=["g0.1", *[""] * 4])
    before = dump(project)
    with pytest.raises(ValueError, match=r"another version of the batch 'may'.*--replace"):
        project.add("may.csv")
    planned = project.add("may.csv", replace=True, dry_run=True)
    assert (planned.examples, planned.work, planned.changed, dump(project)) == (1, 1, 1, before)
    assert project.add("may.csv", replace=True) == dataclasses.replace(planned, is_done=True)
    assert answers(project, *"abc") == [("g0.1", "person"), ("g1.1", "person"), ("", "")]
    assert "c" in exported(project, queue=True)


@pytest.mark.parametrize(
    ("cells", "first", "second"),
    [
        ({"label": ["g0|g0.1"]}, {"ancestors": "keep"}, {"ancestors": "drop"}),
        (
            {"a": ["g0"], "b": ["g0.1"]},
            {"label_form": "lists", "ancestors": "keep"},
            {"label_form": "levels"},
        ),
    ],
)
def test_the_same_file_replaces_its_batch_if_its_labels_are_read_otherwise(project, cells, first, second):
    write("may.csv", id=["x"], text=["oak"], **cells)
    project.add("may.csv", label=list(cells), **first)
    assert answers(project, "x") == [("g0|g0.1", "person")]
    assert project.add("may.csv", label=list(cells), replace=True, **second).examples == 1
    assert answers(project, "x") == [("g0.1", "person")]
    assert project.add("may.csv", label=list(cells), replace=True, **second).batch is None


@pytest.mark.parametrize("has_ids", [True, False])
def test_the_final_file_replaces_the_first_part(project, has_ids):
    for name, size in (("may.csv", 30), ("may-final.csv", 50)):
        write(name, **({"id": range(size)} if has_ids else {}), text=[f"text {at}" for at in range(size)])
    project.add("may.csv")
    project.add("may-final.csv", replace=True)
    assert [(each.name, each.rows) for each in project.status().batches] == [("may", 50)]


def test_a_replacement_drops_decided_rows_only_when_asked(project):
    project.add(frame(id=list("abc"), text=["oak", "elm", "ash"]), batch="may")
    project.decide("c", "g0.0", by="first")
    shorter = frame(id=list("ab"), text=["oak", "elm"])
    with pytest.raises(ValueError, match=r"lacks 1 row .* --drop-decisions"):
        project.add(shorter, replace=True)
    assert project.add(shorter, replace=True, drop_decisions=True).dropped == 1
    assert list(exported(project)) == ["a", "b"]
    project.add(frame(id=list("abc"), text=["oak", "elm", "ash"]), replace=True)
    assert answers(project, "c") == [("g0.0", "person")]


def test_a_panels_waves_keep_their_ids_and_are_told_apart(project):
    for name, texts in (("wave1.csv", ["oak", "elm"]), ("wave2.csv", ["oak", "ash"])):
        write(name, id=["007", "8"], text=texts)
        project.add(name)
    with pytest.raises(ValueError, match=r"stands in the batches 'wave1', 'wave2'.*--batch"):
        project.label(frame(id=["8"], label=["g0.0"]))
    project.label(frame(id=["8"], label=["g0.0"]), batch="wave1")
    project.label(sheet(project, batch="wave2").drop(columns="batch").assign(label=["", "g1.1"]))
    lines = [(x["batch"], x["id"], x["label"]) for x in exported_lines(project)]
    assert lines == [
        ("wave1", "007", ""),
        ("wave1", "8", "g0.0"),
        ("wave2", "007", ""),
        ("wave2", "8", "g1.1"),
    ]


def test_a_label_column_or_a_sheet_is_remembered_only_while_a_file_has_it(project, caplog):
    with pd.ExcelWriter("first.xlsx") as book:
        frame(text=["oak"], Code=["g0.0"]).to_excel(book, sheet_name="Coded", index=False)
        frame(text=["no"]).to_excel(book, sheet_name="Other", index=False)
    frame(text=["elm"], label=["g0.1"], Code=[""]).to_excel("second.xlsx", index=False)
    write("third.csv", text=["ash"], Other=["g0.2"])
    write("fourth.csv", text=["yew"], Code=["g0.3"])
    options = [{"label": "Code", "sheet": "Coded"}, {}, {"label": "Other"}, {}]
    with caplog.at_level("INFO", "taxolearn"):
        for name, own in zip(["first.xlsx", "second.xlsx", "third.csv", "fourth.csv"], options, strict=True):
            assert project.add(name, **own).examples == 1
    assert "label 'Code'" in caplog.messages[-1]


def test_labels_are_read_as_training_reads_them(project):
    project.add(frame(id=["a"], text=["oak"], label=["g0.0;g1.1"]))
    project.add(frame(id=["b"], text=["elm"], top=["g2"], leaf=["g2.1"]), label=["top", "leaf"])
    assert answers(project, "a", "b") == [("g0.0|g1.1", "person"), ("g2.1", "person")]
    with pytest.raises(ValueError, match="not the levels of one label"):
        project.add(
            frame(text=["ash", "yew"], soc=["g0.0", "g1.0"], naics=["g3.1", "g2.2"]), label=["soc", "naics"]
        )


def test_a_row_may_say_what_its_column_is_called(project):
    Path("may.csv").write_text("Occupation\nbaker\nOccupation\n")
    assert project.add("may.csv", text="Occupation").work == 2


def test_an_index_may_lack_a_column_and_have_unknown_codes(project):
    project.add(frame(title=["oak"], duties=["fells"]), text=["title", "duties"])
    index = frame(title=["elm", "ash"], label=["g0.0", "******"])
    with pytest.raises(ValueError, match="--unknown-labels skip"):
        project.add(index)
    added = project.add(index, unknown_labels="skip")
    assert (added.examples, added.work, added.left_out) == (1, 0, 1)


def test_a_batch_has_its_files_whole_name(project):
    for month, word in (("09", "oak"), ("10", "elm")):
        write(name := f"survey.2024.{month}.csv.gz", text=[word])
        assert project.add(name).batch == f"survey.2024.{month}"


def test_equal_examples_take_work_in_proportion_to_their_number(project, monkeypatch):
    """Work is counted in SQLite's steps and Python's calls, since a clock would be unsteady."""

    def work(size, word):
        steps = [0]

        def count(*_):
            steps[0] += 1

        def count_call(caller, *_):
            if caller.f_globals.get("__name__", "").startswith("taxolearn"):  # not a coverage tool's work
                count()

        def connect(*arguments, real=sqlite3.connect, **options):
            db = real(*arguments, **options)
            db.set_progress_handler(count, 20)
            return db

        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", connect)
            sys.setprofile(count_call)
            try:
                project.add(frame(text=[word] * size, label="g0.0"), batch=word)
                project.decide(f"{word}#1", "g0.1", by="first")
            finally:
                sys.setprofile(None)
        return steps[0]

    work(10, "ash")
    assert work(800, "elm") < 4.5 * work(200, "oak")


def test_hidden_columns_reach_no_coder_and_weights_are_checked(project):
    rows = frame(
        id=["a", "b"], text=["oak", "elm"], Name=["secret", "private"], w=["1,5", "3"], town=["x", "y"]
    )
    with pytest.raises(ValueError, match="row 2: A weight is a number"):
        project.add(rows.assign(w=["1", "much"]), weight="w")
    with pytest.raises(ValueError, match=r"row 4: .* it is a total"):
        project.add(frame(id=[*"abc", "Total"], text=["oak", "elm", "ash", ""], w=[1, 2, 4, 7]), weight="w")
    project.add(rows, batch="may", hide="Name", weight="w")
    project.run()
    assert "Name" not in {*project.row("a").others, *exported(project, queue=True)["a"]}
    assert exported(project)["a"]["Name"] == "secret"
    project.label(frame(id=["a", "b"], label=["g0.0", "g1.1"]))
    shares = [(each.label, each.rows, each.share) for each in project.shares("may", level=1)]
    assert shares == [("g1", 1, pytest.approx(2 / 3)), ("g0", 1, pytest.approx(1 / 3))]


def test_a_workbook_keeps_dates_and_carries_the_certificate(project):
    frame(text=["oak"], day=[pd.Timestamp("2024-09-01")]).to_excel("may.xlsx", index=False)
    project.add("may.xlsx")
    project.export("out.xlsx")
    rows, notes = openpyxl.load_workbook("out.xlsx").worksheets
    assert rows["B2"].value == pd.Timestamp("2024-09-01")
    assert (notes.title, notes["E2"].value) == ("Certificate", "It waits for a run.")


def test_rows_without_ids_keep_their_numbers_when_others_come_and_go(project):
    project.add(frame(text=["oak", "elm", "ash", "elm", "yew", "fir"]), batch="may")
    for number in (1, 3, 4):
        project.decide(f"may#{number}", "g0.0", by="first")
    later = frame(text=["elm", "box", "bay", "ash", "elm", "old yew", "fir"])
    with pytest.raises(ValueError, match="--drop-decisions"):
        project.add(later, replace=True)
    added = project.add(later, replace=True, drop_decisions=True)
    assert (added.work, added.changed, added.dropped) == (2, 1, 1)
    rows = {id[4:]: (row["text"], row["coder"]) for id, row in exported(project).items()}
    assert rows == {
        "2": ("elm", ""),
        "3": ("ash", "first"),
        "4": ("elm", "first"),
        "5": ("old yew", ""),
        "6": ("fir", ""),
        "7": ("box", ""),
        "8": ("bay", ""),
    }


def test_a_replacement_says_what_labels_it_withdraws_and_takes_all_only_when_asked(project):
    rows = frame(text=["oak", "elm", "ash"], Code="g0.0")
    project.add(rows, label="Code", batch="may")
    assert "Labels withdrawn: 1." in str(project.add(rows.assign(Code=["", "g0.0", "g0.1"]), replace=True))
    renamed = rows.rename(columns={"Code": "Final"})
    with pytest.raises(ValueError, match=r"no labels, and the batch 'may' would lose 2\..*--label"):
        project.add(renamed, replace=True)
    assert project.add(renamed, replace=True, drop_decisions=True).withdrawn == 2


@pytest.mark.parametrize("change", [{"region": "north"}, {"age": [31.0, 32.0]}])
def test_equal_texts_without_ids_are_told_apart_by_the_columns_that_stay(project, change):
    rows = frame(text=["milk", "milk", "tea"], age=["30", "31", "32"])
    project.add(rows, batch="may", text="text")
    project.decide("may#1", "g0.0", by="first")
    later = rows[1:].assign(**change)
    with pytest.raises(ValueError, match="--drop-decisions"):
        project.add(later, batch="may", replace=True)
    project.add(later, batch="may", replace=True, drop_decisions=True)
    assert list(exported(project)) == ["may#2", "may#3"]
