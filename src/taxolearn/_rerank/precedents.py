"""The training rows that a model keeps to compare new rows with: which they are, and how they are packed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from taxolearn._arrays.checks import require, require_array, require_offsets
from taxolearn._arrays.rows import Rows, offsets
from taxolearn._arrays.sets import distinct, is_among
from taxolearn._data.corpus import Corpus
from taxolearn._data.ledger import Ledger
from taxolearn._data.schema import TEXT
from taxolearn._features.ngrams import FRAGMENT, KIND_MASK, NEAR, PAIR, STEM
from taxolearn._features.text import TextColumn
from taxolearn._features.union import Features
from taxolearn._rerank.neighbours import ANCESTORS, EXAMPLE, LEVELS, NAME, UNUSED, Postings
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import run_jobs, slices

_MOST_FOR_A_LABEL = 300
MOST_KEPT_ROWS = 250_000  # unless that leaves a label fewer than the next
_LEAST_FOR_A_LABEL = 3
_ENTRIES, _ENTRIES_OF_MANY, _MANY_ROWS = 32, 20, 50_000  # the heaviest of a row, in each view
_LONGEST_TEXT = 200  # characters
_VIEW_OF_KIND = np.full(KIND_MASK + 1, UNUSED, np.uint8)
_VIEW_OF_KIND[[STEM, PAIR, NEAR, FRAGMENT]] = 0, 1, 1, 2  # whole words add nothing to their stems
_N_VIEWS = 3

Encode = Callable[[np.ndarray], Rows]


@dataclass(frozen=True, eq=False)
class Precedents:
    """The training rows that a model keeps, for comparing new rows with.

    The fields are those of `Postings`, and the rows' texts, which may all be empty.
    """

    row_starts: np.ndarray
    roles: np.ndarray
    views: np.ndarray
    posting_starts: np.ndarray
    postings: np.ndarray
    vectors: np.ndarray
    vector_scales: np.ndarray
    sum_lengths: np.ndarray
    text_starts: np.ndarray
    texts: np.ndarray  # UTF-8

    def __post_init__(self) -> None:
        require_array(self.roles, "roles", np.uint8, None)
        require_array(self.sum_lengths, "lengths of sums", np.float32, None, None)
        require_offsets(self.row_starts, "the labels' rows", len(self.roles), len(self.sum_lengths))
        require_array(self.views, "views", np.uint8, None)
        require(((self.views < self.n_views) | (self.views == UNUSED)).all(), "known views")
        require(self.n_views >= _N_VIEWS, "every view")
        require_array(self.postings, "postings", np.uint32, None)
        require_offsets(
            self.posting_starts, "postings' starts", len(self.postings), len(self.views), np.int32
        )
        require(_rise_within(self.posting_starts, self.postings), "rising postings")
        require(self.postings.max(initial=0) >> 8 < max(len(self.roles), 1), "postings of stored rows")
        require_array(self.vectors, "vectors", np.int8, len(self.roles), None)
        require_array(self.vector_scales, "scales", np.float32, len(self.roles) if self.vectors.size else 0)
        require_array(self.texts, "texts", np.uint8, None)
        require_offsets(self.text_starts, "texts' starts", len(self.texts), len(self.roles))

    @property
    def n_views(self) -> int:
        return self.sum_lengths.shape[1]

    @cached_property
    def store(self) -> Postings:
        """These rows in the form that kernels take."""
        return Postings(*(getattr(self, name) for name in Postings._fields))

    def text(self, row: int) -> str:
        """Return a stored row's text, which is empty unless texts were kept."""
        return (
            self.texts[self.text_starts[row] : self.text_starts[row + 1]].tobytes().decode(errors="replace")
        )

    def label(self, row: int) -> int:
        """Return the number of a stored row's label."""
        return int(np.searchsorted(self.row_starts, row, "right")) - 1


@kernel
def _rise_within(starts: np.ndarray, values: np.ndarray) -> bool:
    """Tell whether the values never fall within a run."""
    falls = 0
    for run in range(len(starts) - 1):
        for at in range(np.uint64(starts[run] + 1), np.uint64(max(starts[run + 1], 1))):
            falls += values[at] < values[at - np.uint64(1)]
    return falls == 0


