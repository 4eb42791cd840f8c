"""The streaming reader, which must agree with `read_examples`, and the reader of single cells."""

from collections import namedtuple
from dataclasses import fields

import pandas as pd
import pytest
from support import peak_memory

from taxolearn import Taxonomy, read_examples
from taxolearn._data import options
from taxolearn._io.labelled_rows import LabelledRows
from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.opening import open_table
from taxolearn._runtime.errors import InputError

NAMES = {"01": "Farms", "0111": "Barley", "0141": "Goats", "14": "Clothing", "141": "Coats", "1411": "Capes"}
TRADES = Taxonomy.from_codes([*NAMES, "9", "4.1", "4.10", "4.11"], names=NAMES)


LabelledRow = namedtuple("LabelledRow", "line cells inputs labels note")


def one_by_one(blocks):
    """Yield the rows of labelled blocks singly."""
    for rows, inputs, verdicts in blocks:
        for (line, cells), verdict, *own in zip(rows, verdicts, *inputs, strict=True):
            yield LabelledRow(line, cells, own, *verdict)


def streamed(data, headings=("text",), **keywords):
    """Return a file's rows as `LabelledRows` reads them against TRADES."""
    with open_table(data, headings) as table:
        return list(one_by_one(LabelledRows(table, TRADES, **keywords)))


@pytest.mark.parametrize(
    ("rows", "label", "expected"),
    [
        ("text,label\na,1411;0111\nb,14", None, [("0111", "1411"), ("14",)]),
        ("text,top,sub\na,Farms,Goats\nb,14,141", ["top", "sub"], [("0141",), ("141",)]),
        ("text,label\na,Farms > Goats\nb,capes", None, [("0141",), ("1411",)]),
        ("text,code1,code2\na,0111,1411\nb,14,", "code*", [("0111", "1411"), ("14",)]),
        ("text,label\na,111\nb,141\nc,1411", None, [("0111",), ("0141",), ("1411",)]),
        ("text,label\na,0111\nb,141", None, [("0111",), ("141",)]),
    ],
)
def test_labels_are_read_as_for_training(file, rows, label, expected):
    path = file("a.csv", rows)
    assert [row.labels for row in streamed(path, label=label)] == expected
    y = read_examples(path, taxonomy=TRADES, label=label).y
    assert [(row,) if isinstance(row, str) else tuple(sorted(row)) for row in y] == expected


def test_blanks_refusals_skips_and_a_machines_answers(file):
    path = file("a.csv", "text,label,by\na,,\nb,Cannot be coded: vague,\nc,***,\nd,gone,model\ne,14,\n")
    with pytest.raises(InputError, match=r"line 4, 5.*--unknown-labels skip"):
        streamed(path)
    with open_table(path, ["text"]) as table:
        rows = LabelledRows(
            table, TRADES, unknown_labels="skip", is_unlabelled=lambda cells: cells[2] == "model"
        )
        assert [(row.line, row.inputs, row.labels, row.note) for row in one_by_one(rows)] == [
            (2, ["a"], None, ""),
            (3, ["b"], (), "vague"),
            (5, ["d"], None, ""),
            (6, ["e"], ("14",), ""),
        ]
    assert rows.left_out == 1


@pytest.mark.parametrize("second", ["1411", "722511"])
def test_two_label_columns_that_are_not_levels_stop(file, second):
    with pytest.raises(InputError, match="Give --label one of them"):
        streamed(file("a.csv", f"text,soc,naics\na,0111,{second}\n"), label=["soc", "naics"])


def test_a_row_that_looks_like_the_header_is_a_row(file):
    rows = streamed(file("a.csv", "Job\nnurse\nJob\n"), ["Job"])
    assert [row.inputs for row in rows] == [["nurse"], ["Job"]]
    rows = streamed(file("a.csv", "Job,Second job\nnurse,\njob,job\n"), ["Job"], text="Job")
    assert [row.inputs for row in rows] == [["nurse"], ["job"]]


def test_only_examples_may_lack_an_input(file):
    kinds = {"title": "text", "duties": "text"}
    (row,) = streamed(file("a.csv", "Entry,label\ngoatherd,0141\n"), kinds=kinds, text="Entry")
    assert row.inputs == ["goatherd", ""]
    with pytest.raises(InputError, match=r"line 3.*lacks 'duties'"):
        streamed(file("a.csv", "title,label\ngoatherd,0141\ntailor,\n"), kinds=kinds)


def test_a_sign_is_never_dropped(file):
    with pytest.raises(InputError, match="Not in the taxonomy: '-9'"):
        streamed(file("a.csv", "text,label\na,14\nb,-9\n"))


def test_numbers_are_in_doubt_unless_the_column_settles_them():
    def labels(*codes):
        return [row.labels for row in streamed(pd.DataFrame({"text": "a", "label": codes}))]

    assert labels(4.11, 4.1) == [("4.11",), ("4.10",)]
    with pytest.raises(InputError, match="'141' could be '0141', '141'"):
        labels(14, 141, 1411)


def test_an_index_names_the_flag_that_fills_it_down(file):
    path = file("a.csv", "text,label\na,0111\nb,\nc,0141\nd,\ne,\nf,1411\ng,\n")
    for read in (streamed, read_examples):
        with pytest.raises(InputError, match="--fill-down label"):
            read(path)
    assert read_examples(path, fill_down="label").y == ["0111"] * 2 + ["0141"] * 3 + ["1411"] * 2


def test_memory_does_not_follow_the_rows(file, monkeypatch):
    monkeypatch.setattr("taxolearn._io.source._EXAMINED", 1000)
    monkeypatch.setattr("taxolearn._io.labelled_rows._BLOCK_ROWS", 50)

    def peak(count):
        path = file("a.csv", "text,label\n" + f"{'word ' * 200},14\n" * count)

        def read():
            with open_table(path, ["text"]) as table:
                assert sum(len(block.rows) for block in LabelledRows(table, TRADES)) == count

        return peak_memory(read)

    assert peak(8000) < 1.5 * peak(1000)


def test_single_cells():
    read = LabelReader(TRADES)
    assert [read(cell)[0] for cell in ("", "141", 111, "goats;14")] == [
        None,
        ("141",),
        ("0111",),
        ("0141", "14"),
    ]
    assert read("cannot be coded: no job") == ((), "no job")
    assert (read.candidates("141"), read.candidates(4.1)) == (("0141", "141"), ("4.1", "4.10"))


@pytest.mark.parametrize("kind", ["Data", "Crosswalk", "Example", "Taxonomy"])
def test_each_option_is_a_typed_keyword(kind):
    keywords = getattr(options, f"{kind}Keywords").__annotations__.keys()
    columns = {"text", "features", "label", "label_sep", "unknown_labels"}
    assert {each.name for each in fields(getattr(options, f"{kind}Options"))} == keywords - columns


def test_a_later_file_may_show_the_decimal_mark(file, tmp_path):
    file("a.tsv", "text\tsize\nbarley\t1,234\n")
    file("b.tsv", "text\tsize\ngoats\t1,5\n")
    rows = streamed(tmp_path, text="text", features="size")
    assert [row.inputs for row in rows] == [["barley", 1.234], ["goats", 1.5]]
