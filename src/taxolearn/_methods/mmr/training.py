"""Training in three phases, and choosing C and the embedding by validation at a capped cost."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from taxolearn._data.folds import grouped_folds
from taxolearn._methods.mmr.dual import DualProblem, KernelDual, KernelInputs, LinearDual
from taxolearn._methods.mmr.embedding import LabelVectors, least_correlated_r, path_embedding
from taxolearn._methods.mmr.products import SparseMatrix
from taxolearn._methods.mmr.scorer import MMR, Inversion, KernelMMR, LinearMMR
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.workers import run_jobs, stop_flag

BIASES = (None, "regularized", "free")

AUTO = "auto"

Choices = dict[str, Any]  # C, r, q, s, center and normalize

_FOLDS = 5
_ENOUGH_HELD_OUT = 3000  # rows. No further fold is used once so many are scored
_MOST_ENTRIES = 2_000_000  # non-zeros in the rows that take part
_MOST_KERNEL_ROWS = 3000


@dataclass(frozen=True)
class Solver:
    bias: str | None
    tolerance: float
    max_sweeps: int
    cache_bytes: float


@dataclass(frozen=True, eq=False)
class Solution:
    weights: sparse.csr_array  # features, or for a kernel training rows, by the coordinates of `write`
    biases: np.ndarray  # <psi(y), b> for each output
    gap: float
    sweeps: int


def optimise(problem: DualProblem, solver: Solver) -> Solution:
    """A regularised bias adds 1 to the input kernel. A free one needs sum_i alpha_i psi(y_i) = 0.

    One-variable steps cannot keep that equality, so it goes into an augmented Lagrangian, whose penalty is
    again a constant in the kernel and whose multiplier is b. Only each <psi(y), b> is kept, which makes the
    paper's explicit form of the constraint and its kernel form one computation.
    """
    vectors, outputs, free = problem.vectors, problem.outputs, solver.bias == "free"
    if free:
        _refuse_degenerate(vectors, np.unique(outputs))
    bias_square = problem.inputs.typical_square if free else float(solver.bias is not None)
    dual = (
        LinearDual(problem, bias_square)
        if problem.inputs.kernel.kind == "linear"
        else KernelDual(problem, bias_square, solver.cache_bytes)
    )
    multipliers, sweeps = np.zeros(len(vectors.shares)), 0
    violation = float(free)
    while True:
        # Far from the equality, it is a waste to solve for the present multipliers exactly.
        tolerance = max(solver.tolerance, 0.1 * min(violation, 1))
        gap = dual.sweep(1 - multipliers[outputs], tolerance)
        sweeps += 1
        moves = bias_square * vectors.products(np.bincount(outputs, dual.alphas, len(multipliers)))
        violation = float(np.abs(moves[outputs]).max()) if free else 0.0
        if max(gap, violation) <= solver.tolerance or sweeps == solver.max_sweeps or stop_flag()[0]:
            return Solution(dual.finish(), multipliers + moves, max(gap, violation), sweeps)
        if free and gap <= tolerance:
            multipliers += moves


def _refuse_degenerate(vectors: LabelVectors, seen: np.ndarray) -> None:
    """If some b has <psi(y), b> >= 1 for every output, then W = 0 is optimal."""
    from scipy.optimize import linprog  # slow to import, and predicting does not need it

    # The variables are b, and then <common, b>.
    length = np.sqrt(vectors.squares[seen].max()) or 1.0
    margins = sparse.hstack([vectors.own[seen], sparse.csr_array(vectors.shares[seen, None])]) / length
    link = sparse.csr_array(np.append(vectors.common, -1)[None])
    found = linprog(np.zeros(link.shape[1]), -margins, -np.ones(len(seen)), link, [0], bounds=(-1e4, 1e4))
    if found.success:
        raise InputError(
            'bias="free" is degenerate for these label vectors: a bias alone meets every margin, so W would '
            'be 0. Use center=True, or bias="regularized", or bias=None.'
        )


@dataclass(frozen=True, eq=False)
class OutputSpace:
    members: sparse.csr_array  # outputs by labels
    exclusive: bool
    candidates: np.ndarray | None  # None is the outputs of the training rows
    paths: sparse.csr_array | None  # for the path embedding
    given: LabelVectors | None  # or else the user's own


@dataclass(frozen=True, eq=False)
class Sample:
    """Training rows, in terms of outputs."""

    inputs: KernelInputs
    outputs: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> Sample:
        return Sample(self.inputs.take(rows), self.outputs[rows], self.weights[rows])


def with_r(choices: Choices, space: OutputSpace, outputs: np.ndarray) -> Choices:
    """Settle an automatic r. Centring removes any shift, so it leaves r nothing to do."""
    if choices["r"] != AUTO:
        return choices
    if choices["center"] or space.paths is None:
        return choices | {"r": 0.0}
    return choices | {"r": least_correlated_r(space.paths[np.unique(outputs)], choices["q"], choices["s"])}


def train(sample: Sample, space: OutputSpace, choices: Choices, solver: Solver, seed: int) -> MMR:
    inputs, outputs = sample.inputs, sample.outputs
    vectors = space.given or path_embedding(space.paths, choices["r"], choices["q"], choices["s"])
    if choices["center"]:
        vectors = vectors.centered(np.bincount(outputs, sample.weights, len(vectors.shares)))
    if choices["normalize"]:
        vectors = vectors.normalized()

    solution = optimise(DualProblem(inputs, vectors, outputs, choices["C"] * sample.weights, seed), solver)

    inversion = Inversion(
        SparseMatrix.of(vectors.factors[0]),
        solution.biases.astype(np.float32),
        SparseMatrix.of(space.members),
        np.unique(outputs) if space.candidates is None else space.candidates,
        space.exclusive,
    )
    rest = inversion, choices, solution.gap, solution.sweeps
    if inputs.kernel.kind == "linear":
        return LinearMMR(SparseMatrix.of(solution.weights), *rest)
    support = np.flatnonzero(np.diff(solution.weights.indptr))
    anchors = SparseMatrix(*inputs.anchors.take(support))
    return KernelMMR(SparseMatrix.of(solution.weights[support]), *rest, inputs.kernel, anchors)


def with_margin_scale(model: MMR, inputs: KernelInputs) -> MMR:
    scores = np.concatenate(list(model.scores(inputs.sample(64).X)))
    return replace(model, inversion=model.inversion.scaled_to(scores))


def choose(
    sample: Sample,
    space: OutputSpace,
    asked: Choices,
    solver: Solver,
    groups: np.ndarray,
    seed: int,
    threads: int,
) -> Choices:
    """Improve one parameter at a time, by the weight of the held-out rows whose output is exactly right.

    Rows of one group are equal, and stay on one side of a fold.
    """
    open_ = {name for name, value in asked.items() if value == AUTO}
    scale = sample.inputs.typical_square * sample.weights.mean()
    costs = [{"C": float(f"{C / scale:.3g}")} for C in (1, 0.3, 0.1, 3, 10)]
    decays = [{"q": q} for q in (0.0, 0.1, 0.25, 0.5, 0.75) if space.paths is not None]
    centers = [True] if solver.bias == "free" else [True, False]
    forms = [{"center": center, "normalize": normalize} for center in centers for normalize in (True, False)]
    start = {**costs[0], "r": AUTO, "q": 0.0, "s": 1.0, "center": True, "normalize": True}
    best = asked | {name: start[name] for name in open_}
    folds = _folds(sample, groups, seed)
    rough = replace(solver, tolerance=max(solver.tolerance, 0.02), max_sweeps=min(solver.max_sweeps, 100))
    merits: dict[str, float] = {}

    def merit(choices: Choices) -> float:
        choices, right = with_r(choices, space, sample.outputs), 0.0
        for training, held_out in folds:
            found = train(training, space, choices, rough, seed).best_outputs(held_out.inputs.X)
            right += held_out.weights[found == held_out.outputs].sum()
        return right

    for stage in (costs, decays, forms, costs):
        changes = [{name: change[name] for name in change if name in open_} for change in stage]
        trials = {str(trial): trial for trial in (best, *(best | change for change in changes))}
        if len(trials) > 1:
            fresh = [key for key in trials if key not in merits]
            found = run_jobs(merit, [trials[key] for key in fresh], threads, title="Choosing settings")
            merits.update(zip(fresh, found, strict=True))
            best = trials[max(trials, key=merits.__getitem__)]
    return best


def _folds(sample: Sample, groups: np.ndarray, seed: int) -> list[tuple[Sample, Sample]]:
    X, linear = sample.inputs.X, sample.inputs.kernel.kind == "linear"
    share = min(1.0, _MOST_ENTRIES / max(len(X.values), 1) if linear else _MOST_KERNEL_ROWS / X.n_rows)
    size = min(share / _FOLDS, _ENOUGH_HELD_OUT / X.n_rows)
    n_folds = min(_FOLDS, int(np.ceil(_ENOUGH_HELD_OUT / (size * X.n_rows) - 1e-9)))
    folds = grouped_folds(groups, seed, n_folds, size, share)
    return [(sample.take(training), sample.take(held_out)) for training, held_out in folds]
