"""Rows whose cells have been read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, cast

import numpy as np

from taxolearn._arrays.rows import Rows
from taxolearn._data.texts import cells_at, coded, joined_cells

if TYPE_CHECKING:
    from taxolearn._data.characters import Characters

MATRIX = ""  # the name of the one column of a batch that is a matrix

Cells = Sequence[str] | list[np.ndarray] | np.ndarray | Rows


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of input, as named columns of equal length.

    A column is a list of texts, categories or vectors, an array of numbers or vectors, or a matrix.
    """

    columns: dict[str, Cells]
    # What `characters_of` has worked out, by column.
    folded: dict[str, Characters] = field(default_factory=dict, init=False, repr=False)

    @staticmethod
    def stack(parts: Sequence[Batch]) -> Batch:
        """Join batches with the same columns, one below the other."""
        return Batch({name: _joined([part.columns[name] for part in parts]) for name in parts[0].columns})

    def __len__(self) -> int:
        cells = next(iter(self.columns.values()))
        return cells.n_rows if isinstance(cells, Rows) else len(cells)

    def texts(self, name: str) -> Sequence[str]:
        """Return the named column of texts or categories."""
        return cast("Sequence[str]", self.columns[name])

    def by_row(self, work: Callable[[Batch], np.ndarray]) -> np.ndarray:
        """Compute a value for each row, wherever the rows are."""
        return work(self)

    def lengths(self, name: str) -> np.ndarray:
        """Return the number of characters in each of a column's texts."""
        return self.by_row(lambda batch: np.fromiter(map(len, batch.texts(name)), np.int32, len(batch)))

    def numbers(self, name: str) -> np.ndarray:
        """Return the named column of numbers."""
        return cast(np.ndarray, self.columns[name])

    def vectors(self, name: str) -> list[np.ndarray]:
        """Return the named column of vectors."""
        return cast(list[np.ndarray], self.columns[name])

    @property
    def matrix(self) -> Rows:
        """The one column of a batch that is a matrix."""
        return cast(Rows, self.columns[MATRIX])

    @property
    def raw(self) -> object:
        """The rows in a form that a user might give: a SciPy matrix or a dict of columns."""
        return self.matrix.matrix if MATRIX in self.columns else self.columns

    def take(self, rows: slice | np.ndarray) -> Batch:
        """Return a batch of just these rows."""
        return Batch({name: _taken(cells, rows) for name, cells in self.columns.items()})

    def distinct(self) -> tuple[Batch, np.ndarray] | None:
        """Return each distinct row once, and the place of every row among those.

        Return None if few repeat, or if a column is not of texts or categories.
        """
        for cells in self.columns.values():
            if not (isinstance(cells, Sequence) and cells and isinstance(cells[0], str)):
                return None
        most, numbers = 0.95 * len(self) - 1, np.zeros(len(self), np.int64)
        for name in self.columns:
            if len((column := coded(self.texts(name))).values) > most:
                return None
            _, kept, numbers = np.unique(
                numbers * len(self) + column.codes, return_index=True, return_inverse=True
            )
        return (self.take(kept), numbers) if len(kept) <= most else None

    def followed_by(self, more: Batch) -> Batch:
        """Return these rows followed by those."""
        return Batch.stack([self, more])


def _taken(cells: Cells, rows: slice | np.ndarray) -> Cells:
    """Return some rows of a column of any kind."""
    if isinstance(cells, Rows):
        return cells.take(rows)
    if isinstance(cells, np.ndarray):
        return cells[rows]
    return cells[rows] if isinstance(rows, slice) else cells_at(cells, rows)  # type: ignore[arg-type]


def _joined(runs: list) -> Cells:
    """Concatenate the parts of a column of any kind."""
    if isinstance(runs[0], Rows):
        return Rows.stack(runs)
    return np.concatenate(runs) if isinstance(runs[0], np.ndarray) else joined_cells(runs)
