"""A user's table as plain columns, and their cells as texts, categories, numbers or vectors."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from taxolearn._data.cells import as_number
from taxolearn._data.texts import Texts
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import as_id, check_characters

if TYPE_CHECKING:
    from narwhals import DataFrame

Columns = dict[str, Sequence[Any]]  # cells as the user gave them

_LAZY_LIBRARIES = "polars", "duckdb", "_duckdb", "dask", "ibis"
UNNAMED = "text"  # the column that a plain list of texts becomes

NO_VECTOR = np.empty(0, np.float32)

_SPELLED = re.compile(r"\[[-+\d\s,eE]*\.[-+\d\s.,eE]*\]")  # as JSON and NumPy write them
_SAMPLE = 20
_ROW_TYPES = list, tuple, np.ndarray


def collect_lazy(X: Any) -> Any:
    """Run a lazy frame or a DuckDB relation, once, since its rows may come in another order each time."""
    if type(X).__module__.partition(".")[0] not in _LAZY_LIBRARIES:
        return X
    import narwhals

    frame = narwhals.from_native(X, pass_through=True)
    if not isinstance(frame, narwhals.LazyFrame):
        return X
    try:
        return frame.collect().to_native()
    except ImportError as error:
        raise InputError(
            f"Reading a {type(X).__name__} needs {error.name or 'pyarrow'}. Install it."
        ) from error


def has_names(X: object) -> bool:
    """Tell whether X is a dict or a data frame, whose columns have names."""
    return type(X) is not list and (isinstance(X, Mapping) or hasattr(X, "columns"))


def column_names(X: object) -> list[str]:
    """Return the names of a dict's or a data frame's columns. pandas allows some that are not text."""
    return list(X) if isinstance(X, Mapping) else as_frame(X).columns


def as_frame(X: object) -> DataFrame:
    """Wrap a data frame of any library in narwhals' interface."""
    import narwhals  # only those who bring a frame wait for it

    try:
        return narwhals.from_native(collect_lazy(X), eager_only=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"X cannot be read as a data frame: {error}") from error


def is_matrix(X: object) -> bool:
    """Tell whether X is a sparse matrix, or an array of numbers without column names."""
    numeric = hasattr(X, "__array__") and not has_names(X) and np.asarray(X).dtype.kind in "biufc"
    return numeric or sparse.issparse(X)


def columns_of(X: object, wanted: Sequence[str] | None = None) -> Columns:
    """Return the wanted columns of a user's input, or all. Those without names are taken in order."""
    if has_names(X):
        keys = {str(key): key for key in column_names(X)}
        if wanted == [UNNAMED] and len(keys) == 1:  # texts that had no name in training may get any
            keys = {UNNAMED: next(iter(keys.values()))}
        if missing := [name for name in wanted or () if name not in keys]:
            raise InputError(f"X lacks the columns {listing(missing)}. It has {listing(keys, 10)}.")
        columns: Columns = {name: _cells(_column(X, keys[name])) for name in wanted or keys}
        if len(set(map(len, columns.values()))) != 1:
            raise InputError("X needs at least one column, and the same number of rows in each.")
        return columns
    rows = _cells(X)
    if not rows:
        return {name: [] for name in wanted or [UNNAMED]}
    if any(issubclass(kind, _ROW_TYPES) for kind in set(map(type, rows))):
        widths = [len(row) if isinstance(row, _ROW_TYPES) else -1 for row in rows]
        if ragged := [at for at, width in enumerate(widths) if width != widths[0]]:
            raise InputError(f"Row {ragged[0]} of X has other columns than row 0. Give each row as many.")
        unnamed: list[Sequence[object]] = list(zip(*rows, strict=True))
    else:
        unnamed = [rows]
    names = wanted or ([UNNAMED] if len(unnamed) == 1 else [f"text_{at + 1}" for at in range(len(unnamed))])
    if len(names) != len(unnamed):
        raise InputError(
            f"The model reads the columns {listing(names)}, but X has {len(unnamed)} for each row."
        )
    return dict(zip(names, unnamed, strict=True))


def _column(X: object, name: str) -> object:
    """Return the named column of a dict or a data frame."""
    return X[name] if isinstance(X, Mapping) else as_frame(X).get_column(name).to_list()


def _cells(column: object) -> Sequence[object]:
    """Return a user's column as a sequence of plain Python values, refusing what is no column."""
    if type(column) is list or type(column) is Texts:
        return column
    if isinstance(column, str | bytes):
        raise InputError("Expected a list of texts, but got one text. Put it in a list: [text].")
    if sparse.issparse(column) or not isinstance(column, Iterable):
        raise InputError(f"Expected texts or a table, as in training, but got a {type(column).__name__}.")
    if hasattr(column, "to_pylist"):  # iterating PyArrow's columns gives its own scalars
        return column.to_pylist()
    return column.tolist() if hasattr(column, "tolist") else list(column)


