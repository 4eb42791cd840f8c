"""Fine-tuning an encoder to tell labels apart, on a schedule. Importing this module imports PyTorch.

Each label has a vector, which starts at the centroid of its rows. The loss is the cross-entropy of
softmax(20 · cosine) against a row's labels, which share one unit of probability.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse

from taxolearn._features.encoders.conversion import TokenStates, compact_graph
from taxolearn._features.encoders.loading import Tunable, opened
from taxolearn._features.encoders.model import Pooling, StoredEncoder
from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import log, progress

_EPOCHS, _MOST_EPOCHS, _FEWEST_STEPS = 4, 12, 250
_NEGLIGIBLE = 0.1  # of the rows. So few are not worth embedding all rows once more
_BATCH_ROWS = 64
_BATCH_TOKENS = 2048  # of one pass through the network; this bounds the memory
_CENTROID_ROWS = 8  # of each label
_WARM_UP = 0.1  # of the work
_SLACK = 0.05  # of the budget, so that a slow first step does not make the result depend on the clock
_TIMED_SECONDS = 10

_SCALE = 20.0
_ENCODER_RATE, _LABEL_RATE = 1.5e-4, 2e-3
_RATED_WIDTH = 384  # wider networks need a lower rate
_CENTROID_SHARE = 0.25  # of the budget, at most


class Stage(NamedTuple):
    """A stage of fine-tuning, with its batches laid out."""

    title: str
    rows: np.ndarray  # that it may draw on
    steps: list[np.ndarray]  # the rows of each, which have like lengths
    rate: float  # as a share of the usual peak


def planned_stages(lengths: np.ndarray, held_out: np.ndarray, rng: np.random.Generator) -> list[Stage]:
    """Plan fine-tuning: a stage without the `held_out` rows and, if those are many, a short one with them.

    The second mixes them with as many other rows, lest those be forgotten. Few rows get more epochs.
    """
    early, late = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    epochs = min(max(_EPOCHS, _FEWEST_STEPS // math.ceil(len(early) / _BATCH_ROWS)), _MOST_EPOCHS)
    stages = [Stage("Fine-tuning", early, _batches_by_length([early] * epochs, lengths, rng), 1.0)]
    if len(late) > _NEGLIGIBLE * len(lengths):
        mixed = [np.append(late, rng.permutation(early)[: len(late)]) for _ in range(epochs * 3 // 4)]
        steps = _batches_by_length(mixed, lengths, rng)
        stages.append(Stage("Fine-tuning on the held-out rows", np.arange(len(lengths)), steps, 0.5))
    return stages


def _batches_by_length(
    epochs: list[np.ndarray], lengths: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Cut each epoch's rows into batches of similar lengths, in random order."""
    steps = []
    for rows in epochs:
        ordered = rows[np.argsort(lengths[rows] + rng.random(len(rows)))]
        batches = np.array_split(ordered, math.ceil(len(rows) / _BATCH_ROWS))
        steps += [batches[at] for at in rng.permutation(len(batches))]
    return steps


def label_samples(Y: sparse.csr_array, rng: np.random.Generator) -> list[np.ndarray]:
    """Draw a few rows of each label, in rounds. The first round has a row of every label."""
    by_label = Y.tocsc()
    members = [rng.permutation(rows) for rows in np.split(by_label.indices, by_label.indptr[1:-1])]
    rounds, taken = [], np.zeros(Y.shape[0], bool)
    for at in range(_CENTROID_ROWS):
        rows = np.unique(np.concatenate([own[at : at + 1] for own in members]))
        rounds.append(rows[~taken[rows]])
        taken[rows] = True
    return [rows for rows in rounds if len(rows)]


