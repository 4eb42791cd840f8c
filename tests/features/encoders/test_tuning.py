"""Fine-tuning, of a tiny transformer with random weights."""

import shutil
import signal
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import compress

import huggingface_hub
import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy import sparse
from support import run, write
from toy_encoders import lookup_encoder, lookup_graph, tiny_transformer, word_tokenizer, write_json

from taxolearn import load
from taxolearn._arrays.checks import DamagedPart
from taxolearn._data.batch import Batch
from taxolearn._features.embedding import Embedding
from taxolearn._features.encoders.loading import tunable
from taxolearn._features.encoders.model import StoredEncoder, Tokenizer, adjusted
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import showing

WORDS = [*"abcdefghijkl", "query"]
WITHOUT_PYTORCH = """
import sys, taxolearn
model = taxolearn.load("m")
print(*model.predict_top_k(["a k", "b l", "c k"], 1)[0][:, 0])
model.update(["query", "query query"], [["new"], ["new"]], earlier="rows.csv")
print(*model.predict_top_k(["query"], 1)[0][0])
assert not {"torch", "transformers", "huggingface_hub"} & set(sys.modules)
"""


def examples(n_rows, seed):
    """The first word gives one label. With a `d`, a row has the fourth label too. The last word is noise."""
    rng = np.random.default_rng(seed)
    firsts = rng.integers(3, size=n_rows)
    texts = [
        " ".join([WORDS[at], *rng.choice(WORDS[3:12], rng.integers(1, 7)), f"x{row}"])
        for row, at in enumerate(firsts)
    ]
    Y = np.eye(4)[firsts]
    Y[:, 3] = ["d" in text for text in texts]
    return Batch({"text": texts}), sparse.csr_array(Y)


# One test, so that only one process pays for the imports and the conversions.
def test_fine_tuning(folder, monkeypatch, caplog, interruptible):
    import torch

    from taxolearn._features.encoders import tuning

    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *_: folder)
    monkeypatch.setattr(tuning, "_ENCODER_RATE", 5e-3)  # random weights have further to go
    name = tiny_transformer(folder / "bert", WORDS, width=64)
    write_json(folder / "bert/1_Pooling/config.json", {"include_prompt": False})
    prompts = {"prompts": {"query": "query "}, "default_prompt_name": "query"}
    write_json(folder / "bert/config_sentence_transformers.json", prompts)
    state = torch.get_num_threads(), torch.get_rng_state().tolist()
    batch, Y = examples(600, 0)
    labels = ["|".join(compress("abcd", row)) for row in Y.toarray()]
    write("rows.csv", text=batch.texts("text"), label=labels)
    run(f"train rows.csv --encoder {name} --fine-tune --threads 1 -o m")
    embedding = load("m")._model.features.embedding

    batch, Y = examples(200, 1)
    frozen, with_frozen = Embedding.fit(name, ("text",), batch, 1)
    vectors = embedding.vectors(embedding.with_vectors(with_frozen, 2))
    assert (vectors * frozen.vectors(batch)).sum(axis=1).mean() < 0.8
    closest = np.argsort(vectors @ vectors.T, axis=1)[:, -2]
    assert (Y[closest].toarray() == Y.toarray()).all(axis=1).mean() > 0.9
    alone = [embedding.vectors(batch.take(slice(row, row + 1)))[0] for row in range(20)]
    np.testing.assert_allclose(alone, vectors[:20], atol=1e-6)

    def tuned(rows=batch, Y=Y, threads=1, seconds=600):
        """A digest of the weights after each stage, in place of their conversion."""
        options = {"held_out": np.arange(150, 200), "seconds": seconds, "weights": np.ones(200), "seed": 0}
        Embedding.tuned(name, ("text",), rows, Y, threads, **options)
        return digests[-2:]

    def digested(network):
        digests.append(sum(weights.sum().item() for weights in network.parameters()))
        return embedding.encoder.graph.tobytes()

    digests = []
    monkeypatch.setattr(tuning, "compact_graph", digested)
    monkeypatch.setattr(tuning, "_MOST_EPOCHS", 2)
    one, other = tuned(), tuned(Batch({"text": [*batch.texts("text")[:150], *["l k j"] * 50]}))
    assert one[0] == other[0], "held-out rows have had no say"
    assert one[1] != other[1]
    with caplog.at_level("INFO", "taxolearn"):
        tuned(seconds=0)
    assert "ran out of time after 0 of" in caplog.text
    with pytest.raises(InputError, match="two labels or more"):
        tuned(Y=Y[:, :1])

    def interrupting(title, _total):
        return nullcontext(lambda _done: title == "Fine-tuning" and signal.raise_signal(signal.SIGINT))

    with showing(interrupting), pytest.raises(KeyboardInterrupt):
        tuned(threads=state[0] + 1)
    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == state

    shutil.rmtree(name)
    answers = subprocess.check_output([sys.executable, "-c", WITHOUT_PYTORCH], text=True)
    assert answers.split() == [*"abc", "new"]


@pytest.mark.parametrize("kind", ["onnx", "static"])
def test_an_encoder_without_a_transformers_weights_is_refused_at_once(tmp_path, kind):
    name = lookup_encoder(tmp_path, config={"model_type": "model2vec"} if kind == "static" else {})
    if kind == "static":
        save_file({"embeddings": np.eye(6)}, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"cannot be fine-tuned.* such as sentence-transformers/"):
        tunable(name)


def test_a_stored_encoder_reads_no_file_and_a_damaged_one_gets_a_message(tmp_path):
    tokenizer = Tokenizer(adjusted(word_tokenizer(), 8))
    stored = StoredEncoder.of(lookup_graph().SerializeToString(), tokenizer)
    assert stored.model.vectors(["gouda"]).tolist() == [[0, 1, 0]]
    with pytest.raises(InputError, match="cannot be run"):
        replace(stored, graph=stored.graph[:40]).model.vectors(["gouda"])
    lookup_encoder(tmp_path)
    with pytest.raises(DamagedPart, match="reads no other file"):
        StoredEncoder.of((tmp_path / "model.onnx").read_bytes(), tokenizer)
