"""Dropping a block's small weights, and packing the others by feature."""

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.compact import Compact
from taxolearn._arrays.simd import LANES
from taxolearn._methods.tree.training.solver import Problem, soft_threshold
from taxolearn._runtime.jit import inlined, kernel


def pruning_thresholds(
    rows: Compact, threshold: float, prune_power: float, multiple: float = 1
) -> np.ndarray:
    """Return the size up to which each feature's weights are dropped: the shared ones', then the private.

    It is threshold / (n / 2)^prune_power for a feature in n rows, where each row stands for `multiple`.
    A small weight on a common feature changes more answers than a larger one on a rare feature.
    """
    thresholds = np.full(rows.shared.width + len(rows.private.values), threshold, np.float32)
    if prune_power:
        counts = np.ones_like(thresholds)
        _count(rows.shared.columns, counts[: rows.shared.width])
        thresholds /= (counts * multiple / 2) ** prune_power
    thresholds[: rows.n_dense] = 0  # on dense columns, small weights add up
    return thresholds


@kernel
def _count(columns: np.ndarray, counts: np.ndarray) -> None:
    """Count each column's entries. NumPy's `bincount` would copy the columns to twice their size."""
    counts[:] = 0
    for column in columns:
        counts[column] += 1


@inlined
def prune(
    problem: Problem,
    weights: np.ndarray,
    signed_alphas: np.ndarray,
    thresholds: np.ndarray,
    masks: np.ndarray,
    kept: np.ndarray,
) -> int:
    """Keep those of one group's solved weights that pass their feature's threshold, and return their number.

    `masks` gets each feature's kept lanes, and `kept` those lanes' weights as bfloat16, feature by feature.
    """
    n_shared, private = problem.X.width, problem.private
    n_kept = row = 0
    for feature in range(len(masks)):
        if feature < n_shared:
            lanes = simd.load(weights, feature * LANES)
        else:
            while private.starts[row + 1] <= feature - n_shared:
                row += 1
            lanes = simd.load(signed_alphas, row * LANES) * simd.splat(private.values[feature - n_shared])
        if problem.l1 and feature >= problem.n_dense:
            lanes = soft_threshold(lanes, problem.l1)
        mask = simd.greater(simd.absolute(lanes), simd.splat(thresholds[feature]))
        masks[feature] = mask
        while mask:
            kept[np.uint64(n_kept)] = simd.to_bfloat(simd.lane(lanes, simd.first_lane(mask)))
            n_kept += 1
            mask &= mask - 1
    return n_kept


@kernel
def pack(
    masks: np.ndarray, kept: np.ndarray, sources: np.ndarray, features: np.ndarray, n_dense: int, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Merge the pruned groups of `size` siblings into a `Block`'s features, lengths, siblings and weights.

    `masks` has a row for each group, and `sources` says where its weights start in `kept`. It uses up
    `sources` and `features`.
    """
    live, lengths = np.empty(len(features), np.int32), np.empty(len(features), np.uint8)
    n_live = n_entries = 0
    for at in range(len(features)):
        length = 0
        for group in range(len(masks)):
            length += simd.lane_count(masks[group, at])
        # A nearly full run is padded with zeros, which lets the search add it sixteen weights at a time.
        lengths[n_live] = size if length > 0.6 * size or at < n_dense else length
        live[n_live], features[n_live] = at, features[at]  # live features move to the front
        n_entries += lengths[n_live]
        n_live += lengths[n_live] > 0  # without a branch, which would often be mispredicted
    siblings, weights = np.empty(n_entries, np.uint8), np.zeros(n_entries, np.uint16)
    _interleave(masks, kept, sources, live[:n_live], lengths, size, siblings, weights)
    return features[:n_live].copy(), lengths[:n_live].copy(), siblings, weights


@inlined
def _interleave(
    masks: np.ndarray,
    kept: np.ndarray,
    sources: np.ndarray,
    live: np.ndarray,
    lengths: np.ndarray,
    size: int,
    siblings: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Fill in the siblings and weights of each live feature's run, from each group in turn."""
    start = 0
    for run, feature in enumerate(live):
        full, entry = lengths[run] == size, start
        for sibling in range(size if full else 0):
            siblings[start + sibling] = sibling
        for group in range(len(masks)):
            mask = np.int64(masks[group, feature])
            while mask:
                sibling = group * LANES + simd.first_lane(mask)
                at = start + sibling if full else entry
                siblings[at], weights[at] = sibling, kept[sources[group]]
                sources[group] += 1
                entry += 1
                mask &= mask - 1
        start += lengths[run]
