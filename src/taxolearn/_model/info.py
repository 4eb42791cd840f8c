"""What a model can say about itself: its file, data, settings, promise and label tree."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np

from taxolearn._data.batch import Batch
from taxolearn._data.ledger import Ledger
from taxolearn._methods.scorer import HasTree
from taxolearn._methods.tree.label_tree import INNER, LabelTree
from taxolearn._model.file import Origin, model_id
from taxolearn._model.model import Model
from taxolearn._model.parts import Settings
from taxolearn._model.predictions import Request
from taxolearn._runtime.display import DisplayBlock, Displayed, DisplayTable
from taxolearn._runtime.errors import InputError
from taxolearn._taxonomy.taxonomy import Taxonomy
from taxolearn._trust.certificate import NEVER

_LEADING = 3  # labels in a cluster's name


class Info(Displayed):
    """A model's file, data, settings and promise. Print it.

    Attributes
    ----------
    facts : dict
        The same as plain data, under "model_id", "file", "data", "parts", "settings" and "promise".
        "file" is None unless the model's file is unchanged, and "promise" unless the model is calibrated.
    """

    def __init__(self, model: Model, precision: float, origin: Origin | None) -> None:
        self.facts: dict[str, Any] = {
            "model_id": model_id(model),
            "file": _file_facts(origin),
            "data": _data_facts(model),
            "parts": _part_facts(model),
            "settings": _plain(model.settings),
            "promise": _promise_facts(model, precision),
        }

    def _blocks(self) -> Iterator[DisplayBlock]:
        yield f"Model {self.facts['model_id']}"
        for title in ("file", "data", "parts", "settings"):
            if lines := list(_table_rows(self.facts[title] or {})):
                yield DisplayTable([title.capitalize(), ""], lines, "<<")
        promise = self.facts["promise"]
        yield promise["statement"] if promise else "It is not calibrated, so it promises no precision."


def _file_facts(origin: Origin | None) -> dict[str, object] | None:
    """Describe the model's file, or return None if there is none or it has changed.

    A model holds no time, so that equal training gives equal bytes. The date is its file's.
    """
    if origin is None or origin.checksum is None or Origin.of(origin.path) != origin:
        return None
    status = origin.path.stat()
    return {
        "name": origin.path.name,
        "written": datetime.fromtimestamp(status.st_mtime, UTC).isoformat(timespec="seconds"),
        "bytes": status.st_size,
        "checksum": origin.checksum.decode(),
    }


def _data_facts(model: Model) -> dict[str, object]:
    """Describe the rows, columns and labels that the model learned from."""
    ledger, schema, added = model.ledger, model.schema, model.corrections.added
    n_rows = None
    if ledger is not None:
        n_rows = ledger.n_own if isinstance(ledger, Ledger) else ledger.n_rows
    return {
        "rows": n_rows,
        "rows_from_updates": len(added) if added else 0,
        "columns": dict(schema.kinds) if schema.width is None else None,
        "matrix_width": schema.width,
        "label_columns": list(schema.reading.label),
        "labels": len(model.labels),
        "multi_label": not model.labels.exclusive,
        "categories": len(model.labels.taxonomy) if model.labels.taxonomy else None,
    }


def _part_facts(model: Model) -> dict[str, object]:
    """Say which optional parts the model has, and how large they are."""
    return {
        "features": model.features.width,
        "encoder": model.features.embedding.name if model.features.embedding else None,
        "second_stage": model.second_stage is not None,
        "cascade_gates": [round(early.gate, 3) for early in model.exits] or None,
        "examples": model.has_examples,
        "matches": len(model.overrides.keys) if model.overrides else None,
        "rules": len(model.overrides.rules) if model.overrides else None,
    }


def _promise_facts(model: Model, precision: float) -> dict[str, object] | None:
    """Describe the model's promise at this precision, or return None if it is not calibrated."""
    if model.certificate is None:
        return None
    promise = model.promise(precision)
    return {
        "precision": promise.precision,
        "guaranteed": promise.guaranteed,
        "rows": promise.rows,
        "accept_threshold": None if promise.accept_threshold == NEVER else promise.accept_threshold,
        "statement": str(promise),
    }


