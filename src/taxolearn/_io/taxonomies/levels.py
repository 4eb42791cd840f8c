"""Taxonomies with a column for each level. A staircase is one whose rows leave the upper levels out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress, pairwise

from taxolearn._data.options import as_names
from taxolearn._io.evidence import LIKELY, PLAIN, POSSIBLE, SHOWN, Guess, share
from taxolearn._io.headings import ROLE_WORDS, is_metadata, words_of
from taxolearn._io.taxonomies.columns import Column, Columns
from taxolearn._io.taxonomies.describing import add_ids_and_texts, add_texts
from taxolearn._runtime.errors import listing
from taxolearn._taxonomy.outline import Outline, runs_upward


@dataclass
class Level:
    """The columns of one level of a taxonomy."""

    key: Column  # of codes, or else of names
    names: Column | None = None


def level_guesses(columns: Columns) -> Iterator[Guess[Outline]]:
    """Yield the best guess that the table has a column for each level, if there is one.

    The same levels may show in several ways, so only the best is offered.
    """
    if columns.options.level:
        score, levels = SHOWN, _given_levels(columns)
    else:
        score, levels = max(_candidates(columns), key=lambda candidate: candidate[0], default=(0, []))
        if len(levels) > 1 and runs_upward([level.key.cells for level in levels]):
            levels = levels[::-1]
    if levels:
        options = {"format": "levels", "level": [level.key.heading for level in levels]}
        yield Guess(score, options, partial(_read_levels, columns, levels))


def _given_levels(columns: Columns) -> list[Level]:
    """Return the levels that the user named, with the columns of names beside them if all have one."""
    keys = [columns.named(heading, "level") for heading in as_names(columns.options.level)]
    paired = {level.key: level.names for level in _code_and_name_pairs(columns.filled)}
    names = [paired.get(key) for key in keys]
    if all(column and column not in keys for column in names):
        return list(map(Level, keys, names))
    return list(map(Level, keys))


def _candidates(columns: Columns) -> Iterator[tuple[float, list[Level]]]:
    """Yield each list of columns that could be the levels, with its score."""
    filled = [c for c in columns.filled if c is not columns.given("name")]
    pairs = _code_and_name_pairs(filled)
    while len(pairs) > 3 and not _are_nested([level.key for level in pairs]):
        pairs.pop()  # attributes and their values, which many categories share
    are_many = len(pairs) > 2 and _have_top_level(pairs) and _are_nested([level.key for level in pairs])
    for levels in (
        pairs if are_many or _are_code_levels(columns, pairs) else [],
        _staircase(filled),
        _levels_by_heading(filled),
        _nested_codes(filled),
    ):
        if len(levels) > 1:
            yield SHOWN, levels
    ids = columns.ids()
    names = columns.names([ids] if ids else [])
    texts = [c for c in filled if c is not ids and c.role in (None, "rank", "name") and not c.has_codes]
    is_full = all(column.n_filled == len(column.cells) for column in texts)
    if ids and names and not names.repeats and (names.role in ("name", "description") or is_full):
        groups = _grouping_levels(columns, ids, names)
        keys = [level.key for level in groups]
        is_sure = all(map(_is_surely_group, keys))
        if groups:
            yield POSSIBLE if is_sure else PLAIN, groups
    else:
        plain = [
            Level(c)
            for c in _without_unrelated([c for c in _without_restatements(texts) if not c.has_sentences])
        ]
        if _have_top_level(plain):
            yield SHOWN if _list_their_parents(plain) else POSSIBLE, plain
    codes = [Level(column) for column in filled if not column.counts_up]
    if all(column.has_codes and not column.has_links for column in filled) and _are_code_levels(
        columns, codes
    ):
        yield LIKELY, codes
    if columns.options.format == "levels":
        yield PLAIN, list(map(Level, texts if texts[1:] else filled))


def _is_surely_group(column: Column) -> bool:
    """Tell whether a column that groups the rows is full, and is either sorted or headed as a level."""
    is_headed = column.role is not None and words_of(column.heading) != ["unit"]  # as often one of measure
    return all(column.cells) and (column.is_sorted or is_headed)


def _are_code_levels(columns: Columns, levels: list[Level]) -> bool:
    """Whether levels of codes nest, and tell the rows apart about as well as any column does."""
    keys = [level.key for level in levels]
    most = max((len(column.values) for column in columns.filled if not column.counts_up), default=0)
    return _have_top_level(levels) and _are_nested(keys) and len(_paths(keys)) > 0.6 * most


def _without_restatements(columns: list[Column]) -> list[Column]:
    """Drop each column that only says the one before it in other words."""
    twins = [b for a, b in pairwise(columns) if len(_paths([a, b])) == len(a.values) == len(b.values) > 4]
    return [column for column in columns if column not in twins]


def _without_unrelated(columns: list[Column]) -> list[Column]:
    """Drop first and last columns that are no levels.

    Such a column is not needed to tell the rows apart, and fits neither above nor below the others.
    """
    if len(columns) <= 2:
        return columns
    for outer, near, *rest in (columns[::-1], columns):
        is_tail = outer is columns[-1] and all(columns[0].cells) and not all(outer.cells)
        skips_a_level = is_tail and not all(compress(near.cells, outer.cells))
        cuts_across = not (outer.is_sorted or _lies_within(near, outer))
        is_too_coarse = (
            outer.repeats and _lies_within(near, rest[0]) and len(near.values) > len(rest[0].values)
        )
        if (skips_a_level or cuts_across or is_too_coarse) and len(_paths([near, *rest])) == len(outer.cells):
            return _without_unrelated([column for column in columns if column is not outer])
    return columns


def _paths(columns: Iterable[Column]) -> set[tuple[str, ...]]:
    """Return the distinct rows of these columns."""
    return set(zip(*(column.cells for column in columns), strict=True))


def _lies_within(lower: Column, upper: Column) -> bool:
    """Whether each value of one column has a value of the other beside it, and nearly always the same."""
    pairs = {pair for pair in zip(lower.cells, upper.cells, strict=True) if pair[0]}
    is_grouped = len(upper.values) <= len(pairs) <= 1.1 * len(lower.values)
    return is_grouped and all(above for _, above in pairs)


def _nested_codes(columns: list[Column]) -> list[Level]:
    """Return as levels the longest run of code columns that each lie within the one before.

    The rows of upper categories must leave the later columns empty.
    """
    runs = [columns[:1]]
    for a, b in pairwise(columns):
        goes_on = a.has_codes and b.has_codes and not a.counts_up and _lies_within(b, a)
        runs.append([*runs[-1], b] if goes_on else [b])
    run = max(runs, key=len)
    return list(map(Level, run)) if run and all(run[0].cells) and not all(run[-1].cells) else []


def _have_top_level(levels: list[Level]) -> bool:
    """Whether the first or last column is a top level: it repeats itself, or is only written once."""
    if len(levels) < 2:
        return False
    first, last = levels[0].key, levels[-1].key
    n_paths = len(_paths(level.key for level in levels))
    is_written_once = bool(first.cells[0]) and first.n_filled <= 0.75 * len(first.cells)
    tops = (top for top in (first, last) if top.n_filled > 0.9 * len(top.cells))
    return is_written_once or any(len(top.values) <= 0.75 * n_paths for top in tops)


def _list_their_parents(levels: list[Level]) -> bool:
    """Whether most paths are another row's path and one more name."""
    paths = {tuple(filter(None, row)) for row in _paths(level.key for level in levels)}
    return share(path[:-1] in paths for path in paths if len(path) > 1) > 0.8


