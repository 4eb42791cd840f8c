"""SQLite: connections, transactions, small queries, and values as they are stored."""

from __future__ import annotations

import errno
import json
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from json.encoder import encode_basestring
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from filelock import BaseFileLock, FileLock, Timeout

from taxolearn._runtime.errors import InputError
from taxolearn._runtime.progress import log
from taxolearn._taxonomy.ids import LabelSet
from taxolearn._taxonomy.search import search_words

if TYPE_CHECKING:
    from taxolearn._project.revisions import Revisions

CHUNK = 5000  # rows
_PATIENCE = 300  # seconds to wait for another writer, which may be adding millions of rows
_QUIET_WAIT = 2  # seconds
_DATE = "\x1fdate"  # the key of an object that stands for a date
_UNWRITABLE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)

Record = tuple[Any, ...]  # one row of a query's result, whose types only the query knows


class Database(sqlite3.Connection):
    """A connection to a project's database, with helpers for small queries and for transactions.

    `parsed` caches the project's taxonomies, by the latest one's version.
    """

    parsed: dict[int, Revisions]
    path: Path

    def execute(self, query: str, parameters: object = ()) -> sqlite3.Cursor:
        """Run a query whose parameters are named, or else numbered as `?2` is."""
        plain, order = _unnumbered(query)
        if isinstance(parameters, Mapping):
            return super().execute(plain, parameters)
        assert isinstance(parameters, Sequence)
        return super().execute(plain, [parameters[at] for at in order] if order else parameters)

    def executemany(self, query: str, rows: Iterable[Any]) -> sqlite3.Cursor:
        """Run a query once for each row of parameters."""
        plain, order = _unnumbered(query)
        return super().executemany(plain, ([row[at] for at in order] for row in rows) if order else rows)

    def value(self, query: str, *parameters: object) -> Any:
        """Return the first cell of a query's result, or None."""
        found = self.execute(query, parameters).fetchone()
        return None if found is None else found[0]

    def column(self, query: str, *parameters: object) -> list[Any]:
        """Return the first cell of each row of a query's result."""
        return [row[0] for row in self.execute(query, parameters)]

    def chunks(self, query: str, *parameters: object) -> Iterator[list[Record]]:
        """Run a query, and yield its rows in lists of a few thousand."""
        rows = self.execute(query, parameters)
        return iter(lambda: rows.fetchmany(CHUNK), [])

    def latest(self, table: str) -> int:
        """Return the highest id in a table, or 0."""
        return self.value(f"SELECT max(id) FROM {table}") or 0

    def add(self, table: str, **values: object) -> int:
        """Insert one row, and return its id."""
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self.execute(query, tuple(values.values())).lastrowid or 0

    def skip_fsync(self) -> None:
        """Let this connection's commits return before they are on the disk."""
        self.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Open a read transaction, which shows the project as it is at one moment.

        Only temporary tables may be written.
        """
        self.execute("BEGIN DEFERRED")
        with self:
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Open a write transaction: wait for other writers, then save all that the block does, or nothing."""
        with self.only_writer():
            self.execute("PRAGMA busy_timeout = 100")  # SQLite would sleep through Ctrl-C
            _wait_for(self._begin, self.path)
            self.execute(f"PRAGMA busy_timeout = {1000 * _PATIENCE}")
            with self:
                yield

    @contextmanager
    def only_writer(self) -> Iterator[None]:
        """Hold the file lock that keeps all other writers out, waiting for it if need be.

        Before SQLite 3.51.3, a checkpoint beside another writer can lose a commit.
        """
        lock = shared_lock(self.path, "write.lock")

        def acquire() -> bool:
            """Try for a moment to take the lock, and tell whether that worked."""
            with suppress(Timeout):
                lock.acquire(timeout=0.1, poll_interval=0.002)
            return lock.is_locked

        _wait_for(acquire, self.path)
        try:
            yield
        finally:
            lock.release()

    def _begin(self) -> bool:
        """Try to start a write transaction, and tell whether that worked."""
        try:
            self.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
        return self.in_transaction


def shared_lock(database: Path, name: str) -> BaseFileLock:
    """Return a file lock beside the database, which anyone who may write the database can take."""
    return FileLock(database.with_name(name), mode=database.stat().st_mode & 0o666)


def _wait_for(attempt: Callable[[], bool], path: Path) -> None:
    """Repeat a short attempt until it succeeds, and say so if that takes long."""
    start, has_told = time.monotonic(), False
    while not attempt():
        if (waited := time.monotonic() - start) > _PATIENCE:
            raise OSError(errno.EBUSY, "Another program keeps it locked. Try again", str(path))
        if waited > _QUIET_WAIT and not has_told:
            log.info(f"Waiting for another command to finish writing to {path.parent}.")
            has_told = True


