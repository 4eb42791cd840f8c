"""Spellings of a row's labels that files and Python share: marks, objects, levels and listed ancestors."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import as_id, folded
from taxolearn._taxonomy.outline import PATH_JOINT
from taxolearn._taxonomy.taxonomy import Taxonomy

LISTING_SHARE = 1 / 3  # of the rows with several labels, which show that ancestors are listed as a rule
_BITS = {
    "0": False,
    "0.0": False,
    "0.": False,
    "false": False,
    "1": True,
    "1.0": True,
    "1.": True,
    "true": True,
}
_MARKS = (
    _BITS
    | dict.fromkeys(("", "no", "n", "f", "-", "-1"), False)
    | dict.fromkeys(("yes", "y", "t", "x", "✓"), True)
)
_IDENTIFYING = ("uri", "@id", "id", "code", "notation", "label", "name", "term", "title", "value")


def as_mark(cell: object) -> bool | None:
    """Whether a cell ticks its column, or None if it is no mark."""
    return _MARKS.get(as_id(cell).strip().lower())


def are_marks(rows: Iterable[Sequence[object]]) -> bool:
    """Whether lists are like [1, 0, 0]. As labels, they would give every row the same one or two."""
    widths = set()
    for row in rows:
        widths.add(len(row))
        if len(widths) > 1 or not all(as_id(item).lower() in _BITS for item in set(map(as_id, row))):
            return False
    return max(widths, default=0) > 1


def object_labels(entry: Mapping[Any, Any]) -> list[Any]:
    """The keys that are on in {"a": 1, "b": 0}, or the label that {"uri": ..., "name": ...} describes."""
    fields = {str(key).lower(): value for key, value in entry.items()}
    named = [fields[key] for key in _IDENTIFYING if isinstance(fields.get(key), str | int)]
    marks = {key: as_mark(value) for key, value in entry.items()}
    # Under "id", a 1 is an id. Among keys that are all marks, "name" may be a label like any other.
    if None not in marks.values() and not set(fields) <= set(_IDENTIFYING):
        return [key for key, is_on in marks.items() if is_on]
    if not named and entry:
        raise InputError(
            f"{listing([entry])} is no label. Give each key 1 or 0, or a label as 'uri', 'id' or 'label'."
        )
    return named[:1]


def lists_ancestors(rows: Iterable[Collection[str]], taxonomy: Taxonomy) -> bool:
    """Whether rows spell out their labels' ancestors as a rule. Now and then, a broader label is meant."""
    several = [row for row in rows if len(row) > 1]
    shortened = sum(
        len(a) != len(b) for a, b in zip(several, without_ancestors(several, taxonomy), strict=True)
    )
    return shortened >= LISTING_SHARE * len(several) > 0


def without_ancestors(rows: Iterable[Collection[Any]], taxonomy: Taxonomy) -> list[list[Any]]:
    @cache
    def above(label: Any) -> tuple[str, ...]:
        return taxonomy.ancestors(label) if label in taxonomy else ()

    def lowest(row: Collection[Any]) -> list[Any]:
        implied = {node for label in row for node in above(label)}
        return [label for label in row if as_id(label) not in implied]

    return [lowest(row) if len(row) > 1 else list(row) for row in rows]


def slot_evidence(rows: Collection[Sequence[str]]) -> float:
    """The share of later columns' values that also come first in some row, as labels do and levels do not.

    One such value, like "Other", proves nothing. A row that repeats a value is no set of labels.
    """
    firsts = {row[0] for row in rows}
    later = {cell for row in rows for cell in row[1:] if cell and cell != row[0]}
    if len(later & firsts) < 2:
        return 0.0
    filled = [cells for row in rows if len(cells := list(filter(None, row))) > 1]
    are_sets = sum(len(set(cells)) == len(cells) for cells in filled) >= 0.9 * len(filled)
    return len(later & firsts) / len(later) if are_sets else 0.0


def node_at(levels: Sequence[str], taxonomy: Taxonomy) -> str:
    """The category that ids or names spell from the top down, or else their path."""
    path = PATH_JOINT.join(levels)
    if path in taxonomy:
        return path
    if levels[-1] in taxonomy and {*levels[:-1]} <= {levels[-1], *taxonomy.ancestors(levels[-1])}:
        return levels[-1]
    found, below = [], list(taxonomy.roots)
    for level in levels:
        found = [node for node in below if level == node or folded(level) == folded(taxonomy.name(node))]
        below = [child for node in found for child in taxonomy.children(node)]
    return found[0] if len(set(found)) == 1 else path