def _are_nested(keys: list[Column]) -> bool:
    """Whether, of any two neighbours, the values of one mostly have a single value of the other."""
    for first, second in pairwise(keys):
        pairs = [pair for pair in _paths([first, second]) if all(pair)]
        counts = (Counter(pair[side] for pair in pairs).values() for side in (0, 1))
        if max(share(count == 1 for count in side) for side in counts) < 0.7:
            return False
    return True


def _grouping_levels(columns: Columns, ids: Column, names: Column) -> list[Level]:
    """Return the columns that group the rows, as levels from the broadest down.

    Where rows have ids and names, another column is above them only if its heading or place says so.
    """

    def is_group(column: Column) -> bool:
        if not column.repeats or len(column.values) < 2 or column.has_links or is_metadata(column.heading):
            return False
        is_sorted = column.is_sorted and max(Counter(column.cells).values()) < 0.85 * len(column.cells)
        is_placed = is_sorted or columns.all.index(column) < columns.all.index(names)
        return _names_a_rank(column) or (
            column.role in (None, "level") and not column.has_codes and is_placed
        )

    found = [column for column in columns.filled if column not in (ids, names) and is_group(column)]
    # Of columns that group the rows alike, such as a code and its name, one is enough.
    alike = {len(column.values): column for column in sorted(found, key=lambda c: not c.has_codes)}
    keys = [alike[count] for count in sorted(alike)]
    return list(map(Level, keys)) if _are_nested(keys) else []


