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

OTHER_COLUMNS: dict[str, Callable[[str, Batch], Featurizer]] = {
    NUMERIC: NumberColumn.fit,
    CATEGORICAL: CategoryColumn.fit,
    VECTOR: VectorColumn.fit,
}
_Column = TextColumn | NumberColumn | CategoryColumn | VectorColumn


@dataclass(frozen=True, eq=False)
class Features:
    blocks: tuple[Featurizer, ...]
    shares: tuple[float, ...]  # of a row's squared length

    def __post_init__(self) -> None:
        require(0 < len(self.blocks) == len(self.shares), "a share for each block of features")
        require(all(0 <= share <= 1 for share in self.shares), "shares from 0 to 1")

    @cached_property
    def starts(self) -> np.ndarray:
        return offsets([block.width for block in self.blocks])

    @property
    def width(self) -> int:
        return int(self.starts[-1])

    @property
    def embedding(self) -> Embedding | None:
        """It comes first, so every row starts with its vector."""
        return self.blocks[0] if isinstance(self.blocks[0], Embedding) else None

    @property
    def dense_width(self) -> int:
        return self.embedding.width if self.embedding else 0

    def transform(self, batch: Batch) -> tuple[Rows, np.ndarray]:
        """The rows, and each row's number of words and of known words. With no texts, both are 1."""
        parts = [block.transform(batch) for block in self.blocks]
        if len(parts) == 1 and parts[0].words is not None:
            return parts[0].rows, parts[0].words
        counted = [part.words for part in parts if part.words is not None] or [
            np.ones((len(batch), 2), np.int64)
        ]
        return self.joined([part.rows for part in parts]), sum(counted[1:], counted[0])

    def blanks(self, batch: Batch, names: Sequence[str]) -> np.ndarray:
        """Rows by these columns: where a cell is empty, or counts as empty."""
        columns = {block.name: block for block in self.blocks if isinstance(block, _Column)}
        return (
            np.array([columns[name].blanks(batch) for name in names], bool).reshape(len(names), len(batch)).T
        )

    def rows(self, batch: Batch, threads: int) -> Rows:
        parts = slices(len(batch), 2048)
        return Rows.stack(run_jobs(lambda part: self.transform(batch.take(part))[0], parts, threads))

    @cached_property
    def as_spelled(self) -> Features:
        """For training rows, which are never respelled."""
        blocks = (x.as_spelled() if isinstance(x, TextColumn) else x for x in self.blocks)
        return replace(self, blocks=tuple(blocks))

    def joined(self, parts: list[Rows]) -> Rows:
        if len(parts) == 1:
            return parts[0]
        scaled = [
            part.matrix * np.float32(share**0.5) for part, share in zip(parts, self.shares, strict=True)
        ]
        return Rows.of(sparse.hstack(scaled, format="csr"))

    def extended(self, batch: Batch, fresh: np.ndarray) -> tuple[Features, np.ndarray]:
        """With what is new in the rows that `fresh` marks. Also returns each old feature's new number."""
        wider = replace(self, blocks=tuple(block.extended(batch, fresh) for block in self.blocks))
        shifts = np.repeat((wider.starts - self.starts)[:-1], np.diff(self.starts))
        return wider, (np.arange(self.width) + shifts).astype(np.uint32)

    def attribute(self, row: Batch, x: Rows) -> list[Shares]:
        """For each entry of one row, the words or columns behind it."""
        owners: dict[int, Shares] = {}
        for block, start in zip(self.blocks, self.starts.tolist(), strict=False):
            own = [column for column in x.columns.tolist() if start <= column < start + block.width]
            owners.update(zip(own, block.attribute(row, [column - start for column in own]), strict=True))
        return [owners[column] for column in x.columns.tolist()]


@dataclass(frozen=True, eq=False)
class Design:
    """What is settled once, on all rows. The rest is fitted again for each fold."""

    recipes: dict[str, Recipe]  # by text column
    weigh_counts: bool = False
    standardize: bool = False  # a matrix
    respell: bool = False  # in columns of short texts, where one word decides
    embedding: Embedding | None = None
    embedding_share: float = 0.0
    weights: dict[str, float] | None = None  # by text column. Without them, all weigh the same

    def fit(self, schema: Schema, batch: Batch, threads: int) -> tuple[Features, Rows]:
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
        return with_words(features), features.joined([rows for _, rows in fitted])

    def respells(self, name: str) -> bool:
        return self.respell and self.recipes[name].pairs

    def _fit_column(self, name: str, kind: str, batch: Batch, threads: int) -> tuple[Featurizer, Rows]:
        if kind == TEXT:
            return TextColumn.fit(
                name, batch.texts(name), self.recipes[name], threads, respell=self.respells(name)
            )
        block = OTHER_COLUMNS[kind](name, batch)
        return block, block.transform(batch).rows

    def column_shares(self, schema: Schema) -> list[float]:
        """All other columns together weigh as much as the average text column."""
        n_others = len(schema.kinds) - len(self.recipes)
        share = 1 / (len(self.recipes) + bool(n_others))
        weights = self.weights or dict.fromkeys(self.recipes, 1.0)
        return [
            share * (weights[name] * len(weights) / sum(weights.values()) if kind == TEXT else 1 / n_others)
            for name, kind in schema.kinds.items()
        ]


def with_words(features: Features) -> Features:
    if features.width == 0:
        raise InputError("There is not one word in the training texts. Check which column holds them.")
    return features
