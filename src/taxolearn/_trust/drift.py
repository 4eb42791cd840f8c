"""Whether a batch is unlike the rows on which a promise was measured."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from taxolearn._arrays.checks import require
from taxolearn._taxonomy.taxonomy import Taxonomy

# A change is reported if it is large enough to matter, and too large for chance.
_LEAST_CHANGE = 0.05
_LEAST_SHIFT = 0.1  # of a branch's share, which moves the precision far less
_LEAST_SURPRISE = 3.5**2 / 2  # a log-likelihood ratio: 3.5 standard errors
LEAST_ROWS = 20
_NAMED = 3  # branches in a batch's warnings
_MOST_SAID = 10


@dataclass(frozen=True)
class Profile:
    """Sums over a model's answers to texts that it has not learned, each counted once. Profiles add up."""

    rows: int = 0
    unknown: float = 0.0  # each row's share of unknown words
    confidence: float = 0.0
    labels: dict[str, int] = field(default_factory=dict)  # the rows of which each is the best

    def __post_init__(self) -> None:
        sums = self.unknown, self.confidence, *self.labels.values()
        require(all(0 <= each <= self.rows * 1.001 for each in sums), "sums within a profile's rows")

    @classmethod
    def of(cls, unknown: np.ndarray, confidence: np.ndarray, labels: Iterable[str]) -> Profile:
        """Sum up each row's share of unknown words, its confidence and its best label."""
        return cls(len(unknown), float(np.sum(unknown)), float(np.sum(confidence)), dict(Counter(labels)))

    def by_branch(self, branches: Mapping[str, str]) -> Profile:
        """Return the profile with each label's rows counted under its branch. Labels without one drop out."""
        counts = Counter[str]()
        for label, count in self.labels.items():
            if label in branches:
                counts[branches[label]] += count
        return replace(self, labels=dict(counts))

    def __add__(self, other: Profile) -> Profile:
        labels = dict(Counter(self.labels) + Counter(other.labels))
        return Profile(
            self.rows + other.rows, self.unknown + other.unknown, self.confidence + other.confidence, labels
        )


def branches_of(taxonomy: Taxonomy) -> dict[str, str]:
    """Return the top-level branch of each category: its root, or under a lone root, the next node down."""
    depth = 2 if len(taxonomy.roots) == 1 else 1
    return {node: taxonomy.path(node)[:depth][-1] for node in taxonomy}


def drift(batch: Profile, earlier: Profile, taxonomy: Taxonomy, least_rows: int = LEAST_ROWS) -> list[str]:
    """Say in words how a batch differs from earlier rows: nothing, if it is alike or too small to tell.

    Both profiles count their rows by branch.
    """
    if batch.rows < least_rows or earlier.rows < LEAST_ROWS:
        return []

    def change(own: float, theirs: float, least: float = _LEAST_CHANGE, tests: int = 1) -> float:
        """Return the difference between the two means, or 0 if it is small or may be chance."""
        difference = own / batch.rows - theirs / earlier.rows
        if abs(difference) <= least:
            return 0
        pooled = (own + theirs) / (batch.rows + earlier.rows)
        surprise = _surprise(own, batch.rows, pooled) + _surprise(theirs, earlier.rows, pooled)
        return difference if surprise > _LEAST_SURPRISE + math.log(tests) else 0

    def both(own: float, theirs: float) -> str:
        return f"{own / batch.rows:.0%}, against {theirs / earlier.rows:.0%} before"

    warnings = []
    if change(batch.unknown, earlier.unknown) > 0:
        warnings.append(f"More of its words are unknown: {both(batch.unknown, earlier.unknown)}.")
    if change(batch.confidence, earlier.confidence) < 0:
        warnings.append(f"The model's confidence is lower: {both(batch.confidence, earlier.confidence)}.")
    if earlier.labels:
        now, before = Counter(batch.labels), Counter(earlier.labels)
        branches = now | before
        sizes = {node: abs(change(now[node], before[node], _LEAST_SHIFT, len(branches))) for node in branches}
        for node in sorted(filter(sizes.get, sizes), key=lambda node: (-sizes[node], node))[:_NAMED]:
            title = f"{node} {taxonomy.name(node)}".strip()
            warnings.append(f"The share of {title} has changed: {both(now[node], before[node])}.")
    return warnings


def drift_statement(warnings: Sequence[str], *, reviewed: bool) -> str:
    """Write the statement that replaces the promise for a batch that has drifted."""
    said = " ".join(warnings[:_MOST_SAID]) + (" And more." if len(warnings) > _MOST_SAID else "")
    fate = ", so they go to review" if reviewed else ""
    return (
        f"Drift: these rows are unlike those that the model was measured on. {said} No precision is promised "
        f"for their new texts{fate}. If this is the right data, calibrate on labelled rows like it."
    )


def _surprise(total: float, rows: int, expected: float) -> float:
    """Return the log-likelihood ratio of a sum over `rows` against the mean `expected`.

    It is that of coin flips, which bounds that of any numbers from 0 to 1 (Hoeffding).
    """
    sides = (total, rows * expected), (rows - total, rows * (1 - expected))
    return sum(found * math.log(found / due) for found, due in sides if found > 0 and due > 0)
