"""Columns whose cells are no Python objects: texts in Arrow's buffers, and values known by their numbers.

PyArrow is imported only once a large file needs it. Arrays are made from buffers, because `pyarrow.array`
would import pandas.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar, overload

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

Cell = TypeVar("Cell")
Changed = TypeVar("Changed")

# The bytes that an empty text (0 here) or white space can begin with.
_MAY_BE_BLANK = np.zeros(256, bool)
_MAY_BE_BLANK[[*range(33), 0xC2, 0xE1, 0xE2, 0xE3]] = True
_FIRST_MARK = 0xCC  # the first byte of U+0300. A text of lower code points is in composed form


class Utf8(NamedTuple):
    """Texts as kernels read them, which is how Arrow lays them out."""

    starts: np.ndarray  # int64, from 0
    content: np.ndarray  # uint8


def utf8_of(texts: Sequence[str]) -> Utf8:
    """Lay texts out as one array of bytes."""
    if type(texts) is Texts:
        return texts.utf8
    joined = "".join(texts)
    lengths = map(len, texts) if joined.isascii() else map(len, map(str.encode, texts))
    starts = np.fromiter(accumulate(lengths, initial=0), np.int64, len(texts) + 1)
    return Utf8(starts, np.frombuffer(bytearray(joined, "utf-8"), np.uint8))


class Texts(Sequence[str]):
    """A column of texts in an Arrow array of large strings, with no nulls."""

    def __init__(self, array: pa.LargeStringArray) -> None:
        self.array = array

    @classmethod
    def of(cls, texts: Sequence[str]) -> Texts:
        """Copy texts into Arrow's buffers, unless they are there."""
        import pyarrow as pa

        if isinstance(texts, Texts):
            return texts
        return cls(pa.LargeStringArray.from_buffers(len(texts), *map(pa.py_buffer, utf8_of(texts))))

    def __reduce__(self) -> tuple[type[Texts], tuple[pa.LargeStringArray]]:
        """Pickle only these texts. Arrow would pickle the whole column of which they are a slice."""
        return Texts, (_joined_texts([self]).array,)

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[str]:
        return iter(self.array.to_pylist())

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> Texts: ...
    def __getitem__(self, at: int | slice) -> str | Texts:
        return Texts(self.array[at]) if isinstance(at, slice) else self.array[at].as_py()

    @property
    def utf8(self) -> Utf8:
        """The texts' bytes, and where each text starts among them."""
        _, offsets, data = self.array.buffers()
        starts = np.frombuffer(offsets, np.int64, len(self) + 1, 8 * self.array.offset)
        content = np.frombuffer(data or bytearray(), np.uint8)[starts[0] : starts[-1]]
        # Numba would compile again for an array that is read-only.
        return Utf8(starts - starts[0], np.require(content, requirements="W"))

    def take(self, rows: np.ndarray) -> Texts:
        """Return the texts at these places."""
        import pyarrow as pa

        places = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
        return Texts(self.array.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, places])))

    def first_bytes(self) -> np.ndarray:
        """Return the first byte of each text, or 0 for an empty one."""
        starts, content = self.utf8
        filled = starts[:-1] < starts[1:]
        first = np.zeros(len(self), np.uint8)
        first[filled] = content[starts[:-1][filled]]
        return first

    def changed(self, rows: np.ndarray, change: Callable[[str], str]) -> Texts:
        """Return the column with a function applied to the texts at these places."""
        if not len(rows):
            return self
        places = np.arange(len(self))
        places[rows] = len(self) + np.arange(len(rows))
        return _joined_texts([self, list(map(change, self.take(rows)))]).take(places)

    def composed(self) -> Texts:
        """Return the texts in Unicode's composed form, NFC."""
        starts, content = self.utf8
        may_change = np.zeros(len(self), bool)
        may_change[starts.searchsorted(np.flatnonzero(content >= _FIRST_MARK), "right") - 1] = True
        return self.changed(np.flatnonzero(may_change), partial(unicodedata.normalize, "NFC"))


class Coded(Sequence[Cell], Generic[Cell]):
    """A column that gives each cell by its place among some values: Arrow's dictionary encoding."""

    def __init__(self, values: Sequence[Cell] | np.ndarray, codes: np.ndarray) -> None:
        self.values, self.codes = values, codes

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[Cell]:
        return map(self.values.__getitem__, self.codes.tolist())

    @overload
    def __getitem__(self, at: int) -> Cell: ...
    @overload
    def __getitem__(self, at: slice) -> Coded[Cell]: ...
    def __getitem__(self, at: int | slice) -> Cell | Coded[Cell]:
        return Coded(self.values, self.codes[at]) if isinstance(at, slice) else self.values[self.codes[at]]

    def map(self, change: Callable[[Cell], Changed]) -> Coded[Changed]:
        """Return the column with a function applied to each cell, by calling it once for each value."""
        return Coded(list(map(change, self.values)), self.codes)


def coded(cells: Sequence[Cell]) -> Coded[Cell]:
    """Number the distinct cells in the order in which they first occur."""
    if isinstance(cells, Texts):
        encoded = cells.array.dictionary_encode()
        return Coded(Texts(encoded.dictionary), as_numpy(encoded.indices, np.int32))  # type: ignore[arg-type]
    distinct = list(dict.fromkeys(cells))
    numbers = dict(zip(distinct, range(len(distinct)), strict=True))
    return Coded(distinct, np.fromiter(map(numbers.__getitem__, cells), np.int32, len(cells)))


def as_numpy(numbers: pa.Array, dtype: type[np.integer]) -> np.ndarray:
    """View an Arrow array of whole numbers, with no nulls, as a NumPy array."""
    return np.frombuffer(numbers.buffers()[1] or b"", dtype)[numbers.offset :][: len(numbers)]


def cells_at(cells: Sequence[Cell], rows: np.ndarray) -> Sequence[Cell]:
    """Return a column's cells at these places."""
    if isinstance(cells, Texts):
        return cells.take(rows)  # type: ignore[return-value]
    return list(map(cells.__getitem__, rows.tolist()))


def joined_cells(parts: Sequence[Sequence[Cell]]) -> Sequence[Cell]:
    """Join the parts of a column. Texts stay in Arrow's buffers if some are, and all cells are texts."""
    others = [part for part in parts if not isinstance(part, Texts)]
    if len(others) < len(parts) and all(set(map(type, part)) <= {str} for part in others):
        return _joined_texts(parts)  # type: ignore[arg-type, return-value]
    return list(chain.from_iterable(parts))


def _joined_texts(parts: Sequence[Sequence[str]]) -> Texts:
    """Copy the parts into one new Arrow array."""
    import pyarrow as pa

    return Texts(pa.concat_arrays([Texts.of(part).array for part in parts]))


def may_be_blank(cells: Sequence[object]) -> np.ndarray:
    """Mark the cells whose first byte does not rule out a blank, so that only those need a test."""
    return _MAY_BE_BLANK[cells.first_bytes()] if isinstance(cells, Texts) else np.ones(len(cells), bool)


def may_equal(cells: Sequence[object], text: str) -> np.ndarray:
    """Mark the cells whose length and first byte may be this text's, so that only those need a test."""
    if not isinstance(cells, Texts):
        return np.ones(len(cells), bool)
    wanted = text.encode()
    first_byte = wanted[0] if wanted else 0
    return (np.diff(cells.utf8.starts) == len(wanted)) & (cells.first_bytes() == first_byte)
