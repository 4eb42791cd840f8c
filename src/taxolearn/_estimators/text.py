"""The estimator for texts and tables, which makes its own features and calibrates itself."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from taxolearn._data.options import ExampleKeywords
from taxolearn._estimators.arguments import Inputs, Targets
from taxolearn._estimators.base import Classifier
from taxolearn._estimators.tree import TreeClassifier
from taxolearn._io.examples import Examples
from taxolearn._methods.tree.learner import TreeLearner
from taxolearn._model import info
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.parameters import check_number
from taxolearn._runtime.workers import thread_count
from taxolearn._taxonomy.labels import Label
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._workflows.presets import FINE_TUNE_SECONDS
from taxolearn._workflows.train_on_files import train_on_files
from taxolearn._workflows.tune import Tuning, tune
from taxolearn._workflows.update.changes import Changes
from taxolearn._workflows.update.files import update_from


class TextClassifier(Classifier):
    """Classify texts, or the rows of a table, with probabilities that are calibrated in training.

    It also has all the methods that every estimator has, such as `predict`, `decide` and `save`.

    Parameters
    ----------
    taxonomy : Taxonomy, optional
        The categories. By default, those of `estimator`.
    preset : {"fast", "default", "best"}
        Fills in the settings that are left open. See docs/methods.md.
    estimator : estimator, optional
        Any of taxolearn's, to learn from the features. By default, a TreeClassifier with the preset's trees.
    text_columns : list of str, optional
        The columns of free text. By default, all that do not hold numbers. The others are numbers or
        categories.
    word_pairs : bool or "auto"
        Whether neighbouring words make a feature. "auto" is true for short texts.
    char_ngrams : (int, int), "auto" or None
        The shortest and the longest run of characters within a word that makes a feature. "auto" is runs of 4
        for short texts and of 6 for long ones.
    encoder : str or path, optional
        A pretrained sentence model, by Hugging Face name or as a folder. Its vectors join the n-grams. The
        preset "best" and `fine_tune` choose one if none is given.
    encoder_prompt : str, optional
        What goes before each text, such as "query: " for E5. By default, what the encoder's files say.
    fine_tune : bool or "auto"
        Whether to train the encoder too, and keep it in the model. "auto" does for "best", given enough rows.
    fine_tune_seconds : float
        The most time for fine-tuning. Loading, converting and running the encoder come on top.
    use_names : bool
        Whether to train on the categories' names and synonyms too, so that even one with no rows is found.
    use_descriptions : bool
        Whether to train on their descriptions as well.
    calibrated : bool
        Whether to calibrate by cross-validation, which takes extra fits. `decide` needs this or `calibrate`.
    second_stage : bool or "auto"
        Whether to rank the best labels again, by their nearest training rows and their names. "auto" tries
        it, unless the preset is "fast" or `estimator` has a method or a budget of the user's choice.
    keep_texts : bool
        Whether to keep training texts in the model, to show as the nearest examples and to replay in updates.
        Whoever has the model can then read them.
    none_label : str or int, optional
        The label of rows that fit no category. A text like those goes to review.
    n_jobs : int, optional
        The number of threads, and -1 for all cores. By default, that of `estimator`, or one.
    random_state : int, optional
        The seed of the folds and of the default estimator.

    Examples
    --------
    >>> from taxolearn import Taxonomy, TextClassifier
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> texts = ["red apple", "apple pie", "ripe pear", "pear juice", "hand saw", "saw blade"]
    >>> labels = ["apple", "apple", "pear", "pear", "saw", "saw"]
    >>> model = TextClassifier(taxonomy).fit(texts, labels)
    >>> model.predict(["a green apple", "a rusty saw"]).tolist()
    ['apple', 'saw']
    >>> model.predict(["a saw for a pear tree"], within="fruit").tolist()
    ['pear']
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
        self,
        X: Inputs,
        y: Targets | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        classes: Sequence[Label] | None = None,
    ) -> Self:
        """Learn from texts or a table, and their labels.

        With no rows at all, it learns from the taxonomy's names alone.

        Parameters
        ----------
        X : list of str, data frame, dict of columns, matrix, or the result of `read_examples`
            The rows. Cells are texts, categories, numbers or vectors, and may be missing. A numeric matrix is
            used as it is, but sparse counts get TF-IDF weights, and dense columns of unlike spread are
            standardised.
        y : labels, optional
            One label a row, a list or set of labels a row, or an indicator matrix of rows by labels. The
            result of `read_examples` has its own.
        sample_weight : array of shape (rows,), optional
            How much each row counts. By default, all count the same.
        classes : list of labels, optional
            The label of each column, if `y` is an indicator matrix.

        Returns
        -------
        self
            The fitted estimator.
        """
        return super().fit(X, y, sample_weight, classes=classes)

    def fit_file(self, source: Place, **reading: Unpack[ExampleKeywords]) -> Self:
        """Learn from the labelled rows of a file, or of several.

        Parameters
        ----------
        source : path
            A file, a folder or a pattern of files. Within `use_cluster`, the workers read a folder or a
            pattern, and only the model comes here.
        **reading
            The keywords of `read_examples`.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._adopt_trained(train_on_files(self._plan(None), source, reading, self._threads))

    def update(
        self,
        X: Inputs | Place | None = None,
        y: Targets | None = None,
        *,
        earlier: tuple[Inputs, Targets] | Examples | Place | Sequence[Place] | None = None,
        taxonomy: Taxonomy | None = None,
        merges: Mapping[Any, Label] | Place | None = None,
        old_column: str | None = None,
        new_column: str | None = None,
        later_wins: bool = False,
        **reading: Unpack[ExampleKeywords],
    ) -> Changes:
        """Take in new or corrected rows and a revised taxonomy, refitting only what they change.

        If anything fails, nothing changes. See docs/updating.md.

        Parameters
        ----------
        X, y : optional
            The new rows and their labels, as for `fit`, or a file as `X`. A row corrects the earlier rows
            that have its text.
        earlier : (X, y), path, list of paths, or the result of `read_examples`, optional
            The rows of training, unless X holds those too. What updates have said, the model remembers.
        taxonomy : Taxonomy, optional
            The revised categories.
        merges : dict or path, optional
            The new id of each category that is merged into another, or a table of old and new ids.
        old_column, new_column : str, optional
            That table's columns of old and of new ids.
        later_wins : bool
            Where X gives one text two labels, whether to keep only the later. By default, both are learned.
        **reading
            The keywords of `read_examples`, where X or `earlier` is a file.

        Returns
        -------
        Changes
            What was changed and refitted. Print it.
        """
        model, changes = update_from(
            self._fitted(),
            self._plan(X),
            X,
            y,
            earlier=earlier,
            taxonomy=taxonomy,
            merges=merges,
            merge_columns=(old_column, new_column),
            later_wins=later_wins,
            reading=reading,
            threads=self._threads,
        )
        self.taxonomy = model.labels.taxonomy
        self._adopt_revised(model)
        return changes

    def tune(self, X: Inputs, y: Targets | None = None, *, seconds: float) -> Tuning:
        """Search for better settings for a given time, and set them as parameters. Then call `fit`.

        Parameters
        ----------
        X, y
            The rows and their labels, as for `fit`. About 50 distinct rows are needed.
        seconds : float
            About how long to search.

        Returns
        -------
        Tuning
            The chosen settings, and the accuracy before and after. Print it.
        """
        check_number("seconds", seconds, above=0)
        tuning, start = tune(*self._plan(X).read(X, y), seconds, self._threads)
        if tuning.settings:
            inner = clone(self.estimator or TreeClassifier(random_state=self.random_state))
            if isinstance(start, TreeLearner):  # what "auto" means depends on the settings that were tuned
                inner.set_params(C=start.C, prune=start.prune, n_trees=start.n_trees)
            self.set_params(estimator=inner, **tuning.settings)
        return tuning

    def complexity_ratio(self, X: Inputs) -> float:
        """Measure the share of a flat model's classifiers that finding these rows' best labels evaluates.

        Parameters
        ----------
        X : matrix, table or texts
            The rows, in the form that `fit` got.

        Returns
        -------
        float
            The mean number of classifiers that a row meets, over the number of labels.
        """
        model = self._fitted()
        return info.complexity_ratio(model, model.read(X), self._threads)

    def learned_tree(self) -> Taxonomy:
        """Return the label tree that routes the rows, with each cluster named by its leading labels.

        Returns
        -------
        Taxonomy
            Its leaves are the labels. `TreeClassifier(tree=...)` accepts it back.
        """
        return info.learned_tree(self._fitted())

    @property
    def _threads(self) -> int:
        """The number of threads that `n_jobs` asks for, or else the inner estimator's `n_jobs`."""
        return thread_count(getattr(self.estimator, "n_jobs", None) if self.n_jobs is None else self.n_jobs)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags
