"""The training rows that a model keeps, to compare new rows with."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from taxolearn._arrays.checks import require, require_array, require_offsets
from taxolearn._rerank.neighbours import UNUSED, Store
from taxolearn._runtime.jit import kernel


@dataclass(frozen=True, eq=False)
class Precedents:
    """The fields are those of `Store`, and the rows' texts, which may all be empty."""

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
        require(((self.views < self.n_views) | (self.views == UNUSED)).all() and self.n_views, "known views")
        require_array(self.postings, "postings", np.uint32, None)
        require_offsets(
            self.posting_starts, "postings' starts", len(self.postings), len(self.views), np.int32
        )
        require(_rise_within(self.posting_starts, self.postings), "rising postings")
        require(self.postings.max(initial=0) >> 8 < max(len(self.roles), 1), "postings of stored rows")
        require_array(self.vectors, "vectors", np.int8, len(self.roles), None)
        require_array(self.vector_scales, "scales", np.float32, len(self.roles) * bool(self.vectors.size))
        require_array(self.texts, "texts", np.uint8, None)
        require_offsets(self.text_starts, "texts' starts", len(self.texts), len(self.roles))

    @property
    def n_views(self) -> int:
        return self.sum_lengths.shape[1]

    @cached_property
    def store(self) -> Store:
        return Store(*(getattr(self, name) for name in Store._fields))

    def text(self, row: int) -> str:
        return (
            self.texts[self.text_starts[row] : self.text_starts[row + 1]].tobytes().decode(errors="replace")
        )

    def label(self, row: int) -> int:
        return int(np.searchsorted(self.row_starts, row, "right")) - 1


@kernel
def _rise_within(starts: np.ndarray, values: np.ndarray) -> bool:
    falls = 0
    for run in range(len(starts) - 1):
        for at in range(np.uint64(starts[run] + 1), np.uint64(max(starts[run + 1], 1))):
            falls += values[at] < values[at - np.uint64(1)]
    return falls == 0
