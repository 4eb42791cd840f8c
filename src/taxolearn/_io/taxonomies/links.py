"""Taxonomies whose rows name their parents or their children."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property, partial
from itertools import product
from operator import eq

from taxolearn._io.evidence import LIKELY, POSSIBLE, SHOWN, STATED, Guess, share
from taxolearn._io.headings import is_metadata, words_of
from taxolearn._io.taxonomies.columns import Column, Columns
from taxolearn._io.taxonomies.describing import add_texts
from taxolearn._runtime.errors import listing
from taxolearn._taxonomy.ids import as_number, by_number
from taxolearn._taxonomy.outline import Outline

_LIST_SEPARATORS = ("|", ";", ",", "\n", " ")

_NO_PARENT = {"0", "0.0", "-1", "-", "#", "null", "none", "nil", "nan", "na", "n/a", "#n/a", "root", "\\n"}


class KeyResolver:
    """Finds the row that another one refers to, also where a spreadsheet has changed a number's form."""

    def __init__(self, columns: Columns, keys: Column, ids: Column) -> None:
        self._columns, self._keys = columns, keys
        self._nodes: dict[str, list[str]] = {}
        if keys is not ids:
            for key, node in zip(keys.cells, ids.cells, strict=True):
                self._nodes.setdefault(key, []).append(node)

    @cached_property
    def _numbers(self) -> dict[Decimal | None, list[str]]:
        """The keys, grouped by the number that a spreadsheet would make of them."""
        return by_number(self._keys.values)

    def listed(self, column: Column, row: int) -> list[str]:
        """Return the keys that a cell lists.

        Bars always separate them, and other marks if each part is a key.
        """
        if column.cells[row] in self._keys.values and not isinstance(column.raw[row], list):
            return [column.cells[row]]
        splits = (column.items(row, separator) for separator in _LIST_SEPARATORS)
        return next((keys for keys in splits if self._keys.values.issuperset(keys)), column.items(row, "|"))

    def __call__(self, key: str, row: int) -> str | None:
        """Return the id of the row that has this key, or None. `row` is the one that refers to it."""
        if key not in self._keys.values:
            if (number := as_number(key)) is None:
                return None
            if len(spellings := self._numbers.get(number, [])) != 1:
                return None
            key = spellings[0]
        if len(nodes := self._nodes.get(key, [key])) > 1 and len(set(nodes)) > 1:
            raise self._columns.table.error(
                f"{key!r} could be {listing(nodes)}. Refer to it by its id.", self._columns.lines[row]
            )
        return nodes[0]


def parent_guesses(columns: Columns) -> Iterator[Guess[Outline]]:
    """Yield the guesses that one column holds each row's parent."""

    def guess(score: float, parents: Column, keys: Column) -> Guess[Outline]:
        ids = _own_ids(columns, parents, keys)
        options = {"format": "parents", "id": ids.heading, "parent": parents.heading}
        return Guess(score, options, partial(_read_parents, columns, parents, keys, ids))

    given = columns.given("parent")
    if headed := [given] if given else [column for column in columns.all if column.role == "parent"]:
        others = [column for column in columns.filled if column not in headed]
        pairs = [(parents, keys) for parents in headed for keys in others]
        if pairs:
            parents, keys = max(pairs, key=partial(_pair_rank, columns.given("id")))
            yield guess(LIKELY if _are_groups(parents, keys) else STATED, parents, keys)
    elif len(columns.filled) == 2 and not any(c.role in ("level", "rank", "name") for c in columns.filled):
        fewer, more = sorted(columns.filled, key=lambda column: len(column.values))
        linked = {a for a, b in zip(fewer.cells, more.cells, strict=True) if a != b} & more.values
        yield guess(SHOWN if 3 * len(linked) >= len(fewer.values) else 0, fewer, more)
    else:
        unique = [c for c in columns.filled if len(c.values) == len(columns.lines)][:5]
        candidates = [c for c in columns.filled if c.role in (None, "id", "rank", "name")]
        has_header = bool(columns.table.header_line)
        for parents, keys in product(candidates, unique):
            if keys is not parents:
                yield guess(_reference_score(parents, keys, has_header), parents, keys)


