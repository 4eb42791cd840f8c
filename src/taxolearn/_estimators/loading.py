"""From a model file back to the estimator that fitted it."""

import os
from typing import Any

from taxolearn._estimators.base import Classifier
from taxolearn._estimators.baselines import (
    HM3,
    HRLS,
    HSVM,
    ECOCClassifier,
    OneVsRestClassifier,
    PerNodeSVM,
    PerParentClassifier,
)
from taxolearn._estimators.mmr import MMRClassifier
from taxolearn._estimators.text import TextClassifier
from taxolearn._estimators.tree import TreeClassifier
from taxolearn._model.file import Origin, read_model
from taxolearn._model.parts import Settings
from taxolearn._runtime.errors import InputError

_BASELINES = ECOCClassifier, OneVsRestClassifier, HM3, HRLS, HSVM, PerNodeSVM, PerParentClassifier
ESTIMATORS: dict[str, type[Classifier]] = {
    estimator.__name__: estimator
    for estimator in (MMRClassifier, TextClassifier, TreeClassifier, *_BASELINES)
}


def load(path: str | os.PathLike[str]) -> Any:
    """Open a saved model. The file holds only data, so opening it runs none of its author's code.

    Parameters
    ----------
    path : path
        A file that `save` or the command line wrote.

    Returns
    -------
    estimator
        Fitted, and of the class and with the parameters that trained the model.

    Examples
    --------
    >>> from taxolearn import TextClassifier, load
    >>> TextClassifier().fit(["red apple", "hand saw"], ["fruit", "tools"]).save("shop.model")
    >>> load("shop.model").predict(["green apple"]).tolist()
    ['fruit']
    """
    origin, model = Origin.of(path), read_model(path)
    try:
        estimator = _build_estimator(model.settings)._adopt(model)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} names an estimator or a parameter that is unknown here: {error}."
        ) from error
    estimator._origin = origin
    return estimator


def _build_estimator(settings: Settings) -> Classifier:
    """Make the unfitted estimator that some stored settings describe, with any estimator inside it."""
    parameters = {}
    for name, value in settings.parameters.items():
        parameters[name] = _build_estimator(value) if isinstance(value, Settings) else value
    return ESTIMATORS[settings.estimator](**parameters)
