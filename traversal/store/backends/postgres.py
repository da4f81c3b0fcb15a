"""PostgreSQL with pgvector, for a store that several machines share."""

import logging
import os
import re
import selectors
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import psycopg
import psycopg.sql
from psycopg.types.numeric import FloatLoader

from traversal.errors import TraversalError, UsageError, brief
from traversal.store.backends import pgvector
from traversal.store.backends.postgres_sql import FUNCTIONS, INDEX_TABLE, TABLES, quoted, translate, with_own_types
from traversal.store.database import Busy, Database, Many, TransactionKind

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.05
_OWN_SCHEMA = "traversal"
_TELLING_TABLES = {"format", "meta", "passages", "run_passages"}
"""A schema that has these holds a store."""
_SEARCH_PATH = "search path"
"""The key in `meta` of the schema that was asked for when the store was made or migrated."""
_MADE_BY = "made by"
_FIRST_FORMAT_IN_OWN_SCHEMA = 3
_log = logging.getLogger("traversal")
_LOCK_FUNCTIONS: dict[TransactionKind, str] = {
    "record": "pg_advisory_xact_lock_shared",
    "write": "pg_advisory_xact_lock",
}
# Every query has an index, but the planner would pass it over until a table that has just grown is analysed.
_SESSION = (
    "SET search_path = ''; SET jit = off; SET enable_seqscan = off; "
    "SET hnsw.ef_search = 400; SET hnsw.iterative_scan = relaxed_order"
)
_WITH_IDS = ("modules", "roots", "files", "documents", "passages", "derived", "layers", "link_uses", "events", "ledger")
_UNREACHABLE = ("cannot be reached", "check the address and the server, and try again: finished work is kept")
_BY_SQLSTATE = {
    "08": _UNREACHABLE,
    "57P": _UNREACHABLE,
    "42501": ("refused", "give its user that right"),
    "25006": ("is read-only", "connect to one that takes writes"),
    "53": ("has run short", "give the server more room, and try again: finished work is kept"),
    "54": ("cannot hold something so large", "shorten it"),
}
"""What has happened and what to do, by how an error's code begins."""
# The user and password in "postgresql://app:secret@host/db", and the password in "…?password=secret"
_CREDENTIALS = re.compile(r"(?<=://)([^:/@]*):(.*)@", re.S)
_PASSWORD_OPTION = re.compile(r"(password=)([^&]*)")


def _argument(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, Many):
        return [_argument(item) for item in value]
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value


def _server_process(connection: psycopg.Connection[Any]) -> int:
    return int(connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])


def _tables(connection: psycopg.Connection[Any], schema: str) -> set[str]:
    """The names of a schema's tables, views, indexes and sequences."""
    sql = "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1"
    return {name for (name,) in connection.execute(sql, [schema])}


def _schema_asked_for(connection: psycopg.Connection[Any]) -> str:
    """The first schema of the search path, whether it exists or not. A pooler may not pass on the address's path."""
    [(path, user, current)] = connection.execute("SELECT current_setting('search_path'), user, current_schema()")
    if in_address := re.findall(r"search_path=((?:\\.|\S)+)", connection.info.options):
        path = in_address[-1].replace("\\", "")
    for in_quotes, bare in re.findall(r'"([^"]+)"|([^\s,"]+)', path):
        name = in_quotes or bare.lower()
        if name != "$user" or current == user:
            return str(user if name == "$user" else name)
    return "public"


def _is_store_for(connection: psycopg.Connection[Any], schema: str, asked: str) -> bool:
    """Whether a schema holds the store of an address that asks for it, or for another.

    Format 2 passed over a schema that did not exist, and put its store into the next one on the path.
    """
    if not _tables(connection, schema) >= _TELLING_TABLES:
        return False
    if schema == asked:
        return True
    sql = f"SELECT 1 FROM format WHERE version < ? UNION SELECT 1 FROM meta WHERE (key, value) = ('{_SEARCH_PATH}', ?)"
    return bool(connection.execute(translate(sql, schema), [_FIRST_FORMAT_IN_OWN_SCHEMA, asked]).fetchall())


