"""Learning from people's decisions, and choosing the model to use. No machine's answer is learned from."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import bdtr

from taxolearn._data.keys import batch_keys, mixed
from taxolearn._data.ledger import Ledger
from taxolearn._data.schema import TEXT, Schema
from taxolearn._model.file import model_id, read_model, write_model
from taxolearn._model.model import Model
from taxolearn._project.facts import Offer, ProjectSettings, Row, TrainedModel, as_table
from taxolearn._project.sources.model import ModelSource
from taxolearn._project.store import batches, catalogue, decisions, queue
from taxolearn._project.store.database import Database
from taxolearn._project.store.decisions import Lesson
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
_ODD_SETS = 0.02  # so few rows with several labels are left out, and the model gives one label a row
_KEPT = 5  # model files, besides the one in use
_SURE_OF_ANOTHER = 0.9  # a decision is suspect if a model is so sure of another label
_SUSPECTS = 0.01, 20, 100  # how many to ask about: a share of the decided rows, the least and the most


@dataclass(frozen=True, eq=False)
class Lessons:
    """The rows that people have decided, at one moment."""

    rows: list[Lesson]
    several: bool  # whether rows often have several labels
    settings: ProjectSettings
    schema: Schema
    taxonomy: Taxonomy
    version: int  # of the taxonomy
    last_decision: int

    @classmethod
    def read(cls, db: Database) -> Lessons:
        rows, revisions, schema = decisions.lessons(db), catalogue.revisions(db), batches.schema(db)
        assert schema
        single = [row for row in rows if len(row.labels) <= 1]
        several = len(rows) - len(single) > _ODD_SETS * len(rows)
        known = catalogue.settings(db), schema, revisions.taxonomy(), revisions.version, decisions.last(db)
        return cls(rows if several else single, several, *known)

    def X(self, chosen: np.ndarray) -> dict[str, list]:
        return as_table(self.schema, (row.inputs for row in compress(self.rows, chosen)))

    def y(self, chosen: np.ndarray) -> list:
        lists = [list(row.labels or [CANNOT_BE_CODED]) for row in compress(self.rows, chosen)]
        return lists if self.several else [labels[0] for labels in lists]

    def estimator(self, threads: int) -> TextClassifier:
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
    in_use = catalogue.training_in_use(db)
    if in_use is None or not store.model_path(in_use.id).exists():
        return batches.schema(db) is not None
    last = catalogue.trainings(db)[-1]
    if last.preset != catalogue.settings(db).recipe:
        return True
    if decisions.count(db, last.last_decision, corrections=True):
        return True
    return decisions.count(db, last.last_decision) > (0 if batch_waits else _WORTH_LEARNING * last.rows)


def learn(store: Store, lessons: Lessons, threads: int) -> str | None:
    """Train a model, and use it unless it is clearly worse than the one in use. Say what happened."""
    taxonomy = lessons.taxonomy
    if not (lessons.rows or (lessons.schema.named(TEXT) and any(map(taxonomy.name, taxonomy.leaves)))):
        return None
    with store.reading() as db:
        number, former = catalogue.next_model(db), catalogue.training_in_use(db)
    rival, learned_until = None, lessons.last_decision
    if former and store.model_path(former.id).exists():
        rival, learned_until = read_model(store.model_path(former.id)), former.last_decision
    test = _test_rows(lessons, rival, learned_until)
    model = lessons.estimator(threads).fit(lessons.X(~test), lessons.y(~test))._fitted()
    tested = list(compress(lessons.rows, test))
    right, rival_right = _tried(model, tested, threads), _tried(rival, tested, threads)
    is_older = np.array([row.decision <= learned_until for row in tested], bool)
    has_forgotten = _is_clearly_worse(right[is_older], rival_right[is_older])
    is_used = not (has_forgotten or _is_clearly_worse(right, rival_right))
    rows, correct, rival_correct = int((~test).sum()), int(right.sum()), int(rival_right.sum())
    store.model_path(number).parent.mkdir(exist_ok=True)  # a copy may have lost an empty folder
    write_model(model, store.model_path(number))
    with store.writing() as db:
        facts = lessons.version, lessons.last_decision, rows, lessons.several, lessons.settings.recipe
        contest = {"tested": len(tested) if rival else 0, "correct": correct, "rival_correct": rival_correct}
        catalogue.add_training(db, TrainedModel(number, *facts, model_id(model)), **contest)
        if is_used:
            catalogue.use_model(db, number)
    _prune(store, number, former.id if former else number)
    news = f"Trained model {number} on {f'{rows:,} decided rows' if rows else 'the names of the categories'}."
    if former and rival and tested:
        news += (
            f" Of {len(tested):,} that neither trained on, it gets {correct:,} right, "
            f"and model {former.id} gets {rival_correct:,}."
        )
    if has_forgotten:
        news += " It is clearly worse on the older ones, so check the latest decisions."
    return news if is_used else f"{news} It is not used, unless you run with --model {number}."


def _tried(model: Model | None, lessons: list[Lesson], threads: int) -> np.ndarray:
    """Give a mask of the rows that a model gets right."""
    if model is None or not lessons:
        return np.zeros(len(lessons), bool)
    rows = [Row(each.row, 0, "", each.row, [], each.inputs) for each in lessons]
    offers = ModelSource(model, threads).offer(rows, [Offer()] * len(rows))
    return np.array([offer.labels == each.labels for offer, each in zip(offers, lessons, strict=True)])


def _is_clearly_worse(right: np.ndarray, rival_right: np.ndarray) -> bool:
    """Tell by a sign test whether the first of two models gets fewer rows right."""
    return bool(bdtr((right & ~rival_right).sum(), int((right != rival_right).sum()), 0.5) < 0.01)


def _test_rows(lessons: Lessons, rival: Model | None, learned_until: int) -> np.ndarray:
    """Choose some texts that every model leaves out, and some of those decided since the rival was trained.

    The former catch a flood of bad decisions, which the latter would agree with. A correction is always
    learned, or near copies of its text would keep the error.
    """
    test = np.zeros(len(lessons.rows), bool)
    if not lessons.rows:
        return test
    keys = batch_keys(lessons.schema, lessons.schema.read(lessons.X(~test)))
    places = mixed(keys, np.ones_like(keys)).view(np.uint64) / 2**64
    fresh = np.array([row.decision > learned_until for row in lessons.rows])
    for among, (share, most) in ((np.ones_like(test), _STANDING_TEST), (fresh, _FRESH_TEST)):
        test |= among & (places < min(share, most / max(among.sum(), 1)))
    if rival and isinstance(rival.ledger, Ledger):
        test &= ~np.isin(keys, rival.ledger.keys)
    spelled = ["\n".join(row.labels) for row in lessons.rows]
    _, labels, sizes = np.unique(np.array(spelled, object), return_inverse=True, return_counts=True)
    left = sizes - np.bincount(labels, test)
    is_correction = np.array([row.is_correction for row in lessons.rows], bool)
    return test & ~np.isin(keys, keys[(sizes[labels] < _RARE) | (left[labels] == 0) | is_correction])


def _prune(store: Store, newest: int, former: int) -> None:
    kept = {store.model_path(number) for number in (former, *range(newest - _KEPT + 1, newest + 1))}
    for pattern in ("[0-9]*.model", ".*.part"):
        for path in set(store.model_path(newest).parent.glob(pattern)) - kept:
            path.unlink()


def usable_models(store: Store, db: Database) -> list[int]:
    return [each.id for each in catalogue.trainings(db) if store.model_path(each.id).exists()]


def use_model(store: Store, number: int) -> None:
    with store.writing() as db:
        if number not in (usable := usable_models(store, db)):
            raise InputError(
                f"Model {number} cannot be used. The project has {listing(usable, 8) or 'none'}."
            )
        catalogue.use_model(db, number)


def refresh_suspects(store: Store, lessons: Lessons, threads: int) -> None:
    """Find the decided rows that deserve a second look."""
    everything, (share, least, most) = np.ones(len(lessons.rows), bool), _SUSPECTS
    count = int(np.clip(share * len(lessons.rows), least, most))
    estimator = lessons.estimator(threads).set_params(preset="fast", encoder=None, use_names=False)
    found = estimator.suspects(lessons.X(everything), lessons.y(everything), n=count) if lessons.rows else []
    with store.writing() as db:
        sure = (each for each in found if each.confidence >= _SURE_OF_ANOTHER)
        queue.replace_suspects(db, ((lessons.rows[x.row].decision, str(x.suggested), x.why) for x in sure))
