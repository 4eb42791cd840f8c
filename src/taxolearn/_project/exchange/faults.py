"""What can be wrong with a file that comes back: refused lines, slipped labels and lost zeros."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from taxolearn._data.cells import Shown, as_text
from taxolearn._io.labels.reader import LabelReader
from taxolearn._io.table import Table
from taxolearn._project.stamps import labels_hash
from taxolearn._project.store.decisions import Entry
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import LabelSet, folded
from taxolearn._taxonomy.taxonomy import Taxonomy

_NAMED_LINES, _NAMED_FAULTS = 12, 4
_LEAST_SLIPPED, _SLIPPED_SHARE = 10, 0.9  # of the edited lines
_MANY_CHANGED = 50  # lines
_NO_LABEL = labels_hash(None)
_HAS_ZEROS = re.compile(r"0\d+([.,]\d+)?|\d+[.,]\d*0")  # a code that changes when it becomes a number
# A folded text that a spreadsheet may turn into a number, a date, a time, a truth value or a formula.
_CONVERTIBLE = re.compile(
    r"[\W\d_]*(e[\W\d]*|[a-z]{3,9}[\W\d]*\d|[ap]m)?|[a-z]{3,9}\W*\d+|true|false|[-+=@].*"
)


class LineFaults:
    """The lines of a table that are refused, gathered by their cause."""

    def __init__(self, table: Table) -> None:
        self._table, self._by_cause = table, dict[str, tuple[str, list[int]]]()

    @property
    def lines(self) -> list[int]:
        """The numbers of all refused lines, sorted."""
        return sorted({line for _, lines in self._by_cause.values() for line in lines})

    def add(self, message: str, *lines: int) -> None:
        """Note a fault on some lines. Messages that differ only in what they quote count as one cause."""
        cause = re.sub(r"'.*'", "", message)
        self._by_cause.setdefault(cause, (message, []))[1].extend(lines)

    @contextmanager
    def of_line(self, line: int) -> Iterator[None]:
        """Catch an `InputError` in the block, and note it as a fault of this line."""
        try:
            yield
        except InputError as error:
            self.add(str(error), line)

    def check(self) -> None:
        """Raise one `InputError` that lists the faults and their lines, if there are any."""
        messages = []
        for message, (first, *others) in list(self._by_cause.values())[:_NAMED_FAULTS]:
            more = f" The same goes for {self.named(others)}." if others else ""
            messages.append(f"{self._table.error(message, first)}{more}")
        if messages:
            raise InputError("\n".join([*messages, "Nothing from the file was recorded."]))

    def named(self, lines: Iterable[int]) -> str:
        """Return some lines in words, as their file counts them: "line 3, 7"."""
        return f"{self._table.unit} {listing([self._table.locate(line)[1] for line in lines], _NAMED_LINES)}"


class SlipDetector:
    """Notices that a column of labels was shifted or sorted, so that its edits only move labels about."""

    def __init__(self) -> None:
        self._above: tuple[int, str, str | None] = 0, "", None
        self._n_lines = 0
        self._by_direction = defaultdict[str, list[int]](list)
        self._changes = defaultdict[tuple[str, str], list[int]](list)  # the lines, by old and new labels

    def see(self, line: int, exported: str, now: str) -> None:
        """Note the next line, by the hashes of the labels that it went out with and that it has now."""
        line_above, exported_above, edited_above = self._above
        self._n_lines += 1
        edited = None if now in (exported, _NO_LABEL) else now
        if now != exported:
            self._changes[exported, now].append(line)
        if edited == exported_above:
            self._by_direction["down"].append(line)
        if edited_above == exported:
            self._by_direction["up"].append(line_above)
        self._above = line, exported, edited

    @property
    def lines(self) -> list[int]:
        """The lines whose labels have been moved; empty unless the edits as a whole look so."""
        edited = sorted(line for (_, now), own in self._changes.items() if now != _NO_LABEL for line in own)
        n_changed, gains = sum(map(len, self._changes.values())), self._gains()
        n_new = sum(gain for gain in gains.values() if gain > 0)  # labels that no changed line had before
        if self._is_rearranged(n_changed, n_new, len(gains)):
            return edited
        by_one_line = max(self._by_direction.values(), key=len, default=[])
        are_most = len(by_one_line) >= max(_LEAST_SLIPPED, _SLIPPED_SHARE * len(edited))
        return by_one_line if are_most and n_new <= n_changed / 2 else []

    def _gains(self) -> Counter[str]:
        """Count how many more of the changed lines have each label now than when they went out."""
        gains = Counter[str]()
        for (exported, now), lines in self._changes.items():
            gains[exported] -= len(lines)
            gains[now] += len(lines)
        return gains

    def _is_rearranged(self, n_changed: int, n_new: int, n_labels: int) -> bool:
        """Tell whether the changed lines have the labels that they had, more exactly than by chance.

        Honest corrections, even if they go both ways alike, bring about half of the root below as new labels.
        """
        root = math.sqrt(n_changed * n_labels)
        if n_changed >= max(_MANY_CHANGED, self._n_lines / 4):
            return n_new <= root / 5
        return len(self._changes) >= _LEAST_SLIPPED and n_new <= root / 10


class AmbiguousCode(NamedTuple):
    """A line whose code, such as 210, is also what a spreadsheet makes of another, such as 0210."""

    entry: Entry
    codes: LabelSet
    may_be_unchanged: bool  # one of them is what it went out with
    is_number: bool  # in its cell


class LostZeros:
    """Gathers the evidence in a file on whether a spreadsheet has dropped the zeros of its codes."""

    def __init__(self, table: Table) -> None:
        self._table, self._are_kept, self.are_lost = table, False, False

    def see_codes(self, texts: Iterable[str]) -> None:
        """Note whether any of these codes still has the zeros that a spreadsheet would drop."""
        self._are_kept = self._are_kept or any(map(_HAS_ZEROS.fullmatch, texts))

    def readings(self, cell: object, labels: LabelSet, reader: LabelReader) -> LabelSet:
        """Return the codes that a cell may stand for if it lost zeros; empty unless there are several.

        It also notes a zero that was plainly lost.
        """
        text = as_text(cell).strip()
        is_kept_as_text = isinstance(cell, Shown) or (isinstance(cell, str) and self._table.format == "sheet")
        if is_kept_as_text or len(labels) != 1 or _HAS_ZEROS.fullmatch(text):
            return ()
        if _HAS_ZEROS.fullmatch(labels[0]) and text[-1].isdigit():
            self.are_lost = True
        codes = reader.candidates(cell)
        return codes if len(codes) > 1 else ()

    def are_intact(self, code: AmbiguousCode) -> bool:
        """Tell whether an ambiguous code can be taken as written, since the file has kept its zeros."""
        return self._are_kept and not (self.are_lost or code.is_number)


def is_other_code(cell: str, stored: str, taxonomy: Taxonomy) -> bool:
    """Tell whether someone has typed over a stored label cell, which a spreadsheet may also have changed."""
    return cell != stored and (not stored or cell in taxonomy or not could_be(cell, stored))


def could_be(cell: str, text: str) -> bool:
    """Tell whether a cell is a text, or what a spreadsheet makes of it: a number, a date, or lost letters."""
    cell, text = folded(cell), folded(text)
    if cell == text or not cell or _CONVERTIBLE.fullmatch(text):
        return True
    pairs = zip(cell, text, strict=False)
    return len(cell) == len(text) and all(ours in ("?", "\ufffd", theirs) for ours, theirs in pairs)
