"""The columns of an export, and how to know one when it comes back."""

from collections.abc import Sequence

from taxolearn._data.cells import as_text
from taxolearn._io.table import Table
from taxolearn._project.sources.model import SUGGESTIONS

_ANSWER = ["id", "label", "label_name", "source", "confidence"]
_SUGGESTED = [f"suggestion{part}_{rank + 1}" for rank in range(SUGGESTIONS) for part in ("", "_name")]
QUEUE_COLUMNS = [*_ANSWER, "reason", "note", "why", *_SUGGESTED, "batch", "stamp"]


def answer_columns(revisions: int) -> list[str]:
    """List what an export adds to a batch's own columns, with the former codes for each revision."""
    former = ["old_label" if back == 1 else f"old_label_{back}" for back in range(1, revisions + 1)]
    return [*_ANSWER, "certificate", *former, "model_id", "coder", "note", "batch", "stamp"]


def is_queue(table: Table) -> bool:
    return bool(table.matches("why") and table.matches("reason")) or bool(table.matches("suggestion_1"))


def is_export(table: Table) -> bool:
    """Tell whether a table has the columns that only a project's export has, or some of them."""
    marks = [
        name for name in ("label_name", "source", "confidence", "certificate", "stamp") if table.matches(name)
    ]
    has_marks = len(marks) > 1 or "certificate" in marks or is_queue(table)
    return has_marks and bool(table.matches("id") and table.matches("label"))


def own_column(table: Table, heading: str) -> int | None:
    """Find one of a batch's columns, which an export renames if it needs the name."""
    return table.first_of(f"input_{heading}", heading)


def cell_text(cells: Sequence[object], at: int | None) -> str:
    return "" if at is None else as_text(cells[at]).strip()
