"""Moving every row and rule to a revised taxonomy, whole or not at all."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

from taxolearn._io.crosswalks import read_crosswalk
from taxolearn._project.database import Database, as_json, latest, scalar
from taxolearn._project.files import Options
from taxolearn._project.judging import waiting_audits
from taxolearn._project.labels import CANNOT_BE_CODED, as_set, as_stored, unpacked
from taxolearn._project.matches import refresh_matches
from taxolearn._project.rules import Rule, stored_rules, write_rules
from taxolearn._project.settings import change_setting
from taxolearn._project.store import Store, write_taxonomy
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.crosswalk import Crosswalk
from taxolearn._taxonomy.taxonomy import Taxonomy


def revise(store: Store, taxonomy: Taxonomy, data: Any, options: Options) -> str:
    """Say what happened. The caller holds `store.alone`."""
    with store.writing() as db:
        version, old = latest(db, "taxonomies"), store.taxonomy(db)
        if old == taxonomy and (data is None or _is_last_revision(store, db, data, options)):
            return "The project has this taxonomy already. Nothing changed."
        crosswalk = (
            Crosswalk(old, taxonomy, {}) if data is None else read_crosswalk(data, old, taxonomy, **options)
        )
        rules = stored_rules(db)
        _check_gaps(db, crosswalk, rules)
        db.execute(
            "INSERT INTO former_labels SELECT row, ?, labels FROM answers WHERE labels NOT NULL", (version,)
        )
        write_taxonomy(db, taxonomy, crosswalk.changes)
        moved, split = _move_rows(db, crosswalk)
        write_rules(db, [_moved_rule(rule, crosswalk) for rule in rules])
        change_setting(db, "model", None)
        db.execute("DELETE FROM suspects")
    return (
        f"Revised the taxonomy: {moved:,} rows moved to a new code, and {split:,} have a code that was split."
    )


def _is_last_revision(store: Store, db: Database, data: Any, options: Options) -> bool:
    """A crosswalk that reuses codes must not move the rows twice."""
    if (version := latest(db, "taxonomies")) == 1:
        return False
    try:
        changes = read_crosswalk(data, store.taxonomy(db, version - 1), store.taxonomy(db), **options).changes
    except InputError:
        return False
    return changes == json.loads(scalar(db, "SELECT crosswalk FROM taxonomies WHERE id = ?", version))


def _check_gaps(db: Database, crosswalk: Crosswalk, rules: list[Rule]) -> None:
    users = {code: f"the rule {rule}" for rule in rules for code in (*(rule.labels or ()), *rule.within)}
    for labels, choices, row in db.execute(
        "SELECT labels, iif(checked, NULL, choices), min(row) FROM answers GROUP BY 1, 2"
    ):
        user = f"the row {listing([scalar(db, 'SELECT name FROM rows WHERE id = ?', row)])}"
        users |= dict.fromkeys(chain(unpacked(labels), *json.loads(choices or "[]")), user)
    gaps = {code: user for code, user in users.items() if not crosswalk.targets([code])}
    if gaps:
        code, user = next(iter(gaps.items()))
        raise InputError(
            f"The new taxonomy lacks {listing(gaps)}, and no crosswalk says what becomes of them. "
            f"{listing([code])} is used by {user}. "
            "Give each a line of a crosswalk with the columns 'old' and 'new'."
        )


def _move_rows(db: Database, crosswalk: Crosswalk) -> tuple[int, int]:
    def candidates(labels: str | None, choices: str | None) -> str | None:
        """For each of a row's labels, if any is split."""
        if choices is None and (labels is None or crosswalk.moved(unpacked(labels)) is not None):
            return None
        groups = json.loads(choices) if choices else [[label] for label in unpacked(labels)]
        return as_json(list(map(crosswalk.targets, groups)))

    def listed(labels: str | None) -> str | None:
        return None if labels is None else as_json(crosswalk.targets(json.loads(labels)))

    def moved(labels: str | None) -> str | None:
        return as_stored(crosswalk.moved(as_set(labels)))

    functions: list[Callable[..., str | None]] = [moved, candidates, listed]
    for function in functions:
        db.create_function(function.__name__, -1, cache(function))
    # An audit cannot judge answers that have no single new code, so its batch is answered again.
    for audit in waiting_audits(db):
        batch = audit["batch"]
        if scalar(
            db, "SELECT 1 FROM answers WHERE batch = ? AND step NOT NULL AND moved(frozen) IS NULL", batch
        ):
            db.execute("UPDATE batches SET basis = NULL WHERE id = ?", (batch,))
            db.execute("UPDATE answers SET accepted = 0 WHERE batch = ?", (batch,))
    n_moved = scalar(db, "SELECT count(*) FROM answers WHERE moved(labels) != labels")
    db.execute(
        """UPDATE answers SET choices = candidates(labels, iif(checked, NULL, choices)),
        decided = moved(decided), matched = moved(matched), ruled = moved(ruled),
        predicted = moved(predicted), frozen = moved(frozen),
        step = iif(moved(frozen) IS NULL, NULL, step), drawn = drawn AND moved(frozen) IS NOT NULL,
        suggestions = listed(suggestions), branch = listed(branch)"""
    )
    split = db.execute(
        """UPDATE answers SET matched = NULL, ruled = NULL, predicted = NULL, frozen = NULL, step = NULL,
        drawn = 0, accepted = 0, since = ?, priority = abs(key % 1000) / 1000.0,
        suggestions = (SELECT json_group_array(atom) FROM json_tree(choices) WHERE atom IS NOT NULL)
        WHERE choices IS NOT NULL""",
        (latest(db, "decisions"),),
    ).rowcount
    refresh_matches(db, "SELECT key FROM answers WHERE disputed")  # a merge may have settled it
    return n_moved, split


def _moved_rule(rule: Rule, crosswalk: Crosswalk) -> Rule:
    """One whose label was split limits its rows to the candidates."""
    if rule.labels is not None and (labels := crosswalk.moved(rule.labels)) is not None:
        return replace(rule, labels=labels)
    within = [code for code in crosswalk.targets(rule.labels or rule.within) if code != CANNOT_BE_CODED]
    return replace(rule, labels=None, within=tuple(within), review=not within)