class Sketches(NamedTuple):
    """Rows cut down to what is compared: their heaviest entries, and their vectors."""

    X: Rows  # the heaviest entries, at length 1 in each view
    vectors: np.ndarray

    @classmethod
    def stack(cls, parts: list[Sketches]) -> Sketches:
        return cls(Rows.stack([part.X for part in parts]), np.concatenate([part.vectors for part in parts]))

    def take(self, rows: np.ndarray) -> Sketches:
        return Sketches(self.X.take(rows), self.vectors[rows])


class StoredSketches(NamedTuple):
    """The sketches that a model has already, by row key, so that an update need not make them again."""

    keys: np.ndarray
    sketches: Sketches

    @classmethod
    def of(
        cls, kept: Precedents, ledger: Ledger, moved_features: np.ndarray, width: int
    ) -> StoredSketches | None:
        """Unpack a model's stored rows, in the features' new numbers.

        None if they do not match the ledger.
        """
        keys, stored = ledger.keys[_choose_rows(ledger)[0]], np.flatnonzero(kept.roles != ANCESTORS)
        if len(keys) != len(stored):
            return None
        weights = (kept.postings & LEVELS).astype(np.float32) / LEVELS
        parts = weights, (kept.postings >> 8).view(np.int32), kept.posting_starts
        X = Rows.of(sparse.csc_array(parts, (len(kept.roles), len(kept.views))).tocsr())
        vectors = kept.vectors * (kept.vector_scales[:, None] if kept.vectors.size else np.float32(0))
        keys, firsts = np.unique(keys, return_index=True)
        moved = Sketches(X._replace(columns=moved_features[X.columns], width=width), vectors)
        return cls(keys, moved.take(stored[firsts]))


def collect_precedents(
    features: Features,
    corpus: Corpus,
    encode: Encode,
    threads: int,
    *,
    keep_texts: bool,
    known: StoredSketches | None = None,
) -> Precedents:
    """Choose the rows of a corpus to keep, and pack them. `encode` gives some rows' features."""
    rows, labels = _choose_rows(corpus)
    views, most = _views(features), _ENTRIES if len(rows) < _MANY_ROWS else _ENTRIES_OF_MANY
    is_new = ~is_among(corpus.keys[rows], known.keys) if known else np.ones(len(rows), bool)
    new, above = distinct(rows[is_new]), corpus.as_rows(_ancestors_names(corpus))

    def sketched(part: slice | None) -> Sketches:
        X = encode(new[part]) if part else features.as_spelled.rows(above, 1)
        return Sketches(_heaviest(X, views, most), _vectors(features, X))

    parts = run_jobs(sketched, [*slices(len(new), 8192), None], threads, title="Keeping examples")
    places = np.searchsorted(new, rows)
    if known:
        parts.append(known.sketches)
        places[~is_new] = len(new) + len(above) + np.searchsorted(known.keys, corpus.keys[rows[~is_new]])
    # After each label's rows come the names of its ancestors.
    extra, none = np.arange(len(above)), np.full(len(above), len(corpus))
    order = np.argsort(np.append(labels, extra), kind="stable")
    rows = np.append(rows, none)[order]
    labels = np.append(labels, extra)[order]
    places = np.append(places, len(new) + extra)[order]
    roles = np.select([rows < corpus.n_own, rows < len(corpus)], [EXAMPLE, NAME], ANCESTORS).astype(np.uint8)
    texts = np.full(len(rows), b"", object)
    if keep_texts:
        texts[roles == EXAMPLE] = np.array(_texts(corpus, rows[roles == EXAMPLE]), object)
    return _pack(Sketches.stack(parts).take(places), labels, len(corpus.labels), roles, views, texts.tolist())


def _pack(
    kept: Sketches,
    labels: np.ndarray,
    n_labels: int,
    roles: np.ndarray,
    views: np.ndarray,
    texts: list[bytes],
) -> Precedents:
    """Index sketches, which are sorted by label, by their features, and round their weights to bytes."""
    X, vectors, shape = kept.X.matrix, kept.vectors, (n_labels, len(roles))
    members = sparse.csr_array((roles != ANCESTORS, (labels, np.arange(len(roles)))), shape, np.float32)
    sums = members @ X
    sums.data **= 2
    squares = sums @ (views[:, None] == np.arange(_N_VIEWS)).astype(np.float32)
    if vectors.size:
        squares = np.column_stack([squares, np.square(members @ vectors).sum(axis=1)])
    scales, by_feature = np.abs(vectors).max(axis=1, initial=1e-9) / 127, X.tocsc()
    return Precedents(
        offsets(np.bincount(labels, minlength=n_labels)),
        roles,
        views,
        by_feature.indptr.astype(np.int32),
        by_feature.indices.astype(np.uint32) << 8 | np.rint(by_feature.data * LEVELS).astype(np.uint32),
        np.rint(vectors / scales[:, None]).astype(np.int8),
        scales if vectors.size else scales[:0],
        np.sqrt(squares + 1e-6, dtype=np.float32),
        offsets(list(map(len, texts))),
        np.frombuffer(b"".join(texts), np.uint8).copy(),
    )


