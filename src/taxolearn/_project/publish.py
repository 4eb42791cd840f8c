"""Writing one model file that answers as the project does: by its matches, then its rules, then its model."""

from dataclasses import dataclass, replace

import numpy as np

from taxolearn._data.keys import exact_keys
from taxolearn._data.schema import CATEGORICAL, Schema
from taxolearn._io.table import heading_key
from taxolearn._model.file import model_id, write_model
from taxolearn._model.model import Model
from taxolearn._model.overrides import Overrides
from taxolearn._model.rules import Rule
from taxolearn._project.exchange.overwriting import check_target
from taxolearn._project.facts import Offer, Row, as_table, match_key
from taxolearn._project.machine import Machine
from taxolearn._project.sources.matches import Matches
from taxolearn._project.sources.rules import rule_score
from taxolearn._project.store import batches, catalogue
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._runtime.atomic import Place
from taxolearn._runtime.errors import InputError, counted, listing
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import CANNOT_BE_CODED, LabelSet
from taxolearn._taxonomy.taxonomy import with_roots

Match = tuple[LabelSet, float]  # its labels, which are none if people disagree, and its score
_DISPUTED: Match = (), 0.0


@dataclass(frozen=True)
class Published:
    """What `Project.publish` wrote. Print it.

    Attributes
    ----------
    model_id : str
        The file's id, which its answers carry.
    model : int
        The model's number in the project.
    matches, rules : int
        How many known texts and rules the file holds.
    columns : list of str
        The columns that a file to predict must have.
    """

    model_id: str
    model: int
    matches: int
    rules: int
    columns: list[str]

    def __str__(self) -> str:
        return (
            f"Published model {self.model} as {self.model_id}, with {counted(self.matches, 'known text')} "
            f"and {counted(self.rules, 'rule')}. It reads {listing(self.columns, 20)}."
        )


def publish(store: Store, target: Place, threads: int) -> Published:
    """Write the model in use to a file, with the project's matches and rules built in."""
    check_target(store, target)
    with store.reading() as db:
        training = catalogue.model_in_use(db)
        if training is None or not store.model_path(training.id).exists():
            raise InputError("The project has no model to publish. Add examples, and run it.")
        machine = Machine.load(store, db, threads)
        assert machine.model
        model, schema = machine.model, machine.model.schema
        matches = _matches(db, schema, model.labels.exclusive)
        rules, columns = _rules(db, schema, machine.scored_rules(db))
    wider = replace(schema, kinds=schema.kinds | dict.fromkeys(columns, CATEGORICAL), rule_columns=columns)
    model = _with_overrides(replace(model, schema=wider), matches, rules)
    write_model(model, target)
    n_matches = sum(match != _DISPUTED for match in matches.values())
    return Published(model_id(model), training.id, n_matches, len(rules), wider.names)


def _matches(db: Database, schema: Schema, exclusive: bool) -> dict[int, Match]:
    """Return the labels and the score of a match for every decided text, by the model's key for it."""
    source, matches = Matches(db), dict[int, Match]()
    for chunk in batches.decided_texts(db):
        rows = [Row(0, 0, "", key, [], inputs) for key, inputs in chunk if match_key(inputs) == key]
        keys = exact_keys(schema, schema.read(as_table(schema, (row.inputs for row in rows))))
        for key, offer in zip(keys.tolist(), source.offer(rows, [Offer()] * len(rows)), strict=True):
            if not (offer.source or offer.is_held):
                continue
            match = _DISPUTED
            if offer.labels is not None and not (exclusive and len(offer.labels) > 1):
                match = offer.labels or (CANNOT_BE_CODED,), offer.score or 0.0
            # The project tells "a>b" from "a > b", and a model does not.
            matches[key] = match if matches.get(key, match)[0] == match[0] else _DISPUTED
    return matches


def _rules(db: Database, schema: Schema, rules: list[Rule]) -> tuple[list[Rule], tuple[str, ...]]:
    """Return the rules with the project's names for its columns, and the further columns that they read."""
    uploads = [batch.upload for batch in batches.all_batches(db)]
    names = {heading_key(name): name for upload in uploads for name in upload.columns}
    names |= {heading_key(own): name for upload in uploads for name, own in upload.headings.items()}
    names |= {heading_key(name): name for name in schema.kinds}
    kept = []
    for rule in rules:
        if not rule.column:
            kept.append(rule)
        elif heading_key(rule.column) in names:
            kept.append(replace(rule, column=names[heading_key(rule.column)]))
        else:
            log.warning(f"The rule on {rule.condition} is left out, since no batch has that column.")
    further = (rule.column for rule in kept if rule.column and rule.column not in schema.kinds)
    return kept, tuple(dict.fromkeys(further))


def _with_overrides(model: Model, matches: dict[int, Match], rules: list[Rule]) -> Model:
    """Return a copy of the model that answers by these matches and rules before it predicts."""
    if model.labels.exclusive:  # it has no way to give several labels
        rules = [replace(x, labels=None, review=True) if len(x.labels or ()) > 1 else x for x in rules]
    keys = sorted(matches)
    label_sets = sorted({(), *(labels for labels, _ in matches.values())})
    places = {labels: at for at, labels in enumerate(label_sets)}
    overrides = Overrides(
        np.array(keys, np.int64),
        np.array([places[matches[key][0]] for key in keys], np.int32),
        np.array([matches[key][1] for key in keys], float),
        tuple(places),
        tuple(rules),
        np.array(list(map(rule_score, rules)), float),
    )
    unlearned = sorted(overrides.ids - model.labels.numbers.keys())
    taxonomy = with_roots(model.labels.hierarchy, [x for x in unlearned if x == CANNOT_BE_CODED])
    labels = replace(model.labels, values=(*model.labels.values, *unlearned), taxonomy=taxonomy)
    return replace(model, labels=labels, overrides=overrides)
