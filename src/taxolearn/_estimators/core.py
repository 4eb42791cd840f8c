"""How an estimator holds its parameters and its fitted model."""

from __future__ import annotations

import inspect
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from taxolearn._data.schema import Schema
from taxolearn._estimators.arguments import Inputs
from taxolearn._model.file import Origin, model_id
from taxolearn._model.model import Model
from taxolearn._model.parts import Settings
from taxolearn._model.predictions import Predictions, Request
from taxolearn._runtime.workers import thread_count
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._workflows.plan import Plan


class ModelEstimator(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that turns its parameters into a `Plan`, and holds the trained `Model`."""

    taxonomy: Taxonomy | None
    n_jobs: int | None
    _origin: Origin | None = None  # the file that the model was last read from or written to
    _revised = False  # whether it has been calibrated or updated since

    @property
    def schema_(self) -> Schema:
        """The `schema` with which `read_examples` reads a file as the training file was read."""
        return self._fitted().schema

    @property
    def layout_(self) -> dict[str, Any]:
        """The columns that the model reads, and how its training file was read, as plain data."""
        return self._fitted().schema.layout

    @property
    def model_id_(self) -> str:
        """The id that names this model in outputs and responses: the start of its file's checksum."""
        return model_id(self._fitted())

    def _infer(self, X: Inputs, request: Request) -> Predictions:
        """Read the rows of X, and answer them with the fitted model."""
        model = self._fitted()
        return model.infer(model.read(X), request, self._threads)

    def _plan(self, X: object) -> Plan:
        """Check the parameters and turn them into a training plan, which a subclass may adapt to X."""
        return Plan.of(self._settings())

    def _settings(self) -> Settings:
        """Collect the parameters as a model stores them: without `n_jobs`, which is about the run."""
        # A user's subclass is saved as the estimator of ours that it extends.
        own_class = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("taxolearn."))
        parameters = {}
        for name in own_class._get_param_names():  # type: ignore[attr-defined]
            if name != "n_jobs":
                value = getattr(self, name)
                parameters[name] = value._settings() if isinstance(value, ModelEstimator) else value
        return Settings(own_class.__name__, parameters)

    def _adopt_trained(self, model: Model) -> Self:
        """Take a newly trained model, which belongs to no file yet."""
        self._origin, self._revised = None, False
        return self._adopt(model)

    def _adopt_revised(self, model: Model) -> Self:
        """Take a calibrated or updated version of the model, which now differs from its file."""
        self._revised = True
        return self._adopt(model)

    def _adopt(self, model: Model) -> Self:
        """Hold this model, and set scikit-learn's fitted attributes from it."""
        self._model, self.classes_, self.taxonomy_ = model, model.labels.classes, model.labels.taxonomy
        self.n_features_in_ = model.schema.width or len(model.schema.kinds)
        if model.schema.kinds:
            self.feature_names_in_ = np.array(model.schema.names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _fitted(self) -> Model:
        """Return the fitted model, or raise scikit-learn's NotFittedError."""
        if "_model" not in vars(self):
            check_is_fitted(self, "classes_")
        return self._model

    @property
    def _threads(self) -> int:
        """The number of threads that `n_jobs` asks for."""
        return thread_count(self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        """Tell scikit-learn which inputs and tasks this estimator takes."""
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags

    def __setstate__(self, state: dict[str, object]) -> None:
        """Restore a pickle, with defaults for the parameters that are newer than it."""
        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        super().__setstate__(defaults | state)
