"""Reading labelled rows, in any format, against a taxonomy."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple, Unpack

import numpy as np

from taxolearn._data.cells import as_text, is_blank
from taxolearn._data.options import ExampleKeywords, ExampleOptions, Names, as_names
from taxolearn._data.reading import Reading
from taxolearn._data.schema import KINDS, TEXT, Schema
from taxolearn._data.texts import may_be_blank
from taxolearn._io.columns import Inputs, choose_inputs, file_headings, label_columns
from taxolearn._io.labels.ids import Understood, understand
from taxolearn._io.labels.tally import LabelTally
from taxolearn._io.opening import filled_rows, open_rows
from taxolearn._io.rows import LINES_PER_FILE, RowBlock
from taxolearn._io.table import MatrixFiles, Table
from taxolearn._runtime.errors import InputError, counted, listing
from taxolearn._taxonomy.taxonomy import Taxonomy, from_outline

HEAD_ROWS = 5
_BLOCK_ROWS = 65_536


class NoRows(InputError):
    """One file of many may have none."""


class TableHead(NamedTuple):
    """What only a preview needs."""

    columns: list[str]  # all the table's, used or not
    head: list[list[Any]]  # the cells of its first rows, as they came
    options: dict[str, Any]  # with which `read_examples` reads the file in this way, and guesses nothing


@dataclass(frozen=True, kw_only=True, eq=False)
class Examples:
    """Labelled rows, ready to train on or to evaluate with."""

    X: Any = field(repr=False)
    """A table's columns by name: texts and categories as str, numbers as float. Or a matrix."""
    y: list[str] | list[list[str]] = field(repr=False)
    """A label for each row if every row has exactly one, or else a list for each."""
    text_columns: list[str]
    """The columns of X that are free text."""
    taxonomy: Taxonomy | None
    """The one given, or the one that paths, level columns or an ARFF header imply."""
    schema: Schema = field(repr=False)
    """The columns and settings with which `read_examples` reads another file in the same way."""
    lines: list[int] = field(repr=False)
    """Where each row stands in the file."""
    summary: str
    """What was understood, in words."""
    left_out: int = 0
    """The rows that lost a label, because the taxonomy lacks it and `unknown_labels` was "skip"."""
    source: str = ""
    """The name of the file."""
    files: list[str] = field(default_factory=list, repr=False)
    """Each row's file, if there are several."""
    sheet: str = ""
    """The sheet that was read, of a workbook with several."""
    _shifts: dict[int, int] = field(
        default_factory=dict, repr=False
    )  # by row: its line less its spreadsheet row
    _head: TableHead | None = field(default=None, repr=False)


@dataclass
class _RawRows:
    """A file's rows before their labels are understood."""

    tally: LabelTally  # a matrix has a table too, to name places and to hold notes
    numbers: list[int]  # of each row in the tally
    X: Any
    lines: list[int]
    schema: Schema
    head: list[list[Any]] = field(default_factory=list)
    shifts: dict[int, int] = field(default_factory=dict)  # by line

    @property
    def table(self) -> Table:
        return self.tally.table


def read_examples(
    source: Any,
    *,
    taxonomy: Taxonomy | None = None,
    schema: Schema | None = None,
    **keywords: Unpack[ExampleKeywords],
) -> Examples:
    """Read labelled rows from a file, a folder or pattern of files, "-" (standard input) or a data frame.

    `text`, `features` and `label` name columns. `label_sep` separates the labels of a row. A label that the
    taxonomy lacks is an "error", or `unknown_labels` says to "skip" or "keep" it. `schema` is that of an
    earlier result, or a model's `schema_`.

    The other keywords are `format`, `encoding`, `delimiter`, `quoting`, `sheet`, `header_row`, `decimal`,
    `fill_down`, `path_sep`, `categorical`, `label_form`, `ancestors`, `unlabelled`, `feature_zero` and
    `label_file`, as in docs/files.md.
    """
    options = ExampleOptions.of(keywords)
    texts, features, labels = map(
        as_names, (keywords.get("text"), keywords.get("features"), keywords.get("label"))
    )
    headings = expected_headings(texts, features, labels, schema)
    with open_rows(source, options, headings, schema, renamed=bool(texts)) as opened:
        if isinstance(opened, Table):
            rows = _table_rows(opened, texts, features, labels, options, schema)
        elif texts or features or labels:
            raise InputError(
                f"{opened.name}: It is a matrix with no named columns. Drop --text, --features and --label."
            )
        else:
            rows = _matrix_rows(opened, options, schema)
    if taxonomy is None and rows.table.outline:
        taxonomy = from_outline(rows.table.outline)
    found = understand(rows.tally, taxonomy, keywords, schema)
    own = rows.schema.reading
    rows.schema = replace(
        rows.schema, reading=replace(found.reading, format=own.format, drop_zero=own.drop_zero)
    )
    given = {name: value for name, value in ExampleOptions.among(keywords).items() if value is not None}
    if keywords.get("unknown_labels", "error") != "error":
        given["unknown_labels"] = keywords["unknown_labels"]
    return _finished(
        rows, found, _repeating_options(rows.table, rows.schema) | given, is_first=schema is None
    )


