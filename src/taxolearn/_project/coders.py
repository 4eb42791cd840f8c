"""Each coder's record, and how well people agree."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from statistics import median

import scipy  # which loads its slow parts only once they are used

from taxolearn._project.facts import DECISION, Decision, Finding, Reach
from taxolearn._project.store import audits, catalogue, decisions
from taxolearn._project.store.database import Database
from taxolearn._project.text_decisions import TextDecisions

_TAIL = 0.025  # of a 95% interval
_PRIOR_RATE, _PRIOR_ROWS = 0.05, 5  # for ranking only: a coder with few checked rows is taken to be ordinary
_UPHELD, _OVERRULED, _DISPUTED = "upheld", "overruled", "disputed"


@dataclass(frozen=True)
class CoderRecord:
    """One coder's work, and how often others overruled it. Print it.

    Attributes
    ----------
    name : str
        The coder.
    rows : int
        The rows that they coded from the queue.
    seconds : float or None
        Their median time for a row on the page.
    checked : int
        Of their rows, those that another person or an audit has checked.
    overruled : int
        Of the checked rows, those that someone gave another label.
    disputed : int
        Rows on which another person differs, and nobody has ruled yet.
    low, high : float
        A 95% interval for the share of their rows that would be overruled.
    """

    name: str
    rows: int
    seconds: float | None
    checked: int
    overruled: int
    disputed: int
    low: float
    high: float

    @property
    def rate(self) -> float | None:
        """The share of their checked rows that were overruled; None if none was checked."""
        return self.overruled / self.checked if self.checked else None

    def __str__(self) -> str:
        parts = [f"{self.rows:,} rows"]
        if self.seconds is not None:
            parts.append(f"{self.seconds:.0f} s a row")
        if self.checked:
            interval = f"{self.rate:.0%}; {self.low:.0%} to {self.high:.0%}"
            parts.append(f"overruled on {self.overruled:,} of {self.checked:,} checked ({interval})")
        else:
            parts.append("none checked")
        if self.disputed:
            parts.append(f"{self.disputed:,} in dispute")
        return f"{self.name}: {', '.join(parts)}"


@dataclass(frozen=True)
class Agreement:
    """How often two people gave a text the same label.

    Attributes
    ----------
    first, second : str
        Their names.
    texts : int
        The texts that both have decided.
    agree : int
        Of those, the texts to which they gave the same labels.
    """

    first: str
    second: str
    texts: int
    agree: int


def records(db: Database) -> list[CoderRecord]:
    """Return each coder's record, from the least often overruled to the most."""
    revisions, findings = catalogue.revisions(db), dict[int, Finding]()
    for audit in audits.all_audits(db):
        findings.update((each.key, each.finding) for each in audits.sample(db, audit))
    counts, seconds = defaultdict[str, Counter[str]](Counter), defaultdict(list)
    for made in decisions.personal_by_text(db):
        for decision, outcome in _outcomes(TextDecisions(made, revisions)):
            own = counts[decision.who]
            own["rows"] += 1
            if outcome:
                own[outcome] += 1
            elif decision.key in findings:
                own["agreed" if findings[decision.key] == Finding.RIGHT else "doubted"] += 1
            if decision.seconds is not None:
                seconds[decision.who].append(decision.seconds)
    found = [_record(name, own, seconds[name]) for name, own in counts.items()]
    return sorted(found, key=lambda each: (_likely_rate(each), each.name))


def _outcomes(text: TextDecisions) -> Iterator[tuple[Decision, str | None]]:
    """Yield each person's last coding of each row with this text, and what others made of it.

    That is upheld, overruled, disputed or, if nobody checked it, None.
    """
    codings = {(x.row, x.who): x for x in text.made if x.kind == DECISION and x.reach == Reach.OWN}
    in_batch, on_row = defaultdict(list), defaultdict(list)
    for each in text.made:
        on_row[each.row].append(each)
        if each.reach > Reach.OWN:
            in_batch[each.batch].append(each)
    for own in codings.values():
        rulings = [x for x in in_batch[own.batch] if x.who != own.who and x.seen >= own.id]
        peers = [x for x in on_row[own.row] if x.who != own.who and x.id in text.standing_ids]
        if rulings:
            yield own, _UPHELD if _are_alike(text, own, rulings[-1]) else _OVERRULED
        elif peers:
            yield own, _UPHELD if all(_are_alike(text, own, each) for each in peers) else _DISPUTED
        else:
            yield own, None


def _are_alike(text: TextDecisions, earlier: Decision, later: Decision) -> bool:
    """Tell whether two decisions give the same labels. A split code agrees with each of its parts."""
    if earlier.taxonomy == later.taxonomy:
        return earlier.labels == later.labels
    ours, theirs = text.meaning(earlier), text.meaning(later)
    return len(ours) == len(theirs) and all(any(set(group) <= set(own) for own in ours) for group in theirs)


def _record(name: str, counts: Counter[str], seconds: list[float]) -> CoderRecord:
    """Build a coder's record from the counts of their outcomes, with a Clopper-Pearson interval."""
    # Agreeing with an audited answer is a check only where the coder's disagreements were ruled on.
    checked = counts[_UPHELD] + counts[_OVERRULED]
    if not counts["doubted"]:
        checked += counts["agreed"]
    overruled = counts[_OVERRULED]
    low = scipy.special.betaincinv(overruled, checked - overruled + 1, _TAIL) if overruled else 0
    high = (
        scipy.special.betaincinv(overruled + 1, checked - overruled, 1 - _TAIL) if overruled < checked else 1
    )
    pace = median(seconds) if seconds else None
    return CoderRecord(
        name, counts["rows"], pace, checked, overruled, counts[_DISPUTED], float(low), float(high)
    )


def _likely_rate(record: CoderRecord) -> float:
    """Estimate a coder's share of errors. Until someone rules, either side of a dispute may be wrong."""
    errors = record.overruled + record.disputed / 2 + _PRIOR_RATE * _PRIOR_ROWS
    return errors / (record.checked + record.disputed + _PRIOR_ROWS)


def agreement(db: Database) -> list[Agreement]:
    """Count, for each two people, the texts that both decided and those on which they agree.

    It compares their latest decisions on a text under one taxonomy.
    """
    texts, agree = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for made in decisions.personal_by_text(db):
        latest = {(each.taxonomy, each.who): each for each in made}
        for first, second in combinations([latest[each] for each in sorted(latest)], 2):
            if first.taxonomy == second.taxonomy:
                texts[first.who, second.who] += 1
                if first.labels == second.labels:
                    agree[first.who, second.who] += 1
    return [Agreement(*pair, count, agree[pair]) for pair, count in texts.most_common()]
