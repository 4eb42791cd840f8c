"""Thresholds that keep a precision, by Learn then Test (Angelopoulos et al., 2021).

Planning rows, on which the calibration was fitted, lay out a sequence of thresholds. Testing rows, used
for nothing else, try them in that order with an exact binomial test and stop at the first failure. So
however many are tried, the chance of passing a bad one stays within the risk of a single test.

New texts and texts known from training are tested apart, so the promise holds for any mix of them.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from taxolearn._arrays.checks import require, require_array
from taxolearn._runtime.parameters import check_share
from taxolearn._trust.drift import Profile
from taxolearn._trust.fallbacks import deepest_safe

HELD_OUT, CROSS_VALIDATED, OUTDATED, OVERLAPPING = "held-out", "cross-validated", "outdated", "overlapping"
RESTRICTED = "restricted"
_ESTIMATES = {
    HELD_OUT: "Estimate, from {:,} held-out rows",
    CROSS_VALIDATED: "Estimate, cross-validated on {:,} training rows (calibrate on new rows to be sure)",
    OUTDATED: "Estimate, from {:,} rows before the model was updated (calibrate on new rows to be sure)",
    OVERLAPPING: "Estimate, from {:,} rows of which some were seen in training",
}

CONFIDENCE_LEVEL = 0.9
PLANNING_SHARE = 1 / 3
NEVER = math.inf
_ACCEPT_RISK = 0.8  # its share of the risk, since a full label is worth more than a parent
_PRIOR_ROWS = 50  # in planning, the model's own confidence counts as this many rows' outcomes


class PassedAnswers(NamedTuple):
    """The answers that a threshold lets through."""

    confidence: np.ndarray
    right: np.ndarray
    repeated: np.ndarray


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What a model said of held-out rows, and whether it was right. -1 marks an answer never given."""

    confidence: np.ndarray
    right: np.ndarray
    fallback_confidence: np.ndarray  # rows by fallbacks, deepest first
    fallback_right: np.ndarray
    repeated: np.ndarray | None = None  # the row is a further copy of a new text
    disputed: np.ndarray | None = None  # training gave the row's text different labels

    def __post_init__(self) -> None:
        require_array(self.confidence, "confidences", np.float64, None)
        require_array(self.fallback_confidence, "fallback confidences", np.float64, len(self), None)
        require_array(self.fallback_right, "fallback outcomes", bool, *self.fallback_confidence.shape)
        require(self.fallback_right.shape[1], "room for a fallback")
        for marks in (self.right, self._marks(self.repeated), self._marks(self.disputed)):
            require_array(marks, "outcomes", bool, len(self))

    def __len__(self) -> int:
        return len(self.confidence)

    @property
    def n_distinct(self) -> int:
        """The number of rows that are no further copy of a text."""
        return len(self) - int(self._marks(self.repeated).sum())

    def accepted(self, threshold: float, precision: float) -> PassedAnswers:
        """Return the answers that would be accepted at this threshold."""
        rows = are_accepted(self.confidence, self._marks(self.disputed), threshold, precision)
        return PassedAnswers(self.confidence[rows], self.right[rows], self._marks(self.repeated)[rows])

    def backed_off(self, threshold: float, precision: float, *, accept: float) -> PassedAnswers:
        """Return the broader answers that this threshold would give to the rows below `accept`."""
        safe, place = deepest_safe(self.fallback_confidence, threshold, precision)
        accepted = are_accepted(self.confidence, self._marks(self.disputed), accept, precision)
        rows = np.flatnonzero(safe & ~accepted)
        chosen = rows, place[rows]
        return PassedAnswers(
            self.fallback_confidence[chosen], self.fallback_right[chosen], self._marks(self.repeated)[rows]
        )

    def _marks(self, marks: np.ndarray | None) -> np.ndarray:
        """Return a mask of the rows as it is, or one that is all false for None."""
        return np.zeros(len(self), bool) if marks is None else marks


def are_accepted(
    confidence: np.ndarray, disputed: np.ndarray, threshold: float | np.ndarray, precision: float
) -> np.ndarray:
    """Return the mask of the answers whose confidence reaches the threshold.

    A `disputed` text, which people coded both ways, must also reach the precision on its own, since a batch
    may be full of it.
    """
    return confidence >= np.where(disputed, np.maximum(threshold, precision), threshold)


