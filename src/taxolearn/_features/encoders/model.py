"""A sentence encoder that is ready to run: its tokenizer, network and pooling, and its stored form.

In pooling, `xp` is NumPy or PyTorch, so that fine-tuning and predicting share formulas. Nothing is padded.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from taxolearn._arrays.checks import require, require_array
from taxolearn._runtime.errors import InputError, import_extra
from taxolearn._runtime.workers import run_jobs, slices

MOST_TOKENS = 8192

Network = Callable[[np.ndarray], np.ndarray]  # texts × tokens -> texts × tokens × width, or texts × width

# A tensor whose data is in another file has the entry "location", and then the length and the text of a path.
_EXTERNAL = re.compile(rb"\x0a\x08location\x12([\x00-\x7f]|[\x80-\xff][\x00-\x7f])")
_INPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.ones_like(ids).cumsum(axis=1) - 1,
}

Formula = Callable[[ModuleType, np.ndarray], np.ndarray]

_BATCH_TOKENS = 1024


class Tokenizer:
    """Turns a text into token ids.

    `definition` is the content of a tokenizer.json, and `prompt` goes before each text.
    """

    def __init__(self, definition: str, prompt: str = "", *, drops_unknown: bool = False) -> None:
        self.definition, self.prompt = definition, prompt
        self._dropped = _unknown_id(json.loads(definition)["model"]) if drops_unknown else None
        built = import_extra("tokenizers", "encoder").Tokenizer.from_str(definition)
        # Version 1 of tokenizers compiles before it encodes, and transformers still requires version 0.
        if hasattr(built, "compile"):
            self._encode, length = built.compile().encode, built.truncation.max_length
        else:
            self._encode, length = built.encode, built.truncation["max_length"]
        self._most_characters = max(10_000, 20 * length)  # spares the work on what will be cut off

    def ids(self, text: str) -> list[int]:
        """Return the token ids of the prompt and a text, truncated to the encoder's length."""
        ids = self._encode(self.prompt + text[: self._most_characters]).ids
        return ids if self._dropped is None else [token for token in ids if token != self._dropped]

    def prompt_length(self) -> int:
        """Count the tokens that come before those of the text: the prompt's, and any opening mark."""
        if not self.prompt:
            return 0
        ids, bare = self.ids(""), self._encode(self.prompt, add_special_tokens=False).ids
        has_closing_mark = ids[-1:] != bare[-1:]
        return len(ids) - 1 if has_closing_mark else len(ids)


def _unknown_id(model: Mapping[str, Any]) -> int | None:
    """Return the id of a tokenizer's unknown token.

    Unigram names its number, and the other models its text.
    """
    return model["unk_id"] if "unk_id" in model else model["vocab"].get(model.get("unk_token"))


def stated_length(definition: Mapping[str, Any]) -> int | None:
    """Return the number of tokens at which a tokenizer's definition truncates, or None."""
    return (definition.get("truncation") or {}).get("max_length")


def adjusted(
    definition: Mapping[str, Any], length: int, *, lowercase: bool = False, special_tokens: bool = True
) -> str:
    """Return a tokenizer's definition as JSON, changed so that it never pads and truncates at `length`."""
    truncation = definition.get("truncation") or {"strategy": "LongestFirst", "stride": 0}
    changes: dict[str, object] = {
        "padding": None,
        "truncation": {"direction": "Right", **truncation, "max_length": length},
    }
    if lowercase:
        steps = filter(None, [{"type": "Lowercase"}, definition.get("normalizer")])
        changes["normalizer"] = {"type": "Sequence", "normalizers": list(steps)}
    if not special_tokens:
        changes["post_processor"] = None
    return json.dumps({**definition, **changes}, ensure_ascii=False, separators=(",", ":"))


