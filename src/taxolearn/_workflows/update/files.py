"""An update from what a user gives: files, or rows in memory."""

import os
from collections.abc import Iterable, Mapping

import numpy as np

from taxolearn._data.options import DataOptions, ExampleKeywords, ExampleOptions, as_names
from taxolearn._data.schema import Schema
from taxolearn._io.batches import read_batches
from taxolearn._io.crosswalks import read_crosswalk
from taxolearn._io.examples import Examples, read_examples
from taxolearn._io.table import heading_key
from taxolearn._model.model import Model
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import CANNOT_BE_CODED
from taxolearn._taxonomy.labels import Label
from taxolearn._taxonomy.taxonomy import Taxonomy, with_roots
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.update.changes import Changes
from taxolearn._workflows.update.update import update

_ANSWERS = "predicted"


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
        label = reading.get("label") or _corrected_column(model.schema, X, reading)
        X = _read(model, taxonomy, X, reading | {"label": label})
        log.info(X.summary)
    rows = Labelled.of(model, X, y)
    if isinstance(X, Examples) and list(map(heading_key, X.schema.reading.label)) == [_ANSWERS]:
        return _without_parent_answers(model, rows)
    return rows


def earlier_rows(model: Model, earlier: object, reading: ExampleKeywords, *, is_alone: bool) -> Labelled:
    """Read the rows that the model has learned from.

    Beside new rows, which `reading` describes, a training file is read as it was in training.
    """
    if not isinstance(earlier, str | os.PathLike):
        if isinstance(earlier, Examples):
            return Labelled.of(model, earlier)
        pair = list(earlier) if isinstance(earlier, Iterable) else []
        if len(pair) not in (1, 2):
            raise InputError("earlier must be a file, the result of read_examples, or a pair (X, y).")
        return Labelled.of(model, *pair)
    if model.schema.reading.options and not is_alone:
        reading = {"unknown_labels": reading.get("unknown_labels", "error")}
    examples = _read(model, model.labels.taxonomy, earlier, reading)
    log.info(examples.summary)
    return Labelled.of(model, examples)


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
    return read_examples(
        path, schema=model.schema, taxonomy=taxonomy and with_roots(taxonomy, former), **reading
    )


def _corrected_column(schema: Schema, path: Place, reading: ExampleKeywords) -> tuple[str, ...]:
    """Find the column that holds the corrections in an output of predict. Any other file gives none."""
    if path == "-" or not schema.kinds:
        return ()
    options = DataOptions.among(reading)
    first = next(read_batches(path, schema, text=as_names(reading.get("text")), size=1, **options))
    columns, own = set(map(heading_key, first.columns)), list(map(heading_key, schema.reading.label))
    if _ANSWERS not in columns or _ANSWERS in own:
        return ()
    candidates = [
        name for name in (*schema.reading.label, _ANSWERS, "predicted_labels") if heading_key(name) in columns
    ]
    if len(candidates) > 1:
        raise InputError(
            f"{path}: The corrections could be in any of {listing(candidates)}. Name one with --label."
        )
    return (_ANSWERS,)


def _without_parent_answers(model: Model, rows: Labelled) -> Labelled:
    """Drop the rows whose answer is empty or still a backed-off parent, since they have no label to learn."""
    known, hierarchy = model.labels.numbers, model.labels.hierarchy
    parents = {x for x in rows.ids if x not in known and x in hierarchy and hierarchy.children(x)}
    keep = np.array([bool(row) and parents.isdisjoint(row) for row in rows.id_lists])
    if not keep.all():
        log.info(f"Left out {(~keep).sum():,} rows whose predicted is empty, or still a parent category.")
    return rows.take(keep)
