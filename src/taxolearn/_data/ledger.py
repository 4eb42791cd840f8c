"""What a model remembers of its rows, and how other rows differ from them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array, require_offsets
from taxolearn._arrays.sets import is_among
from taxolearn._data.batch import Batch
from taxolearn._data.characters import fold
from taxolearn._data.columns import as_texts
from taxolearn._data.corpus import Corpus, row_ids, statement_ids
from taxolearn._data.keys import byte_hashes, hashes
from taxolearn._data.schema import Schema
from taxolearn._taxonomy.labels import indicator


class ChangeSet(NamedTuple):
    """The rows that were added and removed since a model was trained."""

    fresh: np.ndarray  # a mask of the corpus's rows that the ledger lacks
    lost: np.ndarray  # a mask of the ledger's rows that the corpus lacks

    @property
    def is_empty(self) -> bool:
        """Whether no row was added or removed."""
        return not (self.fresh.any() or self.lost.any())


@dataclass(frozen=True, eq=False)
class Ledger:
    """The key and the labels of every row that a model has learned from, in a corpus's order. No text."""

    keys: np.ndarray
    starts: np.ndarray
    numbers: np.ndarray
    n_labels: int
    n_names: int
    exact_keys: np.ndarray | None = None  # of the user's own rows. Format 2 had none
    weighted: bool = False  # the user gave sample weights

    def __post_init__(self) -> None:
        require_array(self.keys, "row keys", np.int64, None)
        require_array(self.numbers, "the rows' labels", np.int32, None, below=self.n_labels)
        require_offsets(self.starts, "the rows' starts", len(self.numbers), len(self.keys))
        require(0 <= self.n_names <= len(self.keys), "fewer names than rows")
        if self.exact_keys is not None:
            require_array(self.exact_keys, "exact keys", np.int64, self.n_own)

    @classmethod
    def of(cls, corpus: Corpus) -> Ledger:
        """Record the keys and labels of a corpus's rows."""
        starts, numbers = corpus.Y.indptr.astype(np.int64), corpus.Y.indices.astype(np.int32)
        return cls(corpus.keys, starts, numbers, len(corpus.labels), corpus.n_names, corpus.exact_keys)

    @property
    def n_own(self) -> int:
        """The number of the user's rows, without those made of names."""
        return len(self.keys) - self.n_names

    @property
    def Y(self) -> sparse.csr_array:
        """The labels, as a matrix of rows by labels."""
        return indicator(self.starts, self.numbers, self.n_labels)

    def changes_to(self, corpus: Corpus, label_ids: Sequence[str]) -> ChangeSet:
        """Compare these rows, whose labels are `label_ids`, with those of a corpus."""
        then = row_ids(statement_ids(self.keys, self.Y, label_ids))
        now = row_ids(statement_ids(corpus.keys, corpus.Y, corpus.labels.ids))
        return ChangeSet(~is_among(now, then), ~is_among(then, now))


@dataclass(frozen=True, eq=False)
class Corrections:
    """What updates have told a model, so that the rows as they once were cannot undo it."""

    overruled: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # statement ids
    added: Batch | None = None  # the rows that updates brought, if texts are kept. The ledger has labels
    merged: dict[str, tuple[str, str]] = field(default_factory=dict)  # by old id: new id and old name
    retired: tuple[str, ...] = ()
    added_keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))  # exact, of rows brought

    def __post_init__(self) -> None:
        require_array(self.overruled, "overruled rows", np.int64, None)
        require_array(self.added_keys, "added rows", np.int64, None)

    @property
    def successors(self) -> dict[str, str]:
        """The new id of each id that was merged away."""
        return {node: new for node, (new, _) in self.merged.items()}


@dataclass(frozen=True, eq=False)
class RowSample:
    """The 256 least hashes of the training rows, which a model of format 1 has in place of a ledger."""

    n_rows: int
    counts: np.ndarray  # of each label's rows
    sample: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.counts, "row counts", np.int64, None)
        require_array(self.sample, "a sample of hashes", np.int64, None)

    @property
    def n_labels(self) -> int:
        return len(self.counts)

    def found_in(self, schema: Schema, batch: Batch) -> np.ndarray:
        """Mark the sampled hashes that belong to a row of this batch."""
        if schema.width is not None:
            X = batch.matrix
            rows = map(slice, X.starts[:-1], X.starts[1:])
            keys = byte_hashes(X.columns[row].tobytes() + X.values[row].tobytes() for row in rows)
        else:
            columns = [as_texts(batch.texts(name), name) for name in sorted(schema.kinds)]
            keys = hashes(" ".join(fold(" \0 ".join(cells)).split()) for cells in zip(*columns, strict=True))
        return is_among(self.sample, keys)
