"""Maximum margin regression as a method: checking its settings and a user's matrices, and fitting it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from taxolearn._arrays.rows import Rows
from taxolearn._data.keys import row_keys
from taxolearn._methods.learner import Learner, Task, warn_unconverged
from taxolearn._methods.mmr.dual import KernelInputs
from taxolearn._methods.mmr.embedding import (
    LabelVectors,
    distinct_outputs,
    label_paths,
    set_paths,
    vectors_with_kernel,
)
from taxolearn._methods.mmr.kernels import KERNELS, Kernel, KernelFunction, dense_copy
from taxolearn._methods.mmr.scorer import MMR
from taxolearn._methods.mmr.training import (
    AUTO,
    BIASES,
    OutputSpace,
    Sample,
    Settings,
    Solver,
    choose_settings,
    final_choices,
    train,
    with_margin_scale,
)
from taxolearn._methods.scorer import Scorer
from taxolearn._methods.tree.blocks import Scaling
from taxolearn._runtime.errors import InputError, check_choice, listing
from taxolearn._runtime.parameters import check_number, check_whole, seed_of
from taxolearn._runtime.workers import run_jobs
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.labels import Labels

CANDIDATES = ("seen", "leaves", "nodes")


@dataclass(frozen=True, kw_only=True)
class MMRLearner(Learner):
    """The settings of maximum margin regression, as `MMRClassifier` documents them, and its fitting."""

    kernel: str | KernelFunction  # a name, or the user's function
    C: float | str
    r: float | str
    q: float | str
    s: float | str
    center: bool | str
    normalize: bool | str
    bias: str | None
    degree: int
    gamma: float | str
    coef0: float
    label_vectors: object = field(compare=False)  # arrays have no plain equality
    output_kernel: object = field(compare=False)
    candidates: str
    tol: float
    max_iter: int
    cache_size: float
    dense_input: bool = False  # whether fit was given an array, and so a kernel function expects one
    wants_scaled_columns = False  # a kernel's settings speak of the user's own units

    def fit(self, task: Task, labels: Labels, threads: int) -> MMR:
        """Choose any automatic settings, train the model, and warn if the solver did not converge."""
        choices, solver, seed = self._settings(), self._solver(), seed_of(self.random_state)
        kernel = self._kernel(task)
        members, outputs = distinct_outputs(task.Y, labels.exclusive)
        space = self._output_space(labels, members)
        sample = Sample(
            KernelInputs(task.X, kernel.anchors(task.X), kernel),
            outputs,
            np.maximum(task.weights, 1e-30, dtype=float),
        )
        if AUTO in choices.values():
            choices = choose_settings(sample, space, choices, solver, row_keys(task.X), seed, threads)
        [model] = run_jobs(
            lambda chosen: with_margin_scale(train(sample, space, chosen, solver, seed), sample.inputs),
            [final_choices(choices, space, outputs)],
            1,
            title="Training",
        )
        if model.gap > solver.tolerance:
            warn_unconverged(
                f"The solver stopped at max_iter={model.sweeps} with a gap of {model.gap:.2g}, above "
                f"tol={self.tol}. Raise max_iter, lower C, or scale X."
            )
        return model

    def answers_without_rows(self, labels: Labels) -> Sequence[str]:
        """Return the categories that `candidates` allows as answers, even if no row has them."""
        if self.candidates not in ("leaves", "nodes") or not labels.exclusive:
            return ()
        return labels.hierarchy.leaves if self.candidates == "leaves" else labels.hierarchy.ids

    def for_folds(self, scorer: Scorer) -> MMRLearner:
        """Return the learner with the settings that it chose for `scorer` fixed."""
        return replace(self, **cast(MMR, scorer).choices)

    @property
    def needs_every_row(self) -> bool:
        return self.kernel == "precomputed"  # each row is a column too

    def _settings(self) -> Settings:
        """Check C and the settings of the label vectors, and return them."""
        for name in ("center", "normalize"):
            if not isinstance(getattr(self, name), np.bool_):
                check_choice(name, getattr(self, name), [True, False, AUTO])
        settings: Settings = {
            "C": AUTO if self.C == AUTO else check_number("C", self.C, above=0),
            "r": AUTO if self.r == AUTO else check_number("r", self.r),
            "q": AUTO if self.q == AUTO else check_number("q", self.q, least=0),
            "s": AUTO if self.s == AUTO else check_number("s", self.s, above=0),
        }
        if self.q != AUTO and float(self.q) > 1:
            raise InputError(f"q must be a number from 0 to 1, not {self.q!r}.")
        return settings | {"center": self.center, "normalize": self.normalize}

    def _solver(self) -> Solver:
        """Check the solver's settings, and return them."""
        check_choice("bias", self.bias, BIASES)
        return Solver(
            self.bias,
            check_number("tol", self.tol, above=0),
            check_whole("max_iter", self.max_iter, 1),
            1e6 * check_number("cache_size", self.cache_size, above=0),
        )

    def _kernel(self, task: Task) -> Kernel:
        """Check the kernel's settings and build it. With gamma="scale", the spread of the rows sets gamma."""
        if callable(self.kernel):
            return Kernel(self.kernel, dense_input=self.dense_input)
        check_choice("kernel", self.kernel, KERNELS)
        degree, coef0 = check_whole("degree", self.degree, 1, 100), check_number("coef0", self.coef0, least=0)
        if self.kernel == "precomputed":
            check_kernel_matrix(task.X)
        if self.gamma != "scale":
            return Kernel(self.kernel, check_number("gamma", self.gamma, above=0), degree, coef0)
        if self.kernel not in ("poly", "rbf"):
            return Kernel(self.kernel)
        scaling = Scaling.of(task.X)
        offset = float(np.square(scaling.center).sum()) if self.kernel == "poly" else 0
        return Kernel(self.kernel, 1 / (scaling.row_length**2 + offset), degree, coef0)

    def _output_space(self, labels: Labels, members: sparse.csr_array) -> OutputSpace:
        """Describe the outputs, by the user's label vectors or else by their paths in the taxonomy."""
        candidates = self._candidates(labels)
        vectors = given_vectors(self.label_vectors, self.output_kernel, labels)
        if vectors is not None:
            return OutputSpace(
                members, labels.exclusive, candidates, None, LabelVectors.of(members @ vectors)
            )
        paths = label_paths(labels.hierarchy, labels.ids)
        paths = paths if labels.exclusive else set_paths(members, paths)
        return OutputSpace(members, labels.exclusive, candidates, paths, None)

    def _candidates(self, labels: Labels) -> np.ndarray | None:
        """Return the numbers of the labels that may be answers, or None for the outputs seen in training."""
        check_choice("candidates", self.candidates, CANDIDATES)
        if self.candidates == "seen":
            return None
        if not labels.exclusive:
            raise InputError('With several labels a row, the answers are label sets. Use candidates="seen".')
        children = labels.hierarchy.children
        return np.flatnonzero([self.candidates == "nodes" or not children(label) for label in labels.ids])


