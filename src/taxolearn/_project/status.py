"""Where a project stands, as figures and in words."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any

from taxolearn._project import preparing
from taxolearn._project.cards import listed
from taxolearn._project.certificates import AuditEvidence, Certificates, answers_of
from taxolearn._project.facts import (
    ACCURACY,
    ADJUDICATE,
    AUDIT,
    BATCH_CERTIFIED,
    CERTIFIED,
    PERSON,
    POOLED,
    PRECISION,
    PROMISED,
    PROVISIONAL,
    REASONS,
    SOURCES,
    SUSPECT,
    UNAUDITED,
    WITHDRAWN,
    Finding,
    ProjectBatch,
    Round,
)
from taxolearn._project.models import usable_models
from taxolearn._project.store import audits, batches, catalogue, decisions, queue, summaries
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._runtime.errors import counted
from taxolearn._taxonomy.ids import LabelSet
from taxolearn._trust.shares import Group, Share, estimate_shares

WAITING, DECIDED, FAILED, REPLACED = "waiting", "decided", "failed", "replaced"
_PRINTED_SHARES = 10


@dataclass(frozen=True)
class AuditStatus:
    """One audit of one source. All its counts are of rows."""

    source: str
    state: str  # "provisional", "certified", "withdrawn", "failed" or "replaced"
    text: str
    rows: int  # that it vouches for now
    withdrawn: int
    sample: int
    errors: int
    upheld: int  # disagreements on which a second person ruled for the machine
    measure: str
    level: float
    confidence_level: float
    look: int  # 1 for the first sample of its source and batch
    model: int | None


@dataclass(frozen=True)
class BatchCertificate:
    """What stands behind a batch's answers.

    Its state is "waiting", "provisional", "certified", "withdrawn", "promised", "unaudited" or "decided".
    """

    state: str
    text: str
    rows: int = 0  # that its audits vouch for
    sample: int = 0
    errors: int = 0
    measure: str = ""  # "precision" or "accuracy", once it is certified


@dataclass(frozen=True)
class BatchStatus:
    name: str
    rows: int
    sources: dict[str, int]  # the rows that each has answered
    open: int  # rows with no answer
    provisional: int
    saved: float  # the share of the rows that have an answer without a person's work
    queue: dict[str, int]  # texts for people to code, by reason
    model: int | None
    certificate: BatchCertificate
    drift: list[str]
    shares: list[Share] | None  # if they were asked for
    audits: list[AuditStatus]  # oldest first
    certificates: dict[str, int]  # the machine's rows, by what an export says of them
    second_codings: int  # of the texts to review, those that have a label and wait for a second coder
    is_run_due: bool
    queued_rows: dict[str, int]  # by reason, with "second" for those that wait for a second coder
    stage: str = ""  # "trial" or "lesson", while people code rows that come before the audit
    forecast: dict[str, int] = field(default_factory=dict)  # texts likely left to people, by target

    @property
    def has_failed_audit(self) -> bool:
        """Whether the latest verdict on any source is a failure or a withdrawal."""
        verdicts = {each.source: each for each in self.audits if each.state in (CERTIFIED, WITHDRAWN, FAILED)}
        return any(each.state != CERTIFIED or each.withdrawn for each in verdicts.values())

    def __str__(self) -> str:
        answered = [f"{count:,} by {source}" for source, count in self.sources.items() if count]
        lines = [f"{self.name}: {counted(self.rows, 'row')}; {', '.join([*answered, f'{self.open:,} open'])}"]
        lines += [self.certificate.text, *(f"Drift: {warning}" for warning in self.drift)]
        if self.shares and self.shares[0].low is not None and self.certificate.state != DECIDED:
            lines += ["The largest shares, with 95% intervals:"]
            lines += [f"  {share}" for share in self.shares[:_PRINTED_SHARES]]
        return "\n  ".join(lines)


@dataclass(frozen=True)
class Status:
    """Where a project stands. Print it, or use its `figures`."""

    precision: float | None  # the project has one of these two targets
    accuracy: float | None
    confidence_level: float
    preset: str
    double_code: float | None
    taxonomy: int  # its version
    model: int | None  # the number of the one in use
    model_id: str | None
    models: list[int]  # that can be used
    rules: int
    decisions: int
    queue: dict[str, int]
    batches: list[BatchStatus]
    done: tuple[str, ...] = ()  # by the call that returned this

    @property
    def figures(self) -> dict[str, Any]:
        return asdict(self) | {"done": list(self.done), "next": self.next}

    @property
    def next(self) -> str:
        """What is left to do, in words."""
        steps = []
        if left := [
            f"{count:,} {reason}" for reason, count in self.queue.items() if count and reason != SUSPECT
        ]:
            steps.append(f"Left for people: {', '.join(left)}.")
        if seconds := sum(each.second_codings for each in self.batches):
            steps.append(f"Of those to review, {seconds:,} wait for a second coder.")
        if self.queue[ADJUDICATE]:
            steps.append("Rows to adjudicate are for someone who has not coded them.")
        if any(each.is_run_due for each in self.batches):
            steps.append("A run is due.")
        elif any(each.stage for each in self.batches):
            steps.append("Then run again.")
        steps = steps or ["No row is left for people." if self.batches else "Add a file of rows."]
        if suspects := self.queue[SUSPECT]:
            steps.append(f"Worth a look, if there is time: {suspects:,} suspect.")
        return " ".join(steps)

    def __str__(self) -> str:
        done = [*self.done, ""] if self.done else []
        return "\n".join([*done, *map(str, self.batches), self.next])


def status(store: Store, name: str | None = None, *, shares: bool = True) -> Status:
    with store.reading() as db:
        settings, chosen = catalogue.settings(db), batches.chosen_batches(db, name)
        target, training = settings.target, catalogue.training_in_use(db)
        return Status(
            None if target.measure == ACCURACY else target.level,
            target.level if target.measure == ACCURACY else None,
            target.confidence_level,
            settings.preset,
            settings.double_code,
            catalogue.revisions(db).version,
            training.id if training else None,
            training.model_id if training else None,
            usable_models(store, db),
            len(catalogue.rules(db)),
            decisions.count(db),
            _by_reason(queue.counts(db, [each.id for each in chosen])),
            [batch_status(db, batch, with_shares=shares) for batch in chosen],
        )


def _by_reason(counts: Counter[str]) -> dict[str, int]:
    return {reason: counts[reason] + (counts["second"] if reason == "review" else 0) for reason in REASONS}


def batch_status(db: Database, batch: ProjectBatch, *, with_shares: bool = False) -> BatchStatus:
    certificates, rounds = Certificates(db, batch.id), audits.rounds(db, batch.id)
    sources, marks, due = Counter[str | None](), Counter[str](), 0
    of_audit, unaudited = Counter[tuple[int | None, str]](), Counter[str]()
    for count in summaries.counts(db, batch.id):
        mark = certificates.of(count.assurance, count.audit, count.step)
        sources[count.source] += count.rows
        marks[mark] += count.rows
        of_audit[count.audit, CERTIFIED if mark == BATCH_CERTIFIED else mark] += count.rows
        if mark == UNAUDITED:
            unaudited[count.source or ""] += count.rows
        if count.is_due:
            due += count.rows
    rows, queued = sources.total(), queue.counts(db, [batch.id])
    parts = [
        _audit_status(
            each, certificates.holding[number], of_audit[number, CERTIFIED], of_audit[number, WITHDRAWN], rows
        )
        for number, each in certificates.evidence.items()
    ]
    certificate = _certificate(parts, rounds, marks, unaudited, sources[None], due)
    if stage := preparing.pending(db, batch.id) if certificate.state != DECIDED else None:
        earlier = [each.text for each in parts if each.state == CERTIFIED]
        certificate = BatchCertificate(PROVISIONAL, " ".join([*earlier, preparing.in_words(stage)]))
    is_judged_otherwise = any(_is_verdict_due(db, each) for each in certificates.evidence.values())
    return BatchStatus(
        batch.name,
        rows,
        {source: sources[source] for source in SOURCES},
        sources[None],
        marks[PROVISIONAL],
        1 - (sources[PERSON] + sources[None]) / rows if rows else 0,
        _by_reason(queued),
        rounds[-1].model if rounds else None,
        certificate,
        list(rounds[-1].drift) if rounds else [],
        batch_shares(db, batch) if with_shares else None,
        parts,
        {mark: count for mark, count in marks.items() if mark},
        queued["second"],
        certificate.state != DECIDED
        and (due > 0 or is_judged_otherwise or bool(stage and preparing.is_done(db, stage))),
        queue.row_counts(db, batch.id),
        stage.purpose if stage else "",
        dict(zip((PRECISION, ACCURACY), rounds[-1].forecast if rounds else (), strict=False)),
    )


def _is_verdict_due(db: Database, evidence: AuditEvidence) -> bool:
    audit = evidence.audit
    if audit.is_closed or audits.queued(db, audit, AUDIT, most=1):
        return False
    return audit.verdict is None or audit.verdict.step != evidence.passed()


def _audit_status(
    evidence: AuditEvidence, holds: int | None, rows: int, withdrawn: int, batch_rows: int
) -> AuditStatus:
    audit, target = evidence.audit, evidence.audit.round.target
    granted = [each.step for each in audit.verdicts if each.step is not None]
    findings = Counter(each.finding for each in evidence.drawn(holds))
    sample, pending, upheld = findings.total(), findings[Finding.PENDING], findings[Finding.UPHELD]
    errors = sum(count for finding, count in findings.items() if finding.is_error)
    if not sample and audit.verdict and audit.is_closed:  # store 1 kept only such an audit's counts
        sample, errors = audit.verdict.sample, audit.verdict.errors
    whose, level = answers_of(audit.source), f"{100 * target.level:g}%"
    errors -= pending
    if holds is not None:
        sample -= pending
        sure = f"with {100 * target.confidence_level:g}% confidence"
        if audit.source == POOLED:
            text = (
                f"Accuracy of the whole batch certified: {sure}, at least {level} of all its "
                f"{batch_rows:,} rows are right once people have coded the open ones, if people's rows "
                f"count as right. That promises no precision for the machine's {rows:,} answers. People "
                f"coded a random {sample:,} more of those"
            )
        else:
            text = (
                f"Certified: {sure}, people would give the same label to at least {level} of {whose}, in "
                f"{counted(rows, 'row')}. They coded a random {sample:,} more"
            )
        state, text = CERTIFIED, f"{text}, and differed on {errors:,}"
        text += f", besides {upheld:,} that a second person ruled for the machine." if upheld else "."
        if pending:
            text += f" Drawn but not coded, and counted as wrong: {counted(pending, 'row')}."
        if withdrawn:
            text += (
                f" It is withdrawn for the {withdrawn:,} least sure, which the evidence no longer bears out."
            )
    else:
        counts = f"people differ on {errors:,} of the {sample - pending:,} drawn rows that they have coded"
        if granted and not (audit.is_closed and audit.verdicts[-1].step is not None):
            state, text = WITHDRAWN, f"The certificate of {whose} is withdrawn: {counts}"
            if (others := evidence.found(granted[-1]) - errors) > 0:
                text += f", and have corrected {others:,} more"
            if pending:
                text += f", and {pending:,} are not coded"
            text += f". That does not show {level} {target.measure}."
        elif audit.verdict and audit.verdict.step is None:
            state, text = FAILED, f"An audit of {whose} could not show {level} {target.measure}: {counts}."
        elif audit.is_closed:
            state, text = REPLACED, f"An audit of {whose} was set aside: {counts}."
        else:
            state = PROVISIONAL
            text = (
                f"{whose.capitalize()} are provisional until people have coded an audit of "
                f"{counted(sample, 'row')}."
            )
    figures = rows, withdrawn, sample, errors, upheld, target.measure, target.level, target.confidence_level
    return AuditStatus(audit.source, state, text, *figures, audit.look + 1, audit.round.model)


def _certificate(
    parts: list[AuditStatus],
    rounds: list[Round],
    marks: Counter[str],
    unaudited: Counter[str],
    open_rows: int,
    due: int,
) -> BatchCertificate:
    """Sum a batch's audits up. Each source's latest is told, and any earlier one that still holds."""
    if not (open_rows or any(count for mark, count in marks.items() if mark)):
        return BatchCertificate(DECIDED, "People have decided every text.")
    latest = {each.source: each for each in parts if each.state != REPLACED}
    told = [
        x for x in parts if x.state in (CERTIFIED, PROVISIONAL) or x.withdrawn or latest.get(x.source) is x
    ]
    certified, states = [each for each in told if each.state == CERTIFIED], {each.state for each in told}
    sentences = [each.text for each in told]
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
    if due:
        sentences.append(
            "It waits for a run."
            if not sentences
            else f"{counted(due, 'row')} will be answered by the next run."
        )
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
        sentences.insert(0, "No certificate." if told else f"No certificate: {_cause(rounds)}.")
    counted_in = certified if state == CERTIFIED else [each for each in told if each.state == state]
    sums = sum(each.sample for each in counted_in), sum(each.errors for each in counted_in)
    return BatchCertificate(
        state, " ".join(sentences), vouched, *sums, certified[-1].measure if certified else ""
    )


def _cause(rounds: list[Round]) -> str:
    if not rounds:
        return "its categories were split, or its labels disputed, after people had decided it"
    if rounds[-1].drift:
        return "it has too few sure answers for an audit, and has drifted too far for the model's own promise"
    target = rounds[-1].target
    return (
        f"the model is too unsure of it for {100 * target.level:g}% {target.measure}, or it is too small "
        "to repay an audit"
    )


def batch_shares(db: Database, batch: ProjectBatch, level: int | None = None) -> list[Share]:
    """Give each category's share of a batch; at a `level`, of the categories so far from the top."""
    revisions, groups, is_complete = catalogue.revisions(db), [], True
    taxonomy = revisions.taxonomy()

    @cache
    def at_level(labels: LabelSet | None) -> frozenset[str]:
        paths = (taxonomy.path(label) if label in taxonomy else [label] for label in listed(labels))
        return frozenset(path[:level][-1] for path in paths)

    for each in summaries.alike(db, batch):
        proposed = None if each.proposed is None else revisions.moved(each.proposed, each.taxonomy or 1)
        audit = None if proposed is None else each.audit
        is_complete = is_complete and (each.labels is not None or audit is not None)
        labels = at_level(proposed if each.labels is None else each.labels)  # an open row has its best guess
        is_drawn = bool(each.is_drawn) and audit is not None
        groups.append(Group(labels, audit, at_level(proposed), each.is_seen, is_drawn, *each[-3:]))
    has_evidence = any(each.is_drawn for each in groups) or all(each.is_seen for each in groups)
    return estimate_shares(
        groups,
        with_intervals=is_complete and has_evidence,
        name=lambda label: taxonomy.name(label) if label in taxonomy else "",
    )
