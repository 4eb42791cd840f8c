"""Giving a model a second stage, probabilities and a certificate, from rows that its scorer has not seen."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.ranked import entries
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import Fold, one_of_each
from taxolearn._data.keys import exact_keys
from taxolearn._data.ledger import Ledger, RowSample
from taxolearn._data.schema import TEXT
from taxolearn._model.model import Model
from taxolearn._model.overrides import Effect
from taxolearn._model.predictions import Offers, Predictions, Ranking, Request
from taxolearn._rerank.second_stage import SecondStage
from taxolearn._runtime.errors import InputError, counted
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
from taxolearn._trust.known import Ballots, KnownTexts
from taxolearn._workflows.labelled import Labelled, Truth
from taxolearn._workflows.second_opinion import SecondOpinion

_ENOUGH_PLANNING = 2000  # rows for two dozen weights. More serve better as tests
_ENOUGH_LAYING_OUT = 500  # rows to lay out the thresholds by
_ENOUGH = 100  # new texts, or rows of known ones, to be measured on their own
_ENOUGH_DISSENT = 10  # rows of known texts with a label that training never gave them
_REMEDY = "They would promise far too much. Calibrate on labelled rows that no training or update has had."


def calibrate(model: Model, rows: Labelled, threads: int, opinion: SecondOpinion | None = None) -> Model:
    """Measure a model on held-out rows. The scorer stays as it is, which makes the promise a guarantee."""
    if model.overrides:  # the promise is for the rows that these leave to the model
        rows = rows.take(
            np.array([each == Effect() for each in model.overrides.effects(model.schema, rows.batch)])
        )
        if not len(rows):
            raise InputError(
                "Matches and rules answer all of these rows. Give rows that are left to the model."
            )
    model, new = _measured(replace(model, track_record=None), rows, threads)
    if opinion is None:
        return model
    opinion.model, firsts = model, one_of_each(new.keys)
    repeated = ~np.isin(np.arange(len(new)), firsts)
    record = opinion.measured(new.batch, new.opinions, new.id_lists, _split(firsts)[0], repeated, threads)
    opinion.model = replace(model, track_record=record)
    return opinion.model


def _measured(model: Model, rows: Labelled, threads: int) -> tuple[Model, Labelled]:
    """Also returns the rows with a new text."""
    basis, known, known_basis = HELD_OUT, rows.take(np.zeros(len(rows), bool)), HELD_OUT
    if isinstance(model.ledger, Ledger):
        seen = np.isin(rows.keys, model.ledger.keys)
        model = replace(model, known=model.known or _known_texts(model, model.ledger))
        if model.known:
            known, known_basis = _known_rows(model, model.known, rows)
        if (~seen).sum() < min(seen.sum(), _ENOUGH) and not (len(known) and known_basis == HELD_OUT):
            raise InputError(
                f"The model has learned from {seen.sum():,} of these {len(rows):,} rows. {_REMEDY}"
            )
        if unused := seen.sum() - len(known):
            log.warning(f"Left out {counted(unused, 'row')} whose text the model has learned from.")
        rows = rows.take(~seen)
    elif (
        isinstance(model.ledger, RowSample)
        and (found := model.ledger.found_in(model.schema, rows.batch)).any()
    ):
        if found.mean() * model.ledger.n_rows > len(rows) / 2:
            raise InputError(f"The model has learned from most of these rows. {_REMEDY}")
        basis = OVERLAPPING  # and which of them, so old a model cannot tell

    def ranked(rows: Labelled) -> tuple[Ranking, Truth]:
        request = Request(depth_for(model), probabilities=False)
        found = replace(model, known=None).infer(rows.batch, request, threads)
        return found.ranking, Truth.of(model.labels, rows.id_lists)

    earlier = model.certificate
    if earlier and len(known) and len(np.unique(rows.keys)) < _ENOUGH:
        log.warning(f"Only {len(rows):,} rows have a new text, so the promise for new texts stays as it was.")
    else:
        model = calibrated(model, *ranked(rows), rows.keys, basis, rows.left_out)
    if model.known and len(known):
        ballots = model.known.ballots(exact_keys(model.schema, known.batch), width=DEPTH)
        return _with_known_texts(model, *ranked(known), ballots, known_basis, rows.left_out), rows
    if earlier and earlier.known and model.certificate:  # the probabilities have changed under it
        kept = earlier.known.outdated() if earlier.known.basis == HELD_OUT else earlier.known
        return replace(model, certificate=replace(model.certificate, known=kept)), rows
    return model, rows


def _known_texts(model: Model, ledger: Ledger) -> KnownTexts | None:
    if ledger.exact_keys is None or ledger.weighted or not (ledger.n_own and model.schema.named(TEXT)):
        return None
    return KnownTexts.of(ledger.exact_keys, ledger.Y[: ledger.n_own], np.ones(ledger.n_own))


def _known_rows(model: Model, table: KnownTexts, rows: Labelled) -> tuple[Labelled, str]:
    """The rows with a known text, if they are enough and no copy of the training rows, and their basis."""
    keys = exact_keys(model.schema, rows.batch)
    ballots = table.ballots(keys)
    known, keys, ballots = rows.take(ballots.known), keys[ballots.known], ballots.take(ballots.known)
    nothing = rows.take(np.zeros(len(rows), bool)), HELD_OUT
    given = entries(Truth.of(model.labels, known.id_lists).labels, ballots.numbers).sum(axis=1)
    # Too few rows to prove a promise may still refute the one that the model has.
    is_refuted = np.sum(given == 0) >= max(_ENOUGH_DISSENT, len(known) / 4)
    if len(known) < _ENOUGH and not is_refuted:
        return nothing
    has_news = (given < list(map(len, known.id_lists))).any()
    _, firsts, copies = np.unique(keys, return_index=True, return_counts=True)
    # Good and Turing: fresh rows meet texts that training had once as often as training has texts twice.
    due = 2 * len(rows) * np.sum(table.rows == 2) / table.rows.sum()
    has_too_many_rare = np.sum(ballots.rows == 1) > 2 * due + 3 * np.sqrt(due) + 5
    if not has_too_many_rare and (has_news or (copies > ballots.rows[firsts]).any()):
        return known, HELD_OUT
    return (known, OVERLAPPING) if has_news else nothing


def depth_for(model: Model) -> int:
    """As deep a ranking as calibrating needs."""
    return DEPTH if model.labels.exclusive else model.set_rule.most


def _split(rows: np.ndarray) -> list[np.ndarray]:
    """The planning rows, and the testing rows."""
    shuffled = rows[np.random.default_rng(0).permutation(len(rows))]
    return np.split(shuffled, [min(int(PLANNING_SHARE * len(rows)), _ENOUGH_PLANNING)])


def calibrated(
    model: Model, ranking: Ranking, truth: Truth, keys: np.ndarray, basis: str, left_out: int = 0
) -> Model:
    """Fit the probabilities to the scorer's answers for new texts, and keep the evidence for a promise."""
    firsts = one_of_each(keys)
    repeated = ~np.isin(np.arange(len(keys)), firsts)
    planning, testing = _split(firsts)
    hits, evidence = entries(truth.labels, ranking.numbers), ranking.evidence
    calibration = recalibrated(
        model.calibration, Evidence(*(part[planning] for part in evidence)), hits[planning]
    )
    ranking = replace(ranking, probabilities=calibration.probabilities(evidence, model.scorer.n_labels))
    model = replace(model, calibration=calibration)
    if not model.labels.exclusive:
        rule = model.set_rule.tuned(
            ranking.probabilities[firsts], hits[firsts], int(truth.sizes[firsts].sum())
        )
        model = replace(model, set_rule=rule)
    ballots = Ballots.of_new_texts(len(keys))
    wrong = planning[~hits[planning, 0]]
    summed = model.offers(ranking, keys, ballots).take(wrong)
    sizes, right = model.fallbacks.sizes[summed.nodes], entries(truth.nodes[wrong], summed.nodes)
    calibration = calibration.with_subtrees_fitted(summed.confidence, summed.node_confidence, sizes, right)
    model = replace(model, calibration=calibration)
    offers = model.offers(ranking, keys, ballots)
    parts = _outcomes(
        ranking, offers, truth, repeated, planning, np.append(testing, np.flatnonzero(repeated)), basis
    )
    profile = Predictions(ranking, offers=offers).profile(model.labels)
    return replace(model, certificate=Certificate(*parts, basis, left_out, profile=profile))


