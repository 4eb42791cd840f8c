"""Reading in batches and writing tables, with compression and limits."""

import errno
import os
import subprocess
import sys
from datetime import date, datetime
from types import SimpleNamespace

import click
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from support import peak_memory

from taxolearn._cli import main
from taxolearn._cli.flags import example_options, taxonomy_options
from taxolearn._data.schema import Schema
from taxolearn._io.batches import read_batches
from taxolearn._io.writer import write_table
from taxolearn._runtime.errors import InputError

SCHEMA = Schema({"text": "text"})


def texts_of(path, **options):
    return [text for batch in read_batches(path, SCHEMA, size=2, **options) for text in batch.X["text"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text\n1,"a, b"\n2,\n\n3,c'),
        ("a.csv", "text\na, b\n\nc\n"),
        ("a.txt", "a, b\n\nc\n"),
        ("a.jsonl", '{"text": "a, b"}\n{"text": null}\n{"text": "c", "late": 1}\n'),
    ],
)
def test_each_record_gives_a_row(file, name, content):
    assert texts_of(file(name, content)) == ["a, b", "", "c"]


def test_batches_carry_the_input(file):
    (batch,) = read_batches(file("a.csv", "Id,Title\n007,x"), SCHEMA, text=["title"])
    assert (batch.columns, batch.rows, batch.X) == (["Id", "Title"], [["007", "x"]], {"text": ["x"]})
    (empty,) = read_batches(file("b.csv", "id,text\n"), SCHEMA)
    assert (empty.columns, empty.rows) == (["id", "text"], [])


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_memory_does_not_grow_with_the_file(tmp_path, name, monkeypatch):
    monkeypatch.setattr("taxolearn._io.source._EXAMINED", 1000)

    def peak(rows):
        with write_table(tmp_path / name, ["text", "id"]) as write:
            write([["word " * 200, 1]] * rows)

        def read():
            assert sum(len(batch.rows) for batch in read_batches(tmp_path / name, SCHEMA, size=100)) == rows

        return peak_memory(read)

    assert peak(6000) < 1.5 * peak(600)


@pytest.mark.parametrize("name", ["a.csv", "a.tsv.gz", "a.jsonl.xz", "a.parquet", "a.xlsx"])
@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.text("a1é '\"=-@,;|\t\r\n", max_size=6), min_size=1, max_size=5))
def test_written_texts_read_back(tmp_path_factory, name, texts):
    path = tmp_path_factory.getbasetemp() / name
    with write_table(path, ["text", "number"]) as write:
        for text in texts:
            write([[text, 0.5]])
    has_two_readings = "tsv" in name and any("\t" in text for text in texts)
    assert texts_of(path, quoting="double" if has_two_readings else None) == texts


@pytest.mark.parametrize(("protect", "line"), [(True, "'=1+1,-2.5,'-x"), (False, "=1+1,-2.5,-x")])
def test_formulas_on_standard_output(capsys, protect, line):
    with write_table(None, "abc", protect_formulas=protect) as write:
        write([["=1+1", "-2.5", "-x"]])
    assert capsys.readouterr().out == f"a,b,c\n{line}\n"


def test_parquet_types_fit_every_batch(tmp_path):
    with write_table(tmp_path / "a.parquet", "abc") as write:
        write([[None, 1, 1]])
        write([[["x"], 1.5, "two"]])
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {
        "a": [None, ["x"]],
        "b": [1, 1.5],
        "c": ["1", "two"],
    }


def test_a_failure_leaves_the_old_file(file, tmp_path):
    path = file("a.xlsx", "old")
    with pytest.raises(InputError, match="too long"), write_table(path, ["text"]) as write:
        write([["x" * 40_000]])
    with pytest.raises(InputError, match="also an input"), write_table(path, ["text"], inputs=[str(path)]):
        pass
    assert [found.read_text() for found in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "room"), [("a.xlsx", 2000), ("a.xlsx", 8000), ("a.csv", 20)])
