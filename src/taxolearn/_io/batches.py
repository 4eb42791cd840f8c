"""Streaming rows to a model, a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Unpack

import numpy as np

from taxolearn._data.options import DataKeywords, DataOptions
from taxolearn._data.schema import Schema
from taxolearn._io.columns import InputReader, file_headings
from taxolearn._io.opening import open_rows
from taxolearn._io.rows import LINES_PER_FILE, RowBlock
from taxolearn._io.source import Source
from taxolearn._io.table import MatrixFiles
from taxolearn._runtime.progress import log


@dataclass
class RowBatch:
    """A batch of consecutive rows of one file: their cells, and the model's inputs."""

    columns: list[str]  # the input's own, the same in every batch
    block: RowBlock  # its cells as they came, and their lines in `file`
    X: object  # as in `Examples`
    file: str
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)  # as in `Table`

    @property
    def rows(self) -> list[list[object]]:
        """The cells, row by row."""
        return [cells for _, cells in self.block]

    @property
    def lines(self) -> list[int]:
        """Each row's line in `file`."""
        return self.block.lines.tolist()


def read_batches(
    data: object,
    schema: Schema,
    *,
    text: Sequence[str] = (),
    size: int = 4096,
    **options: Unpack[DataKeywords],
) -> Iterator[RowBatch]:
    """Yield the rows of files or a data frame in batches of at most `size`, read as `schema` says.

    Every row comes once, in order, and no batch spans two files. No rows give one empty batch. `text` names
    the file's text columns, if they are not called as in the schema.
    """
    settings = DataOptions(**options)
    headings = file_headings(schema, text)
    with open_rows(data, settings, list(headings.values()), schema, renamed=bool(text)) as opened:
        if isinstance(opened, MatrixFiles):
            for source in opened.sources:
                yield from _matrix_batches(source, opened.format, schema, size)
            return
        inputs = InputReader(opened, schema, headings, settings.decimal)
        log.info(f"Reading {opened.name} ({opened.form}).")
        for block in opened.blocks(size):
            file = opened.locate(int(block.lines[0]) if len(block) else 0)[0]
            in_file = RowBlock(block.lines % LINES_PER_FILE, block.columns)
            yield RowBatch(opened.columns, in_file, inputs(block), file, opened.value_labels)


def _matrix_batches(source: Source, format: str, schema: Schema, size: int) -> Iterator[RowBatch]:
    """Yield the rows of a LIBSVM or NumPy file in batches, with their labels as the only column."""
    from taxolearn._io.formats.libsvm import libsvm_blocks, resize_columns
    from taxolearn._io.formats.matrices import read_numpy

    is_libsvm = format == "libsvm"
    if is_libsvm and not schema.reading.label:
        log.info("The model was trained on a matrix in memory. A LIBSVM index is read as its column, from 0.")
    for block in libsvm_blocks(source) if is_libsvm else [read_numpy(source)]:
        X = resize_columns(block.X, schema.width or 0, schema.reading.drop_zero) if is_libsvm else block.X
        for start in range(0, max(len(block.lines), 1), size):
            part = slice(start, start + size)
            labels = [] if block.labels is None else [block.labels[part]]
            rows = RowBlock(np.array(block.lines[part], np.int64), labels)
            yield RowBatch(["label"] if labels else [], rows, X[part], source.name)
