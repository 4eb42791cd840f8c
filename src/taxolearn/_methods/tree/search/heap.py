"""The best k of a stream of scored labels, as a heap with the worst on top."""

import numpy as np

from taxolearn._runtime.jit import inlined


@inlined
def replace_worst(scores: np.ndarray, labels: np.ndarray, size: int, score: float, label: int) -> None:
    """Replace the lowest score in a heap of `size` entries by this one, with its label."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        # Take the lower child by arithmetic, since a branch would be mispredicted half the time.
        child += child + 1 < size and scores[np.uint64(child + 1)] < scores[np.uint64(child)]
        if scores[np.uint64(child)] >= score:
            break
        scores[np.uint64(at)], labels[np.uint64(at)] = scores[np.uint64(child)], labels[np.uint64(child)]
        at = child
    scores[np.uint64(at)], labels[np.uint64(at)] = score, label


@inlined
def sort_best_first(scores: np.ndarray, labels: np.ndarray) -> None:
    """Sort a heap in place, from the highest score down."""
    for last in range(len(scores) - 1, 0, -1):
        score, label = scores[last], labels[last]
        scores[last], labels[last] = scores[0], labels[0]
        replace_worst(scores, labels, last, score, label)
