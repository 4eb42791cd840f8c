"""Reading a user's `y`, in whatever form it came."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sized
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from taxolearn._arrays.rows import offsets
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.label_sets import (
    are_marks,
    as_mark,
    label_list_evidence,
    lists_ancestors,
    node_at,
    object_labels,
    without_ancestors,
)
from taxolearn._taxonomy.labels import (
    COLLECTIONS,
    DENSE,
    LISTS,
    SETS,
    SINGLE,
    SPARSE,
    Label,
    Labels,
    id_lists_of,
    indicator,
    sorted_labels,
)
from taxolearn._taxonomy.outline import PATH_JOINT, runs_upward
from taxolearn._taxonomy.taxonomy import Taxonomy


def is_indicator(y: Any) -> bool:
    """Tell whether `y` has the shape of an indicator matrix: sparse, or with several columns."""
    return sparse.issparse(y) or (len(getattr(y, "shape", ())) == 2 and y.shape[1] != 1)


def read_labels(
    y: Any,
    taxonomy: Taxonomy | None,
    classes: Iterable[object] | None = None,
    *,
    keep_ancestors: bool = False,
) -> tuple[Labels, sparse.csr_array]:
    """Read a user's `y` in any form. Return its distinct labels, and an indicator of rows by those labels."""
    y = _stack_marks(y)
    if _holds_levels(y):
        y, taxonomy = _level_labels(y, taxonomy)
    if is_indicator(y):
        return _read_indicator(y, taxonomy, classes)
    if classes is not None:
        raise InputError("classes names the columns of an indicator matrix, but y is not one. Leave it out.")
    labels, Y = _read_rows(y, taxonomy)
    if taxonomy is None or keep_ancestors or labels.form not in (LISTS, SETS):
        return labels, Y
    rows = labels.value_lists(Y)
    if not lists_ancestors(rows, taxonomy):
        return labels, Y
    lowest, Y = _read_rows(without_ancestors(rows, taxonomy), taxonomy)
    return replace(lowest, form=labels.form, drops_ancestors=True), Y


def read_id_lists(y: Any, labels: Labels) -> list[list[str]]:
    """Return each row's label ids from a further `y`, such as a test set's.

    They need not be among `labels`.
    """
    if labels.form in (DENSE, SPARSE):
        y = _stack_marks(y)
    if _holds_levels(y):
        return [[node] for node in _level_labels(y, labels.taxonomy)[0]]
    if is_indicator(y):
        by_place = labels.form in (DENSE, SPARSE) and not _names_its_columns(y, labels)
        found, Y = _read_indicator(y, None, labels.values if by_place else None)
    else:
        found, Y = _read_rows(y, None)
    rows = id_lists_of(Y, found.ids)
    return without_ancestors(rows, labels.hierarchy) if labels.drops_ancestors else rows


def _names_its_columns(y: object, labels: Labels) -> bool:
    """Tell whether a frame's headings are labels: some heading is one, and they do not just count up."""
    headings = list(getattr(y, "columns", ()))
    return headings != list(range(len(headings))) and any(as_id(name) in labels.numbers for name in headings)


def _stack_marks(y: Any) -> Any:
    """Stack lists like [1, 0, 0] into an indicator matrix. Return any other `y` as it is."""
    if getattr(y, "ndim", 1) != 1 or is_indicator(y) or not isinstance(y, Sized):
        return y
    rows = y if isinstance(y, list | tuple) else np.asarray(y)
    if not (all(isinstance(row, list | tuple | np.ndarray) for row in rows) and are_marks(rows)):
        return y
    marks = np.array(list(rows))
    return marks if marks.dtype.kind in "biuf" else np.vectorize(as_mark)(marks)


def _holds_levels(y: Any) -> bool:
    """Tell whether `y` is a table with a column for each level, and not an indicator of zeros and ones."""
    if sparse.issparse(y) or not is_indicator(y):
        return False
    cells = np.asarray(y)
    if cells.dtype.kind in "biuf":
        return hasattr(y, "columns") and bool((cells > 1).any() and not (cells % 1 > 0).any())
    return any(as_mark(cell) is None for cell in cells.flat)


def _level_labels(y: ArrayLike, taxonomy: Taxonomy | None) -> tuple[list[str], Taxonomy]:
    """Return the category that each row of level columns spells, and the taxonomy.

    Without a taxonomy, the rows' paths make one.
    """
    rows = [tuple("" if _is_missing(cell) else as_id(cell).strip() for cell in row) for row in np.asarray(y)]
    distinct = dict.fromkeys(rows)
    if taxonomy is None and label_list_evidence(distinct) >= 0.5:
        raise InputError(
            "The columns of y share their values, so they may be levels or several labels. "
            "Give a path like 'A > B' for each row, or a list of labels."
        )
    step = -1 if runs_upward(list(zip(*distinct, strict=True))) else 1
    if lacking := [row for row in distinct if not row[::step][0]]:
        raise InputError(f"y has no top level in row {rows.index(lacking[0])}, counting from 0. Fill it in.")
    paths = {row: list(filter(None, row[::step])) for row in distinct}
    nodes = {
        row: node_at(path, taxonomy) if taxonomy else PATH_JOINT.join(path) for row, path in paths.items()
    }
    return [nodes[row] for row in rows], taxonomy or Taxonomy.from_paths(sorted(paths.values()))


