"""How one model does on labelled rows, and how two compare on the same rows."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, fields
from pathlib import Path

import numpy as np

from taxolearn._io.writer import write_table
from taxolearn._model.file import Origin, model_id
from taxolearn._model.model import Model
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.display import DisplayBlock, Displayed, DisplayTable
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.labels import id_lists_of
from taxolearn._trust.drift import drift_statement
from taxolearn._workflows.evaluate.figures import (
    PROMISED,
    WORDING,
    Figures,
    advised_figures,
    all_figures,
    difference,
    figure_rows,
    interval_text,
    label_counts,
    percent,
    row_ratios,
    shortfalls,
    with_intervals,
)
from taxolearn._workflows.evaluate.trial import Trial
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.second_opinion import SecondOpinion

_MOST_GROUPS = 1000
_GROUPS_PRINTED = 30

_LISTED = 8  # lines of a printed table


class Evaluation(Displayed):
    """How a model did on labelled rows, as `evaluate` returns it. Print it, or read its attributes.

    See docs/evaluating.md.

    Attributes
    ----------
    figures : dict
        Each figure by name, such as "accuracy". The ends of its 95% interval end in "_low" and "_high".
    groups : dict
        With `by`, the figures of each group, the largest first.
    drift : list of str
        How the rows are unlike those on which the promise was measured, if they are.
    model_id : str
        The model's id. It is empty after folds, whose models are not kept.
    """

    def __init__(
        self,
        trial: Trial,
        precision: float,
        origin: Origin | None = None,
        advised: tuple[Figures, str] | None = None,
        model_id: str = "",
    ) -> None:
        self.model_id = model_id
        self.drift = trial.attempts[0].drift if len(trial.attempts) == 1 else []
        self._trial, self._precision, self._origin = trial, precision, origin
        more_figures, self._advised_statement = advised or ({}, "")
        self.figures = all_figures(trial, precision) | more_figures
        self.groups = (
            {} if trial.rows.groups is None else _figures_by_group(trial, trial.rows.groups, precision)
        )

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one HTML file that opens offline. It quotes some of the evaluated rows.

        Parameters
        ----------
        path : path
            The file to write.
        """
        from taxolearn._workflows.evaluate.report import write_report  # Matplotlib is slow to import

        rows = self._trial.rows
        write_report(
            self._trial,
            self._precision,
            path,
            figures=self.figures,
            model=self._origin.path.name if self._origin else "",
            model_id=self.model_id,
            sheet=rows.places.sheet if rows.places else "",
            miss=self._miss_message,
            missed=shortfalls(self.figures),
            data=Path(rows.source).name,
            groups=_group_table(self.groups) if self.groups else None,
            statement=self._statement,
            cautions=self._cautions,
        )

    def write_suspects(self, path: Place) -> int:
        """Write all the rows that look mislabelled, the most suspect first.

        Parameters
        ----------
        path : path
            The file to write, whose ending names its format.

        Returns
        -------
        int
            The number of rows written.
        """
        trial, name = self._trial, self._trial.labels.hierarchy.name
        header = ["file", "row", "text", "label", "predicted", "predicted_name", "confidence"]
        with write_table(path, header) as write:
            for row in trial.suspects:
                file, number = trial.rows.place(row)
                file = file or trial.rows.source
                label, best = "|".join(trial.rows.id_lists[row]), trial.labels.ids[trial.best[row]]
                confidence = round(float(trial.confidence[row]), 4)
                write([[file, number, trial.quoted(row), label, best, name(best), confidence]])
        return len(trial.suspects)

    @property
    def _is_clear_miss(self) -> bool:
        """Whether a promised precision misses the target by more than chance: its whole interval is below."""
        return any((self.figures[f"{key}_high"] or 0) < self._precision for key in shortfalls(self.figures))

    @property
    def _miss_message(self) -> str:
        """Some sentences that say which precisions missed the target, or "" if none did."""
        if not (keys := shortfalls(self.figures)):
            return ""
        found = ", and ".join(f"{percent(self.figures[key])} of the {PROMISED[key]}" for key in keys)
        cause = (
            "The promise does not hold for such rows. Check their labels, or calibrate on rows like them."
            if self._is_clear_miss
            else "On this many rows, that may be chance."
        )
        return f"The target of {100 * self._precision:g}% precision was missed: {found} are right. {cause}"

    @property
    def _cautions(self) -> list[str]:
        """The warnings that these figures may mislead, because of seen, unlabelled or drifted rows."""
        found = list(cautions(self._trial))
        if self.drift:
            found.append(f"{drift_statement(self.drift, reviewed=False)} Here they are decided all the same.")
        return found

    @property
    def _statement(self) -> str:
        """The text under the figures: how the folds were made, or the promise if these rows bear it out."""
        promises, folds = self._trial.promises(self._precision), len(self._trial.attempts)
        if folds > 1:
            target = f" The target is {100 * self._precision:g}% precision." if promises else ""
            return (
                f"Cross-validated: each row was answered by one of {folds} models, which learned from the "
                f"other {1 - 1 / folds:.0%} of the rows. A model of all the rows is usually a little better."
                f"{target}"
            )
        if self._is_clear_miss or self.drift or not promises:
            return ""
        return self._advised_statement or str(promises[0])

    def _blocks(self) -> Iterator[DisplayBlock]:
        """Yield the tables and paragraphs of the printed evaluation."""
        title = f"Model {self.model_id}" if self.model_id else ""
        yield DisplayTable([title, "", "95% interval"], figure_rows(self.figures, self._trial), "<>>")
        if self.groups:
            table = _group_table(self.groups)
            yield table._replace(rows=table.rows[:_GROUPS_PRINTED])
            if len(table.rows) > _GROUPS_PRINTED:
                yield f"And {len(table.rows) - _GROUPS_PRINTED:,} smaller groups, which the report lists."
        yield from filter(None, [self._miss_message, self._statement, *self._cautions])


