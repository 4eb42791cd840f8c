"""The methods with which every estimator answers new rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from taxolearn._estimators.arguments import Inputs, NodeIds, PredictFileKeywords
from taxolearn._estimators.core import ModelEstimator
from taxolearn._model.explanation import Explanation, explain
from taxolearn._model.predictions import Request
from taxolearn._model.tables import decision_records, probability_table, subtree_table
from taxolearn._opinions.questions import Question
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import warn
from taxolearn._trust.certificate import CONFIDENCE_LEVEL, Promise
from taxolearn._workflows.predict import decide_batch, predict_frame
from taxolearn._workflows.predict_file import Written
from taxolearn._workflows.predict_folder import predict_files
from taxolearn._workflows.second_opinion import OpinionOptions, SecondOpinion


class AnswerMethods(ModelEstimator):
    """The part of `Classifier` that predicts, decides and explains."""

    def predict(self, X: Inputs, *, within: NodeIds = None, outside: NodeIds = None) -> Any:
        """Predict each row's best label, or its label set.

        Parameters
        ----------
        X : matrix, table or texts
            The rows, in the form that `fit` got.
        within : id or list of ids, optional
            Answer only with labels at or under these categories.
        outside : id or list of ids, optional
            Never answer with a label at or under these categories.

        Returns
        -------
        labels
            In the form that `y` had: an array of labels, a list of lists or of sets, or an indicator matrix.
        """
        model = self._fitted()
        allowed = model.allowed(within, outside)
        if model.labels.exclusive:
            found = self._infer(X, Request(allowed=allowed, probabilities=False, sets=False))
            return model.labels.named(found.ranking.numbers[:, 0])
        found = self._infer(X, Request(allowed=allowed, probabilities=True, sets=True))
        return model.labels.in_own_form(found.sets)

    def predict_top_k(
        self, X: Inputs, k: int = 5, *, within: NodeIds = None, outside: NodeIds = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Predict each row's k best labels, with their probabilities.

        Parameters
        ----------
        X : matrix, table or texts
            The rows, in the form that `fit` got.
        k : int
            The number of labels for each row.
        within, outside : id or list of ids, optional
            As for `predict`.

        Returns
        -------
        labels : array of shape (rows, k)
            Best first. Where the search reaches fewer than k labels, the rest are None.
        probabilities : array of shape (rows, k)
            The probability of each label, and 0 beside None.
        """
        model = self._fitted()
        ranking = self._infer(X, Request(k, model.allowed(within, outside))).ranking
        return model.labels.named(ranking.numbers), ranking.probabilities

    def predict_proba(self, X: Inputs) -> np.ndarray:
        """Predict the probability of every label for each row.

        The result is dense, so prefer `predict_top_k` where there are many labels.

        Parameters
        ----------
        X : matrix, table or texts
            The rows, in the form that `fit` got.

        Returns
        -------
        array of shape (rows, labels)
            The probability of each of `classes_` as the exact label. With one label a row, rows sum to 1.
        """
        model = self._fitted()
        return probability_table(model, model.read(X), self._threads)

    def predict_subtree_proba(self, X: Inputs, nodes: NodeIds = None) -> np.ndarray:
        """Predict the probability that each row belongs at or under each of some categories.

        Parameters
        ----------
        X : matrix, table or texts
            The rows, in the form that `fit` got.
        nodes : id or list of ids, optional
            The categories. By default, all of `taxonomy.ids`.

        Returns
        -------
        array of shape (rows, nodes)
            The probabilities, with the columns in the order of `nodes`.
        """
        model = self._fitted()
        listed = [nodes] if isinstance(nodes, str | int | np.integer) else nodes
        return subtree_table(model, model.read(X), listed, self._threads)

    def promise(
        self,
        precision: float = 0.95,
        *,
        confidence_level: float = CONFIDENCE_LEVEL,
        within: NodeIds = None,
        outside: NodeIds = None,
    ) -> Promise:
        """Say what `decide` promises with these arguments, and on what evidence.

        Parameters
        ----------
        precision, confidence_level : float
            As for `decide`.
        within, outside : id or list of ids, optional
            As for `predict`.

        Returns
        -------
        Promise
            Print it, or read its fields, such as `guaranteed` and `accept_threshold`. See docs/trust.md.
        """
        model = self._fitted()
        return model.promise(precision, confidence_level, model.allowed(within, outside))

    def decide(
        self,
        X: Inputs,
        precision: float = 0.95,
        *,
        confidence_level: float = CONFIDENCE_LEVEL,
        k: int = 1,
        within: NodeIds = None,
        outside: NodeIds = None,
        ignore_drift: bool = False,
    ) -> np.recarray:
        """Accept each row's label, back off to a parent category, or ask for review.

        The accepted rows have the given precision, and so do the backed-off rows, unless `within` or
        `outside` restricts the answers. The model must be calibrated.

        Parameters
        ----------
        X : matrix, table or texts
            The rows, in the form that `fit` got.
        precision : float
            The share of the accepted rows that must be right.
        confidence_level : float
            How sure it must be that this precision holds.
        k : int
            The number of labels to suggest for each row.
        within, outside : id or list of ids, optional
            As for `predict`.
        ignore_drift : bool
            Rows that are unlike those on which the promise was measured cause a warning, and their new texts
            go to review. If true, they are decided as usual, with no promise.

        Returns
        -------
        record array of shape (rows,)
            The columns `predicted`, `confidence` and `decision` ("accept", "parent" or "review"), then
            `predicted_2`, `confidence_2` and so on up to k.
        """
        model = self._fitted()
        promise = model.promise(precision, confidence_level)
        if promise.rows < promise.rows_needed:
            warn(str(promise))
        request = Request(k, model.allowed(within, outside), promise=promise)
        found, _ = decide_batch(model, model.read(X), request, self._threads, ignore_drift)
        return decision_records(model.labels, found)

    def explain(self, row: object) -> Explanation:
        """Show why one row gets its label.

        Parameters
        ----------
        row : str, dict or vector
            One text, a value for each column, or one row of a matrix.

        Returns
        -------
        Explanation
            The path to the answer, the words for and against at each step, and the runner-up. Print it.
        """
        model = self._fitted()
        return explain(model, model.read(model.schema.as_input(row)))

    def predict_frame(
        self,
        X: Inputs,
        *,
        k: int = 1,
        precision: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
        within: NodeIds = None,
        outside: NodeIds = None,
        examples: int = 0,
        ignore_drift: bool = False,
        **second_opinion: Unpack[OpinionOptions],
    ) -> Any:
        """Predict the columns that `taxolearn predict` adds, as a data frame.

        Parameters
        ----------
        X : matrix, table or texts
            The rows, in the form that `fit` got.
        k, precision, confidence_level, within, outside, ignore_drift
            As for `decide`. Without a `precision`, there is no column `decision`.
        examples : int
            The number of nearest training rows to add. Their texts need `keep_texts`.
        **second_opinion
            `llm`, `llm_url`, `llm_rows`, `opinion` and `opinion_confidence`, as for `predict_file`.

        Returns
        -------
        data frame
            Of X's library and with X's index. If X is neither a frame nor a series, it is pandas's.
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
        within: NodeIds = None,
        outside: NodeIds = None,
        examples: int = 0,
        llm: str | None = None,
        llm_url: str | None = None,
        llm_rows: int | None = None,
        opinion: str | Callable[[Question], object] | None = None,
        opinion_confidence: str | None = None,
        **options: Unpack[PredictFileKeywords],
    ) -> Written:
        """Write each row of a file with its answers, as `taxolearn predict` does.

        Parameters
        ----------
        source : path
            A file, a folder or a pattern of files, or "-" for standard input.
        target : path, optional
            The file to write, whose ending names its format. By default, CSV on standard output.
            If it is a folder, each input file gets an output file, and the same call resumes the work.
        k, precision, confidence_level, within, outside, examples
            As for `predict_frame`.
        llm : str, optional
            The name of a language model that gives a second opinion on the unsure rows. See docs/opinions.md.
        llm_url : str, optional
            Where to send those rows. The key is read from `OPENAI_API_KEY`.
        llm_rows : int, optional
            The most rows to send.
        opinion : str or callable, optional
            Instead of `llm`, a column of second opinions, or a function that takes a row and returns a label,
            (label, confidence) or None.
        opinion_confidence : str, optional
            A column that says how sure each opinion in the column `opinion` is, from 0 to 1.
        **options
            `ignore_drift` as for `decide`, `text` and `protect_formulas` as for `pick_file`, and the keywords
            of `read_examples` that describe a file, such as `encoding` and `sheet`.

        Returns
        -------
        result
            It has the number of `rows` written, the count of each of their `decisions`, any warnings of
            `drift`, and the `model_id`.
        """
        request = self._request(k, precision, confidence_level, within, outside, examples)
        model = self._fitted()
        second_opinion = SecondOpinion.of(
            model,
            llm=llm,
            llm_url=llm_url,
            llm_rows=llm_rows,
            opinion=opinion,
            opinion_confidence=opinion_confidence,
        )
        return predict_files(
            model, source, target, request, threads=self._threads, opinion=second_opinion, **options
        )

    def _request(
        self, k: int, precision: float | None, level: float, within: NodeIds, outside: NodeIds, examples: int
    ) -> Request:
        """Build the request for answers that a user's arguments ask for. No precision means no decisions."""
        model = self._fitted()
        promise = None if precision is None else model.promise(precision, level)
        return Request(k, model.allowed(within, outside), promise=promise, examples=examples)
