"""What the tables that people bring have in common: rows, decisions, rules and crosswalks."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from taxolearn._data.cells import as_list, as_text, is_blank
from taxolearn._data.options import DataOptions
from taxolearn._io.labels.repair import Readings
from taxolearn._io.opening import open_rows
from taxolearn._io.table import Table
from taxolearn._project.labels import CANNOT_BE_CODED, packed
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import folded
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known

Options = Mapping[str, Any]  # as the user gave them


@contextmanager
def open_table(data: Any, headings: Sequence[str], options: Options) -> Iterator[Table]:
    """A path or a data frame, without its blank rows and repeated headers."""
    with open_rows(data, DataOptions(**options), headings, None) as table:
        if not isinstance(table, Table):
            raise InputError(
                f"{data} is a matrix, but a project holds tables. Give it one with named columns."
            )
        table.rows = (
            (line, cells)
            for line, cells in table.rows
            if not all(is_blank(cell) or cell == [] for cell in cells)
            and (cells != table.columns or table.named_by_format)
        )
        yield table


def column(table: Table, *names: str | None) -> int | None:
    """The first of these columns that the table has."""
    return next((table.find(name, "") for name in names if name and table.matches(name)), None)


def source_column(table: Table) -> int | None:
    """Where an export says who answered each row."""
    return None if column(table, "label_name") is None else column(table, "source")


def cell_text(cells: Sequence[object], at: int | None) -> str:
    return "" if at is None else as_text(cells[at]).strip()


class LabelReader:
    """What the cells of a label column mean. A code may have lost its zeros, or be given by its name."""

    def __init__(self, taxonomy: Taxonomy, separator: str = "|", path_sep: str | None = None) -> None:
        self._taxonomy, self._separator = taxonomy, separator
        self._readings = Readings(taxonomy, path_sep)
        self._of_text = lru_cache(1 << 16)(self._labels)

    def __call__(self, cell: object) -> tuple[str | None, str]:
        """The packed labels, or None for an empty cell; and the reason, if it says "cannot be coded: ..."."""
        return self._of_text(cell) if isinstance(cell, str) else self._labels(cell)

    def node(self, label: str) -> str:
        found = [label] if label in self._taxonomy else self._readings(label)
        if len(found) != 1:
            check_known(self._taxonomy, [label], f"It could be {listing(found)}." if found else "")
        return found[0]

    def _labels(self, cell: object) -> tuple[str | None, str]:
        if isinstance(cell, str):
            if cell in self._taxonomy:
                return packed([as_text(cell)]), ""
            verdict, _, reason = cell.partition(":")
            if folded(verdict) == CANNOT_BE_CODED and not self._readings(cell):
                return packed([]), reason.strip()
        labels = [self.node(label) for label in as_list(cell, self._separator)]
        return packed(labels) if labels else None, ""


@contextmanager
def at_line(table: Table, line: int) -> Iterator[None]:
    """Name the place in any complaint."""
    try:
        yield
    except InputError as error:
        raise table.error(str(error), line) from None
