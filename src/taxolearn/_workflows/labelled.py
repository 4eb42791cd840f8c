"""Labelled rows for a model that is fitted already, and their right answers."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.ranked import entries
from taxolearn._data.batch import Batch
from taxolearn._data.columns import as_categories, collect_lazy, columns_of, has_names
from taxolearn._data.corpus import check_lengths, statement_ids
from taxolearn._data.keys import batch_keys, hashes
from taxolearn._io.examples import Examples
from taxolearn._io.table import heading_key
from taxolearn._model.model import Model
from taxolearn._model.predictions import Ranking
from taxolearn._runtime.errors import InputError, check_choice
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.label_reading import read_id_lists
from taxolearn._taxonomy.labels import Labels, ancestor_matrix, indicator_of_ids
from taxolearn._taxonomy.taxonomy import check_known
from taxolearn._workflows.second_opinion import SecondOpinion

ANSWERS = "predicted"  # the column of an output that a person corrects
UNKNOWN_LABELS = ("error", "skip", "wrong")


@dataclass(frozen=True, eq=False)
class RowLocations:
    """Where a person finds the rows of a file, or of several, in a spreadsheet program."""

    files: list[str]  # of each row, if there are several
    sheet: str
    shifts: dict[int, int]  # by row: its line less its row in the spreadsheet
    lines: list[int]

    def of(self, address: int) -> tuple[str, int]:
        """Look up a row's file (if there are several) and its row number in a spreadsheet, by its address."""
        row = self._rows[address]
        file = os.path.relpath(self.files[row], self._folder) if self.files else ""
        return file, self.lines[row] - self.shifts.get(row, 0)

    @cached_property
    def _rows(self) -> dict[int, int]:
        """Each row's position, by its address as `Labelled.addresses` computes it."""
        addresses = np.add(self.lines, hashes(self.files) if self.files else 0)
        return {address: row for row, address in enumerate(addresses.tolist())}

    @cached_property
    def _folder(self) -> str:
        """The deepest folder that holds all the files."""
        return os.path.commonpath([Path(file).absolute().parent for file in set(self.files)])


