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
from taxolearn._runtime.display import Block, Displayed, DisplayTable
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
    label_counts,
    percent,
    shares,
    shortfalls,
    span,
    with_intervals,
    worded,
)
from taxolearn._workflows.evaluate.trial import Trial
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.second_opinion import SecondOpinion

_MOST_GROUPS = 1000
_GROUPS_PRINTED = 30

_LISTED = 8  # lines of a printed table


class Evaluation(Displayed):
    """How a model did. Print it, read `figures` and `groups`, or write a report. See docs/evaluating.md."""

    def __init__(
        self,
        trial: Trial,
        precision: float,
        origin: Origin | None = None,
        advised: tuple[Figures, str] | None = None,
        model_id: str = "",
    ) -> None:
        self.model_id = model_id  # empty after folds, whose models are not kept
        self.drift = trial.attempts[0].drift if len(trial.attempts) == 1 else []
        self._trial, self._precision, self._origin = trial, precision, origin
        more_figures, self._advised_statement = advised or ({}, "")
        self.figures = all_figures(trial, precision) | more_figures
        self.groups = {} if trial.rows.groups is None else _by_group(trial, trial.rows.groups, precision)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that opens offline. It quotes some of the evaluated rows."""
        from taxolearn._workflows.evaluate.report import write_report  # Matplotlib is slow to import

        write_report(
            self._trial,
            self._precision,
            path,
            figures=self.figures,
            model=self._origin.path.name if self._origin else "",
            model_id=self.model_id,
            sheet=places.sheet if (places := self._trial.rows.places) else "",
            miss=self._miss,
            missed=shortfalls(self.figures),
            data=self._trial.rows.source and Path(self._trial.rows.source).name,
            groups=_group_table(self.groups) if self.groups else None,
            statement=self._statement,
            cautions=self._cautions,
        )

    def write_suspects(self, path: Place) -> int:
        """Write all the rows that look mislabelled, the most suspect first, and give their number."""
        trial, name = self._trial, self._trial.labels.hierarchy.name
        with write_table(
            path, ["file", "row", "text", "label", "predicted", "predicted_name", "confidence"]
        ) as write:
            for row in trial.suspects:
                (file, number), best = trial.rows.place(row), trial.labels.ids[trial.best[row]]
                own = [
                    file or trial.rows.source,
                    number,
                    trial.quoted(row),
                    "|".join(trial.rows.id_lists[row]),
                ]
                write([[*own, best, name(best), round(float(trial.confidence[row]), 4)]])
        return len(trial.suspects)

    @property
    def _is_clear_miss(self) -> bool:
        return any((self.figures[f"{key}_high"] or 0) < self._precision for key in shortfalls(self.figures))

    @property
    def _miss(self) -> str:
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
        found = list(cautions(self._trial))
        if self.drift:
            found.append(f"{drift_statement(self.drift, reviewed=False)} Here they are decided all the same.")
        return found

    @property
    def _statement(self) -> str:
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

    def _blocks(self) -> Iterator[Block]:
        yield DisplayTable(
            [self.model_id and f"Model {self.model_id}", "", "95% interval"],
            worded(self.figures, self._trial),
            "<>>",
        )
        if self.groups:
            table = _group_table(self.groups)
            yield table._replace(rows=table.rows[:_GROUPS_PRINTED])
            if len(table.rows) > _GROUPS_PRINTED:
                yield f"And {len(table.rows) - _GROUPS_PRINTED:,} smaller groups, which the report lists."
        yield from filter(None, [self._miss, self._statement, *self._cautions])


def evaluate(
    model: Model,
    rows: Labelled,
    precision: float,
    threads: int,
    origin: Origin | None = None,
    opinion: SecondOpinion | None = None,
) -> Evaluation:
    """A true label that the model never saw counts as wrong."""
    own = (
        model.promise(precision) if model.certificate else None
    )  # a bad precision is refused before the work
    advised = None
    if opinion:
        answers = opinion.answers(rows.batch, rows.opinions, own, threads)
        advised = advised_figures(rows, answers, decided=bool(own)), opinion.statement(own) if own else ""
    return Evaluation(Trial.run(model, rows, threads), precision, origin, advised, model_id(model))


def cautions(trial: Trial, model: str = "The model") -> Iterator[str]:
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


def _by_group(trial: Trial, groups: Sequence[str] | np.ndarray, precision: float) -> dict[str, Figures]:
    """The largest first."""
    names, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(names) > _MOST_GROUPS:
        raise InputError(
            f"There are {len(names):,} groups, and the limit is {_MOST_GROUPS:,}. Use broader ones."
        )
    members = np.split(np.argsort(numbers, kind="stable"), np.cumsum(sizes))
    overall = shares(trial, precision)
    return {
        str(names[at]): {"rows": int(sizes[at])}
        | with_intervals({key: share.take(members[at]) for key, share in overall.items()})
        for at in np.argsort(-sizes, kind="stable")
    }


def _group_table(groups: dict[str, Figures]) -> DisplayTable:
    decides = "accepted_share" in next(iter(groups.values()))
    header = [
        "Group",
        "Rows",
        "Accuracy",
        "95% interval",
        *(["Accepted", "Precision", "95% interval"] if decides else []),
    ]
    rows = [
        [
            name or "(empty)",
            f"{figures['rows']:,}",
            percent(figures["accuracy"]),
            span(figures, "accuracy"),
            percent(figures.get("accepted_share")),
            percent(figures.get("accepted_precision")),
            span(figures, "accepted_precision"),
        ][: len(header)]
        for name, figures in groups.items()
    ]
    return DisplayTable(header, rows, "<".ljust(len(header), ">"))


@dataclass(frozen=True)
class Difference:
    first: float
    second: float
    difference: float  # the second less the first
    low: float  # of its 95% interval
    high: float


@dataclass(frozen=True)
class CategoryChange:
    """How many of a category's rows each model gave it."""

    id: str
    name: str
    rows: int
    first: int
    second: int


