"""The rivals of a label tree: flat classifiers, and those that follow the taxonomy node by node."""

from __future__ import annotations

from typing import Self, cast

from sklearn.base import BaseEstimator

from taxolearn._estimators.arguments import Inputs
from taxolearn._estimators.base import Classifier
from taxolearn._methods.baselines.nodes import NodeScorer
from taxolearn._methods.learner import ClassWeight
from taxolearn._methods.tree.builders.engine import PRUNE
from taxolearn._model import info
from taxolearn._model.model import Model
from taxolearn._taxonomy.taxonomy import Taxonomy


class _FlatClassifier(Classifier):
    """The parameters that the baselines without a tree share."""

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        C: float = 1.0,
        prune: float = PRUNE,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.C = C
        self.prune = prune
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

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


class OneVsRestClassifier(_FlatClassifier):
    """Classify with a linear classifier for each label, trained against all other rows.

    Parameters
    ----------
    C : float
        The cost of a training error, for rows scaled to length 1.
    prune : float
        Weights of at most this size are dropped, on the same scale.
    taxonomy, class_weight, n_jobs, random_state
        As for `TreeClassifier`.

    Examples
    --------
    >>> from taxolearn.baselines import OneVsRestClassifier
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> OneVsRestClassifier().fit(X, y).predict([[0.9, 0.1, 0.0]]).tolist()
    ['apple']
    """


class ECOCClassifier(_FlatClassifier):
    """Classify with error-correcting output codes (Dietterich and Bakiri, 1995).

    Each label gets a random code word, and each bit a linear classifier. The best label is the one whose
    word agrees most with the margins.

    Parameters
    ----------
    budget : float, optional
        The number of bits over the number of labels. By default, there are 10 log2(labels) bits.
    C : float
        The cost of a training error, for rows scaled to length 1.
    prune : float
        Weights of at most this size are dropped, on the same scale.
    taxonomy, class_weight, n_jobs, random_state
        As for `TreeClassifier`.

    Examples
    --------
    >>> from taxolearn.baselines import ECOCClassifier
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> ECOCClassifier().fit(X, y).predict([[0.9, 0.1, 0.0]]).tolist()
    ['apple']
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        budget: float | None = None,
        C: float = 1.0,
        prune: float = PRUNE,
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            taxonomy, C=C, prune=prune, class_weight=class_weight, n_jobs=n_jobs, random_state=random_state
        )
        self.budget = budget


class _NodeSVM(Classifier):
    """The parameters that the baselines with an SVM at each node share."""

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        C: float = 1.0,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.C = C
        self.n_jobs = n_jobs
        self.random_state = random_state


class PerNodeSVM(_NodeSVM):
    """Classify with a linear SVM for each node of the taxonomy, trained on all rows.

    A label set descends from the roots while the margins are positive.

    Parameters
    ----------
    C : float
        The cost of a training error, for rows scaled to length 1.
    taxonomy, n_jobs, random_state
        As for `TreeClassifier`.

    Examples
    --------
    >>> from taxolearn import Taxonomy
    >>> from taxolearn.baselines import PerNodeSVM
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> PerNodeSVM(taxonomy).fit(X, y).predict([[0.9, 0.1, 0.0]]).tolist()
    ['apple']
    """


class HSVM(_NodeSVM):
    """Classify with a linear SVM for each node of the taxonomy, trained on its parent's rows.

    It predicts as `PerNodeSVM` does.

    Parameters
    ----------
    C : float
        The cost of a training error, for rows scaled to length 1.
    taxonomy, n_jobs, random_state
        As for `TreeClassifier`.

    Examples
    --------
    >>> from taxolearn import Taxonomy
    >>> from taxolearn.baselines import HSVM
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> HSVM(taxonomy).fit(X, y).predict([[0.9, 0.1, 0.0]]).tolist()
    ['apple']
    """


class HRLS(Classifier):
    """Classify by ridge regression at each node, on its parent's rows (Cesa-Bianchi, Gentile and Zaniboni).

    Parameters
    ----------
    alpha : float
        The ridge penalty, for rows scaled to length 1. There is no intercept.
    taxonomy, n_jobs
        As for `TreeClassifier`.

    Examples
    --------
    >>> from taxolearn import Taxonomy
    >>> from taxolearn.baselines import HRLS
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> HRLS(taxonomy).fit(X, y).predict([[0.9, 0.1, 0.0]]).tolist()
    ['apple']
    """

    def __init__(
        self, taxonomy: Taxonomy | None = None, *, alpha: float = 1.0, n_jobs: int | None = None
    ) -> None:
        self.taxonomy = taxonomy
        self.alpha = alpha
        self.n_jobs = n_jobs


class HM3(Classifier):
    """Classify with a max-margin Markov network over the edges of a tree.

    This is H-M³, by Rousu, Saunders, Szedmak and Shawe-Taylor.

    Parameters
    ----------
    taxonomy : Taxonomy, optional
        The categories, as a tree or a forest.
    loss : {"delta", "hierarchical"}
        "delta" counts the wrong nodes, and "hierarchical" those of them whose parent is right.
    miss_cost : float
        The loss of a missed node, where an added one costs 1. Above 1, answers stop short less often.
    C : float
        The cost of a training error, for rows scaled to length 1. There is no intercept.
    tol : float
        The relative duality gap at which to stop.
    max_iter : int
        The most passes over the rows.
    n_jobs : int, optional
        The number of threads for predicting, and -1 for all cores.
    random_state : int, optional
        The seed of all random choices.

    Attributes
    ----------
    n_iter_ : int
        The passes that training took.

    Examples
    --------
    >>> from taxolearn import Taxonomy
    >>> from taxolearn.baselines import HM3
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> HM3(taxonomy).fit(X, y).predict([[0.9, 0.1, 0.0]]).tolist()
    ['apple']
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        loss: str = "delta",
        miss_cost: float = 1.0,
        C: float = 1.0,
        tol: float = 0.05,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.loss = loss
        self.miss_cost = miss_cost
        self.C = C
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _adopt(self, model: Model) -> Self:
        """Hold this model, and also set `n_iter_` from it."""
        self.n_iter_ = cast(NodeScorer, model.scorer).sweeps
        return super()._adopt(model)


class PerParentClassifier(Classifier):
    """Classify with a copy of any scikit-learn classifier at each parent, to choose among its children.

    For label sets, each child gets a copy, which learns from its parent's rows. A node with several parents
    is reached through its first. The model holds foreign code, so keep it with pickle or joblib.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        The classifier to copy. By default, `LogisticRegression()`.
    beam : int
        The nodes kept on each level. 1 is greedy descent; more finds likelier paths, and more runners-up.
    taxonomy, n_jobs
        As for `TreeClassifier`.

    Examples
    --------
    >>> from taxolearn import Taxonomy
    >>> from taxolearn.baselines import PerParentClassifier
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> PerParentClassifier(taxonomy).fit(X, y).predict([[0.9, 0.1, 0.0]]).tolist()
    ['apple']
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        estimator: BaseEstimator | None = None,
        beam: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.taxonomy = taxonomy
        self.estimator = estimator
        self.beam = beam
        self.n_jobs = n_jobs
