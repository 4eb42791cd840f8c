"""Spellings of a row's labels that files and Python share: marks, objects, levels and listed ancestors."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cache
from typing import TypeVar

from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import as_id, folded
from taxolearn._taxonomy.outline import PATH_JOINT
from taxolearn._taxonomy.taxonomy import Taxonomy

Value = TypeVar("Value", bound=Hashable)  # a label in the user's own type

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
    """Read a cell as a tick: True for 1, "yes" or "x", False for 0, "no" or "", and else None."""
    return _MARKS.get(as_id(cell).strip().lower())


def are_marks(rows: Iterable[Sequence[object]]) -> bool:
    """Tell whether the rows are lists like [1, 0, 0], all equally long, and so rows of an indicator.

    Read as labels, they would give every row the same one or two.
    """
    widths = set()
    for row in rows:
        widths.add(len(row))
        if len(widths) > 1 or not all(as_id(item).lower() in _BITS for item in set(map(as_id, row))):
            return False
    return max(widths, default=0) > 1


def object_labels(entry: Mapping[Value, object]) -> list[object]:
    """Return the labels that a dict gives: the ticked keys of {"a": 1, "b": 0}, or the id in {"uri": ...}."""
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


def lists_ancestors(rows: Iterable[Collection[Hashable]], taxonomy: Taxonomy) -> bool:
    """Whether rows spell out their labels' ancestors as a rule. Now and then, a broader label is meant."""
    several = [row for row in rows if len(row) > 1]
    pairs = zip(several, without_ancestors(several, taxonomy), strict=True)
    n_shortened = sum(len(row) != len(lowest) for row, lowest in pairs)
    return bool(several) and n_shortened >= LISTING_SHARE * len(several)


def without_ancestors(rows: Iterable[Collection[Value]], taxonomy: Taxonomy) -> list[list[Value]]:
    """Drop from each row the labels that are ancestors of another of its labels."""

    @cache
    def above(label: Value) -> tuple[str, ...]:
        return taxonomy.ancestors(label) if label in taxonomy else ()

    def lowest(row: Collection[Value]) -> list[Value]:
        implied = {node for label in row for node in above(label)}
        return [label for label in row if as_id(label) not in implied]

    return [lowest(row) if len(row) > 1 else list(row) for row in rows]


def label_list_evidence(rows: Collection[Sequence[str]]) -> float:
    """Estimate, from 0 to 1, how far columns hold several labels of a row rather than the levels of one.

    That is the share of later columns' values that also come first in some row. One such value, like "Other",
    proves nothing. A row that repeats a value is no set of labels.
    """
    firsts = {row[0] for row in rows}
    later = {cell for row in rows for cell in row[1:] if cell and cell != row[0]}
    if len(later & firsts) < 2:
        return 0.0
    filled = [cells for row in rows if len(cells := list(filter(None, row))) > 1]
    are_sets = sum(len(set(cells)) == len(cells) for cells in filled) >= 0.9 * len(filled)
    return len(later & firsts) / len(later) if are_sets else 0.0


def node_at(levels: Sequence[str], taxonomy: Taxonomy) -> str:
    """Return the id of the category that `levels`, ids or names from the top down, lead to.

    If they lead to none or to several, return them joined as a path.
    """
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
