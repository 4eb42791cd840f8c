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
        """Make a block from rows that each have `width` cells."""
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
        if not self.columns:
            return ((line, []) for line in self.lines.tolist())
        return zip(self.lines.tolist(), map(list, zip(*self.columns, strict=True)), strict=True)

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


Piece = Row | RowBlock  # what a reader gives at one time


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
    builder = _BlockBuilder(width, most_rows)
    for piece in pieces_of(rows):
        if not isinstance(piece, RowBlock):
            if not builder.has_room(piece[0]):
                yield builder.finish()
            builder.add_row(piece)
            continue
        while len(piece):
            if not builder.has_room(int(piece.lines[0])):
                yield builder.finish()
            piece = builder.add_block(piece)
    yield builder.finish()


class _BlockBuilder:
    """Gathers rows and blocks into one block after another."""

    def __init__(self, width: int, most_rows: int) -> None:
        self._width, self._most_rows = width, most_rows
        self._n_rows = self._size = self._last_line = 0
        self._blocks: list[RowBlock] = []
        self._rows: list[Row] = []  # which follow those blocks

    def has_room(self, line: int) -> bool:
        """Tell whether the row at this line may join: the block is not full, and comes from the same file."""
        if not self._n_rows:
            return True
        is_same_file = line // LINES_PER_FILE == self._last_line // LINES_PER_FILE
        return is_same_file and self._n_rows < self._most_rows and self._size <= _BLOCK_CHARACTERS

    def add_row(self, row: Row) -> None:
        self._rows.append(row)
        self._n_rows += 1
        self._size += _characters(row[1])
        self._last_line = row[0]

    def add_block(self, block: RowBlock) -> RowBlock:
        """Add as many of a block's rows as there is room for, and return the others."""
        room = self._most_rows - self._n_rows
        added = block.take(slice(room))
        self._blocks += [RowBlock.of(self._rows, self._width), added]
        self._rows = []
        self._n_rows += len(added)
        self._size += added.size
        self._last_line = int(added.lines[-1])
        return block.take(slice(room, None))

    def finish(self) -> RowBlock:
        """Return all that was added as one block, and start an empty one."""
        block = RowBlock.of(self._rows, self._width)
        if self._blocks:
            block = RowBlock.join([*self._blocks, block])
        self._blocks, self._rows = [], []
        self._n_rows = self._size = 0
        return block


def _characters(cells: Sequence[object]) -> int:
    """Estimate how many characters these cells hold, with a few more for each cell."""
    return sum(map(length_hint, cells), _CELL_CHARACTERS * len(cells))
