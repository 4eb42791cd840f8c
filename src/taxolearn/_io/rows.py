"""A table's rows one by one, or many at once as columns. Readers give whichever is cheaper."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import length_hint
from typing import Any

import numpy as np

from taxolearn._data.texts import Texts, cells_at, joined_cells

Row = tuple[int, list[Any]]  # a line number, and cells as the file has them

LINES_PER_FILE = 1 << 40  # where files are joined, a row's number is its file's times this, plus its own
_BLOCK_CHARACTERS = 8_000_000
_CELL_CHARACTERS = 8  # what a cell counts for beside its text


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Consecutive rows, held by column."""

    lines: np.ndarray
    columns: Sequence[Sequence[object]]

    @classmethod
    def of(cls, rows: Sequence[Row], width: int) -> RowBlock:
        """Turn rows of this many cells into columns."""
        columns = zip(*(cells for _, cells in rows), strict=True) if rows else [()] * width
        return cls(np.array([line for line, _ in rows], np.int64), list(map(list, columns)))

    @classmethod
    def join(cls, blocks: Sequence[RowBlock]) -> RowBlock:
        """Put blocks of equal width one below another."""
        parts = zip(*(block.columns for block in blocks), strict=True)
        return cls(np.concatenate([block.lines for block in blocks]), list(map(joined_cells, parts)))

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Row]:
        cells = map(list, zip(*self.columns, strict=True)) if self.columns else ([] for _ in self.lines)
        return zip(self.lines.tolist(), cells, strict=True)

    def take(self, rows: slice | np.ndarray) -> RowBlock:
        """Return the rows at these places."""
        if isinstance(rows, slice):
            return RowBlock(self.lines[rows], [cells[rows] for cells in self.columns])
        return RowBlock(self.lines[rows], [cells_at(cells, rows) for cells in self.columns])

    def without(self, is_unwanted: Callable[[list[object]], bool], suspects: np.ndarray) -> RowBlock:
        """Drop the rows whose cells fit a test. Only those that the mask `suspects` marks are tested."""
        places = np.flatnonzero(suspects)
        unwanted = places[[is_unwanted(cells) for _, cells in self.take(places)]]
        return self.take(np.delete(np.arange(len(self)), unwanted)) if len(unwanted) else self

    @property
    def size(self) -> int:
        """About how many characters it holds."""
        lengths = (
            cells.array.nbytes if isinstance(cells, Texts) else _characters(cells) for cells in self.columns
        )
        return sum(lengths)


Piece = Row | RowBlock


class RowStream(Iterator[Row]):
    """Iterates over rows that come alone or in blocks, and can hand the rest on with its blocks whole."""

    def __init__(self, pieces: Iterable[Piece]) -> None:
        self._pieces = iter(pieces)
        self._block = RowBlock.of([], 0)  # which is being taken apart
        self._rows, self._n_taken = iter(self._block), 0

    def __next__(self) -> Row:
        while self._n_taken == len(self._block):
            if not isinstance(piece := next(self._pieces), RowBlock):
                return piece
            self._block, self._rows, self._n_taken = piece, iter(piece), 0
        self._n_taken += 1
        return next(self._rows)

    def rest(self) -> Iterator[Piece]:
        """Return the pieces that are left. The stream itself is then used up."""
        left = self._block.take(slice(self._n_taken, None))
        return chain([left], self._pieces) if len(left) else self._pieces


def pieces_of(rows: Iterator[Row]) -> Iterator[Piece]:
    """Return the rows that are left, in blocks where their reader gives those."""
    return rows.rest() if isinstance(rows, RowStream) else rows


def in_blocks(rows: Iterator[Row], width: int, most_rows: int) -> Iterator[RowBlock]:
    """Group rows into blocks of `most_rows`, or fewer where they are long or a file ends.

    No rows give one empty block.
    """
    group = _Group(width)
    for piece in pieces_of(rows):
        while len(piece):
            file = (int(piece.lines[0]) if isinstance(piece, RowBlock) else piece[0]) // LINES_PER_FILE
            if group.n_rows and (group.n_rows == most_rows or group.is_heavy or file != group.file):
                yield group.block()
                group = _Group(width)
            group.file = file
            if not isinstance(piece, RowBlock):
                group.add_row(piece)
                break
            room = most_rows - group.n_rows
            group.add_block(piece.take(slice(room)))
            piece = piece.take(slice(room, None))
    yield group.block()


class _Group:
    """The rows of a block that is being put together."""

    def __init__(self, width: int) -> None:
        self.n_rows = self.file = 0
        self._width, self._size = width, 0
        self._blocks: list[RowBlock] = []
        self._rows: list[Row] = []  # after those

    @property
    def is_heavy(self) -> bool:
        return self._size > _BLOCK_CHARACTERS

    def add_row(self, row: Row) -> None:
        self._rows.append(row)
        self.n_rows += 1
        self._size += _characters(row[1])

    def add_block(self, block: RowBlock) -> None:
        self._blocks += [RowBlock.of(self._rows, self._width), block]
        self._rows = []
        self.n_rows += len(block)
        self._size += block.size

    def block(self) -> RowBlock:
        last = RowBlock.of(self._rows, self._width)
        return RowBlock.join([*self._blocks, last]) if self._blocks else last


def _characters(cells: Sequence[object]) -> int:
    return sum(map(length_hint, cells), _CELL_CHARACTERS * len(cells))
