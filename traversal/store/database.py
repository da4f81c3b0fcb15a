"""A store's database: its statements, transactions, locks and connections. Every call may block.

Statements are written for SQLite, with `?` or `?1` for arguments, and `backends/postgres_sql.py` translates them. They
may use `instr` and `json_extract`, and give its planner hints: `INDEXED BY`, `CROSS JOIN … ON`, and `+` before a
column. Flags are the numbers 0 and 1. Tables are joined with `JOIN`, and never with a comma.
"""

import os
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, Protocol

from traversal.errors import TraversalError, UsageError

IN = "IN (SELECT value FROM json_each(?))"
"""Takes `many(values)`. One argument, however long the list."""
NO_LIMIT = 2**62

Condition = tuple[str, list[object]]
"""A piece of a WHERE clause, and the arguments for its placeholders."""

TransactionKind = Literal["read", "record", "write"]
"""What a transaction is for: one state of the store, the rows of a run, or any other change."""

_MOST_IDLE = 8

registry_lock = threading.RLock()
_held_for_fork = threading.local()


class Many(list[object]):
    """Numbers or strings, as one argument."""


def many(values: Iterable[object]) -> Many:
    """The argument for `IN`."""
    return Many(values)


def at_most(count: int) -> int:
    """The argument for `LIMIT`. A negative count means all."""
    return NO_LIMIT if count < 0 else count


def owned_by(owner: str | None) -> Condition:
    """The condition that a row is an owner's. None means anyone."""
    return ("1 = 1", []) if owner is None else ("owner = ?", [owner])


class Busy(Exception):
    """Another thread or process holds a lock."""


class Lock(Protocol):
    """A named lock among all processes that use a store. It ends with the process that holds it."""

    def hold(self, timeout: float = -1) -> AbstractContextManager[object]:
        """Takes the lock, or raises `Busy` after so many seconds. A negative number waits for ever."""

    def check(self) -> None:
        """Raises a `TraversalError` if it was taken and has been lost since, so that another may hold it."""

    def discard(self) -> None:
        """Deletes what is left of a lock that will not be needed again."""


class Dialect(Protocol):
    """Connects to one store, and does what SQL has no common form for."""

    name: str
    """Of the store, for messages. It has no password."""
    folder: Path | None
    """Where its other files are kept, if it has any."""
    is_read_only: bool
    error: type[Exception]
    """What its driver raises."""

    def connect(self) -> Any:
        """A new connection, on which each statement commits by itself."""

    def is_broken(self, connection: Any) -> bool:
        """Whether a connection can no longer be used."""

    def execute(self, connection: Any, sql: str, args: Sequence[object]) -> Any:
        """Runs a statement, and returns its cursor."""

    def stream(self, connection: Any, sql: str, args: Sequence[object]) -> Iterator[Any]:
        """A query's rows one at a time, within a transaction."""

    def insert(self, connection: Any, table: str, rows: Sequence[Sequence[object]]) -> None:
        """Adds many rows. `table` may be followed by its columns in brackets."""

    def begin(self, connection: Any, access: TransactionKind) -> None:
        """Starts a transaction. One that writes waits for all other writers, but runs need not wait for each other."""

    def explain(self, error: Exception) -> str:
        """One line on a driver's error, with what to do."""

    def version(self, database: "Database") -> int:
        """The store's format; 0 for one that has no tables yet."""

    def migrating(self, database: "Database", version: int) -> AbstractContextManager[object]:
        """A transaction that no other process can be in, at whose end the store has this format."""

    def definition(self, statement: str) -> str:
        """A statement of `schema.py`, for this database."""

    def columns(self, database: "Database", table: str) -> dict[str, bool]:
        """A table's columns in order, each with whether it holds bytes."""

    def continue_ids(self, database: "Database") -> None:
        """Makes new rows get higher ids than those that were imported."""

    def clear_deleted(self, database: "Database") -> bool:
        """Takes deleted rows out of the store's files, as far as it can. False if that must wait for a reader."""

    def lock(self, name: str) -> Lock:
        """The lock of this name."""

    def size(self, database: "Database") -> int:
        """The bytes that the store takes."""

    def close(self) -> None:
        """Releases what it holds besides connections."""


class Slot:
    """A connection that is opened when it is needed, and used by one thread at a time."""

    def __init__(self) -> None:
        self.connection: Any = None
        self.in_transaction = False
        # A cancelled run's thread may still be reading, and closing a connection under it would crash Python.
        self.in_use = threading.RLock()

    def close(self) -> None:
        """Waits for its statement, if one is running."""
        with self.in_use:
            if self.connection:
                self.connection.close()
            self.connection = None


