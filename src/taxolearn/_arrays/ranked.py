"""Tables of each row's ranked columns, padded with -1: from scores, and to and from a sparse matrix."""

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import offsets

_FEW = 16  # up to here, finding the largest again and again is quicker than sorting

SHARPNESS = 5.0  # log-odds for each unit of a label's margin, before any calibration


def scattered(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    """Return the matrix that has values[i, j] at [i, columns[i, j]], but for the columns that are -1."""
    real = columns >= 0
    return sparse.csr_array((values[real], columns[real], offsets(real.sum(axis=1))), (len(columns), width))


def entries(matrix: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
    """Return matrix[i, columns[i, j]] for all i and j, and zero where the column is -1."""
    out = np.zeros(columns.shape, matrix.dtype)
    rows, places = np.nonzero(columns >= 0)
    if len(rows):
        out[rows, places] = matrix[rows, columns[rows, places]]
    return out


def best_k(scores: np.ndarray, k: int, allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's k best allowed columns and their scores, as `Scorer.top_k` does.

    Of equal scores the first wins, whatever k is. `scores` is overwritten.
    """
    if allowed is not None:
        scores[:, ~allowed] = -np.inf
    numbers, margins = np.full((len(scores), k), -1, np.int32), np.full((len(scores), k), -np.inf, np.float32)
    if k <= _FEW:
        rows = np.arange(len(scores))
        for rank in range(k):
            numbers[:, rank] = best = scores.argmax(axis=1)
            margins[:, rank] = scores[rows, best]
            scores[rows, best] = -np.inf
    else:
        order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        numbers[:, : order.shape[1]] = order
        margins[:, : order.shape[1]] = np.take_along_axis(scores, order, axis=1)
    numbers[margins == -np.inf] = -1
    return numbers, margins


def joined(parts: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate the label numbers and the margins of several batches' rankings."""
    numbers, margins = zip(*parts, strict=True)
    return np.concatenate(numbers), np.concatenate(margins)
