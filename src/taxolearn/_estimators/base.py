"""What every estimator offers. Estimators hold parameters and convert arguments; workflows do the work."""

from __future__ import annotations

import inspect
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, Self, Unpack

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from taxolearn._data.columns import collected
from taxolearn._data.corpus import check_lengths
from taxolearn._data.schema import Schema
from taxolearn._model.explanation import Explanation, explain
from taxolearn._model.file import Origin, model_id, write_model
from taxolearn._model.info import Info
from taxolearn._model.model import Model
from taxolearn._model.parts import Settings
from taxolearn._model.predictions import Predictions, Request
from taxolearn._model.tables import decision_records, probability_table, subtree_table
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError, warn
from taxolearn._runtime.parameters import check_whole
from taxolearn._runtime.workers import thread_count
from taxolearn._taxonomy.label_reading import is_indicator, read_id_lists
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._trust.certificate import CONFIDENCE_LEVEL, Promise
from taxolearn._workflows.calibrate import calibrate
from taxolearn._workflows.cross_validation import cross_validate
from taxolearn._workflows.curate import Suspect, find_suspects, pick, write_picks, write_suspects
from taxolearn._workflows.evaluate.evaluation import Comparison, Evaluation, compare, evaluate
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.predict import Written, decided, predict_files, predict_frame
from taxolearn._workflows.second_opinion import OpinionOptions, SecondOpinion
from taxolearn._workflows.train import train

_CAUSE = (
    "VotingClassifier, BaggingClassifier, StackingClassifier and cross_val_predict renumber the labels so, "
    "and the taxonomy no longer fits them. Inside those, leave the taxonomy out. "
    "If these are the true ids, give y as a list."
)


