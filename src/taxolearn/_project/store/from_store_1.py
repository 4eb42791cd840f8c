"""Turns store 1, which kept each row's state in one table, into the facts that explain that state.

No certificate is copied. Its audit and the decisions are, and it is worked out from those like any other.
"""

import json
import secrets
from dataclasses import asdict, replace
from hashlib import sha256
from itertools import accumulate
from typing import TypedDict

from taxolearn._io.table import heading_key
from taxolearn._project.facts import PRECISION, TOO_FEW_TO_AUDIT, ProjectSettings, Round, Target, Upload
from taxolearn._project.store import audits, catalogue
from taxolearn._project.store.database import Database, as_json, from_json, unpacked

_OLD_TABLES = (
    *("taxonomies", "rule_sets", "rows", "decisions", "models", "audits", "verdicts", "former_labels"),
    *("settings", "batches", "answers", "suspects", "skips"),
)
# Who proposed the answer that a row was frozen with.
_SOURCE = """CASE WHEN coalesce(frozen, predicted) IS NULL THEN NULL
    WHEN frozen IS NULL OR score IS NULL OR (score = confidence AND frozen = predicted) THEN 'model'
    WHEN frozen = ruled THEN 'rule' ELSE 'match' END"""


class _OldColumns(TypedDict):
    """What store 1 remembered of its files' columns."""

    kinds: dict[str, str]
    label: str | None
    label_sep: str | None
    options: dict[str, dict[str, str | int]]  # by the file's ending


def set_aside(db: Database) -> None:
    """Rename store 1's tables to old_*, and drop the indexes, triggers and tables that are made anew."""
    made_anew = "SELECT type, name FROM sqlite_schema WHERE type IN ('index', 'trigger') AND sql NOT NULL"
    for kind, name in db.execute(made_anew).fetchall():
        db.execute(f"DROP {kind} {name}")
    for table in ("row_words", "decision_words", "leases"):
        db.execute(f"DROP TABLE {table}")
    for table in _OLD_TABLES:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")


def copy_facts(db: Database) -> None:
    """Fill the new tables from the renamed old ones, and then drop those."""
    old = {name: json.loads(value) for name, value in db.execute("SELECT * FROM old_settings")}
    target = Target(PRECISION, old["precision"], old["confidence_level"])
    catalogue.write_settings(db, ProjectSettings(target, old["preset"], old["seed"], secrets.token_hex(16)))
    for table in ("taxonomies", "rule_sets", "former_labels", "suspects"):
        db.execute(f"INSERT INTO {table} SELECT * FROM old_{table}")
    db.execute("INSERT INTO skips (who, key) SELECT who, key FROM old_skips")
    db.execute(
        """INSERT INTO models
        SELECT id, made_at, taxonomy, last_decision, rows, ?, ?, '', tested, correct, rival_correct, 0
        FROM old_models""",
        (old["several"], old["preset"]),
    )
    if old["model"] is not None:
        db.add("model_choices", model=old["model"])
    _copy_rows(db, old["columns"])
    _copy_decisions(db)
    for (batch,) in db.execute("SELECT id FROM old_batches").fetchall():
        _copy_answers(db, batch, target)
    _copy_recodings(db)
    db.execute(
        "INSERT INTO suggestions SELECT row, ?, ?, suggestions FROM old_answers WHERE suggestions NOT NULL",
        (old["model"] or 0, db.latest("taxonomies")),
    )
    catalogue.write_value(db, "migration", [db.latest("taxonomies"), db.latest("decisions")])
    for table in _OLD_TABLES:
        db.execute(f"DROP TABLE old_{table}")


