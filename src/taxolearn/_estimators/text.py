"""The front door: texts in, calibrated answers out."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from sklearn.base import clone
from sklearn.utils import Tags

from taxolearn._data.options import ExampleKeywords, ExampleOptions
from taxolearn._estimators.base import Classifier
from taxolearn._estimators.tree import TreeClassifier
from taxolearn._io.examples import Examples
from taxolearn._methods.tree.learner import TreeLearner
from taxolearn._model import info
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.parameters import check_number
from taxolearn._runtime.workers import thread_count
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._workflows.presets import FINE_TUNE_SECONDS
from taxolearn._workflows.train import train_on_files
from taxolearn._workflows.tune import Tuning, tune
from taxolearn._workflows.update.changes import Changes
from taxolearn._workflows.update.files import earlier_rows, latest_rows, read_merges
from taxolearn._workflows.update.update import update


class TextClassifier(Classifier):
    """Classifies texts, or the rows of a table, and calibrates itself as it trains.

    X is a list of texts, or a data frame or a dict of columns. A numeric matrix is passed on as it is,
    unless it holds sparse counts, which get TF-IDF weights, or dense columns of unlike spread, which are
    standardised.

    Parameters
    ----------
    taxonomy : the categories; by default, the estimator's.
    preset : "fast", "default" or "best". It fills in the settings that are left open.
    estimator : any of taxolearn's estimators; by default, a TreeClassifier with the preset's trees.
    text_columns : the columns of free text; by default, all that do not hold numbers. Other columns are
        numbers or categories.
    word_pairs : whether neighbouring words make a feature. "auto" is true for short texts.
    char_ngrams : the shortest and longest run of characters within a word, or None. "auto" is runs of 4
        for short texts and of 6 for long ones.
    encoder : a pretrained sentence model, by Hugging Face name or as a folder. Its vectors join the n-grams.
        "best" and `fine_tune` choose one if none is given.
    encoder_prompt : what goes before each text, such as "query: " for E5. By default, as its files say.
    fine_tune : train the encoder too, and keep it in the model. "auto" does for "best", given enough rows.
    fine_tune_seconds : the most time for that. Loading, converting and running the encoder come on top.
    use_names : train on the categories' names and synonyms too, so that even one with no rows can be found.
    use_descriptions : train on their descriptions as well.
    calibrated : calibrate by cross-validation, which takes extra fits. `decide` needs this or `calibrate`.
    second_stage : rank the best labels again, by their nearest training rows and their names. "auto" tries
        it unless the preset is "fast" or the estimator has a method or a budget of the user's choice.
    keep_texts : keep training texts in the model, to show as the nearest examples and to replay in
        updates. Whoever has the model can then read them.
    none_label : the label of rows that fit no category. A text like those goes to review.
    n_jobs : threads; -1 is all cores. By default, the estimator's.
    random_state : the seed of the folds and of the default estimator.
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        preset: str = "default",
        estimator: Classifier | None = None,
        text_columns: Sequence[str] | None = None,
        word_pairs: bool | str = "auto",
        char_ngrams: tuple[int, int] | str | None = "auto",
        encoder: str | os.PathLike[str] | None = None,
        encoder_prompt: str | None = None,
        fine_tune: bool | str = "auto",
        fine_tune_seconds: float = FINE_TUNE_SECONDS,
        use_names: bool = True,
        use_descriptions: bool = False,
        calibrated: bool = True,
        second_stage: bool | str = "auto",
        keep_texts: bool = False,
        none_label: str | int | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.preset = preset
        self.estimator = estimator
        self.text_columns = text_columns
        self.word_pairs = word_pairs
        self.char_ngrams = char_ngrams
        self.encoder = encoder
        self.encoder_prompt = encoder_prompt
        self.fine_tune = fine_tune
        self.fine_tune_seconds = fine_tune_seconds
        self.use_names = use_names
        self.use_descriptions = use_descriptions
        self.calibrated = calibrated
        self.second_stage = second_stage
        self.keep_texts = keep_texts
        self.none_label = none_label
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, classes: Sequence[Any] | None = None
    ) -> Self:
        """Learn from texts and their labels, or from what `read_examples` returned.

        `y` is one label a row, a list or set of labels a row, or an indicator matrix, whose columns
        `classes` may name. With no rows at all, it learns from the taxonomy's names alone.
        """
        return super().fit(X, y, sample_weight, classes=classes)

    def fit_file(self, source: Place, **reading: Any) -> Self:
        """Learn from a file, a folder or a pattern, which `reading` describes as for `read_examples`.

        Within `use_cluster`, the workers read a folder or a pattern, and only the model comes here.
        """
        return self._start_with(train_on_files(self._plan(None), source, reading, self._threads))

    def update(
        self,
        X: Any = None,
        y: Any = None,
        *,
        earlier: tuple[Any, Any] | Examples | Place | None = None,
        taxonomy: Taxonomy | None = None,
        merges: Mapping[Any, Any] | Place | None = None,
        old_column: str | None = None,
        new_column: str | None = None,
        later_wins: bool = False,
        **reading: Unpack[ExampleKeywords],
    ) -> Changes:
        """Take in new or corrected rows and a revised taxonomy, refitting only what they change.

        `earlier` gives back the (X, y) of training, unless X holds those rows too; what updates have said,
        the model remembers. A row of X corrects earlier rows with the same text. Within X, the later of two
        such rows wins only with `later_wins`. `merges` maps old ids to new ones. X and `earlier` may be
        files, which `reading` describes as for `read_examples`. So may `merges`, whose columns `old_column`
        and `new_column` name. If anything fails, nothing changes.
        """
        ExampleOptions.of(reading)  # no reader would refuse a misspelt keyword where the rows are in memory
        model, plan = self._fitted(), self._plan(X)
        text_columns = (
            model.settings.parameters["text_columns"] if self.text_columns is None else self.text_columns
        )
        plan = plan.given(taxonomy=taxonomy or model.labels.taxonomy, text_columns=text_columns)
        model, changes = update(
            model,
            plan,
            None if X is None else latest_rows(model, plan.taxonomy, X, y, reading),
            None
            if earlier is None
            else earlier_rows(model, earlier, reading, is_alone=not isinstance(X, str | os.PathLike)),
            merges=read_merges(merges, model, plan.taxonomy, old_column, new_column)
            if isinstance(merges, str | os.PathLike)
            else merges or {},
            later_wins=later_wins,
            threads=self._threads,
        )
        self.taxonomy = model.labels.taxonomy
        self._revise(model)
        return changes

    def tune(self, X: Any, y: Any = None, *, seconds: float) -> Tuning:
        """Search the settings that matter for about this long, and adopt the best. Then call `fit`."""
        check_number("seconds", seconds, above=0)
        tuning, start = tune(*self._plan(X).read(X, y), seconds, self._threads)
        if tuning.settings:
            inner = clone(self.estimator or TreeClassifier(random_state=self.random_state))
            if isinstance(start, TreeLearner):  # what "auto" means depends on the settings that were tuned
                inner.set_params(C=start.C, prune=start.prune, n_trees=start.n_trees)
            self.set_params(estimator=inner, **tuning.settings)
        return tuning

    def complexity_ratio(self, X: Any) -> float:
        """The share of a flat model's classifiers that finding the best labels of these rows evaluates."""
        model = self._fitted()
        return info.complexity_ratio(model, model.read(X), self._threads)

    def learned_tree(self) -> Taxonomy:
        """The label tree, with each cluster named by its leading labels."""
        return info.learned_tree(self._fitted())

    @property
    def _threads(self) -> int:
        return thread_count(getattr(self.estimator, "n_jobs", None) if self.n_jobs is None else self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags
