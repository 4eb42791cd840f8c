"""Measures that follow the shortest paths between true and predicted labels, through a common ancestor."""

from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn.metrics._answers import Answers, Classes
from taxolearn.metrics._sets import Overlap

Nodes = tuple[str, ...]

_TOP = ""  # one step above the roots, so that any two nodes meet. No node has this id


def tree_distance(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """The mean number of edges between the true and the predicted label.

    In sets, each label of either side is measured to the nearest on the other, and a row counts their mean.
    """
    rows = _links(Answers.read(y_true, y_pred, taxonomy, classes))
    return float(np.mean([sum(len(up) + len(down) - 2 for up, down in links) / len(links) for links in rows]))


def lca_precision(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Hierarchical precision, row by row, with ancestors only up to the lowest common ones."""
    return _lca(Answers.read(y_true, y_pred, taxonomy, classes)).precision


def lca_recall(
    y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Hierarchical recall, row by row, with ancestors only up to the lowest common ones."""
    return _lca(Answers.read(y_true, y_pred, taxonomy, classes)).recall


def lca_f1(y_true: Any, y_pred: Any, *, taxonomy: Taxonomy | None = None, classes: Classes = None) -> float:
    """Hierarchical F1, row by row, with ancestors only up to the lowest common ones."""
    return _lca(Answers.read(y_true, y_pred, taxonomy, classes)).f1


def _lca(answers: Answers) -> Overlap:
    counts = []
    for links in _links(answers):
        true, predicted = (set().union(*paths) - {_TOP} for paths in zip(*links, strict=True))
        counts.append((len(true & predicted), len(true), len(predicted)))
    return Overlap.of_counts(*np.array(counts).T)


def _links(answers: Answers) -> Iterator[list[tuple[Nodes, Nodes]]]:
    """For each row, a link from each label to the nearest of the other side.

    A link is the path up from the true label and the path up from the predicted one, to where they meet.
    """
    taxonomy, ids = answers.hierarchy, answers.hierarchy.ids

    @cache
    def climbs(label: str) -> dict[str, Nodes]:
        paths: dict[str, Nodes] = {label: (label,)}
        queue = [label]
        for node in queue:
            for parent in () if node == _TOP else taxonomy.parents(node) or (_TOP,):
                if parent not in paths:
                    paths[parent] = (*paths[node], parent)
                    queue.append(parent)
        return paths

    def link(true: str, predicted: str) -> tuple[Nodes, Nodes]:
        up, down = climbs(true), climbs(predicted)
        return min(((up[node], down[node]) for node in up if node in down), key=_length)

    def deepest(marks: sparse.csr_array) -> Iterator[list[str]]:
        for start, end in pairwise(marks.indptr):
            labels = {ids[node] for node in marks.indices[start:end]}
            above = {node for label in labels for node in climbs(label) if node != label}
            yield sorted(labels - above) or [_TOP]

    for true, predicted in zip(deepest(answers.true), deepest(answers.predicted), strict=True):
        table = [[link(one, other) for other in predicted] for one in true]
        yield [min(links, key=_length) for links in (*table, *zip(*table, strict=True))]


def _length(link: tuple[Nodes, Nodes]) -> tuple[int, bool]:
    """Of two links as short, the one that meets at a real node comes first."""
    return len(link[0]) + len(link[1]), link[0][-1] == _TOP