def _plain(value: object) -> object:
    """Turn settings into data that JSON can hold, without the taxonomy."""
    if isinstance(value, Settings):
        return _plain({"class": value.estimator} | value.parameters)
    if isinstance(value, dict):
        return {str(name): _plain(item) for name, item in value.items() if name != "taxonomy"}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else repr(value)


def _table_rows(facts: dict[str, object], indent: str = "  ") -> Iterator[list[str]]:
    """Yield a name and a formatted value for each fact but None. Nested facts are indented."""
    for name, value in facts.items():
        if isinstance(value, dict):
            yield [indent + name, ""]
            yield from _table_rows(value, indent + "  ")
        elif isinstance(value, list):
            yield [indent + name, ", ".join(map(str, value))]
        elif value is not None:
            yield [indent + name, f"{value:,}" if type(value) is int else str(value)]


def complexity_ratio(model: Model, batch: Batch, threads: int = 1) -> float:
    """Return the mean number of classifiers evaluated for a row's best label, over the number of labels."""
    costs = model.infer(batch, Request(probabilities=False, costs=True), threads).costs
    if costs is None:
        raise InputError("This model's method does not count classifiers, so it has no complexity ratio.")
    if not len(costs):
        raise InputError("X has no rows. Give at least one.")
    return float(costs.mean() / len(model.labels))


def learned_tree(model: Model) -> Taxonomy:
    """Return the label tree (of an ensemble, the last) as a taxonomy, with clusters named after labels."""
    if not isinstance(model.scorer, HasTree):
        raise InputError("This model's method has no label tree. Train it with a tree, such as kmeans.")
    tree, labels = model.scorer.trees[-1], model.labels
    ids = _node_ids(tree, labels.ids)
    parents: dict[str, list[str]] = {}
    for node, parent in enumerate(tree.parents[1:].tolist(), 1):
        own = parents.setdefault(ids[node], [])
        if parent:  # the root is no category
            own.append(ids[parent])
    names = {label: labels.hierarchy.name(label) for label in labels.ids}
    leading = _leading_labels(tree, model.supports)
    sizes = tree.paths(len(labels)).sum(axis=0)
    for node in np.flatnonzero(tree.labels == INNER)[1:]:
        shown = "; ".join(names[labels.ids[label]] or labels.ids[label] for label in leading[node])
        others = sizes[node] - len(leading[node])
        names[ids[node]] = f"{shown}; and {others:,} more" if others else shown
    return Taxonomy(parents, names=names)


def _node_ids(tree: LabelTree, label_ids: tuple[str, ...]) -> list[str]:
    """Give each node of a tree an id: its label's, or for a cluster its path.

    "cluster 2.1" is the first child of the root's second.
    """
    prefix = "cluster "
    while any(label.startswith(prefix) for label in label_ids):
        prefix = f"_{prefix}"
    ids = [prefix]
    for node, parent in enumerate(tree.parents[1:].tolist(), 1):
        label, place = tree.labels[node], node - tree.first_child[parent] + 1
        ids.append(f"{ids[parent]}{'.' if parent else ''}{place}" if label == INNER else label_ids[label])
    return ids


def _leading_labels(tree: LabelTree, supports: np.ndarray) -> list[list[int]]:
    """Return, for each node, the few labels below it that have the most training rows."""
    leading: list[list[int]] = [[] for _ in range(len(tree))]
    leaves = np.flatnonzero(tree.labels != INNER)
    for node in leaves[np.argsort(-supports[tree.labels[leaves]], kind="stable")].tolist():
        label = int(tree.labels[node])
        while node and len(leading[node]) < _LEADING:
            if label not in leading[node]:
                leading[node].append(label)
            node = tree.parents[node]
    return leading