@dataclass(frozen=True)
class Promise:
    """What `decide` promises at one precision, and on what evidence. Printing it says so in words.

    Attributes
    ----------
    precision : float
        The share of the answers that is to be right.
    confidence_level : float
        The chance that a guarantee holds.
    guaranteed : bool
        Whether it is a guarantee, and not just an estimate.
    rows : int
        The number of distinct rows that it was measured on.
    rows_needed : int
        The fewest rows for any promise at all, even if the model were always right.
    accept_threshold : float
        The confidence from which a label is accepted; infinite if none can be.
    parent_threshold : float
        The same for backing off to a broader category.
    basis : str
        What those rows were: "held-out", "cross-validated", "outdated", "overlapping" or "restricted".
    left_out : int
        The number of calibration rows that were left out for a label outside the taxonomy.
    known : Promise or None
        The promise for texts known from training, if enough were measured. The rest is then for new texts.
    has_overrides : bool
        Whether a project's matches and rules answer before the model does.
    """

    precision: float
    confidence_level: float
    guaranteed: bool
    rows: int
    rows_needed: int
    accept_threshold: float
    parent_threshold: float
    basis: str = HELD_OUT
    left_out: int = 0
    known: Promise | None = None
    has_overrides: bool = False

    @property
    def _answers_nothing(self) -> bool:
        """Whether no threshold passed, so that every row goes to review."""
        return self.accept_threshold == self.parent_threshold == NEVER

    def _restricted(self) -> Promise:
        """Return the promise as it stands when answers are restricted to some categories: no guarantee."""
        return replace(self, guaranteed=False, basis=RESTRICTED)

    def _verdicts(
        self, confidence: np.ndarray, fallback_confidence: np.ndarray, known: np.ndarray, disputed: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Apply the thresholds.

        Return which rows are accepted, which are backed off, and to which fallback.
        """
        other = self.known or self
        accept = np.where(known, other.accept_threshold, self.accept_threshold)
        parent = np.where(known, other.parent_threshold, self.parent_threshold)
        accepted = are_accepted(confidence, disputed, accept, self.precision)
        safe, place = deepest_safe(fallback_confidence, parent[:, None], self.precision)
        return accepted, safe & ~accepted, place

    def __str__(self) -> str:
        target = f"{100 * self.precision:g}% precision"
        answers_known = self.known is not None and not self.known._answers_nothing
        if self.basis == RESTRICTED and (answers_known or not self._answers_nothing):
            return (
                f"No precision is promised under a restriction. The thresholds are those for {target} over "
                "all categories, and some branches fall short of it."
            )
        sentences = [self._of_new_texts(target, "all new texts" if answers_known else "all rows")]
        if self.known and answers_known:
            sentences.append(f"Texts known from training have {target} on their own. {self.known._grounds}.")
        elif self.known and not self._answers_nothing:
            sentences.append("Texts known from training go to review, since their labels vary too much.")
        if self.left_out and (answers_known or not self._answers_nothing):
            sentences.append(
                f"It leaves out {self.left_out:,} rows with a label outside the taxonomy, so work that has "
                "such rows will fall short; --unknown-labels wrong counts them."
            )
        if self.has_overrides:
            sentences.append(
                "That is for the model's own answers. A match or a rule is accepted if its record in the "
                f"project suggests {target}, which is an estimate."
            )
        return " ".join(sentences)

    @property
    def _grounds(self) -> str:
        """The phrase that says whether it is a guarantee or an estimate, and from how many rows."""
        if self.guaranteed:
            return (
                f"Guarantee, at {100 * self.confidence_level:g}% confidence from {self.rows:,} held-out rows"
            )
        return _ESTIMATES[self.basis].format(self.rows)

    def _of_new_texts(self, target: str, unanswered: str) -> str:
        """Say what is promised for texts unseen in training, or why nothing is."""
        if self.rows < self.rows_needed:
            return (
                f"Too few rows to promise {target}, so {unanswered} go to review. Texts unseen in "
                f"training are counted once each: there were {self.rows:,}, and at least "
                f"{self.rows_needed:,} are needed. Calibrate on more new texts."
            )
        if self._answers_nothing:
            return (
                f"{self.rows:,} calibration rows show no threshold with {target}, so {unanswered} go to "
                "review. Ask for less, or calibrate on more held-out rows."
            )
        return (
            f"{self._grounds}: accepted rows and backed-off rows each have {target}. This is for texts that "
            "are unseen in training and like those rows, and holds overall, not for each category."
        )


@dataclass(frozen=True, eq=False)
class Certificate:
    """The evidence for a promise at any precision."""

    planning: Outcomes
    testing: Outcomes
    basis: str
    left_out: int = 0
    known: Certificate | None = None  # for known texts. Without it, they take the thresholds of new ones
    profile: Profile = field(default_factory=Profile)  # of the new texts

    def __post_init__(self) -> None:
        require(self.basis in _ESTIMATES and self.left_out >= 0, "a known basis")
        require(isinstance(self.known, Certificate | None) and isinstance(self.profile, Profile), "its parts")

    def promise(self, precision: float, confidence_level: float) -> Promise:
        """Return the thresholds and the promise that the evidence supports at this precision."""
        return self._cached_promise(
            check_share("precision", precision), check_share("confidence_level", confidence_level)
        )

    def outdated(self) -> Certificate:
        """Return the certificate for a model that has changed: outdated, and so only an estimate."""
        return replace(self, basis=OUTDATED, known=self.known.outdated() if self.known else None)

    @cached_property
    def _cached_promise(self) -> Callable[[float, float], Promise]:
        """`_promise`, with a cache of its results."""
        return lru_cache(self._promise)

    def _promise(self, precision: float, confidence_level: float) -> Promise:
        """Test new and known texts apart, and join their promises."""
        if self.known is None:
            return self._tested(precision, confidence_level, 1 - confidence_level)
        risk = 1 - confidence_level
        if HELD_OUT in (self.basis, self.known.basis):
            risk /= 2  # the two guarantees share it
        new, known = (each._tested(precision, confidence_level, risk) for each in (self, self.known))
        return replace(new, known=known)

    def _tested(self, precision: float, confidence_level: float, whole_risk: float) -> Promise:
        """Find the thresholds for accepting and for backing off that pass the test within `whole_risk`."""
        risk, parent_risk = _ACCEPT_RISK * whole_risk, (1 - _ACCEPT_RISK) * whole_risk
        rows = self.planning.n_distinct + self.testing.n_distinct
        needed = math.ceil(math.ceil(math.log(risk) / math.log(precision)) / (1 - PLANNING_SHARE))
        accept = parent = NEVER
        if rows >= needed:
            steps = int(np.clip(len(self.testing) // 40, 10, 100))
            grid = _threshold_grid(self.planning.confidence, steps)
            accept = self._lowest_passed(Outcomes.accepted, grid, precision, risk)
            # The same rows chose which are left to back off, so all possible choices share the risk.
            left = self.planning.fallback_confidence[self.planning.confidence < accept]
            grid = _threshold_grid(left[left >= precision], 100)
            backed_off = partial(Outcomes.backed_off, accept=accept)
            parent = self._lowest_passed(backed_off, grid, precision, parent_risk / (steps + 1), alone=True)
        guaranteed = self.basis == HELD_OUT and not self.left_out
        return Promise(
            precision, confidence_level, guaranteed, rows, needed, accept, parent, self.basis, self.left_out
        )

    def _lowest_passed(
        self,
        answers: Callable[[Outcomes, float, float], PassedAnswers],
        falling: np.ndarray,
        precision: float,
        risk: float,
        *,
        alone: bool = False,
    ) -> float:
        """Test `falling` thresholds in order, and return the last before the first failure, or NEVER.

        With `alone`, the least sure third of the answers must reach the precision without the others.
        """
        # The highest thresholds let too few rows through to prove anything: start where a pass is likeliest.
        strengths = [_expected_z(answers(self.planning, each, precision), precision) for each in falling]
        passed = NEVER
        for threshold in falling[np.argmax(strengths) if strengths else 0 :]:
            given = answers(self.testing, threshold, precision)
            # Rows as they come are what is promised. Each text once guards against rows that were copied.
            if not (
                _proves(given.right, precision, risk)
                and _proves(given.right[~given.repeated], precision, risk)
            ):
                break
            if alone:
                least_sure = np.argsort(given.confidence)[: len(given.right) // 3 + 1]
                if given.right[least_sure].mean() < precision:
                    break
            passed = float(threshold)
        return passed


def _proves(right: np.ndarray, precision: float, risk: float) -> bool:
    """Tell whether these outcomes show the precision at this risk, by an exact binomial test."""
    from scipy.special import bdtrc  # slow to import, and plain predicting does not need it

    return bool(right.any() and bdtrc(int(right.sum()) - 1, len(right), precision) <= risk)


def _threshold_grid(confidences: np.ndarray, steps: int) -> np.ndarray:
    """Return at most `steps` falling thresholds, each of which lets about as many more answers through."""
    given = confidences[confidences >= 0]
    return np.unique([0, *np.quantile(given, np.arange(1, steps) / steps)])[::-1] if len(given) else given


def _expected_z(given: PassedAnswers, precision: float) -> float:
    """Estimate how clearly these answers would pass the test: its expected z-score, up to a factor."""
    confidences, right = given.confidence, given.right
    if not len(confidences):
        return -math.inf
    expected = (right.sum() + _PRIOR_ROWS * confidences.mean()) / (len(right) + _PRIOR_ROWS)
    spread = math.sqrt(max(expected * (1 - expected), 0)) + math.sqrt(precision * (1 - precision))
    return (expected - precision) * math.sqrt(len(confidences)) / spread
