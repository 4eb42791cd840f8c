import re
from pathlib import Path

import pytest
from projects import TAXONOMY, answers, dump, exported, frame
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
