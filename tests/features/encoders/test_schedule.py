import itertools
import logging

import numpy as np
import pytest
from scipy import sparse

from taxolearn._features.encoders.tuning import label_samples, learning_rate, paced, passes, planned_stages


@pytest.mark.parametrize(("n_rows", "epochs"), [(1, 12), (100, 12), (20_000, 4)])
def test_each_epoch_takes_every_row_once(n_rows, epochs):
    rng = np.random.default_rng(0)
    (stage,) = planned_stages(rng.integers(1, 50, n_rows), np.zeros(n_rows, bool), rng)
    assert np.bincount(np.concatenate(stage.steps)).tolist() == [epochs] * n_rows


def test_held_out_rows_come_only_in_a_second_stage_and_only_if_they_are_many():
    rng, rows = np.random.default_rng(0), np.arange(20_000)
    lengths, held_out = rng.integers(1, 50, len(rows)), rows % 5 == 0
    stages = planned_stages(lengths, held_out, rng)
    first, second = (np.bincount(np.concatenate(stage.steps), minlength=len(rows)) for stage in stages)
    assert (first == 4 * ~held_out).all()
    assert not held_out[stages[0].rows].any()
    assert (second[held_out] == 3).all()
    assert second[~held_out].sum() == second[held_out].sum()
    assert len(planned_stages(lengths, rows % 20 == 0, rng)) == 1


def test_passes_are_in_order_of_length_and_bounded_with_their_padding():
    lengths = np.append(np.random.default_rng(0).integers(1, 600, 200), 5000)
    parts = passes(np.arange(201), lengths)
    assert np.concatenate(parts).tolist() == np.argsort(lengths, kind="stable").tolist()
    assert max(len(part) * lengths[part].max() for part in parts[:-1]) <= 2048
    assert parts[-1].tolist() == [200]


def test_the_first_round_of_samples_reaches_every_label_and_no_row_comes_twice():
    Y = sparse.csr_array(np.random.default_rng(0).random((300, 20)) < np.linspace(0.02, 0.5, 20))
    rounds = label_samples(Y, np.random.default_rng(0))
    assert Y[rounds[0]].sum(axis=0).all()
    assert np.bincount(np.concatenate(rounds)).max() == 1


def test_with_time_to_spare_the_clock_changes_nothing(caplog):
    with caplog.at_level(logging.INFO, "taxolearn"):
        done = list(paced(np.ones(100), 1000, "Fine-tuning", itertools.count(0, 3).__next__))
    np.testing.assert_allclose(done, (np.arange(100) + 0.5) / 100)
    assert caplog.messages == ["Fine-tuning will take about 7 minutes."]


def test_a_short_budget_stops_the_steps_once_the_rate_has_decayed(caplog):
    with caplog.at_level(logging.INFO, "taxolearn"):
        rates = [
            learning_rate(done)
            for done in paced(np.ones(1000), 60, "Fine-tuning", itertools.count().__next__)
        ]
    assert len(rates) == 59
    assert 0 < rates[-1] < 0.05 < 0.95 < max(rates) <= 1
    assert "cuts that to 60 seconds" in caplog.text
    assert "after 59 of 1,000 steps" in caplog.text
