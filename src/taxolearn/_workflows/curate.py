"""Finding the rows that are worth people's time: labels that are probably wrong, and rows to label next."""

import heapq
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
from scipy import sparse

from taxolearn._data.batch import Batch
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import grouped_folds
from taxolearn._data.keys import batch_keys
from taxolearn._data.ledger import Ledger
from taxolearn._data.options import DataKeywords, DataOptions, ExampleKeywords
from taxolearn._data.schema import TEXT
from taxolearn._io.batches import read_batches
from taxolearn._io.examples import read_examples
from taxolearn._io.source import temporary_copy
from taxolearn._io.writer import renamed_inputs, write_table
from taxolearn._model.file import model_id
from taxolearn._model.model import Model
from taxolearn._model.predictions import Predictions, Request
from taxolearn._model.tables import answer_columns
from taxolearn._runtime.atomic import Place, check_output
from taxolearn._runtime.parameters import seed_of
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.labels import Label
from taxolearn._workflows.labelled import suspicion
from taxolearn._workflows.plan import Plan
from taxolearn._workflows.train import Training, weights_and_used_rows

_FOLDS = 5
_DEPTH = 20  # labels that are ranked for each row
_COMPARED = 1000  # rows of the suggested label, in search of the most similar
_QUOTED = 120  # characters

_SAMPLE = 20_000  # texts, at the least, that stand for a larger file
_POOL, _ROUND = 4000, 1000  # so many are chosen at a time, from so many of the least sure

_SUGGESTIONS = 3
_ROWS_READ_AT_ONCE = 50_000  # rows


@dataclass(frozen=True)
class Suspect:
    """A row whose label is probably wrong, as `suspects` returns it.

    Attributes
    ----------
    row : int
        Its position among the rows, from 0.
    label
        The least likely of its labels.
    suggested, suggested_name
        The label that the model prefers, and that category's name.
    confidence : float
        The model's probability for the suggestion, which is not calibrated.
    why : str
        The reason, in a sentence or two.
    """

    row: int
    label: Label
    suggested: Label
    suggested_name: str
    confidence: float
    why: str


def find_suspects(plan: Plan, corpus: Corpus, n: int | None, threads: int) -> list[Suspect]:
    """Find up to n rows on which a model that has not seen them prefers another label, most suspect first."""
    training = Training.of_folds(plan, corpus, threads)
    positions = weights_and_used_rows(plan, corpus)[1]  # of the training rows among those that the user gave
    corpus, parts, held_out, model = training.corpus, [], [], None
    keys, seed = corpus.keys[: corpus.n_own], seed_of(plan.random_state)
    for learned, tested in grouped_folds(keys, seed, _FOLDS, 1 / _FOLDS):
        model = training.fold_model(learned)
        # A model that has no example of a label cannot speak against it.
        is_unknown = np.bincount(corpus.take(learned).Y.indices, minlength=len(corpus.labels)) == 0
        Y = corpus.Y[tested]
        held_out.append(tested[(np.diff(Y.indptr) > 0) & ~(Y @ is_unknown).astype(bool)])
        parts.append(model.infer(corpus.batch.take(held_out[-1]), Request(_DEPTH), threads))
    if model is None:
        return []
    rows, ranking = np.concatenate(held_out), Predictions.join(parts).ranking
    scores, rivals, ranks = suspicion(ranking, corpus.Y[rows])
    chosen = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)][:n]
    suggested = ranking.numbers[chosen, rivals[chosen]]
    quotes = _quote_nearest(model, corpus, rows[chosen], suggested, threads)
    labels, suspects = corpus.labels, []
    for at, other, quote in zip(chosen.tolist(), suggested.tolist(), quotes, strict=True):
        own, ranked = corpus.Y[[rows[at]]].indices.tolist(), ranking.numbers[at].tolist()
        if unreached := [each for each in own if each not in ranked]:
            weakest, verdict = unreached[0], f"does not consider {labels.ids[unreached[0]]}"
        else:
            weakest = ranked[ranks[at]]
            verdict = f"puts {labels.ids[weakest]} in place {ranks[at] + 1}"
        suspects.append(
            Suspect(
                row=int(positions[rows[at]]),
                label=labels.values[weakest],
                suggested=labels.values[other],
                suggested_name=labels.hierarchy.name(labels.ids[other]),
                confidence=float(ranking.probabilities[at, rivals[at]]),
                why=f"A model that did not see this row prefers {labels.ids[other]}, and {verdict}.{quote}",
            )
        )
    return suspects


