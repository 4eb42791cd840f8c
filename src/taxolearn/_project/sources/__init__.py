"""What answers a row when no person has.

A new source is a file here with a class that meets `AnswerSource`. List it in `Machine.own_sources`, and its
name in `SOURCES` of facts.py. Audits, exports and the status then cover it.
"""

from collections.abc import Sequence
from typing import Protocol

from taxolearn._project.facts import Offer, Row


class AnswerSource(Protocol):
    """One of the things that are asked, in turn, for a row's labels."""

    def offer(self, rows: Sequence[Row], offers: Sequence[Offer]) -> list[Offer]:
        """Return an offer for each row: the earlier sources' as it is, or a better one.

        Leave an offer that has a `source`, `is_held` or a `branch` to its maker. An answer needs a `source`,
        `labels` and a `score`, which is the chance that people agree with it.
        """
        ...
