"""Words in any script, and SQLite and the system as they are."""

import logging
import os
import re
import sqlite3
import threading
from contextlib import closing

import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from projects import TAXONOMY, frame

from taxolearn import Project
from taxolearn._model.patterns import Pattern, check_pattern
from taxolearn._model.rules import phrase_words
from taxolearn._project.store import database

PIECES = ["a", "é", "٣", " ", "-", r"\w", r"\W", r"\d+", r"\s*", ".", ".*", "[^a-]", r"[\w-]{2}", "(é|a )"]


def test_marks_stay_in_their_words():
    assert phrase_words("माली, பால் C++ 软件") == ["माली", "பால்", "c++", "软", "件"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from(["", r"\b"])), min_size=1, max_size=3),
    st.sampled_from(["", "^", r"\b"]),
    st.lists(st.text("aé٣ -\xa0", max_size=5), min_size=8, max_size=8),
)
def test_patterns_fit_as_pythons_do(pieces, start, texts):
    pattern = start + "".join(piece + boundary for piece, boundary in pieces)
    assert list(map(Pattern(pattern).fits, texts)) == [bool(re.search(pattern, text)) for text in texts]


def test_word_boundaries_know_accents():
    assert (Pattern(r"\bcafé\b").fits("café owner"), Pattern(r"\bgar\b").fits("garçon")) == (True, False)
    for pattern in (r"gar\B", r"[^\W\d]"):
        with pytest.raises(ValueError, match="only ASCII"):
            check_pattern(pattern)


def test_numbered_parameters_become_plain_ones():
    assert database._unnumbered("SELECT ?2, '?1', ?, ?1") == ("SELECT ?, '?1', ?, ?", [1, 2, 0])


def test_an_old_sqlite_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 32, 0))
    with pytest.raises(ValueError, match=r"needs SQLite 3\.35"):
        database._check_sqlite.__wrapped__()


@pytest.mark.parametrize("other", ["command", "program"])
def test_a_writer_waits_its_turn_and_says_so(project, monkeypatch, caplog, other):
    monkeypatch.setattr(database, "_QUIET_WAIT", 0)
    caplog.set_level(logging.INFO, "taxolearn")
    path, adding = (
        project.folder / "project.sqlite",
        threading.Thread(target=project.add, args=[frame(text=["a"])]),
    )
    with database.connection(path) as db, db.only_writer() if other == "command" else closing(db):
        if other == "program":
            db.execute("BEGIN IMMEDIATE")
        adding.start()
        for _ in range(100):
            adding.join(0.05)
            if "Waiting for another" in caplog.text:
                break
        assert (adding.is_alive(), "Waiting for another" in caplog.text) == (True, True)
    adding.join()
    assert len(project.status().batches) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.usefixtures("folder")
def test_a_group_can_share_a_project():
    before = os.umask(0o002)
    try:
        project = Project.create("shared", TAXONOMY)
        project.add(frame(text=["a"]))
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in project.folder.glob("*.*")} == {0o664}


def test_without_a_login_it_asks_for_a_name(project, monkeypatch):
    monkeypatch.setattr("getpass.getuser", lambda: {}["uid"])
    with pytest.raises(ValueError, match="--by"):
        project.label(frame(id=["a"], label=["g0.0"]))


@pytest.mark.parametrize("name", ["out.sav", "out.dta"])
def test_an_export_for_spss_or_stata_names_its_codes_and_comes_back_unchanged(project, name):
    project.add(frame(text=["a", "b", "c"], label=["g0.1", "g2.3", None]))
    project.export(name)
    read = pyreadstat.read_sav if name == "out.sav" else pyreadstat.read_dta
    assert read(name, apply_value_formats=True)[0]["label"][1].endswith("Kind 2.3")
    assert project.label(name, by="lead").decided == 0
