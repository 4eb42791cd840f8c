"""Tables whose cells have types: JSON, JSON Lines, data frames and Parquet."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import numpy as np

from taxolearn._data.texts import Texts
from taxolearn._io.formats.tools import flatten_record, labelling_tool, name_tool_columns
from taxolearn._io.rows import RowBlock, RowStream
from taxolearn._io.source import Source
from taxolearn._io.table import Table, distinct_names
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.limits import MAX_COLUMNS
from taxolearn._taxonomy.ids import check_characters

if TYPE_CHECKING:
    from narwhals import Series
    from pyarrow import Array, DataType, Field
    from pyarrow.parquet import ParquetFile

RecordReader = Callable[[], Iterable[tuple[int, object]]]  # reads the numbered records anew at each call

_FRAME_ROWS = 65_536  # converted at a time


def parse_json(source: Source, text: str, line: int | None = None) -> object:
    """Parse JSON from a file, or raise an error that names the line. Give `line` if the text is just one."""
    try:
        value = json.loads(text)
        if re.search(r"\\u[dD][89a-fA-F]", text):
            check_characters([json.dumps(value, ensure_ascii=False)], "It")
    except InputError as error:
        raise source.error(str(error), line) from None
    except json.JSONDecodeError as error:
        raise source.error(f"This is not JSON: {error.msg}. Correct it.", line or error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise source.error("Its JSON is nested too deeply, or holds an endless number.", line) from error
    return value


def read_json_lines(source: Source) -> Table:
    """Open a JSON Lines file as a table, with a row for each line and a column for each key."""

    def records() -> Iterator[tuple[int, object]]:
        for number, line in enumerate(source.lines(), 1):
            if line.strip():
                yield number, parse_json(source, line, number)

    return _records_table(source, "JSON Lines", records, "line")


def read_json(source: Source) -> Table:
    """Open a JSON file as a table."""
    return json_table(source, parse_json(source, source.text()))


def json_table(source: Source, document: object) -> Table:
    """Make a table of parsed JSON: a list of records, alone or inside an object, or an object of columns."""
    records = document if isinstance(document, list) else [document]
    if isinstance(document, dict) and document:
        values = list(document.values())
        lists = [value for value in values if isinstance(value, list) and value and type(value[0]) is dict]
        if labelling_tool(document):
            records = [document]
        elif len(lists) == 1:
            records = lists[0]
        elif all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
            records = [dict(zip(document, cells, strict=True)) for cells in zip(*values, strict=True)]
        elif all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
            records = [{column: cells[row] for column, cells in document.items()} for row in values[0]]
    return _records_table(source, "JSON", lambda: enumerate(records, 1), "record")


def _records_table(source: Source, form: str, records: RecordReader, unit: str) -> Table:
    """Make a table with a row for each JSON object, and a column for each key that any of them has.

    It takes two passes, because the last record may bring a new key.
    """
    table = Table(source.name, form, [], iter(()), unit)
    keys: dict[str, object] = {}  # as an ordered set
    first = next(iter(records()), (0, None))[1]
    tool = labelling_tool(first) if isinstance(first, dict) else None

    def plain_records() -> Iterator[tuple[int, dict[str, object]]]:
        for number, record in records():
            if not isinstance(record, dict):
                raise table.error('A record must be an object, like {"text": "...", "label": "..."}.', number)
            yield number, flatten_record(record, tool) if tool else record

    for number, record in plain_records():
        keys.update(record)
        if len(keys) > MAX_COLUMNS:
            raise table.error(f"The records have more than {MAX_COLUMNS:,} different keys.", number)
    table.columns = distinct_names(keys)
    table.rows = ((number, [record.get(key) for key in keys]) for number, record in plain_records())
    if tool:
        name_tool_columns(table, tool)
    return table


def frame_table(data: object) -> Table:
    """Make a table of a data frame of any library."""
    from taxolearn._data.columns import as_frame  # which brings NumPy

    frame = as_frame(data)
    names = distinct_names(map(str, frame.columns))
    types = zip(names, map(str, frame.schema.dtypes()), strict=True)
    kinds = {name: "categorical" for name, kind in types if kind.startswith(("Categorical", "Enum"))}

    def cells_by_row() -> Iterator[list[object]]:
        for start in range(0, len(frame), _FRAME_ROWS):
            part = frame[start : start + _FRAME_ROWS]
            columns = [_frame_cells(part.get_column(name)) for name in frame.columns]
            yield from map(list, zip(*columns, strict=True))

    rows = enumerate(cells_by_row(), 1)
    return Table("the data frame", "a data frame", names, rows, "row", kinds=kinds)


def _frame_cells(column: Series) -> list[object]:
    """Return a frame's column as Python's values, with None for a missing one."""
    values = column.to_list()
    check_characters((cell for cell in values if isinstance(cell, str)), f"The column {column.name!r}")
    cells: list[object] = []
    for cell, is_null in zip(values, column.is_null().to_list(), strict=True):
        if is_null:
            cells.append(None)
        else:
            cells.append(cell.tolist() if hasattr(cell, "tolist") else cell)
    return cells


def read_parquet(source: Source) -> Table:
    """Open a Parquet file as a table, whose rows are read in blocks."""
    with _open_parquet(source) as file:
        names = file.schema_arrow.names
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
    kinds = {name: "index" for name in names if name in index}
    rows = RowStream(_parquet_blocks(source))
    return Table(source.name, "Parquet", distinct_names(names), rows, "row", kinds=kinds)


@contextmanager
def _open_parquet(source: Source) -> Iterator[ParquetFile]:
    """Open a Parquet file with PyArrow, check its size, and report any damage as an `InputError`."""
    import pyarrow as arrow
    from pyarrow import parquet

    try:
        with source.seekable() as file:
            reader = parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
            groups = map(reader.metadata.row_group, range(reader.num_row_groups))
            source.check_size(sum(group.total_byte_size for group in groups))
            source.check_size(reader.metadata.num_rows * reader.metadata.num_columns)
            yield reader
    except InputError:
        raise
    except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise source.error(f"It is not readable as Parquet ({error}). Write it again.") from error


def _parquet_blocks(source: Source) -> Iterator[RowBlock]:
    """Yield a Parquet file's rows in blocks, numbered from 1."""
    with _open_parquet(source) as file:
        first, are_texts = 1, [_is_unmarked_text(file, field) for field in file.schema_arrow]
        for batch in file.iter_batches(2048, use_threads=False):
            yield RowBlock(first + np.arange(len(batch)), list(map(_arrow_cells, batch.columns, are_texts)))
            first += len(batch)


