"""The columns of a taxonomy's table, and which of them hold its ids and names."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, groupby, islice, starmap

from taxolearn._data.cells import as_list, as_text, is_blank
from taxolearn._data.options import TaxonomyOptions
from taxolearn._io.evidence import share
from taxolearn._io.headings import is_code, role_of, words_of
from taxolearn._io.opening import data_rows
from taxolearn._io.table import Row, Table
from taxolearn._runtime.limits import MAX_NODES
from taxolearn._taxonomy.codes import from_codes, section_codes
from taxolearn._taxonomy.ids import code_and_name, is_nothing, unwrapped
from taxolearn._taxonomy.label_sets import object_labels

COMMENT = re.compile(r"\s*#(\s|#|$)")
_SAMPLE = 2000
_NO_IDS = ("depth", "parent", "alt_ids")
_DATE = re.compile(r"(19|20)\d\d-[01]\d-[0-3]\d\b|\d\d?/\d\d?/(19|20)\d\d\b")


@dataclass(eq=False)
class Column:
    """A column of a taxonomy's table, and what its cells look like."""

    heading: str
    raw: list[object]  # the cells as the reader gave them

    @cached_property
    def role(self) -> str | None:
        """What its heading says that it holds, as in `role_of`, or "date"."""
        return "date" if share(map(_DATE.match, self.sample)) > 0.9 else role_of(self.heading)

    @cached_property
    def cells(self) -> list[str]:
        """Its cells as clean text."""
        cells = [as_text(cell).strip() for cell in self.raw]
        if any(cell.startswith(('="', "<")) for cell in cells[:: len(cells) // _SAMPLE + 1]):
            cells = [unwrapped(cell) if re.match(r'="|<\w+:', cell) else cell for cell in cells]
        # Whole numbers that went through a float column all end in ".0".
        went_as_floats = all(re.fullmatch(r"\d+\.0|(\d+-\d+)?", cell) for cell in cells)
        return [cell.removesuffix(".0") for cell in cells] if went_as_floats else cells

    @cached_property
    def values(self) -> set[str]:
        """Its distinct cells, without the empty one."""
        return set(filter(None, self.cells))

    @cached_property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @cached_property
    def sample(self) -> list[str]:
        """Distinct values from all over the column."""
        return list(dict.fromkeys(islice(filter(None, self.cells), 0, None, self.n_filled // _SAMPLE + 1)))

    @cached_property
    def has_codes(self) -> bool:
        """Whether most cells look like codes, and not like names."""
        return self.role != "date" and share(map(is_code, self.sample)) > 0.7

    @cached_property
    def has_links(self) -> bool:
        """Whether most cells are URIs."""
        return share("://" in value for value in self.sample) > 0.7

    @cached_property
    def has_sentences(self) -> bool:
        """Whether most cells are whole sentences."""
        return share(value.endswith(".") and value.count(" ") > 4 for value in self.sample) > 0.5

    @cached_property
    def counts_up(self) -> bool:
        """Whether its cells are consecutive numbers, as row numbers are."""
        cells = self.cells
        if not cells[0].isdecimal() or len(cells[0]) > 17:
            return False
        return all(
            cell == str(number).zfill(len(cells[0])) for number, cell in enumerate(cells, int(cells[0]))
        )

    @cached_property
    def spelled(self) -> dict[str, list[str]]:
        """The parents of each of its codes by their prefixes, or {} if they hardly nest or are serial."""
        codes = list(dict.fromkeys(cell for cell in self.cells if cell and cell.count(" ") < 3))
        if (
            not self.has_codes
            or self.has_links
            or _are_serial(codes)
            or max(map(len, codes), default=0) > 100
        ):
            return {}
        parents = from_codes(codes).parents
        return parents if 4 * sum(map(bool, parents.values())) >= len(parents) else {}

    @cached_property
    def is_sorted(self) -> bool:
        """Whether equal values stand together."""
        return sum(1 for _ in groupby(filter(None, self.cells))) == len(self.values)

    @property
    def repeats(self) -> bool:
        """Whether a quarter or more of its filled cells repeat another."""
        return len(self.values) <= 0.75 * self.n_filled

    def items(self, row: int, separator: str) -> list[str]:
        """Return the items that one row's cell lists. An object stands for its id."""
        cell = self.raw[row]
        if isinstance(cell, dict | list):
            listed: list[object] = []
            for item in cell if isinstance(cell, list) else [cell]:
                listed += object_labels(item) if isinstance(item, dict) else [item]
            cell = listed
        return as_list(self.cells[row] if isinstance(cell, str) else cell, separator)


class Columns:
    """A taxonomy's table, read whole and cleaned, with ways to pick its columns of ids and names."""

    def __init__(self, table: Table, options: TaxonomyOptions) -> None:
        self.table, self.options = table, options
        self.is_rearranged = False  # then no flag can name the columns
        self.lines: list[int] = []
        self.all = [Column(heading, []) for heading in table.columns]
        rows = _data_rows(table)
        while batch := list(islice(rows, 4096)):
            self.lines += [line for line, _ in batch]
            for column, cells in zip(self.all, zip(*(cells for _, cells in batch), strict=True), strict=True):
                column.raw += cells
            if len(self.lines) > MAX_NODES:
                raise table.error(
                    f"A taxonomy has at most {MAX_NODES:,} rows. Keep the branches in use.",
                    self.lines[MAX_NODES],
                )
        for column in self.all:
            if column.role in ("name", "description", "synonyms") and dict in map(type, column.raw):
                column.raw = [in_language(cell, options.language) for cell in column.raw]
        self.notes = self._remove_notes()  # their lines
        if not any(column.role == "parent" for column in self.all):
            _clear_placeholders(self.all)
        self.filled = [column for column in self.all if any(re.search(r"\w", x) for x in column.values)]
        if not self.filled:
            raise table.error("It has no rows below its header. Check the file, or --taxonomy-header-row.")
        if not (options.id or options.paths or options.name or options.level or options.parent):
            self._rearrange(_codes_and_names(self.filled) or _stepped_codes_and_names(self.filled))

    def _remove_notes(self) -> list[int]:
        """Remove the rows that are notes, and return their line numbers.

        A note has only a sentence, in a column of codes or as a footnote.
        """
        notes = set()
        for row, cells in enumerate(zip(*(column.cells for column in self.all), strict=True)):
            if len(cells) > 1 and cells.count("") == len(cells) - 1 and (text := max(cells)).count(" ") > 2:
                is_footnote = row > len(self.lines) - 20 and re.search(r"^[*©]|^\S+: |\.$", text)
                if is_footnote or self.all[cells.index(text)].has_codes:
                    notes.add(row)
        lines = [self.lines[row] for row in sorted(notes)]
        if notes:
            kept = [row not in notes for row in range(len(self.lines))]
            self.lines = list(compress(self.lines, kept))
            self.all = [Column(column.heading, list(compress(column.raw, kept))) for column in self.all]
        return lines

    def _rearrange(self, found: tuple[dict[str, list[str]], list[Column]] | None) -> None:
        """Replace columns.

        `found` has the new ones' cells by heading, and the old ones; None changes nothing.
        """
        if found:
            others = [column for column in self.filled if column not in found[1]]
            self.all = self.filled = [*starmap(Column, found[0].items()), *others]
            self.is_rearranged = True

    def named(self, heading: str, option: str) -> Column:
        """Return the column with this heading. If there is none, the error names the flag of `option`."""
        return self.all[self.table.find(heading, f"Correct {self.options.flag(option)}.")]

    def given(self, option: str) -> Column | None:
        """Return the column that the user named with an option such as "id", or None."""
        heading = getattr(self.options, option)
        return None if heading is None else self.named(heading, option)

    def ids(self, taken: Sequence[Column] = ()) -> Column | None:
        """Pick the column of ids among those not `taken`, or None.

        A column with another code in nearly each row. Codes that nest come first, and row numbers last.
        """
        if given := self.given("id"):
            return given

        def merit(column: Column) -> tuple[bool, ...]:
            words = words_of(column.heading)
            is_id = column.role == "id"
            headed = "code" in words, is_id and not {"key", "uri"}.intersection(words), is_id
            return not column.repeats, bool(column.spelled), *headed, not column.counts_up

        def may_hold_ids(column: Column) -> bool:
            if column in taken or column is self.given("name"):
                return False
            if column.role != "id" and (column.role in _NO_IDS or not column.has_codes):
                return False
            if len(column.values) <= 0.6 * len(self.lines):
                return False
            is_unique = len(column.values) == column.n_filled
            return column.role is not None or is_unique or max(map(len, column.values)) > 1

        candidates = list(filter(may_hold_ids, self.filled))
        return max(candidates, key=merit) if candidates[1:] else next(iter(candidates), None)

    def names(self, taken: Sequence[Column]) -> Column | None:
        """Pick the column of names among those not `taken`, or None."""
        if given := self.given("name"):
            return given
        free = [column for column in self.filled if column not in taken]
        texts = [c for c in free if not c.has_codes and 2 * c.n_filled > len(c.cells)]
        named = [c for c in free if c.role == "name"]
        most = max((len(column.values) for column in named), default=0)
        named = [c for c in named if 2 * len(c.values) > most or self._is_in_language(c)]
        unknown = [c for c in texts if c.role in (None, "rank") and 2 * len(c.values) > len(c.cells)]
        # A table with no other names calls them descriptions; one that `write` made always has both.
        has_names = any(c.role == "name" for c in self.all if c not in taken)
        described = [c for c in texts if c.role == "description" and not has_names]
        others = sorted(
            unknown + described, key=lambda c: (c.repeats, c.has_sentences, c.n_filled < 0.9 * len(c.cells))
        )
        return self.by_language(named or others)

    def by_language(self, columns: list[Column]) -> Column | None:
        """Pick the first column whose heading names the wanted language, or else the first."""
        return max(columns, key=self._is_in_language, default=None)

    def _is_in_language(self, column: Column) -> bool:
        """Tell whether a column's heading names the wanted language, as in "name_de"."""
        return (self.options.language or "en").lower() in words_of(column.heading)


def in_language(value: object, language: str | None) -> object:
    """Pick the text in `language` from an object like {"en-GB": "Kites", "de": "Drachen"}.

    Other values stay.
    """
    if not isinstance(value, dict):
        return value
    wanted = (language or "en").lower()
    best = max(value, key=lambda tag: (tag.lower() == wanted, tag.lower().startswith(wanted)), default=None)
    return value.get(best)


def _codes_and_names(columns: list[Column]) -> tuple[dict[str, list[str]], list[Column]] | None:
    """Split a lone column with cells like "01 Food" into codes and names, for `Columns._rearrange`."""
    pairs = [code_and_name(value) for value in columns[0].sample] if len(columns) == 1 else []
    if len({code for code, name in pairs if name and is_code(code) and name[0] != ">"}) <= 0.8 * len(pairs):
        return None
    codes, names = zip(*map(code_and_name, columns[0].cells), strict=True)
    return {"code": list(codes), "name": list(names)}, columns


def _stepped_codes_and_names(columns: list[Column]) -> tuple[dict[str, list[str]], list[Column]] | None:
    """Turn a staircase, with each name right beside its code, into columns of depths, codes and names.

    The result is for `Columns._rearrange`. Other columns may flank the staircase.
    """
    for start in (at for at, column in enumerate(columns[:4]) if column.n_filled < len(column.cells)):
        rows = [(*row, "", "") for row in zip(*(column.cells for column in columns[start:]), strict=True)]
        depths = [next((at for at, cell in enumerate(row) if cell), 0) for row in rows]
        width = max(depths) + 2
        steps = [row[at:width] for at, row in zip(depths, rows, strict=True)]
        if width > 2 and all(is_code(code) and name and not any(rest) for code, name, *rest in steps):
            codes, names = [step[0] for step in steps], [step[1] for step in steps]
            if share(map(is_code, names)) < 0.3:
                made = {"depth": list(map(str, depths)), "code": codes, "name": names}
                return made, columns[start : start + width]
    return None


def _clear_placeholders(columns: list[Column]) -> None:
    """Empty the cells that say "n/a". A lone "NA" may be a code, like one among others of two capitals."""
    counts = Counter(cell for column in columns for cell in column.cells if len(cell) < 5 and cell)
    fillers = {cell for cell in counts if is_nothing(cell) and cell.lower() not in ("none", "nil")}
    if counts["NA"] == 1:
        fillers.discard("NA")
    for at, column in enumerate(columns):
        are_initials = len(column.values) > 1 and all(re.fullmatch("[A-Z]{2}", x) for x in column.sample)
        if not (fillers.isdisjoint(column.values) or are_initials):
            cells = zip(column.raw, column.cells, strict=True)
            columns[at] = Column(column.heading, ["" if cell in fillers else raw for raw, cell in cells])


def _data_rows(table: Table) -> Iterator[Row]:
    """Yield a table's rows without empty ones, comments, and the header where it comes again."""
    for line, cells in data_rows(table):
        if cells != table.columns and not (COMMENT.match(str(cells[0])) and all(map(is_blank, cells[1:]))):
            yield line, cells


def _are_serial(codes: Sequence[str]) -> bool:
    """Tell whether codes are serial numbers, which start with one another only by chance.

    They leave few gaps, or end in any digit alike.
    """
    numeric = [code for code in codes if code.isdigit()]
    if len(numeric) > 0.75 * len(codes) and not section_codes(codes):
        codes = numeric  # the others were added later, or stand for nothing
    stem = codes[0].rstrip("0123456789") if codes else ""
    tails = [code.removeprefix(stem) for code in codes]
    if not codes or not all(tail.isascii() and tail.isdigit() and len(tail) < 19 for tail in tails):
        return False
    numbers, widths = set(map(int, tails)), set(map(len, tails))
    if len(numbers) < len(tails) or (len(widths) == 1 and 0 in numbers and min(widths) > 1):
        return False  # "1" beside "01" is no count, and "000" heads a decimal classification
    if len(tails) < 50:
        return max(numbers) - min(numbers) < 1.3 * len(numbers)
    commonest = max(Counter(tail[-1] for tail in tails).values()) / len(tails)
    return commonest < 0.12 + 3 * (0.09 / len(tails)) ** 0.5  # a tenth, and three standard errors
