"""Measures as scorers for scikit-learn's searches and cross-validation."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING

from taxolearn._runtime.errors import InputError
from taxolearn.metrics._paths import tree_distance
from taxolearn.metrics._rankings import (
    calibration_error,
    log_loss,
    micro_average_precision,
    ndcg_at_k,
    precision_at_k,
)
from taxolearn.metrics._sets import (
    accuracy_by_class,
    accuracy_by_level,
    h_loss,
    symmetric_difference_loss,
    zero_one_loss,
)

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_LOSSES = {zero_one_loss, symmetric_difference_loss, h_loss, tree_distance, calibration_error, log_loss}
_RANKED = {precision_at_k, ndcg_at_k, micro_average_precision, calibration_error}
_DEPTH = 100  # labels ranked for a measure that has no k


def scorer(
    measure: Callable[..., float], **options: object
) -> Callable[[BaseEstimator, object, object], float]:
    """Turn a measure into a value for scikit-learn's `scoring=`.

    The scorer calls `predict`, `predict_top_k` or `predict_proba`, as the measure needs. It ranks 100 labels
    where the measure has no `k`.

    Parameters
    ----------
    measure : callable
        Any of these measures that gives one number.
    **options
        The measure's keywords. `taxonomy` and `classes` default to the estimator's.

    Returns
    -------
    callable
        It takes a fitted estimator, X and y. Losses are negated, so that higher is always better.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from taxolearn import TreeClassifier, metrics
    >>> X, y = [[1.0, 0.0], [0.0, 1.0]] * 6, ["apple", "saw"] * 6
    >>> cross_val_score(TreeClassifier(), X, y, scoring=metrics.scorer(metrics.ndcg_at_k, k=2), cv=2).tolist()
    [1.0, 1.0]
    """
    if not callable(measure) or measure in (accuracy_by_class, accuracy_by_level):
        raise InputError("scorer needs a measure that gives one number, such as metrics.hierarchical_f1.")
    arguments = signature(measure).bind_partial(**options)
    arguments.apply_defaults()
    return partial(_score, measure, options, arguments.arguments.get("k", _DEPTH))


def _score(
    measure: Callable[..., float],
    options: dict[str, object],
    k: int,
    estimator: BaseEstimator,
    X: object,
    y: object,
) -> float:
    """Predict X in the form that the measure needs, and measure it against y. A loss is negated."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    if hasattr(estimator, "steps"):  # a Pipeline passes on neither predict_top_k nor taxonomy_
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        return _score(measure, options, k, estimator[-1], X, y)
    if measure is log_loss:
        predicted = estimator.predict_proba(X)
    elif measure in _RANKED:
        predicted = estimator.predict_top_k(X, k)
    else:
        predicted = estimator.predict(X)
    own = {"taxonomy": getattr(estimator, "taxonomy_", None), "classes": getattr(estimator, "classes_", None)}
    value = measure(y, predicted, **own | options)
    return -value if measure in _LOSSES else value
