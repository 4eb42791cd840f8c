"""Writing a table row by row, whole or not at all."""

from __future__ import annotations

import csv
import io
import json
import math
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from datetime import date, datetime, time
from functools import cache
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING, Any

from taxolearn._data.cells import Shown
from taxolearn._io.formats.delimited import may_hold_formula, protected
from taxolearn._io.formats.statistical import ValueLabels, write_statistical
from taxolearn._io.source import COMPRESSORS, format_suffix
from taxolearn._runtime.atomic import check_output, replacing
from taxolearn._runtime.errors import InputError, import_extra

if TYPE_CHECKING:
    from xlsxwriter import Workbook

Target = str | os.PathLike[str] | None
Write = Callable[[Iterable[Sequence[Any]]], None]

ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".sav", ".dta", ".txt", "")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767
_FIRST_MONTH = (1900, 3)  # Excel has no dates before 1900, and counts a 29 February in that year
_MIXTURES = ({int, float}, {date, datetime}, {list, tuple})  # which have a type in common


@contextmanager
def write_table(
    target: Target,
    columns: Sequence[str],
    *,
    inputs: Iterable[Target] = (),
    protect_formulas: bool = True,
    value_labels: ValueLabels | None = None,
    dates: Collection[str] = (),
    sheets: Mapping[str, Iterable[Sequence[Any]]] | None = None,
) -> Iterator[Write]:
    """Yield a function that takes rows. The ending tells the format; None or "-" is standard output.

    SPSS and Stata keep `value_labels`, the name of each code by column.

    Only a workbook has a use for the last two. In its columns `dates`, an ISO text becomes a date, as a date
    object does in any column. `sheets` are further sheets of notes by name, read once the table is written.
    """
    check_output(target, inputs)
    ending = format_suffix(target or "")
    if ending not in ENDINGS:
        raise InputError(
            f"Cannot write {ending} files. End the name in .csv, .tsv, .jsonl, .parquet, .xlsx, .sav or .dta."
        )
    with open_output(target) as file:
        writer: AbstractContextManager[Write]
        if ending == ".xlsx":
            writer = _workbook(file, columns, dates, {} if sheets is None else sheets)
        elif ending in (".sav", ".dta"):
            writer = _statistical(file, "spss" if ending == ".sav" else "stata", columns, value_labels or {})
        elif ending == ".parquet":
            writer = _parquet(file, columns)
        elif ending in (".jsonl", ".ndjson"):
            writer = _json_lines(file, columns)
        else:
            writer = _delimited(file, columns, "\t" if ending == ".tsv" else ",", protect_formulas)
        with writer as write:
            yield write


@contextmanager
def open_output(target: Target) -> Iterator[IO[bytes]]:
    if target is None or target == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with ExitStack() as stack:
        file = stack.enter_context(stack.enter_context(replacing(target)).open("wb"))
        ending = Path(target).suffix.lower()
        if ending == ".gz":  # which would otherwise record the time and the draft's name
            yield stack.enter_context(COMPRESSORS[ending].GzipFile("", "wb", 6, file, mtime=0))
        else:
            yield stack.enter_context(COMPRESSORS[ending].open(file, "wb")) if ending in COMPRESSORS else file


def _plain(cell: Any) -> Any:
    """NumPy's values as Python's, NaN as missing, and a sheet's "1.50" as the number that it is."""
    if isinstance(cell, Shown):
        return cell.number if re.fullmatch(r"(0|[1-9]\d*)\.\d+", cell) else str(cell)
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    return cell


def _spelled(cell: Any) -> str:
    cell = _plain(cell)
    if isinstance(cell, list | tuple) and not any(isinstance(x, list | dict) or "|" in str(x) for x in cell):
        return "|".join(map(_spelled, cell))
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)


def _spelled_column(cells: Sequence[Any], protect: bool) -> Sequence[object]:
    """Most columns are plain texts or numbers, and need no look at each cell."""
    kinds = set(map(type, cells))
    if kinds == {float} and math.isfinite(sum(cells)):
        return cells
    if kinds != {str}:
        cells = [cell if isinstance(cell, str) else _spelled(cell) for cell in cells]
    return list(map(protected, cells)) if protect and may_hold_formula(cells) else cells


@contextmanager
def _delimited(file: IO[bytes], columns: Sequence[str], delimiter: str, protect: bool) -> Iterator[Write]:
    def write(rows: Iterable[Sequence[Any]]) -> None:
        lines: list[str] = []
        spelled = [_spelled_column(cells, protect) for cells in zip(*rows, strict=True)]
        # The csv module quotes only the characters of its own line ending, so it is given both.
        writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=delimiter, lineterminator="\r\n")
        writer.writerows(zip(*spelled, strict=True))
        file.write("\n".join([*map(itemgetter(slice(-2)), lines), ""]).encode())

    write([columns])
    yield write


@contextmanager
def _json_lines(file: IO[bytes], columns: Sequence[str]) -> Iterator[Write]:
    def write(rows: Iterable[Sequence[Any]]) -> None:
        records = (dict(zip(columns, map(_plain, row), strict=True)) for row in rows)
        file.write("".join(json.dumps(r, ensure_ascii=False, default=str) + "\n" for r in records).encode())

    yield write


