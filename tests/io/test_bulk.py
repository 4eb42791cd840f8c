"""Reading and writing in Arrow's buffers, against the csv module row by row."""

import random
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from taxolearn import read_examples
from taxolearn._data.schema import Schema
from taxolearn._data.texts import Coded, Texts
from taxolearn._io.batches import read_batches
from taxolearn._io.formats import bulk_csv
from taxolearn._io.source import Source
from taxolearn._io.writer import write_table
from taxolearn._runtime.errors import InputError

SCHEMA = Schema({"text": "text"})
CELLS = [
    "rye",
    "",
    " ",
    "\u2003",
    "e\u0301",
    "大豆",
    "'=1",
    "'x",
    "-5",
    'a"b',
    "text",
    "label",
    "\ufeffx",
    "=A1",
]
QUOTED = ['""', '"a,b;c\td"', '"a""b"', '"two\nlines"', '"two\r\nlines"', '"\'+1"']
ODD = ['"cr\ralone"', "nul\0", '"open', '"a"b', "a,b;c\td", "\n", "\r", "```"]


def random_file(rng):
    """Return a small table in a random dialect, with awkward cells and perhaps faulty ones."""
    delimiter, width, ending = rng.choice(",;\t"), rng.randint(1, 3), rng.choice(["\n", "\r\n"])
    header, odd_share = ["text", "label", "id"][:width], rng.choice([0, 0.01, 0.05])
    lines = [*rng.choice([[], ["A title"], [f"sep={delimiter}"]]), delimiter.join(header)]
    for _ in range(rng.randint(0, 60)):
        cells = [rng.choice(ODD if rng.random() < odd_share else CELLS + QUOTED) for _ in header]
        lines.append(delimiter.join(rng.choice([cells] * 20 + [header, cells[:1]])))
    return ending.join(lines) + rng.choice([ending, ""])


def outcome(read, path):
    """Return what `read` gives for a file, or the message with which it refuses it."""
    try:
        return read(path)
    except InputError as error:
        return str(error)


def as_batches(path):
    return [(each.rows, each.lines, list(each.X["text"])) for each in read_batches(path, SCHEMA, size=7)]


def as_examples(path):
    found = read_examples(path, text="text")
    return found.X, found.y, found.lines, found.summary, found._shifts


@pytest.mark.parametrize("read", [as_batches, as_examples])
def test_bulk_reading_gives_the_same_rows_lines_and_messages(file, monkeypatch, read):
    rng, parsed, parse = random.Random(0), [], bulk_csv.RegularRecords.parse
    monkeypatch.setattr(bulk_csv.RegularRecords, "parse", lambda *a: parsed.append(a) or parse(*a))
    monkeypatch.setattr(bulk_csv, "LEAST_BYTES", 1)
    monkeypatch.setattr("taxolearn._io.formats.delimited._IRREGULAR_ROWS", 1)
    for _ in range(150):
        path = file("rows.csv", content := random_file(rng))
        expected = outcome(read, path)
        with monkeypatch.context() as patch:
            patch.setattr(Source, "is_large", True)
            patch.setattr("taxolearn._io.source._CHUNK_CHARACTERS", rng.choice([10, 100, 10_000]))
            assert outcome(read, path) == expected, content
    assert len(parsed) > 300


def test_a_fault_deep_in_a_large_file_names_its_line(file, monkeypatch):
    rows = b'text,id\n"two\nlines",0\n' + b"a regular row,1\n" * 40_000
    assert "line 40004: It has 3 cells" in outcome(as_examples_of_ids, file("a.csv", rows + b"a,b,c\n"))
    monkeypatch.setattr("taxolearn._io.source._EXAMINED", 1000)
    assert "line 40004: This is not utf-8" in outcome(as_examples_of_ids, file("b.csv", rows + b"\xff,1\n"))
    monkeypatch.setattr("taxolearn._io.source.MAX_LINE", 300_000)
    long = rows + b"x" * 300_000 + b",1\n"
    assert "line 40004: It is longer than" in outcome(as_examples_of_ids, file("c.csv", long))


def as_examples_of_ids(path):
    return read_examples(path, label="id")


def test_parquet_texts_that_are_not_utf8_are_refused_by_their_byte(tmp_path):
    texts = pa.array([b"rye", b"caf\xe9 owner"]).view(pa.string())
    parquet.write_table(pa.table({"text": texts}), tmp_path / "a.parquet")
    assert "can't decode byte 0xe9" in outcome(as_batches, tmp_path / "a.parquet")


def test_value_labels_hold_for_texts_read_in_bulk(tmp_path):
    with write_table(tmp_path / "a.sav", ["text", "label"], value_labels={"text": {"n": "nurse"}}) as write:
        write([["n", "care"]])
    parquet.write_table(pa.table({"text": ["n"], "label": ["care"]}), tmp_path / "b.parquet")
    assert read_examples(tmp_path / "*").X == {"text": ["nurse", "nurse"]}


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("header", ["text,label", '"text","label"'])
def test_a_repeated_header_with_a_byte_order_mark_is_no_row(file, monkeypatch, header, is_large):
    monkeypatch.setattr(Source, "is_large", is_large)
    monkeypatch.setattr(bulk_csv, "LEAST_BYTES", 1)
    part = f"\ufeff{header}\n" + "rye,crops\n" * 70
    assert read_examples(file("joined.csv", part + part)).y == ["crops"] * 140


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.parquet", "a.jsonl"])
@pytest.mark.parametrize("protect", [True, False])
def test_bulk_writing_gives_the_same_bytes(tmp_path, name, protect):
    rng = np.random.default_rng(0)
    texts = rng.choice([*CELLS, *QUOTED, *ODD, "\t=1", "''@x"], 200).tolist()
    names, numbers = [None, "a,b", "=x", 7], [0.5, 0.0001, 1.0]
    coded = [Coded(values, rng.integers(len(values), size=200)) for values in (names, numbers)]
    columns = [Texts.of(texts), *coded, [[1, 2]] * 200]
    with write_table(tmp_path / name, "abcd", protect_formulas=protect) as write:
        write.columns([cells[:90] for cells in columns])
        write.columns([cells[90:] for cells in columns])
    in_bulk = (tmp_path / name).read_bytes()
    with write_table(tmp_path / name, "abcd", protect_formulas=protect) as write:
        rows = list(zip(*columns, strict=True))
        write(rows[:90])
        write(rows[90:])
    assert in_bulk == (tmp_path / name).read_bytes()


def test_only_a_large_file_waits_for_pyarrow_and_none_for_pandas(file):
    code = """
import sys
from taxolearn._data.schema import Schema
from taxolearn._io.batches import read_batches
from taxolearn._io.writer import write_table
for name in sys.argv[1:]:
    with write_table(name + ".csv", "ab") as write:
        for batch in read_batches(name, Schema({"text": "text"})):
            write.columns(batch.block.columns)
    print(*sorted({"pyarrow", "pandas"} & set(sys.modules)), end=";")
"""
    paths = [file(f"{rows}.csv", "text,id\n" + '"a, b",1\n' * rows) for rows in (100, 100_000)]
    printed = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, text=True, check=True)
    assert printed.stdout == ";pyarrow;"
    assert paths[1].with_suffix(".csv.csv").read_text() == "a,b\n" + '"a, b",1\n' * 100_000
