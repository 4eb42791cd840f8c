"""An encoder's files, in a folder or on Hugging Face, and what they say in Sentence Transformers' layout."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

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
from taxolearn._runtime.atomic import replacing
from taxolearn._runtime.errors import InputError, import_extra

Parsed = TypeVar("Parsed")

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?(@[0-9a-f]{40})?", re.ASCII)  # perhaps with a commit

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


class EncoderFiles:
    """The files of an encoder in a folder or on Hugging Face, which are downloaded as they are needed.

    Each is named by its path inside the encoder. Once they are on disk, the hub is asked nothing.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self._folder = Path(name) if name and os.path.isdir(name) else None  # noqa: PTH112, never raises
        self._read: dict[str, Path] = {}
        if self._folder:
            self.names = _names_in(self._folder)
        else:
            self.names = _names_on_hub(name)

    def first(self, *choices: str) -> str | None:
        """Return the first of these files that the encoder has, or None."""
        return next((file for file in choices if file in self.names), None)

    def path(self, file: str) -> Path:
        """Return a file's path on disk, and download it if need be. From now on the checksum covers it."""
        if file not in self.names:
            raise self.refusal(f"it has no {file}")
        if file not in self._read:
            self._read[file] = self._folder / file if self._folder else hub_file(self.name, file)
        return self._read[file]

    def settings(self, file: str) -> dict[str, Any]:
        """Read a file that holds a JSON object, or return {} if the encoder lacks it."""
        return self.json(file, dict) if file in self.names else {}

    def json(self, file: str, kind: type[Parsed]) -> Parsed:
        """Read a JSON file whose top value must be a `kind`, such as a dict."""
        content = self.path(file).read_bytes()
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(content), kind):
                return value
        raise self.refusal(f"its {file} is damaged")

    def digest(self, only: Iterable[str] | None = None) -> str:
        """Return one checksum of all files read so far, or of `only` these."""
        checksums = {file: _checksum(self.path(file)) for file in only or self._read}
        return hashlib.sha256(json.dumps(checksums, sort_keys=True).encode()).hexdigest()

    def refusal(self, reason: object, remedy: str = "Restore its files, or choose another.") -> InputError:
        """Make the error that says why this encoder cannot be used."""
        line = " ".join(str(reason).split())[:300].rstrip(".")
        return InputError(f"The encoder {self.name!r} cannot be used: {line}. {remedy}")


def pinned(name: str) -> str:
    """Add its commit to an encoder's name on the hub, so that a model can always get the same files.

    A folder's name is returned as it is.
    """
    if name and os.path.isdir(name):  # noqa: PTH112, never raises
        return name
    if (listing := _listing(name)) is None:
        raise InputError(_not_found_message(name))
    return listing[0]


def hub_file(name: str, file: str) -> Path:
    """Return the path of an encoder's file in Hugging Face's cache, and download it if it is not there."""
    repository, _, commit = name.partition("@")
    download = partial(import_extra("huggingface_hub", "encoder").hf_hub_download, revision=commit or None)
    with suppress(OSError, ValueError):
        return Path(download(repository, file, local_files_only=True))
    try:
        return Path(download(repository, file))
    except Exception as error:  # each version of the hub's client lets another HTTP library's errors through
        if isinstance(error, import_extra("huggingface_hub.errors", "encoder").GatedRepoError):
            raise InputError(
                f"The encoder {repository!r} is gated. Accept its terms on Hugging Face, and log in with "
                "`hf auth login` or HF_TOKEN."
            ) from error
        raise InputError(
            f"Cannot download {file} of the encoder {repository!r}. Check the name, the connection and the "
            "free disk space, or give a folder that holds the encoder."
        ) from error


def cache_folder(purpose: str) -> Path:
    """Return a folder of taxolearn's own in Hugging Face's cache."""
    return import_extra("huggingface_hub", "encoder").cached_assets_path("taxolearn", purpose)


def _listing(name: str) -> tuple[str, frozenset[str]] | None:
    """Return an encoder's name with its commit, and the names of its files. None if the hub cannot tell.

    The list is kept: a file that was never downloaded must not pass for one that the encoder lacks.
    """
    if not _HUB_NAME.fullmatch(name):
        raise InputError(_not_found_message(name))
    hub, (repository, _, commit) = import_extra("huggingface_hub", "encoder"), name.partition("@")

    def kept(name: str) -> Path:
        return cache_folder("commits") / f"{name.replace('/', '--')}.json"

    with suppress(OSError, ValueError):
        full, files = json.loads(kept(name).read_bytes())
        return full, frozenset(files)
    try:
        about = hub.model_info(repository, revision=commit or None)
    except Exception:  # as in hub_file
        return None
    full, files = f"{repository}@{about.sha}", [each.rfilename for each in about.siblings]
    for each in {name, full}:
        with suppress(OSError), replacing(kept(each)) as draft:
            draft.write_text(json.dumps([full, files]))
    return full, frozenset(files)


def _names_on_hub(name: str) -> frozenset[str]:
    """Return the names of an encoder's files on the hub, or without a connection those in the cache.

    These may be only some, so a checksum must vouch for them.
    """
    hub, (repository, _, commit) = import_extra("huggingface_hub", "encoder"), name.partition("@")
    with suppress(OSError, ValueError):  # models up to 0.2.0 name no commit, and were trained with this list
        return frozenset(
            json.loads((cache_folder("listings") / f"{name.replace('/', '--')}.json").read_bytes())
        )
    if listing := _listing(name):
        return listing[1]
    try:
        folder = hub.snapshot_download(repository, revision=commit or None, local_files_only=True)
    except (OSError, ValueError) as error:
        raise InputError(_not_found_message(name)) from error
    return _names_in(Path(folder))


def _names_in(folder: Path) -> frozenset[str]:
    """Return the relative paths of the files in a folder, up to three levels deep."""
    paths = (path for pattern in ("*", "*/*", "*/*/*") for path in folder.glob(pattern))
    return frozenset(path.relative_to(folder).as_posix() for path in paths if path.is_file())


def _not_found_message(name: str) -> str:
    """Return the message for an encoder that cannot be found."""
    return (
        f"Cannot get the encoder {name!r}. Give a folder, or a name on Hugging Face such as "
        "sentence-transformers/all-MiniLM-L6-v2, and check the connection."
    )


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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


def inside(folder: str, file: str) -> str:
    """Join a folder and a file into a path inside the encoder."""
    return posixpath.normpath(posixpath.join(folder, file))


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
