"""Taxonomies that only list their categories. The codes or the order may still give a hierarchy."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

from taxolearn._io.evidence import LIKELY, PLAIN, SHOWN, Guess, share
from taxolearn._io.taxonomies.columns import Column, Columns
from taxolearn._io.taxonomies.describing import add_texts
from taxolearn._taxonomy.codes import from_codes
from taxolearn._taxonomy.outline import Outline

Parents = dict[str, list[str]]

BY_ORDER = (LIKELY + SHOWN) / 2  # just enough to beat the codes, if every check passes
_INDENT = re.compile(r"(?:[-–—.·>]\s?|\s)*")


def list_guesses(columns: Columns) -> Iterator[Guess[Outline]]:
    """Yield the guesses that a table is a list: flat, or nested by its codes, its depths or its order."""
    asked = columns.options.format
    ids = columns.ids() or (columns.filled[0] if asked == "codes" else None)
    if ids is None:
        yield from _name_guesses(columns)
        return
    # A row with no code, or with only a sentence in its place, is a note.
    nodes = ["" if cell.count(" ") > 2 and ids.has_codes else cell for cell in ids.cells]
    flat: Parents = {node: [] for node in nodes if node}

    def guess(score: float, format: str, form: str, parents: Parents) -> Guess[Outline]:
        read = partial(_read_list, columns, Outline(f"{form} {ids.heading!r}", parents), nodes, ids)
        return Guess(score, {"format": format, "id": ids.heading}, read)

    yield guess(PLAIN, "flat", "a flat list", flat)
    spelled = from_codes(flat).parents if asked == "codes" else ids.spelled
    unheaded = [c for c in columns.filled if spelled and c.role is None and _holds_depths(c, nodes, spelled)]
    if depths := _depths(columns, columns.names([ids]), nodes, unheaded):
        placed = _parents_by_depth(nodes, depths, spelled or flat)
        yield guess(LIKELY, asked or "ordered", "codes and depths", placed)
    elif spelled:
        yield guess(LIKELY, "codes", "prefix codes", spelled)
        evidence, placed = _parents_by_order(spelled)
        yield guess(BY_ORDER * evidence, "ordered", "prefix codes and the order", placed)


def _name_guesses(columns: Columns) -> Iterator[Guess[Outline]]:
    """Yield the guesses for a list that has no ids, so that its names serve as ids."""
    names = columns.given("name") or next((c for c in columns.filled if c.role != "depth"), None)
    if names is None:
        return
    if depths := _depths(columns, names, names.cells):
        yield Guess(LIKELY, {"format": "ordered"}, partial(_read_named_depths, columns, names, depths))
    others = [
        c for c in columns.filled if c is not names and c.role not in ("description", "synonyms", "name")
    ]
    are_keys = len(names.values) == len(names.cells) and not any(" " in value for value in names.sample)
    is_list = not (names.repeats or names.has_sentences or names.role in ("description", "parent"))
    is_list &= not others or (are_keys and not any(column.repeats for column in others))
    outline = Outline(f"a flat list {names.heading!r}", {name: [] for name in names.cells if name})
    is_named = columns.names([names]) is not None
    outline.names = {} if is_named else {name: name for name in outline.parents}
    options = {"format": "flat"} | ({"id": names.heading} if is_named else {})
    yield Guess(PLAIN if is_list else 0, options, partial(_read_list, columns, outline, names.cells, names))


def _read_list(columns: Columns, outline: Outline, nodes: list[str], ids: Column) -> Outline:
    """Add the table's texts to the outline of a list, without the indents of its names, and return it."""
    depths = [column for column in columns.filled if column.role == "depth" and "depths" in outline.form]
    add_texts(columns, outline, nodes, [ids, *depths])
    names = columns.names([ids])
    if "depths" in outline.form and names and _indents(names):
        outline.names = {node: _INDENT.sub("", name, 1) for node, name in outline.names.items()}
    return outline


def _depths(
    columns: Columns, names: Column | None, nodes: Sequence[str], unheaded: Sequence[Column] = ()
) -> list[int] | None:
    """Return each row's depth, from a column or the names' indents, if the rows are in outline order."""
    found = [_as_depths(column) for column in columns.filled if column.role == "depth" or column in unheaded]
    for depths in filter(None, [*found, _indents(names) if names else None]):
        own = [depth for depth, node in zip(depths, nodes, strict=True) if node]
        ranks = {depth: rank for rank, depth in enumerate(sorted(set(own)))}
        steps = [ranks[b] - ranks[a] for a, b in pairwise(own)]
        if len(ranks) < 2 or ranks[own[0]] > 0 or share(step <= 1 for step in steps) < 0.9:
            continue
        # Rows that are sorted by depth tell nothing, unless only the last depth has several.
        if min(steps) < 0 or own.index(own[-1]) == len(ranks) - 1:
            return depths
    return None


