"""The facts that a project keeps, and the answer that `ledger.py` derives from them for each row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple

from taxolearn._data.schema import Schema
from taxolearn._taxonomy.ids import LabelSet, folded

Choices = tuple[LabelSet, ...]  # after a split, the candidates for each of a row's labels

# Who answers a row.
PERSON, MATCH, RULE, MODEL, OPINION = "person", "match", "rule", "model", "opinion"
SOURCES = (PERSON, MATCH, RULE, MODEL, OPINION)
POOLED = "machine"  # all sources but people, which an audit of accuracy judges as one

# What a project signs for: each source's answers on their own, or the whole batch as delivered.
PRECISION, ACCURACY = "precision", "accuracy"

# What stands behind a machine's answer.
PROVISIONAL, CERTIFIED, WITHDRAWN = "provisional", "certified", "withdrawn"
PROMISED, UNAUDITED = "promised", "unaudited"
BATCH_CERTIFIED = "batch accuracy"  # a certificate of accuracy vouches for no row on its own

# What a round is for, if it comes before the audit, and the basis of a row that it keeps out of the queue.
TRIAL, LESSON = "trial", "lesson"
DEFERRED = "deferred"

# Why a row is in the queue.
AUDIT, ADJUDICATE, REVIEW, RECODE, SUSPECT = "audit", "adjudicate", "review", "recode", "suspect"
REASONS = (AUDIT, ADJUDICATE, REVIEW, RECODE, SUSPECT)

# The kinds of decision.
EXAMPLE, DECISION, RULING, UNDO = "example", "decision", "ruling", "undo"


class Reach(IntEnum):
    """Which decisions a new one replaces, among those that its maker saw."""

    OWN = 0  # their own on the row: it was coded without sight of an answer
    ROW = 1  # anyone's on the row
    BATCH = 2  # anyone's on its text in the batch: a ruling
    TEXT = 3  # anyone's on its text: a correction


class Finding(IntEnum):
    """What people made of a drawn answer."""

    RIGHT = 0
    UPHELD = 1  # a coder differed, and a second person ruled for the machine
    PENDING = 2
    DOUBTED = 3  # a second person may yet rule for the machine
    WRONG = 4

    @property
    def is_error(self) -> bool:
        return self > Finding.UPHELD


@dataclass(frozen=True)
class Target:
    measure: str  # PRECISION or ACCURACY
    level: float
    confidence_level: float


@dataclass(frozen=True)
class ProjectSettings:
    target: Target
    preset: str
    seed: int
    # Random. It tells this project's files from another's, and hides how candidates are shuffled.
    key: str = field(repr=False)
    double_code: float | None = None  # None is the default share
    encoder: str | None = None
    llm: str | None = None
    llm_url: str | None = None
    llm_rows: int | None = None  # the most to send for each batch

    @property
    def recipe(self) -> str:
        """How models are trained."""
        return f"{self.preset} with {self.encoder}" if self.encoder else self.preset

    @property
    def figures(self) -> dict[str, object]:
        """The settings as `Project.set` takes them."""
        target, others = (
            self.target,
            {name: value for name, value in vars(self).items() if name not in ("target", "key", "seed")},
        )
        return {
            target.measure: target.level,
            "confidence_level": target.confidence_level,
            **others,
            "random_state": self.seed,
        }

    def __str__(self) -> str:
        target, double = self.target, "as by default" if self.double_code is None else f"{self.double_code:g}"
        budget = "" if self.llm_rows is None else f", for at most {self.llm_rows:,} rows of a batch"
        adviser = f" Second opinions from {self.llm} at {self.llm_url}{budget}." if self.llm else ""
        return (
            f"{target.measure.capitalize()} {target.level:g} at a confidence level of "
            f"{target.confidence_level:g}; preset {self.recipe}; double coding {double}; seed {self.seed}."
            f"{adviser}"
        )


@dataclass(frozen=True)
class Upload:
    """How one file of a batch was read."""

    digest: str
    columns: list[str]
    kinds: dict[str, str]  # of the columns that a model reads, under the project's names for them
    headings: dict[str, str]  # this file's, for those of them that it has
    id_column: str | None = None
    label_columns: list[str] = field(default_factory=list)
    label_sep: str | None = None
    hidden: list[str] = field(default_factory=list)  # from coders
    weight: str | None = None
    weight_decimal: str = "."
    ending: str = ""
    options: dict[str, str | int] = field(default_factory=dict)  # those that suit later files too
    opinion: str | None = None  # the column of a second opinion
    opinion_confidence: str | None = None


@dataclass(frozen=True)
class ProjectBatch:
    id: int
    name: str
    upload: Upload  # the latest


class Row(NamedTuple):
    """A row as its batch's latest file has it."""

    number: int
    batch: int
    id: str  # the user's
    key: int  # see `match_key`
    cells: list[object]
    inputs: list[object]  # the values that a model reads


class Decision(NamedTuple):
    """A person's act. An example is one that came in a file of rows."""

    id: int
    row: int
    batch: int
    key: int  # of the text that its maker saw
    kind: str
    reach: int
    labels: LabelSet  # in its own taxonomy
    who: str  # for an example, its batch
    taxonomy: int
    seen: int  # the last decision on the text when its maker was given the row
    undoes: int | None = None
    is_doubled: bool = False  # drawn for a second coder
    note: str = ""
    made_at: str = ""
    shown: LabelSet = ()  # the candidates, in their order
    model: int | None = None  # which had suggested them
    seconds: float | None = None  # that its maker took, where the project could tell


