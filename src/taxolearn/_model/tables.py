"""A model's answers in the forms that callers show."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._data.texts import Coded
from taxolearn._methods.scorer import ScoresNodes
from taxolearn._model.model import Model
from taxolearn._model.predictions import ACTIONS, Predictions, Request
from taxolearn._taxonomy.labels import Label, Labels, id_lists_of
from taxolearn._trust.fallbacks import subtree_probabilities

_STEPS = 10_000  # a confidence is written with four decimals
_CONFIDENCES = (np.arange(_STEPS + 1) / _STEPS).tolist()

_answers: WeakKeyDictionary[Labels, dict[bool, tuple[np.ndarray, list[str]]]] = WeakKeyDictionary()


def answer_tables(labels: Labels, found: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Return the answers and their confidence, rows by ranks. After a parent come its candidates."""
    if found.decisions is None:
        return labels.named(found.ranking.numbers), found.ranking.probabilities
    codes, confidence = _answer_codes(labels, found)
    return _answers_by_code(labels, True)[0].take(codes), confidence


def _answer_codes(labels: Labels, found: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Return `answer_tables` with a number for each answer: 0 for none, then the labels, then the nodes."""
    codes, confidence = found.ranking.numbers + 1, found.ranking.probabilities
    if found.decisions is None:
        return codes, confidence
    confidence, rows = confidence.copy(), np.flatnonzero(found.decisions.backed_off)
    codes[rows, 1:], confidence[rows, 1:] = codes[rows, :-1], confidence[rows, :-1]
    codes[rows, 0] = 1 + len(labels) + found.decisions.parents[rows]
    confidence[rows, 0] = found.decisions.parent_confidence[rows]
    return codes, confidence


def _answers_by_code(labels: Labels, with_nodes: bool) -> tuple[np.ndarray, list[str]]:
    """Return the value and the name of each answer that `_answer_codes` can give."""
    kept = _answers.setdefault(labels, {})
    if with_nodes not in kept:
        nodes = labels.hierarchy.ids if with_nodes else ()
        values = np.array([None, *labels.values, *map(labels.value_of, nodes)], object)
        kept[with_nodes] = values, ["", *map(labels.hierarchy.name, (*labels.ids, *nodes))]
    return kept[with_nodes]


def decision_records(labels: Labels, found: Predictions) -> np.recarray:
    """Return a record for each row: `predicted`, `confidence`, `decision`, then `predicted_2` and so on."""
    assert found.decisions is not None
    answers, confidence = answer_tables(labels, found)
    columns = {
        "predicted": answers[:, 0],
        "confidence": confidence[:, 0],
        "decision": found.decisions.actions,
    }
    for rank in range(1, answers.shape[1]):
        columns |= {f"predicted_{rank + 1}": answers[:, rank], f"confidence_{rank + 1}": confidence[:, rank]}
    return np.rec.fromarrays(list(columns.values()), names=list(columns))  # type: ignore[call-overload]


def probability_table(model: Model, batch: Batch, threads: int) -> np.ndarray:
    """Return the probability of every label, rows by labels.

    Where one label is true, those that the search did not reach share what is left.
    """
    ranking = model.infer(batch, Request(len(model.labels)), threads).ranking
    left = np.zeros(len(batch))
    if model.labels.exclusive:
        unreached = np.maximum((ranking.numbers < 0).sum(axis=1), 1)
        left = np.maximum(1 - ranking.probabilities.sum(axis=1), 0) / unreached
    table = np.repeat(left[:, None], len(model.labels) + 1, axis=1)
    np.put_along_axis(table, ranking.numbers, ranking.probabilities, axis=1)
    return np.ascontiguousarray(table[:, :-1])


def learned_subtrees(model: Model) -> ScoresNodes | None:
    """Return the scorer if it has probabilities of its own for subtrees, and otherwise None."""
    return model.scorer if isinstance(model.scorer, ScoresNodes) and model.scorer.node_ids else None


def subtree_table(model: Model, batch: Batch, nodes: Iterable[object] | None, threads: int) -> np.ndarray:
    """Return the probability that each row lies under each of these nodes, or of all, rows by nodes.

    A subtree never gets less than a label or a subtree inside it.
    """
    labels, by_label = model.labels, probability_table(model, batch, threads)
    chosen = slice(None) if nodes is None else list(map(labels.hierarchy.index, nodes))
    if (scorer := learned_subtrees(model)) is None:
        return subtree_probabilities(by_label, labels.ancestry[:, chosen], labels.exclusive)
    by_node = np.zeros((len(labels.hierarchy), len(batch)))
    learned = scorer.node_probabilities(model.features.rows(batch, threads))
    by_node[list(map(labels.hierarchy.index, scorer.node_ids))] = learned.T
    paths = np.split(labels.ancestry.indices, labels.ancestry.indptr[1:-1])
    for path, calibrated in zip(paths, by_label.T, strict=True):
        by_node[path] = np.maximum(by_node[path], calibrated)
    return by_node[chosen].T


@dataclass(frozen=True)
class Example:
    """A training row like the one in hand."""

    text: str
    label: Label
    name: str
    similarity: float  # from 0 to 1


def examples_of(model: Model, found: Predictions) -> list[tuple[Example, ...]]:
    """Return each row's nearest training rows with their texts. One with several labels may recur."""
    if found.examples is None or (kept := model.precedents) is None:
        return [()] * len(found.ranking.numbers)

    def example(row: int, cosine: float) -> Example:
        label = model.labels.values[kept.label(row)]
        return Example(kept.text(row), label, model.labels.hierarchy.name(label), cosine)

    def examples(rows: list[int], cosines: list[float]) -> tuple[Example, ...]:
        return tuple(example(row, cosine) for row, cosine in zip(rows, cosines, strict=True) if row >= 0)

    nearest = zip(found.examples.rows.tolist(), found.examples.cosines.tolist(), strict=True)
    return [examples(rows, cosines) for rows, cosines in nearest]


def answer_columns(model: Model, found: Predictions) -> dict[str, list]:
    """Return the columns that a file or a data frame gets, as lists."""
    return {name: list(cells) for name, cells in coded_columns(model, found).items()}


def coded_columns(model: Model, found: Predictions) -> dict[str, Sequence[object]]:
    """Return the columns that a file or a data frame gets, most of them without an object for each cell."""
    columns: dict[str, Sequence[object]] = {}
    codes, confidence = _answer_codes(model.labels, found)
    values, names = _answers_by_code(model.labels, found.decisions is not None)
    for rank in range(codes.shape[1]):
        suffix = f"_{rank + 1}" if rank else ""
        columns[f"predicted{suffix}"] = Coded(values, codes[:, rank])
        columns[f"predicted_name{suffix}"] = Coded(names, codes[:, rank])
        steps = np.rint(confidence[:, rank] * _STEPS).astype(np.int32)
        columns[f"confidence{suffix}"] = Coded(_CONFIDENCES, steps)
    if found.decisions is not None:
        columns["decision"] = Coded(ACTIONS, found.decisions.codes)
    if found.sources is not None:
        columns["predicted_by"] = found.sources.tolist()
    if found.sets is not None:
        separator = model.schema.reading.label_sep or "|"
        columns["predicted_labels"] = list(map(separator.join, id_lists_of(found.sets, model.labels.ids)))
    if found.examples is not None:
        nearest = examples_of(model, found)
        for rank in range(found.examples.rows.shape[1]):
            examples = [own[rank] if rank < len(own) else None for own in nearest]
            columns[f"example_{rank + 1}"] = [each.text if each else "" for each in examples]
            columns[f"example_label_{rank + 1}"] = [each.label if each else None for each in examples]
    return columns
