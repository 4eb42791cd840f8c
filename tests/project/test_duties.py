"""Removing a batch, erasing a row, and backing up."""

import shutil
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from projects import add_work, answers, certificate, code, dump, exported, exported_lines, frame, sheet
from support import run, topic_texts

from taxolearn import Project


def test_removing_the_only_batch_frees_the_columns(project):
    project.add(frame(Town=["north"], Job=["oak"]), text="Town", batch="may")
    project.run()
    project.remove("may")
    project.add(frame(id=["a"], Job=["oak"], Duty=["fells"]), text=["Job", "Duty"], batch="may")
    project.run()
    assert project.row("a").inputs == {"Job": "oak", "Duty": "fells"}


def test_a_removed_batch_leaves_no_model_and_no_answer_behind(trained):
    add_work(trained, "may", 40, noise=0)
    twin = Project(shutil.copytree("project", "twin"))
    trained.add(frame(text=topic_texts(300, noise=0, seed=1)[0], label="g0.0"), batch="wrong")
    trained.run()
    trained.run(model=2)
    assert "300 examples" in str(trained.remove("wrong"))
    assert trained.run().models == twin.run().models == [1]
    assert exported_lines(trained) == exported_lines(twin)
    assert not (trained.folder / "models" / "2.model").exists()


def test_peoples_decisions_are_removed_only_when_asked(certified):
    before = dump(certified)
    assert (
        "It would remove the batch 'may': 1,000 rows"
        in run("project remove project --batch may --dry-run").stdout
    )
    assert "--drop-decisions" in run("project remove project --batch may", 1).stderr
    assert dump(certified) == before
    run("project remove project --batch may --drop-decisions")
    assert [each.name for each in certified.status().batches] == ["examples"]


def traces(folder, *secrets):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [(path.name, x) for path in files for x in secrets if x.encode() in path.read_bytes().lower()]


def test_no_byte_of_an_erased_row_is_left_in_the_folder(certified):
    secrets = "qwzxv", "jjkkq", "vvqqz", "xqxqx", "zqzqz"
    rows = frame(id=["id-qwzxv", "other"], text=["leaf0x0w0 jjkkq", "elm"], Name=["vvqqz", "x"])
    certified.add(rows, batch="june")
    certified.decide("id-qwzxv", "g0.0", by="first", note="xqxqx")
    certified.add(rows := rows.replace("leaf0x0w0 jjkkq", "leaf0x0w0 zqzqz"), replace=True)
    certified.decide("id-qwzxv", "g0.1", by="first")
    certified.decide("id-qwzxv", "g0.2", by="lead")
    certified.run()
    (certified.folder / "project-1.sqlite").write_text("jjkkq")
    before = exported_lines(certified, batch="may")
    with sqlite3.connect(
        certified.folder / "project.sqlite"
    ) as page:  # which keeps the log from being deleted
        page.execute("SELECT 1 FROM rows").fetchall()
        assert {secret for _, secret in traces(certified.folder, *secrets)} == set(secrets)
        assert "Deleted 1 model" in run("project erase project --id id-qwzxv").stdout
        assert not traces(certified.folder, *secrets)
    page.close()
    assert "erased already" in str(certified.erase("id-qwzxv"))
    assert "A row was erased" in certified.history("erased")[0].origin
    assert certified.add(rows.assign(Name="y"), replace=True).left_out == 1
    assert (list(exported(certified, batch="june")), exported_lines(certified, batch="may")) == (
        ["other"],
        before,
    )
    with pytest.raises(ValueError, match="No row has the id 'nobody'"):
        certified.erase("nobody")


def test_erasing_a_drawn_row_keeps_its_evidence(certified):
    before = certificate(certified)
    certified.erase(
        next(id for id, row in exported(certified, batch="may").items() if row["source"] == "person")
    )
    assert certificate(certified) == before


