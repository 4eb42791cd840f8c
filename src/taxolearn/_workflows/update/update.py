"""Refitting a model at the cost of what changed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from taxolearn._data.corpus import Corpus
from taxolearn._data.keys import batch_keys
from taxolearn._data.ledger import Ledger
from taxolearn._methods.learner import Change, Refits
from taxolearn._model.cascade import Ranker
from taxolearn._model.model import Model
from taxolearn._rerank.precedents import StoredSketches, collect_precedents
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.labels import Label, indicator_of_ids
from taxolearn._taxonomy.taxonomy import categories_without_rows
from taxolearn._trust.label_sets import SetRule
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.train import (
    Training,
    complete_corpus,
    design_for,
    filled_columns,
    known_texts,
    supports_of,
)
from taxolearn._workflows.update.changes import Categories, Changes
from taxolearn._workflows.update.revision import revise

_RETRAIN_SHARE = 0.25  # with more fresh rows than this, little could be kept


def update(
    model: Model,
    plan: Plan,
    latest: Labelled | None,
    earlier: Labelled | None,
    *,
    merges: Mapping[Label, Label],
    later_wins: bool = False,
    threads: int = 1,
) -> tuple[Model, Changes]:
    """Return the model brought up to date with new rows and the plan's taxonomy, and what changed.

    Without `earlier`, `latest` must hold the earlier rows too.
    """
    model.check_source()
    if model.overrides:
        raise InputError("A project published this model. Add the rows there, run it, and publish again.")
    first, latest = (latest, None) if earlier is None else (earlier, latest)
    categories = Categories.of(model, plan.taxonomy, merges, latest.ids if latest else ())
    if plan.none_label in categories.merges:
        raise InputError(
            f"{plan.none_label!r} stands for texts that fit no category, and a merge would have those "
            "accepted. Leave it out of the merges, or train anew."
        )
    plan = plan.with_parameters(taxonomy=categories.taxonomy)
    changes = categories.changes_from(model.labels.taxonomy)
    same_plan = Plan.of(plan.settings) == Plan.of(model.settings)
    if first is None:
        _check_needs_no_rows(model, categories, changes, same_plan)
        corrections = replace(model.corrections, merged=categories.merged, retired=categories.retired)
        revised = replace(model, labels=replace(model.labels, taxonomy=plan.taxonomy))
    else:
        if isinstance(model.ledger, Ledger) and model.ledger.weighted:
            raise InputError(
                "The model was fitted with sample weights, which an update would lose. Fit it again instead."
            )
        revision = revise(model, first, latest, categories, later_wins)
        corpus = complete_corpus(plan, _corpus(model, revision.rows, categories))
        refitted = _refit_changed_parts(model, plan, corpus, threads) if same_plan else None
        revised, share = refitted or (Training.of(plan, corpus, threads).model(), 1.0)
        if model.known and (refitted or revised.known is None) and (known := known_texts(corpus)):
            revised = replace(revised, known=replace(known, weights=model.known.weights))
        corrections, changes = revision.corrections, replace(changes, refitted=share, **revision.counts)
        if plan.taxonomy is None:
            changes = replace(
                changes, added=tuple(x for x in corpus.labels.ids if x not in model.labels.numbers)
            )

    outdated = False
    if model.certificate and revised.certificate in (None, model.certificate):
        outdated = bool(changes.refitted or changes.added or changes.moved or changes.retired)
        certificate = model.certificate.outdated() if outdated else model.certificate
        if changes.added or changes.moved or changes.retired or changes.merged:  # the branches are others now
            certificate = replace(certificate, profile=replace(certificate.profile, labels={}))
        revised = replace(revised, calibration=model.calibration, certificate=certificate)
    if not plan.keep_texts:
        corrections = replace(corrections, added=None)
    revised = replace(revised, settings=plan.settings, corrections=corrections, track_record=None)
    return revised, replace(changes, calibrated=bool(revised.certificate), outdated=outdated)


def _check_needs_no_rows(model: Model, categories: Categories, changes: Changes, same_plan: bool) -> None:
    """Refuse an update without rows, unless it only renames and moves categories."""
    taxonomy, ids = categories.taxonomy, model.labels.ids
    if (
        taxonomy is None
        or changes.merged
        or not same_plan
        or any(map(categories.is_gone, ids))
        or set(changes.added).intersection(categories_without_rows(taxonomy, ids))
    ):
        raise InputError(
            "Without rows, an update can only rename and move categories. "
            "Give the rows that the model has learned from with --earlier (in Python, earlier=)."
        )


def _corpus(model: Model, rows: Labelled, categories: Categories) -> Corpus:
    """Make a corpus of the revised rows, with the labels as they now are."""
    if model.labels.exclusive and any(len(row) != 1 for row in rows.id_lists):
        raise InputError(
            "The model gives one label a row, but a row has several or none. Correct it, or train anew."
        )
    if not rows.ids:
        raise InputError("No row has a label that the taxonomy still has. Give some, or train anew.")
    gone = {label for label in model.labels.ids if categories.is_gone(label) or label in categories.merged}
    labels = model.labels.revised(rows.ids, categories.taxonomy, gone)
    return Corpus(
        model.schema,
        rows.batch,
        labels,
        indicator_of_ids(rows.id_lists, labels.numbers),
        np.ones(len(rows), np.float32),
        batch_keys(model.schema, rows.batch),
    )


def _refit_changed_parts(
    model: Model, plan: Plan, corpus: Corpus, threads: int
) -> tuple[Model, float] | None:
    """Refit only the classifiers that changed rows touch, and return the model and their share.

    Return None if the model must be trained anew.
    """
    if not isinstance(model.ledger, Ledger):
        return None
    old, new = model.labels, corpus.labels
    fresh, lost = changed = model.ledger.changes_to(corpus, old.ids)
    if changed.is_empty and old.ids == new.ids and _has_same_paths(model, corpus):
        return replace(model, labels=new, ledger=Ledger.of(corpus)), 0.0
    learner = design_for(plan, corpus)[1]
    few = fresh[: corpus.n_own].sum() <= _RETRAIN_SHARE * corpus.n_own
    if not (isinstance(learner, Refits) and few and old.numbers.keys() & new.numbers.keys()):
        return None
    if model.precedents and (embedding := model.features.embedding):  # once, for them and for the scorer
        corpus = replace(corpus, batch=embedding.with_vectors(corpus.batch, threads))
    labels_with_lost_rows = {
        old.ids[number] for number in np.unique(model.ledger.Y[np.flatnonzero(lost)].indices)
    }
    lost_rows, ledger = np.array([label in labels_with_lost_rows for label in new.ids]), model.ledger

    def refit(ranker: Ranker, keep_texts: bool) -> tuple[Ranker, float] | None:
        """Bring one stage up to date. Also return the share of its classifiers that was touched."""
        features, moved = ranker.features.extended(corpus.batch, fresh)
        change = Change(
            Y=corpus.Y,
            weights=corpus.weights,
            encode=lambda rows: features.as_spelled.rows(corpus.batch.take(rows), threads),
            n_features=features.width,
            moved_features=moved,
            earlier_labels=old,
            labels=new,
            fresh=fresh,
            lost_rows=lost_rows,
        )
        if (refitted := learner.refit(ranker.scorer, change, threads)) is None:
            return None
        if precedents := ranker.precedents:
            known = StoredSketches.of(precedents, ledger, moved, features.width)
            precedents = collect_precedents(
                features, corpus, change.encode, threads, keep_texts=keep_texts, known=known
            )
        return Ranker(features, refitted[0], precedents, ranker.second_stage), refitted[1]

    if (own := refit(model.ranker, plan.keep_texts)) is None:
        return None
    ranker, share = own
    exits = list(model.exits)
    for at, early in enumerate(exits):
        if early.ranker:
            if (cheaper := refit(early.ranker, False)) is None:
                return None
            exits[at] = replace(early, ranker=cheaper[0])
    return replace(
        model,
        **vars(ranker),
        exits=tuple(exits),
        labels=new,
        set_rule=replace(SetRule.of(corpus.Y), threshold=model.set_rule.threshold),
        supports=supports_of(corpus.Y),
        ledger=Ledger.of(corpus),
        known=None,
        filled=filled_columns(ranker.features, corpus),
    ), share


def _has_same_paths(model: Model, corpus: Corpus) -> bool:
    """Tell whether each label has the ancestors that it had. A method may have learned from them."""
    old, new = model.labels.hierarchy, corpus.labels.hierarchy
    return old is new or all(old.ancestors(label) == new.ancestors(label) for label in model.labels.ids)
