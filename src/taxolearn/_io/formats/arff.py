"""Weka's ARFF, dense and sparse, with the label sets of MEKA and Mulan and the hierarchies of Clus."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from xml.etree import ElementTree

from taxolearn._data.options import TableOptions
from taxolearn._io.source import Source, open_source
from taxolearn._io.table import Row, Table, distinct_names
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_COLUMNS
from taxolearn._taxonomy.outline import Outline, check_depth

_WEIGHT = re.compile(r"\{\s*[\d.]+([eE][-+]?\d+)?\s*\}")
_ENTRY = re.compile(r"\s*(\d{1,9})\s+(.+)")
_WEIGHTS_NOTE = "The rows' weights are ignored; in Python, fit takes them as sample_weight."

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{QUOTED})|[^%])*+")
_BEFORE_COMMA = re.compile(rf"((?:\s*+(?:\d++\s++)?(?:{QUOTED}))?[^,]*+),")
_BETWEEN_TABS = re.compile(rf"{QUOTED}|[^\s,][^\t,]*")
_BETWEEN_SPACES = re.compile(rf"{QUOTED}|[^\s,]+")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

Lines = Iterator[tuple[int, str]]

_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(?:\{{(.*)\}}$|(\w+)(.*))", re.IGNORECASE)
_KINDS = {
    **dict.fromkeys(("numeric", "real", "integer"), "numeric"),
    "date": "categorical",
    "string": "text",
    "hierarchical": "label",
}

_MEKA = re.compile(r"[:\s'\"]-C\s+(-?[1-9]\d{0,8})\b")
_ENDINGS = re.compile(r"(\.arff)?(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_PART = re.compile(r"[-_.](train|test|valid|validation|dev|tra|tst)\d*$", re.IGNORECASE)
_CLASS = re.compile(r"class|label|target|^y$", re.IGNORECASE)


def read_arff(source: Source) -> Table:
    """Read an ARFF file as a table, with the kinds of its columns, its labels and any hierarchy."""
    numbered = ((number, without_comment(line)) for number, line in enumerate(source.lines(), 1))
    lines = ((number, line) for number, line in numbered if line)
    relation, attributes = read_header(source, lines)
    targets = find_targets(source, relation, attributes)
    table = Table(source.name, "ARFF", distinct_names(a.name for a in attributes), iter(()), decimal=".")
    table.kinds = dict(zip(table.columns, (attribute.kind for attribute in attributes), strict=True))
    table.targets, table.label_doubt, table.outline = targets.places, targets.doubt, targets.outline
    table.notes += filter(None, [targets.note])
    are_marks = len(targets.places) > 1 and attributes[targets.places[0]].kind != "label"
    table.label_form = "marks" if are_marks else None
    rows = _rows(table, lines, attributes, [] if are_marks or targets.doubt else targets.places)
    first = list(islice(rows, 100))
    table.rows = chain(first, rows)
    if (target := attributes[at := targets.places[-1]]).kind == "label":
        table.outline = clus_hierarchy(target.values, [label for _, cells in first for label in cells[at]])
    return table


def _rows(table: Table, lines: Lines, attributes: list[Attribute], classes: list[int]) -> Iterator[Row]:
    """Parse and check the lines below @data, and yield them as rows.

    The cells of `classes` are lists, so that nothing in them is taken for a separator.
    """
    zeros = [attribute.zero for attribute in attributes]
    declared = {
        at: {None, "", *attribute.values}
        for at, attribute in enumerate(attributes)
        if attribute.kind == "categorical" and attribute.values
    }
    for number, line in lines:
        if (start := line.rfind("{")) > 0 and _WEIGHT.fullmatch(line, start):
            line = line[:start].rstrip().removesuffix(",").rstrip()
            if _WEIGHTS_NOTE not in table.notes:
                table.notes.append(_WEIGHTS_NOTE)
        try:
            cells = _sparse_row(line, zeros) if line.startswith("{") else _dense_row(line, len(zeros))
        except InputError as error:
            raise table.error(str(error), number) from None
        for at, values in declared.items():
            if cells[at] not in values:
                raise table.error(
                    f"{listing([cells[at]])} is not declared for {table.columns[at]!r}, which has "
                    f"{listing(attributes[at].values)}. Correct it, or declare it.",
                    number,
                )
        for at in classes:
            if cells[at] in (None, ""):
                cells[at] = []
            elif attributes[at].kind == "label":
                cells[at] = str(cells[at]).split("@")
            else:
                cells[at] = [cells[at]]
        yield number, cells


def _dense_row(line: str, count: int) -> list[object]:
    """Parse a dense row, which must have `count` values."""
    if len(values := row_values(line, count)) != count:
        raise InputError(
            f"It has {len(values)} values for {count} attributes. Put quotes around one with a comma or a %."
        )
    return list(map(unquoted, values)) if any(mark in line for mark in "'\"? \t") else list(values)


def _sparse_row(line: str, zeros: Sequence[object]) -> list[object]:
    """Parse a sparse row like {1 x, 3 y}. What it leaves out is taken from `zeros`."""
    if not line.endswith("}"):
        raise InputError("A sparse row must end with }. Correct it, or put quotes around a value with a %.")
    cells = list(zeros)
    for entry in filter(str.strip, split_at_commas(line[1:-1])):
        pair = _ENTRY.fullmatch(entry)
        if not pair or int(pair[1]) >= len(cells):
            raise InputError(f"{entry[:50]!r} is not an attribute's number and a value.")
        cells[int(pair[1])] = unquoted(pair[2])
    return cells


def without_comment(line: str) -> str:
    """Strip a line of its % comment and of the white space around it."""
    match = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (match[0] if match else line).strip()


def split_at_commas(line: str) -> list[str]:
    """Split a line at the commas that are outside quotes."""
    return _BEFORE_COMMA.findall(f"{line},") if "'" in line or '"' in line else line.split(",")


def row_values(line: str, count: int) -> list[str]:
    """Split a dense row at commas, or else at tabs or spaces if that gives `count` values.

    Weka splits at any white space too. Commas come first, since writers leave spaces unquoted.
    """
    if len(values := split_at_commas(line)) == count:
        return values
    others = (pattern.findall(line) for pattern in (_BETWEEN_TABS, _BETWEEN_SPACES))
    return next((found for found in others if len(found) == count), values)


def nominal_values(listed: str) -> list[str]:
    """Parse the values that a nominal attribute lists between its braces."""
    values = split_at_commas(listed)
    return [unquoted(value) or "" for value in (values if values[1:] else _BETWEEN_SPACES.findall(listed))]


def unquoted(value: str) -> str | None:
    """Strip a value of its quotes and escapes. Return None for "?", the missing value."""
    value = value.strip()
    if len(value) > 1 and value[0] in "'\"" and value[-1] == value[0]:
        return re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), value[1:-1])
    return None if value == "?" else value


@dataclass(frozen=True)
class Attribute:
    """A column, as an @attribute line declares it."""

    name: str
    kind: str  # as in `Table.kinds`
    values: list[str] = field(default_factory=list)  # the nominal ones, or the entries of Clus's hierarchy

    @property
    def is_binary(self) -> bool:
        """Whether its values are 0 and 1."""
        return sorted(self.values) == ["0", "1"]

    @property
    def zero(self) -> str | int | None:
        """The value that it has in a sparse row that leaves it out."""
        if self.kind == "categorical" and self.values:
            return self.values[0]
        return 0 if self.kind == "numeric" else None


def read_header(source: Source, lines: Lines) -> tuple[str, list[Attribute]]:
    """Read the lines up to @data, and return the @relation line and the attributes."""
    relation = ""
    attributes: list[Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if line.lower().startswith("@relation"):
            relation = line
        elif len(attributes) == MAX_COLUMNS:
            raise source.error(f"It has more than {MAX_COLUMNS:,} attributes. Use LIBSVM for such data.")
        elif attribute := _parse_attribute(line):
            attributes.append(attribute)
        else:
            raise source.error(
                "Expected @attribute, a name, and numeric, string, date, hierarchical or values like {a,b}. "
                "Put quotes around a name or value with a space or a %.",
                number,
            )
    if not attributes:
        raise source.error("It declares no @attribute before @data.")
    return relation, attributes


def _parse_attribute(line: str) -> Attribute | None:
    """Parse an @attribute line, or return None if it is no valid one."""
    if not (match := _ATTRIBUTE.match(line)):
        return None
    name = unquoted(match[1]) or "?"
    if match[2] is not None:
        return Attribute(name, "categorical", nominal_values(match[2]))
    if (kind := _KINDS.get(match[3].lower())) == "label":
        return Attribute(name, kind, [entry.strip() for entry in match[4].split(",") if entry.strip()])
    return Attribute(name, kind) if kind else None


@dataclass(frozen=True)
class Targets:
    """The attributes that hold the labels, their hierarchy, and what to tell the user of that choice."""

    places: list[int]
    outline: Outline | None = None
    note: str = ""
    doubt: str = ""


def find_targets(source: Source, relation: str, attributes: list[Attribute]) -> Targets:
    """Find the attributes that hold the labels, by the rules of Mulan, Clus or MEKA, or else the last."""
    if given := getattr(source.options, "label_file", None):
        return _read_mulan(given, attributes)
    if classes := [at for at, attribute in enumerate(attributes) if attribute.kind == "label"]:
        return Targets(classes)
    if meka := _MEKA.search(relation):
        if abs(count := int(meka[1])) >= len(attributes):
            raise source.error(f"Its @relation says -C {count}, but it has {len(attributes)} attributes.")
        places = list(range(len(attributes)))
        return Targets(places[:count] if count > 0 else places[count:])
    if beside := _mulan_file(source.path):
        return _read_mulan(beside, attributes)
    last = attributes[-2:]
    doubt = (
        "Its last attributes are all 0 or 1, so the labels may be one or several. Name them with --label, "
        "as in --label 'tag*', or give Mulan's XML with --label-file."
    )
    is_open = len(attributes) > 2 and all(a.is_binary for a in last)
    is_named = _CLASS.search(last[-1].name) and not _CLASS.search(last[0].name)
    return Targets([len(attributes) - 1], doubt=doubt if is_open and not is_named else "")


def _mulan_file(path: Path) -> Path | None:
    """Find Mulan's XML beside an ARFF file: birds.xml serves birds.arff and birds-train.arff."""
    stem = _ENDINGS.sub("", path.name)
    for name in (stem, _PART.sub("", stem)):
        if (beside := path.with_name(f"{name}.xml")).is_file():
            with open_source(beside, TableOptions()) as source:
                if re.search(r"<(\w+:)?labels\b", source.sample):
                    return beside
    return None


