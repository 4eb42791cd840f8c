"""The stamp on each card and exported line, which tells later what its reader saw."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

from taxolearn._data.cells import as_text
from taxolearn._data.schema import TEXT
from taxolearn._project.facts import DECISION, RULING, Answer, ProjectBatch, Reach, Row
from taxolearn._taxonomy.ids import LabelSet, folded

# What a label would be, if it were given: a decision made without sight of an answer, a ruling, a correction.
ACTS = {"d": (DECISION, Reach.OWN), "r": (RULING, Reach.BATCH), "c": (DECISION, Reach.TEXT)}
_FORM = re.compile(r"([drc])(\d{1,18})t(\d{1,6})-([0-9a-f]{8})([0-9a-f]{6})-([0-9a-f]{8})(?:-([0-9a-f]{6}))?")


class Stamp(NamedTuple):
    """A short code on a card or an exported line that records what its reader saw.

    It starts with a letter and has no spaces, so that no spreadsheet changes it.
    """

    act: str  # a key of ACTS
    seen: int  # the last decision on the text
    taxonomy: int
    said: str  # a hash of the labels that were shown
    text: str  # a hash of the text
    seal: str = ""  # a keyed hash of all that, and of the row
    coder: str = ""  # a hash of the name of the person whom a queue was exported for

    def __str__(self) -> str:
        shown = f"{self.act}{self.seen}t{self.taxonomy}-{self.said}{self.text}-{self.seal}"
        return f"{shown}-{self.coder}" if self.coder else shown

    @classmethod
    def parse(cls, text: str) -> Stamp | None:
        """Read a stamp from its text; None if the text is no stamp."""
        found = _FORM.fullmatch(text.strip().lower())
        return cls(found[1], int(found[2]), int(found[3]), *found.groups("")[3:]) if found else None

    def sealed(self, secret: str, batch: ProjectBatch, id: str, key: int) -> Stamp:
        """Return the stamp with a seal that ties it to this project, batch, row id and text."""
        act, seen, taxonomy, said, text, _, coder = self
        facts = f"{secret}\n{batch.name}\n{id}\n{key}\n{act}\n{seen}\n{taxonomy}\n{said}\n{text}{coder}"
        return Stamp(act, seen, taxonomy, said, text, _digest(facts, 4), coder)


def stamp(
    secret: str, taxonomy: int, batch: ProjectBatch, row: Row, answer: Answer, *, from_queue: bool
) -> Stamp:
    """Make the sealed stamp for a row as it is shown. In the queue, that is without its labels."""
    said = labels_hash(None if from_queue else answer.labels)
    kinds = batch.upload.kinds.values()
    text = text_hash(value for value, kind in zip(row.inputs, kinds, strict=True) if kind == TEXT)
    unsealed = Stamp(act_on(answer, from_queue=from_queue), answer.seen, taxonomy, said, text)
    return unsealed.sealed(secret, batch, row.id, row.key)


def holds_stamp(content: bytes) -> bool:
    """Tell whether some bytes of a file, in any usual encoding, have a stamp in them."""
    return _FORM.search(content.decode("latin-1").replace("\0", "")) is not None


def act_on(answer: Answer, *, from_queue: bool) -> str:
    """Return the key in `ACTS` for what a new label on a row would be: decision, ruling or correction."""
    if answer.labels is not None and not (from_queue and answer.reason):
        return "c"
    return "d" if answer.sides is None else "r"


@lru_cache(1 << 16)
def labels_hash(labels: LabelSet | None) -> str:
    """Hash a set of labels to eight hex digits."""
    return _digest(repr(labels), 4)


def text_hash(texts: Iterable[object]) -> str:
    """Hash a row's texts to six hex digits, whatever their case and spacing."""
    return _digest("\n".join(folded(as_text(text)) for text in texts), 3)


def coder_mark(name: str) -> str:
    """Hash a person's name for the stamps of their queue, whatever its case."""
    return text_hash([name])


def _digest(text: str, size: int) -> str:
    """Hash a text to `size` bytes, in hex."""
    return blake2b(text.encode(), digest_size=size).hexdigest()
