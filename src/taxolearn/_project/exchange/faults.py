"""What can be wrong with a file that comes back: refused lines, slipped labels and lost zeros."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from taxolearn._data.cells import Shown, as_text
from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.table import Table
from taxolearn._project.store.decisions import Entry
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import LabelSet, folded

_NAMED_LINES, _NAMED_FAULTS = 12, 4
_LEAST_SLIPPED, _SLIPPED_SHARE = 10, 0.9  # of the edited lines
_HAS_ZEROS = re.compile(r"0\d+([.,]\d+)?|\d+[.,]\d*0")  # a code that changes when it becomes a number
# A folded text that a spreadsheet may turn into a number, a date, a time, a truth value or a formula.
_SPOILABLE = re.compile(r"[\W\d_]*(e[\W\d]*|[a-z]{3,9}[\W\d]*\d|[ap]m)?|[a-z]{3,9}\W*\d+|true|false|[-+=@].*")


class Faults:
    """The lines of a table that are refused, gathered by their cause."""

    def __init__(self, table: Table) -> None:
        self._table, self._by_cause = table, dict[str, tuple[str, list[int]]]()

    @property
    def lines(self) -> list[int]:
        return sorted({line for _, lines in self._by_cause.values() for line in lines})

    def add(self, message: str, *lines: int) -> None:
        cause = re.sub(r"'.*'", "", message)
        self._by_cause.setdefault(cause, (message, []))[1].extend(lines)

    @contextmanager
    def of_line(self, line: int) -> Iterator[None]:
        """Note a complaint about a line, and go on to the next."""
        try:
            yield
        except InputError as error:
            self.add(str(error), line)

    def check(self) -> None:
        """Refuse the file if any line has a fault."""
        messages = []
        for message, (first, *others) in list(self._by_cause.values())[:_NAMED_FAULTS]:
            more = f" The same goes for {self.named(others)}." if others else ""
            messages.append(f"{self._table.error(message, first)}{more}")
        if messages:
            raise InputError("\n".join([*messages, "Nothing from the file was recorded."]))

    def named(self, lines: Iterable[int]) -> str:
        """Name some lines as their file counts them."""
        return f"{self._table.unit} {listing([self._table.locate(line)[1] for line in lines], _NAMED_LINES)}"


class Slips:
    """Notices labels that have moved by a line, since nearly every edit is then a neighbour's label."""

    def __init__(self) -> None:
        self._above: tuple[int, str, str | None] = 0, "", None
        self._edited, self._by_direction = 0, defaultdict[str, list[int]](list)

    def see(self, line: int, exported: str, edited: str | None) -> None:
        """Take the hash of the labels that a line went out with, and that of any others which it now has."""
        line_above, exported_above, edited_above = self._above
        if edited is not None:
            self._edited += 1
        if edited == exported_above:
            self._by_direction["down"].append(line)
        if edited_above == exported:
            self._by_direction["up"].append(line_above)
        self._above = line, exported, edited

    @property
    def lines(self) -> list[int]:
        lines = max(self._by_direction.values(), key=len, default=[])
        return lines if len(lines) >= max(_LEAST_SLIPPED, _SLIPPED_SHARE * self._edited) else []


class Doubt(NamedTuple):
    """A line whose code, such as 210, is also what a spreadsheet makes of another, such as 0210."""

    entry: Entry
    codes: LabelSet
    may_be_unchanged: bool  # one of them is what it went out with
    is_number: bool  # in its cell


class Zeros:
    """What a file shows of whether a spreadsheet has dropped the zeros of its codes."""

    def __init__(self, table: Table) -> None:
        self._table, self._are_kept, self.are_lost = table, False, False

    def see_codes(self, texts: Iterable[str]) -> None:
        self._are_kept = self._are_kept or any(map(_HAS_ZEROS.fullmatch, texts))

    def readings(self, cell: object, labels: LabelSet, reader: LabelReader) -> LabelSet:
        """Give the codes that a cell may stand for, if there are several. Note a plainly lost zero."""
        text = as_text(cell).strip()
        is_kept_as_text = isinstance(cell, Shown) or (isinstance(cell, str) and self._table.format == "sheet")
        if is_kept_as_text or len(labels) != 1 or _HAS_ZEROS.fullmatch(text):
            return ()
        if _HAS_ZEROS.fullmatch(labels[0]) and text[-1].isdigit():
            self.are_lost = True
        codes = reader.candidates(cell)
        return codes if len(codes) > 1 else ()

    def are_intact(self, doubt: Doubt) -> bool:
        return self._are_kept and not (self.are_lost or doubt.is_number)


def could_be(cell: str, text: str) -> bool:
    """Tell whether a cell is a text, or what a spreadsheet makes of it: a number, a date, or lost letters."""
    cell, text = folded(cell), folded(text)
    if cell == text or not cell or _SPOILABLE.fullmatch(text):
        return True
    pairs = zip(cell, text, strict=False)
    return len(cell) == len(text) and all(ours in ("?", "\ufffd", theirs) for ours, theirs in pairs)