def _copy_rows(db: Database, known: _OldColumns) -> None:
    """Copy store 1's batches and rows, and make up an upload for each batch from what it remembered."""
    db.execute("INSERT INTO batches SELECT id, name FROM old_batches")
    db.execute("INSERT INTO rows SELECT id, batch, name FROM old_rows JOIN old_answers ON row = id")
    db.execute(
        "INSERT INTO versions SELECT id, id, key, cells, inputs FROM old_rows JOIN old_answers ON row = id"
    )
    endings = list(known["options"].items()) or [("", {})]
    for batch, added_at, stored, id_column in db.execute(
        "SELECT id, added_at, columns, id_column FROM old_batches"
    ).fetchall():
        columns, digest = json.loads(stored), sha256()
        by_key = {heading_key(name): name for name in reversed(columns)}
        for (cells,) in db.execute(
            "SELECT cells FROM old_rows JOIN old_answers ON row = id WHERE batch = ? ORDER BY id", (batch,)
        ):
            digest.update(repr(from_json(cells)).encode())
        label_keys = map(heading_key, (known["label"] or "label", "label", "labels"))
        labels = [by_key[key] for key in label_keys if key in by_key]
        headings = {name: by_key[heading_key(name)] for name in known["kinds"] if heading_key(name) in by_key}
        separator = None if known["label_sep"] == "|" else known["label_sep"]
        upload = Upload(
            digest.hexdigest(), columns, known["kinds"], headings, id_column, labels[:1], separator
        )
        # Store 1 kept options by the files' endings, and not which batch had which.
        for ending, options in endings:
            db.add(
                "uploads",
                batch=batch,
                made_at=added_at,
                reading=as_json(asdict(replace(upload, ending=ending, options=options))),
            )


def _copy_decisions(db: Database) -> None:
    """Copy store 1's decisions. There, each replaced the one before it on its own row, and no other."""
    db.execute(
        """INSERT INTO decisions
            (id, row, batch, key, kind, reach, labels, who, taxonomy, seen, undoes, note, made_at, shown,
            model, request)
        SELECT id, row, batch, key, kind, kind != 'undo'
        AND supersedes NOT NULL, coalesce(own.labels, '[]'), who,
            taxonomy, iif(kind = 'example', 0, act - 1), iif(kind = 'undo', supersedes, NULL), note, made_at,
            coalesce(shown, '[]'), model, request
        FROM old_decisions AS own JOIN old_answers USING (row) ORDER BY id"""
    )


def _copy_answers(db: Database, batch: int, target: Target) -> None:
    """Copy a batch's machine answers as one round, after one round for each of its earlier audits."""
    basis, current, model, rule_set, promise, drift = db.execute(
        "SELECT basis, audit, model, rule_set, promise, drift FROM old_batches WHERE id = ?", (batch,)
    ).fetchone()
    if basis is None and current is None:
        return
    warnings = tuple(json.loads(drift))
    round = Round(
        0, batch, True, target, db.latest("taxonomies"), model, rule_set or 0, promise or "", warnings
    )
    earlier = db.execute(
        """SELECT model, look, first_step, step, coalesce(verdicts.sample, 0), coalesce(errors, 0)
        FROM old_audits LEFT JOIN old_verdicts AS verdicts ON audit = id WHERE batch = ? AND id IS NOT ?""",
        (batch, current),
    ).fetchall()
    # Their samples are lost, so each look counts as spent. One that was drawn again unseen has the same look.
    current_look = db.value("SELECT look FROM old_audits WHERE id = ?", current)
    spent = {each[1]: each for each in earlier if each[1] != current_look}
    for own_model, look, first_step, step, sample, errors in spent.values():
        number = audits.add_round(db, replace(round, model=own_model, promise=""))
        audit = audits.add_audit(db, number, "model", look, first_step)
        db.add(
            "verdicts", audit=audit, made_at="", step=step, sample=sample, errors=errors, asks_rulings=False
        )
        db.add("closings", audit=audit, round=number)
    number = audits.add_round(db, round)
    audit_of = _split_audit(db, batch, current, number) if current is not None else {}
    db.create_function("audit_of", 1, audit_of.get)
    db.execute(
        f"""INSERT INTO proposals (row, round, key, since, source, labels, score, origin, basis, audit, step,
            is_drawn, is_sampled, priority, is_held, branch)
        SELECT row, ?2, key, since, by, coalesce(frozen, predicted), score, iif(by = 'match', NULL, rule),
            CASE WHEN own NOT NULL OR NOT accepted OR by IS NULL THEN NULL
                WHEN by = 'model' AND ?3 = 'promise' THEN 'promised' ELSE 'unaudited' END,
            own, iif(own IS NULL, NULL, step), drawn AND own NOT NULL,
            own NOT NULL AND key IN (SELECT key FROM old_answers WHERE batch = ?1 AND drawn),
            priority, held, branch
        FROM (
            SELECT *, {_SOURCE} AS by, iif(step IS NULL, NULL, audit_of({_SOURCE})) AS own
            FROM old_answers WHERE batch = ?1 AND since NOT NULL AND choices IS NULL
        )""",
        (batch, number, basis),
    )
    _find_origins(db, number)
    # Either a run was due, or a promise stood in for an audit whose evidence had been dropped.
    if basis is None or (basis == "promise" and spent):
        live = [each for each in audits.all_audits(db, batch) if not each.is_closed]
        audits.add_round(db, replace(round, model=None, promise=""), live)


