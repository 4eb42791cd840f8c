"""Spending people's time well: the labels that are probably wrong, and the rows to label next."""

import heapq
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from taxolearn._data.batch import Batch
from taxolearn._data.corpus import Corpus
from taxolearn._data.folds import grouped_folds
from taxolearn._data.keys import batch_keys
from taxolearn._data.ledger import Ledger
from taxolearn._data.options import DataOptions
from taxolearn._data.schema import TEXT
from taxolearn._io.batches import read_batches
from taxolearn._io.examples import read_examples
from taxolearn._io.source import copied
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
from taxolearn._workflows.train import Training, weighed

_FOLDS, _DEPTH = 5, 20
_COMPARED = 1000  # rows of the suggested label, in search of the most similar
_QUOTED = 120  # characters

_SAMPLE = 20_000  # texts, at the least, that stand for a larger file
_POOL, _ROUND = 4000, 1000  # so many are chosen at a time, from so many of the least sure

_SUGGESTIONS = 3
_SIFTED_AT_ONCE = 50_000  # rows


@dataclass(frozen=True)
class Suspect:
    row: int  # its place among the rows, from 0
    label: Label  # the least likely of its labels
    suggested: Label
    suggested_name: str
    confidence: float  # in the suggestion; not calibrated
    why: str


def find_suspects(plan: Plan, corpus: Corpus, n: int | None, threads: int) -> list[Suspect]:
    """The rows for which another label beats one of their own, most suspect first."""
    training, places = Training.of_folds(plan, corpus, threads), weighed(plan, corpus)[1]
    corpus, parts, held_out, model = training.corpus, [], [], None
    keys, seed = corpus.keys[: corpus.n_own], seed_of(plan.random_state)
    for taught, tested in grouped_folds(keys, seed, _FOLDS, 1 / _FOLDS):
        model = training.fold_model(taught)
        # A model that has no example of a label cannot speak against it.
        is_unknown = np.bincount(corpus.take(taught).Y.indices, minlength=len(corpus.labels)) == 0
        Y = corpus.Y[tested]
        held_out.append(tested[(np.diff(Y.indptr) > 0) & ~(Y @ is_unknown).astype(bool)])
        parts.append(model.infer(corpus.batch.take(held_out[-1]), Request(_DEPTH), threads))
    if model is None:
        return []
    rows, ranking = np.concatenate(held_out), Predictions.join(parts).ranking
    scores, rivals, ranks = suspicion(ranking, corpus.Y[rows])
    chosen = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)][:n]
    suggested = ranking.numbers[chosen, rivals[chosen]]
    likes = _most_similar(model, corpus, rows[chosen], suggested, threads)
    labels, suspects = corpus.labels, []
    for at, other, like in zip(chosen.tolist(), suggested.tolist(), likes, strict=True):
        own, ranked = corpus.Y[[rows[at]]].indices.tolist(), ranking.numbers[at].tolist()
        if unreached := [each for each in own if each not in ranked]:
            weakest, verdict = unreached[0], f"does not consider {labels.ids[unreached[0]]}"
        else:
            weakest = ranked[ranks[at]]
            verdict = f"puts {labels.ids[weakest]} in place {ranks[at] + 1}"
        suspects.append(
            Suspect(
                int(places[rows[at]]),
                labels.values[weakest],
                labels.values[other],
                labels.hierarchy.name(labels.ids[other]),
                float(ranking.probabilities[at, rivals[at]]),
                f"A model that did not see this row prefers {labels.ids[other]}, and {verdict}.{like}",
            )
        )
    return suspects


def _most_similar(
    model: Model, corpus: Corpus, rows: np.ndarray, suggested: np.ndarray, threads: int
) -> list[str]:
    """For each row, a sentence that quotes the nearest text with the suggested label."""
    sentences, by_label = [""] * len(rows), corpus.Y.tocsc()
    if not (columns := corpus.schema.named(TEXT)):
        return sentences
    for label in np.unique(suggested):
        places = np.flatnonzero(suggested == label)
        others = by_label.indices[by_label.indptr[label] : by_label.indptr[label + 1]][-_COMPARED:]
        if not len(others):
            continue
        X, Z = (
            model.features.rows(corpus.batch.take(each), threads).matrix for each in (rows[places], others)
        )
        for place, nearness in zip(places, cosines(X, Z), strict=True):
            if nearness.max() > 0:
                text = " ".join(corpus.batch.texts(columns[0])[others[nearness.argmax()]].split())
                quoted = text if len(text) <= _QUOTED else f"{text[: _QUOTED - 3]}..."
                sentences[place] = f' The nearest text with {corpus.labels.ids[label]} is "{quoted}".'
    return sentences


