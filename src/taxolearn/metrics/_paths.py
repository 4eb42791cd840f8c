"""Measures that follow the shortest paths between true and predicted labels, through a common ancestor."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain, pairwise, starmap
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn.metrics._answers import Answers, Classes, LabelRows
from taxolearn.metrics._sets import Overlap

Nodes = tuple[str, ...]

_TOP = ""  # one step above the roots, so that any two nodes meet. No node has this id


def tree_distance(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the mean number of edges between the true and the predicted label.

    In sets, each label of either side is measured to the nearest on the other, and a row counts their mean.
    Roots are two edges apart.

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
    >>> metrics.tree_distance(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    1.0
    """
    answers = Answers.read(y_true, y_pred, taxonomy, classes)
    graph = _RootedGraph(answers.hierarchy)
    rows = starmap(graph.nearest_links, graph.rows(answers))
    return float(np.mean([fmean(links[0].edges for links in choices) for choices in rows]))


def lca_precision(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the hierarchical precision row by row, with ancestors only up to the lowest common ones.

    Labels under different roots score 0.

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
    >>> metrics.lca_precision(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.75
    """
    return _lca_overlap(Answers.read(y_true, y_pred, taxonomy, classes)).precision


def lca_recall(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the hierarchical recall row by row, with ancestors only up to the lowest common ones.

    Labels under different roots score 0.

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
    >>> metrics.lca_recall(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.75
    """
    return _lca_overlap(Answers.read(y_true, y_pred, taxonomy, classes)).recall


def lca_f1(
    y_true: LabelRows, y_pred: LabelRows, *, taxonomy: Taxonomy | None = None, classes: Classes = None
) -> float:
    """Compute the hierarchical F1 row by row, with ancestors only up to the lowest common ones.

    Labels under different roots score 0.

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
    >>> metrics.lca_f1(["apple", "saw"], ["pear", "saw"], taxonomy=taxonomy)
    0.75
    """
    return _lca_overlap(Answers.read(y_true, y_pred, taxonomy, classes)).f1


def _lca_overlap(answers: Answers) -> Overlap:
    """Compute the LCA precision, recall and F1 of Kosmopoulos et al. (2015), as means over the rows."""
    graph = _RootedGraph(answers.hierarchy)
    count_nodes = cache(partial(_count_lca_nodes, graph))
    counts = np.array([count_nodes(true, predicted) for true, predicted in graph.rows(answers)])
    return Overlap.of_counts(*counts.T)


def _count_lca_nodes(
    graph: _RootedGraph, true_labels: Nodes, predicted_labels: Nodes
) -> tuple[int, int, int]:
    """Count one row's shared, true and predicted nodes, with ancestors up to the lowest common ones.

    It takes a minimal set of common ancestors, and the paths to them that add the fewest nodes.
    """
    choices = graph.nearest_links(true_labels, predicted_labels)
    ancestors = _minimal_cover([{link.ancestor for link in links} for links in choices])
    true, predicted = set(true_labels), set(predicted_labels)
    for links in sorted(choices, key=lambda links: sum(map(graph.breadth, links))):  # forced paths first
        paths = []
        for link in links:
            if link.ancestor in ancestors:
                true_path = graph.additions(link.true, link.ancestor, true)
                predicted_path = graph.additions(link.predicted, link.ancestor, predicted)
                paths.append((true_path, predicted_path))
        true_path, predicted_path = min(paths, key=lambda pair: len(pair[0]) + len(pair[1]))
        true.update(true_path)
        predicted.update(predicted_path)
    true, predicted = true - {_TOP}, predicted - {_TOP}
    return len(true & predicted), len(true), len(predicted)


def _minimal_cover(needs: list[set[str]]) -> set[str]:
    """Choose nodes so that each set in `needs` has one, and none can be spared.

    The nodes that are in the fewest sets are dropped first.
    """
    wanted = Counter(node for need in needs for node in need)
    kept = set(wanted)
    for node in sorted(wanted, key=lambda node: (wanted[node], node)):
        if all(need & kept != {node} for need in needs):
            kept.remove(node)
    return kept


class _Link(NamedTuple):
    """A path from a true label up to a common ancestor, and down to a predicted label."""

    true: str
    predicted: str
    ancestor: str  # of both
    edges: int


class _RootedGraph:
    """A taxonomy with one more node, `_TOP`, above its roots, in which any two nodes have a path."""

    def __init__(self, taxonomy: Taxonomy) -> None:
        self._taxonomy = taxonomy
        self._steps = cache(self._count_steps)

    def rows(self, answers: Answers) -> Iterator[tuple[Nodes, Nodes]]:
        """Yield each row's true and predicted labels, without those that lie above another of their side."""
        return zip(self._deepest(answers.true), self._deepest(answers.predicted), strict=True)

    def nearest_links(self, true: Nodes, predicted: Nodes) -> list[list[_Link]]:
        """List, for each true and then each predicted label, all its shortest links to the other side."""
        table = [[self._links(one, other) for other in predicted] for one in true]
        columns = zip(*table, strict=True)
        return [_shortest(list(chain(*line))) for line in (*table, *columns)]

    def breadth(self, link: _Link) -> int:
        """Measure a link's freedom: 1, plus each node that its paths could take instead of another."""
        on_a_path = sum(
            steps + self._steps(node).get(link.ancestor, math.inf) == self._steps(label)[link.ancestor]
            for label in (link.true, link.predicted)
            for node, steps in self._steps(label).items()
        )
        return on_a_path - link.edges - 1

    def additions(self, label: str, ancestor: str, nodes: set[str]) -> Nodes:
        """Find the shortest path up to the ancestor that adds least to `nodes`, and return what it adds."""
        level: dict[str, Nodes] = {label: ()}
        for left in reversed(range(self._steps(label)[ancestor])):
            cheapest_last = sorted(level.items(), key=lambda item: -len(item[1]))
            level = {}
            for node, added in cheapest_last:
                for parent in self._parents(node):
                    if self._steps(parent).get(ancestor) == left:
                        level[parent] = added if parent in nodes else (*added, parent)
        return level[ancestor]

    def _links(self, true: str, predicted: str) -> list[_Link]:
        """List a link between two labels through each of their common ancestors."""
        up, down = self._steps(true), self._steps(predicted)
        return [_Link(true, predicted, node, up[node] + down[node]) for node in up if node in down]

    def _deepest(self, marks: sparse.csr_array) -> Iterator[Nodes]:
        """Yield each row's labels that have none of its other labels below them, or `_TOP` for no label."""
        ids = self._taxonomy.ids
        for start, end in pairwise(marks.indptr):
            labels = {ids[node] for node in marks.indices[start:end]}
            above = {node for label in labels for node in self._steps(label) if node != label}
            yield tuple(sorted(labels - above)) or (_TOP,)

    def _count_steps(self, label: str) -> dict[str, int]:
        """Map the label and each of its ancestors to the fewest edges that lead up to it."""
        steps, queue = {label: 0}, [label]
        for node in queue:
            for parent in self._parents(node):
                if parent not in steps:
                    steps[parent] = steps[node] + 1
                    queue.append(parent)
        return steps

    def _parents(self, node: str) -> Sequence[str]:
        """Return a node's parents. That of a root is `_TOP`."""
        return () if node == _TOP else self._taxonomy.parents(node) or (_TOP,)


def _shortest(links: list[_Link]) -> list[_Link]:
    """Keep the links with the fewest edges. Of those, prefer any that meet at a real node."""
    least = min((link.edges, link.ancestor == _TOP) for link in links)
    return [link for link in links if (link.edges, link.ancestor == _TOP) == least]
