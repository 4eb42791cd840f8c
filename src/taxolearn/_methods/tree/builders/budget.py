"""Fitting trees to a budget: a shape whose greedy descent fits it, a way to train it, and a search.

Training rows are easier than new ones, so costs are measured on rows that a trial model has not seen.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows
from taxolearn._data.folds import calibration_folds
from taxolearn._data.keys import row_keys
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.builders.confusions import Guesses
from taxolearn._methods.tree.builders.engine import PATIENCE, Engine, weighted_hits
from taxolearn._methods.tree.builders.shapes import Design, distinct_trees
from taxolearn._methods.tree.label_tree import INNER, LabelTree
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._runtime.errors import InputError

_LEVEL_GUESSES = 10  # a row is a hard negative on the way to this many of its best labels
_PAIR_GUESSES = 3  # fewer, since every level of a binary subtree meets them

_DESCENT_SHARE = 0.75  # of the budget, for the first descent. The rest pays for going back
_SHAPES_TRIED = 3  # before the cheapest
_TOLERANCE = 1.1  # new rows may cost this many times the budget


class Treatment(NamedTuple):
    """A way to train a tree: with which hard negatives, and with which lifts of its inner nodes' margins."""

    hard_negatives: sparse.csr_array | None = None  # rows by labels
    lifts: tuple[float, ...] = (0.0,)  # to try


Treat = Callable[[Sequence[LabelTree]], list[Treatment]]  # those worth trying for these trees


def plain_treatments(trees: Sequence[LabelTree]) -> list[Treatment]:
    """Offer only plain training, with no hard negatives and no lift, whatever the trees."""
    return [Treatment()]


def treatments_by_shape(
    guesses: Callable[[], Guesses], trees: Sequence[LabelTree], *, levels: bool
) -> list[Treatment]:
    """Return the ways of training that are worth trying for trees of this shape.

    Hard negatives let a binary subtree give a row back, but on short texts it gives back too many. A tree of
    even levels does well enough without, so it gets them only if `levels` asks.
    """
    if any(map(mostly_pairs, trees)):
        return [Treatment(guesses().best(_PAIR_GUESSES), (1.2,)), Treatment(None, (0.6, 0.0))]
    return [Treatment(guesses().best(_LEVEL_GUESSES), (0.5,))] if levels else plain_treatments(trees)


def mostly_pairs(tree: LabelTree) -> bool:
    """Tell whether most inner nodes below the root have two children, as in an HCST, even if edited."""
    counts = tree.child_counts[1:]
    return bool(2 * np.count_nonzero(counts == 2) > np.count_nonzero(counts))


def lifted(forest: Forest, lift: float) -> Forest:
    """Return the forest with `lift` added to the margins of its inner nodes.

    Every margin below 1 lowers a path's score, which favours shallow labels. After a lift of 1, an inner node
    costs nothing once it says yes, and the leaves decide.
    """
    inner = np.concatenate([tree.labels[1:] == INNER for tree in forest.trees])
    blocks = replace(forest.blocks, biases=forest.blocks.biases + np.float32(lift) * inner)
    return replace(forest, blocks=blocks)


class Search(NamedTuple):
    """Settings that limit how far the search of a forest goes."""

    slack: float = 0.0
    patience: int = PATIENCE

    def of(self, forest: Forest) -> Forest:
        """Return the forest, set to search like this."""
        return forest.searching(self.slack, self.patience)


# Two ways to search less, each from the most thorough setting down. Slack gives up the least promising nodes
# of every row, and is usually better. Patience gives up on the hard rows, and reaches greedy descent.
_BY_SLACK = [Search(slack=step / 50) for step in range(200)]
_BY_PATIENCE = [Search(patience=patience) for patience in range(PATIENCE, -1, -1)]
_GREEDY = _BY_PATIENCE[-1]


class Budget(NamedTuple):
    """A limit on the classifiers that a row meets on average, as a `ratio` to the number of labels."""

    ratio: float
    greedy: bool  # whether the search never goes back
    strict: bool  # whether a ratio that cannot be met is an error, or gets the cheapest model


class _Trial(NamedTuple):
    """One way to build the model, and how it did on the held-out rows."""

    trees: Sequence[LabelTree]
    treatment: Treatment
    lift: float
    search: Search
    excess: float  # of its cost over the allowance
    merit: float


