"""Measures that compare each row's true nodes with its predicted ones. A label brings its ancestors."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import offsets
from taxolearn._runtime.errors import check_choice
from taxolearn._taxonomy.labels import ancestor_matrix, indicator
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn.metrics._answers import Answers, Classes, LabelRows, values_at


class Overlap(NamedTuple):
    """How well the predicted nodes match the true ones."""

    precision: float
    recall: float
    f1: float

    @classmethod
    def of_counts(cls, shared: np.ndarray, true: np.ndarray, predicted: np.ndarray) -> "Overlap":
        """Compute the means over rows from each row's numbers of shared, true and predicted nodes.

        Predicting nothing is perfect if nothing is true, and otherwise worth 0.
        """
        both_empty = true + predicted == 0

        def mean_share_of(total: np.ndarray) -> float:
            """Average, over the rows, the shared nodes as a share of `total`."""
            return float(np.mean(np.where(both_empty, 1, shared / np.where(total, total, 1))))

        return cls(mean_share_of(predicted), mean_share_of(true), mean_share_of((true + predicted) / 2))

    @classmethod
    def of(cls, true: sparse.csr_array, predicted: sparse.csr_array, average: str = "micro") -> "Overlap":
        """Compare two indicator matrices of rows by nodes: pooled ("micro"), or row by row ("samples")."""
        check_choice("average", average, ["micro", "samples"])
        counts = [np.diff(marks.indptr) for marks in (true * predicted, true, predicted)]
        if average == "micro":
            counts = [count.sum() for count in counts]
        return cls.of_counts(*counts)


def zero_one_loss(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute l_0/1, the share of the rows that have any wrong node.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.

    Returns
    -------
    float
        0 is perfect.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.zero_one_loss(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.5
    """
    true, predicted = Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors()
    return float(np.mean(np.diff((true != predicted).indptr) > 0))


