"""An encoder does what its files say, or is refused."""

import sys
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub.errors import GatedRepoError
from safetensors.numpy import save_file
from toy_encoders import TABLE, lookup_encoder, lookup_graph, word_tokenizer, write_json

from taxolearn import TextClassifier, load
from taxolearn._data.batch import Batch
from taxolearn._features.embedding import Embedding
from taxolearn._features.encoders.loading import sentence_model, version_1_model
from taxolearn._runtime.errors import InputError

POOLING = "1_Pooling/config"
LAST_TOKEN = {POOLING: {"pooling_mode_mean_tokens": False, "pooling_mode_lasttoken": True}}
PROMPT = {"config_sentence_transformers": {"prompts": {"query": "query: "}, "default_prompt_name": "query"}}
LONGER = {"sentence_bert_config": {"max_seq_length": 256}}
COMMIT = "5" * 40
LONG = "x " * 200 + "bread"


def modules(*kinds):
    folders = ["", "1_Pooling", "2_Next"]
    pairs = zip(kinds, folders, strict=False)
    steps = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in pairs]
    return {"modules": steps, POOLING: {}}


def assert_direction(model, text, direction):
    length = np.linalg.norm(direction) or 1
    np.testing.assert_allclose(model.vectors([text])[0], np.divide(direction, length), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "text", "direction"),
    [
        ({}, "bread loaf cheese", [2, 1, 0]),
        ({}, "", [0, 0, 0]),
        ({}, "bread ¤", [1, 0, 0]),
        (LAST_TOKEN, "bread cheese", [0, 1, 0]),
        ({"config": {"architectures": ["LlamaForCausalLM"]}}, "bread cheese", [0, 1, 0]),
        (PROMPT, "bread", [1, 0, 1]),
        (PROMPT | {POOLING: {"include_prompt": False}}, "bread", [1, 0, 0]),
        (LONGER, LONG, [1, 0, 0]),
        (LONGER, "x " * 256 + "bread", [0, 0, 0]),
        ({"tokenizer_config": {"model_max_length": 2}}, "bread loaf cheese", [1, 0, 0]),
        ({"config": {"max_position_embeddings": 2}} | LONGER, "bread loaf cheese", [1, 0, 0]),
        ({"sentence_bert_config": {"do_lower_case": True}}, "BREAD", [1, 0, 0]),
        ({"config_sentence_transformers": {"truncate_dim": 2}}, "bread query", [1, 0]),
    ],
)
def test_settings_come_from_its_files(tmp_path, settings, text, direction):
    assert_direction(sentence_model(lookup_encoder(tmp_path, **settings)), text, direction)


def test_version_1_still_takes_the_mean_of_128_tokens_without_a_prompt(tmp_path):
    model = version_1_model(lookup_encoder(tmp_path, **LAST_TOKEN, **PROMPT, **LONGER))
    assert_direction(model, "bread cheese", [1, 1, 0])
    assert_direction(model, "x " * 127 + "bread cheese", [1, 0, 0])


def test_model2vec_tokens_share_rows_and_have_weights(tmp_path):
    write_json(tmp_path / "tokenizer.json", word_tokenizer())
    write_json(tmp_path / "config.json", {"model_type": "model2vec", "max_length": 3})
    tensors = {"mapping": np.array([0, 1, 1, 2, 2, 0]), "weights": np.array([0, 1, 2, 4, 8, 0.0])}
    save_file(tensors | {"embeddings": np.eye(3, dtype=np.int8)}, tmp_path / "model.safetensors")
    assert_direction(sentence_model(str(tmp_path)), "bread loaf cheese gouda", [0, 3, 4])


