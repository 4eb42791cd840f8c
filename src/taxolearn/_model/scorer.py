"""What a model needs of the method inside it."""

from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from taxolearn._core.rows import Rows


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


@runtime_checkable
class SetScorer(Protocol):
    """A method that chooses label sets by a rule of its own, not by a threshold on probabilities."""

    def label_sets(self, X: Rows) -> sparse.csr_array:
        """Rows by labels, true for each row's set."""
