"""SQLite: connections, transactions, small queries, and values as they are stored."""

from __future__ import annotations

import errno
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, date, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from taxolearn._runtime.errors import InputError

if TYPE_CHECKING:
    from taxolearn._project.revisions import Revisions

CHUNK = 5000  # rows
_PATIENCE = 300  # seconds to wait for another writer, which may be adding millions of rows
_DATE = "\x1fdate"  # the key of an object that stands for a date
_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)


class Database(sqlite3.Connection):
    """A connection, with the taxonomies that its project has parsed so far."""

    parsed: dict[int, Revisions]

    def value(self, query: str, *parameters: object) -> Any:
        """Give the first cell of a query's result, or None."""
        found = self.execute(query, parameters).fetchone()
        return None if found is None else found[0]

    def column(self, query: str, *parameters: object) -> list:
        """Give the first cell of each row of a query's result."""
        return [row[0] for row in self.execute(query, parameters)]

    def chunks(self, query: str, *parameters: object) -> Iterator[list[tuple]]:
        rows = self.execute(query, parameters)
        return iter(lambda: rows.fetchmany(CHUNK), [])

    def latest(self, table: str) -> int:
        """Give the highest id in a table, or 0."""
        return self.value(f"SELECT max(id) FROM {table}") or 0

    def add(self, table: str, **values: object) -> int:
        """Insert one row, and give its id."""
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self.execute(query, tuple(values.values())).lastrowid or 0

    def forgo_syncing(self) -> None:
        """Let this connection's writes return before they are on the disk."""
        self.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Show the project as it is at one moment. Only temporary tables may be written."""
        self.execute("BEGIN DEFERRED")
        with self:
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Wait for other writers, and then save all that the block does, or nothing."""
        self.execute("BEGIN IMMEDIATE")
        with self:
            yield


@contextmanager
def connection(path: Path, parsed: dict[int, Revisions] | None = None) -> Iterator[Database]:
    """Open a database. The faults of a disk or a file become errors that name the remedy."""
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None, factory=Database)) as db:
            db.parsed = {} if parsed is None else parsed
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA synchronous = FULL")  # a confirmed decision outlives a power cut
            db.execute("PRAGMA cache_size = -32768")
            db.execute("PRAGMA journal_size_limit = 16000000")  # give the disk back after a large batch
            yield db
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if kind in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise InputError(f"{path} is damaged ({error}). Restore the folder from a backup.") from error
        if kind == sqlite3.SQLITE_BUSY:
            raise OSError(errno.EBUSY, "Another program keeps it locked. Try again", str(path)) from error
        if kind in _UNWRITABLE:
            remedy = (
                "Nothing saved earlier is lost. Check for free space and the right to write, and try again"
            )
            code = errno.ENOSPC if kind == sqlite3.SQLITE_FULL else errno.EIO
            raise OSError(code, f"{error}. {remedy}", str(path)) from error
        raise


def _tagged(cell: object) -> object:
    return {_DATE: cell.isoformat()} if isinstance(cell, date) else str(cell)


def _untagged(found: dict[str, object]) -> object:
    if isinstance(text := found.get(_DATE), str):
        return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)
    return found


as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_tagged).encode
from_json = json.JSONDecoder(object_hook=_untagged).decode


@lru_cache(1 << 16)
def packed(labels: tuple | None) -> str | None:
    """Spell a tuple of labels, or of such tuples, as it is stored. Equal tuples give equal texts."""
    return None if labels is None else as_json(labels)


@lru_cache(1 << 16)
def unpacked(stored: str | None) -> Any:
    """Undo `packed`."""
    if stored is None:
        return None
    return tuple(tuple(each) if isinstance(each, list) else each for each in json.loads(stored))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
