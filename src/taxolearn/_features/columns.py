"""Columns of numbers, categories and vectors, and how each is filled, scaled and encoded."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.rows import Rows, offsets
from taxolearn._data.batch import Batch
from taxolearn._data.columns import NO_VECTOR
from taxolearn._features.featurizer import Encoded, Shares
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.ids import as_number, folded

LIMIT = 10.0  # an outlier counts as this many spreads out, so that it cannot drown its row


def center_and_spread(values: np.ndarray) -> tuple[float, float]:
    """Return what to subtract from a column of numbers, and what to divide it by. NaN is ignored."""
    known = values[~np.isnan(values)].astype(np.float64)
    present = known[known != 0]
    if not len(present):
        return 0.0, 1.0
    if len(present) < len(known) / 2:  # counts and flags: standardising would blow up the rare ones
        return 0.0, float(np.abs(present).mean())
    return float(known.mean()), float(known.std()) or 1.0


@dataclass(frozen=True)
class NumberColumn:
    """A column of numbers as one feature: (value - center) / spread, or zero if it is missing."""

    name: str
    center: float
    spread: float
    limit: float = LIMIT

    def __post_init__(self) -> None:
        require(np.isfinite(self.center) and 0 < self.spread < np.inf, "a positive spread")
        require(0 < self.limit < np.inf, "a positive limit")

    @classmethod
    def fit(cls, name: str, batch: Batch) -> NumberColumn:
        """Learn the centre and spread of the named column."""
        return cls(name, *center_and_spread(batch.numbers(name)))

    @property
    def width(self) -> int:
        return 1

    def transform(self, batch: Batch) -> Encoded:
        """Encode each number as its standard score, clipped. A missing one is 0."""
        scaled = (batch.numbers(self.name) - self.center) / self.spread
        scaled = np.nan_to_num(np.clip(scaled, -self.limit, self.limit)).astype(np.float32)
        present = scaled != 0
        return Encoded(Rows(offsets(present), np.zeros(present.sum(), np.uint32), scaled[present], 1))

    def blanks(self, batch: Batch) -> np.ndarray:
        """Mark the rows whose number is missing."""
        return np.isnan(batch.numbers(self.name))

    def extended(self, batch: Batch, fresh: np.ndarray) -> NumberColumn:
        """Return the column unchanged, since new rows bring it no new features."""
        return self

    def attribute(self, row: Batch, features: list[int]) -> list[Shares]:
        """Name the feature by the column and the row's value."""
        return [{f"{self.name} = {row.numbers(self.name)[0]}": 1.0} for _ in features]


@dataclass(frozen=True, eq=False)
class CategoryColumn:
    """One feature for each value seen in training. A missing or new value sets none."""

    name: str
    categories: tuple[str, ...]

    @classmethod
    def fit(cls, name: str, batch: Batch) -> CategoryColumn:
        """Learn the named column's categories: the values that occur more than once."""
        return cls(name, ()).extended(batch, np.ones(len(batch), bool))

    @property
    def width(self) -> int:
        return len(self.categories)

    def transform(self, batch: Batch) -> Encoded:
        """Encode each value as a 1 in its category's feature. An unknown value has none."""
        columns = np.array(list(map(self._number, batch.texts(self.name))), np.int64)
        known = columns >= 0
        ones = np.ones(known.sum(), np.float32)
        return Encoded(Rows(offsets(known), columns[known].astype(np.uint32), ones, self.width))

    def blanks(self, batch: Batch) -> np.ndarray:
        """Mark the rows whose value is missing or unknown."""
        return np.array([self._number(value) < 0 for value in batch.texts(self.name)])

    def extended(self, batch: Batch, fresh: np.ndarray) -> CategoryColumn:
        """Return the column with the batch's unknown values added, if they occur more than once."""
        # A value of one row could only be memorised, and might be somebody's name.
        counts = Counter(batch.texts(self.name))
        new = sorted(value for value in self.unknown(batch) if counts[value] > 1)
        return replace(self, categories=(*self.categories, *new))

    def attribute(self, row: Batch, features: list[int]) -> list[Shares]:
        """Name each feature by the column and the row's value."""
        return [{f"{self.name} = {row.texts(self.name)[0]}": 1.0} for _ in features]

    def unknown(self, batch: Batch) -> list[str]:
        """Return the batch's distinct values that match no category."""
        return [value for value in dict.fromkeys(batch.texts(self.name)) if value and self._number(value) < 0]

    def _number(self, value: str) -> int:
        """Return the number of a value's category, or -1.

        Formats spell one value differently: 1.0 and true in CSV are 1 and True from JSON.
        """
        number = self._numbers.get(value)
        return self._by_meaning.get(_meaning(value), -1) if number is None else number

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """The feature's number for each category."""
        return {value: number for number, value in enumerate(self.categories)}

    @cached_property
    def _by_meaning(self) -> dict[object, int]:
        """Each category's number by its `_meaning`, but for a shared one, as of 1.1 and 1.10."""
        meanings = list(map(_meaning, self.categories))
        counts = Counter(meanings)
        return {meaning: number for number, meaning in enumerate(meanings) if counts[meaning] == 1}


def _meaning(value: str) -> object:
    """Return the number that a value spells, or else its folded text."""
    number = as_number(value.removeprefix("-"))
    if number is None:
        return folded(value)
    return -number if value.startswith("-") else number


@dataclass(frozen=True, eq=False)
class VectorColumn:
    """A column of vectors as features, centred and scaled to a typical length of 1.

    A missing vector counts as the centre.
    """

    name: str
    center: np.ndarray
    length: float

    def __post_init__(self) -> None:
        require_array(self.center, "the vectors' centre", np.float32, None)
        require(0 < self.length < np.inf, "a positive length")

    @classmethod
    def fit(cls, name: str, batch: Batch) -> VectorColumn:
        """Learn the mean of the named column's vectors, and their typical distance from it."""
        if not (known := [vector for vector in batch.vectors(name) if len(vector)]):
            return cls(name, NO_VECTOR, 1.0)
        table = np.stack(known)
        length = float(np.sqrt(table.var(axis=0, dtype=np.float64).sum())) or 1.0
        return cls(name, table.mean(axis=0, dtype=np.float64).astype(np.float32), length)

    @property
    def width(self) -> int:
        return len(self.center)

    def transform(self, batch: Batch) -> Encoded:
        table = np.zeros((len(batch), self.width), np.float32)
        for row, vector in enumerate(batch.vectors(self.name) if self.width else ()):
            if len(vector) == self.width:
                table[row] = np.clip((vector - self.center) / self.length, -LIMIT, LIMIT)
            elif len(vector):
                raise InputError(
                    f"The column {self.name!r} has vectors of {len(vector):,} numbers, but had "
                    f"{self.width:,} in training. Make them in the same way."
                )
        return Encoded(Rows.dense(table))

    def blanks(self, batch: Batch) -> np.ndarray:
        """Mark the rows whose vector is missing."""
        return np.array([not len(vector) for vector in batch.vectors(self.name)])

    def extended(self, batch: Batch, fresh: np.ndarray) -> VectorColumn:
        """Return the column unchanged, since new rows bring it no new features."""
        return self

    def attribute(self, row: Batch, features: list[int]) -> list[Shares]:
        """Name every feature by the column alone."""
        return [{f"({self.name})": 1.0} for _ in features]
