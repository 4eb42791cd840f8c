"""All of a model's rows as they now stand: those given back, what earlier updates said, and the latest."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import compress
from typing import TypedDict

import numpy as np

from taxolearn._arrays.sets import is_among, without
from taxolearn._data.corpus import row_ids, statement_ids
from taxolearn._data.keys import batch_keys, exact_keys
from taxolearn._data.ledger import Corrections, Ledger, RowSample
from taxolearn._model.model import Model
from taxolearn._runtime.errors import InputError, counted, listing
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.labels import id_lists_of, indicator_of_ids
from taxolearn._taxonomy.taxonomy import check_known
from taxolearn._workflows.labelled import Labelled
from taxolearn._workflows.update.changes import Categories

_ENOUGH = 0.9  # of the earlier rows. Some may have been cleaned out since


class RevisionCounts(TypedDict):
    """The fields of `Changes` that count rows."""

    new_rows: int
    corrected_rows: int
    dropped_rows: int
    missing_rows: int
    conflicts: int


@dataclass(frozen=True, eq=False)
class Revision:
    """The rows that an updated model learns from, what it must remember of them, and what changed."""

    rows: Labelled  # under their exact keys
    corrections: Corrections
    counts: RevisionCounts


def revise(
    model: Model, first: Labelled, latest: Labelled | None, categories: Categories, later_wins: bool
) -> Revision:
    """Merge the earlier rows, earlier updates' corrections and the latest rows into one set.

    `first` must hold the rows that the model has learned from. A row of `latest` corrects those with its
    text.
    """
    if isinstance(model.ledger, Ledger) and model.ledger.exact_keys is None:
        model = _with_exact_keys(model, model.ledger, first)
    first, latest = _keyed_exactly(model, first), None if latest is None else _keyed_exactly(model, latest)
    past = _LearnedRows.of(model, first, categories)
    said = [first.statements] if latest is None else [first.statements, latest.statements]
    rows = past.with_earlier_updates(first, logs=latest is None)
    if latest is None:
        rows, conflicts = _resolve_conflicts(rows, past, later_wins)
    untouched = is_among(rows.statements, past.statements)
    rows = rows.renamed(categories.successors | categories.merges)  # an id may be merged and then reused
    accounted = rows.statements[untouched]
    if latest is not None:
        latest, conflicts = _resolve_conflicts(latest.renamed(categories.successors), past, later_wins)
        rows = rows.relabelled(is_among(rows.keys, latest.keys), _last_labels(latest))
        rows = rows.followed_by(latest.take(~is_among(latest.statements, rows.statements)))

    known = is_among(rows.keys, past.keys)
    corrected = known & ~is_among(rows.statements, np.append(past.statements, accounted))
    gone = set(filter(categories.is_gone, rows.ids))
    if categories.taxonomy is not None:
        check_known(categories.taxonomy, sorted(gone.difference(categories.retired)))
    kept = rows.without_labels(gone)
    counts: RevisionCounts = {
        "new_rows": int((~known).sum()) + (max(0, len(first) - past.n_rows) if past.is_guess else 0),
        "corrected_rows": int(corrected.sum()),
        "dropped_rows": len(rows) - len(kept),
        "missing_rows": past.count_missing(rows, categories),
        "conflicts": conflicts,
    }
    said += [model.corrections.overruled, past.statements[is_among(past.keys, rows.keys)]]
    brought = ~is_among(kept.keys, past.keys) | is_among(kept.keys, past.added_keys)
    added = np.flatnonzero(brought)[np.sort(np.unique(kept.keys[brought], return_index=True)[1])]
    overruled = without(np.concatenate(said), kept.statements)
    corrections = Corrections(
        overruled,
        kept.batch.take(added) if len(added) else None,
        categories.merged,
        categories.retired,
        kept.keys[added],
    )
    return Revision(kept, corrections, counts)


def _keyed_exactly(model: Model, rows: Labelled) -> Labelled:
    """Return the rows under their exact keys, in which punctuation counts."""
    return replace(rows, keys=exact_keys(model.schema, rows.batch))


def _with_exact_keys(model: Model, ledger: Ledger, given: Labelled) -> Model:
    """Add exact keys to a ledger of format 2, which ignored punctuation, from the rows given back."""
    keys, exact, corrections = ledger.keys[: ledger.n_own], _keyed_exactly(model, given), model.corrections
    by_key = dict(zip(given.keys.tolist(), exact.keys.tolist(), strict=True))
    if corrections.added is not None:
        added = model.schema.read(corrections.added.raw)
        corrections = replace(corrections, added_keys=exact_keys(model.schema, added))
        by_key |= zip(batch_keys(model.schema, added).tolist(), corrections.added_keys.tolist(), strict=True)
    by_row = dict(zip(row_ids(given.statements).tolist(), exact.keys.tolist(), strict=True))
    rows = row_ids(statement_ids(keys, ledger.Y[: ledger.n_own], model.labels.ids))
    found = [
        by_row.get(row, by_key.get(key, key)) for row, key in zip(rows.tolist(), keys.tolist(), strict=True)
    ]
    overruled = np.union1d(
        corrections.overruled, exact.statements[is_among(given.statements, corrections.overruled)]
    )
    return replace(
        model,
        ledger=replace(ledger, exact_keys=np.array(found, np.int64)),
        corrections=replace(corrections, overruled=overruled),
    )


def _resolve_conflicts(rows: Labelled, past: _LearnedRows, later_wins: bool) -> tuple[Labelled, int]:
    """Give texts with conflicting labels their last one if `later_wins`, and otherwise keep all.

    Also return how many texts are left with labels that disagree, of which one is new to the model.
    """
    firsts = np.unique(rows.statements, return_index=True)[1]
    keys, counts = np.unique(rows.keys[firsts], return_counts=True)
    conflicts = is_among(keys[counts > 1], rows.keys[~is_among(rows.statements, past.statements)]).sum()
    if not later_wins:
        return rows, int(conflicts)
    disputed = is_among(rows.keys, keys[counts > 1])
    return rows.relabelled(disputed, _last_labels(rows.take(disputed))), 0


def _last_labels(rows: Labelled) -> dict[int, list[str]]:
    """Return the labels of the last row with each key."""
    return dict(zip(rows.keys.tolist(), rows.id_lists, strict=True))


class _LearnedRows:
    """The user's own rows that a model has learned from."""

    def __init__(self, model: Model, ledger: Ledger, n_rows: int) -> None:
        self._model, self.n_rows, self.is_guess = model, n_rows, ledger is not model.ledger
        assert ledger.exact_keys is not None
        self.keys, self._Y = ledger.exact_keys, ledger.Y[: ledger.n_own]
        self.statements = statement_ids(self.keys, self._Y, model.labels.ids)
        added = model.corrections.added
        self._added = None if added is None else model.schema.read(added.raw)
        self.added_keys = model.corrections.added_keys

    @classmethod
    def of(cls, model: Model, first: Labelled, categories: Categories) -> _LearnedRows:
        """Take them from the model's ledger.

        Format 1 has none, so `first` stands in, if it passes for them.
        """
        if isinstance(model.ledger, Ledger):
            return cls(model, model.ledger, model.ledger.n_own)
        assert isinstance(model.ledger, RowSample)
        Y, counts = indicator_of_ids(first.id_lists, model.labels.numbers), model.ledger.counts
        surviving, found = (
            _surviving_labels(model, categories),
            model.ledger.found_in(model.schema, first.batch),
        )
        share = float(found.mean()) if len(found) else 1.0
        bare = surviving & (counts > 0) & (np.bincount(Y.indices, minlength=len(counts)) == 0)
        if share < _ENOUGH * counts[surviving].sum() / max(counts.sum(), 1) or bare.any():
            raise _too_few_rows_error(share, list(compress(model.labels.ids, bare)))
        return cls(
            model,
            Ledger(first.keys, Y.indptr.astype(np.int64), Y.indices, len(counts), 0, first.keys),
            model.ledger.n_rows,
        )

    def with_earlier_updates(self, rows: Labelled, *, logs: bool) -> Labelled:
        """Return the rows with what earlier updates corrected, retired and added."""
        stale = is_among(rows.statements, self._model.corrections.overruled)
        if stale.any():
            current, labels = is_among(rows.keys, self.keys), dict(self._entries(rows.keys[stale]))
            rows = rows.relabelled(stale & current, labels).take(current | ~stale)
            if logs:
                log.info(
                    f"{stale.sum():,} rows have labels that earlier updates changed. Those changes stand. "
                    "To change them back, give them as DATA and the rest with --earlier."
                )
        if self._added is None or not (entries := self._entries(without(self.added_keys, rows.keys))):
            return rows
        places = {key: at for at, key in enumerate(self.added_keys.tolist())}
        chosen = np.array([places[key] for key, _ in entries])
        id_lists = [labels for _, labels in entries]
        return Labelled(
            self._added.take(chosen), id_lists, self.added_keys[chosen], np.zeros_like(chosen)
        ).followed_by(rows)

    def count_missing(self, rows: Labelled, categories: Categories) -> int:
        """Count the learned rows that `rows` lacks, and refuse so many that the model would forget."""
        labels, surviving = self._model.labels, _surviving_labels(self._model, categories)
        needed = (self._Y @ surviving) | (np.diff(self._Y.indptr) == 0)
        missing = needed & ~is_among(self.keys, rows.keys)
        if lost := is_among(self.added_keys, self.keys[missing]).sum():
            raise InputError(
                f"Earlier updates brought {counted(lost, 'row')} that the model would now forget, since it "
                "keeps no texts. Give them too with --earlier (in Python, earlier=), repeated for each "
                "update's file. A model that was trained with --keep-texts remembers them itself."
            )
        bare = set(compress(labels.ids, surviving & (missing @ self._Y))).difference(rows.ids)
        share = 1 - missing.sum() / max(needed.sum(), 1)
        if share < _ENOUGH or bare:
            raise _too_few_rows_error(share, sorted(bare))
        return int(missing.sum())

    def _entries(self, keys: np.ndarray) -> list[tuple[int, list[str]]]:
        """Return the key and the labels of each learned row that has one of these keys."""
        rows = np.flatnonzero(is_among(self.keys, keys))
        id_lists = id_lists_of(self._Y[rows], self._model.labels.ids)
        return list(zip(self.keys[rows].tolist(), id_lists, strict=True))


def _surviving_labels(model: Model, categories: Categories) -> np.ndarray:
    """Return a mask of the model's labels that are neither retired nor merged away."""
    return np.array([not categories.is_gone(x) and x not in categories.merges for x in model.labels.ids])


def _too_few_rows_error(share: float, bare: list[str]) -> InputError:
    """Make the error for an update with only a `share` of the earlier rows, and none for `bare` labels."""
    return InputError(
        f"The update needs the rows that the model has learned from, but {np.floor(100 * share):.0f}% "
        f"of them are here{f', and none for {listing(bare)}' if bare else ''}. It would forget the others. "
        "Give them with --earlier (in Python, earlier=)."
    )
