"""A vocabulary's tables: n-grams by their keys, their counts in many texts, and their TF-IDF weights."""

import threading
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.rows import Rows
from taxolearn._data.characters import CHUNK_CHARACTERS, Characters, characters
from taxolearn._features.ngrams import (
    FRAGMENT,
    KIND_MASK,
    NEAR,
    PAIR,
    STEM,
    WORD,
    NGrams,
    Recipe,
    cut_ngrams,
    ngrams,
)
from taxolearn._runtime.jit import inlined, kernel
from taxolearn._runtime.progress import progress
from taxolearn._runtime.workers import slices, spread

_TEXTS_AT_ONCE = 8
_AHEAD = 16  # keys whose slots are fetched before they are needed

_this_thread = threading.local()

# The length of each kind's part of a row, before the whole row is brought to length 1.
KIND_LENGTHS = np.zeros(KIND_MASK + 1)
KIND_LENGTHS[[WORD, STEM, PAIR, NEAR, FRAGMENT]] = 0.7, 0.7, 0.9, 0.7, 1.0

_FEW_FEATURES = 500_000  # above this, n-grams that occur in one text only are dropped
_MOST_FEATURES = 4_000_000


class KeyTable:
    """A hash table that numbers keys in order of arrival.

    A slot holds a key (never 0) and its number plus one.
    """

    def __init__(self, room: int = 0) -> None:
        """`room` is the number of keys to expect. The table grows past it."""
        self._count = 0
        self._clear(room)

    @property
    def keys(self) -> np.ndarray:
        return self._keys[: self._count]

    def add(self, keys: np.ndarray) -> np.ndarray:
        """Add the keys that are new, and return the number of each key."""
        numbers = np.empty(len(keys), np.int32)
        done = 0
        while True:
            added, self._count = _number_keys(
                self.slots, self._keys, self._count, True, keys[done:], numbers[done:]
            )
            done += added
            if done == len(keys):
                return numbers
            known = self.keys
            self._clear(2 * len(known))
            self.add(known)

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return the number of each key, or -1."""
        numbers = np.empty(len(keys), np.int32)
        _number_keys(self.slots, self._keys, self._count, False, keys, numbers)
        return numbers

    def _clear(self, room: int) -> None:
        """Empty the table, and make room for at least this many keys."""
        room = 1 << max(room - 1, 255).bit_length()
        self.slots, self._keys, self._count = np.zeros((2 * room, 2), np.int64), np.empty(room, np.int64), 0


@inlined
def _home(key: int, n_slots: int) -> int:
    """Return the slot at which the search for a key starts. `n_slots` is a power of two."""
    return key >> 30 & n_slots - 1


@inlined
def _place(slots: np.ndarray, key: int) -> np.uint64:
    """Return the slot that holds a key, or else the empty one where it would go."""
    at = np.uint64(_home(key, len(slots)))
    while slots[at, 0] != key and slots[at, 0] != 0:
        at = np.uint64(np.int64(at) + 1 & len(slots) - 1)
    return at


@inlined
def number_of(slots: np.ndarray, key: int) -> int:
    """Return a key's number in a `KeyTable`'s slots, or -1."""
    return slots[_place(slots, key), 1] - 1


@kernel
def _number_keys(
    slots: np.ndarray, listed: np.ndarray, count: int, adding: bool, keys: np.ndarray, numbers: np.ndarray
) -> tuple[int, int]:
    """Look up each key's number, and with `adding` insert new keys. Return the keys done and the count.

    It stops early when `listed` is full, at which point the slots are half full.
    """
    for position, key in enumerate(keys):
        simd.prefetch(slots, 2 * _home(keys[min(position + _AHEAD, len(keys) - 1)], len(slots)))
        at = _place(slots, key)
        if adding and slots[at, 0] == 0:
            if count == len(listed):
                return position, count
            listed[count] = key
            count += 1
            slots[at, 0], slots[at, 1] = key, count
        numbers[position] = slots[at, 1] - 1
    return len(keys), count


class Occurrences(NamedTuple):
    """The n-grams of some texts, in order."""

    starts: np.ndarray
    numbers: np.ndarray  # in some vocabulary, or -1
    kinds: np.ndarray

    @classmethod
    def of(cls, grams: NGrams, numbers: np.ndarray) -> "Occurrences":
        """Pair n-grams with their numbers in a vocabulary."""
        return cls(grams.starts, numbers, grams.keys.astype(np.uint8) & KIND_MASK)


def inverse_frequency(frequencies: np.ndarray, n_texts: int, power: float) -> np.ndarray:
    """Return a power of the smoothed inverse document frequency."""
    return ((np.log((1 + n_texts) / (1 + frequencies)) + 1) ** power).astype(np.float32)


@kernel
def document_frequencies(grams: Occurrences, width: int) -> np.ndarray:
    """Count the texts in which each n-gram occurs."""
    frequencies, last_rows = np.zeros(width, np.int32), np.full(width, -1, np.int32)
    for row in range(len(grams.starts) - 1):
        for at in range(np.uint64(grams.starts[row]), np.uint64(grams.starts[row + 1])):
            number = np.uint32(grams.numbers[at])
            frequencies[number] += last_rows[number] != row  # a branch would often be mispredicted
            last_rows[number] = row
    return frequencies


def weigh(grams: Occurrences, idf: np.ndarray, kind_lengths: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Return unit rows of (1 + log count) * idf, and each text's number of words and of known words."""
    starts, words = np.zeros(len(grams.starts), np.int64), np.zeros((len(grams.starts) - 1, 2), np.int64)
    room = len(grams.numbers) + 1
    rows = Rows(starts, np.empty(room, np.uint32), np.empty(room, np.float32), len(idf))
    end = _weigh(grams, idf, kind_lengths, _tally(len(idf)), rows, words)
    return Rows(starts, rows.columns[:end], rows.values[:end], rows.width), words


