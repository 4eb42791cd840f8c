"""The broader answers that a row can back off to, and the probability of each."""

from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import sparse

from taxolearn._runtime.jit import kernel
from taxolearn._taxonomy.labels import Labels

Table = TypeVar("Table", np.ndarray, sparse.csr_array)


class Fallbacks:
    """The broader categories that can stand in for each label: the nodes on its path, deepest first.

    A node with one label under it says no less than that label, and one with all of them says nothing,
    so neither is offered.
    """

    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    @cached_property
    def sizes(self) -> np.ndarray:
        """The number of labels under each node. The last entry is for the padding, -1."""
        return np.append(np.bincount(self._labels.ancestry.indices, minlength=len(self._labels.hierarchy)), 1)

    @cached_property
    def _chains(self) -> np.ndarray:
        """Each label's fallbacks, padded with -1. The last row, of padding, is for no label."""
        hierarchy, n_labels = self._labels.hierarchy, len(self._labels)
        paths = (map(hierarchy.index, reversed(hierarchy.path(label))) for label in self._labels.ids)
        chains = [[node for node in path if 1 < self.sizes[node] < n_labels] for path in paths]
        width = max(1, *map(len, chains))
        return np.array([chain + [-1] * (width - len(chain)) for chain in [*chains, []]], np.int32)

    def of(self, ranked: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the nodes above each row's best label, and their probabilities, both padded with -1."""
        nodes, ancestry = self._chains[ranked[:, 0]], self._ancestry
        ranked, probabilities = np.ascontiguousarray(ranked), np.ascontiguousarray(probabilities)
        return nodes, _subtree_sums(ranked, probabilities, nodes, *ancestry, self._labels.exclusive)

    @cached_property
    def _ancestry(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each label's ancestors start, and those nodes."""
        ancestry = self._labels.ancestry
        return ancestry.indptr.astype(np.int64), ancestry.indices.astype(np.int32)


@kernel
def _subtree_sums(
    ranked: np.ndarray,
    probabilities: np.ndarray,
    nodes: np.ndarray,
    starts: np.ndarray,
    ancestors: np.ndarray,
    exclusive: bool,
) -> np.ndarray:
    """Compute `subtree_probabilities` for just the given nodes of each row. The padding gets -1."""
    out = np.zeros(nodes.shape)
    for row in range(len(nodes)):
        for rank, label in enumerate(ranked[row]):
            if label < 0:
                continue
            chance = probabilities[row, rank]
            evidence = chance if exclusive else -np.log1p(-min(chance, 1 - 1e-12))
            for entry in range(starts[label], starts[label + 1]):
                for at in range(nodes.shape[1]):
                    out[row, at] += evidence if nodes[row, at] == ancestors[entry] else 0.0
        for at in range(nodes.shape[1]):
            total = min(out[row, at], 1.0) if exclusive else -np.expm1(-out[row, at])
            out[row, at] = total if nodes[row, at] >= 0 else -1.0
    return out


def deepest_safe(
    probabilities: np.ndarray, threshold: float | np.ndarray, precision: float
) -> tuple[np.ndarray, np.ndarray]:
    """Mark the rows with a fallback that is safe, and return the place of each one's deepest.

    A safe fallback reaches both the threshold and the precision.
    """
    safe = probabilities >= np.maximum(threshold, precision)
    return safe.max(axis=1), safe.argmax(axis=1)


def subtree_probabilities(probabilities: Table, ancestry: sparse.csr_array, exclusive: bool) -> Table:
    """Combine the probabilities of rows by labels into those of rows by nodes, sparse or dense.

    A subtree never gets less than one inside it.

    Exclusive labels add up. Other labels count as independent: one minus the chance that all are wrong.
    """
    evidence = probabilities.copy()
    if not exclusive:
        values = _values(evidence)
        values[:] = -np.log1p(-np.minimum(values, 1 - 1e-12))
    totals = evidence @ ancestry
    values = _values(totals)
    values[:] = np.minimum(values, 1) if exclusive else -np.expm1(-values)
    return totals


def _values(table: Table) -> np.ndarray:
    """Return the stored numbers of a dense or sparse table, to be changed in place."""
    return table if isinstance(table, np.ndarray) else table.data