def evaluate(
    model: Model,
    rows: Labelled,
    precision: float,
    threads: int,
    origin: Origin | None = None,
    opinion: SecondOpinion | None = None,
) -> Evaluation:
    """Measure a model on labelled rows. A true label that the model never saw counts as wrong."""
    # This comes first, so that a bad precision is refused before the work.
    own = model.promise(precision) if model.certificate else None
    advised = None
    if opinion:
        answers = opinion.answers(rows.batch, rows.opinions, own, threads)
        statement = opinion.statement(own) if own else ""
        advised = advised_figures(rows, answers, decided=bool(own)), statement
    return Evaluation(Trial.run(model, rows, threads), precision, origin, advised, model_id(model))


def cautions(trial: Trial, model: str = "The model") -> Iterator[str]:
    """Yield warnings about rows that distort the figures: those seen in training, and those with no label."""
    if trial.seen:
        advice = " With only one file, evaluate with --folds 5." if 2 * trial.seen > len(trial) else ""
        yield (
            f"{model} has learned from the text of {trial.seen:,} of these {len(trial):,} rows, so new texts "
            f"will do worse.{advice}"
        )
    if empty := trial.rows.id_lists.count([]):
        yield (
            f"{empty:,} of the rows have no label. They are taken to fit no category, so their best label "
            "counts as wrong. If they are only unfinished, leave them out with --unlabelled skip."
        )


def _figures_by_group(
    trial: Trial, groups: Sequence[str] | np.ndarray, precision: float
) -> dict[str, Figures]:
    """Compute the figures of each group of rows, the largest group first. `groups` names each row's."""
    names, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(names) > _MOST_GROUPS:
        raise InputError(
            f"There are {len(names):,} groups, and the limit is {_MOST_GROUPS:,}. Use broader ones."
        )
    members = np.split(np.argsort(numbers, kind="stable"), np.cumsum(sizes))
    overall = row_ratios(trial, precision)
    by_group: dict[str, Figures] = {}
    for at in np.argsort(-sizes, kind="stable"):
        ratios = {key: ratio.take(members[at]) for key, ratio in overall.items()}
        by_group[str(names[at])] = {"rows": int(sizes[at]), **with_intervals(ratios)}
    return by_group


