"""The base of every estimator. Estimators hold parameters and convert arguments; workflows do the work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning

from taxolearn._data.columns import collect_lazy
from taxolearn._estimators.answers import AnswerMethods
from taxolearn._estimators.arguments import Inputs, Targets
from taxolearn._estimators.measures import MeasureMethods
from taxolearn._model.file import write_model
from taxolearn._model.info import Info
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError, warn
from taxolearn._taxonomy.label_reading import is_indicator
from taxolearn._taxonomy.labels import Label
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._workflows.calibrate import calibrate
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.second_opinion import OpinionOptions, SecondOpinion
from taxolearn._workflows.train import train

_RENUMBERING_ADVICE = (
    "VotingClassifier, BaggingClassifier, StackingClassifier and cross_val_predict renumber the labels so, "
    "and the taxonomy no longer fits them. Inside those, leave the taxonomy out. "
    "If these are the true ids, give y as a list."
)


class Classifier(AnswerMethods, MeasureMethods):
    """The methods and attributes that every estimator has.

    Attributes
    ----------
    classes_ : array
        The labels that the model can predict.
    taxonomy_ : Taxonomy or None
        The model's categories.
    n_features_in_ : int
        The number of columns that the model reads.
    feature_names_in_ : array of str
        Their names, if they have any.
    """

    def fit(
        self,
        X: Inputs,
        y: Targets | None,
        sample_weight: ArrayLike | None = None,
        *,
        classes: Sequence[Label] | None = None,
    ) -> Self:
        """Learn from rows and their labels.

        Parameters
        ----------
        X : array, sparse matrix or data frame
            A row of numeric features for each example. It is never changed.
        y : labels
            One label a row, a list or set of labels a row, or an indicator matrix of rows by labels.
        sample_weight : array of shape (rows,), optional
            How much each row counts. By default, all count the same.
        classes : list of labels, optional
            The label of each column, if `y` is an indicator matrix.

        Returns
        -------
        self
            The fitted estimator.
        """
        y = collect_lazy(y)
        if len(getattr(y, "shape", ())) == 2 and not is_indicator(y):
            message = (
                "A column-vector y was passed when a 1d array was expected. It is read as one label a row."
            )
            warn(message, DataConversionWarning)
        plan = self._plan(X)
        check_not_renumbered(y, plan.taxonomy)
        plan, corpus = plan.read(X, y, sample_weight, classes)
        return self._adopt_trained(train(plan, corpus, self._threads))

    def calibrate(
        self,
        X: Inputs,
        y: Targets | None = None,
        *,
        unknown_labels: str = "error",
        **second_opinion: Unpack[OpinionOptions],
    ) -> Self:
        """Fit the probabilities to rows that were not used in training, and certify `decide` on them.

        Give the rows as they come, with their repeats and with the texts that training had.

        Parameters
        ----------
        X, y
            The rows and their true labels, as for `fit`. `X` may be the result of `read_examples`, with no
            `y`.
        unknown_labels : {"error", "wrong", "skip"}
            What a label that the taxonomy lacks does: it raises an error, it counts as a wrong answer, or it
            is left out. Leaving any out turns the guarantee into an estimate.
        **second_opinion
            `llm`, `llm_url`, `llm_rows`, `opinion` and `opinion_confidence`, as for `predict_file`.
            Model and adviser are then also certified together.

        Returns
        -------
        self
            The estimator, with its new probabilities and certificate.
        """
        model = self._fitted()
        opinion = SecondOpinion.of(model, **second_opinion)
        rows = Labelled.to_measure(model, X, y, unknown_labels, opinion=opinion)
        return self._adopt_revised(calibrate(model, rows, self._threads, opinion))

    def info(self, precision: float = 0.95) -> Info:
        """Describe the model: its file, training data, settings and promise.

        Parameters
        ----------
        precision : float
            The target whose promise is described.

        Returns
        -------
        Info
            Print it, or read its `facts`.
        """
        return Info(self._fitted(), precision, None if self._revised else self._origin)

    def save(self, path: Place) -> None:
        """Write the whole model to one file, which `taxolearn.load` and the command line read.

        A model that was loaded and then changed does not replace its file if someone else has done so since.

        Parameters
        ----------
        path : path
            The file to write. It is replaced whole or not at all.
        """
        written = write_model(self._fitted(), path, self._origin if self._revised else None)
        if self._origin and self._origin.path == written.path:
            self._origin, self._revised = written, False


def check_not_renumbered(y: object, taxonomy: object) -> None:
    """Raise an error or warn if y looks renumbered 0, 1, 2..., as some of scikit-learn's wrappers do.

    The taxonomy would take those numbers for its ids.
    """
    if not (isinstance(taxonomy, Taxonomy) and isinstance(y, np.ndarray) and y.ndim == 1):
        return
    numbers = np.unique(y).tolist() if y.dtype.kind in "iu" else []
    # A fold may lack some of the labels.
    if len(numbers) < 2 or numbers[0] != 0 or numbers[-1] >= min(2 * len(numbers), len(taxonomy)):
        return
    ids = list(map(str, numbers))
    if unknown := [label for label in ids if label not in taxonomy]:
        raise InputError(f"y counts from 0, and {unknown[0]!r} is not in the taxonomy. {_RENUMBERING_ADVICE}")
    if numbers[-1] < len(taxonomy.leaves):
        if taxonomy.roots == ("0",):
            raise InputError(f"y counts from 0, which is the taxonomy's root. {_RENUMBERING_ADVICE}")
        if any(map(taxonomy.children, ids)):
            warn(f"y counts from 0, and so names inner categories. {_RENUMBERING_ADVICE}")
