"""Giving the categories that rows stand for their ids, names and other texts."""

import re
from collections import Counter
from collections.abc import Sequence

from taxolearn._data.cells import as_list
from taxolearn._io.evidence import share
from taxolearn._io.headings import is_code
from taxolearn._io.taxonomies.columns import Column, Columns
from taxolearn._runtime.errors import listing
from taxolearn._taxonomy.ids import by_number, folded
from taxolearn._taxonomy.outline import Outline


def add_texts(
    columns: Columns,
    outline: Outline,
    nodes: Sequence[str],
    taken: Sequence[Column],
    *,
    is_named: bool = False,
) -> None:
    """Add names, descriptions, synonyms and other ids to an outline, from the columns not yet `taken`.

    `nodes` has each row's category, or "". With `is_named`, the outline keeps the names that it has.
    """
    names = None if is_named else columns.names(taken)
    free = [column for column in columns.filled if column not in taken and column is not names]
    if names:
        outline.form += f", names {names.heading!r}"
        outline.options["name"] = names.heading
        outline.names.update(_names(columns, nodes, names))
    texts = sorted((c for c in free if c.role == "description" and not c.has_links), key=lambda c: c.repeats)
    if descriptions := columns.by_language(texts):
        outline.descriptions = {n: x for n, x in zip(nodes, descriptions.cells, strict=True) if n and x}
    if synonyms := columns.by_language([column for column in free if column.role == "synonyms"]):
        _add_listed(outline.synonyms, nodes, synonyms)
    others = [column for column in free if column.role == "alt_ids" or _has_other_ids(column, taken)]
    for column in others:
        _add_listed(outline.alt_ids, nodes, column)
    outline.rows = nodes
    outline.unused = [column.heading for column in free if column not in (descriptions, synonyms, *others)]


def add_ids_and_texts(
    columns: Columns, outline: Outline, nodes: Sequence[str], taken: Sequence[Column]
) -> Outline:
    """Add the table's texts to an outline of paths, and return it with any ids in place of the paths."""
    ids = columns.ids(taken)
    names = columns.names([*taken, ids] if ids else taken)
    # Paths of names name their categories, unless a heading says that another column does.
    is_named = (
        not (names and (names.role == "name" or columns.options.name))
        and share(map(is_code, outline.names.values())) < 0.7
    )
    if ids is None:
        add_texts(columns, outline, nodes, taken, is_named=is_named)
        return outline
    outline.options["id"] = ids.heading
    codes: dict[str, list[str]] = {}
    for node, code in dict.fromkeys(zip(nodes, ids.cells, strict=True)):
        if node and code:
            codes.setdefault(node, []).append(code)
    shared = {node: found for node, found in codes.items() if len(found) > 1}
    if shared and names and not _ends_paths(outline, nodes, names):
        return _add_rows_below_paths(columns, outline, nodes, ids, taken)
    if shared:
        path, found = next(iter(shared.items()))
        fact = f"{listing([path])} has the ids {listing(found)}"
        if len(codes) < 0.75 * len(ids.values) and len(ids.values) > len(codes) + 2:
            raise columns.table.error(
                f"{fact}, like many paths. Keep one, or name other ids with --taxonomy-id."
            )
        outline.notes.append(f"{fact}. A path is one category, which each of its ids finds.")
    outline.form += f", ids {ids.heading!r}"
    add_texts(columns, outline, nodes, [*taken, ids], is_named=is_named)
    for node, found in shared.items():
        outline.alt_ids[node] = found[1:] + outline.alt_ids.get(node, [])
    return outline.renamed({node: found[0] for node, found in codes.items()})


def _ends_paths(outline: Outline, nodes: Sequence[str], names: Column) -> bool:
    """Tell whether each path ends in its row's own category, rather than in that category's parent."""
    pairs = [(node, name) for node, name in zip(nodes, names.cells, strict=True) if node and name]
    if names.role == "description":
        return len(dict(pairs)) > 0.9 * len(pairs)
    return share(folded(outline.names.get(node, "")) == folded(name) for node, name in pairs) > 0.5


def _add_rows_below_paths(
    columns: Columns, outline: Outline, nodes: Sequence[str], ids: Column, taken: Sequence[Column]
) -> Outline:
    """Add each row's id as a child of the node that its path leads to, with its texts. Return the outline."""
    is_above = {parent for parent, code in zip(nodes, ids.cells, strict=True) if parent == code}
    if both := (ids.values & outline.parents.keys()) - is_above:
        raise columns.table.error(
            f"{listing(sorted(both))} are both groups and ids in {ids.heading!r}. Tell them apart, "
            "or name the column of parents with --taxonomy-parent."
        )
    for parent, code in zip(nodes, ids.cells, strict=True):
        if code:
            outline.add(code, parent)
    outline.form += f", above the ids {ids.heading!r}"
    add_texts(columns, outline, ids.cells, [*taken, ids])
    return outline


def _names(columns: Columns, nodes: Sequence[str], column: Column) -> dict[str, str]:
    """Map each row's category to its name in `column`. Refuse a category with two names."""
    cells = _without_footnotes(column.cells) if columns.table.form.startswith("sheet") else column.cells
    names: dict[str, str] = {}
    for line, node, name in zip(columns.lines, nodes, cells, strict=True):
        if node and name and names.setdefault(node, name) != name:
            raise columns.table.error(
                f"The id {node!r} has two names, {listing([names[node], name])}. Give each category "
                "its own id, or name the columns with --taxonomy-id and --taxonomy-name.",
                line,
            )
    return names


def _add_listed(texts: dict[str, list[str]], nodes: Sequence[str], column: Column) -> None:
    """Add the items that each cell of `column` lists to the `texts` of that row's category."""
    for node, raw, cell in zip(nodes, column.raw, column.cells, strict=True):
        if node and cell:
            separator = next((mark for mark in "\n|" if mark in cell), ";")
            found = as_list(cell if isinstance(raw, str) else raw, separator)
            texts[node] = list(dict.fromkeys(texts.get(node, []) + found))


def _has_other_ids(column: Column, taken: Sequence[Column]) -> bool:
    """Tell whether a column has a second code or URI for each row, which cannot be mistaken for the first."""
    is_beside_uris = column.role is None and column.has_codes and any(other.has_links for other in taken)
    if not (column.role == "id" or is_beside_uris) or column.counts_up:
        return False
    if len(column.values) < column.n_filled or any(column.values & other.values for other in taken):
        return False
    numbers = by_number(column.values).keys()
    return not numbers or all(numbers.isdisjoint(by_number(other.values)) for other in taken)


def _without_footnotes(names: list[str]) -> list[str]:
    """Strip a footnote's letter from the ends of names, if many names end in the same one.

    A superscript letter loses its style on reading, and so sticks to the name.
    """
    marks = [match[0] if (match := re.search(r"(?<=[a-z)])[A-Z]$", name)) else "" for name in names]
    for mark, count in Counter(filter(None, marks)).most_common(1):
        if count >= max(10, len(names) / 10):
            return [re.sub(rf"(?<=[^A-Z ]){mark}$", "", name).strip() for name in names]
    return names
