"""The flat rivals of a label tree: one classifier for each label, or for each bit of a code."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from taxolearn._methods.learner import Learner, Task
from taxolearn._methods.tree.blocks import Scaling
from taxolearn._methods.tree.builders.engine import Engine, centered
from taxolearn._methods.tree.builders.ladder import random_code
from taxolearn._methods.tree.label_tree import flat_tree
from taxolearn._methods.tree.search.codebook import Codebook
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._methods.tree.training.jobs import SolverSettings
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.parameters import check_number, seed_of
from taxolearn._taxonomy.labels import Labels

_MOST_BITS = 100_000


@dataclass(frozen=True, kw_only=True)
class _FlatLearner(Learner):
    """A method that trains linear classifiers side by side, with no tree above them."""

    C: float
    prune: float

    def _engine(self, scaling: Scaling, threads: int) -> Engine:
        """Check the settings, and return the engine that trains the classifiers."""
        C, prune = check_number("C", self.C, above=0), check_number("prune", self.prune, least=0)
        return Engine(SolverSettings(C, prune, scaling.row_length), seed_of(self.random_state), threads)


class OneVsRestLearner(_FlatLearner):
    """Trains a classifier for each label against all the others."""

    def fit(self, task: Task, labels: Labels, threads: int) -> Forest:
        """Fit a classifier for each label, as a tree of one level."""
        task, scaling = centered(task)
        return replace(self._engine(scaling, threads).fit(task, [flat_tree(task.n_labels)]), scaling=scaling)


@dataclass(frozen=True, kw_only=True)
class ECOCLearner(_FlatLearner):
    """Trains error-correcting output codes: random bits for each label, and a classifier per bit."""

    budget: float | None

    def fit(self, task: Task, labels: Labels, threads: int) -> Codebook:
        """Draw a distinct code word for each label, and fit a classifier for each bit."""
        task, scaling = centered(task)
        engine = self._engine(scaling, threads)
        code = _distinct_code(task.n_labels, self._n_bits(task.n_labels), engine.seed)
        # A row with several labels is learned once for each.
        repeated = task.take(np.repeat(np.arange(task.X.n_rows), np.diff(task.Y.indptr)))
        bits = Task(repeated.X, sparse.csr_array(code > 0)[task.Y.indices], repeated.weights)
        return Codebook(code, engine.fit_flat(bits), scaling, task.X.width)

    def _n_bits(self, n_labels: int) -> int:
        """Return the length of the code words: what the budget allows, or ten times the least needed."""
        needed = max(1, math.ceil(math.log2(n_labels)))
        if self.budget is None:
            return 10 * needed
        budget = check_number("budget", self.budget, above=0)
        if budget * n_labels > _MOST_BITS:
            raise InputError(f"A budget of {budget:g} asks for more than {_MOST_BITS:,} bits. Lower it.")
        if (n_bits := math.floor(budget * n_labels + 1e-9)) < needed:
            raise InputError(
                f"A budget of {budget:g} cannot be met: {n_labels:,} labels need {needed} bits. "
                f"The least budget that can be met is {math.ceil(1e6 * needed / n_labels) / 1e6:g}."
            )
        return n_bits


def _distinct_code(n_labels: int, n_bits: int, seed: int) -> np.ndarray:
    """Draw a distinct random code word of +1 and -1 for each label.

    Where two would be equal, the first bits spell a different random number for each.
    """
    code = random_code(n_labels, n_bits, 0, seed)
    if len(np.unique(code, axis=0)) < n_labels:
        places = np.arange((n_labels - 1).bit_length())
        numbers = np.random.default_rng(seed).choice(2 ** len(places), n_labels, replace=False)
        code[:, places] = 2 * (numbers[:, None] >> places & 1) - 1
    return code
