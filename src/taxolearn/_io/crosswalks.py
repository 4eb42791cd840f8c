"""Reading a crosswalk, with the columns `old` and `new` or as it was published."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, islice, product
from typing import Unpack

from taxolearn._data.cells import as_list, as_text, is_blank
from taxolearn._data.options import CrosswalkKeywords, CrosswalkOptions, DataOptions
from taxolearn._io.headings import is_code
from taxolearn._io.labels.cells import SEPARATORS
from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.labels.repair import AS_TEXT, LabelMatcher
from taxolearn._io.opening import open_table
from taxolearn._io.table import ExpectedHeader, Row, Table, at_line
from taxolearn._runtime.errors import listing
from taxolearn._runtime.limits import MAX_NODES
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.crosswalk import Crosswalk
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, code_and_name, is_nothing
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known, with_roots

_FLAGS = "Name its two columns of codes with --old-column and --new-column."
_PARTLY = re.compile(
    r"^(ex\.?|part of|pt\.?|\*+) ?|\s?(\*+|\(?\b(p|pt\.?|part)\b\)?|(?<=\d)p)$", re.IGNORECASE
)


def read_crosswalk(
    data: object, old: Taxonomy, new: Taxonomy | None, **keywords: Unpack[CrosswalkKeywords]
) -> Crosswalk:
    """Read a file or a frame that has a line for each pair of an old and a new code.

    Unless the columns are called `old` and `new`, or are named, they are those that hold the two taxonomies'
    ids. Where `new` is None, any new code will do.
    """
    options = CrosswalkOptions(**keywords)
    before, after = _CodeReader(old, options.path_sep), _CodeReader(new or old, options.path_sep)
    headings = [options.old_column or "old", options.new_column or "new"]

    def first_data(sample: Sequence[Row]) -> int:
        are_data = (
            any(map(before.holds_codes, cells)) and any(map(after.holds_codes, cells)) for _, cells in sample
        )
        return next((at for at, is_data in enumerate(are_data) if is_data), len(sample))

    expected = replace(ExpectedHeader.named(headings), first_data=first_data)
    with open_table(data, expected, **DataOptions.among(keywords)) as table:
        rows = list(islice(table.rows, MAX_NODES + 1))
    if len(rows) > MAX_NODES:
        raise table.error(f"A crosswalk has at most {MAX_NODES:,} lines. Keep those that change a code.")
    is_plain = bool(table.matches("old") and table.matches("new"))
    places = [
        table.find(heading, _FLAGS) if given or is_plain else None
        for heading, given in zip(headings, (options.old_column, options.new_column), strict=True)
    ]
    old_at, new_at = _code_columns(table, rows, before, after, places)
    if new is None:
        after = _CodeReader(
            with_roots(old, filter(None, (as_text(cells[new_at]).strip() for _, cells in rows))), None
        )
    if not is_plain:  # further header rows, headings of sections, and footnotes
        rows = [
            row
            for row in rows
            if before.may_hold_codes(row[1][old_at]) or after.may_hold_codes(row[1][new_at])
        ]
        columns = listing([table.columns[old_at], table.columns[new_at]])
        log.info(f"Read {table.name} ({table.form}; old and new codes {columns}): {len(rows):,} lines.")
    changes: dict[str, set[str]] = {}
    sides = before.column(table, rows, old_at), after.column(table, rows, new_at)
    for (line, cells), codes, targets in zip(rows, *sides, strict=True):
        if not targets:
            raise table.error(f"The new code is missing. Give one, or write {CANNOT_BE_CODED!r}.", line)
        if is_blank(cells[old_at]) and not is_plain:
            raise table.error(
                f"The old code is missing. If it is that of the line above, pass "
                f"{options.flags({'fill_down': table.columns[old_at]})}; if the code is new, write 'n/a'.",
                line,
            )
        for code in codes:  # a line with no old code only announces a new one
            changes.setdefault(code, set()).update(targets)
    return Crosswalk(old, after.taxonomy, {code: sorted(to) for code, to in changes.items() if to != {code}})


class _CodeReader:
    """Reads the codes of one of the two taxonomies."""

    def __init__(self, taxonomy: Taxonomy, path_sep: str | None) -> None:
        self.taxonomy, self._readings = taxonomy, LabelMatcher(taxonomy, path_sep)
        self._reader = LabelReader(taxonomy)

    def labels(self, cell: object) -> list[str]:
        """Return the codes that a cell lists, without marks like "ex" that say "a part of"."""
        text = as_text(cell).strip()
        if text in self.taxonomy:
            return [text]
        if self._reader.uncodable_reason(cell) is not None:
            return [CANNOT_BE_CODED]
        if is_nothing(text) or text.lower() == "new":
            return []
        splits = ([self._without_part_mark(x) for x in as_list(cell, mark)] for mark in ("|", *SEPARATORS))
        return next((parts for parts in splits if all(map(self._readings, parts))), as_list(cell, "|"))

    def holds_codes(self, cell: object) -> bool:
        """Whether the cell holds codes. Names do not count, since they stand beside codes."""
        labels = self.labels(cell)
        return bool(labels) and all(self._readings.by_code(x) or self._is_code_and_name(x) for x in labels)

    def may_hold_codes(self, cell: object) -> bool:
        """Tell whether a cell has a category or anything like a code, and so is no heading or footnote."""
        labels = self.labels(cell)
        return any((is_code(label) and " " not in label) or self._readings(label) for label in labels)

    def column(self, table: Table, rows: list[Row], at: int) -> list[list[str]]:
        """Return each row's ids in one column, and refuse unknown ones.

        Lost zeros are judged by the whole column.
        """
        listed = [self.labels(cells[at]) for _, cells in rows]
        are_numbers = any(type(cells[at]) in (int, float) for _, cells in rows)
        found = self._readings.of_column(chain.from_iterable(listed), are_numbers=are_numbers)
        found[CANNOT_BE_CODED] = [CANNOT_BE_CODED]
        for (line, _), labels in zip(rows, listed, strict=True):
            for label in labels:
                if len(found[label]) > 1:
                    raise table.error(f"{listing([label])} could be {listing(found[label])}. {AS_TEXT}", line)
                if not found[label]:
                    with at_line(table, line):
                        check_known(self.taxonomy, [label], f"Correct it in {table.columns[at]!r}.")
        return [[found[label][0] for label in labels] for labels in listed]

    def _without_part_mark(self, label: str) -> str:
        """Strip a code of a mark that says "a part of"."""
        return label if label in self.taxonomy else _PARTLY.sub("", label)

    def _is_code_and_name(self, label: str) -> bool:
        """Tell whether a label is a known code followed by its name, like "01 Food"."""
        code, name = code_and_name(label)
        return bool(name and self._readings.by_code(code) and self._readings(label))


def _code_columns(
    table: Table, rows: list[Row], before: _CodeReader, after: _CodeReader, given: list[int | None]
) -> tuple[int, int]:
    """Return the positions of the columns of old and of new codes: those `given`, or those with the most."""
    if given[0] is not None and given[1] is not None:
        return given[0], given[1]

    def counts(side: _CodeReader, only: int | None) -> dict[int, int]:
        """Count the known codes in each column that has little else, or `only` in one."""
        found = {}
        for at in range(len(table.columns)) if only is None else [only]:
            cells = {as_text(cells[at]) for _, cells in rows[:: len(rows) // 20_000 + 1]}
            codes = [cell for cell in cells if is_code(cell.strip()) or side.holds_codes(cell)]
            if (known := sum(map(side.holds_codes, codes))) > len(codes) / 2:
                found[at] = known
        return found

    olds, news = counts(before, given[0]), counts(after, given[1])
    merits = {(a, b): olds[a] + news[b] for a, b in product(olds, news) if a != b}
    if not merits:
        raise table.error(
            f"None of {listing(table.columns, 12)} holds the {'new' if olds else 'old'} taxonomy's codes "
            f"beside the other's. Check the file. {_FLAGS}"
        )
    best = [pair for pair, merit in merits.items() if merit == max(merits.values())]
    if len({tuple(as_text([cells[a], cells[b]]) for _, cells in rows) for a, b in best}) > 1:
        ways = [f"from {table.columns[a]!r} to {table.columns[b]!r}" for a, b in best[:2]]
        raise table.error(f"It could lead {' or '.join(ways)}. {_FLAGS}")
    return best[0]
