"""Which of a row's ranked labels to give as its set."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require


@dataclass(frozen=True)
class SetRule:
    """The rule that cuts a row's ranked labels down to a set: a threshold on probability, and a size."""

    threshold: float
    most: int  # labels in a set
    may_be_empty: bool

    def __post_init__(self) -> None:
        require(0 <= self.threshold <= 1 and self.most > 0, "a threshold from 0 to 1")

    @classmethod
    def of(cls, Y: sparse.csr_array) -> SetRule:
        """Make the default rule, with a threshold of a half, for label sets like those in `Y`."""
        sizes = np.diff(Y.indptr)
        return cls(0.5, int(max(10, 1.5 * np.percentile(sizes, 99))), bool(sizes.min() == 0))

    def chosen(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the mask of the labels to give, from each row's probabilities in falling order."""
        chosen = probabilities >= self.threshold
        if not self.may_be_empty:
            chosen[:, 0] = True
        chosen[:, self.most :] = False
        return chosen & (probabilities > 0)

    def tuned(self, probabilities: np.ndarray, hits: np.ndarray, n_true: int) -> SetRule:
        """Return the rule with the best micro F1 on held-out rows.

        Of equal thresholds, the nearest to a half wins.
        """

        def merit(rule: SetRule) -> tuple[float, float]:
            chosen = rule.chosen(probabilities)
            return 2 * (chosen & hits).sum() / max(chosen.sum() + n_true, 1), -abs(rule.threshold - 0.5)

        return max((replace(self, threshold=percent / 100) for percent in range(2, 100, 2)), key=merit)
