import numpy as np
import pytest

from taxolearn._rerank.judge import Judge
from taxolearn._rerank.second_stage import SecondStage


def task(n_rows, telling, seed=0):
    """The margin is a noisy sign of the true candidate. So is the second value, as clearly as `telling`."""
    rng = np.random.default_rng(seed)
    hits = np.arange(4) == rng.integers(5, size=(n_rows, 1))
    evidence = rng.normal(size=(n_rows, 4, 3)) * 0.3 + hits[:, :, None] * [0.5, telling, 0] - [0.7, 0, 0]
    return evidence.astype(np.float32), np.full(n_rows, 4), hits


def test_log_odds_equal_a_numpy_twin():
    rng = np.random.default_rng(0)
    weights, evidence = rng.normal(size=(8, 32)).astype(np.float32), task(20, 1)[0]
    counts = rng.integers(1, 5, 20)
    found = Judge(weights).log_odds(evidence, counts)
    for values, count, odds in zip(evidence, counts, found, strict=True):
        units = values[:count] @ weights[:3] + values[:count].max(axis=0) @ weights[3:6] + weights[6]
        units[:, :-1] = np.maximum(units[:, :-1], 0)
        assert odds[:count] == pytest.approx(units @ weights[7], abs=1e-4)
        assert np.isneginf(odds[count:]).all()


@pytest.mark.parametrize("exclusive", [True, False])
def test_it_learns_the_odds_that_bayes_gives(exclusive):
    network = Judge.fit(*task(4000, 0.6), exclusive, 0)
    evidence, counts, _hits = task(1000, 0.6, seed=1)
    odds = np.exp(network.log_odds(evidence, counts))
    ratios = np.exp((0.5 * (evidence[:, :, 0] + 0.7 - 0.25) + 0.6 * (evidence[:, :, 1] - 0.3)) / 0.09)
    bayes = ratios / (1 + ratios.sum(axis=1, keepdims=True))
    found = odds / (1 + (odds.sum(axis=1, keepdims=True) if exclusive else odds))
    assert np.abs(found - bayes).mean() < 0.04


def test_it_is_kept_only_where_it_gains():
    evidence, counts, hits = task(1500, 0.6)
    _, margins = SecondStage.fit(evidence, counts, hits, True, 0, 1)
    assert hits[np.arange(1500), margins.argmax(axis=1)].mean() > 0.7
    evidence[:, :, 0] = np.where(hits, 1, -1)
    assert SecondStage.fit(evidence, counts, hits, True, 0, 1) is None
    assert SecondStage.fit(*task(50, 0.6), True, 0, 1) is None