def _is_missing(value: object) -> bool:
    """Tell whether a value is None, NaN, pandas' NA or an empty text."""
    return type(value).__name__ == "NAType" or not as_id(value)


def _read_rows(y: Any, taxonomy: Taxonomy | None) -> tuple[Labels, sparse.csr_array]:
    """Read a `y` that has a label or a collection of labels for each row, as `read_labels` does."""
    rows = y if isinstance(y, list | tuple) else np.asarray(y)
    if isinstance(rows, np.ndarray):
        if rows.ndim == 0:
            raise InputError(f"y must hold a label, or a list of labels, for each row, not {listing([y])}.")
        if rows.ndim == 2 and rows.shape[1] != 1:
            return _read_indicator(rows, taxonomy, None)
        rows = rows.ravel().tolist()
    kinds = set(map(type, rows))
    if any(issubclass(kind, (*COLLECTIONS, Mapping)) for kind in kinds):
        form = SETS if kinds <= {set, frozenset} else LISTS
        rows = list(map(_row_labels, rows))
        flat, starts = list(chain.from_iterable(rows)), offsets(list(map(len, rows)))
    else:
        form, flat, starts = SINGLE, list(rows), np.arange(len(rows) + 1)
    ids = _ids_of(flat, starts)
    values = sorted_labels({label_id: _python_value(value) for value, label_id in ids.items()}.values())
    labels = Labels(tuple(values), form, taxonomy)
    numbers = {value: labels.numbers[label_id] for value, label_id in ids.items()}
    Y = indicator(starts, np.fromiter(map(numbers.__getitem__, flat), np.int32, len(flat)), len(labels))
    Y.sum_duplicates()
    return labels, Y


def _row_labels(row: object) -> Collection[object]:
    """Return the labels of one row of `y` as a collection, with any dicts replaced by their labels."""
    items = row if isinstance(row, COLLECTIONS) else [row]
    if dict not in map(type, items):
        return items
    labels: list[object] = []
    for item in items:
        labels += object_labels(item) if type(item) is dict else [item]
    return labels


def _ids_of(flat: list[object], starts: np.ndarray) -> dict[object, str]:
    """Map each distinct label to its id.

    Refuse, with its row, one that is missing or no text or whole number.
    """
    try:
        ids = {value: as_id(value) for value in dict.fromkeys(flat)}
    except TypeError as error:
        raise InputError(f"A label must be a text or a whole number ({error}).") from error
    if not ids:
        raise InputError("No row has a label. Give at least one.")
    for value, label_id in ids.items():
        plain = _python_value(value)
        if label_id and (isinstance(plain, str | int) or (isinstance(plain, float) and plain.is_integer())):
            continue
        first = next(at for at, other in enumerate(flat) if other is value)
        row = np.searchsorted(starts, first, "right") - 1
        if _is_missing(value):
            raise InputError(
                f"y has no label (empty, None or NaN) in row {row}, counting from 0. Drop the row."
            )
        raise InputError(
            f"Unknown label type: y has {value!r} in row {row}, but a label is a text or a whole number, not "
            "a continuous value. Read codes such as 01.10 as text."
        )
    return ids


def _read_indicator(
    y: Any, taxonomy: Taxonomy | None, classes: Iterable[object] | None
) -> tuple[Labels, sparse.csr_array]:
    """Read a matrix of zeros and ones, whose columns `classes`, its headings or their numbers name."""
    names = getattr(y, "columns", range(y.shape[1])) if classes is None else classes
    values = tuple(map(_python_value, names))
    if len(values) != y.shape[1] or len(set(map(as_id, values))) != len(values) or not values:
        raise InputError(
            f"y has {y.shape[1]} columns, which need as many distinct classes, not {len(values)}."
        )
    matrix = y if sparse.issparse(y) else np.asarray(y)
    if matrix.dtype.kind in "OU":  # of marks, or they would be levels
        matrix = np.vectorize(as_mark, otypes=[bool])(matrix)
    Y = sparse.csr_array(matrix, copy=True) if matrix.dtype.kind in "biuf" else None
    if Y is None or not np.isin(Y.data, (0, 1)).all():
        raise InputError(
            "Unknown label type: a matrix of numbers as y is an indicator, and holds only 0 and 1. "
            "For levels, give texts or a data frame. For label sets, give lists, such as y.tolist()."
        )
    Y.sum_duplicates()
    Y.eliminate_zeros()
    labels = Labels(values, SPARSE if sparse.issparse(y) else DENSE, taxonomy, Y.dtype.name)
    return labels, indicator(Y.indptr, Y.indices, len(labels))


def _python_value(value: Any) -> Label:
    """Turn a NumPy scalar into Python's own. Leave other values as they are."""
    return value.item() if isinstance(value, np.generic) else value
