"""High complexity structure trees: a wide root over binary subtrees, merged from the bottom up.

Puget, Baskiotis and Gallinari, 2014, "Scalable learnability measure for hierarchical learning in large
scale multi-class classification".
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
from scipy import sparse

from taxolearn._methods.learner import Task
from taxolearn._methods.tree.builders.engine import Engine
from taxolearn._methods.tree.builders.ladder import RUNGS, held_out_projection, lowest_rung, sample
from taxolearn._methods.tree.label_tree import LabelTree, Nested
from taxolearn._runtime.progress import progress

Pair = tuple[int, int]
# From two trees' mean confusion and their shares of the rows to the merit of merging them.
Criterion = Callable[[float, float, float], float]

WINDOW = 4  # the most confused pairs, among which learnability chooses
_SIZE_POWER = 3  # with less, one tree swallows its neighbours one by one and grows deep
_FAINT_LINK = 1e-6

_MOST_STEPS = 2000


def joint_size(confusion: float, one: float, other: float) -> float:
    """Score a merge of two trees, as their confusion over a power of their joint share of the rows."""
    return confusion / (one + other) ** _SIZE_POWER


def size_difference(penalty: float) -> Criterion:
    """Return the paper's criterion for merging two trees, which trades confusion against unequal size."""
    return lambda confusion, one, other: math.log(confusion) - penalty * abs(one - other)


class Merger:
    """Builds a tree bottom-up, by merging the most confused trees of a forest that starts as single labels.

    Trees are numbered in the order of their making. Only pairs with some confusion are ever listed, so memory
    follows the confusions.
    """

    def __init__(
        self,
        task: Task,
        confusions: sparse.csr_array,
        criterion: Criterion = joint_size,
        judge: LearnabilityFilter | None = None,
    ) -> None:
        rows = task.Y.sum(axis=0) + 1.0
        self._criterion, self._judge = criterion, judge
        self._shares: list[float] = (rows / rows.sum()).tolist()
        self._n_labels = [1] * task.n_labels
        self._links = _links(confusions, rows)  # of the trees that are not yet merged
        self._queue: list[tuple[float, Pair]] = []
        self._merges: list[Pair] = []
        self._descents = [float(task.n_labels)]  # before each merge, and after the last
        for tree in self._links:
            self._queue_merges(tree)

    def tree_within(self, descent: float) -> LabelTree:
        """Merge until a row meets at most `descent` classifiers on average, or no merge would save any."""
        with progress("Merging labels", max(self._descents[-1] - descent, 0)) as advance:
            while self._descents[-1] > descent and (pairs := self._best_pairs()):
                self._merge(*(self._judge.choose(pairs) if self._judge else pairs[0]))
                advance(self._descents[-2] - self._descents[-1])
        n_labels = len(self._shares) - len(self._merges)
        forest: dict[int, Nested] = dict(enumerate(range(n_labels)))
        for step, (one, other) in enumerate(self._merges):
            if self._descents[step] > descent:
                forest[n_labels + step] = [forest.pop(one), forest.pop(other)]
        return LabelTree.from_nested(list(forest.values()))

    def _queue_merges(self, tree: int) -> None:
        """Queue the tree's possible merges with older trees.

        One that takes half the rows would save nothing.
        """
        for other, confusion in self._links[tree].items():
            if other < tree and self._shares[tree] + self._shares[other] < 0.5:
                mean = confusion / (self._n_labels[tree] * self._n_labels[other])
                merit = self._criterion(mean, self._shares[tree], self._shares[other])
                heapq.heappush(self._queue, (-merit, (other, tree)))

    def _best_pairs(self) -> list[Pair]:
        """Return the best merges still possible: as many as the filter chooses among, or else one."""
        best: list[tuple[float, Pair]] = []
        while self._queue and len(best) < (self._judge.window if self._judge else 1):
            _, (one, other) = entry = heapq.heappop(self._queue)
            if one in self._links and other in self._links:
                best.append(entry)
        for entry in best:
            heapq.heappush(self._queue, entry)
        return [pair for _, pair in best]

    def _merge(self, one: int, other: int) -> None:
        """Merge two trees into a new one, add up their confusions, and queue its possible merges."""
        merged = len(self._shares)
        self._merges.append((one, other))
        self._shares.append(self._shares[one] + self._shares[other])
        self._n_labels.append(self._n_labels[one] + self._n_labels[other])
        # Every row is spared a classifier at the root, and this tree's rows meet two more.
        self._descents.append(self._descents[-1] + 2 * self._shares[merged] - 1)
        links = self._links[merged] = {}
        for part in (one, other):
            for neighbour, confusion in self._links.pop(part).items():
                if neighbour not in (one, other):
                    del self._links[neighbour][part]
                    links[neighbour] = self._links[neighbour][merged] = links.get(neighbour, 0) + confusion
        self._queue_merges(merged)
        if self._judge:
            self._judge.merge(one, other, merged)


