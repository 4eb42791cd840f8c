"""The distinct cells of a table's label columns."""

from collections.abc import Hashable, Sequence

import numpy as np

from taxolearn._data.cells import is_empty
from taxolearn._data.texts import Texts, coded
from taxolearn._io.table import Table

_LINES_KEPT = 30


class LabelTally:
    """Counts the rows that have the same label cells.

    So each spelling is understood once, in the light of the whole column, and in memory that does not
    follow the rows.
    """

    def __init__(self, table: Table, headings: Sequence[str]) -> None:
        self.table, self.headings = table, list(headings)
        self.cells: list[Sequence[object]] = []  # the distinct rows of label cells
        self.counts: list[int] = []
        self.lines: list[list[int]] = []  # the first few of each
        self.n_gaps = 0  # runs of rows with no label, below one that has a label
        self._numbers: dict[Hashable, int] = {}
        self._are_blank: list[bool] = []
        self._was_blank = True

    def add(self, lines: np.ndarray, columns: Sequence[Sequence[object]]) -> np.ndarray:
        """Count rows by their label cells, and return each row's number among the distinct ones."""
        if not len(lines):
            return np.empty(0, np.int64)
        if len(columns) == 1 and isinstance(columns[0], Texts):
            distinct = coded(columns[0])
            numbers = np.array([self._number([text]) for text in distinct.values])[distinct.codes]
        else:
            numbers = np.array([self._number(list(cells)) for cells in zip(*columns, strict=True)])
        self._count(numbers, lines)
        return numbers

    def _count(self, numbers: np.ndarray, lines: np.ndarray) -> None:
        """Add rows, given by their tally numbers, to `counts`, `lines` and `n_gaps`."""
        order = np.argsort(numbers, kind="stable")
        found, starts, counts = np.unique(numbers[order], return_index=True, return_counts=True)
        grouped = lines[order].tolist()
        for number, start, count in zip(found.tolist(), starts.tolist(), counts.tolist(), strict=True):
            if (room := _LINES_KEPT - self.counts[number]) > 0:
                self.lines[number] += grouped[start : start + min(room, count)]
            self.counts[number] += count
        are_blank = np.isin(numbers, [number for number in found.tolist() if self._are_blank[number]])
        follow_blank = np.append(self._was_blank, are_blank[:-1])
        self.n_gaps += int(np.sum(are_blank & ~follow_blank))
        self._was_blank = bool(are_blank[-1])

    def _number(self, cells: list[object]) -> int:
        """Return the tally number of a row's label cells, and give them the next number if they are new."""
        key = cells[0] if len(cells) == 1 and type(cells[0]) is str else (repr(cells),)
        number = self._numbers.setdefault(key, len(self.cells))
        if number == len(self.cells):
            self.cells.append(cells)
            self.counts.append(0)
            self.lines.append([])
            self._are_blank.append(all(map(is_empty, cells)))
        return number

    @property
    def columns(self) -> list[list[object]]:
        """The distinct rows of label cells, by column."""
        return [list(column) for column in zip(*self.cells, strict=True)]

    @property
    def looks_like_index(self) -> bool:
        """Whether each label stands once, on the first of a block of rows, as in a printed index."""
        labelled = [
            count for count, is_blank in zip(self.counts, self._are_blank, strict=True) if not is_blank
        ]
        is_once = sum(labelled) < 1.1 * len(labelled)
        return not self._are_blank[0] and is_once and self.n_gaps >= max(3, len(labelled) / 2)
