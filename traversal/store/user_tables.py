"""A user's own SQLite file, read under an authorizer that allows nothing but reading."""

import contextlib
import functools
import itertools
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from traversal.errors import brief
from traversal.text import secrets, words

MAX_ROWS = 30
MAX_SECONDS = 2.0
_DESCRIBE_SECONDS = 30
_STEPS_BETWEEN_TIME_CHECKS = 200
_MAX_VALUE_BYTES = 1_000_000
"""What a query may compute, beyond the longest value that the file could hold."""
_MAX_CELL_CHARACTERS = 200
_MAX_ROW_CHARACTERS = 1000
_SAMPLE_ROWS = 2
_LOOKUP_ROWS = 8
_LOOKUP_COLUMNS = 200
_FORBIDDEN_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_READ_ACTIONS = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


class BadQuery(Exception):
    """Reports that a query failed, tried more than reading, or took too long. Its message is the cause."""


@dataclass(frozen=True)
class Table:
    """Describes a table or view well enough for a query to be written against it."""

    name: str
    columns: list[str]
    rows: int
    """How many it has."""
    sample: list[str]
    """Its first rows, as text."""


def _quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _allow_only_reading(action: int, _: str | None, name: str | None, *__: object) -> int:
    """SQLite's authorizer callback. For a function call, `name` is the function's."""
    forbidden = action == sqlite3.SQLITE_FUNCTION and name in _FORBIDDEN_FUNCTIONS
    return sqlite3.SQLITE_OK if action in _READ_ACTIONS and not forbidden else sqlite3.SQLITE_DENY


def _secret_columns(db: sqlite3.Connection) -> set[tuple[str, str]]:
    """The tables and names of the columns that hold passwords or keys, as their names and first values show."""
    found = set()
    stored = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
    for (table,) in db.execute(stored).fetchall():
        columns = _column_names(db.execute(f"SELECT * FROM {_quote_name(table)} LIMIT 0"))
        for column in filter(secrets.is_named_as_secret, columns):
            select = (
                f"SELECT {_quote_name(column)} AS value FROM {_quote_name(table)} WHERE value != '' LIMIT {MAX_ROWS}"
            )
            if any(secrets.is_value_of(column, str(value)) for (value,) in db.execute(select)):
                found.add((table, column))
    return found


def _hiding(columns: set[tuple[str, str]], action: int, table: str | None, name: str | None, *_: object) -> int:
    """As `_allow_only_reading`, but these columns read as null, so that no expression can give them away."""
    if action == sqlite3.SQLITE_READ and (table, name) in columns:
        return sqlite3.SQLITE_IGNORE
    return _allow_only_reading(action, table, name)


@contextlib.contextmanager
def _open_read_only(path: Path, seconds: float, keep_secrets: bool = False) -> Iterator[sqlite3.Connection]:
    """Opens the file for at most `seconds`, and turns every failure inside the block into `BadQuery`."""
    # Even a reader makes side files for a database in WAL mode, unless it is told that nothing will change.
    has_side_files = any(Path(f"{path}-{side}").exists() for side in ("wal", "journal"))
    mode = "mode=ro" if has_side_files else "immutable=1"
    deadline = time.monotonic() + seconds
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?{mode}", seconds, uri=True)) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            stored = sum(file.stat().st_size for file in (path, Path(f"{path}-wal")) if file.exists())
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(stored + _MAX_VALUE_BYTES, 2**31 - 1))
            db.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_TIME_CHECKS)
            db.set_authorizer(_allow_only_reading)
            db.set_authorizer(functools.partial(_hiding, set() if keep_secrets else _secret_columns(db)))
            yield db
    except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
        cause = f"it took over {seconds:g} seconds" if time.monotonic() > deadline else brief(error)
        raise BadQuery(cause) from error


def _column_names(cursor: sqlite3.Cursor) -> list[str]:
    return [column[0] for column in cursor.description or ()]


def _fetch_as_text(cursor: sqlite3.Cursor, count: int, keep_secrets: bool = False) -> list[str]:
    """Fetches up to `count` rows, each as "column: value; column: value" without its nulls and blobs."""
    names = _column_names(cursor)
    lines = []
    for row in itertools.islice(cursor, count):
        cells = []
        for name, value in zip(names, row, strict=True):
            if value is None and not keep_secrets and secrets.is_named_as_secret(name):
                cells.append(f"{name}: {secrets.MASK}")
            elif value is not None and not isinstance(value, bytes):
                # Before it is shortened, which could leave half a token.
                cell = str(value) if keep_secrets else secrets.mask(str(value)[:_MAX_ROW_CHARACTERS])
                cells.append(f"{name}: {words.shorten(cell, _MAX_CELL_CHARACTERS)}")
        line = "; ".join(cells)
        lines.append(words.shorten(line if keep_secrets else secrets.mask(line), _MAX_ROW_CHARACTERS))
    return lines


def query(path: Path, sql: str, seconds: float = MAX_SECONDS, keep_secrets: bool = False) -> tuple[list[str], bool]:
    """Runs a read-only query, and returns up to `MAX_ROWS` rows as text, and whether there were more."""
    with _open_read_only(path, min(seconds, MAX_SECONDS), keep_secrets) as db:
        rows = _fetch_as_text(db.execute(sql), MAX_ROWS + 1, keep_secrets)
    return rows[:MAX_ROWS], len(rows) > MAX_ROWS


def describe(path: Path) -> list[Table]:
    """Describes the tables and views in a file, except virtual tables and SQLite's own."""
    list_tables = (
        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' "
        "AND sql NOT LIKE 'CREATE VIRTUAL%' ORDER BY name"
    )
    tables = []
    with _open_read_only(path, _DESCRIBE_SECONDS) as db:
        for (name,) in db.execute(list_tables).fetchall():
            [(count,)] = db.execute(f"SELECT count(*) FROM {_quote_name(name)}")
            cursor = db.execute(f"SELECT * FROM {_quote_name(name)} LIMIT {_SAMPLE_ROWS}")
            tables.append(Table(name, _column_names(cursor), count, _fetch_as_text(cursor, _SAMPLE_ROWS)))
    return tables


def lookup(path: Path, table: str, values: Sequence[str]) -> str:
    """Writes a query for the rows in which a cell, in lower case, is one of the values.

    The rows with the most such cells come first.
    """
    with _open_read_only(path, MAX_SECONDS) as db:
        columns = _column_names(db.execute(f"SELECT * FROM {_quote_name(table)} LIMIT 0"))
    wanted = ", ".join(f"({_quote_text(value)})" for value in values)
    hits = " + ".join(f"coalesce(lower({_quote_name(name)}) IN wanted, 0)" for name in columns[:_LOOKUP_COLUMNS])
    select = f"SELECT * FROM {_quote_name(table)} WHERE {hits} ORDER BY {hits} DESC LIMIT {_LOOKUP_ROWS}"
    return f"WITH wanted(value) AS (VALUES {wanted}) {select}"
