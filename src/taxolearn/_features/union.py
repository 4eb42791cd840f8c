"""A model's features: a block for each column, side by side, and the design that fits them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require
from taxolearn._arrays.rows import Rows, offsets
from taxolearn._data.batch import Batch
from taxolearn._data.schema import CATEGORICAL, NUMERIC, TEXT, VECTOR, Schema
from taxolearn._features.columns import CategoryColumn, NumberColumn, VectorColumn
from taxolearn._features.embedding import Embedding
from taxolearn._features.featurizer import Featurizer, Shares
from taxolearn._features.matrix import MatrixFeatures
from taxolearn._features.ngrams import Recipe
from taxolearn._features.text import TextColumn
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.workers import run_jobs, slices

FIT_BY_KIND: dict[str, Callable[[str, Batch], Featurizer]] = {
    NUMERIC: NumberColumn.fit,
    CATEGORICAL: CategoryColumn.fit,
    VECTOR: VectorColumn.fit,
}
_Column = TextColumn | NumberColumn | CategoryColumn | VectorColumn


@dataclass(frozen=True, eq=False)
class Features:
    """A model's blocks of features, side by side."""

    blocks: tuple[Featurizer, ...]
    shares: tuple[float, ...]  # of a row's squared length

    def __post_init__(self) -> None:
        require(0 < len(self.blocks) == len(self.shares), "a share for each block of features")
        require(all(0 <= share <= 1 for share in self.shares), "shares from 0 to 1")

    @cached_property
    def starts(self) -> np.ndarray:
        """Each block's first feature, and then the number of features."""
        return offsets([block.width for block in self.blocks])

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    @property
    def embedding(self) -> Embedding | None:
        """The encoder's block, if any. It comes first, so every row starts with its vector."""
        return self.blocks[0] if isinstance(self.blocks[0], Embedding) else None

    @property
    def dense_width(self) -> int:
        """The number of leading features that are the encoder's vector."""
        return self.embedding.width if self.embedding else 0

    def transform(self, batch: Batch) -> tuple[Rows, np.ndarray]:
        """Return the rows' features, and each row's number of words and of known words.

        With no texts, both numbers are 1.
        """
        parts = [block.transform(batch) for block in self.blocks]
        if len(parts) == 1 and parts[0].words is not None:
            return parts[0].rows, parts[0].words
        counted = [part.words for part in parts if part.words is not None]
        if not counted:
            counted = [np.ones((len(batch), 2), np.int64)]
        return self.joined([part.rows for part in parts]), sum(counted[1:], counted[0])

    def blanks(self, batch: Batch, names: Sequence[str]) -> np.ndarray:
        """Mark the cells that are empty or count as empty, as rows by the named columns."""
        columns = {block.name: block for block in self.blocks if isinstance(block, _Column)}
        by_column = np.array([columns[name].blanks(batch) for name in names], bool)
        return by_column.reshape(len(names), len(batch)).T

    def rows(self, batch: Batch, threads: int) -> Rows:
        """Compute a batch's features, in parts on several threads."""
        parts = slices(len(batch), 2048)
        return Rows.stack(run_jobs(lambda part: self.transform(batch.take(part))[0], parts, threads))

    @cached_property
    def as_spelled(self) -> Features:
        """These features without respelling, as training rows need."""
        blocks = (x.as_spelled() if isinstance(x, TextColumn) else x for x in self.blocks)
        return replace(self, blocks=tuple(blocks))

    def joined(self, parts: list[Rows]) -> Rows:
        """Put the blocks' rows side by side, each scaled to its share."""
        if len(parts) == 1:
            return parts[0]
        scaled = [
            part.matrix * np.float32(share**0.5) for part, share in zip(parts, self.shares, strict=True)
        ]
        return Rows.of(sparse.hstack(scaled, format="csr"))

    def extended(self, batch: Batch, fresh: np.ndarray) -> tuple[Features, np.ndarray]:
        """Add features for what is new in the fresh rows. Also return each old feature's new number."""
        wider = replace(self, blocks=tuple(block.extended(batch, fresh) for block in self.blocks))
        shifts = np.repeat((wider.starts - self.starts)[:-1], np.diff(self.starts))
        return wider, (np.arange(self.width) + shifts).astype(np.uint32)

    def attribute(self, row: Batch, x: Rows) -> list[Shares]:
        """Return the words or columns behind each entry of `x`, the features of one row."""
        owners: dict[int, Shares] = {}
        for block, start in zip(self.blocks, self.starts.tolist(), strict=False):
            own = [column for column in x.columns.tolist() if start <= column < start + block.width]
            owners.update(zip(own, block.attribute(row, [column - start for column in own]), strict=True))
        return [owners[column] for column in x.columns.tolist()]


@dataclass(frozen=True, eq=False)
class Design:
    """The choices about features that are made once, on all rows. `fit` learns the rest for each fold."""

    recipes: dict[str, Recipe]  # by text column
    weigh_counts: bool = False
    standardize: bool = False  # a matrix
    respell: bool = False  # in columns of short texts, where one word decides
    embedding: Embedding | None = None
    embedding_share: float = 0.0
    weights: dict[str, float] | None = None  # by text column. Without them, all weigh the same

    def fit(self, schema: Schema, batch: Batch, threads: int) -> tuple[Features, Rows]:
        """Fit a block to each column, and return the features and the batch's rows in them."""
        if schema.width is not None:
            matrix = MatrixFeatures.fit(
                batch.matrix, tuple(schema.kinds), self.weigh_counts, self.standardize
            )
            return Features((matrix,), (1.0,)), matrix.transform(batch).rows
        fitted = [self._fit_column(name, kind, batch, threads) for name, kind in schema.kinds.items()]
        shares = [(1 - self.embedding_share) * share for share in self.column_shares(schema)]
        if self.embedding:  # dense columns come first, where the kernels have a faster path for them
            fitted.insert(0, (self.embedding, self.embedding.transform(batch).rows))
            shares.insert(0, self.embedding_share)
        features = Features(tuple(block for block, _ in fitted), tuple(shares))
        return check_not_empty(features), features.joined([rows for _, rows in fitted])

    def respells(self, name: str) -> bool:
        """Tell whether unknown words in this column are to be corrected."""
        return self.respell and self.recipes[name].pairs

    def _fit_column(self, name: str, kind: str, batch: Batch, threads: int) -> tuple[Featurizer, Rows]:
        """Fit the featurizer for one column's kind, and return it and the batch's rows in it."""
        if kind == TEXT:
            return TextColumn.fit(
                name, batch.texts(name), self.recipes[name], threads, respell=self.respells(name)
            )
        block = FIT_BY_KIND[kind](name, batch)
        return block, block.transform(batch).rows

    def column_shares(self, schema: Schema) -> list[float]:
        """Return each column's share of a row's squared length.

        All other columns together weigh as much as the average text column.
        """
        n_others = len(schema.kinds) - len(self.recipes)
        share = 1 / (len(self.recipes) + bool(n_others))
        weights = self.weights or dict.fromkeys(self.recipes, 1.0)
        return [
            share * (weights[name] * len(weights) / sum(weights.values()) if kind == TEXT else 1 / n_others)
            for name, kind in schema.kinds.items()
        ]


def check_not_empty(features: Features) -> Features:
    """Return the features, or refuse them if there are none."""
    if features.width == 0:
        raise InputError("There is not one word in the training texts. Check which column holds them.")
    return features