def _group_table(groups: dict[str, Figures]) -> DisplayTable:
    """Lay out each group's accuracy and, for a calibrated model, its accepted share and their precision."""
    has_decisions = "accepted_share" in next(iter(groups.values()))
    header = ["Group", "Rows", "Accuracy", "95% interval"]
    if has_decisions:
        header += ["Accepted", "Precision", "95% interval"]
    rows = []
    for name, figures in groups.items():
        row = [name or "(empty)", f"{figures['rows']:,}"]
        row += [percent(figures["accuracy"]), interval_text(figures, "accuracy")]
        if has_decisions:
            row.append(percent(figures["accepted_share"]))
            row += [percent(figures["accepted_precision"]), interval_text(figures, "accepted_precision")]
        rows.append(row)
    return DisplayTable(header, rows, "<".ljust(len(header), ">"))


@dataclass(frozen=True)
class Difference:
    """One figure for both of two models, and how they differ."""

    first: float
    second: float
    difference: float  # the second less the first
    low: float  # of its 95% interval
    high: float


@dataclass(frozen=True)
class CategoryChange:
    """A category with its number of rows, and how many of those each of two models got right."""

    id: str
    name: str
    rows: int
    first: int
    second: int


@dataclass(frozen=True)
class ChangedRow:
    """A row to which two models give different answers."""

    line: int  # as a spreadsheet numbers its rows
    text: str
    label: list[str]
    first: list[str]
    second: list[str]
    change: str  # "better", "worse" or "same", by the F1 of the row's labels
    file: str  # if there are several


