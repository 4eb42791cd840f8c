"""Reading how to run an encoder from its files, which are laid out as Sentence Transformers does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from taxolearn._features.encoders.files import EncoderFiles, inside
from taxolearn._features.encoders.model import (
    ACTIVATIONS,
    MODES,
    MOST_TOKENS,
    Dense,
    Formula,
    Pooling,
    Tokenizer,
    adjusted,
    normalized,
    stated_length,
)

_USUAL_LENGTH = 512
# The older form has a flag for each mode. Their vectors are joined in this order.
_MODE_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


class NotSupported(Exception):
    """An encoder's files ask for something that is not implemented here."""


@dataclass(frozen=True)
class EncoderLayout:
    """What an encoder's files say about how to run it."""

    tokenizer: Tokenizer
    pooling: Pooling
    folder: str  # of the network, inside the encoder
    is_static: bool


def read_layout(
    files: EncoderFiles, prompt: str | None = None, *, drops_unknown: bool = True
) -> EncoderLayout:
    """Read an encoder's tokenizer, pooling and kind of network from its files.

    `prompt` overrules the files' own. Model2Vec leaves its unknown token out, if `drops_unknown`.
    """
    general = files.settings("config_sentence_transformers.json")
    if prompt is None:
        prompt = general["prompts"][name] if (name := general.get("default_prompt_name")) else ""
    modes: tuple[str, ...]
    (kind, folder), *later = _modules(files)
    if is_static := kind == "StaticEmbedding":
        with safe_open(files.path(inside(folder, "model.safetensors")), "np") as tensors:
            is_model2vec = "embedding.weight" not in tensors.keys()  # noqa: SIM118, it is no dict
        tokenizer = Tokenizer(
            _static_tokenizer(files, folder), prompt, drops_unknown=drops_unknown and is_model2vec
        )
        modes, skipped = ("mean",), 0
    elif kind == "Transformer" and later and later[0][0] == "Pooling":
        tokenizer = Tokenizer(_transformer_tokenizer(files, folder), prompt)
        settings = files.settings(inside(later.pop(0)[1], "config.json"))
        modes = _pooling_modes(settings, files.settings(inside(folder, "config.json")))
        skipped = 0 if settings.get("include_prompt", True) else tokenizer.prompt_length()
    else:
        raise NotSupported(f"a {kind} module followed by {later[0][0] if later else 'nothing'}")
    layers = tuple(_load_layer(files, *module) for module in later)
    pooling = Pooling(modes, skipped, layers, general.get("truncate_dim"))
    return EncoderLayout(tokenizer, pooling, folder, is_static)


def _modules(files: EncoderFiles) -> list[tuple[str, str]]:
    """Return the kind and the folder of each of an encoder's modules, in the order in which they run."""
    if "modules.json" not in files.names:
        if files.settings("config.json").get("model_type") == "model2vec":
            return [("StaticEmbedding", "")]
        return [("Transformer", ""), ("Pooling", "1_Pooling")]
    modules = []
    for module in files.json("modules.json", list):
        kind, folder = module["type"], module["path"]
        if kind.startswith("sentence_transformers."):
            kind = kind.rpartition(".")[2]
        if kind in ("Pooling", "Dense"):
            files.path(inside(folder, "config.json"))  # one that is listed cannot be left to defaults
        modules.append((kind, folder))
    return modules


def _static_tokenizer(files: EncoderFiles, folder: str) -> str:
    """Return the tokenizer's definition for static vectors, with its length set and no special tokens."""
    definition = files.json(inside(folder, "tokenizer.json"), dict)
    length = files.settings(inside(folder, "config.json")).get("max_length") or stated_length(definition)
    return adjusted(definition, min(length or MOST_TOKENS, MOST_TOKENS), special_tokens=False)


def _transformer_tokenizer(files: EncoderFiles, folder: str) -> str:
    """Return the tokenizer's definition for a transformer, with the length and case that its files give."""
    definition = files.json(inside(folder, "tokenizer.json"), dict)
    sentences, words, network = (
        files.settings(inside(folder, f"{file}.json"))
        for file in ("sentence_bert_config", "tokenizer_config", "config")
    )
    if (task := sentences.get("transformer_task", "feature-extraction")) != "feature-extraction":
        raise NotSupported(f"the task {task}")
    stated = sentences.get("max_seq_length"), words.get("model_max_length"), stated_length(definition)
    # transformers writes 1e30 for no limit, and -1 positions for any number of them.
    length = next((each for each in stated if each and each < 1e9), _USUAL_LENGTH)
    positions = max(network.get("max_position_embeddings") or 0, 0) or MOST_TOKENS
    length = int(min(length, positions, MOST_TOKENS))
    return adjusted(definition, length, lowercase=bool(sentences.get("do_lower_case")))


def _pooling_modes(settings: dict[str, Any], network: dict[str, Any]) -> tuple[str, ...]:
    """Return the pooling modes that `settings` name, or else the usual one for this network."""
    flags = [flag for flag, value in settings.items() if flag.startswith("pooling_mode_") and value]
    named = settings.get("pooling_mode") or [mode for flag, mode in _MODE_FLAGS.items() if flag in flags]
    modes = (named,) if isinstance(named, str) else tuple(named)
    if unknown := sorted({*flags} - _MODE_FLAGS.keys() | {*modes} - MODES.keys()):
        raise NotSupported(f"the pooling mode {unknown[0]}")
    is_causal = any(name.endswith("ForCausalLM") for name in network.get("architectures") or ())
    if modes:
        return modes
    return ("lasttoken",) if is_causal and not settings else ("mean",)


def _load_layer(files: EncoderFiles, kind: str, folder: str) -> Formula:
    """Load a Dense or Normalize module, as a function of sentence vectors."""
    settings = files.settings(inside(folder, "config.json"))
    if kind not in ("Dense", "Normalize"):
        raise NotSupported(f"a {kind} module")
    wiring = {settings.get(f"module_{end}_name") for end in ("input", "output")}
    if settings.get("use_residual") or wiring - {None, "sentence_embedding"}:
        raise NotSupported(f"a {kind} module that is not a plain step on the sentence's vector")
    if kind == "Normalize":
        return normalized
    activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ACTIVATIONS:
        raise NotSupported(f"the activation {activation}")
    tensors = load_file(files.path(inside(folder, "model.safetensors")))
    weights = np.ascontiguousarray(tensors["linear.weight"].T, np.float32)
    bias = tensors.get("linear.bias", np.zeros(weights.shape[1]))
    return Dense(weights, bias.astype(np.float32), activation)