class OnnxNetwork:
    """Runs an ONNX graph on a batch of token ids, on one thread of the CPU."""

    def __init__(self, graph: Path | bytes) -> None:
        runtime = import_extra("onnxruntime", "encoder")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # batches run side by side instead, and any thread count agrees
        options.log_severity_level = 4  # errors are raised anyway
        source = graph if isinstance(graph, bytes) else str(graph)
        # That fused operator takes several times as long as the two that it replaces.
        self._session = runtime.InferenceSession(
            source, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
        )
        inputs = self._session.get_inputs()
        self._inputs = {each.name: np.int32 if "int32" in each.type else np.int64 for each in inputs}
        if unknown := sorted(self._inputs.keys() - _INPUTS.keys()):
            raise ValueError(f"its network takes {unknown[0]}, which a text does not give")
        self.outputs: list[str] = [each.name for each in self._session.get_outputs()]
        self.output = self.outputs[0]
        self.takes_batches = inputs[0].shape[:1] != [1]

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        if len(ids) > 1 and not self.takes_batches:
            return np.concatenate([self(row[None]) for row in ids])
        feeds = {name: _INPUTS[name](ids).astype(kind) for name, kind in self._inputs.items()}
        return self._session.run([self.output], feeds)[0].astype(np.float32, copy=False)


class TokenVectors:
    """Looks up a static vector for each token.

    In Model2Vec tokens may share a row, each with its own weight.
    """

    def __init__(self, tensors: dict[str, np.ndarray]) -> None:
        self._table = tensors["embedding.weight" if "embedding.weight" in tensors else "embeddings"]
        self._rows = tensors.get("mapping", np.arange(len(self._table)))
        self._weights = tensors.get("weights", np.ones(len(self._rows))).astype(np.float32)

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        return self._table[self._rows[ids]].astype(np.float32) * self._weights[ids][:, :, None]


def external_files(graph: bytes) -> set[str]:
    """Return the names of the files that hold an ONNX graph's weights, relative to its folder."""
    found = set()
    for match in _EXTERNAL.finditer(graph):
        length = sum((byte & 127) << 7 * at for at, byte in enumerate(match[1]))
        found.add(graph[match.end() : match.end() + length].decode())
    return found


def is_self_contained(graph: bytes) -> bool:
    """Whether it is an ONNX graph that can name no file.

    However a graph is encoded, it must spell out the key of an external tensor, or the operator that
    loads a compiled network. ONNX Runtime's own format, marked ORTM, is not looked into.
    """
    return graph[4:8] != b"ORTM" and b"location" not in graph and b"EPContext" not in graph


def _weighted_mean(xp: ModuleType, states: np.ndarray, skipped: int) -> np.ndarray:
    """Average the tokens' states, each weighted by its position, which counts `skipped` earlier tokens."""
    positions = xp.cumsum(xp.ones_like(states[:, :, :1]), 1) + skipped
    return (states * positions).sum(1) / positions.sum(1)


MODES: dict[str, Callable[[ModuleType, np.ndarray, int], np.ndarray]] = {
    "cls": lambda _xp, states, _skipped: states[:, 0],
    "max": lambda xp, states, _skipped: xp.amax(states, 1),
    "mean": lambda _xp, states, _skipped: states.mean(1),
    "mean_sqrt_len_tokens": lambda xp, states, _skipped: states.sum(1) / xp.ones_like(states).sum(1) ** 0.5,
    "weightedmean": _weighted_mean,
    "lasttoken": lambda _xp, states, _skipped: states[:, -1],
}
ACTIVATIONS: dict[str, Formula] = {
    "Identity": lambda _xp, x: x,
    "Tanh": lambda xp, x: xp.tanh(x),
    "ReLU": lambda _xp, x: x * (x > 0),
    "Sigmoid": lambda xp, x: (1 + xp.tanh(x / 2)) / 2,
}


def normalized(xp: ModuleType, x: np.ndarray) -> np.ndarray:
    """Scale each row to length 1."""
    return x / xp.sqrt((x * x).sum(1) + 1e-24)[:, None]


@dataclass(frozen=True, eq=False)
class Dense:
    """A linear layer with an activation, applied to a sentence's vector."""

    weights: np.ndarray  # inputs × outputs
    bias: np.ndarray
    activation: str

    def __call__(self, xp: ModuleType, x: np.ndarray) -> np.ndarray:
        weights, bias = (xp.asarray(array, device=x.device) for array in (self.weights, self.bias))
        # A product for each text, because one product for all rounds a text by its place in the batch.
        return ACTIVATIONS[self.activation](xp, (x[:, None] @ weights)[:, 0] + bias)


