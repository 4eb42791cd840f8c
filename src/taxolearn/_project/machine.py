"""What answers rows in one run: the project's sources, as they stand at its start."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from taxolearn._model.file import read_model
from taxolearn._model.model import Model
from taxolearn._model.rules import Rule
from taxolearn._opinions.language_model import LanguageModel
from taxolearn._opinions.questions import Adviser
from taxolearn._project.facts import Offer, ProjectBatch, ProjectSettings, Row, TrainedModel
from taxolearn._project.revisions import Revisions
from taxolearn._project.sources import AnswerSource
from taxolearn._project.sources.matches import Matches
from taxolearn._project.sources.model import ModelSource
from taxolearn._project.sources.opinion import OpinionSource
from taxolearn._project.sources.rules import Rules, with_records
from taxolearn._project.store import catalogue, opinions
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._trust.certificate import NEVER, Promise


@dataclass(eq=False)
class Machine:
    """The settings, model, rules and adviser with which one run answers rows."""

    settings: ProjectSettings
    revisions: Revisions
    training: TrainedModel | None
    model: Model | None
    rule_set: int
    rules: list[Rule]  # without their records; see `scored_rules`
    threads: int
    adviser: Adviser | None = None
    _scored_rules: list[Rule] | None = field(default=None, init=False)

    @classmethod
    def load(cls, store: Store, db: Database, threads: int, adviser: Adviser | None = None) -> Machine:
        """Read the project's model and rules as they are now.

        An `adviser` stands in for the project's language model.
        """
        training, settings = catalogue.model_in_use(db), catalogue.settings(db)
        if adviser is None and settings.llm and settings.llm_url:
            adviser = LanguageModel(settings.llm, settings.llm_url)
        return cls(
            settings,
            catalogue.revisions(db),
            training,
            None if training is None else read_model(store.model_path(training.id)),
            catalogue.rule_set(db),
            catalogue.rules(db),
            threads,
            adviser,
        )

    @property
    def model_number(self) -> int | None:
        """The number of the model in use, or None."""
        return None if self.training is None else self.training.id

    @property
    def promise(self) -> Promise | None:
        """The model's own promise of precision at the project's level; None if it cannot make one."""
        if not (self.model and self.model.certificate):
            return None
        promise = self.model.promise(self.settings.target.level, self.settings.target.confidence_level)
        return None if promise.accept_threshold == NEVER else promise

    def scored_rules(self, db: Database) -> list[Rule]:
        """Return the rules with their records. That reads every decided row, so it is cached."""
        if self._scored_rules is None:
            self._scored_rules = with_records(db, self.rules)
        return self._scored_rules

    def sources(self, db: Database, batch: ProjectBatch) -> list[AnswerSource]:
        """List all the sources that may answer a batch's rows, the first choice first."""
        sources = self.own_sources(db, batch)
        if opinion := self.opinion_source(db, batch):
            sources.append(opinion)
        return sources

    def opinion_source(self, db: Database, batch: ProjectBatch) -> OpinionSource | None:
        """Return the source of a batch's second opinions: its column, else an adviser's replies, else None.

        Replies that were kept still count once their adviser is gone.
        """
        if batch.upload.opinion:
            return OpinionSource(db, batch, f"the column {batch.upload.opinion!r}")
        name = self.adviser.name if self.adviser else opinions.last_adviser(db, batch.id)
        return None if name is None else OpinionSource(db, batch, name)

    def own_sources(self, db: Database, batch: ProjectBatch) -> list[AnswerSource]:
        """List the sources that come before a second opinion, in order. A new source is added here."""
        sources: list[AnswerSource] = [Matches(db), Rules(self.scored_rules(db), batch)]
        if self.model:
            sources.append(ModelSource(self.model, self.threads, self.promise))
        return sources


def ask(sources: Sequence[AnswerSource], rows: Sequence[Row]) -> list[Offer]:
    """Pass some rows through each source in turn, and return the final offer for each row."""
    offers = [Offer()] * len(rows)
    for source in sources:
        offers = source.offer(rows, offers)
    return offers
