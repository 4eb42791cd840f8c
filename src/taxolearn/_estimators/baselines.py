"""The rivals of a label tree: flat classifiers, and those that follow the taxonomy node by node."""

from __future__ import annotations

from typing import Any, Self, cast

from taxolearn._estimators.base import Classifier
from taxolearn._methods.baselines.nodes import NodeScorer
from taxolearn._methods.learner import ClassWeight
from taxolearn._methods.tree.builders.engine import PRUNE
from taxolearn._model import info
from taxolearn._model.model import Model
from taxolearn._taxonomy.taxonomy import Taxonomy


class _FlatClassifier(Classifier):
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

    def complexity_ratio(self, X: Any) -> float:
        """The number of classifiers over the number of labels."""
        model = self._fitted()
        return info.complexity_ratio(model, model.read(X), self._threads)


class OneVsRestClassifier(_FlatClassifier):
    """A linear classifier for each label, against all other rows. The parameters are TreeClassifier's."""


class ECOCClassifier(_FlatClassifier):
    """Error-correcting output codes (Dietterich and Bakiri, 1995).

    Each label gets a random code word, and each bit a linear classifier. The best label is the one whose
    word agrees most with the margins.

    Parameters
    ----------
    budget : the number of bits over the number of labels. None is 10 log2(labels) bits.

    The others are TreeClassifier's.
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
    """A linear SVM for each node, trained on all rows. A label set descends while the margins are positive.

    `C` is the cost of a training error, for rows scaled to length 1.
    """


class HSVM(_NodeSVM):
    """A linear SVM for each node, trained on its parent's rows. It predicts as PerNodeSVM does.

    `C` is the cost of a training error, for rows scaled to length 1.
    """


class HRLS(Classifier):
    """Ridge regression for each node, on its parent's rows (Cesa-Bianchi, Gentile and Zaniboni).

    `alpha` is the penalty, for rows scaled to length 1. There is no intercept.
    """

    def __init__(
        self, taxonomy: Taxonomy | None = None, *, alpha: float = 1.0, n_jobs: int | None = None
    ) -> None:
        self.taxonomy = taxonomy
        self.alpha = alpha
        self.n_jobs = n_jobs


class HM3(Classifier):
    """A max-margin Markov network over the edges of a tree (Rousu, Saunders, Szedmak and Shawe-Taylor).

    Parameters
    ----------
    taxonomy : a tree or a forest.
    loss : "delta" counts the wrong nodes, and "hierarchical" those of them whose parent is right.
    miss_cost : the loss of a missed node, where an added one costs 1. Above 1, answers stop short less often.
    C : the cost of a training error, for rows scaled to length 1. There is no intercept.
    tol : the relative duality gap at which to stop.
    max_iter : the most passes over the rows.
    n_jobs : threads for predicting; -1 is all cores.
    random_state : the seed.

    Attributes
    ----------
    n_iter_ : the passes that training took.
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
        self.n_iter_ = cast(NodeScorer, model.scorer).sweeps
        return super()._adopt(model)


class PerParentClassifier(Classifier):
    """A copy of any scikit-learn classifier at each parent, which chooses among that parent's children.

    For label sets, each child gets a copy, which learns from its parent's rows. A node with several parents
    is reached through its first. The model holds foreign code, so keep it with pickle or joblib.

    Parameters
    ----------
    taxonomy : the categories.
    estimator : by default, LogisticRegression().
    beam : nodes kept on each level. 1 is greedy descent; more finds likelier paths, and more runners-up.
    n_jobs : threads; -1 is all cores.
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        estimator: Any = None,
        beam: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.taxonomy = taxonomy
        self.estimator = estimator
        self.beam = beam
        self.n_jobs = n_jobs
