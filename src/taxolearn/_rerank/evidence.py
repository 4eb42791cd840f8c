"""What speaks for each candidate. None of it says which label that is, so one small model serves all."""

from typing import NamedTuple

import numpy as np

from taxolearn._arrays.rows import Rows
from taxolearn._rerank.neighbours import N_MEASURES, measure
from taxolearn._rerank.precedents import Precedents
from taxolearn._runtime.jit import kernel
from taxolearn._taxonomy.labels import Labels

_N_BASIC = 8
_HOPELESS = 1.2  # a margin this far behind hardly ever wins, and is not worth comparing
SHARPNESS = 5.0  # log-odds for each unit of margin


class Candidates(NamedTuple):
    """The first stage's best labels: rows by ranks, padded with -1."""

    numbers: np.ndarray
    margins: np.ndarray
    supports: np.ndarray
    words: np.ndarray  # each row's number of words, and of known words


def n_values(precedents: Precedents) -> int:
    return _N_BASIC + precedents.n_views * N_MEASURES


def place_of(view: int, measure: int) -> int:
    return _N_BASIC + view * N_MEASURES + measure


def gather(
    precedents: Precedents, families: np.ndarray, X: Rows, found: Candidates, exclusive: bool
) -> np.ndarray:
    """Rows by ranks by values, of which the first is the margin."""
    to_beat = found.margins[:, :1] if exclusive else np.minimum(found.margins[:, :1], 0)
    hopeful = np.where(found.margins >= to_beat - _HOPELESS, found.numbers, np.int32(-1))
    measures = measure(precedents.store, X, hopeful).reshape(*hopeful.shape, precedents.n_views * N_MEASURES)
    return _evidence(found, families, measures)


@kernel
def _evidence(found: Candidates, families: np.ndarray, measures: np.ndarray) -> np.ndarray:
    n_rows, k = found.numbers.shape
    out, shares = np.zeros((n_rows, k, _N_BASIC + measures.shape[2]), np.float32), np.empty(k, np.float32)
    for row in range(n_rows):
        numbers, margins, words = found.numbers[row], found.margins[row], found.words[row]
        count, total = 0, 0.0
        while count < k and numbers[count] >= 0:
            shares[count] = np.exp(SHARPNESS * (margins[count] - margins[0]))
            total += shares[count]
            count += 1
        known, length = words[1] / max(words[0], 1), np.log1p(words[0])
        for rank in range(count):
            own = out[row, rank]
            own[0], own[1], own[2] = min(max(margins[rank], -3), 3), shares[rank] / total, 1 / (1 + rank)
            own[3], own[4], own[5] = found.supports[row, rank], known, length
            for other in range(count):
                for level in range(2):
                    related = families[numbers[other], level] == families[numbers[rank], level]
                    own[6 + level] += shares[other] / total * related
            for at in range(measures.shape[2]):
                own[_N_BASIC + at] = measures[row, rank, at]
    return out


def families_of(labels: Labels) -> np.ndarray:
    """Each label's parent and grandparent. A label that has none stands in for it."""
    hierarchy = labels.hierarchy
    paths = ([label, label, *hierarchy.path(label)] for label in labels.ids)
    return np.array([(hierarchy.index(path[-2]), hierarchy.index(path[-3])) for path in paths], np.int32)