def _split_audit(db: Database, batch: int, old: int, round: int) -> dict[str, int]:
    """Turn one of store 1's audits into one for each source, and return their numbers by the source.

    A random sample of all their rows is a random sample of each one's.
    """
    look, first_step = db.execute("SELECT look, first_step FROM old_audits WHERE id = ?", (old,)).fetchone()
    verdict = db.execute(
        "SELECT made_at, step, sample, errors FROM old_verdicts WHERE audit = ?", (old,)
    ).fetchone()
    made_at, passed, sample, sample_errors = verdict or ("", None, 0, 0)
    members, numbers = f"FROM old_answers WHERE batch = {batch} AND step NOT NULL", {}
    for source in db.column(f"SELECT DISTINCT {_SOURCE} {members}"):
        steps = db.execute(
            f"SELECT step, count(*) {members} AND {_SOURCE} = ? GROUP BY 1", (source,)
        ).fetchall()
        errors = db.value(
            f"SELECT count(*) {members} AND {_SOURCE} = ? AND checked AND labels != frozen", source
        )
        if source != "model" and sum(rows for _, rows in steps) <= TOO_FEW_TO_AUDIT and not errors:
            continue
        # Testing must not start where the source has hardly a row. That depends on no one's decision.
        totals = list(accumulate(rows for _, rows in steps))
        half = next(step for (step, _), total in zip(steps, totals, strict=True) if total >= totals[-1] / 2)
        last = steps[-1][0]
        if passed is not None:
            last = min(passed, last)
        numbers[source] = audits.add_audit(db, round, source, look, min(max(first_step, half), last))
        if verdict is not None:
            step = None if passed is None else last
            counts = {"sample": sample, "errors": sample_errors, "asks_rulings": False}
            db.add("verdicts", audit=numbers[source], made_at=made_at, step=step, **counts)
    return numbers


def _find_origins(db: Database, round: int) -> None:
    """Store, for each match in a round, the decision that it copied."""
    revisions = catalogue.revisions(db)
    db.create_function(
        "gives", 3, lambda labels, version, own: revisions.moved(unpacked(labels), version) == unpacked(own)
    )
    db.execute(
        """UPDATE proposals SET origin = (
            SELECT id FROM decisions WHERE key = proposals.key AND id <= since AND kind != 'undo'
            AND gives(labels, taxonomy, proposals.labels) ORDER BY id DESC
        ) WHERE round = ? AND source = 'match'""",
        (round,),
    )


def _copy_recodings(db: Database) -> None:
    """Copy, for each row whose code was split, its label from before the split and a model's choice."""
    rounds = {each.batch: each for each in audits.rounds(db)}
    before: dict[tuple[int, int], int] = {}
    for row, batch, key, since, labels, version in db.execute(
        """SELECT row, batch, key, since, former.labels, max(taxonomy) FROM old_answers
        JOIN former_labels AS former USING (row) WHERE choices NOT NULL AND decision IS NULL GROUP BY row"""
    ).fetchall():
        if (batch, version) not in before:
            target = catalogue.settings(db).target
            round = rounds.get(batch, Round(0, batch, False, target, version, None, catalogue.rule_set(db)))
            before[batch, version] = audits.add_round(db, replace(round, is_whole=False, taxonomy=version))
        facts = {"row": row, "round": before[batch, version], "key": key, "since": since, "labels": labels}
        flags = dict.fromkeys(("is_drawn", "is_sampled", "is_held", "priority"), 0)
        db.add("proposals", **facts, source="model", basis="unaudited", **flags)
    for row, choices, labels, confidence in db.execute(
        """SELECT row, choices, predicted, confidence FROM old_answers WHERE choices NOT NULL
        AND source = 'model'"""
    ).fetchall():
        groups = sorted({tuple(sorted(group)) for group in json.loads(choices)})
        choice = {"choices": as_json(groups), "labels": labels, "confidence": confidence}
        db.add("recodings", row=row, taxonomy=db.latest("taxonomies"), **choice, model=db.latest("models"))
