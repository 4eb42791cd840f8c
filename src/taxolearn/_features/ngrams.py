"""Cutting texts into words, pairs of words and runs of characters, each known by a 64-bit key.

A key is a hash whose lowest two bits give its kind. Saved models hold keys, so the hash is part of the
file format.
"""

from typing import NamedTuple

import numpy as np

from taxolearn._core.jit import inlined, kernel
from taxolearn._features.characters import LETTER, SEPARATOR, Characters

WORD, PAIR, FRAGMENT = 1, 2, 3
KIND_MASK = 3

_SPACE = 32


class Recipe(NamedTuple):
    pairs: bool  # of neighbouring words. Characters of unspaced scripts are always paired
    shortest: int  # fragments of a word with a space at each end; 0 for none
    longest: int


class NGrams(NamedTuple):
    """Every occurrence, text after text. Each word's key comes before its pair's and its fragments'."""

    starts: np.ndarray
    keys: np.ndarray
    word_spans: np.ndarray  # each word's start and end among the characters


def ngrams(text: Characters, recipe: Recipe) -> NGrams:
    sizes = recipe.longest - recipe.shortest + 1 if recipe.shortest else 0
    keys = np.empty(len(text.codes) * (2 + 2 * sizes), np.int64)
    starts, spans = np.zeros(len(text.starts), np.int64), np.empty((len(text.codes), 2), np.int64)
    n_words = _cut(text, recipe, starts, keys, spans)
    return NGrams(starts, keys[: starts[-1]], spans[:n_words])


@inlined
def _extended(state: int, code: int) -> int:
    mixed = (state ^ code) * 0x5851F42D4C957F2D
    return mixed ^ (mixed >> 29 & 0x7FFFFFFFF)


@inlined
def _key(state: int, kind: int) -> int:
    return state * 0x2545F4914F6CDD1D & ~KIND_MASK | kind


@kernel
def _cut(text: Characters, recipe: Recipe, starts: np.ndarray, keys: np.ndarray, spans: np.ndarray) -> int:
    codes, kinds = text.codes, text.kinds
    n_keys = n_words = 0
    for row in range(len(starts) - 1):
        at, previous, previous_spaced = text.starts[row], 0, True
        while at < text.starts[row + 1]:
            start, kind = at, kinds[np.uint64(at)]
            at += 1
            if kind == SEPARATOR:
                continue
            spaced = kind == LETTER
            word = _extended(WORD, np.int64(codes[np.uint64(start)]))
            while spaced and kinds[np.uint64(at)] == LETTER:
                word = _extended(word, np.int64(codes[np.uint64(at)]))
                at += 1
            spans[n_words, 0], spans[n_words, 1] = start, at
            n_words += 1
            keys[n_keys] = _key(word, WORD)
            n_keys += 1
            if previous and (recipe.pairs or not (spaced or previous_spaced)):
                keys[n_keys] = _key(_extended(_extended(previous, PAIR), word), PAIR)
                n_keys += 1
            previous, previous_spaced = word, spaced
            if not (spaced and recipe.shortest):
                continue
            for first in range(start - 1, at + 2 - recipe.shortest):
                fragment = FRAGMENT
                for last in range(first, min(first + recipe.longest, at + 1)):
                    fragment = _extended(
                        fragment, np.int64(codes[np.uint64(last)]) if start <= last < at else _SPACE
                    )
                    if last - first + 1 >= recipe.shortest:
                        keys[np.uint64(n_keys)] = _key(fragment, FRAGMENT)
                        n_keys += 1
        starts[row + 1] = n_keys
    return n_words
