"""Texts as one array of code points, in a form where spelling variants agree."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.rows import offsets
from taxolearn._data.batch import Batch
from taxolearn._data.texts import Texts, utf8_of
from taxolearn._runtime.jit import inlined, int64, kernel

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

# An entry of the table has a code point's folded form, then its kind, then two flags.
_CODE_MASK, _KIND_SHIFT = 2**21 - 1, 21
_NEEDS_CONTEXT = 1 << 24  # it cannot be folded on its own
_VOIDS_SIGN = 1 << 25  # a + or # before it is no part of a word
_SPACE, _HASH, _PLUS, _A, _Z = map(ord, " #+az")

# Classifying all of Unicode would take half a second, so each code point waits until it is met.
_table = np.zeros(0x110000, np.int32)


class Characters(NamedTuple):
    """The folded code points of some texts, and the kind of each."""

    starts: np.ndarray  # of each text; a separator ends each
    codes: np.ndarray
    kinds: np.ndarray


def fold(text: str) -> str:
    """Remove differences of case, of composed against decomposed accents, and of width."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def characters(texts: Sequence[str], *, signs: bool = True) -> Characters:
    """Fold texts, and classify their characters. With `signs`, those of C++ and C# count as letters."""
    text, unfolded = _by_table(texts, signs)
    if not len(unfolded):
        return text
    if isinstance(texts, Texts):
        return _by_table(texts.changed(unfolded, fold), signs)[0]
    folded = list(texts)
    for row in unfolded.tolist():
        folded[row] = fold(folded[row])
    return _by_table(folded, signs)[0]  # folding twice changes nothing


def characters_of(batch: Batch, name: str) -> Characters:
    """Return the `characters` of a small batch's column. It keeps them, since keys and features need them."""
    if name not in batch.folded:
        batch.folded[name] = characters(batch.texts(name))
    return batch.folded[name]


def _by_table(texts: Sequence[str], signs: bool) -> tuple[Characters, np.ndarray]:
    """Fold each character on its own. Also return the rows for which that is not enough."""
    utf8 = utf8_of(texts)
    while True:
        starts, codes, kinds, unfolded, n_unseen = _decode(*utf8, _table, signs)
        if not n_unseen:
            return Characters(starts, codes, kinds), unfolded
        for code in set(codes[kinds == UNSEEN].tolist()):
            entry = _entry(chr(code))
            _table[entry & _CODE_MASK] = _entry(chr(entry & _CODE_MASK))  # signs look at the folded form
            _table[code] = entry


def _entry(character: str) -> int:
    """Compute a character's entry in the table: its folded form, its kind and its flags."""
    category, folded = unicodedata.category(character), character.casefold()
    # Marks and Hangul's single letters merge with what is before them, as do a few past the first plane.
    may_merge = category[0] == "M" or "\u1100" <= character <= "\u11ff"
    may_merge |= character > "\uffff" and category != "So"
    flags = 0
    if may_merge or len(folded) > 1 or not unicodedata.is_normalized("NFKC", character):
        folded, flags = character, _NEEDS_CONTEXT
    if re.match(r"[^\W\d]|[+#]", folded):
        flags |= _VOIDS_SIGN
    return ord(folded) | _kind(folded) << _KIND_SHIFT | flags


def _kind(character: str) -> int:
    """Classify a character as a `LETTER`, a `SYLLABLE` (a word on its own) or a `SEPARATOR`."""
    category = unicodedata.category(character)
    if category[0] in "LMN":  # marks are the vowels of many scripts
        return SYLLABLE if unicodedata.name(character, "").startswith(_UNSPACED) else LETTER
    return SYLLABLE if category in ("So", "Sc") else SEPARATOR  # an emoji or a currency sign is a word


@inlined
def _code_point(content: np.ndarray, at: int, end: int) -> tuple[int, int]:
    """Decode one character of UTF-8. Return its code point, and the place of the next."""
    code = int64(content[np.uint64(at)])
    if code < 0x80:
        return code, at + 1
    length = 2 + (code >= 0xE0) + (code >= 0xF0)  # in bytes, which the first one tells
    code &= 0x7F >> length
    for later in range(at + 1, min(at + length, end)):
        code = code << 6 | content[np.uint64(later)] & 0x3F
    return min(code, 0x10FFFF), at + length


@inlined
def _mark_signs(codes: np.ndarray, kinds: np.ndarray, start: int, end: int, table: np.ndarray) -> None:
    """Count as letters a +, ++ or # that ends a word in a to z."""
    for at in range(start + 1, end):
        if (codes[at] == _PLUS or codes[at] == _HASH) and _A <= codes[at - 1] <= _Z:
            after = at + 2 if codes[at] == _PLUS and codes[at + 1] == _PLUS else at + 1
            if not table[codes[after]] & _VOIDS_SIGN:
                kinds[at] = kinds[after - 1] = LETTER


@kernel
def _decode(
    byte_starts: np.ndarray, content: np.ndarray, table: np.ndarray, signs: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    """Decode UTF-8 texts, and fold and classify each character by the table.

    Return the fields of `Characters`, the rows that need context, and the number of unseen characters.
    """
    n_rows = len(byte_starts) - 1
    starts, unfolded = np.zeros(n_rows + 1, np.int64), np.empty(n_rows, np.int64)
    codes, kinds = np.empty(len(content) + n_rows, np.uint32), np.empty(len(content) + n_rows, np.uint8)
    size = n_unfolded = n_unseen = int64(0)
    for row in range(n_rows):
        at, end, flags, has_sign = byte_starts[row], byte_starts[row + 1], 0, False
        while at < end:
            code, at = _code_point(content, at, end)
            entry = table[np.uint64(code)]
            if entry == 0:
                entry = code
                n_unseen += 1
            codes[np.uint64(size)], kinds[np.uint64(size)] = entry & _CODE_MASK, entry >> _KIND_SHIFT & 3
            flags |= entry
            has_sign |= (code == _PLUS) | (code == _HASH)
            size += 1
        codes[size], kinds[size] = _SPACE, SEPARATOR
        if signs and has_sign:
            _mark_signs(codes, kinds, starts[row], size, table)
        starts[row + 1] = size = size + 1
        if flags & _NEEDS_CONTEXT:
            unfolded[n_unfolded] = row
            n_unfolded += 1
    return starts, codes[:size], kinds[:size], unfolded[:n_unfolded], n_unseen


def text_slices(texts: Sequence[str]) -> list[slice]:
    """Cut texts into runs with about the same number of characters."""
    chunk_of_text = offsets(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)[:-1] // CHUNK_CHARACTERS
    bounds = [0, *(np.flatnonzero(np.diff(chunk_of_text)) + 1).tolist(), len(texts)]
    return [slice(start, end) for start, end in pairwise(bounds)]


_table[:128] = [_entry(chr(code)) for code in range(128)]
