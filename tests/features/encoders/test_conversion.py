"""Vectors equal those of Sentence Transformers, for encoders that it wrote."""

import shutil

import huggingface_hub
import numpy as np
import pytest
from toy_encoders import WORDS, tiny_transformer, write_json

from taxolearn._features.encoders.loading import sentence_model
from taxolearn._features.encoders.model import ACTIVATIONS, MODES
from taxolearn._runtime.errors import InputError

TEXTS = ["Bread", "gouda cheese, and a loaf", "loaf query", "cheese " * 9 + "bread " * 90]


def assert_agrees(peer, folder):
    peer.save(str(folder), create_model_card=False)
    expected = peer.encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(sentence_model(str(folder)).vectors(TEXTS), expected, atol=1e-5)


# One test, so that only one process pays for the imports and the conversion.
def test_vectors_equal_those_of_sentence_transformers(tmp_path, monkeypatch):
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules

    (tmp_path / "cache").mkdir()
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *_: tmp_path / "cache")
    transformer = modules.Transformer(tiny_transformer(tmp_path / "bert"), max_seq_length=20)
    layers = [modules.Dense(96, 96, activation_function=getattr(torch.nn, name)()) for name in ACTIVATIONS]
    pooling = modules.Pooling(16, tuple(MODES), include_prompt=False)
    peer = SentenceTransformer(
        modules=[transformer, pooling, modules.Normalize(), *layers],
        prompts={"query": "query: "},
        default_prompt_name="query",
    )
    assert_agrees(peer, tmp_path / "whole")

    monkeypatch.delattr(torch.onnx, "export")  # the same weights are not converted again
    peer.prompts["query"] = "gouda loaf "
    assert_agrees(peer, tmp_path / "other prompt")
    for mode in MODES:
        peer = SentenceTransformer(modules=[transformer, modules.Pooling(16, mode)])
        assert_agrees(peer, tmp_path / mode)

    table = torch.randn(len(WORDS) + 4, 8)
    peer = SentenceTransformer(modules=[modules.StaticEmbedding(transformer.tokenizer, table)])
    peer[0].tokenizer.no_truncation()
    assert_agrees(peer, tmp_path / "static")

    deeper = shutil.copytree(tmp_path / "bert", tmp_path / "deeper")
    write_json(deeper / "config.json", transformer.config.to_dict() | {"num_hidden_layers": 2})
    with pytest.raises(InputError, match=r"its weights lack encoder\.layer\.1"):
        sentence_model(str(deeper))
