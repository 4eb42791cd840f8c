"""What a cell means: a text, a list or a number."""

import ast
import json
import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

from taxolearn._taxonomy.ids import as_id

_SIMPLE = re.compile(r"-?[0-9]++(\.[0-9]*+)?")
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|c?\((.*)\)", re.DOTALL)
_QUOTED = r"""'(?:[^'\\\n]|\\['\\])*'|"(?:[^"\\\n]|\\["\\])*\""""
_LONGEST_LITERAL = 100_000  # characters that Python's own parser is given
_MISSING = {"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMBERS = {
    mark: re.compile(
        rf"[-+−]?(([1-9]\d{{0,2}}([{group} \xa0\u202f'’]\d{{3}})+|\d+)"
        rf"([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {
    mark: str.maketrans({**dict.fromkeys(f"{group} \xa0\u202f'’"), mark: ".", "−": "-"})
    for mark, group in (".,", ",.")
}


class Shown(str):
    """A spreadsheet's number that is shown as a code, like "0101" or "4.10". It is still that number."""

    number: float
    number_format: str

    def __new__(cls, text: str, number: float = math.nan, number_format: str = "") -> "Shown":
        cell = super().__new__(cls, text)
        cell.number, cell.number_format = number, number_format
        return cell


def as_text(cell: object) -> str:
    """Return a cell as text in composed form (NFC). A list's items are joined by spaces."""
    if type(cell) is str:
        return unicodedata.normalize("NFC", cell)
    return " ".join(map(as_text, cell)) if isinstance(cell, list | tuple) else as_id(cell)


def is_blank(cell: object) -> bool:
    """Tell whether a cell is None, or a text of nothing but white space."""
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_empty(cell: object) -> bool:
    """Whether a cell is blank, or a list of nothing."""
    return is_blank(cell) or cell == []


def as_list(cell: object, separator: str) -> list[str]:
    """Return the distinct items of a list, of one spelled as in JSON or Python, or of a separated text."""
    opened = spelled_collection(cell) if isinstance(cell, str) else cell
    return list(dict.fromkeys(as_items(cell if isinstance(opened, dict) else opened, separator)))


def as_items(cell: object, separator: str) -> list[str]:
    """Return the stripped, non-empty items of a collection, or of a text split at the separator."""
    if isinstance(cell, set | frozenset):
        cell = sorted(map(as_id, cell))
    elif not isinstance(cell, list | tuple):
        cell = cell.split(separator) if separator and isinstance(cell, str) else [cell]
    return [item for part in cell if (item := as_id(part).strip())]


def spelled_collection(text: str) -> object:
    """Parse the list or object that a text spells in JSON, Python, NumPy or R; or return the text."""
    if not (match := _BRACKETED.fullmatch(text)):
        return text
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=str)
    inner = "".join(filter(None, match.groups()))
    if re.fullmatch(rf"(?:(?:{_QUOTED}),?\s*)+", inner) and "".join(inner.split()).isprintable():
        return [ast.literal_eval(item) for item in re.findall(_QUOTED, inner)]
    if re.match(r"\[?(\{\s*['\d].*:|\[')", text) and len(text) < _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(text)
    return text


def as_number(cell: Any, mark: str) -> float | None:
    """Return the cell's number, NaN if it is missing, or None if it is something else.

    The decimal mark settles only a text that has two readings, like "1.200".
    """
    if cell is None:
        return math.nan
    if not isinstance(cell, str):
        try:
            return float(cell)
        except (TypeError, ValueError, OverflowError):
            return None
    if isinstance(cell, Shown):
        return float(cell.number)
    text = cell.strip()
    if mark == "." and _SIMPLE.fullmatch(text):
        return float(text)
    for each in (mark, "," if mark == "." else "."):
        if _NUMBERS[each].fullmatch(text):
            return float(text.translate(_PLAIN[each]))
    return math.nan if text.lower() in _MISSING else None


def decimal_marks(cell: str) -> str:
    """Return the decimal marks under which a text is a number: "." for "1.5", ".," for "1.200".

    A text with no point or comma has none.
    """
    if "," not in cell and "." not in cell:
        return ""
    text = cell.strip()
    return "".join(mark for mark in ".," if _NUMBERS[mark].fullmatch(text))
