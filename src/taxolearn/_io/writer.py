"""Writing a table in parts, whole or not at all."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from itertools import islice
from pathlib import Path
from typing import IO

from taxolearn._io.formats.statistical import ValueLabels, write_statistical
from taxolearn._io.source import COMPRESSORS, format_suffix
from taxolearn._io.writers.cells import WriteColumns, format_cell, plain_value
from taxolearn._io.writers.delimited import CsvWriter
from taxolearn._io.writers.parquet import parquet_writer
from taxolearn._io.writers.workbook import workbook_writer
from taxolearn._runtime.atomic import check_output, replacing
from taxolearn._runtime.errors import InputError, import_extra

Target = str | os.PathLike[str] | None

ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".sav", ".dta", ".txt", "")
_ROWS_AT_ONCE = 8192


class TableWriter:
    """Appends to a table. Call it with rows, or call `columns` with the same cells by column."""

    def __init__(self, columns: WriteColumns) -> None:
        self.columns = columns

    def __call__(self, rows: Iterable[Sequence[object]]) -> None:
        rows = iter(rows)
        while part := list(islice(rows, _ROWS_AT_ONCE)):
            self.columns(list(zip(*part, strict=True)))


@contextmanager
def write_table(
    target: Target,
    columns: Sequence[str],
    *,
    inputs: Iterable[Target] = (),
    protect_formulas: bool = True,
    value_labels: ValueLabels | None = None,
    dates: Collection[str] = (),
    sheets: Mapping[str, Iterable[Sequence[object]]] | None = None,
) -> Iterator[TableWriter]:
    """Yield a writer for these columns. The ending tells the format; None or "-" is standard output.

    The target may be none of the `inputs`. In CSV and TSV, `protect_formulas` puts an apostrophe before what
    a spreadsheet would run. SPSS and Stata keep `value_labels`, the name of each code by column.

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
        writer: AbstractContextManager[WriteColumns]
        if ending == ".xlsx":
            writer = workbook_writer(file, columns, dates, {} if sheets is None else sheets)
        elif ending in (".sav", ".dta"):
            format = "spss" if ending == ".sav" else "stata"
            writer = _statistical_writer(file, format, columns, value_labels or {})
        elif ending == ".parquet":
            writer = parquet_writer(file, columns)
        elif ending in (".jsonl", ".ndjson"):
            writer = _json_lines_writer(file, columns)
        else:
            delimiter = "\t" if ending == ".tsv" else ","
            writer = nullcontext(CsvWriter(file, columns, delimiter, protect_formulas))
        with writer as write:
            yield TableWriter(write)


@contextmanager
def open_output(target: Target) -> Iterator[IO[bytes]]:
    """Open standard output, or a file that replaces the target once whole, compressed as its ending says."""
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
        elif ending in COMPRESSORS:
            yield stack.enter_context(COMPRESSORS[ending].open(file, "wb"))
        else:
            yield file


@contextmanager
def _json_lines_writer(file: IO[bytes], columns: Sequence[str]) -> Iterator[WriteColumns]:
    """Yield a function that appends columns to a JSON Lines file, as an object for each row."""

    def write(cells: Sequence[Sequence[object]]) -> None:
        records = (dict(zip(columns, map(plain_value, row), strict=True)) for row in zip(*cells, strict=True))
        lines = (json.dumps(record, ensure_ascii=False, default=str) + "\n" for record in records)
        file.write("".join(lines).encode())

    yield write


@contextmanager
def _statistical_writer(
    file: IO[bytes], format: str, headings: Sequence[str], labels: ValueLabels
) -> Iterator[WriteColumns]:
    """Yield a function that appends columns to an SPSS or Stata file.

    pyreadstat writes a table at once, so the rows wait in memory.
    """
    import_extra("pyreadstat", "statistics")
    columns: list[list[object]] = [[] for _ in headings]

    def write(parts: Sequence[Sequence[object]]) -> None:
        for column, part in zip(columns, parts, strict=True):
            for cell in map(plain_value, part):
                column.append(format_cell(cell) if isinstance(cell, list | tuple | dict) else cell)

    yield write
    write_statistical(file, format, headings, columns, labels)


def renamed_inputs(own: Sequence[str], added: Sequence[str]) -> list[str]:
    """Return the input's `own` column names, with "input_" before those that clash with the `added` ones."""
    taken = {name.strip().lower() for name in (*own, *added)}
    names = []
    for name in own:
        if name.strip().lower() in added:
            while name.strip().lower() in taken:
                name = f"input_{name.strip()}"
            taken.add(name.lower())
        names.append(name)
    return names
