"""Projects that the store's first version wrote keep working. Their files are never made again."""

import gzip
import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from projects import answers, certificate, code, dump, exported, frame, sheet

from taxolearn import Project
from taxolearn._runtime.errors import InputError

STORED = Path(__file__).with_name("version-1")


@pytest.fixture
def project(folder):
    (folder / "project.sqlite").write_bytes(gzip.decompress((STORED / "project.sqlite.gz").read_bytes()))
    return Project(folder)


def test_it_says_what_it_said(project):
    expected = json.loads(gzip.decompress((STORED / "exports.json.gz").read_bytes()))
    for row in expected["queue"].values():
        del row["input_label"]  # which a queue now leaves out
    for name, found in (("rows", exported(project)), ("queue", exported(project, queue=True))):
        assert list(found) == list(expected[name])
        assert all(row.items() <= found[id].items() for id, row in expected[name].items())
    assert project.status(batch="may").batches[0].certificate.state == "certified"
    assert [rule.phrase for rule in project.rules()] == ["leaf0x0w0 leaf0x0w1", "hold"]
    (decision,) = project.history("a note")[0].trail
    assert (decision.who, decision.labels[0].id, decision.shown) == ("first", "g2.0", ["g2.0", "g2.1"])


def test_it_goes_on(project):
    project.add(frame(id=["again", "held"], text=[" Oak", "hold it"]))
    assert project.run().models
    assert answers(project, "again", "held") == [("g2.1", "match"), ("", "")]
    assert code(project, dict.fromkeys(exported(project), "g3.1"), "review", "recode")
    assert all(row["source"] for row in exported(project).values())


@pytest.fixture
def midway(folder):
    """A project with a model, and files that are out with coders. Gives its true labels.

    "sound" was certified fairly, and "midway" has half of its audit coded. Two certificates are false: the
    audit of "refuted" was later recoded as errors, and in "pooled" matches carried the model's coin tosses.
    """
    zipfile.ZipFile(STORED / "mid-audit.zip").extractall()
    return json.loads(Path("truth.json").read_text())


def read(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False).set_index("id", drop=False)


def test_only_certificates_that_their_evidence_bears_out_are_kept(midway):
    before, stored = read("rows.csv"), sqlite3.connect("project/project.sqlite")
    decisions = stored.execute("SELECT id, row, who, note, made_at FROM decisions").fetchall()
    stored.close()
    project = Project("project")
    rows = sheet(project)
    with project._store.reading() as db:
        assert db.execute("SELECT id, row, who, note, made_at FROM decisions").fetchall() == decisions
    assert (project.status().models, len(project.rules())) == ([1], 1)
    assert rows[["label", "source"]].to_numpy().tolist() == before[["label", "source"]].to_numpy().tolist()
    was_certified = rows[before.certificate == "certified"].query("source == 'model' or batch == 'pooled'")
    assert set(was_certified[["batch", "source", "certificate"]].itertuples(index=False, name=None)) == {
        ("sound", "model", "certified"),
        ("refuted", "model", "withdrawn"),
        ("pooled", "match", "certified"),
        ("pooled", "model", "withdrawn"),
    }
    assert "withdrawn: people differ on 37 of the 37" in certificate(project, "refuted").text
    assert dump(Project("project")) == dump(project)
    aside = sqlite3.connect("project/project-1.sqlite")
    assert aside.execute("PRAGMA user_version").fetchone() == (1,)
    aside.close()


def test_files_that_were_out_lose_no_work_and_forge_none(midway):
    project = Project("project")
    assert [project.label(name, by="third").decided for name in ("rows.csv", "before-rule.csv")] == [0, 0]

    rows = read("before-rule.csv")
    edited = rows[~rows.id.isin(read("queue.csv").id)].query("source == 'model'").id[:3]
    rows.loc[edited, "label"] = "cannot be coded: no"
    assert [project.label(rows, by="third").decided for _ in range(2)] == [3, 0]

    queue = read("queue.csv").query("reason == 'audit'")
    queue["label"] = queue.id.map(midway)
    late = next(id for id in queue.id if exported(project, batch="midway")[id]["source"] == "person")
    queue.loc[late, "label"] = "cannot be coded"
    assert (project.label(queue, by="second").disputed, answers(project, late)) == (1, [("", "")])
    project.decide(late, midway[late], by="lead")
    project.run()
    assert certificate(project, "midway").state == "certified"


def as_store_1(*statements):
    """Change the unpacked project as store 1 could have."""
    with closing(sqlite3.connect("project/project.sqlite")) as stored, stored:
        for statement in statements:
            stored.execute(statement)


def test_an_upgrade_that_would_lose_a_decisions_row_changes_nothing(midway):
    as_store_1("DELETE FROM rows WHERE id = (SELECT min(row) FROM decisions)")
    with closing(sqlite3.connect("project/project.sqlite")) as stored:
        before = list(stored.iterdump())
        with pytest.raises(InputError, match="refers to rows that it lacks"):
            Project("project")
        assert list(stored.iterdump()) == before
        assert stored.execute("PRAGMA user_version").fetchone() == (1,)


def test_a_batch_that_waited_for_a_run_still_does(midway):
    as_store_1("UPDATE batches SET basis = NULL WHERE name = 'midway'")
    project = Project("project")
    assert project.status(batch="midway", shares=False).batches[0].is_run_due
    assert set(sheet(project, batch="midway").certificate) <= {"", "provisional"}


def test_an_old_export_whose_label_may_be_the_machines_or_a_coders_is_refused(midway):
    project = Project("project")
    rows = read("rows.csv")
    line = rows.query("source == 'model'")[:1].drop(columns="label_name").assign(label="cannot be coded")
    with pytest.raises(InputError, match="no stamps to tell whether its label was edited"):
        project.label(line.assign(confidence="0.1234"), by="third")
    assert project.label(line, by="third").decided == 1  # its confidence is that of the answer on record


@pytest.mark.parametrize("name", ["batch", "stamp", "note"])
def test_an_old_exports_input_is_not_taken_for_a_column_that_exports_have_gained(midway, name):
    as_store_1(
        f"UPDATE batches SET columns = json_insert(columns, '$[#]', '{name}')",
        "UPDATE rows SET cells = json_insert(cells, '$[#]', 'wave 1')",
    )
    project, rows = Project("project"), read("before-rule.csv")
    rows.insert(0, name, "wave 1")
    edited = rows[~rows.id.isin(read("queue.csv").id)].query("source == 'model'").id.iloc[0]
    rows.loc[edited, "label"] = "cannot be coded"
    assert project.label(rows, by="third").decided == 1
    assert exported(project)[edited]["note"] == ""
    project.add(rows[rows.id.str.startswith("midway")], batch="midway", replace=True)
    assert set(sheet(project, batch="midway")[f"input_{name}"]) == {"wave 1"}


def test_a_file_with_dates_is_still_known(midway):
    as_store_1(
        "UPDATE batches SET columns = json_insert(columns, '$[#]', 'day')",
        "UPDATE rows SET cells = json_insert(cells, '$[#]', '2020-01-02 00:00:00')",
    )
    project = Project("project")
    rows = sheet(project, batch="midway")[["id", "text", "site"]].assign(day=pd.Timestamp("2020-01-02"))
    assert project.add(rows).batch is None
