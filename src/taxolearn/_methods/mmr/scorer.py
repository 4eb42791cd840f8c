"""A fitted maximum margin regression, and phase three: the outputs that best fit W phi(x) + b.

A score can rise along a path, so a beam would be approximate. Every candidate is scored instead.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.ranked import best_k, joined
from taxolearn._arrays.rows import Rows
from taxolearn._methods.mmr.kernels import Gram, Kernel
from taxolearn._methods.mmr.products import SparseMatrix, batches, sparse_product
from taxolearn._methods.scorer import Step
from taxolearn._runtime.jit import kernel


class Choices(TypedDict):
    """C, and the parameters of the label vectors."""

    C: float
    r: float
    q: float
    s: float
    center: bool
    normalize: bool


@dataclass(frozen=True, eq=False)
class Inversion:
    """Turns a row's W phi(x) into scores of outputs, and those into labels' margins."""

    vectors: SparseMatrix  # outputs by coordinates: `read` of LabelVectors.factors
    biases: np.ndarray  # <psi(y), b> for each output
    members: SparseMatrix  # outputs by labels. Each label comes first, alone
    candidates: np.ndarray  # the outputs that may be answers
    exclusive: bool  # each row has exactly one label
    lead: float = 1.0  # of a typical training row's best candidate over the mean of the others

    def __post_init__(self) -> None:
        n_outputs = len(self.vectors)
        require(len(self.members) == n_outputs >= self.members.width, "an output for each label")
        require(n_outputs == self.members.width or not self.exclusive, "no sets among exclusive labels")
        require_array(self.biases, "biases", np.float32, n_outputs)
        require_array(self.candidates, "candidates", np.int64, None, below=n_outputs)
        require(len(self.candidates) and 0 < self.lead < np.inf, "a candidate and a positive lead")

    def scores(self, images: np.ndarray) -> np.ndarray:
        """Score every output for each row, as <psi(y), W phi(x) + b>. `images` holds the rows' W phi(x)."""
        return np.ascontiguousarray((self._matrix @ images.T).T) + self.biases

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Return the number of each row's best candidate output."""
        return self.candidates[self._of_candidates(scores).argmax(axis=1)]

    def scaled_to(self, scores: np.ndarray) -> Inversion:
        """Return a copy whose `lead`, the unit of margins, is measured on these scores of training rows."""
        scores, count = self._of_candidates(scores).astype(np.float64), len(self.candidates)
        lead = (scores.max(axis=1) - scores.mean(axis=1)).mean() * count / max(count - 1, 1)
        return replace(self, lead=float(lead) if lead > 1e-30 else 1.0)

    def margins(self, scores: np.ndarray) -> np.ndarray:
        """Turn scores of outputs into margins of rows by labels, on an SVM's scale (-inf for no candidate).

        Where one candidate has the typical lead and the others tie, its labels get 1 and the others -1.
        """
        scores = self._of_candidates(scores)
        margins = np.full((len(scores), self.members.width), -np.inf, np.float32)
        if self.exclusive:
            above_mean = (scores - scores.mean(axis=1, keepdims=True)) / self.lead
            margins[:, self.candidates] = 2 * (above_mean + 1 / len(self.candidates)) - 1
            return margins
        _max_marginals(scores, self._candidate_members, self.lead, margins)
        return margins

    def _of_candidates(self, scores: np.ndarray) -> np.ndarray:
        """Keep the columns of `scores` that belong to candidates."""
        return scores if len(self.candidates) == scores.shape[1] else scores.take(self.candidates, axis=1)

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        """`vectors` as a SciPy matrix."""
        return self.vectors.rows.matrix

    @cached_property
    def _candidate_members(self) -> Rows:
        """The labels of each candidate output."""
        return self.members.rows.take(self.candidates)


@kernel
def _max_marginals(scores: np.ndarray, sets: Rows, lead: float, margins: np.ndarray) -> None:
    """Write each label's margin: the best score of a set that has it, less the best of one that lacks it."""
    for row in range(len(scores)):
        best = 0
        for number in range(scores.shape[1]):
            if scores[row, number] > scores[row, best]:
                best = number
        top = scores[row, best]
        for number in range(scores.shape[1]):
            for at in range(sets.starts[number], sets.starts[number + 1]):
                label = sets.columns[at]
                margins[row, label] = max(margins[row, label], (scores[row, number] - top) / lead)
        for chosen in range(sets.starts[best], sets.starts[best + 1]):
            label, rival = sets.columns[chosen], top - 2 * lead
            for number in range(scores.shape[1]):
                if scores[row, number] > rival:
                    lacks = True
                    for at in range(sets.starts[number], sets.starts[number + 1]):
                        lacks &= sets.columns[at] != label
                    if lacks:
                        rival = scores[row, number]
            margins[row, label] = (top - rival) / lead


