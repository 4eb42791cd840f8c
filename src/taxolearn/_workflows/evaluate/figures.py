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
from taxolearn._workflows.evaluate.trial import PLACES, Trial
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.second_opinion import AdvisedAnswers, are_right
from taxolearn.metrics._rankings import Reliability, average_precision
from taxolearn.metrics._sets import Overlap, mean_f1

LEVEL = 0.95
_TAIL = (1 - LEVEL) / 2

Figures = dict[str, float | None]

PROMISED = {
    "accepted_precision": "accepted rows",
    "new_accepted_precision": "accepted new texts",
    "known_accepted_precision": "accepted known texts",
    "backed_off_precision": "backed-off rows",
}
WORDING = {
    "rows": ("Rows", ","),
    "left_out": ("Left out: label not in the taxonomy", ","),
    "unlabelled": ("Left out: no label", ","),
    "accuracy": ("Accuracy (the best label is true)", ".1%"),
    "accuracy_at_5": ("A true label is among the best 5", ".1%"),
    **{f"precision_at_{k}": (f"Precision at {k}", ".1%") for k in PLACES},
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
    """The sum of the rows' parts over the sum of their wholes."""

    parts: np.ndarray
    wholes: np.ndarray
    keys: np.ndarray  # the same for the rows of a cluster

    def take(self, rows: np.ndarray) -> Ratio:
        return Ratio(*(column[rows] for column in self))

    @property
    def value(self) -> float | None:
        return float(self.parts.sum() / self.wholes.sum()) if self.wholes.any() else None

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        """Clopper and Pearson's, for as many independent rows as would vary as much (Korn and Graubard)."""
        if (share := self.value) is None:
            return None, None
        variance, size = _variance(self._residuals, self.keys), self._size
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
        """How far each row moves the share."""
        return (self.parts - self.parts.sum() / self.wholes.sum() * self.wholes) / self.wholes.sum()

    @property
    def _size(self) -> float:
        """Kish's effective number of clusters."""
        return 1 / _variance(self.wholes / self.wholes.sum(), self.keys)


def difference(first: Ratio, second: Ratio) -> tuple[float, float, float] | None:
    """The second less the first, on the same rows, and its interval.

    One more row in each one's favour keeps the interval honest when few rows differ.
    """
    if (before := first.value) is None or (after := second.value) is None:
        return None
    variance = _variance(second._residuals - first._residuals, first.keys)
    margin = float(ndtri(1 - _TAIL) * np.sqrt(variance + first._size**-2 + second._size**-2))
    return after - before, max(after - before - margin, -1), min(after - before + margin, 1)


def _variance(amounts: np.ndarray, keys: np.ndarray) -> float:
    return float(np.square(np.bincount(np.unique(keys, return_inverse=True)[1], amounts)).sum())


def worded(figures: Figures, trial: Trial) -> list[tuple[str, str, str]]:
    """A title, a value and an interval for each figure that there is, and that says something here."""
    idle = [f"precision_at_{k}" for k in PLACES] if trial.labels.exclusive else []
    if not trial.attempts[0].has_budget:
        idle.append("complexity_ratio")
    return [
        (title, format(figures[key], form), span(figures, key))
        for key, (title, form) in WORDING.items()
        if figures.get(key) is not None and key not in idle
    ]


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def span(figures: Figures, key: str) -> str:
    """A figure's interval, if it has one."""
    low, high = figures.get(f"{key}_low"), figures.get(f"{key}_high")
    return "" if low is None or high is None else f"{100 * low:.1f} to {high:.1%}"


def shares(trial: Trial, precision: float) -> dict[str, Ratio]:
    """The figures that add up over rows, and so have intervals, groups and paired differences."""
    ones, truth = np.ones(len(trial)), trial.truth
    fractions: dict[str, tuple] = {
        "accuracy": (trial.right, ones),
        "accuracy_at_5": (trial.hits[:, :5].any(axis=1), ones),
        "hierarchical_f1": (
            _sizes(truth.nodes * trial.predicted_nodes),
            (_sizes(truth.nodes) + _sizes(trial.predicted_nodes)) / 2,
        ),
    }
    if not trial.labels.exclusive:
        fractions["micro_f1"] = _sizes(trial.matched), (truth.sizes + _sizes(trial.predicted)) / 2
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
    """The figures of the answers with a second opinion, to stand beside the model's own."""
    ones, right = np.ones(len(rows)), are_right(answers.labels, rows.id_lists)
    fractions: dict[str, tuple] = {
        "opinion_share": (np.array([opinion is not None for opinion in answers.opinions]), ones),
        "advised_accuracy": (right, ones),
    }
    if decided:
        fractions["advised_accepted_share"] = answers.accepted, ones
        fractions["advised_accepted_precision"] = answers.accepted & right, answers.accepted
    return with_intervals(
        {key: Ratio(parts, wholes, rows.keys) for key, (parts, wholes) in fractions.items()}
    )


def with_intervals(shares: dict[str, Ratio]) -> Figures:
    """A figure of no rows is None."""
    figures: Figures = {}
    for key, share in shares.items():
        figures[key], (figures[f"{key}_low"], figures[f"{key}_high"]) = share.value, share.interval
    return figures


def all_figures(trial: Trial, precision: float) -> Figures:
    overlap, rows = Overlap.of(trial.truth.nodes, trial.predicted_nodes), trial.rows
    figures: Figures = {
        "rows": len(trial),
        **{
            key: count
            for key, count in (("left_out", rows.left_out), ("unlabelled", rows.unlabelled))
            if count
        },
        **with_intervals(shares(trial, precision)),
        **{f"precision_at_{k}": float(trial.hits[:, :k].mean()) for k in PLACES},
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
    """The keys of the precisions that are promised, and that fall short of the target."""
    target = figures.get("target_precision") or 0
    return [key for key in PROMISED if (found := figures.get(key)) is not None and found < target]


def label_counts(trial: Trial) -> dict[str, tuple[int, int]]:
    """For each true label, its rows, and those of them that it was predicted for."""
    found = dict(zip(trial.labels.ids, trial.matched.sum(axis=0).tolist(), strict=True))
    rows = Counter(chain.from_iterable(trial.rows.id_lists))
    return {label: (count, found.get(label, 0)) for label, count in rows.items()}


def _macro_f1(trial: Trial) -> float:
    counts = [marks.sum(axis=0) for marks in (trial.matched, trial.truth.labels, trial.predicted)]
    unknown = sum(label not in trial.labels.numbers for label in trial.rows.ids)
    return mean_f1(
        np.pad(counts[0], (0, unknown)), np.pad(counts[1] + counts[2], (0, unknown), constant_values=1)
    )


def _mean_depth(trial: Trial, precision: float) -> float | None:
    decisions, ids, hierarchy = trial.decisions(precision), trial.labels.ids, trial.labels.hierarchy
    depths = [hierarchy.depth(ids[number]) for number in trial.best[decisions.accepted]]
    depths += trial.depths[decisions.parents[decisions.backed_off]].tolist()
    return float(np.mean(depths)) if depths else None


def _sizes(marks: sparse.csr_array) -> np.ndarray:
    return np.diff(marks.indptr)
