"""A file of rows to add, read as the project's earlier files were."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from hashlib import sha256
from pathlib import Path
from typing import Any

from taxolearn._data.cells import as_number, decimal_marks, is_blank
from taxolearn._data.options import DataOptions, ExampleKeywords, as_names
from taxolearn._io.labelled_rows import LabelledRows
from taxolearn._io.opening import open_table
from taxolearn._io.table import Table, at_line
from taxolearn._opinions.questions import OpinionParser
from taxolearn._project.exchange.layout import answer_columns, cell_text, is_export, unprefixed_inputs
from taxolearn._project.facts import PERSON, ProjectBatch, Upload, match_keys
from taxolearn._project.revisions import Revisions
from taxolearn._project.store.staging import IncomingRows
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_ID
from taxolearn._runtime.progress import progress
from taxolearn._taxonomy.ids import LabelSet

_REMEMBERED = ("format", "sheet", "decimal", "path_sep")  # the others would misread the next file
_MOMENTS = date, time, timedelta
_SAMPLE = 2000  # rows


@dataclass(frozen=True)
class ColumnChoice:
    """What a user said of one file's columns. What they leave open is as in earlier files."""

    id: str | None = None  # "" to number the rows
    hide: Sequence[str] = ()
    weight: str | None = None  # "" for none
    keywords: ExampleKeywords = field(default_factory=ExampleKeywords)
    opinion: str | None = None  # "" for none
    opinion_confidence: str | None = None
    reads_labels: bool = True


def file_name(data: object) -> str:
    """Return the name of the file that `data` is the path of; "" for a frame or standard input."""
    return Path(data).name if isinstance(data, str | os.PathLike) and data != "-" else ""


def _ending(data: object) -> str:
    """Return a file's last ending in lower case, such as ".csv"; "" for a frame."""
    return Path(file_name(data)).suffix.lower()


@contextmanager
def open_rows(
    data: object, earlier: Sequence[ProjectBatch], choice: ColumnChoice
) -> Iterator[tuple[Table, ExampleKeywords]]:
    """Open a file of rows, and yield its table with the reading options that were used.

    Those default to the options of the last file with the same ending, but for a sheet that this one lacks.
    """
    alike = [each.upload.options for each in earlier if each.upload.ending == _ending(data)]
    keywords: Any = {  # the user's, over those that were remembered
        **(alike[-1] if alike else {}),
        **{k: v for k, v in choice.keywords.items() if v is not None},
    }
    named = [
        *as_names(keywords.get("text")),
        *(x for x in as_names(keywords.get("features")) if "*" not in x),
    ]
    headings = named or (list(earlier[0].upload.kinds) if earlier else ["text"])
    with ExitStack() as stack:
        try:
            table = stack.enter_context(open_table(data, headings, **DataOptions.among(keywords)))
        except InputError:
            if choice.keywords.get("sheet") is not None or keywords.pop("sheet", None) is None:
                raise
            table = stack.enter_context(open_table(data, headings, **DataOptions.among(keywords)))
        yield table, keywords


def peek(table: Table, count: int = _SAMPLE) -> list[list[object]]:
    """Return the cells of a table's first rows, and leave them to be read."""
    return [cells for _, cells in table.peek(count)]


def strip_export(table: Table, batch: ProjectBatch, revisions: int) -> None:
    """Change an export's table, in place, to just one batch's rows, with their own columns and ids."""
    added = set(answer_columns(revisions)) - {"id"}
    inputs = unprefixed_inputs(table, batch.upload.columns)
    names = {at: name for at, name in enumerate(table.columns) if name not in added or at in inputs}
    for at, name in names.items():
        if name not in batch.upload.columns and name.removeprefix("input_") in batch.upload.columns:
            names[at] = name.removeprefix("input_")
    wanted = [*batch.upload.columns, *([] if batch.upload.id_column else ["id"])]
    kept = {name: at for at, name in reversed(names.items()) if name in wanted}
    places, batch_at = [kept[name] for name in wanted if name in kept], table.first_of("batch")
    if batch_at in inputs:
        batch_at = None
    table.columns = [names[at] for at in places]
    table.rows = (
        (line, [cells[at] for at in places])
        for line, cells in table.rows
        if cell_text(cells, batch_at) in ("", batch.name)
    )


def _as_hashed(columns: list[list[object]]) -> bytes:
    """Spell out rows, given by column, for a file's digest. A date is its text, as store 1 kept it."""
    plain = [[str(cell) if isinstance(cell, _MOMENTS) else cell for cell in cells] for cells in columns]
    return "".join(map(repr, map(list, zip(*plain, strict=True)))).encode()


