"""A model's labels, their numbers, and matrices of rows by labels."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise, repeat

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require
from taxolearn._arrays.rows import offsets
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.taxonomy import Taxonomy, check_known

SINGLE, LISTS, SETS, DENSE, SPARSE = FORMS = ("single", "lists", "sets", "dense", "sparse")
Label = str | int | float  # in the user's own type

COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True, eq=False)
class Labels:
    """The distinct labels that a model can give, numbered from 0, with their taxonomy and the form of `y`."""

    values: tuple[Label, ...]  # by label number
    form: str  # of y, and so of predictions
    taxonomy: Taxonomy | None
    indicator_type: str = "int64"
    drops_ancestors: bool = False  # y listed its labels with their ancestors, which add nothing

    def __post_init__(self) -> None:
        require(self.form in FORMS and np.dtype(self.indicator_type).kind in "biuf", "a known form of labels")
        require(len(set(self.ids)) == len(self.values) > 0, "distinct labels")
        if self.taxonomy is not None:
            check_known(self.taxonomy, self.ids)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def exclusive(self) -> bool:
        """Whether each row has exactly one label."""
        return self.form == SINGLE

    @cached_property
    def classes(self) -> np.ndarray:
        """The labels as an array, as in scikit-learn's `classes_`."""
        # Texts stay objects: a fixed-width array would give every prediction the longest label's size.
        kinds = set(map(type, self.values))
        return np.array(self.values, None if len(kinds) == 1 and str not in kinds else object)

    @cached_property
    def ids(self) -> tuple[str, ...]:
        """Each label's id as text, by label number."""
        return tuple(map(as_id, self.values))

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each label's number, by its id."""
        return {label_id: number for number, label_id in enumerate(self.ids)}

    @cached_property
    def hierarchy(self) -> Taxonomy:
        """The taxonomy; without one, every label is a root."""
        return self.taxonomy or Taxonomy(dict.fromkeys(self.ids, ()))

    @cached_property
    def ancestry(self) -> sparse.csr_array:
        """Labels by the hierarchy's nodes: 1 where the label is the node or lies below it."""
        return ancestor_matrix(self.hierarchy, self.ids)

    def value_of(self, node: str) -> Label:
        """Return the label for an id, in the type of the user's labels where that type can spell it."""
        if node in self.numbers:
            return self.values[self.numbers[node]]
        numeric = type(self.values[0]) is int and node.isdecimal() and str(int(node)) == node
        return int(node) if numeric else node

    def extended(self, nodes: Iterable[str], Y: sparse.csr_array) -> tuple[Labels, sparse.csr_array]:
        """Add labels that no row has, and renumber `Y` to match."""
        values = sorted_labels({*self.values, *map(self.value_of, nodes)})
        wider = replace(self, values=tuple(values))
        renumbered = np.array([wider.numbers[label_id] for label_id in self.ids], np.int32)
        return wider, indicator(Y.indptr, renumbered[Y.indices], len(wider))

    def revised(self, used: Iterable[str], taxonomy: Taxonomy | None, gone: Container[str]) -> Labels:
        """Return the labels for a changed taxonomy: those `used` by rows now.

        An indicator matrix also keeps its other columns in place, but for those that are `gone`.
        """
        values = sorted_labels(set(map(self.value_of, used)))
        if self.form in (DENSE, SPARSE):
            values = [value for value in dict.fromkeys([*self.values, *values]) if as_id(value) not in gone]
        return replace(self, values=tuple(values), taxonomy=taxonomy)

    def under(self, nodes: object) -> np.ndarray:
        """Return a mask of the labels that lie at or below a node, or any of several nodes."""
        chosen = np.zeros(len(self.hierarchy), np.float32)
        for node in nodes if isinstance(nodes, COLLECTIONS) else [nodes]:
            chosen[self.hierarchy.index(node)] = 1
        return self.ancestry @ chosen > 0

    def named(self, numbers: np.ndarray) -> np.ndarray:
        """Return the labels that have these numbers; -1 gives None."""
        may_lack = self.classes.dtype == object or (numbers < 0).any()
        return (self._classes_and_none if may_lack else self.classes).take(numbers)

    @cached_property
    def _classes_and_none(self) -> np.ndarray:
        """The labels and then None, which the number -1 picks."""
        return np.array([*self.values, None], object)

    def in_own_form(
        self, Y: sparse.csr_array
    ) -> np.ndarray | sparse.csr_array | list[list[Label]] | list[set[Label]]:
        """Convert an indicator of rows by labels to the form that `y` had: a matrix, lists or sets."""
        if self.form in (DENSE, SPARSE):
            matrix = Y.astype(self.indicator_type)
            return matrix.toarray() if self.form == DENSE else matrix
        rows = self.value_lists(Y)
        return [set(row) for row in rows] if self.form == SETS else rows

    def value_lists(self, Y: sparse.csr_array) -> list[list[Label]]:
        """List the labels of each row of an indicator of rows by labels."""
        values = self.classes[Y.indices].tolist()
        return [values[start:end] for start, end in pairwise(Y.indptr)]


def indicator(starts: np.ndarray, numbers: np.ndarray, n_labels: int) -> sparse.csr_array:
    """Build a boolean matrix of rows by labels. Row i has the labels `numbers[starts[i]:starts[i + 1]]`."""
    ones = np.ones(len(numbers), bool)
    index = np.int32 if len(numbers) < 2**31 else np.int64
    return sparse.csr_array(
        (ones, numbers.astype(index), np.asarray(starts, index)), (len(starts) - 1, n_labels)
    )


def indicator_of_ids(id_lists: Sequence[Sequence[str]], numbers: dict[str, int]) -> sparse.csr_array:
    """Build a boolean matrix of rows by labels from each row's ids. An id that has no number is skipped."""
    flat = np.fromiter(map(numbers.get, chain.from_iterable(id_lists), repeat(-1)), np.int32)
    starts = offsets(flat >= 0)[offsets(list(map(len, id_lists)))]
    return indicator(starts, flat[flat >= 0], len(numbers))


def id_lists_of(Y: sparse.csr_array, ids: Sequence[str]) -> list[list[str]]:
    """List the label ids of each row of an indicator matrix. This is the inverse of `indicator_of_ids`."""
    flat = [ids[number] for number in Y.indices.tolist()]
    return [flat[start:end] for start, end in pairwise(Y.indptr.tolist())]


def sorted_labels(values: Iterable[Label]) -> list[Label]:
    """Sort labels, with numbers before texts."""
    return sorted(values, key=lambda value: (isinstance(value, str), value))


def ancestor_matrix(taxonomy: Taxonomy, nodes: Iterable[object]) -> sparse.csr_array:
    """Build a matrix of `nodes` by `taxonomy.ids` that is 1 at each node and at all its ancestors."""
    rows = [sorted(map(taxonomy.index, (node, *taxonomy.ancestors(node)))) for node in nodes]
    columns = np.array([column for row in rows for column in row], np.int32)
    starts = np.cumsum([0, *map(len, rows)])
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, starts), shape=(len(rows), len(taxonomy)))
