"""The one conversion behind every measure: labels in any form become rows by nodes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import offsets
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.label_reading import is_indicator
from taxolearn._taxonomy.labels import ancestor_matrix, indicator
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known

Classes = Sequence[Any] | np.ndarray | None


class _Entries(NamedTuple):
    """All rows' labels end to end, each row's best first."""

    sizes: np.ndarray
    codes: np.ndarray  # places in `ids`
    scores: np.ndarray
    ids: list[str]  # "" stands for no label
    numbered: bool = False  # the ids are only a matrix's column numbers


class Answers(NamedTuple):
    """The true labels as rows by nodes, and an entry for each prediction, each row's best first."""

    hierarchy: Taxonomy
    true: sparse.csr_array
    rows: np.ndarray
    nodes: np.ndarray
    scores: np.ndarray

    @classmethod
    def read(
        cls, y_true: Any, y_pred: Any, taxonomy: Taxonomy | None, classes: Classes, *, ranked: bool = False
    ) -> Answers:
        """Only a `ranked` measure takes a matrix of scores."""
        if not isinstance(taxonomy, Taxonomy | None):
            raise InputError(f"taxonomy must be a Taxonomy, not a {type(taxonomy).__name__}.")
        if not is_indicator(y_true) and _ranks_zero_and_one(y_pred):
            y_pred = y_pred.tolist()
        true, predicted = _read(y_true, "y_true", classes, False), _read(y_pred, "y_pred", classes, ranked)
        _check_alike(true, predicted)
        ids = [label for label in dict.fromkeys(true.ids + predicted.ids) if label]
        hierarchy = taxonomy or Taxonomy(dict.fromkeys(ids or ["none"], ()))
        check_known(hierarchy, ids)
        rows, nodes, _ = _placed(true, hierarchy)
        marks = _marked(rows, nodes, len(true.sizes), len(hierarchy))
        return cls(hierarchy, marks, *_placed(predicted, hierarchy))

    @property
    def predicted(self) -> sparse.csr_array:
        return _marked(self.rows, self.nodes, *self.true.shape)

    @property
    def places(self) -> np.ndarray:
        """Each entry's place in its row, from 0."""
        return np.arange(len(self.rows)) - np.searchsorted(self.rows, self.rows)

    @property
    def hits(self) -> np.ndarray:
        return holds(self.true, self.rows, self.nodes)

    def ancestry(self) -> sparse.csr_array:
        """Nodes by nodes: each node in use, and all above it."""
        used, ids = np.union1d(self.true.indices, self.nodes), self.hierarchy.ids
        above = ancestor_matrix(self.hierarchy, [ids[node] for node in used])
        return _marked(np.repeat(used, np.diff(above.indptr)), above.indices, len(ids), len(ids))

    def with_ancestors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """The true and the predicted nodes of each row."""
        ancestry = self.ancestry()
        return self.true @ ancestry, self.predicted @ ancestry


