"""What `Database` needs of one kind of database. All other store code is the same for SQLite and PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from traversal.store.database import Database

Access = Literal["read", "record", "write"]
"""What a transaction is for: one state of the store, the rows of a run, or any other change."""


class Busy(Exception):
    """Another thread or process holds a lock."""


class Lock(Protocol):
    """A named lock among all processes that use a store. It ends with the process that holds it."""

    def hold(self, timeout: float = -1) -> AbstractContextManager[object]:
        """Takes the lock, or raises `Busy` after so many seconds. A negative number waits for ever."""

    def check(self) -> None:
        """Raises a `TraversalError` if it was taken and has been lost since, so that another may hold it."""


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

    def begin(self, connection: Any, access: Access) -> None:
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
