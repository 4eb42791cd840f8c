"""The rooted subtree with the largest sum of gains: one pass up the tree, and one down.

Parents come before their children, and a root's parent is the number of nodes.
"""

import numpy as np

from taxolearn._core.jit import inlined, kernel


@inlined
def pass_up(gains: np.ndarray, parents: np.ndarray) -> None:
    """Add to each node's gain the most that can be gained below it."""
    for node in range(len(parents) - 1, -1, -1):
        if parents[node] < len(parents) and gains[node] > 0:
            gains[parents[node]] += gains[node]


@kernel
def best_below(gains: np.ndarray, parents: np.ndarray) -> np.ndarray:
    for row in range(len(gains)):
        pass_up(gains[row], parents)
    return gains