def _links(confusions: sparse.csr_array, sizes: np.ndarray) -> dict[int, dict[int, float]]:
    """Return each label's confusions as a dict, plus a faint chain in order of size so that any can merge."""
    others, values = confusions.indices.tolist(), confusions.data.tolist()
    links = {
        label: dict(zip(others[start:end], values[start:end], strict=True))
        for label, (start, end) in enumerate(pairwise(confusions.indptr))
    }
    for one, other in pairwise(np.argsort(sizes, kind="stable").tolist()):
        links[one][other] = links[other][one] = links[one].get(other, 0) + _FAINT_LINK
    return links


class LearnabilityFilter:
    """Chooses, among the most confused pairs of trees, a merge that is easy to learn.

    It lies within the largest clique of the easiest pairs. With `recode`, the projection is learned afresh
    for the current trees each time that their number halves.
    """

    def __init__(self, task: Task, engine: Engine, *, window: int = WINDOW, recode: bool = True) -> None:
        self.window = window
        self._task, self._engine, self._recode = task, engine, recode
        self._priorities = np.random.default_rng(engine.seed).random(task.X.n_rows)
        rows = task.Y.tocsc()
        self._labels = {label: [label] for label in range(task.n_labels)}
        self._samples = {
            label: sample(rows.indices[start:end], self._priorities)
            for label, (start, end) in enumerate(pairwise(rows.indptr))
        }
        self._rungs: dict[Pair, int] = {}
        self._project_rows()

    def choose(self, pairs: list[Pair]) -> Pair:
        """Return the first of these pairs that passes the filter.

        If none is learnable, return the first of all.
        """
        if self._recode and 2 * len(self._labels) <= self._n_encoded:
            self._project_rows()
        lowest = min(map(self._rung, pairs))
        if lowest == len(RUNGS):
            return pairs[0]
        easy = [pair for pair in pairs if self._rung(pair) == lowest]
        clique = largest_clique(easy)
        return next(pair for pair in easy if clique.issuperset(pair))

    def merge(self, one: int, other: int, merged: int) -> None:
        """Give the tree `merged` the labels of two trees and a sample of their rows, and forget the two."""
        self._labels[merged] = self._labels.pop(one) + self._labels.pop(other)
        rows = np.concatenate([self._samples.pop(one), self._samples.pop(other)])
        self._samples[merged] = sample(rows, self._priorities)

    def _rung(self, pair: Pair) -> int:
        """Return how hard two trees are to tell apart, as a position in RUNGS."""
        if pair not in self._rungs:
            self._rungs[pair] = lowest_rung(self._points, self._samples[pair[0]], self._samples[pair[1]])
        return self._rungs[pair]

    def _project_rows(self) -> None:
        """Learn the projection of the rows afresh, for the current trees."""
        self._n_encoded = len(self._labels)
        self._points = held_out_projection(self._task, list(self._labels.values()), self._engine)
        self._rungs.clear()


def largest_clique(edges: Iterable[tuple[int, int]], most_steps: int = _MOST_STEPS) -> set[int]:
    """Find the vertices of a graph's largest clique by branch and bound, exactly unless the steps run out.

    Earlier edges' vertices win ties.
    """
    neighbours: dict[int, set[int]] = {}
    for one, other in edges:
        neighbours.setdefault(one, set()).add(other)
        neighbours.setdefault(other, set()).add(one)
    best: list[int] = []
    # Each entry is a clique, and the vertices that could each extend it.
    stack: list[tuple[list[int], list[int]]] = [([], list(neighbours))]
    while stack and most_steps > 0:
        clique, candidates = stack.pop()
        best = max(best, clique, key=len)
        if len(clique) + len(candidates) > len(best):
            vertex, *others = candidates
            stack.append((clique, others))
            stack.append(([*clique, vertex], [other for other in others if other in neighbours[vertex]]))
            most_steps -= 1
    return set(best)
