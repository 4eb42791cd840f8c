"""Phase one: a vector for each output, be it a label or a set of labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import offsets
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.labels import indicator
from taxolearn._taxonomy.taxonomy import Taxonomy

_MOST_ODDS = 50
_AUXILIARY_SAMPLE = 400  # outputs. Their pairs estimate the mean over all pairs well


@dataclass(frozen=True, eq=False)
class LabelVectors:
    """A vector for each output: psi(y) = own[y] + shares[y] * common.

    That form stays sparse whatever r is, and when centred.
    """

    own: sparse.csr_array
    shares: np.ndarray
    common: np.ndarray

    @classmethod
    def of(cls, vectors: sparse.csr_array | np.ndarray, shift: float = 0.0) -> LabelVectors:
        """Make them from a matrix with a row for each output, plus `shift` in every coordinate."""
        own = sparse.csr_array(vectors, dtype=np.float64, copy=True)
        own.eliminate_zeros()
        return cls(own, np.ones(own.shape[0]), np.full(own.shape[1], float(shift)))

    def centered(self, masses: np.ndarray) -> LabelVectors:
        """Subtract the vectors' mean, in which each output counts with its mass.

        This comes before normalising.
        """
        others = masses.sum() - masses
        # An output with nearly all the mass would be left with a vector of rounding errors.
        masses = np.where(others > 0, np.minimum(masses, _MOST_ODDS * others), masses)
        return replace(self, common=-(masses / masses.sum()) @ self.own)

    def normalized(self) -> LabelVectors:
        """Scale each vector to length 1. A vector of zeros stays as it is."""
        squares = self.squares
        scales = np.where(squares > 1e-12 * (self.own**2).sum(axis=1), squares, np.inf) ** -0.5
        return LabelVectors(
            (sparse.diags_array(scales) @ self.own).tocsr(), self.shares * scales, self.common
        )

    @cached_property
    def factors(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Sparse `read` and `write`, with <psi(y), psi(z)> = read[y] . write[z].

        Two more coordinates stand for the common part: a vector's share of it, and its overlap with it.
        """
        if not self.common.any():
            return self.own, self.own
        overlaps = self.own @ self.common
        read = np.column_stack([overlaps + self.shares * np.square(self.common).sum(), self.shares])
        write = np.column_stack([self.shares, overlaps])
        return (
            sparse.hstack([self.own, sparse.csr_array(read)], format="csr"),
            sparse.hstack([self.own, sparse.csr_array(write)], format="csr"),
        )

    @cached_property
    def squares(self) -> np.ndarray:
        """Each vector's squared length."""
        read, write = self.factors
        return np.maximum((read * write).sum(axis=1), 0)

    def products(self, amounts: np.ndarray) -> np.ndarray:
        """Multiply the output kernel by `amounts`: each psi(y) against the sum of amounts[z] psi(z)."""
        read, write = self.factors
        return read @ (amounts @ write)

    def kernel_rows(self, outputs: np.ndarray) -> np.ndarray:
        """Return the inner products of these outputs' vectors with those of all outputs."""
        read, write = self.factors
        return (write @ read[outputs].T.toarray()).T


def distinct_outputs(Y: sparse.csr_array, exclusive: bool) -> tuple[sparse.csr_array, np.ndarray]:
    """Number the distinct labels or label sets. Return them as outputs by labels, and each row's number.

    Each label comes first, alone, and then the other sets.
    """
    n_labels = Y.shape[1]
    if exclusive:
        return indicator(np.arange(n_labels + 1), np.arange(n_labels), n_labels), Y.indices.astype(np.int64)
    numbers: dict[tuple[int, ...], int] = {(label,): label for label in range(n_labels)}
    flat = Y.indices.tolist()
    sets = (tuple(sorted(flat[start:end])) for start, end in pairwise(Y.indptr))
    outputs = np.array([numbers.setdefault(labels, len(numbers)) for labels in sets], np.int64)
    members = np.array([label for labels in numbers for label in labels], np.int32)
    return indicator(offsets(list(map(len, numbers))), members, n_labels), outputs


