"""The label-tree estimator."""

from __future__ import annotations

from typing import Any

from taxolearn._estimators.base import Classifier
from taxolearn._methods.learner import ClassWeight
from taxolearn._methods.tree.builders.shapes import (
    Builder,
)
from taxolearn._model import info
from taxolearn._taxonomy.taxonomy import Taxonomy


class TreeClassifier(Classifier):
    """Linear classifiers arranged in a tree, so that a row meets only a few of them.

    Parameters
    ----------
    taxonomy : the categories. It gives names, parents to back off to, and one possible tree.
    tree : "kmeans" clusters the labels, "taxonomy" follows the taxonomy, and "flat" is one against the rest.
        "hcst", "hcst-greedy", "hcst-paper" and "spectral" learn from the labels' confusions. "auto" is
        "kmeans", with the taxonomy as one member of an ensemble; under a budget, held-out rows choose the
        shape. A Taxonomy is followed as it is, and so is what an object's `build` returns: see
        docs/learned-trees.md.
    n_trees : trees whose probabilities are averaged.
    beam : nodes opened on each level. 1 is greedy descent and a wide beam is exact. None searches best-first.
    budget : the share of a flat model's classifiers that finding a row's best label may evaluate, on average.
    C : the cost of a training error, for rows scaled to length 1. "auto" is 1, but 2 for tree="auto"
        under a budget, up to 3 inside a TextClassifier for short texts, and up to 512 for dense columns
        where held-out rows call for it.
    prune : weights of at most this size are dropped, on the same scale. "auto" is 0.07, but up to 0.12 inside
        a TextClassifier for very many short texts.
    class_weight : None, "balanced", or a weight for each label.
    n_jobs : threads; -1 is all cores. The model is the same for any number.
    random_state : the seed.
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

    def complexity_ratio(self, X: Any) -> float:
        """The share of a flat model's classifiers that finding the best labels of these rows evaluates."""
        model = self._fitted()
        return info.complexity_ratio(model, model.read(X), self._threads)

    def learned_tree(self) -> Taxonomy:
        """The label tree, with each cluster named by its leading labels. `tree=` accepts it back."""
        return info.learned_tree(self._fitted())
