"""The front door: texts in, calibrated answers out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import Tags

from taxolearn._core.errors import InputError, check_choice, listing
from taxolearn._core.progress import log
from taxolearn._estimators.base import Classifier, checked_labels
from taxolearn._estimators.folds import calibration_folds
from taxolearn._estimators.parameters import seed_of
from taxolearn._estimators.training_set import MatrixSet, TableSet, name_rows
from taxolearn._estimators.tree import TreeClassifier
from taxolearn._features.frames import columns_of, has_names, holds_numbers, is_matrix
from taxolearn._features.matrix import MatrixFeatures
from taxolearn._features.recipes import choose_recipe
from taxolearn._features.table import typed_columns
from taxolearn._model.calibrating import Truth, calibrated, held_out_ranking
from taxolearn._model.model import Model, Ranking
from taxolearn._structure.label_tree import Task
from taxolearn._taxonomy.labels import DENSE, SPARSE, Labels
from taxolearn._taxonomy.name_rows import categories_without_rows, own_texts
from taxolearn._taxonomy.taxonomy import Taxonomy

N_TREES = 3


class TextClassifier(Classifier):
    """Classifies texts, or the rows of a table, and calibrates itself as it trains.

    X is a list of texts, or a data frame or a dict of columns. A numeric matrix is passed on as it is.

    Parameters
    ----------
    taxonomy : the categories; by default, the estimator's.
    estimator : any of taxolearn's estimators; by default, a TreeClassifier with three trees.
    text_columns : the columns of free text; by default, all that do not hold numbers. Other columns are
        numbers or categories.
    word_pairs : whether neighbouring words make a feature. "auto" is true for short texts.
    char_ngrams : the shortest and longest run of characters within a word, or None. "auto" uses runs for
        short texts only.
    use_names : train on the categories' names and synonyms too, so that even one with no rows can be found.
    use_descriptions : train on their descriptions as well.
    calibrated : calibrate by cross-validation, which takes extra fits. `decide` needs this or `calibrate`.
    n_jobs : threads; -1 is all cores. By default, the estimator's.
    random_state : the seed of the folds and of the default estimator.
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        estimator: Classifier | None = None,
        text_columns: Sequence[str] | None = None,
        word_pairs: bool | str = "auto",
        char_ngrams: tuple[int, int] | str | None = "auto",
        use_names: bool = True,
        use_descriptions: bool = False,
        calibrated: bool = True,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.estimator = estimator
        self.text_columns = text_columns
        self.word_pairs = word_pairs
        self.char_ngrams = char_ngrams
        self.use_names = use_names
        self.use_descriptions = use_descriptions
        self.calibrated = calibrated
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, classes: Sequence[Any] | None = None) -> Self:
        """Learn from texts and their labels.

        `y` is one label a row, a list or set of labels a row, or an indicator matrix, whose columns
        `classes` may name.
        """
        for name in ("use_names", "use_descriptions", "calibrated"):
            check_choice(name, getattr(self, name), [True, False])
        inner, given = self._inner(), self._training_set(X)
        labels, Y = checked_labels(y, len(given), inner.taxonomy, classes)
        weights = inner._row_weights(labels, Y, sample_weight)
        everything, labels, Y = self._with_names(given, labels, Y)
        names = np.arange(len(given), len(everything))
        own, weights = np.flatnonzero(weights), np.pad(weights, (0, len(names)), constant_values=1)

        def fit_on(rows: np.ndarray) -> Model:
            rows = np.concatenate([rows, names])
            features, encoded = everything.fit_features(rows, inner._threads)
            return inner._fit_model(features, Task(encoded, Y[rows], weights[rows]), labels)

        model = replace(fit_on(own), settings=self._settings())
        if not self.calibrated:
            return self._adopt(model)
        inner, rankings, held_out = inner._with_choices_of(model.scorer), [], []
        for training, testing in calibration_folds(given.groups()[own], seed_of(self.random_state)):
            stand_in = replace(fit_on(own[training]), set_rule=model.set_rule)
            rankings.append(held_out_ranking(stand_in, given.inputs(own[testing]), inner._threads))
            held_out.append(own[testing])
            del stand_in
        if rankings:
            ranking = Ranking(*map(np.concatenate, zip(*rankings, strict=True)))
            model = calibrated(
                model, ranking, Truth.known(labels, Y[np.concatenate(held_out)]), guaranteed=False
            )
        return self._adopt(model)

    def _inner(self) -> Classifier:
        if self.estimator is None:
            inner = TreeClassifier(n_trees=N_TREES, random_state=self.random_state)
        elif isinstance(self.estimator, Classifier) and not isinstance(self.estimator, TextClassifier):
            inner = clone(self.estimator)
        else:
            raise InputError(
                f"estimator must be one of taxolearn's, such as TreeClassifier(), not {self.estimator!r}."
            )
        overrides = {"taxonomy": self.taxonomy, "n_jobs": self.n_jobs}
        return inner.set_params(**{name: value for name, value in overrides.items() if value is not None})

    def _training_set(self, X: Any) -> MatrixSet | TableSet:
        if is_matrix(X):
            return MatrixSet(*MatrixFeatures.fit(X))
        columns = columns_of(X)
        if not len(next(iter(columns.values()))):
            raise InputError("X has no rows. Give at least one example.")
        if self.text_columns is not None:
            names = [self.text_columns] if isinstance(self.text_columns, str) else list(self.text_columns)
            if missing := [name for name in names if name not in columns]:
                raise InputError(
                    f"X lacks the text columns {listing(missing)}. It has {listing(columns, 10)}."
                )
        else:
            lone = len(columns) == 1 and not has_names(X)
            names = [name for name, cells in columns.items() if lone or not holds_numbers(cells)]
        columns, kinds = typed_columns(columns, names)
        recipes = {name: choose_recipe(columns[name], self.word_pairs, self.char_ngrams) for name in names}
        return TableSet(columns, kinds, recipes)

    def _with_names(
        self, given: MatrixSet | TableSet, labels: Labels, Y: sparse.csr_array
    ) -> tuple[MatrixSet | TableSet, Labels, sparse.csr_array]:
        """Add the taxonomy's texts as rows, and the categories that only those can teach as labels."""
        if (taxonomy := labels.taxonomy) is None:
            return given, labels, Y
        empty, found = categories_without_rows(taxonomy, labels.ids), []
        if self.use_names and isinstance(given, TableSet) and given.recipes:
            if labels.form not in (DENSE, SPARSE):  # an indicator's columns are fixed
                found = [node for node in empty if own_texts(taxonomy, node, self.use_descriptions)]
                labels, Y = labels.extended(found, Y)
            texts, named = name_rows(labels, self.use_descriptions)
            given, Y = given.with_texts(texts), sparse.vstack([Y, named], format="csr")
        if empty:
            log.info(
                f"Categories with no rows: {listing(empty)}. "
                f"{len(found):,} of these {len(empty):,} can still be predicted, from their names."
            )
        return given, labels, Y

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags
