"""Reading the regular stretches of a CSV file with Arrow.

Arrow accepts faults that the csv module refuses, and names no line. So it is given only records that a
regular expression proves both to read alike. The csv module reads all others.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from taxolearn._data.texts import Texts, as_numpy
from taxolearn._runtime.limits import MAX_CELL

MOST_COLUMNS = 500  # RE2 limits its repeats, and so wide a table has few rows in a stretch
LEAST_BYTES = 1 << 14  # of a stretch that is worth a call of Arrow

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)?")
_BYTE_ORDER_MARK = "\ufeff".encode()


class RegularRecords:
    """Finds and parses records that have exactly `width` cells, well quoted, and end in a line feed."""

    def __init__(self, delimiter: str, width: int, *, is_quoted: bool, has_line_breaks: bool = True) -> None:
        import re2

        self._delimiter, self._width, self._is_quoted = delimiter, width, is_quoted
        mark = rf"\x{ord(delimiter):02x}"
        never = r"\r\x00\x{D800}-\x{DFFF}"  # a lone carriage return, a null or a surrogate is irregular
        cell = rf"[^{mark}\n{never}]*"
        if is_quoted:
            inner = rf'[^"{never}]|""|\r\n' if has_line_breaks else rf'[^"\n{never}]|""'
            # A cell is quoted, or starts with no quote, or is empty.
            cell = rf'(?:"(?:{inner})*"|[^"{mark}\n{never}]{cell}|)'
        options = re2.Options()
        options.log_errors, options.max_mem = False, 64 << 20
        self._pattern = re2.compile(rf"(?:{cell}(?:{mark}{cell}){{{width - 1}}}\r?\n)*".encode(), options)

    def end_of_stretch(self, content: bytes, start: int) -> int:
        """Return where the regular records that begin at `start` end."""
        if content.startswith(_BYTE_ORDER_MARK, start):  # Arrow would drop it
            return start
        return self._pattern.match(content, start, min(start + MAX_CELL, len(content))).end()

    def parse(self, stretch: bytes, first_line: int) -> tuple[np.ndarray, list[Texts]]:
        """Return the line of each record of a regular stretch, and their columns."""
        import pyarrow as pa
        from pyarrow import csv

        names = list(map(str, range(self._width)))
        # `read_csv` would take over Ctrl-C and SIGTERM while it runs, and now and then loses one.
        table = csv.open_csv(
            pa.BufferReader(stretch),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(stretch) + 1),
            csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char='"' if self._is_quoted else False,
                newlines_in_values=True,
                ignore_empty_lines=False,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        ).read_all()
        columns = [Texts(pa.concat_arrays(column.chunks)) for column in table.columns]
        lines = first_line + np.arange(len(table))
        if stretch.count(b"\n") > len(table):
            lines[1:] += np.cumsum(sum(map(_line_breaks, columns)))[:-1]
        return lines, columns


def _line_breaks(texts: Texts) -> np.ndarray:
    """Count the line feeds in each text."""
    from pyarrow import compute

    return as_numpy(compute.count_substring(texts.array, "\n"), np.int64)


class LineCursor(Iterator[str]):
    """Iterates over the lines of a text that comes in chunks, and can take many of them at once."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks, self._content, self._at = chunks, b"", 0
        self.n_lines = 0  # taken so far

    def __next__(self) -> str:
        if not self._refill():
            raise StopIteration
        line = _LINE.match(self._content, self._at)
        assert line
        self._at, self.n_lines = line.end(), self.n_lines + 1
        return line[0].decode(errors="surrogatepass")

    def take_stretch(self, regular: RegularRecords) -> bytes:
        """Take the bytes of the regular records that come next, or none if too few do to be worth it."""
        end = regular.end_of_stretch(self._content, self._at) if self._refill() else self._at
        if end - self._at < LEAST_BYTES:
            return b""
        stretch, self._at = self._content[self._at : end], end
        self.n_lines += stretch.count(b"\n")
        return stretch

    def _refill(self) -> bool:
        """Move on to the next chunk if this one is used up. Return whether any text is left."""
        if self._at == len(self._content):
            self._content, self._at = next(self._chunks, "").encode(errors="surrogatepass"), 0
        return bool(self._content)