def _pair_rank(given: Column | None, pair: tuple[Column, Column]) -> tuple[float, ...]:
    """Rank a pair of a column of parents and a column that they may refer to. A greater tuple is better."""
    parents, keys = pair
    found = _share_found(parents, keys)
    is_named = keys is given if given else keys.role in ("id", "child")
    is_varied = 5 * len(keys.values) > len(keys.cells) and not is_metadata(keys.heading)
    is_code = "code" in words_of(keys.heading)
    return is_varied or keys is given, is_named and found > 0, found >= 0.5, is_named, found, is_code


def _share_found(parents: Column, keys: Column) -> float:
    """Return the share of parents that are among the keys, also as numbers or in lists."""
    sample = [value for value in parents.sample if value in keys.values or value.lower() not in _NO_PARENT]
    if not (missing := [value for value in sample if value not in keys.values]):
        return float(bool(sample))
    numbers = by_number(keys.values) if any(as_number(value) is not None for value in missing) else {}
    firsts = (value.replace("|", " ").replace(";", " ").split() or [""] for value in missing)
    lost = sum(as_number(first) not in numbers and first not in keys.values for first, *_ in firsts)
    return 1 - lost / len(sample)


def _are_groups(parents: Column, keys: Column) -> bool:
    """Tell whether the parents are mere group names: every row has one, and none has a row of its own."""
    is_named = parents.n_filled == len(parents.cells) and not parents.has_codes and keys.role != "child"
    marks = (value.lower() in _NO_PARENT for value in parents.values)
    return is_named and parents.values.isdisjoint(keys.values) and not any(marks)


def _reference_score(parents: Column, keys: Column, has_header: bool) -> float:
    """Score the guess that a column holds parents, by its cells alone.

    Each must be another row's key, or mark a root.
    """
    marks = parents.values - keys.values
    if parents.counts_up or len(marks) > 1 or not all(mark.lower() in _NO_PARENT for mark in marks):
        return 0
    pairs = zip(keys.cells, parents.cells, strict=True)
    above = {key: cell for key, cell in pairs if cell and cell != key and cell not in marks}
    linked = set(above.values())
    # Small numbers, such as depths or counts, are found among serial ids by chance.
    is_chance = keys.counts_up and linked == {str(number) for number in range(1, len(linked) + 1)}
    if has_header and (keys.counts_up or len(keys.cells) > 10):
        are_digits = all(len(key) == 1 and key.isdigit() for key in linked)
        are_row_numbers = keys.counts_up and keys.role != "id"
        is_chance = is_chance or are_digits or are_row_numbers
    if is_chance or not len(above) < len(keys.cells) < 3 * len(above):
        return 0
    return POSSIBLE if linked.isdisjoint(above) else SHOWN  # with two levels, it may name each row's root


def _own_ids(columns: Columns, parents: Column, keys: Column) -> Column:
    """Return the column of the rows' ids. That is `keys`, unless parents are given by name beside ids."""
    if given := columns.given("id"):
        return given
    ids = columns.ids([parents, keys]) if keys.role == "name" and not keys.has_codes else None
    return ids if ids and ids.role == "id" and len(ids.values) == len(ids.cells) else keys


def _read_parents(columns: Columns, parents: Column, keys: Column, ids: Column) -> Outline:
    """Read the taxonomy from a column of ids and one of parents, which refers to the cells of `keys`."""
    outline = Outline(f"ids {ids.heading!r}, parents {parents.heading!r}")
    is_links = _is_list_of_links(columns, parents, ids) or _are_groups(parents, keys)
    find = KeyResolver(columns, keys, ids)
    for row, (node, cell) in enumerate(zip(ids.cells, parents.cells, strict=True)):
        if not node and not is_links:
            raise columns.table.error(f"The id in {ids.heading!r} is empty. Fill it in.", columns.lines[row])
        for key in find.listed(parents, row) if cell else ():
            if (parent := find(key, row)) is None:
                if not is_links and key.lower() in _NO_PARENT:
                    continue
                parent = key
                if is_links:
                    outline.add(parent)
            if node:
                outline.add(node, parent)
        if node:
            outline.add(node)
    add_texts(columns, outline, ids.cells, [ids, parents])
    if is_links and (names := _parent_names(columns, parents)):
        outline.names = dict(zip(parents.cells, names.cells, strict=True)) | outline.names
    return outline


