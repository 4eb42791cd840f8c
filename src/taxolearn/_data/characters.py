"""Texts as one array of code points, in a form where spelling variants agree."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.rows import offsets

UNSEEN, SEPARATOR, LETTER, SYLLABLE = range(4)

CHUNK_CHARACTERS = 2**18

# Scripts that put no spaces between words. Each of their characters counts as a word.
_UNSPACED = (
    "CJK",
    "IDEOGRAPHIC",
    "HIRAGANA",
    "KATAKANA",
    "THAI",
    "LAO",
    "KHMER",
    "MYANMAR",
    "TIBETAN",
    "YI ",
)

_SIGNS = re.compile(r"(?<=[a-z])(\+\+?|#)(?![^\W\d]|[+#])")

# Classifying all of Unicode would take half a second, so each code point waits until it is met.
_kinds = np.zeros(0x110000, np.uint8)


class Characters(NamedTuple):
    starts: np.ndarray  # of each text; a separator ends each
    codes: np.ndarray
    kinds: np.ndarray


def fold(text: str) -> str:
    """Remove differences of case, of composed against decomposed accents, and of width."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def characters(texts: Sequence[str], *, signs: bool = True) -> Characters:
    """With `signs`, those that end a word belong to it, as in C++ and C#."""
    joined = " ".join([*texts, ""])
    folded = texts if joined.isascii() else list(map(fold, texts))
    joined = joined.lower() if folded is texts else " ".join([*folded, ""])
    codes = np.frombuffer(bytearray(joined, "utf-32-le"), np.uint32)
    kinds = _kinds.take(codes)
    if np.count_nonzero(kinds) < len(kinds):
        for code in np.unique(codes[kinds == UNSEEN]):
            _kinds[code] = _kind(chr(code))
        kinds = _kinds.take(codes)
    for found in _SIGNS.finditer(joined) if signs and ("+" in joined or "#" in joined) else ():
        kinds[found.start() : found.end()] = LETTER
    return Characters(_starts(folded), codes, kinds)


def _starts(texts: Sequence[str]) -> np.ndarray:
    return offsets(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if category[0] in "LMN":  # marks are the vowels of many scripts
        return SYLLABLE if unicodedata.name(character, "").startswith(_UNSPACED) else LETTER
    return SYLLABLE if category in ("So", "Sc") else SEPARATOR  # an emoji or a currency sign is a word


def text_slices(texts: Sequence[str]) -> list[slice]:
    """Runs of texts with about the same number of characters."""
    chunk_of_text = _starts(texts)[:-1] // CHUNK_CHARACTERS
    bounds = [0, *(np.flatnonzero(np.diff(chunk_of_text)) + 1).tolist(), len(texts)]
    return [slice(start, end) for start, end in pairwise(bounds)]
