"""Opening rows of any form: a file, a folder, a pattern or a data frame."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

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
from taxolearn._io.table import Expected, MatrixFiles, Table, heading_key
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.partitions import partitions

_MOVE_IT = "Move it away, or give a pattern that leaves it out."


Opening = Callable[[str], AbstractContextManager[Table | MatrixFiles]]


@contextmanager
def open_table(
    data: Any, headings: Sequence[str] | Expected, **options: Unpack[DataKeywords]
) -> Iterator[Table]:
    """Open files or a data frame as a table, without empty rows and repeated headers.

    `headings` are some that it is expected to have, by which its sheet and header are found.
    """
    with open_rows(data, DataOptions(**options), headings, None) as table:
        if not isinstance(table, Table):
            raise InputError(f"{table.name}: It is a matrix, not a table. Give one with named columns.")
        table.rows = filled_rows(table)
        yield table


def filled_rows(table: Table) -> Iterator[Row]:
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
    data: Any,
    options: DataOptions,
    headings: Sequence[str] | Expected,
    schema: Schema | None,
    *,
    renamed: bool = False,
) -> Iterator[Table | MatrixFiles]:
    """Open files or a data frame, and check that they are of the kind that `schema` was made from."""
    expected = headings if isinstance(headings, Expected) else Expected.named(headings)
    if not isinstance(data, str | os.PathLike):
        if not hasattr(data := collect_lazy(data), "columns"):
            raise InputError(f"Expected a file's path or a data frame, not {type(data).__name__}.")
        if schema and not schema.kinds:
            raise InputError("The model was trained on a matrix. Give it a LIBSVM, .npy or .npz file.")
        yield _completed(frame_table(data), options, expected)
        return
    files = partitions(data)
    if documents := documents_table(os.fspath(data), files, options):
        yield documents
        return
    opening = partial(_open_file, options=options, expected=expected, schema=schema, renamed=renamed)
    with opening(files[0]) as first:
        yield first if len(files) == 1 else joined(os.fspath(data), first, files, opening)


@contextmanager
def _open_file(
    data: str, *, options: DataOptions, expected: Expected, schema: Schema | None, renamed: bool
) -> Iterator[Table | MatrixFiles]:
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
            yield _completed(read_table(source, format, expected), options, expected)


def _completed(table: Table, options: DataOptions, expected: Expected) -> Table:
    """With a column for each nested field that is named, and with the chosen columns filled down."""
    add_inner_fields(table, expected.names)
    above = {table.find(name, "Correct --fill-down."): "" for name in as_names(options.fill_down)}

    def filled(rows: Iterator[Row]) -> Iterator[Row]:
        for line, cells in rows:
            if not all(map(is_empty, cells)):
                for at in above:
                    cells[at] = above[at] = above[at] if is_empty(cells[at]) else cells[at]
            yield line, cells

    if above:
        table.rows = filled(table.rows)
    return table


def _headless_format(source: Source, schema: Schema, expected: Expected) -> str | None:
    """Without labels, a file may no longer show the format that its model was trained on."""
    if source.suffix in (".csv", ".tsv") or source.options.header_row is not None:
        return None
    if not schema.kinds:
        return "libsvm" if schema.reading.format == "libsvm" and ":" not in source.sample else None
    if source.defaults.header_row == 0 and source.defaults.delimiter:  # a table, which had no header either
        return None
    is_plain = source.suffix == ".txt" or schema.reading.format == "lines"
    one_text = list(schema.kinds.values()) == [TEXT]
    return "lines" if is_plain and one_text and not has_expected_header(source, expected) else None


def joined(name: str, first: Table | MatrixFiles, files: list[str], opening: Opening) -> Table | MatrixFiles:
    """Every file is checked before any row is given. Each is opened again for its rows, one at a time."""
    sources = list(first.sources) if isinstance(first, MatrixFiles) else []
    for file in files[1:]:
        with opening(file) as other:
            if isinstance(first, Table) and isinstance(other, Table):
                _column_order(other, first)
            elif isinstance(first, Table) or isinstance(other, Table) or first.format != other.format:
                raise InputError(f"{file}: It is another kind of file than {first.name}. {_MOVE_IT}")
            else:
                sources += other.sources
    if isinstance(first, MatrixFiles):
        return MatrixFiles(name, first.format, sources)
    form = f"{len(files):,} files; {first.form}"
    return replace(
        first, name=name, form=form, rows=RowStream(_joined_rows(first, files, opening)), files=files
    )


def _column_order(table: Table, first: Table) -> list[int]:
    """Where the first file's columns are in another."""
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


def _joined_rows(first: Table, files: list[str], opening: Opening) -> Iterator[Piece]:
    """Yield the rows of all files, with their cells in the order of the first file's columns."""
    yield from pieces_of(first.rows)
    for number, file in enumerate(files[1:], 1):
        with opening(file) as table:
            assert isinstance(table, Table)
            order, shift = _column_order(table, first), number * LINES_PER_FILE
            for piece in pieces_of(table.rows):
                if isinstance(piece, RowBlock):
                    yield RowBlock(shift + piece.lines, [piece.columns[at] for at in order])
                else:
                    yield shift + piece[0], [piece[1][at] for at in order]
