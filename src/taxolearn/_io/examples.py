"""Reading labelled rows, in any format, against a taxonomy."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from taxolearn._data.cells import as_text, is_blank
from taxolearn._data.options import ExampleKeywords, ExampleOptions, Names, as_names
from taxolearn._data.reading import Reading
from taxolearn._data.schema import KINDS, TEXT, Schema
from taxolearn._data.texts import may_be_blank
from taxolearn._io.columns import InputReader, choose_inputs, file_headings, label_columns
from taxolearn._io.labels.ids import ResolvedLabels, resolve_labels
from taxolearn._io.labels.tally import LabelTally
from taxolearn._io.opening import data_rows, open_rows
from taxolearn._io.rows import LINES_PER_FILE, RowBlock
from taxolearn._io.table import MatrixFiles, Table
from taxolearn._runtime.errors import InputError, counted, listing
from taxolearn._taxonomy.taxonomy import Taxonomy, from_outline

if TYPE_CHECKING:
    from scipy import sparse

HEAD_ROWS = 5
_BLOCK_ROWS = 65_536


class NoRows(InputError):
    """A file has no rows to use. A caller that reads many files may pass over it."""


class TableHead(NamedTuple):
    """A table's headings, first rows and reading options, which only a preview needs."""

    columns: list[str]  # all the table's, used or not
    head: list[list[object]]  # the cells of its first rows, as they came
    options: dict[str, object]  # with which `read_examples` reads the file in this way, and guesses nothing


@dataclass(frozen=True, kw_only=True, eq=False)
class Examples:
    """Labelled rows, ready to train on or to evaluate with. `read_examples` makes them.

    An estimator's `fit`, `evaluate` and `calibrate` take them in place of `X`, with no `y`.

    Parameters
    ----------
    X : dict of list, or matrix
        A table's input columns by name, with texts and categories as str and numbers as float. A LIBSVM
        or NumPy file gives a matrix.
    y : list of str, or list of list of str
        A label for each row if every row has exactly one, or else a list for each.
    text_columns : list of str
        The columns of `X` that are free text.
    taxonomy : Taxonomy or None
        The one given, or the one that paths, level columns or an ARFF header imply.
    schema : Schema
        The columns and settings with which `read_examples` reads another file in the same way.
    lines : list of int
        Where each row stands in its file.
    summary : str
        How the file was read, and what was guessed, in words.
    left_out : int
        How many rows lost a label, because the taxonomy lacks it and `unknown_labels` was "skip".
    source : str
        The name of the file, folder or pattern.
    files : list of str
        Each row's file, if there are several.
    sheet : str
        The sheet that was read, of a workbook with several.
    _shifts, _head
        For taxolearn's own messages and previews.

    Examples
    --------
    >>> from pathlib import Path
    >>> from taxolearn import read_examples
    >>> _ = Path("coded.csv").write_text("text,label\\nrye farm,crops\\nsheep and oats,animals|crops\\n")
    >>> examples = read_examples("coded.csv")
    >>> examples.y
    [['crops'], ['animals', 'crops']]
    >>> examples.lines
    [2, 3]
    """

    X: Any = field(repr=False)
    y: list[str] | list[list[str]] = field(repr=False)
    text_columns: list[str]
    taxonomy: Taxonomy | None
    schema: Schema = field(repr=False)
    lines: list[int] = field(repr=False)
    summary: str
    left_out: int = 0
    source: str = ""
    files: list[str] = field(default_factory=list, repr=False)
    sheet: str = ""
    # By row: its line in the file, less its row in a spreadsheet.
    _shifts: dict[int, int] = field(default_factory=dict, repr=False)
    _head: TableHead | None = field(default=None, repr=False)