def _quote_nearest(
    model: Model, corpus: Corpus, rows: np.ndarray, suggested: np.ndarray, threads: int
) -> list[str]:
    """Write a sentence for each row that quotes the nearest text with its suggested label, or else ""."""
    sentences, by_label = [""] * len(rows), corpus.Y.tocsc()
    if not (columns := corpus.schema.named(TEXT)):
        return sentences
    for label in np.unique(suggested):
        places = np.flatnonzero(suggested == label)
        others = by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]][-_COMPARED:]
        if not len(others):
            continue
        X = model.features.rows(corpus.batch.take(rows[places]), threads).matrix
        Z = model.features.rows(corpus.batch.take(others), threads).matrix
        for place, nearness in zip(places, cosines(X, Z), strict=True):
            if nearness.max() > 0:
                text = " ".join(corpus.batch.texts(columns[0])[others[nearness.argmax()]].split())
                quoted = text if len(text) <= _QUOTED else f"{text[: _QUOTED - 3]}..."
                sentences[place] = f' The nearest text with {corpus.labels.ids[label]} is "{quoted}".'
    return sentences


def _unlearned_rows(model: Model, batch: Batch, n: int) -> np.ndarray:
    """Return the position of one row for each distinct text that the model has not learned.

    Of very many, it keeps a sample that is enough to pick n from: those with the lowest hashes.
    """
    keys, rows = np.unique(batch_keys(model.schema, batch), return_index=True)
    if isinstance(model.ledger, Ledger):
        rows = rows[~np.isin(keys, model.ledger.keys)]
    return np.sort(rows[: max(_SAMPLE, 4 * n)])


def pick(model: Model, batch: Batch, n: int, threads: int) -> np.ndarray:
    """Choose up to n varied rows that the model is unsure of, and return their positions, best first."""
    rows = _unlearned_rows(model, batch, n)
    if not len(rows):
        return rows
    ranking = model.infer(batch.take(rows), Request(2), threads).ranking
    doubt = 1 - ranking.probabilities[:, 0] + ranking.probabilities[:, 1:2].sum(axis=1)
    doubt[ranking.words[:, 0] <= 0] = 0  # an empty text teaches nothing
    left, chosen = np.argsort(-doubt, kind="stable"), list[int]()
    while count := min(n - len(chosen), len(left), _ROUND):
        pool = left[:_POOL]
        X = model.features.rows(batch.take(rows[pool]), threads).matrix
        best = _choose_covering(cosines(X, X), doubt[pool].astype(np.float32), count)
        chosen += pool[best].tolist()
        left = np.delete(left, best)
    return rows[chosen]


