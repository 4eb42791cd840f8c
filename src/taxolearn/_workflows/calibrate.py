"""Giving a model probabilities and a certificate, from rows that its scorer has not seen."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from taxolearn._arrays.ranked import entries
from taxolearn._arrays.sets import is_among
from taxolearn._data.folds import one_of_each
from taxolearn._data.keys import exact_keys
from taxolearn._data.ledger import Ledger, RowSample
from taxolearn._data.schema import TEXT
from taxolearn._model.model import Model
from taxolearn._model.overrides import Effect
from taxolearn._model.predictions import Offers, Predictions, Ranking, Request
from taxolearn._runtime.errors import InputError, counted
from taxolearn._runtime.progress import log
from taxolearn._trust.calibration import DEPTH, Calibration, recalibrated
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
ENOUGH_ROWS = 100  # new texts, or rows of known ones, to be measured on their own
_ENOUGH_DISSENT = 10  # rows of known texts with a label that training never gave them
_REMEDY = "They would promise far too much. Calibrate on labelled rows that no training or update has had."


def calibrate(model: Model, rows: Labelled, threads: int, opinion: SecondOpinion | None = None) -> Model:
    """Return a model with new probabilities and a certificate, from held-out rows.

    The scorer stays as it is, which makes the promise a guarantee. An `opinion` is measured on them too.
    """
    if rows.are_answers:
        raise InputError(
            "The column 'predicted' has a model's own answers, wherever nobody changed them, so it would "
            "promise far too much. Calibrate on a random sample that people coded in a column of its own."
        )
    if model.overrides:  # the promise is for the rows that these leave to the model
        effects = model.overrides.effects(model.schema, rows.batch)
        rows = rows.take(np.array([effect == Effect() for effect in effects]))
        if not len(rows):
            raise InputError(
                "Matches and rules answer all of these rows. Give rows that are left to the model."
            )
    model, new = _calibrate_on_unseen(replace(model, track_record=None), rows, threads)
    if opinion is None:
        return model
    opinion.model, firsts = model, one_of_each(new.keys)
    repeated = ~is_among(np.arange(len(new)), firsts)
    record = opinion.measured(
        new.batch, new.opinions, new.id_lists, _split_rows(firsts)[0], repeated, threads
    )
    opinion.model = replace(model, track_record=record)
    return opinion.model


def _calibrate_on_unseen(model: Model, rows: Labelled, threads: int) -> tuple[Model, Labelled]:
    """Calibrate a model on new and on known texts, and return it with the rows that have a new text.

    Rows that are mostly the training rows are refused.
    """
    basis, known, known_basis = HELD_OUT, rows.take(np.zeros(len(rows), bool)), HELD_OUT
    if isinstance(model.ledger, Ledger):
        seen = is_among(rows.keys, model.ledger.keys)
        model = replace(model, known=model.known or _known_texts(model, model.ledger))
        if model.known:
            known, known_basis = _known_rows(model, model.known, rows)
        if (~seen).sum() < min(seen.sum(), ENOUGH_ROWS) and not (len(known) and known_basis == HELD_OUT):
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

    def ranked(rows: Labelled) -> tuple[list[Ranking], Truth]:
        request = Request(depth_for(model), probabilities=False)
        rankings = [stage.infer(rows.batch, request, threads).ranking for stage in model.stages]
        return rankings, Truth.of(model.labels, rows.id_lists)

    earlier = model.certificate
    if earlier and len(known) and len(np.unique(rows.keys)) < ENOUGH_ROWS:
        log.warning(f"Only {len(rows):,} rows have a new text, so the promise for new texts stays as it was.")
    else:
        model = calibrate_new_texts(model, *ranked(rows), rows.keys, basis, rows.left_out)
    if model.known and len(known):
        ballots = model.known.votes_for(exact_keys(model.schema, known.batch), width=DEPTH)
        return calibrate_known_texts(model, *ranked(known), ballots, known_basis, rows.left_out), rows
    if earlier and earlier.known and model.certificate:  # the probabilities have changed under it
        kept = earlier.known.outdated() if earlier.known.basis == HELD_OUT else earlier.known
        return replace(model, certificate=replace(model.certificate, known=kept)), rows
    return model, rows


def _known_texts(model: Model, ledger: Ledger) -> KnownTexts | None:
    """Rebuild the training texts' votes from a ledger, or return None if it cannot give them."""
    if ledger.exact_keys is None or ledger.weighted or not (ledger.n_own and model.schema.named(TEXT)):
        return None
    return KnownTexts.of(ledger.exact_keys, ledger.Y[: ledger.n_own], np.ones(ledger.n_own))


