"""The distinct cells of a table's label columns."""

from collections.abc import Hashable, Sequence
from typing import Any

from taxolearn._data.cells import is_empty
from taxolearn._io.table import Table

_LINES_KEPT = 30


class LabelTally:
    """Counts the rows that have the same label cells.

    So each spelling is understood once, in the light of the whole column, and in memory that does not
    follow the rows.
    """

    def __init__(self, table: Table, headings: Sequence[str]) -> None:
        self.table, self.headings = table, list(headings)
        self.cells: list[Sequence[Any]] = []
        self.counts: list[int] = []
        self.lines: list[list[int]] = []  # the first few of each
        self.n_gaps = 0  # runs of rows with no label, below one that has a label
        self._numbers: dict[Hashable, int] = {}
        self._are_blank: list[bool] = []
        self._was_blank = True

    def add(self, line: int, cells: Sequence[Any]) -> int:
        """Count a row, and give the number of its cells among the distinct ones."""
        key = cells[0] if len(cells) == 1 and type(cells[0]) is str else (repr(cells),)
        number = self._numbers.setdefault(key, len(self.cells))
        if number == len(self.cells):
            self.cells.append(cells)
            self.counts.append(0)
            self.lines.append([])
            self._are_blank.append(all(map(is_empty, cells)))
        self.counts[number] += 1
        if self.counts[number] <= _LINES_KEPT:
            self.lines[number].append(line)
        if self._are_blank[number] and not self._was_blank:
            self.n_gaps += 1
        self._was_blank = self._are_blank[number]
        return number

    @property
    def columns(self) -> list[list[Any]]:
        return [list(column) for column in zip(*self.cells, strict=True)]

    @property
    def heads_blocks(self) -> bool:
        """Whether each label stands once, on the first of a block of rows, as in a printed index."""
        labelled = [
            count for count, is_blank in zip(self.counts, self._are_blank, strict=True) if not is_blank
        ]
        is_once = sum(labelled) < 1.1 * len(labelled)
        return not self._are_blank[0] and is_once and self.n_gaps >= max(3, len(labelled) / 2)
