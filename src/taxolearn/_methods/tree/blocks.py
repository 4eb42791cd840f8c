"""The weights of up to 128 siblings, the unit of training, storage and search, and their rows' scaling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array, require_offsets
from taxolearn._arrays.rows import Rows, is_mostly_filled, offsets
from taxolearn._arrays.simd import BYTE_UNIT
from taxolearn._methods.tree.label_tree import LabelTree
from taxolearn._runtime.jit import kernel

BLOCK_SIZE = 128


def block_starts(tree: LabelTree) -> np.ndarray:
    """Return the first node of each block, and then the number of nodes.

    Every node but the root is in a block.
    """
    nodes = np.arange(1, len(tree))
    place_among_siblings = nodes - tree.first_child[tree.parents[1:]]
    return np.append(nodes[place_among_siblings % BLOCK_SIZE == 0], len(tree))


class Block(NamedTuple):
    """The linear classifiers of up to 128 siblings.

    Weights are stored by feature, since a row brings features and wants siblings.

    A run is one feature's weights. An entry takes three bytes: its sibling's place in the block, and the
    weight as a bfloat16, whose rounding is far below what pruning removes. `Blocks.in_bytes` makes it two.
    """

    biases: np.ndarray  # one for each sibling
    features: np.ndarray  # one for each run
    lengths: np.ndarray  # entries in each run; a run as long as its block lists the siblings in order
    siblings: np.ndarray  # one for each entry
    weights: np.ndarray  # one for each entry

    def runs(self, chosen: np.ndarray) -> Block:
        """Return a block with only the runs that a mask chooses."""
        entries = np.repeat(chosen, self.lengths)
        kept = self.features[chosen], self.lengths[chosen], self.siblings[entries], self.weights[entries]
        return Block(self.biases, *kept)

    @property
    def values(self) -> np.ndarray:
        """The weights as float32."""
        if self.weights.dtype == np.int8:
            return self.weights * np.abs(self.weights, dtype=np.float32) * np.float32(BYTE_UNIT)
        return (self.weights.astype(np.uint32) << 16).view(np.float32)

    def matrix(self, n_features: int) -> sparse.csr_array:
        """Return the weights as siblings by features."""
        features = np.repeat(self.features, self.lengths)
        return sparse.csr_array((self.values, (self.siblings, features)), (len(self.biases), n_features))


@dataclass(frozen=True, eq=False)
class Blocks:
    """Consecutive blocks, with their arrays joined."""

    sizes: np.ndarray  # siblings in each block
    biases: np.ndarray
    run_starts: np.ndarray  # each block's first run
    features: np.ndarray
    lengths: np.ndarray
    siblings: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        require_array(self.sizes, "block sizes", np.uint8, None, below=BLOCK_SIZE + 1)
        require_array(self.biases, "biases", np.float32, int(self.sizes.sum()))
        require_array(self.features, "features", np.uint32, None)
        require_offsets(self.run_starts, "run starts", len(self.features), len(self.sizes))
        require_array(self.lengths, "run lengths", np.uint8, len(self.features), below=BLOCK_SIZE + 1)
        require(self.lengths.all(), "no empty run")
        form = np.int8 if getattr(self.weights, "dtype", None) == np.int8 else np.uint16
        require_array(self.weights, "weights", form, int(self.lengths.sum(dtype=np.int64)))
        require_array(self.siblings, "siblings", np.uint8, len(self.weights), below=BLOCK_SIZE)

    @classmethod
    def join(cls, blocks: Sequence[Block]) -> Blocks:
        biases, *runs = map(np.concatenate, zip(*blocks, strict=True))
        sizes = np.array([len(block.biases) for block in blocks], np.uint8)
        return cls(sizes, biases, offsets([len(block.features) for block in blocks]), *runs)

    def in_bytes(self) -> Blocks:
        """Round weights of bfloat16 to one byte each. They stay as they are if any is too large."""
        if self.weights.dtype == np.int8:
            return self
        with np.errstate(invalid="ignore"):  # each of the 65,536 values is rounded once, and then looked up
            values = (np.arange(2**16, dtype=np.uint32) << 16).view(np.float32)
            roots = np.nan_to_num(np.sign(values) * np.rint(np.sqrt(np.abs(values) / np.float64(BYTE_UNIT))))
        weights = np.where(np.abs(roots) <= 127, roots, -128).astype(np.int8)[self.weights]
        return self if weights.min(initial=0) == -128 else replace(self, weights=weights)

    def in_bfloats(self) -> Blocks:
        """Return the blocks with bfloat16 weights, as training makes them. `in_bytes` undoes it exactly."""
        if self.weights.dtype == np.uint16:
            return self
        roots = np.arange(256, dtype=np.uint8).view(np.int8).astype(np.float32)
        halves = ((roots * np.abs(roots) * np.float32(BYTE_UNIT)).view(np.uint32) + 0x8000) >> 16
        return replace(self, weights=halves.astype(np.uint16)[self.weights.view(np.uint8)])

    @cached_property
    def entry_starts(self) -> np.ndarray:
        """Each block's first entry."""
        bounds = zip(self.run_starts[:-1], self.run_starts[1:], strict=True)
        return offsets([self.lengths[start:end].sum(dtype=np.int64) for start, end in bounds])

    def block(self, index: int) -> Block:
        """Return a view of one block."""
        siblings, runs, entries = (
            slice(starts[index], starts[index + 1])
            for starts in (self._sibling_starts, self.run_starts, self.entry_starts)
        )
        kept = self.features[runs], self.lengths[runs], self.siblings[entries], self.weights[entries]
        return Block(self.biases[siblings], *kept)

    def matrix(self, n_features: int) -> sparse.csr_array:
        """Return the weights as siblings by features, block after block."""
        siblings = np.repeat(self._sibling_starts[:-1], np.diff(self.entry_starts)) + self.siblings
        return Block(self.biases, self.features, self.lengths, siblings, self.weights).matrix(n_features)

    @cached_property
    def _sibling_starts(self) -> np.ndarray:
        return offsets(self.sizes)


