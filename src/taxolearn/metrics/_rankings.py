"""Measures of ranked labels and of their probabilities."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._runtime.errors import InputError
from taxolearn._runtime.parameters import check_whole
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn.metrics._answers import Answers, Classes, LabelRows, values_at

BINS = 15


class Reliability(NamedTuple):
    """A reliability diagram: the rows, mean confidence and accuracy of each bin that has rows."""

    rows: np.ndarray
    confidence: np.ndarray
    accuracy: np.ndarray

    @classmethod
    def of(cls, confidence: np.ndarray, right: np.ndarray, bins: int = BINS) -> "Reliability":
        """Put the rows in bins of equal width by their confidence. `right` marks the rows that are right."""
        places = np.clip(np.ceil(confidence * bins).astype(int) - 1, 0, bins - 1)
        rows = np.bincount(places)
        used = rows > 0
        mean_confidence = np.bincount(places, confidence)[used] / rows[used]
        accuracy = np.bincount(places, right)[used] / rows[used]
        return cls(rows[used], mean_confidence, accuracy)

    @property
    def error(self) -> float:
        """The expected calibration error: the bins' mean gap between confidence and accuracy, by rows."""
        return float(np.average(np.abs(self.confidence - self.accuracy), weights=self.rows))


def precision_at_k(
    y_true: LabelRows,
    y_pred: LabelRows,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    k: int = 1,
) -> float:
    """Compute P@k, the share of the rows' first k places that hold a true label. An empty place is wrong.

    Parameters
    ----------
    y_true, taxonomy, classes
        As for `hierarchical_f1`.
    y_pred : ranked labels
        A list of labels for each row, best first; the pair that `predict_top_k` returns; or a matrix of
        scores, such as that of `predict_proba`.
    k : int
        The number of places that count.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> from taxolearn import metrics
    >>> metrics.precision_at_k([["apple", "pear"]], [["apple", "saw", "pear"]], k=2)
    0.5
    """
    check_whole("k", k, 1)
    answers = Answers.read(y_true, y_pred, taxonomy, classes, ranked=True)
    return float(answers.hits[answers.ranks < k].sum() / (k * answers.true.shape[0]))


def ndcg_at_k(
    y_true: LabelRows,
    y_pred: LabelRows,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    k: int = 5,
) -> float:
    """Compute nDCG@k, the mean gain of a row's first k labels as a share of the most that it can gain.

    A true label at place i gains 1 / log2(i + 1). A row with no true label scores 0.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `precision_at_k`.
    k : int
        The number of places that count.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> from taxolearn import metrics
    >>> metrics.ndcg_at_k(["pear"], [["apple", "saw", "pear"]], k=3)
    0.5
    """
    check_whole("k", k, 1)
    answers = Answers.read(y_true, y_pred, taxonomy, classes, ranked=True)
    gains = 1 / np.log2(np.arange(min(k, len(answers.hierarchy))) + 2)
    ranks, n_true = answers.ranks, np.diff(answers.true.indptr)
    found = answers.hits & (ranks < k)
    ideal = np.cumsum(gains)[np.minimum(n_true[answers.rows[found]], k) - 1]
    return float((gains[ranks[found]] / ideal).sum() / len(n_true))


def micro_average_precision(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the area under the precision-recall curve of all pairs of a row and a node.

    A node scores as the best label at or under it. Pairs with no score share the last place.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `precision_at_k`.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> import numpy as np
    >>> from taxolearn import metrics
    >>> true, probabilities = ["apple", "pear"], np.array([[0.75, 0.25], [0.75, 0.25]])
    >>> metrics.micro_average_precision(true, probabilities, classes=["apple", "pear"])
    0.5
    """
    answers = Answers.read(y_true, y_pred, taxonomy, classes, ranked=True)
    ancestry = answers.ancestry()
    falling = np.argsort(-answers.scores)
    entries, nodes = ancestry[answers.nodes[falling]].nonzero()
    rows, scores = answers.rows[falling][entries], answers.scores[falling][entries]
    best = np.unique(rows * len(answers.hierarchy) + nodes, return_index=True)[1]
    return average_precision(answers.true @ ancestry, rows[best], nodes[best], scores[best])


def average_precision(
    true: sparse.csr_array, rows: np.ndarray, columns: np.ndarray, scores: np.ndarray
) -> float:
    """Compute the average precision of scores for some distinct cells of the indicator matrix `true`.

    The cells that have no score share the last place.
    """
    if not true.nnz:
        return 0.0
    _, places, tied = np.unique(-scores, return_inverse=True, return_counts=True)
    found = np.bincount(places, values_at(true, rows, columns))
    precision = np.cumsum(found) / np.cumsum(tied)
    last_precision = true.nnz / true.shape[0] / true.shape[1]
    return float((found @ precision + (true.nnz - found.sum()) * last_precision) / true.nnz)


def calibration_error(
    y_true: LabelRows,
    y_pred: LabelRows,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    bins: int = BINS,
) -> float:
    """Compute the expected gap between the best label's probability and how often that label is true.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `precision_at_k`.
    bins : int
        The number of bins of equal width into which the probabilities are put. Each weighs as its rows do.

    Returns
    -------
    float
        0 is perfect.

    Examples
    --------
    >>> import numpy as np
    >>> from taxolearn import metrics
    >>> true, probabilities = ["apple", "pear"], np.array([[0.75, 0.25], [0.75, 0.25]])
    >>> metrics.calibration_error(true, probabilities, classes=["apple", "pear"])
    0.25
    """
    check_whole("bins", bins, 1)
    answers = Answers.read(y_true, y_pred, taxonomy, classes, ranked=True)
    best = answers.ranks == 0
    confidence, right = np.zeros((2, answers.true.shape[0]))
    confidence[answers.rows[best]], right[answers.rows[best]] = answers.scores[best], answers.hits[best]
    _check_probabilities(confidence)
    return Reliability.of(confidence, right, bins).error


def log_loss(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the mean of -ln(the true label's probability), for rows with one true label each.

    Either side may have labels that the other lacks.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `precision_at_k`.

    Returns
    -------
    float
        0 is perfect.

    Examples
    --------
    >>> import numpy as np
    >>> from taxolearn import metrics
    >>> true, probabilities = ["apple", "pear"], np.array([[0.75, 0.25], [0.75, 0.25]])
    >>> round(metrics.log_loss(true, probabilities, classes=["apple", "pear"]), 3)
    0.837
    """
    answers = Answers.read(y_true, y_pred, taxonomy, classes, ranked=True)
    if (np.diff(answers.true.indptr) != 1).any():
        raise InputError("log_loss needs one true label a row. For label sets, use micro_average_precision.")
    _check_probabilities(answers.scores)
    probabilities = np.bincount(
        answers.rows, np.where(answers.hits, answers.scores, 0), answers.true.shape[0]
    )
    return float(-np.log(np.maximum(probabilities, np.finfo(float).eps)).mean())


def _check_probabilities(scores: np.ndarray) -> None:
    """Raise InputError if a score lies outside 0 to 1."""
    if scores.min(initial=0) < 0 or scores.max(initial=0) > 1 + 1e-6:
        raise InputError("y_pred has scores outside 0 to 1. Give probabilities, as predict_top_k does.")
