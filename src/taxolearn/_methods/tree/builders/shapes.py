"""Every way of shaping a tree, as a function from what one descent may cost to a tree."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from typing import Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import Rows
from taxolearn._methods.learner import Task
from taxolearn._methods.tree.builders.centroids import label_centroids
from taxolearn._methods.tree.builders.confusions import spectral_split
from taxolearn._methods.tree.builders.engine import Engine
from taxolearn._methods.tree.builders.hcst import (
    Criterion,
    LearnabilityFilter,
    Merger,
    joint_size,
    size_difference,
)
from taxolearn._methods.tree.builders.kmeans import Split, fanouts_within, split, top_down_tree
from taxolearn._methods.tree.label_tree import LabelTree, NestedSequence
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.limits import MAX_DEPTH

# From the classifiers that a greedy descent should evaluate, or None for no limit, to a tree. A shaper
# that cannot get so low returns its cheapest tree. It is asked for falling costs only.
Shaper = Callable[[float | None], LabelTree]
Design = Sequence[Shaper]  # one for each tree of an ensemble

Members = Sequence[tuple[sparse.csr_array, Engine]]  # for each tree, its own confusions and seed

_PENALTIES = (0.1, 0.3, 1, 3)  # in the paper's criterion, for a difference of one mean label's rows


@runtime_checkable
class Builder(Protocol):
    """A user's own way to shape a tree. See docs/learned-trees.md."""

    def build(
        self,
        X: sparse.csr_array,
        Y: sparse.csr_array,
        *,
        sample_weight: np.ndarray,
        max_cost: float | None,
        seed: int,
    ) -> NestedSequence:
        """Return a tree as nested lists of label numbers, whose descent should cost at most `max_cost`."""


def kmeans_shaper(centroids: Rows, engine: Engine) -> Shaper:
    """Return a shaper that splits the labels top-down, by k-means on their centroids."""
    return _top_down_shaper(centroids.n_rows, partial(split, centroids), math.inf, engine)


def spectral_shaper(confusions: sparse.csr_array, engine: Engine) -> Shaper:
    """Return a shaper that splits the labels top-down, by spectral clustering of their confusions."""
    n_labels = confusions.shape[0]
    return _top_down_shaper(n_labels, partial(spectral_split, confusions), _usual_descent(n_labels), engine)


def _top_down_shaper(n_labels: int, divide: Split, usual_descent: float, engine: Engine) -> Shaper:
    """Return a shaper that splits the labels with `divide`, at the fan-outs that a descent's cost allows."""

    def shape(descent: float | None) -> LabelTree:
        fanouts = fanouts_within(n_labels, usual_descent if descent is None else descent)
        return top_down_tree(n_labels, fanouts, divide, engine.seed, engine.threads)

    return shape


def hcst_shaper(
    task: Task, confusions: sparse.csr_array, criterion: Criterion, judge: LearnabilityFilter | None
) -> Shaper:
    """Return a shaper that merges the most confused labels bottom-up, into binary subtrees."""
    merger = Merger(task, confusions, criterion, judge)
    return lambda descent: merger.tree_within(_usual_descent(task.n_labels) if descent is None else descent)


def _usual_descent(n_labels: int) -> float:
    """Return the cost of a descent through two even levels. For 100 labels, that is the ratio 0.2."""
    return 2 * math.sqrt(n_labels)


def custom_shaper(builder: Builder, task: Task, seed: int) -> Shaper:
    """Return a shaper that calls a user's builder, and checks that its tree holds every label."""

    def shape(descent: float | None) -> LabelTree:
        X, Y = task.X.matrix.copy(), task.Y.copy()
        root = builder.build(X, Y, sample_weight=task.weights.copy(), max_cost=descent, seed=seed)
        place = f"{type(builder).__name__}.build"
        if missing := set(range(task.n_labels)) - _labels_in([root], task.n_labels, place):
            raise InputError(
                f"{place} left out the label numbers {listing(sorted(missing))}. Place every label."
            )
        return LabelTree.from_nested(root)

    return shape


def _labels_in(level: list[object], n_labels: int, place: str) -> set[int]:
    """Collect the label numbers in a user's nested lists, and refuse anything else.

    `place` names the builder.
    """
    labels: set[int] = set()
    for _ in range(MAX_DEPTH):
        nodes, level = level, []
        for node in nodes:
            if isinstance(node, list | tuple | range) or (isinstance(node, np.ndarray) and node.ndim):
                level.extend(node)
            elif isinstance(node, Integral) and 0 <= int(node) < n_labels:
                labels.add(int(node))
            else:
                raise InputError(
                    f"{place} must return nested lists of label numbers from 0 to {n_labels - 1:,}, "
                    f"but its result holds {listing([node])}."
                )
        if not level:
            return labels
    raise InputError(f"{place} returned a tree more than {MAX_DEPTH} levels deep. Build a shallower one.")


def distinct_trees(shapers: Design, descent: float | None) -> list[LabelTree]:
    """Shape the trees of an ensemble, which share the cost `descent`, and keep each shape once.

    Copies of one shape would learn the same weights.
    """
    trees = [shape(None if descent is None else descent / len(shapers)) for shape in shapers]
    return [tree for at, tree in enumerate(trees) if tree not in trees[:at]]


def spectral_designs(task: Task, members: Members) -> list[Design]:
    """Return the one design in which each member of the ensemble has a spectral tree."""
    return [[spectral_shaper(*member) for member in members]]


def hcst_designs(
    task: Task, members: Members, *, filtered: bool, criterion: Criterion = joint_size
) -> list[Design]:
    """Return the one design in which each member has an HCST, with the learnability filter if `filtered`."""
    shapers = []
    for graph, engine in members:
        judge = LearnabilityFilter(task, engine) if filtered else None
        shapers.append(hcst_shaper(task, graph, criterion, judge))
    return [shapers]


def paper_designs(task: Task, members: Members, *, filtered: bool = True) -> list[Design]:
    """Return an HCST design for each of several penalties in the paper's criterion."""
    criteria = [size_difference(penalty * task.n_labels) for penalty in _PENALTIES]
    return [hcst_designs(task, members, filtered=filtered, criterion=each)[0] for each in criteria]


def budgeted_designs(task: Task, members: Members) -> list[Design]:
    """Return the designs that compete under a budget: spectral, k-means and greedy HCST.

    Confusions group the labels better where there are rows enough, and centroids elsewhere.
    """
    centroids = label_centroids(task, members[0][1].threads)
    kmeans = [kmeans_shaper(centroids, engine) for _, engine in members]
    return [*spectral_designs(task, members), kmeans, *hcst_designs(task, members, filtered=False)]


FROM_CONFUSIONS: dict[str, Callable[[Task, Members], list[Design]]] = {
    "hcst": partial(hcst_designs, filtered=True),
    "hcst-greedy": partial(hcst_designs, filtered=False),
    "hcst-paper": paper_designs,
    "spectral": spectral_designs,
}
