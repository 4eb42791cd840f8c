"""Trained label trees, ready to rank labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require
from taxolearn._arrays.rows import Rows
from taxolearn._arrays.simd import LANES
from taxolearn._methods.scorer import Step
from taxolearn._methods.tree.blocks import Blocks, Scaling, block_starts
from taxolearn._methods.tree.label_tree import INNER, LabelTree
from taxolearn._methods.tree.search.index import Index, build_index
from taxolearn._methods.tree.search.search import SearchPlan, search
from taxolearn._methods.tree.search.tracing import trace

_UNLIMITED = 2**62  # as a patience
_POOLED_DEPTH = 10  # the fewest leaves that each of several trees looks for
_REACH = 2.0  # it halves the search, and changes few but the last of the ranks


@dataclass(frozen=True, eq=False)
class Forest:
    """Label trees with their trained classifiers, and the settings of their search."""

    trees: tuple[LabelTree, ...]
    blocks: Blocks  # of all the trees, in order
    scaling: Scaling
    n_labels: int
    n_features: int
    beam: int  # 0 is best-first search
    patience: int | None  # classifiers a tree evaluates before it settles for the branch in hand
    slack: float = 0.0  # how much better than the label in hand a node must score to be worth opening
    skips_far_branches: bool = False  # whether even one tree passes over branches far below its best label

    def __post_init__(self) -> None:
        sizes = np.concatenate([np.diff(block_starts(tree)) for tree in self.trees])
        require(np.array_equal(sizes, self.blocks.sizes), "blocks that match the trees")
        require(all(tree.labels.max() < self.n_labels for tree in self.trees), "known labels on the leaves")
        require(self.blocks.features.max(initial=0) < self.n_features, "weights for known features")
        require(len(self.scaling.center) in (0, self.n_features), "a centre for each feature")
        require(
            0 <= self.beam < 2**31 and 0 <= (self.patience or 0) < _UNLIMITED, "a beam and patience from 0"
        )
        require(0 <= self.slack < np.inf, "a slack from 0")

    def top_k(self, X: Rows, k: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's best k label numbers and their margins, as `Scorer` describes."""
        labels, margins, _ = self._search(X, k, allowed)
        return labels, margins

    def costs(self, X: Rows) -> np.ndarray:
        """Count the classifiers that are evaluated to find each row's best label."""
        return self._search(X, 1, None)[2]

    def searching(self, slack: float, patience: int) -> Forest:
        """Return the forest with other search settings. It shares the index, which is slow to build."""
        forest = replace(self, slack=slack, patience=patience)
        vars(forest)["_index"] = self._index
        return forest

    def steps(self, x: Rows, label: int) -> list[Step]:
        """Return the classifiers of the first tree that lead one row to this label."""
        return trace(self.trees[0], self.blocks, self.scaling.center, self.n_labels, x, label)

    def _search(
        self, X: Rows, k: int, allowed: np.ndarray | None, *, last_tree_only: bool = False
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's best k labels, their margins, and how many classifiers it met."""
        if (plan := self._plans.get((k, last_tree_only))) is None:
            plan = self._plan(k, last_tree_only)
        if allowed is not None:
            plan = plan._replace(barriers=self._barriers(allowed))
        return search(self._index[:], plan[:], self.scaling.centered(X)[:], k)

    def _plan(self, k: int, last_tree_only: bool) -> SearchPlan:
        """Settle how to search for k labels, and keep that plan."""
        trees = self.trees[-1:] if last_tree_only else self.trees
        plan = SearchPlan(
            first_tree=len(self.trees) - len(trees),
            beam=self.beam,
            patience=_UNLIMITED if self.beam else self._patience_for(k),
            slack=float(self.slack if k < max(self.n_labels, 2) else 0),
            pooled_depth=self._pooled_depth_for(k, trees),
            reach=self._reach_for(k),
            n_labels=self.n_labels,
            barriers=self._no_barriers,
        )
        self._plans[k, last_tree_only] = plan
        return plan

    def _patience_for(self, k: int) -> int:
        """Return how many classifiers a tree may evaluate in a search for k labels."""
        if k >= self.n_labels > 1 or self.patience is None:
            return _UNLIMITED
        return self.patience if k <= 32 else max(self.patience, 8 * k)

    def _pooled_depth_for(self, k: int, trees: tuple[LabelTree, ...]) -> int:
        """Return how many leaves each tree looks for, or 0 if each label has only one."""
        n_leaves = sum(int(np.count_nonzero(tree.labels != INNER)) for tree in trees)
        if n_leaves == self.n_labels and len(trees) == 1:
            return 0
        return n_leaves if self.beam or k >= self.n_labels else max(k, _POOLED_DEPTH)

    def _reach_for(self, k: int) -> float:
        """Return how far below the best label a node may score and still be opened."""
        if self.beam or not k <= _POOLED_DEPTH < self.n_labels:
            return np.inf
        return _REACH if self.skips_far_branches or len(self.trees) > 1 else np.inf

    def _barriers(self, allowed: np.ndarray) -> np.ndarray:
        """Return 0 for each node with an allowed label under it, and -inf for the others."""
        passable = np.concatenate([allowed @ paths for paths in self._paths])
        return np.pad(np.where(passable, 0, -np.inf).astype(np.float32), (0, LANES))

    @cached_property
    def _index(self) -> Index:
        return build_index(self.trees, self.blocks)

    @cached_property
    def _no_barriers(self) -> np.ndarray:
        return np.zeros_like(self._index.biases)

    @cached_property
    def _plans(self) -> dict[tuple[int, bool], SearchPlan]:
        """The plans made so far, by k and by whether only the last tree is searched."""
        return {}

    @cached_property
    def _paths(self) -> list[sparse.csr_array]:
        """For each tree, a matrix of labels by nodes that marks each label's paths."""
        return [tree.paths(self.n_labels) for tree in self.trees]


class LastTree:
    """Ranks by a forest's last tree alone, which is a learned one where the first follows the taxonomy."""

    def __init__(self, forest: Forest) -> None:
        self._forest, self.n_labels, self.n_features = forest, forest.n_labels, forest.n_features

    def top_k(self, X: Rows, k: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        return self._forest._search(X, k, allowed, last_tree_only=True)[:2]