@dataclass
class _RawRows:
    """A file's inputs and label cells, before those cells are resolved to ids."""

    tally: LabelTally  # a matrix has a table too, to name places and to hold notes
    numbers: list[int]  # of each row in the tally
    X: dict[str, list[object]] | sparse.csr_array | np.ndarray
    lines: list[int]
    schema: Schema
    head: list[list[object]] = field(default_factory=list)
    shifts: dict[int, int] = field(default_factory=dict)  # by line

    @property
    def table(self) -> Table:
        return self.tally.table


def read_examples(
    source: object,
    *,
    taxonomy: Taxonomy | None = None,
    schema: Schema | None = None,
    **keywords: Unpack[ExampleKeywords],
) -> Examples:
    """Read labelled rows from files or a data frame.

    What no keyword settles is told from the file. Where two readings fit about as well, an error names the
    keyword that chooses. docs/files.md describes the formats.

    Parameters
    ----------
    source : path or data frame
        A file, a folder or pattern of files with the same columns, "-" for standard input, or a data frame.
    taxonomy : Taxonomy, optional
        The categories. A label that is not exactly an id, such as a name or a code that has lost its zeros,
        is matched to one if only one fits.
    schema : Schema, optional
        That of an earlier result, or a model's `schema_`, to read this file as that one was read.
    text : str or list of str, optional
        The columns of free text. By default, the one called "text", or the only one beside the labels.
    features : str or list of str, optional
        The columns of numbers, categories or vectors. A name may be a pattern, and "*" is all the others.
    categorical : str or list of str, optional
        Feature columns whose numbers are categories.
    label : str or list of str, optional
        The columns of labels, by name or pattern. By default, the one called "label" or "labels", or those
        that the format names.
    label_sep : str, optional
        What separates the labels of a row. By default it is "|", unless the cells show another. "" keeps
        each cell whole.
    label_form : {"levels", "lists", "marks"}, optional
        What the label columns hold: the levels of one path, labels, or marks like 1 and 0.
    path_sep : str, optional
        What separates the parts of a label that is a path, if not ">". "" means that there are no paths.
    unknown_labels : {"error", "skip", "keep"}, default "error"
        What to do with a label that the taxonomy lacks. "skip" leaves it out, with its row if that has no
        other.
    ancestors : {"drop", "keep"}, optional
        What to do with a label that a row lists beside one below it. By default, such labels are dropped
        if a third of the rows with several labels have them.
    unlabelled : {"keep", "skip"}, optional
        Keep the rows with no label, as negatives of a multi-label task, or skip them. By default they are
        kept, except in the files of statistical packages and labelling tools.
    fill_down : str or list of str, optional
        Columns whose empty cells repeat the one above.
    format : str, optional
        A format's name, such as "csv", "sheet" or "jsonl". docs/files.md lists them all.
    encoding : str, optional
        A text file's encoding, such as "utf-8" or "cp1250".
    delimiter : str, optional
        The character between cells, or "tab".
    quoting : {"double", "none"}, optional
        Whether double quotes enclose cells, or are text.
    decimal : {".", ","}, optional
        The decimal mark of numeric columns.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1.
    header_row : int, optional
        The line that names the columns, from 1. With 0 none does, and they are "column 1" and so on.
    feature_zero : {"keep", "drop"}, optional
        What to do with feature 0 of a LIBSVM file. By default it is dropped if it numbers the rows.
    label_file : path, optional
        The labels of a NumPy matrix (.npy, .npz or a line for each row), or Mulan's XML for an ARFF file.

    Returns
    -------
    Examples
        The inputs `X`, the labels `y`, and a `summary` of how the file was read.

    Raises
    ------
    InputError
        If the file is damaged or ambiguous, or lacks a column. The message names the place and the remedy.

    Examples
    --------
    >>> from pathlib import Path
    >>> from taxolearn import read_examples
    >>> _ = Path("coded.csv").write_text("Activity;Code\\nrye farm;0111\\ngoat herd;0145\\n")
    >>> examples = read_examples("coded.csv", text="Activity", label="Code")
    >>> examples.X, examples.y
    ({'Activity': ['rye farm', 'goat herd']}, ['0111', '0145'])
    >>> print(examples.summary)
    Read coded.csv (CSV with semicolons; text 'Activity'; label 'Code'): 2 rows used, 0 skipped.
    """
    options = ExampleOptions.of(keywords)
    texts = as_names(keywords.get("text"))
    features = as_names(keywords.get("features"))
    labels = as_names(keywords.get("label"))
    headings = expected_headings(texts, features, labels, schema)
    with open_rows(source, options, headings, schema, renamed=bool(texts)) as opened:
        if isinstance(opened, Table):
            rows = _read_table_rows(opened, texts, features, labels, options, schema)
        elif texts or features or labels:
            raise InputError(
                f"{opened.name}: It is a matrix with no named columns. Drop --text, --features and --label."
            )
        else:
            rows = _read_matrix_rows(opened, options, schema)
    if taxonomy is None and rows.table.outline:
        taxonomy = from_outline(rows.table.outline)
    found = resolve_labels(rows.tally, taxonomy, keywords, schema)
    own = rows.schema.reading
    reading = replace(found.reading, format=own.format, drop_zero=own.drop_zero)
    rows.schema = replace(rows.schema, reading=reading)
    given = {name: value for name, value in ExampleOptions.among(keywords).items() if value is not None}
    if keywords.get("unknown_labels", "error") != "error":
        given["unknown_labels"] = keywords["unknown_labels"]
    repeating = _repeating_options(rows.table, rows.schema) | given
    return _build_examples(rows, found, repeating, is_first=schema is None)


