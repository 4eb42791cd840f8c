"""What a model reads, and the one way from a user's input to a batch."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require
from taxolearn._arrays.rows import Rows, as_rows
from taxolearn._data.batch import MATRIX, Batch, Cells
from taxolearn._data.columns import (
    as_categories,
    as_numbers,
    as_texts,
    as_vectors,
    collect_lazy,
    column_names,
    columns_of,
    has_names,
    holds_numbers,
    holds_vectors,
)
from taxolearn._data.reading import Reading
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_FEATURES

TEXT, NUMERIC, CATEGORICAL, VECTOR = KINDS = ("text", "numeric", "categorical", "vector")


@dataclass(frozen=True)
class Schema:
    """The columns that a model reads and the kind of each, or else the width of its matrix."""

    kinds: dict[str, str]  # by column name. A matrix has none, unless it came as a data frame
    width: int | None = None  # of a matrix
    reading: Reading = field(default_factory=Reading)
    rule_columns: tuple[str, ...] = ()  # those of `kinds` that only a published model's rules read

    def __post_init__(self) -> None:
        require(set(self.kinds.values()) <= set(KINDS), "known kinds of column")
        if self.width is not None:
            require(0 < self.width <= MAX_FEATURES and len(self.kinds) in (0, self.width), "a width")
        require(self.kinds or self.width, "a column")
        require(set(self.rule_columns) <= self.kinds.keys(), "rules' columns that are read")

    @classmethod
    def of_matrix(cls, X: object) -> tuple[Schema, Batch]:
        """Infer the schema of a user's matrix, and return it with the matrix as a batch."""
        rows = as_rows(X)
        for count, what in ((rows.n_rows, "sample"), (rows.width, "feature")):
            if count == 0:
                shape = (rows.n_rows, rows.width)
                raise InputError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")
        names = column_names(X) if has_names(X) else []
        if names and all(isinstance(name, str) for name in names):
            return cls(dict.fromkeys(names, NUMERIC), rows.width), Batch({MATRIX: rows})
        return cls({}, rows.width, Reading("libsvm", label=())), Batch({MATRIX: rows})

    @classmethod
    def of_table(cls, X: object, texts: Collection[str] | None) -> tuple[Schema, Batch]:
        """Infer the schema of a user's texts or table, and return it with those as a batch.

        Unless `texts` names them, the columns that do not hold numbers or vectors are free text.
        """
        columns = columns_of(X)
        kinds = {name: _guess_kind(cells) for name, cells in columns.items()}
        if texts is None:
            lone = len(columns) == 1 and not has_names(X)
            texts = [
                name for name, kind in kinds.items() if kind == CATEGORICAL or (lone and kind == NUMERIC)
            ]
        if missing := [name for name in texts if name not in columns]:
            raise InputError(f"X lacks the text columns {listing(missing)}. It has {listing(columns, 10)}.")
        schema = cls(kinds | dict.fromkeys(texts, TEXT))
        return schema, schema.read(columns)

    @property
    def layout(self) -> dict[str, object]:
        """The schema as plain data, for users to look at."""
        reading = asdict(self.reading) | {"label": list(self.reading.label)}
        columns = {kind: self.named(kind) for kind in KINDS if kind != VECTOR or self.named(kind)}
        return reading | (columns if self.kinds else {"width": self.width})

    @property
    def names(self) -> list[str]:
        return list(self.kinds)

    @property
    def own_kinds(self) -> dict[str, str]:
        """The kinds of the columns that the features read, without those that only rules do."""
        return {name: kind for name, kind in self.kinds.items() if name not in self.rule_columns}

    def named(self, kind: str) -> list[str]:
        """Return the names of the columns of one kind."""
        return [name for name in self.kinds if self.kinds[name] == kind]

    def read(self, X: object) -> Batch:
        """Convert texts, rows, a dict of columns, a data frame or a matrix to a batch of these columns."""
        if isinstance(X, Batch):
            return X
        X = collect_lazy(X)
        if self.width is not None:
            return Batch({MATRIX: self._matrix(X)})
        columns = columns_of(X, self.names)
        return Batch({name: self._cells(name, cells) for name, cells in columns.items()})

    def as_input(self, row: Any) -> object:
        """Wrap a lone row (a text, a value for each column, or a vector) in a form that `read` takes."""
        if isinstance(row := collect_lazy(row), Mapping):
            return {name: [value] for name, value in row.items()}
        if has_names(row):
            return row
        if self.width is not None:
            return row.reshape(-1, row.shape[-1]) if sparse.issparse(row) else np.atleast_2d(row)
        if isinstance(row, str):
            first = (self.named(TEXT) or self.names)[0]
            return {name: [row if name == first else None] for name in self.kinds}
        return [list(row)]

    def _cells(self, name: str, cells: Sequence[object]) -> Cells:
        """Convert a column's cells to the kind that the schema gives it."""
        if self.kinds[name] == NUMERIC:
            return as_numbers(cells, name, str(self.reading.options.get("decimal", ".")))
        if self.kinds[name] == VECTOR:
            return as_vectors(cells, name)
        return as_texts(cells, name) if self.kinds[name] == TEXT else as_categories(cells, name)

    def _matrix(self, X: object) -> Rows:
        """Convert a user's matrix, with any named columns in training's order, and check its width."""
        if self.kinds and has_names(X) and (isinstance(X, Mapping) or column_names(X) != self.names):
            X = np.column_stack(list(columns_of(X, self.names).values()))
        rows = as_rows(X)
        if rows.width != self.width:
            raise InputError(
                f"X has {rows.width} features, but taxolearn is expecting {self.width} features as input, "
                "as in training. Build both matrices in the same way."
            )
        return rows


def _guess_kind(cells: Sequence[object]) -> str:
    """Return the kind of a column that is not free text: numeric, vector or categorical."""
    if holds_numbers(cells):
        return NUMERIC
    return VECTOR if holds_vectors(cells) else CATEGORICAL
