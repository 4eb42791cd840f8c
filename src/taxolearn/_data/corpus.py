"""Labelled rows to learn from, each with its weight."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from taxolearn._data.batch import Batch
from taxolearn._data.keys import batch_keys, combine_hashes, exact_keys, hashes
from taxolearn._data.schema import TEXT, Schema
from taxolearn._runtime.errors import InputError, listing
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.label_reading import read_labels
from taxolearn._taxonomy.labels import DENSE, SINGLE, SPARSE, Labels, indicator, indicator_of_ids
from taxolearn._taxonomy.taxonomy import Taxonomy, categories_without_rows, own_texts


@dataclass(frozen=True, eq=False)
class Corpus:
    """Labelled, weighted rows to train on.

    The user's own rows come first, and after them any that `with_names` made of the taxonomy's texts.
    """

    schema: Schema
    batch: Batch
    labels: Labels
    Y: sparse.csr_array
    weights: np.ndarray
    keys: np.ndarray  # the same for rows that say the same
    n_names: int = 0

    @classmethod
    def of(
        cls,
        schema: Schema,
        batch: Batch,
        y: object,
        taxonomy: Taxonomy | None,
        sample_weight: ArrayLike | None = None,
        classes: Sequence[object] | None = None,
        keep_ancestors: bool = False,
    ) -> Corpus:
        """Check a user's labels and weights, and join them to the batch."""
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None.")
        if not isinstance(taxonomy, Taxonomy | None):
            kind = type(taxonomy).__name__
            raise InputError(f"taxonomy must be a Taxonomy, not a {kind}. See Taxonomy.read.")
        keep = keep_ancestors or schema.reading.options.get("ancestors") == "keep"
        labels, Y = read_labels(y, taxonomy, classes, keep_ancestors=keep)
        check_lengths(len(batch), Y.shape[0])
        return cls(
            schema, batch, labels, Y, sample_weights(sample_weight, len(batch)), batch_keys(schema, batch)
        )

    @classmethod
    def without_rows(cls, schema: Schema, taxonomy: Taxonomy | None, descriptions: bool) -> Corpus:
        """Make an empty corpus, whose labels are the leaves that have a text to learn from."""
        named = []
        if taxonomy:
            named = [node for node in taxonomy.leaves if own_texts(taxonomy, node, descriptions)]
        if not named:
            raise InputError("X has no rows. Give examples, or a taxonomy with names to learn from.")
        labels = Labels(tuple(sorted(named)), SINGLE, taxonomy)
        nothing = np.empty(0, np.float32), np.empty(0, np.int64)
        return cls(schema, schema.read([]), labels, indicator_of_ids([], labels.numbers), *nothing)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def exact_keys(self) -> np.ndarray:
        """The keys of the user's own rows in which punctuation counts too."""
        return (self.keys if self.schema.width else exact_keys(self.schema, self.batch))[: self.n_own]

    @property
    def n_own(self) -> int:
        """The number of the user's rows, without those made of names."""
        return len(self) - self.n_names

    def take(self, own_rows: np.ndarray) -> Corpus:
        """Return a corpus of some of the user's rows, and all the names."""
        rows = np.concatenate([own_rows, np.arange(self.n_own, len(self))])
        parts = self.batch.take(rows), self.labels, self.Y[rows], self.weights[rows], self.keys[rows]
        return Corpus(self.schema, *parts, self.n_names)

    def with_labels(self, nodes: Sequence[str]) -> Corpus:
        """Add labels that no row has."""
        labels, Y = self.labels.extended(nodes, self.Y) if nodes else (self.labels, self.Y)
        return replace(self, labels=labels, Y=Y)

    def with_names(self, descriptions: bool) -> Corpus:
        """Add the taxonomy's texts as rows, and the categories that only those can teach as labels."""
        if (taxonomy := self.labels.taxonomy) is None or not self.schema.named(TEXT):
            return self
        used = [self.labels.ids[number] for number in np.flatnonzero(np.bincount(self.Y.indices))]
        empty = categories_without_rows(taxonomy, used)
        fixed = self.labels.form in (DENSE, SPARSE)  # an indicator's columns
        found = [] if fixed else [node for node in empty if own_texts(taxonomy, node, descriptions)]
        if empty and used:
            log.info(
                f"Categories with no rows: {listing(empty)}. "
                f"{len(found):,} of these {len(empty):,} can still be predicted, from their names."
            )
        wider = self.with_labels(found)
        texts = [own_texts(taxonomy, label, descriptions) for label in wider.labels.ids]
        numbers = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        names = self.as_rows([text for own in texts for text in own])
        return replace(
            wider,
            batch=self.batch.followed_by(names),
            Y=sparse.vstack(
                [wider.Y, indicator(np.arange(len(names) + 1), numbers, len(texts))], format="csr"
            ),
            weights=np.pad(self.weights, (0, len(names)), constant_values=1),
            keys=np.append(self.keys, batch_keys(self.schema, names)),
            n_names=len(names),
        )

    def as_rows(self, texts: list[str]) -> Batch:
        """Make a batch with each text in every text column, and nothing in the others."""
        nothing = [None] * len(texts)
        return self.schema.read(
            {name: texts if kind == TEXT else nothing for name, kind in self.schema.kinds.items()}
        )


