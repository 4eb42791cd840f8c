"""The labels of each row, from the cells of one column or of several."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import TypeVar

from taxolearn._data.cells import as_items, as_text, spelled_collection
from taxolearn._io.evidence import LIKELY, PLAIN, SHOWN, STATED, Guess, choose, share
from taxolearn._io.headings import role_of, words_of
from taxolearn._io.labels.repair import LabelMatcher
from taxolearn._io.table import Table
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import as_id, unwrapped
from taxolearn._taxonomy.label_sets import are_marks, as_mark, label_list_evidence, object_labels
from taxolearn._taxonomy.outline import PATH_JOINT, runs_upward
from taxolearn._taxonomy.taxonomy import Taxonomy

Cell = TypeVar("Cell")

SEPARATORS = ("\n", ";", "#", ",", "@", "\t")
_ALSO_IN_NAMES = ("+", "&", "/", " ")  # only a taxonomy can show that these part labels
_BRACKETS = re.compile(r"[\[{(<]")
_SLOT_WORDS = {"label", "labels", "tag", "tags", "topic", "subject", "genre", "keyword", "code"}


@dataclass(frozen=True)
class ParsedLabels:
    """The labels of each row as the file spells them, and the form in which its cells were read."""

    y: list[list[str]]
    form: str  # as --label-form names it
    columns: list[str]  # levels come from the top down
    separator: str = "|"
    note: str = ""


@dataclass
class LabelCells:
    """Splits the distinct rows of a table's label columns into labels. `lines` has each one's first line."""

    table: Table
    lines: list[int]
    headings: list[str]
    columns: list[list[object]]
    taxonomy: Taxonomy | None
    readings: LabelMatcher | None

    def read(self, form: str | None, separator: str | None, *, in_order: bool) -> ParsedLabels:
        """Return each row's labels, guessing the `form` and the `separator` where they are None.

        Unless they are known to be `in_order`, level columns may run from the bottom up.
        """
        if len(self.columns) > 1:
            readers: dict[str, Callable[[], ParsedLabels]] = {
                "levels": partial(self._read_levels, in_order),
                "lists": partial(self._read_lists, "|" if separator is None else separator),
                "marks": self._read_marked_columns,
            }
            if form:
                return readers[form]()
            guesses = [Guess(score, {"label_form": f}, readers[f]) for f, score in self._column_scores()]
        elif form == "marks" or (form is None and self._has_marks()):
            return self._read_marked_places()
        elif form == "levels":
            lists = self._read_lists("|" if separator is None else separator)
            return replace(lists, y=[[PATH_JOINT.join(row)] if row else [] for row in lists.y], form=form)
        elif separator is not None:
            return self._read_lists(separator)
        else:
            guesses = list(self._separator_guesses())
        parsed = choose(guesses, agree=lambda a, b: a.y == b.y, describe=_describe, error=self.table.error)
        assert parsed is not None  # one guess is always at least plain
        if parsed.note or self.taxonomy:
            return parsed
        return replace(parsed, note=_other_form_note(parsed))

    def _column_scores(self) -> Iterator[tuple[str, float]]:
        """Yield each form that several label columns may have, with the score of the evidence for it."""
        rows = set(self._rows)
        roles = [role_of(heading) for heading in self.headings]
        says_levels = all(role in ("level", "rank") for role in roles)
        says_slots = all(_SLOT_WORDS.intersection(words_of(heading)) for heading in self.headings)
        if all(as_mark(cell) is not None for cell in set(chain.from_iterable(rows))):
            yield "marks", LIKELY if says_levels else STATED
        paths = [parts for row in rows if len(parts := list(filter(None, row))) > 1]
        if self.readings and paths:
            found = self.readings
            down = share(found(PATH_JOINT.join(parts)) for parts in paths)
            up = share(found(PATH_JOINT.join(reversed(parts))) for parts in paths)
            alone = share(all(map(found, parts)) for parts in paths)
            if max(down, up, alone) == 0 and not says_levels and all(found(parts[0]) for parts in paths):
                raise self.table.error(
                    f"{listing(self.headings)} are neither the levels of one label nor all in the taxonomy. "
                    "Give --label one of them, or say what they are with --label-form."
                )
            yield "levels", STATED if max(down, up) > 0.5 else PLAIN
            yield "lists", 0 if says_levels else SHOWN * alone
        else:
            list_evidence = label_list_evidence(rows)
            yield "levels", LIKELY if says_levels else PLAIN
            if says_slots and list_evidence > 0:
                list_evidence += 0.35
            yield "lists", min(LIKELY if says_levels else SHOWN, list_evidence)

    def _separator_guesses(self) -> Iterator[Guess[ParsedLabels]]:
        """Yield a guess for each separator that may stand between the labels of a cell."""
        texts = [cell for cell in self.columns[0] if isinstance(cell, str) and cell]
        yield Guess(LIKELY, {"label_sep": "|"}, partial(self._read_lists, "|"))
        if any("|" in text for text in texts):
            return
        for separator in (*SEPARATORS, *_ALSO_IN_NAMES):
            joined = [text for text in texts if separator in text]
            if joined and (score := self._separator_score(separator, joined, texts)):
                note = f"Labels are split at {separator!r}; --label-sep '' keeps each cell whole."
                yield Guess(score, {"label_sep": separator}, partial(self._read_lists, separator, note))

    def _separator_score(self, separator: str, joined: list[str], texts: list[str]) -> float:
        """Score the evidence that a separator parts labels: that the parts are labels themselves.

        `texts` are all the column's cells, and `joined` those that hold the separator.
        """
        if found := self.readings:
            return STATED * share(all(map(found, as_items(t, separator))) for t in joined if not found(t))
        rows = [parts for text in joined if len(parts := as_items(text, separator)) > 1]
        if rows and all(re.fullmatch(r"<?https?://\S+", part) for row in rows for part in row):
            return STATED
        # Labels combine in more ways than there are labels, and the words of names do not.
        if len({part for row in rows for part in row}) <= len(rows) / 2 and len(set(map(len, rows))) > 2:
            return LIKELY if separator in _ALSO_IN_NAMES else SHOWN
        firsts = {text.partition(separator)[0].strip() for text in texts}
        leading = share(part in firsts and part != row[0] for row in rows for part in row[1:])
        if separator in _ALSO_IN_NAMES:
            return LIKELY if leading >= 0.8 and len(rows) > 2 else 0
        if leading >= 0.75 and len(rows) > 1:
            return SHOWN
        return LIKELY if leading >= 0.5 else 0

    def _read_lists(self, separator: str, note: str = "") -> ParsedLabels:
        """Read each cell as a list of labels, and give each row those of all its columns."""

        def labels(cell: object) -> list[str]:
            if isinstance(cell, str) and self.taxonomy is not None and cell in self.taxonomy:
                return [as_id(cell)]
            if type(cell) is str and separator and cell.isascii() and not _BRACKETS.search(cell):
                return list(dict.fromkeys(filter(None, map(str.strip, cell.split(separator)))))
            return _labels_in(self._as_collection(cell), separator)

        columns = [self._read_each(labels, column) for column in self.columns]
        if len(columns) == 1:
            return ParsedLabels(columns[0], "lists", self.headings, separator, note)
        y = [list(dict.fromkeys(chain.from_iterable(row))) for row in zip(*columns, strict=True)]
        return ParsedLabels(
            y, "lists", self.headings, separator, "Each label column holds labels of its own."
        )

    def _read_levels(self, in_order: bool) -> ParsedLabels:
        """Read the columns as the levels of one path for each row. Unless `in_order`, they may run upward."""
        step = -1 if not in_order and runs_upward(list(zip(*self._rows, strict=True))) else 1

        def path(cells: tuple[str, ...]) -> list[str]:
            filled = [cell for cell in cells[::step] if cell]
            if filled and not cells[::step][0]:
                raise InputError(
                    f"{listing(filled)} has no top level. Fill it in, check the order of --label, "
                    "or pass --label-form lists if the columns are no levels."
                )
            return [PATH_JOINT.join(filled)] if filled else []

        return ParsedLabels(self._read_each(path, self._rows), "levels", self.headings[::step])

    def _read_marked_columns(self) -> ParsedLabels:
        """Read the columns as marks like 1 and 0, so that a row's labels are the headings that it marks."""
        y = self._read_each(partial(_marked_names, self.headings), self._rows)
        return ParsedLabels(
            y, "marks", self.headings, note="The labels are the headings of the marked columns."
        )

    def _has_marks(self) -> bool:
        """Tell whether the one label column holds lists of marks, like [1, 0, 0], and no labels."""
        rows = map(self._split_marks, self.columns[0])
        is_label = self.taxonomy is not None and any(cell in self.taxonomy for cell in self.columns[0])
        return not is_label and are_marks(rows)

    def _read_marked_places(self) -> ParsedLabels:
        """Read each cell as a list of marks, so that a row's labels are the places of its ones, from 0."""

        def marks(cell: object) -> Sequence[object]:
            return cell if isinstance(cell, str) and cell.isdigit() else self._split_marks(cell)

        width = len(marks(self.columns[0][0]))
        places = list(map(str, range(width)))
        y = self._read_each(lambda cell: _marked_names(places, marks(cell)), self.columns[0])
        return ParsedLabels(
            y, "marks", self.headings, note=f"The labels are the places of the ones, 0 to {width - 1}."
        )

    def _split_marks(self, cell: object) -> Sequence[object]:
        """Split a cell into the items that may be marks.

        Without brackets, "1,0" could be a number and "1|0" two labels, so it takes three marks.
        """
        if isinstance(opened := self._as_collection(cell), list | tuple):
            return as_text(opened).split() if len(opened) == 1 else opened
        parts = re.split(r"\s*[,;| ]\s*", as_text(opened).strip())
        return parts if len(parts) > 2 else [opened]

    def _as_collection(self, cell: object) -> object:
        """Return the list or dict that a cell's text spells, or else the cell.

        Bare words in brackets count only if the whole column is so.
        """
        if not isinstance(cell, str):
            return cell
        if (opened := spelled_collection(cell)) is not cell:
            return opened
        if not (cell and self._is_bracketed):
            return cell
        inner = cell.strip()[1:-1]
        if cell.lstrip().startswith("<"):
            return re.split(r">[\s,;|]*<", inner)
        return re.split(r"\s+" if re.fullmatch(r"[\d.\s]*", inner) else r"[,;|]", inner.strip())

    @cached_property
    def _is_bracketed(self) -> bool:
        """Whether every text in the label columns is empty or in brackets, like [a, b], {a} or <a><b>."""
        cells = (cell.strip() for column in self.columns for cell in column if isinstance(cell, str))
        return all(
            re.fullmatch(r"\[[^\[\]]*\]|\{[^{}]*\}|(<[^<>\s]+>[\s,;|]*)*<[^<>\s]+>|", cell) for cell in cells
        )

    @cached_property
    def _rows(self) -> list[tuple[str, ...]]:
        """Each row's label cells, as stripped texts."""
        return [tuple(as_text(cell).strip() for cell in row) for row in zip(*self.columns, strict=True)]

    def _read_each(self, read: Callable[[Cell], list[str]], cells: Sequence[Cell]) -> list[list[str]]:
        """Return the labels that `read` finds in each cell, and add the cell's line to any error."""
        y = []
        for line, cell in zip(self.lines, cells, strict=True):
            try:
                y.append(read(cell))
            except InputError as error:
                raise self.table.error(str(error), line) from None
        return y