def _choose_covering(cosine: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Choose `count` rows so that the rows of high weight are each near a chosen one. Overwrites `cosine`.

    This is facility location: it greedily maximises the sum of each row's weight times its nearness to a
    chosen row. Gains only fall, so a stale one is a bound, and few need to be worked out again.
    """
    nearness = np.square(cosine.clip(0, out=cosine), out=cosine)
    np.fill_diagonal(nearness, 1)
    covered, chosen = np.zeros_like(weights), list[int]()
    gains = sorted(zip((-nearness @ weights).tolist(), range(len(weights)), strict=True))
    while len(chosen) < count:
        _, row = heapq.heappop(gains)
        gain = float((nearness[row] - covered).clip(0) @ weights)
        if gains and gain < -gains[0][0]:
            heapq.heappush(gains, (-gain, row))
        else:
            chosen.append(row)
            covered = np.maximum(covered, nearness[row])
    return chosen


def cosines(X: sparse.csr_array, Z: sparse.csr_array) -> np.ndarray:
    """Compute the cosine similarity between each row of X and each row of Z.

    Full columns, such as an encoder's, multiply faster as dense arrays.
    """
    is_dense = np.bincount(Z.indices, minlength=Z.shape[1]) > Z.shape[0] / 10
    products = (X[:, ~is_dense] @ Z[:, ~is_dense].T).toarray()
    products += X[:, is_dense].toarray() @ Z[:, is_dense].toarray().T
    products /= _row_lengths(X)[:, None]
    products /= _row_lengths(Z)
    return products


def _row_lengths(X: sparse.csr_array) -> np.ndarray:
    """Compute each row's Euclidean length, kept above 0 so that it can divide."""
    return np.sqrt(X.power(2).sum(axis=1)).clip(1e-9)


def write_suspects(
    plan: Plan,
    source: Place,
    target: Place | None,
    n: int | None,
    threads: int,
    *,
    protect_formulas: bool = True,
    **reading: Unpack[ExampleKeywords],
) -> int:
    """Write the rows of a labelled file that are probably mislabelled, with suggestions. Count them."""
    check_output(target, [source])
    is_stream = source == "-" or Path(source).is_fifo()  # which cannot be read twice
    with temporary_copy(source) if is_stream else nullcontext(source) as path:
        examples = read_examples(path, taxonomy=plan.taxonomy, **reading)
        log.info(examples.summary)
        suspects = find_suspects(*plan.read(examples, None), n, threads)
        places = [(examples.files[x.row] if examples.files else "", examples.lines[x.row]) for x in suspects]
        cells = {place: list[object]() for place in places}
        for records in read_batches(path, examples.schema, **DataOptions.among(reading)):
            for line, row in zip(records.lines, records.rows, strict=True):
                cells.get((records.file if examples.files else "", line), []).extend(row)
    added = ["suggested", "suggested_name", "why", "line"]
    if examples.files:
        added.append("file")
    header = [*renamed_inputs(records.columns, added), *added]
    with write_table(target, header, protect_formulas=protect_formulas) as write:
        write(
            [*cells[file, line], each.suggested, each.suggested_name, each.why, line, file][: len(header)]
            for each, (file, line) in zip(suspects, places, strict=True)
        )
    return len(suspects)


def write_picks(
    model: Model,
    source: Place,
    target: Place | None,
    n: int,
    threads: int,
    *,
    text: Sequence[str] = (),
    protect_formulas: bool = True,
    **reading: Unpack[DataKeywords],
) -> int:
    """Write the n rows of a file that are most worth labelling, with suggestions. Count them.

    Only the rows that may still be chosen stay in memory.
    """
    check_output(target, [source])
    batch, rows = None, []
    for records in read_batches(source, model.schema, text=text, size=_ROWS_READ_AT_ONCE, **reading):
        batch = model.read(records.X) if batch is None else batch.followed_by(model.read(records.X))
        rows += [[*cells, line] for cells, line in zip(records.rows, records.lines, strict=True)]
        kept = _unlearned_rows(model, batch, n)
        batch, rows = batch.take(kept), [rows[at] for at in kept]
    assert batch is not None
    chosen = pick(model, batch, n, threads)
    answers = answer_columns(model, model.infer(batch.take(chosen), Request(_SUGGESTIONS), threads))
    answers["model_id"] = [model_id(model)] * len(chosen)
    added = ["line", *answers]
    header = [*renamed_inputs(records.columns, added), *added]
    with write_table(target, header, protect_formulas=protect_formulas) as write:
        write([*rows[at], *more] for at, *more in zip(chosen, *answers.values(), strict=True))
    return len(chosen)
