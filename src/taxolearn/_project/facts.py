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

# No audit could judge so few matches, or answers by rules. They are accepted, and marked as unaudited.
TOO_FEW_TO_AUDIT = 50

# What a round is for, if it comes before the audit, and the basis of a row that it keeps out of the queue.
TRIAL, LESSON = "trial", "lesson"
DEFERRED = "deferred"

# Why a row is in the queue.
AUDIT, ADJUDICATE, REVIEW, RECODE, SUSPECT = "audit", "adjudicate", "review", "recode", "suspect"
REASONS = (AUDIT, ADJUDICATE, REVIEW, RECODE, SUSPECT)

# The kinds of decision.
EXAMPLE, DECISION, RULING, UNDO = "example", "decision", "ruling", "undo"


class Reach(IntEnum):
    """Which earlier decisions a new one replaces, among those that its maker saw."""

    OWN = 0  # their own on the row: it was coded without sight of an answer
    ROW = 1  # anyone's on the row
    BATCH = 2  # anyone's on its text in the batch: a ruling
    TEXT = 3  # anyone's on its text: a correction


class Finding(IntEnum):
    """The outcome of people's check on one answer in an audit's sample."""

    RIGHT = 0
    UPHELD = 1  # a coder differed, and a second person ruled for the machine
    PENDING = 2
    DOUBTED = 3  # a second person may yet rule for the machine
    WRONG = 4

    @property
    def is_error(self) -> bool:
        """Whether it counts against the machine, as a row that nobody has coded yet does too."""
        return self > Finding.UPHELD


@dataclass(frozen=True)
class Target:
    """What a project's certificates promise: a level of precision or accuracy, at a confidence level."""

    measure: str  # PRECISION or ACCURACY
    level: float
    confidence_level: float


@dataclass(frozen=True)
class ProjectSettings:
    """A project's settings. Print it, or use its `figures`.

    Attributes
    ----------
    target : Target
        What the certificates promise: its `measure` ("precision" or "accuracy"), `level` and
        `confidence_level`.
    preset : str
        How the models are trained.
    seed : int
        The seed for training, and for drawing the audits.
    key : str
        A random secret. It tells this project's files from another's, and hides how candidates are shuffled.
    double_code : float or None
        The share of the coded rows that go to a second coder; None for the default.
    encoder : str or None
        The pretrained text encoder.
    llm, llm_url : str or None
        The language model that gives second opinions, and its address.
    llm_rows : int or None
        The most texts of each batch to send to it.
    """

    target: Target
    preset: str
    seed: int
    # Random. It tells this project's files from another's, and hides how candidates are shuffled.
    key: str = field(repr=False)
    double_code: float | None = None
    encoder: str | None = None
    llm: str | None = None
    llm_url: str | None = None
    llm_rows: int | None = None

    @property
    def recipe(self) -> str:
        """The preset and the encoder, in words. A model trained by another recipe is out of date."""
        return f"{self.preset} with {self.encoder}" if self.encoder else self.preset

    @property
    def figures(self) -> dict[str, object]:
        """The settings as a dict, under the names that `Project.set` takes."""
        target = self.target
        others = {name: value for name, value in vars(self).items() if name not in ("target", "key", "seed")}
        return {
            target.measure: target.level,
            "confidence_level": target.confidence_level,
            **others,
            "random_state": self.seed,
        }

    def __str__(self) -> str:
        target, adviser = self.target, ""
        double = "as by default" if self.double_code is None else f"{self.double_code:g}"
        if self.llm:
            budget = "" if self.llm_rows is None else f", for at most {self.llm_rows:,} rows of a batch"
            adviser = f" Second opinions from {self.llm} at {self.llm_url}{budget}."
        return (
            f"{target.measure.capitalize()} {target.level:g} at a confidence level of "
            f"{target.confidence_level:g}; preset {self.recipe}; double coding {double}; seed {self.seed}."
            f"{adviser}"
        )


@dataclass(frozen=True)
class Upload:
    """How one file of a batch was read: its columns, and the role of each."""

    digest: str  # a hash of its cells
    columns: list[str]
    kinds: dict[str, str]  # of the columns that a model reads, under the project's names for them
    headings: dict[str, str]  # this file's, for those of them that it has
    id_column: str | None = None
    label_columns: list[str] = field(default_factory=list)
    label_sep: str | None = None
    hidden: list[str] = field(default_factory=list)  # from coders
    weight: str | None = None
    weight_decimal: str = "."
    ending: str = ""  # of the file's name
    options: dict[str, str | int] = field(default_factory=dict)  # those that suit later files too
    opinion: str | None = None  # the column of a second opinion
    opinion_confidence: str | None = None
    reading_digest: str = ""  # a hash of the inputs and labels that its cells were read as


