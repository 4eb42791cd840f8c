"""Writing CSV and TSV, with quotes only where a cell needs them."""

from __future__ import annotations

import csv
import math
from collections.abc import Sequence
from operator import itemgetter
from types import SimpleNamespace
from typing import IO, TYPE_CHECKING

from taxolearn._data.texts import Coded, Texts
from taxolearn._io.formats.delimited import escape_formula, escape_formulas, may_hold_formula
from taxolearn._io.writers.cells import format_cell

if TYPE_CHECKING:
    import pyarrow as pa

_MANY_ROWS = 5000  # at once. Fewer suggest a table too small to repay importing PyArrow


class CsvWriter:
    """Writes a header, and then the columns that it is called with.

    Many rows, and any that came in Arrow's buffers, are put together there, to the same bytes as the csv
    module gives. Arrow's own writer would quote every text.
    """

    def __init__(self, file: IO[bytes], header: Sequence[str], delimiter: str, protect: bool) -> None:
        self._file, self._delimiter, self._protect = file, delimiter, protect
        self._dictionaries: dict[int, tuple[object, Texts]] = {}  # values and their fields, by column
        self([[heading] for heading in header])

    def __call__(self, columns: Sequence[Sequence[object]]) -> None:
        # The csv module quotes a row of one empty cell, which would otherwise be a blank line.
        if len(columns) > 1 and any(
            isinstance(cells, Texts) or len(cells) >= _MANY_ROWS for cells in columns
        ):
            self._write_buffers(columns)
        else:
            self._write_rows(columns)

    def _write_rows(self, columns: Sequence[Sequence[object]]) -> None:
        """Append columns to the file row by row, through the csv module."""
        lines: list[str] = []
        # The csv module quotes only the characters of its own line ending, so it is given both.
        sink = SimpleNamespace(write=lines.append)
        writer = csv.writer(sink, delimiter=self._delimiter, lineterminator="\r\n")
        writer.writerows(zip(*map(self._formatted, columns), strict=True))
        self._file.write("\n".join([*map(itemgetter(slice(-2)), lines), ""]).encode())

    def _write_buffers(self, columns: Sequence[Sequence[object]]) -> None:
        """Append columns to the file by joining them into lines in Arrow's buffers."""
        from pyarrow import compute

        fields = [self._fields(at, cells).array for at, cells in enumerate(columns)]
        lines = compute.binary_join_element_wise(*fields, _scalar(self._delimiter))
        lines = compute.binary_join_element_wise(lines, _scalar(""), _scalar("\n"))
        self._file.write(Texts(lines).utf8.content.data)

    def _formatted(self, cells: Sequence[object]) -> Sequence[object]:
        """Return a column as finite floats, or as texts with formulas escaped if that is wanted."""
        kinds = set(map(type, cells))
        if kinds == {float} and math.isfinite(sum(cells)):  # type: ignore[arg-type]
            return cells
        texts = [cell if isinstance(cell, str) else format_cell(cell) for cell in cells]
        return list(map(escape_formula, texts)) if self._protect and may_hold_formula(texts) else texts

    def _fields(self, at: int, cells: Sequence[object]) -> Texts:
        """Return the cells of column `at` as they stand in the file: as text, escaped and quoted.

        A dictionary-encoded column's values are converted only once.
        """
        if isinstance(cells, Texts):
            return self._quoted(escape_formulas(cells) if self._protect else cells)
        if not isinstance(cells, Coded):
            return self._quoted(Texts.of(list(map(str, self._formatted(cells)))))
        if at not in self._dictionaries or self._dictionaries[at][0] is not cells.values:
            self._dictionaries[at] = cells.values, self._fields(at, list(cells.values))
        return self._dictionaries[at][1].take(cells.codes)

    def _quoted(self, texts: Texts) -> Texts:
        """Put quotes around the texts that hold the delimiter, a quote or a line break."""
        from pyarrow import compute

        needs_quotes = compute.match_substring_regex(texts.array, f'["\r\n{self._delimiter}]')
        doubled = compute.replace_substring(texts.array.filter(needs_quotes), '"', '""')
        quoted = compute.binary_join_element_wise(_scalar('"'), doubled, _scalar('"'), _scalar(""))
        return Texts(compute.replace_with_mask(texts.array, needs_quotes, quoted))


def _scalar(text: str) -> pa.Scalar:
    """Return a text as an Arrow scalar. `pyarrow.scalar` would import pandas."""
    return Texts.of([text]).array[0]