@dataclass(frozen=True, eq=False)
class Labelled:
    """Rows that a fitted model can read, with their true labels and where they stand in their file.

    The labels are ids, which the model may lack.
    """

    batch: Batch
    id_lists: list[list[str]]
    keys: np.ndarray  # the same for rows that say the same
    lines: np.ndarray  # in their file, or else counted from 1
    left_out: int = 0  # rows that lost a label, since the taxonomy lacks it
    unlabelled: int = 0  # rows that were left out, since they have no label
    source: str = ""  # the name of their file
    groups: np.ndarray | None = None  # a text for each row, to give figures by
    files: np.ndarray | None = None  # a hash of each row's, if there are several
    places: RowLocations | None = None
    opinions: np.ndarray | None = None  # each row's second opinion, if a column gave them
    are_answers: bool = False  # the labels stand in the column `predicted` of an output

    @classmethod
    def of(cls, model: Model, X: object, y: object = None) -> Labelled:
        """Read a user's X and y, or the result of `read_examples`, as this model reads rows."""
        X, y, examples = unpack_examples(X, y)
        batch = model.read(X)
        id_lists = read_id_lists(y, model.labels) if len(batch) else []
        check_lengths(len(batch), len(id_lists))
        return cls.placed(batch, id_lists, batch_keys(model.schema, batch), examples)

    @classmethod
    def placed(
        cls, batch: Batch, id_lists: list[list[str]], keys: np.ndarray, read: Examples | None
    ) -> Labelled:
        """Make labelled rows that know their lines in the file `read`. Without one, they count from 1."""
        if read is None:
            return cls(batch, id_lists, keys, np.arange(1, len(batch) + 1))
        files = hashes(read.files) if read.files else None
        places = RowLocations(read.files, read.sheet, read._shifts, read.lines)
        lines = np.array(read.lines)
        rows = cls(
            batch, id_lists, keys, lines, read.left_out, source=read.source, files=files, places=places
        )
        return replace(rows, are_answers=list(map(heading_key, read.schema.reading.label)) == [ANSWERS])

    @classmethod
    def to_measure(
        cls,
        model: Model,
        X: object,
        y: object,
        unknown_labels: str = "error",
        by: object = None,
        opinion: SecondOpinion | None = None,
    ) -> Labelled:
        """Read rows to evaluate or calibrate on, without those that cannot show whether the model is right.

        Those are the rows with no label in a single-label task and, if `unknown_labels` is "skip", the rows
        whose labels the taxonomy lacks. `by` gives the rows groups, and `opinion` may read a column of X.
        """
        check_choice("unknown_labels", unknown_labels, UNKNOWN_LABELS)
        X = collect_lazy(X)
        rows, taxonomy = cls.of(model, X, y).grouped(X, by), model.labels.taxonomy
        rows = rows.renamed(model.corrections.successors)
        if opinion:
            rows = replace(rows, opinions=opinion.stated_in(unpack_examples(X, y)[0]))
        if model.labels.exclusive and (blank := rows.id_lists.count([])):
            log.warning(f"Left out {blank:,} rows that have no label.")
            rows = replace(rows.take(np.array(list(map(bool, rows.id_lists)))), unlabelled=blank)
        if taxonomy is not None and unknown_labels == "error":
            check_known(
                taxonomy, rows.ids, 'Correct them, or count them as errors with unknown_labels="wrong".'
            )
        elif taxonomy is not None and unknown_labels == "skip":
            unknown = {label for label in rows.ids if label not in taxonomy}
            touched = sum(not unknown.isdisjoint(row) for row in rows.id_lists)
            rows = replace(rows.without_labels(unknown), left_out=rows.left_out + touched)
        if not len(rows):
            raise InputError("There is no labelled row to measure the model on. Give at least one.")
        return rows

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def addresses(self) -> np.ndarray:
        """A number for each row that identifies its file and its line."""
        return self.lines if self.files is None else self.files + self.lines

    def place(self, row: int) -> tuple[str, int]:
        """Return a row's file, if there are several, and its number as a spreadsheet shows it."""
        if self.places is None:
            return "", int(self.lines[row])
        address = self.lines[row] if self.files is None else self.lines[row] + self.files[row]
        return self.places.of(int(address))

    @cached_property
    def ids(self) -> list[str]:
        """The distinct labels of the rows, in order of first use."""
        return list(dict.fromkeys(chain.from_iterable(self.id_lists)))

    @cached_property
    def statements(self) -> np.ndarray:
        """A hash for each row, which is the same for rows with the same text and the same labels."""
        numbers = {label: number for number, label in enumerate(self.ids)}
        return statement_ids(self.keys, indicator_of_ids(self.id_lists, numbers), self.ids)

    def take(self, rows: np.ndarray) -> Labelled:
        """Select some rows, by their numbers or by a mask."""
        if rows.dtype == bool:
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
        id_lists = [self.id_lists[row] for row in rows.tolist()]
        return replace(
            self,
            batch=self.batch.take(rows),
            id_lists=id_lists,
            keys=self.keys[rows],
            lines=self.lines[rows],
            groups=None if self.groups is None else self.groups[rows],
            files=None if self.files is None else self.files[rows],
            opinions=None if self.opinions is None else self.opinions[rows],
        )

    def grouped(self, X: object, by: object) -> Labelled:
        """Return the rows with a group for each. `by` is a value for each row, or names a column of X."""
        if by is None:
            return self
        table: object = {"by": by}
        if isinstance(by, str):
            table = X.X if isinstance(X, Examples) else X
        if not has_names(table):
            raise InputError(f"X has no named columns, so none is {by!r}. Give by a value for each row.")
        [(name, cells)] = columns_of(table, [by] if isinstance(by, str) else None).items()
        if len(cells) != len(self):
            raise InputError(f"X has {len(self):,} rows, but by has {len(cells):,}.")
        return replace(self, groups=np.array(as_categories(cells, name), object))

    def followed_by(self, more: Labelled) -> Labelled:
        """Return these rows followed by `more`. Of where they came from, only their lines are kept."""
        keys, lines = np.append(self.keys, more.keys), np.append(self.lines, more.lines)
        return Labelled(self.batch.followed_by(more.batch), self.id_lists + more.id_lists, keys, lines)

    def relabelled(self, rows: np.ndarray, by_key: dict[int, list[str]]) -> Labelled:
        """Return a copy in which each row of the mask `rows` has the labels that `by_key` gives its key."""
        id_lists = list(self.id_lists)
        for row in np.flatnonzero(rows).tolist():
            id_lists[row] = by_key[self.keys[row]]
        return replace(self, id_lists=id_lists) if rows.any() else self

    def renamed(self, ids: dict[str, str]) -> Labelled:
        """Return the rows with their labels replaced as `ids` maps old ones to new ones."""
        if ids.keys().isdisjoint(self.ids):
            return self
        id_lists = []
        for row in self.id_lists:
            new_ids = (ids.get(label, label) for label in row)
            id_lists.append(list(dict.fromkeys(new_ids)))  # two labels may have been merged into one
        return replace(self, id_lists=id_lists)

    def without_labels(self, gone: set[str]) -> Labelled:
        """Remove these labels from every row, and drop the rows that had no others."""
        if not gone:
            return self
        rows = self.take(np.array([not row or not gone.issuperset(row) for row in self.id_lists], bool))
        return replace(rows, id_lists=[[x for x in row if x not in gone] for row in rows.id_lists])


