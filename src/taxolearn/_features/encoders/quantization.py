"""Running a fine-tuned encoder's matrix products in whole numbers of 8 bits.

ONNX Runtime's own quantization scales a whole batch by one factor, so a text's vector would depend on the
texts beside it. Here each token has its own.
"""

from collections.abc import Sequence

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes.common import RemoveUnusedNodesPass

from taxolearn._features.encoders.model import StoredEncoder

_WEIGHT_STEPS = 63  # seven bits: with eight, processors without VNNI saturate their 16-bit sums
_TOKEN_STEPS, _TOKEN_ZERO = 127, 128
_SAMPLE = 100  # texts
_LEAST_COSINE = 0.99  # between a text's two vectors, on average


def quantized(encoder: StoredEncoder, texts: Sequence[str]) -> StoredEncoder:
    """Return the encoder in 8 bits, or as it is if that would change its vectors for these texts too much."""
    model = ir.from_proto(onnx.load_from_string(encoder.graph.tobytes()))
    rewriter = _Rewriter(model.graph)
    for node in list(model.graph):
        if node.op_type == "MatMul" and (weights := _stored_matrix(node.inputs[1])) is not None:
            rewriter.replace(node, weights)
    RemoveUnusedNodesPass()(model)
    graph = np.frombuffer(ir.to_proto(model).SerializeToString(), np.uint8)
    small = StoredEncoder(graph, encoder.tokenizer, encoder.prompt)
    sample = texts[:: len(texts) // _SAMPLE + 1]
    exact, rounded = encoder.model.vectors(sample), small.model.vectors(sample)
    return small if (exact * rounded).sum() >= _LEAST_COSINE * (exact * exact).sum() else encoder


def _stored_matrix(value: ir.Value) -> np.ndarray | None:
    """Return the matrix that a value is widened from, if it is one that `compact_graph` stored in 16 bits."""
    producer = value.producer()
    if producer is None or producer.op_type != "Cast" or (stored := producer.inputs[0].const_value) is None:
        return None
    return stored.numpy().astype(np.float32) if len(stored.shape) == 2 else None


class _Rewriter:
    """Replaces a graph's products of tokens and a fixed matrix by products in 8 bits."""

    def __init__(self, graph: ir.Graph) -> None:
        self._graph, self._n_values = graph, 0
        self._rounded: dict[ir.Value, tuple[ir.Value, ir.Value]] = {}  # attention multiplies one value thrice

    def replace(self, product: ir.Node, weights: np.ndarray) -> None:
        """Compute x @ W as (round(x / s) @ round(W / t)) * t * s, with an s a token and a t a column."""

        def add(operator: str, *inputs: ir.Value | np.ndarray, **attributes: int) -> ir.Value:
            """Insert a node before the product, and return its output."""
            values = [self._constant(each) if isinstance(each, np.ndarray) else each for each in inputs]
            node = ir.node(operator, values, attributes, outputs=[ir.val(self._new_name())])
            self._graph.insert_before(product, node)
            return node.outputs[0]

        tokens, zero = product.inputs[0], np.array(_TOKEN_ZERO, np.uint8)
        if tokens not in self._rounded:
            largest = add("ReduceMax", add("Abs", tokens), np.array([-1]))
            largest = add("Add", largest, np.array(1e-12, np.float32))
            step = np.array(1 / _TOKEN_STEPS, np.float32)
            self._rounded[tokens] = add("QuantizeLinear", add("Div", tokens, largest), step, zero), largest
        rounded, largest = self._rounded[tokens]
        steps = np.abs(weights).max(axis=0, initial=1e-12) / _WEIGHT_STEPS
        sums = add("MatMulInteger", rounded, np.rint(weights / steps).astype(np.int8), zero)
        scaled = add("Mul", add("Cast", sums, to=ir.DataType.FLOAT), steps / np.float32(_TOKEN_STEPS))
        ir.convenience.replace_all_uses_with(
            product.outputs[0], add("Mul", scaled, largest), replace_graph_outputs=True
        )
        self._graph.remove(product, safe=True)

    def _constant(self, array: np.ndarray) -> ir.Value:
        """Add an array to the graph's stored tensors."""
        tensor = ir.tensor(array)
        value = ir.val(self._new_name(), tensor.dtype, tensor.shape, const_value=tensor)
        self._graph.register_initializer(value)
        return value

    def _new_name(self) -> str:
        self._n_values += 1
        return f"quantized_{self._n_values}"