def expected_headings(text: Names, features: Names, label: Names, known: Schema | None = None) -> list[str]:
    texts, others = as_names(text), as_names(features)
    if known:
        inputs = list(file_headings(known, texts).values())
    else:
        inputs = [*texts, *(name for name in others if "*" not in name)] or ([] if others else ["text"])
    return [*inputs, *(as_names(label) or (known.reading if known else Reading()).label or ["label"])]


def _table_rows(
    table: Table,
    text: list[str],
    features: list[str],
    label: list[str],
    options: ExampleOptions,
    known: Schema | None,
) -> _RawRows:
    if known and not label and all(map(table.matches, known.reading.label)):
        label = list(known.reading.label)
    labels = label_columns(table, label)
    if labels != list(table.targets):
        table.label_form = None
    table.rows = filled_rows(table)
    if not len(rows := RowBlock.join(list(table.blocks(_BLOCK_ROWS)))):
        raise NoRows(table.error("It has no rows below its header. Check the file, or --header-row."))
    shifts = _shifts(rows) if table.unit == "line" else {}
    schema = known or Schema(
        choose_inputs(
            table, rows, labels, text=text, features=features, categorical=as_names(options.categorical)
        )
    )
    inputs = Inputs(table, schema, file_headings(schema, text if known else ()), options.decimal)
    used = [*labels, *inputs.positions.values()]
    # A row that fills only other columns is a note beside the table.
    suspects = np.logical_and.reduce([may_be_blank(rows.columns[at]) for at in used])
    rows = rows.without(lambda cells: all(is_blank(cells[at]) for at in used), suspects)
    if not len(rows):
        raise table.error("The chosen columns are empty. Check --text and --label.")
    tally = LabelTally(table, [table.columns[at] for at in labels])
    numbers = tally.add(rows.lines, [rows.columns[at] for at in labels]).tolist()
    X = {name: list(values) for name, values in inputs(rows).items()}
    head = [cells for _, cells in rows.take(slice(HEAD_ROWS))]
    schema = replace(schema, reading=Reading("lines" if table.named_by_format else "table"))
    return _RawRows(tally, numbers, X, rows.lines.tolist(), schema, head, shifts)


def _shifts(rows: RowBlock) -> dict[int, int]:
    """Count, for each line, the line breaks within cells that come before it. A spreadsheet ignores those."""
    files, skipped = rows.lines // LINES_PER_FILE, np.diff(rows.lines) - 1
    long_rows = np.flatnonzero((skipped > 0) & (np.diff(files) == 0))
    breaks = np.zeros(len(rows), np.int64)
    found = [sum(as_text(cell).count("\n") for cell in cells) for _, cells in rows.take(long_rows)]
    breaks[long_rows + 1] = np.minimum(skipped[long_rows], found)
    totals = np.cumsum(breaks)
    totals -= totals[np.searchsorted(files, files)]  # each file counts from its own start
    return dict(zip(rows.lines[totals > 0].tolist(), totals[totals > 0].tolist(), strict=True))


