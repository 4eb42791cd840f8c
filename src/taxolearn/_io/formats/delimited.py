"""CSV and its relatives: finding the dialect, reading the rows, and keeping formulas from running."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from taxolearn._data.cells import is_blank
from taxolearn._data.texts import Texts
from taxolearn._io.formats.bulk_csv import MOST_COLUMNS, LineCursor, RegularRecords
from taxolearn._io.rows import Piece, Row, RowBlock
from taxolearn._io.source import Source
from taxolearn._io.table import (
    ExpectedHeader,
    Table,
    find_header,
    grid_table,
    header_position,
    sample_size,
)
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.limits import MAX_CELL

if TYPE_CHECKING:
    from _csv import Reader

ONE_COLUMN = "\x1f"  # a delimiter that texts do not hold
DECLARATION = re.compile(r'"?sep=(.)"?[\r\n]')  # Excel's way to name the delimiter
_FORMS = {",": "CSV", "\t": "TSV", ";": "CSV with semicolons", "|": "CSV with bars", ONE_COLUMN: "one column"}
_IRREGULAR_ROWS = 64  # that the csv module reads before Arrow is tried again

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE = re.compile(r"-(\d++[.,]?\d*+|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Dialect:
    """How a delimited file separates and quotes its cells."""

    delimiter: str
    is_quoted: bool = True
    is_spaced: bool = False  # a space follows each delimiter

    def reader(self, lines: Iterable[str], *, strict: bool = True) -> "Reader":
        """Return a `csv.reader` of these lines. Unless `strict`, it accepts badly closed quotes."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.is_quoted else csv.QUOTE_NONE,
            skipinitialspace=self.is_spaced,
            strict=strict,
        )


def read_delimited(source: Source, expected: ExpectedHeader, *, tabs: bool) -> Table:
    """Open a CSV file or a relative as a table, finding its dialect and header. `tabs` means TSV."""
    dialect = find_dialect(source, expected, tabs=tabs)
    header = find_header(source, delimited_rows(source, dialect), expected)
    form = _FORMS.get(dialect.delimiter, f"cells between {dialect.delimiter!r}")
    if not dialect.is_quoted:
        form += ", quotes as text"
    if regular := _regular_records(source, dialect, len(header.cells)):
        rows: Iterator[Piece] = _rows_in_bulk(source, dialect, regular, header.line)
    else:
        rows = delimited_rows(source, dialect)
    table = grid_table(source, form, rows, header, "line")
    if dialect.delimiter != ONE_COLUMN:
        table.settled["delimiter"] = dialect.delimiter
    if not dialect.is_quoted:
        table.settled["quoting"] = "none"
    return table


def delimited_rows(source: Source, dialect: Dialect) -> Iterator[Row]:
    """Yield every record of a file, titles and header included."""
    lines = source.lines()
    if DECLARATION.match(source.sample):
        next(lines)
        return _parsed_rows(source, dialect, lines, 2)
    return _parsed_rows(source, dialect, lines, 1)


def _parsed_rows(source: Source, dialect: Dialect, lines: Iterator[str], first: int) -> Iterator[Row]:
    """Yield the records that the csv module parses from lines, of which the first has the number `first`.

    It reads no line ahead, so the caller may go on with `lines` after any record.
    """
    reader, line = dialect.reader(lines), first
    try:
        for cells in reader:
            yield line, list(map(unescape_formula, cells)) if "'" in "".join(cells) else cells
            line = reader.line_num + first
    except csv.Error as error:
        if "limit" in str(error):
            message = f"A cell is longer than {MAX_CELL:,} characters. Shorten it, or close its quotes."
        else:
            flag = source.options.flag("quoting")
            message = f"A quoted cell is not closed properly. Correct it, or pass {flag} none."
        raise source.error(message, line) from error


def _regular_records(
    source: Source, dialect: Dialect, width: int, *, has_line_breaks: bool = True
) -> RegularRecords | None:
    """Return a parser for the records that Arrow may read, or None if it should not read this file."""
    is_usual = "\0" < dialect.delimiter < "\x7f" and not dialect.is_spaced and 0 < width <= MOST_COLUMNS
    if not (is_usual and source.is_large):
        return None
    return RegularRecords(
        dialect.delimiter, width, is_quoted=dialect.is_quoted, has_line_breaks=has_line_breaks
    )


def _rows_in_bulk(
    source: Source, dialect: Dialect, regular: RegularRecords, header_line: int
) -> Iterator[Piece]:
    """Yield what `delimited_rows` does, with each regular stretch below the header as one block."""
    lines = LineCursor(source.chunks())
    if DECLARATION.match(source.sample):
        next(lines)
    while True:
        first = lines.n_lines + 1
        if first > header_line and (stretch := lines.take_stretch(regular)):
            numbers, columns = regular.parse(stretch, first)
            yield RowBlock(numbers, list(map(_unescape_formulas, columns)))
        else:
            yield from islice(_parsed_rows(source, dialect, lines, first), _IRREGULAR_ROWS)
            if lines.n_lines < first:
                return


def _unescape_formulas(texts: Texts) -> Texts:
    """Remove the apostrophe from each text that is an escaped formula."""
    return texts.changed(np.flatnonzero(texts.first_bytes() == ord("'")), unescape_formula)