def label_paths(taxonomy: Taxonomy, ids: Sequence[str]) -> sparse.csr_array:
    """Build a matrix of labels by nodes, with k + 1 at each node that is k steps above the label."""
    positions = {node: position for position, node in enumerate(taxonomy)}
    paths = []
    for label in ids:
        steps, queue = {label: 1}, [label]
        for node in queue:
            for parent in taxonomy.parents(node):
                if parent not in steps:
                    steps[parent] = steps[node] + 1
                    queue.append(parent)
        paths.append({positions[node]: count for node, count in steps.items()})
    return _matrix_of(paths, len(taxonomy))


def set_paths(members: sparse.csr_array, paths: sparse.csr_array) -> sparse.csr_array:
    """Extend `label_paths` to label sets.

    Each set is a node of its own, one step below each of its labels.
    """
    nodes, counts, starts = paths.indices.tolist(), paths.data.tolist(), paths.indptr.tolist()
    rows = []
    for number, (start, end) in enumerate(pairwise(members.indptr)):
        steps = {paths.shape[1] + number: 1}
        for label in members.indices[start:end]:
            for at in range(starts[label], starts[label + 1]):
                steps[nodes[at]] = min(counts[at] + 1, steps.get(nodes[at], counts[at] + 1))
        rows.append(steps)
    return _matrix_of(rows, paths.shape[1] + len(rows))


def _matrix_of(rows: list[dict[int, int]], width: int) -> sparse.csr_array:
    """Build a sparse matrix from a dict of column to value for each row."""
    values = np.array([value for row in rows for value in row.values()], np.int32)
    columns = np.array([column for row in rows for column in row], np.int32)
    return sparse.csr_array((values, columns, offsets(list(map(len, rows)))), (len(rows), width))


def path_embedding(paths: sparse.csr_array, r: float, q: float, s: float) -> LabelVectors:
    """Embed each output by its path, as in the paper's (3): s q^k at the node k steps up, and r elsewhere."""
    values = s * float(q) ** (paths.data - 1) - r
    return LabelVectors.of(sparse.csr_array((values, paths.indices, paths.indptr), paths.shape), r)


def least_correlated_r(paths: sparse.csr_array, q: float, s: float) -> float:
    """Find the r with the least mean squared cosine between outputs' vectors (the auxiliary problem)."""
    from scipy.optimize import minimize_scalar  # slow to import, and predicting does not need it

    paths = paths[np.random.default_rng(0).permutation(paths.shape[0])[:_AUXILIARY_SAMPLE]]
    if q == 0 or paths.shape[0] < 2:
        return 0.0
    # With psi = on + r (1 - mask), the vectors' inner products are a quadratic in r.
    on, mask = path_embedding(paths, 0, q, 1).own, path_embedding(paths, 0, 1, 1).own
    constant, lengths = (on @ on.T).toarray(), mask.sum(axis=1)
    linear = on.sum(axis=1)[:, None] - (on @ mask.T).toarray()
    square = paths.shape[1] - lengths[:, None] - lengths + (mask @ mask.T).toarray()

    def correlation(r: float) -> float:
        products = constant + r * (linear + linear.T) + r * r * square
        return (products**2 / np.outer(products.diagonal(), products.diagonal())).mean()

    grid = np.append(-np.geomspace(1, 1e-6, 19), 0)
    best = int(np.argmin([correlation(r) for r in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    found = minimize_scalar(correlation, bounds=bounds, method="bounded", options={"xatol": 1e-9})
    return s * float(f"{found.x:.3g}")


def vectors_with_kernel(kernel: np.ndarray) -> np.ndarray:
    """Factor a kernel matrix into vectors that have it as their inner products.

    Any such would learn the same.
    """
    values, vectors = np.linalg.eigh(kernel)
    noise = 1e-6 * np.abs(values).max()
    if values[0] < -noise or np.abs(kernel - kernel.T).max() > noise:
        raise InputError("output_kernel is not symmetric and positive semi-definite. Give inner products.")
    return vectors[:, values > noise] * np.sqrt(values[values > noise])
