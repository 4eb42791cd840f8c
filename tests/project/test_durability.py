"""A process that is killed, and a disk that is full."""

import gzip
import os
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest
from projects import add_work, answers, dump, exported_lines, frame, taught

from taxolearn import Project

CALLS = {
    "add": "add('june.csv')",
    "label": "label('labels.csv', by='second')",
    "run": "run()",
    "remove": "remove('wrong')",
    "erase": "erase('wrong#1')",
    "migrate": "status()",
}

# Kills a fork of itself just before the first commit that saves something, just after it, and so on.
KILLER = f"""
import os, shutil, signal, sqlite3, sys
from itertools import count
from taxolearn import Project

def connect(*arguments, real=sqlite3.connect, **options):
    def watch(statement):
        global left, has_saved
        is_saving = statement == "COMMIT" and db.total_changes > changes[0]
        if (is_saving or has_saved) and (left := left - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        has_saved = is_saving or statement == "VACUUM"
        if statement.startswith("BEGIN"):
            changes[0] = db.total_changes if "IMMEDIATE" in statement else float("inf")
    db, changes = real(*arguments, **options), [0]
    db.set_trace_callback(watch)
    return db

Project(shutil.copytree("project", "warm")).run(redo="may")
sqlite3.connect, has_saved = connect, False
for name, call in {CALLS}.items():
    for left in count(1):
        folder = shutil.copytree("old" if name == "migrate" else "project", f"{{name}}-{{left:02}}")
        if os.fork() == 0:
            eval(f"Project(folder).{{call}}")
            os._exit(0)
        if (status := os.wait()[1]) == 0:
            break
        assert status == signal.SIGKILL, status
"""


@pytest.fixture
def project(folder):
    project = taught("project", n_rows=100)
    project.add(frame(text=["qwzxv", "elm"], label="g0.0"), batch="wrong")
    project.run()
    truth = add_work(project, "may", 30)
    project.decide("may-0", "g3.3", by="first")
    frame(id=list(truth)[1:], label=list(truth.values())[1:], note="x" * 500).to_csv(
        "labels.csv", index=False
    )
    frame(text=[f"text {number}" for number in range(400)]).to_csv("june.csv", index=False)
    Path("old").mkdir()
    stored = Path(__file__).with_name("version-1") / "project.sqlite.gz"
    Path("old/project.sqlite").write_bytes(gzip.decompress(stored.read_bytes()))
    return project


def give(name, project):
    """Give a command. A batch can be removed only once."""
    if name != "remove" or "wrong" in [each.name for each in project.status().batches]:
        eval(f"project.{CALLS[name]}")


def answered(project):
    return [{**line, "stamp": ""} for line in exported_lines(project)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="It forks.")
def test_a_killed_command_loses_nothing_and_can_be_given_again(project, folder):
    subprocess.run([sys.executable, "-c", KILLER], check=True)
    for name in CALLS:
        *killed, whole = map(Project, sorted(folder.glob(f"{name}-*")))
        assert killed
        for each in killed:
            with each._store.reading() as db:
                assert db.value("PRAGMA integrity_check") == "ok"
            assert name == "migrate" or answers(each, "may-0") == [("g3.3", "person")]
            give(name, each)
            assert answered(each) == answered(whole)
            if name == "erase":
                assert not any(b"qwzxv" in x.read_bytes() for x in each.folder.rglob("*") if x.is_file())


@pytest.mark.skipif(sys.platform != "linux", reason="It limits the size of files.")
@pytest.mark.parametrize("name", CALLS)
def test_a_full_disk_gets_a_message_and_loses_nothing(project, name):
    """No file may grow past a limit, which stops the command at one point after another."""
    import resource

    start = Path("old" if name == "migrate" else "project")
    give(name, whole := Project(shutil.copytree(start, "whole")))
    limits, failures = resource.getrlimit(resource.RLIMIT_FSIZE), 0
    for size in (0, 33_000, 60_000, 150_000):
        folder = shutil.copytree(start, f"disk-{size}")
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            give(name, Project(folder))
        except OSError:  # which the command line shows as a message
            failures += 1
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert name == "migrate" or answers(Project(folder), "may-0") == [("g3.3", "person")]
        give(name, Project(folder))
        assert answered(Project(folder)) == answered(whole)
    assert failures >= 2


def test_a_database_that_cannot_grow_says_so(project, monkeypatch):
    def connect(*arguments, real=sqlite3.connect, **options):
        db = real(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")
        return db

    before = dump(project)
    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", connect)
        with pytest.raises(OSError, match=r"disk is full\. Nothing saved earlier is lost"):
            project.add("june.csv")
    assert dump(project) == before
