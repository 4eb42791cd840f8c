"""Opening rows of any form: a file, a folder, a pattern or a data frame."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from taxolearn._data.cells import is_empty
from taxolearn._data.columns import collect_lazy
from taxolearn._data.options import MATRIX_FORMATS, DataKeywords, DataOptions, as_names
from taxolearn._data.schema import TEXT, Schema
from taxolearn._data.texts import may_be_blank, may_equal
from taxolearn._io.formats import detect_format, has_expected_header, read_table
from taxolearn._io.formats.records import frame_table
from taxolearn._io.formats.text_lines import documents_table
from taxolearn._io.formats.tools import add_inner_fields
from taxolearn._io.rows import LINES_PER_FILE, Piece, Row, RowBlock, RowStream, pieces_of
from taxolearn._io.source import Source, open_source
from taxolearn._io.table import ExpectedHeader, MatrixFiles, Table, heading_key
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.partitions import partitions

_MOVE_IT = "Move it away, or give a pattern that leaves it out."

FileOpener = Callable[[str], AbstractContextManager[Table | MatrixFiles]]


@contextmanager
def open_table(
    data: object, headings: Sequence[str] | ExpectedHeader, **options: Unpack[DataKeywords]
) -> Iterator[Table]:
    """Open files or a data frame as a table, without empty rows and repeated headers.

    `headings` are some that it is expected to have, by which its sheet and header are found.
    """
    with open_rows(data, DataOptions(**options), headings, None) as table:
        if not isinstance(table, Table):
            raise InputError(f"{table.name}: It is a matrix, not a table. Give one with named columns.")
        table.rows = data_rows(table)
        yield table


def data_rows(table: Table) -> Iterator[Row]:
    """Return a table's rows without the empty ones, and without those that repeat its header."""

    def is_unwanted(cells: list[object]) -> bool:
        return all(map(is_empty, cells)) or table.repeats_header(cells)

    def kept(pieces: Iterator[Piece]) -> Iterator[Piece]:
        for piece in pieces:
            if isinstance(piece, RowBlock):
                suspects = np.logical_and.reduce(list(map(may_be_blank, piece.columns)))
                for cells, heading in zip(piece.columns[:2], table.columns, strict=False):
                    suspects |= may_equal(cells, heading)
                yield piece.without(is_unwanted, suspects)
            elif not is_unwanted(piece[1]):
                yield piece

    return RowStream(kept(pieces_of(table.rows)))


@contextmanager
def open_rows(
    data: object,
    options: DataOptions,
    headings: Sequence[str] | ExpectedHeader,
    schema: Schema | None,
    *,
    renamed: bool = False,
) -> Iterator[Table | MatrixFiles]:
    """Open files or a data frame as one table or matrix, and check that it is the kind that `schema` reads.

    `headings` are some that it is expected to have. `renamed` says that the user has named its text columns.
    """
    expected = headings if isinstance(headings, ExpectedHeader) else ExpectedHeader.named(headings)
    if not isinstance(data, str | os.PathLike):
        data = collect_lazy(data)
        if not hasattr(data, "columns"):
            raise InputError(f"Expected a file's path or a data frame, not {type(data).__name__}.")
        if schema and not schema.kinds:
            raise InputError("The model was trained on a matrix. Give it a LIBSVM, .npy or .npz file.")
        yield _complete_table(frame_table(data), options, expected)
        return
    files = partitions(data)
    if documents := documents_table(os.fspath(data), files, options):
        yield documents
        return
    open_file = partial(_open_file, options=options, expected=expected, schema=schema, renamed=renamed)
    with open_file(files[0]) as first:
        yield first if len(files) == 1 else _join_files(os.fspath(data), first, files, open_file)


@contextmanager
def _open_file(
    data: str, *, options: DataOptions, expected: ExpectedHeader, schema: Schema | None, renamed: bool
) -> Iterator[Table | MatrixFiles]:
    """Open one file as a table or a matrix, in the format that is given or detected."""
    needs_matrix = schema is not None and not schema.kinds
    with open_source(data, options, schema.reading.defaults if schema else None) as source:
        format = options.format or detect_format(source)
        if schema and not options.format and format == "csv" and not renamed:
            format = _headless_format(source, schema, expected) or format
        if schema and needs_matrix != (format in MATRIX_FORMATS):
            needs = "a LIBSVM, .npy or .npz file" if needs_matrix else listing(schema.names)
            raise source.error(f"It looks like {format}, but the model reads {needs}. See --format.")
        if format in MATRIX_FORMATS:
            yield MatrixFiles(source.name, format, [source])
        else:
            yield _complete_table(read_table(source, format, expected), options, expected)