def holds(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else np.zeros(0, bool)


def _marked(rows: np.ndarray, columns: np.ndarray, height: int, width: int) -> sparse.csr_array:
    return indicator(offsets(np.bincount(rows, minlength=height)), columns, width)


def _placed(entries: _Entries, hierarchy: Taxonomy) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, nodes and scores, without padding and with only the first of a row's repeats."""
    nodes = np.array([hierarchy.index(label) if label else -1 for label in entries.ids], int)[entries.codes]
    rows, real = np.repeat(np.arange(len(entries.sizes)), entries.sizes), np.flatnonzero(nodes >= 0)
    kept = real[np.sort(np.unique(rows[real] * len(hierarchy) + nodes[real], return_index=True)[1])]
    return rows[kept], nodes[kept], entries.scores[kept]


def _check_alike(true: _Entries, predicted: _Entries) -> None:
    if not 0 < len(true.sizes) == len(predicted.sizes):
        raise InputError(
            f"y_true has {len(true.sizes):,} rows and y_pred has {len(predicted.sizes):,}. "
            "Give the same rows in both, and at least one."
        )
    for matrix, other in ((true, predicted), (predicted, true)):
        if matrix.numbered and (strange := sorted(set(other.ids) - {"", *matrix.ids})):
            raise InputError(
                f"A matrix has {len(matrix.ids):,} unnamed columns, and {listing(strange)} are not "
                "among their numbers. Name the columns with classes=model.classes_."
            )


def _ranks_zero_and_one(y: Any) -> bool:
    """A two-class model's top two labels look like an indicator matrix."""
    pairs = isinstance(y, np.ndarray) and y.shape[1:] == (2,) and y.dtype.kind in "biu"
    return pairs and bool((np.sort(y) == (0, 1)).all())


def _read(y: Any, name: str, classes: Classes, may_score: bool) -> _Entries:
    if isinstance(y, tuple) and [getattr(part, "ndim", 0) for part in y] == [2, 2]:
        if y[0].shape != y[1].shape:
            raise InputError(f"{name} has labels of shape {y[0].shape}, but scores of shape {y[1].shape}.")
        return _read_rows(y[0], name)._replace(scores=_finite(y[1].ravel(), name))
    if is_indicator(y):
        matrix = sparse.csr_array(y) if sparse.issparse(y) else np.asarray(y)
        if matrix.dtype.kind in "biuf":
            values = _finite(matrix.data if sparse.issparse(y) else matrix, name)
            binary = bool(((values == 0) | (values == 1)).all())
            if binary or sparse.issparse(y) or (values % 1).any():
                if not (binary or may_score):
                    raise InputError(f"{name} holds scores, but this measure needs labels. Use predict.")
                names = getattr(y, "columns", None) if classes is None else classes
                return _read_matrix(matrix, name, names, binary)
    return _read_rows(y, name)


def _finite(scores: Any, name: str) -> np.ndarray:
    if not np.isfinite(scores).all():
        raise InputError(f"{name} holds NaN or infinity. Give finite scores.")
    return scores


def _read_matrix(matrix: Any, name: str, names: Classes, binary: bool) -> _Entries:
    height, width = matrix.shape
    ids = list(map(as_id, range(width) if names is None else names))
    if not len(set(ids)) == len(ids) == width:
        raise InputError(
            f"{name} has {width:,} columns, which need as many distinct classes, not {len(ids):,}."
        )
    # Among scores, a zero may outrank a negative one.
    rows, columns = matrix.nonzero() if binary or sparse.issparse(matrix) else np.indices(matrix.shape)
    rows, columns = rows.ravel(), columns.ravel()
    scores = holds(matrix, rows, columns).astype(float)
    order = np.lexsort((-scores, rows))
    return _Entries(np.bincount(rows, minlength=height), columns[order], scores[order], ids, names is None)


def _read_rows(y: Any, name: str) -> _Entries:
    listed = y if isinstance(y, list | tuple) else np.asarray(y).tolist()
    if not isinstance(listed, list | tuple):
        raise InputError(f"{name} must hold a label, or a list of labels, for each row, not {listing([y])}.")
    rows = list(map(_in_order, listed))
    flat = list(chain.from_iterable(rows))
    try:
        codes = {value: code for code, value in enumerate(dict.fromkeys(flat))}
    except TypeError as error:
        raise InputError(f"A label in {name} must be a text or a whole number ({error}).") from error
    if scores := [value for value in codes if isinstance(value, float | np.floating) and value % 1 > 0]:
        raise InputError(f"{name} has {listing(scores)}, but a label is a text or a whole number.")
    numbers = np.fromiter(map(codes.__getitem__, flat), int, len(flat))
    return _Entries(np.array(list(map(len, rows)), int), numbers, np.ones(len(flat)), list(map(as_id, codes)))


def _in_order(row: Any) -> Any:
    if isinstance(row, set | frozenset):
        return sorted(row, key=as_id)
    return row if isinstance(row, list | tuple | np.ndarray) else [row]