@pytest.mark.parametrize("kind", ["quantised", "one text at a time"])
def test_a_text_does_not_depend_on_its_neighbours_or_the_threads(tmp_path, kind):
    table = np.random.default_rng(0).normal(size=(6, 40)).astype(np.float32)
    rounding = [
        ("DynamicQuantizeLinear", ["found"], list("qsz")),
        ("DequantizeLinear", list("qsz"), ["states"]),
    ]
    graph = lookup_graph(table, rounding) if kind == "quantised" else lookup_graph(table, batch=1)
    name = lookup_encoder(
        tmp_path, graph, **modules("Transformer", "Pooling", "Dense"), **{"2_Next/config": {}}
    )
    weights = np.random.default_rng(1).normal(size=(30, 40)).astype(np.float32) / 9
    save_file({"linear.weight": weights}, tmp_path / "2_Next/model.safetensors")
    model, texts = sentence_model(name), ["bread", "loaf", "gouda", "bread query", "cheese x", "query"] * 3
    np.testing.assert_array_equal(model.vectors(texts, 3), [model.vectors([text])[0] for text in texts])


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({POOLING: {"pooling_mode_median_tokens": True}}, "pooling mode pooling_mode_median_tokens"),
        ({POOLING: {"pooling_mode": "attention"}}, "pooling mode attention"),
        (modules("Transformer", "Pooling", "LSTM"), "LSTM module"),
        (modules("Transformer", "Dense"), "followed by Dense"),
        (modules("Transformer", "Pooling", "Dense"), "no 2_Next/config.json"),
        (
            modules("Transformer", "Pooling", "Dense") | {"2_Next/config": {"use_residual": True}},
            "plain step",
        ),
        (
            modules("Transformer", "Pooling", "Dense") | {"2_Next/config": {"activation_function": "a.Mish"}},
            "activation Mish",
        ),
        ({"sentence_bert_config": {"transformer_task": "fill-mask"}}, "task fill-mask"),
        ({"config_sentence_transformers": {"default_prompt_name": "query"}}, "lack 'prompts'"),
        ({"tokenizer": []}, "tokenizer.json is damaged"),
        ({"graph": lookup_graph(output="logits")}, "scores, not vectors"),
    ],
)
def test_what_is_not_implemented_is_refused_in_one_line(tmp_path, settings, reason):
    with pytest.raises(InputError, match=f"^The encoder .*{reason}.*\\Z"):
        sentence_model(lookup_encoder(tmp_path, **settings))


def test_the_checksum_covers_every_file_that_matters(tmp_path):
    name = lookup_encoder(tmp_path, **LAST_TOKEN, **PROMPT, **LONGER, tokenizer_config={})
    digest = sentence_model.__wrapped__(name).digest
    for path in [*tmp_path.rglob("*.json"), tmp_path / "model.onnx_data"]:
        original = path.read_bytes()
        path.write_bytes(original + b" " if path.suffix == ".json" else TABLE[:, [1, 0, 2]].tobytes())
        assert sentence_model.__wrapped__(name).digest != digest, path
        path.write_bytes(original)
    (tmp_path / "README.md").write_text("A toy")
    assert sentence_model.__wrapped__(name).digest == digest


@pytest.fixture
def revisions():
    """Those that downloads asked for."""
    return []


@pytest.fixture
def hub(tmp_path, monkeypatch, revisions):
    """A hub with one encoder. Its files can be downloaded while they are in the set that this yields."""
    folder, downloaded = tmp_path / "hub", set()
    lookup_encoder(folder, **LAST_TOKEN)
    reachable = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}
    names = sorted(reachable)

    def about(name, revision):
        if name != "toy/lookup" or not reachable:
            raise OSError
        return SimpleNamespace(sha=COMMIT, siblings=[SimpleNamespace(rfilename=file) for file in names])

    def download(_name, file="", local_files_only=False, revision=None):
        if "gated" in reachable:
            raise GatedRepoError.__new__(GatedRepoError)
        revisions.append(revision)
        if file not in (downloaded if local_files_only else reachable):
            raise OSError
        downloaded.add(file)
        return folder / file

    monkeypatch.setattr(huggingface_hub, "model_info", about)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda _, purpose: tmp_path / purpose)
    (tmp_path / "commits").mkdir()
    return reachable


