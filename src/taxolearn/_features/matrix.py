"""Features for input that is numbers already. Raw counts get TF-IDF, or long rows would rule."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.rows import Rows, is_mostly_filled
from taxolearn._data.batch import Batch
from taxolearn._features.columns import LIMIT, center_and_spread
from taxolearn._features.featurizer import Encoded, Shares
from taxolearn._features.vocabulary import inverse_frequency

_SPARSE = 0.05  # a fuller matrix of whole numbers is more likely to hold measurements

_UNLIKE = 10  # a ratio of spreads. Closer ones, as in an embedding, may say how much each column matters


def holds_counts(X: Rows) -> bool:
    """Tell whether X looks like raw counts: sparse, positive and whole, and not only ones."""
    if not 0 < len(X.values) < _SPARSE * X.n_rows * X.width:
        return False
    return bool(X.values.min() >= 1 and X.values.max() > 1 and (X.values == np.round(X.values)).all())


@dataclass(frozen=True, eq=False)
class CountWeights:
    """TF-IDF weights for a matrix of counts."""

    columns: np.ndarray  # those of the training rows, rising. The matrix may be far wider
    idf: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.columns, "counted columns", np.uint32, None)
        require_array(self.idf, "idf", np.float32, len(self.columns))
        require(len(self.columns) and (self.idf > 0).all(), "a positive idf")

    @classmethod
    def fit(cls, X: Rows) -> CountWeights:
        """Learn the idf of each column that occurs."""
        columns, frequencies = np.unique(X.columns, return_counts=True)
        return cls(columns, inverse_frequency(frequencies, X.n_rows, 1))

    def weigh(self, X: Rows) -> Rows:
        """Return rows of log(1 + count) * idf, at length 1. A new column counts as the commonest."""
        places = np.minimum(np.searchsorted(self.columns, X.columns), len(self.columns) - 1)
        idf = np.where(self.columns[places] == X.columns, self.idf[places], 1)
        values = np.sign(X.values) * np.log1p(np.abs(X.values), dtype=np.float64) * idf
        rows = np.repeat(np.arange(X.n_rows), np.diff(X.starts))
        lengths = np.sqrt(np.bincount(rows, values**2))
        return X._replace(values=(values / np.maximum(lengths[rows], 1e-300)).astype(np.float32))


def has_mixed_units(X: Rows) -> bool:
    """Tell whether X is dense, with columns so unlike in spread that one would drown the others."""
    if not is_mostly_filled(X):
        return False
    table = X.matrix.toarray()
    spreads = ColumnScales.fit(table).spreads[table.min(axis=0) < table.max(axis=0)]
    return bool(len(spreads) and spreads.max() > _UNLIKE * spreads.min())


@dataclass(frozen=True, eq=False)
class ColumnScales:
    """Standardises each column of a matrix, as a table's column of numbers is."""

    centers: np.ndarray
    spreads: np.ndarray
    limit: float = LIMIT

    def __post_init__(self) -> None:
        require_array(self.centers, "centres", np.float64, None)
        require_array(self.spreads, "spreads", np.float64, len(self.centers))
        require((self.spreads > 0).all() and 0 < self.limit < np.inf, "positive spreads and a limit")

    @classmethod
    def fit(cls, table: np.ndarray) -> ColumnScales:
        """Learn each column's centre and spread."""
        return cls(*np.array(list(map(center_and_spread, table.T))).T.copy())

    def scale(self, X: Rows) -> Rows:
        """Return (X - centers) / spreads, clipped to the limit."""
        scaled = np.clip((X.matrix.toarray() - self.centers) / self.spreads, -self.limit, self.limit)
        return Rows.of(sparse.csr_array(scaled.astype(np.float32)))


@dataclass(frozen=True, eq=False)
class MatrixFeatures:
    """A user's matrix as features, perhaps standardised or weighed by TF-IDF."""

    width: int
    names: tuple[str, ...]  # a data frame's columns, or none
    counts: CountWeights | None
    scales: ColumnScales | None = None

    def __post_init__(self) -> None:
        require(isinstance(self.counts, CountWeights | None), "weights for counts, or none")
        require(self.scales is None or len(self.scales.centers) == self.width, "a scale for each column")
        require(len(self.names) in (0, self.width), "a name for each column")

    @classmethod
    def fit(cls, X: Rows, names: tuple[str, ...], weigh_counts: bool, standardize: bool) -> MatrixFeatures:
        scales = ColumnScales.fit(X.matrix.toarray()) if standardize else None
        return cls(X.width, names, CountWeights.fit(X) if weigh_counts else None, scales)

    def transform(self, batch: Batch) -> Encoded:
        """Return the scaled or weighed rows. Each counts as one word, known unless it is all zeros."""
        X, words = batch.matrix, np.ones((len(batch), 2), np.int64)
        words[:, 1] = X.starts[1:] > X.starts[:-1]
        X = self.scales.scale(X) if self.scales else X
        return Encoded(self.counts.weigh(X) if self.counts else X, words)

    def extended(self, batch: Batch, fresh: np.ndarray) -> MatrixFeatures:
        """Return the features unchanged, since a matrix has a fixed width."""
        return self

    def attribute(self, row: Batch, features: list[int]) -> list[Shares]:
        """Name each feature as its column was named, or else by its number."""
        return [{self.names[at] if self.names else f"feature {at}": 1.0} for at in features]
