"""Whether a batch is unlike earlier rows."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass, field
from math import sqrt

from taxolearn._project.facts import Offer
from taxolearn._taxonomy.taxonomy import Taxonomy

# A change is reported if it is large enough to matter, and too large for chance.
_LEAST_CHANGE, _STANDARD_ERRORS = 0.05, 3.5
_NAMED = 3  # branches in a warning


@dataclass
class Profile:
    """Sums over texts that nobody had decided."""

    rows: int = 0
    unknown: float = 0
    confidence: float = 0
    labels: Counter[str] = field(default_factory=Counter)

    def add(self, offer: Offer, unknown: float) -> None:
        self.rows += 1
        self.unknown += unknown
        self.confidence += offer.score or 0
        self.labels.update((offer.labels or ())[:1])

    @classmethod
    def read(cls, stored: str) -> Profile:
        parts = json.loads(stored)
        return cls(**parts | {"labels": Counter(parts["labels"])})

    @property
    def stored(self) -> str:
        return json.dumps(vars(self))


def drift(batch: Profile, earlier: Profile, taxonomy: Taxonomy) -> list[str]:
    if not (batch.rows and earlier.rows):
        return []

    def change(own: float, theirs: float) -> float:
        """Of a mean of numbers from 0 to 1, which vary no more than coin flips with that mean do."""
        difference, both = (
            own / batch.rows - theirs / earlier.rows,
            (own + theirs) / (batch.rows + earlier.rows),
        )
        error = sqrt(max(both * (1 - both), 0) * (1 / batch.rows + 1 / earlier.rows))
        return difference if abs(difference) > max(_LEAST_CHANGE, _STANDARD_ERRORS * error) else 0

    def both(own: float, theirs: float) -> str:
        return f"{own / batch.rows:.0%}, against {theirs / earlier.rows:.0%} before"

    warnings = []
    if change(batch.unknown, earlier.unknown) > 0:
        warnings.append(f"More of its words are unknown: {both(batch.unknown, earlier.unknown)}.")
    if change(batch.confidence, earlier.confidence) < 0:
        warnings.append(f"The model's confidence is lower: {both(batch.confidence, earlier.confidence)}.")
    now, before = _by_branch(batch, taxonomy), _by_branch(earlier, taxonomy)
    moved = sorted((-size, node) for node in now | before if (size := abs(change(now[node], before[node]))))
    warnings += [
        f"The share of {f'{node} {taxonomy.name(node)}'.strip()} has changed: "
        f"{both(now[node], before[node])}."
        for _, node in moved[:_NAMED]
    ]
    return warnings


def _by_branch(profile: Profile, taxonomy: Taxonomy) -> Counter[str]:
    level, counts = int(len(taxonomy.roots) == 1), Counter[str]()
    for label, count in profile.labels.items():
        if label in taxonomy:
            counts[taxonomy.path(label)[: level + 1][-1]] += count
    return counts
