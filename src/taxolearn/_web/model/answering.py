"""From the JSON of a request to a model's answers, in the shape of the responses."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from taxolearn._arrays.rows import offsets
from taxolearn._data.batch import Batch
from taxolearn._methods.tree.search.forest import Forest
from taxolearn._model.explanation import explain
from taxolearn._model.file import model_id
from taxolearn._model.model import Model
from taxolearn._model.overrides import MODEL
from taxolearn._model.predictions import NewTexts, Predictions, Request
from taxolearn._model.tables import Example, answer_tables, examples_of
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.ids import as_id
from taxolearn._taxonomy.labels import Label, id_lists_of
from taxolearn._taxonomy.search import CategorySearch
from taxolearn._trust.certificate import Promise
from taxolearn._trust.drift import LEAST_ROWS, drift_statement
from taxolearn._web.model import schemas

Json = dict[str, object]
Parsed = TypeVar("Parsed")

_RECENT, _TESTED_EVERY = 200, 5  # new texts of small requests
_QUICK_K, _QUICK_ROWS, _QUICK_SIZE = 10, 64, 10_000

_searches: WeakKeyDictionary[Model, CategorySearch] = WeakKeyDictionary()
_paths: WeakKeyDictionary[Model, dict[str, list[Json]]] = WeakKeyDictionary()


class AnswerOptions(NamedTuple):
    """A request's options, in hashable form. Requests with equal options can be answered together."""

    k: int = 1
    precision: float | None = None
    within: tuple[str | int, ...] | str | int | None = None
    outside: tuple[str | int, ...] | str | int | None = None
    examples: int = 0
    ignore_drift: bool = False

    @classmethod
    def of(cls, request: schemas.Options) -> Self:
        """Take the options from a request, with lists as tuples so that they can be a key."""
        values = (getattr(request, name) for name in cls._fields)
        return cls._make(tuple(value) if isinstance(value, list) else value for value in values)


class _RecentTexts:
    """The latest new texts of requests that are too small to be tested for drift on their own."""

    def __init__(self) -> None:
        self._lock, self._texts = threading.Lock(), list[NewTexts]()
        self._untested, self._warnings = 0, list[str]()

    def drift(self, model: Model, texts: NewTexts) -> list[str]:
        """Add some texts, and return the latest warnings of drift. The test is repeated every few texts."""
        with self._lock:
            self._texts.append(texts)
            self._untested += max(len(texts.keys), 1)
            if self._untested >= _TESTED_EVERY:
                joined = NewTexts.join(self._texts)
                latest = len(joined.keys) - 1 - np.unique(joined.keys[::-1], return_index=True)[1]
                self._texts, self._untested = [joined.take(np.sort(latest)[-_RECENT:])], 0
                self._warnings = model.drift(self._texts[0].profile(model.labels))
            return self._warnings


_recent_texts: WeakKeyDictionary[Model, _RecentTexts] = WeakKeyDictionary()


def _drift(model: Model, found: Predictions, options: AnswerOptions, is_batch: bool) -> list[str]:
    """Return the warnings of drift for a large batch on its own, or else for the server's recent texts."""
    texts = found.new_texts
    if is_batch and (profile := texts.profile(model.labels)).rows >= LEAST_ROWS:
        return model.drift(profile)
    return [] if options.ignore_drift else _recent_texts.setdefault(model, _RecentTexts()).drift(model, texts)


def is_quick(model: Model, inputs: Sequence[object], options: AnswerOptions) -> bool:
    """Tell whether an answer takes a few milliseconds at most, and so is not worth a thread."""
    is_light = isinstance(model.scorer, Forest) and not (model.features.embedding or model.overrides)
    is_plain = options.k <= _QUICK_K and options.within is None and options.outside is None
    return is_light and is_plain and len(inputs) <= _QUICK_ROWS and sum(map(_size, inputs)) <= _QUICK_SIZE


