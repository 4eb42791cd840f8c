"""The vocabulary of one column of text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from taxolearn._core.jit import kernel
from taxolearn._core.rows import Rows, offsets
from taxolearn._core.stored import require, require_array
from taxolearn._core.workers import run_jobs
from taxolearn._features import tfidf
from taxolearn._features.characters import characters
from taxolearn._features.key_table import KeyTable
from taxolearn._features.ngrams import KIND_MASK, WORD, NGrams, Recipe, ngrams

_CHUNK_CHARACTERS = 2**19
_FEW_FEATURES = 500_000  # above this, n-grams that occur in one text only are dropped
_MOST_FEATURES = 4_000_000


@dataclass(frozen=True, eq=False)
class TextColumn:
    """It holds the n-grams' hashes, not their letters."""

    pairs: bool
    shortest: int
    longest: int
    keys: np.ndarray
    idf: np.ndarray

    def __post_init__(self) -> None:
        require(0 <= self.shortest <= self.longest <= 16, "fragments of at most 16 characters")
        require_array(self.keys, "n-gram keys", np.int64, None)
        require_array(self.idf, "inverse document frequencies", np.float32, len(self.keys))
        require(self._kinds.all() and (self.idf > 0).all(), "n-grams of known kinds and positive weights")

    @classmethod
    def fit(cls, texts: Sequence[str], recipe: Recipe, threads: int) -> tuple[TextColumn, Rows]:
        """Learn a vocabulary and encode the texts, cutting each only once."""
        chunks = [texts[part] for part in text_slices(texts)]
        counted = run_jobs(partial(_count_chunk, recipe), chunks, threads, title="Reading words")
        table = KeyTable()
        numbers = [table.add(chunk.keys) for chunk in counted]
        keys = table.keys
        frequencies = np.zeros(len(keys), np.int64)
        for chunk, own in zip(counted, numbers, strict=True):
            frequencies[own] += chunk.frequencies
        kept = frequencies >= _least_frequency(frequencies)
        idf = np.log((1 + len(texts)) / (1 + frequencies[kept])) + 1
        column = cls(*recipe, keys[kept], idf.astype(np.float32))
        renumbered = np.where(kept, np.cumsum(kept) - 1, -1).astype(np.int32)

        def weigh(at: int) -> Rows:
            counts = counted[at].counts
            return tfidf.weigh(
                counts, renumbered[numbers[at]].take(counts.columns), column.idf, column._kinds
            )

        return column, Rows.stack(run_jobs(weigh, range(len(counted)), threads))

    @property
    def width(self) -> int:
        return len(self.keys)

    def encode(self, texts: Sequence[str]) -> tuple[Rows, np.ndarray]:
        """Rows of length 1, and for each text its number of words and of words in the vocabulary."""
        grams, columns = self.look_up(texts)
        counts = tfidf.count(grams.starts, columns, self.width)
        rows = tfidf.weigh(counts, counts.columns.view(np.int32), self.idf, self._kinds)
        return rows, _word_counts(grams, columns)

    def look_up(self, texts: Sequence[str]) -> tuple[NGrams, np.ndarray]:
        """Every n-gram, and its column or -1."""
        grams = ngrams(characters(texts), Recipe(self.pairs, self.shortest, self.longest))
        return grams, self._table.find(grams.keys)

    @cached_property
    def _table(self) -> KeyTable:
        return KeyTable(self.keys)

    @cached_property
    def _kinds(self) -> np.ndarray:
        return (self.keys & KIND_MASK).astype(np.uint8)


def text_slices(texts: Sequence[str]) -> list[slice]:
    """Runs of texts with about the same number of characters."""
    chunk_of_text = offsets([len(text) + 1 for text in texts])[:-1] // _CHUNK_CHARACTERS
    bounds = [0, *(np.flatnonzero(np.diff(chunk_of_text)) + 1).tolist(), len(texts)]
    return [slice(start, end) for start, end in pairwise(bounds)]


class _Counted(NamedTuple):
    """Some texts under a vocabulary of their own."""

    keys: np.ndarray
    frequencies: np.ndarray  # the number of texts that have each key
    counts: Rows


def _count_chunk(recipe: Recipe, texts: Sequence[str]) -> _Counted:
    grams = ngrams(characters(texts), recipe)
    table = KeyTable()
    numbers = table.add(grams.keys)
    keys = table.keys
    counts = tfidf.count(grams.starts, numbers, len(keys))
    return _Counted(keys, np.bincount(counts.columns, minlength=len(keys)), counts)


def _least_frequency(frequencies: np.ndarray) -> int:
    least = 1 if len(frequencies) <= _FEW_FEATURES else 2
    while np.count_nonzero(frequencies >= least) > _MOST_FEATURES:
        least += 1
    return least


@kernel
def _word_counts(grams: NGrams, columns: np.ndarray) -> np.ndarray:
    counts = np.zeros((len(grams.starts) - 1, 2), np.int64)
    for row in range(len(counts)):
        for at in range(grams.starts[row], grams.starts[row + 1]):
            if grams.keys[at] & KIND_MASK == WORD:
                counts[row, 0] += 1
                counts[row, 1] += columns[at] >= 0
    return counts
