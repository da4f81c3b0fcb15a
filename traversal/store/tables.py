"""A user's own SQLite file, read under an authorizer that allows nothing but reading."""

import contextlib
import sqlite3
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from traversal.errors import brief
from traversal.text import words

MAX_ROWS = 30
MAX_SECONDS = 2.0
_MAX_VALUE = 1_000_000
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


class BadQuery(Exception):
    pass


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    rows: int
    sample: list[str]


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _authorise(action: int, _: str | None, name: str | None, *__: object) -> int:
    forbidden = action == sqlite3.SQLITE_FUNCTION and name in ("load_extension", "fts3_tokenizer")
    return sqlite3.SQLITE_OK if action in _READING and not forbidden else sqlite3.SQLITE_DENY


@contextlib.contextmanager
def _opened(path: Path, seconds: float) -> Iterator[sqlite3.Connection]:
    # Even a reader makes side files for a database in WAL mode, unless it is told that nothing will change.
    mode = "mode=ro" if any(Path(f"{path}-{side}").exists() for side in ("wal", "journal")) else "immutable=1"
    deadline = time.monotonic() + seconds
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?{mode}", seconds, uri=True)) as db:
            db.text_factory = lambda data: data.decode(errors="replace")
            db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _MAX_VALUE)
            db.set_progress_handler(lambda: time.monotonic() > deadline, 200)
            db.set_authorizer(_authorise)
            yield db
    except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
        raise BadQuery(f"it took over {seconds:g} seconds" if time.monotonic() > deadline else brief(error)) from error


def _rows(cursor: sqlite3.Cursor, count: int) -> list[str]:
    names = [column[0] for column in cursor.description or ()]

    def cells(row: Sequence[object]) -> Iterator[str]:
        for name, value in zip(names, row, strict=True):
            if value is not None and not isinstance(value, bytes):
                yield f"{name}: {words.shorten(str(value), 200)}"

    return [words.shorten("; ".join(cells(row)), 1000) for row in cursor.fetchmany(count)]


def query(path: Path, sql: str, seconds: float = MAX_SECONDS) -> tuple[list[str], bool]:
    """The rows as text, and whether there were more."""
    with _opened(path, min(seconds, MAX_SECONDS)) as db:
        rows = _rows(db.execute(sql), MAX_ROWS + 1)
    return rows[:MAX_ROWS], len(rows) > MAX_ROWS


def describe(path: Path) -> list[Table]:
    listed = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"
    tables = []
    with _opened(path, 30) as db:
        for (name,) in db.execute(f"{listed} AND sql NOT LIKE 'CREATE VIRTUAL%' ORDER BY name").fetchall():
            [(count,)] = db.execute(f"SELECT count(*) FROM {identifier(name)}")
            cursor = db.execute(f"SELECT * FROM {identifier(name)} LIMIT 2")
            tables.append(Table(name, [column[0] for column in cursor.description], count, _rows(cursor, 2)))
    return tables


def lookup(path: Path, table: str, values: Sequence[str]) -> str:
    """A query for the rows in which a cell is one of the values, those with the most such cells first."""
    with _opened(path, MAX_SECONDS) as db:
        columns = [column[0] for column in db.execute(f"SELECT * FROM {identifier(table)} LIMIT 0").description]
    wanted = ", ".join(f"({literal(value)})" for value in values)
    hits = " + ".join(f"coalesce(lower({identifier(name)}) IN wanted, 0)" for name in columns[:200])
    rows = f"SELECT * FROM {identifier(table)} WHERE {hits} ORDER BY {hits} DESC LIMIT 8"
    return f"WITH wanted(value) AS (VALUES {wanted}) {rows}"
