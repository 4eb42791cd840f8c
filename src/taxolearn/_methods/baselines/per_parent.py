"""A classifier of any library at each parent, and the search down through them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require
from taxolearn._arrays.ranked import SHARPNESS
from taxolearn._arrays.rows import Rows
from taxolearn._methods.tree.label_tree import INNER, LabelTree

_LEAST = 1e-12  # probability
_STEP = np.dtype([("row", np.int64), ("node", np.int64), ("score", np.float64)])


class NodeClassifier(Protocol):
    """A scikit-learn classifier. It may also have `predict_proba` or `decision_function`."""

    classes_: np.ndarray

    def predict(self, X: sparse.csr_array | np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Choice:
    """The classifiers at one parent, which say how likely each of its children is."""

    # One that picks a child, or one for each child. None stands for one that had a single class to learn.
    classifiers: tuple[NodeClassifier | None, ...]
    children: np.ndarray  # the nodes that have training rows
    columns: np.ndarray | None  # those that the classifiers read, unless all
    dense: bool
    exclusive: bool

    def __post_init__(self) -> None:
        require(all(each is None or hasattr(each, "predict") for each in self.classifiers), "classifiers")

    def view(self, X: sparse.csr_array) -> sparse.csr_array | np.ndarray:
        """Return X as the classifiers read it: only their columns, and dense if they need that."""
        X = X if self.columns is None else X[:, self.columns]
        return X.toarray() if self.dense else X

    def log_probabilities(self, X: sparse.csr_array) -> np.ndarray:
        """Return the log-probabilities of rows by children."""
        seen = self.view(X)
        tables = [_log_probabilities(classifier, seen) for classifier in self.classifiers]
        return tables[0] if self.exclusive else np.column_stack([table[:, -1] for table in tables])


def _log_probabilities(classifier: NodeClassifier | None, X: sparse.csr_array | np.ndarray) -> np.ndarray:
    """Return a classifier's log-probabilities, rows by classes, from the best method that it has."""
    if classifier is None:
        return np.zeros((X.shape[0], 1))
    if hasattr(classifier, "predict_proba"):
        return np.log(np.maximum(classifier.predict_proba(X), _LEAST, dtype=float))
    if hasattr(classifier, "decision_function"):
        margins = np.asarray(classifier.decision_function(X), float)
        margins = np.column_stack([np.zeros(len(margins)), margins]) if margins.ndim == 1 else margins
        return SHARPNESS * margins - np.logaddexp.reduce(SHARPNESS * margins, axis=1, keepdims=True)
    return np.log(np.maximum(classifier.predict(X)[:, None] == classifier.classes_, _LEAST))


@dataclass(frozen=True, eq=False)
class PerParentScorer:
    """Ranks labels by a beam search down through the classifiers at each parent.

    A label's probability is the product along its path. Each level keeps a row's `beam` best nodes.
    """

    tree: LabelTree
    choices: dict[int, Choice]  # by parent
    beam: int
    n_labels: int
    n_features: int

    def top_k(self, X: Rows, k: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's k best labels and their margins: those in the beam, then those that it passed."""
        usable = np.ones(len(self.tree), bool) if allowed is None else allowed @ self._paths
        beam = np.zeros(X.n_rows, _STEP)
        beam["row"], passed = np.arange(X.n_rows), []
        while (inner := self.tree.labels[beam["node"]] == INNER).any():
            steps = np.concatenate([beam[~inner], *self._children(X.matrix, beam[inner])])
            steps = steps[usable[steps["node"]]]
            steps = steps[np.lexsort((-steps["score"], steps["row"]))]
            kept = _ranks(steps["row"]) < self.beam
            beam = steps[kept]
            passed.append(steps[~kept & (self.tree.labels[steps["node"]] != INNER)])
        others = np.concatenate([beam[:0], *passed])
        leaves = np.concatenate([beam, others[np.argsort(-others["score"], kind="stable")]])
        return self._tables(leaves[np.argsort(leaves["row"], kind="stable")], X.n_rows, k)

    def _children(self, X: sparse.csr_array, steps: np.ndarray) -> list[np.ndarray]:
        """Extend each step of the search to the children of its node, adding their log-probabilities."""
        steps, found = steps[np.argsort(steps["node"], kind="stable")], []
        for here in np.split(steps, np.flatnonzero(np.diff(steps["node"])) + 1):
            choice = self.choices[int(here["node"][0])]
            below = np.repeat(here[:, None], len(choice.children), axis=1)
            below["node"] = choice.children
            below["score"] += choice.log_probabilities(X[here["row"]])
            found.append(below.ravel())
        return found

    def _tables(self, leaves: np.ndarray, n_rows: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Turn leaves, sorted by row and rank, into tables of each row's first k labels and margins."""
        ranks = _ranks(leaves["row"])
        leaves, ranks = leaves[ranks < k], ranks[ranks < k]
        numbers, margins = np.full((n_rows, k), -1, np.int32), np.full((n_rows, k), -np.inf, np.float32)
        log_odds = leaves["score"] - np.log(np.maximum(-np.expm1(leaves["score"]), 1e-4))
        numbers[leaves["row"], ranks] = self.tree.labels[leaves["node"]]
        margins[leaves["row"], ranks] = log_odds / SHARPNESS
        return numbers, np.minimum.accumulate(margins, axis=1)

    @cached_property
    def _paths(self) -> sparse.csr_array:
        """Labels by nodes, but for the labels that had no rows."""
        taught = np.concatenate([self.tree.labels[choice.children] for choice in self.choices.values()])
        return self.tree.paths(self.n_labels) * np.isin(np.arange(self.n_labels), taught)[:, None]


def _ranks(rising: np.ndarray) -> np.ndarray:
    """Return each entry's position among the equal entries of a sorted array."""
    return np.arange(len(rising)) - np.searchsorted(rising, rising)
