"""Searching the few settings that matter, within a time."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from taxolearn._arrays.ranked import entries
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import random_positions
from taxolearn._methods.learner import Learner
from taxolearn._methods.tree.learner import TreeLearner
from taxolearn._model.predictions import Request
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.parameters import seed_of
from taxolearn._runtime.progress import progress
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.train import Training, design_for

_PILOT_ROWS = 1000
_MOST_HELD_OUT = 20_000
_LEAST_TRIALS = 8  # large data is sampled until about this many fit

_INNER = "estimator__"  # starts the name of a parameter of the inner estimator

Choice = dict[str, object]  # some parameters, with values to try
TryChoice = Callable[[Choice, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Tuning:
    """What `TextClassifier.tune` found. Print it, or read its attributes.

    Attributes
    ----------
    settings : dict
        The parameters that were changed, with their new values.
    trials : int
        The number of settings that were tried.
    rows : int
        The number of held-out rows that were measured. They played no part in the choice.
    accuracy_before, accuracy_after : float
        The accuracy on those rows, with the old and with the new settings.
    """

    settings: Choice
    trials: int
    rows: int
    accuracy_before: float
    accuracy_after: float

    def __str__(self) -> str:
        chosen = "the settings as they were"
        if self.settings:
            chosen = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return (
            f"Tried {self.trials} settings and chose {chosen}. Accuracy on {self.rows:,} held-out rows: "
            f"{self.accuracy_before:.1%} before, {self.accuracy_after:.1%} after "
            f"({100 * (self.accuracy_after - self.accuracy_before):+.1f} points)."
        )


def tune(plan: Plan, corpus: Corpus, seconds: float, threads: int) -> tuple[Tuning, Learner]:
    """Search for better settings for about `seconds`. Return what was found, and the learner it began with.

    The settings have the names of a TextClassifier's parameters.
    """
    start = Training.of_folds(plan, corpus, threads)
    corpus = start.corpus

    def trial(settings: Choice, training: np.ndarray, testing: np.ndarray) -> np.ndarray:
        """Train with these settings on the training rows, and mark the test rows that come out right."""
        inner = {
            name.removeprefix(_INNER): value for name, value in settings.items() if name.startswith(_INNER)
        }
        outer = {name: value for name, value in settings.items() if not name.startswith(_INNER)}
        design = replace(start.design, recipes=design_for(plan.with_parameters(**outer), corpus)[0].recipes)
        learner = replace(start.learner, **inner)  # type: ignore[arg-type]
        model = replace(start, design=design, learner=learner).fold_model(training)
        found = model.infer(corpus.batch.take(testing), Request(), threads)
        return entries(corpus.Y[testing], found.ranking.numbers)[:, 0]

    keys, seed = corpus.keys[: corpus.n_own], seed_of(plan.random_state)
    return search(trial, _changes_to_try(start), keys, seconds, seed), start.learner


def _changes_to_try(start: Training) -> list[Choice]:
    """List the changes of settings that are worth trying, the likeliest to pay first."""
    choices: list[Choice] = []
    if isinstance(trees := start.learner, TreeLearner):
        C = 1.0 if trees.C == "auto" else float(trees.C)
        choices += [{f"{_INNER}C": C * factor} for factor in (1 / 3, 3)]
    if recipe := next(iter(start.design.recipes.values()), None):
        choices += [{"char_ngrams": (3, 4)}, {"char_ngrams": (5, 5)}, {"word_pairs": not recipe.pairs}]
    if isinstance(trees, TreeLearner):
        if trees.budget is None:
            choices.append({f"{_INNER}n_trees": min(2 * trees.n_trees, 100)})
        choices += [{f"{_INNER}C": C * factor} for factor in (1 / 10, 10)]
    return choices


def search(trial: TryChoice, choices: list[Choice], keys: np.ndarray, seconds: float, seed: int) -> Tuning:
    """Try each change in turn on top of those kept, and keep it if it wins by more than its standard error.

    `trial(settings, training_rows, test_rows)` marks the test rows that come out right.
    """
    deadline = time.monotonic() + seconds
    place = random_positions(keys, seed)
    order = np.argsort(place, kind="stable")
    held_out_share = min(0.3, _MOST_HELD_OUT / max(len(keys), 1))
    held_out, training = np.split(order, [np.searchsorted(place[order], held_out_share)])
    if min(len(held_out), len(training)) < 10:
        raise InputError(
            f"Tuning needs about 50 distinct rows or more, but there are {len(np.unique(keys))}."
        )
    choosing = np.arange(len(held_out)) < len(held_out) // 2  # the other half reports the gain

    with progress("Tuning", len(choices) + 1) as advance:
        size, took, before = _affordable_sample(trial, training, held_out, deadline)
        settings: Choice = {}
        best, trials = before, 1
        for choice in _while_time_lasts(choices, deadline, took):
            right = trial(settings | choice, np.sort(training[:size]), held_out)
            gains = right[choosing].astype(int) - best[choosing]
            if gains.sum() > np.sqrt(np.abs(gains).sum()):
                settings, best = settings | choice, right
            trials += 1
            advance(1)
    return Tuning(settings, trials, int((~choosing).sum()), before[~choosing].mean(), best[~choosing].mean())


def _affordable_sample(
    trial: TryChoice, training: np.ndarray, held_out: np.ndarray, deadline: float
) -> tuple[int, float, np.ndarray]:
    """Find how many training rows leave time for several trials, by trying ever larger samples.

    Returns that number, the seconds that its trial took, and which held-out rows it got right.
    """
    size = _PILOT_ROWS
    while True:
        started = time.monotonic()
        right = trial({}, np.sort(training[:size]), held_out)
        took = time.monotonic() - started
        growth = min(len(training) / size, 8, (deadline - time.monotonic()) / (_LEAST_TRIALS * took))
        if size >= len(training) or (growth < 1.5 and growth * size < len(training)):
            return size, took, right
        size = int(np.ceil(size * growth))


def _while_time_lasts(choices: list[Choice], deadline: float, took: float) -> Iterator[Choice]:
    """Yield the choices while one more trial would end in time. The last trial `took` so many seconds."""
    for choice in choices:
        started = time.monotonic()
        if started + 1.5 * took > deadline:
            return
        yield choice
        took = max(took, time.monotonic() - started)
