"""What the tables that people bring have in common: rows, decisions, rules and crosswalks."""

from collections.abc import Mapping, Sequence
from typing import Any

from taxolearn._data.cells import as_text
from taxolearn._io.table import Table

Options = Mapping[str, Any]  # as the user gave them


def source_column(table: Table) -> int | None:
    """Where an export says who answered each row."""
    return table.first_of("source") if table.matches("label_name") else None


def cell_text(cells: Sequence[object], at: int | None) -> str:
    return "" if at is None else as_text(cells[at]).strip()
