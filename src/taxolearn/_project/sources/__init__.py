"""What answers a row when no person has. Each source is one file, and `machine.py` lists them in order."""

from collections.abc import Sequence
from typing import Protocol

from taxolearn._project.facts import Offer, Row


class AnswerSource(Protocol):
    def offer(self, rows: Sequence[Row], offers: Sequence[Offer]) -> list[Offer]:
        """Add to what the sources before this one have said of each row."""
        ...
