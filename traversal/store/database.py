"""Connections, transactions and the format version."""

import json
import os
import sqlite3
import threading
import time
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from traversal.errors import TraversalError, UsageError, brief
from traversal.private_files import create_private, lock_file, make_private
from traversal.store.schema import FORMAT, MIGRATIONS

IN = "IN (SELECT value FROM json_each(?))"
"""Takes `many(values)`. One parameter, however long the list."""
_LOCK_WAIT_SECONDS = 120
_OLDEST_SQLITE = (3, 35)


def many(values: Iterable[object]) -> str:
    """The argument for `IN`."""
    return json.dumps(list(values))


class _Slot:
    """One thread's connection, which is opened when it is needed."""

    def __init__(self) -> None:
        self.connection: sqlite3.Connection | None = None
        # A cancelled run's thread may still be reading, and closing a connection under it would crash Python.
        self.in_use = threading.RLock()

    def close(self) -> None:
        with self.in_use:
            if self.connection:
                self.connection.close()
            self.connection = None


class Database:
    """The store's SQLite file. Each thread has a connection of its own, and every call may block."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._slots: dict[threading.Thread, _Slot] = {}
        self._closed = False
        _check_sqlite()
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            with _registry_lock:
                create_private(folder / "store.sqlite")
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
        with lock_file(self.folder / "create.lock"):
            # Format 1 left its files readable by all.
            for name in ("store.sqlite", "store.sqlite-wal", "store.sqlite-shm", "runs", "chroma"):
                make_private(self.folder / name)
            self.rows("PRAGMA journal_mode=WAL")
            with self.write() as db:
                for step in MIGRATIONS[self._version() :]:
                    for statement in step.split(";"):
                        db.execute(statement)
                db.execute("INSERT OR IGNORE INTO meta VALUES ('epoch', ?)", (uuid.uuid4().hex,))
                db.execute(f"PRAGMA user_version={FORMAT}")

    def _slot(self) -> _Slot:
        thread = threading.current_thread()
        if slot := self._slots.get(thread):
            return slot
        with _registry_lock:
            # A long-lived process would otherwise run out of files.
            for ended in [other for other in self._slots if not other.is_alive()]:
                self._slots.pop(ended).close()
            slot = self._slots[thread] = _Slot()
            _all_slots.add(slot)
        return slot

    def _connect(self) -> sqlite3.Connection:
        path = self.folder / "store.sqlite"
        connection = sqlite3.connect(path, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        for pragma in ("foreign_keys=ON", "synchronous=NORMAL", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        slot = self._slot()
        try:
            with slot.in_use:
                if self._closed:
                    raise UsageError("This Memory is closed; open a new one.")
                slot.connection = slot.connection or self._connect()
                yield slot.connection
        except sqlite3.Error as error:
            raise TraversalError(f"The store in {self.folder} failed ({brief(error)}); {_remedy(error)}.") from error

    def rows(self, sql: str, *args: object) -> list[Any]:
        """Runs a statement, and returns all its rows."""
        with self._connection() as db:
            return db.execute(sql, args).fetchall()

    def stream(self, sql: str, *args: object) -> Iterator[Any]:
        """A statement's rows one at a time, for results too large to hold."""
        with self._connection() as db:
            yield from db.execute(sql, args)

    def column(self, sql: str, *args: object) -> list[Any]:
        """The first value of each row."""
        return [row[0] for row in self.rows(sql, *args)]

    def value(self, sql: str, *args: object) -> Any:
        """The first value of the first row, or None."""
        return next(iter(self.column(sql, *args)), None)

    def meta(self, key: str) -> str | None:
        """A small fact about the store as a whole, such as its embedder."""
        value: str | None = self.value("SELECT value FROM meta WHERE key = ?", key)
        return value

    def set_meta(self, key: str, value: str) -> None:
        """Stores a small fact about the store as a whole."""
        self.rows("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)

    def delete_meta(self, key: str) -> None:
        """Forgets what `set_meta` stored."""
        self.rows("DELETE FROM meta WHERE key = ?", key)

    @property
    def is_writing(self) -> bool:
        """Whether this thread is inside a transaction."""
        with self._connection() as db:
            return db.in_transaction

    def write(self) -> AbstractContextManager[sqlite3.Connection]:
        """A transaction that holds the write lock from its start. One inside another joins the outer."""
        return self._transaction("BEGIN IMMEDIATE")

    def snapshot(self) -> AbstractContextManager[object]:
        """Makes the reads inside it see one state of the store."""
        return self._transaction("BEGIN")

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._connection() as db:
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
        with self._connection() as db:
            db.execute("PRAGMA busy_timeout=200")
            try:
                for wait in waits:
                    time.sleep(wait)
                    if not self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                        return True
                return False
            finally:
                db.execute(f"PRAGMA busy_timeout={_LOCK_WAIT_SECONDS * 1000}")

    def close(self) -> None:
        """Waits for statements that are running, and refuses all later ones."""
        self._closed = True
        for slot in list(self._slots.values()):
            slot.close()


def _check_sqlite() -> None:
    """Refuses a SQLite that lacks RETURNING, full-text search or JSON, before it fails in some later statement."""
    remedy = "use a newer build of Python, such as one from python.org, uv or conda-forge"
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        oldest = ".".join(map(str, _OLDEST_SQLITE))
        raise TraversalError(f"This Python has SQLite {sqlite3.sqlite_version}, and {oldest} is needed; {remedy}.")
    try:
        with closing(sqlite3.connect(":memory:")) as probe:
            probe.execute("CREATE VIRTUAL TABLE words USING fts5(text)")
            probe.execute("SELECT json_array()")
    except sqlite3.OperationalError as error:
        raise TraversalError(f"This Python's SQLite lacks a part that is needed ({error}); {remedy}.") from None


def _remedy(error: sqlite3.Error) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        return "free some disk space and run the command again: finished work is kept"
    if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
        return "restore it from an export, or add your folders to a new store"
    return "check its permissions and try again"


_all_slots: weakref.WeakSet[_Slot] = weakref.WeakSet()
_registry_lock = threading.RLock()
_held_for_fork = threading.local()


def _close_before_fork() -> None:
    """A child that inherits a connection believes that it holds the parent's locks, and can corrupt the file.

    So no connection is open at a fork. Both processes open new ones when they next need them.
    """
    held = _held_for_fork.locks = ExitStack()
    held.enter_context(_registry_lock)
    for slot in list(_all_slots):
        held.enter_context(slot.in_use)
        slot.close()


def _release_after_fork() -> None:
    _held_for_fork.locks.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_before_fork, after_in_parent=_release_after_fork, after_in_child=_release_after_fork
    )
