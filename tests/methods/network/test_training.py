"""The networks' arithmetic, against finite differences and worked examples."""

import numpy as np
import pytest
from scipy.special import log_softmax

from taxolearn import Taxonomy
from taxolearn._arrays.rows import as_rows
from taxolearn._methods.learner import Task
from taxolearn._methods.network.learner import Dropout, gradients
from taxolearn._methods.network.scorer import Network, Outputs
from taxolearn._methods.tree.blocks import Scaling
from taxolearn._taxonomy.label_reading import read_labels

DAG = Taxonomy.from_edges([("top", "a"), ("top", "b"), ("a", "x"), ("b", "x"), ("a", "y"), ("b", "z")])
SETS = [["x"], ["y"], ["z"], ["y", "z"], ["a"], []]


@pytest.mark.parametrize("y", [SETS, list("xyzxyx")])
def test_gradients_match_finite_differences_under_one_dropout_mask(y):
    rng = np.random.default_rng(0)
    outputs, targets = Outputs.of(*read_labels(y, DAG))
    X, row_weights = rng.normal(size=(6, 4)), rng.random(6, np.float32)
    shapes = (4, 9), (9, 8), (8, outputs.width)
    arrays = [rng.normal(size=shape) / 2 for shape in (*shapes, *(shape[1] for shape in shapes))]

    def loss(arrays):
        masks, table = np.random.default_rng(1), X
        for layer, share in enumerate((0.2, 0.3, 0.3)):
            kept = masks.random(table.shape, np.float32) >= share
            table = (np.maximum(table, 0) if layer else table) * kept / (1 - share)
            table = table @ arrays[layer] + arrays[3 + layer]
        true = targets.toarray()
        cells = (
            -log_softmax(table, axis=1) * true if outputs.exclusive else np.logaddexp(0, table) - true * table
        )
        return row_weights @ cells.sum(axis=1)

    network = Network(*(tuple(map(np.float32, part)) for part in (arrays[:3], arrays[3:])))
    batch, as_they_are = Task(as_rows(X), targets, row_weights), Scaling(np.empty(0, np.float32), 2.0)
    found = gradients(network, batch, outputs, as_they_are, Dropout(0.2, 0.3), np.random.default_rng(1))
    for at, gradient in enumerate(found):
        step = 1e-6 * rng.normal(size=gradient.shape)
        moved = [*arrays[:at], arrays[at] + step, *arrays[at + 1 :]]
        assert (gradient * step).sum() == pytest.approx(loss(moved) - loss(arrays), rel=1e-3)


def test_a_node_is_trained_on_the_rows_under_it_and_raised_to_what_lies_under_it():
    labels, Y = read_labels(SETS, DAG)
    outputs, targets = Outputs.of(labels, Y)
    by_node = dict(zip(outputs.node_ids, outputs.of_nodes, strict=True))
    assert targets.toarray()[:, by_node["a"]].tolist() == [1, 1, 0, 1, 1, 0]
    assert (targets[:, outputs.of_labels] != Y).nnz == 0

    table = np.zeros((1, outputs.width), np.float32)
    table[0, outputs.of_labels] = [0.25, 0.125, 0.0625, 0.5]  # a, x, y, z
    raised = {node: outputs.coherent(table)[0, output] for node, output in by_node.items()}
    assert raised == {"top": 0.5, "a": 0.25, "b": 0.5, "x": 0.125, "y": 0.0625, "z": 0.5}
