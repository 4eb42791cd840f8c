"""Streaming rows to a model, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import length_hint
from typing import Any, Unpack

from taxolearn._data.options import DataKeywords, DataOptions
from taxolearn._data.schema import Schema
from taxolearn._io.columns import Inputs, file_headings
from taxolearn._io.opening import open_rows
from taxolearn._io.source import Source
from taxolearn._io.table import LINES_PER_FILE, MatrixFiles, Row
from taxolearn._runtime.progress import log

_BATCH_CHARACTERS = 8_000_000


@dataclass
class Records:
    """Consecutive records of a file."""

    columns: list[str]  # the input's own, the same in every batch
    rows: list[list[Any]]  # its cells, as they came
    X: Any  # as in `Examples`
    lines: list[int]
    file: str
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)  # as in `Table`


def read_batches(
    data: Any, schema: Schema, *, text: Sequence[str] = (), size: int = 4096, **options: Unpack[DataKeywords]
) -> Iterator[Records]:
    """Yield every record once, in order, and no batch from two files. No records give one empty batch."""
    settings = DataOptions(**options)
    headings = file_headings(schema, text)
    with open_rows(data, settings, list(headings.values()), schema, renamed=bool(text)) as opened:
        if isinstance(opened, MatrixFiles):
            for source in opened.sources:
                yield from _matrix_batches(source, opened.format, schema, size)
            return
        inputs = Inputs(opened, schema, headings, settings.decimal)
        log.info(f"Reading {opened.name} ({opened.form}).")
        for rows in _groups(opened.rows, size):
            file = opened.locate(rows[0][0] if rows else 0)[0]
            lines = [line % LINES_PER_FILE for line, _ in rows]
            yield Records(
                opened.columns, [cells for _, cells in rows], inputs(rows), lines, file, opened.value_labels
            )


def _groups(rows: Iterator[Row], size: int) -> Iterator[list[Row]]:
    group: list[Row] = []
    weight = 0
    for row in rows:
        is_next_file = group and row[0] // LINES_PER_FILE != group[0][0] // LINES_PER_FILE
        if len(group) == size or weight > _BATCH_CHARACTERS or is_next_file:
            yield group
            group, weight = [], 0
        group.append(row)
        weight += sum(map(length_hint, row[1]), 8 * len(row[1]))
    yield group


def _matrix_batches(source: Source, format: str, schema: Schema, size: int) -> Iterator[Records]:
    from taxolearn._io.formats.libsvm import fitted, libsvm_blocks
    from taxolearn._io.formats.matrices import read_numpy

    is_libsvm = format == "libsvm"
    if is_libsvm and not schema.reading.label:
        log.info("The model was trained on a matrix in memory. A LIBSVM index is read as its column, from 0.")
    for block in libsvm_blocks(source) if is_libsvm else [read_numpy(source)]:
        X = fitted(block.X, schema.width or 0, schema.reading.drop_zero) if is_libsvm else block.X
        for start in range(0, max(len(block.lines), 1), size):
            part = slice(start, start + size)
            lines = block.lines[part]
            if block.labels is None:
                yield Records([], [[] for _ in lines], X[part], lines, source.name)
            else:
                yield Records(["label"], [[cell] for cell in block.labels[part]], X[part], lines, source.name)
