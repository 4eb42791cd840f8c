"""Rounds that come before a batch's audit, while the rows that may yet be spared stay out of the queue.

A trial shows what a new adviser is worth. A lesson has rows that people would have to code in any case, so
it costs nothing, and the next model learns from it. Once too few of those are left, a further lesson would
take rows that the audit could spare, and the audit is drawn instead.
"""

import numpy as np

from taxolearn._project.facts import ACCURACY, LESSON, MODEL, Round, Target
from taxolearn._project.store import audits, proposals
from taxolearn._project.store.database import Database

_TRIAL, _TRIED = 60, 45  # opinions to check, and how many will do
_WORTH_A_TRIAL = 200  # texts with an opinion
_FEW_EXAMPLES, _WORTH_LESSONS = 100, 400  # a start from nothing has fewer examples, and more texts
_LESSON = 0.07, 100, 1000  # the smallest lesson: a share of the batch's rows, its least and its most
_MARGIN = 2.5  # standard errors by which the model's answers must beat the target, for a sample to show it
_NEARLY_DONE = 0.2  # of a round's texts may be left, since coders skip some


def pending(db: Database, batch: int) -> Round | None:
    """Return a batch's latest round if it is a trial or a lesson, and otherwise None."""
    rounds = audits.rounds(db, batch)
    return rounds[-1] if rounds and rounds[-1].purpose else None


def is_done(db: Database, round: Round) -> bool:
    """Tell whether people have coded nearly all the texts that a trial or a lesson queued."""
    return proposals.still_queued(db, round) <= _NEARLY_DONE * round.asked


def trial(offers: np.ndarray, n_checked: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the offers that people should check to test a new adviser, and return their indices.

    There are none if `n_checked` of its opinions are enough already, or if it has given too few.
    """
    texts = _one_of_each(offers, offers["is_advised"])
    if n_checked >= _TRIED or len(texts) < _WORTH_A_TRIAL:
        return texts[:0]
    return rng.choice(texts, _TRIAL - n_checked, replace=False)


def starts_from_nothing(offers: np.ndarray, n_examples: int) -> bool:
    """Tell whether there are so few examples, and so many texts, that lessons should come first."""
    return n_examples < _FEW_EXAMPLES and len(np.unique(offers["key"])) >= _WORTH_LESSONS


def unlikely_to_pass(offers: np.ndarray, target: Target, batch_rows: int) -> np.ndarray:
    """Return the index of one offer for each text that no audit is likely to certify."""
    hopeful = np.zeros(len(offers), bool)
    scored = np.flatnonzero(~np.isnan(offers["score"]))
    ranked = scored[np.argsort(-offers["score"][scored], kind="stable")]
    if target.measure == ACCURACY:
        hopeful[ranked] = (1 - offers["score"][ranked]).cumsum() <= (1 - target.level) * batch_rows
    else:
        for source in np.unique(offers["source"]):
            own = ranked[offers["source"][ranked] == source]
            surplus = (offers["score"][own] - target.level).cumsum()
            spread = np.sqrt(target.level * (1 - target.level) * np.arange(1, len(own) + 1))
            provable = np.flatnonzero(surplus >= _MARGIN * spread)
            if source != MODEL.encode() or not len(provable):  # a slim hope is better than none
                provable = np.flatnonzero(surplus >= 0)
            hopeful[own[: provable.max(initial=-1) + 1]] = True
    return _one_of_each(offers, ~hopeful)


def lesson_size(n_unlikely: int, n_examples: int, batch_rows: int) -> int:
    """Return the size of the next lesson, or 0 if the audit is due. Lessons grow, so as to be few."""
    share, least, most = _LESSON
    smallest = int(np.clip(share * batch_rows, least, most))
    return 0 if n_unlikely < smallest else min(n_unlikely, max(smallest, n_examples // 2))


def _one_of_each(offers: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the index of one offer for each distinct text, among those that a mask chooses."""
    places = np.flatnonzero(chosen)
    return places[np.unique(offers["key"][places], return_index=True)[1]]


def in_words(round: Round) -> str:
    """Return a few sentences on what a trial or a lesson is for, and on what to do next."""
    if round.purpose == LESSON:
        why = f"the model is to learn from {round.asked:,} texts that people must code in any case"
    else:
        why = f"a random {round.asked:,} texts are to show what the second opinion is worth"
    return f"Before the audit, {why}. Code the queue, and run again. The other rows wait until then."
