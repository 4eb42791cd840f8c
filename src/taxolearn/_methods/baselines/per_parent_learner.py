"""Fitting a copy of a scikit-learn classifier at each parent of the taxonomy."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from taxolearn._arrays.rows import is_mostly_filled
from taxolearn._methods.baselines.per_parent import Choice, NodeClassifier, PerParentScorer
from taxolearn._methods.learner import Learner, Task
from taxolearn._methods.tree.label_tree import taxonomy_tree
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.parameters import check_whole
from taxolearn._runtime.workers import run_jobs
from taxolearn._taxonomy.labels import Labels

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_MOST_CELLS = 2**28  # of a sparse matrix that is made dense
_LINEAR = "sklearn.linear_model.", "sklearn.svm._classes.LinearSVC"


@dataclass(frozen=True, kw_only=True)
class PerParentLearner(Learner):
    """Trains a copy of a scikit-learn classifier at each parent, on the rows below it."""

    estimator: BaseEstimator | None
    beam: int

    def fit(self, task: Task, labels: Labels, threads: int) -> PerParentScorer:
        """Fit a copy of the estimator at each parent, to choose among its children."""
        beam, estimator = check_whole("beam", self.beam, 1), _checked_classifier(self.estimator, task)
        tree, X = taxonomy_tree(labels.hierarchy, labels.ids), task.X.matrix
        dense = _needs_dense(estimator, task)
        reached = (task.Y @ tree.paths(task.n_labels)).tocsc()
        counts = np.diff(reached.indptr)
        # A linear model gives no weight to a column that its rows lack, and most lack most.
        narrow = not dense and f"{type(estimator).__module__}.{type(estimator).__name__}".startswith(_LINEAR)

        def choice(parent: int) -> Choice:
            rows = reached[:, [parent]].indices if parent else np.arange(X.shape[0])
            children = np.arange(*tree.first_child[parent : parent + 2])
            children, own = children[counts[children] > 0], X[rows]
            columns = np.unique(own.indices) if narrow and own.nnz else None
            empty = Choice((), children, columns, dense, labels.exclusive)
            marks, seen = reached[:, children][rows], empty.view(own)
            if labels.exclusive:
                targets = [marks.tocsr().indices]
            else:
                targets = [marks[:, [child]].toarray()[:, 0].astype(int) for child in range(len(children))]
            fitted = (_fit_clone(estimator, seen, target, task.weights[rows]) for target in targets)
            return replace(empty, classifiers=tuple(fitted))

        parents = np.flatnonzero((tree.child_counts > 0) & (counts > 0)).tolist()
        with threadpool_limits(1):
            choices = run_jobs(choice, parents, threads, title="Training", sizes=counts[parents].tolist())
        return PerParentScorer(
            tree, dict(zip(parents, choices, strict=True)), beam, task.n_labels, task.X.width
        )


def _checked_classifier(estimator: object, task: Task) -> BaseEstimator:
    """Return the user's classifier, or logistic regression for None. Refuse one that cannot do the task."""
    from sklearn.base import is_classifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.utils.validation import has_fit_parameter

    if estimator is None:
        return LogisticRegression()
    if isinstance(estimator, type) or not (
        hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)
    ):
        raise InputError(
            f"estimator must be a scikit-learn classifier, such as LogisticRegression(), not {estimator!r}."
        )
    if (task.weights != 1).any() and not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(f"{type(estimator).__name__} takes no sample_weight. Leave the weights out.")
    return estimator


def _needs_dense(estimator: BaseEstimator, task: Task) -> bool:
    """Tell whether the classifier should get a dense matrix. Refuse if it needs one that is too large."""
    from sklearn.utils import get_tags

    cells = task.X.n_rows * task.X.width
    if is_mostly_filled(task.X):
        return True
    takes_sparse = get_tags(estimator).input_tags.sparse
    if cells > _MOST_CELLS and not takes_sparse:
        raise InputError(
            f"{type(estimator).__name__} needs a dense matrix, which would have {cells:,} cells. "
            "Put TruncatedSVD before it in a pipeline, or use a classifier that takes sparse input."
        )
    return not takes_sparse


def _fit_clone(
    estimator: BaseEstimator, X: sparse.csr_array | np.ndarray, y: np.ndarray, weights: np.ndarray
) -> NodeClassifier | None:
    """Fit a clone of the classifier, or return None if `y` has a single class."""
    from sklearn.base import clone

    if y.min() == y.max():
        return None
    return clone(estimator).fit(X, y, **({"sample_weight": weights} if (weights != 1).any() else {}))
