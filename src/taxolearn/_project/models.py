"""Learning from people's decisions, and choosing the model to use. No machine's answer is learned from."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
import scipy  # which loads its slow parts only once they are used

from taxolearn._arrays.sets import is_among
from taxolearn._data.keys import batch_keys, combine_hashes
from taxolearn._data.ledger import Ledger
from taxolearn._data.schema import TEXT, Schema
from taxolearn._model.file import model_id, read_model, write_model
from taxolearn._model.model import Model
from taxolearn._project.facts import Offer, ProjectSettings, Row, TrainedModel, as_table
from taxolearn._project.sources.model import ModelSource
from taxolearn._project.store import batches, catalogue, decisions, queue
from taxolearn._project.store.database import Database
from taxolearn._project.store.decisions import TrainingRow
from taxolearn._project.store.folder import Store
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import CANNOT_BE_CODED
from taxolearn._taxonomy.taxonomy import Taxonomy, with_roots

if TYPE_CHECKING:
    from taxolearn._estimators.text import TextClassifier

# The share of the texts, and the most, that a model is tested on and not trained on.
_STANDING_TEST, _FRESH_TEST = (0.05, 500), (0.2, 200)
_RARE = 5  # a label with fewer rows gives none up for the test
_WORTH_LEARNING = 0.02  # new decisions, as a share of those learned
_RARE_SETS = 0.02  # so few rows with several labels are left out, and the model gives one label a row
_KEPT = 5  # model files, besides the one in use
_SURE_OF_ANOTHER = 0.9  # a decision is suspect if a model is so sure of another label
_SUSPECTS = 0.01, 20, 100  # how many to ask about: a share of the decided rows, the least and the most


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that people have decided at one moment, with all else that training a model needs."""

    rows: list[TrainingRow]
    several: bool  # whether rows often have several labels
    settings: ProjectSettings
    schema: Schema
    taxonomy: Taxonomy
    version: int  # of the taxonomy
    last_decision: int

    @classmethod
    def read(cls, db: Database) -> TrainingSet:
        """Read the decided rows. Those with several labels are left out, if they are rare."""
        rows, revisions, schema = decisions.training_rows(db), catalogue.revisions(db), batches.schema(db)
        assert schema
        single = [row for row in rows if len(row.labels) <= 1]
        several = len(rows) - len(single) > _RARE_SETS * len(rows)
        known = catalogue.settings(db), schema, revisions.taxonomy(), revisions.version, decisions.last(db)
        return cls(rows if several else single, several, *known)

    def X(self, chosen: np.ndarray) -> dict[str, list[object]]:
        """Return the inputs of the rows that a mask chooses, as a dict of columns."""
        return as_table(self.schema, (row.inputs for row in compress(self.rows, chosen)))

    def y(self, chosen: np.ndarray) -> list[str] | list[list[str]]:
        """Return the labels of the rows that a mask chooses: one each, or a list if `several`."""
        lists = [list(row.labels or [CANNOT_BE_CODED]) for row in compress(self.rows, chosen)]
        return lists if self.several else [labels[0] for labels in lists]

    def estimator(self, threads: int) -> TextClassifier:
        """Build an unfitted classifier with the project's taxonomy and settings."""
        # Only training needs scikit-learn, which would double the memory of every other command.
        from taxolearn._estimators.text import TextClassifier

        refusals = [] if all(row.labels for row in self.rows) else [CANNOT_BE_CODED]
        return TextClassifier(
            with_roots(self.taxonomy, refusals),
            preset=self.settings.preset,
            encoder=self.settings.encoder,
            text_columns=self.schema.named(TEXT),
            n_jobs=threads,
            random_state=self.settings.seed,
        )


def is_training_due(store: Store, db: Database, *, batch_waits: bool) -> bool:
    """Tell whether a run should train a new model.

    It should if there is none, or after a change of recipe, a correction or enough new decisions. If a batch
    waits for answers, one new decision is enough.
    """
    in_use = catalogue.model_in_use(db)
    if in_use is None or not store.model_path(in_use.id).exists():
        return batches.schema(db) is not None
    last = catalogue.trained_models(db)[-1]
    if last.preset != catalogue.settings(db).recipe:
        return True
    if decisions.count(db, last.last_decision, corrections=True):
        return True
    new = decisions.count(db, last.last_decision)
    if batch_waits:
        return new > 0
    return new > _WORTH_LEARNING * last.rows