def _tally(width: int) -> np.ndarray:
    """Return this thread's zeros for counting n-grams. They are kept, since a text touches few."""
    tally = getattr(_this_thread, "tally", None)
    if tally is None or len(tally) < width:
        tally = _this_thread.tally = np.zeros(width, np.int32)
    return tally


def encode(
    text: Characters, recipe: Recipe, table: KeyTable, idf: np.ndarray, kind_lengths: np.ndarray
) -> tuple[Rows, np.ndarray]:
    """Cut texts into n-grams, look those up and `weigh` them, all in one call."""
    vocabulary = table.slots, idf, kind_lengths
    starts, columns, values, words = _encode(*text, *recipe, recipe.most_keys, *vocabulary, _tally(len(idf)))
    return Rows(starts, columns, values, len(idf)), words


@kernel
def _encode(
    text_starts: np.ndarray,
    codes: np.ndarray,
    kinds: np.ndarray,
    pairs: bool,
    shortest: int,
    longest: int,
    most_keys: int,
    slots: np.ndarray,
    idf: np.ndarray,
    kind_lengths: np.ndarray,
    tally: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Compute the texts' TF-IDF rows: their starts, columns and values, and their counts of words.

    It takes few texts at a time, so that their n-grams stay in the cache.
    """
    n_rows, room, recipe = len(text_starts) - 1, len(codes) * most_keys + 1, Recipe(pairs, shortest, longest)
    starts = np.zeros(n_rows + 1, np.int64)
    columns, values = np.empty(room, np.uint32), np.empty(room, np.float32)
    words = np.zeros((n_rows, 2), np.int64)
    for first in range(0, n_rows, _TEXTS_AT_ONCE):
        end = min(first + _TEXTS_AT_ONCE, n_rows)
        size = text_starts[end] - text_starts[first]
        key_starts, keys = np.zeros(end - first + 1, np.int64), np.empty(size * most_keys, np.int64)
        text = Characters(text_starts[first : end + 1], codes, kinds)
        cut_ngrams(text, recipe, key_starts, keys, np.empty((size, 2), np.int64))
        n_keys = key_starts[-1]
        grams = Occurrences(key_starts, np.empty(n_keys, np.int32), np.empty(n_keys, np.uint8))
        for at in range(np.uint64(n_keys)):
            simd.prefetch(slots, 2 * _home(keys[at], len(slots)))
            grams.kinds[at] = keys[at] & KIND_MASK
        for at in range(np.uint64(n_keys)):
            grams.numbers[at] = number = number_of(slots, keys[at])
            simd.prefetch(tally, number)
            simd.prefetch(idf, number)
        out = Rows(starts[first : end + 1], columns, values, len(idf))
        _weigh(grams, idf, kind_lengths, tally, out, words[first:end])
    return starts, columns[: starts[-1]], values[: starts[-1]], words


@kernel
def _weigh(
    grams: Occurrences,
    idf: np.ndarray,
    lengths: np.ndarray,
    tally: np.ndarray,
    out: Rows,
    words: np.ndarray,
) -> np.int64:
    """Append the texts' rows to `out`, count their words, and return where the rows end."""
    kinds, scales = np.empty(len(grams.numbers) + 1, np.uint8), np.empty(len(lengths))
    end = np.uint64(out.starts[0])
    for row in range(len(words)):
        start = end
        scales.fill(0)
        for at in range(np.uint64(grams.starts[row]), np.uint64(grams.starts[row + 1])):
            kind, column = grams.kinds[at], np.uint32(grams.numbers[at])
            words[row, 0] += kind == WORD
            if grams.numbers[at] < 0:
                continue
            words[row, 1] += kind == WORD
            # Every n-gram is written, but only a new one is kept: a branch would often be mispredicted.
            out.columns[end], kinds[end - start] = column, kind
            end += np.uint64(tally[column] == 0)
            tally[column] += 1
        for entry in range(start, end):
            column = out.columns[entry]
            times = np.float32(tally[column])
            value = idf[column] if times == 1 else idf[column] * (np.float32(1) + np.log(times))
            out.values[entry], tally[column] = value, 0
            scales[kinds[entry - start]] += value * value
        square = 0.0
        for kind in range(len(lengths)):
            if scales[kind] > 0:
                square += lengths[kind] ** 2
        for kind in range(len(lengths)):
            scales[kind] = lengths[kind] / np.sqrt(scales[kind] * square)
        for entry in range(start, end):
            out.values[entry] *= scales[kinds[entry - start]]
        out.starts[row + 1] = end
    return np.int64(end)


class Counted(NamedTuple):
    """The distinct n-grams of some texts, how often they occur, and where."""

    keys: np.ndarray  # in order of arrival
    frequencies: np.ndarray  # the number of texts that have each key
    grams: list[Occurrences]  # for each chunk of texts


def count_ngrams(chunks: Sequence[Sequence[str]], recipe: Recipe, threads: int) -> Counted:
    """Count the texts that have each n-gram, over all chunks.

    Chunks are counted a few at a time, since their own vocabularies are many times the common one.
    """
    table = KeyTable(room=CHUNK_CHARACTERS if len(chunks) > 1 else 0)
    frequencies, grams = np.zeros(0, np.int32), []
    with progress("Reading words", len(chunks)) as advance:
        for wave in slices(len(chunks), max(8, 2 * threads)):
            for own in spread(partial(_count_chunk, recipe), chunks[wave], threads, title=None):
                numbers = table.add(own.keys)
                if len(frequencies) < len(table.keys):
                    frequencies = np.pad(frequencies, (0, len(table.keys)))
                frequencies[numbers] += own.frequencies
                grams += [each._replace(numbers=numbers.take(each.numbers)) for each in own.grams]
                advance(1)
    return Counted(table.keys, frequencies[: len(table.keys)], grams)


def _count_chunk(recipe: Recipe, texts: Sequence[str]) -> Counted:
    """Count the n-grams of some texts, in a vocabulary of their own."""
    grams = ngrams(characters(texts), recipe)
    table = KeyTable(room=min(len(grams.keys), CHUNK_CHARACTERS) // 2)
    occurrences = Occurrences.of(grams, table.add(grams.keys))
    return Counted(table.keys.copy(), document_frequencies(occurrences, len(table.keys)), [occurrences])


def least_frequency(tally: np.ndarray) -> int:
    """Return the fewest texts that an n-gram needs to be kept. tally[f] n-grams are in f texts."""
    at_least = np.cumsum(tally[::-1])[::-1]
    return max(1 if tally.sum() <= _FEW_FEATURES else 2, int(np.count_nonzero(at_least > _MOST_FEATURES)))
