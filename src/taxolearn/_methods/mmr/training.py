"""Training in three phases, and choosing C and the embedding by validation at a capped cost."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from taxolearn._data.folds import grouped_folds
from taxolearn._methods.mmr.dual import DualProblem, KernelDual, KernelInputs, LinearDual
from taxolearn._methods.mmr.embedding import LabelVectors, least_correlated_r, path_embedding
from taxolearn._methods.mmr.products import SparseMatrix
from taxolearn._methods.mmr.scorer import MMR, Choices, Inversion, KernelMMR, LinearMMR
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.workers import run_jobs, stop_flag

BIASES = (None, "regularized", "free")

AUTO = "auto"

Settings = dict[str, float | str]  # the keys of `Choices`, each with a value or AUTO

_FOLDS = 5
_ENOUGH_HELD_OUT = 3000  # rows. No further fold is used once so many are scored
_MOST_ENTRIES = 2_000_000  # non-zeros in the rows that take part
_MOST_KERNEL_ROWS = 3000


@dataclass(frozen=True)
class Solver:
    """The settings of the dual solver."""

    bias: str | None
    tolerance: float
    max_sweeps: int
    cache_bytes: float


@dataclass(frozen=True, eq=False)
class Solution:
    """The W and b that the solver found, its relative duality gap, and its number of passes over the rows."""

    weights: sparse.csr_array  # features, or for a kernel training rows, by the coordinates of `write`
    biases: np.ndarray  # <psi(y), b> for each output
    gap: float
    sweeps: int


def optimise(problem: DualProblem, solver: Solver) -> Solution:
    """Solve the dual problem by sweeps, until the gap is within the tolerance or the sweeps run out.

    A regularised bias adds 1 to the input kernel. A free one needs sum_i alpha_i psi(y_i) = 0. One-variable
    steps cannot keep that equality, so it goes into an augmented Lagrangian, whose penalty is again a
    constant in the kernel and whose multiplier is b. Only each <psi(y), b> is kept, which makes the paper's
    explicit form of the constraint and its kernel form one computation.
    """
    vectors, outputs, free = problem.vectors, problem.outputs, solver.bias == "free"
    bias_square = 0.0
    if free:
        _refuse_degenerate(vectors, np.unique(outputs))
        bias_square = problem.inputs.typical_square
    elif solver.bias is not None:
        bias_square = 1.0
    dual = (
        LinearDual(problem, bias_square)
        if problem.inputs.kernel.kind == "linear"
        else KernelDual(problem, bias_square, solver.cache_bytes)
    )
    multipliers, sweeps = np.zeros(len(vectors.shares)), 0
    violation = 1.0 if free else 0.0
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
    """Raise InputError if a free bias b alone has <psi(y), b> >= 1 for every output, so that W would be 0."""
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
    """The outputs, which are labels or sets of labels, and what their vectors are made from."""

    members: sparse.csr_array  # outputs by labels
    exclusive: bool
    candidates: np.ndarray | None  # None is the outputs of the training rows
    paths: sparse.csr_array | None  # for the path embedding
    given: LabelVectors | None  # or else the user's own


@dataclass(frozen=True, eq=False)
class Sample:
    """Training rows, with the number of each one's output, and their weights."""

    inputs: KernelInputs
    outputs: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> Sample:
        """Return the sample of these rows alone."""
        return Sample(self.inputs.take(rows), self.outputs[rows], self.weights[rows])


def final_choices(settings: Settings, space: OutputSpace, outputs: np.ndarray) -> Choices:
    """Return the final choices from settings in which only r may still be AUTO.

    Centring removes any shift, so it leaves r nothing to do.
    """
    C, q, s = (float(settings[name]) for name in ("C", "q", "s"))
    center, normalize = bool(settings["center"]), bool(settings["normalize"])
    if settings["r"] != AUTO:
        r = float(settings["r"])
    elif center or space.paths is None:
        r = 0.0
    else:
        r = least_correlated_r(space.paths[np.unique(outputs)], q, s)
    return Choices(C=C, r=r, q=q, s=s, center=center, normalize=normalize)


def train(sample: Sample, space: OutputSpace, choices: Choices, solver: Solver, seed: int) -> MMR:
    """Fit a maximum margin regression: embed the outputs, solve the dual, and set up the inversion."""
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
    """Return the model with the unit of its margins measured on a sample of the training rows."""
    scores = np.concatenate(list(model.scores(inputs.sample(64).X)))
    return replace(model, inversion=model.inversion.scaled_to(scores))


def choose_settings(
    sample: Sample,
    space: OutputSpace,
    asked: Settings,
    solver: Solver,
    groups: np.ndarray,
    seed: int,
    threads: int,
) -> Settings:
    """Choose the settings that are AUTO, one at a time, by the weight of held-out rows that come out right.

    Rows of one group are equal, and stay on one side of a fold.
    """
    automatic = {name for name, value in asked.items() if value == AUTO}
    scale = sample.inputs.typical_square * sample.weights.mean()
    costs: list[Settings] = [{"C": float(f"{C / scale:.3g}")} for C in (1, 0.3, 0.1, 3, 10)]
    decays: list[Settings] = [] if space.paths is None else [{"q": q} for q in (0.0, 0.1, 0.25, 0.5, 0.75)]
    centers = [True] if solver.bias == "free" else [True, False]
    forms: list[Settings] = [
        {"center": center, "normalize": normalize} for center in centers for normalize in (True, False)
    ]
    start: Settings = {**costs[0], "r": AUTO, "q": 0.0, "s": 1.0, "center": True, "normalize": True}
    best = asked | {name: start[name] for name in automatic}
    folds = _validation_folds(sample, groups, seed)
    rough = replace(solver, tolerance=max(solver.tolerance, 0.02), max_sweeps=min(solver.max_sweeps, 100))
    scores: dict[str, float] = {}

    def held_out_score(settings: Settings) -> float:
        choices, right = final_choices(settings, space, sample.outputs), 0.0
        for training, held_out in folds:
            found = train(training, space, choices, rough, seed).best_outputs(held_out.inputs.X)
            right += held_out.weights[found == held_out.outputs].sum()
        return right

    for stage in (costs, decays, forms, costs):
        changes = [{name: change[name] for name in change if name in automatic} for change in stage]
        trials = {str(trial): trial for trial in (best, *(best | change for change in changes))}
        if len(trials) > 1:
            untried = [key for key in trials if key not in scores]
            found = run_jobs(
                held_out_score, [trials[key] for key in untried], threads, title="Choosing settings"
            )
            scores.update(zip(untried, found, strict=True))
            best = trials[max(trials, key=scores.__getitem__)]
    return best


def _validation_folds(sample: Sample, groups: np.ndarray, seed: int) -> list[tuple[Sample, Sample]]:
    """Make the pairs of training and held-out rows for choosing settings, from a part of the rows if many."""
    X, linear = sample.inputs.X, sample.inputs.kernel.kind == "linear"
    share = min(1.0, _MOST_ENTRIES / max(len(X.values), 1) if linear else _MOST_KERNEL_ROWS / X.n_rows)
    size = min(share / _FOLDS, _ENOUGH_HELD_OUT / X.n_rows)
    n_folds = min(_FOLDS, int(np.ceil(_ENOUGH_HELD_OUT / (size * X.n_rows) - 1e-9)))
    folds = grouped_folds(groups, seed, n_folds, size, share)
    return [(sample.take(training), sample.take(held_out)) for training, held_out in folds]
