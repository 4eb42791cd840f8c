"""Writing Parquet, with a type for each column that all of its cells fit."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from typing import IO, TYPE_CHECKING

import numpy as np

from taxolearn._data.texts import Coded, Texts
from taxolearn._io.writers.cells import WriteColumns, format_cell, plain_value

if TYPE_CHECKING:
    import pyarrow as pa

_MIXTURES = ({int, float}, {date, datetime}, {list, tuple})  # which have a type in common


@contextmanager
def parquet_writer(file: IO[bytes], headings: Sequence[str]) -> Iterator[WriteColumns]:
    """Yield a function that appends columns to a Parquet file.

    A column's type is known only after its last cell, so the parts wait in a private temporary file.
    """
    import pyarrow as pa
    from pyarrow import parquet

    types = [_ColumnType() for _ in headings]
    with tempfile.TemporaryFile() as waiting:

        def write(columns: Sequence[Sequence[object]]) -> None:
            if len(columns[0]):
                pickle.dump([kind.add(cells) for kind, cells in zip(types, columns, strict=True)], waiting)

        yield write
        end = waiting.tell()
        waiting.seek(0)
        schema = pa.schema(zip(headings, (kind.final for kind in types), strict=True))
        with parquet.ParquetWriter(file, schema) as writer:
            while waiting.tell() < end:
                arrays = [kind.array(cells) for kind, cells in zip(types, pickle.load(waiting), strict=True)]
                writer.write_table(pa.table(arrays, schema=schema))


class _ColumnType:
    """Finds the type that all of a column's cells fit, or else text. Arrow would force the first cell's."""

    def __init__(self) -> None:
        import pyarrow as pa

        self._type: pa.DataType = pa.null()
        self._seen: set[type] = set()
        self._is_mixed = False

    def add(self, cells: Sequence[object]) -> Sequence[object]:
        """Widen the type to fit some more cells, and return those as plain values."""
        if isinstance(cells, Texts):
            self._widen([""])
            return cells
        if isinstance(cells, Coded):
            used, codes = np.unique(cells.codes, return_inverse=True)
            values = list(Coded(cells.values, used))  # one that no row has must not widen the type
            return Coded(self.add(values), codes)
        values = list(map(plain_value, cells))
        self._widen(values)
        return values

    def _widen(self, values: list[object]) -> None:
        """Widen the type so that these values fit too, or mark the column as text if no type does."""
        import pyarrow as pa

        self._seen |= set(map(type, values)) - {type(None)}
        if dict in self._seen or (len(self._seen) > 1 and self._seen not in _MIXTURES):
            self._is_mixed = True
        if self._is_mixed:
            return
        try:
            own = pa.array(list(map(_as_datetime, values)) if date in self._seen else values).type
            both = [pa.schema([("", kind)]) for kind in (self._type, own)]
            self._type = pa.unify_schemas(both, promote_options="permissive").types[0]
        except (pa.ArrowException, OverflowError):
            self._is_mixed = True

    @property
    def final(self) -> pa.DataType:
        """The column's type, once all its cells are added."""
        import pyarrow as pa

        if self._is_mixed:
            return pa.string()
        return pa.date32() if self._seen == {date} else self._type

    def array(self, cells: Sequence[object]) -> pa.Array:
        """Convert cells that `add` returned to an Arrow array of the final type."""
        import pyarrow as pa

        if isinstance(cells, Texts):
            return cells.array.cast(self.final)
        if isinstance(cells, Coded):
            return self.array(list(cells.values)).take(cells.codes)
        if self._is_mixed:
            cells = [None if cell is None else format_cell(cell) for cell in cells]
        elif self._seen == {date, datetime}:
            cells = list(map(_as_datetime, cells))
        return pa.array(cells, self.final)


def _as_datetime(cell: object) -> object:
    """Turn a date into a datetime at its midnight, and leave any other cell as it is."""
    return datetime.combine(cell, time()) if type(cell) is date else cell