def _is_unmarked_text(file: ParquetFile, field: Field) -> bool:
    """Tell whether a column of bytes is UTF-8 throughout. Older writers do not mark their texts as such."""
    import pyarrow as pa

    if field.type not in (pa.binary(), pa.large_binary()):
        return False
    try:
        for batch in file.iter_batches(2048, columns=[field.name], use_threads=False):
            batch.column(0).cast(pa.large_string())
    except pa.ArrowInvalid:
        return False
    return True


def _arrow_cells(column: Array, is_unmarked_text: bool) -> Sequence[object]:
    """Leave a column of texts in Arrow's buffers, and turn any other into Python's values."""
    import pyarrow as pa

    if is_unmarked_text:
        column = column.cast(pa.large_string())
    if column.type in (pa.string(), pa.large_string()) and not column.null_count:
        with suppress(pa.ArrowInvalid):  # `to_pylist` then names the byte at fault
            column.validate(full=True)  # kernels trust it to be UTF-8
            return Texts(column if column.type == pa.large_string() else column.cast(pa.large_string()))
    if (plain := _in_microseconds(column.type)) != column.type:
        column = column.cast(plain, safe=False)
    return column.to_pylist()


def _in_microseconds(kind: DataType) -> DataType:
    """Return an Arrow type with microseconds wherever it has nanoseconds.

    Python's times are no finer, and PyArrow would need pandas for nanoseconds.
    """
    import pyarrow as pa

    if "[ns" not in str(kind):
        return kind
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in_microseconds(field.type)) for field in kind])
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_in_microseconds(kind.value_type))
    return {pa.duration("ns"): pa.duration("us"), pa.time64("ns"): pa.time64("us")}.get(kind, kind)
