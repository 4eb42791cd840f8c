"""The figures of an evaluation, their intervals, and how each is worded.

Copies of a text are right or wrong together, so they count as one cluster and not as further evidence.
"""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import betaincinv, ndtri

from taxolearn._arrays.ranked import entries
from taxolearn._workflows.evaluate.trial import TOP_KS, Trial
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.second_opinion import AdvisedAnswers, are_right
from taxolearn.metrics._rankings import Reliability, average_precision
from taxolearn.metrics._sets import Overlap, mean_f1

LEVEL = 0.95
_TAIL = (1 - LEVEL) / 2

Figures = dict[str, float | None]

# The figures that a promise covers, with the rows that each is about.
PROMISED = {
    "accepted_precision": "accepted rows",
    "new_accepted_precision": "accepted new texts",
    "known_accepted_precision": "accepted known texts",
    "backed_off_precision": "backed-off rows",
}
# Each figure's title and number format, in the order of printing.
WORDING = {
    "rows": ("Rows", ","),
    "left_out": ("Left out: label not in the taxonomy", ","),
    "unlabelled": ("Left out: no label", ","),
    "accuracy": ("Accuracy (the best label is true)", ".1%"),
    "accuracy_at_5": ("A true label is among the best 5", ".1%"),
    **{f"precision_at_{k}": (f"Precision at {k}", ".1%") for k in TOP_KS},
    "hierarchical_precision": ("Hierarchical precision", ".1%"),
    "hierarchical_recall": ("Hierarchical recall", ".1%"),
    "hierarchical_f1": ("Hierarchical F1", ".1%"),
    "macro_f1": ("Macro F1", ".1%"),
    "calibration_error": ("Calibration error", ".1%"),
    "micro_f1": ("Micro F1 of the label sets", ".1%"),
    "micro_average_precision": ("Micro average precision", ".1%"),
    "complexity_ratio": ("Work, as a share of a flat model's", ".1%"),
    "target_precision": ("Target precision", ".1%"),
    "accepted_share": ("Accepted", ".1%"),
    "accepted_precision": ("Precision of accepted rows", ".1%"),
    "backed_off_share": ("Backed off to a parent", ".1%"),
    "backed_off_precision": ("Precision of backed-off rows", ".1%"),
    "backed_off_labels": ("Labels under the median parent", ",.0f"),
    "review_share": ("Left for review", ".1%"),
    "known_share": ("Texts known from training", ".1%"),
    "known_accepted_precision": ("Precision of accepted known texts", ".1%"),
    "new_accepted_precision": ("Precision of accepted new texts", ".1%"),
    "mean_depth": ("Mean depth of the answers", ".2f"),
    "opinion_share": ("Rows with a second opinion", ".1%"),
    "advised_accuracy": ("With it: accuracy", ".1%"),
    "advised_accepted_share": ("With it: accepted", ".1%"),
    "advised_accepted_precision": ("With it: precision of accepted rows", ".1%"),
}


class Ratio(NamedTuple):
    """A figure that is the sum of the rows' parts over the sum of their wholes, such as a precision."""

    parts: np.ndarray
    wholes: np.ndarray
    keys: np.ndarray  # the same for the rows of a cluster

    def take(self, rows: np.ndarray) -> Ratio:
        """Return the same figure for only these rows."""
        return Ratio(*(column[rows] for column in self))

    @property
    def value(self) -> float | None:
        """The sum of the parts over the sum of the wholes, or None if the wholes are all 0."""
        return float(self.parts.sum() / self.wholes.sum()) if self.wholes.any() else None

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """The 95% confidence interval of the value.

        It is Clopper and Pearson's, for as many independent rows as would vary as much (Korn and Graubard).
        """
        if (share := self.value) is None:
            return None, None
        variance, size = _clustered_variance(self._residuals, self.keys), self._effective_size
        if variance > 1e-20:
            # With few errors or few hits the variance is unsure, so it can only shrink the size.
            sure = min(share, 1 - share) * size >= 30
            size = min(share * (1 - share) / variance, np.inf if sure else size)
        right, wrong = share * size, (1 - share) * size
        return (
            float(betaincinv(right, wrong + 1, _TAIL)) if right else 0.0,
            float(betaincinv(right + 1, wrong, 1 - _TAIL)) if wrong else 1.0,
        )

    @property
    def _residuals(self) -> np.ndarray:
        """How far each row moves the value away from what the rows give on average."""
        return (self.parts - self.parts.sum() / self.wholes.sum() * self.wholes) / self.wholes.sum()

    @property
    def _effective_size(self) -> float:
        """Kish's effective number of clusters."""
        return 1 / _clustered_variance(self.wholes / self.wholes.sum(), self.keys)


