"""An output of `predict` that a person may have corrected.

A line whose `predicted` no longer goes with its `predicted_name` has been edited.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from taxolearn._data.cells import as_text
from taxolearn._data.keys import exact_keys
from taxolearn._data.options import DataOptions, ExampleKeywords
from taxolearn._data.texts import Texts, coded
from taxolearn._io.examples import Examples
from taxolearn._io.opening import open_table
from taxolearn._io.table import Table
from taxolearn._model.file import model_id
from taxolearn._model.model import Model
from taxolearn._model.predictions import PARENT, Request
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import folded
from taxolearn._workflows.labelled import ANSWERS, Labelled

_NAMES = "predicted_name"
_OWN_COLUMN = re.compile(r"(predicted|confidence|example)(_\w+)?|decision|second_opinion|model_id")
_EDITABLE = ".csv", ".tsv", ".xlsx"
_BLOCK_ROWS = 65_536


class AnswerLine(NamedTuple):
    """What a line says beside its answer. A cell is None where the file lacks the column."""

    name: str | None = None
    decision: str | None = None
    model_id: str | None = None


def read_answer_lines(path: Place, reading: ExampleKeywords, examples: Examples) -> list[AnswerLine]:
    """Read what stands beside the answer of each of the `examples`, which came from this path."""
    lines = {}
    with open_table(path, [ANSWERS, *examples.schema.names], **DataOptions.among(reading)) as table:
        places = list(map(table.first_of, (_NAMES, "decision", "model_id")))
        for line, cells in table.rows:
            said = (None if at is None else as_text(cells[at]).strip() for at in places)
            lines[table.locate(line)] = AnswerLine(*said)
    files = examples.files or [table.name] * len(examples.lines)
    return [lines[place] for place in zip(files, examples.lines, strict=True)]


def without_parent_answers(model: Model, rows: Labelled, lines: list[AnswerLine]) -> Labelled:
    """Drop the rows whose answer is empty or still a backed-off parent, since they have no label to learn."""
    hierarchy = model.labels.hierarchy
    has_inner_labels = any(map(hierarchy.children, model.labels.ids))  # so a person may well choose one

    def is_parent(label: str, line: AnswerLine) -> bool:
        if label not in hierarchy or not hierarchy.children(label):
            return False
        if line.decision is None or not has_inner_labels:
            return label not in model.labels.numbers
        return line.decision == PARENT and not _is_edited(model, label, line.name)

    pairs = zip(rows.id_lists, lines, strict=True)
    keep = np.array([bool(row) and not any(is_parent(label, line) for label in row) for row, line in pairs])
    if not keep.all():
        log.info(f"Left out {(~keep).sum():,} rows whose predicted is empty, or still a parent category.")
    return rows.take(keep)


def check_corrections(model: Model, rows: Labelled, lines: list[AnswerLine]) -> None:
    """Refuse lines that would teach the model its own answer in place of a person's.

    Those are lines on which only the name was changed to another category's, and an older model's unedited
    answers for texts that have since been given another label.
    """
    best = model.infer(rows.batch, Request(probabilities=False)).ranking.numbers[:, 0]
    is_known = np.zeros(len(rows), bool)
    if model.known:
        is_known = model.known.votes_for(exact_keys(model.schema, rows.batch)).known
    hierarchy = model.labels.hierarchy
    categories = {folded(word) for node in hierarchy for word in (node, hierarchy.name(node))}
    identity, renamed, outdated = model_id(model), [], []
    for row, (labels, line) in enumerate(zip(rows.id_lists, lines, strict=True)):
        if len(labels) != 1 or not (line.name and line.model_id):
            continue
        is_edited, is_own = _is_edited(model, labels[0], line.name), labels[0] == model.labels.ids[best[row]]
        if line.model_id == identity and is_edited and is_own and folded(line.name) in categories:
            renamed.append(rows.place(row)[1])
        elif line.model_id != identity and is_known[row] and not (is_edited or is_own):
            outdated.append(rows.place(row)[1])
    if renamed:
        raise InputError(
            f"{rows.source}, row {listing(renamed, 12)}: {_NAMES!r} was changed, but only {ANSWERS!r} is "
            "read. Put the code there, or empty the name."
        )
    if outdated:
        raise InputError(
            f"{rows.source}, row {listing(outdated, 12)}: This is an older model's answer, and the text has "
            f"since been given another label. Delete the row or, if it is right, empty its {_NAMES!r}."
        )


def check_unedited(model: Model, target: Place | None) -> None:
    """Refuse to replace an earlier output to which a person has added a column, or changed an answer."""
    if target is None or Path(target).suffix.lower() not in _EDITABLE or not Path(target).is_file():
        return
    edit = None
    with suppress(InputError), open_table(target, [ANSWERS, _NAMES]) as table:  # else it is no output
        edit = next(_edits(model, table), None)
    if edit:
        raise InputError(f"{target} holds someone's work: {edit}. Write to another name, or delete it.")


def _edits(model: Model, table: Table) -> Iterator[str]:
    """Say what a person has changed in an output. Only this model's answers can be told from their names."""
    answers, names, ids = map(table.first_of, (ANSWERS, _NAMES, "model_id"))
    if answers is None or names is None or ids is None:
        return
    for heading in table.columns[answers:]:
        if not _OWN_COLUMN.fullmatch(heading):
            yield f"it has gained the column {heading!r}"
    identity = model_id(model)
    for block in table.blocks(_BLOCK_ROWS):
        if not len(block) or as_text(block.columns[ids][0]) != identity:
            return
        labels, named = (
            coded(cells if isinstance(cells, Texts) else list(map(as_text, cells)))
            for cells in (block.columns[answers], block.columns[names])
        )
        pairs = labels.codes.astype(np.int64) * len(block) + named.codes
        for row in np.sort(np.unique(pairs, return_index=True)[1]).tolist():
            if _is_edited(model, labels[row], named[row]):
                yield f"the answer on {table.unit} {block.lines[row]} was changed"


def _is_edited(model: Model, label: str, name: str | None) -> bool:
    """Tell whether a line's name is not that of its label. Without a column of names, none is."""
    hierarchy = model.labels.hierarchy
    return name is not None and folded(name) != folded(hierarchy.name(label) if label in hierarchy else "")
