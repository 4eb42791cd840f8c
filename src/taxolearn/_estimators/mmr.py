"""The maximum margin regression estimator."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import Tags

from taxolearn._estimators.arguments import Inputs, Matrix
from taxolearn._estimators.base import Classifier
from taxolearn._methods.learner import ClassWeight
from taxolearn._methods.mmr.learner import MMRLearner
from taxolearn._methods.mmr.scorer import MMR
from taxolearn._model.model import Model
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._workflows.plan import Plan


class MMRClassifier(Classifier):
    """Classify by maximum margin regression, which maps rows to vectors that stand for their labels.

    It solves one problem the size of a binary SVM, however many labels there are, and has all the methods
    that every estimator has. "auto" chooses a value on the training rows. See docs/mmr.md.

    Parameters
    ----------
    taxonomy : Taxonomy, optional
        The categories, whose paths make the label vectors.
    kernel : {"linear", "poly", "rbf", "precomputed"} or callable
        The kernel of the rows. A function takes two matrices, and returns the first's rows by the second's.
    C : float or "auto"
        The cost of a training error.
    r, q, s : float or "auto"
        A label's vector is s q^k at the node k steps above it, and r at every other node.
    center : bool or "auto"
        Whether to subtract the training rows' mean label vector.
    normalize : bool or "auto"
        Whether to then scale each label vector to length 1.
    bias : {"regularized", "free"}, optional
        The kind of intercept, and none by default. "free" needs label vectors that surround the origin.
    degree, gamma, coef0
        "poly" is (gamma x.z + coef0)^degree, and "rbf" is exp(-gamma |x - z|^2). gamma="scale" is 1 over the
        rows' mean squared length; "rbf" centres dense rows first.
    label_vectors : dict or matrix, optional
        Vectors to use instead of the paths: by label, or a row for each of `classes_`.
    output_kernel : callable or matrix, optional
        Instead of the vectors, their inner products: a function of two labels, or a matrix over `classes_`.
    candidates : {"seen", "leaves", "nodes"}
        The possible answers: those seen in training, the taxonomy's leaves, or all its nodes.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int
        The most passes over the rows.
    cache_size : float
        The megabytes in which kernel values are kept.
    class_weight : "balanced" or dict, optional
        A weight for each label's rows. "balanced" gives rare labels as much weight as common ones.
    n_jobs : int, optional
        The number of threads for validating and predicting, and -1 for all cores. The model is the same for
        any number.
    random_state : int, optional
        The seed of all random choices.

    Attributes
    ----------
    chosen_ : dict
        The values of C, r, q, s, center and normalize that were used.
    gap_ : float
        The relative duality gap that was reached.
    n_iter_ : int
        The passes that training took.

    Examples
    --------
    >>> from taxolearn import MMRClassifier, Taxonomy
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> MMRClassifier(taxonomy, q=0.25).fit(X, y).predict([[0.9, 0.1, 0.0]]).tolist()
    ['apple']
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        kernel: str | Callable[..., Matrix] = "linear",
        C: float | str = 1.0,
        r: float | str = 0.0,
        q: float | str = 0.0,
        s: float | str = 1.0,
        center: bool | str = True,
        normalize: bool | str = True,
        bias: str | None = None,
        *,
        degree: int = 2,
        gamma: float | str = "scale",
        coef0: float = 1.0,
        label_vectors: Mapping[Any, ArrayLike] | Matrix | None = None,
        output_kernel: Callable[..., float] | Matrix | None = None,
        candidates: str = "seen",
        tol: float = 1e-3,
        max_iter: int = 1000,
        cache_size: float = 800,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.kernel = kernel
        self.C = C
        self.r = r
        self.q = q
        self.s = s
        self.center = center
        self.normalize = normalize
        self.bias = bias
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.label_vectors = label_vectors
        self.output_kernel = output_kernel
        self.candidates = candidates
        self.tol = tol
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def decision_function(self, X: Inputs) -> np.ndarray:
        """Score every label for each row, as the inner product `<psi(y), W phi(x) + b>`.

        Parameters
        ----------
        X : matrix, table or texts
            The rows, in the form that `fit` got.

        Returns
        -------
        array of shape (rows, labels), or (rows,)
            A score for each of `classes_`. For two exclusive classes scikit-learn wants one number a row,
            which is half of the second score less the first.
        """
        model = self._fitted()
        scorer = cast(MMR, model.scorer)
        tables = scorer.scores(model.features.rows(model.read(X), self._threads))
        scores = np.concatenate([table[:, : scorer.n_labels].copy() for table in tables], dtype=np.float64)
        binary = model.labels.exclusive and scorer.n_labels == 2
        return (scores[:, 1] - scores[:, 0]) / 2 if binary else scores

    def _plan(self, X: object) -> Plan:
        """Make the training plan, and tell its learner whether X is dense, as a user's kernel expects it."""
        plan = super()._plan(X)
        learner = replace(cast(MMRLearner, plan.learner), dense_input=not sparse.issparse(X))
        return replace(plan, learner=learner)

    def _adopt(self, model: Model) -> Self:
        """Hold this model, and also set `chosen_`, `gap_` and `n_iter_` from it."""
        scorer = cast(MMR, model.scorer)
        self.chosen_, self.gap_, self.n_iter_ = dict(scorer.choices), scorer.gap, scorer.sweeps
        return super()._adopt(model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags
