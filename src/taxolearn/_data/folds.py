"""Which rows to hold out. Rows with one key stay on one side, since a seen text is too easy."""

from collections.abc import Iterator

import numpy as np

from taxolearn._arrays.sets import is_among
from taxolearn._arrays.shuffle import derive_seed

Fold = tuple[np.ndarray, np.ndarray]  # rows to train on, and rows to score

_ENOUGH_HELD_OUT = 8000
_SMALL = 3000  # rows. Fits are so quick here that every row takes its turn
_MOST_TRAINING_ROWS = 200_000
_AFFORDABLE = 100_000  # rows times folds


def random_positions(keys: np.ndarray, seed: int) -> np.ndarray:
    """Draw a random number from 0 to below 1 for each row, the same for rows with one key."""
    distinct, group_of_row = np.unique(keys, return_inverse=True)
    return (np.random.default_rng(seed).permutation(len(distinct)) / len(distinct))[group_of_row]


def grouped_folds(keys: np.ndarray, seed: int, n_folds: int, share: float, used: float = 1) -> Iterator[Fold]:
    """Yield rows to train on and rows to score, with all rows of a key on one side.

    Each fold holds out `share` of the keys. Only the share `used` of them takes part at all.
    """
    place = random_positions(keys, seed)
    for number in range(n_folds):
        held_out = (place >= number * share) & (place < (number + 1) * share)
        training = ~held_out & (place < used)
        if held_out.any() and training.any():
            yield np.flatnonzero(training), np.flatnonzero(held_out)


def calibration_folds(keys: np.ndarray, seed: int, *, thorough: bool = False) -> Iterator[Fold]:
    """Yield folds that hold out enough rows to calibrate on, at a bounded cost.

    `thorough` asks for more, which a second stage can use.

    Beside whole keys, a fold holds out a like share of the rows that repeat, which stand for known texts.
    """
    n_rows = max(len(keys), 1)
    share = min(0.2, _ENOUGH_HELD_OUT / n_rows)
    if n_rows <= _SMALL:
        n_folds = 5
    elif share * n_rows < _ENOUGH_HELD_OUT / 2:
        n_folds = 2
    else:
        n_folds = 1
    if thorough:
        n_folds = max(n_folds, min(5, _AFFORDABLE // n_rows))
    used = share + _MOST_TRAINING_ROWS / n_rows
    _, key_of_row, copies = np.unique(keys, return_inverse=True, return_counts=True)
    turns = np.random.default_rng(seed).random(len(keys)) // share
    folds = grouped_folds(keys, derive_seed(seed, n_rows), n_folds, share, used)
    for turn, (training, testing) in enumerate(folds):
        moved = (turns[training] == turn) & (copies[key_of_row[training]] > 1)
        moved &= is_among(keys[training], keys[training[~moved]])
        yield training[~moved], np.sort(np.append(testing, training[moved]))


def one_of_each(keys: np.ndarray) -> np.ndarray:
    """Pick a random row for each key, and return those in order.

    Copies of a text are no further evidence of anything.
    """
    shuffled = np.random.default_rng(0).permutation(len(keys))
    return np.sort(shuffled[np.unique(keys[shuffled], return_index=True)[1]])
