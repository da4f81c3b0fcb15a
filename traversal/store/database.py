"""One handle on a store's database: statements, transactions and locks. Every call may block."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from traversal.errors import TraversalError, UsageError
from traversal.store.dialect import Access, Dialect, Lock
from traversal.store.pool import Pool, Slot


class Rejected(TraversalError):
    """The database would not take a row, which lacks something or contradicts another."""


class Database:
    """Runs the SQL that `sql.py` describes, on SQLite or PostgreSQL."""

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
    def transaction(self, access: Access) -> Iterator["Database"]:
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
