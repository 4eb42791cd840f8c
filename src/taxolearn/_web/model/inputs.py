"""From JSON values to the input that a model reads."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import offsets
from taxolearn._data.batch import Batch
from taxolearn._model.model import Model
from taxolearn._runtime.errors import InputError, listing


def as_batch(model: Model, inputs: list[Any]) -> Batch:
    schema = model.schema
    if schema.width is None:
        return model.read(_each(lambda row: _cells(row, schema.names), inputs))
    rows = _each(lambda row: _numbers(row, schema.names, schema.width or 0), inputs)
    columns = np.array([column for row in rows for column in row], np.int64)
    values = np.array([value for row in rows for value in row.values()], float)
    return model.read(
        sparse.csr_array((values, columns, offsets(list(map(len, rows)))), (len(rows), schema.width))
    )


def characters(row: Any) -> int:
    cells = row.values() if isinstance(row, dict) else row if isinstance(row, list) else [row]
    return sum(len(cell) for cell in cells if isinstance(cell, str))


def _each(read: Callable[[Any], Any], inputs: list[Any]) -> list[Any]:
    rows = []
    try:
        for row in inputs:
            rows.append(read(row))  # noqa: PERF401, as the error needs the count so far
    except InputError as error:
        raise InputError(f"Input {len(rows)} (counting from 0) {error}") from None
    return rows


def _cells(row: Any, names: list[str]) -> list[Any]:
    if isinstance(row, dict):
        if missing := [name for name in names if name not in row]:
            raise InputError(f"lacks the columns {listing(missing)}. Give null for an empty one.")
        return [row[name] for name in names]
    cells = [row] if isinstance(row, str) else row
    if not isinstance(cells, list) or len(cells) != len(names):
        form = "a text, or an object" if len(names) == 1 else "an object"
        raise InputError(f"must be {form} with the columns {listing(names, 20)}.")
    return cells


def _numbers(row: Any, names: list[str], width: int) -> dict[int, float]:
    if isinstance(row, dict) and names:
        row = _cells(row, names)
    if isinstance(row, list) and len(row) == width:
        numbers = dict(enumerate(row))
    elif isinstance(row, dict) and all(key.isdecimal() and len(key) < 12 and int(key) < width for key in row):
        numbers = {int(key): value for key, value in row.items()}
    else:
        keys = "names" if names else f"numbers (0 to {width - 1})"
        raise InputError(f"must be a list of {width:,} numbers, or an object from column {keys} to numbers.")
    if wrong := [
        value for value in numbers.values() if not (isinstance(value, int | float) and abs(value) < 1e38)
    ]:
        raise InputError(f"must hold only finite numbers, not {listing(wrong)}.")
    return numbers