def _known_rows(model: Model, table: KnownTexts, rows: Labelled) -> tuple[Labelled, str]:
    """Return the rows with a known text, and their basis.

    Too few, or a copy of the training rows, give none.
    """
    keys = exact_keys(model.schema, rows.batch)
    ballots = table.votes_for(keys)
    known, keys, ballots = rows.take(ballots.known), keys[ballots.known], ballots.take(ballots.known)
    nothing = rows.take(np.zeros(len(rows), bool)), HELD_OUT
    given = entries(Truth.of(model.labels, known.id_lists).labels, ballots.numbers).sum(axis=1)
    # Too few rows to prove a promise may still refute the one that the model has.
    is_refuted = np.sum(given == 0) >= max(_ENOUGH_DISSENT, len(known) / 4)
    if len(known) < ENOUGH_ROWS and not is_refuted:
        return nothing
    has_new_label = (given < list(map(len, known.id_lists))).any()
    _, firsts, copies = np.unique(keys, return_index=True, return_counts=True)
    # Good and Turing: fresh rows meet texts that training had once as often as training has texts twice.
    expected_rare = 2 * len(rows) * np.sum(table.rows == 2) / table.rows.sum()
    has_too_many_rare = np.sum(ballots.rows == 1) > 2 * expected_rare + 3 * np.sqrt(expected_rare) + 5
    if not has_too_many_rare and (has_new_label or (copies > ballots.rows[firsts]).any()):
        return known, HELD_OUT
    return (known, OVERLAPPING) if has_new_label else nothing


def depth_for(model: Model) -> int:
    """Return how many labels must be ranked for each row to calibrate this model."""
    return DEPTH if model.labels.exclusive else model.set_rule.most


def _split_rows(rows: np.ndarray) -> list[np.ndarray]:
    """Split row numbers at random, always alike, into the planning rows and the testing rows."""
    shuffled = rows[np.random.default_rng(0).permutation(len(rows))]
    return np.split(shuffled, [min(int(PLANNING_SHARE * len(rows)), _ENOUGH_PLANNING)])


def planning_rows(keys: np.ndarray) -> np.ndarray:
    """Return the held-out rows that `calibrate_new_texts` fits probabilities to."""
    return _split_rows(one_of_each(keys))[0]


def calibrate_new_texts(
    model: Model, rankings: Sequence[Ranking], truth: Truth, keys: np.ndarray, basis: str, left_out: int = 0
) -> Model:
    """Fit each stage's probabilities to its answers for new texts, and keep the evidence for a promise."""
    firsts = one_of_each(keys)
    repeated = ~is_among(np.arange(len(keys)), firsts)
    planning, testing = _split_rows(firsts)
    *early, calibration = (
        fitted_calibration(stage.calibration, own, truth, planning)
        for stage, own in zip(model.stages, rankings, strict=True)
    )
    exits = tuple(replace(each, calibration=own) for each, own in zip(model.exits, early, strict=True))
    model = replace(model, calibration=calibration, exits=exits)
    ranking = _cascade_ranking(model, rankings)
    hits = entries(truth.labels, ranking.numbers)
    if not model.labels.exclusive:
        rule = model.set_rule.tuned(
            ranking.probabilities[firsts], hits[firsts], int(truth.sizes[firsts].sum())
        )
        model = replace(model, set_rule=rule)
    wrong = planning[~hits[planning, 0]]
    summed = model.offers(ranking, keys, None).take(wrong)
    sizes, right = model.fallbacks.sizes[summed.nodes], entries(truth.nodes[wrong], summed.nodes)
    calibration = calibration.with_subtrees_fitted(summed.confidence, summed.node_confidence, sizes, right)
    model = replace(model, calibration=calibration)
    offers = model.offers(ranking, keys, None)
    parts = _outcomes(
        ranking, offers, truth, repeated, planning, np.append(testing, np.flatnonzero(repeated)), basis
    )
    profile = Predictions(ranking, offers=offers).profile(model.labels)
    return replace(model, certificate=Certificate(*parts, basis, left_out, profile=profile))


def fitted_calibration(earlier: Calibration, ranking: Ranking, truth: Truth, rows: np.ndarray) -> Calibration:
    """Fit probabilities to one stage's answers for some of the held-out rows."""
    return recalibrated(earlier, ranking.take(rows).evidence, entries(truth.labels, ranking.numbers)[rows])


def _cascade_ranking(model: Model, rankings: Sequence[Ranking]) -> Ranking:
    """Give each row the ranking and the probabilities of the first stage that is sure of it."""
    n_rows = len(rankings[0].numbers)
    rankings = list(map(Model.with_probabilities, model.stages, rankings))
    sure = [early.is_sure(own) for early, own in zip(model.exits, rankings, strict=False)]
    chosen = np.argmax([*sure, np.ones(n_rows, bool)], axis=0)
    return Ranking.join(rankings).take(chosen * n_rows + np.arange(n_rows))


def calibrate_known_texts(
    model: Model, rankings: Sequence[Ranking], truth: Truth, ballots: Ballots, basis: str, left_out: int = 0
) -> Model:
    """Calibrate the answers for texts that training had, and add their certificate to the model's.

    Each row counts, even of the same text, since each was coded anew.
    """
    assert model.known
    assert model.certificate
    planning, testing = _split_rows(np.arange(len(ballots.rows)))
    ranking = _cascade_ranking(model, rankings)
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
    """Record each offer's confidence and whether it was right, for the planning and the testing rows."""
    right = entries(truth.labels, ranking.numbers[:, :1])[:, 0]
    nodes_right = entries(truth.nodes, offers.nodes)
    columns = offers.confidence, right, offers.node_confidence, nodes_right, repeated, offers.disputed
    if basis == CROSS_VALIDATED:  # an estimate can test on most of the rows that fitted the probabilities
        planning, testing = planning[:_ENOUGH_LAYING_OUT], np.append(testing, planning[_ENOUGH_LAYING_OUT:])
    return Outcomes(*(each[planning] for each in columns)), Outcomes(*(each[testing] for each in columns))
