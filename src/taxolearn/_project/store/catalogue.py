"""What a project works with: its settings, taxonomies, rules and models."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from taxolearn._model.rules import Rule
from taxolearn._project.facts import ProjectSettings, Target, TrainedModel
from taxolearn._project.revisions import Revisions
from taxolearn._project.store.database import Database, as_json, now
from taxolearn._taxonomy.crosswalk import Crosswalk
from taxolearn._taxonomy.taxonomy import Taxonomy

_MODELS = "SELECT models.id, taxonomy, last_decision, rows, several, preset, model_id FROM models"


def settings(db: Database) -> ProjectSettings:
    """Read the project's settings."""
    values = read_value(db, "settings")
    assert isinstance(values, dict)
    return ProjectSettings(Target(**values.pop("target")), **values)


def write_settings(db: Database, settings: ProjectSettings) -> None:
    write_value(db, "settings", asdict(settings))


def read_value(db: Database, name: str) -> object:
    """Read a named JSON value from the table `settings`; None if it is not there."""
    return json.loads(db.value("SELECT value FROM settings WHERE name = ?", name) or "null")


def write_value(db: Database, name: str, value: object) -> None:
    """Store a named value in the table `settings`, as JSON."""
    db.execute(
        "INSERT INTO settings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET value = ?2", (name, as_json(value))
    )


class Migration(NamedTuple):
    """Where the project stood when it left store 1, whose exports had no stamps."""

    taxonomy: int
    last_decision: int


def migration(db: Database) -> Migration | None:
    """Return where the project stood when it was upgraded from store 1; None if it never was."""
    found = read_value(db, "migration")
    return Migration(*found) if isinstance(found, list) else None


def revisions(db: Database) -> Revisions:
    """Return all of the project's taxonomies, which are parsed only once."""
    if (version := db.latest("taxonomies")) not in db.parsed:
        stored = db.execute("SELECT nodes, crosswalk FROM taxonomies ORDER BY id").fetchall()
        taxonomies = [Taxonomy(**json.loads(nodes)) for nodes, _ in stored]
        crosswalks = [
            Crosswalk(old, new, json.loads(changes))
            for old, new, (_, changes) in zip(taxonomies, taxonomies[1:], stored[1:], strict=False)
        ]
        db.parsed[version] = Revisions(taxonomies[0], crosswalks)
    return db.parsed[version]


def taxonomy(db: Database) -> Taxonomy:
    """Return the taxonomy in force."""
    return revisions(db).taxonomy()


def add_taxonomy(db: Database, taxonomy: Taxonomy, changes: dict[str, list[str]] | None) -> None:
    """Store a taxonomy as the one in force. `changes` has the new codes of each old one that changed."""
    nodes = {
        "parents": {node: taxonomy.parents(node) for node in taxonomy},
        "names": {node: name for node in taxonomy if (name := taxonomy.name(node))},
        "synonyms": {node: texts for node in taxonomy if (texts := taxonomy.synonyms(node))},
        "descriptions": {node: text for node in taxonomy if (text := taxonomy.description(node))},
        "alt_ids": {node: codes for node in taxonomy if (codes := taxonomy.alt_ids(node))},
    }
    db.add("taxonomies", made_at=now(), nodes=as_json(nodes), crosswalk=as_json(changes))
    db.parsed = {}  # this transaction may yet fail, so other connections must not learn of the new one


def rule_set(db: Database) -> int:
    """Return the number of the rule set in force, or 0 if there has been none."""
    return db.latest("rule_sets")


def rules(db: Database, number: int | None = None) -> list[Rule]:
    """Return one set of rules; by default, that in force."""
    stored = db.value("SELECT rules FROM rule_sets WHERE id = ?", rule_set(db) if number is None else number)
    found = []
    for fields in json.loads(stored or "[]"):
        rule = Rule(**fields)
        labels = None if rule.labels is None else tuple(rule.labels)
        found.append(replace(rule, labels=labels, within=tuple(rule.within)))
    return found


def add_rules(db: Database, new: Sequence[Rule]) -> None:
    """Store rules as the set in force, unless they are that set already."""
    terms = [replace(rule, decided=0, agree=0) for rule in new]
    if terms != [replace(rule, decided=0, agree=0) for rule in rules(db)]:
        db.add("rule_sets", made_at=now(), rules=as_json(list(map(asdict, terms))))


def trained_models(db: Database) -> list[TrainedModel]:
    """Return the models that know the taxonomy in force and were not dropped, oldest first."""
    query = f"{_MODELS} WHERE taxonomy = ? AND NOT is_dropped ORDER BY id"
    return [TrainedModel(*each) for each in db.execute(query, (db.latest("taxonomies"),))]


def trained_models_by_number(db: Database) -> dict[int, TrainedModel]:
    """Return every model that the project has ever trained, by its number."""
    return {each[0]: TrainedModel(*each) for each in db.execute(_MODELS)}


def model_in_use(db: Database) -> TrainedModel | None:
    """Return the record of the model in use; None if no usable one knows the taxonomy in force."""
    found = db.execute(
        f"""{_MODELS} JOIN model_choices ON model = models.id WHERE taxonomy = ? AND NOT is_dropped
        ORDER BY model_choices.id DESC LIMIT 1""",
        (db.latest("taxonomies"),),
    ).fetchone()
    return None if found is None else TrainedModel(*found)


def next_model(db: Database) -> int:
    """Return the number that the next trained model will get."""
    return db.latest("models") + 1


def add_model(db: Database, training: TrainedModel, *, tested: int, correct: int, rival_correct: int) -> None:
    """Store a new model's record, with how many of the `tested` rows it and its rival got right."""
    contest = {"tested": tested, "correct": correct, "rival_correct": rival_correct}
    db.add("models", made_at=now(), **asdict(training), **contest)


def use_model(db: Database, number: int) -> None:
    """Make a model the one in use."""
    if (in_use := model_in_use(db)) is None or in_use.id != number:
        db.add("model_choices", model=number)


def dropped_models(db: Database) -> list[int]:
    """Return the numbers of the models that had learned from rows since removed or erased."""
    return db.column("SELECT id FROM models WHERE is_dropped")


def model_ids(db: Database) -> dict[int, str]:
    """Return the id of each model that the project has ever trained, by its number."""
    return dict(db.execute("SELECT id, model_id FROM models"))


def fill_in_model_ids(db: Database, id_of: Callable[[int], str]) -> None:
    """Store `id_of(number)` as the id of each model that has none, as after an upgrade."""
    for number in db.column("SELECT id FROM models WHERE model_id = ''"):
        db.execute("UPDATE models SET model_id = ? WHERE id = ?", (id_of(number), number))
