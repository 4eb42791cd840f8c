"""A workbook is read as it is shown."""

import zipfile

import openpyxl
import pytest
import xlsxwriter
import xlwt
from support import peak_memory

from taxolearn import Taxonomy, read_examples
from taxolearn._data.schema import Schema
from taxolearn._io.batches import read_batches
from taxolearn._io.formats.sheets.sheet import shown
from taxolearn._io.writer import write_table
from taxolearn._runtime.errors import InputError

# In the rows below, a pair is a number with its format, and a merge is (top, bottom, left, right) from 0.
SHOWN = {(1, "00"): "01", (10, "00"): "10", (101, "0000"): "0101", (4.1, "0.0"): "4.1", (4.1, "0.00"): "4.10"}


def cells_of(rows):
    for top, row in enumerate(rows):
        for left, cell in enumerate(row):
            if cell != "":
                yield top, left, *(cell if isinstance(cell, tuple) else (cell, "General"))


def write_xlsx(path, rows, merges, stray=None):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for top, bottom, left, right in merges:
            sheet.merge_range(top, left, bottom, right, "")
        for top, left, value, format in cells_of(rows):
            sheet.write(top, left, value, book.add_format({"num_format": format}))
        if stray:
            sheet.write(stray, " ")


def write_xls(path, rows, merges):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S", cell_overwrite_ok=True)
    for merge in merges:
        sheet.merge(*merge)
    for top, left, value, format in cells_of(rows):
        sheet.write(top, left, value, xlwt.easyxf(num_format_str=format))
    book.save(path)


def write_ods(path, rows, merges):
    heights = {(top, left): bottom - top + 1 for top, bottom, left, _ in merges}

    def cell(place, value):
        kind = f'"float" office:value="{value[0]}"' if isinstance(value, tuple) else '"string"'
        return (
            f'<table:table-cell office:value-type={kind} table:number-rows-spanned="{heights.get(place, 1)}">'
            f"<text:p>{SHOWN.get(value, value)}</text:p></table:table-cell>"
        )

    body = "".join(
        f"<table:table-row>{''.join(cell((y, x), value) for x, value in enumerate(row))}</table:table-row>"
        for y, row in enumerate(rows)
    )
    body += '<table:table-row table:number-rows-repeated="1048000"><table:table-cell/></table:table-row>'
    names = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("content.xml", f'<a {names}><table:table table:name="S">{body}</table:table></a>')


WRITERS = {
    "a.xlsx": write_xlsx,
    "sparse.xlsx": lambda *arguments: write_xlsx(*arguments, stray="XFD200"),
    "a.xls": write_xls,
    "a.ods": write_ods,
}


@pytest.fixture(params=WRITERS)
def sheet(request, tmp_path):
    def write(rows, *merges):
        WRITERS[request.param](tmp_path / request.param, rows, merges)
        return tmp_path / request.param

    return write


def test_a_merged_cell_labels_every_row_that_it_spans(sheet):
    rows = [
        ["", "Report"],
        ["", "text", "label"],
        ["", "rye", "bread"],
        ["", "bun"],
        [],
        ["", "brie", "dairy"],
    ]
    examples = read_examples(sheet(rows, (0, 0, 1, 2), (2, 4, 2, 2)))
    assert (examples.X["text"], examples.y) == (["rye", "bun", "brie"], ["bread", "bread", "dairy"])


def test_merged_levels_under_a_header_of_two_rows(sheet):
    rows = [["text", "Class"], ["", "group", "kind"], ["rye", "Food", "Bread"], ["brie", "", "Dairy"]]
    path = sheet(rows, (0, 1, 0, 0), (0, 0, 1, 2), (2, 3, 1, 1))
    assert read_examples(path, label=["group", "kind"]).y == ["Food > Bread", "Food > Dairy"]


def test_merged_parents(sheet):
    rows = [["id", "parent"], ["food"], ["bread", "food"], ["dairy"], ["fruit"]]
    assert Taxonomy.read(sheet(rows, (2, 4, 1, 1))).children("food") == ("bread", "dairy", "fruit")


def test_codes_are_as_shown_and_features_stay_numbers(sheet):
    rows = [["size", "label"], *([code, code] for code in SHOWN)]
    examples = read_examples(sheet(rows))
    assert (examples.X["size"], examples.y) == ([1, 10, 101, 4.1, 4.1], list(SHOWN.values()))


def test_padded_codes_of_a_taxonomy(sheet):
    rows = [["Code", "Title"], [(1, "00"), "Animals"], [(101, "0000"), "Horses"], [(10, "00"), "Cereals"]]
    taxonomy = Taxonomy.read(sheet(rows))
    assert (taxonomy.roots, taxonomy.parents("0101")) == (("01", "10"), ("01",))


@pytest.mark.parametrize(
    ("value", "format", "result"),
    [
        (111011, "00-0000", "11-1011"),
        (111, r"00\.00", "01.11"),
        (1.1, "00.00;[Red]-00.00", "01.10"),
        (7, '"A"000_)', "A007"),
        (12345, "000", 12345),
        (12345, "0-00", "123-45"),
        (0.5, "0.00#", "0.50"),
        (1.234, "0.00", 1.234),
        (0.5, "0.00%", 0.5),
        (1200, "#,##0.00", 1200),
        (-1, "00", -1),
        (True, "00", True),
    ],
)
def test_number_formats(value, format, result):
    assert shown(value, format) == result


def test_shown_numbers_are_written_as_they_came(tmp_path):
    write_xlsx(tmp_path / "in.xlsx", [["text", "code", "price"], ["a", (101, "0000"), (1.5, "0.00")]], ())
    (batch,) = read_batches(tmp_path / "in.xlsx", Schema({"text": "text"}))
    for name in ("out.csv", "out.jsonl", "out.xlsx"):
        with write_table(tmp_path / name, batch.columns) as write:
            write(batch.rows)
    assert (tmp_path / "out.csv").read_text().endswith("a,0101,1.50\n")
    assert (tmp_path / "out.jsonl").read_text().endswith('"code": "0101", "price": 1.5}\n')
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B2"]
    assert (cell.value, cell.number_format) == (101, "0000")


def test_memory_follows_the_filled_cells(tmp_path):
    rows = [["text", "label"], ["rye", "bread"], *[[]] * 20_000, [""] * 16_000 + ["stray"]]
    write_xlsx(tmp_path / "far.xlsx", rows, ())
    assert read_examples(tmp_path / "far.xlsx").y == ["bread"]
    assert peak_memory(lambda: read_examples(tmp_path / "far.xlsx")) < 20e6


def test_too_many_cells_are_refused(sheet, monkeypatch):
    path = sheet([["text", "label"], ["a", "b"]])
    monkeypatch.setattr("taxolearn._io.formats.sheets.sheet.MAX_SHEET_CELLS", 3)
    with pytest.raises(InputError, match="more than 3 cells"):
        read_examples(path)