@contextmanager
def _parquet(file: IO[bytes], columns: Sequence[str]) -> Iterator[Write]:
    """A column's type is known only after its last cell, so the batches wait in a private temporary file."""
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    types = [arrow.null()] * len(columns)
    seen: list[set[type]] = [set() for _ in columns]  # Arrow would force the first cell's type on the rest
    as_text: set[int] = set()  # the columns whose cells have no type in common
    with tempfile.TemporaryFile() as waiting:

        def write(rows: Iterable[Sequence[Any]]) -> None:
            batch = [list(map(_plain, cells)) for cells in zip(*rows, strict=True)]
            for at, cells in enumerate(batch):
                seen[at] |= {type(cell) for cell in cells if cell is not None}
                if dict in seen[at] or (len(seen[at]) > 1 and seen[at] not in _MIXTURES):
                    as_text.add(at)
                    continue
                try:
                    own = arrow.array(list(map(_as_moment, cells)) if date in seen[at] else cells).type
                    both = [arrow.schema([("", kind)]) for kind in (types[at], own)]
                    types[at] = arrow.unify_schemas(both, promote_options="permissive").types[0]
                except (arrow.ArrowException, OverflowError):
                    as_text.add(at)
            if batch:
                pickle.dump(batch, waiting)

        yield write
        end = waiting.tell()
        waiting.seek(0)
        for at, kinds in enumerate(seen):
            types[at] = arrow.string() if at in as_text else arrow.date32() if kinds == {date} else types[at]
        with parquet.ParquetWriter(file, arrow.schema(zip(columns, types, strict=True))) as writer:
            while waiting.tell() < end:
                batch = pickle.load(waiting)
                for at, cells in enumerate(batch):
                    if at in as_text:
                        batch[at] = [None if cell is None else _spelled(cell) for cell in cells]
                    elif seen[at] == {date, datetime}:
                        batch[at] = list(map(_as_moment, cells))
                writer.write_table(arrow.table(batch, schema=writer.schema))


def _as_moment(cell: Any) -> Any:
    return datetime.combine(cell, time()) if type(cell) is date else cell


@contextmanager
def _statistical(
    file: IO[bytes], format: str, headings: Sequence[str], labels: ValueLabels
) -> Iterator[Write]:
    """pyreadstat writes a table at once, so the rows wait in memory."""
    import_extra("pyreadstat", "statistics")
    columns: list[list[Any]] = [[] for _ in headings]

    def write(rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            for column, cell in zip(columns, map(_plain, row), strict=True):
                column.append(_spelled(cell) if isinstance(cell, list | tuple | dict) else cell)

    yield write
    write_statistical(file, format, headings, columns, labels)


@contextmanager
def _workbook(
    file: IO[bytes],
    columns: Sequence[str],
    dates: Collection[str],
    notes: Mapping[str, Iterable[Sequence[Any]]],
) -> Iterator[Write]:
    import xlsxwriter

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True, "use_zip64": True}
        packed = io.BytesIO()  # not the file, which XlsxWriter would write to even after a failure closed it
        # Not a `with`: a failed run should not spend time packing a workbook that is thrown away.
        book = xlsxwriter.Workbook(packed, options)
        table = _SheetWriter(book, None, [at for at, name in enumerate(columns) if name in dates])
        table.sheet.freeze_panes(1, 0)
        table.write([columns])
        yield table.write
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

    def write(self, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            if self._count == _SHEET_ROWS or len(row) > _SHEET_COLUMNS:
                raise InputError("The table is too large for a sheet. Write .csv or .parquet instead.")
            for at, cell in enumerate(row):
                self._write_cell(self._count, at, _as_date(cell) if at in self._date_places else cell)
            self._count += 1

    def _write_cell(self, row: int, at: int, given: Any) -> None:
        sheet, cell = self.sheet, _plain(given)
        if isinstance(given, Shown) and given.number_format:
            sheet.write_number(row, at, given.number, self._style(given.number_format))
        elif isinstance(cell, bool):
            sheet.write_boolean(row, at, cell)
        elif isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**15):
            sheet.write_number(row, at, cell)
        elif isinstance(cell, date) and (cell.year, cell.month) >= _FIRST_MONTH:
            shown = "yyyy-mm-dd" if type(cell) is date else "yyyy-mm-dd hh:mm:ss"
            sheet.write_datetime(row, at, cell, self._style(shown))
        elif len(text := _spelled(cell)) > _SHEET_CELL:
            raise InputError(f"A text in row {row + 1} is too long for a sheet. Write .csv instead.")
        elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML
            sheet.write_rich_string(row, at, text[:1], text[1:2], text[2:])
        elif text:
            sheet.write_string(row, at, text)


def _as_date(cell: Any) -> Any:
    """The date or moment that an ISO text spells. Anything else stays as it is."""
    if isinstance(cell, str) and re.match(r"\d{4}-\d\d-\d\d", cell):
        with suppress(ValueError):
            return date.fromisoformat(cell) if len(cell) == 10 else datetime.fromisoformat(cell)
    return cell


def renamed_inputs(own: Sequence[str], added: Sequence[str]) -> list[str]:
    """The input's column names, with a prefix on those that the answers need."""
    taken = {name.strip().lower() for name in (*own, *added)}
    names = []
    for name in own:
        if name.strip().lower() in added:
            while name.strip().lower() in taken:
                name = f"input_{name.strip()}"
            taken.add(name.lower())
        names.append(name)
    return names
