"""Excel's workbooks. Calamine reads values quickly, but hides formats and allocates a whole rectangle."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import IO
from xml.etree import ElementTree

import xlrd
from python_calamine import CalamineWorkbook

from taxolearn._io.formats.sheets.sheet import (
    Formats,
    Merge,
    Sheet,
    from_cells,
    from_rectangle,
    reading_workbook,
    shown,
    shows_codes,
    visibility,
    wanted_sheets,
)
from taxolearn._io.source import Source
from taxolearn._runtime.limits import MAX_SHEET_CELLS

# A cell with only a style closes itself, and takes no room.
_FILLED = re.compile(rb' r="([A-Z]{1,7})(\d{1,10})"[^<>/]{0,99}>')
_NARROW, _WIDE = 8, re.compile(rb' r="(?:[I-Z]|[A-H][A-Z])')  # columns up to H, and a cell beyond
_MERGE = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_BUILT_IN = {"2": "0.00"}  # the only built-in format that can show a code
_SMALL = 1_000_000  # cells. A rectangle may be this big, or ten times its filled cells


def xlsx_sheets(source: Source, file: IO[bytes]) -> Iterator[Sheet | None]:
    """Yield the wanted sheets of an xlsx file, with None for an empty one."""
    book = CalamineWorkbook.from_filelike(file)
    archive = zipfile.ZipFile(file)
    parts, styles = _sheet_parts(archive), _code_styles(archive)
    for name in wanted_sheets(source, visibility(book)):
        count, rectangle = _extent(archive, parts[name])
        is_sparse = rectangle > min(max(_SMALL, 10 * count), MAX_SHEET_CELLS)
        if is_sparse or (styles and not count):  # cells need not have addresses
            yield _read_sparse_sheet(source, file, name, parts[name])
        else:
            formats = partial(_formats, source, parts[name], styles)
            yield from_rectangle(source, book.get_sheet_by_name(name, load_merged_cells=True), formats)


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    """Map each sheet's name to the path of its XML in the archive."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): "xl/" + re.sub("^/?(xl/)?", "", link.get("Target", "")) for link in links}
    parts = {part.lower(): part for part in archive.namelist()}
    by_name = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
        for key, link in sheet.items():
            if key.endswith("}id") and link in targets:
                by_name[sheet.attrib["name"]] = parts.get(targets[link].lower(), "")
    return by_name


def _code_styles(archive: zipfile.ZipFile) -> dict[bytes, str]:
    """Return the number formats that can show a code, by the number of their cell style."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    root = ElementTree.fromstring(archive.read("xl/styles.xml"))
    own = {each.get("numFmtId"): each.get("formatCode", "") for each in root.iterfind("{*}numFmts/*")}
    known = _BUILT_IN | own
    formats = [known.get(style.get("numFmtId", ""), "") for style in root.iterfind("{*}cellXfs/*")]
    return {b"%d" % number: format for number, format in enumerate(formats) if shows_codes(format)}


def _xml_chunks(archive: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """Yield the XML of a file in the archive in chunks, cut between tags."""
    with archive.open(part) as member:
        tail = b""
        while chunk := member.read(1 << 18):
            piece, end, tail = (tail[-1024:] + chunk).rpartition(b">")
            yield piece + end


def _extent(archive: zipfile.ZipFile, part: str) -> tuple[int, int]:
    """Count a sheet's filled cells, and give an upper bound on the cells of the rectangle around them."""
    count = height = width = 0
    for piece in _xml_chunks(archive, part):
        # Rows are stored in order, so a narrow piece need not be searched cell by cell.
        last = _FILLED.findall(piece[-1000:]) if b"</c>" in piece and not _WIDE.search(piece) else []
        if last:
            count += piece.count(b"</c>")
            height, width = max(height, int(last[-1][1])), max(width, _NARROW)
        elif cells := _FILLED.findall(piece):
            columns, rows = zip(*cells, strict=True)
            count += len(cells)
            height = max(height, *map(int, set(rows)))
            width = max(width, *(_column_number(letters) + 1 for letters in set(columns)))
    return count, height * width


def _formats(source: Source, part: str, styles: dict[bytes, str]) -> Formats:
    """Yield the row, column and number format of each cell that has one of `styles`."""
    if not styles:
        return
    styled = re.compile(rb'c (?=[^<>]{0,99}?\bs="(%b)")[^<>]{0,99}?\br="([A-Z]+)(\d+)"' % b"|".join(styles))
    with reading_workbook(source), source.seekable() as file:
        for piece in _xml_chunks(zipfile.ZipFile(file), part):
            for style, letters, row in styled.findall(piece):
                yield int(row), _column_number(letters), styles[style]


def _read_sparse_sheet(source: Source, file: IO[bytes], name: str, part: str) -> Sheet | None:
    """Read a sheet with openpyxl, which is slow but keeps only the filled cells."""
    import openpyxl

    filled: dict[int, dict[int, object]] = {}
    with warnings.catch_warnings(action="ignore"):  # about features of the workbook that hold no cells
        sheet = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)[name]
        sheet.reset_dimensions()
        for number, cells in enumerate(sheet.rows, 1):
            if number > 2**20:
                raise source.error("A sheet has more rows than xlsx allows. Save it as CSV.")
            for at, cell in enumerate(cells):
                if cell.value is not None and cell.data_type != "e":
                    filled.setdefault(number, {})[at] = shown(cell.value, cell.number_format)
    ranges = (found for piece in _xml_chunks(zipfile.ZipFile(file), part) for found in _MERGE.findall(piece))
    merges = [
        Merge(int(top), int(end), _column_number(letters)) for letters, top, end in ranges if top != end
    ]
    return from_cells(source, name, filled, merges)


@lru_cache(1024)
def _column_number(letters: bytes) -> int:
    """Convert a column's letters to its number: 0 for A, and 26 for AA."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def binary_sheets(source: Source, file: IO[bytes]) -> Iterator[Sheet | None]:
    """Yield the wanted sheets of an xls or xlsb file.

    The library xlrd reads the number formats of xls; xlsb's stay unseen.
    """
    book = CalamineWorkbook.from_filelike(file)
    names = wanted_sheets(source, visibility(book))
    file.seek(0)
    formats = {} if source.head.startswith(b"PK") else _xls_formats(file.read(), names)
    for name in names:
        yield from_rectangle(
            source, book.get_sheet_by_name(name, load_merged_cells=True), partial(iter, formats.get(name, ()))
        )


def _xls_formats(contents: bytes, names: list[str]) -> dict[str, Formats]:
    """Return, for each named sheet of an xls file, the cells whose number format can show a code."""
    lenient = {"logfile": io.StringIO(), "ignore_workbook_corruption": True}
    book = xlrd.open_workbook(
        file_contents=contents, formatting_info=True, on_demand=True, ragged_rows=True, **lenient
    )
    formats = (book.format_map[style.format_key].format_str or "" for style in book.xf_list)
    styles = {number: format for number, format in enumerate(formats) if shows_codes(format)}
    if not styles:
        return {}

    def styled_cells(sheet: xlrd.sheet.Sheet) -> Formats:
        return [
            (row + 1, column, styles[cell.xf_index])
            for row in range(sheet.nrows)
            for column, cell in enumerate(sheet.row(row))
            if cell.xf_index in styles
        ]

    return {sheet.name: styled_cells(sheet) for sheet in book.sheets() if sheet.name in names}