def unpack_examples(X: object, y: object) -> tuple[object, object, Examples | None]:
    """Return X, y and the `Examples` that they were taken out of, if X was one. Lazy frames are run."""
    if not isinstance(X, Examples):
        return collect_lazy(X), collect_lazy(y), None
    if y is not None:
        raise InputError("These examples hold their labels already. Leave y out, or give examples.X with it.")
    return X.X, X.y, X


class Truth(NamedTuple):
    """The rows' true labels as indicator matrices. A label that the model lacks is never found."""

    labels: sparse.csr_array  # rows by the model's labels
    nodes: sparse.csr_array  # rows by the hierarchy's nodes: the labels and all above them
    sizes: np.ndarray  # each row's number of labels

    @classmethod
    def of(cls, labels: Labels, id_lists: Sequence[Sequence[str]]) -> Truth:
        """Build the truth from each row's list of ids, which may include ids that the model lacks."""
        distinct = dict.fromkeys(chain.from_iterable(id_lists))
        placed = [label for label in distinct if label in labels.hierarchy]
        numbers = {label: at for at, label in enumerate(placed)}
        nodes = indicator_of_ids(id_lists, numbers) @ ancestor_matrix(labels.hierarchy, placed).astype(bool)
        return cls(
            indicator_of_ids(id_lists, labels.numbers), nodes, np.array([len(row) for row in id_lists])
        )

    @classmethod
    def known(cls, labels: Labels, Y: sparse.csr_array) -> Truth:
        """Build the truth from an indicator matrix of rows by the model's own labels."""
        return cls(Y, Y @ labels.ancestry.astype(bool), np.diff(Y.indptr))


def suspicion(ranking: Ranking, Y: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Score how likely each row is to be mislabelled, given a model's ranking and the given labels Y.

    Returns the scores, the rank of each row's best other label, and the rank of its own worst label. A score
    is the other label's lead in margin, plus the log of how many places it leads by, since a near miss is
    seldom a person's mistake. It is 0 unless another label beats one of the row's own.
    """
    rows, is_own = np.arange(Y.shape[0]), entries(Y, ranking.numbers).astype(bool)
    is_other = ~is_own & (ranking.numbers >= 0)
    is_reached = is_own.sum(axis=1) == np.diff(Y.indptr)
    rivals = is_other.argmax(axis=1)
    depth = is_own.shape[1]
    worst_own = np.where(is_own, np.arange(depth), 0).max(axis=1)
    ranks = np.where(is_reached, worst_own, depth)
    margins = np.nan_to_num(ranking.margins, neginf=0)
    lead = margins[rows, rivals] - margins[rows, np.minimum(ranks, ranking.counts - 1)]
    is_beaten = is_other.any(axis=1) & (rivals < ranks) & (ranking.words[:, 1] > 0)
    return np.where(is_beaten, lead + np.log1p(ranks - np.minimum(rivals, ranks)), 0), rivals, ranks
