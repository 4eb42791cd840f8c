"""The files of SPSS, Stata and SAS, through pyreadstat. A value that is declared missing is an empty cell."""

import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from taxolearn._data.cells import Shown, as_text
from taxolearn._data.schema import CATEGORICAL
from taxolearn._io.source import Source
from taxolearn._io.table import Row, Table, distinct_names
from taxolearn._runtime.errors import InputError, import_extra
from taxolearn._runtime.limits import MAX_COLUMNS

if TYPE_CHECKING:
    from pandas import Series

ValueLabels = Mapping[str, Mapping[str, str]]  # by column and code

STATISTICAL = {"spss": "SPSS", "stata": "Stata", "sas": "SAS"}
_SIGNATURES = {
    "spss": rb"\$FL[23]@\(#\)",
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "sas": rb"\x00{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB",
}
_PADDED = re.compile(r"N(\d\d?)(?:\.0)?|%0(\d\d?)\.0f|Z(\d\d?)\.?0?")  # formats that show first zeros
_CHUNK_ROWS, _CHUNK_CELLS = 50_000, 2_000_000
# How a Stata variable says that its numbers only count codes, and what parts code and name in its labels.
_NUMBERED, _JOINT = " (numbered codes)", " — "
_SPSS_WORDS = {"all", "and", "by", "eq", "ge", "gt", "le", "lt", "ne", "not", "or", "to", "with"}
_STATA_WORDS = {"byte", "double", "float", "if", "in", "int", "long", "strl", "using", "with"}


def statistical_format(head: bytes) -> str | None:
    """Return "spss", "stata" or "sas" if a file's first bytes show that format, and else None."""
    return next((format for format, signature in _SIGNATURES.items() if re.match(signature, head)), None)


def read_statistical(source: Source, format: str) -> Table:
    """Read a file of SPSS, Stata or SAS as a table, with its value labels."""
    with _open_reader(source, format) as read:
        _, about = read(metadataonly=True)
        if about.number_columns > MAX_COLUMNS:
            raise source.error(f"It has more than {MAX_COLUMNS:,} variables. Keep those that you need.")
        source.check_size((about.number_rows or 0) * about.number_columns)
        first, _ = read(row_limit=1000)
    table = Table(
        source.name, STATISTICAL[format], distinct_names(about.column_names), iter(()), "row", decimal="."
    )
    table.unlabelled = "skip"  # a missing code says that there was no answer, not that no category applies
    codes: dict[int, dict[float, str]] = {}  # by the place of each variable that numbers them
    for name, labels in about.variable_value_labels.items():
        if (about.column_names_to_labels[name] or "").endswith(_NUMBERED):
            codes[about.column_names.index(name)] = {n: x.partition(_JOINT)[0] for n, x in labels.items()}
            continue
        table.value_labels[name] = {as_text(code): label for code, label in labels.items()}
        if sum(value in labels for value in first[name]) > sum(map(_is_present, first[name])) / 2:
            table.kinds[name] = CATEGORICAL
    shown = (_PADDED.fullmatch(about.original_variable_types.get(name) or "") for name in about.column_names)
    table.rows = _rows(source, format, [int(match[match.lastindex or 0]) if match else 0 for match in shown])
    if codes:
        table.rows = (
            (line, [codes[at].get(x, x) if at in codes else x for at, x in enumerate(cells)])
            for line, cells in table.rows
        )
    return table


@contextmanager
def _open_reader(source: Source, format: str) -> Iterator[Callable[..., Any]]:
    """Open the file, and yield a function that reads some rows, as columns and metadata."""
    library = import_extra("pyreadstat", "statistics")
    sas = library.read_xport if source.head.startswith(b"HEADER") else library.read_sas7bdat
    reader = {"spss": library.read_sav, "stata": library.read_dta, "sas": sas}[format]
    with source.seekable() as file:

        def read(**part: object) -> Any:
            file.seek(0)
            try:
                return reader(file, output_format="dict", encoding=source.options.encoding, **part)
            except (library.ReadstatError, library.PyreadstatError, ValueError, OverflowError) as error:
                raise source.error(
                    f"It is not readable as {STATISTICAL[format]} ({error}). Save it again, or name the "
                    f"encoding of its texts with {source.options.flag('encoding')}."
                ) from error

        yield read


