"""Workbooks as they are shown: xlsx, xls, xlsb and ods."""

import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from taxolearn._io.formats.sheets.sheet import Sheet, reading_workbook
from taxolearn._io.source import Source
from taxolearn._io.table import ExpectedHeader, Header, Row, Table, find_header, grid_table, sample_size
from taxolearn._runtime.errors import listing

_HEADER_ROWS = 3  # a merged cell that is taller than this is no heading


def read_workbook(source: Source, expected: ExpectedHeader) -> Table:
    """Read one sheet of a workbook as a table: the named one, or the one with the expected headings."""
    sheets = _filled_sheets(source)
    sheet = sheets[0] if len(sheets) == 1 else _chosen_sheet(source, sheets, expected)
    table = _sheet_table(source, sheet, find_header(source, sheet.rows(), expected))
    if len(sheets) > 1 or source.options.sheet is not None:
        table.settled["sheet"] = sheet.name
    return table


def _chosen_sheet(source: Source, sheets: list[Sheet], expected: ExpectedHeader) -> Sheet:
    """Pick the only sheet with the expected headings, or else the one named as the training file's was."""
    size = sample_size(source)
    fitting = [s for s in sheets if any(expected.hits(cells) for _, cells in islice(s.rows(), size))]
    if len(fitting) != 1:
        fitting = [sheet for sheet in fitting or sheets if sheet.name == source.defaults.sheet]
    if not fitting:
        names = listing([sheet.name for sheet in sheets], 12)
        raise source.error(f"It has the sheets {names}. Choose one with {source.options.flag('sheet')}.")
    return fitting[0]


def _filled_sheets(source: Source) -> list[Sheet]:
    """Open the sheet that the user names, or else all that are visible and have cells."""
    from taxolearn._io.formats.sheets import excel, ods

    with reading_workbook(source), source.seekable() as file:
        parts = zipfile.ZipFile(file).namelist() if source.head.startswith(b"PK") else []
        if parts:
            source.archive(file)
        read = excel.xlsx_sheets if "xl/workbook.xml" in parts else excel.binary_sheets
        if "content.xml" in parts:
            read = ods.ods_sheets
        file.seek(0)
        sheets = [sheet for sheet in read(source, file) if sheet]
    if not sheets:
        raise source.error("The sheet is empty. Check that it is the right file.")
    return sheets


def _sheet_table(source: Source, sheet: Sheet, header: Header) -> Table:
    """Make a table of a sheet's rows below its header, with merged cells filled in."""
    whole = header if header.is_lacking else _whole_header(sheet, header)
    first = whole.line if whole.is_lacking else whole.line + 1
    table = grid_table(source, f"sheet {sheet.name!r}", _with_merged_cells(sheet, first), whole, "row")
    if "header_row" in table.settled and not header.is_lacking:
        table.settled["header_row"] = header.line
    return table


def _whole_header(sheet: Sheet, header: Header) -> Header:
    """Join a header of several rows, which cells merged downward show, into one.

    The lowest heading counts.
    """
    spans = [m for m in sheet.merges if m.top <= header.line <= m.bottom < m.top + _HEADER_ROWS]
    if not spans:
        return header
    top, bottom = min(span.top for span in spans), max(span.bottom for span in spans)
    headings = [""] * len(header.cells)
    for number, cells in sheet.rows():
        if number > bottom:
            break
        if number >= top and cells:
            headings = [above if cell == "" else cell for above, cell in zip(headings, cells, strict=True)]
    return replace(header, line=bottom, cells=headings)


def _with_merged_cells(sheet: Sheet, first: int) -> Iterator[Row]:
    """Yield a sheet's rows, with each merged cell from row `first` on repeated in the rows that it spans.

    A row that has nothing of its own stays empty.
    """
    waiting = sorted((merge for merge in sheet.merges if merge.top >= first), reverse=True)
    spanning: dict[int, tuple[int, object]] = {}  # by column: the last row, and the value
    for number, cells in sheet.rows():
        while waiting and waiting[-1].top <= number:
            merge = waiting.pop()
            if 0 <= merge.column < len(cells) and merge.top == number:
                spanning[merge.column] = merge.bottom, cells[merge.column]
        if spanning and any(cell != "" for cell in cells):
            spanning = {column: span for column, span in spanning.items() if span[0] >= number}
            for column, (_, value) in spanning.items():
                cells[column] = value
        yield number, cells