@dataclass(frozen=True)
class ProjectBatch:
    """A named batch of rows, with the reading of its latest file."""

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
    """One stored act of a person: a label, a ruling or an undo. An example came in a file of rows."""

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
    """One pass in which the machine answered some of a batch's rows. Its answers are then fixed."""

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
        """Whether the adviser gave the same label as the model."""
        return self.model_labels == (self.label,)


class Offer(NamedTuple):
    """The answer, score and suggestions that the sources asked so far have given a row."""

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
    # Why it counts without an audit (PROMISED, UNAUDITED), or how it waits for one (PROVISIONAL, DEFERRED).
    basis: str | None
    audit: int | None
    step: int | None  # the first of the audit's thresholds that lets it through
    is_drawn: bool
    is_sampled: bool  # it, or another row with its text, is drawn
    priority: float  # in the queue


@dataclass(frozen=True)
class Verdict:
    """The result of judging an audit: the last step of its thresholds whose answers are certified.

    `certificates.py` checks that this still holds.
    """

    step: int | None  # the last that passed
    sample: int = 0  # up to that step, or else up to the first that was tested
    errors: int = 0
    asks_rulings: bool = False

    @property
    def terms(self) -> tuple[int | None, bool]:
        """The part of the verdict that changes rows: its step, and whether it asks for rulings."""
        return self.step, self.asks_rulings


@dataclass(frozen=True)
class Audit:
    """A random sample of one source's answers in a round, which people code to certify the rest.

    The answers are sorted into steps, from the surest to the least sure.
    """

    id: int
    round: Round
    source: str
    look: int  # how many samples of this source and batch people had seen before
    first_step: int  # testing starts here, and goes on through the later steps
    verdicts: tuple[Verdict, ...] = ()  # oldest first
    is_closed: bool = False  # a later round has answered its rows again

    @property
    def verdict(self) -> Verdict | None:
        """The latest verdict, or None if the audit has not been judged."""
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
    rows: int  # that it was trained on
    several: bool  # whether it gives several labels a row
    preset: str
    model_id: str  # as `predict` would give it for its file


class Answer(NamedTuple):
    """A row's present state: its labels, where they came from, and its place in the queue."""

    labels: LabelSet | None = None  # in the taxonomy in force
    source: str | None = None
    origin: int | None = None  # a decision, a rule's place in its set, or the model that recoded it
    confidence: float | None = None
    assurance: str = ""  # empty where no machine's answer needs one
    choices: Choices | None = None  # the candidates, if its code was split
    sides: tuple[LabelSet, ...] | None = None  # the labels that a ruling is between
    reason: str | None = None  # why it is in the queue
    priority: float | None = None  # in the queue, lowest first
    parties: tuple[str, ...] | None = None  # who have had their say, so that it goes to someone else
    is_settled: bool = False  # people have spoken on it, or its codes were split: no round answers it
    is_due: bool = False  # the next run answers it
    proposal: int | None = None
    audit: int | None = None
    step: int | None = None
    relies: bool = False  # it rests on its audit: nobody has seen the answer, and it still stands
    is_error: bool = False  # people gave another label than its audit's
    seen: int = 0  # the last decision on its text


def match_key(inputs: Sequence[object]) -> int | None:
    """Hash a row's inputs to its text's key, whatever their case and spacing; None for an empty row."""
    return match_keys([[value] for value in inputs])[0]


def match_keys(columns: Sequence[Sequence[object]]) -> list[int | None]:
    """Return each row's `match_key`, from the inputs by column."""
    parts = [["" if value is None else folded(str(value)) for value in column] for column in columns]
    empty = "\n" * (len(columns) - 1)
    return [None if text == empty else hashed(text) for text in map("\n".join, zip(*parts, strict=True))]


def hashed(text: str) -> int:
    """Hash a text to a signed 64-bit number, which SQLite can hold."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)


def as_table(schema: Schema, inputs: Iterable[Sequence[object]]) -> dict[str, list[object]]:
    """Turn the inputs of some rows into the dict of columns that a model reads."""
    rows = list(inputs)
    return {name: [row[at] for row in rows] for at, name in enumerate(schema.kinds)}
