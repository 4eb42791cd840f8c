"""Where a project stands, as figures and in words."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field

from taxolearn._project import preparing
from taxolearn._project.certificates import AuditEvidence, Certificates
from taxolearn._project.facts import (
    ACCURACY,
    ADJUDICATE,
    AUDIT,
    BATCH_CERTIFIED,
    CERTIFIED,
    PERSON,
    PRECISION,
    PROVISIONAL,
    REASONS,
    REVIEW,
    SOURCES,
    SUSPECT,
    UNAUDITED,
    WITHDRAWN,
    ProjectBatch,
)
from taxolearn._project.models import usable_models
from taxolearn._project.shares import batch_shares
from taxolearn._project.statements import (
    DECIDED,
    FAILED,
    AuditStatus,
    BatchCertificate,
    audit_status,
    batch_certificate,
)
from taxolearn._project.store import audits, batches, catalogue, decisions, queue, summaries
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._runtime.errors import counted
from taxolearn._trust.shares import Share

_PRINTED_SHARES = 10


@dataclass(frozen=True)
class BatchStatus:
    """Where one batch stands. Print it.

    Attributes
    ----------
    name : str
        The batch's name.
    rows : int
        How many rows it has.
    sources : dict of int
        The rows that each source has answered.
    open : int
        Rows with no answer.
    provisional : int
        Rows whose answer waits for an audit or a run.
    saved : float
        The share of the rows that have an answer without a person's work.
    queue : dict of int
        The texts for people to code, by their reason.
    model : int or None
        The number of the model that last answered it.
    certificate : BatchCertificate
        What stands behind its answers.
    drift : list of str
        Warnings on how it differs from the rows that the model was tested on.
    shares : list of Share or None
        Each category's share, if they were asked for.
    audits : list of AuditStatus
        Its audits, oldest first.
    certificates : dict of int
        The machine's rows, by what an export's column `certificate` says of them.
    second_codings : int
        Of the texts to review, those that have a label and wait for a second coder.
    is_run_due : bool
        Whether a run has something to do for it.
    queued_rows : dict of int
        The queued rows by their reason, with "second" for those that wait for a second coder.
    stage : str
        "trial" or "lesson" while people code rows that come before the audit; otherwise empty.
    forecast : dict of int
        The texts that are likely to be left to people, under "precision" and under "accuracy".
    """

    name: str
    rows: int
    sources: dict[str, int]
    open: int
    provisional: int
    saved: float
    queue: dict[str, int]
    model: int | None
    certificate: BatchCertificate
    drift: list[str]
    shares: list[Share] | None
    audits: list[AuditStatus]
    certificates: dict[str, int]
    second_codings: int
    is_run_due: bool
    queued_rows: dict[str, int]
    stage: str = ""
    forecast: dict[str, int] = field(default_factory=dict)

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
    """Where a project stands. Print it, or use its `figures`.

    Attributes
    ----------
    precision, accuracy : float or None
        The project's target. One of the two is None.
    confidence_level : float
        How sure an audit must make it that the target is met.
    preset : str
        How the models are trained.
    double_code : float or None
        The share of the coded rows that go to a second coder; None for the default.
    taxonomy : int
        The version of the taxonomy in force.
    model : int or None
        The number of the model in use.
    model_id : str or None
        That model's id.
    models : list of int
        The numbers of all models that can be used.
    rules, decisions : int
        How many of each the project has.
    queue : dict of int
        The texts for people to code, by their reason.
    batches : list of BatchStatus
        Each batch's status.
    done : tuple of str
        What the call that returned this has done, in sentences.
    """

    precision: float | None
    accuracy: float | None
    confidence_level: float
    preset: str
    double_code: float | None
    taxonomy: int
    model: int | None
    model_id: str | None
    models: list[int]
    rules: int
    decisions: int
    queue: dict[str, int]
    batches: list[BatchStatus]
    done: tuple[str, ...] = ()

    @property
    def figures(self) -> dict[str, object]:
        """All the fields and `next`, as plain dicts and lists for JSON."""
        return asdict(self) | {"done": list(self.done), "next": self.next}

    @property
    def next(self) -> str:
        """What is left to do, in words."""
        steps = []
        left = [f"{count:,} {reason}" for reason, count in self.queue.items() if count and reason != SUSPECT]
        if left:
            steps.append(f"Left for people: {', '.join(left)}.")
        if seconds := sum(each.second_codings for each in self.batches):
            steps.append(f"Of those to review, {seconds:,} wait for a second coder.")
        if self.queue[ADJUDICATE]:
            steps.append("Rows to adjudicate are for someone who has not coded them.")
        if any(each.is_run_due for each in self.batches):
            steps.append("A run is due.")
        elif any(each.stage for each in self.batches):
            steps.append("Then run again.")
        if not steps:
            steps.append("No row is left for people." if self.batches else "Add a file of rows.")
        if suspects := self.queue[SUSPECT]:
            steps.append(f"Worth a look, if there is time: {suspects:,} suspect.")
        return " ".join(steps)

    def __str__(self) -> str:
        done = [*self.done, ""] if self.done else []
        return "\n".join([*done, *map(str, self.batches), self.next])


def status(store: Store, name: str | None = None, *, shares: bool = True) -> Status:
    """Gather the status of the project, with that of one batch or of all."""
    with store.reading() as db:
        settings, chosen = catalogue.settings(db), batches.chosen_batches(db, name)
        target, training = settings.target, catalogue.model_in_use(db)
        return Status(
            precision=target.level if target.measure == PRECISION else None,
            accuracy=target.level if target.measure == ACCURACY else None,
            confidence_level=target.confidence_level,
            preset=settings.preset,
            double_code=settings.double_code,
            taxonomy=catalogue.revisions(db).version,
            model=training.id if training else None,
            model_id=training.model_id if training else None,
            models=usable_models(store, db),
            rules=len(catalogue.rules(db)),
            decisions=decisions.count(db),
            queue=_by_reason(queue.counts(db, [each.id for each in chosen])),
            batches=[batch_status(db, batch, with_shares=shares) for batch in chosen],
        )


def _by_reason(counts: Counter[str]) -> dict[str, int]:
    """Return the queue's counts for every reason. Second codings count as "review"."""
    by_reason = {reason: counts[reason] for reason in REASONS}
    by_reason[REVIEW] += counts["second"]
    return by_reason


