"""Fixing a batch's answers under one model, and drawing its audit."""

import json
import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from taxolearn._model.model import Model
from taxolearn._project.audit import Audit, lowered, plan_audit, risk_of_look
from taxolearn._project.database import Database, as_json, chunks, latest, now, scalar, transaction
from taxolearn._project.drift import Profile, drift
from taxolearn._project.guessing import Guess, guess
from taxolearn._project.labels import packed
from taxolearn._project.rule_matching import Matcher
from taxolearn._project.rules import Rule, stored_rules
from taxolearn._project.settings import Settings
from taxolearn._project.store import Store
from taxolearn._runtime.progress import progress
from taxolearn._trust.certificate import NEVER, Promise
from taxolearn._workflows.curate import pick

# What is expected of a match and of a rule, and how many checked rows that belief is worth.
_MATCH_PRIOR, _RULE_PRIOR = (0.99, 30), (0.98, 5)
_EARLIER_BATCHES = 6  # that a batch is compared with
_PICKED, _PICKED_FROM = 1000, 10_000
_COPIES_WAIT = 10_000  # in the queue. The first copy's decision will answer them

_UNSETTLED = "batch = ? AND NOT checked AND choices IS NULL"

Effect = tuple[int | None, str | None, bool, str | None]  # the columns rule, ruled, held and branch


@dataclass(frozen=True, eq=False)
class Machine:
    """What answers rows that no person has."""

    settings: Settings
    model: Model | None
    rule_set: int
    rules: list[Rule]
    threads: int

    @classmethod
    def of(cls, db: Database, model: Model | None, threads: int) -> "Machine":
        return cls(Settings.read(db), model, latest(db, "rule_sets"), stored_rules(db), threads)

    @property
    def promise(self) -> Promise | None:
        if not (self.model and self.model.certificate):
            return None
        promise = self.model.promise(self.settings.precision, self.settings.confidence_level)
        return None if promise.accept_threshold == NEVER else promise

    def ruled(self, db: Database, batch: sqlite3.Row) -> Iterator[tuple[list[sqlite3.Row], list[Effect]]]:
        """The batch's unsettled rows, a chunk at a time, with what the rules say of them."""
        first_fit = Matcher(self.rules, self.settings.columns, json.loads(batch["columns"]))
        effects: dict[int | None, Effect] = {None: (None, None, False, None)}
        for at, rule in enumerate(self.rules):
            labels = None if rule.labels is None else packed(rule.labels)
            effects[at] = at, labels, rule.review, packed(rule.within) if rule.within else None
        query = f"SELECT * FROM answers JOIN rows ON id = row WHERE {_UNSETTLED}"
        for rows in chunks(db.execute(query, (batch["id"],))):
            yield rows, [effects[first_fit(row["cells"], row["inputs"])] for row in rows]

    def guesses(self, rows: list[sqlite3.Row], branches: list[str | None]) -> list[Guess]:
        if self.model is None:
            return [Guess()] * len(rows)
        batch = self.model.read(self.settings.columns.as_table(row["inputs"] for row in rows))
        return guess(self.model, batch, self.threads, branches, self.promise)


def freeze(store: Store, batch: sqlite3.Row, machine: Machine) -> None:
    with store.connected() as db:
        with transaction(db, "DEFERRED"):  # people need not wait for the model
            profile = _stage_guesses(db, batch, machine)
            picked = _picked(db, machine)
        with transaction(db):
            warnings = json.loads(batch["drift"])
            if batch["profile"] is None:
                warnings = drift(profile, _earlier_profile(db, machine), store.taxonomy(db))
                values = profile.stored if machine.model else None, as_json(warnings), batch["id"]
                db.execute("UPDATE batches SET profile = ?, drift = ? WHERE id = ?", values)
            _fix_answers(db, batch, machine, picked, has_drifted=bool(warnings))


