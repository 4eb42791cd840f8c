"""Sets of 64-bit keys, by sorting. From version 2.3 NumPy hashes them, which takes ten times as long."""

import numpy as np


def distinct(keys: np.ndarray) -> np.ndarray:
    """Return each key once, in rising order, as `np.unique` does."""
    rising = np.sort(keys)
    return np.delete(rising, np.flatnonzero(rising[1:] == rising[:-1]))


def is_among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mark the keys that are among the others, as `np.isin` does."""
    found, order = np.zeros(len(keys), bool), np.argsort(keys)
    if len(others):
        rising, wanted = np.sort(others), keys[order]
        found[order] = rising.take(rising.searchsorted(wanted), mode="clip") == wanted
    return found


def without(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the distinct keys that are not among the others, as `np.setdiff1d` does."""
    return distinct(keys[~is_among(keys, others)])