def passes(rows: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    """Sort rows by length, and cut them into parts that each fit in one pass through the network."""
    rows = rows[np.argsort(lengths[rows], kind="stable")]
    parts, start = [], 0
    for end in range(1, len(rows)):
        if (end + 1 - start) * lengths[rows[end]] > _BATCH_TOKENS:
            parts.append(rows[start:end])
            start = end
    return [*parts, rows[start:]]


def learning_rate(done: float) -> float:
    """Return the learning rate, as a share of its peak, when a share `done` of the work is done.

    It warms up and then decays, both linearly.
    """
    return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


def paced(
    costs: np.ndarray, seconds: float, title: str, clock: Callable[[], float] = time.monotonic
) -> Iterator[float]:
    """Yield the share of the work that is done in the middle of each step, until `seconds` run out.

    If the steps fall behind the budget, the clock sets that share, so the learning rate still decays to zero.
    """
    started, has_estimated = clock(), False
    shares = costs / costs.sum()
    for step, (before, share) in enumerate(zip(np.cumsum(shares) - shares, shares, strict=True)):
        elapsed = clock() - started
        if elapsed >= seconds:
            log.info(f"{title} ran out of time after {step:,} of {len(costs):,} steps.")
            return
        if elapsed >= _TIMED_SECONDS and step and not has_estimated:
            has_estimated = True
            log.info(f"{title} {_time_estimate(elapsed / before, seconds)}")
        yield max(before + share / 2, (elapsed / seconds - _SLACK) / (1 - _SLACK))


def _time_estimate(needed: float, budget: float) -> str:
    """Say how long a stage will take, and whether its budget cuts it short."""
    if needed <= budget:
        return f"will take about {_duration(needed)}."
    return f"would take about {_duration(needed)}. Its time budget cuts that to {_duration(budget)}."


def _duration(seconds: float) -> str:
    """Spell a duration in seconds, minutes or hours."""
    if seconds < 100:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 6000 else f"{seconds / 3600:.0f} hours"


class SentenceVectors(torch.nn.Module):
    """A transformer and its pooling in PyTorch: from token ids to a unit vector for each text."""

    def __init__(self, folder: Path, pooling: Pooling) -> None:
        super().__init__()
        self.states, self.pooling = TokenStates(folder), pooling

    @property
    def device(self) -> torch.device:
        return self.states.transformer.device

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        return self.pooling(torch, self.states(input_ids))

    @torch.no_grad()
    def width(self) -> int:
        """Return the length of its vectors."""
        return self(torch.ones((1, 8), dtype=torch.int64, device=self.device)).shape[1]

    def padded(self, tokens: Sequence[np.ndarray]) -> torch.Tensor:
        """Embed texts of different lengths in one padded batch. They must come in order of length."""
        device, lengths = self.device, np.array([len(ids) for ids in tokens])
        mask = np.arange(lengths[-1]) < lengths[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(tokens)
        with torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device)):
            states = self.states(torch.as_tensor(ids, device=device), torch.as_tensor(mask, device=device))
        kinds, counts = np.unique(lengths, return_counts=True)
        runs = zip(states.float().split(counts.tolist()), kinds.tolist(), strict=True)
        return torch.cat([self.pooling(torch, run[:, :length]) for run, length in runs])


def fine_tuned(
    source: Tunable,
    texts: Sequence[str],
    Y: sparse.csr_array,
    weights: np.ndarray,
    held_out: np.ndarray,
    *,
    seconds: float,
    threads: int,
    seed: int,
) -> list[StoredEncoder]:
    """Fine-tune an encoder on labelled texts, and return it as it is after each stage.

    The first has not seen the rows `held_out`.
    """
    tokenizer, rng = source.layout.tokenizer, np.random.default_rng(seed)
    tokens = [np.array(tokenizer.ids(text), np.int32) for text in texts]
    has_tokens = np.array([len(ids) > 0 for ids in tokens], bool)
    rows = np.flatnonzero(has_tokens & (weights != 0) & (Y.sum(axis=1) > 0))
    is_held_out = np.isin(rows, held_out)
    if len(np.unique(Y[rows[~is_held_out]].indices)) < 2:
        raise InputError("Fine-tuning needs texts of two labels or more. Give more, or leave it out.")
    data = _TrainingRows([tokens[row] for row in rows], Y[rows], weights[rows])
    stages = planned_stages(data.lengths, is_held_out, rng)
    work, results = [data.costs(stage).sum() for stage in stages], []
    with _torch_settings(threads, seed) as device:
        with opened(source.name):
            network = SentenceVectors(source.folder, source.layout.pooling)
        labels = np.zeros((Y.shape[1], network.width()), np.float32)
        for stage, cost in zip(stages, work, strict=True):
            labels = _train(network.to(device), labels, data, stage, seconds * cost / sum(work), rng)
            with opened(source.name):
                results.append(StoredEncoder.of(compact_graph(network.cpu()), tokenizer))
    return results