def _stage_guesses(db: Database, batch: sqlite3.Row, machine: Machine) -> Profile:
    db.execute(
        """CREATE TEMP TABLE guesses
        (row INTEGER PRIMARY KEY, rule, ruled, held, branch, predicted, confidence, suggestions, promised)"""
    )
    profile, seen = Profile(), set()
    total = scalar(db, f"SELECT count(*) FROM answers WHERE {_UNSETTLED}", batch["id"])
    with progress(f"Answering {batch['name']}", total) as advance:
        for rows, effects in machine.ruled(db, batch):
            guesses = machine.guesses(rows, [effect[-1] for effect in effects])
            for row, each in zip(rows, guesses, strict=True):
                if machine.model and row["matched"] is None and row["key"] not in seen:
                    seen.add(row["key"])
                    profile.add([each])
            staged = zip(rows, effects, guesses, strict=True)
            db.executemany(
                "INSERT INTO guesses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                ((row["row"], *effect, *each[:4]) for row, effect, each in staged),
            )
            advance(len(rows))
    return profile


def _picked(db: Database, machine: Machine) -> list[int]:
    """The rows that the next model would learn most from, best first."""
    rows = db.execute(
        """SELECT row, inputs FROM guesses CROSS JOIN answers USING (row) CROSS JOIN rows ON id = row
        WHERE guesses.ruled IS NULL AND matched IS NULL AND coalesce(guesses.confidence, 0) < ?
        GROUP BY key ORDER BY key LIMIT ?""",
        (machine.settings.precision, _PICKED_FROM),
    ).fetchall()
    if not (machine.model and rows):
        return []
    batch = machine.model.read(machine.settings.columns.as_table(row["inputs"] for row in rows))
    return [rows[at]["row"] for at in pick(machine.model, batch, _PICKED, machine.threads)]


def _earlier_profile(db: Database, machine: Machine) -> Profile:
    """Of the last batches; for the first, of the examples that the model did not train on."""
    query = "SELECT profile FROM batches WHERE profile IS NOT NULL ORDER BY id DESC LIMIT ?"
    earlier = Profile.joined(stored for (stored,) in db.execute(query, (_EARLIER_BATCHES,)))
    own = db.execute("SELECT profile FROM models WHERE id = ?", (machine.settings.model,))
    return earlier if earlier.rows else Profile.joined(stored for (stored,) in own)


def _fix_answers(
    db: Database, batch: sqlite3.Row, machine: Machine, picked: list[int], *, has_drifted: bool
) -> None:
    settings, number = machine.settings, batch["id"]
    look, failed, shift = _earlier_looks(db, batch, settings.model)
    rows = np.fromiter(
        _offers(db, number, machine.rules),
        [("row", int), ("key", int), ("score", float), ("by_model", bool), ("promised", bool)],
    )
    scores = np.where(rows["by_model"] & bool(shift), lowered(rows["score"], shift), rows["score"])
    offered = np.flatnonzero(~np.isnan(scores))
    rng = np.random.default_rng([settings.seed, number, latest(db, "audits")])
    risk = risk_of_look(settings.confidence_level, look)
    has_promise = bool(machine.promise) and not (failed or has_drifted)  # it assumes rows like earlier ones
    audit = plan_audit(
        scores[offered], rows["key"][offered], settings.precision, risk, rng, must_repay=has_promise
    )
    steps, drawn = np.full(len(rows), -1), np.zeros(len(rows), bool)
    if audit:
        steps[offered], drawn[offered] = audit.steps, audit.drawn
        basis, accepted = "audit", steps >= 0
    elif failed or has_drifted:
        basis, accepted = "none", ~rows["by_model"] & (scores >= settings.precision)
    else:
        basis = "promise" if machine.promise else "none"
        accepted = ~np.isnan(scores) & (rows["promised"] | ~rows["by_model"])
    priorities = _priorities(rows, drawn, accepted, picked, rng)
    db.execute(
        """UPDATE answers SET frozen = NULL, step = NULL, drawn = 0, accepted = 0
        WHERE batch = ? AND checked AND frozen IS NOT NULL""",
        (number,),
    )
    db.executemany(
        f"""UPDATE answers SET (rule, ruled, held, branch, predicted, confidence, suggestions, frozen) = (
            SELECT rule, ruled, held, branch, predicted, confidence, suggestions,
                coalesce(matched, iif(disputed OR held, NULL, coalesce(ruled, predicted)))
            FROM guesses WHERE row = ?1
        ), score = ?2, step = nullif(?3, -1), drawn = ?4, accepted = ?5, priority = ?6,
        since = {latest(db, "decisions")} WHERE row = ?1""",
        zip(
            *(each.tolist() for each in (rows["row"], rows["score"], steps, drawn, accepted, priorities)),
            strict=True,
        ),
    )
    audit_id = _record_audit(db, number, settings, look, audit) if audit else None
    promise = str(machine.promise) if basis == "promise" else None
    db.execute(
        "UPDATE batches SET basis = ?, audit = ?, model = ?, rule_set = ?, promise = ? WHERE id = ?",
        (basis, audit_id, settings.model, machine.rule_set, promise, number),
    )


