"""Parquet files."""

import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from taxolearn import read_examples
from taxolearn._io.opening import open_table


@pytest.mark.parametrize("column", [{"width": [0.5, 2.0]}, {"title": ["rye", "brie"]}])
@pytest.mark.parametrize("name", [None, "key"])
def test_a_stored_index_is_no_input(tmp_path, column, name):
    frame = pd.DataFrame(column | {"label": ["a", "b"]}, pd.Index([7, 3], name=name))
    frame.to_parquet(tmp_path / "rows.parquet", index=True)
    assert read_examples(tmp_path / "rows.parquet").X == read_examples(frame).X == column


def test_lists_of_numbers_are_not_learned_as_words(tmp_path):
    pq.write_table(
        pa.table({"vector": [[0.9, 0.1], [0.2, 0.8]], "label": ["a", "b"]}), tmp_path / "v.parquet"
    )
    for options in ({}, {"features": "vector"}):
        assert read_examples(tmp_path / "v.parquet", **options).schema.named("vector") == ["vector"]


def test_nanoseconds_and_unmarked_texts_need_no_pandas(tmp_path):
    times = pa.array([1_000_000_001], pa.timestamp("ns"))
    columns = {
        "text": [b"rye"],
        "label": ["a"],
        "at": times,
        "log": pa.StructArray.from_arrays([times], ["at"]),
    }
    pq.write_table(pa.table(columns), tmp_path / "rows.parquet")
    code = (
        "import sys, taxolearn; sys.modules['pandas'] = None; print(taxolearn.read_examples(sys.argv[1]).X)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "rows.parquet"], text=True)
    assert printed.strip() == "{'text': ['rye']}"


def test_a_column_of_bytes_is_text_only_if_all_of_it_is(tmp_path):
    keys = [b"ab"] * 3000 + [b"\xff"]
    pq.write_table(pa.table({"text": [b"rye"] * len(keys), "key": keys}), tmp_path / "a.parquet")
    with open_table(tmp_path / "a.parquet", ["text"]) as table:
        assert [cells for _, cells in table.rows] == [["rye", key] for key in keys]