def _read_mulan(path: Path, attributes: list[Attribute]) -> Targets:
    """Read from Mulan's XML which attributes are labels, and their hierarchy."""
    with open_source(path, TableOptions()) as source:
        if "<!ENTITY" in (text := source.text()):
            raise source.error("Its XML declares entities. Expand them.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise source.error(f"It is not Mulan's XML ({error}). Correct it.") from error
    outline = Outline()
    for parent in root.iter():
        for label in parent.iterfind("{*}label"):
            outline.add(label.get("name", ""), None if parent is root else parent.get("name"))
    names = [attribute.name for attribute in attributes]
    if not outline.parents:
        raise source.error('It names no label. Give each as <label name="..."/>.')
    if lacking := outline.parents.keys() - names:
        raise source.error(f"It names {listing(sorted(lacking))}, which the ARFF file lacks. Correct it.")
    places = [at for at, name in enumerate(names) if name in outline.parents]
    return Targets(places, outline if any(outline.parents.values()) else None, f"{path} names the labels.")


def clus_hierarchy(entries: list[str], labels: list[str]) -> Outline:
    """Build the hierarchy that a hierarchical attribute of Clus declares.

    A tree lists paths, which are also its labels; a DAG lists `parent/child` links below "root".
    """
    outline = Outline()
    paths = [entry.split("/") for entry in entries]
    is_dag = all(len(parts) == 2 for parts in paths) and not any("/" in label for label in labels)
    for parts in paths:
        check_depth(len(parts), parts[0])
        if is_dag:
            outline.add_chain(parts[1:] if parts[0] == "root" else parts)
        else:
            outline.add_chain(["/".join(parts[:end]) for end in range(1, len(parts) + 1)])
    return outline
