"""Ids are text, whatever type they arrive in."""

import unicodedata
from numbers import Integral, Real


def as_id(value: object) -> str:
    """Spell a label as an id: `101` and `101.0` are "101", "0101" stays so, and a missing value is ""."""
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
