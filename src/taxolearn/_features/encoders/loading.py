"""Choosing an encoder, and opening it by its name on Hugging Face or its folder."""

import hashlib
import posixpath
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from taxolearn._features.encoders.files import EncoderFiles, cache_folder, inside, pinned
from taxolearn._features.encoders.layout import EncoderLayout, NotSupported, read_layout
from taxolearn._features.encoders.model import (
    Network,
    OnnxNetwork,
    Pooling,
    SentenceModel,
    Tokenizer,
    TokenVectors,
    adjusted,
    external_files,
    stated_length,
)
from taxolearn._runtime.errors import InputError, import_extra

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
LARGE_ENGLISH = "sentence-transformers/all-mpnet-base-v2"  # eight times the work
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_SAMPLE_ROWS = 2000
_PASSAGE = 200  # characters. A job title alone is too short to tell its language, so texts are joined
_MOST_FOREIGN = 0.2  # of the passages

_GRAPHS = "onnx/model.onnx", "model.onnx"
_WEIGHTS = r"model(-\d+-of-\d+)?\.safetensors(\.index\.json)?", r"pytorch_model\.bin"


def default_encoder(texts: Sequence[str], *, large: bool = False) -> str:
    """Choose an encoder by the texts' language: an English one, or the multilingual one if many are not."""
    language_of = import_extra("py3langid", "encoder").classify
    rows = np.sort(np.random.default_rng(0).permutation(len(texts))[:_SAMPLE_ROWS])
    words = (word for row in rows for word in texts[row][:_PASSAGE].split() if any(map(str.isalpha, word)))
    passages = textwrap.wrap(" ".join(words), _PASSAGE)
    # By length, so that the few words at the end do not count for a whole passage.
    foreign = sum(len(passage) for passage in passages if language_of(passage.lower())[0] != "en")
    if foreign > _MOST_FOREIGN * sum(map(len, passages)):
        return MULTILINGUAL
    return LARGE_ENGLISH if large else ENGLISH


@lru_cache(maxsize=2)
def sentence_model(name: str, prompt: str | None = None, drops_unknown: bool = True) -> SentenceModel:
    """Load an encoder by its name on Hugging Face or its folder, ready to run. The last two are cached."""
    with opened(name) as files:
        layout = read_layout(files, prompt, drops_unknown=drops_unknown)
        network: Network
        if layout.is_static:
            network = TokenVectors(load_file(files.path(inside(layout.folder, "model.safetensors"))))
        elif graph := files.first(*(inside(layout.folder, file) for file in _GRAPHS)):
            network = _load_onnx(files, graph)
        else:
            network = OnnxNetwork(_converted(files, layout.folder))
        return SentenceModel(layout.tokenizer, network, layout.pooling, files.digest())


class Tunable(NamedTuple):
    """An encoder that can be fine-tuned, with its PyTorch weights on disk."""

    name: str
    folder: Path  # from which transformers can load the network
    layout: EncoderLayout


def tunable(name: str, prompt: str | None = None) -> Tunable:
    """Fetch an encoder for fine-tuning. Refuse one that has no PyTorch weights, or that ONNX cannot hold."""
    import_pytorch()
    with opened(pinned(name)) as files:
        layout = read_layout(files, prompt)
        if layout.is_static or not _weight_files(files, layout.folder):
            raise InputError(
                f"The encoder {name!r} cannot be fine-tuned: it has no transformer's weights for PyTorch. "
                f"Choose one that has them, such as {ENGLISH}, or leave fine-tuning out."
            )
        _converted(files, layout.folder)  # a network that ONNX cannot hold fails now, not once it is tuned
        return Tunable(name, _weights_folder(files, layout.folder), layout)


@lru_cache(maxsize=2)
def version_1_model(name: str) -> SentenceModel:
    """Load an encoder as embeddings of version 1 ran it, with their checksum, so answers stay the same."""
    with opened(name) as files:
        words, graph = files.path("tokenizer.json"), files.path(files.first(*_GRAPHS) or _GRAPHS[0])
        digest = hashlib.sha256(words.read_bytes() + graph.read_bytes()).hexdigest()
        definition = files.json("tokenizer.json", dict)
        tokenizer = Tokenizer(adjusted(definition, stated_length(definition) or 128))
        first_token = files.settings("1_Pooling/config.json").get("pooling_mode_cls_token")
        pooling = Pooling(("cls" if first_token else "mean",))
        return SentenceModel(tokenizer, OnnxNetwork(graph), pooling, digest)


@contextmanager
def opened(name: str) -> Iterator[EncoderFiles]:
    """Open an encoder's files, and turn any failure in the block into an InputError that names it."""
    for package in ("onnxruntime", "tokenizers"):
        import_extra(package, "encoder")
    files = EncoderFiles(name)
    try:
        yield files
    except (InputError, MemoryError):
        raise
    except NotSupported as error:
        raise files.refusal(f"it needs {error}, which taxolearn lacks", "Choose another.") from error
    except KeyError as error:
        raise files.refusal(f"its files lack {error}") from error
    except Exception as error:  # the errors of ONNX Runtime and of tokenizers share no other base
        raise files.refusal(error) from error


def _weight_files(files: EncoderFiles, folder: str) -> list[str]:
    """Return the names of the PyTorch weight files in a folder of the encoder, safetensors if it has them."""
    beside = [file for file in sorted(files.names) if file == inside(folder, posixpath.basename(file))]
    found = ([file for file in beside if re.fullmatch(form, posixpath.basename(file))] for form in _WEIGHTS)
    return next(filter(None, found), [])


def _weights_folder(files: EncoderFiles, folder: str) -> Path:
    """Fetch the PyTorch weights, and return the folder on disk from which transformers can load them."""
    import_pytorch()
    for file in _weight_files(files, folder):
        files.path(file)
    return files.path(inside(folder, "config.json")).parent


def import_pytorch() -> None:
    """Import PyTorch and the packages that go with it, or say which extra to install."""
    for package in ("torch", "transformers", "onnxscript"):
        import_extra(package, "fine-tune")


def _load_onnx(files: EncoderFiles, file: str) -> OnnxNetwork:
    """Load the ONNX graph that an encoder comes with, and fetch its external weights."""
    graph = files.path(file).read_bytes()
    for data in external_files(graph):
        files.path(inside(posixpath.dirname(file), data))
    network = OnnxNetwork(files.path(file))
    if "sentence_embedding" in network.outputs:
        network.output = "sentence_embedding"
    if network.output.endswith("logits"):
        raise ValueError("its network gives scores, not vectors")
    # Dynamic quantisation takes its scale from the whole batch.
    network.takes_batches &= b"DynamicQuantize" not in graph
    return network


def _converted(files: EncoderFiles, folder: str) -> Path:
    """Return the path of the ONNX form of PyTorch weights, which is made once and found by their checksum."""
    if not (weights := _weight_files(files, folder)):
        raise ValueError("it has neither onnx/model.onnx nor model.safetensors")
    target = (
        cache_folder("converted") / files.digest([*weights, inside(folder, "config.json")]) / "model.onnx"
    )
    if not target.is_file():
        source = _weights_folder(files, folder)
        from taxolearn._features.encoders.conversion import convert

        convert(source, target)
    return target
