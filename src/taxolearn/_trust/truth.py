"""The right answers for some rows."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._taxonomy.labels import Labels, ancestor_matrix, marked


class Truth(NamedTuple):
    """A label that the model lacks is simply never found."""

    labels: sparse.csr_array  # rows by the model's labels
    nodes: sparse.csr_array  # rows by the hierarchy's nodes: the labels and all above them
    sizes: np.ndarray  # each row's number of labels

    @classmethod
    def of(cls, labels: Labels, id_lists: Sequence[Sequence[str]]) -> Truth:
        placed = [
            label for label in dict.fromkeys(chain.from_iterable(id_lists)) if label in labels.hierarchy
        ]
        numbers = {label: at for at, label in enumerate(placed)}
        nodes = marked(id_lists, numbers) @ ancestor_matrix(labels.hierarchy, placed).astype(bool)
        return cls(marked(id_lists, labels.numbers), nodes, np.array([len(row) for row in id_lists]))

    @classmethod
    def known(cls, labels: Labels, Y: sparse.csr_array) -> Truth:
        return cls(Y, Y @ labels.ancestry.astype(bool), np.diff(Y.indptr))
