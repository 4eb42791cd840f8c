"""Says what each audit has shown, and what stands behind a whole batch, in figures and in sentences."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

from taxolearn._project.certificates import AuditEvidence, answers_of
from taxolearn._project.facts import (
    CERTIFIED,
    POOLED,
    PROMISED,
    PROVISIONAL,
    UNAUDITED,
    WITHDRAWN,
    Finding,
    Round,
)
from taxolearn._runtime.errors import counted

WAITING, DECIDED, FAILED, REPLACED = "waiting", "decided", "failed", "replaced"


@dataclass(frozen=True)
class AuditStatus:
    """What one audit of one source's answers has shown. All its counts are of rows.

    Attributes
    ----------
    source : str
        The source that it judges, or "machine" for all together.
    state : str
        "provisional", "certified", "withdrawn", "failed" or "replaced".
    text : str
        The same in words.
    rows, withdrawn : int
        The answers that it vouches for now, and those that it no longer does.
    sample, errors : int
        The drawn rows, and those of them on which people differed.
    upheld : int
        Disagreements on which a second person ruled for the machine.
    measure : str
        "precision" or "accuracy".
    level, confidence_level : float
        The target, and how sure the audit must be of it.
    look : int
        1 for the first sample of its source and batch, 2 for the second, and so on.
    model : int or None
        The number of the model in its round.
    """

    source: str
    state: str
    text: str
    rows: int
    withdrawn: int
    sample: int
    errors: int
    upheld: int
    measure: str
    level: float
    confidence_level: float
    look: int
    model: int | None


@dataclass(frozen=True)
class BatchCertificate:
    """What stands behind a batch's answers.

    Attributes
    ----------
    state : str
        "waiting", "provisional", "certified", "withdrawn", "promised", "unaudited" or "decided".
    text : str
        The whole statement, in words.
    rows : int
        The answers that its audits vouch for.
    sample, errors : int
        The drawn rows, and those of them on which people differed.
    measure : str
        "precision" or "accuracy", once it is certified.
    """

    state: str
    text: str
    rows: int = 0
    sample: int = 0
    errors: int = 0
    measure: str = ""


def audit_status(
    evidence: AuditEvidence, holds: int | None, rows: int, withdrawn: int, batch_rows: int
) -> AuditStatus:
    """Describe an audit whose certificate `holds` up to a step, or not at all.

    It vouches for `rows` answers now, and no longer for `withdrawn` others.
    """
    audit, target = evidence.audit, evidence.audit.round.target
    findings = Counter(each.finding for each in evidence.drawn(holds))
    sample, pending = findings.total(), findings[Finding.PENDING]
    errors = findings[Finding.DOUBTED] + findings[Finding.WRONG]
    if not sample and audit.verdict and audit.is_closed:  # store 1 kept only such an audit's counts
        sample, errors = audit.verdict.sample, audit.verdict.errors
    figures = AuditStatus(
        source=audit.source,
        state=CERTIFIED,
        text="",
        rows=rows,
        withdrawn=withdrawn,
        sample=sample if holds is None else sample - pending,
        errors=errors,
        upheld=findings[Finding.UPHELD],
        measure=target.measure,
        level=target.level,
        confidence_level=target.confidence_level,
        look=audit.look + 1,
        model=audit.round.model,
    )
    if holds is not None:
        return replace(figures, text=_certified_text(figures, pending, batch_rows))
    state, text = _uncertified_state(evidence, figures, pending)
    return replace(figures, state=state, text=text)


def _certified_text(audit: AuditStatus, pending: int, batch_rows: int) -> str:
    """Word the certificate of an audit that holds. Nobody has coded `pending` rows of its sample."""
    level, sure = f"{100 * audit.level:g}%", f"with {100 * audit.confidence_level:g}% confidence"
    if audit.source == POOLED:
        text = (
            f"Accuracy of the whole batch certified: {sure}, at least {level} of all its "
            f"{batch_rows:,} rows are right once people have coded the open ones, if people's rows "
            f"count as right. That promises no precision for the machine's {audit.rows:,} answers. People "
            f"coded a random {audit.sample:,} more of those"
        )
    else:
        text = (
            f"Certified: {sure}, people would give the same label to at least {level} of "
            f"{answers_of(audit.source)}, in {counted(audit.rows, 'row')}. "
            f"They coded a random {audit.sample:,} more"
        )
    text += f", and differed on {audit.errors:,}"
    if audit.upheld:
        text += f", besides {audit.upheld:,} that a second person ruled for the machine"
    text += "."
    if pending:
        text += f" Drawn but not coded, and counted as wrong: {counted(pending, 'row')}."
    if audit.withdrawn:
        text += (
            f" It is withdrawn for the {audit.withdrawn:,} least sure, "
            "which the evidence no longer bears out."
        )
    return text


def _uncertified_state(evidence: AuditEvidence, figures: AuditStatus, pending: int) -> tuple[str, str]:
    """Return the state of an audit that vouches for no row, and a sentence that says why."""
    audit, sample, errors = evidence.audit, figures.sample, figures.errors
    whose, goal = answers_of(audit.source), f"{100 * figures.level:g}% {figures.measure}"
    counts = f"people differ on {errors:,} of the {sample - pending:,} drawn rows that they have coded"
    if not sample:
        counts = "none of them was drawn"
    granted = [each.step for each in audit.verdicts if each.step is not None]
    if granted and not (audit.is_closed and audit.verdicts[-1].step is not None):
        text = f"The certificate of {whose} is withdrawn: {counts}"
        if (others := evidence.found(granted[-1]) - errors) > 0:
            text += f", and have corrected {others:,} more"
        if pending:
            text += f", and {pending:,} are not coded"
        return WITHDRAWN, f"{text}. That does not show {goal}."
    if audit.verdict and audit.verdict.step is None:
        return FAILED, f"An audit of {whose} could not show {goal}: {counts}."
    if audit.is_closed:
        return REPLACED, f"An audit of {whose} was set aside: {counts}."
    size = counted(sample, "row")
    return PROVISIONAL, f"{whose.capitalize()} are provisional until people have coded an audit of {size}."


def batch_certificate(
    parts: list[AuditStatus],
    rounds: list[Round],
    marks: Counter[str],
    unaudited: Counter[str],
    open_rows: int,
    due: int,
) -> BatchCertificate:
    """Sum a batch's audits and unaudited answers up in one state and a few sentences.

    Each source's latest audit is reported, and any earlier one that still holds. `marks` counts the rows by
    what an export says of them, and `unaudited` by their source.
    """
    if not (open_rows or any(count for mark, count in marks.items() if mark)):
        return BatchCertificate(DECIDED, "People have decided every text.")
    latest = {each.source: each for each in parts if each.state != REPLACED}
    reported = [
        each
        for each in parts
        if each.state in (CERTIFIED, PROVISIONAL) or each.withdrawn or latest.get(each.source) is each
    ]
    certified, states = (
        [each for each in reported if each.state == CERTIFIED],
        {each.state for each in reported},
    )
    sentences = [each.text for each in reported]
    if marks[PROMISED]:
        level = next(each.target.level for each in reversed(rounds) if each.promise)
        sentences.append(
            f"Nobody has checked the model's {counted(marks[PROMISED], 'answer')}: so few are not worth an "
            f"audit. They have no certificate, and rest on a test with rows coded earlier, in which at least "
            f"{100 * level:g}% of such answers were right. That holds only for rows like those."
        )
    if unaudited:
        rows = ", ".join(f"{count:,} by {source}" for source, count in unaudited.items())
        sentences.append(f"No audit covers {counted(unaudited.total(), 'row')}: {rows}.")
    vouched = sum(each.rows for each in certified)
    if due and sentences:
        sentences.append(f"{counted(due, 'row')} will be answered by the next run.")
    elif due:
        sentences.append("It waits for a run.")
    if due > vouched + marks[PROMISED] + marks[UNAUDITED] and PROVISIONAL not in states:
        state = WAITING
    elif PROVISIONAL in states:
        state = PROVISIONAL
    elif marks[WITHDRAWN] > vouched or (WITHDRAWN in states and not certified):
        state = WITHDRAWN
    elif certified:
        state = CERTIFIED
    elif marks[PROMISED]:
        state = PROMISED
    else:
        state = UNAUDITED
        sentences.insert(0, "No certificate." if reported else f"No certificate: {_cause(rounds)}.")
    in_state = [each for each in reported if each.state == state]
    return BatchCertificate(
        state,
        " ".join(sentences),
        rows=vouched,
        sample=sum(each.sample for each in in_state),
        errors=sum(each.errors for each in in_state),
        measure=certified[-1].measure if certified else "",
    )


def _cause(rounds: list[Round]) -> str:
    """Return the reason why a batch has had no audit, as part of a sentence."""
    if not rounds:
        return "its categories were split, or its labels disputed, after people had decided it"
    if rounds[-1].drift:
        return "it has too few sure answers for an audit, and has drifted too far for the model's own promise"
    target = rounds[-1].target
    return (
        f"the model is too unsure of it for {100 * target.level:g}% {target.measure}, or it is too small "
        "to repay an audit"
    )