def predictions(
    model: Model, inputs: Sequence[object], options: AnswerOptions, is_batch: bool
) -> tuple[list[Json], Json]:
    """Return an answer for each input, and what they share: the model's id, and the promise.

    Unless `is_batch`, each input is a request of its own.
    """
    allowed, ids = model.allowed(options.within, options.outside), model.labels.ids
    promise = model.promise(options.precision, allowed=allowed) if options.precision else None
    request = Request(options.k, allowed, sets=True, promise=promise, examples=options.examples)
    found = model.infer(as_batch(model, inputs), request)
    promised = {"guaranteed": promise.guaranteed, "statement": str(promise), "drift": []} if promise else None
    if promise and allowed is None and (drift := _drift(model, found, options, is_batch)):
        statement = drift_statement(drift, reviewed=not options.ignore_drift)
        promised = {"guaranteed": False, "statement": statement, "drift": drift}
        found = found if options.ignore_drift else found.with_new_texts_reviewed()
    ranked = zip(found.ranking.numbers.tolist(), found.ranking.probabilities.tolist(), strict=True)
    rows: list[Json] = [
        {
            "suggestions": [_suggestion(model, ids[at], p) for at, p in zip(*row, strict=True) if at >= 0],
            "labels": None,
            "decision": None,
            "examples": None,
            "source": MODEL,
        }
        for row in ranked
    ]
    if found.sources is not None:
        for row, source in zip(rows, found.sources, strict=True):
            row["source"] = source
    if found.sets is not None:
        for row, labels in zip(rows, id_lists_of(found.sets, ids), strict=True):
            row["labels"] = [_category(model, label) for label in labels]
    if found.decisions is not None:
        answers, confidences = (table[:, 0].tolist() for table in answer_tables(model.labels, found))
        for row, action, *answer in zip(
            rows, found.decisions.actions.tolist(), answers, confidences, strict=True
        ):
            row["decision"] = {"action": action, **_suggestion(model, *answer)}
    if found.examples is not None:
        for row, examples in zip(rows, examples_of(model, found), strict=True):
            row["examples"] = list(map(_example, examples))
    if promise and promised and promised["guaranteed"]:
        covered = _are_guaranteed(promise, found)
        if is_batch:
            promised["guaranteed"] = bool(covered.all())
        else:  # each row is a request of its own
            for row, is_covered in zip(rows, covered.tolist(), strict=True):
                row["promise"] = promised | {"guaranteed": is_covered}
    return rows, {"promise": promised, "model_id": model_id(model)}


def _are_guaranteed(promise: Promise, found: Predictions) -> np.ndarray:
    """Mark the rows whose decision the guarantee covers.

    A guarantee for new texts covers no match or rule, and a known text needs one of its own.
    """
    assert found.offers
    assert found.decisions
    estimated = found.offers.settled if promise.known and promise.known.guaranteed else found.offers.known
    return ~(estimated & (found.decisions.accepted | found.decisions.backed_off))


def explanation(model: Model, row: object, shows_examples: bool) -> Json:
    """Explain the answer for one input, as the body of /explain."""
    found = explain(model, as_batch(model, [row]))
    alone = found.runner_up is None
    return {
        "answer": _suggestion(model, found.label, found.confidence),
        "runner_up": None if alone else _suggestion(model, found.runner_up, found.runner_up_confidence),
        "steps": [vars(step) for step in found.steps],
        "examples": list(map(_example, found.examples)) if shows_examples else [],
        "model_id": model_id(model),
    }


def branch(model: Model, node: str | None, offset: int, limit: int) -> Json:
    """Return a page of a category's children, or of the roots, as the body of /taxonomy."""
    hierarchy = model.labels.hierarchy
    children = hierarchy.roots if node is None else hierarchy.children(node)
    return {
        "path": [] if node is None else _path(model, node),
        "n_children": len(children),
        "n_labels": len(model.labels) if node is None else _category_with_sizes(model, node)["n_labels"],
        "children": [_category_with_sizes(model, child) for child in children[offset : offset + limit]],
        "model_id": model_id(model),
    }


def search(model: Model, query: str, limit: int) -> Json:
    """Find the categories that fit a query, as the body of /taxonomy/search."""
    if model not in _searches:
        _searches[model] = CategorySearch(model.labels.hierarchy)
    found = _searches[model].find(query, limit)
    categories = [_category_with_sizes(model, each.id) | {"path": _path(model, each.id)} for each in found]
    return {"categories": categories, "model_id": model_id(model)}


def _category_with_sizes(model: Model, node: str) -> Json:
    """Return a category's id and name, with its numbers of children and of labels."""
    hierarchy = model.labels.hierarchy
    sizes = {
        "n_children": len(hierarchy.children(node)),
        "n_labels": int(model.fallbacks.sizes[hierarchy.index(node)]),
    }
    return _category(model, node) | sizes


def description(model: Model, shows_examples: bool) -> Json:
    """Say what the model reads and gives, for the body of /model."""
    return {
        "columns": model.schema.names,
        "matrix_width": model.schema.width,
        "n_labels": len(model.labels),
        "multi_label": not model.labels.exclusive,
        "calibrated": model.certificate is not None,
        "has_examples": shows_examples and model.has_examples,
        "model_id": model_id(model),
    }


