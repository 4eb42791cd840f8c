"""Reading a folder or pattern of files as one."""

import gzip

import polars as pl
import pytest

from taxolearn import read_examples
from taxolearn._data.schema import TEXT, Schema
from taxolearn._io.batches import read_batches
from taxolearn._runtime.atomic import check_output
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.taxonomy import Taxonomy


@pytest.fixture
def parts(tmp_path, file):
    file("part-2.csv", "text,label\nrye,bread\noat,bread\n")
    file("part-10.csv.gz", gzip.compress(b"Label;Text\ncheese;brie\n"))
    file("part-11.jsonl", '{"label": "tools", "text": "saw"}\n')
    (tmp_path / "rest").mkdir()
    pl.DataFrame({"text": ["awl"], "label": ["tools"]}).write_parquet(tmp_path / "rest" / "a.parquet")
    for bystander in ("_SUCCESS", ".part-2.csv.crc", "README.txt", "m.model"):
        file(bystander, "no rows")
    file("part-3.csv", "")
    return tmp_path


def test_a_folder_reads_like_one_file(parts):
    examples = read_examples(parts)
    assert examples.X == {"text": ["rye", "oat", "brie", "saw", "awl"]}
    assert examples.y == ["bread", "bread", "cheese", "tools", "tools"]
    assert (examples.lines, examples.files[2]) == ([2, 3, 2, 1, 1], str(parts / "part-10.csv.gz"))
    assert "4 files" in examples.summary


def test_a_pattern_takes_only_its_files(parts):
    assert read_examples(parts / "part-1*").y == ["cheese", "tools"]
    with pytest.raises(InputError, match="gives no file"):
        read_examples(parts / "*.xlsx")


def test_a_name_with_brackets_is_no_pattern(file):
    assert read_examples(file("rows[1].csv", "text,label\na,b")).y == ["b"]


def test_no_batch_comes_from_two_files(parts):
    batches = list(read_batches(parts, Schema({"text": TEXT})))
    assert [list(batch.X["text"]) for batch in batches] == [["rye", "oat"], ["brie"], ["saw"], ["awl"]]
    assert (batches[1].rows, batches[1].lines) == ([["brie", "cheese"]], [2])
    assert batches[1].file == str(parts / "part-10.csv.gz")


def test_other_columns_are_named_before_any_row(parts, file):
    file("z.csv", "text,code\nfig,fruit\n")
    with pytest.raises(InputError, match=r"z\.csv: .*part-2\.csv: it lacks 'label' and adds 'code'"):
        next(read_batches(parts, Schema({"text": TEXT})))


def test_a_fault_is_placed_in_its_own_file(parts):
    with pytest.raises(InputError, match=r"part-10\.csv\.gz, 1 row \(line 2\).*'cheese'"):
        read_examples(parts, taxonomy=Taxonomy({"bread": [], "tools": []}))


def test_matrices_join_at_the_widest(file, tmp_path):
    file("a.svm", "1 0:1\n")
    file("b.svm", "2 2:5\n")
    assert read_examples(tmp_path).X.toarray().tolist() == [[1, 0, 0], [0, 0, 5]]
    file("c.csv", "text,label\na,b")
    with pytest.raises(InputError, match=r"c\.csv: It is another kind"):
        read_examples(tmp_path)


@pytest.mark.parametrize("pattern", ["", "*.csv"])
def test_no_partition_is_written_over(parts, pattern):
    with pytest.raises(InputError, match="also an input"):
        check_output(parts / "part-2.csv", [parts / pattern])
