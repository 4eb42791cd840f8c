"""The intervals cover as often as they say, in seeded simulation."""

import numpy as np
import pytest
from scipy.stats import binomtest

from taxolearn._workflows.evaluate.figures import Ratio, difference

RUNS = 600
LEAST = 0.95 - 2.5 * np.sqrt(0.95 * 0.05 / RUNS)


def independent(rng, n, share):
    return Ratio(rng.random(n) < share, np.ones(n), np.arange(n))


def repeated(rng, n, share):
    """Some texts come many times."""
    keys = np.repeat(np.arange(n), rng.geometric(0.3, n))
    return Ratio((rng.random(n) < share)[keys], np.ones(len(keys)), keys)


def accepted(rng, n, share):
    taken = rng.random(n) < 0.4
    return Ratio(taken & (rng.random(n) < share), taken, np.arange(n))


def partial_credit(rng, n, share):
    """As in hierarchical F1: rows differ in size, and a row's parts tend to fail together."""
    sizes = rng.integers(1, 9, n)
    return Ratio(rng.binomial(sizes, rng.beta(2 * share, 2 * (1 - share), n)), sizes, np.arange(n))


@pytest.mark.parametrize("sample", [independent, repeated, accepted, partial_credit])
@pytest.mark.parametrize(("n", "share"), [(40, 0.9), (300, 0.98), (1000, 0.7)])
def test_a_share_is_covered(sample, n, share):
    rng = np.random.default_rng(0)
    low, high = np.array([sample(rng, n, share).interval for _ in range(RUNS)]).T
    covered = np.mean((low <= share) & (share <= high))
    assert covered >= LEAST
    assert n < 1000 or covered < 0.98


@pytest.mark.parametrize("copies", [1, 0.3])
@pytest.mark.parametrize(("n", "fixed", "broken"), [(50, 0.04, 0), (200, 0.01, 0.01), (1000, 0.08, 0.05)])
def test_a_paired_difference_is_covered(copies, n, fixed, broken):
    rng, covered = np.random.default_rng(0), []
    for _ in range(RUNS):
        keys = np.repeat(np.arange(n), rng.geometric(copies, n))
        luck, ones = rng.random(n)[keys], np.ones(len(keys))
        first, second = luck < 0.7, (broken <= luck) & (luck < 0.7 + fixed)
        _, low, high = difference(Ratio(first, ones, keys), Ratio(second, ones, keys))
        covered.append(low <= fixed - broken <= high)
    assert np.mean(covered) >= LEAST
    assert n < 1000 or np.mean(covered) < 0.98


@pytest.mark.parametrize("right", [0, 3, 70, 100])
def test_independent_rows_get_the_exact_interval(right):
    share = Ratio(np.arange(100) < right, np.ones(100), np.arange(100))
    assert share.interval == pytest.approx(binomtest(right, 100).proportion_ci())