def expected_headings(text: Names, features: Names, label: Names, known: Schema | None = None) -> list[str]:
    """Return the headings of the inputs and labels that a file should have, by which its header is found."""
    texts, others = as_names(text), as_names(features)
    if known:
        inputs = list(file_headings(known, texts).values())
    elif texts or others:
        inputs = [*texts, *(name for name in others if "*" not in name)]
    else:
        inputs = ["text"]
    reading = known.reading if known else Reading()
    return [*inputs, *(as_names(label) or reading.label or ["label"])]


def _read_table_rows(
    table: Table,
    text: list[str],
    features: list[str],
    label: list[str],
    options: ExampleOptions,
    known: Schema | None,
) -> _RawRows:
    """Read a whole table: choose its columns unless a `known` schema does, and tally its label cells."""
    if known and not label and all(map(table.matches, known.reading.label)):
        label = list(known.reading.label)
    labels = label_columns(table, label)
    if labels != list(table.targets):
        table.label_form = None
    table.rows = data_rows(table)
    rows = RowBlock.join(list(table.blocks(_BLOCK_ROWS)))
    if not len(rows):
        raise NoRows(table.error("It has no rows below its header. Check the file, or --header-row."))
    shifts = _line_shifts(rows) if table.unit == "line" else {}
    categorical = as_names(options.categorical)
    schema = known or Schema(
        choose_inputs(table, rows, labels, text=text, features=features, categorical=categorical)
    )
    inputs = InputReader(table, schema, file_headings(schema, text if known else ()), options.decimal)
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


def _line_shifts(rows: RowBlock) -> dict[int, int]:
    """Return, by line, how many line breaks within cells come before it in its file, if any do.

    A spreadsheet does not count those, so its row number is the line less this shift.
    """
    files, skipped = rows.lines // LINES_PER_FILE, np.diff(rows.lines) - 1
    long_rows = np.flatnonzero((skipped > 0) & (np.diff(files) == 0))
    breaks = np.zeros(len(rows), np.int64)
    found = [sum(as_text(cell).count("\n") for cell in cells) for _, cells in rows.take(long_rows)]
    breaks[long_rows + 1] = np.minimum(skipped[long_rows], found)
    totals = np.cumsum(breaks)
    totals -= totals[np.searchsorted(files, files)]  # each file counts from its own start
    return dict(zip(rows.lines[totals > 0].tolist(), totals[totals > 0].tolist(), strict=True))


