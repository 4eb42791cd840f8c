"""Which columns of a table a model reads, and their values."""

import math
from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from taxolearn._data.cells import as_number, as_text, decimal_marks
from taxolearn._data.columns import BadNumber, as_numbers, as_vectors, holds_vectors
from taxolearn._data.options import DataOptions
from taxolearn._data.schema import CATEGORICAL, KINDS, NUMERIC, TEXT, VECTOR, Schema
from taxolearn._data.texts import Texts, cells_at
from taxolearn._io.rows import RowBlock
from taxolearn._io.table import Table, heading_key
from taxolearn._runtime.errors import InputError, listing

USUAL_LABELS = ("label", "labels", "subject_uris")


def label_columns(table: Table, names: Sequence[str]) -> list[int]:
    """Return the places of the label columns: those named, or else the format's own, or one like "label"."""
    if table.named_by_format and len(table.columns) == 2:
        return [1]
    remedy = "Name the column of labels with --label; a nested field is named like 'answers.topic'."
    if names:
        return list(dict.fromkeys(_find_columns(table, names, range(len(table.columns)), remedy)))
    if table.label_doubt:
        raise table.error(table.label_doubt)
    if table.targets:
        return list(table.targets)
    return [table.find(next(filter(table.matches, USUAL_LABELS), "label"), remedy)]


def choose_inputs(
    table: Table,
    rows: RowBlock,
    labels: Sequence[int],
    *,
    text: Sequence[str],
    features: Sequence[str],
    categorical: Sequence[str],
) -> dict[str, str]:
    """Choose the columns that a model is to read, and return the kind of each by its name.

    `labels` are the places of columns that may not be inputs. The keywords are the user's names of columns.
    """
    texts = [table.find(name, "Correct --text.") for name in text]
    forced = [table.find(name, "Correct --categorical.") for name in categorical]
    taken = {*labels, *texts}
    others = [
        at for at, name in enumerate(table.columns) if at not in taken and table.kinds.get(name) != "index"
    ]
    chosen = _find_columns(table, features, others, "Correct --features.")
    if not texts and not chosen:
        texts, chosen = _guess_inputs(table, rows, [at for at in others if at not in forced])
    if both := [table.columns[at] for at in (*texts, *chosen, *forced) if at in labels]:
        raise table.error(f"{listing(both)} cannot be both the label and an input. Correct --label.")
    undeclared = [at for at in (*texts, *chosen) if table.kinds.get(table.columns[at]) not in KINDS]
    vectors = [at for at in undeclared if holds_vectors(rows.columns[at])]
    kinds = {table.columns[at]: TEXT for at in texts} | {table.columns[at]: VECTOR for at in vectors}
    for at in dict.fromkeys(chosen + forced):
        name = table.columns[at]
        kind = CATEGORICAL if at in forced else table.kinds.get(name, "")
        if kind not in KINDS:
            # A stray word among numbers is a fault to point at, not a reason to make each number a category.
            kind = NUMERIC if _numeric_share(rows, at) > 0.5 else CATEGORICAL
        kinds.setdefault(name, kind)
    return dict(sorted(kinds.items(), key=lambda item: KINDS.index(item[1])))


def _find_columns(table: Table, names: Sequence[str], among: Sequence[int], remedy: str) -> list[int]:
    """Return the places of the named columns. A name with "*" is a pattern for the columns in `among`."""
    places = []
    for name in names:
        fitting = []
        if "*" in name and not table.matches(name):
            pattern = heading_key(name)
            fitting = [at for at in among if fnmatchcase(heading_key(table.columns[at]), pattern)]
        places += fitting or [table.find(name, remedy)]
    return places


def _guess_inputs(table: Table, rows: RowBlock, others: list[int]) -> tuple[list[int], list[int]]:
    """Return the places of the text columns and of the feature columns, for a user who named none."""
    if table.form.endswith("ARFF"):
        return [], others
    if table.matches("text"):
        return [table.find("text", "Use --text.")], []
    filled = [at for at in others if any(as_text(cell).strip() for cell in rows.columns[at])]
    numeric = [at for at in filled if _numeric_share(rows, at) > 0.5]
    if len(filled) == 1 and not numeric:
        return filled, []
    has_ids = any(heading_key(table.columns[at]) in ("id", "index", "column 1") for at in filled)
    if numeric and numeric == filled and not has_ids:
        return [], numeric
    raise table.error(
        f"No column is called 'text'. It has {listing(table.columns, 12)}. "
        "Name the columns to learn from with --text or --features ('*' is all others)."
    )


