"""What a model needs of the method inside it, and what else a method may offer."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows
from taxolearn._methods.tree.label_tree import LabelTree


class Scorer(Protocol):
    """A trained method, which ranks labels for rows of features."""

    @property
    def n_labels(self) -> int: ...

    @property
    def n_features(self) -> int: ...

    def top_k(self, X: Rows, k: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's best k label numbers and their margins.

        The numbers are int32, padded with -1, and the margins float32, padded with -inf.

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
    """A scorer that can say which features led to a label."""

    def steps(self, x: Rows, label: int) -> list[Step]:
        """Return the linear classifiers that lead one row to this label."""


@runtime_checkable
class ChoosesSets(Protocol):
    """A scorer that picks each row's set of labels itself."""

    def label_sets(self, X: Rows) -> sparse.csr_array:
        """Choose each row's labels by the method's own rule, not by a threshold: rows by labels."""


@runtime_checkable
class ScoresNodes(Protocol):
    """A scorer that gives probabilities for the taxonomy's nodes."""

    @property
    def node_ids(self) -> tuple[str, ...]: ...

    def node_probabilities(self, X: Rows) -> np.ndarray:
        """Return the chance that any label at or under a node is true, as rows by `node_ids`."""


@runtime_checkable
class CountsCost(Protocol):
    """A scorer that can count the classifiers that it evaluates."""

    def costs(self, X: Rows) -> np.ndarray:
        """Count the classifiers that are evaluated to find each row's best label."""


@runtime_checkable
class HasTree(Protocol):
    """A scorer that routes rows through label trees."""

    @property
    def trees(self) -> tuple[LabelTree, ...]: ...
