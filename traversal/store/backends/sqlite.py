"""The default database: a SQLite file in the store's folder."""

import json
import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import Timeout

from traversal.errors import TraversalError, UsageError, brief
from traversal.private_files import create_private, lock_file, make_private
from traversal.store.database import Busy, Database, Many, TransactionKind

FILE = "store.sqlite"
OLD_CHECKPOINTS = "runs/*.sqlite"
"""Up to format 2, each run had a file for its checkpoints."""
_LOCK_WAIT_SECONDS = 120
_OLDEST_SQLITE = (3, 35)
_WAITS_FOR_READERS = (0, 0.1, 0.5, 1)

sqlite3.register_adapter(Many, json.dumps)


class _FileLock:
    def __init__(self, path: Path) -> None:
        self._path = path

    def hold(self, timeout: float = -1) -> AbstractContextManager[object]:
        try:
            self._lock = lock_file(self._path)
            return self._lock.acquire(timeout=timeout)
        except Timeout:
            raise Busy from None

    def check(self) -> None:
        """A file's lock cannot be lost."""

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)


class SQLite:
    """A `Dialect` for a folder. One that cannot be written to is used through a private copy, which holds the runs."""

    error: type[Exception] = sqlite3.Error

    def __init__(self, folder: Path) -> None:
        _check_sqlite()
        self.name = str(folder)
        file = folder / FILE
        self.is_read_only = file.exists() and not (os.access(file, os.W_OK) and os.access(folder, os.W_OK))
        self._copy = tempfile.TemporaryDirectory(prefix="traversal-") if self.is_read_only else None
        self._folder = Path(self._copy.name) if self._copy else folder
        self.folder: Path | None = self._folder
        try:
            for part in folder.glob(f"{FILE}*") if self._copy else ():
                shutil.copyfile(part, self._folder / part.name)
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            create_private(self._folder / FILE)
        except OSError as error:
            raise UsageError(f"Cannot keep a store in {folder} ({error.strerror}); choose another.") from error

    def connect(self) -> sqlite3.Connection:
        """A new connection, which overwrites what it deletes."""
        path = self._folder / FILE
        connection = sqlite3.connect(path, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        for pragma in ("foreign_keys=ON", "synchronous=NORMAL", "secure_delete=ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def is_broken(self, connection: Any) -> bool:
        """A file does not hang up."""
        return False

    def execute(self, connection: Any, sql: str, args: Sequence[object]) -> Any:
        """Runs a statement as it is written."""
        return connection.execute(sql, args)

    def stream(self, connection: Any, sql: str, args: Sequence[object]) -> Iterator[Any]:
        """A cursor reads as it goes."""
        yield from connection.execute(sql, args)

    def insert(self, connection: Any, table: str, rows: Sequence[Sequence[object]]) -> None:
        """Adds many rows."""
        connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def begin(self, connection: Any, access: TransactionKind) -> None:
        """The file has one writer at a time, whatever it writes."""
        connection.execute("BEGIN" if access == "read" else "BEGIN IMMEDIATE")

    def explain(self, error: Exception) -> str:
        """One line on an error, with what to do."""
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            remedy = "free some disk space and run the command again: finished work is kept"
        elif code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            remedy = "restore it from an export, or add your folders to a new store"
        elif code.startswith("SQLITE_CANTOPEN"):
            remedy = "check its permissions, and the limit on open files"
        else:
            remedy = "try again"
        return f"The store in {self.name} failed ({brief(error)}); {remedy}."

    def version(self, database: Database) -> int:
        """The store's format."""
        return int(database.value("PRAGMA user_version"))

    @contextmanager
    def migrating(self, database: Database, version: int) -> Iterator[None]:
        """A transaction at whose end the store has this format."""
        # Switching to WAL does not wait for other processes, so creation takes a lock of its own.
        with lock_file(self._folder / "create.lock"):
            # Format 1 left its files readable by all.
            for name in (FILE, f"{FILE}-wal", f"{FILE}-shm", "runs", "chroma"):
                make_private(self._folder / name)
            database.rows("PRAGMA journal_mode=WAL")
            with database.transaction("write"):
                yield
                database.execute(f"PRAGMA user_version={version:d}")

    def definition(self, statement: str) -> str:
        """The schema is written for SQLite."""
        return statement

    def columns(self, database: Database, table: str) -> dict[str, bool]:
        """A table's columns, each with whether it holds bytes."""
        return dict(database.rows("SELECT name, type = 'BLOB' FROM pragma_table_info(?)", table))

    def continue_ids(self, database: Database) -> None:
        """SQLite does that by itself."""

    def clear_deleted(self, database: Database) -> bool:
        """Overwrites old pages and empties the write-ahead log. False while another process is reading."""
        for migrated in self._folder.glob(f"{OLD_CHECKPOINTS}*"):
            migrated.unlink(missing_ok=True)
        with closing(self.connect()) as connection:
            connection.execute("PRAGMA busy_timeout=200")
            for wait in _WAITS_FOR_READERS:
                time.sleep(wait)
                with suppress(sqlite3.OperationalError):
                    if not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                        return True
        return False

    def lock(self, name: str) -> _FileLock:
        """A lock on a file. `name` is its path in the store's folder."""
        return _FileLock(self._folder / f"{name}.lock")

    def size(self, database: Database) -> int:
        """The bytes in the store's folder."""
        total = 0
        for folder, _, names in os.walk(self.name):
            for name in names:
                # Another process may delete a file after it was listed.
                with suppress(OSError):
                    total += Path(folder, name).stat().st_size
        return total

    def close(self) -> None:
        """Deletes the copy of a read-only store."""
        if self._copy:
            self._copy.cleanup()


def _check_sqlite() -> None:
    """Refuses a SQLite that lacks RETURNING or JSON, before it fails in some later statement."""
    remedy = "use a newer build of Python, such as one from python.org, uv or conda-forge"
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        oldest = ".".join(map(str, _OLDEST_SQLITE))
        raise TraversalError(f"This Python has SQLite {sqlite3.sqlite_version}, and {oldest} is needed; {remedy}.")
    try:
        with closing(sqlite3.connect(":memory:")) as probe:
            probe.execute("SELECT json_array()")
    except sqlite3.OperationalError as error:
        raise TraversalError(f"This Python's SQLite lacks a part that is needed ({error}); {remedy}.") from None