class Classifier(ClassifierMixin, BaseEstimator):
    taxonomy: Taxonomy | None
    n_jobs: int | None
    _origin: Origin | None = None  # the file that the model was last read from or written to
    _revised = False  # whether it has been calibrated or updated since

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, classes: Sequence[Any] | None = None) -> Self:
        """Learn from a matrix and its labels.

        `y` is one label a row, a list or set of labels a row, or an indicator matrix, whose columns
        `classes` may name.
        """
        y = collected(y)
        if len(getattr(y, "shape", ())) == 2 and not is_indicator(y):
            message = (
                "A column-vector y was passed when a 1d array was expected. It is read as one label a row."
            )
            warn(message, DataConversionWarning)
        plan = self._plan(X)
        check_not_renumbered(y, plan.taxonomy)
        plan, corpus = plan.read(X, y, sample_weight, classes)
        return self._start_with(train(plan, corpus, self._threads))

    def predict(self, X: Any, *, within: Any = None, outside: Any = None) -> Any:
        """The best label of each row, or its label set, in the form that `y` had.

        `within` keeps the answers under one node or several, and `outside` keeps them away.
        """
        model = self._fitted()
        several = not model.labels.exclusive
        found = self._infer(
            X, Request(allowed=model.allowed(within, outside), probabilities=several, sets=several)
        )
        return (
            model.labels.in_own_form(found.sets)
            if several
            else model.labels.named(found.ranking.numbers[:, 0])
        )

    def predict_top_k(
        self, X: Any, k: int = 5, *, within: Any = None, outside: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Labels and their probabilities, each of shape (rows, k), best first.

        Where the search reaches fewer than k labels, the rest are None with probability 0.
        """
        model = self._fitted()
        ranking = self._infer(X, Request(k, model.allowed(within, outside))).ranking
        return model.labels.named(ranking.numbers), ranking.probabilities

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each of `classes_`, as an exact label. Single-label rows sum to 1."""
        model = self._fitted()
        return probability_table(model, model.read(X), self._threads)

    def predict_subtree_proba(self, X: Any, nodes: Any = None) -> np.ndarray:
        """The probability that a row belongs at or under each node; by default, each of `taxonomy.ids`."""
        model = self._fitted()
        listed = [nodes] if isinstance(nodes, str | Integral) else nodes
        return subtree_table(model, model.read(X), listed, self._threads)

    def calibrate(
        self,
        X: Any,
        y: Any = None,
        *,
        unknown_labels: str = "error",
        **second_opinion: Unpack[OpinionOptions],
    ) -> Self:
        """Fit the probabilities to rows that were not used in training, and certify `decide` on them.

        Give rows as they come, repeats and known texts included. A label that the taxonomy lacks
        is an "error", counts as "wrong", or is left out ("skip"), which leaves only an estimate. With a
        second opinion (`llm` or `opinion`, see docs/opinions.md), both are also certified together.
        """
        model = self._fitted()
        opinion = SecondOpinion.of(model, **second_opinion)
        rows = Labelled.to_measure(model, X, y, unknown_labels, opinion=opinion)
        return self._revise(calibrate(model, rows, self._threads, opinion))

    def promise(
        self,
        precision: float = 0.95,
        *,
        confidence_level: float = CONFIDENCE_LEVEL,
        within: Any = None,
        outside: Any = None,
    ) -> Promise:
        """What `decide` promises with these arguments, and on what evidence."""
        model = self._fitted()
        return model.promise(precision, confidence_level, model.allowed(within, outside))

    def decide(
        self,
        X: Any,
        precision: float = 0.95,
        *,
        confidence_level: float = CONFIDENCE_LEVEL,
        k: int = 1,
        within: Any = None,
        outside: Any = None,
        ignore_drift: bool = False,
    ) -> np.recarray:
        """Accept each row's label, back off to a parent, or ask for review.

        The accepted rows have the given precision, and so do the backed-off rows, unless the answers are
        restricted. The result has the columns `predicted`, `confidence` and `decision`, then `predicted_2`,
        `confidence_2` and so on up to k.

        If the rows are unlike those that the promise was measured on, it warns, and sends the new texts to
        review unless `ignore_drift` is given.
        """
        model = self._fitted()
        promise = model.promise(precision, confidence_level)
        if promise.rows < promise.rows_needed:
            warn(str(promise))
        request = Request(k, model.allowed(within, outside), promise=promise)
        found, _ = decided(model, model.read(X), request, self._threads, ignore_drift)
        return decision_records(model.labels, found)

    def explain(self, row: Any) -> Explanation:
        """The path to one row's answer, the words for and against at each step, and the runner-up."""
        model = self._fitted()
        return explain(model, model.read(model.schema.as_input(row)))

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        precision: float = 0.95,
        unknown_labels: str = "error",
        by: Any = None,
        folds: int | None = None,
        **second_opinion: Unpack[OpinionOptions],
    ) -> Evaluation:
        """Measure the model on labelled rows. Print the result, or use its `figures` and `write_report`.

        `by` adds figures for `groups`: it is a value for each row, or the name of a column of X. With
        `folds`, models with these settings are cross-validated on the rows, and this one need not be fitted.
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
        other: Classifier,
        X: Any,
        y: Any = None,
        *,
        precision: float = 0.95,
        unknown_labels: str = "error",
    ) -> Comparison:
        """How much better or worse `other` does on the same labelled rows, and where. Print the result."""
        if not isinstance(other, Classifier):
            raise InputError(f"other must be a fitted taxolearn estimator, not a {type(other).__name__}.")
        models = self._fitted(), other._fitted()
        X, y = (list(given) if isinstance(given, Iterator) else given for given in (X, y))
        rows = [Labelled.to_measure(model, X, y, unknown_labels) for model in models]
        return compare(models, rows, precision, self._threads)

    def predict_frame(
        self,
        X: Any,
        *,
        k: int = 1,
        precision: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
        within: Any = None,
        outside: Any = None,
        examples: int = 0,
        ignore_drift: bool = False,
        **second_opinion: Unpack[OpinionOptions],
    ) -> Any:
        """The columns that `taxolearn predict` adds, as a data frame of X's library with X's index.

        If X is neither a frame nor a series, the frame is pandas's.
        """
        request = self._request(k, precision, confidence_level, within, outside, examples)
        opinion = SecondOpinion.of(self._fitted(), **second_opinion)
        return predict_frame(self._fitted(), X, request, self._threads, opinion, ignore_drift)

    def predict_file(
        self,
        source: Place,
        target: Place | None = None,
        *,
        k: int = 1,
        precision: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
        within: Any = None,
        outside: Any = None,
        examples: int = 0,
        **options: Any,
    ) -> Written:
        """Do what `taxolearn predict` does. `options` are its other flags, and `protect_formulas`.

        The result has the `rows` written, their `decisions`, any warnings of `drift`, and the `model_id`.
        """
        request = self._request(k, precision, confidence_level, within, outside, examples)
        named = {name: options.pop(name) for name in OpinionOptions.__annotations__ if name in options}
        opinion = SecondOpinion.of(self._fitted(), **named)
        return predict_files(
            self._fitted(), source, target, request, threads=self._threads, opinion=opinion, **options
        )

    def info(self, precision: float = 0.95) -> Info:
        """What the model is: its file, data, settings and promise. Print the result, or read its `facts`."""
        return Info(self._fitted(), precision, None if self._revised else self._origin)

    def suspects(self, X: Any, y: Any = None, *, n: int | None = None) -> list[Suspect]:
        """The rows whose label is probably wrong, most suspect first. It needs no `fit`, and changes nothing.

        Each row is judged by a model with these settings that learned from the other rows.
        """
        most = None if n is None else check_whole("n", n, 1)
        return find_suspects(*self._plan(X).read(X, y), most, self._threads)

    def suspects_file(
        self, source: Place, target: Place | None = None, *, n: int | None = None, **options: Any
    ) -> int:
        """Do what `taxolearn suspects` does, and count the rows. `options` are as for `read_examples`."""
        most = None if n is None else check_whole("n", n, 1)
        return write_suspects(self._plan(None), source, target, most, self._threads, **options)

    def pick(self, X: Any, n: int) -> np.ndarray:
        """The places of the n rows most worth labelling next, best first. No text is repeated or known."""
        model = self._fitted()
        return pick(model, model.read(X), check_whole("n", n, 1), self._threads)

    def pick_file(self, source: Place, target: Place | None = None, *, n: int = 100, **options: Any) -> int:
        """Do what `taxolearn pick` does, and count the rows. `options` are as for `predict_file`."""
        return write_picks(self._fitted(), source, target, check_whole("n", n, 1), self._threads, **options)

    @property
    def schema_(self) -> Schema:
        """For `read_examples`, to read a file as the training file was read."""
        return self._fitted().schema

    @property
    def layout_(self) -> dict[str, Any]:
        """The columns that the model reads, and how its training file was read, as plain data."""
        return self._fitted().schema.layout

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose best label is a true one."""
        labels = self._fitted().labels
        best, truth = self._infer(X, Request()).ranking.numbers[:, 0], read_id_lists(collected(y), labels)
        check_lengths(len(best), len(truth))
        right = [number >= 0 and labels.ids[number] in row for number, row in zip(best, truth, strict=True)]
        return float(np.average(right, weights=sample_weight))

    @property
    def model_id_(self) -> str:
        """What names this model in outputs and responses: the start of its file's checksum."""
        return model_id(self._fitted())

    def save(self, path: Place) -> None:
        """Write the whole model to one file, which `taxolearn.load` and the command line read.

        A model that was loaded and then changed does not replace its file if someone else has done so since.
        """
        written = write_model(self._fitted(), path, self._origin if self._revised else None)
        if self._origin and self._origin.path == written.path:
            self._origin, self._revised = written, False

    def _request(
        self, k: int, precision: float | None, level: float, within: Any, outside: Any, examples: int
    ) -> Request:
        model = self._fitted()
        promise = None if precision is None else model.promise(precision, level)
        return Request(k, model.allowed(within, outside), promise=promise, examples=examples)

    def _infer(self, X: Any, request: Request) -> Predictions:
        model = self._fitted()
        return model.infer(model.read(X), request, self._threads)

    def _plan(self, X: Any) -> Plan:
        return Plan.of(self._settings())

    def _settings(self) -> Settings:
        """The parameters, but for the thread count: a model holds nothing about the run."""
        own = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("taxolearn."))
        parameters = {name: getattr(self, name) for name in own._get_param_names() if name != "n_jobs"}  # type: ignore[attr-defined]
        nested = {
            name: value._settings() for name, value in parameters.items() if isinstance(value, Classifier)
        }
        return Settings(own.__name__, parameters | nested)

    def _start_with(self, model: Model) -> Self:
        self._origin, self._revised = None, False
        return self._adopt(model)

    def _revise(self, model: Model) -> Self:
        self._revised = True
        return self._adopt(model)

    def _adopt(self, model: Model) -> Self:
        self._model, self.classes_, self.taxonomy_ = model, model.labels.classes, model.labels.taxonomy
        self.n_features_in_ = model.schema.width or len(model.schema.kinds)
        if model.schema.kinds:
            self.feature_names_in_ = np.array(model.schema.names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        return self

    def _fitted(self) -> Model:
        if "_model" not in vars(self):
            check_is_fitted(self, "classes_")
        return self._model

    @property
    def _threads(self) -> int:
        return thread_count(self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags

    def __setstate__(self, state: dict[str, object]) -> None:
        """A pickle may be older than some of the parameters."""
        parameters = inspect.signature(type(self)).parameters.values()
        super().__setstate__(
            {each.name: each.default for each in parameters if each.default is not each.empty} | state
        )


def check_not_renumbered(y: object, taxonomy: object) -> None:
    """Some of scikit-learn's wrappers hand on y as 0, 1, 2..., which a taxonomy would take for its ids."""
    if not (isinstance(taxonomy, Taxonomy) and isinstance(y, np.ndarray) and y.ndim == 1):
        return
    numbers = np.unique(y).tolist() if y.dtype.kind in "iu" else []
    # A fold may lack some of the labels.
    if len(numbers) < 2 or numbers[0] != 0 or numbers[-1] >= min(2 * len(numbers), len(taxonomy)):
        return
    ids = list(map(str, numbers))
    if unknown := [label for label in ids if label not in taxonomy]:
        raise InputError(f"y counts from 0, and {unknown[0]!r} is not in the taxonomy. {_CAUSE}")
    if numbers[-1] < len(taxonomy.leaves):
        if taxonomy.roots == ("0",):
            raise InputError(f"y counts from 0, which is the taxonomy's root. {_CAUSE}")
        if any(map(taxonomy.children, ids)):
            warn(f"y counts from 0, and so names inner categories. {_CAUSE}")
