"""Texts with no header: fastText's and plain lines, and Annif's TSV and folder of full texts."""

import re
from collections.abc import Iterator
from operator import eq
from pathlib import Path

from taxolearn._data.options import TableOptions
from taxolearn._io.evidence import LIKELY, PLAIN, SHOWN, Guess, choose
from taxolearn._io.source import Source, open_source
from taxolearn._io.table import LINES_PER_FILE, Row, Table
from taxolearn._runtime.errors import InputError, listing

FASTTEXT_LABEL = re.compile(r"__label__(?<![^\s,]__label__)(\S+?)(?:,?\s+|,?$|,(?=__label__))")
_LABEL_UP_TO_COMMA = re.compile(r"(?<![^\s,])__label__([^\s,]+),?\s*")
ANNIF_SUBJECTS = re.compile(r"\t(<[^\s<>]+>\s*+)++$")
_URI = re.compile(r"<[^\s<>]+>|(?<!\S)https?://[^\s<>]+")


def read_fasttext(source: Source) -> Table:
    """Read fastText's format as a table of texts and their labels.

    Every word that starts with `__label__` is a label, wherever it stands. A comma may follow it.
    """
    label = _LABEL_UP_TO_COMMA if _commas_end_labels(source) else FASTTEXT_LABEL
    pieces = ((number, label.split(line)) for number, line in _lines(source))
    rows = ((number, ["".join(parts[::2]).strip(), parts[1::2]]) for number, parts in pieces)
    return Table(source.name, "fastText", ["text", "label"], rows, named_by_format=True)


def _commas_end_labels(source: Source) -> bool:
    """Tell whether a comma ends a label.

    One does in "__label__kites,red kite", but not in "__label__Arts,_Crafts".
    """
    if source.options.delimiter:
        return source.options.delimiter == ","
    labels = [label for line in source.sample.split("\n") for label in FASTTEXT_LABEL.findall(line)]
    if not (joined := [label for label in labels if re.search(",(?!_)", label)]):
        return False
    heads, alone = {label.partition(",")[0] for label in joined}, set(labels)
    # A label keeps its spelling, while the first word of a text varies.
    is_varied = len(set(joined)) > max(len(heads), len(joined) / 4)
    score = LIKELY if is_varied or heads <= alone else PLAIN
    guesses = [
        Guess(LIKELY, {"delimiter": " "}, lambda: False),
        Guess(SHOWN if is_varied and len(joined) == len(labels) else score, {"delimiter": ","}, lambda: True),
    ]

    def describe(ends: bool) -> str:
        return f"labels like {listing(sorted(heads if ends else set(joined)), 3)}"

    return bool(choose(guesses, agree=eq, describe=describe, error=source.error))


def read_annif(source: Source) -> Table:
    """Read Annif's TSV: on each line a text, a tab, and URIs with or without angle brackets."""

    def rows() -> Iterator[Row]:
        for number, line in _lines(source):
            text, _, subjects = line.partition("\t")
            if _URI.sub("", subjects).strip():
                raise source.error("After the tab, Annif's format has only URIs in angle brackets.", number)
            yield number, [text, [uri.strip("<>") for uri in _URI.findall(subjects)]]

    return Table(source.name, "Annif's TSV", ["text", "label"], rows(), named_by_format=True)


def read_plain_lines(source: Source) -> Table:
    """Read a file as a table with one text on each line."""
    rows = ((number, [line]) for number, line in _lines(source))
    return Table(source.name, "a text on each line", ["text"], rows, named_by_format=True)


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    """Yield a file's numbered lines, without their line ends."""
    return ((number, line.rstrip("\r\n")) for number, line in enumerate(source.lines(), 1))


def documents_table(name: str, files: list[str], options: TableOptions) -> Table | None:
    """Read Annif's folder of .txt files with their subjects beside them. Return None for any other files."""
    texts = [file for file in files if file.endswith(".txt")]
    if not texts or not Path(name).is_dir() or not _subjects_file(texts[0]):
        return None
    if lacking := next((text for text in texts if not _subjects_file(text)), None):
        raise InputError(
            f"{lacking}: It has no .tsv or .key file of subjects beside it. Add one, or move it."
        )

    def read(path: str | Path | None) -> str:
        if path is None or not Path(path).stat().st_size:
            return ""
        with open_source(path, options) as source:
            return source.text()

    def rows() -> Iterator[Row]:
        for number, text in enumerate(texts):
            lines = filter(str.strip, read(_subjects_file(text)).splitlines())
            subjects = [re.sub(r"^<?(\S+://[^\s>]+).*", r"\1", line.strip()) for line in lines]
            yield number * LINES_PER_FILE + 1, [read(text).strip(), subjects]

    form = f"Annif's folder of {len(texts):,} texts"
    return Table(name, form, ["text", "label"], rows(), named_by_format=True, files=texts)


def _subjects_file(text: str) -> Path | None:
    """Return the .tsv or .key file of subjects beside a text's file, if there is one."""
    return next(filter(Path.is_file, map(Path(text).with_suffix, (".tsv", ".key"))), None)