def _with_known_texts(
    model: Model, ranking: Ranking, truth: Truth, ballots: Ballots, basis: str, left_out: int = 0
) -> Model:
    """Do for known texts what `calibrated` does for new ones. Each row counts, since each was coded anew."""
    assert model.known
    assert model.certificate
    planning, testing = _split(np.arange(len(ballots.rows)))
    ranking = replace(
        ranking, probabilities=model.calibration.probabilities(ranking.evidence, model.scorer.n_labels)
    )
    recall = ballots.take(planning).recall(ranking.numbers[planning], ranking.probabilities[planning])
    table = model.known.fitted(recall, entries(truth.labels[planning], recall.numbers)[:, 0])
    ranking = ranking.recalled(table, ballots, model.labels.exclusive)
    offers = model.offers(ranking, np.arange(len(ballots.rows)), ballots)
    parts = _outcomes(ranking, offers, truth, np.zeros(len(ballots.rows), bool), planning, testing, basis)
    certificate = replace(model.certificate, known=Certificate(*parts, basis, left_out))
    return replace(model, known=table, certificate=certificate)


def _outcomes(
    ranking: Ranking,
    offers: Offers,
    truth: Truth,
    repeated: np.ndarray,
    planning: np.ndarray,
    testing: np.ndarray,
    basis: str,
) -> tuple[Outcomes, Outcomes]:
    right, nodes_right = (
        entries(truth.labels, ranking.numbers[:, :1])[:, 0],
        entries(truth.nodes, offers.nodes),
    )
    columns = offers.confidence, right, offers.node_confidence, nodes_right, repeated, offers.disputed
    if basis == CROSS_VALIDATED:  # an estimate can test on most of the rows that fitted the probabilities
        planning, testing = planning[:_ENOUGH_LAYING_OUT], np.append(testing, planning[_ENOUGH_LAYING_OUT:])
    return Outcomes(*(each[planning] for each in columns)), Outcomes(*(each[testing] for each in columns))