def learn(store: Store, training_set: TrainingSet, threads: int) -> str | None:
    """Train a model, and use it unless it is clearly worse than the one in use.

    Return what happened in words, or None if there is nothing to learn from.
    """
    taxonomy = training_set.taxonomy
    can_learn_from_names = training_set.schema.named(TEXT) and any(map(taxonomy.name, taxonomy.leaves))
    if not (training_set.rows or can_learn_from_names):
        return None
    with store.reading() as db:
        number, former = catalogue.next_model(db), catalogue.model_in_use(db)
    current, learned_until = None, training_set.last_decision
    if former and store.model_path(former.id).exists():
        current, learned_until = read_model(store.model_path(former.id)), former.last_decision
    test = _test_rows(training_set, current, learned_until)
    model = training_set.estimator(threads).fit(training_set.X(~test), training_set.y(~test))._fitted()
    tested = list(compress(training_set.rows, test))
    right, current_right = _right_answers(model, tested, threads), _right_answers(current, tested, threads)
    is_older = np.array([row.decision <= learned_until for row in tested], bool)
    has_forgotten = _is_clearly_worse(right[is_older], current_right[is_older])
    is_used = not (has_forgotten or _is_clearly_worse(right, current_right))
    rows, correct, rival_correct = int((~test).sum()), int(right.sum()), int(current_right.sum())
    store.model_path(number).parent.mkdir(exist_ok=True)  # a copy may have lost an empty folder
    write_model(model, store.model_path(number))
    with store.writing() as db:
        facts = (
            training_set.version,
            training_set.last_decision,
            rows,
            training_set.several,
            training_set.settings.recipe,
        )
        contest = {
            "tested": len(tested) if current else 0,
            "correct": correct,
            "rival_correct": rival_correct,
        }
        catalogue.add_model(db, TrainedModel(number, *facts, model_id(model)), **contest)
        if is_used:
            catalogue.use_model(db, number)
    _prune(store, number, former.id if former else number)
    material = f"{rows:,} decided rows" if rows else "the names of the categories"
    news = f"Trained model {number} on {material}."
    if former and current and tested:
        news += (
            f" Of {len(tested):,} that neither trained on, it gets {correct:,} right, "
            f"and model {former.id} gets {rival_correct:,}."
        )
    if has_forgotten:
        news += " It is clearly worse on the older ones, so check the latest decisions."
    return news if is_used else f"{news} It is not used, unless you run with --model {number}."


def _right_answers(model: Model | None, tested: list[TrainingRow], threads: int) -> np.ndarray:
    """Return a mask of the rows that a model gets right."""
    if model is None or not tested:
        return np.zeros(len(tested), bool)
    rows = [Row(each.row, 0, "", each.row, [], each.inputs) for each in tested]
    offers = ModelSource(model, threads).offer(rows, [Offer()] * len(rows))
    return np.array([offer.labels == each.labels for offer, each in zip(offers, tested, strict=True)])


def _is_clearly_worse(right: np.ndarray, current_right: np.ndarray) -> bool:
    """Tell by a sign test whether the first of two models gets fewer rows right."""
    return bool(
        scipy.special.bdtr((right & ~current_right).sum(), int((right != current_right).sum()), 0.5) < 0.01
    )


def _test_rows(training_set: TrainingSet, current: Model | None, learned_until: int) -> np.ndarray:
    """Return a mask of the rows to hold out of training, on which the new model meets the `current` one.

    They are some texts that every model leaves out, and some of those decided since the current one was
    trained. The former catch a flood of bad decisions, which the latter would agree with. A correction is
    always learned, or near copies of its text would keep the error.
    """
    test = np.zeros(len(training_set.rows), bool)
    if not training_set.rows:
        return test
    keys = batch_keys(training_set.schema, training_set.schema.read(training_set.X(~test)))
    places = combine_hashes(keys, np.ones_like(keys)).view(np.uint64) / 2**64
    fresh = np.array([row.decision > learned_until for row in training_set.rows])
    for among, (share, most) in ((np.ones_like(test), _STANDING_TEST), (fresh, _FRESH_TEST)):
        test |= among & (places < min(share, most / max(among.sum(), 1)))
    if current and isinstance(current.ledger, Ledger):
        test &= ~is_among(keys, current.ledger.keys)
    spelled = ["\n".join(row.labels) for row in training_set.rows]
    _, labels, sizes = np.unique(np.array(spelled, object), return_inverse=True, return_counts=True)
    left = sizes - np.bincount(labels, test)
    is_correction = np.array([row.is_correction for row in training_set.rows], bool)
    must_be_learned = (sizes[labels] < _RARE) | (left[labels] == 0) | is_correction
    return test & ~is_among(keys, keys[must_be_learned])


def _prune(store: Store, newest: int, former: int) -> None:
    """Delete all model files but the latest few and the one that was in use, and any unfinished ones."""
    kept = {store.model_path(number) for number in (former, *range(newest - _KEPT + 1, newest + 1))}
    for pattern in ("[0-9]*.model", ".*.part"):
        for path in set(store.model_path(newest).parent.glob(pattern)) - kept:
            path.unlink()


def usable_models(store: Store, db: Database) -> list[int]:
    """Return the numbers of the models that know the taxonomy in force, and whose file is still there."""
    return [each.id for each in catalogue.trained_models(db) if store.model_path(each.id).exists()]


def use_model(store: Store, number: int) -> None:
    """Make an earlier model the one in use, or raise an `InputError` if it cannot be used."""
    with store.writing() as db:
        if number not in (usable := usable_models(store, db)):
            raise InputError(
                f"Model {number} cannot be used. The project has {listing(usable, 8) or 'none'}."
            )
        catalogue.use_model(db, number)


def refresh_suspects(store: Store, training_set: TrainingSet, threads: int) -> None:
    """Find the decided rows whose label is probably wrong, and store them in place of the old list."""
    everything, (share, least, most) = np.ones(len(training_set.rows), bool), _SUSPECTS
    count = int(np.clip(share * len(training_set.rows), least, most))
    estimator = training_set.estimator(threads).set_params(preset="fast", encoder=None, use_names=False)
    found = (
        estimator.suspects(training_set.X(everything), training_set.y(everything), n=count)
        if training_set.rows
        else []
    )
    with store.writing() as db:
        sure = (each for each in found if each.confidence >= _SURE_OF_ANOTHER)
        queue.replace_suspects(
            db, ((training_set.rows[x.row].decision, str(x.suggested), x.why) for x in sure)
        )