def check_lengths(n_inputs: int, n_labelled: int) -> None:
    """Refuse X and y if they differ in their numbers of rows."""
    if n_inputs != n_labelled:
        raise InputError(f"X has {n_inputs:,} rows, but y has {n_labelled:,}.")


def statement_ids(keys: np.ndarray, Y: sparse.csr_array, label_ids: Sequence[str]) -> np.ndarray:
    """Hash each row's content together with its labels, however those are numbered."""
    return combine_hashes(combine_hashes(keys, np.zeros_like(keys)), Y.astype(np.int64) @ hashes(label_ids))


def row_ids(statements: np.ndarray) -> np.ndarray:
    """Give each row an id of its own: its statement's, plus the number of equal ones before it."""
    order = np.argsort(statements, kind="stable")
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - np.searchsorted(statements[order], statements[order])
    return statements + ranks


def sample_weights(given: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Return a checked weight for each row, from None, one number or an array."""
    weights = np.ones(n_rows) if given is None else np.array(given, np.float64)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight needs one number for each of {n_rows:,} rows, not {weights.shape}.")
    return _check_weights(weights)


def with_class_weights(
    weights: np.ndarray, labels: Labels, Y: sparse.csr_array, class_weight: object
) -> np.ndarray:
    """Multiply the rows' weights by those of their labels.

    A row with several labels takes the mean of their class weights, and one with none takes 1.
    """
    if class_weight is None or not len(weights):
        return weights
    sizes, by_label = np.diff(Y.indptr), _class_weights(labels, weights.astype(float) @ Y, class_weight)
    return _check_weights(weights * np.where(sizes, Y @ by_label / np.maximum(sizes, 1), 1))


def _check_weights(weights: np.ndarray) -> np.ndarray:
    """Return the weights as float32, refusing any that is negative or not finite, and all zeros."""
    if (wrong := ~((weights >= 0) & (weights < 1e30))).any():
        raise InputError(
            f"Row {wrong.argmax()} has the weight {weights[wrong.argmax()]}. Give finite weights from 0."
        )
    weights = np.where(weights < 1e-30, 0, weights).astype(np.float32)
    if not weights.any():
        raise InputError("Every row's weight is zero. Give at least one row a positive weight.")
    return weights


def _class_weights(labels: Labels, totals: np.ndarray, class_weight: object) -> np.ndarray:
    """Return each label's weight, from a dict or "balanced". `totals` sums each label's rows."""
    if isinstance(class_weight, Mapping):
        by_id = {as_id(label): weight for label, weight in class_weight.items()}
        unknown = by_id.keys() - labels.numbers.keys()
        # A fold may lack a label; but if a label is also left without a weight, a misspelling is likelier.
        if unknown and labels.numbers.keys() - by_id.keys():
            raise InputError(f"class_weight names {listing(sorted(unknown))}, which no row has. Correct it.")
        return np.array([by_id.get(label, 1.0) for label in labels.ids], np.float64)
    if class_weight != "balanced":
        raise InputError(f'class_weight must be None, "balanced" or a dict of labels, not {class_weight!r}.')
    return np.divide(
        totals.sum() / np.count_nonzero(totals), totals, out=np.ones(len(totals)), where=totals > 0
    )
