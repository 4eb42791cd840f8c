"""The label-tree estimator."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from taxolearn._core.errors import InputError, check_choice
from taxolearn._core.shuffle import derive_seed
from taxolearn._estimators.base import Classifier
from taxolearn._estimators.parameters import check_number, check_whole, seed_of
from taxolearn._packed.scaling import Scaling
from taxolearn._search.forest import Forest
from taxolearn._structure.centroids import label_centroids
from taxolearn._structure.given import flat_tree, taxonomy_tree
from taxolearn._structure.kmeans import kmeans_tree
from taxolearn._structure.label_tree import LabelTree, Task
from taxolearn._taxonomy.labels import Labels
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._training.jobs import SolverSettings
from taxolearn._training.trainer import train_trees

TREES = ("auto", "taxonomy", "kmeans", "flat")

_PATIENCE = 1000  # past this many classifiers nothing scores well, and looking further finds nothing better


class TreeClassifier(Classifier):
    """Linear classifiers arranged in a tree, so that a row meets only a few of them.

    Parameters
    ----------
    taxonomy : the categories. It gives names, parents to back off to, and one possible tree.
    tree : "kmeans" clusters the labels, "taxonomy" follows the taxonomy, and "flat" is one against the rest.
        "auto" is "kmeans", with the taxonomy as one member of an ensemble.
    n_trees : trees whose probabilities are averaged.
    beam : nodes opened on each level. 1 is greedy descent and a wide beam is exact. None searches best-first.
    C : the cost of a training error, for rows scaled to length 1.
    prune : weights of at most this size are dropped, on the same scale.
    class_weight : None, "balanced", or a weight for each label.
    n_jobs : threads; -1 is all cores. The model is the same for any number.
    random_state : the seed.
    """

    def __init__(
        self,
        taxonomy: Taxonomy | None = None,
        *,
        tree: Any = "auto",
        n_trees: int = 1,
        beam: int | None = None,
        C: float = 1.0,
        prune: float = 0.07,
        class_weight: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.taxonomy = taxonomy
        self.tree = tree
        self.n_trees = n_trees
        self.beam = beam
        self.C = C
        self.prune = prune
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit_scorer(self, task: Task, labels: Labels) -> Forest:
        beam = 0 if self.beam is None else min(check_whole("beam", self.beam, 1), 2**31 - 1)
        C, prune = check_number("C", self.C, above=0), check_number("prune", self.prune, least=0)
        seed = seed_of(self.random_state)
        scaling = Scaling.of(task.X)
        task = Task(scaling.centered(task.X), task.Y, task.weights)
        trees = self._trees(task, labels, seed)
        blocks = train_trees(task, trees, SolverSettings(C, prune, scaling.row_length), seed, self._threads)
        return Forest(tuple(trees), blocks, scaling, task.n_labels, task.X.width, beam, _PATIENCE)

    def _trees(self, task: Task, labels: Labels, seed: int) -> list[LabelTree]:
        """Copies of one shape would learn the same weights, so each shape is trained once."""
        check_choice("tree", self.tree, TREES)
        n_trees = check_whole("n_trees", self.n_trees, 1, 100)
        if self.tree == "flat":
            return [flat_tree(task.n_labels)]
        if self.tree == "taxonomy":
            if labels.taxonomy is None:
                raise InputError('tree="taxonomy" needs a taxonomy. Give one, or use tree="auto".')
            return [taxonomy_tree(labels.taxonomy, labels.ids)]
        trees = []
        if self.tree == "auto" and n_trees > 1 and labels.taxonomy is not None:
            given = taxonomy_tree(labels.taxonomy, labels.ids)
            trees = [given] if given.child_counts.max() <= _PATIENCE / 2 else []
        centroids = label_centroids(task, self._threads)
        for number in range(n_trees - len(trees)):
            learned = kmeans_tree(centroids, derive_seed(seed, number), self._threads)
            trees += [] if learned in trees else [learned]
        return trees