def _read_matrix_rows(files: MatrixFiles, options: ExampleOptions, known: Schema | None) -> _RawRows:
    """Read whole LIBSVM or NumPy files, and tally their labels."""
    from taxolearn._io.formats.libsvm import has_document_numbers, resize_columns
    from taxolearn._io.formats.matrices import read_matrix

    is_libsvm = files.format == "libsvm"
    matrix = read_matrix(files, options.label_file)
    X, width, drop_zero = matrix.X, matrix.X.shape[1], False
    if is_libsvm:
        if known:
            width, drop_zero = known.width, known.reading.drop_zero
        elif options.feature_zero:
            drop_zero = options.feature_zero == "drop"
        else:
            drop_zero = has_document_numbers(X)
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


def _repeating_options(table: Table, schema: Schema) -> dict[str, object]:
    """Return the keywords with which `read_examples` reads this table in the same way, without guessing."""
    reading = schema.reading
    options: dict[str, object] = {}
    if schema.kinds and not table.named_by_format:
        features = [name for name in schema.names if schema.kinds[name] != TEXT]
        are_all = len(features) > 3 and len(schema.names) + len(reading.label) == len(table.columns)
        usual = () if table.label_doubt else tuple(table.columns[at] for at in table.targets)
        options |= {"text": schema.named(TEXT), "features": ["*"] if are_all else features}
        options |= {"label": [] if reading.label == usual else list(reading.label)}
    options["label_form"] = reading.options["label_form"]
    if options["label_form"] == "lists" or reading.label_sep != "|":
        options["label_sep"] = reading.label_sep
    options |= {"path_sep": reading.path_sep, "ancestors": reading.options.get("ancestors")}
    if reading.format == "libsvm":
        options["feature_zero"] = "drop" if reading.drop_zero else "keep"
    if not table.files:  # several files may each be saved in another way
        options |= {"format": table.format, "header_row": table.header_line, **table.settled}
    return {name: value for name, value in options.items() if value not in (None, [])}


def _build_examples(
    rows: _RawRows, found: ResolvedLabels, options: dict[str, object], *, is_first: bool
) -> Examples:
    """Build the `Examples` from the rows that are to be kept, with their resolved labels."""
    keeps_blanks = found.reading.unlabelled == "keep"
    keep = [bool(found.labels[n]) or (keeps_blanks and not found.had_labels[n]) for n in rows.numbers]
    X, y = rows.X, [found.labels[number] for number in compress(rows.numbers, keep)]
    if not any(y):
        remedy = " ".join([*rows.table.notes, "Check --label and --taxonomy."])
        error = rows.table.error(f"No row has a label to use. {remedy}")
        raise error if y else NoRows(error)
    lines = list(compress(rows.lines, keep))
    if len(y) < len(keep):
        if isinstance(X, dict):
            X = {name: list(compress(cells, keep)) for name, cells in X.items()}
        else:
            X = X[keep]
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
        summary=_summary(rows.table, rows.schema, n_used=len(y), n_skipped=len(keep) - len(y)),
        left_out=found.left_out,
        source=rows.table.name,
        files=[rows.table.locate(line)[0] for line in lines] if rows.table.files else [],
        sheet=str(rows.table.settled.get("sheet", "")),
        _shifts={at: rows.shifts[line] for at, line in enumerate(lines) if line in rows.shifts},
        _head=TableHead(rows.table.columns, rows.head, options),
    )


def _summary(table: Table, schema: Schema, *, n_used: int, n_skipped: int) -> str:
    """Say how a table was read: its form, its columns' roles, the counts of rows, and the reader's notes."""
    roles = {kind: schema.named(kind) for kind in KINDS}
    if schema.kinds:
        roles["label"] = list(schema.reading.label)
    form = "; ".join([table.form, *(f"{role} {listing(names, 4)}" for role, names in roles.items() if names)])
    counts = f"{counted(n_used, 'row')} used, {n_skipped:,} skipped."
    return " ".join([f"Read {table.name} ({form}): {counts}", *table.notes])