@dataclass(frozen=True, eq=False)
class Scaling:
    """The centre and typical length of the training rows.

    Mostly filled matrices are centred, since coordinate descent crawls on rows that all point one way.
    """

    center: np.ndarray  # empty for a sparse matrix
    row_length: float  # the root mean square of |x| after centring, over rows that are not empty

    def __post_init__(self) -> None:
        require_array(self.center, "centre", np.float32, None)
        require(0 < self.row_length < np.inf, "a positive row length")

    @classmethod
    def of(cls, X: Rows) -> Scaling:
        """Measure the rows' centre, if they are dense, and their typical length."""
        dense = is_mostly_filled(X)
        center = _column_sums(X) / X.n_rows if dense else np.empty(0)
        spread = X.square / max(X.n_rows if dense else X.n_filled, 1) - np.square(center).sum()
        # Three digits, so that rows of unit length give exactly 1.
        return cls(center.astype(np.float32), float(f"{np.sqrt(spread):.3g}") if spread > 1e-30 else 1.0)

    def centered(self, X: Rows) -> Rows:
        """Return the rows less the centre, if there is one."""
        if not len(self.center):
            return X
        return Rows(np.arange(X.n_rows + 1) * X.width, *_subtract(X, self.center), X.width)


@kernel
def _column_sums(X: Rows) -> np.ndarray:
    sums = np.zeros(X.width)
    for entry in range(len(X.values)):
        sums[X.columns[entry]] += X.values[entry]
    return sums


@kernel
def _subtract(X: Rows, center: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Subtract a vector from each row, and return the columns and the values of all cells."""
    shape = len(X.starts) - 1, len(center)
    columns, values = np.empty(shape, np.uint32), np.empty(shape, np.float32)
    for row in range(len(values)):
        for column in range(len(center)):
            columns[row, column], values[row, column] = column, -center[column]
        for entry in range(np.uint64(X.starts[row]), np.uint64(X.starts[row + 1])):
            values[row, X.columns[entry]] += X.values[entry]
    return columns.ravel(), values.ravel()