class RowFile:
    """Reads a file of rows for `add`.

    Making it settles the columns. `rows` then reads the file, after which `upload` describes it.
    """

    def __init__(
        self,
        table: Table,
        revisions: Revisions,
        earlier: Sequence[ProjectBatch],
        choice: ColumnChoice,
        keywords: ExampleKeywords,
    ) -> None:
        self.table, self._keywords, self._sample = table, keywords, peek(table)
        self._revisions = revisions
        self._uploads = [each.upload for each in reversed(earlier)]
        self.id_at = self._column(choice.id, "--id", [*(each.id_column for each in self._uploads), "id"])
        self._weight_at = self._column(choice.weight, "--weight", [each.weight for each in self._uploads])
        self._hidden_at = {table.find(name, "Correct --hide.") for name in choice.hide}
        self._hidden_at.update(at for each in self._uploads for x in each.hidden for at in table.matches(x))
        self._opinion_at, self._confidence_at = self._opinion_columns(choice)
        # A coder who saw which label is the opinion's could not audit it.
        self._hidden_at.update(at for at in (self._opinion_at, self._confidence_at) if at is not None)
        separators = [each.label_sep for each in self._uploads if each.label_sep is not None]
        self._label_sep = keywords.get("label_sep", separators[0] if separators else None)
        source_at = table.first_of("source") if is_export(table) else None
        self._rows = LabelledRows(
            table,
            revisions.taxonomy(),
            kinds=self._uploads[0].kinds if earlier else None,
            reserved=[at for at in (self.id_at, self._weight_at, *self._hidden_at) if at is not None],
            # The machine's answers in another project's export are no examples.
            is_unlabelled=lambda cells: (
                not choice.reads_labels or cell_text(cells, source_at) not in ("", PERSON)
            ),
            **keywords | {"label": self._label_columns(), "label_sep": self._label_sep},
        )
        if shown := [table.columns[at] for at in self._rows.input_places.values() if at in self._hidden_at]:
            raise table.error(
                f"Coders must see {listing(shown)}, which the model reads. Hide only other columns."
            )
        if self._opinion_at in self._rows.label_places:
            raise table.error(
                "A second opinion is no person's label. Give --opinion another column, or --label."
            )
        self._check = OpinionParser(revisions.taxonomy())
        self._digest, self._reading_digest, self._marks = sha256(), sha256(), {".", ","}
        self._total_weight, self._weighted = 0.0, 0
        self._ambiguous_line: int | None = None

    @property
    def inputs(self) -> list[str]:
        """The headings of the columns that a model reads."""
        return [self.table.columns[at] for at in self._rows.input_places.values()]

    @property
    def labels(self) -> list[str]:
        """The headings of the label columns."""
        return [self.table.columns[at] for at in self._rows.label_places]

    @property
    def left_out(self) -> int:
        """How many rows were skipped for an unknown label."""
        return self._rows.left_out

    @property
    def summary(self) -> str:
        """How the file is read, in words."""
        parts = [self.table.form, f"inputs {listing(self.inputs, 4)}"]
        parts.append(f"label {listing(self.labels)}" if self.labels else "no label column")
        parts.append("no id column" if self.id_at is None else f"id {listing([self._name(self.id_at)])}")
        if self._weight_at is not None:
            parts.append(f"weight {listing([self._name(self._weight_at)])}")
        if self._opinion_at is not None:
            parts.append(f"second opinion {listing([self._name(self._opinion_at)])}")
        if self._hidden_at:
            parts.append(f"hidden {listing(self._hidden)}")
        return "; ".join(parts)

    def rows(self) -> Iterator[IncomingRows]:
        """Yield the file's rows in blocks, once their ids, labels and weights are checked."""
        needs_checks = self._revisions.crosswalks or {self.id_at, self._weight_at, self._opinion_at} != {None}
        with progress("Reading rows") as advance:
            for block, inputs, verdicts in self._rows:
                cells = [list(column) for column in block.columns]
                inputs = [list(column) for column in inputs]
                lines = block.lines.tolist()
                keys, (labels, notes) = match_keys(inputs), zip(*verdicts, strict=True)
                self._digest.update(_as_hashed(cells))
                self._reading_digest.update(repr((keys, verdicts)).encode())
                ids = (
                    list(map(self._checked, lines, zip(*cells, strict=True), keys, labels))
                    if needs_checks
                    else [None] * len(lines)
                )
                yield IncomingRows(lines, ids, keys, cells, inputs, labels, notes)
                advance(len(lines))
        self._check.warn_of_faults(f"the column {self._name(self._opinion_at)!r}")

    def _checked(
        self, line: int, cells: Sequence[object], key: int | None, labels: LabelSet | None
    ) -> str | None:
        """Check a row's id, labels, weight and second opinion, and return its id if the file has ids."""
        id = None if self.id_at is None else self._checked_id(cell_text(cells, self.id_at), line)
        if labels and self._revisions.crosswalks:
            with at_line(self.table, line):
                codes = (cell_text(cells, at) for at in self._rows.label_places[-1:])
                self._revisions.check_not_retired(codes, self._revisions.version)
        if self._weight_at is not None:
            self._check_weight(cells[self._weight_at], line, is_empty=key is None)
        if self._opinion_at is not None:
            self._check(cells[self._opinion_at], cell_text(cells, self._confidence_at))
        return id

    def upload(self, data: object) -> Upload:
        """Return the record of how the file was read. Call it after all rows have been read."""
        if self._ambiguous_line and len(self._marks) > 1 and not self._keywords.get("decimal"):
            raise self.table.error("The weight has two readings. Pass --decimal.", self._ambiguous_line)
        options = {
            name: value
            for name, value in self._keywords.items()
            if name in _REMEMBERED and isinstance(value, str | int)
        }
        if "sheet" in options:
            options["sheet"] = self.table.settled.get("sheet", options["sheet"])
        return Upload(
            digest=self._digest.hexdigest(),
            columns=self.table.columns,
            kinds=self._rows.kinds,
            headings={name: self.table.columns[at] for name, at in self._rows.input_places.items()},
            id_column=self._name(self.id_at),
            label_columns=self.labels,
            label_sep=self._label_sep,
            hidden=self._hidden,
            weight=self._name(self._weight_at),
            weight_decimal=self._keywords.get("decimal") or max(self._marks, default="."),
            ending=_ending(data),
            options=options,
            opinion=self._name(self._opinion_at),
            opinion_confidence=self._name(self._confidence_at),
            reading_digest=self._reading_digest.hexdigest(),
        )

    @property
    def _hidden(self) -> list[str]:
        """The headings of the columns that coders are not shown."""
        return [self.table.columns[at] for at in sorted(self._hidden_at)]

    def _name(self, at: int | None) -> str | None:
        """Return the heading of the column at an index; None for None."""
        return None if at is None else self.table.columns[at]

    def _column(self, name: str | None, flag: str, usual: Sequence[str | None]) -> int | None:
        """Return the index of the column that the user named, or else of the first `usual` one; or None.

        The name "" asks for no column.
        """
        if name is None:
            return self.table.first_of(*usual)
        return self.table.find(name, f"Correct {flag}.") if name else None

    def _opinion_columns(self, choice: ColumnChoice) -> tuple[int | None, int | None]:
        """Return the places of a second opinion's labels, and of its confidence."""
        labels = self._column(choice.opinion, "--opinion", [each.opinion for each in self._uploads])
        if labels is None:
            if choice.opinion_confidence:
                raise InputError("--opinion-confidence needs --opinion, the column of labels.")
            return None, None
        usual = [each.opinion_confidence for each in self._uploads if each.opinion == self._name(labels)]
        return labels, self._column(choice.opinion_confidence, "--opinion-confidence", usual)

    def _label_columns(self) -> list[str]:
        """Return the label columns: those named, or else the first filled of an upload's and `label(s)`."""
        if named := as_names(self._keywords.get("label")):
            return named
        usual = [each.label_columns for each in self._uploads if each.label_columns] + [["label"], ["labels"]]
        present = [names for names in usual if all(map(self.table.matches, names))]
        for names in present:
            first = self.table.matches(names[0])[0]
            if not all(is_blank(cells[first]) for cells in self._sample):
                return names
        return present[0] if present else []

    def _checked_id(self, id: str, line: int) -> str:
        """Return an id as it is, or raise if it is empty or too long."""
        if not id:
            raise self.table.error(
                "The id '' is empty. Fill it in, or pass --id '' to have the rows numbered.", line
            )
        if len(id) > MAX_ID:
            raise self.table.error(f"An id has at most {MAX_ID:,} characters. Check --id.", line)
        return id

    def _check_weight(self, cell: object, line: int, *, is_empty: bool) -> None:
        """Raise if a weight is no number from 0 up, or is a total. Note which decimal marks it allows."""
        weight = as_number(cell, self._keywords.get("decimal") or ".")
        if weight is None or not 0 <= weight < math.inf:
            raise self.table.error(
                f"A weight is a number from 0 up, unlike {listing([cell])}. Correct it.", line
            )
        may_be_total = is_empty and self._weighted > 2 and weight > 0
        if may_be_total and math.isclose(weight, self._total_weight, rel_tol=1e-4):
            raise self.table.error("Its weight is the sum of those above, so it is a total. Delete it.", line)
        self._total_weight, self._weighted = self._total_weight + weight, self._weighted + 1
        if type(cell) is str and (marks := decimal_marks(cell)):
            self._marks &= set(marks)
            if len(marks) > 1 and not self._ambiguous_line:
                self._ambiguous_line = line
