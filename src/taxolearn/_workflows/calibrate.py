"""Giving a model a second stage, probabilities and a certificate, from rows that its scorer has not seen."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from taxolearn._arrays.ranked import entries
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import one_of_each
from taxolearn._data.ledger import Ledger, RowSample
from taxolearn._model.model import Model
from taxolearn._model.predictions import Predictions, Ranking, Request
from taxolearn._rerank.second_stage import SecondStage
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import log
from taxolearn._trust.calibration import DEPTH, Evidence, recalibrated
from taxolearn._trust.certificate import (
    CROSS_VALIDATED,
    HELD_OUT,
    OVERLAPPING,
    PLANNING_SHARE,
    Certificate,
    Outcomes,
)
from taxolearn._workflows.labelled import Labelled, Truth
from taxolearn._workflows.second_opinion import SecondOpinion

_ENOUGH_PLANNING = 2000  # rows for two dozen weights. More serve better as tests
_ENOUGH_UNSEEN = 100
_REMEDY = "They would promise far too much. Calibrate on labelled rows that no training or update has had."


def calibrate(model: Model, rows: Labelled, threads: int, opinion: SecondOpinion | None = None) -> Model:
    """The scorer stays as it is, which makes the promise a guarantee."""
    basis = HELD_OUT
    if isinstance(model.ledger, Ledger):
        rows = _unseen(rows, model.ledger)
    elif (
        isinstance(model.ledger, RowSample)
        and (found := model.ledger.found_in(model.schema, rows.batch)).any()
    ):
        if found.mean() * model.ledger.n_rows > len(rows) / 2:
            raise InputError(f"The model has learned from most of these rows. {_REMEDY}")
        basis = OVERLAPPING  # and which of them, so old a model cannot tell
    if len(distinct := one_of_each(rows.keys)) < len(rows):
        log.warning(f"Left out {len(rows) - len(distinct):,} rows that repeat another's text.")
        rows = rows.take(distinct)
    truth = Truth.of(model.labels, rows.id_lists)
    ranking = model.infer(rows.batch, Request(depth_for(model), probabilities=False), threads).ranking
    model = calibrated(model, ranking, truth, basis, rows.left_out)
    if opinion is None:
        return model
    opinion.model = model
    record = opinion.measured(rows.batch, rows.opinions, rows.id_lists, _split(len(rows))[0], threads)
    return replace(model, track_record=record)


def _split(n_rows: int) -> list[np.ndarray]:
    """The planning rows, and the testing rows."""
    order = np.random.default_rng(0).permutation(n_rows)
    return np.split(order, [min(int(PLANNING_SHARE * n_rows), _ENOUGH_PLANNING)])


def _unseen(rows: Labelled, ledger: Ledger) -> Labelled:
    seen = np.isin(rows.keys, ledger.keys)
    if (~seen).sum() < min(seen.sum(), _ENOUGH_UNSEEN):
        raise InputError(f"The model has learned from {seen.sum():,} of these {len(rows):,} rows. {_REMEDY}")
    if seen.any():
        log.warning(f"Left out {seen.sum():,} rows whose text the model has learned from.")
    return rows.take(~seen)


def depth_for(model: Model) -> int:
    """As deep a ranking as calibrating needs."""
    return DEPTH if model.labels.exclusive else model.set_rule.most


def calibrated(model: Model, ranking: Ranking, truth: Truth, basis: str, left_out: int = 0) -> Model:
    planning, testing = _split(len(truth.sizes))
    hits, evidence = entries(truth.labels, ranking.numbers), ranking.evidence
    calibration = recalibrated(
        model.calibration, Evidence(*(part[planning] for part in evidence)), hits[planning]
    )
    ranking = replace(ranking, probabilities=calibration.probabilities(evidence, len(model.labels)))
    model = replace(model, calibration=calibration, track_record=None)
    if not model.labels.exclusive:
        model = replace(
            model, set_rule=model.set_rule.tuned(ranking.probabilities, hits, int(truth.sizes.sum()))
        )

    offers = model.offers(ranking)
    outcomes = offers.confidence, hits[:, 0], offers.node_confidence, entries(truth.nodes, offers.nodes)
    planned, tested = (Outcomes(*(column[rows] for column in outcomes)) for rows in (planning, testing))
    return replace(model, certificate=Certificate(planned, tested, basis, left_out))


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