def difference(first: Ratio, second: Ratio) -> tuple[float, float, float] | None:
    """Return the second figure less the first, on the same rows, and the ends of its 95% interval.

    It is None if either has no value. One more row in each one's favour keeps the interval honest when few
    rows differ.
    """
    if (before := first.value) is None or (after := second.value) is None:
        return None
    variance = _clustered_variance(second._residuals - first._residuals, first.keys)
    margin = float(
        ndtri(1 - _TAIL) * np.sqrt(variance + first._effective_size**-2 + second._effective_size**-2)
    )
    return after - before, max(after - before - margin, -1), min(after - before + margin, 1)


def _clustered_variance(amounts: np.ndarray, keys: np.ndarray) -> float:
    """Add up the amounts of the rows that share a key, and return the sum of those totals' squares."""
    return float(np.square(np.bincount(np.unique(keys, return_inverse=True)[1], amounts)).sum())


def figure_rows(figures: Figures, trial: Trial) -> list[tuple[str, str, str]]:
    """Format the figures that apply to this trial as rows of a table: a title, a value and an interval."""
    irrelevant = [f"precision_at_{k}" for k in TOP_KS] if trial.labels.exclusive else []
    if not trial.attempts[0].has_budget:
        irrelevant.append("complexity_ratio")
    return [
        (title, format(figures[key], form), interval_text(figures, key))
        for key, (title, form) in WORDING.items()
        if figures.get(key) is not None and key not in irrelevant
    ]


def percent(share: float | None) -> str:
    """Format a share as a percentage, and None as a dash."""
    return "–" if share is None else f"{share:.1%}"


def interval_text(figures: Figures, key: str) -> str:
    """Format a figure's interval, such as "91.2 to 94.0%", or return "" if it has none."""
    low, high = figures.get(f"{key}_low"), figures.get(f"{key}_high")
    return "" if low is None or high is None else f"{100 * low:.1f} to {high:.1%}"


def row_ratios(trial: Trial, precision: float) -> dict[str, Ratio]:
    """Compute the figures that are sums over rows, by name, such as accuracy and the accepted share.

    Only these have intervals, groups and paired differences.
    """
    ones, truth = np.ones(len(trial)), trial.truth
    fractions: dict[str, tuple[np.ndarray, np.ndarray]] = {
        "accuracy": (trial.right, ones),
        "accuracy_at_5": (np.any(trial.hits[:, :5], axis=1), ones),
        "hierarchical_f1": (
            _row_counts(truth.nodes * trial.predicted_nodes),
            (_row_counts(truth.nodes) + _row_counts(trial.predicted_nodes)) / 2,
        ),
    }
    if not trial.labels.exclusive:
        fractions["micro_f1"] = _row_counts(trial.matched), (truth.sizes + _row_counts(trial.predicted)) / 2
    if trial.promises(precision):
        decisions = trial.decisions(precision)
        accepted, backed_off = decisions.accepted, decisions.backed_off
        fractions |= {
            "accepted_share": (accepted, ones),
            "accepted_precision": (accepted & trial.right, accepted),
            "backed_off_share": (backed_off, ones),
            "backed_off_precision": (entries(truth.nodes, decisions.parents[:, None])[:, 0], backed_off),
            "review_share": (~accepted & ~backed_off, ones),
        }
        if (known := trial.known).any():
            fractions |= {
                "known_share": (known, ones),
                "known_accepted_precision": (accepted & known & trial.right, accepted & known),
                "new_accepted_precision": (accepted & ~known & trial.right, accepted & ~known),
            }
    return {key: Ratio(parts, wholes, trial.rows.keys) for key, (parts, wholes) in fractions.items()}


