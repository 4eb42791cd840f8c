"""Each category's share of a batch, corrected for the machine's errors.

A difference estimator: the machine's count, plus what it missed and less what it wrongly gave, both scaled up
from the audit's sample. Most categories have few such errors, so each count gets a Clopper-Pearson interval,
and the two are joined by adding squares (Zou and Donner's MOVER). A normal interval would be far too short.
With weights, the interval is that of the sample's effective size (Korn and Graubard).
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import hypot
from typing import NamedTuple

import scipy  # which loads its slow parts only once they are used

LEVEL = 0.95


@dataclass(frozen=True)
class Share:
    """A category's estimated share of a batch, with its 95% interval."""

    label: str
    name: str
    rows: int  # that have the label now
    share: float
    low: float | None  # None while rows are open, or without an audit
    high: float | None

    def __str__(self) -> str:
        interval = "" if self.low is None else f" ({self.low:.1%} to {self.high:.1%})"
        return f"{self.share:.1%}{interval} {self.label} {self.name}".rstrip()


class Group(NamedTuple):
    """Rows that have the same labels, audit and state, with their total weight."""

    labels: frozenset[str]
    audit: int | None  # whose sample was drawn from these rows too
    proposed: frozenset[str]  # the answer that it was about
    is_seen: bool  # by a person
    is_drawn: bool
    rows: int
    weight: float
    squares: float  # the sum of the squared weights


def _sums() -> dict[str, float]:
    """Make a dict of sums by label, each of which starts at 0."""
    return defaultdict(float)


@dataclass
class _Errors:
    """The weight of one kind of error, by label."""

    found: dict[str, float] = field(default_factory=_sums)
    sampled: dict[str, float] = field(default_factory=_sums)

    def add(self, labels: Iterable[str], group: Group) -> None:
        """Count a group of rows as an error of this kind for each of these labels."""
        for label in labels:
            self.found[label] += group.weight
            if group.is_drawn:
                self.sampled[label] += group.weight


@dataclass
class _Stratum:
    """The rows of one audit, or those of none, as sums of weights."""

    total: float = 0
    sample: float = 0
    squares: float = 0  # of the sample
    unseen: float = 0
    unseen_by_label: dict[str, float] = field(default_factory=_sums)
    missed: _Errors = field(default_factory=_Errors)
    wrong: _Errors = field(default_factory=_Errors)

    def add(self, group: Group) -> None:
        """Add a group of rows to the sums."""
        self.total += group.weight
        if group.is_drawn:
            self.sample += group.weight
            self.squares += group.squares
        if group.audit is not None:
            self.missed.add(group.labels - group.proposed, group)
            self.wrong.add(group.proposed - group.labels, group)
        if not group.is_seen:
            self.unseen += group.weight
            for label in group.labels:
                self.unseen_by_label[label] += group.weight

    def correction(self, label: str) -> tuple[float, float, float]:
        """Give what to add to a label's count, and how far below and above that the truth may lie."""
        own = self.unseen_by_label[label]
        gain, gain_low, gain_high = self._unfound(self.missed, label, self.unseen - own)
        loss, loss_low, loss_high = self._unfound(self.wrong, label, own)
        return gain - loss, hypot(gain - gain_low, loss_high - loss), hypot(gain_high - gain, loss - loss_low)

    def _unfound(self, errors: _Errors, label: str, most: float) -> tuple[float, float, float]:
        """Estimate and bound the weight of such errors that nobody has found yet."""
        if not self.sample or most <= 0:
            return 0, 0, max(most, 0)
        rate, size, tail = errors.sampled[label] / self.sample, self.sample**2 / self.squares, (1 - LEVEL) / 2
        low = scipy.special.betaincinv(rate * size, (1 - rate) * size + 1, tail) if rate > 0 else 0
        high = scipy.special.betaincinv(rate * size + 1, (1 - rate) * size, 1 - tail) if rate < 1 else 1

        def unfound(rate: float) -> float:
            return float(min(max(rate * self.total - errors.found[label], 0), most))

        return unfound(rate), unfound(low), unfound(high)


def estimate_shares(
    groups: Iterable[Group], *, with_intervals: bool, name: Callable[[str], str] = str
) -> list[Share]:
    """Estimate each label's share of the rows, the largest first.

    Unseen rows with no audit may all be wrong.
    """
    strata: dict[int | None, _Stratum] = defaultdict(_Stratum)
    weights, rows = _sums(), _sums()
    for group in groups:
        strata[group.audit].add(group)
        for label in group.labels:
            weights[label] += group.weight
            rows[label] += group.rows
    total = sum(stratum.total for stratum in strata.values()) or 1

    def share(label: str) -> Share:
        if not with_intervals:
            return Share(label, name(label), int(rows[label]), weights[label] / total, None, None)
        changes, below, above = zip(*(stratum.correction(label) for stratum in strata.values()), strict=True)
        estimate = weights[label] + sum(changes)
        low, high = max(estimate - hypot(*below), 0), min(estimate + hypot(*above), total)
        return Share(label, name(label), int(rows[label]), estimate / total, low / total, high / total)

    return sorted(map(share, weights), key=lambda each: (-each.share, each.label))