def batch_status(db: Database, batch: ProjectBatch, *, with_shares: bool = False) -> BatchStatus:
    """Gather one batch's counts, audits, certificate and queue."""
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
        audit_status(
            each, certificates.holding[number], of_audit[number, CERTIFIED], of_audit[number, WITHDRAWN], rows
        )
        for number, each in certificates.evidence.items()
    ]
    certificate = batch_certificate(parts, rounds, marks, unaudited, sources[None], due)
    stage = None if certificate.state == DECIDED else preparing.pending(db, batch.id)
    if stage:
        earlier = [each.text for each in parts if each.state == CERTIFIED]
        certificate = BatchCertificate(PROVISIONAL, " ".join([*earlier, preparing.in_words(stage)]))
    is_verdict_due = any(_is_verdict_due(db, each) for each in certificates.evidence.values())
    is_stage_done = stage is not None and preparing.is_done(db, stage)
    return BatchStatus(
        name=batch.name,
        rows=rows,
        sources={source: sources[source] for source in SOURCES},
        open=sources[None],
        provisional=marks[PROVISIONAL],
        saved=1 - (sources[PERSON] + sources[None]) / rows if rows else 0,
        queue=_by_reason(queued),
        model=rounds[-1].model if rounds else None,
        certificate=certificate,
        drift=list(rounds[-1].drift) if rounds else [],
        shares=batch_shares(db, batch) if with_shares else None,
        audits=parts,
        certificates={mark: count for mark, count in marks.items() if mark},
        second_codings=queued["second"],
        is_run_due=certificate.state != DECIDED and (due > 0 or is_verdict_due or is_stage_done),
        queued_rows=queue.row_counts(db, batch.id),
        stage=stage.purpose if stage else "",
        forecast=dict(zip((PRECISION, ACCURACY), rounds[-1].forecast if rounds else (), strict=False)),
    )


def _is_verdict_due(db: Database, evidence: AuditEvidence) -> bool:
    """Tell whether an audit's sample is coded, and a run would give it a first or another verdict."""
    audit = evidence.audit
    if audit.is_closed or audits.queued(db, audit, AUDIT, most=1):
        return False
    return audit.verdict is None or audit.verdict.step != evidence.passed()
