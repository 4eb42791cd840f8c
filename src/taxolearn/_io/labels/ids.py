"""From the cells of labels to a taxonomy's ids, with a note for each thing that was guessed."""

import re
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

from taxolearn._data.options import ExampleOptions
from taxolearn._data.schema import Schema
from taxolearn._io.labels.cells import LabelCells, Parsed
from taxolearn._io.labels.repair import Readings
from taxolearn._io.table import Table
from taxolearn._runtime.errors import InputError, counted, listing
from taxolearn._taxonomy.ids import as_id, lookalikes
from taxolearn._taxonomy.label_sets import lists_ancestors, without_ancestors
from taxolearn._taxonomy.outline import OTHER_PATH_SEPARATORS, PATH_JOINT, from_paths, split_path
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known, from_outline


@dataclass
class RawRows:
    """A file's rows before their labels are understood."""

    table: Table  # its rows are used up. A matrix has one too, to name places and to hold notes
    X: Any
    cells: list[list[Any]]  # of each column of labels
    lines: list[int]
    schema: Schema
    left_out: int = 0
    head: list[list[Any]] = field(default_factory=list)


def _is_from_first_release(known: Schema | None) -> bool:
    """Its models learned labels as they were spelled, and so later files must spell them."""
    return known is not None and bool(known.reading.label) and "label_form" not in known.reading.options


def parsed_labels(
    rows: RawRows,
    taxonomy: Taxonomy | None,
    form: str | None,
    separator: str | None,
    path_sep: str | None,
    known: Schema | None,
) -> Parsed:
    """A flag wins. Then comes the training file's way, if these are its columns, and then the evidence."""
    headings = list(rows.schema.reading.label)
    separator = {"\\n": "\n", "\\t": "\t"}.get(separator or "", separator)
    if known and separator is None:
        separator = known.reading.label_sep
    if known and form is None and len(headings) == len(known.reading.label):
        earlier = known.reading.options.get("label_form", "levels" if len(headings) > 1 else "lists")
        form = str(earlier) if len(headings) > 1 or earlier != "lists" else None
    readings = taxonomy and Readings(taxonomy, path_sep)
    cells = LabelCells(rows.table, rows.lines, headings, rows.cells, taxonomy, readings or None)
    parsed = cells.read(form or rows.table.label_form, separator, in_order=known is not None)
    if parsed.note and not (known or form):
        rows.table.notes.append(parsed.note)
    if rows.schema.reading.format == "libsvm" and not _is_from_first_release(known):
        labels = {x for x in set(chain.from_iterable(parsed.y)) if taxonomy is None or x not in taxonomy}
        if numbers := {x: plain for x in labels if (plain := _plain_number(x)) != x}:
            return replace(parsed, y=_replaced(parsed.y, numbers))
    return parsed


def _plain_number(label: str) -> str:
    """LIBSVM's labels are numbers, so "+1", "1.0" and "1e0" are "1". Zeros in front mark a code."""
    is_number = re.fullmatch(r"[-+]?(0|[1-9]\d{0,14})(\.\d*)?([eE]\+?0*\d)?", label)
    return as_id(float(label)) if is_number and float(label).is_integer() else label


def as_ids(
    y: list[list[str]], rows: RawRows, taxonomy: Taxonomy | None, path_sep: str | None, unknown_labels: str
) -> tuple[list[list[str]], Taxonomy | None]:
    if taxonomy is not None:
        return _repaired(y, rows, taxonomy, path_sep, unknown_labels), taxonomy
    y, taxonomy = _as_paths(y, path_sep)
    labels = sorted(set(chain.from_iterable(y)))
    if taxonomy is None and path_sep is None and (mark := _other_path_separator(labels)):
        rows.table.notes.append(f"If the labels are paths, pass {ExampleOptions.flags({'path_sep': mark})}.")
    if twins := lookalikes(taxonomy or labels):
        rows.table.notes.append(f"{listing(twins)} are two labels. If they are one, spell them alike.")
    return y, taxonomy


