"""The statistics of an audit: how large a sample to draw, and what it proves.

The machine's answers are ranked by score and cut into steps. Step t's hypothesis is that its answers and all
before them hold more errors than the precision allows. These are tested in a fixed order on one random
sample, and testing stops at the first failure, so together they risk no more than one test does (Learn then
Test, Angelopoulos et al., 2021). The batch is finite and the sample is of rows, so the test is
hypergeometric, whether or not texts repeat.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # which loads its slow parts only once they are used

_STEPS = 60
_SIZES = np.unique(np.geomspace(30, 20_000, 28).astype(int))  # of samples to consider
_TRIALS = 400
_DOUBT = 0.3  # the standard deviation of the error that all scores' log odds may share
_WORTH_TESTING = 0.05  # the least chance of passing for a step to be included
_LEAST_SPARED = 10  # texts
_MOST_COPIES = (100, 25, 6)  # of a text in an audit: the limits to consider
_LUCK = 2.5  # standard deviations
_FIRST_LOOK = 0.8  # each look's share of the risk that is left


@dataclass(frozen=True, eq=False)
class AuditPlan:
    """The rows that an audit draws, and the steps in which its answers will be tested."""

    steps: np.ndarray  # of each row; -1 if it goes to review in any case
    drawn: np.ndarray  # a mask of the rows
    first_step: int
    spared: float  # the texts that people are expected not to code


class Claim(NamedTuple):
    """What an audit is to show of the answers that it lets through."""

    level: float  # their precision
    risk: float
    budget: float | None = None  # instead: how many errors nobody may have found, in the whole batch


class Tally(NamedTuple):
    """The counts that an audit is tested on. Each has an entry for each step, of that step's own rows."""

    rows: np.ndarray
    sample: np.ndarray
    errors: np.ndarray  # in the sample
    unseen: np.ndarray  # by any person, under any of their text's rows
    found: np.ndarray  # all errors that people have found, in the sample or not


def risk_of_look(confidence_level: float, earlier_looks: int) -> float:
    """Return the risk that one look at an audit's results may take.

    The risks of all looks add up to the whole.
    """
    return (1 - confidence_level) * _FIRST_LOOK * (1 - _FIRST_LOOK) ** earlier_looks


def plan_audit(
    scores: np.ndarray, keys: np.ndarray, claim: Claim, rng: np.random.Generator, *, must_repay: bool = True
) -> AuditPlan | None:
    """Draw the audit that leaves people the fewest texts in all; None if it would spare next to none.

    Scores only steer the choice, which is made by simulation. Wrong ones cost work, never validity. Where
    there is a way to accept rows without an audit, it `must_repay`: vouch for more rows than it draws texts.
    """
    _, texts, copies = np.unique(keys, return_inverse=True, return_counts=True)
    best = None
    # A text with many copies would be drawn anyway, and its luck would drown the evidence on all the others.
    # So it may be cheaper to leave such texts to people, and to audit the rest.
    for most in (len(scores), *(most for most in _MOST_COPIES if most < copies.max(initial=0))):
        rows = copies[texts] <= most
        plan = _best_plan(scores[rows], keys[rows], claim, rng, must_repay=must_repay) if rows.any() else None
        if plan and (best is None or plan.spared > best.spared):
            best = AuditPlan(
                np.full(len(scores), -1), np.zeros(len(scores), bool), plan.first_step, plan.spared
            )
            best.steps[rows], best.drawn[rows] = plan.steps, plan.drawn
    return best


