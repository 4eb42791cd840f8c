"""Choosing among the possible readings of a file. Every guess at a hierarchy or at labels ends here."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from taxolearn._data.options import TableOptions
from taxolearn._runtime.errors import InputError

Result = TypeVar("Result")

# Scores. A guess starts from how plainly the file shows its form, and loses by each check that it fails.
STATED = 1.0  # the headings or the format say so
SHOWN = 0.8  # the cells have a pattern that seldom comes by chance
LIKELY = 0.6  # they fit it
POSSIBLE = 0.5  # they do not speak against it
PLAIN = 0.4  # it assumes nothing: a flat list, or a label in each cell
_FLOOR, _LEAD = 0.3, 0.1


@dataclass(frozen=True)
class Guess(Generic[Result]):
    """One possible reading of a file: how likely it is, and a function that carries it out."""

    score: float
    options: Mapping[str, object]  # which would ask for this reading
    read: Callable[[], Result]


def share(outcomes: Iterable[object]) -> float:
    """Return the share of the outcomes that are true, or 0 if there are none."""
    passed = list(map(bool, outcomes))
    return sum(passed) / max(len(passed), 1)


def is_close(score: float, best: float) -> bool:
    """Whether a guess is good enough to count, beside the best so far."""
    return score >= _FLOOR and round(best - score, 6) < _LEAD


def choose(
    guesses: Iterable[Guess[Result]],
    *,
    agree: Callable[[Result, Result], bool],
    describe: Callable[[Result], str],
    error: Callable[[str], InputError],
    check: Callable[[Result], float] = lambda _: 1.0,
    options: type[TableOptions] = TableOptions,
) -> Result | None:
    """Return what the best guess reads, or None if none fits. Raise if one nearly as good reads otherwise.

    `check` gives the share of its score that a reading keeps. Only guesses that could still matter are read.
    """
    tried: list[tuple[float, Result, Guess[Result]]] = []
    best, fault = 0.0, None

    for guess in sorted(guesses, key=lambda guess: -guess.score):
        if not is_close(guess.score, best):
            break
        try:
            result = guess.read()
        except InputError as failure:
            if guess.score >= SHOWN and not tried:
                raise  # the form is plain, so the fault is in the file
            fault = fault or failure
            continue
        tried.append((guess.score * check(result), result, guess))
        best = max(best, tried[-1][0])
    rivals: list[tuple[Result, Guess[Result]]] = []
    for score, result, guess in sorted(tried, key=lambda entry: -entry[0]):
        if is_close(score, best) and not any(agree(other, result) for other, _ in rivals):
            rivals.append((result, guess))
    if len(rivals) > 1:
        choices = (f"\n  {options.flags(guess.options)}\n    gives {describe(it)}" for it, guess in rivals)
        raise error(f"It can be read in {len(rivals)} ways. Choose one:{''.join(choices)}")
    if fault and not rivals:
        raise fault
    return rivals[0][0] if rivals else None
