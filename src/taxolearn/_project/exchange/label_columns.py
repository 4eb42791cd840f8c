"""What each column is in a file that comes back from a coder."""

import re
from collections.abc import Sequence

from taxolearn._data.schema import TEXT
from taxolearn._io.table import Table, heading_key
from taxolearn._project.exchange.layout import (
    is_added_column,
    is_export,
    is_queue,
    own_column,
    unprefixed_inputs,
)
from taxolearn._project.facts import ProjectBatch, Upload
from taxolearn._runtime.errors import listing
from taxolearn._taxonomy.ids import folded

# In an export these are its own, and so never a batch's text.
_NEVER_TEXTS = (
    "id",
    "label",
    "source",
    "confidence",
    "certificate",
    "reason",
    "why",
    "coder",
    "batch",
    "stamp",
)


class LabelColumns:
    """The index of each column of a table of labels, or None where the table lacks it.

    `headings` are those of every file that was added, also of one that has been replaced since.
    """

    def __init__(self, table: Table, batches: Sequence[ProjectBatch], headings: Sequence[str]) -> None:
        uploads = [each.upload for each in reversed(batches)]
        self.is_export, self.is_queue = is_export(table, headings), is_queue(table)
        self.id, self.label = _id_and_label(table, uploads, is_export=self.is_export)
        self.texts = {each.id: _text_columns(table, each) for each in batches}
        inputs = {at for columns in self.texts.values() for at in columns.values()}
        if self.is_export:
            inputs |= unprefixed_inputs(table, headings)

        def added(name: str) -> int | None:
            """Find a column that an export adds, unless that heading is an input's."""
            return None if (at := table.first_of(name)) in inputs else at

        self.note, self.batch, self.stamp, self.source = map(added, ("note", "batch", "stamp", "source"))
        self.name, self.reason = added("label_name"), table.first_of("reason")
        self.shown = [at for at, name in enumerate(table.columns) if re.fullmatch(r"suggestion_\d", name)]
        # An export's last columns, with none that proves it one: a person's own file may have them too.
        is_doubtful = not self.is_export and None not in (self.note, self.batch)
        self.coder = added("coder") if is_doubtful and "coder" not in map(heading_key, headings) else None

        others = {
            at for at, name in enumerate(table.columns) if not (is_added_column(name) or at == self.label)
        }
        label_headings = (name for each in uploads for name in each.label_columns)
        # The label columns of the batches' own files, which an export only repeats
        places = {own_column(table, name): name for name in label_headings}
        self.input_labels = {at: places[at] for at in others if at in places}
        self.foreign = sorted(others - {own_column(table, name) for name in headings})  # which a coder added


def _id_and_label(table: Table, uploads: Sequence[Upload], *, is_export: bool) -> tuple[int, int]:
    """Find the columns of ids and of labels, by an export's headings or by those of the added files."""
    named_ids = [each.id_column for each in uploads]
    # Outside an export, an input called "id" is not the ids if another column was named for those.
    has_input_id = any("id" in map(heading_key, each.columns) for each in uploads) and not is_export
    id = table.first_of(*named_ids, "id") if has_input_id else table.first_of("id", *named_ids)
    earlier_labels = [each.label_columns[0] for each in uploads if len(each.label_columns) == 1]
    label = table.first_of("label", "labels", *earlier_labels)
    if id is None or label is None:
        raise table.error(f"It needs the columns 'id' and 'label', but has {listing(table.columns, 12)}.")
    return id, label


def _text_columns(table: Table, batch: ProjectBatch) -> dict[int, int]:
    """Return the column of each of a batch's text inputs that a table has, by the input's place."""
    columns = {}
    for place, (name, kind) in enumerate(batch.upload.kinds.items()):
        heading = batch.upload.headings.get(name, name)
        if kind != TEXT or (at := own_column(table, heading)) is None:
            continue
        if not (is_export(table) and folded(table.columns[at]) in _NEVER_TEXTS):
            columns[place] = at
    return columns