def given_vectors(label_vectors: Any, output_kernel: Any, labels: Labels) -> np.ndarray | None:
    """Return a vector for each label from the user's `label_vectors` or `output_kernel`, if given."""
    if output_kernel is None:
        return None if label_vectors is None else _label_vectors(label_vectors, labels)
    if label_vectors is not None:
        raise InputError("Give label_vectors or output_kernel, not both.")
    if callable(output_kernel):
        output_kernel = [[output_kernel(a, b) for b in labels.values] for a in labels.values]
    matrix = _checked_array("output_kernel", output_kernel)
    if matrix.shape != (len(labels), len(labels)):
        raise InputError(
            f"output_kernel needs a row and a column for each of {len(labels):,} labels, in the order of "
            f"classes_, not the shape {matrix.shape}."
        )
    with threadpool_limits(1):  # LAPACK's rounding depends on its threads
        return vectors_with_kernel(matrix)


def _label_vectors(given: Any, labels: Labels) -> np.ndarray:
    """Check the user's `label_vectors`, a matrix or a dict, and return them in the order of the labels."""
    if isinstance(given, Mapping):
        by_id = {as_id(label): vector for label, vector in given.items()}
        if missing := [label for label in labels.ids if label not in by_id]:
            raise InputError(f"label_vectors lacks {listing(missing)}. Give every label a vector.")
        given = [by_id[label] for label in labels.ids]
    matrix = _checked_array("label_vectors", given)
    if matrix.ndim != 2 or len(matrix) != len(labels):
        raise InputError(
            f"label_vectors needs a row for each of {len(labels):,} labels, in the order of classes_, not "
            f"the shape {matrix.shape}. A dict from label to vector needs no order."
        )
    return matrix


def _checked_array(name: str, given: Any) -> np.ndarray:
    """Convert the user's parameter `name` to an array. Refuse it unless it has finite numbers, not all 0."""
    try:
        matrix = dense_copy(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, in rows of one length ({error}).") from error
    if not (np.isfinite(matrix).all() and matrix.any()):
        raise InputError(f"{name} must hold finite numbers that are not all 0.")
    return matrix


def check_kernel_matrix(X: Rows) -> None:
    """Raise InputError unless a precomputed kernel matrix is square and symmetric."""
    if X.n_rows != X.width:
        raise InputError(
            f'With kernel="precomputed", X must be the square kernel matrix of the training rows, '
            f"not of shape {(X.n_rows, X.width)}."
        )
    # A symmetric matrix does to any vector what its transpose does, and testing that copies no matrix.
    probe = np.random.default_rng(0).random(X.width, np.float32)
    left, right = probe @ X.matrix, X.matrix @ probe
    noise = 1e-3 * np.abs(left).max() + 1e-4 * np.abs(X.values).max(initial=0)
    if np.abs(left - right).max() > noise:
        raise InputError(
            'With kernel="precomputed", X must be symmetric. Give its rows and columns one order.'
        )