def _is_default_store_of_user(connection: psycopg.Connection[Any]) -> bool:
    """Whether this user made the store in the default schema. It is still theirs when the server's path changes."""
    sql = translate(f"SELECT 1 FROM meta WHERE (key, value) = ('{_MADE_BY}', user)", _OWN_SCHEMA)
    allowed = "SELECT 1 FROM pg_namespace WHERE nspname = $1 AND has_schema_privilege(oid, 'USAGE')"
    is_there = (
        _tables(connection, _OWN_SCHEMA) >= _TELLING_TABLES and connection.execute(allowed, [_OWN_SCHEMA]).fetchall()
    )
    return bool(is_there and connection.execute(sql).fetchall())


class Postgres:
    """A `Dialect` for a `postgresql://` address. Its statements name the store's schema, and reach nothing else."""

    error: type[Exception] = psycopg.Error
    folder: Path | None = None
    is_read_only = False

    def __init__(self, address: str) -> None:
        self._address = address
        self.name = _PASSWORD_OPTION.sub(r"\1…", _CREDENTIALS.sub(r"\1@", address))
        self._passwords = [match[2] for form in (_CREDENTIALS, _PASSWORD_OPTION) for match in form.finditer(address)]
        if any(re.search("[@/]", match[2]) for match in _CREDENTIALS.finditer(address)):
            raise UsageError(f"The password for {self.name} has an @ or a /; write them as %40 and %2F.")
        self._locks = _Locks(self)
        try:
            with self._open() as connection:
                self._refuse_shared_sessions(connection)
                self._asked = _schema_asked_for(connection)
                self._schema = self._find_schema(connection)
        except psycopg.Error as error:
            raise TraversalError(self.explain(error)) from None

    def _refuse_shared_sessions(self, connection: psycopg.Connection[Any]) -> None:
        """Locks and settings belong to a session, which a pooler in transaction mode hands from client to client."""
        if _server_process(connection) == connection.info.backend_pid:
            return
        with self._open() as other:
            own, others = set[int](), set[int]()
            for _ in range(3):
                own |= {_server_process(connection), _server_process(connection)}
                others |= {_server_process(other), _server_process(other)}
        if own & others or len(own | others) > 2:
            raise UsageError(
                f"{self.name} is behind a pooler in transaction mode, which cannot keep the store's locks; "
                "connect to the server itself, or to a pool in session mode."
            )

    def _find_schema(self, connection: psycopg.Connection[Any]) -> str:
        """The schema that holds this address's store, or else one that it can have to itself."""
        asked = self._asked
        if "?" in asked:
            raise UsageError(f"The schema {asked!r} has a question mark in its name; name another.")
        [(current,)] = connection.execute("SELECT current_schema()")
        own = [_OWN_SCHEMA] if asked == "public" else [asked, f"{_OWN_SCHEMA}_{asked}"]
        for schema in filter(None, [current, *own]):
            if _is_store_for(connection, schema, asked):
                return str(schema)
        if "search_path" not in connection.info.options and _is_default_store_of_user(connection):
            return _OWN_SCHEMA
        if current not in (None, asked) and _tables(connection, current) >= _TELLING_TABLES:
            _log.warning(f"The store in the schema {current} is another address's; to open it, name that schema first.")
        for schema in own:
            # Another process may have made the store since it was looked for.
            if not (tables := _tables(connection, schema)) or tables >= _TELLING_TABLES:
                return schema
        raise UsageError(
            f"The schema {own[-1]} in {self.name} has tables that are no store's; "
            "name a new one with ?options=-csearch_path%3DNAME."
        )

    def _open(self) -> psycopg.Connection[Any]:
        timeout: dict[str, Any] = {} if "connect_timeout" in self._address else {"connect_timeout": _CONNECT_SECONDS}
        return psycopg.connect(self._address, autocommit=True, cursor_factory=psycopg.RawCursor, **timeout)

    def connect(self) -> psycopg.Connection[Any]:
        """A new connection."""
        connection = self._open()
        connection.adapters.register_loader("numeric", FloatLoader)
        connection.execute(_SESSION)
        return connection

    def is_broken(self, connection: Any) -> bool:
        """A server says nothing on an idle connection, unless it is hanging up."""
        if connection.closed:
            return True
        with selectors.DefaultSelector() as selector:
            selector.register(connection, selectors.EVENT_READ)
            return bool(selector.select(0))

    def execute(self, connection: Any, sql: str, args: Sequence[object]) -> Any:
        """Translates a statement and runs it."""
        return connection.execute(translate(sql, self._schema), [_argument(value) for value in args], binary=True)

    def stream(self, connection: Any, sql: str, args: Sequence[object]) -> Iterator[Any]:
        """Reads through a cursor on the server."""
        with psycopg.RawServerCursor(connection, f"rows_{uuid.uuid4().hex}") as cursor:
            cursor.itersize = 1000
            yield from cursor.execute(translate(sql, self._schema), [_argument(value) for value in args])

    def insert(self, connection: Any, table: str, rows: Sequence[Sequence[object]]) -> None:
        """Adds many rows in one exchange."""
        with connection.cursor().copy(translate(f"COPY {table} FROM STDIN", self._schema)) as copy:
            for row in rows:
                copy.write_row([_argument(value) for value in row])

    def begin(self, connection: Any, access: TransactionKind) -> None:
        """Runs share the writers' lock, so that none can record text while it is being erased."""
        if access == "read":
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ", prepare=False)
        else:
            connection.execute(f"BEGIN; {self.locking(_LOCK_FUNCTIONS[access], 'writers')}", prepare=False)

    def locking(self, function: str, name: str) -> str:
        """A call of a lock function. The key has the schema in it, so that stores do not wait for each other."""
        return f"SELECT {function}(hashtextextended({psycopg.sql.quote(f'{self._schema} {name}')}, 0))"

    def explain(self, error: Exception) -> str:
        """One line on an error, with what to do."""
        cause = " ".join(str(error).partition("\n")[0].split()).rpartition("failed: ")[2]
        for password in filter(None, self._passwords):
            cause = cause.replace(password, "…").replace(unquote(password), "…")
        cause = brief(Exception(cause), 200)
        # A connection that fails or is lost has no code from the server.
        code = getattr(error, "sqlstate", None) or ("08" if isinstance(error, psycopg.OperationalError) else "")
        if code == "08" and "FATAL:" in cause and "terminating" not in cause and "system is" not in cause:
            return f"The database {self.name} refused the connection ({cause}); check the address and the password."
        for opening, (happened, remedy) in _BY_SQLSTATE.items():
            if code.startswith(opening):
                return f"The database {self.name} {happened} ({cause}); {remedy}."
        return f"The database {self.name} failed ({cause})."

    def version(self, database: Database) -> int:
        """The store's format."""
        if not database.value("SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = 'format'", self._schema):
            return 0
        return int(database.value("SELECT version FROM format"))

    @contextmanager
    def migrating(self, database: Database, version: int) -> Iterator[None]:
        """A transaction at whose end the store has this format."""
        with database.transaction("write"):
            before = self.version(database)
            if not before:
                self._create(database)
            elif before < _FIRST_FORMAT_IN_OWN_SCHEMA:
                self._rename_index_table(database)
            yield
            database.set_meta(_SEARCH_PATH, self._asked)
            database.set_meta(_MADE_BY, database.value("SELECT CAST(user AS text)"))
            database.execute("UPDATE format SET version = ?", (version,))

    def _create(self, database: Database) -> None:
        """Even IF NOT EXISTS takes the right to make a schema, which the owner of one may lack."""
        if not database.value("SELECT 1 FROM pg_namespace WHERE nspname = ?", self._schema):
            try:
                database.execute(f"CREATE SCHEMA {quoted(self._schema)}")
            except TraversalError as error:
                remedy = f"An administrator can run CREATE SCHEMA {quoted(self._schema)} AUTHORIZATION for that user."
                raise UsageError(f"The store's schema cannot be made. {error} {remedy}") from None
        for statement in (*FUNCTIONS, "CREATE TABLE format AS SELECT 0 AS version"):
            database.execute(statement)
        pgvector.install(database)

    def _rename_index_table(self, database: Database) -> None:
        """Format 2 called it `nearest`. A table of that name is the store's only if it refers to its passages."""
        old = self._table("nearest")
        sql = "SELECT 1 FROM pg_constraint WHERE conrelid = to_regclass(?) AND confrelid = to_regclass(?)"
        if database.meta("index epoch") and database.value(sql, old, self._table("passages")):
            database.execute(f"ALTER TABLE {old} RENAME TO {INDEX_TABLE}")
            index = self._table("nearest_by_vector")
            database.execute(f"ALTER INDEX IF EXISTS {index} RENAME TO {INDEX_TABLE}_by_vector")

    def _table(self, name: str) -> str:
        return f"{quoted(self._schema)}.{name}"

    def definition(self, statement: str) -> str:
        """A statement of the schema, with PostgreSQL's types."""
        return with_own_types(statement)

    def columns(self, database: Database, table: str) -> dict[str, bool]:
        """A table's columns, each with whether it holds bytes."""
        sql = (
            "SELECT CAST(attname AS text), atttypid = CAST('bytea' AS regtype) FROM pg_attribute "
            "WHERE attrelid = to_regclass(?) AND attnum > 0 AND attname != 'rowid' AND NOT attisdropped ORDER BY attnum"
        )
        return dict(database.rows(sql, self._table(table)))

    def continue_ids(self, database: Database) -> None:
        """Moves each table's sequence past its highest id."""
        for table in _WITH_IDS:
            database.rows(f"SELECT setval(pg_get_serial_sequence(?, 'id'), max(id)) FROM {table}", self._table(table))

    def clear_deleted(self, database: Database) -> bool:
        """The server's own vacuum does that."""
        return True

    def lock(self, name: str) -> "_AdvisoryLock":
        """A lock that the server keeps."""
        return _AdvisoryLock(self._locks, name)

    def size(self, database: Database) -> int:
        """The bytes of the store's tables and indexes."""
        tables = "FROM pg_class WHERE relkind = 'r' AND relnamespace = to_regnamespace(?) AND relname = ANY(?)"
        sql = f"SELECT CAST(sum(pg_total_relation_size(oid)) AS bigint) {tables}"
        return int(database.value(sql, quoted(self._schema), Many(TABLES)))

    def close(self) -> None:
        """Gives up its locks."""
        self._locks.close()


