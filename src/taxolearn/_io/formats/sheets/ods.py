"""OpenDocument spreadsheets, in which a cell holds both its value and the text that is shown."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, datetime
from typing import IO
from xml.etree.ElementTree import Element, iterparse

from taxolearn._data.cells import Shown
from taxolearn._io.formats.sheets.sheet import Merge, Sheet, check_cells, from_cells, wanted_sheets
from taxolearn._io.source import Source
from taxolearn._runtime.limits import MAX_CELL, MAX_COLUMNS

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_ROW, _PARAGRAPH = f"{_TABLE}table-row", f"{_TEXT}p"
_BREAKS = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_MOST_ROWS = 2**24


def ods_sheets(source: Source, file: IO[bytes]) -> Iterator[Sheet | None]:
    """Return the wanted sheets of an OpenDocument file, with None for an empty one."""
    found: dict[str, Sheet | None] = {}
    is_visible: dict[str, bool] = {}
    hidden_styles = set()
    filled: dict[int, dict[int, object]] = {}
    merges: list[Merge] = []
    number, count = 1, 0
    for element in _elements(file):
        if element.tag == _ROW:
            repeats = int(element.get(f"{_TABLE}number-rows-repeated", 1))
            if cells := _cells(element, number, merges):
                check_cells(source, count := count + repeats * len(cells))
                if number + repeats > _MOST_ROWS:
                    raise ValueError("too many rows")
                filled |= dict.fromkeys(range(number, number + repeats), cells)
            number += repeats
            element.clear()
        elif element.tag == f"{_TABLE}table":
            name = element.get(f"{_TABLE}name", "")
            found[name] = from_cells(source, name, filled, merges)
            is_visible[name] = element.get(f"{_TABLE}style-name") not in hidden_styles
            filled, merges, number = {}, [], 1
            element.clear()
        elif element.tag == f"{_STYLE}style" and any(p.get(f"{_TABLE}display") == "false" for p in element):
            hidden_styles.add(element.get(f"{_STYLE}name"))
    return (found[name] for name in wanted_sheets(source, is_visible))


def _elements(file: IO[bytes]) -> Iterator[Element]:
    """Yield the XML elements of the file's content, each as it closes."""
    with zipfile.ZipFile(file).open("content.xml") as content:
        yield from (element for _, element in iterparse(content))


def _cells(row: Element, number: int, merges: list[Merge]) -> dict[int, object]:
    """Return a row's filled cells by column, and add those that span rows to `merges`."""
    cells: dict[int, object] = {}
    column = 0
    for cell in row:
        end = column + int(cell.get(f"{_TABLE}number-columns-repeated", 1))
        if (value := _value(cell)) != "":
            if end > MAX_COLUMNS:
                raise ValueError("too many columns")
            for at in range(column, end):
                cells[at] = value
            if (height := int(cell.get(f"{_TABLE}number-rows-spanned", 1))) > 1:
                merges.append(Merge(number, number + height - 1, column))
        column = end
    return cells


def _value(cell: Element) -> object:
    """Return a cell's value: a number, a code as it is shown, a boolean, a date or a text."""
    text = "\n".join([_text(part) for part in cell if part.tag == _PARAGRAPH])
    match cell.get(f"{_OFFICE}value-type"):
        case "float" | "percentage" | "currency":
            value = cell.attrib[f"{_OFFICE}value"]
            number = int(exact) if (exact := float(value)).is_integer() and abs(exact) < 1e18 else exact
            return Shown(text, number) if text != value and _is_code(text, value) else number
        case "boolean":
            return cell.get(f"{_OFFICE}boolean-value") == "true"
        case "date":
            moment = cell.attrib[f"{_OFFICE}date-value"]
            return (datetime if "T" in moment else date).fromisoformat(moment)
    return cell.get(f"{_OFFICE}string-value", text)


def _is_code(text: str, value: str) -> bool:
    """Whether the text has the value's own digits, with zeros or dashes, and is not parted in thousands."""
    if not re.fullmatch(r"[A-Z]*\d[-\d./ ]*", text) or re.fullmatch(r"[1-9]\d{0,2}([. ]\d{3})+", text):
        return "." in value and text.rstrip("0") == value
    return re.sub(r"\D", "", text).strip("0") == value.replace(".", "").strip("0")


def _text(element: Element) -> str:
    """Return the text of an element, with its spaces, tabs and line breaks."""
    if element.tag in _BREAKS:
        return _BREAKS[element.tag] * min(int(element.get(f"{_TEXT}c", 1)), 1000)
    text = element.text or ""
    for part in element:
        text += _text(part) + (part.tail or "")
        if len(text) > MAX_CELL:
            raise ValueError("a cell is too long")
    return text