@dataclass(frozen=True)
class Pooling:
    """Turns the states of a text's tokens into one unit vector."""

    modes: tuple[str, ...] = ("mean",)
    skipped: int = 0  # leading tokens, those of a prompt
    layers: tuple[Formula, ...] = ()
    width: int | None = None  # of the leading part that is kept

    def __call__(self, xp: ModuleType, states: np.ndarray) -> np.ndarray:
        """Pool a batch into unit vectors.

        States of two dimensions come from a network that pooled them itself.
        """
        x = states
        if states.ndim == 3:
            skipped = min(self.skipped, states.shape[1] - 1) if self.skipped else 0
            x = xp.concatenate([MODES[mode](xp, states[:, skipped:], skipped) for mode in self.modes], 1)
            for layer in self.layers:
                x = layer(xp, x)
        return normalized(xp, x[:, : self.width])


class SentenceModel:
    """A sentence encoder that is ready to run: a tokenizer, a network and a pooling."""

    def __init__(self, tokenizer: Tokenizer, network: Network, pooling: Pooling, digest: str = "") -> None:
        self.tokenizer, self.digest = tokenizer, digest
        self._network, self._pooling = network, pooling
        self.width = self._embed([tokenizer.ids("a text") or [0]]).shape[1]

    def vectors(self, texts: Sequence[str], threads: int = 1) -> np.ndarray:
        """Embed each text as a unit vector, or as zeros if it has no tokens."""
        tokens = [np.array(self.tokenizer.ids(text), np.int32) for text in texts]
        lengths = np.array([len(ids) for ids in tokens], np.int64)
        batches = equal_length_batches(lengths)
        vectors = np.zeros((len(texts), self.width), np.float32)

        def embed(rows: np.ndarray) -> None:
            vectors[rows] = self._embed([tokens[row] for row in rows])

        run_jobs(embed, batches, threads, title="Embedding", sizes=[lengths[rows].sum() for rows in batches])
        return vectors

    def _embed(self, tokens: Sequence[Sequence[int] | np.ndarray]) -> np.ndarray:
        """Embed a batch of texts that have equally many tokens."""
        return self._pooling(np, self._network(np.array(tokens, np.int64)))


def equal_length_batches(lengths: np.ndarray) -> list[np.ndarray]:
    """Group the rows that have tokens into batches of one length.

    Those need no padding, so no text depends on its neighbours.
    """
    batches = []
    for length in np.unique(lengths[lengths > 0]):
        rows = np.flatnonzero(lengths == length)
        batches += [rows[part] for part in slices(len(rows), max(1, _BATCH_TOKENS // length))]
    return batches


@dataclass(frozen=True, eq=False)
class StoredEncoder:
    """A fine-tuned encoder as a model file holds it."""

    graph: np.ndarray  # the bytes of an ONNX graph from token ids to a sentence's vector
    tokenizer: np.ndarray  # those of a tokenizer.json
    prompt: str

    def __post_init__(self) -> None:
        require_array(self.graph, "the encoder's graph", np.uint8, None)
        require_array(self.tokenizer, "the encoder's tokenizer", np.uint8, None)
        require(is_self_contained(self.graph.tobytes()), "an encoder that reads no other file")

    @classmethod
    def of(cls, graph: bytes, tokenizer: Tokenizer) -> "StoredEncoder":
        """Pack an ONNX graph and its tokenizer."""
        words = tokenizer.definition.encode()
        return cls(np.frombuffer(graph, np.uint8), np.frombuffer(words, np.uint8), tokenizer.prompt)

    @cached_property
    def model(self) -> SentenceModel:
        """The encoder, loaded and ready to run."""
        try:
            tokenizer = Tokenizer(self.tokenizer.tobytes().decode(), self.prompt)
            return SentenceModel(tokenizer, OnnxNetwork(self.graph.tobytes()), Pooling())
        except (InputError, MemoryError):
            raise
        except Exception as error:  # the errors of ONNX Runtime and of tokenizers share no other base
            raise InputError(
                "The encoder inside this model cannot be run. "
                "Upgrade onnxruntime and tokenizers, or train again."
            ) from error
