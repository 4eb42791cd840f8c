"""Calibrating a model by fold models, which were fitted without some of its rows.

Their answers for those rows give it a second stage, its cascade's gates, probabilities and a certificate.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.ranked import entries
from taxolearn._arrays.sets import is_among
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import Fold, one_of_each
from taxolearn._model.cascade import EarlyExit, Ranker
from taxolearn._model.model import Model
from taxolearn._model.predictions import Predictions, Ranking, Request
from taxolearn._rerank.precedents import MOST_KEPT_ROWS
from taxolearn._rerank.second_stage import SecondStage
from taxolearn._runtime.progress import log
from taxolearn._trust.calibration import DEPTH
from taxolearn._trust.certificate import CROSS_VALIDATED
from taxolearn._trust.known import Ballots, KnownTexts
from taxolearn._workflows.calibrate import (
    ENOUGH_ROWS,
    calibrate_known_texts,
    calibrate_new_texts,
    depth_for,
    fitted_calibration,
    planning_rows,
)
from taxolearn._workflows.gates import ROWS_FOR_A_GATE, choose_gates
from taxolearn._workflows.labelled import Truth

# A fold model keeps all its rows as precedents, and a model of very many cannot. So it overstates the gain.
_GAIN_ON_MANY_ROWS = 0.01


class HeldOut(NamedTuple):
    """Some of a corpus's rows, and each stage's ranking for them by a fold model that has not seen them."""

    rows: np.ndarray
    rankings: list[Ranking]  # none if there are no rows

    def after(self, cheaper: HeldOut) -> HeldOut:
        """Put the stages of another trial first. It began with the same folds, and may have had more."""
        head = slice(len(self.rows))
        assert np.array_equal(cheaper.rows[head], self.rows)
        return HeldOut(self.rows, [*(ranking.take(head) for ranking in cheaper.rankings), *self.rankings])


class FoldTrial(NamedTuple):
    """A model with its second stage, and what its fold models answered."""

    model: Model
    new: HeldOut  # texts that the fold model had not seen
    known: HeldOut  # further rows of texts that it had
    ballots: list[Ballots]  # for those, fold by fold


def try_on_folds(
    model: Model,
    corpus: Corpus,
    folds: Iterable[tuple[Model, Fold]],
    seed: int,
    threads: int,
    *,
    tries_one_tree: bool,
) -> FoldTrial:
    """Let each fold model answer its held-out rows. If they keep precedents, fit a second stage to that."""
    name_keys = corpus.keys[corpus.n_own :]
    new, known = (_FoldAnswers(corpus, depth_for(model), threads, tries_one_tree) for _ in range(2))
    ballots = []
    for fold_model, (training, testing) in folds:
        seen = is_among(corpus.keys[testing], corpus.keys[training])
        rows = testing[~seen][one_of_each(corpus.keys[testing[~seen]])]
        new.add(fold_model, rows[~is_among(corpus.keys[rows], name_keys)])
        if model.known and seen.any():
            table = KnownTexts.of(corpus.exact_keys[training], corpus.Y[training], corpus.weights[training])
            own = table.votes_for(corpus.exact_keys[testing], width=DEPTH)
            ballots.append(own.take(own.known))
            known.add(fold_model, testing[own.known])
        del fold_model  # before the next is fitted
    margins = None
    if new.found and (found := Predictions.join(new.found)).evidence is not None:
        truth = Truth.known(corpus.labels, corpus.Y[np.concatenate(new.rows)])
        least_gain = _GAIN_ON_MANY_ROWS if corpus.n_own > MOST_KEPT_ROWS else -np.inf
        model, margins = _with_second_stage(model, found, truth, least_gain, seed, threads)
    return FoldTrial(model, new.held_out(model, margins), known.held_out(model, None), ballots)


class _FoldAnswers:
    """Collects what fold models say of some of a corpus's rows, fold by fold."""

    def __init__(self, corpus: Corpus, depth: int, threads: int, tries_one_tree: bool) -> None:
        self._corpus, self._depth, self._threads = corpus, depth, threads
        self._tries_one_tree = tries_one_tree
        self.rows: list[np.ndarray] = []
        self.found: list[Predictions] = []
        self._by_one_tree: list[Ranking] = []

    def add(self, model: Model, rows: np.ndarray) -> None:
        """Let a fold model answer some rows."""
        batch, request = self._corpus.batch.take(rows), Request(self._depth, probabilities=False)
        with_evidence = replace(request, evidence=self._depth if model.precedents else 0)
        self.rows.append(rows)
        self.found.append(model.infer(batch, with_evidence, self._threads))
        if self._tries_one_tree:
            tree = model.with_ranker(model.ranker.one_tree(), model.calibration)
            self._by_one_tree.append(tree.infer(batch, request, self._threads).ranking)

    def held_out(self, model: Model, margins: np.ndarray | None) -> HeldOut:
        """Join the folds. They are ranked again by the model's second stage, or by `margins` in its place."""
        if not self.rows:
            return HeldOut(np.empty(0, np.int64), [])
        found = Predictions.join(self.found)
        if margins is None and model.second_stage and found.evidence is not None:
            margins = model.second_stage.margins(found.evidence, found.ranking.counts, model.labels.exclusive)
        ranking = found.ranking if margins is None else found.ranking.rescored(margins)
        early = [Ranking.join(self._by_one_tree)] if self._tries_one_tree else []
        return HeldOut(np.concatenate(self.rows), [*early, ranking])


