"""A sheet's rows, merged cells and number formats, whichever kind of workbook holds it.

Spreadsheets show codes with formats like `0000`, `0.00` and `00-0000` (ECMA-376, 18.8.31). Amounts, with
their percent signs, currencies and thousands, are simply numbers.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from taxolearn._data.cells import Shown
from taxolearn._io.source import Source
from taxolearn._io.table import Row
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_SHEET_CELLS
from taxolearn._taxonomy.ids import folded

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

Formats = Iterable[tuple[int, int, str]]  # the row, column and number format of cells, in reading order
_GAP = 8  # empty columns that are kept before a filled one

_LAYOUT = re.compile(r"\[[A-Za-z]+\d*\]|[_*].")  # colours and padding
_TOKEN = re.compile(r'([0#.])|\\(.)|"([^"]*)"|([-/:() ])')
_DIGITS = ("0", "#")

Tokens = tuple[tuple[str, str], ...]  # each a placeholder or a literal


class Merge(NamedTuple):
    """A cell that spans several rows. Rows count from 1, and columns from 0."""

    top: int
    bottom: int
    column: int


@dataclass(frozen=True)
class Sheet:
    """A sheet of a workbook, whose rows can be read more than once."""

    name: str
    rows: Callable[[], Iterator[Row]]  # each as wide as the sheet, or with no cells at all
    merges: list[Merge]  # their columns are places in those rows


@contextmanager
def reading_workbook(source: Source) -> Iterator[None]:
    """Turn any failure of a spreadsheet library into an InputError that names the file."""
    try:
        yield
    except InputError:
        raise
    except BaseException as error:  # four libraries, and calamine's panic on a damaged file is no Exception
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise source.error(f"It is not a readable workbook ({error}). Save it again as xlsx.") from error


def wanted_sheets(source: Source, is_visible: Mapping[str, bool]) -> list[str]:
    """Return the name of the sheet that the user asked for, or else those of all visible sheets."""
    names = list(is_visible)
    if source.options.sheet is None:
        return [name for name in names if is_visible[name]]
    known = {str(number): name for number, name in enumerate(names, 1)} | {folded(n): n for n in names}
    if (wanted := folded(str(source.options.sheet))) not in known:
        flag = source.options.flag("sheet")
        raise source.error(
            f"It has no sheet {source.options.sheet!r}. Give {flag} one of {listing(names, 12)}."
        )
    return [known[wanted]]


def visibility(book: CalamineWorkbook) -> dict[str, bool]:
    """Map each sheet's name to whether it is a visible worksheet."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    usual = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    return {sheet.name: (sheet.typ, sheet.visible) == usual for sheet in book.sheets_metadata}


def from_rectangle(source: Source, cells: CalamineSheet, formats: Callable[[], Formats]) -> Sheet | None:
    """Make a sheet from calamine's cells, with numbers as `formats` show them. Return None if it is empty."""
    if cells.start is None:
        return None
    check_cells(source, cells.height * cells.width)
    left = cells.start[1]

    def rows() -> Iterator[Row]:
        waiting = iter(formats())
        upcoming = next(waiting, None)
        for number, values in enumerate(cells.iter_rows(), 1):
            row: list[object] = [
                int(c) if type(c) is float and c.is_integer() and abs(c) < 1e18 else c for c in values
            ]
            while upcoming and upcoming[0] <= number:
                if upcoming[0] == number and 0 <= (at := upcoming[1] - left) < len(row):
                    row[at] = shown(row[at], upcoming[2])
                upcoming = next(waiting, None)
            yield number, row

    ranges = cells.merged_cell_ranges or ()
    merges = [Merge(top + 1, end + 1, column - left) for (top, column), (end, _) in ranges if end > top]
    return Sheet(cells.name, rows, merges)


def from_cells(
    source: Source, name: str, filled: dict[int, dict[int, object]], merges: list[Merge]
) -> Sheet | None:
    """Make a sheet from its filled cells by row and column, or None if there are none.

    Wide gaps between columns are closed up.
    """
    used = set().union(*filled.values())
    if not used:
        return None
    left = min(used)
    columns = sorted({near for at in used for near in range(max(left, at - _GAP), at + 1)})
    check_cells(source, len(filled) * len(columns))

    def rows() -> Iterator[Row]:
        for number in range(1, max(filled) + 1):
            cells = filled.get(number)
            yield number, [cells.get(at, "") for at in columns] if cells else []

    places = {column: at for at, column in enumerate(columns)}
    return Sheet(name, rows, [m._replace(column=places[m.column]) for m in merges if m.column in used])


def check_cells(source: Source, count: int) -> None:
    """Refuse a sheet that has too many cells."""
    if count > MAX_SHEET_CELLS:
        raise source.error(
            f"A sheet's filled rows and columns make more than {MAX_SHEET_CELLS:,} cells. Save it as CSV."
        )


@lru_cache(1024)
def _tokens(format: str) -> Tokens:
    """Split a number format into placeholders and literals. Return () unless it can show a code.

    Only the section for positive numbers counts, and it must differ from the plain number.
    """
    section = _LAYOUT.sub("", format).split(";")[0]
    if len(section) > 60 or _TOKEN.sub("", section) or re.search("[$€£¥]|^#*0?$", section):
        return ()
    tokens = tuple((place, "".join(literal)) for place, *literal in _TOKEN.findall(section))
    return tokens if any(place in _DIGITS for place, _ in tokens) else ()


def shows_codes(format: str) -> bool:
    """Tell whether a number format, like `0000`, can show a number as a code."""
    return bool(_tokens(format))


def shown(value: object, format: str) -> object:
    """Return a number with the text that its format shows, such as "0101". Other values stay as they are.

    So does a number that the format rounds, which is a measurement.
    """
    if not isinstance(value, int | float) or isinstance(value, bool) or not 0 <= value < 1e15:
        return value
    if not (tokens := _tokens(format)):
        return value
    point = next((at for at, (place, _) in enumerate(tokens) if place == "."), len(tokens))
    before, after = tokens[:point], tokens[point + 1 :]
    digits = f"{value:.{sum(place in _DIGITS for place, _ in after)}f}"
    if float(digits) != value:
        return value
    whole, _, fraction = digits.partition(".")
    text = _fill_placeholders(before[::-1], whole.lstrip("0")[::-1], backward=True)
    if point < len(tokens):
        text += "." + _fill_placeholders(after, fraction.rstrip("0"), backward=False)
    return value if text == str(value) else Shown(text.strip(), value, format)


def _fill_placeholders(tokens: Tokens, digits: str, *, backward: bool) -> str:
    """Put digits into a format's placeholders, starting at the point.

    The outermost takes all that are left.
    """
    last = max((at for at, (place, _) in enumerate(tokens) if place in _DIGITS), default=-1)
    parts = [digits[::-1]] if last < 0 else []
    for at, (place, literal) in enumerate(tokens):
        if place in _DIGITS:
            taken, digits = (digits[::-1], "") if at == last else (digits[:1], digits[1:])
            parts.append(taken or place.strip("#"))
        else:
            parts.append(place or literal)
    return "".join(parts[::-1] if backward else parts)