def _best_plan(
    scores: np.ndarray, keys: np.ndarray, claim: Claim, rng: np.random.Generator, *, must_repay: bool
) -> AuditPlan | None:
    """Choose the sample size and first step that spare people the most texts, by simulation, and draw it.

    Return None if no audit is worth its cost.
    """
    cuts = np.unique(np.quantile(-scores, np.arange(1, _STEPS + 1) / _STEPS, method="inverted_cdf"))
    steps = np.searchsorted(cuts, -scores)
    rows = np.bincount(steps)
    mean_scores = np.bincount(steps, scores) / rows
    error_rates = scipy.special.expit(_DOUBT * rng.standard_normal((_TRIALS, 1)) - _log_odds(mean_scores))
    _, firsts, copies = np.unique(keys, return_index=True, return_counts=True)

    def up_to_each_step(of_texts: np.ndarray) -> np.ndarray:
        return np.bincount(steps[firsts], of_texts, len(rows)).cumsum()

    options = []
    for size in _SIZES[len(scores) > _SIZES]:
        share = size / len(scores)
        missed = (1 - share) ** copies  # the chance that none of a text's copies is drawn
        spared, unseen = up_to_each_step(missed), up_to_each_step(copies * missed)
        # People code a drawn row's copies with it, and how many those are is a matter of luck.
        luck = np.sqrt(up_to_each_step(np.where(copies > 1, copies**2.0 * missed * (1 - missed), 0)))
        drawn_texts, few_unseen = up_to_each_step(1 - missed), (unseen - _LUCK * luck).clip(0)
        passes = _simulate_passes(rows, error_rates, share, drawn_texts, few_unseen, claim, rng)
        for first in range(len(rows)):
            reached = np.logical_and.accumulate(passes[:, first:], axis=1).mean(axis=0)
            saved, vouched = (reached @ np.diff(each[first:], prepend=0) for each in (spared, unseen))
            last = first + int((reached >= _WORTH_TESTING).sum()) - 1
            options.append((saved, vouched, share, first, last))
    saved, vouched, share, first, last = max(options, default=(0, 0, 0, 0, -1))
    cost = (1 - (1 - share) ** copies)[steps[firsts] <= last].sum()
    if last < first or saved <= _LEAST_SPARED or (must_repay and vouched <= cost):
        return None
    covered, drawn = np.flatnonzero(steps <= last), np.zeros(len(scores), bool)
    drawn[rng.choice(covered, round(share * len(covered)), replace=False)] = True
    return AuditPlan(np.where(steps <= last, steps, -1), drawn, first, float(saved))


def _simulate_passes(
    rows: np.ndarray,
    error_rates: np.ndarray,
    share: float,
    texts: np.ndarray,
    unseen: np.ndarray,
    claim: Claim,
    rng: np.random.Generator,
) -> np.ndarray:
    """Tell whether each step passes in each trial, by the normal approximation to the test.

    `texts` are those that are drawn up to each step, and `unseen` the rows that people then do not see.
    """
    sample, total = np.round(share * rows.cumsum()), rows.cumsum()
    # The copies of a text are wrong together.
    wrong_texts = rng.binomial(np.diff(texts.round(), prepend=0).astype(int), error_rates).cumsum(axis=1)
    errors = wrong_texts * np.maximum(sample / texts.round().clip(1), 1)
    found = errors * np.maximum((total - unseen) / np.maximum(sample, 1), 1)  # with their copies
    rate = (_most_errors(total, unseen, found, claim) + 1) / total
    spread = np.sqrt(sample * rate * (1 - rate).clip(0) * (1 - share))
    return (rate > 1) | (errors + 0.5 <= sample * rate + scipy.special.ndtri(claim.risk) * spread)


def _most_errors(rows: np.ndarray, unseen: np.ndarray, found: np.ndarray, claim: Claim) -> np.ndarray:
    """Return the most errors that the rows up to each step may hold while the claim is true.

    People mostly take right answers away, so the precision must also hold for the rows that they leave.
    """
    if claim.budget is not None:
        return np.floor(found + claim.budget + 1e-9)
    return np.floor(np.minimum((1 - claim.level) * rows, found + (1 - claim.level) * unseen) + 1e-9)


def last_passed(tally: Tally, first_step: int, claim: Claim) -> int | None:
    """Return the last step of the unbroken run that passes the audit from `first_step`, or None.

    A step passes if the sample rules out too many errors, and people have not since found a number of errors
    that it also rules out, which would show that the sample misled.
    """
    rows, sample, errors, unseen, found = (counts.cumsum()[first_step:] for counts in tally)

    def is_ruled_out(total: np.ndarray) -> np.ndarray:
        chance = scipy.stats.hypergeom.cdf(errors, rows, np.clip(total, 0, rows).astype(int), sample)
        return (total > rows) | (chance <= claim.risk)

    passes = is_ruled_out(_most_errors(rows, unseen, found, claim) + 1) & ~is_ruled_out(found)
    count = int(np.logical_and.accumulate(passes).sum())
    return first_step + count - 1 if count else None


def optimism(scores: np.ndarray, right: np.ndarray) -> float:
    """Estimate by how much the scores' log odds were too high, with a standard normal prior."""
    odds = _log_odds(scores)
    return float(
        scipy.optimize.brentq(
            lambda shift: scipy.special.expit(odds - shift).sum() - right.sum() - shift, -50, 50
        )
    )


def lowered(scores: np.ndarray, shift: float) -> np.ndarray:
    """Take a shift off the scores' log odds."""
    return scipy.special.expit(_log_odds(scores) - shift)


def _log_odds(scores: np.ndarray) -> np.ndarray:
    """Convert probabilities to log odds, keeping them clear of 0 and 1."""
    return scipy.special.logit(scores.clip(1e-4, 1 - 1e-4))
