"""The vocabulary of one column of text."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.rows import Rows
from taxolearn._arrays.sets import distinct
from taxolearn._data.batch import Batch
from taxolearn._data.characters import Characters, characters, characters_of, text_slices
from taxolearn._features.featurizer import Encoded, Shares
from taxolearn._features.ngrams import KIND_MASK, NEAR, PAIR, WORD, NGrams, Recipe, ngrams
from taxolearn._features.spelling import Lexicon, alphabet_of, respelled, sieve_of
from taxolearn._features.vocabulary import (
    KIND_LENGTHS,
    KeyTable,
    Occurrences,
    count_ngrams,
    encode,
    inverse_frequency,
    least_frequency,
    weigh,
)
from taxolearn._runtime.workers import overlapped


@dataclass(frozen=True, eq=False)
class TextColumn:
    """A column of text as TF-IDF features of its n-grams. It holds their hashes, not their letters."""

    name: str
    pairs: bool
    shortest: int
    longest: int
    keys: np.ndarray
    idf: np.ndarray
    kind_lengths: np.ndarray
    signs: bool  # as `characters` takes it
    alphabet: np.ndarray  # the letters tried in an unknown word. With none, it stays unknown

    def __post_init__(self) -> None:
        require(0 <= self.shortest <= self.longest <= 16, "fragments of at most 16 characters")
        require_array(self.keys, "n-gram keys", np.int64, None)
        require_array(self.idf, "idf", np.float32, len(self.keys))
        require_array(self.kind_lengths, "a length for each kind of n-gram", np.float64, KIND_MASK + 1)
        require_array(self.alphabet, "an alphabet", np.uint32, None, below=0x110000)
        require(self.keys.all() and (self.idf > 0).all(), "a positive idf")

    @classmethod
    def fit(
        cls, name: str, texts: Sequence[str], recipe: Recipe, threads: int, *, respell: bool = False
    ) -> tuple[TextColumn, Rows]:
        """Learn a vocabulary and encode the texts, cutting each only once."""
        chunks = [texts[part] for part in text_slices(texts)]
        keys, frequencies, grams = count_ngrams(chunks, recipe, threads)
        kept = frequencies >= least_frequency(np.bincount(frequencies))
        n_characters = sum(map(len, texts))
        alphabet_texts = chunks[0] if respell else []
        column = cls.of(name, recipe, keys[kept], frequencies[kept], len(texts), n_characters, alphabet_texts)
        renumbered = np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, np.int32(-1))
        n_entries = int(frequencies[kept].sum(dtype=np.int64))
        del keys, frequencies

        def weighed(own: Occurrences) -> Rows:
            own = own._replace(numbers=renumbered.take(own.numbers))
            return weigh(own, column.idf, column.kind_lengths)[0]

        waiting = (grams.pop(0) for _ in chunks)  # each is freed once it is encoded
        return column, Rows.collected(overlapped(weighed, waiting, threads), n_entries, column.width)

    @classmethod
    def of(
        cls,
        name: str,
        recipe: Recipe,
        keys: np.ndarray,
        frequencies: np.ndarray,
        n_texts: int,
        n_characters: int,
        alphabet_texts: Sequence[str],
    ) -> TextColumn:
        """Build a column from counted n-grams. Its alphabet for respelling is that of `alphabet_texts`."""
        # Sentences are full of function words, which IDF must mute. In a short title, common words matter.
        power = float(np.clip(n_characters / (100 * n_texts), 0.5, 1))
        idf = inverse_frequency(frequencies, n_texts, power)
        return cls(name, *recipe, keys, idf, KIND_LENGTHS, True, alphabet_of(characters(alphabet_texts)))

    @property
    def width(self) -> int:
        return len(self.keys)

    @cached_property
    def recipe(self) -> Recipe:
        """The kinds and lengths of n-grams, as the kernels take them."""
        return Recipe(self.pairs, self.shortest, self.longest)

    def transform(self, batch: Batch) -> Encoded:
        """Return TF-IDF rows of length 1. A respelled word is a guess, so it does not count as known."""
        text, guesses = self._read(batch)
        rows, words = encode(text, self.recipe, self._table, self.idf, self.kind_lengths)
        if guesses is not None:
            words[:, 1] -= guesses
        return Encoded(rows, words)

    def _read(self, batch: Batch) -> tuple[Characters, np.ndarray | None]:
        """Return the column's characters, and if it respells, how many words of each text were changed."""
        if self.signs:
            text = characters_of(batch, self.name)
        else:
            text = characters(batch.texts(self.name), signs=False)
        return respelled(text, self._lexicon) if len(self.alphabet) else (text, None)

    def _look_up(self, text: Characters) -> tuple[NGrams, np.ndarray]:
        """Return every n-gram, and its column or -1."""
        grams = ngrams(text, self.recipe)
        return grams, self._table.find(grams.keys)

    def as_spelled(self) -> TextColumn:
        """Return this column without respelling. It shares the table of keys, which is slow to build."""
        column = replace(self, alphabet=self.alphabet[:0])
        vars(column)["_table"] = self._table
        return column

    def blanks(self, batch: Batch) -> np.ndarray:
        """Mark the rows whose text is empty or white space."""
        return np.array([not text.strip() for text in batch.texts(self.name)])

    def extended(self, batch: Batch, fresh: np.ndarray) -> TextColumn:
        """Return the column with the fresh rows' unknown n-grams added, as the rarest."""
        texts = list(compress(batch.texts(self.name), fresh))
        grams, columns = self._look_up(characters(texts, signs=self.signs))
        new = distinct(grams.keys[columns < 0])
        idf = np.pad(self.idf, (0, len(new)), constant_values=self.idf.max(initial=1))
        return replace(self, keys=np.concatenate([self.keys, new]), idf=idf)

    def attribute(self, row: Batch, features: list[int]) -> list[Shares]:
        """Return the words of one row that lie behind each of these features.

        A fragment belongs to its word, and a pair to its two words equally.
        """
        text = self._read(row)[0]
        grams, columns = self._look_up(text)
        words = ["".join(map(chr, text.codes[start:end])) for start, end in grams.word_spans.tolist()]
        sources: dict[int, list[str]] = defaultdict(list)
        word, seen = -1, Counter[int]()
        for column, kind in zip(columns.tolist(), (grams.keys & KIND_MASK).tolist(), strict=True):
            if kind == WORD:
                word, seen = word + 1, Counter()
            seen[kind] += 1
            # A word's nth near stem lies n words back.
            # Its first pair is with the word before, its second with the end.
            back = seen[kind] if kind == NEAR else int(kind == PAIR and seen[kind] == 1)
            sources[column] += [words[word], words[max(word - back, 0)]]
        return [{word: n / len(sources[at]) for word, n in Counter(sources[at]).items()} for at in features]

    @cached_property
    def _lexicon(self) -> Lexicon:
        """The known words, for respelling."""
        return Lexicon(self._table.slots, self.idf, self.alphabet, sieve_of(self.keys))

    @cached_property
    def _table(self) -> KeyTable:
        """The hash table from each n-gram's key to its feature."""
        table = KeyTable(room=len(self.keys))
        table.add(self.keys)
        return table