def test_a_full_disk_is_an_os_error_and_nothing_else(tmp_path, name, room):
    pytest.importorskip("resource")
    script = f"""
import os, resource
from taxolearn._io.writer import write_table
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
try:
    with write_table({str(tmp_path / name)!r}, ["text"]) as write:
        write([[os.urandom(3400).hex()]])
except OSError as error:
    print(error.errno)
"""
    done = subprocess.run([sys.executable, "-B", "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == (f"{errno.EFBIG}\n", "", [])


def test_flags_arrive_as_keywords():
    @click.command()
    @example_options
    @taxonomy_options
    def command(example_options, taxonomy_options):
        click.echo([example_options, taxonomy_options])

    result = CliRunner().invoke(command, "--header-row 0 --taxonomy-level a --language de")
    assert result.output == "[{'header_row': 0}, {'language': 'de', 'level': ('a',)}]\n"


def test_streaming_a_csv_imports_nothing_heavy(file):
    script = (
        "import sys, taxolearn._io.writer; from taxolearn._io.batches import read_batches;"
        "from taxolearn._data.schema import Schema;"
        "list(read_batches(sys.argv[1], Schema({'text': 'text'})));"
        "print(sorted({'sklearn', 'numba'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, file("a.csv", "text\nx")]).strip() == b"[]"


def test_parquet_keeps_times_and_spells_other_mixtures(tmp_path):
    day, moment = date(2024, 1, 1), datetime(2024, 1, 2, 13, 45)
    with write_table(tmp_path / "a.parquet", "abcd") as write:
        write([[day, day, True, day]])
        write([[moment, 9999, 1.5, None], [day, day, None, day]])
    assert pq.read_table(tmp_path / "a.parquet").to_pydict() == {
        "a": [datetime(2024, 1, 1), moment, datetime(2024, 1, 1)],
        "b": ["2024-01-01", "9999", "2024-01-01"],
        "c": ["True", "1.5", None],
        "d": [day, None, day],
    }


def test_a_workbook_has_dates_and_notes(tmp_path):
    notes = {"Certificate": [["Batch", "=May"], ["Rows", 2]]}
    with write_table(tmp_path / "a.xlsx", ["text", "at"], dates=["at"], sheets=notes) as write:
        write([["2024-01-02", "2024-01-02T13:45:00+00:00"], [date(1850, 3, 4), "soon"]])
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert list(book.active.values)[1:] == [
        ("2024-01-02", datetime(2024, 1, 2, 13, 45)),
        ("1850-03-04", "soon"),
    ]
    assert list(book["Certificate"].values) == [("Batch", "=May"), ("Rows", 2)]
    assert texts_of(tmp_path / "a.xlsx") == ["2024-01-02", "1850-03-04"]


def test_a_target_that_windows_holds_open_is_named_and_the_work_kept(file, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    path = file("a.csv", "old")
    monkeypatch.setattr("taxolearn._runtime.atomic._OPEN_FILES_STAY", True)
    monkeypatch.setattr(type(path), "replace", refuse)
    with pytest.raises(InputError, match="Close it, and rename"), write_table(path, ["text"]):
        pass
    assert sorted(found.read_text() for found in tmp_path.iterdir()) == ["old", "text\n"]
    monkeypatch.setattr(type(path), "open", refuse)
    with pytest.raises(InputError, match="Close it, or"), write_table(path, ["text"]):
        pytest.fail("The work must not start.")


def test_patterns_arrive_whole_on_windows(monkeypatch, capsys):
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("click.core._expand_args", lambda _: pytest.fail("They were expanded."))
    monkeypatch.setattr(sys, "argv", ["taxolearn", "--version"])
    main(standalone_mode=False)
    assert "version" in capsys.readouterr().out


def test_a_null_in_an_arrow_column_is_missing():
    assert SCHEMA.read({"text": pa.array(["a", None])}).texts("text") == ["a", ""]