class BadNumber(InputError):
    """A cell that should hold a number or a vector does not. `row` lets a reader name the line."""

    row = 0


def holds_numbers(cells: Sequence[object]) -> bool:
    """Tell whether a column has a number, and otherwise only numbers and missing cells."""
    numeric = all(type(cell) is float or isinstance(cell, Real) or is_missing(cell) for cell in cells)
    return numeric and any(isinstance(cell, Real) for cell in cells)


def as_texts(cells: Sequence[object], name: str) -> Sequence[str]:
    """Return a column's cells as texts, of which a missing one is empty."""
    if type(cells) is Texts:
        return cells
    texts = [cell if type(cell) is str else _as_text(cell, name) for cell in cells]
    check_characters(texts, f"The column {name!r}")
    return texts


def as_categories(cells: Sequence[object], name: str) -> list[str]:
    """Return a column's cells as stripped category names, of which a missing one is empty."""
    return [as_id(text).strip() for text in as_texts(cells, name)]


def as_numbers(cells: Sequence[object], name: str, decimal: str) -> np.ndarray:
    """Return a column's cells as floats, with NaN for a missing one, or raise `BadNumber`.

    The decimal mark settles a text that has two readings, like "1.200".
    """
    texts = {cell: _as_number(cell, decimal) for cell in {cell for cell in cells if type(cell) is str}}
    values: list[object] = []
    for cell in cells:
        if type(cell) is float:
            values.append(cell)
        elif type(cell) is str:
            values.append(texts[cell])
        else:
            values.append(_as_number(cell, decimal))
    numbers = np.array(values, float)
    if (wrong := np.abs(numbers) > 1e150).any():
        row = int(wrong.argmax())
        error = BadNumber(
            f"The column {name!r} holds numbers, but row {row} (from 0) has {listing([cells[row]])}. "
            "Correct it, or leave it empty."
        )
        error.row = row
        raise error
    return numbers


def _as_number(cell: object, decimal: str) -> float:
    """Return a cell's number, NaN if it is missing, or infinity if it is something else."""
    number = as_number(cell, decimal)
    if number is not None:
        return number
    return np.nan if is_missing(cell) else np.inf


def _as_text(cell: object, name: str) -> str:
    """Return a cell that is no string as text, refusing bytes and collections."""
    if isinstance(cell, bytes | dict | list | tuple | set):
        raise InputError(f"The column {name!r} holds a {type(cell).__name__}, not a text: {listing([cell])}.")
    return "" if is_missing(cell) else as_id(cell)


def is_missing(cell: object) -> bool:
    """Tell whether a cell is None, NaN, or pandas' NA or NaT."""
    is_nan = isinstance(cell, Real) and cell != cell
    return cell is None or is_nan or type(cell).__name__ in ("NAType", "NaTType")


def holds_vectors(cells: Sequence[object]) -> bool:
    """Tell whether a column's first filled cells are all vectors."""
    filled = (cell for cell in cells if not _is_empty(cell))
    sample = list(islice(filled, _SAMPLE))
    return bool(sample) and all(map(_is_vector, sample))


def as_vectors(cells: Sequence[object], name: str) -> list[np.ndarray]:
    """Return a column's cells as float32 vectors of one length, or raise `BadNumber`.

    A missing cell gives an empty vector.
    """
    vectors, width = [], 0
    for row, cell in enumerate(cells):
        vector = _as_vector(cell)
        if vector is None or (width and len(vector) not in (0, width)):
            wanted = f"{width:,} finite numbers" if width else "finite numbers"
            error = BadNumber(
                f"The column {name!r} holds vectors, but row {row} (from 0) is no list of {wanted}. "
                "Correct it, or leave it empty."
            )
            error.row = row
            raise error
        vectors.append(vector)
        width = width or len(vector)
    return vectors


def _is_empty(cell: object) -> bool:
    """Tell whether a cell is missing, or an empty text or list."""
    return is_missing(cell) or (isinstance(cell, str | list | tuple) and not cell)


def _is_vector(cell: object) -> bool:
    """Tell whether a cell is a list or array of numbers, or a text that spells one."""
    if isinstance(cell, str):
        return bool(_SPELLED.fullmatch(cell.strip())) and len(cell.replace(",", " ").split()) > 1
    if isinstance(cell, list | tuple):
        return all(isinstance(item, int | float | np.number | None) for item in cell)
    return isinstance(cell, np.ndarray) and cell.ndim == 1 and cell.dtype.kind in "biuf"


def _as_vector(cell: object) -> np.ndarray | None:
    """Return a cell's finite numbers: none if it is empty, and None if it is no vector."""
    if _is_empty(cell):
        return NO_VECTOR
    numbers = cell.strip().strip("[]").replace(",", " ").split() if isinstance(cell, str) else cell
    try:
        with np.errstate(over="ignore"):
            vector = np.array(numbers, np.float32)
    except (TypeError, ValueError, OverflowError):
        return None
    return vector if vector.ndim == 1 and np.isfinite(vector).all() else None