def _with_second_stage(
    model: Model, found: Predictions, truth: Truth, least_gain: float, seed: int, threads: int
) -> tuple[Model, np.ndarray | None]:
    """Fit a second stage, if it gains. Also return each row's margins by a judge that has not seen it."""
    assert found.evidence is not None
    first, hits = found.ranking, entries(truth.labels, found.ranking.numbers)
    if fitted := SecondStage.fit(found.evidence, first.counts, hits, model.labels.exclusive, seed, threads):
        stage, margins = fitted
        before, after = hits[:, 0].mean(), entries(truth.labels, first.rescored(margins).numbers)[:, 0].mean()
        if after - before >= least_gain:
            log.info(
                f"On held-out rows, the second stage takes the right answers from {before:.1%} to "
                f"{after:.1%}."
            )
            return replace(model, second_stage=stage), margins
    amount = "too little" if fitted else "no"
    log.info(f"The second stage is left out: {len(hits):,} held-out rows show {amount} gain from it.")
    return model, None


def calibrate_from_folds(trial: FoldTrial, without_encoder: FoldTrial | None, corpus: Corpus) -> Model:
    """Give a trial's model the cheaper stages that pay, and calibrate the whole on its held-out answers.

    `without_encoder` is the trial of a cheaper model, which may become a stage before the encoder.
    """
    model, new, known = trial.model, trial.new, trial.known
    if not new.rankings:
        return model
    rankers: list[Ranker | None] = [None] * (len(new.rankings) - 1)
    if without_encoder:
        ranker = without_encoder.model.ranker
        rankers = [None, ranker if ranker.second_stage else replace(ranker, precedents=None)]
        new, known = new.after(without_encoder.new), known.after(without_encoder.known)
    truth = Truth.known(corpus.labels, corpus.Y[new.rows])
    gates = _gates(model, new.rankings, truth, corpus.keys[new.rows])
    used = [*np.flatnonzero(np.isfinite(gates)).tolist(), -1]
    start = replace(model.calibration, depth=DEPTH)
    if exits := tuple(EarlyExit(gates[at], start, rankers[at]) for at in used[:-1]):
        model = replace(model, calibration=start, exits=exits)
    model = calibrate_new_texts(
        model, [new.rankings[at] for at in used], truth, corpus.keys[new.rows], CROSS_VALIDATED
    )
    if len(known.rows) < ENOUGH_ROWS:
        return model
    truth = Truth.known(corpus.labels, corpus.Y[known.rows])
    ballots = Ballots(*map(np.concatenate, zip(*trial.ballots, strict=True)))
    return calibrate_known_texts(model, [known.rankings[at] for at in used], truth, ballots, CROSS_VALIDATED)


def _gates(model: Model, rankings: list[Ranking], truth: Truth, keys: np.ndarray) -> list[float]:
    """Choose a gate for each stage but the last, from their held-out rankings. An infinite one drops it."""
    if len(rankings) == 1 or len(keys) < ROWS_FOR_A_GATE:
        return [np.inf] * (len(rankings) - 1)
    planning, with_probabilities = planning_rows(keys), []
    for ranking in rankings:
        calibration = fitted_calibration(model.calibration, ranking, truth, planning)
        with_probabilities.append(replace(model, calibration=calibration).with_probabilities(ranking))
    return choose_gates(with_probabilities[:-1], with_probabilities[-1], truth)
