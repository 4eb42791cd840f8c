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
from taxolearn._io.formats.tools import without_survey_headers
from taxolearn._io.source import Source
from taxolearn._io.table import Expected, Table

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


def read_table(source: Source, format: str, expected: Expected) -> Table:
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
        without_survey_headers(table)
    if format not in ("sheet", "parquet", *STATISTICAL) and not source.encoding.startswith("utf"):
        table.settled["encoding"] = source.encoding
        table.form += f", {source.encoding}"
    return table


def detect_format(source: Source) -> str:
    """One of the formats in `options`; "csv" stands for any delimiter."""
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
    if not lines:
        return "csv"
    if lines[0].lower().lstrip().startswith("@relation"):
        return "arff"
    if FASTTEXT_LABEL.search(lines[0]) or 2 * sum(map(bool, map(FASTTEXT_LABEL.search, lines))) > len(lines):
        return "fasttext"
    if ANNIF_SUBJECTS.search(next((line for line in lines if "\t" in line.rstrip()), "")):
        return "annif"
    rows = [line for line in lines[:20] if ":" in line]
    starts_bare = ":" in lines[0] or re.fullmatch(r"[-+\d\s,]+|[^\s;]+\s*", lines[0])
    is_table = source.suffix in (".csv", ".tsv")
    if not is_table and starts_bare and 2 * sum(bool(_LIBSVM_ROW.fullmatch(row)) for row in rows) > len(rows):
        return "libsvm"
    return "csv"


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True