def _holds_depths(column: Column, nodes: Sequence[str], spelled: Parents) -> bool:
    """Tell whether a column holds depths: small numbers that never fall from a code to a longer one."""
    if not 2 < len(column.values) < min(20, column.n_filled) or not all(
        re.fullmatch("1?[0-9]", value) for value in column.values
    ):
        return False
    depth_of = {node: int(cell or -1) for node, cell in zip(nodes, column.cells, strict=True)}
    steps = [depth_of[node] - depth_of[up] for node, above in spelled.items() for up in above]
    return min(steps, default=0) >= 0 and share(steps) > 0.5


def _as_depths(column: Column) -> list[int] | None:
    """Read a column of numbers or of words as depths, or return None if it holds none.

    Words like "Chapter" and "Block" go deeper in the order in which they first come.
    """
    if all(re.fullmatch("[0-9]{1,3}", value) for value in column.values):
        return [int(cell or -1) for cell in column.cells]
    order = {word: rank for rank, word in enumerate(dict.fromkeys(column.cells))}
    return [order[cell] for cell in column.cells] if len(order) < 10 and column.repeats else None


def _indents(names: Column) -> list[int] | None:
    """Count the spaces or dashes before each name. Return None unless many names have some."""
    indents = [match.end() if (match := _INDENT.match(str(cell or ""))) else 0 for cell in names.raw]
    return indents if 3 * sum(indent > indents[0] for indent in indents) >= len(indents) else None


def _parents_by_depth(nodes: Sequence[str], depths: Sequence[int], spelled: Parents) -> Parents:
    """Find each node's parents from the depths of rows in outline order.

    The parent that a code spells stands if it is as deep as the row above that the depths point at.
    """
    depth_of = dict(zip(nodes, depths, strict=True))
    parents: Parents = {}
    trail: list[str] = []
    for node in dict.fromkeys(filter(None, nodes)):
        while trail and depth_of[trail[-1]] >= depth_of[node]:
            trail.pop()
        if trail:
            least, most = depth_of[trail[-1]], depth_of[node] - 1
        else:
            least, most = 0, depth_of[node]
        parents[node] = [up for up in spelled[node] if least <= depth_of[up] <= most] or trail[-1:]
        trail.append(node)
    return parents


def _read_named_depths(columns: Columns, names: Column, depths: Sequence[int]) -> Outline:
    """Read the taxonomy from names in outline order and their depths. Each node's id is its path."""
    outline = Outline(f"depths, names {names.heading!r}")
    trail: list[tuple[int, str]] = []
    nodes = []
    for depth, cell in zip(depths, names.cells, strict=True):
        if name := _INDENT.sub("", cell, 1):
            trail = [*(entry for entry in trail if entry[0] < depth), (depth, name)]
        nodes.append(outline.add_path([name for _, name in trail]) if name else "")
    add_texts(columns, outline, nodes, [names])
    return outline


def _parents_by_order(spelled: Parents) -> tuple[float, Parents]:
    """Put each leaf whose code does not fit its place under the category that is listed above it.

    Return the evidence for this reading, from 0 to 1, and all parents. The evidence is that such leaves
    break the codes' order, and follow categories that would else be empty.
    """
    if list(spelled) == sorted(spelled):
        return 0, spelled
    inner = {parent for above in spelled.values() for parent in above}
    hosts: dict[str, str] = {}
    trail: list[str] = []
    for code, above in spelled.items():
        is_in_place = bool(above) and above[0] in trail and code > trail[-1]
        if trail and code not in inner and not is_in_place:
            hosts[code] = trail[-1]
        elif above and above[0] in trail:
            trail = [*trail[: trail.index(above[0]) + 1], code]
        else:
            trail = [code]
    in_place = [code for code in spelled if code not in hosts]
    used = set(hosts.values())
    are_many = len(used) > 1 and 4 * len(hosts) >= len(spelled)
    are_longer = share(len(host.rstrip("0")) < len(code.rstrip("0")) for code, host in hosts.items()) > 0.7
    evidence = 0.0
    if are_many and are_longer:
        evidence = (
            share(a < b for a, b in pairwise(in_place))
            * share(host not in inner for host in hosts.values())
            * share(code in used for code in in_place if code not in inner)
        )
    return evidence, spelled | {code: [host] for code, host in hosts.items()}