def _earlier_looks(db: Database, batch: sqlite3.Row, model: int | None) -> tuple[int, bool, float]:
    """How many samples people have seen, whether one failed, and this model's optimism on the last."""
    audits = db.execute(
        "SELECT * FROM audits LEFT JOIN verdicts ON audit = id WHERE batch = ? ORDER BY id", (batch["id"],)
    ).fetchall()
    if not audits:
        return 0, False, 0
    is_seen = batch["audit"] is None or audits[-1]["audit"] is not None
    is_seen = is_seen or scalar(
        db, "SELECT 1 FROM answers WHERE batch = ? AND drawn AND checked", batch["id"]
    )
    judged = [each for each in audits if each["audit"] is not None]
    shift = judged[-1]["optimism"] if judged and judged[-1]["model"] == model else 0
    return audits[-1]["look"] + bool(is_seen), any(each["step"] is None for each in judged), shift


def _offers(db: Database, batch: int, rules: list[Rule]) -> Iterator[tuple[int, int, float, bool, bool]]:
    """Each row with the expected chance that the machine's answer is right, or NaN if there is none."""

    def records(source: str, prior: tuple[float, int], rule: Rule | None = None) -> float:
        rows, right = checked.get(source, (0, 0))
        rows, right = (rows + rule.decided, right + rule.agree) if rule else (rows, right)
        return (right + prior[0] * prior[1]) / (rows + prior[1])

    checked = {
        source: (rows, right)
        for source, rows, right in db.execute(
            """SELECT iif(matched IS NULL, ruled, 'match'), count(*), sum(decided = coalesce(matched, ruled))
            FROM answers WHERE batch = ? AND decided IS NOT NULL AND coalesce(matched, ruled) IS NOT NULL
            GROUP BY 1""",
            (batch,),
        )
    }
    for row in db.execute(
        """SELECT guesses.*, key, matched, disputed FROM guesses CROSS JOIN answers USING (row)
        WHERE NOT checked"""
    ):
        if row["matched"] is not None:
            score, by_model = records("match", _MATCH_PRIOR), False
        elif row["disputed"] or row["held"]:
            score, by_model = None, False
        elif row["ruled"] is not None:
            score, by_model = records(row["ruled"], _RULE_PRIOR, rules[row["rule"]]), False
        else:
            score, by_model = row["confidence"], True
        yield row["row"], row["key"], np.nan if score is None else score, by_model, row["promised"]


def _priorities(
    rows: np.ndarray, drawn: np.ndarray, accepted: np.ndarray, picked: list[int], rng: np.random.Generator
) -> np.ndarray:
    """The audit comes first, shuffled among as many other rows so that nobody can tell them apart."""
    priorities = _PICKED + 1 + np.nan_to_num(rows["score"])
    first = np.flatnonzero(np.isin(rows["row"], picked) & ~accepted)
    ranks = {row: rank for rank, row in enumerate(picked)}
    first = first[np.argsort([ranks[row] for row in rows["row"][first].tolist()])]
    priorities[first] = np.arange(len(first)) / max(min(drawn.sum(), len(first)), 1)
    priorities[drawn] = rng.random(drawn.sum())
    order = np.argsort(priorities, kind="stable")
    is_copy = np.ones(len(rows), bool)
    is_copy[order[np.unique(rows["key"][order], return_index=True)[1]]] = False
    return priorities + _COPIES_WAIT * is_copy


def _record_audit(db: Database, batch: int, settings: Settings, look: int, audit: Audit) -> int | None:
    values = batch, now(), settings.model, settings.precision, look, audit.first_step, int(audit.drawn.sum())
    return db.execute("INSERT INTO audits VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", values).lastrowid
