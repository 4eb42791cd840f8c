"""PyTorch networks to ONNX. Importing this module imports PyTorch."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import onnx_ir as ir
import torch
import transformers
from onnx_ir.passes.common import ClearMetadataAndDocStringPass

from taxolearn._features.encoders.model import OnnxNetwork
from taxolearn._runtime.progress import progress

_FEWEST_HALVED = 4096  # smaller tensors, such as biases and constants, keep their precision


class TokenStates(torch.nn.Module):
    """A transformer from a folder, which gives a state for each token. The folder's own code is never run."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        with _quietly():
            config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
            kind = (
                transformers.AutoModelForTextEncoding if "t5" in config.model_type else transformers.AutoModel
            )
            self.transformer, report = kind.from_pretrained(
                folder,
                dtype=torch.float32,
                attn_implementation="eager",
                trust_remote_code=False,
                output_loading_info=True,
            )
        # transformers fills the gaps with random numbers.
        if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
            raise ValueError(f"its weights lack {missing[0]}")
        self.eval()

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor | None = None) -> torch.Tensor:
        return self.transformer(input_ids=input_ids, attention_mask=attention_mask)[0]


def convert(source: Path, target: Path) -> None:
    """Convert the PyTorch encoder in the folder `source` to the ONNX file `target`.

    The graph and its weights go into the new folder of `target`, whole or not at all.
    """
    with tempfile.TemporaryDirectory(dir=target.parent.parent) as scratch:
        network, draft = TokenStates(source), Path(scratch, "draft", target.name)
        draft.parent.mkdir()
        ir.save(_exported(network), draft, external_data=f"{target.name}_data")
        _check(network, OnnxNetwork(draft))
        with suppress(OSError):  # another process was quicker
            draft.parent.rename(target.parent)


def compact_graph(network: torch.nn.Module) -> bytes:
    """Export a network as one self-contained ONNX graph, with its matrices stored in 16 bits.

    They are widened when it is loaded.
    """
    model = _exported(network)
    graph = model.graph
    for value in list(graph.initializers.values()):
        weights = value.const_value.numpy()
        if weights.dtype == np.float32 and weights.size >= _FEWEST_HALVED and np.abs(weights).max() < 6e4:
            half = ir.val(f"{value.name}.half", const_value=ir.tensor(weights.astype(np.float16)))
            half.dtype, half.shape = ir.DataType.FLOAT16, value.shape
            widen = ir.node("Cast", [half], {"to": ir.DataType.FLOAT})
            value.replace_all_uses_with(widen.outputs[0])
            del graph.initializers[value.name]
            graph.register_initializer(half)
            graph.insert_before(graph[0], widen)
    content = ir.to_proto(model).SerializeToString()
    _check(network, OnnxNetwork(content))
    return content


def _exported(network: torch.nn.Module) -> ir.Model:
    """Export a network to ONNX, for any number of texts and of tokens."""
    any_size = torch.export.Dim.DYNAMIC
    with progress("Converting the encoder to ONNX"), _quietly():
        model = torch.onnx.export(
            network.eval(),
            (_sample(2, 8),),
            input_names=["input_ids"],
            dynamic_shapes=({0: any_size, 1: any_size},),
            dynamo=True,
            verbose=False,
        ).model
    ClearMetadataAndDocStringPass()(model)  # they hold the paths of this machine's source files
    return model


def _check(network: torch.nn.Module, converted: OnnxNetwork) -> None:
    """Raise ValueError unless the ONNX form gives the network's own vectors.

    An export can freeze the shape of its sample, so other shapes are tried.
    """
    for ids in (_sample(1, 3), _sample(3, 13)):
        with torch.no_grad():
            expected = network(ids).numpy()
        if not np.linalg.norm(converted(ids.numpy()) - expected) <= 0.02 * np.linalg.norm(expected):
            raise ValueError("it gives other vectors once it is converted to ONNX")


def _sample(n_texts: int, n_tokens: int) -> torch.Tensor:
    """Make a batch of made-up token ids."""
    return torch.arange(n_texts * n_tokens).reshape(n_texts, n_tokens) % 3 + 2


@contextmanager
def _quietly() -> Iterator[None]:
    """Silence the progress bars and notes of PyTorch and transformers, meant for their developers."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "transformers", "onnxscript", "onnx_ir")]
    levels, had_bars = [each.level for each in loggers], transformers.logging.is_progress_bar_enabled()
    try:
        with warnings.catch_warnings(action="ignore"):
            transformers.logging.disable_progress_bar()
            for each in loggers:
                each.setLevel(logging.ERROR)
            yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)
        if had_bars:
            transformers.logging.enable_progress_bar()
