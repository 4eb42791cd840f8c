"""Reading an unknown word as the commonest known word that is one typing slip away."""

from typing import NamedTuple

import numpy as np

from taxolearn._data.characters import LETTER, Characters
from taxolearn._data.keys import hash_step
from taxolearn._features.ngrams import KIND_MASK, WORD, key_of
from taxolearn._features.vocabulary import number_of
from taxolearn._runtime.jit import inlined, int64, kernel

_SHORTEST, _LONGEST = 6, 24  # a shorter word has too many neighbours that are other words
_ALPHABET = 36
_NONE = -1  # no letter
_ZERO, _NINE = map(ord, "09")
_RARER = 0.25  # in idf. People more often drop or swap letters than type a wrong or an extra one


class Lexicon(NamedTuple):
    """The known words, in the form that respelling looks them up in."""

    slots: np.ndarray  # of a KeyTable
    idf: np.ndarray
    alphabet: np.ndarray
    sieve: np.ndarray  # a bit for each known word. It fits in the cache, where the slots do not


def sieve_of(keys: np.ndarray) -> np.ndarray:
    """Build a bit set of the words among these keys, which quickly rules out most unknown words."""
    words = keys[keys & KIND_MASK == WORD]
    bits = np.zeros(32 << len(words).bit_length(), bool)
    bits[words >> 32 & len(bits) - 1] = True
    return np.packbits(bits, bitorder="little")


def alphabet_of(text: Characters) -> np.ndarray:
    """Return the commonest letters."""
    codes, counts = np.unique(text.codes[text.kinds == LETTER], return_counts=True)
    letters = [code for code in codes[np.argsort(-counts, kind="stable")].tolist() if chr(code).isalpha()]
    return np.array(letters[:_ALPHABET], np.uint32)


def respelled(text: Characters, lexicon: Lexicon) -> tuple[Characters, np.ndarray]:
    """Correct the unknown words. Return the texts, and the number of words changed in each."""
    room = len(text.codes) + len(text.codes) // _SHORTEST
    out = Characters(np.zeros_like(text.starts), np.empty(room, np.uint32), np.empty(room, np.uint8))
    changed = _respell(text, lexicon, out)
    return Characters(out.starts, out.codes[: out.starts[-1]], out.kinds[: out.starts[-1]]), changed


@inlined
def _idf(lexicon: Lexicon, state: int, codes: np.ndarray, start: int, end: int) -> float:
    """Return the idf of the word hashed as `state` and then codes[start:end]; infinity if unknown."""
    for at in range(np.uint64(start), np.uint64(end)):
        state = hash_step(state, int64(codes[at]))
    key = key_of(state, WORD)
    bit = key >> 32 & 8 * len(lexicon.sieve) - 1
    number = number_of(lexicon.slots, key) if lexicon.sieve[np.uint64(bit >> 3)] >> (bit & 7) & 1 else -1
    return np.float64(lexicon.idf[number]) if number >= 0 else np.inf


@inlined
def _best_edit(lexicon: Lexicon, codes: np.ndarray, start: int, end: int) -> tuple[int, int, int, int]:
    """Find the one edit that makes the commonest known word of the unknown word codes[start:end].

    Return where to cut from and to, and up to two letters to put there. With no edit, the cut is empty.
    """
    least, state = np.inf, int64(WORD)
    edit = end, end, _NONE, _NONE
    if not _SHORTEST - 1 <= end - start <= _LONGEST or _idf(lexicon, state, codes, start, end) < np.inf:
        return edit
    for at in range(start, end):
        if _ZERO <= codes[at] <= _NINE:  # another digit is another thing
            return edit
    long = int(end - start >= _SHORTEST)  # 1 if a letter may be replaced or dropped
    for at in range(start, end + 1):
        for letter in lexicon.alphabet:
            for cut in range(at, min(at + long, end) + 1):
                idf = _idf(lexicon, hash_step(state, int64(letter)), codes, cut, end) + (cut - at) * _RARER
                if idf < least:
                    least, edit = idf, (at, cut, int64(letter), _NONE)
        if at == end:
            break
        first, second = int64(codes[at]), int64(codes[at + 1])
        without = _idf(lexicon, state, codes, at + 1, end) + _RARER
        if long and without < least:
            least, edit = without, (at, at + 1, _NONE, _NONE)
        swapped = _idf(lexicon, hash_step(hash_step(state, second), first), codes, at + 2, end)
        if at + 1 < end and swapped < least:
            least, edit = swapped, (at, at + 2, second, first)
        state = hash_step(state, first)
    return edit


@inlined
def _copy(text: Characters, start: int, end: int, out: Characters, size: int) -> int:
    """Append text[start:end] to the `size` characters in `out`, and return the new size."""
    for at in range(np.uint64(start), np.uint64(end)):
        out.codes[np.uint64(size)], out.kinds[np.uint64(size)] = text.codes[at], text.kinds[at]
        size += 1
    return size


@kernel
def _respell(text: Characters, lexicon: Lexicon, out: Characters) -> np.ndarray:
    """Write the corrected texts to `out`, and return the number of words changed in each."""
    changed, size = np.zeros(len(text.starts) - 1, np.int64), int64(0)
    for row in range(len(changed)):
        start = text.starts[row]
        while start < text.starts[row + 1]:
            end = start
            while text.kinds[np.uint64(end)] == LETTER:
                end += 1
            cut, resume, first, second = _best_edit(lexicon, text.codes, start, end)
            size = _copy(text, start, cut, out, size)
            for letter in (first, second):
                if letter != _NONE:
                    out.codes[size], out.kinds[size] = letter, LETTER
                    size += 1
            size = _copy(text, resume, end + 1, out, size)
            changed[row] += cut < end or first != _NONE
            start = end + 1
        out.starts[row + 1] = size
    return changed
