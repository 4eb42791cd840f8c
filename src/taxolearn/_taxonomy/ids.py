"""Spelling and comparing category ids, which are text whatever type they arrive in."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from itertools import filterfalse
from numbers import Integral, Real

from taxolearn._runtime.errors import InputError

LabelSet = tuple[str, ...]  # a row's ids, sorted. An empty one says that the row cannot be coded

CANNOT_BE_CODED = "cannot be coded"
_NOTHING = {"na", "n/a", "n.a.", "n.a", "#n/a", "nan", "null", "none", "nil", "\\n"}


def label_set(ids: Iterable[str]) -> LabelSet:
    """Return the ids sorted and each once, the form in which sets of labels are compared."""
    return tuple(sorted(set(ids)))


def is_nothing(cell: str) -> bool:
    """Whether a cell stands for no value, like "n/a" or a dash."""
    return cell.lower() in _NOTHING or not cell.strip("-–—.…?# ")


def as_id(value: object) -> str:
    """Spell a label as an id: `101` and `101.0` are "101", "0101" stays so, and a missing value is ""."""
    if type(value) is str and value.isascii():
        return value
    if isinstance(value, str):
        return unicodedata.normalize("NFC", str(value))
    if value is None:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        number = float(value)
        if number != number:
            return ""
        if number.is_integer():
            return str(int(number))
    return str(value)


def folded(text: str) -> str:
    """Normalize a name's case, spacing and Unicode form, for comparing it with others."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def unwrapped(code: str) -> str:
    """Strip the brackets around a URI, or the ="..." that keeps a spreadsheet from changing a code."""
    match = re.fullmatch(r'<([^\s<>]+)>|\[([^\s\[\]]+)\]|\(([^\s()]+)\)|="([^"]*)"', code)
    return match[match.lastindex or 0] if match else code


def code_and_name(text: str) -> tuple[str, str]:
    """Split "01 Food", "01 - Food" or "01: Food" into the code and the name, which may be ""."""
    match = re.fullmatch(r"(\S+?)(?:\s++[-:–]\s|:\s|\t|\s++)\s*(\S.*)", text.strip())
    return (match[1], match[2]) if match else (text.strip(), "")


def lookalikes(ids: Iterable[str]) -> list[str]:
    """Return the first two ids that differ only in case, spacing or a last full stop, or []."""
    seen: dict[str, str] = {}
    for node in ids:
        if (other := seen.setdefault(folded(node).rstrip("."), node)) != node:
            return [other, node]
    return []


def as_number(code: str) -> Decimal | None:
    """Return the number that a spreadsheet would make of a code, or None if it would stay text.

    "0101", "101" and "101.0" are one number.
    """
    match = re.fullmatch(r"'?(\d{1,40}([.,]\d{0,40})?)", code)
    return Decimal(match[1].replace(",", ".")) if match else None


def by_number(ids: Iterable[str]) -> dict[Decimal | None, list[str]]:
    """Group the numeric ids by the number that a spreadsheet would turn them into."""
    groups: dict[Decimal | None, list[str]] = {}
    for node in ids:
        if (number := as_number(node)) is not None:
            groups.setdefault(number, []).append(node)
    return groups


def check_characters(texts: Iterable[str], place: str) -> None:
    """Refuse half of a surrogate pair, which Python and JSON can hold but no file can."""
    for text in filterfalse(str.isascii, texts):
        try:
            text.encode()
        except UnicodeEncodeError as error:
            near = text[max(0, error.start - 30) : error.start + 1]
            raise InputError(
                f"{place} has half of a character, in {near!r}. Complete or remove it."
            ) from None