@lru_cache(1024)
def _unnumbered(query: str) -> tuple[str, list[int]]:
    """Return a query with each `?2` turned into `?`, and the order in which it then takes its parameters.

    The order is empty if nothing changed. Python 3.12.0 to 3.12.3 take `?2` for a name.
    """
    order: list[int] = []

    def plain(found: re.Match[str]) -> str:
        """Return `?` for a matched parameter, and note its number."""
        if found[1] is None:  # a text or a comment
            return found[0]
        if found[1]:
            order.append(int(found[1]) - 1)
        else:  # a plain ? takes the number after the highest so far
            order.append(max(order, default=-1) + 1)
        return "?"

    unnumbered = re.sub(r"'[^']*'|--.*|\?(\d*)", plain, query)
    return unnumbered, order if unnumbered != query else []


@cache
def _check_sqlite() -> None:
    """Raise an `InputError` unless this Python's SQLite is new enough, and has FTS5 and JSON."""
    with closing(sqlite3.connect(":memory:")) as db, suppress(sqlite3.OperationalError):
        db.execute("CREATE VIRTUAL TABLE words USING fts5(text)")
        db.execute("SELECT json('1')")
        if sqlite3.sqlite_version_info >= (3, 35):
            return
    raise InputError(
        "A project needs SQLite 3.35 or newer, with FTS5 and JSON, and this Python has "
        f"{sqlite3.sqlite_version}. Use a newer Python, such as python.org's or conda-forge's."
    )


@contextmanager
def connection(path: Path, parsed: dict[int, Revisions] | None = None) -> Iterator[Database]:
    """Open a database. The faults of a disk or a file become errors that name the remedy."""
    _check_sqlite()
    try:
        with closing(sqlite3.connect(path, timeout=_PATIENCE, isolation_level=None, factory=Database)) as db:
            db.parsed = {} if parsed is None else parsed
            db.create_function("searchable", 1, _searchable, deterministic=True)
            db.execute("PRAGMA foreign_keys = ON")
            db.execute("PRAGMA synchronous = FULL")  # a confirmed decision outlives a power cut
            db.execute("PRAGMA fullfsync = ON")  # on macOS too
            db.execute("PRAGMA cache_size = -32768")
            db.execute("PRAGMA journal_size_limit = 16000000")  # give the disk back after a large batch
            db.path = path
            yield db
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if kind in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise InputError(f"{path} is damaged ({error}). Restore the folder from a backup.") from error
        if kind == sqlite3.SQLITE_BUSY:
            raise OSError(errno.EBUSY, "Another program keeps it locked. Try again", str(path)) from error
        if kind in _UNWRITABLE and not all(os.access(each, os.W_OK) for each in (path, path.parent)):
            remedy = "Even reading a project needs the right to write here. Get it, or copy the folder"
            raise OSError(errno.EACCES, remedy, str(path.parent)) from error
        if kind in _UNWRITABLE:
            remedy = (
                "Nothing saved earlier is lost. Check for free space and the right to write, and try again"
            )
            code = errno.ENOSPC if kind == sqlite3.SQLITE_FULL else errno.EIO
            raise OSError(code, f"{error}. {remedy}", str(path)) from error
        raise


def _searchable(text: str | None) -> str | None:
    """Return a text as it goes into the full-text index: split into words, unless it is ASCII.

    SQLite's own tokenizer knows only Latin accents, and no script without spaces.
    """
    return text if text is None or text.isascii() else " ".join(search_words(text))


def _tagged(cell: object) -> object:
    """Encode a cell that JSON has no type for: a date as a tagged object, and anything else as text."""
    return {_DATE: cell.isoformat()} if isinstance(cell, date) else str(cell)


def _untagged(found: dict[str, object]) -> object:
    """Decode a JSON object that `_tagged` made back into its date. Leave any other as it is."""
    if isinstance(text := found.get(_DATE), str):
        return datetime.fromisoformat(text) if "T" in text else date.fromisoformat(text)
    return found


as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_tagged).encode
from_json = json.JSONDecoder(object_hook=_untagged).decode


def json_rows(columns: Sequence[Sequence[object]]) -> Iterator[str]:
    """Return `as_json` of each row, from its cells by column."""
    encoded: list[Iterator[str]] = []
    for cells in columns:
        are_texts = set(map(type, cells)) == {str}
        encoded.append(
            map(encode_basestring, cast(Sequence[str], cells)) if are_texts else map(as_json, cells)
        )
    return map("[{}]".format, map(",".join, zip(*encoded, strict=True)))


@lru_cache(1 << 16)
def packed(labels: LabelSet | tuple[LabelSet, ...] | None) -> str | None:
    """Encode a tuple of labels, or of such tuples, as stored JSON. Equal tuples give equal texts."""
    return None if labels is None else as_json(labels)


@lru_cache(1 << 16)
def unpacked(stored: str | None) -> Any:
    """Decode stored JSON into a tuple, or a tuple of tuples. None stays None."""
    if stored is None:
        return None
    return tuple(tuple(each) if isinstance(each, list) else each for each in json.loads(stored))


def now() -> str:
    """Return the time in UTC as it is stored: ISO 8601, to the second."""
    return datetime.now(UTC).isoformat(timespec="seconds")
