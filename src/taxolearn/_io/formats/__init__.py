"""Telling a file's format, and opening it as a table.

A flag always wins. What a model's training file settled comes next, unless this file plainly differs.
"""

import json
import re

from taxolearn._io.formats.arff import read_arff
from taxolearn._io.formats.delimited import has_expected_header, read_delimited
from taxolearn._io.formats.records import read_json, read_json_lines, read_parquet
from taxolearn._io.formats.sheets import read_workbook
from taxolearn._io.formats.statistical import STATISTICAL, read_statistical, statistical_format
from taxolearn._io.formats.text_lines import (
    ANNIF_SUBJECTS,
    FASTTEXT_LABEL,
    read_annif,
    read_fasttext,
    read_plain_lines,
)
from taxolearn._io.formats.tools import drop_survey_headers
from taxolearn._io.source import Source
from taxolearn._io.table import ExpectedHeader, Table

_READERS = {
    "json": read_json,
    "jsonl": read_json_lines,
    "parquet": read_parquet,
    "fasttext": read_fasttext,
    "annif": read_annif,
    "lines": read_plain_lines,
    "arff": read_arff,
}

__all__ = ["detect_format", "has_expected_header", "read_table"]

_LIBSVM_ROW = re.compile(r"([^\s,]+(,\s*[^\s,]+)*\s+|\s*)(qid:\d+\s+)?\d+:[-+.\deE]+(\s+\d+:\S*)*+\s*(#.*)?")
_ENDINGS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".arff": "arff", ".svm": "libsvm", ".libsvm": "libsvm"}


def read_table(source: Source, format: str, expected: ExpectedHeader) -> Table:
    """Open a file as a table, with the reader for its format."""
    if format in ("csv", "tsv"):
        table = read_delimited(source, expected, tabs=format == "tsv")
    elif format == "sheet":
        table = read_workbook(source, expected)
    elif format in STATISTICAL:
        table = read_statistical(source, format)
    else:
        table = _READERS[format](source)
    table.format = format
    if table.header_line:
        drop_survey_headers(table)
    if format not in ("sheet", "parquet", *STATISTICAL) and not source.encoding.startswith("utf"):
        table.settled["encoding"] = source.encoding
        table.form += f", {source.encoding}"
    return table


def detect_format(source: Source) -> str:
    """Return a file's format, as `--format` names it, from its first bytes, ending and first lines.

    "csv" stands for any delimiter.
    """
    head = source.head
    if head.startswith(b"\x93NUMPY") or (head.startswith(b"PK\x03\x04") and b".npy" in head[:300]):
        return "numpy"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "sheet"
    if head.startswith(b"PAR1") and b"\0" in head:
        return "parquet"
    if format := statistical_format(head):
        return format
    if source.suffix == ".por":
        raise source.error("It is an SPSS portable file. Save it as .sav.")
    if source.sample[:1000].count("\0") > 3:
        raise source.error("It is neither text nor a known format. Save it as CSV, xlsx or Parquet.")
    if re.match(r'\s*\[\s*\{\s*"', source.sample):
        return "json"
    if source.suffix in _ENDINGS:
        return _ENDINGS[source.suffix]
    lines = [line for line in source.sample.split("\n", 200)[:200] if line.strip() and line[0] not in "#%"]
    if source.suffix == ".json" or re.match(r'\s*\{\s*"', source.sample):
        return "jsonl" if len(lines) > 1 and _is_json(lines[0]) else "json"
    return _line_format(lines, source.suffix)


def _line_format(lines: list[str], suffix: str) -> str:
    """Return the format that a file's first lines show: "arff", "fasttext", "annif", "libsvm" or "csv"."""
    if not lines:
        return "csv"
    if lines[0].lower().lstrip().startswith("@relation"):
        return "arff"
    n_labelled = sum(bool(FASTTEXT_LABEL.search(line)) for line in lines)
    if FASTTEXT_LABEL.search(lines[0]) or n_labelled > len(lines) / 2:
        return "fasttext"
    if ANNIF_SUBJECTS.search(next((line for line in lines if "\t" in line.rstrip()), "")):
        return "annif"
    if suffix not in (".csv", ".tsv") and _looks_like_libsvm(lines):
        return "libsvm"
    return "csv"


def _looks_like_libsvm(lines: list[str]) -> bool:
    """Tell whether the first line could start a LIBSVM file, and most lines with a colon are its rows."""
    if ":" not in lines[0] and not re.fullmatch(r"[-+\d\s,]+|[^\s;]+\s*", lines[0]):
        return False
    rows = [line for line in lines[:20] if ":" in line]
    return sum(bool(_LIBSVM_ROW.fullmatch(row)) for row in rows) > len(rows) / 2


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
