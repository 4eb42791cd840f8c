"""Judging audits, and working out from the evidence as it stands whether a certificate still holds."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from taxolearn._project.facts import (
    ACCURACY,
    ADJUDICATE,
    AUDIT,
    BATCH_CERTIFIED,
    CERTIFIED,
    MATCH,
    OPINION,
    POOLED,
    REVIEW,
    RULE,
    WITHDRAWN,
    Audit,
    Finding,
    Verdict,
)
from taxolearn._project.store import answers, audits, catalogue, decisions
from taxolearn._project.store.audits import DrawnAnswer
from taxolearn._project.store.database import Database
from taxolearn._runtime.errors import counted
from taxolearn._trust.audit import Claim, Tally, last_passed, risk_of_look

_MOST_DOUBTED = 0.5  # of a sample. Beyond it, the coder's agreement with the machine is no evidence either


class AuditEvidence:
    """All that people's decisions now say of one audit.

    Answers whose code has been split since are no longer vouched for, so they leave the count. An error that
    was found in the sample never does, and a drawn row that is open again counts as one.
    """

    def __init__(self, db: Database, audit: Audit) -> None:
        revisions, version, target = catalogue.revisions(db), audit.round.taxonomy, audit.round.target
        self.audit, budget = audit, None
        self.sample = [
            each
            for each in audits.sample(db, audit)
            if each.finding > Finding.PENDING or revisions.moved(each.labels, version) is not None
        ]
        population = list(audits.population(db, audit))
        self._steps = 1 + max((each.step for each in population), default=0)
        unsplit = [each for each in population if revisions.moved(each.labels, version) is not None]
        split = (each for each in self.sample if revisions.moved(each.labels, version) is None)
        self._rows = self._summed((each.step, each.rows) for each in unsplit) + self._counted(split)
        progress = audits.progress(db, audit)
        self._unseen = self._summed((each.step, each.unseen) for each in progress)
        self._found = self._summed((each.step, each.errors) for each in progress)
        if target.measure == ACCURACY:
            batch = audit.round.batch
            budget = (1 - target.level) * answers.size(db, batch) - audits.errors_outside(db, audit)
        self._claim = Claim(target.level, risk_of_look(target.confidence_level, audit.look), budget)

    def passed(self, *, if_upheld: bool = False) -> int | None:
        """Return the last step of the audit that passes on the present evidence, or None.

        With `if_upheld`, every open disagreement counts as ruled for the machine.
        """
        errors, found = self._counted(each for each in self.sample if each.finding.is_error), self._found
        if if_upheld:
            errors -= self._counted(each for each in self.sample if each.finding == Finding.DOUBTED)
            found = errors
        tally = Tally(self._rows, self._counted(self.sample), errors, self._unseen, found)
        return last_passed(tally, self.audit.first_step, self._claim)

    def holds(self) -> int | None:
        """Return the last step that a verdict has certified and that still passes, or None."""
        if self.audit.is_closed or self.audit.verdict is None or self.audit.verdict.step is None:
            return None
        return None if (passed := self.passed()) is None else min(self.audit.verdict.step, passed)

    def drawn(self, step: int | None) -> list[DrawnAnswer]:
        """Return the sample up to a step; by default, all of it."""
        return [each for each in self.sample if step is None or each.step <= step]

    def found(self, step: int) -> int:
        """Count the errors that people have found up to a step, in the sample or not."""
        return int(self._found[: step + 1].sum())

    def _counted(self, drawn: Iterable[DrawnAnswer]) -> np.ndarray:
        """Count some drawn answers by their step."""
        return self._summed((each.step, 1) for each in drawn)

    def _summed(self, counts: Iterable[tuple[int, int]]) -> np.ndarray:
        """Add up pairs of a step and a count into an array with a total for each step."""
        sums = np.zeros(self._steps, int)
        for step, count in counts:
            sums[step] += count
        return sums


class Certificates:
    """The certificates of one batch, as they stand now."""

    def __init__(self, db: Database, batch: int) -> None:
        self.evidence = {each.id: AuditEvidence(db, each) for each in audits.all_audits(db, batch)}
        self.holding = {number: each.holds() for number, each in self.evidence.items()}

    def of(self, assurance: str, audit: int | None, step: int | None) -> str:
        """Return the word for an answer in an export's column `certificate`.

        That is its `assurance`, except that a certified answer is WITHDRAWN if its audit no longer bears
        it out, and BATCH_CERTIFIED if the audit was of the whole batch.
        """
        if assurance != CERTIFIED or audit is None or step is None:
            return assurance
        if (last := self.holding[audit]) is None or step > last:
            return WITHDRAWN
        return BATCH_CERTIFIED if self.evidence[audit].audit.source == POOLED else CERTIFIED


def answers_of(source: str) -> str:
    """Return the words for a source's answers in a sentence, such as "the model's answers"."""
    special = {MATCH: "the matches", RULE: "the rules' answers", OPINION: "the second opinion's answers"}
    return special.get(source, f"the {source}'s answers")


