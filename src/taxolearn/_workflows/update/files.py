"""An update from what a user gives: files, or rows in memory."""

import os
from collections.abc import Iterable, Mapping

from taxolearn._data.options import DataOptions, ExampleKeywords, ExampleOptions, as_names
from taxolearn._data.schema import Schema
from taxolearn._io.batches import read_batches
from taxolearn._io.crosswalks import read_crosswalk
from taxolearn._io.examples import Examples, read_examples
from taxolearn._io.table import heading_key
from taxolearn._model.model import Model
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.partitions import is_pattern
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import CANNOT_BE_CODED
from taxolearn._taxonomy.labels import Label
from taxolearn._taxonomy.taxonomy import Taxonomy, with_roots
from taxolearn._workflows.answer_files import (
    AnswerLine,
    check_corrections,
    read_answer_lines,
    without_parent_answers,
)
from taxolearn._workflows.labelled import ANSWERS, Labelled
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.update.changes import Changes
from taxolearn._workflows.update.update import update


def update_from(
    model: Model,
    plan: Plan,
    X: object,
    y: object,
    *,
    earlier: object,
    taxonomy: Taxonomy | None,
    merges: Mapping[Label, Label] | Place | None,
    merge_columns: tuple[str | None, str | None],
    later_wins: bool,
    reading: ExampleKeywords,
    threads: int,
) -> tuple[Model, Changes]:
    """Read the arguments of `TextClassifier.update`, and return the updated model and what changed."""
    ExampleOptions.of(reading)  # no reader would refuse a misspelt keyword where the rows are in memory
    text_columns = plan.settings.parameters["text_columns"]
    if text_columns is None:
        text_columns = model.settings.parameters["text_columns"]
    plan = plan.with_parameters(taxonomy=taxonomy or model.labels.taxonomy, text_columns=text_columns)
    new_rows = old_rows = None
    if X is not None:
        new_rows = latest_rows(model, plan.taxonomy, X, y, reading)
    if earlier is not None:
        old_rows = earlier_rows(model, earlier, reading, is_alone=not isinstance(X, str | os.PathLike))
    if isinstance(merges, str | os.PathLike):
        merged: Mapping = read_merges(merges, model, plan.taxonomy, *merge_columns)
    else:
        merged = merges or {}
    return update(model, plan, new_rows, old_rows, merges=merged, later_wins=later_wins, threads=threads)


def latest_rows(
    model: Model, taxonomy: Taxonomy | None, X: object, y: object, reading: ExampleKeywords
) -> Labelled:
    """Read an update's new and corrected rows, from memory or a file, which may be an output of predict."""
    if isinstance(X, str | os.PathLike):
        rows, lines = _read_file(model, taxonomy, X, reading)
    else:
        rows = Labelled.of(model, X, y)
        lines = [AnswerLine()] * len(rows) if rows.are_answers else []
    if not lines:
        return rows
    check_corrections(model, rows, lines)
    return without_parent_answers(model, rows, lines)


def earlier_rows(model: Model, earlier: object, reading: ExampleKeywords, *, is_alone: bool) -> Labelled:
    """Read the rows that the model has learned from. Files after the first may be outputs of predict.

    Beside new rows, which `reading` describes, a training file is read as it was in training.
    """
    if isinstance(earlier, Examples):
        return Labelled.of(model, earlier)
    if isinstance(earlier, str | os.PathLike):
        paths = [earlier]
    else:
        paths = list(earlier) if isinstance(earlier, Iterable) else []
        if not (paths and all(map(_is_path, paths))):
            if len(paths) not in (1, 2):
                raise InputError("earlier must be files, the result of read_examples, or a pair (X, y).")
            return Labelled.of(model, *paths)
    if model.schema.reading.options and not is_alone:
        reading = {"unknown_labels": reading.get("unknown_labels", "error")}
    rows = Labelled.of(model, _read(model, model.labels.taxonomy, paths[0], reading))
    for path in paths[1:]:
        more, lines = _read_file(model, model.labels.taxonomy, path, reading)
        rows = rows.followed_by(without_parent_answers(model, more, lines) if lines else more)
    return rows


def _is_path(value: object) -> bool:
    """Tell whether a value names a file, a folder or a pattern, and so is no text to learn from."""
    return isinstance(value, str | os.PathLike) and (os.path.lexists(value) or is_pattern(value))


def _read_file(
    model: Model, taxonomy: Taxonomy | None, path: Place, reading: ExampleKeywords
) -> tuple[Labelled, list[AnswerLine]]:
    """Read labelled rows and, only if the labels are corrected answers, what stands beside those."""
    label = reading.get("label") or _corrected_column(model.schema, path, reading)
    examples = _read(model, taxonomy, path, reading | {"label": label})
    rows = Labelled.of(model, examples)
    if not rows.are_answers:
        return rows, []
    if path == "-":  # which cannot be read again
        return rows, [AnswerLine()] * len(rows)
    return rows, read_answer_lines(path, reading, examples)


def read_merges(
    path: Place, model: Model, taxonomy: Taxonomy | None, old_column: str | None, new_column: str | None
) -> dict[str, str]:
    """Read a crosswalk, and return the one new id of each old id. A split is refused.

    The file may repeat the merges of earlier updates.
    """
    old = with_roots(model.labels.hierarchy, model.corrections.merged)
    changes = read_crosswalk(path, old, taxonomy, old_column=old_column, new_column=new_column).changes
    if splits := [code for code, new in changes.items() if len(new) > 1 or new == [CANNOT_BE_CODED]]:
        raise InputError(
            f"{path}: An old id needs exactly one new id, unlike {listing(splits)}. "
            "To split, relabel the rows."
        )
    return {code: targets[0] for code, targets in changes.items()}


def _read(model: Model, taxonomy: Taxonomy | None, path: Place, reading: ExampleKeywords) -> Examples:
    """Read labelled rows as the model reads them. Any id that it ever had is taken as it is, not repaired."""
    former = [*model.labels.hierarchy, *model.corrections.merged, *model.corrections.retired]
    examples = read_examples(
        path, schema=model.schema, taxonomy=taxonomy and with_roots(taxonomy, former), **reading
    )
    log.info(examples.summary)
    return examples


def _corrected_column(schema: Schema, path: Place, reading: ExampleKeywords) -> tuple[str, ...]:
    """Find the column that holds the corrections in an output of predict. Any other file gives none."""
    if path == "-" or not schema.kinds:
        return ()
    options = DataOptions.among(reading)
    first = next(read_batches(path, schema, text=as_names(reading.get("text")), size=1, **options))
    columns, own = set(map(heading_key, first.columns)), list(map(heading_key, schema.reading.label))
    if ANSWERS not in columns or ANSWERS in own:
        return ()
    candidates = [
        name for name in (*schema.reading.label, ANSWERS, "predicted_labels") if heading_key(name) in columns
    ]
    if len(candidates) > 1:
        raise InputError(
            f"{path}: The corrections could be in any of {listing(candidates)}. Name one with --label."
        )
    return (ANSWERS,)
