"""What keeps a mistake, a race or a stale card from costing people's work."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from projects import answers, dump, frame, sheet
from support import write

from taxolearn import Project, Taxonomy
from taxolearn._project.exchange import adding, label_file
from taxolearn._project.store import database
from taxolearn._runtime.errors import InputError


def flat(codes):
    return Taxonomy(dict.fromkeys(codes, ()))


@pytest.fixture
def project(folder):
    """Three open rows, and no model."""
    project = Project.create("project", flat("ABC"), double_code=0)
    project.add(frame(id=list("abc"), text=["oak", "elm", "ash"]), batch="may")
    project.run()
    return project


def refused(project, message, call, *arguments, **options):
    """Check that a call is refused, and changes nothing."""
    before = dump(project)
    with pytest.raises(InputError, match=message):
        call(*arguments, **options)
    assert dump(project) == before


def after(monkeypatch, owner, name, act):
    """Let something else happen to the project, each time that a function has returned."""
    real = getattr(owner, name)

    def interrupted(*arguments, **options):
        result = real(*arguments, **options)
        act()
        return result

    monkeypatch.setattr(owner, name, interrupted)


def test_a_decision_needs_its_own_rows_stamp_and_a_known_taxonomy(project):
    other = project.row("b").stamp
    for stamp in (other, "no stamp"):
        refused(project, "not as it was shown", project.decide, "a", "A", by="first", stamp=stamp)
    refused(project, "no taxonomy 2", project.decide, "a", "A", by="first", taxonomy=2)


def test_a_code_that_was_dropped_while_a_card_or_a_file_was_out_is_refused(project):
    card, queue = project.row("a"), sheet(project, queue=True)
    project.revise(flat("AB"))
    refused(project, "lacks that code", project.decide, "a", "C", by="first", stamp=card.stamp)
    refused(project, "no longer has 'C'", project.label, queue.assign(label="C"), by="first")


def test_a_repeated_request_or_undo_counts_once(project):
    number = project.decide("a", "A", by="first", request="key")
    project.undo("key", by="first")
    before = dump(project)
    assert project.decide("a", "A", by="first", request="key") == number
    project.undo(number, by="first")
    assert (dump(project), answers(project, "a")) == (before, [("", "")])


def test_a_decision_that_was_corrected_is_not_undone_but_one_that_was_crossed_is(project):
    corrected = project.decide("a", "A", by="first")
    project.decide("a", "B", by="lead")
    refused(project, "A later decision", project.undo, corrected, by="first")

    stamp = project.row("b").stamp
    crossed = project.decide("b", "A", by="first", stamp=stamp)
    project.decide("b", "B", by="second", stamp=stamp)
    assert answers(project, "b") == [("", "")]
    project.undo(crossed, by="first")
    assert answers(project, "b") == [("B", "person")]


@pytest.mark.parametrize("is_number_given_again", [True, False])
def test_a_card_from_before_a_restore_does_not_overrule_what_it_never_showed(project, is_number_given_again):
    shutil.copytree(project.folder, "restored")
    project.decide("b", "C", by="first")
    project.decide("a", "C", by="first")
    stamp = project.row("a").stamp  # it has seen decision 2
    restored = Project("restored")
    restored.decide("a", "A", by="second")
    if is_number_given_again:
        restored.decide("c", "C", by="second")
    restored.decide("a", "B", by="lead", stamp=stamp)
    assert restored.row("a").reason == "adjudicate"


def test_a_card_still_corrects_after_the_last_decision_that_it_saw_was_removed(project):
    project.decide("a", "A", by="first")
    project.add(frame(text=["oak"], label=["A"]), batch="index")
    stamp = project.row("a").stamp
    project.remove("index")
    project.decide("a", "B", by="lead", stamp=stamp)
    assert answers(project, "a") == [("B", "person")]


def test_a_card_in_hand_tells_which_batch_an_id_is_in(project):
    project.add(frame(id=["a"], text=["yew"]), batch="june")
    refused(project, "stands in the batches", project.decide, "a", "A", by="first")
    project.row("a", batch="june", by=" first")
    assert project.was_handed("a", by="first ")
    project.skip("a", by="first ")
    project.decide("a", "A", by="first")
    assert [sheet(project, batch=name).label["a"] for name in ("may", "june")] == ["", "A"]


def test_a_skipped_row_comes_back(project):
    def handed():
        return {card.id for card in project.next_rows("first", 3)}

    for id in "ab":
        project.skip(id, by="first")
    assert handed() == {"c"}
    project.unskip("a", by="first")
    assert handed() == {"a", "c"}
    project.unskip(by="first")
    assert handed() == {"a", "b", "c"}


def test_two_coders_records_and_agreement_count_their_dispute(project):
    queue = sheet(project, queue=True).sort_index()
    project.label(queue.assign(label=list("ABC")), by="first")
    outcome = project.label(queue.assign(label=list("ACC"), note="checked"), by="second")
    assert "On 1 row someone else has decided otherwise" in str(outcome)
    (pair,) = project.agreement()
    assert (pair.first, pair.second, pair.texts, pair.agree) == ("first", "second", 3, 2)
    assert [(each.rows, each.checked, each.disputed) for each in project.coders()] == [(3, 2, 1)] * 2


def test_a_changed_stamp_is_refused(project):
    queue = sheet(project, queue=True).assign(label="A")
    queue.loc["a", "stamp"] = "lost"
    refused(project, "stamp has been changed", project.label, queue, by="first")


def test_a_note_without_a_label_is_not_dropped_in_silence(project, caplog):
    queue = sheet(project, queue=True)
    queue.loc["a", "note"] = "ask the lead"
    assert project.label(queue, by="first").decided == 0
    assert "A note is kept only with a new label" in caplog.text


def test_a_lines_text_tells_which_batch_its_id_is_in(project):
    project.add(frame(id=["a"], text=["yew"]), batch="june")
    project.label(frame(id=["a"], text=["yew"], label=["B"]), by="first")
    assert [sheet(project, batch=name).label["a"] for name in ("may", "june")] == ["", "B"]


def test_an_export_without_stamps_corrects_only_the_decision_that_it_showed(project):
    project.decide("a", "A", by="first")
    rows = sheet(project).drop(columns="stamp")
    project.decide("b", "A", by="first")
    rows.loc[["a", "b"], "label"] = "B"
    outcome = project.label(rows, by="second")
    assert (outcome.corrected, outcome.disputed) == (1, 1)
    assert answers(project, "a", "b") == [("B", "person"), ("", "")]


def test_one_column_of_an_export_marks_a_file_of_labels_but_not_a_file_of_rows(project):
    project.rules(frame(phrase=["oak"], label=["A"]))
    project.run()
    trimmed = sheet(project)[["id", "label", "label_name"]]
    assert (trimmed.label["a"], project.label(trimmed, by="first").decided) == ("A", 0)
    rows = frame(id=["a"], text=["yew"], label=["B"], confidence=["high"])
    assert not project.preview(rows).is_export
    assert project.preview(sheet(project)).is_export


def test_labels_are_not_recorded_on_a_text_that_was_replaced_while_they_were_read(project, monkeypatch):
    corrected = frame(id=list("abc"), text=["yew", "elm", "ash"])
    after(
        monkeypatch, label_file.LabelFile, "check", lambda: project.add(corrected, batch="may", replace=True)
    )
    with pytest.raises(InputError, match="changed while the file was read"):
        project.label(frame(id=["b", "a"], label="A"), by="first")
    assert project.status().decisions == 0


def test_examples_are_not_added_under_a_taxonomy_that_was_revised_while_they_were_read(project, monkeypatch):
    swap = frame(old=list("AB"), new=list("BA"))
    after(monkeypatch, adding.RowFile, "upload", lambda: project.revise(flat("ABCD"), crosswalk=swap))
    with pytest.raises(InputError, match="changed while the file was read"):
        project.add(frame(text=["yew"], label=["A"]))
    assert project.status().decisions == 0


def test_a_replacement_never_guesses_its_batch(project):
    project.add(frame(id=["x"], text=["yew"]), batch="june")
    unlike = frame(id=["p"], text=["fig"])
    refused(project, "like no batch", project.add, unlike, replace=True)
    refused(project, "No batch is called 'july'", project.add, unlike, batch="july", replace=True)
    refused(project, "several batches", project.add, sheet(project), replace=True)
    refused(project, "ids are not those", project.add, frame(text=["fig"]), batch="may", replace=True)


def test_a_weight_with_two_readings_is_refused_and_a_wrong_reading_can_be_replaced(project):
    write("june.csv", id=["x", "y"], text=["yew", "fig"], label=["A", "B"], weight=["1,000", "3"])
    refused(project, "two readings", project.add, "june.csv", weight="weight")

    def share_of_a():
        return next(each.share for each in project.shares("june") if each.label == "A")

    project.add("june.csv", weight="weight", decimal=".")
    assert share_of_a() == pytest.approx(1000 / 1003)
    project.add("june.csv", decimal=",", replace=True)
    assert share_of_a() == pytest.approx(1 / 4)
    assert project.add("june.csv", decimal=",", replace=True).batch is None


def test_nothing_is_revised_or_removed_during_a_run(project):
    with Project(project.folder)._store.exclusive():
        refused(project, "being run or changed", project.run)
        refused(project, "being run or changed", project.remove, "may")
        refused(project, "being run or changed", project.revise, flat("ABCD"))
        project.decide("a", "A", by="first")
    assert answers(project, "a") == [("A", "person")]


def test_an_erasure_that_a_reader_holds_up_says_so_and_is_finished_later(project, monkeypatch):
    monkeypatch.setattr(database, "_PATIENCE", 0)
    project.add(frame(id=["x"], text=["quince"]), batch="june")

    def is_on_disk():
        return any(b"quince" in path.read_bytes() for path in project.folder.glob("project.sqlite*"))

    with closing(sqlite3.connect(project.folder / "project.sqlite", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM rows").fetchall()
        with pytest.raises(OSError, match="erasure is not finished"):
            project.erase("x")
    project.erase("x")
    assert not is_on_disk()


def test_another_programs_database_is_not_taken_for_a_project(folder):
    with closing(sqlite3.connect("project.sqlite")) as other:
        other.execute("CREATE TABLE theirs (value)")
    before = Path("project.sqlite").read_bytes()
    with pytest.raises(InputError, match="not a project's database"):
        Project(folder)
    assert Path("project.sqlite").read_bytes() == before