@dataclass(frozen=True)
class Round:
    """One fixing of the machine's answers, for some of a batch's rows."""

    id: int
    batch: int
    is_whole: bool  # it replaces all earlier answers that no audit holds
    target: Target
    taxonomy: int
    model: int | None
    rule_set: int
    promise: str = ""  # the model's, in words, if answers rest on it
    drift: tuple[str, ...] = ()
    purpose: str = ""  # TRIAL or LESSON, if it draws no audit yet
    asked: int = 0  # the texts that it queues for that purpose
    forecast: tuple[int, ...] = ()  # the texts likely left to people under PRECISION, and under ACCURACY


class Advice(NamedTuple):
    """A second opinion on a row, beside what the model said of it."""

    adviser: str
    label: str
    stated: float | None  # the adviser's confidence
    model_labels: LabelSet | None
    model_confidence: float
    support: float  # the model's probability for the adviser's label

    @property
    def agrees(self) -> bool:
        return self.model_labels == (self.label,)


class Offer(NamedTuple):
    """What the sources so far have said of a row."""

    source: str | None = None
    labels: LabelSet | None = None
    score: float | None = None  # the expected chance that people agree; None if it must not be accepted
    origin: int | None = None
    is_promised: bool = False  # the model's own promise covers it
    is_held: bool = False  # it goes to review, whatever later sources say
    branch: LabelSet | None = None  # the nodes that its answer must lie under
    suggestions: LabelSet = ()
    chances: tuple[float, ...] = ()  # the model's, of its suggestions
    advice: Advice | None = None


class Proposal(NamedTuple):
    """What the machine said of a row in a round. It is fixed before the round's audits are drawn."""

    id: int
    round: int
    key: int
    since: int  # the last decision that it could know of
    taxonomy: int
    source: str | None  # None if no source had an answer
    labels: LabelSet | None
    score: float | None  # the expected chance that people agree
    origin: int | None  # a match's decision, or a rule's place in its set
    basis: (
        str | None
    )  # for accepting it without an audit: PROMISED or UNAUDITED. Before one: PROVISIONAL or DEFERRED
    audit: int | None
    step: int | None  # the first of the audit's thresholds that lets it through
    is_drawn: bool
    is_sampled: bool  # it, or another row with its text, is drawn
    priority: float  # in the queue


@dataclass(frozen=True)
class Verdict:
    """How far a run let an audit's answers through. `certificates.py` checks that this still holds."""

    step: int | None  # the last that passed
    sample: int = 0  # up to that step, or else up to the first that was tested
    errors: int = 0
    asks_rulings: bool = False

    @property
    def terms(self) -> tuple[int | None, bool]:
        """What it does to rows."""
        return self.step, self.asks_rulings


@dataclass(frozen=True)
class Audit:
    id: int
    round: Round
    source: str
    look: int  # how many samples of this source and batch people had seen before
    first_step: int  # testing starts here, and goes on through the later steps
    verdicts: tuple[Verdict, ...] = ()  # oldest first
    is_closed: bool = False  # a later round has answered its rows again

    @property
    def verdict(self) -> Verdict | None:
        return self.verdicts[-1] if self.verdicts else None


class Recoding(NamedTuple):
    """A model's choice among the candidates of a split."""

    taxonomy: int
    choices: Choices
    labels: LabelSet
    confidence: float
    model: int


@dataclass(frozen=True)
class TrainedModel:
    """A model that the project has trained."""

    id: int
    taxonomy: int
    last_decision: int
    rows: int
    several: bool  # whether it gives several labels a row
    preset: str
    model_id: str  # as `predict` would give it for its file


class Answer(NamedTuple):
    """How a row stands."""

    labels: LabelSet | None = None  # in the taxonomy in force
    source: str | None = None
    origin: int | None = None  # a decision, a rule's place in its set, or the model that recoded it
    confidence: float | None = None
    assurance: str = ""  # empty where no machine's answer needs one
    choices: Choices | None = None
    sides: tuple[LabelSet, ...] | None = None  # the labels that a ruling is between
    reason: str | None = None
    priority: float | None = None
    parties: tuple[str, ...] | None = None  # who have had their say, so that it goes to someone else
    is_settled: bool = False  # people have spoken on it, or its codes were split: no round answers it
    is_due: bool = False  # the next run answers it
    proposal: int | None = None
    audit: int | None = None
    step: int | None = None
    relies: bool = False  # on its audit: nobody has seen the answer, and it still stands
    is_error: bool = False  # people gave another label than its audit's
    seen: int = 0  # the last decision on its text


def match_key(inputs: Sequence[object]) -> int | None:
    """Give a number that is the same for rows that differ only in case and spacing; None for an empty row."""
    parts = ["" if value is None else folded(str(value)) for value in inputs]
    return hashed("\n".join(parts)) if any(parts) else None


def hashed(text: str) -> int:
    """Give a signed 64-bit hash, which SQLite can hold."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


def as_table(schema: Schema, inputs: Iterable[Sequence[object]]) -> dict[str, list]:
    """Turn the inputs of some rows into a model's X."""
    rows = list(inputs)
    return {name: [row[at] for row in rows] for at, name in enumerate(schema.kinds)}