def symmetric_difference_loss(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute l_Δ, the mean number of nodes that a row misses or adds, ancestors included.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.

    Returns
    -------
    float
        0 is perfect.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.symmetric_difference_loss(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    1.0
    """
    true, predicted = Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors()
    return float((true != predicted).nnz / true.shape[0])


def hierarchical_precision(
    y_true: LabelRows,
    y_pred: LabelRows,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    average: str = "micro",
) -> float:
    """Compute the share of the predicted nodes that are true, counting each label with its ancestors.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.
    average : {"micro", "samples"}
        Whether to pool all pairs of a row and a node, or to take the mean of the rows' own figures.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.hierarchical_precision(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.75
    """
    return Overlap.of(*Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors(), average).precision


def hierarchical_recall(
    y_true: LabelRows,
    y_pred: LabelRows,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    average: str = "micro",
) -> float:
    """Compute the share of the true nodes that are predicted, counting each label with its ancestors.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.
    average : {"micro", "samples"}
        Whether to pool all pairs of a row and a node, or to take the mean of the rows' own figures.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.hierarchical_recall(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.75
    """
    return Overlap.of(*Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors(), average).recall


def hierarchical_f1(
    y_true: LabelRows,
    y_pred: LabelRows,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    average: str = "micro",
) -> float:
    """Compute the harmonic mean of hierarchical precision and recall.

    Each label counts with all its ancestors, so the right branch earns part of the credit.

    Parameters
    ----------
    y_true, y_pred : labels
        The true and the predicted labels, each as one label a row, a list or set of labels a row, or an
        indicator matrix of rows by labels. None is no label.
    taxonomy : Taxonomy, optional
        The categories, which must include every label. By default, every label is a root.
    classes : list of labels, optional
        The label of each column of a matrix, such as a model's `classes_`.
    average : {"micro", "samples"}
        Whether to pool all pairs of a row and a node, or to take the mean of the rows' own figures.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.hierarchical_f1(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.75
    """
    return Overlap.of(*Answers.read(y_true, y_pred, taxonomy, classes).with_ancestors(), average).f1


def microlabel_precision(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the precision over all pairs of a row and a node.

    A label counts with its ancestors. With no taxonomy, this is the usual micro average.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.microlabel_precision(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.75
    """
    return hierarchical_precision(y_true, y_pred, taxonomy=taxonomy, classes=classes)


def microlabel_recall(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the recall over all pairs of a row and a node.

    A label counts with its ancestors. With no taxonomy, this is the usual micro average.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.microlabel_recall(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.75
    """
    return hierarchical_recall(y_true, y_pred, taxonomy=taxonomy, classes=classes)


def microlabel_f1(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the F1 over all pairs of a row and a node.

    A label counts with its ancestors. With no taxonomy, this is the usual micro average.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.microlabel_f1(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.75
    """
    return hierarchical_f1(y_true, y_pred, taxonomy=taxonomy, classes=classes)


def macro_f1(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the mean F1 of the labels that are true or predicted anywhere. Ancestors earn nothing.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.

    Returns
    -------
    float
        From 0 to 1, and higher is better.

    Examples
    --------
    >>> from taxolearn import metrics
    >>> metrics.macro_f1(["apple", "saw", "nail"], ["pear", "saw", "nail"])
    0.5
    """
    answers = Answers.read(y_true, y_pred, taxonomy, classes)
    true, predicted = answers.true, answers.predicted
    return mean_f1((true * predicted).sum(axis=0), true.sum(axis=0) + predicted.sum(axis=0))


def mean_f1(matches: np.ndarray, mentions: np.ndarray) -> float:
    """Compute the mean F1 of the labels that occur, or 1 if none does.

    For each label, `matches` counts its right predictions, and `mentions` its true plus its predicted rows.
    """
    used = mentions > 0
    return float(np.mean(2 * matches[used] / mentions[used])) if used.any() else 1.0


def h_loss(
    y_true: LabelRows,
    y_pred: LabelRows,
    *,
    taxonomy: Taxonomy | None = None,
    classes: Classes = None,
    scaling: str = "uniform",
) -> float:
    """Compute the mean cost of a row's first mistakes: the wrong nodes with no wrong node above them.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.
    scaling : {"uniform", "sibling", "subtree"}
        What a node costs: 1, its parent's cost split among the children, or its subtree's share of all nodes.

    Returns
    -------
    float
        0 is perfect.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.h_loss(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    1.0
    """
    check_choice("scaling", scaling, _COSTS)
    answers = Answers.read(y_true, y_pred, taxonomy, classes)
    true, predicted = answers.with_ancestors()
    wrong = true != predicted
    rows, nodes = wrong.nonzero()
    mistakes, parents = _parent_matrix(answers.hierarchy)[nodes].nonzero()
    first = np.delete(nodes, mistakes[values_at(wrong, rows[mistakes], parents)])
    return float(_COSTS[scaling](answers.hierarchy)[first].sum() / true.shape[0])


def _parent_matrix(taxonomy: Taxonomy) -> sparse.csr_array:
    """Build the indicator matrix of nodes by nodes that marks each node's parents."""
    parents = [taxonomy.parents(node) for node in taxonomy]
    columns = np.array([taxonomy.index(parent) for above in parents for parent in above], int)
    return indicator(offsets(list(map(len, parents))), columns, len(taxonomy))


def _sibling_costs(taxonomy: Taxonomy) -> np.ndarray:
    """Give each node its parents' costs, split evenly among their children. The roots share a cost of 1."""
    roots = taxonomy.roots
    costs = dict.fromkeys(roots, 1 / len(roots))
    for node in sorted(taxonomy, key=taxonomy.depth):
        for child in (children := taxonomy.children(node)):
            costs[child] = costs.get(child, 0) + costs[node] / len(children)
    return np.array([costs[node] for node in taxonomy])


def _subtree_costs(taxonomy: Taxonomy) -> np.ndarray:
    """Give each node the share of all nodes that lie at or under it."""
    return np.bincount(ancestor_matrix(taxonomy, taxonomy).indices) / len(taxonomy)


_COSTS = {
    "uniform": lambda taxonomy: np.ones(len(taxonomy)),
    "sibling": _sibling_costs,
    "subtree": _subtree_costs,
}


def accuracy_by_level(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> dict[int, float]:
    """Compute, for each depth, the share of the true nodes at that depth that are predicted.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.

    Returns
    -------
    dict
        The share by depth, from 1 at the top.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.accuracy_by_level(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    {1: 1.0, 2: 0.5}
    """
    answers = Answers.read(y_true, y_pred, taxonomy, classes)
    depths = np.array(list(map(answers.hierarchy.depth, answers.hierarchy)))
    return _recall_by_group(depths, *answers.with_ancestors())


def accuracy_by_class(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> dict[str, float]:
    """Compute, for each node, the share of its rows that are predicted at or under it.

    Parameters
    ----------
    y_true, y_pred, taxonomy, classes
        As for `hierarchical_f1`.

    Returns
    -------
    dict
        The share by id, for the nodes that have rows.

    Examples
    --------
    >>> from taxolearn import Taxonomy, metrics
    >>> taxonomy = Taxonomy.from_edges([("fruit", "apple"), ("fruit", "pear"), ("tools", "saw")])
    >>> metrics.accuracy_by_class(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    {'fruit': 1.0, 'apple': 0.0, 'tools': 1.0, 'saw': 1.0}
    """
    answers = Answers.read(y_true, y_pred, taxonomy, classes)
    ids = answers.hierarchy.ids
    by_node = _recall_by_group(np.arange(len(ids)), *answers.with_ancestors())
    return {ids[node]: share for node, share in by_node.items()}


def _recall_by_group(
    groups: np.ndarray, true: sparse.csr_array, predicted: sparse.csr_array
) -> dict[int, float]:
    """Compute the share of each group's true nodes that are predicted. `groups` names each node's."""
    support = np.bincount(groups[true.indices])
    found = np.bincount(groups[(true * predicted).indices], minlength=len(support))
    return {int(group): float(found[group] / support[group]) for group in np.flatnonzero(support)}
