"""The label-tree estimator."""

from __future__ import annotations

from taxolearn._estimators.arguments import Inputs
from taxolearn._estimators.base import Classifier
from taxolearn._methods.learner import ClassWeight
from taxolearn._methods.tree.builders.shapes import Builder
from taxolearn._model import info
from taxolearn._taxonomy.taxonomy import Taxonomy


class TreeClassifier(Classifier):
    """Classify the rows of a matrix with linear classifiers in a tree, so that a row meets only a few.

    It also has all the methods that every estimator has. See docs/methods.md and docs/learned-trees.md.

    Parameters
    ----------
    taxonomy : Taxonomy, optional
        The categories. It gives names, parents to back off to, and one possible tree.
    tree : str, Taxonomy or builder
        The tree's shape. "kmeans" clusters the labels, "taxonomy" follows the taxonomy, and "flat" is one
        against the rest. "hcst", "hcst-greedy", "hcst-paper" and "spectral" learn from the labels'
        confusions. "auto" is "kmeans", with the taxonomy as one member of an ensemble; under a budget,
        held-out rows choose the shape. A Taxonomy is followed as it is, and so is what an object's `build`
        returns.
    n_trees : int
        The number of trees, whose probabilities are averaged.
    beam : int, optional
        The nodes opened on each level: 1 is greedy descent, and a wide beam is exact. By default, the search
        is best-first.
    budget : float, optional
        The share of a flat model's classifiers that finding a row's best label may evaluate, on average.
    C : float or "auto"
        The cost of a training error, for rows scaled to length 1. "auto" is 1, but 2 for tree="auto" under a
        budget, up to 3 inside a TextClassifier for short texts, and up to 512 for dense columns where
        held-out rows call for it.
    prune : float or "auto"
        Weights of at most this size are dropped, on the same scale. "auto" is 0.07, but up to 0.12 inside a
        TextClassifier for very many short texts.
    class_weight : "balanced" or dict, optional
        A weight for each label's rows. "balanced" gives rare labels as much weight as common ones.
    n_jobs : int, optional
        The number of threads: one by default, and -1 for all cores. The model is the same for any number.
    random_state : int, optional
        The seed of all random choices.

    Examples
    --------
    >>> from taxolearn import TreeClassifier
    >>> X = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] * 5
    >>> y = ["apple", "pear", "saw"] * 5
    >>> model = TreeClassifier().fit(X, y)
    >>> labels, probabilities = model.predict_top_k([[0.9, 0.4, 0.0]], k=2)
    >>> labels.tolist()
    [['apple', 'pear']]
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        tree: str | Taxonomy | Builder = "auto",
        n_trees: int = 1,
        beam: int | None = None,
        budget: float | None = None,
        C: float | str = "auto",
        prune: float | str = "auto",
        class_weight: ClassWeight = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.tree = tree
        self.n_trees = n_trees
        self.beam = beam
        self.budget = budget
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

    def learned_tree(self) -> Taxonomy:
        """Return the label tree that routes the rows, with each cluster named by its leading labels.

        Returns
        -------
        Taxonomy
            Its leaves are the labels. `TreeClassifier(tree=...)` accepts it back.
        """
        return info.learned_tree(self._fitted())
