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
from taxolearn._estimators.arguments import Inputs, Targets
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
from taxolearn._taxonomy.labels import Label, Labels

__all__ = ["ECOCProjection", "compare_partitions"]


class ECOCProjection(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Project rows into a few features that the labels guide, as a scikit-learn transformer.

    Each new feature is a linear classifier's probability for one random set of labels against another.

    Parameters
    ----------
    n_components : int
        The number of new features.
    sparsity : float
        The share of the labels that each classifier ignores, from 0 to below 1.
    C : float
        The cost of a training error, for rows scaled to length 1.
    n_jobs : int, optional
        The number of threads: one by default, and -1 for all cores.
    random_state : int, optional
        The seed of all random choices.

    Attributes
    ----------
    classes_ : array
        The labels.
    code_ : array of shape (labels, n_components)
        The side that each label is on for each new feature: +1, -1, or 0 if it is ignored.

    Examples
    --------
    >>> from taxolearn.learnability import ECOCProjection
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> ECOCProjection(4).fit_transform(X, y).shape
    (15, 4)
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

    def fit(self, X: Inputs, y: Targets) -> Self:
        """Draw a random code word for each label, and train a classifier for each bit.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            A row of numeric features for each example.
        y : labels
            One label a row, a list or set of labels a row, or an indicator matrix.

        Returns
        -------
        self
            The fitted transformer.
        """
        length = check_whole("n_components", self.n_components, 1, 100_000)
        C, sparsity = check_number("C", self.C, above=0), check_number("sparsity", self.sparsity, least=0)
        if sparsity >= 1:
            raise InputError(f"sparsity must be below 1, not {self.sparsity!r}.")
        self._schema, labels, task = _read_task(X, y)
        task, self._scaling = centered(task)
        settings = SolverSettings(C, PRUNE, self._scaling.row_length, max_epochs=20)  # margins count here
        engine = Engine(settings, seed_of(self.random_state), thread_count(self.n_jobs))
        self.code_ = random_code(len(labels), length, sparsity, engine.seed)
        self._bits = fit_code(task, self.code_, engine)
        self.classes_, self.n_features_in_, self._n_features_out = labels.classes, task.X.width, length
        return self

    def transform(self, X: Inputs) -> np.ndarray:
        """Compute the new features of some rows.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            Rows with the features that `fit` got.

        Returns
        -------
        array of shape (rows, n_components)
            Probabilities, from 0 to 1.
        """
        check_is_fitted(self, "code_")
        rows = self._schema.read(X).matrix
        parts = (self._scaling.centered(rows.take(part)) for part in slices(rows.n_rows, 4096))
        return np.concatenate([project(part, self._bits) for part in parts])

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickle, converting the input description of an older one."""
        if old := state.pop("_features", None):  # as release 0.1.0 pickled it
            state["_schema"] = Schema(dict.fromkeys(old.names or (), NUMERIC), old.width)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def compare_partitions(
    X: Inputs,
    y: Targets,
    partitions: Iterable[Iterable[Iterable[Label]]],
    *,
    n_jobs: int | None = None,
    random_state: int | None = 0,
) -> np.ndarray:
    """Score how easy it is to learn each of some partitions of the labels into groups.

    A partition's score is the mean, over pairs of groups, of the share of boosted ensembles of 1, 2, 4, 8 and
    16 trees that overfit a sample of the pair's rows in an ECOC projection of the groups. Compare partitions
    that have about as many groups.

    Parameters
    ----------
    X, y
        The rows and their labels, as for `ECOCProjection.fit`.
    partitions : list of partitions
        A partition is a list of two or more groups, and a group is a list of labels.
    n_jobs, random_state
        As for `ECOCProjection`.

    Returns
    -------
    array of shape (partitions,)
        From 0 (hard) to 1 (easy).

    Examples
    --------
    >>> import numpy as np
    >>> from taxolearn.learnability import compare_partitions
    >>> y = np.arange(200) % 4
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> X[y < 2] += 3  # labels 0 and 1 are alike, and so are 2 and 3
    >>> natural, mixed = compare_partitions(X, y, [[[0, 1], [2, 3]], [[0, 2], [1, 3]]])
    >>> bool(natural > mixed)
    True
    """
    _, labels, task = _read_task(X, y)
    grouped = [_numbered_groups(partition, labels, number) for number, partition in enumerate(partitions)]
    task, scaling = centered(task)
    engine = Engine(
        SolverSettings(1.0, PRUNE, scaling.row_length), seed_of(random_state), thread_count(n_jobs)
    )
    return np.array([mean_ease(task, groups, engine) for groups in grouped])


def _read_task(X: Inputs, y: Targets) -> tuple[Schema, Labels, Task]:
    """Read a user's matrix and labels as a training task, with its schema and its numbered labels."""
    corpus = Corpus.of(*Schema.of_matrix(X), y, None)
    return corpus.schema, corpus.labels, Task(corpus.batch.matrix, corpus.Y, corpus.weights)


def _numbered_groups(
    partition: Iterable[Iterable[Label]], labels: Labels, number: int
) -> Sequence[list[int]]:
    """Check a user's partition, and return its groups as lists of label numbers."""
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


def _is_list(value: object) -> bool:
    """Tell whether a value is any iterable but a text."""
    return isinstance(value, Iterable) and not isinstance(value, str)