def judge(db: Database, audit: Audit, batch_name: str) -> str | None:
    """Store a verdict on an audit whose whole sample is coded. Return a sentence about it, if it is new."""
    if audit.is_closed or audits.queued(db, audit, AUDIT, most=1):
        return None
    before = verdict = audit.verdict
    # Rows that a verdict turns away may take a decision from another batch, which is evidence in turn. So
    # judge until nothing changes. After the first time a verdict can only fall, which makes that end.
    ceiling = None
    while True:
        latest = _verdict(db, audit, ceiling)
        if verdict is not None and latest.terms == verdict.terms:
            break
        verdict = ceiling = latest
        audits.add_verdict(db, audit, latest)
        answers.refresh_audit(db, audit)
    if before and before.step == verdict.step:
        return None
    passed = verdict.step
    news = f"The audit of {answers_of(audit.source)} in {batch_name!r} has {counted(verdict.errors, 'error')}"
    news += f" in {counted(verdict.sample, 'row')}"
    if not verdict.sample:
        return f"The audit in {batch_name!r} drew none of {answers_of(audit.source)}, so it certifies none."
    if before and before.step is not None and (passed is None or passed < before.step):
        return f"{news}. Its certificate is withdrawn{'' if passed is None else ' for the least sure'}."
    return f"{news}, {'which is too many for a certificate' if passed is None else 'and passed'}."


def _verdict(db: Database, audit: Audit, at_most: Verdict | None) -> Verdict:
    """Work out the verdict that an audit's evidence supports now, but none better than `at_most`."""
    evidence = AuditEvidence(db, audit)
    passed = evidence.passed()
    if at_most and passed is not None:
        passed = None if at_most.step is None else min(passed, at_most.step)
    asks_rulings = _are_rulings_worth_it(db, evidence, passed)
    if at_most and at_most.step == passed:
        asks_rulings = asks_rulings and at_most.asks_rulings
    coded = [each for each in evidence.drawn(passed) if each.finding != Finding.PENDING]
    return Verdict(passed, len(coded), sum(each.finding.is_error for each in coded), asks_rulings)


def _are_rulings_worth_it(db: Database, evidence: AuditEvidence, passed: int | None) -> bool:
    """Tell whether rulings on the doubted answers could certify more texts than need a ruling."""
    audit, sample = evidence.audit, evidence.sample
    doubted = {each.key for each in sample if each.finding == Finding.DOUBTED}
    if not doubted or len(doubted) > _MOST_DOUBTED * len({each.key for each in sample}):
        return False
    has_narrowly_failed = passed is None and _is_near_miss(audit, evidence.drawn(audit.first_step))
    if has_narrowly_failed and len(decisions.people(db)) < 2:
        return False  # with nobody to rule, a second sample is the better hope
    if (best := evidence.passed(if_upheld=True)) is None:
        return False
    spared = audits.texts_between(db, audit, -1 if passed is None else passed, best)
    return spared > len(doubted)


def _is_near_miss(audit: Audit, sample: Sequence[DrawnAnswer]) -> bool:
    """Tell whether a sample's error rate meets the audit's target, though it may not prove that."""
    return sum(each.finding.is_error for each in sample) <= (1 - audit.round.target.level) * len(sample)


def drop_needless_rulings(db: Database) -> None:
    """Take rulings out of the queue once people have coded the rows that they could have spared."""
    for audit in audits.all_audits(db):
        if audit.is_closed or not (audit.verdict and audit.verdict.asks_rulings):
            continue
        asked = audits.queued(db, audit, ADJUDICATE)
        if asked and audits.queued(db, audit, REVIEW, most=asked + 1) <= asked:
            audits.add_verdict(db, audit, replace(audit.verdict, asks_rulings=False))
            answers.refresh_drawn(db, audit.id)
