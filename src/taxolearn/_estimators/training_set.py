"""The rows that a TextClassifier learns from: the user's, and the taxonomy's names."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from taxolearn._core.rows import Rows
from taxolearn._estimators.folds import row_groups, text_groups
from taxolearn._features.columns import NumberColumn
from taxolearn._features.frames import Columns, as_texts
from taxolearn._features.matrix import MatrixFeatures
from taxolearn._features.ngrams import Recipe
from taxolearn._features.table import TableFeatures
from taxolearn._taxonomy.labels import Labels, indicator
from taxolearn._taxonomy.name_rows import own_texts


@dataclass(frozen=True, eq=False)
class MatrixSet:
    features: MatrixFeatures
    rows: Rows

    def __len__(self) -> int:
        return self.rows.n_rows

    def groups(self) -> np.ndarray:
        return row_groups(self.rows)

    def inputs(self, rows: np.ndarray) -> Any:
        return self.rows.matrix[rows]

    def fit_features(self, rows: np.ndarray, threads: int) -> tuple[MatrixFeatures, Rows]:
        return self.features, self.rows if len(rows) == len(self) else self.rows.take(rows)


@dataclass(frozen=True, eq=False)
class TableSet:
    columns: Columns
    kinds: dict[str, type]
    recipes: dict[str, Recipe]  # of the text columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def groups(self) -> np.ndarray:
        return text_groups([as_texts(self.columns[name], name) for name in self.recipes or self.columns])

    def inputs(self, rows: np.ndarray) -> Columns:
        listed = rows.tolist()
        return {
            name: cells[rows] if isinstance(cells, np.ndarray) else [cells[row] for row in listed]
            for name, cells in self.columns.items()
        }

    def fit_features(self, rows: np.ndarray, threads: int) -> tuple[TableFeatures, Rows]:
        return TableFeatures.fit(self.inputs(rows), self.kinds, self.recipes, threads)

    def with_texts(self, texts: list[str]) -> TableSet:
        """More rows, each with one text in every text column and nothing in the others."""
        columns: dict[str, Any] = {}
        for name, cells in self.columns.items():
            if self.kinds[name] is NumberColumn:
                columns[name] = np.append(cells, np.full(len(texts), np.nan))
            else:
                columns[name] = [*cells, *(texts if name in self.recipes else [""] * len(texts))]
        return TableSet(columns, self.kinds, self.recipes)


def name_rows(labels: Labels, descriptions: bool) -> tuple[list[str], sparse.csr_array]:
    """The taxonomy's texts for each label, and their rows of Y."""
    by_label = [own_texts(labels.hierarchy, label, descriptions) for label in labels.ids]
    numbers = np.repeat(np.arange(len(labels)), list(map(len, by_label)))
    return [text for texts in by_label for text in texts], indicator(
        np.arange(len(numbers) + 1), numbers, len(labels)
    )