@dataclass(frozen=True, eq=False)
class MMR:
    """A fitted maximum margin regression. Its linear and kernel forms differ only in computing W phi(x)."""

    weights: SparseMatrix  # features, or support rows, by coordinates
    inversion: Inversion
    choices: Choices
    gap: float
    sweeps: int

    def __post_init__(self) -> None:
        require(self.weights.width == self.inversion.vectors.width, "weights for each coordinate")

    @property
    def n_labels(self) -> int:
        return self.inversion.members.width

    @property
    def n_features(self) -> int:
        return len(self.weights)

    def scores(self, X: Rows) -> Iterator[np.ndarray]:
        """Yield the scores of rows by outputs, a batch at a time."""
        for batch in batches(X, self._widest):
            yield self.inversion.scores(self._images(batch))

    def best_outputs(self, X: Rows) -> np.ndarray:
        """Return the number of each row's best output, which is a label or a set of labels."""
        return np.concatenate([self.inversion.best(scores) for scores in self.scores(X)])

    def top_k(self, X: Rows, k: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's k best label numbers and their margins, among the `allowed` labels."""
        return joined([best_k(self.inversion.margins(scores), k, allowed) for scores in self.scores(X)])

    def label_sets(self, X: Rows) -> sparse.csr_array:
        """Predict each row's best set of labels, as an indicator of rows by labels."""
        return self.inversion.members.rows.matrix[self.best_outputs(X)].astype(bool)

    @property
    def _widest(self) -> int:
        """The width of the widest dense table that scoring makes."""
        return max(self.weights.width, len(self.inversion.vectors))

    def _images(self, X: Rows) -> np.ndarray:
        """Compute W phi(x) for each row."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class LinearMMR(MMR):
    """A maximum margin regression with the linear kernel, which has weights for each feature."""

    def steps(self, x: Rows, label: int) -> list[Step]:
        """Explain one row's margin for a label, by what each of its features adds.

        For sets, that margin compares the best set with the label and the best without.
        """
        inversion = self.inversion
        scores, candidates = next(self.scores(x)), inversion.candidates
        mix = np.zeros(scores.shape[1])  # the margin is a constant plus this mix of the outputs' scores
        if inversion.exclusive:
            mix[candidates] = -2 / len(candidates)
            mix[label] += 2
        else:
            has = inversion.members.rows.matrix[:, [label]].toarray()[candidates, 0] > 0
            for sign, side in ((1, candidates[has]), (-1, candidates[~has])):
                if len(side):
                    mix[side[scores[0, side].argmax()]] = sign
        direction = mix @ inversion.vectors.rows.matrix / inversion.lead
        contributions = x.values * (self.weights.rows.matrix[x.columns] @ direction)
        margin = float(inversion.margins(scores)[0, label])
        return [Step(np.array([label]), margin, margin - contributions.sum(), contributions)]

    def _images(self, X: Rows) -> np.ndarray:
        """Compute W phi(x) for each row, as X times the weights."""
        return sparse_product(X, self.weights.rows)


@dataclass(frozen=True, eq=False)
class KernelMMR(MMR):
    """A maximum margin regression with any other kernel, which has weights for each support row."""

    kernel: Kernel
    support: SparseMatrix  # the anchors of the training rows whose alpha is not 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(isinstance(self.kernel, Kernel), "a kernel")
        require(len(self.support) == len(self.weights), "weights for each support row")

    @property
    def n_features(self) -> int:
        return self.support.width

    @property
    def _widest(self) -> int:
        """The width of the widest dense table that scoring makes."""
        return max(super()._widest, len(self.support))

    def _images(self, X: Rows) -> np.ndarray:
        """Compute W phi(x) for each row, from its kernel values with the support rows."""
        return self._gram(X) @ self.weights.rows.matrix

    @cached_property
    def _gram(self) -> Gram:
        """The kernel between any rows and the support rows."""
        return Gram(self.kernel, self.support.rows)
