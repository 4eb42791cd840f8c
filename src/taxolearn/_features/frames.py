"""Texts, data frames and dictionaries of columns, as plain columns."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from taxolearn._core.errors import InputError, listing
from taxolearn._files.ids import as_id

Columns = dict[str, Sequence[Any]]


def has_names(X: Any) -> bool:
    return type(X) is not list and (isinstance(X, Mapping) or hasattr(X, "columns"))


def is_matrix(X: Any) -> bool:
    numeric = hasattr(X, "__array__") and not has_names(X) and np.asarray(X).dtype.kind in "biufc"
    return numeric or sparse.issparse(X)


def columns_of(X: Any, wanted: Sequence[str] | None = None) -> Columns:
    """The wanted columns, or all. Columns that have no names are taken in order."""
    if has_names(X):
        keys = {str(key): key for key in (X if isinstance(X, Mapping) else X.columns)}
        if wanted is not None and len(keys) == len(wanted) == 1:
            keys = dict(zip(wanted, keys.values(), strict=True))
        if missing := [name for name in wanted or () if name not in keys]:
            raise InputError(f"X lacks the columns {listing(missing)}. It has {listing(keys, 10)}.")
        columns: Columns = {name: _cells(X[keys[name]]) for name in wanted or keys}
        if len(set(map(len, columns.values()))) != 1:
            raise InputError("X needs at least one column, and the same number of rows in each.")
        return columns
    rows = _cells(X)
    if not rows:
        return {name: [] for name in wanted or ["text"]}
    if any(type(row) is not str and isinstance(row, list | tuple | np.ndarray) for row in rows):
        widths = [len(row) if isinstance(row, list | tuple | np.ndarray) else -1 for row in rows]
        if ragged := [at for at, width in enumerate(widths) if width != widths[0]]:
            raise InputError(f"Row {ragged[0]} of X has other columns than row 0. Give each row as many.")
        unnamed: list[Sequence[Any]] = list(zip(*rows, strict=True))
    else:
        unnamed = [rows]
    names = wanted or (["text"] if len(unnamed) == 1 else [f"text_{at + 1}" for at in range(len(unnamed))])
    if len(names) != len(unnamed):
        raise InputError(
            f"The model reads the columns {listing(names)}, but X has {len(unnamed)} for each row."
        )
    return dict(zip(names, unnamed, strict=True))


def _cells(column: Any) -> list[Any]:
    if type(column) is list:
        return column
    if isinstance(column, str | bytes):
        raise InputError("Expected a list of texts, but got one text. Put it in a list: [text].")
    if sparse.issparse(column) or not isinstance(column, Iterable):
        raise InputError(f"Expected texts or a table, as in training, but got a {type(column).__name__}.")
    return column.tolist() if hasattr(column, "tolist") else list(column)


def _is_missing(cell: Any) -> bool:
    return (
        cell is None
        or type(cell).__name__ in ("NAType", "NaTType")
        or (isinstance(cell, Real) and cell != cell)
    )


def holds_numbers(cells: Sequence[Any]) -> bool:
    numeric = all(type(cell) is float or isinstance(cell, Real) or _is_missing(cell) for cell in cells)
    return numeric and any(isinstance(cell, Real) for cell in cells)


def as_texts(cells: Sequence[Any], name: str) -> list[str]:
    return [cell if type(cell) is str else _as_text(cell, name) for cell in cells]


def _as_text(cell: Any, name: str) -> str:
    if isinstance(cell, bytes | dict | list | tuple | set):
        raise InputError(f"The column {name!r} holds a {type(cell).__name__}, not a text: {listing([cell])}.")
    return "" if _is_missing(cell) else as_id(cell)


def as_categories(cells: Sequence[Any], name: str) -> list[str]:
    return [as_id(text).strip() for text in as_texts(cells, name)]


def as_numbers(cells: Sequence[Any], name: str) -> np.ndarray:
    numbers = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            numbers[row] = (
                cell if type(cell) is float else np.nan if _is_missing(cell) or cell == "" else float(cell)
            )
        except (TypeError, ValueError, OverflowError):
            numbers[row] = np.inf
    if (wrong := np.abs(numbers) > 1e150).any():
        row = int(wrong.argmax())
        raise InputError(
            f"The column {name!r} holds numbers, but row {row} (from 0) has {listing([cells[row]])}. "
            "Correct it, or leave it empty."
        )
    return numbers
