"""The columns of an export, and how to know one when it comes back."""

import re
from collections.abc import Collection, Sequence

from taxolearn._data.cells import as_text
from taxolearn._io.table import Table, heading_key
from taxolearn._project.sources.model import SUGGESTIONS

_ANSWER = ["id", "label", "label_name", "source", "confidence"]
_SUGGESTED = [f"suggestion{part}_{rank + 1}" for rank in range(SUGGESTIONS) for part in ("", "_name")]
QUEUE_COLUMNS = [*_ANSWER, "reason", "note", "why", *_SUGGESTED, "batch", "stamp"]
# Columns that tell an export: two of the first kind or, among files of labels, one of the second.
_MARKS = ("label_name", "source", "confidence", "certificate", "stamp")
_LONE_MARKS = ("label_name", "confidence", "certificate", "model_id", "old_label", "why", "suggestion_1")


def answer_columns(revisions: int) -> list[str]:
    """List what an export adds to a batch's own columns, with the former codes for each revision."""
    former = ["old_label" if back == 1 else f"old_label_{back}" for back in range(1, revisions + 1)]
    return [*_ANSWER, "certificate", *former, "model_id", "coder", "note", "batch", "stamp"]


ADDED_COLUMNS = {*QUEUE_COLUMNS, *answer_columns(1)}  # by either kind of export


def is_added_column(heading: str) -> bool:
    """Tell whether a heading is one that an export adds, of the answers or of the queue."""
    return re.sub(r"(?<=old label) \d+", "", heading_key(heading)) in map(heading_key, ADDED_COLUMNS)


def is_queue(table: Table) -> bool:
    """Tell by its columns whether a table is an export of the queue."""
    return bool(table.matches("why") and table.matches("reason")) or bool(table.matches("suggestion_1"))


def is_export(table: Table, batch_columns: Collection[str] | None = None) -> bool:
    """Tell by its columns whether a table is a project's export, or what is left of one.

    A file of rows may well have one column such as "confidence", so `add` needs more than that. `label`
    passes the `batch_columns`, and then any one of an export's columns that no batch has will do: an export
    that it took for a plain file would have the machine's answers recorded as a person's.
    """
    if batch_columns is not None:
        own = set(map(heading_key, batch_columns))
        if any(table.matches(name) for name in _LONE_MARKS if heading_key(name) not in own):
            return True
    marks = [name for name in _MARKS if table.matches(name)]
    has_marks = len(marks) > 1 or "certificate" in marks or is_queue(table)
    return has_marks and bool(table.matches("id") and table.matches("label"))


def unprefixed_inputs(table: Table, batch_columns: Collection[str]) -> set[int]:
    """Return where an export has a batch's columns under their own names.

    Store 1 wrote no `coder`, `note`, `batch` or `stamp`, so an input of such a name got no prefix there.
    """
    first_added = table.first_of("id") or 0
    places = (table.first_of(name) for name in batch_columns if not table.matches(f"input_{name}"))
    return {at for at in places if at is not None and at < first_added}


def own_column(table: Table, heading: str) -> int | None:
    """Return where a table has one of a batch's columns, which an export may have renamed; or None."""
    return table.first_of(f"input_{heading}", heading)


def cell_text(cells: Sequence[object], at: int | None) -> str:
    """Return a line's cell as text without outer spaces; "" if there is no such column."""
    return "" if at is None else as_text(cells[at]).strip()