def candidates(model: Model, batch: Batch, n: int) -> np.ndarray:
    """A row for each text that the model has not learned. The lowest hashes are a fair sample."""
    keys, rows = np.unique(batch_keys(model.schema, batch), return_index=True)
    if isinstance(model.ledger, Ledger):
        rows = rows[~np.isin(keys, model.ledger.keys)]
    return np.sort(rows[: max(_SAMPLE, 4 * n)])


def pick(model: Model, batch: Batch, n: int, threads: int) -> np.ndarray:
    """The places of up to n rows, best first."""
    rows = candidates(model, batch, n)
    if not len(rows):
        return rows
    ranking = model.infer(batch.take(rows), Request(2), threads).ranking
    doubt = 1 - ranking.probabilities[:, 0] + ranking.probabilities[:, 1:2].sum(axis=1)
    doubt *= ranking.words[:, 0] > 0  # an empty text teaches nothing
    left, chosen = np.argsort(-doubt, kind="stable"), list[int]()
    while count := min(n - len(chosen), len(left), _ROUND):
        pool = left[:_POOL]
        X = model.features.rows(batch.take(rows[pool]), threads).matrix
        best = _covering(cosines(X, X), doubt[pool].astype(np.float32), count)
        chosen += pool[best].tolist()
        left = np.delete(left, best)
    return rows[chosen]


def _covering(cosine: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    """Facility location: greedily maximise the sum of each row's weight times its nearness to a chosen row.

    Gains only fall, so a stale one is a bound, and few need to be worked out again.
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
    """Between each row of X and each of Z. Full columns, such as an encoder's, multiply faster dense."""
    is_dense = np.bincount(Z.indices, minlength=Z.shape[1]) > Z.shape[0] / 10
    products = (X[:, ~is_dense] @ Z[:, ~is_dense].T).toarray()
    products += X[:, is_dense].toarray() @ Z[:, is_dense].toarray().T
    products /= _lengths(X)[:, None]
    products /= _lengths(Z)
    return products


def _lengths(X: sparse.csr_array) -> np.ndarray:
    return np.sqrt(X.power(2).sum(axis=1)).clip(1e-9)


def write_suspects(
    plan: Plan,
    source: Place,
    target: Place | None,
    n: int | None,
    threads: int,
    *,
    protect_formulas: bool = True,
    **reading: Any,
) -> int:
    check_output(target, [source])
    is_stream = source == "-" or Path(source).is_fifo()  # which cannot be read twice
    with copied(source) if is_stream else nullcontext(source) as path:
        examples = read_examples(path, taxonomy=plan.taxonomy, **reading)
        log.info(examples.summary)
        suspects = find_suspects(*plan.read(examples, None), n, threads)
        places = [(examples.files[x.row] if examples.files else "", examples.lines[x.row]) for x in suspects]
        cells = {place: list[Any]() for place in places}
        for records in read_batches(path, examples.schema, **DataOptions.among(reading)):
            for line, row in zip(records.lines, records.rows, strict=True):
                cells.get((records.file if examples.files else "", line), []).extend(row)
    added = ["suggested", "suggested_name", "why", "line", *(["file"] if examples.files else [])]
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
    protect_formulas: bool = True,
    **reading: Any,
) -> int:
    """Only the candidates stay in memory."""
    check_output(target, [source])
    batch, rows = None, []
    for records in read_batches(source, model.schema, size=_SIFTED_AT_ONCE, **reading):
        batch = model.read(records.X) if batch is None else batch.then(model.read(records.X))
        rows += [[*cells, line] for cells, line in zip(records.rows, records.lines, strict=True)]
        kept = candidates(model, batch, n)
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