class _Locks:
    """The advisory locks of one process. They share a connection, and the server frees them when that ends."""

    def __init__(self, dialect: Postgres) -> None:
        self._dialect = dialect
        self._start()

    def _start(self) -> None:
        self._process, self._mutex = os.getpid(), threading.Lock()
        self._connection: Any = None
        self._held: dict[str, object] = {}
        """By name, the connection on which each was taken."""

    def _ask(self, function: str, name: str) -> bool:
        try:
            if not self._connection or self._dialect.is_broken(self._connection):
                self._connection = self._dialect.connect()
            return bool(self._connection.execute(self._dialect.locking(function, name), prepare=False).fetchone()[0])
        except psycopg.Error as error:
            raise TraversalError(self._dialect.explain(error)) from None

    def take(self, name: str) -> bool:
        """Takes a lock if it is free. The server would let one thread take the lock of another."""
        if self._process != os.getpid():
            self._start()
        with self._mutex:
            if name in self._held or not self._ask("pg_try_advisory_lock", name):
                return False
            self._held[name] = self._connection
            return True

    def holds(self, name: str) -> bool:
        """Whether the connection on which a lock was taken is still there."""
        with self._mutex:
            return self._held.get(name) is self._connection and not self._dialect.is_broken(self._connection)

    def release(self, name: str) -> None:
        """Gives a lock up. One whose connection is lost is free already."""
        is_held = self.holds(name)
        with self._mutex, suppress(TraversalError):
            del self._held[name]
            if is_held:
                self._ask("pg_advisory_unlock", name)

    def close(self) -> None:
        """Gives all up."""
        if self._connection and self._process == os.getpid():
            with self._mutex:
                self._connection.close()


class _AdvisoryLock:
    def __init__(self, locks: _Locks, name: str) -> None:
        self._locks, self._name = locks, name
        self._is_taken = False

    def hold(self, timeout: float = -1) -> AbstractContextManager[object]:
        deadline = time.monotonic() + timeout
        while not self._locks.take(self._name):
            if timeout >= 0 and time.monotonic() >= deadline:
                raise Busy
            time.sleep(_POLL_SECONDS)
        self._is_taken = True
        held = ExitStack()
        held.callback(self._release)
        return held

    def _release(self) -> None:
        self._is_taken = False
        self._locks.release(self._name)

    def check(self) -> None:
        if self._is_taken and not self._locks.holds(self._name):
            raise TraversalError("The connection to the database was lost; try again: finished work is kept.")

    def discard(self) -> None:
        """The server keeps nothing of it."""
