"""Evaluating a plan on the rows that it would learn from."""

from dataclasses import replace

import numpy as np

from taxolearn._data.columns import collect_lazy
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import grouped_folds
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.parameters import check_whole, seed_of
from taxolearn._runtime.progress import progress
from taxolearn._taxonomy.labels import id_lists_of, indicator_of_ids
from taxolearn._workflows.evaluate.trial import ModelAnswers, Trial
from taxolearn._workflows.labelled import Labelled, unpack_examples
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.train import train


def cross_validate(plan: Plan, X: object, y: object, by: object, folds: int, threads: int) -> Trial:
    """Answer each row by a model that was trained and calibrated as if the row's fold did not exist."""
    check_whole("folds", folds, 2, 100)
    X = collect_lazy(X)
    plan, corpus = plan.read(X, y)
    if (distinct := len(np.unique(corpus.keys))) < 2 * folds:
        raise InputError(f"{folds} folds need {2 * folds} distinct rows or more, but there are {distinct}.")
    id_lists = id_lists_of(corpus.Y, corpus.labels.ids)
    rows = Labelled.placed(corpus.batch, id_lists, corpus.keys, unpack_examples(X, y)[2]).grouped(X, by)
    attempts, held_out = [], []
    with progress("Folds", folds) as advance:
        for training, testing in grouped_folds(corpus.keys, seed_of(plan.random_state), folds, 1 / folds):
            model = train(plan, _training_part(corpus, training, id_lists), threads)
            attempts.append(ModelAnswers.of(model, corpus.batch.take(testing), threads))
            held_out.append(testing)
            del model  # before the next is fitted
            advance(1)
    return Trial(rows.take(np.concatenate(held_out)), attempts)


def _training_part(corpus: Corpus, rows: np.ndarray, id_lists: list[list[str]]) -> Corpus:
    """Return a corpus of these rows, without the labels that only other rows have."""
    own = [id_lists[row] for row in rows.tolist()]
    labels = corpus.labels.revised({label for row in own for label in row}, corpus.labels.taxonomy, ())
    return replace(corpus.take(rows), labels=labels, Y=indicator_of_ids(own, labels.numbers))
