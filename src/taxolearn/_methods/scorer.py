"""What a model needs of the method inside it, and what else a method may offer."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows
from taxolearn._methods.tree.label_tree import LabelTree


class Scorer(Protocol):
    @property
    def n_labels(self) -> int: ...

    @property
    def n_features(self) -> int: ...

    def top_k(self, X: Rows, k: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's best k label numbers (int32, padded with -1) and margins (float32, padded with -inf).

        Margins are on an SVM's scale: about 1 for a sure label, 0 for a toss-up and -1 for a wrong one.
        `allowed` is a mask over the labels. Many threads call this at once.
        """


class Step(NamedTuple):
    """One classifier on the way to a label. Its margin is the bias plus the contributions."""

    labels: np.ndarray  # the numbers of the labels that it speaks for
    margin: float
    bias: float
    contributions: np.ndarray  # one for each entry of the row


@runtime_checkable
class Explains(Protocol):
    def steps(self, x: Rows, label: int) -> list[Step]:
        """The linear classifiers that lead one row to this label."""


@runtime_checkable
class ChoosesSets(Protocol):
    def label_sets(self, X: Rows) -> sparse.csr_array:
        """Rows by labels: each row's set by the method's own rule, not by a threshold."""


@runtime_checkable
class ScoresNodes(Protocol):
    @property
    def node_ids(self) -> tuple[str, ...]: ...

    def node_probabilities(self, X: Rows) -> np.ndarray:
        """Rows by `node_ids`: the chance that any label at or under the node is true."""


@runtime_checkable
class CountsCost(Protocol):
    def costs(self, X: Rows) -> np.ndarray:
        """How many classifiers finding each row's best label evaluates."""


@runtime_checkable
class HasTree(Protocol):
    @property
    def trees(self) -> tuple[LabelTree, ...]: ...
