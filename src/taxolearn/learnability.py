"""Estimating how easy labels are to tell apart, in a small space that the labels guide."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from taxolearn._data.corpus import Corpus
from taxolearn._data.schema import NUMERIC, Schema
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.builders.engine import PRUNE, Engine, centered
from taxolearn._methods.tree.builders.ladder import (
    CODE_LENGTH,
    SPARSITY,
    fit_code,
    mean_ease,
    project,
    random_code,
)
from taxolearn._methods.tree.training.jobs import SolverSettings
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.parameters import check_number, check_whole, seed_of
from taxolearn._runtime.workers import slices, thread_count
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.labels import Labels

__all__ = ["ECOCProjection", "compare_partitions"]


class ECOCProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Each new feature is a linear classifier's probability for one random set of labels against another.

    Parameters
    ----------
    n_components : the number of new features.
    sparsity : the share of the labels that each classifier ignores.
    C : the cost of a training error, for rows scaled to length 1.
    n_jobs : threads; -1 is all cores.
    random_state : the seed.

    Attributes
    ----------
    code_ : for each of `classes_` and each new feature, +1, -1, or 0 for ignored.
    """

    def __init__(
        self,
        n_components: int = CODE_LENGTH,
        *,
        sparsity: float = SPARSITY,
        C: float = 1.0,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.sparsity = sparsity
        self.C = C
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        length = check_whole("n_components", self.n_components, 1, 100_000)
        C, sparsity = check_number("C", self.C, above=0), check_number("sparsity", self.sparsity, least=0)
        if sparsity >= 1:
            raise InputError(f"sparsity must be below 1, not {self.sparsity!r}.")
        self._schema, labels, task = _read(X, y)
        task, self._scaling = centered(task)
        settings = SolverSettings(C, PRUNE, self._scaling.row_length, max_epochs=20)  # margins count here
        engine = Engine(settings, seed_of(self.random_state), thread_count(self.n_jobs))
        self.code_ = random_code(len(labels), length, sparsity, engine.seed)
        self._bits = fit_code(task, self.code_, engine)
        self.classes_, self.n_features_in_, self._n_features_out = labels.classes, task.X.width, length
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Rows by components, from 0 to 1."""
        check_is_fitted(self, "code_")
        rows = self._schema.read(X).matrix
        parts = (self._scaling.centered(rows.take(part)) for part in slices(rows.n_rows, 4096))
        return np.concatenate([project(part, self._bits) for part in parts])

    def __setstate__(self, state: dict) -> None:
        if old := state.pop("_features", None):  # from release 0.1.0
            state["_schema"] = Schema(dict.fromkeys(old.names or (), NUMERIC), old.width)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def compare_partitions(
    X: Any,
    y: Any,
    partitions: Iterable[Iterable[Iterable[Any]]],
    *,
    n_jobs: int | None = None,
    random_state: int | None = 0,
) -> np.ndarray:
    """How learnable each partition of the labels is, from 0 (hard) to 1 (easy).

    A partition is a list of groups, and a group a list of labels. Its score is the mean, over pairs of
    groups, of the share of boosted ensembles of 1, 2, 4, 8 and 16 trees that overfit a sample of the pair's
    rows in an ECOC projection of the groups. Compare partitions that have about as many groups.
    """
    _, labels, task = _read(X, y)
    grouped = [_groups(partition, labels, number) for number, partition in enumerate(partitions)]
    task, scaling = centered(task)
    engine = Engine(
        SolverSettings(1.0, PRUNE, scaling.row_length), seed_of(random_state), thread_count(n_jobs)
    )
    return np.array([mean_ease(task, groups, engine) for groups in grouped])


def _read(X: Any, y: Any) -> tuple[Schema, Labels, Task]:
    corpus = Corpus.of(*Schema.of_matrix(X), y, None)
    return corpus.schema, corpus.labels, Task(corpus.batch.matrix, corpus.Y, corpus.weights)


def _groups(partition: Any, labels: Labels, number: int) -> Sequence[list[int]]:
    place = f"Partition {number} (counting from 0)"
    listed = list(partition) if _is_list(partition) else []
    if len(listed) < 2 or not all(map(_is_list, listed)):
        raise InputError(f"{place} must be a list of two or more groups, each a list of labels.")
    groups = [[as_id(label) for label in group] for group in listed]
    members = [label for group in groups for label in group]
    if unknown := [label for label in members if label not in labels.numbers]:
        raise InputError(f"{place} names {listing(unknown)}, which no row has. Correct it.")
    if len(set(members)) < len(members) or not all(groups):
        raise InputError(f"{place} repeats a label or has an empty group. Put each label in one group.")
    return [[labels.numbers[label] for label in group] for group in groups]


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)