@dataclass(frozen=True)
class ChangedRow:
    line: int  # as a spreadsheet numbers its rows
    text: str
    label: list[str]
    first: list[str]
    second: list[str]
    change: str  # "better", "worse" or "same", by the F1 of the row's labels
    file: str  # if there are several


class Comparison(Displayed):
    """Print it, or read `rows`, `figures`, `gained`, `lost` and `changed`. See docs/evaluating.md."""

    def __init__(self, first: Trial, second: Trial, precision: float, model_ids: list[str]) -> None:
        self.model_ids = model_ids
        self._cautions = [*cautions(first, "The first model"), *cautions(second, "The second model")]
        self.rows = len(first)
        sheet = second.rows.places and second.rows.places.sheet
        self._row_heading = f"Row of {sheet!r}" if sheet else "Row"
        before, after = shares(first, precision), shares(second, precision)
        self.figures = {
            key: Difference(before[key].value or 0.0, after[key].value or 0.0, *found)
            for key in before
            if key in after and (found := difference(before[key], after[key]))
        }
        moved = sorted(_categories(first, second), key=lambda each: -abs(each.second - each.first))
        self.gained = [each for each in moved if each.second > each.first]
        self.lost = [each for each in moved if each.second < each.first]
        self.changed = list(_changed_rows(first, second))

    @property
    def is_worse(self) -> bool:
        """Whether the second model is less accurate, by more than chance."""
        return self.figures["accuracy"].high < 0

    def to_dict(self) -> dict[str, object]:
        """Everything, as plain data."""
        lists: dict[str, Sequence[CategoryChange | ChangedRow]]
        lists = {"gained": self.gained, "lost": self.lost, "changed": self.changed}
        figures = {key: asdict(figure) for key, figure in self.figures.items()}
        head = {"model_ids": self.model_ids, "rows": self.rows, "is_worse": self.is_worse, "figures": figures}
        return head | {key: list(map(asdict, lists[key])) for key in lists}

    def write_changes(self, path: Place) -> None:
        """Write the rows whose answer changed, in the format that the path's ending names."""
        with write_table(path, [field.name for field in fields(ChangedRow)]) as write:
            write(["|".join(x) if isinstance(x, list) else x for x in astuple(row)] for row in self.changed)

    def _blocks(self) -> Iterator[Block]:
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

    def _change_blocks(self) -> Iterator[Block]:
        counts = Counter(row.change for row in self.changed)
        yield (
            f"Answers that changed: {len(self.changed):,}. {counts['better']:,} got better, "
            f"{counts['worse']:,} worse, and {counts['same']:,} neither."
        )
        shown = [
            [
                f"{row.file} {row.line}".strip(),
                row.change,
                *map(" | ".join, (row.label, row.first, row.second)),
                row.text,
            ]
            for change in ("better", "worse")
            for row in [row for row in self.changed if row.change == change][: _LISTED // 2]
        ]
        if shown:
            yield DisplayTable(
                [self._row_heading, "Change", "Label", "First", "Second", "Text"], shown, "><<<<<"
            )

    @property
    def _verdict(self) -> str:
        accuracy = self.figures["accuracy"]
        if accuracy.low <= 0 <= accuracy.high:
            return f"These {self.rows:,} rows do not show which model is more accurate."
        return (
            f"The {'second' if accuracy.low > 0 else 'first'} model is more accurate, on {self.rows:,} rows."
        )


def compare(models: Sequence[Model], rows: Sequence[Labelled], precision: float, threads: int) -> Comparison:
    """Each model has the rows as it reads them. Only those that both have count."""
    shared = np.intersect1d(rows[0].addresses, rows[1].addresses)
    if not len(shared):
        raise InputError("No row has a label that both models know. Give rows that suit both.")
    first, second = (
        Trial.run(model, own.take(np.isin(own.addresses, shared)), threads)
        for model, own in zip(models, rows, strict=True)
    )
    return Comparison(first, second, precision, list(map(model_id, models)))


def _categories(first: Trial, second: Trial) -> Iterator[CategoryChange]:
    before, hierarchy = label_counts(first), second.labels.hierarchy
    for label, (rows, found) in label_counts(second).items():
        yield CategoryChange(label, hierarchy.name(label), rows, before.get(label, (0, 0))[1], found)


def _changed_rows(first: Trial, second: Trial) -> Iterator[ChangedRow]:
    for row, (before, after) in enumerate(zip(_answers(first), _answers(second), strict=True)):
        if before != after:
            gain = _f1(second.rows.id_lists[row], after) - _f1(first.rows.id_lists[row], before)
            change = "better" if gain > 0 else "worse" if gain < 0 else "same"
            (file, line), true = second.rows.place(row), second.rows.id_lists[row]
            yield ChangedRow(line, second.quoted(row), true, before, after, change, file)


def _answers(trial: Trial) -> list[list[str]]:
    return list(map(sorted, id_lists_of(trial.predicted, trial.labels.ids)))


def _f1(true: list[str], predicted: list[str]) -> float:
    return 2 * len({*true} & {*predicted}) / (len(true) + len(predicted)) if true or predicted else 1.0
