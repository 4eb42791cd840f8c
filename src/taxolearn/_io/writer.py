"""Writing a table row by row, whole or not at all."""

import csv
import io
import json
import math
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import date
from functools import cache
from operator import itemgetter
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

from taxolearn._data.cells import Shown
from taxolearn._io.formats.delimited import may_hold_formula, protected
from taxolearn._io.source import COMPRESSORS, format_suffix
from taxolearn._runtime.atomic import check_output, replacing
from taxolearn._runtime.errors import InputError, import_extra

Target = str | os.PathLike[str] | None
Write = Callable[[Iterable[Sequence[Any]]], None]

ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".txt", "")
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_576, 16_384, 32_767


@contextmanager
def write_table(
    target: Target, columns: Sequence[str], *, inputs: Iterable[Target] = (), protect_formulas: bool = True
) -> Iterator[Write]:
    """Yield a function that takes rows. The ending tells the format; None or "-" is standard output."""
    check_output(target, inputs)
    ending = format_suffix(target or "")
    if ending not in ENDINGS:
        raise InputError(
            f"Cannot write {ending} files. End the name in .csv, .tsv, .jsonl, .parquet or .xlsx."
        )
    with open_output(target) as file:
        writer: AbstractContextManager[Write]
        if ending == ".xlsx":
            writer = _workbook(file, columns)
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
    as_text: set[int] = set()  # the columns whose cells have no type in common
    with tempfile.TemporaryFile() as waiting:

        def write(rows: Iterable[Sequence[Any]]) -> None:
            batch = [list(map(_plain, cells)) for cells in zip(*rows, strict=True)]
            for at, cells in enumerate(batch):
                try:
                    both = [arrow.schema([("", kind)]) for kind in (types[at], arrow.array(cells).type)]
                    types[at] = arrow.unify_schemas(both, promote_options="permissive").types[0]
                except (arrow.ArrowException, OverflowError):
                    as_text.add(at)
                if any(isinstance(cell, dict) for cell in cells):
                    as_text.add(at)
            if batch:
                pickle.dump(batch, waiting)

        yield write
        end = waiting.tell()
        waiting.seek(0)
        fields = [(name, arrow.string() if at in as_text else types[at]) for at, name in enumerate(columns)]
        with parquet.ParquetWriter(file, arrow.schema(fields)) as writer:
            while waiting.tell() < end:
                batch = pickle.load(waiting)
                for at in as_text:
                    batch[at] = [None if cell is None else _spelled(cell) for cell in batch[at]]
                writer.write_table(arrow.table(batch, schema=writer.schema))


@contextmanager
def _workbook(file: IO[bytes], columns: Sequence[str]) -> Iterator[Write]:
    import xlsxwriter

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        options = {"constant_memory": True, "tmpdir": scratch, "remove_timezone": True}
        packed = io.BytesIO()  # not the file, which XlsxWriter would write to even after a failure closed it
        # Not a `with`: a failed run should not spend time packing a workbook that is thrown away.
        book = xlsxwriter.Workbook(packed, options)
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        style = cache(lambda format: book.add_format({"num_format": format}))
        day, moment = style("yyyy-mm-dd"), style("yyyy-mm-dd hh:mm:ss")
        count = 0

        def write(rows: Iterable[Sequence[Any]]) -> None:
            nonlocal count
            for row in rows:
                if count == _SHEET_ROWS or len(row) > _SHEET_COLUMNS:
                    raise InputError("The table is too large for a sheet. Write .csv or .parquet instead.")
                for at, (given, cell) in enumerate(zip(row, map(_plain, row), strict=True)):
                    if isinstance(given, Shown) and given.number_format:
                        sheet.write_number(count, at, given.number, style(given.number_format))
                    elif isinstance(cell, bool):
                        sheet.write_boolean(count, at, cell)
                    elif isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**15):
                        sheet.write_number(count, at, cell)
                    elif isinstance(cell, date):
                        sheet.write_datetime(count, at, cell, day if type(cell) is date else moment)
                    elif len(text := _spelled(cell)) > _SHEET_CELL:
                        raise InputError(
                            f"A text in row {count + 1} is too long for a sheet. Write .csv instead."
                        )
                    elif text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for XML
                        sheet.write_rich_string(count, at, text[:1], text[1:2], text[2:])
                    elif text:
                        sheet.write_string(count, at, text)
                count += 1

        write([columns])
        yield write
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(*error.args[0].args) from None  # such as a full disk
        file.write(packed.getbuffer())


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
