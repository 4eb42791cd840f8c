"""Fitting trees to a budget: a shape whose greedy descent fits it, and a search that spends the rest.

Training rows are easier than new ones, so costs are measured on rows that a trial model has not seen.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from taxolearn._builders.engine import PATIENCE
from taxolearn._builders.shapes import Shaper, distinct_trees
from taxolearn._core.errors import InputError
from taxolearn._core.rows import Rows
from taxolearn._search.forest import Forest
from taxolearn._structure.label_tree import LabelTree, Task

Fit = Callable[[Task, Sequence[LabelTree]], Forest]

_SHAPES_TRIED = 3  # before the cheapest
# From the most thorough search to greedy descent. Slack goes first: it gives up the least promising
# nodes of every row, while patience gives up on the hard rows, which gain most from a second look.
_SEARCHES: list[dict[str, Any]] = [
    *({"slack": float(slack)} for slack in [0, *np.geomspace(0.01, 20, 200).round(4)]),
    *({"slack": 20.0, "patience": patience} for patience in range(PATIENCE, -1, -20)),
]


class Budget(NamedTuple):
    ratio: float
    descent_share: float  # of the budget, for the first descent. The rest pays for going back
    strict: bool  # whether a ratio that cannot be met is an error, or gets the cheapest model


def fit_within(
    budget: Budget, task: Task, shapers: Sequence[Shaper], fit: Fit, split: Iterable[np.ndarray]
) -> Forest:
    """`split` holds the rows that trial models learn from, and the rows that they are measured on."""
    training, held_out = (task.take(rows) for rows in split)
    allowance = budget.ratio * task.n_labels
    descent = allowance * (1 if budget.ratio >= 1 else budget.descent_share)
    trees: list[LabelTree] = []
    least = math.inf
    for attempt in range(_SHAPES_TRIED + 1):
        if (shaped := distinct_trees(shapers, descent if attempt < _SHAPES_TRIED else 0)) != trees:
            trial = fit(training, trees := shaped)
            least = _cost(trial, _SEARCHES[-1], held_out.X)
        if least <= allowance:
            break
        descent *= 0.98 * allowance / least
    if least > allowance and budget.strict:
        raise InputError(
            f"A budget of {budget.ratio:g} cannot be met: it allows {allowance:.3g} classifiers a row, "
            f"and this tree needs {least:.3g} for {task.n_labels:,} labels. "
            f"The least budget that can be met is {_rounded_up(least / task.n_labels):g}."
        )
    first = bisect_left(_SEARCHES, True, key=lambda search: _cost(trial, search, held_out.X) <= allowance)
    return replace(fit(task, trees), **_SEARCHES[min(first, len(_SEARCHES) - 1)])


def _cost(forest: Forest, search: dict[str, Any], X: Rows) -> float:
    """The mean cost of a row, plus its standard error."""
    costs = replace(forest, **search).costs(X)
    return float(costs.mean() + costs.std() / math.sqrt(len(costs)))


def _rounded_up(ratio: float) -> float:
    """The next number of three digits."""
    digits = 2 - math.floor(math.log10(ratio))
    return 1.0 if ratio == 1 else round((math.floor(ratio * 10**digits + 1e-6) + 1) / 10**digits, digits)