def test_a_broken_download_is_not_taken_for_a_missing_file_and_a_whole_one_needs_no_hub(hub):
    opened = sentence_model.__wrapped__
    hub.remove("1_Pooling/config.json")
    with pytest.raises(InputError, match=r"Cannot download 1_Pooling/config\.json .* connection"):
        opened("toy/lookup")
    hub.add("1_Pooling/config.json")
    opened("toy/lookup")
    hub.clear()
    assert_direction(opened("toy/lookup"), "bread cheese", [0, 1, 0])


@pytest.mark.parametrize("name", ["toy/unknown", "./no/such/folder", "", "a\0b"])
@pytest.mark.usefixtures("hub")
def test_an_unknown_encoder_gets_the_remedy(name):
    with pytest.raises(InputError, match=r"Cannot get the encoder .* Give a folder, or a name"):
        sentence_model(name)


@pytest.mark.parametrize(("package", "extra"), [("onnxruntime", "encoder"), ("torch", "fine-tune")])
@pytest.mark.usefixtures("hub")
def test_a_missing_extra_is_named(tmp_path, monkeypatch, package, extra):
    name = lookup_encoder(tmp_path / "weights", config={})
    (tmp_path / "weights/model.onnx").rename(tmp_path / "weights/model.safetensors")
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=rf"pip install .*\[{extra}\]"):
        sentence_model(name)


def test_a_model_refuses_changed_weights(tmp_path):
    name, batch = lookup_encoder(tmp_path), Batch({"text": ["bread"]})
    embedding, _ = Embedding.fit(name, ("text",), batch, 1)
    assert embedding.vectors(batch).tolist() == [[1, 0, 0]]
    sentence_model.cache_clear()
    (tmp_path / "model.onnx_data").write_bytes(TABLE[:, [1, 0, 2]].tobytes())
    with pytest.raises(InputError, match="not the one that this model was trained with"):
        embedding.vectors(batch)


def test_a_model_keeps_its_commit_and_prompt(hub, revisions, tmp_path):
    model = TextClassifier(encoder="toy/lookup", encoder_prompt="cheese ", calibrated=False)
    model.fit(["bread", "gouda"], ["a", "b"]).save(tmp_path / "m")
    embedding = load(tmp_path / "m")._fitted().features.embedding
    assert (embedding.name, set(revisions)) == (f"toy/lookup@{COMMIT}", {COMMIT})
    assert embedding.vectors(Batch({"text": [""]})).tolist() == [[0, 1, 0]]


def test_files_that_another_program_cached_are_not_trained_with(hub, tmp_path, monkeypatch):
    hub.clear()
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: tmp_path / "hub")
    with pytest.raises(InputError, match="Cannot get the encoder"):
        Embedding.fit("toy/lookup", ("text",), Batch({"text": ["bread"]}), 1)


def test_a_gated_encoder_asks_for_a_login(hub):
    hub.add("gated")
    with pytest.raises(InputError, match=r"gated.*log in"):
        sentence_model.__wrapped__("toy/lookup")


@pytest.mark.parametrize(
    ("tensor", "direction"), [("embeddings", [0, 1, 0]), ("embedding.weight", [1, 1, 0])]
)
def test_only_model2vec_drops_the_unknown_token(tmp_path, tensor, direction):
    write_json(tmp_path / "tokenizer.json", word_tokenizer())
    write_json(tmp_path / "modules.json", modules("StaticEmbedding")["modules"])
    save_file({tensor: np.eye(6, 3, dtype=np.float32)}, tmp_path / "model.safetensors")
    assert_direction(sentence_model(str(tmp_path)), "bread xyz", direction)
    assert_direction(sentence_model(str(tmp_path), None, False), "bread xyz", [1, 1, 0])


def test_a_published_graph_beside_weights_is_run_with_the_folders_pooling(tmp_path):
    name = lookup_encoder(tmp_path, **modules("Transformer", "Pooling", "Normalize") | LAST_TOKEN, config={})
    (tmp_path / "onnx").mkdir()
    for file in ("model.onnx", "model.onnx_data"):
        (tmp_path / file).rename(tmp_path / "onnx" / file)
    (tmp_path / "model.safetensors").write_bytes(b"never read")
    assert_direction(sentence_model(name), "bread cheese", [0, 1, 0])