def _labels_in(cell: object, separator: str) -> list[str]:
    """Return the distinct labels in a cell that is a text with separators, a list or a dict."""
    if isinstance(cell, list) and cell and all(isinstance(pair, tuple) and len(pair) == 2 for pair in cell):
        cell = dict(cell)  # as Parquet's maps arrive
    if isinstance(cell, dict):
        cell = _item_labels(cell)
    elif isinstance(cell, list | tuple):
        cell = list(chain.from_iterable(map(_item_labels, cell)))
    labels = as_items(cell, separator)
    return list(dict.fromkeys(unwrapped(x) if x[0] == "<" and "://" in x else x for x in labels))


def _item_labels(item: object) -> list[object]:
    """Return the labels that one item of a row's list gives. An item that is a list is one path."""
    if isinstance(item, list | tuple):
        return [PATH_JOINT.join(filter(None, map(as_text, item)))]
    if not isinstance(item, dict):
        return [item]
    chosen = item.get("choices", item.get("taxonomy"))  # as Label Studio writes them
    if len(item) == 1 and isinstance(chosen, list):
        return [PATH_JOINT.join(map(as_text, x)) if isinstance(x, list) else x for x in chosen]
    return object_labels(item)


def _marked_names(names: Sequence[str], cells: Sequence[object]) -> list[str]:
    """Return the names whose cells are marked, as by 1 or "yes", and refuse cells that are no marks."""
    marks = list(map(as_mark, cells))
    if None in marks or len(marks) != len(names):
        raise InputError(f"Expected {len(names)} marks like 1 and 0, not {listing(cells)}. See --label-form.")
    return [name for name, is_on in zip(names, marks, strict=True) if is_on]


def _other_form_note(parsed: ParsedLabels) -> str:
    """Return a note on another form that the labels may have, but that nothing proves, or else ""."""
    if parsed.form != "lists" or len(rows := set(map(tuple, parsed.y[:5000]))) < 3:
        return ""
    labels = set(chain.from_iterable(rows))
    if len(set(map(len, labels))) == 1 and all(re.fullmatch("[01]{3,}", label) for label in labels):
        return "If each 1 marks a label, pass --label-form marks."
    places = {step for row in rows for step in pairwise(("", *row))}
    have_one_parent = len(places) < 1.1 * len(labels)  # nearly every label always follows the same one
    are_shared = len(labels) < sum(map(len, rows))
    if share(len(row) > 1 for row in rows) > 0.7 and have_one_parent and are_shared:
        return "If each row's list is one path, pass --label-form levels."
    return ""


def _describe(parsed: ParsedLabels) -> str:
    """Describe a reading of the labels in a few words, for a message that compares readings."""
    counts = Counter(chain.from_iterable(parsed.y))
    longest = max(parsed.y, key=lambda row: sum(map(len, row)))
    return f"{len(counts):,} labels, and rows like {listing([longest])}"