def _complete_table(table: Table, options: DataOptions, expected: ExpectedHeader) -> Table:
    """Add a column for each named nested field, fill down the chosen columns, and return the table."""
    add_inner_fields(table, expected.names)
    above: dict[int, object] = {
        table.find(name, "Correct --fill-down."): "" for name in as_names(options.fill_down)
    }

    def filled_down(rows: Iterator[Row]) -> Iterator[Row]:
        for line, cells in rows:
            if not all(map(is_empty, cells)):
                for at in above:
                    if is_empty(cells[at]):
                        cells[at] = above[at]
                    above[at] = cells[at]
            yield line, cells

    if above:
        table.rows = filled_down(table.rows)
    return table


def _headless_format(source: Source, schema: Schema, expected: ExpectedHeader) -> str | None:
    """Return "libsvm" or "lines" if a file that looks like CSV is that format without labels, or else None.

    Without labels, a file may no longer show the format that its model was trained on.
    """
    if source.suffix in (".csv", ".tsv") or source.options.header_row is not None:
        return None
    if not schema.kinds:
        return "libsvm" if schema.reading.format == "libsvm" and ":" not in source.sample else None
    if source.defaults.header_row == 0 and source.defaults.delimiter:  # a table, which had no header either
        return None
    is_plain = source.suffix == ".txt" or schema.reading.format == "lines"
    one_text = list(schema.kinds.values()) == [TEXT]
    return "lines" if is_plain and one_text and not has_expected_header(source, expected) else None


def _join_files(
    name: str, first: Table | MatrixFiles, files: list[str], open_file: FileOpener
) -> Table | MatrixFiles:
    """Join files into one table or matrix, of which the `first` is open already.

    Every file is checked before any row is given. Each is opened again for its rows, one at a time.
    """
    sources = list(first.sources) if isinstance(first, MatrixFiles) else []
    for file in files[1:]:
        with open_file(file) as other:
            if isinstance(first, Table) and isinstance(other, Table):
                _column_order(other, first)
            elif isinstance(first, Table) or isinstance(other, Table) or first.format != other.format:
                raise InputError(f"{file}: It is another kind of file than {first.name}. {_MOVE_IT}")
            else:
                sources += other.sources
    if isinstance(first, MatrixFiles):
        return MatrixFiles(name, first.format, sources)
    form = f"{len(files):,} files; {first.form}"
    rows = RowStream(_joined_rows(first, files, open_file))
    return replace(first, name=name, form=form, rows=rows, files=files)


def _column_order(table: Table, first: Table) -> list[int]:
    """Return the places of the first file's columns in another file, or refuse it if its columns differ."""
    if table.columns == first.columns:
        return list(range(len(first.columns)))
    places = {heading_key(column): at for at, column in enumerate(table.columns)}
    order = [places.get(heading_key(column), -1) for column in first.columns]
    if sorted(order) == list(range(len(table.columns))):
        return order
    lacking = [column for column, at in zip(first.columns, order, strict=True) if at < 0]
    added = [column for at, column in enumerate(table.columns) if at not in order]
    changes = [f"{verb} {listing(names)}" for verb, names in (("lacks", lacking), ("adds", added)) if names]
    raise table.error(f"Its columns are not those of {first.name}: it {' and '.join(changes)}. {_MOVE_IT}")


def _joined_rows(first: Table, files: list[str], open_file: FileOpener) -> Iterator[Piece]:
    """Yield the rows of all files, with their cells in the order of the first file's columns."""
    yield from pieces_of(first.rows)
    for number, file in enumerate(files[1:], 1):
        with open_file(file) as table:
            assert isinstance(table, Table)
            order, shift = _column_order(table, first), number * LINES_PER_FILE
            for piece in pieces_of(table.rows):
                if isinstance(piece, RowBlock):
                    yield RowBlock(shift + piece.lines, [piece.columns[at] for at in order])
                else:
                    line, cells = piece
                    yield shift + line, [cells[at] for at in order]
