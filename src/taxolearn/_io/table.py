"""What readers give: rows under named columns, or a matrix. Finds the header of a grid."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice
from statistics import median_low
from typing import TYPE_CHECKING

from taxolearn._data.cells import as_text, is_blank
from taxolearn._io.rows import LINES_PER_FILE, Piece, Row, RowBlock, RowStream, in_blocks, pieces_of
from taxolearn._io.source import Source
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_COLUMNS
from taxolearn._taxonomy.ids import folded
from taxolearn._taxonomy.outline import Outline

if TYPE_CHECKING:
    import numpy as np
    from scipy import sparse

SAMPLE_ROWS = 60

_USUAL_HEADINGS = {"text", "label", "labels", "id", "title", "description", "code", "category"}


@dataclass
class Table:
    """An open table: its column names, its rows yet to be read, and what its reader found out about it."""

    name: str
    form: str  # how it was read, in words
    columns: list[str]
    rows: Iterator[Row]  # each as wide as `columns`
    unit: str = "line"  # what the rows' numbers count
    named_by_format: bool = False  # the columns are "text" and "label" because the format has no header
    format: str | None = None  # as --format names it
    header_line: int | None = None  # where a row of a grid names the columns
    decimal: str | None = None  # the mark, where the format prescribes one
    settled: dict[str, str | int] = field(default_factory=dict)  # the options that repeat this reading
    kinds: dict[str, str] = field(default_factory=dict)  # declared: a schema's kind, label or index
    targets: Sequence[int] = ()  # the columns of labels, where the format tells them
    outline: Outline | None = None
    label_form: str | None = None  # of those columns
    label_doubt: str = ""  # why they may be the wrong ones
    unlabelled: str | None = None  # what to do with a row that has no label, where the format tells it
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)  # by column and code
    aliases: dict[str, str] = field(default_factory=dict)  # other names for columns
    notes: list[str] = field(default_factory=list)  # what the user should know about this reading
    files: Sequence[str] = ()  # if it joins several

    def peek(self, count: int) -> list[Row]:
        """Return the first rows, and leave them to be read."""
        first = list(islice(self.rows, count))
        self.rows = RowStream(chain(first, pieces_of(self.rows)))
        return first

    def blocks(self, most_rows: int) -> Iterator[RowBlock]:
        """Read the rows by column, in blocks that each come from one file. No rows give one empty block."""
        return in_blocks(self.rows, len(self.columns), most_rows)

    def locate(self, line: int) -> tuple[str, int]:
        """Return the file of the row with this number, and the row's own number in that file."""
        if not self.files:
            return self.name, line
        return self.files[line // LINES_PER_FILE], line % LINES_PER_FILE

    def error(self, message: str, line: int | None = None) -> InputError:
        """Return an error whose message starts with the table's name, or with a row's file and line."""
        if line is None:
            return InputError(f"{self.name}: {message}")
        file, number = self.locate(line)
        return InputError(f"{file}, {self.unit} {number}: {message}")

    def matches(self, name: str) -> list[int]:
        """Return the places of the columns with this name or alias, or else with the same `heading_key`."""
        for own in (name, self.aliases.get(name)):
            if own in self.columns:
                return [self.columns.index(own)]
        return [at for at, column in enumerate(self.columns) if heading_key(column) == heading_key(name)]

    def first_of(self, *names: str | None) -> int | None:
        """Return the place of the first of these columns that the table has, or None."""
        return next((self.find(name, "") for name in names if name and self.matches(name)), None)

    def repeats_header(self, cells: list[object]) -> bool:
        """Tell whether a row repeats the header, as in files that were joined end to end.

        In a table of one column, such a cell is a text like any other.
        """
        if len(cells) < 2 or self.named_by_format:
            return False
        if cells[0] != self.columns[0] and cells[1] != self.columns[1]:  # a quick test for most rows
            return False
        first, *others = map(as_text, cells)
        if first.startswith("\ufeff"):  # the later file's byte-order mark, behind which quotes count as text
            first = first[1:].strip('"')
        return distinct_names([first, *others]) == self.columns

    def find(self, name: str, remedy: str) -> int:
        """Return the place of the one column with this name. If there is none, the error ends in `remedy`."""
        found = self.matches(name)
        if not found:
            if self.header_line and any(column.isdigit() or len(column) > 50 for column in self.columns):
                remedy += " If those are data and not headings, add --header-row 0."
            raise self.error(f"No column is called {name!r}. It has {listing(self.columns, 12)}. {remedy}")
        if len(found) > 1 or f"{self.columns[found[0]]} (2)" in self.columns:
            raise self.error(f"Several columns are called {name!r}. Rename all but one.")
        return found[0]


@dataclass(frozen=True)
class ExpectedHeader:
    """What a caller knows about a table's header, by which it is found among the first rows."""

    is_heading: Callable[[str], bool]
    least: int  # so many such cells make a row the header
    first_data: Callable[[Sequence[Row]], int] | None = None  # where a sample's rows are plainly no header
    names: Sequence[str] = ()  # the headings, where they are known

    @classmethod
    def named(cls, names: Sequence[str]) -> ExpectedHeader:
        """Expect a header with two of these names, or with the only one."""
        keys = set(map(heading_key, names))
        return cls(lambda cell: heading_key(cell) in keys, max(1, min(2, len(keys))), names=names)

    def hits(self, cells: Sequence[object]) -> int:
        """Count the different expected headings in a row, or return 0 if they are fewer than `least`."""
        texts = (cell for cell in cells if isinstance(cell, str) and len(cell) < 200)
        count = len(set(map(heading_key, filter(self.is_heading, texts))))
        return count if count >= self.least else 0


@contextmanager
def at_line(table: Table, line: int) -> Iterator[None]:
    """Put a row's file and line before the message of any `InputError` raised in the block."""
    try:
        yield
    except InputError as error:
        raise table.error(str(error), line) from None


def heading_key(heading: str) -> str:
    """Return a heading as it is compared: case-folded, with underscores as single spaces."""
    return re.sub(r"[\s_]+", " ", folded(heading))


@dataclass(frozen=True)
class Header:
    """The row at which a grid's table starts."""

    line: int
    cells: Sequence[object]  # empty ones if the columns have no names
    is_lacking: bool = False  # then `line` holds the first row of data
    is_below_titles: bool = False


def grid_table(source: Source, form: str, grid: Iterator[Piece], header: Header, unit: str) -> Table:
    """Make a table from a grid's rows below its header, each padded to the header's width."""
    if len(header.cells) > MAX_COLUMNS:
        raise source.error(f"It has more than {MAX_COLUMNS:,} columns. Use LIBSVM or .npz for such data.")
    table = Table(source.name, form, distinct_names(map(as_text, header.cells)), iter(()), unit)
    if header.is_lacking:
        table.form += ", no header"
        table.settled["header_row"] = 0
    elif header.is_below_titles:
        table.form += f", header on {unit} {header.line}"
        table.settled["header_row"] = header.line
    table.header_line = None if header.is_lacking else header.line
    first = header.line if header.is_lacking else header.line + 1
    body = dropwhile(lambda piece: not isinstance(piece, RowBlock) and piece[0] < first, grid)
    table.rows = RowStream(_pad_rows(body, table, source.options.flag("delimiter")))
    return table


def distinct_names(headings: Iterable[str]) -> list[str]:
    """Return a unique name for each heading: "column 3" for an empty one, and "size (2)" for a repeat."""
    names: dict[str, int] = {}
    for number, heading in enumerate(headings, 1):
        name = base = heading.strip() or f"column {number}"
        while name in names:
            names[base] += 1
            name = f"{base} ({names[base]})"
        names[name] = 1
    return list(names)


def _pad_rows(pieces: Iterable[Piece], table: Table, flag: str) -> Iterator[Piece]:
    """Pad short rows to the header's width, skip blank lines, and refuse rows that are too long."""
    width = len(table.columns)
    for piece in pieces:
        if isinstance(piece, RowBlock):
            yield piece
            continue
        line, cells = piece
        if len(cells) != width:
            if width > 1 and len(cells) <= 1 and all(map(is_blank, cells)):
                continue  # a blank line; in a file of one column it is an empty text
            if cells == ["```"]:
                raise table.error("This is a Markdown fence. Remove it, and the one above the table.", line)
            if not all(map(is_blank, cells[width:])):
                raise table.error(
                    f"It has {len(cells)} cells, but the header has {width}. "
                    f"Put quotes around a cell that holds the delimiter, or name the right one with {flag}.",
                    line,
                )
            cells = cells[:width] + [""] * (width - len(cells))
        yield line, cells


@dataclass
class Matrix:
    """The rows of a LIBSVM or NumPy file: their features, label cells and line numbers."""

    X: sparse.csr_array | np.ndarray
    labels: list[object] | None  # a cell for each row
    lines: list[int]


@dataclass
class MatrixFiles:
    """Files of one matrix format, not yet read."""

    name: str
    format: str
    sources: list[Source]


def sample_size(source: Source) -> int:
    """Return how many of a file's first rows to search for its header."""
    return SAMPLE_ROWS + max(source.options.header_row or 0, source.defaults.header_row or 0, 0)


def header_position(source: Source, sample: Sequence[Row], expected: ExpectedHeader) -> int:
    """Return the header's place in a sample of rows, or the sample's length if it lies beyond.

    It is the row that the user named, or the one with the expected headings, or else the first that is about
    as full as those below.
    """
    if given := source.options.header_row:
        return next((at for at, (line, _) in enumerate(sample) if line >= given), len(sample))
    above = sample[: _first_data(sample, expected)]
    scores = [(expected.hits(cells), line == source.defaults.header_row) for line, cells in above]
    if given is None and any(hits for hits, _ in scores):
        return scores.index(max(scores))
    filled = [sum(not is_blank(cell) for cell in cells) for _, cells in sample]
    usual = median_low([count for count in filled[len(filled) // 2 :] if count] or [1])
    if expected.first_data and max(filled[: len(above)], default=0) > 1:
        usual = max(usual, 2)  # a staircase fills one cell in a row, as a title does
    # With no header, only a lone cell is a title.
    full = (at for at, count in enumerate(filled) if 2 * count > usual or (given == 0 and count > 1))
    return min(next(full, 0), len(above))


def _first_data(sample: Sequence[Row], expected: ExpectedHeader) -> int:
    """Return the place of the first row that is plainly data, or the sample's length if that is not known."""
    return expected.first_data(sample) if expected.first_data else len(sample)


def find_header(source: Source, grid: Iterator[Row], expected: ExpectedHeader) -> Header:
    """Find a grid's header among its first rows, or find that it has none. This uses up rows of `grid`."""
    flag = source.options.flag("header_row")
    sample = list(islice(grid, sample_size(source)))
    start = header_position(source, sample, expected)
    if start == len(sample):
        raise source.error(f"It has no header. Check the file, or {flag}.")
    line, cells = sample[start]
    is_lacking = source.options.header_row == 0
    if source.options.header_row is None:
        had_none = source.defaults.header_row == 0 and not expected.hits(cells)
        is_lacking = had_none or start == _first_data(sample, expected)
        if had_none and any(heading_key(str(cell)) in _USUAL_HEADINGS for cell in cells):
            raise source.error(
                f"This looks like a header, but the training file had none. Remove it, or pass {flag} 0.",
                line,
            )
    if not is_lacking:
        return Header(line, cells, is_below_titles=start > 0)
    # A taxonomy's rows differ in length, and the longest tells the width.
    rows = chain(sample, grid) if expected.first_data else sample
    return Header(line, [""] * max(len(cells) for _, cells in rows), is_lacking=True)
