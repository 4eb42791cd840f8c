"""The n-grams that suit a column of text, and cutting texts into them. Each is known by a 64-bit key.

A key is a hash whose lowest three bits give its kind. Saved models hold keys, so the hash is part of the
file format.
"""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from taxolearn._data.characters import LETTER, SEPARATOR, Characters
from taxolearn._data.keys import hash_step
from taxolearn._runtime.errors import InputError, check_choice
from taxolearn._runtime.jit import inlined, int64, kernel

WORD = 1
STEM = 2  # a word's first letters, which in most languages survive inflection
PAIR = 3  # neighbouring stems in order; the text's start and end count as neighbours
NEAR = 4  # stems close to each other, in either order
FRAGMENT = 5  # a run of characters within a word that has a space at each end
KIND_MASK = 7

_STEM_LENGTH = 5
_REACH = 4  # how many words apart near stems may be
_SPACE = 32
_EDGE = 1

_LONG_TEXT = 400  # mean characters. Among hundreds of words, pairs and short fragments add cost but no signal


class Recipe(NamedTuple):
    """Which n-grams to cut from a text, beside its words and their stems."""

    pairs: bool  # PAIR and NEAR. Without it, characters of unspaced scripts are still paired
    shortest: int  # FRAGMENT lengths; 0 for none
    longest: int

    @property
    def most_keys(self) -> int:
        """The most n-grams that a text has for each of its characters."""
        return 3 + _REACH + (2 * (self.longest - self.shortest + 1) if self.shortest else 0)


class NGrams(NamedTuple):
    """The n-grams of some texts: every occurrence, word after word in the order of the kinds."""

    starts: np.ndarray
    keys: np.ndarray
    word_spans: np.ndarray  # each word's start and end among the characters


def ngrams(text: Characters, recipe: Recipe) -> NGrams:
    """Cut texts into their n-grams."""
    keys = np.empty(len(text.codes) * recipe.most_keys, np.int64)
    starts, spans = np.zeros(len(text.starts), np.int64), np.empty((len(text.codes), 2), np.int64)
    n_words = cut_ngrams(text, recipe, starts, keys, spans)
    return NGrams(starts, keys[: starts[-1]], spans[:n_words])


@inlined
def key_of(state: int, kind: int) -> int:
    """Finish a running hash into the key of an n-gram of this kind."""
    return state * 0x2545F4914F6CDD1D & ~KIND_MASK | kind


@inlined
def _put(keys: np.ndarray, at: int, state: int, kind: int) -> int:
    """Write an n-gram's key at keys[at], and return the next place."""
    keys[np.uint64(at)] = key_of(state, kind)
    return at + 1


@inlined
def _put_pair(keys: np.ndarray, at: int, first: int, second: int, kind: int) -> int:
    """Write the key of a pair of stems at keys[at], and return the next place."""
    return _put(keys, at, hash_step(hash_step(first, kind), second), kind)


@inlined
def _put_fragments(keys: np.ndarray, at: int, codes: np.ndarray, start: int, end: int, recipe: Recipe) -> int:
    """Write the keys of the character n-grams of the word codes[start:end]; return the next place."""
    for first in range(start - 1, end + 2 - recipe.shortest):
        state = int64(FRAGMENT)
        for last in range(first, min(first + recipe.longest, end + 1)):
            state = hash_step(state, int64(codes[np.uint64(last)]) if start <= last < end else _SPACE)
            if last - first + 1 >= recipe.shortest:
                at = _put(keys, at, state, FRAGMENT)
    return at


@kernel
def cut_ngrams(
    text: Characters, recipe: Recipe, starts: np.ndarray, keys: np.ndarray, spans: np.ndarray
) -> int:
    """Cut texts into n-grams, filling in the fields of `NGrams`, and return the number of words."""
    codes, kinds = text.codes, text.kinds
    recent = np.empty(_REACH, np.int64)
    n_keys = n_words = int64(0)
    for row in range(len(starts) - 1):
        at, place, previous, previous_spaced = text.starts[row], 0, int64(_EDGE), True
        while at < text.starts[row + 1]:
            start, kind = at, kinds[np.uint64(at)]
            at += 1
            if kind == SEPARATOR:
                continue
            spaced = kind == LETTER
            word = stem = hash_step(int64(WORD), int64(codes[np.uint64(start)]))
            while spaced and kinds[np.uint64(at)] == LETTER:
                word = hash_step(word, int64(codes[np.uint64(at)]))
                at += 1
                stem = word if at - start <= _STEM_LENGTH else stem
            spans[n_words, 0], spans[n_words, 1] = start, at
            n_words += 1
            n_keys = _put(keys, _put(keys, n_keys, word, WORD), stem, STEM)
            if recipe.pairs or not (spaced or previous_spaced):
                n_keys = _put_pair(keys, n_keys, previous, stem, PAIR)
            for back in range(1, min(place, _REACH) + 1 if recipe.pairs else 0):
                other = recent[(place - back) % _REACH]
                n_keys = _put_pair(keys, n_keys, min(other, stem), max(other, stem), NEAR)
            if spaced and recipe.shortest:
                n_keys = _put_fragments(keys, n_keys, codes, start, at, recipe)
            recent[place % _REACH], previous, previous_spaced = stem, stem, spaced
            place += 1
        if recipe.pairs and place:
            n_keys = _put_pair(keys, n_keys, previous, int64(_EDGE), PAIR)
        starts[row + 1] = n_keys
    return int(n_words)


def choose_recipe(lengths: np.ndarray, word_pairs: object = "auto", char_ngrams: object = "auto") -> Recipe:
    """Check a user's settings for n-grams, and settle "auto" by the texts' mean length."""
    check_choice("word_pairs", word_pairs, ["auto", True, False])
    short = bool(lengths.sum(dtype=np.int64) <= _LONG_TEXT * len(lengths))
    pairs = short if word_pairs == "auto" else bool(word_pairs)
    match char_ngrams:
        case "auto":
            return Recipe(pairs, 4, 4) if short else Recipe(pairs, 6, 6)
        case None:
            return Recipe(pairs, 0, 0)
        case (Integral() as shortest, Integral() as longest) if 1 <= int(shortest) <= int(longest) <= 16:
            return Recipe(pairs, int(shortest), int(longest))
    raise InputError(
        f'char_ngrams must be "auto", None or lengths up to 16 such as (3, 5), not {char_ngrams!r}.'
    )