class Comparison(Displayed):
    """How two models differ on the same labelled rows, as `compare` returns it. Print it.

    See docs/evaluating.md.

    Attributes
    ----------
    model_ids : list of str
        The ids of the first and the second model.
    rows : int
        The number of rows that were compared.
    figures : dict
        For each figure, its `first` and `second` value, and their `difference` with its `low` and `high` end.
    gained, lost : list
        The categories in which the second model finds more rows, and fewer. The largest change is first.
    changed : list
        The rows whose answer changed.
    """

    def __init__(self, first: Trial, second: Trial, precision: float, model_ids: list[str]) -> None:
        self.model_ids = model_ids
        self._cautions = [*cautions(first, "The first model"), *cautions(second, "The second model")]
        self.rows = len(first)
        sheet = second.rows.places.sheet if second.rows.places else ""
        self._row_heading = f"Row of {sheet!r}" if sheet else "Row"
        before, after = row_ratios(first, precision), row_ratios(second, precision)
        self.figures: dict[str, Difference] = {}
        for key in before:
            if key in after and (found := difference(before[key], after[key])):
                self.figures[key] = Difference(before[key].value or 0.0, after[key].value or 0.0, *found)
        moved = sorted(_category_changes(first, second), key=lambda each: -abs(each.second - each.first))
        self.gained = [each for each in moved if each.second > each.first]
        self.lost = [each for each in moved if each.second < each.first]
        self.changed = list(_changed_rows(first, second))

    @property
    def is_worse(self) -> bool:
        """Whether the second model is less accurate, by more than chance."""
        return self.figures["accuracy"].high < 0

    def to_dict(self) -> dict[str, object]:
        """Return the whole comparison as plain data, as `taxolearn compare --json` prints it."""
        return {
            "model_ids": self.model_ids,
            "rows": self.rows,
            "is_worse": self.is_worse,
            "figures": {key: asdict(figure) for key, figure in self.figures.items()},
            "gained": [asdict(category) for category in self.gained],
            "lost": [asdict(category) for category in self.lost],
            "changed": [asdict(row) for row in self.changed],
        }

    def write_changes(self, path: Place) -> None:
        """Write the rows whose answer changed.

        Parameters
        ----------
        path : path
            The file to write, whose ending names its format.
        """
        with write_table(path, [field.name for field in fields(ChangedRow)]) as write:
            write(["|".join(x) if isinstance(x, list) else x for x in astuple(row)] for row in self.changed)

    def _blocks(self) -> Iterator[DisplayBlock]:
        """Yield the tables and paragraphs of the printed comparison."""
        yield f"{self._verdict} The first is {self.model_ids[0]}, and the second {self.model_ids[1]}."
        figures = [
            [
                WORDING[key][0],
                percent(figure.first),
                percent(figure.second),
                f"{100 * figure.difference:+.1f}",
                f"{100 * figure.low:+.1f} to {100 * figure.high:+.1f}",
            ]
            for key, figure in self.figures.items()
        ]
        yield DisplayTable(["", "First", "Second", "Points", "95% interval"], figures, "<>>>>")
        for verb, categories in (("gained", self.gained), ("lost", self.lost)):
            lines = [
                [f"{each.id} {each.name}", *(f"{count:,}" for count in (each.rows, each.first, each.second))]
                for each in categories[:_LISTED]
            ]
            if lines:
                title = f"Categories that {verb}: {len(categories):,}"
                yield DisplayTable([title, "Rows", "Found by first", "By second"], lines, "<>>>")
        if self.changed:
            yield from self._change_blocks()
        yield from dict.fromkeys(self._cautions)

    def _change_blocks(self) -> Iterator[DisplayBlock]:
        """Yield the counts of the changed answers, and a table of a few that got better and worse."""
        counts = Counter(row.change for row in self.changed)
        yield (
            f"Answers that changed: {len(self.changed):,}. {counts['better']:,} got better, "
            f"{counts['worse']:,} worse, and {counts['same']:,} neither."
        )
        shown = []
        for change in ("better", "worse"):
            rows = [row for row in self.changed if row.change == change]
            for row in rows[: _LISTED // 2]:
                labels = map(" | ".join, (row.label, row.first, row.second))
                shown.append([f"{row.file} {row.line}".strip(), change, *labels, row.text])
        if shown:
            yield DisplayTable(
                [self._row_heading, "Change", "Label", "First", "Second", "Text"], shown, "><<<<<"
            )

    @property
    def _verdict(self) -> str:
        """A sentence that says which model is more accurate, if the rows show it."""
        accuracy = self.figures["accuracy"]
        if accuracy.low <= 0 <= accuracy.high:
            return f"These {self.rows:,} rows do not show which model is more accurate."
        return (
            f"The {'second' if accuracy.low > 0 else 'first'} model is more accurate, on {self.rows:,} rows."
        )


def compare(models: Sequence[Model], rows: Sequence[Labelled], precision: float, threads: int) -> Comparison:
    """Compare two models on the rows that suit both. `rows` has those as each model reads them."""
    shared = np.intersect1d(rows[0].addresses, rows[1].addresses)
    if not len(shared):
        raise InputError("No row has a label that both models know. Give rows that suit both.")
    first, second = (
        Trial.run(model, own.take(np.isin(own.addresses, shared)), threads)
        for model, own in zip(models, rows, strict=True)
    )
    return Comparison(first, second, precision, list(map(model_id, models)))


def _category_changes(first: Trial, second: Trial) -> Iterator[CategoryChange]:
    """Yield each true label with its rows, and how many of them each model got right."""
    before, hierarchy = label_counts(first), second.labels.hierarchy
    for label, (rows, found) in label_counts(second).items():
        yield CategoryChange(label, hierarchy.name(label), rows, before.get(label, (0, 0))[1], found)


def _changed_rows(first: Trial, second: Trial) -> Iterator[ChangedRow]:
    """Yield the rows whose predicted labels differ between two trials."""
    for row, (before, after) in enumerate(zip(_predicted_ids(first), _predicted_ids(second), strict=True)):
        if before != after:
            gain = _f1(second.rows.id_lists[row], after) - _f1(first.rows.id_lists[row], before)
            if gain > 0:
                change = "better"
            elif gain < 0:
                change = "worse"
            else:
                change = "same"
            file, line = second.rows.place(row)
            yield ChangedRow(line, second.quoted(row), second.rows.id_lists[row], before, after, change, file)


def _predicted_ids(trial: Trial) -> list[list[str]]:
    """Return each row's predicted ids, sorted."""
    return list(map(sorted, id_lists_of(trial.predicted, trial.labels.ids)))


def _f1(true: list[str], predicted: list[str]) -> float:
    """Compute the F1 of one row's predicted labels. It is 1 if both lists are empty."""
    return 2 * len({*true} & {*predicted}) / (len(true) + len(predicted)) if true or predicted else 1.0
