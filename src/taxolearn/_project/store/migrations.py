"""Makes a new store, and brings an older one up to date by named steps."""

import sqlite3
from collections.abc import Callable
from importlib.resources import files

from taxolearn._project.store import answers, from_store_1, words
from taxolearn._project.store.database import Database
from taxolearn._runtime.errors import InputError

VERSION = 2


def create_tables(db: Database) -> None:
    """Create the tables of schema.sql, a statement at a time: `executescript` would end the transaction."""
    statement = ""
    for line in (
        files(__package__).joinpath("schema.sql").read_text(encoding="utf-8").splitlines(keepends=True)
    ):
        statement += line
        if sqlite3.complete_statement(statement):
            db.execute(statement)
            statement = ""


def _to_ledger(db: Database) -> None:
    """Upgrade store 1 to store 2, which keeps facts and derives the answers from them."""
    from_store_1.set_aside(db)
    create_tables(db)
    from_store_1.copy_facts(db)
    words.index(db, 0, 0)
    answers.follow_versions(db, 0, 0)
    answers.refresh_all(db)  # these rows are not new: they may have proposals


STEPS: dict[int, Callable[[Database], None]] = {2: _to_ledger}  # by the version that each leads to


def migrate(db: Database, version: int) -> None:
    """Upgrade a database from `version` to the latest. The caller's transaction makes that all or nothing."""
    for later in range(version + 1, VERSION + 1):
        STEPS[later](db)
    if db.value("PRAGMA foreign_key_check"):
        raise InputError("The project's database refers to rows that it lacks. Restore it from a backup.")
    db.execute(f"PRAGMA user_version = {VERSION}")