def _numeric_share(rows: RowBlock, at: int) -> float:
    """Return the share of numbers among a sample of the filled cells in the column at `at`.

    Amounts like "$5" count, so that they are pointed at rather than taken for categories.
    """
    sample = cells_at(rows.columns[at], np.arange(0, len(rows), len(rows) // 2000 + 1))
    bare = (cell.strip("$€£¥% ") if isinstance(cell, str) else cell for cell in sample)
    numbers = [as_number(cell, ".") for cell in bare]
    present = [number for number in numbers if number is None or not math.isnan(number)]
    return sum(number is not None for number in present) / len(present) if present else 1.0


def _first_object(cell: object) -> dict[object, object] | None:
    """Return the cell if it is a dict, or the first dict in it if it is a list, or else None."""
    items = cell if isinstance(cell, list) else [cell]
    return next((item for item in items if isinstance(item, dict)), None)


def file_headings(schema: Schema, text: Sequence[str]) -> dict[str, str]:
    """Return a file's heading for each of the schema's columns. `text` renames the text columns, in order."""
    texts = schema.named(TEXT)
    if text and len(text) != len(texts):
        raise InputError(f"The model reads {len(texts)} text columns. Give --text for each.")
    return {name: name for name in schema.names} | dict(zip(texts, text, strict=False))


class InputReader:
    """Turns a table's rows into a model's X, batch by batch."""

    def __init__(self, table: Table, schema: Schema, headings: dict[str, str], decimal: str | None) -> None:
        self._table, self._kinds = table, schema.kinds
        self._mark = DecimalMark(table, decimal, schema.reading.defaults)
        if table.named_by_format and len(headings) == 1:
            self.positions = dict.fromkeys(headings, 0)
        else:
            remedy = "The model reads that column: rename yours, or name it with --text."
            self.positions = {name: table.find(heading, remedy) for name, heading in headings.items()}

    def __call__(self, rows: RowBlock) -> dict[str, Sequence[object]]:
        """Return the values of each of the model's columns."""
        self.settle_decimal(rows)
        return {name: self._values(rows, at, self._kinds[name]) for name, at in self.positions.items()}

    def settle_decimal(self, rows: RowBlock) -> None:
        """Choose the table's decimal mark by these rows, or check them against the one already chosen."""
        numeric = [at for name, at in self.positions.items() if self._kinds[name] == NUMERIC]
        if numeric:
            self._table.settled["decimal"] = self._mark.settle(rows, numeric)

    def _texts(self, rows: RowBlock, at: int) -> Sequence[str]:
        """Return a column as texts. A code's text is its value label, and an object is refused."""
        name, cells = self._table.columns[at], rows.columns[at]
        labels = self._table.value_labels.get(name)
        if isinstance(cells, Texts) and not labels:
            return cells.composed()
        for line, cell in zip(rows.lines.tolist(), cells, strict=True):
            if type(cell) is not str and (inner := _first_object(cell)):
                paths = listing([f"{name}.{key}" for key in inner])
                raise self._table.error(f"{name!r} holds objects. Give --text a field, like {paths}.", line)
        texts = list(map(as_text, cells))
        if labels:
            return list(map(labels.get, texts, texts))
        return texts

    def _values(self, rows: RowBlock, at: int, kind: str) -> Sequence[object]:
        """Return a column as values of one kind, or name the line of a cell that is of another."""
        if kind == TEXT:
            return self._texts(rows, at)
        name, cells = self._table.columns[at], list(rows.columns[at])
        if kind == CATEGORICAL:
            return [as_text(cell).strip() for cell in cells]
        try:
            if kind == VECTOR:
                return [vector.tolist() for vector in as_vectors(cells, name)]
            return as_numbers(cells, name, str(self._table.settled["decimal"])).tolist()
        except BadNumber as error:
            fault = (
                "is not a vector of finite numbers, as long as the others. Correct or empty it."
                if kind == VECTOR
                else "is not a finite number. Correct or empty it, or train with --categorical."
            )
            message = f"{listing([cells[error.row]])} in the column {name!r} {fault}"
            raise self._table.error(message, int(rows.lines[error.row])) from None


class DecimalMark:
    """Chooses one decimal mark, "." or ",", for a whole file.

    Later cells may stop the reading, but they never change the mark.
    """

    def __init__(self, table: Table, given: str | None, defaults: DataOptions) -> None:
        self._table, self._is_certain = table, bool(given or table.decimal)
        self._mark = given or table.decimal or defaults.decimal
        delimiter = table.settled.get("delimiter")
        self._usual = "," if delimiter == ";" else "."
        self._is_like_training = bool(defaults.decimal) and delimiter in (None, defaults.delimiter)
        self._proved: set[str] = set()
        self._doubtful: dict[str, tuple[int, str]] = {}  # the first line and cell with each mark

    def settle(self, rows: RowBlock, columns: Sequence[int]) -> str:
        """Return the decimal mark, and refuse a cell of these numeric columns that has two readings."""
        if self._mark and self._is_certain:
            return self._mark
        for at in columns:
            self._gather_evidence(list(rows.columns[at]), rows.lines)
        if not self._mark:
            self._mark = min(self._proved) if len(self._proved) == 1 else self._usual
        for written, (line, cell) in self._doubtful.items():
            if self._proved:
                is_clear = self._proved == {self._mark}
            else:
                is_clear = self._is_like_training or written == self._mark == self._usual
            if not is_clear:
                raise self._table.error(f"{cell!r} has two readings. Pass --decimal , or --decimal .", line)
        return self._mark

    def _gather_evidence(self, cells: list[object], lines: np.ndarray) -> None:
        """Record the marks that a column's cells prove, and the first cells that either mark would fit."""
        for cell in dict.fromkeys(cell for cell in cells if type(cell) is str):
            marks = decimal_marks(cell)
            if len(marks) == 1:
                self._proved.add(marks)
            elif marks and (written := "," if "," in cell else ".") not in self._doubtful:
                self._doubtful[written] = int(lines[cells.index(cell)]), cell