def without_listed_ancestors(
    y: list[list[str]], rows: RawRows, taxonomy: Taxonomy | None, given: str | None, known: Schema | None
) -> list[list[str]]:
    fate = given or (known and known.reading.options.get("ancestors"))
    if fate:
        rows.table.settled["ancestors"] = str(fate)
    if taxonomy is None or fate == "keep" or (_is_from_first_release(known) and not given):
        return y
    several = [row for row in y if len(row) > 1]
    if not (count := sum(a != b for a, b in zip(several, without_ancestors(several, taxonomy), strict=True))):
        return y
    if not fate:
        fate = rows.table.settled["ancestors"] = "drop" if lists_ancestors(several, taxonomy) else "keep"
        done, other = ("dropped", "keep") if fate == "drop" else ("kept", "drop")
        rows.table.notes.append(
            f"In {counted(count, 'row')}, ancestors of other labels are {done}; see --ancestors {other}."
        )
    return without_ancestors(y, taxonomy) if fate == "drop" else y


def _as_paths(y: list[list[str]], separator: str | None) -> tuple[list[list[str]], Taxonomy | None]:
    paths = {
        label: split_path(label, separator) or [label] for label in sorted({x for row in y for x in row})
    }
    deep = [label for label, parts in paths.items() if len(parts) > 1]
    # A rare bare ">", as in "Vans >3.5 t", is part of a name.
    if not deep or not (separator or 2 * len(deep) >= len(paths) or any(PATH_JOINT in x for x in deep)):
        return y, None
    return _replaced(y, {x: PATH_JOINT.join(parts) for x, parts in paths.items()}), from_outline(
        from_paths(paths.values())
    )


def _other_path_separator(labels: list[str]) -> str | None:
    """One that most labels have, after a start that they share."""
    for mark in OTHER_PATH_SEPARATORS:
        tops = [x.strip(mark).partition(mark)[0] for x in labels if mark in x.strip(mark) and "://" not in x]
        if 2 * len(tops) > len(labels) and 1 < len(set(tops)) <= len(tops) / 2:
            return mark
    return None


def _replaced(y: list[list[str]], ids: dict[str, str]) -> list[list[str]]:
    return [list(dict.fromkeys(node for label in row if (node := ids.get(label, label)))) for row in y]


def _repaired(
    y: list[list[str]], rows: RawRows, taxonomy: Taxonomy, path_sep: str | None, unknown_labels: str
) -> list[list[str]]:
    read = Readings(taxonomy, path_sep)
    readings = {x: read(x) for x in dict.fromkeys(x for row in y for x in row) if x not in taxonomy}
    ids = {label: found[0] for label, found in readings.items() if len(found) == 1}
    if ids:
        label, node = next(iter(ids.items()))
        rows.table.notes.append(
            f"Labels matched to ids: {len(ids):,}, such as {listing([label])} to {listing([node])}."
        )
    unknown = {label: "" for label in readings if label not in ids}
    if unknown and unknown_labels == "error":
        lines = [line for line, row in zip(rows.lines, y, strict=True) if any(x in unknown for x in row)]
        doubts = [f"{listing([x])} could be {listing(readings[x])}. " for x in unknown if readings[x]]
        remedy = "Correct them, or leave them out with --unknown-labels skip."
        try:
            check_known(taxonomy, unknown, "".join(doubts[:3]) + remedy)
        except InputError as error:
            file = rows.table.locate(lines[0])[0]
            here = [number for name, number in map(rows.table.locate, lines) if name == file]
            others = f", and {len(lines) - len(here):,} in other files" * (len(here) < len(lines))
            places = f"{counted(len(here), 'row')} ({rows.table.unit} {listing(here, 30)}){others}"
            raise InputError(f"{file}, {places}: {error}") from None
    if unknown:
        rows.left_out = sum(any(x in unknown for x in row) for row in y) * (unknown_labels == "skip")
        fate = "left out" if unknown_labels == "skip" else "kept"
        rows.table.notes.append(f"Not in the taxonomy, and {fate}: {listing(unknown)}.")
    return _replaced(y, ids | unknown if unknown_labels == "skip" else ids) if readings else y