def _rows(source: Source, format: str, widths: list[int]) -> Iterator[Row]:
    """Yield the file's rows, read in chunks. `widths` has the digits that each column is padded to, or 0."""
    size, start = max(1, min(_CHUNK_ROWS, _CHUNK_CELLS // max(len(widths), 1))), 0
    with _open_reader(source, format) as read:
        while True:
            chunk, _ = read(row_offset=start, row_limit=size)
            columns = [
                [_cell(x, width) for x in cells] for cells, width in zip(chunk.values(), widths, strict=True)
            ]
            yield from enumerate(map(list, zip(*columns, strict=True)), start + 1)
            if not columns or len(columns[0]) < size:
                return
            start += size


def _is_present(value: object) -> bool:
    """Tell whether a value is neither None nor NaN."""
    return value is not None and value == value


def _cell(value: object, width: int) -> object:
    """Convert a value to a cell: None if it is missing, and a whole number padded with zeros to `width`.

    These programs keep codes as floats, and show their first zeros by a format of that width.
    """
    if not _is_present(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        value = int(value)
    if width and isinstance(value, int) and value >= 0:
        return Shown(str(value).zfill(width), value, "0" * width)
    return value


def write_statistical(
    file: IO[bytes],
    format: str,
    headings: Sequence[str],
    columns: Sequence[list[object]],
    labels: ValueLabels,
) -> None:
    """Write SPSS or Stata. A heading that is no valid name becomes one, and stays as the variable's label."""
    library, pandas = import_extra("pyreadstat", "statistics"), import_extra("pandas", "statistics")
    variables, value_labels, titles = {}, {}, {}
    for name, heading, cells in zip(_variable_names(headings), headings, columns, strict=True):
        titles[name] = _truncated(heading, 80)
        if heading in labels:
            variables[name], value_labels[name], is_numbered = _coded_column(format, cells, labels[heading])
            if is_numbered:
                titles[name] = _truncated(heading, 60) + _NUMBERED
        else:
            variables[name] = _series(cells)
    write = library.write_sav if format == "spss" else library.write_dta
    with tempfile.TemporaryDirectory() as folder:
        try:
            write(
                pandas.DataFrame(variables),
                path := Path(folder, "table"),
                column_labels=titles,
                variable_value_labels={name: own for name, own in value_labels.items() if own},
            )
        except (library.ReadstatError, library.PyreadstatError) as error:
            raise InputError(
                f"{STATISTICAL[format]} cannot hold the table ({error}). Write .csv instead."
            ) from error
        with path.open("rb") as written:
            shutil.copyfileobj(written, file)


def _variable_names(headings: Iterable[str]) -> list[str]:
    """Turn headings into names that SPSS and Stata take: distinct, of ASCII letters, digits and "_"."""
    names: dict[str, str] = {}
    for heading in headings:
        stem = re.sub(r"\W+", "_", heading, flags=re.ASCII).strip("_")
        if not stem[:1].isalpha() or stem.lower() in _SPSS_WORDS | _STATA_WORDS:
            stem = f"v_{stem}".rstrip("_")
        name, number = stem[:32].rstrip("_"), 1
        while name.lower() in names:
            number += 1
            name = f"{stem[:26]}_{number}"
        names[name.lower()] = name
    return list(names.values())


def _coded_column(
    format: str, cells: list[object], names: Mapping[str, str]
) -> tuple["Series", dict[int, str] | dict[str, str], bool]:
    """Return a column of codes as a series, with its value labels and whether it was numbered.

    Stata labels only whole numbers. So other codes are numbered there, and stand in the labels.
    """
    import pandas

    codes = list(map(as_text, cells))
    known = list(dict.fromkeys(filter(None, [*names, *codes])))
    if all(re.fullmatch(r"0|-?[1-9]\d{0,8}", code) for code in known):
        numbers = pandas.Series([int(code) if code else None for code in codes], dtype=float)
        return numbers, {int(code): _truncated(name, 120) for code, name in names.items() if name}, False
    if format == "spss":
        used = set(codes)  # a label's code must fit the variable's width
        return (
            pandas.Series(codes, dtype=object),
            {code: _truncated(name, 120) for code, name in names.items() if name and code in used},
            False,
        )
    places = {code: number for number, code in enumerate(known, 1)}
    titles = {number: _JOINT.join(filter(None, [code, names.get(code)])) for code, number in places.items()}
    return pandas.Series(list(map(places.get, codes)), dtype=float), titles, True


def _series(cells: list[object]) -> "Series":
    """Convert cells to a pandas series of numbers, dates or texts.

    A variable has one type, so a mixture is text. An empty cell among numbers or dates is missing.
    """
    import pandas

    values = [None if cell == "" else cell for cell in cells]
    kinds = {type(value) for value in values if value is not None}
    if (
        kinds
        and kinds <= {int, float, bool}
        and all(abs(value) < 2**53 for value in values if type(value) is int)
    ):
        return pandas.Series(values, dtype=float)
    if kinds == {date}:
        # pyreadstat guesses the type of objects from a column's first 100 cells, which may be empty, but
        # that of a categorical column from its categories.
        return pandas.Series(values, dtype="category")
    if kinds and kinds <= {date, datetime}:
        # These programs have no time zones, and keep the time that the clock showed.
        values = [value.replace(tzinfo=None) if isinstance(value, datetime) else value for value in values]
        return pandas.Series(np.array(values, "datetime64[us]"))
    return pandas.Series(list(map(as_text, cells)), dtype=object)


def _truncated(text: str, size: int) -> str:
    """Truncate a text to at most `size` bytes of UTF-8."""
    return text.encode()[:size].decode(errors="ignore")