def test_a_backup_is_whole_while_people_decide(auditing, truth):
    with ThreadPoolExecutor(1) as pool:
        deciding = pool.map(lambda id: auditing.decide(id, truth[id], by="first"), list(truth)[:40])
        auditing.backup("safe.zip")
        list(deciding)
    run("project backup project -o safe.zip")
    zipfile.ZipFile("safe.zip").extractall("restored")
    restored = Project("restored")
    assert (exported_lines(restored), restored.status().models) == (exported_lines(auditing), [1])
    restored.decide("may-50", "g0.0", by="first")
    assert answers(restored, "may-50") == [("g0.0", "person")]
    Path("queue.csv").write_text("id,label\n")
    for target, message in (
        ("queue.csv", "not an earlier backup"),
        ("project/safe.zip", "inside the project"),
    ):
        with pytest.raises(ValueError, match=message):
            auditing.backup(target)


@pytest.mark.parametrize(
    ("ids", "later_ids", "erased"), [(None, None, "may#2"), (["006", "007", "008"], [6, 7, 8, 9], "007")]
)
def test_a_corrected_file_does_not_bring_an_erased_row_back(project, ids, later_ids, erased):
    texts = ["oak", "qwzxv", "elm", "ash"]
    project.add(frame(id=ids, text=texts[:3]).dropna(axis=1), batch="may")
    project.erase(erased)
    added = project.add(frame(id=later_ids, text=texts).dropna(axis=1), batch="may", replace=True)
    assert (added.work, added.left_out, added.dropped) == (1, 1, 0)
    assert not traces(project.folder, "qwzxv")


def test_an_erased_row_without_an_id_stays_out_of_a_file_with_other_types(project):
    rows = frame(text=["milk", "milk", "tea"], name=["qwzxv", "b", "c"], age=["30", "31", "32"])
    project.add(rows, batch="may", text="text")
    project.erase("may#1")
    added = project.add(rows.assign(age=[30, 31, 32]), batch="may", replace=True)
    assert (added.left_out, list(exported(project))) == (1, ["may#2", "may#3"])
    assert not traces(project.folder, "qwzxv")


def test_the_first_file_does_not_bring_back_a_row_that_was_erased_after_a_correction(project):
    project.add(rows := frame(text=["qwzxv", "tea", "cake"]), batch="may")
    project.add(sheet(project).replace("tea", "green tea"), replace=True)
    project.erase("may#1")
    with pytest.raises(ValueError, match="row 1: A row with this text was erased"):
        project.add(rows, batch="may", replace=True)


@pytest.mark.parametrize("change", [{"wave": 2}, {"region": "north"}, {"name": ["new", "b"]}])
def test_a_row_that_may_be_the_erased_one_is_neither_added_nor_dropped(project, change):
    rows = frame(text=["milk", "milk"], name=["qwzxv", "b"], wave=1)
    project.add(rows, batch="may", text="text")
    project.erase("may#1")
    with pytest.raises(ValueError, match="A row with this text was erased"):
        project.add(rows.assign(**change), batch="may", replace=True)
    project.add(rows.assign(**change)[1:], batch="may", replace=True)
    assert list(exported(project)) == ["may#2"]


def test_an_erased_row_does_not_take_the_place_of_another_with_its_text(project):
    rows = frame(text=["milk", "milk"], name=["qwzxv", "b"])
    project.add(rows, batch="may", text="text")
    project.erase("may#1")
    project.add(rows.replace("b", "corrected"), batch="may", replace=True)
    assert exported(project)["may#2"]["name"] == "corrected"


def test_the_note_of_a_skip_is_erased_though_another_row_has_the_text(project):
    project.add(frame(id=["a", "b"], text=["oak", "oak"]))
    project.skip("a", by="first", note="qwzxv")
    project.erase("a")
    assert not traces(project.folder, "qwzxv")


def test_a_drawn_row_that_nobody_coded_is_not_said_to_be_coded(auditing, truth):
    auditing.set(precision=0.8)
    auditing.run()
    erased, changed, *others = sheet(auditing, queue=True).query("reason == 'audit'").id
    auditing.erase(erased)
    code(auditing, truth, "audit")
    auditing.undo(auditing.history(changed)[0].trail[0].number, by="first")
    rows = sheet(auditing, batch="may")
    rows.loc[changed, "text"] = "oak"
    auditing.add(rows, replace=True)
    audit = auditing.run(model=1).batches[1].audits[-1]
    assert (audit.state, audit.sample <= len(others)) == ("certified", True)
    assert "Drawn but not coded, and counted as wrong: 1 row." in audit.text
