"""Taxonomies with a path in each row: of names, or of the ids of the row's ancestors."""

import re
from collections.abc import Iterator
from functools import partial

from taxolearn._io.evidence import LIKELY, SHOWN, Guess, share
from taxolearn._io.taxonomies.columns import Column, Columns
from taxolearn._io.taxonomies.describing import add_ids_and_texts, add_texts
from taxolearn._taxonomy.outline import OTHER_PATH_SEPARATORS, Outline, split_path

_ROWS = 2000  # that are looked at


def path_guesses(columns: Columns) -> Iterator[Guess[Outline]]:
    """Yield the best guess that a column holds paths, if there is one.

    Several columns of paths are one taxonomy in several languages, so only the best is offered.
    """
    given = columns.given("paths")
    candidates = [c for c in columns.filled if c.role not in ("description", "level") and not c.has_links]
    preferred = columns.by_language(candidates)
    tried = [given] if given else sorted(candidates, key=lambda c: c is not preferred)
    guesses = [guess for column in tried for guess in _column_guesses(columns, column)]
    yield from sorted(guesses, key=lambda guess: -guess.score)[:1]


def _column_guesses(columns: Columns, column: Column) -> Iterator[Guess[Outline]]:
    """Yield the ways in which a column may hold paths: as ancestors' ids, or as names with some separator."""
    options = {"format": "paths", "paths": column.heading}
    ids = columns.ids([column]) if column.role == "path" or column is columns.given("paths") else None
    if ids and (found := share(ids.values.issuperset(x) for x in _ancestors(column, _ROWS) if x)) > 0.5:
        yield Guess(
            SHOWN * found, options | {"id": ids.heading}, partial(_read_ancestors, columns, column, ids)
        )
    given = columns.options.path_sep
    rows = range(0, len(column.cells), len(column.cells) // _ROWS + 1)
    is_split = share(len(_parts(column, row, given)) > 1 for row in rows) > 0.3
    is_list = any(isinstance(cell, list) for cell in column.raw[:_ROWS])
    score = SHOWN if is_split and (column.role == "path" or not is_list) else 0
    yield Guess(score, options, partial(_read_paths, columns, column, given))
    if given is None and not is_split and (column.role == "path" or not column.has_codes):
        for separator in OTHER_PATH_SEPARATORS:
            score = _separator_score(column, separator)
            yield Guess(
                score, options | {"path_sep": separator}, partial(_read_paths, columns, column, separator)
            )


def _separator_score(column: Column, separator: str) -> float:
    """Score the guess that `separator` parts the paths in a column.

    Such marks also stand in names and lists. In paths, what comes before one is shared.
    """
    if column.role == "synonyms" or share(separator in value for value in column.sample) <= 0.3:
        return 0
    paths = [parts for value in column.sample if len(parts := split_path(value, separator)) > 1]
    if not paths or column.repeats:
        return 0
    known = {tuple(split_path(value, separator)) for value in column.values}
    if share(tuple(parts[:-1]) in known for parts in paths) >= 0.6:
        return LIKELY if column.role != "path" else SHOWN
    is_rooted = all(value.startswith(separator) for value in column.sample)
    is_general = is_rooted or len(paths) >= 0.7 * len(column.sample) or column.role == "path"
    return LIKELY if is_general and len({parts[0] for parts in paths}) <= 0.7 * len(paths) else 0


def _parts(column: Column, row: int, separator: str | None) -> list[str]:
    """Return the names in one row's path, which is a text or a list."""
    if isinstance(column.raw[row], list):
        return column.items(row, "")
    return split_path(column.cells[row], separator) if column.cells[row] else []


def _read_paths(columns: Columns, column: Column, separator: str | None) -> Outline:
    """Read the taxonomy from a column of paths of names."""
    outline = Outline(f"paths {column.heading!r}" + (f" parted by {separator!r}" if separator else ""))
    paths = (_parts(column, row, separator) for row in range(len(column.cells)))
    return add_ids_and_texts(
        columns, outline, [outline.add_path(parts) if parts else "" for parts in paths], [column]
    )


def _ancestors(column: Column, most: int | None = None) -> Iterator[list[str]]:
    """Yield the list of ids in each cell, such as "1/4/9", "1.4.9" or a list, for up to `most` rows."""
    separator = next((mark for mark in ">/|;,. " if any(mark in value for value in column.sample)), "")
    for row, cell in enumerate(column.cells[:most]):
        yield [re.sub(r"^[\[{]|[]}]$", "", item) for item in column.items(row, separator)] if cell else []


def _read_ancestors(columns: Columns, column: Column, ids: Column) -> Outline:
    """Read the taxonomy from a column of ids and one that lists each row's ancestors.

    A row's parent is the one among its ancestors that has the most of its own, in whatever order.
    """
    outline = Outline(f"ids {ids.heading!r}, ancestors {column.heading!r}")
    listed = zip(ids.cells, _ancestors(column), strict=True)
    above = {node: [other for other in others if other != node] for node, others in listed if node}
    for node, others in above.items():
        outline.add(node, max(reversed(others), key=lambda other: len(above.get(other, ())), default=None))
    add_texts(columns, outline, ids.cells, [ids, column])
    return outline
