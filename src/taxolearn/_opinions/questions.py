"""What an adviser is asked about a row, and what it answers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from taxolearn._io.labels.repair import LabelMatcher
from taxolearn._runtime.errors import InputError, counted, listing
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import as_id, folded
from taxolearn._taxonomy.taxonomy import Taxonomy

CANDIDATES, EXAMPLES = 8, 3  # of the model's best labels, and of the nearest coded rows


@dataclass(frozen=True)
class Question:
    """A row to give an opinion on."""

    cells: dict[str, str]  # of the columns that the model reads, and no others
    candidates: tuple[str, ...] = ()  # the model's best labels, best first
    examples: tuple[tuple[str, str], ...] = ()  # the text and the label of the nearest coded rows

    @property
    def text(self) -> str:
        """The row's cells, joined by spaces."""
        return " ".join(filter(None, self.cells.values()))


class Opinion(NamedTuple):
    """An adviser's answer for one row."""

    label: str  # an id of the taxonomy
    confidence: float | None = None  # as the adviser stated it


Keep = Callable[[int, Opinion | None], None]  # takes a question's place and its answer


class Adviser(Protocol):
    """A source of second opinions, such as a language model or a user's function."""

    @property
    def name(self) -> str: ...

    def advise(self, questions: Sequence[Question], taxonomy: Taxonomy, keep: Keep) -> None:
        """Answer the questions, and hand each answer to `keep` as it arrives, on the caller's thread.

        None means no usable answer. An adviser that breaks down says why, and leaves the other questions
        unanswered.
        """


class OpinionParser:
    """Turns what an adviser said into an opinion, or into None if it names no single category."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self._readings = LabelMatcher(taxonomy, None)
        self._unknown_labels, self._unreadable = Counter[str](), Counter[str]()

    def __call__(self, label: object, confidence: object = None) -> Opinion | None:
        spelled = as_id(label).strip()
        meant = self._readings(spelled) if spelled else []
        if len(meant) == 1:
            if (share := as_confidence(confidence)) is None and as_id(confidence).strip():
                self._unreadable[as_id(confidence)] += 1
            return Opinion(meant[0], share)
        if spelled:
            self._unknown_labels[spelled] += 1
        return None

    def warn_of_faults(self, origin: str) -> None:
        """Log a warning about the unknown labels and unreadable confidences that `origin` has given."""
        if self._unknown_labels:
            log.warning(
                f"Passed over {counted(self._unknown_labels.total(), 'opinion')} from {origin}, since the "
                f"taxonomy has no such category: {listing(self._unknown_labels)}."
            )
        if self._unreadable:
            log.warning(
                f"Found no confidence for {counted(self._unreadable.total(), 'opinion')} from {origin}, "
                f"since these are no shares or percentages: {listing(self._unreadable)}."
            )


def as_confidence(stated: object) -> float | None:
    """Read 0.9, "0,9", "90%" or 90 as a share. Anything else is None."""
    spelled = folded(as_id(stated))
    try:
        number = float(spelled.removesuffix("%").replace(",", "."))
    except ValueError:
        return None
    if spelled.endswith("%") or number > 1:
        number /= 100
    return number if math.isfinite(number) and 0 <= number <= 1 else None


@dataclass(frozen=True)
class FunctionAdviser:
    """An adviser in Python. It takes a `Question`, and returns a label, (label, confidence) or None."""

    function: Callable[[Question], object]

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"opinion must be a function, not a {type(self.function).__name__}.")

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def advise(self, questions: Sequence[Question], taxonomy: Taxonomy, keep: Keep) -> None:
        """Call the function on each question, and hand its checked answer to `keep`."""
        check = OpinionParser(taxonomy)
        for at, question in enumerate(questions):
            answer = self.function(question)
            keep(at, check(*answer) if isinstance(answer, tuple) else check(answer))
        check.warn_of_faults(self.name)
