"""Teaching a model its second stage and its calibration, by rows that fold models have not seen."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from taxolearn._arrays.ranked import entries
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import one_of_each
from taxolearn._model.model import Model
from taxolearn._model.predictions import Predictions, Ranking, Request
from taxolearn._rerank.second_stage import SecondStage
from taxolearn._runtime.progress import log
from taxolearn._trust.certificate import CROSS_VALIDATED
from taxolearn._trust.truth import Truth
from taxolearn._workflows.calibrating import calibrated, depth_for


def taught_by_folds(
    model: Model, corpus: Corpus, folds: Iterable[tuple[Model, np.ndarray]], seed: int, threads: int
) -> Model:
    """A fold is a model and rows that it has not seen. If it keeps precedents, a second stage is tried."""
    depth, name_keys = depth_for(model), corpus.keys[corpus.n_own :]
    parts, held_out = [], []
    for fold_model, rows in folds:
        rows = rows[one_of_each(corpus.keys[rows])]
        held_out.append(rows[~np.isin(corpus.keys[rows], name_keys)])
        request = Request(depth, probabilities=False, evidence=depth if fold_model.precedents else 0)
        parts.append(fold_model.infer(corpus.batch.take(held_out[-1]), request, threads))
        del fold_model  # before the next is fitted
    if not parts:
        return model
    found, truth = Predictions.join(parts), Truth.known(corpus.labels, corpus.Y[np.concatenate(held_out)])
    ranking = found.ranking
    if found.evidence is not None:
        model, ranking = _with_second_stage(model, ranking, found.evidence, truth, seed, threads)
    return calibrated(model, ranking, truth, CROSS_VALIDATED)


def _with_second_stage(
    model: Model, first: Ranking, evidence: np.ndarray, truth: Truth, seed: int, threads: int
) -> tuple[Model, Ranking]:
    hits = entries(truth.labels, first.numbers)
    fitted = SecondStage.fit(evidence, first.counts, hits, model.labels.exclusive, seed, threads)
    if fitted is None:
        log.info(f"The second stage is left out: {len(hits):,} held-out rows show no gain from it.")
        return model, first
    second = first.rescored(fitted[1])
    before, after = hits[:, 0].mean(), entries(truth.labels, second.numbers)[:, 0].mean()
    log.info(f"On held-out rows, the second stage takes the right answers from {before:.1%} to {after:.1%}.")
    return replace(model, second_stage=fitted[0]), second