def _is_list_of_links(columns: Columns, parents: Column, ids: Column) -> bool:
    """Tell whether each row is a link rather than a category, so that roots need no row of their own."""
    if ids.role == "child":
        return True
    if parents.n_filled < len(parents.cells) or any(map(eq, parents.cells, ids.cells)):
        return False
    if ids.role != "id" and len(columns.all) == 2:
        return True
    has_marks = any(value.lower() in _NO_PARENT for value in parents.values - ids.values)
    return not has_marks and (not columns.names([parents, ids]) or bool(_parent_names(columns, parents)))


def _parent_names(columns: Columns, parents: Column) -> Column | None:
    """Return the column that has the parents' names beside their ids, if there is one."""
    others = (c for c in columns.filled if c.role == "parent" and c is not parents and not c.has_codes)
    return next((column for column in others if not is_metadata(column.heading)), None)


def children_guesses(columns: Columns) -> Iterator[Guess[Outline]]:
    """Yield the guess that a column lists each row's children, or that a row is a parent and its children."""
    listing_columns = [column for column in columns.filled if column.role == "child"]
    has_parents = any(column.role == "parent" for column in columns.all)
    ids = columns.ids(listing_columns) or columns.names(listing_columns)
    if listing_columns and ids and not has_parents:
        find, children = KeyResolver(columns, ids, ids), listing_columns[0]
        rows = [row for row, cell in enumerate(children.cells[:2000]) if cell]
        score = SHOWN * share(ids.values.issuperset(find.listed(children, row)) for row in rows)
        read = partial(_read_children, columns, children, ids, find)
        yield Guess(score, {"format": "children", "id": ids.heading}, read)
    elif columns.options.format == "children" or _may_be_families(columns):
        cells = zip(*(column.cells for column in columns.filled), strict=True)
        yield family_guess([list(filter(None, row)) for row in cells])


def _may_be_families(columns: Columns) -> bool:
    """Tell whether each row may be a parent and its children: no header, no parent twice, and no gaps."""
    counts = [column.n_filled for column in columns.filled]
    is_packed = len(counts) > 2 and counts == sorted(counts, reverse=True)
    is_bare = columns.table.settled.get("header_row") == 0
    return is_bare and is_packed and len(columns.filled[0].values) == len(columns.lines)


def _read_children(columns: Columns, children: Column, ids: Column, find: KeyResolver) -> Outline:
    """Read the taxonomy from a column of ids and one that lists their children."""
    outline = Outline(f"ids {ids.heading!r}, children {children.heading!r}")
    for node in filter(None, ids.cells):
        outline.add(node)
    for row, node in enumerate(ids.cells):
        for key in find.listed(children, row) if node else ():
            outline.add(find(key, row) or key, node)
    add_texts(columns, outline, ids.cells, [ids, children])
    return outline


def family_guess(rows: Sequence[Sequence[str]]) -> Guess[Outline]:
    """Return the scored guess that each row is a parent followed by its children.

    It fits if each parent has one row and is a child in another, and each child comes once.
    """

    def read() -> Outline:
        outline = Outline("a parent and its children on each line")
        for parent, *children in rows:
            outline.add(parent)
            for child in children:
                outline.add(child, parent)
        return outline

    heads = {row[0] for row in rows}
    tails = [(at, cell) for row in rows for at, cell in enumerate(row[1:], 1 - len(row))]
    linked = [at for at, cell in tails if cell in heads]
    are_distinct = len({cell for _, cell in tails}) > 0.8 * len(tails)
    is_family = len(heads) == len(rows) and are_distinct and len(tails) > len(rows)
    # Where a line only ever goes on from the end of another, it may as well be a chain.
    score = LIKELY if set(linked) <= {-1} else SHOWN
    return Guess(score if is_family and 2 * len(linked) >= len(rows) else 0, {"format": "children"}, read)