class Pool:
    """Lends connections. A thread that already has one gets the same again, so that it stays in its transaction."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._idle: list[Slot] = []
        self._slots: weakref.WeakSet[Slot] = weakref.WeakSet()
        self._thread = threading.local()

    @property
    def in_transaction(self) -> bool:
        """Whether this thread is inside a transaction."""
        slot = getattr(self._thread, "slot", None)
        return bool(slot and slot.in_transaction)

    @contextmanager
    def lend(self) -> Iterator[Slot]:
        """A slot whose connection is open."""
        if slot := getattr(self._thread, "slot", None):
            yield slot
            return
        slot = self._thread.slot = self._take()
        try:
            with slot.in_use:
                if slot.connection and self._dialect.is_broken(slot.connection):
                    slot.close()
                slot.connection = slot.connection or self._dialect.connect()
                yield slot
        finally:
            self._thread.slot = None
            if len(self._idle) < _MOST_IDLE:
                self._idle.append(slot)
            else:
                slot.close()

    def _take(self) -> Slot:
        with registry_lock:
            if self._idle:
                return self._idle.pop()
            slot = Slot()
            self._slots.add(slot)
            _all_slots.add(slot)
            return slot

    def close(self) -> None:
        """Closes every connection."""
        with registry_lock:
            slots = list(self._slots)
        for slot in slots:
            slot.close()


_all_slots: weakref.WeakSet[Slot] = weakref.WeakSet()


def _close_before_fork() -> None:
    """A child that inherits a connection believes that it holds the parent's locks, and can corrupt the store.

    So no connection is open at a fork. Both processes open new ones when they next need them.
    """
    held = _held_for_fork.locks = ExitStack()
    held.enter_context(registry_lock)
    for slot in list(_all_slots):
        held.enter_context(slot.in_use)
        slot.close()


def _release_after_fork() -> None:
    _held_for_fork.locks.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_before_fork, after_in_parent=_release_after_fork, after_in_child=_release_after_fork
    )


class Rejected(TraversalError):
    """The database would not take a row, which lacks something or contradicts another."""


class Database:
    """Runs the store's SQL on SQLite or PostgreSQL."""

    def __init__(self, dialect: Dialect, pool: Pool) -> None:
        self.dialect, self._pool = dialect, pool
        self._closed = False

    @contextmanager
    def _slot(self) -> Iterator[Slot]:
        if self._closed:
            raise UsageError("This Memory is closed; open a new one.")
        try:
            with self._pool.lend() as slot:
                yield slot
        except self.dialect.error as error:
            kinds = {kind.__name__ for kind in type(error).__mro__}
            # Drivers share these names. Their own message may hold a password, so it is not chained.
            failure = Rejected if kinds & {"IntegrityError", "DataError"} else TraversalError
            raise failure(self.dialect.explain(error)) from None

    def rows(self, sql: str, *args: object) -> list[Any]:
        """Runs a statement, and returns all its rows."""
        with self._slot() as slot:
            cursor = self.dialect.execute(slot.connection, sql, args)
            return list(cursor.fetchall()) if cursor.description else []

    def execute(self, sql: str, args: Sequence[object] = ()) -> int:
        """Runs a statement, and returns how many rows it changed."""
        with self._slot() as slot:
            return int(self.dialect.execute(slot.connection, sql, args).rowcount)

    def insert(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        """Adds many rows. `table` may be followed by its columns in brackets."""
        if listed := list(rows):
            with self._slot() as slot:
                self.dialect.insert(slot.connection, table, listed)

    def stream(self, sql: str, *args: object) -> Iterator[Any]:
        """A query's rows one at a time, for results too large to hold. Use it inside a `snapshot`."""
        with self._slot() as slot:
            yield from self.dialect.stream(slot.connection, sql, args)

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
        self.execute("INSERT INTO meta VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET value = ?2", (key, value))

    def delete_meta(self, key: str) -> None:
        """Forgets what `set_meta` stored."""
        self.execute("DELETE FROM meta WHERE key = ?", (key,))

    @property
    def is_writing(self) -> bool:
        """Whether this thread is inside a transaction."""
        return self._pool.in_transaction

    def write(self) -> AbstractContextManager["Database"]:
        """A transaction that no other writer is in at the same time. One inside another joins the outer.

        Since writers take turns, a passage that is committed later always has a higher id.
        """
        if self.dialect.is_read_only:
            raise UsageError(f"The store in {self.dialect.name} is read-only; change a copy of it, or its permissions.")
        return self.transaction("write")

    def snapshot(self) -> AbstractContextManager[object]:
        """Makes the reads inside it see one state of the store."""
        return self.transaction("read")

    @contextmanager
    def transaction(self, access: TransactionKind) -> Iterator["Database"]:
        """As `write` or `snapshot`, or for the rows of a run."""
        with self._slot() as slot:
            if slot.in_transaction:
                yield self
                return
            try:
                self.dialect.begin(slot.connection, access)
                slot.in_transaction = True
                yield self
                slot.connection.commit()
            finally:
                slot.in_transaction = False
                # A connection that is lost has rolled back by itself.
                with suppress(self.dialect.error):
                    slot.connection.rollback()

    def lock(self, name: str) -> Lock:
        """A lock among all the processes that use the store."""
        return self.dialect.lock(name)

    def close(self) -> None:
        """Refuses all later statements."""
        self._closed = True