def advised_figures(rows: Labelled, answers: AdvisedAnswers, *, decided: bool) -> Figures:
    """Compute the figures of the answers with a second opinion, to stand beside the model's own."""
    ones, right = np.ones(len(rows)), are_right(answers.labels, rows.id_lists)
    fractions: dict[str, tuple[np.ndarray, np.ndarray]] = {
        "opinion_share": (np.array([opinion is not None for opinion in answers.opinions]), ones),
        "advised_accuracy": (right, ones),
    }
    if decided:
        fractions["advised_accepted_share"] = answers.accepted, ones
        fractions["advised_accepted_precision"] = answers.accepted & right, answers.accepted
    return with_intervals(
        {key: Ratio(parts, wholes, rows.keys) for key, (parts, wholes) in fractions.items()}
    )


def with_intervals(ratios: dict[str, Ratio]) -> Figures:
    """Turn each ratio into three figures: KEY, KEY_low and KEY_high. A figure of no rows is None."""
    figures: Figures = {}
    for key, ratio in ratios.items():
        figures[key] = ratio.value
        figures[f"{key}_low"], figures[f"{key}_high"] = ratio.interval
    return figures


def all_figures(trial: Trial, precision: float) -> Figures:
    """Compute every figure of an evaluation, by name, with the rows decided at this target precision."""
    overlap, rows = Overlap.of(trial.truth.nodes, trial.predicted_nodes), trial.rows
    figures: Figures = {"rows": len(trial)}
    if rows.left_out:
        figures["left_out"] = rows.left_out
    if rows.unlabelled:
        figures["unlabelled"] = rows.unlabelled
    figures |= {
        **with_intervals(row_ratios(trial, precision)),
        **{f"precision_at_{k}": float(trial.hits[:, :k].mean()) for k in TOP_KS},
        "hierarchical_precision": overlap.precision,
        "hierarchical_recall": overlap.recall,
        "macro_f1": _macro_f1(trial),
        "calibration_error": Reliability.of(trial.confidence, trial.right).error,
    }
    if not trial.labels.exclusive:
        by_node = trial.node_scores.tocoo()
        figures["micro_average_precision"] = average_precision(
            trial.truth.nodes, by_node.row, by_node.col, by_node.data
        )
    if (costs := trial.found.costs) is not None:
        figures["complexity_ratio"] = float(costs.mean() / len(trial.labels))
    if promises := trial.promises(precision):
        figures["target_precision"], figures["guaranteed"] = promises[0].precision, promises[0].guaranteed
        figures["mean_depth"] = _mean_depth(trial, precision)
        parents = trial.decisions(precision).parents
        sizes = trial.labels.ancestry.sum(axis=0)[parents[parents >= 0]]
        figures["backed_off_labels"] = float(np.median(sizes)) if len(sizes) else None
        figures["target_missed"] = bool(shortfalls(figures))
    return figures


def shortfalls(figures: Figures) -> list[str]:
    """List the names of the promised precisions that fall short of the target."""
    target = figures.get("target_precision") or 0
    return [key for key in PROMISED if (found := figures.get(key)) is not None and found < target]


def label_counts(trial: Trial) -> dict[str, tuple[int, int]]:
    """Count, for each true label, its rows and those of them for which it was predicted."""
    found = dict(zip(trial.labels.ids, trial.matched.sum(axis=0).tolist(), strict=True))
    rows = Counter(chain.from_iterable(trial.rows.id_lists))
    return {label: (count, found.get(label, 0)) for label, count in rows.items()}


def _macro_f1(trial: Trial) -> float:
    """Compute the mean F1 of the labels. A true label that the model lacks counts with an F1 of 0."""
    matches = trial.matched.sum(axis=0)
    mentions = trial.truth.labels.sum(axis=0) + trial.predicted.sum(axis=0)
    unknown = sum(label not in trial.labels.numbers for label in trial.rows.ids)
    return mean_f1(np.pad(matches, (0, unknown)), np.pad(mentions, (0, unknown), constant_values=1))


def _mean_depth(trial: Trial, precision: float) -> float | None:
    """Compute the mean depth of the answers that are accepted or backed off, or None if there are none."""
    decisions, ids, hierarchy = trial.decisions(precision), trial.labels.ids, trial.labels.hierarchy
    depths = [hierarchy.depth(ids[number]) for number in trial.best[decisions.accepted]]
    depths += trial.depths[decisions.parents[decisions.backed_off]].tolist()
    return float(np.mean(depths)) if depths else None


def _row_counts(marks: sparse.csr_array) -> np.ndarray:
    """Count the marks in each row of an indicator matrix."""
    return np.diff(marks.indptr)
