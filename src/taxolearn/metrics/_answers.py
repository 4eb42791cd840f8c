"""The one conversion behind every measure: labels in any form become rows by nodes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from taxolearn._arrays.rows import offsets
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.label_reading import is_indicator
from taxolearn._taxonomy.labels import Label, ancestor_matrix, indicator
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known

# A label or some labels for each row, a matrix of rows by labels, or the pair that `predict_top_k` returns.
LabelRows: TypeAlias = Iterable[object] | ArrayLike | sparse.sparray | sparse.spmatrix
Classes = Sequence[Label] | np.ndarray | None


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
        cls,
        y_true: LabelRows,
        y_pred: LabelRows,
        taxonomy: Taxonomy | None,
        classes: Classes,
        *,
        ranked: bool = False,
    ) -> Answers:
        """Read true and predicted labels, in any form, as nodes of one taxonomy.

        Only for a `ranked` measure may y_pred be a matrix of scores.
        """
        if not isinstance(taxonomy, Taxonomy | None):
            raise InputError(f"taxonomy must be a Taxonomy, not a {type(taxonomy).__name__}.")
        if isinstance(y_pred, np.ndarray) and not is_indicator(y_true) and _ranks_zero_and_one(y_pred):
            y_pred = y_pred.tolist()
        true = _read(y_true, "y_true", classes, allow_scores=False)
        predicted = _read(y_pred, "y_pred", classes, allow_scores=ranked)
        _check_comparable(true, predicted)
        ids = [label for label in dict.fromkeys(true.ids + predicted.ids) if label]
        hierarchy = taxonomy or Taxonomy(dict.fromkeys(ids or ["none"], ()))
        check_known(hierarchy, ids)
        rows, nodes, _ = _locate(true, hierarchy)
        marks = _indicator_of_cells(rows, nodes, len(true.sizes), len(hierarchy))
        return cls(hierarchy, marks, *_locate(predicted, hierarchy))

    @property
    def predicted(self) -> sparse.csr_array:
        """The predicted labels, as an indicator matrix of rows by nodes."""
        return _indicator_of_cells(self.rows, self.nodes, *self.true.shape)

    @property
    def ranks(self) -> np.ndarray:
        """Each prediction's rank within its row, from 0."""
        return np.arange(len(self.rows)) - np.searchsorted(self.rows, self.rows)

    @property
    def hits(self) -> np.ndarray:
        """Whether each prediction is a true label of its row."""
        return values_at(self.true, self.rows, self.nodes)

    def ancestry(self) -> sparse.csr_array:
        """Build an indicator matrix of nodes by nodes, which marks each node in use and all above it."""
        used, ids = np.union1d(self.true.indices, self.nodes), self.hierarchy.ids
        above = ancestor_matrix(self.hierarchy, [ids[node] for node in used])
        return _indicator_of_cells(np.repeat(used, np.diff(above.indptr)), above.indices, len(ids), len(ids))

    def with_ancestors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Return the true and the predicted labels with their ancestors, as matrices of rows by nodes."""
        ancestry = self.ancestry()
        return self.true @ ancestry, self.predicted @ ancestry


def values_at(matrix: sparse.csr_array | np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return `matrix[rows, columns]` as a flat array, even if no cell is asked for."""
    return matrix[rows, columns] if len(rows) else np.zeros(0, bool)


def _indicator_of_cells(rows: np.ndarray, columns: np.ndarray, height: int, width: int) -> sparse.csr_array:
    """Build a sparse boolean matrix that is true at these cells, which are sorted by row."""
    return indicator(offsets(np.bincount(rows, minlength=height)), columns, width)