def warm(model: Model) -> None:
    """Take every route once, so that no request waits for compiling, an import or an index."""
    row = dict.fromkeys(model.schema.names or ["0"], 1 if model.schema.width else None)
    precision = 0.95 if model.certificate else None
    for within in (None, model.labels.ids[0]):
        predictions(
            model,
            [row],
            AnswerOptions(5, precision, within, examples=int(model.has_examples), ignore_drift=True),
            True,
        )
    with suppress(InputError):  # not every method can explain itself
        explanation(model, row, False)


def _category(model: Model, node: str) -> Json:
    """Return a category's id and name."""
    return {"id": node, "name": model.labels.hierarchy.name(node)}


def _example(found: Example) -> Json:
    """Return a training row in the shape of a response."""
    return {"id": as_id(found.label), "name": found.name, "text": found.text, "similarity": found.similarity}


def _path(model: Model, node: str) -> list[Json]:
    """Return the id and name of each category from a root down to this one. Paths are cached."""
    try:
        return _paths[model][node]
    except KeyError:
        path = [_category(model, step) for step in model.labels.hierarchy.path(node)]
        return _paths.setdefault(model, {}).setdefault(node, path)


def _suggestion(model: Model, label: Label | None, confidence: float) -> Json:
    """Return a category's id, name and path, with a confidence."""
    path = _path(model, as_id(label))
    return {**path[-1], "confidence": confidence, "path": path}


def as_batch(model: Model, inputs: Sequence[object]) -> Batch:
    """Check a request's inputs, and turn them into a batch for the model."""
    schema = model.schema
    if schema.width is None:
        return model.read(_read_each(lambda row: _cells(row, schema.names), inputs))
    rows = _read_each(lambda row: _numbers(row, schema.names, schema.width or 0), inputs)
    columns = np.array([column for row in rows for column in row], np.int64)
    values = np.array([value for row in rows for value in row.values()], float)
    return model.read(
        sparse.csr_array((values, columns, offsets(list(map(len, rows)))), (len(rows), schema.width))
    )


def count_characters(row: object) -> int:
    """Count the characters in all the texts of an input."""
    return sum(len(cell) for cell in _values(row) if isinstance(cell, str))


def _size(row: object) -> int:
    """Count the characters and the numbers of an input."""
    return sum(len(cell) if isinstance(cell, str | list) else 1 for cell in _values(row))


def _values(row: object) -> Iterable[object]:
    """Return the cells of an input, whether it is an object, a list or a lone text."""
    if isinstance(row, dict):
        return row.values()
    return row if isinstance(row, list) else [row]


def _read_each(read: Callable[[object], Parsed], inputs: Sequence[object]) -> list[Parsed]:
    """Apply `read` to each input, and add the input's place to any error."""
    rows = []
    try:
        for row in inputs:
            rows.append(read(row))  # noqa: PERF401, as the error needs the count so far
    except InputError as error:
        raise InputError(f"Input {len(rows)} (counting from 0) {error}") from None
    return rows


def _cells(row: object, names: list[str]) -> list[object]:
    """Return an input's cells in the order of these columns, and refuse another shape."""
    if isinstance(row, dict):
        if missing := [name for name in names if name not in row]:
            raise InputError(f"lacks the columns {listing(missing)}. Give null for an empty one.")
        return [row[name] for name in names]
    cells = [row] if isinstance(row, str) else row
    if not isinstance(cells, list) or len(cells) != len(names):
        form = "a text, or an object" if len(names) == 1 else "an object"
        raise InputError(f"must be {form} with the columns {listing(names, 20)}.")
    return cells


def _numbers(row: object, names: list[str], width: int) -> dict[int, float]:
    """Check an input for a model of a matrix, and return its numbers by column number."""
    if isinstance(row, dict) and names:
        row = _cells(row, names)
    if isinstance(row, list) and len(row) == width:
        numbers = dict(enumerate(row))
    elif isinstance(row, dict) and all(key.isdecimal() and len(key) < 12 and int(key) < width for key in row):
        numbers = {int(key): value for key, value in row.items()}
    else:
        keys = "names" if names else f"numbers (0 to {width - 1})"
        raise InputError(f"must be a list of {width:,} numbers, or an object from column {keys} to numbers.")
    if wrong := [
        value for value in numbers.values() if not (isinstance(value, int | float) and abs(value) < 1e38)
    ]:
        raise InputError(f"must hold only finite numbers, not {listing(wrong)}.")
    return numbers