def find_dialect(source: Source, expected: ExpectedHeader, *, tabs: bool = False) -> Dialect:
    """Work out a file's delimiter and quoting, from the user's options or else from its content."""
    delimiter = _given_delimiter(source) or ("\t" if tabs else _likely_delimiter(source, expected))
    header = _header_cells(source, _sample_rows(source, Dialect(delimiter)), expected)
    is_spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    dialect = Dialect(delimiter, is_spaced=is_spaced)
    if source.options.quoting:
        return replace(dialect, is_quoted=source.options.quoting == "double")
    if _is_unquoted_like_training(source, dialect, header):
        return replace(dialect, is_quoted=False)
    if delimiter in ("\t", ONE_COLUMN):  # such files are often written with no regard for quotes
        return replace(dialect, is_quoted=_quotes_enclose(source, dialect, len(header)))
    return dialect


def has_expected_header(source: Source, expected: ExpectedHeader) -> bool:
    """Tell whether a file, read as a delimited table, has a header with the expected headings."""
    rows = _sample_rows(source, Dialect(_given_delimiter(source) or _likely_delimiter(source, expected)))
    return expected.hits(_header_cells(source, rows, expected)) > 0


def _given_delimiter(source: Source) -> str | None:
    """Return the delimiter that the user or the file's "sep=" line names, or None."""
    given = source.options.delimiter
    if given is None:
        declared = DECLARATION.match(source.sample)
        return declared[1] if declared else None
    if given in ("tab", "\\t"):
        return "\t"
    if len(given) != 1 or given in '"\r\n':
        raise InputError(f"{source.options.flag('delimiter')} takes one character or 'tab', not {given!r}.")
    return given


def _likely_delimiter(source: Source, expected: ExpectedHeader) -> str:
    """Return the delimiter that reveals the expected headings, or else gives most rows the header's width."""
    usual = source.defaults.delimiter

    def score(delimiter: str) -> tuple[int, bool, float, bool, int]:
        rows = _sample_rows(source, Dialect(delimiter))
        header = _header_cells(source, rows, expected)
        even_share = sum(len(cells) == len(header) for _, cells in rows) / max(len(rows), 1)
        is_split = len(header) > 1
        return (
            expected.hits(header),
            is_split,
            round(even_share, 1),
            is_split and delimiter == usual,
            len(header),
        )

    return max(dict.fromkeys([ONE_COLUMN, "\t", ";", ",", "|", usual or ","]), key=score)


def _is_unquoted_like_training(source: Source, dialect: Dialect, header: list[str]) -> bool:
    """Tell whether the training file's quotes were text, and this file's first rows can be read so too."""
    if source.defaults.quoting != "none" or dialect.delimiter not in (source.defaults.delimiter, ONE_COLUMN):
        return False
    rows = [cells for _, cells in _sample_rows(source, replace(dialect, is_quoted=False, is_spaced=False))]
    return header in rows and all(len(cells) == len(header) for cells in rows[rows.index(header) :])


def _quotes_enclose(source: Source, dialect: Dialect, width: int) -> bool:
    """Tell whether a file's quotes enclose cells. They do not if one is never closed properly.

    Quotes that join lines which are each a whole row could mean either, and raise an error.
    """
    lines = LineCursor(source.chunks())
    regular = _regular_records(source, dialect, width, has_line_breaks=False)
    reader = dialect.reader(lines)
    try:
        for count in itertools.count():
            if regular and count % _IRREGULAR_ROWS == 0:
                while lines.take_stretch(regular):
                    pass  # regular records on one line each cast no doubt
            first = lines.n_lines + 1
            if (cells := next(reader, None)) is None:
                break
            if lines.n_lines > first and width > 1:
                joined = dialect.delimiter.join(cells).splitlines()
                if all(part.count(dialect.delimiter) == width - 1 for part in joined):
                    flag = source.options.flag("quoting")
                    raise source.error(
                        f"Quotes join the lines up to {lines.n_lines}, but each is also a whole row. "
                        f"Pass {flag} none if the quotes are text, or {flag} double if they enclose a cell.",
                        first,
                    )
    except csv.Error:
        return False
    return True


def _sample_rows(source: Source, dialect: Dialect) -> list[Row]:
    """Parse a file's first rows leniently in a dialect, and return those that are not blank."""
    reader = dialect.reader(io.StringIO(source.sample, newline=""), strict=False)
    rows: list[Row] = []
    with suppress(csv.Error):  # the real reading will say where
        for cells in islice(reader, sample_size(source)):
            if all(map(is_blank, cells)):
                continue
            rows.append((reader.line_num, cells))
    return rows


def _header_cells(source: Source, rows: list[Row], expected: ExpectedHeader) -> list[str]:
    """Return the cells of the header among a file's first rows, or none if it is not among them."""
    at = header_position(source, rows, expected)
    return rows[at][1] if at < len(rows) else []


def escape_formula(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NEGATIVE.fullmatch(text) else text


def may_hold_formula(texts: Iterable[str]) -> bool:
    """Tell, in one search, whether any of the texts starts like a formula."""
    return re.search(f"\0{_FORMULA.pattern}", "\0".join(["", *texts])) is not None


def escape_formulas(texts: Texts) -> Texts:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""
    return texts.changed(np.flatnonzero(np.isin(texts.first_bytes(), list(b"'=+-@\t\r"))), escape_formula)


def unescape_formula(text: str) -> str:
    """Remove the apostrophe that `escape_formula` puts before a formula."""
    return text[1:] if text[:1] == "'" and _FORMULA.match(text) else text
