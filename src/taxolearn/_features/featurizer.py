"""What every kind of feature offers."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from taxolearn._arrays.rows import Rows
from taxolearn._data.batch import Batch

Shares = dict[str, float]  # the words or columns behind a feature. Their shares add up to 1


class Encoded(NamedTuple):
    """A block's features for some rows."""

    rows: Rows
    words: np.ndarray | None = None  # each row's number of words and of known words, where it has words


class Featurizer(Protocol):
    """Turns one column, or a matrix, into a block of features."""

    @property
    def width(self) -> int:
        """The number of features."""

    def transform(self, batch: Batch) -> Encoded:
        """Compute the features of a batch's rows."""

    def extended(self, batch: Batch, fresh: np.ndarray) -> Featurizer:
        """Return a featurizer with further features for what is new in the rows that `fresh` marks."""

    def attribute(self, row: Batch, features: list[int]) -> list[Shares]:
        """Return the words or cells of one row that lie behind each of these features."""
