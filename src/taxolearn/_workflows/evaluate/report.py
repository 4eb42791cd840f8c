"""The evaluation report: where a model goes wrong, with plots, in one HTML file that needs nothing else."""

import io
import os
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

import matplotlib
import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from taxolearn import __version__
from taxolearn._arrays.ranked import entries
from taxolearn._data.batch import MATRIX
from taxolearn._runtime.atomic import replacing
from taxolearn._workflows.evaluate.figures import (
    Figures,
    figure_rows,
    interval_text,
    label_counts,
    percent,
    row_ratios,
)
from taxolearn._workflows.evaluate.trial import Trial
from taxolearn.metrics._rankings import Reliability

_USUAL_TARGETS = 0.8, 0.9, 0.95, 0.99

_LISTED = 12  # lines of a table
_EXAMPLES = 3  # for each confused pair

_BLUE, _GREEN, _RED, _GREY, _GRID = "#2660a4", "#1b7f5c", "#b3362b", "#5b6672", "#e6e9ed"
_MOST_POINTS = 200


def write_report(
    trial: Trial, precision: float, path: str | os.PathLike[str], *, figures: Figures, **parts: object
) -> None:
    """Write a trial's HTML report. `parts` are the template's texts that a printed evaluation has too."""
    loader = ChoiceLoader([PackageLoader(__package__), PackageLoader("taxolearn", "_web/static")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    pages.filters |= {"percent": percent, "number": "{:,}".format, "span": partial(interval_text, figures)}
    page = pages.get_template("report.html").render(
        **parts,
        date=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
        version=__version__,
        folds=len(trial.attempts),
        figures=figures,
        worded=figure_rows(figures, trial),
        targets=_other_targets(trial, precision) if trial.promises(precision) else {},
        labels=trial.labels,
        name_of=trial.labels.hierarchy.name,
        nested=trial.depths.max() > 1,
        quotes=MATRIX not in trial.rows.batch.columns,
        coverage_chart=coverage_chart(trial.offered_confidence, trial.right, figures),
        reliability_chart=reliability_chart(Reliability.of(trial.confidence, trial.right)),
        levels=accuracy_by_depth(trial),
        branches=branch_tree(trial),
        confusions=commonest_confusions(trial),
        needs=weakest_labels(trial),
        suspects=suspect_rows(trial),
        n_suspects=len(trial.suspects),
        breadths=back_offs_by_depth(trial, precision) if trial.promises(precision) else [],
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")


def _other_targets(trial: Trial, precision: float) -> dict[float, Figures]:
    """Compute the figures at this target precision and at the usual ones, by target."""
    by_target = {}
    for target in sorted({precision, *_USUAL_TARGETS}):
        by_target[target] = {key: ratio.value for key, ratio in row_ratios(trial, target).items()}
    return by_target


class LevelAccuracy(NamedTuple):
    """The accuracy at one depth of the taxonomy."""

    depth: int
    categories: int
    rows: int
    accuracy: float


class Confusion(NamedTuple):
    """A true label, a wrong answer to it, and the rows that have both."""

    true: str
    predicted: str
    rows: int
    examples: list[tuple[str, str]]  # places and texts


class WeakLabel(NamedTuple):
    """A label whose rows are often missed, and whether the model has learned it at all."""

    label: str
    rows: int
    missed: int
    learned: bool


class BackOffLevel(NamedTuple):
    """The rows that back off to parents of one depth."""

    depth: int
    rows: int
    labels: int  # under the median parent
    precision: float


class SuspectRow(NamedTuple):
    """A row that looks mislabelled, as the report lists it."""

    place: str
    text: str
    given: list[str]
    predicted: str
    confidence: float


def accuracy_by_depth(trial: Trial) -> list[LevelAccuracy]:
    """Compute the share of the true nodes that are found, at each depth that has rows."""
    support, found = _node_counts(trial)
    masks = {int(depth): trial.depths == depth for depth in np.unique(trial.depths[support > 0])}
    return [
        LevelAccuracy(depth, mask.sum(), support[mask].sum(), found[mask].sum() / support[mask].sum())
        for depth, mask in masks.items()
    ]


def branch_tree(trial: Trial) -> dict[str, Sequence[object]]:
    """Build the data of the report's folding tree: its "roots", and the "nodes" that have rows.

    A node is [id, name, rows, found in the branch, found exactly, children]. Roots and children are
    positions in "nodes".
    """
    hierarchy, (support, found) = trial.labels.hierarchy, _node_counts(trial)
    exact = (trial.matched @ trial.labels.ancestry.astype(bool)).sum(axis=0)
    counts, ids = np.column_stack([support, found, exact]), hierarchy.ids
    places = {ids[node]: place for place, node in enumerate(np.flatnonzero(support))}

    def placed(nodes: tuple[str, ...]) -> list[int]:
        """Return the positions of those of these nodes that have rows."""
        return [places[node] for node in nodes if node in places]

    nodes = [
        [node, hierarchy.name(node), *row, placed(hierarchy.children(node))]
        for node, row in zip(places, counts[support > 0].tolist(), strict=True)
    ]
    return {"roots": placed(hierarchy.roots), "nodes": nodes}


def commonest_confusions(trial: Trial) -> list[Confusion]:
    """List the commonest pairs of a true and a wrongly predicted label, with a few rows of each."""
    rows_of = defaultdict(list)
    for row in _wrong_rows(trial):
        for label in trial.rows.id_lists[row]:
            rows_of[label, _best_id(trial, row)].append(row)
    commonest = sorted(rows_of.items(), key=lambda item: -len(item[1]))[:_LISTED]
    confusions = []
    for (true, predicted), rows in commonest:
        examples = [(_row_name(trial, row), trial.quoted(row)) for row in rows[:_EXAMPLES]]
        confusions.append(Confusion(true, predicted, len(rows), examples))
    return confusions


def weakest_labels(trial: Trial) -> list[WeakLabel]:
    """List the labels that most need more examples.

    They rank by their missed rows times the share missed, so that size alone lists none.
    """
    weak = [
        WeakLabel(label, rows, rows - found, label in trial.labels.numbers)
        for label, (rows, found) in label_counts(trial).items()
    ]
    weak.sort(key=lambda each: -(each.missed**2) / each.rows)
    return [each for each in weak[:_LISTED] if each.missed]


def suspect_rows(trial: Trial) -> list[SuspectRow]:
    """List the first of the rows that look mislabelled."""
    return [
        SuspectRow(
            _row_name(trial, row),
            trial.quoted(row),
            trial.rows.id_lists[row],
            _best_id(trial, row),
            trial.confidence[row],
        )
        for row in trial.suspects[: 2 * _LISTED]
    ]


def back_offs_by_depth(trial: Trial, precision: float) -> list[BackOffLevel]:
    """Describe the backed-off rows at each depth: their number, their parents' size and their precision."""
    decisions = trial.decisions(precision)
    rows = np.flatnonzero(decisions.backed_off)
    parents = decisions.parents[rows]
    right, depths = entries(trial.truth.nodes[rows], parents[:, None])[:, 0], trial.depths[parents]
    sizes = trial.labels.ancestry.sum(axis=0)[parents]
    masks = {int(depth): depths == depth for depth in np.unique(depths)}
    return [
        BackOffLevel(depth, own.sum(), int(np.median(sizes[own])), right[own].mean())
        for depth, own in masks.items()
    ]


def _row_name(trial: Trial, row: int) -> str:
    """Name a row as a person finds it, such as "row 12" or "may.csv, row 12"."""
    file, number = trial.rows.place(row)
    return f"{file}, row {number}" if file else f"row {number}"


def _node_counts(trial: Trial) -> tuple[np.ndarray, np.ndarray]:
    """Count, for each node, its rows and those of them that were predicted at or under it."""
    true, width = trial.truth.nodes, len(trial.labels.hierarchy)
    found = true * trial.predicted_nodes
    return np.bincount(true.indices, minlength=width), np.bincount(found.indices, minlength=width)


def _wrong_rows(trial: Trial) -> list[int]:
    """List the rows that have a best label, and a wrong one."""
    return np.flatnonzero(~trial.right & (trial.best >= 0)).tolist()


def _best_id(trial: Trial, row: int) -> str:
    """Return the id of a row's best label."""
    return trial.labels.ids[trial.best[row]]


def coverage_curve(confidence: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the share of the rows that each falling threshold lets through, and those rows' precision."""
    _, places, tied = np.unique(-confidence, return_inverse=True, return_counts=True)
    taken, correct = np.cumsum(tied), np.cumsum(np.bincount(places, right))
    shown = np.unique(np.searchsorted(taken, np.linspace(0, len(right), _MOST_POINTS + 1)[1:]))
    return taken[shown] / len(right), correct[shown] / taken[shown]


def coverage_chart(confidence: np.ndarray, right: np.ndarray, figures: Figures) -> str:
    """Draw precision against the share of the rows taken, as SVG, with the target and the accepted rows."""
    axes = _new_axes("Rows taken, most confident first", "Right, among the rows taken")
    coverage, precision = coverage_curve(confidence, right)
    axes.plot(coverage, precision, color=_BLUE, linewidth=2, marker="o" if len(coverage) < 20 else "")
    if target := figures.get("target_precision"):
        axes.axhline(target, color=_GREY, linestyle="--", linewidth=1, label="Target")
        if share := figures["accepted_share"]:
            axes.plot(
                share,
                figures["accepted_precision"] or 0,
                "o",
                color=_RED if figures["target_missed"] else _GREEN,
                markersize=9,
                label="Accepted",
            )
        axes.legend(loc="lower left", frameon=False)
    axes.set_ylim(max(0, min(precision.min(), target or 1) - 0.1), 1.01)
    return _as_svg(axes)


def reliability_chart(bins: Reliability) -> str:
    """Draw each bin's accuracy against its confidence, as SVG. A larger dot has more rows."""
    axes = _new_axes("Confidence that the model gave", "How often it was right")
    axes.plot([0, 1], [0, 1], color=_GREY, linestyle="--", linewidth=1)
    axes.scatter(
        bins.confidence, bins.accuracy, 12 + 200 * bins.rows / bins.rows.max(), _BLUE, clip_on=False, zorder=3
    )
    axes.set_ylim(0, 1.01)
    return _as_svg(axes)


def _new_axes(x_title: str, y_title: str) -> Axes:
    """Make an empty chart in the report's style, with percentages on both axes."""
    axes = Figure(figsize=(4.4, 3.1), layout="constrained").subplots()
    axes.set_xlim(0, 1.01)
    for axis, title in ((axes.xaxis, x_title), (axes.yaxis, y_title)):
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axis.set_label_text(title, color=_GREY)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, colors=_GREY, pad=6)
    axes.grid(color=_GRID)
    return axes


def _as_svg(axes: Axes) -> str:
    """Render a chart as an SVG element, which is the same from run to run."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "taxolearn"}):
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        axes.figure.savefig(text, format="svg", metadata=no_metadata, transparent=True)  # type: ignore[union-attr]
    return text.getvalue()[text.getvalue().index("<svg") :]