def _locate(entries: _Entries, hierarchy: Taxonomy) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each entry's row, node and score, without padding and with only the first of a row's repeats."""
    node_of_code = np.array([hierarchy.index(label) if label else -1 for label in entries.ids], int)
    nodes = node_of_code[entries.codes]
    rows = np.repeat(np.arange(len(entries.sizes)), entries.sizes)
    real = np.flatnonzero(nodes >= 0)
    _, firsts = np.unique(rows[real] * len(hierarchy) + nodes[real], return_index=True)
    kept = real[np.sort(firsts)]
    return rows[kept], nodes[kept], entries.scores[kept]


def _check_comparable(true: _Entries, predicted: _Entries) -> None:
    """Raise InputError unless both sides have the same rows, and name their labels in the same way."""
    if not 0 < len(true.sizes) == len(predicted.sizes):
        raise InputError(
            f"y_true has {len(true.sizes):,} rows and y_pred has {len(predicted.sizes):,}. "
            "Give the same rows in both, and at least one."
        )
    for matrix, other in ((true, predicted), (predicted, true)):
        if matrix.numbered and (unknown := sorted(set(other.ids) - {"", *matrix.ids})):
            raise InputError(
                f"A matrix has {len(matrix.ids):,} unnamed columns, and {listing(unknown)} are not "
                "among their numbers. Name the columns with classes=model.classes_."
            )


def _ranks_zero_and_one(y: np.ndarray) -> bool:
    """Tell whether y may be the top two of the labels 0 and 1, which look like an indicator matrix."""
    return y.shape[1:] == (2,) and y.dtype.kind in "biu" and bool((np.sort(y) == (0, 1)).all())


def _read(y: Any, name: str, classes: Classes, *, allow_scores: bool) -> _Entries:
    """Read labels in any form that a measure takes. `name` is what error messages call them."""
    is_top_k = isinstance(y, tuple) and [getattr(part, "ndim", 0) for part in y] == [2, 2]
    if is_top_k:
        labels, scores = y
        if labels.shape != scores.shape:
            raise InputError(
                f"{name} has labels of shape {labels.shape}, but scores of shape {scores.shape}."
            )
        return _read_rows(labels, name)._replace(scores=_check_finite(scores.ravel(), name))
    if not is_indicator(y):
        return _read_rows(y, name)
    if sparse.issparse(y):
        matrix = sparse.csr_array(y)
        values = matrix.data
    else:
        matrix = values = np.asarray(y)
    if values.dtype.kind not in "biuf":
        return _read_rows(y, name)
    _check_finite(values, name)
    binary = bool(((values == 0) | (values == 1)).all())
    if not (binary or sparse.issparse(y) or (values % 1).any()):  # whole numbers are ranked labels
        return _read_rows(y, name)
    if not (binary or allow_scores):
        raise InputError(f"{name} holds scores, but this measure needs labels. Use predict.")
    names = getattr(y, "columns", None) if classes is None else classes
    return _read_matrix(matrix, name, names, binary)


def _check_finite(scores: np.ndarray, name: str) -> np.ndarray:
    """Return the scores, or raise InputError if any is NaN or infinite."""
    if not np.isfinite(scores).all():
        raise InputError(f"{name} holds NaN or infinity. Give finite scores.")
    return scores


def _read_matrix(matrix: np.ndarray | sparse.csr_array, name: str, names: Classes, binary: bool) -> _Entries:
    """Read an indicator or a score matrix, whose columns are called `names` or else by their numbers."""
    height, width = matrix.shape
    ids = list(map(as_id, range(width) if names is None else names))
    if not len(set(ids)) == len(ids) == width:
        raise InputError(
            f"{name} has {width:,} columns, which need as many distinct classes, not {len(ids):,}."
        )
    # Among scores, a zero may outrank a negative one.
    rows, columns = matrix.nonzero() if binary or sparse.issparse(matrix) else np.indices(matrix.shape)
    rows, columns = rows.ravel(), columns.ravel()
    scores = values_at(matrix, rows, columns).astype(float)
    order = np.lexsort((-scores, rows))
    return _Entries(np.bincount(rows, minlength=height), columns[order], scores[order], ids, names is None)


def _read_rows(y: object, name: str) -> _Entries:
    """Read a label, or a list or set of labels, for each row. Every label gets the score 1."""
    listed = y if isinstance(y, list | tuple) else np.asarray(y).tolist()
    if not isinstance(listed, list | tuple):
        raise InputError(f"{name} must hold a label, or a list of labels, for each row, not {listing([y])}.")
    rows = list(map(_labels_in_order, listed))
    flat = list(chain.from_iterable(rows))
    try:
        codes = {value: code for code, value in enumerate(dict.fromkeys(flat))}
    except TypeError as error:
        raise InputError(f"A label in {name} must be a text or a whole number ({error}).") from error
    if scores := [value for value in codes if isinstance(value, float | np.floating) and value % 1 > 0]:
        raise InputError(f"{name} has {listing(scores)}, but a label is a text or a whole number.")
    numbers = np.fromiter(map(codes.__getitem__, flat), int, len(flat))
    return _Entries(np.array(list(map(len, rows)), int), numbers, np.ones(len(flat)), list(map(as_id, codes)))


def _labels_in_order(row: object) -> Sequence[object] | np.ndarray:
    """Return one row's labels as a sequence: a list as it is, a set sorted by id, one label alone."""
    if isinstance(row, set | frozenset):
        return sorted(row, key=as_id)
    return row if isinstance(row, list | tuple | np.ndarray) else [row]
