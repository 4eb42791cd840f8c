"""Moving a project to a revised taxonomy, whole or not at all."""

from dataclasses import replace

from taxolearn._data.options import CrosswalkKeywords
from taxolearn._io.crosswalks import read_crosswalk
from taxolearn._model.rules import Rule
from taxolearn._project.revisions import Revisions
from taxolearn._project.store import answers, catalogue, proposals, queue
from taxolearn._project.store.database import Database
from taxolearn._project.store.folder import Store
from taxolearn._runtime.errors import InputError, listing
from taxolearn._taxonomy.crosswalk import Crosswalk
from taxolearn._taxonomy.ids import CANNOT_BE_CODED
from taxolearn._taxonomy.taxonomy import Taxonomy


def revise(
    store: Store, taxonomy: Taxonomy, data: object, options: CrosswalkKeywords, *, dry_run: bool
) -> str:
    """Put a new taxonomy in force, move the labels by the crosswalk in `data`, and say what that did.

    The caller holds `store.exclusive`.
    """
    with store.reading() as db:
        revisions = catalogue.revisions(db)
    old = revisions.taxonomy()
    if old == taxonomy and (data is None or _is_last_revision(revisions, data, options)):
        return "The project has this taxonomy already. Nothing changed."
    if data is None:
        crosswalk = Crosswalk(old, taxonomy, {})
    else:
        crosswalk = read_crosswalk(data, old, taxonomy, **options)
    with store.writing() as db:
        rules = catalogue.rules(db)
        _check_gaps(db, crosswalk, rules)
        proposals.keep_former_labels(db)
        catalogue.add_taxonomy(db, taxonomy, crosswalk.changes)
        catalogue.add_rules(db, [_moved_rule(rule, crosswalk) for rule in rules])
        queue.replace_suspects(db, [])
        answers.refresh_all(db)
        moved, split = proposals.moved_and_split(db)
        if dry_run:
            db.rollback()
            return (
                f"It would move {moved:,} rows to a new code, and split the code of {split:,}. Nothing "
                "changed."
            )
    return (
        f"Revised the taxonomy: {moved:,} rows moved to a new code, and {split:,} have a code that was split."
    )


def _is_last_revision(revisions: Revisions, data: object, options: CrosswalkKeywords) -> bool:
    """Tell whether a crosswalk was just applied. One that reuses codes must not move the rows twice."""
    if not revisions.crosswalks:
        return False
    last = revisions.crosswalks[-1]
    try:
        return read_crosswalk(data, last.old, last.new, **options).changes == last.changes
    except InputError:
        return False


def _check_gaps(db: Database, crosswalk: Crosswalk, rules: list[Rule]) -> None:
    """Raise an `InputError` if a code that a row or a rule uses has no place in the new taxonomy."""
    users: dict[str, str] = {}  # what uses each code
    for rule in rules:
        users |= dict.fromkeys((*(rule.labels or ()), *rule.within), f"the rule {rule.condition}")
    users |= {code: f"the row {listing([id])}" for code, id in proposals.codes_in_use(db)}
    if gaps := {code: user for code, user in users.items() if not crosswalk.targets([code])}:
        code, user = next(iter(gaps.items()))
        raise InputError(
            f"The new taxonomy lacks {listing(gaps)}, and no crosswalk says what becomes of them. "
            f"{listing([code])} is used by {user}. "
            "Give each a line of a crosswalk with the columns 'old' and 'new'."
        )


def _moved_rule(rule: Rule, crosswalk: Crosswalk) -> Rule:
    """Return a rule with its codes in the new taxonomy.

    One whose label was split limits its rows to the candidates.
    """
    if rule.labels is not None and (labels := crosswalk.moved(rule.labels)) is not None:
        return replace(rule, labels=labels)
    within = [code for code in crosswalk.targets(rule.labels or rule.within) if code != CANNOT_BE_CODED]
    return replace(rule, labels=None, within=tuple(within), review=not within)