def _matrix_rows(files: MatrixFiles, options: ExampleOptions, known: Schema | None) -> _RawRows:
    from taxolearn._io.formats.libsvm import has_document_numbers, resize_columns
    from taxolearn._io.formats.matrices import read_matrix

    is_libsvm = files.format == "libsvm"
    matrix = read_matrix(files, options.label_file)
    X, width, drop_zero = matrix.X, matrix.X.shape[1], False
    if is_libsvm:
        if known:
            width, drop_zero = known.width, known.reading.drop_zero
        else:
            drop_zero = options.feature_zero == "drop" if options.feature_zero else has_document_numbers(X)
        X = resize_columns(X, width, drop_zero)
    form, unit = ("LIBSVM", "line") if is_libsvm else ("NumPy", "row")
    table = Table(files.name, f"{form}; {width:,} features", [], iter(()), unit, format=files.format)
    if len(files.sources) > 1:
        table.files = [source.name for source in files.sources]
    if drop_zero and not known:
        table.notes.append("Feature 0 is left out as a document number; --feature-zero keep keeps it.")
    schema = Schema({}, int(width), Reading(files.format, drop_zero=drop_zero))
    if not matrix.lines:
        raise NoRows(table.error("It has no rows. Check that it is the right file."))
    tally = LabelTally(table, ["label"])
    numbers = tally.add(np.array(matrix.lines), [matrix.labels or ()]).tolist()
    return _RawRows(tally, numbers, X, matrix.lines, schema)


def _repeating_options(table: Table, schema: Schema) -> dict[str, Any]:
    reading = schema.reading
    options: dict[str, Any] = {}
    if schema.kinds and not table.named_by_format:
        features = [name for name in schema.names if schema.kinds[name] != TEXT]
        are_all = len(features) > 3 and len(schema.names) + len(reading.label) == len(table.columns)
        usual = () if table.label_doubt else tuple(table.columns[at] for at in table.targets)
        options |= {"text": schema.named(TEXT), "features": ["*"] if are_all else features}
        options |= {"label": [] if reading.label == usual else list(reading.label)}
    form = reading.options["label_form"]
    options |= {
        "label_form": form,
        "label_sep": reading.label_sep if form == "lists" or reading.label_sep != "|" else None,
    }
    options |= {"path_sep": reading.path_sep, "ancestors": reading.options.get("ancestors")}
    if reading.format == "libsvm":
        options["feature_zero"] = "drop" if reading.drop_zero else "keep"
    if not table.files:  # several files may each be saved in another way
        options |= {"format": table.format, "header_row": table.header_line, **table.settled}
    return {name: value for name, value in options.items() if value not in (None, [])}


def _finished(rows: _RawRows, found: Understood, options: dict[str, Any], *, is_first: bool) -> Examples:
    keeps_blanks = found.reading.unlabelled == "keep"
    keep = [bool(found.labels[n]) or (keeps_blanks and not found.had_labels[n]) for n in rows.numbers]
    X, y = rows.X, [found.labels[number] for number in compress(rows.numbers, keep)]
    if not any(y):
        remedy = " ".join([*rows.table.notes, "Check --label and --taxonomy."])
        raise (InputError if y else NoRows)(rows.table.error(f"No row has a label to use. {remedy}"))
    roles = {kind: rows.schema.named(kind) for kind in KINDS}
    roles |= {"label": list(rows.schema.reading.label)} if rows.schema.kinds else {}
    form = "; ".join(
        [rows.table.form, *(f"{role} {listing(names, 4)}" for role, names in roles.items() if names)]
    )
    lines = list(compress(rows.lines, keep))
    summary = f"Read {rows.table.name} ({form}): {counted(len(y), 'row')} used"
    if len(y) < len(keep):
        X = (
            {name: list(compress(cells, keep)) for name, cells in X.items()}
            if isinstance(X, dict)
            else X[keep]
        )
    summary += f", {len(keep) - len(y):,} skipped."
    if is_first and (empty := sum(not row for row in y)):  # a later file does not settle the task
        rows.table.notes.append(
            f"With no label in {counted(empty, 'row')}, the task is multi-label; "
            "--unlabelled skip leaves such rows out."
        )
    return Examples(
        X=X,
        y=[row[0] for row in y] if all(len(row) == 1 for row in y) else list(map(list, y)),
        taxonomy=found.taxonomy,
        text_columns=rows.schema.named(TEXT),
        schema=rows.schema,
        lines=[line % LINES_PER_FILE for line in lines] if rows.table.files else lines,
        summary=" ".join([summary, *rows.table.notes]),
        left_out=found.left_out,
        source=rows.table.name,
        files=[rows.table.locate(line)[0] for line in lines if rows.table.files],
        sheet=str(rows.table.settled.get("sheet", "")),
        _shifts={at: rows.shifts[line] for at, line in enumerate(lines) if line in rows.shifts},
        _head=TableHead(rows.table.columns, rows.head, options),
    )
