"""An encoder in 8 bits, against the same arithmetic in NumPy."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from toy_encoders import WORDS, lookup_graph, word_tokenizer

from taxolearn._features.encoders.model import StoredEncoder, Tokenizer, adjusted
from taxolearn._features.encoders.quantization import quantized

RNG = np.random.default_rng(0)
TABLE = (RNG.normal(size=(len(WORDS), 64)) * 10.0 ** np.arange(len(WORDS))[:, None]).astype(np.float32)
WEIGHTS = RNG.normal(size=(64, 32)).astype(np.float16)


def encoder(table, weights):
    model = lookup_graph(table, [("MatMul", ["found", "wide"], ["states"])])
    model.graph.initializer.append(numpy_helper.from_array(weights, "half"))
    model.graph.node.insert(0, helper.make_node("Cast", ["half"], ["wide"], to=TensorProto.FLOAT))
    tokenizer = Tokenizer(adjusted(word_tokenizer(), 16))
    return StoredEncoder.of(model.SerializeToString(), tokenizer)


def test_each_token_is_rounded_on_its_own_scale():
    exact = encoder(TABLE, WEIGHTS)
    small, wide = quantized(exact, WORDS[1:]), WEIGHTS.astype(np.float32)
    steps = np.abs(wide).max(axis=0) / 63
    expected = np.rint(127 * TABLE / np.abs(TABLE).max(axis=1)[:, None]) @ np.rint(wide / steps) * steps
    expected /= np.linalg.norm(expected, axis=1)[:, None]
    np.testing.assert_allclose(small.model.vectors(WORDS[1:]), expected[1:], atol=1e-5)
    assert b"MatMulInteger" in small.graph.tobytes()
    assert len(small.graph) < len(exact.graph)


def test_an_encoder_that_rounding_would_spoil_stays_as_it_is():
    table, weights = TABLE.copy(), WEIGHTS.copy()
    table[:, 0], weights[0] = 1000 * np.abs(TABLE).max(axis=1), 0
    exact = encoder(table, weights)
    assert quantized(exact, WORDS[1:]) is exact
