"""A taxonomy's ancestor relation as a sparse matrix."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from taxolearn._taxonomy.taxonomy import Taxonomy


def ancestor_matrix(taxonomy: Taxonomy, nodes: Iterable[Any]) -> sparse.csr_array:
    """A row for each of `nodes` and a column for each of `taxonomy.ids`: 1 at the node and all above it."""
    rows = [sorted(map(taxonomy.index, (node, *taxonomy.ancestors(node)))) for node in nodes]
    columns = np.array([column for row in rows for column in row], np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, starts), shape=(len(rows), len(taxonomy)))
