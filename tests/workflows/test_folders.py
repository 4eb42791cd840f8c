"""Classifying a folder into a folder."""

import errno
from unittest.mock import Mock

import pandas as pd
import pytest
from support import fit, run, topic_texts

from taxolearn._io import writer

TEXTS, LABELS = topic_texts(90, noise=0)


@pytest.fixture
def rows(folder):
    (folder / "rows" / "later").mkdir(parents=True)
    pd.DataFrame({"text": TEXTS[:30]}).to_csv("rows/a.csv.gz", index=False)
    pd.DataFrame({"text": TEXTS[30:60]}).to_parquet("rows/b.parquet")
    pd.DataFrame({"text": TEXTS[60:]}).to_json("rows/later/c.jsonl", orient="records", lines=True)
    fit(TEXTS, LABELS).save("m")
    return folder / "rows"


def written(folder):
    return {path.name: path.stat().st_ino for path in folder.rglob("*.*") if "_finished" not in path.parts}


def test_each_file_gets_one_of_its_own_format(rows, folder):
    run("predict m rows -o out")
    run("predict m rows -o all.csv")
    parts = (
        pd.read_csv("out/a.csv.gz"),
        pd.read_parquet("out/b.parquet"),
        pd.read_json("out/later/c.jsonl", lines=True),
    )
    assert pd.concat(parts).predicted.tolist() == pd.read_csv("all.csv").predicted.tolist() == LABELS
    assert (folder / "out" / "_SUCCESS").exists()
    assert '"rows": 90' in run("evaluate m out --label predicted --json").stdout


def test_it_resumes_with_what_failed_changed_or_is_missing(rows, folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(writer, "_json_lines_writer", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
        assert "c.jsonl: No space" in run("predict m rows -o out", status=1).stderr
    first = written(folder / "out")
    assert set(first) == {"a.csv.gz", "b.parquet"}
    assert not (folder / "out" / "_SUCCESS").exists()
    assert "2 of the 3 files are finished already" in run("predict m rows -o out").stderr
    assert first.items() < written(folder / "out").items()
    pd.DataFrame({"text": TEXTS[:2]}).to_parquet("rows/b.parquet")
    (folder / "out" / "a.csv.gz").unlink()
    assert "1 of the 3" in run("predict m rows -o out").stderr
    assert (len(pd.read_csv("out/a.csv.gz")), len(pd.read_parquet("out/b.parquet"))) == (30, 2)


def test_nothing_is_mixed_or_overwritten(rows, folder):
    run("predict m rows -o out")
    before = written(folder)
    assert "other flags" in run("predict m rows -o out -k 2", status=1).stderr
    assert "overlaps the input" in run("predict m rows -o rows/out", status=1).stderr
    assert "overlaps the input" in run("predict m 'rows/*.parquet' -o rows", status=1).stderr
    assert "other files in it" in run("predict m 'rows/*.parquet' -o rows/later", status=1).stderr
    fit(TEXTS[1:], LABELS[1:]).save("m")
    assert "another model" in run("predict m rows -o out", status=1).stderr
    assert written(folder) == before
    (rows / "z.csv").write_text("text,more\nx,1\n")
    assert "z.csv: Its columns are not those" in run("predict m rows -o new", status=1).stderr
    assert not (folder / "new").exists()
