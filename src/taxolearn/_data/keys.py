"""A hash for each row, the same for rows that say the same. It is part of the model format.

A row's key ignores what the features ignore, so it tells whether a model has seen the like. Its exact key
counts punctuation too, so it tells whether a person's label is for this very text: "> 5 t" is not "< 5 t".
"""

import hashlib
from collections.abc import Iterable
from functools import partial

import numpy as np

from taxolearn._arrays.rows import Rows
from taxolearn._data.batch import Batch
from taxolearn._data.characters import LETTER, SEPARATOR, characters_of
from taxolearn._data.schema import NUMERIC, TEXT, VECTOR, Schema
from taxolearn._runtime.jit import inlined, int64, kernel
from taxolearn._runtime.workers import slices
from taxolearn._taxonomy.ids import folded

_ODD = 0x5851F42D4C957F2D
_ROWS_AT_ONCE = 2048
_SPACE = ord(" ")  # folding turns wide and no-break spaces into it


def hashes(texts: Iterable[str]) -> np.ndarray:
    """Return a 64-bit hash of each text, exactly as it is spelled."""
    return byte_hashes(map(str.encode, texts))


def byte_hashes(contents: Iterable[bytes]) -> np.ndarray:
    """Return a 64-bit hash of each string of bytes."""
    digests = (hashlib.blake2b(content, digest_size=8).digest() for content in contents)
    return np.frombuffer(b"".join(digests), "<i8").copy()


def batch_keys(schema: Schema, batch: Batch) -> np.ndarray:
    """Return a hash of each row that ignores case, spacing and punctuation."""
    return batch.by_row(partial(_keys, schema, False))


def exact_keys(schema: Schema, batch: Batch) -> np.ndarray:
    """Return a hash of each row that ignores case and spacing, but not punctuation."""
    return batch.by_row(partial(_keys, schema, True))


def _keys(schema: Schema, exact: bool, batch: Batch) -> np.ndarray:
    """Hash each row of a local batch, column by column. With `exact`, punctuation counts."""
    if schema.width is not None:
        return row_keys(batch.matrix)
    if len(batch) > _ROWS_AT_ONCE:
        return np.concatenate(
            [_keys(schema, exact, batch.take(part)) for part in slices(len(batch), _ROWS_AT_ONCE)]
        )
    keys = np.zeros(len(batch), np.int64)
    for name, kind in sorted(schema.own_kinds.items()):
        if kind == NUMERIC:
            own = np.nan_to_num(batch.numbers(name) + 0.0, nan=np.inf).view(np.int64)
        elif kind == VECTOR:
            own = byte_hashes(vector.tobytes() for vector in batch.vectors(name))
        elif kind == TEXT:
            own = _hash_words(*characters_of(batch, name), exact)
        else:
            own = hashes(map(folded, batch.texts(name)))
        keys = combine_hashes(keys, own)
    return keys


@kernel
def combine_hashes(keys: np.ndarray, more: np.ndarray) -> np.ndarray:
    """Hash each key together with one more value."""
    out = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        state = (keys[row] ^ more[row] ^ more[row] >> 32) * _ODD
        out[row] = (state ^ state >> 29) * _ODD
    return out


@inlined
def hash_step(state: int, value: int) -> int:
    """Mix one more value into a running hash."""
    state = (state ^ value) * _ODD
    return state ^ (state >> 29 & 0x7FFFFFFFF)


@kernel
def _hash_words(starts: np.ndarray, codes: np.ndarray, kinds: np.ndarray, punctuation: bool) -> np.ndarray:
    """Hash each text of some `Characters`: its letters, where its words end, and perhaps its punctuation."""
    keys = np.empty(len(starts) - 1, np.int64)
    for row in range(len(keys)):
        state = int64(1)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            if kinds[at] != SEPARATOR or (punctuation and codes[at] > _SPACE):
                ends_word = kinds[at] != LETTER or kinds[at + np.uint64(1)] != LETTER
                state = hash_step(state, 2 * int64(codes[at]) + ends_word)
        keys[row] = state
    return keys


@kernel
def row_keys(X: Rows) -> np.ndarray:
    """Hash each row of a matrix, whatever the order of its entries."""
    keys, bits = np.empty(len(X.starts) - 1, np.int64), X.values.view(np.uint32)
    for row in range(len(keys)):
        total = int64(0)
        for at in range(X.starts[row], X.starts[row + 1]):
            total += hash_step(hash_step(int64(X.columns[at]), 1), int64(bits[at]))
        keys[row] = total
    return keys