@dataclass(frozen=True, eq=False)
class TreeSelection:
    """Chooses among tree shapes, ways of training and searches, by trial models measured on held-out rows."""

    task: Task
    engine: Engine
    treat: Treat
    budget: Budget | None

    def winner(self, designs: Sequence[Design]) -> Forest:
        """Find the most accurate forest that keeps to the budget, and train it on all rows."""
        if self.budget is None:
            shapes = [distinct_trees(design, None) for design in designs]
            if len(shapes) == 1 and len(self.treat(shapes[0])) == 1:
                return self.engine.fit(self.task, shapes[0])
            trials = [trial for trees in shapes for trial in self._trials(trees, math.inf)]
        else:
            trials = [trial for design in designs for trial in self._trials_within(self.budget, design)]
        best = min(trials, key=lambda trial: (trial.excess, -trial.merit))
        if best.excess and self.budget and self.budget.strict:
            raise _budget_error(self.budget.ratio, best.excess, self.task.n_labels)
        forest = lifted(self.engine.fit(self.task, best.trees, best.treatment.hard_negatives), best.lift)
        return replace(forest, slack=best.search.slack, patience=best.search.patience)

    def _trials_within(self, budget: Budget, design: Design) -> Iterator[_Trial]:
        """Yield the trials of ever cheaper shapes of a design, until greedy descent keeps to the budget."""
        allowance = budget.ratio * self.task.n_labels
        descent = allowance * (1 if budget.greedy or budget.ratio >= 1 else _DESCENT_SHARE)
        trees: list[LabelTree] = []
        excess = math.inf
        for attempt in range(_SHAPES_TRIED + 1):
            shaped = distinct_trees(design, descent if attempt < _SHAPES_TRIED else 0)
            if shaped != trees:
                trees = shaped
                trials = list(self._trials(trees, allowance))
                yield from trials
                excess = min(trial.excess for trial in trials)
            if not excess:
                return
            descent *= 0.98 * allowance / (allowance + excess)

    def _trials(self, trees: Sequence[LabelTree], allowance: float) -> Iterator[_Trial]:
        """Yield a measured trial of these trees for each way of training, lift and affordable search."""
        rows, training, held_out = self._split
        for treatment in self.treat(trees):
            negatives = None if treatment.hard_negatives is None else treatment.hard_negatives[rows]
            fitted = self.engine.fit(training, trees, negatives)
            for lift in treatment.lifts:
                forest = lifted(fitted, lift)
                excess = max(_cost(_GREEDY.of(forest), held_out.X) - allowance, 0)
                searches = [_GREEDY] if excess else _affordable_searches(forest, held_out.X, allowance)
                for search in searches:
                    merit = accuracy_merit(weighted_hits(search.of(forest), held_out), held_out)
                    yield _Trial(trees, treatment, lift, search, excess, merit)

    @cached_property
    def _split(self) -> tuple[np.ndarray, Task, Task]:
        """The numbers of the trials' training rows, those rows, and the held-out rows."""
        every_row = np.arange(self.task.X.n_rows)
        folds = calibration_folds(row_keys(self.task.X), self.engine.seed)
        training, held_out = next(folds, (every_row, every_row))
        return training, self.task.take(training), self.task.take(held_out)


def accuracy_merit(right: np.ndarray, held_out: Task) -> float:
    """Score a model by its accuracy, plus half the mean of its accuracy on each label.

    Trees that tie on rows can be far apart on rare labels.
    """
    totals = held_out.weights.astype(np.float64) @ held_out.Y
    rarity = held_out.Y @ np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    return float(right.sum() / held_out.weights.sum() + right @ rarity / max(np.count_nonzero(totals), 1) / 2)


def _affordable_searches(forest: Forest, X: Rows, allowance: float) -> list[Search]:
    """Return the most thorough searches, by slack and by patience, whose cost on X keeps to the allowance."""

    def affordable(search: Search) -> bool:
        return _cost(search.of(forest), X) <= allowance

    if affordable(Search()):
        return [Search()]
    firsts = [(steps, bisect_left(steps, True, key=affordable)) for steps in (_BY_SLACK, _BY_PATIENCE)]
    return [steps[at] for steps, at in firsts if at < len(steps)] or [_GREEDY]


def _cost(forest: Forest, X: Rows) -> float:
    """Return the mean number of classifiers that a row meets, or more if X is too small to be sure of it."""
    costs = forest.costs(X)
    return float(max(costs.mean(), (costs.mean() + 2.5 * costs.std() / math.sqrt(len(costs))) / _TOLERANCE))


def _budget_error(ratio: float, excess: float, n_labels: int) -> InputError:
    """Make the error for a budget that cannot be met, which names the least that can."""
    least = ratio * n_labels + excess
    return InputError(
        f"A budget of {ratio:g} cannot be met: it allows {ratio * n_labels:.3g} classifiers a row, "
        f"and this tree needs {least:.3g} for {n_labels:,} labels. "
        f"The least budget that can be met is {_rounded_up(round(least, 9) / n_labels):g}."
    )


def _rounded_up(ratio: float) -> float:
    """Round a ratio up to the next number of three significant digits."""
    digits = 2 - math.floor(math.log10(ratio))
    return 1.0 if ratio == 1 else round((math.floor(ratio * 10**digits + 1e-6) + 1) / 10**digits, digits)
