"""What training gives a method, and what it needs of one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows
from taxolearn._methods.scorer import Scorer
from taxolearn._runtime.errors import warn
from taxolearn._taxonomy.labels import Labels

ClassWeight = Mapping[object, float] | str | None
Seed = int | np.random.RandomState | None


@dataclass(frozen=True, eq=False)
class Task:
    """The features, labels and weights of the rows to learn from."""

    X: Rows
    Y: sparse.csr_array  # rows by labels, true where the row has the label
    weights: np.ndarray  # float32, positive, one a row

    @property
    def n_labels(self) -> int:
        return self.Y.shape[1]

    def take(self, rows: np.ndarray) -> Task:
        return Task(self.X.take(rows), self.Y[rows], self.weights[rows])


@dataclass(frozen=True, kw_only=True)
class Learner:
    """A method with its settings. Its fields are its estimator's parameters, and `fit` checks them."""

    class_weight: ClassWeight = None
    random_state: Seed = 0
    wants_scaled_columns: ClassVar[bool] = True
    stops_at_ancestors: ClassVar[bool] = False  # so those that a row lists beside its labels are kept

    def fit(self, task: Task, labels: Labels, threads: int) -> Scorer:
        """Train on the task, and return what ranks labels for new rows."""
        raise NotImplementedError

    def answers_without_rows(self, labels: Labels) -> Sequence[str]:
        """Return categories that the method can give although no row has them."""
        return ()

    def for_folds(self, scorer: Scorer) -> Learner:
        """Return the learner with its choices for `scorer` fixed, so that a fold need not search again."""
        return self

    def suited_to(self, n_rows: int, word_pairs: bool) -> Learner:
        """Return the learner with its automatic settings chosen for this many rows and these features."""
        return self

    @property
    def needs_every_row(self) -> bool:
        """Whether the method must be given the rows of weight 0 too."""
        return False


@dataclass(frozen=True, eq=False)
class Change:
    """The task as it now is, and how it differs from the one that was learned."""

    Y: sparse.csr_array
    weights: np.ndarray
    encode: Callable[[np.ndarray], Rows]  # the features of some rows. Most are never needed
    n_features: int
    moved_features: np.ndarray  # each earlier feature's number now
    earlier_labels: Labels
    labels: Labels
    fresh: np.ndarray  # a mask of the rows that were not learned from
    lost_rows: np.ndarray  # a mask of the labels that lost rows, which only a refit unlearns

    @property
    def renumbered(self) -> np.ndarray:
        """Each earlier label's number now, or -1."""
        return np.array([self.labels.numbers.get(label, -1) for label in self.earlier_labels.ids])


@runtime_checkable
class Refits(Protocol):
    """A learner that can update a scorer for less than fitting it again."""

    def refit(self, scorer: Scorer, change: Change, threads: int) -> tuple[Scorer, float] | None:
        """Return the updated scorer and the share of it that was touched; None if it must be fitted anew."""


def warn_unconverged(message: str) -> None:
    """Issue scikit-learn's `ConvergenceWarning`."""
    from sklearn.exceptions import ConvergenceWarning  # slow to import

    warn(message, ConvergenceWarning)
