"""The part of a taxonomy that the labels touch, and a linear scorer over it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.ranked import best_k, joined
from taxolearn._arrays.rows import Rows, offsets
from taxolearn._methods.mmr.products import SparseMatrix, batches, sparse_product
from taxolearn._methods.scorer import Step
from taxolearn._runtime.jit import kernel
from taxolearn._taxonomy.labels import Labels, indicator

Weights = tuple[sparse.csr_array, np.ndarray]  # nodes by features, and a bias for each node


@dataclass(frozen=True, eq=False)
class Nodes:
    """The labels and all above them, with parents before their children."""

    parents: SparseMatrix  # nodes by nodes
    paths: SparseMatrix  # labels by nodes: the label's own and all above it
    own: np.ndarray  # each label's node

    def __post_init__(self) -> None:
        require(self.parents.width == self.paths.width == len(self), "parents for each node")
        children = np.repeat(np.arange(len(self)), np.diff(self.parents.starts))
        require((self.parents.columns < children).all(), "parents before their children")
        require_array(self.own, "the labels' nodes", np.int64, len(self.paths), below=len(self))

    @classmethod
    def of(cls, labels: Labels) -> Nodes:
        """Collect and number the nodes that the labels touch."""
        hierarchy = labels.hierarchy
        numbers = {node: number for number, node in enumerate(cls.ids_of(labels))}
        used = list(map(hierarchy.index, numbers))
        above = [sorted(numbers[parent] for parent in hierarchy.parents(node)) for node in numbers]
        flat = np.array([parent for parents in above for parent in parents], np.int32)
        return cls(
            SparseMatrix.of(indicator(offsets(list(map(len, above))), flat, len(used))),
            SparseMatrix.of(labels.ancestry[:, used].sorted_indices()),
            np.array([numbers[label] for label in labels.ids], np.int64),
        )

    @staticmethod
    def ids_of(labels: Labels) -> tuple[str, ...]:
        """Return the ids of the labels and all their ancestors, in the order of their numbers: by depth."""
        ids = labels.hierarchy.ids
        return tuple(
            sorted((ids[at] for at in np.unique(labels.ancestry.indices)), key=labels.hierarchy.depth)
        )

    def __len__(self) -> int:
        return len(self.parents)

    def reached(self, Y: sparse.csr_array) -> sparse.csr_array:
        """Turn rows by labels into rows by nodes, true at a row's labels and all above them."""
        return (Y @ self.paths.rows.matrix).astype(bool)

    def spelled_out(self, Y: sparse.csr_array) -> bool:
        """Whether rows also list those ancestors of their labels that are labels themselves."""
        return self.reached(Y)[:, self.own].nnz == Y.nnz

    @cached_property
    def tree_parents(self) -> np.ndarray:
        """Each node's first parent; for a root, the number of nodes."""
        starts = self.parents.starts
        return np.where(np.diff(starts) > 0, np.append(self.parents.columns, 0)[starts[:-1]], len(self))

    @cached_property
    def children(self) -> sparse.csr_array:
        """Labels by nodes: 1 at the children of each label's node."""
        return self.parents.rows.matrix.T.tocsr()[self.own]


@dataclass(frozen=True, eq=False)
class NodeScorer:
    """A linear model with a weight vector for each node. A node is on if it and all above it say yes."""

    nodes: Nodes
    weights: SparseMatrix  # features by nodes
    biases: np.ndarray
    exclusive: bool  # each row has exactly one label
    spelled_out: bool  # a set lists its labels' ancestors too
    joint: bool  # the weights give each node's gain, and the answer is the subtree that gains most
    sweeps: int = 0  # the passes that training took, where the solver counts them

    def __post_init__(self) -> None:
        require(
            isinstance(self.nodes, Nodes) and self.weights.width == len(self.nodes), "weights for each node"
        )
        require_array(self.biases, "biases", np.float32, len(self.nodes))

    @property
    def n_labels(self) -> int:
        return len(self.nodes.own)

    @property
    def n_features(self) -> int:
        return len(self.weights)

    def top_k(self, X: Rows, k: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's k best label numbers and their margins, among the `allowed` labels."""
        return joined([best_k(self._label_margins(margins), k, allowed) for margins in self._node_margins(X)])

    def label_sets(self, X: Rows) -> sparse.csr_array:
        """Predict each row's set of labels: those whose whole path has positive margins."""
        paths = self.nodes.paths.rows.matrix
        refusals = (paths @ (margins <= 0).T for margins in self._node_margins(X))
        sets = sparse.vstack([sparse.csr_array(counts.T == 0) for counts in refusals], format="csr")
        if self.spelled_out:
            return sets
        return sets * (sets @ paths[:, self.nodes.own]) == 1  # the labels with no chosen label below them

    def steps(self, x: Rows, label: int) -> list[Step]:
        """Explain one row's label by the margin, or the gain, of each node from the top down to it."""
        paths = self.nodes.paths.rows.matrix
        path = paths[[label]].indices
        table = self.weights.rows.matrix[x.columns][:, path].toarray().T.astype(np.float64) * x.values
        return [
            Step(paths[:, [node]].nonzero()[0], bias + contributions.sum(), bias, contributions)
            for node, bias, contributions in zip(path, self.biases[path].tolist(), table, strict=True)
        ]

    def _node_margins(self, X: Rows) -> Iterator[np.ndarray]:
        """Yield the margins of rows by nodes, a batch at a time."""
        for batch in batches(X, len(self.nodes)):
            margins = sparse_product(batch, self.weights.rows) + self.biases
            if self.joint and not self.exclusive:
                margins = _best_below(margins, self.nodes.tree_parents)
            yield margins

    def _label_margins(self, margins: np.ndarray) -> np.ndarray:
        """Combine the margins of rows by nodes along each label's path, into margins of rows by labels."""
        paths = self.nodes.paths.rows.matrix
        if self.joint and self.exclusive:
            gains = np.ascontiguousarray((paths @ margins.T).T)
            two_best = np.partition(gains, max(self.n_labels - 2, 0), axis=1)[:, -2:]
            return gains - two_best.mean(axis=1, keepdims=True)
        # How far the path falls short of margins of 1. To stop at an inner label, its children must say no.
        shortfalls = paths @ np.square(np.maximum(1 - margins, 0)).T
        if self.exclusive:
            shortfalls += self.nodes.children @ np.square(np.maximum(1 + margins, 0)).T
        tie_breaks = 1e-3 * margins[:, self.nodes.own]
        return np.ascontiguousarray(1 - np.sqrt(shortfalls.T) + tie_breaks)


@kernel
def _best_below(gains: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Add to each node's gain the most that can be gained below it."""
    for row in range(len(gains)):
        for node in range(len(parents) - 1, -1, -1):
            if parents[node] < len(parents) and gains[row, node] > 0:
                gains[row, parents[node]] += gains[row, node]
    return gains
