"""The classifiers on a label's path, taken apart."""

import numpy as np

from taxolearn._arrays.rows import Rows
from taxolearn._methods.scorer import Step
from taxolearn._methods.tree.blocks import Blocks, block_starts
from taxolearn._methods.tree.label_tree import LabelTree


def trace(
    tree: LabelTree, blocks: Blocks, center: np.ndarray, n_labels: int, x: Rows, label: int
) -> list[Step]:
    """Return each classifier on the path to a label, with what each entry of the row adds to it.

    The tree's blocks must come first in `blocks`. Of several paths, the surest is taken.
    """
    starts, paths = block_starts(tree), tree.paths(n_labels).tocsc()

    def step(node: int) -> Step:
        index = int(np.searchsorted(starts, node, "right")) - 1
        block, sibling = blocks.block(index), node - starts[index]
        weights = block.matrix(x.width)[[sibling]]
        bias = float(block.biases[sibling]) - (float((weights @ center)[0]) if len(center) else 0)
        contributions = weights[:, x.columns.astype(np.int64)].toarray()[0].astype(np.float64) * x.values
        return Step(paths[:, [node]].indices, bias + float(contributions.sum()), bias, contributions)

    def path_to(node: int) -> list[Step]:
        return [*path_to(tree.parents[node]), step(node)] if node else []

    candidates = map(path_to, np.flatnonzero(tree.labels == label).tolist())
    return max(candidates, key=lambda steps: min(step.margin for step in steps))