def taught_by_folds(
    model: Model, corpus: Corpus, folds: Iterable[tuple[Model, Fold]], seed: int, threads: int
) -> Model:
    """Calibrate a model by its stand-ins, each with its fold. If they keep precedents, try a second stage."""
    depth, name_keys = depth_for(model), corpus.keys[corpus.n_own :]
    new, known, ballots = _Answers([], []), _Answers([], []), []
    for fold_model, (training, testing) in folds:
        request = Request(depth, probabilities=False, evidence=depth if fold_model.precedents else 0)
        seen = np.isin(corpus.keys[testing], corpus.keys[training])
        rows = testing[~seen][one_of_each(corpus.keys[testing[~seen]])]
        new.add(fold_model, corpus, rows[~np.isin(corpus.keys[rows], name_keys)], request, threads)
        if model.known and seen.any():
            table = KnownTexts.of(corpus.exact_keys[training], corpus.Y[training], corpus.weights[training])
            own = table.ballots(corpus.exact_keys[testing], width=DEPTH)
            ballots.append(own.take(own.known))
            known.add(fold_model, corpus, testing[own.known], request, threads)
        del fold_model  # before the next is fitted
    if not new.rows:
        return model
    found, truth, keys = new.joined(corpus)
    ranking = found.ranking
    if found.evidence is not None:
        model, ranking = _with_second_stage(model, ranking, found.evidence, truth, seed, threads)
    model = calibrated(model, ranking, truth, keys, CROSS_VALIDATED)
    if sum(map(len, known.rows)) < _ENOUGH:
        return model
    found, truth, _ = known.joined(corpus)
    ranking = found.ranking
    if model.second_stage and found.evidence is not None:
        ranking = ranking.rescored(
            model.second_stage.margins(found.evidence, ranking.counts, model.labels.exclusive)
        )
    joined = Ballots(*map(np.concatenate, zip(*ballots, strict=True)))
    return _with_known_texts(model, ranking, truth, joined, CROSS_VALIDATED)


class _Answers(NamedTuple):
    """What fold models said of some of a corpus's rows, fold by fold."""

    rows: list[np.ndarray]
    found: list[Predictions]

    def add(self, model: Model, corpus: Corpus, rows: np.ndarray, request: Request, threads: int) -> None:
        self.rows.append(rows)
        self.found.append(model.infer(corpus.batch.take(rows), request, threads))

    def joined(self, corpus: Corpus) -> tuple[Predictions, Truth, np.ndarray]:
        rows = np.concatenate(self.rows)
        return Predictions.join(self.found), Truth.known(corpus.labels, corpus.Y[rows]), corpus.keys[rows]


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
