"""A shallow, wide label tree, by clustering the labels' centroids from the top down."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from taxolearn._arrays import simd
from taxolearn._arrays.compact import compact
from taxolearn._arrays.rows import Rows
from taxolearn._arrays.shuffle import derive_seed, shuffle
from taxolearn._arrays.simd import LANES
from taxolearn._methods.tree.label_tree import LabelTree, Nested
from taxolearn._runtime.jit import kernel
from taxolearn._runtime.workers import run_jobs, stop_flag

LEAF_SIZE = 64
_MAX_FANOUT = 32
_WIDER_ROOT = 1.25  # than the other levels, since it learns from the most rows
_SLACK = 1.5  # a cluster may be this many times the mean size
_MAX_PASSES = 10
_SETTLED = 0.02  # stop when a pass moves less than this share of the labels

# From some labels, a number of clusters and a seed, to the labels of each cluster.
Split = Callable[[np.ndarray, int, int], list[np.ndarray]]


def kmeans_tree(centroids: Rows, seed: int, threads: int, leaf_size: int = LEAF_SIZE) -> LabelTree:
    """Build a label tree by splitting the centroids until clusters hold about `leaf_size` labels."""
    n_labels = centroids.n_rows
    return top_down_tree(n_labels, _fanouts(n_labels, leaf_size), partial(split, centroids), seed, threads)


def top_down_tree(n_labels: int, fanouts: Sequence[int], divide: Split, seed: int, threads: int) -> LabelTree:
    """Build a label tree by dividing the labels level by level, with a fanout for each level.

    The last clusters' labels become their leaves.
    """
    root: list[Nested] = []
    level = [(root, np.arange(n_labels))]
    for depth, fanout in enumerate(fanouts):
        jobs = [(labels, fanout, derive_seed(seed, depth, int(labels[0]))) for _, labels in level]
        splits = run_jobs(lambda job: divide(*job), jobs, threads, title="Grouping labels")
        parents, level = level, []
        for (node, _), clusters in zip(parents, splits, strict=True):
            children: list[list[Nested]] = [[] for _ in clusters]
            node.extend(children)
            level.extend(zip(children, clusters, strict=True))
    for node, labels in level:
        node.extend(labels.tolist())
    return LabelTree.from_nested(root)


def fanouts_within(n_labels: int, descent: float) -> list[int]:
    """Return the fanouts of the shallowest tree whose descent meets at most `descent` classifiers.

    If there is none, return those of the cheapest.
    """
    costs = {depth: depth * n_labels ** (1 / depth) for depth in range(1, 30)}
    if descent >= sum(usual := _fanouts(n_labels, LEAF_SIZE)) + n_labels / math.prod(usual):
        return usual
    depth = min(costs, key=lambda depth: max(costs[depth], descent))
    fanouts: list[int] = []
    for levels_left in range(depth, 1, -1):
        even = (n_labels / math.prod(fanouts)) ** (1 / levels_left)
        fanouts.append(max(2, round(even if fanouts or costs[depth] > descent else _WIDER_ROOT * even)))
    return fanouts


def _fanouts(n_labels: int, leaf_size: int) -> list[int]:
    """Return the fanouts of the shallowest tree that reaches the leaf size.

    They are whole groups of lanes, since part of a group costs as much.
    """
    n_leaves = n_labels / leaf_size
    if n_leaves <= 2:
        return []
    fanouts = []
    for levels_left in range(math.ceil(math.log(n_leaves, _MAX_FANOUT) - 0.05), 0, -1):
        even = n_leaves ** (1 / levels_left)
        if levels_left == 1 and even < 12:
            fanouts.append(math.ceil(even))
        else:
            fanouts.append(max(1, round(even / LANES)) * LANES)
        n_leaves /= fanouts[-1]
    return fanouts


def split(centroids: Rows, labels: np.ndarray, n_clusters: int, seed: int) -> list[np.ndarray]:
    """Cluster some rows of `centroids`, which have length 1, into groups of bounded size."""
    n_clusters = min(n_clusters, len(labels))
    points = compact(centroids, labels).shared
    capacity = math.ceil(_SLACK * len(labels) / n_clusters)
    sums = simd.aligned_zeros(points.width * simd.group_count(n_clusters))
    clusters = _cluster(points, n_clusters, capacity, sums, _MAX_PASSES, _SETTLED, seed, stop_flag())
    return [labels[clusters == cluster] for cluster in np.unique(clusters)]


@kernel
def _cluster(
    points: Rows,
    n_clusters: int,
    capacity: int,
    sums: np.ndarray,
    max_passes: int,
    settled: float,
    seed: int,
    stop: np.ndarray,
) -> np.ndarray:
    """Return each point's cluster, by spherical k-means with at most `capacity` points in each.

    Hartigan's method maximises the sum over clusters of |S|, where S is the members' sum.

    Each unit vector x in turn leaves its cluster and joins the one where |S + x| - |S| is largest.
    Leaving first matters: a sparse vector is mostly similar to itself, so Lloyd's method barely moves.
    """
    n_points = len(points.starts) - 1
    width = (n_clusters + LANES - 1) // LANES * LANES
    clusters = np.full(n_points, -1, np.int64)
    sizes = np.zeros(width, np.int64)
    squares, dots = np.zeros(width, np.float32), np.zeros(width, np.float32)
    order = np.arange(n_points)
    for sweep in range(max_passes):
        shuffle(order, n_points, seed + sweep)
        moved = 0
        for point in order:
            entries = range(np.uint64(points.starts[point]), np.uint64(points.starts[point + 1]))
            for group in range(0, width, LANES):
                total = simd.splat(0.0)
                for entry in entries:
                    lanes = simd.load(sums, points.columns[entry] * width + group)
                    total = total + simd.splat(points.values[entry]) * lanes
                simd.store(dots, group, total)
            old = clusters[point]
            if old >= 0:
                for entry in entries:
                    dots[old] -= points.values[entry] ** 2
                squares[old] = max(squares[old] - 2 * dots[old] - 1, 0)
                sizes[old] -= 1
            new, best = 0, -np.inf
            for cluster in range(n_clusters):
                gain = np.sqrt(max(squares[cluster] + 2 * dots[cluster] + 1, 0)) - np.sqrt(squares[cluster])
                if gain > best and sizes[cluster] < capacity:
                    new, best = cluster, gain
            squares[new] = max(squares[new] + 2 * dots[new] + 1, 0)
            sizes[new] += 1
            if new != old:
                moved += 1
                clusters[point] = new
                for entry in entries:
                    sums[points.columns[entry] * width + new] += points.values[entry]
                    if old >= 0:
                        sums[points.columns[entry] * width + old] -= points.values[entry]
        if moved <= settled * n_points or stop[0]:
            break
    return clusters
