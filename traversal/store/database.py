"""Connections, transactions and the format version."""

from __future__ import annotations

import json
import sqlite3
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from traversal.errors import TraversalError, UsageError, brief
from traversal.store.schema import FORMAT, MIGRATIONS

IN = "IN (SELECT value FROM json_each(?))"
"""Takes `many(values)`. One parameter, however long the list."""


def many(values: Iterable[object]) -> str:
    return json.dumps(list(values))


class Database:
    """Gives each thread a connection of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._local = threading.local()
        self._connections: dict[threading.Thread, tuple[sqlite3.Connection, threading.RLock]] = {}
        self._lock = threading.Lock()
        self._closed = False
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        except OSError as error:
            raise UsageError(f"Cannot keep a store in {folder} ({error.strerror}); choose another.") from error
        try:
            if self._version() < FORMAT:
                self._migrate()
        except TraversalError:
            self.close()
            raise

    def _version(self) -> int:
        version = int(self.value("PRAGMA user_version"))
        if version > FORMAT:
            raise UsageError(
                f"The store in {self.folder} has format {version}, newer than this release's {FORMAT}; "
                "upgrade Traversal."
            )
        return version

    def _migrate(self) -> None:
        # Switching to WAL does not wait for other processes, so creation takes a lock of its own.
        with FileLock(self.folder / "create.lock"):
            self.rows("PRAGMA journal_mode=WAL")
            with self.write() as db:
                for step in MIGRATIONS[self._version() :]:
                    for statement in step.split(";"):
                        db.execute(statement)
                db.execute("INSERT OR IGNORE INTO meta VALUES ('epoch', ?)", (uuid.uuid4().hex,))
                db.execute(f"PRAGMA user_version={FORMAT}")

    def _connection(self) -> tuple[sqlite3.Connection, threading.RLock]:
        if not hasattr(self._local, "db"):
            path = self.folder / "store.sqlite"
            db = sqlite3.connect(path, 120, isolation_level=None, check_same_thread=False)
            for pragma in ("foreign_keys=ON", "synchronous=NORMAL", "secure_delete=ON"):
                db.execute(f"PRAGMA {pragma}")
            self._local.db = db, threading.RLock()
            with self._lock:
                # A long-lived process would otherwise run out of files.
                for thread in [thread for thread in self._connections if not thread.is_alive()]:
                    self._connections.pop(thread)[0].close()
                self._connections[threading.current_thread()] = self._local.db
        found: tuple[sqlite3.Connection, threading.RLock] = self._local.db
        return found

    @contextmanager
    def _using(self) -> Iterator[sqlite3.Connection]:
        """A cancelled run's thread may still be reading, and closing a connection under it would crash Python."""
        try:
            db, in_use = (None, self._lock) if self._closed else self._connection()
            with in_use:
                if self._closed or not db:
                    raise UsageError("This Memory is closed; open a new one.")
                yield db
        except sqlite3.Error as error:
            name = getattr(error, "sqlite_errorname", "")
            if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                remedy = "free some disk space and run the command again: finished work is kept"
            elif name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
                remedy = "restore it from an export, or add your folders to a new store"
            else:
                remedy = "check its permissions and try again"
            raise TraversalError(f"The store in {self.folder} failed ({brief(error)}); {remedy}.") from error

    def rows(self, sql: str, *args: object) -> list[Any]:
        with self._using() as db:
            return db.execute(sql, args).fetchall()

    def stream(self, sql: str, *args: object) -> Iterator[Any]:
        with self._using() as db:
            yield from db.execute(sql, args)

    def column(self, sql: str, *args: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *args)]

    def value(self, sql: str, *args: object) -> Any:
        return next(iter(self.column(sql, *args)), None)

    def meta(self, key: str) -> str | None:
        value: str | None = self.value("SELECT value FROM meta WHERE key = ?", key)
        return value

    def set_meta(self, key: str, value: str) -> None:
        self.rows("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)

    @property
    def is_writing(self) -> bool:
        return self._connection()[0].in_transaction

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with self._transaction("BEGIN"):
            yield

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._using() as db:
            if db.in_transaction:
                yield db
                return
            db.execute(begin)
            try:
                yield db
                db.commit()
            finally:
                db.rollback()

    def empty_log(self, waits: Sequence[float] = (0, 0.1, 0.5, 1)) -> bool:
        """Overwrites old pages and empties the write-ahead log. False while another process is reading."""
        self.rows("PRAGMA busy_timeout=200")
        try:
            for wait in waits:
                time.sleep(wait)
                if not self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                    return True
            return False
        finally:
            self.rows("PRAGMA busy_timeout=120000")

    def close(self) -> None:
        self._closed = True
        with self._lock:
            connections, self._connections = self._connections, {}
        for db, in_use in connections.values():
            with in_use:
                db.close()
