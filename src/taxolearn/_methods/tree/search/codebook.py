"""Ranking labels by how well a few classifiers' margins agree with each label's code word."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.rows import Rows
from taxolearn._methods.tree.blocks import Blocks, Scaling
from taxolearn._runtime.workers import slices

_CELLS = 2**22  # of a table of rows by labels


@dataclass(frozen=True, eq=False)
class Codebook:
    """A scorer by error-correcting output codes: a code word for each label, a classifier for each bit."""

    code: np.ndarray  # labels by bits, +1 or -1
    blocks: Blocks  # one classifier for each bit
    scaling: Scaling
    n_features: int

    def __post_init__(self) -> None:
        require_array(self.code, "code", np.int8, None, len(self.blocks.biases))
        require(self.code.size and (np.abs(self.code) == 1).all(), "a code of +1 and -1")
        require(self.blocks.features.max(initial=0) < self.n_features, "weights for known features")
        require(len(self.scaling.center) in (0, self.n_features), "a centre for each feature")
        sizes = np.repeat(self.blocks.sizes, np.diff(self.blocks.entry_starts))
        require((self.blocks.siblings < sizes).all(), "weights for known bits")

    @property
    def n_labels(self) -> int:
        return len(self.code)

    def top_k(self, X: Rows, k: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        labels, scores = np.full((X.n_rows, k), -1, np.int32), np.full((X.n_rows, k), -np.inf, np.float32)
        candidates = np.arange(self.n_labels) if allowed is None else np.flatnonzero(allowed)
        words = self.code[candidates].T.astype(np.float64)
        for rows in slices(X.n_rows, _CELLS // self.n_labels + 1):
            margins = (self.scaling.centered(X.take(rows)).matrix @ self._weights).toarray()
            # Mean agreement is 1 for a sure label and 0 for an unrelated one.
            agreement = (2 * (margins + self.blocks.biases) @ words / len(words) - 1).astype(np.float32)
            best = np.argsort(-agreement, axis=1, kind="stable")[:, :k]
            labels[rows, : best.shape[1]] = candidates[best]
            scores[rows, : best.shape[1]] = np.take_along_axis(agreement, best, axis=1)
        return labels, scores

    def costs(self, X: Rows) -> np.ndarray:
        """Count the classifiers that each row meets. Comparing code words is not counted."""
        return np.full(X.n_rows, self.code.shape[1])

    @cached_property
    def _weights(self) -> sparse.csr_array:
        """The weights of the bits' classifiers as one sparse matrix, with a row for each feature."""
        return self.blocks.matrix(self.n_features).T.tocsr()