def _code_and_name_pairs(columns: list[Column]) -> list[Level]:
    """Find the levels that have a column of codes with their names beside it, on one side only."""

    def belong_together(codes: Column, names: Column) -> bool:
        if not codes.has_codes or names.has_codes or codes.role == "depth" or is_metadata(codes.heading):
            return False
        is_row_number = codes.counts_up and codes.role is None
        if is_row_number or names.has_sentences or 2 * names.n_filled < codes.n_filled:
            return False
        pairs = {pair for pair in zip(codes.cells, names.cells, strict=True) if any(pair)}
        return len(pairs) <= 1.05 * len(codes.values) and 2 * len(names.values) >= len(codes.values)

    names_right = [Level(codes, names) for codes, names in pairwise(columns) if belong_together(codes, names)]
    names_left = [Level(codes, names) for names, codes in pairwise(columns) if belong_together(codes, names)]
    levels = max(names_right, names_left, key=len)
    # Two numberings of the same categories are no levels.
    same = len({len(level.key.values) for level in levels}) == 1
    return [] if same and all(all(level.key.cells) for level in levels) else levels


def _staircase(columns: list[Column]) -> list[Level]:
    """Return as levels the first run of columns of which a row fills exactly one."""
    for start in range(min(len(columns), 5)):
        run: list[Column] = []
        used: set[int] = set()
        for column in columns[start:]:
            if column.n_filled == len(column.cells):
                break
            rows = {row for row, cell in enumerate(column.cells) if cell}
            if rows & used:
                break
            run.append(column)
            used |= rows
        if len(run) > 1 and len(used) >= 0.9 * len(run[0].cells):
            return [Level(column) for column in run]
    return []


def _levels_by_heading(columns: list[Column]) -> list[Level]:
    """Return as levels the columns with headings like "Level 1", or else like "Division" and "Group"."""
    numbered = [column for column in columns if column.role == "level"]
    numbers = {tuple(filter(str.isdigit, words_of(column.heading))) for column in numbered}
    if len(numbers) == len(numbered) > 1:
        return list(map(Level, numbered))
    ranked = _without_unrelated(list(filter(_names_a_rank, columns)))
    is_one_kind = len({column.has_codes for column in ranked}) == 1
    return list(map(Level, ranked)) if is_one_kind and any(map(_is_sparse_or_repeats, ranked)) else []


def _names_a_rank(column: Column) -> bool:
    """Tell whether a column's heading names a rank, such as "Division" or "Family"."""
    is_text = column.role in ("description", "synonyms")
    return not is_text and not ROLE_WORDS["rank"].isdisjoint(words_of(column.heading))


def _is_sparse_or_repeats(column: Column) -> bool:
    """Tell whether a quarter or more of a column's cells are empty or repeat another."""
    return len(column.values) <= 0.75 * len(column.cells)


def _read_levels(columns: Columns, levels: list[Level]) -> Outline:
    """Read the taxonomy from its columns of levels."""
    outline = Outline(f"levels {listing([level.key.heading for level in levels], 8)}")
    codes: dict[str, str] = {}  # of the nodes, which are known by their paths at first
    names: dict[str, str] = {}
    nodes: list[str] = []
    trail = [""] * len(levels)
    for row in range(len(columns.lines)):
        cells = [level.key.cells[row] for level in levels]
        depths = [depth for depth, cell in enumerate(cells) if cell]
        if not depths:
            nodes.append("")
            continue
        trail = trail[: depths[0]] + cells[depths[0] :]  # empty upper cells repeat the row above
        for depth in depths:
            node = outline.add_path([part for part in trail[: depth + 1] if part])
            codes[node] = cells[depth]
            if (column := levels[depth].names) and column.cells[row]:
                names.setdefault(node, column.cells[row])
        nodes.append(node)
    taken = [column for level in levels for column in (level.key, level.names) if column]
    if not all(level.key.has_codes for level in levels):
        return add_ids_and_texts(columns, outline, nodes, taken)
    outline.names = names
    ids = None if names else columns.ids(taken)
    if ids and not ids.counts_up and len(set(nodes)) < len(ids.values):
        outline = add_ids_and_texts(columns, outline, nodes, taken)  # the levels are groups above the rows
        codes = {node: codes.get(node, node) for node in outline.parents}
    else:
        # What repeats beside levels with names of their own belongs to an upper level, and not to the row.
        upper = [c for c in columns.filled if names and c.role == "description" and _is_sparse_or_repeats(c)]
        add_texts(columns, outline, nodes, [*taken, *upper], is_named=bool(names))
    # Codes that start again under each parent are no ids. A code repeated from the level above is one node.
    firsts = [node for node, above in outline.parents.items() if not above or codes[above[0]] != codes[node]]
    return outline.renamed(codes) if len({codes[node] for node in firsts}) == len(firsts) else outline
