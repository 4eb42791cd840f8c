"""Measures that compare each row's true nodes with its predicted ones. A label brings its ancestors."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import offsets
from taxolearn._runtime.errors import check_choice
from taxolearn._taxonomy.labels import ancestor_matrix, indicator
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn.metrics._answers import Answers, Classes, holds


class Overlap(NamedTuple):
    precision: float
    recall: float
    f1: float

    @classmethod
    def of_counts(cls, shared: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> "Overlap":
        """The means over rows. Predicting nothing is perfect if nothing is true, and otherwise worth 0."""
        empty = true + predicted == 0
        totals = predicted, true, (true + predicted) / 2
        return cls(*(float(np.mean(shared / np.where(total, total, 1) + empty)) for total in totals))

    @classmethod
    def of(cls, true: sparse.csr_array, predicted: sparse.csr_array, average: str = "micro") -> "Overlap":
        check_choice("average", average, ["micro", "samples"])
        counts = [np.diff(marks.indptr) for marks in (true * predicted, true, predicted)]
        return cls.of_counts(*(count.sum() if average == "micro" else count for count in counts))


def zero_one_loss(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """l_0/1: the share of rows with any wrong node."""
    true, predicted = Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors()
    return float(np.mean(np.diff((true != predicted).indptr) > 0))


def symmetric_difference_loss(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """l_Δ: the mean number of wrong nodes in a row, missed or added."""
    true, predicted = Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors()
    return float((true != predicted).nnz / true.shape[0])


def hierarchical_precision(
    y_true: Any,
    y_pred: Any,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    average: str = "micro",
) -> float:
    """The share of predicted nodes that are true: pooled ("micro"), or the mean over rows ("samples")."""
    return Overlap.of(*Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors(), average).precision


def hierarchical_recall(
    y_true: Any,
    y_pred: Any,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    average: str = "micro",
) -> float:
    """The share of true nodes that are predicted: pooled ("micro"), or the mean over rows ("samples")."""
    return Overlap.of(*Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors(), average).recall


def hierarchical_f1(
    y_true: Any,
    y_pred: Any,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    average: str = "micro",
) -> float:
    """The harmonic mean of hierarchical precision and recall: pooled ("micro"), or row by row ("samples")."""
    return Overlap.of(*Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors(), average).f1


def microlabel_precision(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Precision over all pairs of a row and a node. With no taxonomy, the usual micro average."""
    return hierarchical_precision(y_true, y_pred, taxonomy=taxonomy, classes=classes)


def microlabel_recall(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Recall over all pairs of a row and a node. With no taxonomy, the usual micro average."""
    return hierarchical_recall(y_true, y_pred, taxonomy=taxonomy, classes=classes)


def microlabel_f1(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """F1 over all pairs of a row and a node. With no taxonomy, the usual micro average."""
    return hierarchical_f1(y_true, y_pred, taxonomy=taxonomy, classes=classes)


def macro_f1(y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None) -> float:
    """The mean F1 of the labels that are true or predicted anywhere. Ancestors earn nothing."""
    answers = Answers.read(y_true, y_pred, taxonomy, classes)
    true, predicted = answers.true, answers.predicted
    return mean_f1((true * predicted).sum(axis=0), true.sum(axis=0) + predicted.sum(axis=0))


def mean_f1(matches: np.ndarray, mentions: np.ndarray) -> float:
    """For each label, the rows where it is rightly predicted, and its true and predicted rows added up."""
    used = mentions > 0
    return float(np.mean(2 * matches[used] / mentions[used])) if used.any() else 1.0


def h_loss(
    y_true: Any,
    y_pred: Any,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    scaling: str = "uniform",
) -> float:
    """The mean cost of a row's first mistakes: the wrong nodes with no wrong node above them.

    A node costs 1 ("uniform"), its parent's cost split among the children ("sibling"), or its subtree's
    share of all nodes ("subtree").
    """
    check_choice("scaling", scaling, _COSTS)
    answers = Answers.read(y_true, y_pred, taxonomy, classes)
    true, predicted = answers.with_ancestors()
    wrong = true != predicted
    rows, nodes = wrong.nonzero()
    mistakes, parents = _parent_matrix(answers.hierarchy)[nodes].nonzero()
    first = np.delete(nodes, mistakes[holds(wrong, rows[mistakes], parents)])
    return float(_COSTS[scaling](answers.hierarchy)[first].sum() / true.shape[0])


def _parent_matrix(taxonomy: Taxonomy) -> sparse.csr_array:
    parents = [taxonomy.parents(node) for node in taxonomy]
    columns = np.array([taxonomy.index(parent) for above in parents for parent in above], int)
    return indicator(offsets(list(map(len, parents))), columns, len(taxonomy))


def _sibling_costs(taxonomy: Taxonomy) -> np.ndarray:
    roots = taxonomy.roots
    costs = dict.fromkeys(roots, 1 / len(roots))
    for node in sorted(taxonomy, key=taxonomy.depth):
        for child in (children := taxonomy.children(node)):
            costs[child] = costs.get(child, 0) + costs[node] / len(children)
    return np.array([costs[node] for node in taxonomy])


def _subtree_costs(taxonomy: Taxonomy) -> np.ndarray:
    return np.bincount(ancestor_matrix(taxonomy, taxonomy).indices) / len(taxonomy)


_COSTS = {
    "uniform": lambda taxonomy: np.ones(len(taxonomy)),
    "sibling": _sibling_costs,
    "subtree": _subtree_costs,
}


def accuracy_by_level(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> dict[int, float]:
    """For each depth, from 1 at the top, the share of the true nodes there that are predicted."""
    answers = Answers.read(y_true, y_pred, taxonomy, classes)
    depths = np.array(list(map(answers.hierarchy.depth, answers.hierarchy)))
    return _found_by(depths, *answers.with_ancestors())


def accuracy_by_class(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> dict[str, float]:
    """For the id of each node that has rows, the share of them that are predicted at or under it."""
    answers = Answers.read(y_true, y_pred, taxonomy, classes)
    ids = answers.hierarchy.ids
    return {
        ids[node]: share for node, share in _found_by(np.arange(len(ids)), *answers.with_ancestors()).items()
    }


def _found_by(groups: np.ndarray, true: sparse.csr_array, predicted: sparse.csr_array) -> dict[int, float]:
    support = np.bincount(groups[true.indices])
    found = np.bincount(groups[(true * predicted).indices], minlength=len(support))
    return {int(group): float(found[group] / support[group]) for group in np.flatnonzero(support)}
