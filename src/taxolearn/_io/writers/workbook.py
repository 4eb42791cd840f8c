"""Writing an Excel workbook."""

from __future__ import annotations

import io
import re
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime
from functools import cache
from typing import IO, TYPE_CHECKING

from taxolearn._data.cells import Shown
from taxolearn._io.writers.cells import WriteColumns, format_cell, plain_value
from taxolearn._runtime.errors import InputError

if TYPE_CHECKING:
    from xlsxwriter import Workbook

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
_FIRST_MONTH = (1900, 3)  # Excel has no dates before 1900, and counts a 29 February in that year


@contextmanager
def workbook_writer(
    file: IO[bytes],
    columns: Sequence[str],
    dates: Collection[str],
    notes: Mapping[str, Iterable[Sequence[object]]],
) -> Iterator[WriteColumns]:
    """Yield a function that appends columns to the first sheet. The sheets of `notes` follow it."""
    import xlsxwriter

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True, "use_zip64": True}
        packed = io.BytesIO()  # not the file, which XlsxWriter would write to even after a failure closed it
        # Not a `with`: a failed run should not spend time packing a workbook that is thrown away.
        book = xlsxwriter.Workbook(packed, options)
        table = _SheetWriter(book, None, [at for at, name in enumerate(columns) if name in dates])
        table.sheet.freeze_panes(1, 0)
        table.write([columns])
        yield lambda cells: table.write(zip(*cells, strict=True))
        for name, rows in notes.items():
            further = _SheetWriter(book, name, [])
            further.sheet.set_column(0, 1, 50, book.add_format({"text_wrap": True, "valign": "top"}))
            further.write(rows)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(*error.args[0].args) from None  # such as a full disk
        file.write(packed.getbuffer())


class _SheetWriter:
    """Appends rows to a sheet. A text is never taken for a formula, a link or a number."""

    def __init__(self, book: Workbook, name: str | None, date_places: Sequence[int]) -> None:
        self.sheet, self._date_places, self._count = book.add_worksheet(name), date_places, 0
        self._style = cache(lambda format: book.add_format({"num_format": format}))
        for at in date_places:
            self.sheet.set_column(at, at, 19)  # in a narrower one, Excel shows a time as ####

    def write(self, rows: Iterable[Sequence[object]]) -> None:
        """Append rows, and refuse those that are past a sheet's limits."""
        for row in rows:
            if self._count == _SHEET_ROWS or len(row) > _SHEET_COLUMNS:
                raise InputError("The table is too large for a sheet. Write .csv or .parquet instead.")
            for at, cell in enumerate(row):
                self._write_cell(self._count, at, _as_date(cell) if at in self._date_places else cell)
            self._count += 1

    def _write_cell(self, row: int, at: int, given: object) -> None:
        """Write one cell as a number, a truth value, a date or a text, as its type says."""
        sheet, cell = self.sheet, plain_value(given)
        if isinstance(given, Shown) and given.number_format:
            sheet.write_number(row, at, given.number, self._style(given.number_format))
        elif isinstance(cell, bool):
            sheet.write_boolean(row, at, cell)
        elif isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**15):
            sheet.write_number(row, at, cell)
        elif isinstance(cell, date) and (cell.year, cell.month) >= _FIRST_MONTH:
            shown = "yyyy-mm-dd" if type(cell) is date else "yyyy-mm-dd hh:mm:ss"
            sheet.write_datetime(row, at, cell, self._style(shown))
        elif len(text := format_cell(cell)) > _SHEET_CELL:
            raise InputError(f"A text in row {row + 1} is too long for a sheet. Write .csv instead.")
        elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML
            sheet.write_rich_string(row, at, text[:1], text[1:2], text[2:])
        elif text:
            sheet.write_string(row, at, text)


def _as_date(cell: object) -> object:
    """Return the date or datetime that an ISO text spells, and any other cell as it is."""
    if isinstance(cell, str) and re.match(r"\d{4}-\d\d-\d\d", cell):
        with suppress(ValueError):
            return date.fromisoformat(cell) if len(cell) == 10 else datetime.fromisoformat(cell)
    return cell