def _choose_rows(corpus: Corpus | Ledger) -> tuple[np.ndarray, np.ndarray]:
    """Choose the rows to keep, and return them and their labels.

    A label keeps each text once. Where there are too many, the latest stay.
    """
    rows, labels = (numbers[::-1] for numbers in corpus.Y.nonzero())
    order = np.lexsort((corpus.keys[rows], rows >= corpus.n_own, labels))
    rows, labels = rows[order], labels[order]
    is_first = (np.diff(labels, prepend=-1) != 0) | (np.diff(corpus.keys[rows], prepend=0) != 0)
    order = np.lexsort((-rows[is_first], labels[is_first]))
    rows, labels = rows[is_first][order], labels[is_first][order]
    ranks = np.arange(len(rows)) - np.searchsorted(labels, labels)
    affordable = np.searchsorted(
        np.cumsum(np.bincount(ranks, minlength=_MOST_FOR_A_LABEL)), MOST_KEPT_ROWS, "right"
    )
    kept = ranks < np.clip(affordable, _LEAST_FOR_A_LABEL, _MOST_FOR_A_LABEL)
    return rows[kept], labels[kept]


def _ancestors_names(corpus: Corpus) -> list[str]:
    """Return the names of the two nodes above each label, as one text; or nothing if there are none."""
    hierarchy = corpus.labels.hierarchy
    names = [" ".join(map(hierarchy.name, hierarchy.path(label)[-3:-1])) for label in corpus.labels.ids]
    return names if corpus.n_names and any(map(str.strip, names)) else []


def _views(features: Features) -> np.ndarray:
    """Return the view in which each feature is compared: stems, pairs, fragments or `UNUSED`."""
    views = []
    for block in features.blocks:
        if isinstance(block, TextColumn):
            views.append(_VIEW_OF_KIND[block.keys & KIND_MASK])
        else:
            views.append(np.full(block.width, UNUSED, np.uint8))
    return np.concatenate(views)


def _vectors(features: Features, X: Rows) -> np.ndarray:
    """Return the encoder's vector at the start of each row, at length 1."""
    vectors = X.values[X.starts[:-1, None] + np.arange(features.dense_width)]
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _texts(corpus: Corpus, rows: np.ndarray) -> list[bytes]:
    """Return these rows' texts, with their columns joined and cut short, in UTF-8."""
    columns = map(corpus.batch.take(rows).texts, corpus.schema.named(TEXT))
    texts = (" | ".join(filter(None, cells)) for cells in zip(*columns, strict=True))
    return [(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…").encode() for text in texts]


def _heaviest(X: Rows, views: np.ndarray, most: int) -> Rows:
    """Return each row's `most` largest entries in each view, with each view at length 1."""
    out = Rows(np.zeros_like(X.starts), np.empty_like(X.columns), np.empty_like(X.values), X.width)
    _keep_heaviest(X, views, most, out)
    return out._replace(columns=out.columns[: out.starts[-1]], values=out.values[: out.starts[-1]])


@kernel
def _keep_heaviest(X: Rows, views: np.ndarray, most: int, out: Rows) -> None:
    """Write each row's `most` largest entries in each view to `out`, with each view at length 1."""
    end = 0
    for row in range(len(X.starts) - 1):
        for view in range(_N_VIEWS):
            start = end
            for entry in range(X.starts[row], X.starts[row + 1]):
                if views[X.columns[entry]] != view:
                    continue
                at = end
                while at > start and out.values[at - 1] < X.values[entry]:
                    out.columns[at], out.values[at] = out.columns[at - 1], out.values[at - 1]
                    at -= 1
                out.columns[at], out.values[at] = X.columns[entry], X.values[entry]
                if end - start < most:
                    end += 1
            square = 1e-12
            for at in range(start, end):
                square += out.values[at] ** 2
            for at in range(start, end):
                out.values[at] /= np.sqrt(square)
        out.starts[row + 1] = end
