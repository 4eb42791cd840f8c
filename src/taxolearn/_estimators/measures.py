"""The methods with which every estimator is measured, and finds the rows that people should see."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from taxolearn._data.columns import collect_lazy
from taxolearn._data.corpus import check_lengths
from taxolearn._data.options import DataKeywords, ExampleKeywords
from taxolearn._estimators.arguments import Inputs, Targets
from taxolearn._estimators.core import ModelEstimator
from taxolearn._model.predictions import Request
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.parameters import check_whole
from taxolearn._taxonomy.label_reading import read_id_lists
from taxolearn._workflows.cross_validation import cross_validate
from taxolearn._workflows.curate import Suspect, find_suspects, pick, write_picks, write_suspects
from taxolearn._workflows.evaluate.evaluation import Comparison, Evaluation, compare, evaluate
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.second_opinion import OpinionOptions, SecondOpinion


class MeasureMethods(ModelEstimator):
    """The part of `Classifier` that scores and compares models, and finds rows to check or to label."""

    def score(self, X: Inputs, y: Targets, sample_weight: ArrayLike | None = None) -> float:
        """Measure the accuracy: the share of rows whose best label is a true one.

        Parameters
        ----------
        X, y
            The rows and their true labels, as for `fit`.
        sample_weight : array of shape (rows,), optional
            How much each row counts.

        Returns
        -------
        float
            From 0 to 1.
        """
        labels = self._fitted().labels
        best, truth = self._infer(X, Request()).ranking.numbers[:, 0], read_id_lists(collect_lazy(y), labels)
        check_lengths(len(best), len(truth))
        right = [number >= 0 and labels.ids[number] in row for number, row in zip(best, truth, strict=True)]
        weights = None if sample_weight is None else np.asarray(sample_weight)
        return float(np.average(right, weights=weights))

    def evaluate(
        self,
        X: Inputs,
        y: Targets | None = None,
        *,
        precision: float = 0.95,
        unknown_labels: str = "error",
        by: Targets | None = None,
        folds: int | None = None,
        **second_opinion: Unpack[OpinionOptions],
    ) -> Evaluation:
        """Measure the model on labelled rows.

        Parameters
        ----------
        X, y
            The rows and their true labels, as for `fit`. `X` may be the result of `read_examples`, with no
            `y`.
        precision : float
            The target at which the rows are decided, if the model is calibrated.
        unknown_labels : {"error", "wrong", "skip"}
            As for `calibrate`.
        by : str or list, optional
            The name of a column of X, or a value for each row. Each value gets its own figures, in `groups`.
        folds : int, optional
            Cross-validate instead: train this many models with these settings, each without some of the rows.
            This estimator then need not be fitted.
        **second_opinion
            `llm`, `llm_url`, `llm_rows`, `opinion` and `opinion_confidence`, as for `predict_file`.

        Returns
        -------
        Evaluation
            Print it, read its `figures`, or call `write_report`.
        """
        origin = None if self._revised else self._origin
        opinion = SecondOpinion.of(self._fitted(), **second_opinion) if second_opinion else None
        if folds is not None:
            if opinion:
                raise InputError("A second opinion is measured with one model, so leave out folds.")
            if unknown_labels != "error":
                raise InputError("Folds learn from the rows, so the taxonomy must have all their labels.")
            trial = cross_validate(self._plan(X), X, y, by, folds, self._threads)
            return Evaluation(trial, precision, origin)
        model = self._fitted()
        rows = Labelled.to_measure(model, X, y, unknown_labels, by, opinion)
        return evaluate(model, rows, precision, self._threads, origin, opinion)

    def compare(
        self,
        other: ModelEstimator,
        X: Inputs,
        y: Targets | None = None,
        *,
        precision: float = 0.95,
        unknown_labels: str = "error",
    ) -> Comparison:
        """Measure how much better or worse another model does on the same labelled rows, and where.

        Parameters
        ----------
        other : estimator
            A fitted estimator of taxolearn's.
        X, y
            The rows and their true labels, as for `fit`. `X` may be the result of `read_examples`, with no
            `y`.
        precision : float
            The target at which both models decide the rows, if they are calibrated.
        unknown_labels : {"error", "wrong", "skip"}
            As for `calibrate`.

        Returns
        -------
        Comparison
            Its first model is this one, and its second is `other`. Print it.
        """
        if not isinstance(other, ModelEstimator):
            raise InputError(f"other must be a fitted taxolearn estimator, not a {type(other).__name__}.")
        models = self._fitted(), other._fitted()
        X, y = (list(given) if isinstance(given, Iterator) else given for given in (X, y))
        rows = [Labelled.to_measure(model, X, y, unknown_labels) for model in models]
        return compare(models, rows, precision, self._threads)

    def suspects(self, X: Inputs, y: Targets | None = None, *, n: int | None = None) -> list[Suspect]:
        """Find the rows whose label is probably wrong.

        Each row is judged by a model with these settings that learned from the other rows. So this needs no
        `fit`, and leaves the estimator as it is.

        Parameters
        ----------
        X, y
            The rows and their labels, as for `fit`. `X` may be the result of `read_examples`, with no `y`.
        n : int, optional
            The most rows to return. By default, all that are in doubt.

        Returns
        -------
        list of Suspect
            The most suspect first.
        """
        most = None if n is None else check_whole("n", n, 1)
        return find_suspects(*self._plan(X).read(X, y), most, self._threads)

    def suspects_file(
        self,
        source: Place,
        target: Place | None = None,
        *,
        n: int | None = None,
        protect_formulas: bool = True,
        **reading: Unpack[ExampleKeywords],
    ) -> int:
        """Write the rows of a file whose label is probably wrong, as `taxolearn suspects` does.

        Parameters
        ----------
        source, target, protect_formulas
            As for `pick_file`.
        n : int, optional
            The most rows to write. By default, all that are in doubt.
        **reading
            The keywords of `read_examples`.

        Returns
        -------
        int
            The number of rows written.
        """
        most = None if n is None else check_whole("n", n, 1)
        return write_suspects(
            self._plan(None),
            source,
            target,
            most,
            self._threads,
            protect_formulas=protect_formulas,
            **reading,
        )

    def pick(self, X: Inputs, n: int) -> np.ndarray:
        """Choose the rows that are most worth labelling next.

        They are varied, and the model is unsure of them. No text is repeated, or known from training.

        Parameters
        ----------
        X : matrix, table or texts
            Unlabelled rows, in the form that `fit` got.
        n : int
            The most rows to choose.

        Returns
        -------
        array of int
            Their positions in X, best first.
        """
        model = self._fitted()
        return pick(model, model.read(X), check_whole("n", n, 1), self._threads)

    def pick_file(
        self,
        source: Place,
        target: Place | None = None,
        *,
        n: int = 100,
        text: Sequence[str] = (),
        protect_formulas: bool = True,
        **reading: Unpack[DataKeywords],
    ) -> int:
        """Write the rows of a file that are most worth labelling next, as `taxolearn pick` does.

        Parameters
        ----------
        source : path
            A file, a folder or a pattern of files, or "-" for standard input.
        target : path, optional
            The file to write, whose ending names its format. By default, CSV on standard output.
        n : int
            The most rows to choose.
        text : list of str
            The columns of text, if their names differ from those in training.
        protect_formulas : bool
            Whether a text that starts like a formula gets a ' before it in CSV.
        **reading
            The keywords of `read_examples` that describe a file, such as `encoding` and `sheet`.

        Returns
        -------
        int
            The number of rows written.
        """
        return write_picks(
            self._fitted(),
            source,
            target,
            check_whole("n", n, 1),
            self._threads,
            text=text,
            protect_formulas=protect_formulas,
            **reading,
        )
