"""Trained networks, whose probabilities are averaged, and what their outputs stand for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array
from taxolearn._arrays.ranked import SHARPNESS, best_k, joined
from taxolearn._arrays.rows import Rows
from taxolearn._methods.baselines.nodes import Nodes
from taxolearn._methods.mmr.products import batches, dense_dots, tiled
from taxolearn._methods.tree.blocks import Scaling
from taxolearn._runtime.jit import kernel
from taxolearn._taxonomy.labels import Labels

_LARGEST_INPUT = 100  # so that no outlier overflows a layer


@dataclass(frozen=True, eq=False)
class Outputs:
    """What a network's output units stand for.

    Exclusive labels share a softmax. Label sets have a sigmoid for each label and for each subtree.

    Labels in one subtree tend to come together, so its probability does not follow from theirs.
    """

    width: int
    exclusive: bool
    of_labels: np.ndarray
    node_ids: tuple[str, ...]
    of_nodes: np.ndarray
    implications: np.ndarray  # pairs of an output and one that it implies, from the bottom up

    def __post_init__(self) -> None:
        require_array(self.of_labels, "the labels' outputs", np.int64, None, below=self.width)
        require_array(self.of_nodes, "the nodes' outputs", np.int64, len(self.node_ids), below=self.width)
        require_array(self.implications, "implications", np.int64, None, 2, below=self.width)

    @classmethod
    def of(cls, labels: Labels, Y: sparse.csr_array) -> tuple[Outputs, sparse.csr_array]:
        """Lay out the outputs for these labels, and return them with the targets, rows by outputs.

        Labels and nodes with the same rows share an output.
        """
        if labels.exclusive:
            none = np.empty(0, np.int64)
            return cls(len(labels), True, np.arange(len(labels)), (), none, none.reshape(0, 2)), Y
        nodes = Nodes.of(labels)
        columns = sparse.hstack([Y, nodes.reached(Y)]).tocsc().sorted_indices()
        rows = [part.tobytes() for part in np.split(columns.indices, columns.indptr[1:-1])]
        # Numbered by size, an output comes before all that it implies.
        numbers = {key: number for number, key in enumerate(sorted(dict.fromkeys(rows), key=len))}
        outputs = np.array([numbers[key] for key in rows], np.int64)
        of_labels, of_nodes = np.split(outputs, [len(labels)])
        children, parents = nodes.parents.rows.matrix.nonzero()
        pairs = np.hstack([[of_labels, of_nodes[nodes.own]], [of_nodes[children], of_nodes[parents]]])
        implications = np.ascontiguousarray(np.unique(pairs.T, axis=0))
        targets = columns[:, np.unique(outputs, return_index=True)[1]].tocsr()
        return cls(len(numbers), False, of_labels, Nodes.ids_of(labels), of_nodes, implications), targets

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        """Turn one network's logits, which are overwritten, into probabilities.

        The hierarchy is not yet imposed.
        """
        if self.exclusive:
            odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60), out=logits)
            return odds / odds.sum(axis=1, keepdims=True)
        return 1 / (1 + np.exp(-np.clip(logits, -40, 40, out=logits)))

    def coherent(self, probabilities: np.ndarray) -> np.ndarray:
        """Raise each output to the largest that implies it (Giunchiglia and Lukasiewicz, 2020)."""
        require(probabilities.shape[1] == self.width, "a probability for each output")
        return _raise_implied(probabilities, self.implications)


@kernel
def _raise_implied(table: np.ndarray, implications: np.ndarray) -> np.ndarray:
    """Raise, in place, each output's probability to that of any output that implies it."""
    for row in range(len(table)):
        for pair in range(len(implications)):
            lower, upper = implications[pair, 0], implications[pair, 1]
            table[row, upper] = max(table[row, upper], table[row, lower])
    return table


def inputs(X: Rows, scaling: Scaling) -> np.ndarray:
    """Centre and scale X into a network's dense input, whose cells have a mean square of 1 in training."""
    table = X.matrix.toarray() - (scaling.center if len(scaling.center) else 0)
    unit = scaling.row_length / X.width**0.5
    return np.clip(table / np.float64(unit), -_LARGEST_INPUT, _LARGEST_INPUT).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Network:
    """Linear layers, with rectifiers between them."""

    weights: tuple[np.ndarray, ...]  # each is inputs by units
    biases: tuple[np.ndarray, ...]

    def __post_init__(self) -> None:
        require(0 < len(self.weights) == len(self.biases), "biases for each layer")
        width = None
        for weights, biases in zip(self.weights, self.biases, strict=True):
            require_array(biases, "a layer's biases", np.float32, None)
            require_array(weights, "a layer's weights", np.float32, width, width := len(biases))

    def logits(self, table: np.ndarray) -> np.ndarray:
        """Run the network on dense rows.

        It avoids BLAS, which would round a row differently in another batch.
        """
        for layer, (tiles, biases) in enumerate(zip(self._tiles, self.biases, strict=True)):
            table = dense_dots(np.maximum(table, 0) if layer else table, tiles)[:, : len(biases)] + biases
        return table

    @cached_property
    def _tiles(self) -> list[np.ndarray]:
        """Each layer's weights, laid out for `dense_dots`."""
        return [tiled(weights.T) for weights in self.weights]


@dataclass(frozen=True, eq=False)
class Networks:
    """An ensemble of networks, which ranks labels by their mean probabilities."""

    members: tuple[Network, ...]
    scaling: Scaling
    outputs: Outputs
    dropout: tuple[float, float]  # that they were trained with

    def __post_init__(self) -> None:
        shapes = {(len(member.weights[0]), len(member.biases[-1])) for member in self.members}
        require(len(shapes) == 1 and shapes.pop()[1] == self.outputs.width, "networks of one shape")
        require(len(self.scaling.center) in (0, self.n_features), "a centre for each feature")

    @property
    def n_labels(self) -> int:
        return len(self.outputs.of_labels)

    @property
    def n_features(self) -> int:
        return len(self.members[0].weights[0])

    @property
    def node_ids(self) -> tuple[str, ...]:
        return self.outputs.node_ids

    def top_k(self, X: Rows, k: int, allowed: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's k best label numbers and their margins, among the `allowed` labels."""
        return joined([best_k(self._margins(table), k, allowed) for table in self._probabilities(X)])

    def node_probabilities(self, X: Rows) -> np.ndarray:
        """Return the probability that each row lies at or below each of `node_ids`."""
        return np.concatenate([table[:, self.outputs.of_nodes] for table in self._probabilities(X)])

    def _margins(self, table: np.ndarray) -> np.ndarray:
        """Turn outputs' probabilities into labels' margins, which an unfitted calibration turns back."""
        p = table[:, self.outputs.of_labels]
        if self.outputs.exclusive:
            return 1 + np.log(p) / SHARPNESS
        return np.log(p / np.maximum(1 - p, 1e-7)) / SHARPNESS

    def _probabilities(self, X: Rows) -> Iterator[np.ndarray]:
        """Yield the ensemble's probabilities of rows by outputs, a batch at a time."""
        for batch in batches(X, max(self.n_features, self.outputs.width)):
            table = inputs(batch, self.scaling)
            total = sum(self.outputs.probabilities(member.logits(table)) for member in self.members)
            yield self.outputs.coherent(np.ascontiguousarray(total) / len(self.members))
