"""The shape of a label tree, and the trees that need no learning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.rows import offsets
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known

INNER = -1

NestedSequence = Sequence["int | NestedSequence"]
Nested = int | list["Nested"]  # a label number, or a node's children


@dataclass(frozen=True, eq=False)
class LabelTree:
    """The shape of a label tree, with nodes in breadth-first order so that siblings are neighbours.

    Node 0 is the root. Labels sit on leaves only, and one label may sit on several.
    """

    child_counts: np.ndarray
    labels: np.ndarray  # a leaf's label number, or INNER

    def __post_init__(self) -> None:
        require_array(self.labels, "node labels", np.int32, None)
        require_array(self.child_counts, "child counts", np.int32, len(self), below=len(self))
        require(len(self) > 1 and self.first_child[-1] == len(self), "one parent for each node but the root")
        require((self.first_child[:-1] > np.arange(len(self))).all(), "children after their parents")
        on_leaves = np.where(self.child_counts > 0, self.labels == INNER, self.labels >= 0)
        require(on_leaves.all(), "labels on the leaves, and only there")

    @classmethod
    def from_nested(cls, root: NestedSequence) -> LabelTree:
        """Build from nested lists of label numbers, such as [[0, 2], [1, 3], 4].

        Empty lists are dropped, and a list of one is replaced by its member: it would decide nothing.
        """
        top = _simplified(root)
        queue: list[Nested] = [top if isinstance(top, list) else [top]]
        for node in queue:
            if isinstance(node, list):
                queue.extend(node)
        counts = [len(node) if isinstance(node, list) else 0 for node in queue]
        labels = [INNER if isinstance(node, list) else node for node in queue]
        return cls(np.array(counts, np.int32), np.array(labels, np.int32))

    def __len__(self) -> int:
        return len(self.labels)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, LabelTree):
            return False
        return np.array_equal(self.child_counts, other.child_counts) and np.array_equal(
            self.labels, other.labels
        )

    @cached_property
    def first_child(self) -> np.ndarray:
        """The children of node v are first_child[v] up to first_child[v + 1]."""
        return offsets(self.child_counts) + 1

    @cached_property
    def parents(self) -> np.ndarray:
        """Each node's parent; the root's is itself."""
        return np.concatenate([[0], np.repeat(np.arange(len(self)), self.child_counts)])

    def paths(self, n_labels: int) -> sparse.csr_array:
        """Return a matrix of labels by nodes, true on the paths from the root to each label."""
        nodes = np.flatnonzero(self.labels != INNER)
        labels = self.labels[nodes]
        steps = [(labels, nodes)]
        while nodes.any():
            labels, nodes = labels[nodes > 0], self.parents[nodes[nodes > 0]]
            steps.append((labels, nodes))
        rows, columns = (np.concatenate(axis).astype(np.int32) for axis in zip(*steps, strict=True))
        return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), (n_labels, len(self)))


def _simplified(node: int | NestedSequence) -> Nested:
    """Drop the empty lists from nested lists, and replace each list of one by its member."""
    if isinstance(node, int | np.integer):
        return int(node)
    children = [child if type(child) is int else _simplified(child) for child in node]
    children = [child for child in children if child != []]
    return children[0] if len(children) == 1 else children


def flat_tree(n_labels: int) -> LabelTree:
    """Build the tree that has every label directly under the root, which is one-vs-rest."""
    return LabelTree.from_nested(range(n_labels))


def taxonomy_tree(taxonomy: Taxonomy, label_ids: Sequence[str]) -> LabelTree:
    """Build the label tree that has the taxonomy's own shape, with each node of a DAG under its first parent.

    A label on an inner node becomes a leaf among that node's children, and means "here, and no deeper".
    """
    check_known(taxonomy, label_ids)
    members: dict[str, list[Nested]] = {node: [] for node in taxonomy}
    for label, node in enumerate(label_ids):
        members[node].append(label)
    for node in taxonomy:
        if parents := taxonomy.parents(node):
            members[parents[0]].append(members[node])
    return LabelTree.from_nested([members[root] for root in taxonomy.roots])