class _TrainingRows:
    """The tokens and weighted targets of the rows that fine-tuning learns from."""

    def __init__(self, tokens: list[np.ndarray], Y: sparse.csr_array, weights: np.ndarray) -> None:
        self.tokens, self.lengths = tokens, np.array([len(ids) for ids in tokens])
        shares = sparse.diags_array(weights / weights.mean() / Y.sum(axis=1))
        self.targets = (shares @ Y).astype(np.float32).tocsr()

    def costs(self, stage: Stage) -> np.ndarray:
        """Count the tokens in each step of a stage."""
        return np.array([self.lengths[rows].sum() for rows in stage.steps])

    def vectors(
        self, network: SentenceVectors, rows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
        """Embed rows a part at a time, and yield each part's row numbers and vectors."""
        for part in passes(rows, self.lengths):
            yield part, network.padded([self.tokens[row] for row in part])


def _train(
    network: SentenceVectors,
    earlier: np.ndarray,
    data: _TrainingRows,
    stage: Stage,
    seconds: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Train the network in place for one stage, and return the labels' vectors, which start from `earlier`.

    A label that has had no row has zeros.
    """
    started, found = time.monotonic(), earlier.copy()
    taught = np.unique(data.targets[stage.rows].indices)
    if len(new := taught[~earlier[taught].any(axis=1)]):
        found[new] = _centroids(network, data, stage.rows, new, started + _CENTROID_SHARE * seconds, rng)
    labels = torch.nn.Parameter(torch.as_tensor(found[taught], device=network.device))
    targets, optimizer = data.targets[:, taught], _optimizer(network, labels)
    peaks, shown = [stage.rate * group["lr"] for group in optimizer.param_groups], 0.0
    pace = paced(data.costs(stage), started + seconds - time.monotonic(), stage.title)
    network.train()
    with progress(stage.title, 1.0) as advance:
        for rows, done in zip(stage.steps, pace, strict=False):
            for part, vectors in data.vectors(network, rows):
                wanted = torch.as_tensor(targets[part].toarray(), device=network.device)
                loss = -(wanted * torch.log_softmax(_SCALE * vectors @ _unit(labels).T, 1)).sum()
                (loss / len(rows)).backward()
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * learning_rate(done)
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            optimizer.step()
            optimizer.zero_grad()
            advance(done - shown)
            shown = done
    network.eval()
    found[taught] = _unit(labels).detach().cpu().numpy()
    return found


@torch.no_grad()
def _centroids(
    network: SentenceVectors,
    data: _TrainingRows,
    rows: np.ndarray,
    labels: np.ndarray,
    deadline: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a starting vector for each of `labels`: the mean direction of a few of its rows.

    A label none of whose rows is reached by the deadline starts in a random direction.
    """
    targets, reached, vectors = data.targets[:, labels], [], []
    rounds = [rows[sample] for sample in label_samples(targets[rows], rng)]
    with progress("Placing the labels", sum(map(len, rounds))) as advance:
        for part, found in chain.from_iterable(data.vectors(network, sample) for sample in rounds):
            reached.append(part)
            vectors.append(found.cpu().numpy())
            advance(len(part))
            if time.monotonic() > deadline:
                break
    sums = torch.as_tensor(targets[np.concatenate(reached)].T @ np.concatenate(vectors))
    return _unit(torch.where(sums.any(1, keepdim=True), sums, torch.randn_like(sums))).numpy()


def _optimizer(network: SentenceVectors, labels: torch.Tensor) -> torch.optim.Optimizer:
    """Make the AdamW optimizer for the network and the labels' vectors.

    The words' own vectors stay frozen: they are most of the weights, and a step sees few of them.
    """
    words = network.states.transformer.get_input_embeddings().requires_grad_(False)
    tuned = [weights for weights in network.parameters() if weights.requires_grad]
    rate = _ENCODER_RATE * min(1, _RATED_WIDTH / words.embedding_dim) ** 1.5
    return torch.optim.AdamW(
        [{"params": tuned, "lr": rate}, {"params": [labels], "lr": _LABEL_RATE}], fused=True
    )


def _unit(vectors: torch.Tensor) -> torch.Tensor:
    """Scale each row to length 1."""
    return torch.nn.functional.normalize(vectors)


def _has_bfloat16(device: torch.device) -> bool:
    """Tell whether a device computes in bfloat16 natively. Emulating it is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def _torch_settings(threads: int, seed: int) -> Iterator[torch.device]:
    """Set PyTorch's threads and seed for the block, and yield the best device.

    Both are restored afterwards.
    """
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    before = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.set_num_threads(threads)
        try:
            yield device
        finally:
            torch.set_num_threads(before)
