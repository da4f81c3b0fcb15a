"""Runs other people's SQL, in a private SQLite database that holds only what they may see.

An authorizer allows nothing but reading. A user's own SQLite files are attached to it, and are never written to.
"""

import contextlib
import functools
import itertools
import re
import sqlite3
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from traversal.errors import UsageError, brief
from traversal.text import patterns, secrets

MOST_SECONDS = 10.0
LONGEST_STATEMENT = 20_000
_STEPS_BETWEEN_TIME_CHECKS = 1000
_VALUE_BYTES = 200_000
"""What a statement may compute, beyond the longest value that its tables could hold."""
_RESULT_CHARACTERS = 20_000_000
_SAMPLED_FOR_SECRETS = 30
_SAMPLE_ROWS = 2
_LOOKUP_ROWS, _LOOKUP_COLUMNS = 8, 200
_FORBIDDEN_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_TOKEN = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|`[^`]*`|\[[^]]*]|--.*|/\*(?s:.*?)\*/""")
"""A string, a quoted name or a comment."""


class BadQuery(Exception):
    """A statement failed, tried more than reading, or took too long. The message is the cause."""


class FileTable(NamedTuple):
    """A table or view in a user's SQLite file."""

    path: Path
    name: str
    keeps_secrets: bool = False


@dataclass
class Selected:
    """What a statement returned, and what it read."""

    columns: list[str] = field(default_factory=list)
    rows: list[tuple[Any, ...]] = field(default_factory=list)
    has_more: bool = False
    behind: set[int] = field(default_factory=set)
    """The numbers of the sandbox's own rows that met the statement's conditions."""
    read: set[tuple[str, str]] = field(default_factory=set)
    """Each table, by the name that statements give it, with each column of it that was used."""


def quoted(name: str) -> str:
    """A table's or a column's name, as SQL takes any."""
    return '"' + name.replace('"', '""') + '"'


class Sandbox:
    """Tables to select from. Only one thread at a time may use it."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(
            "file::memory:", uri=True, check_same_thread=False, isolation_level=None, cached_statements=0
        )
        self._db.text_factory = lambda data: data.decode(errors="replace")
        # A large sort then spills into a file that has no name, and not into memory.
        self._db.execute("PRAGMA temp_store = FILE")
        self._hidden = f"_{uuid.uuid4().hex}"
        """Opens the names that no statement can guess."""
        self._names: dict[tuple[str, str], str] = {}
        """What statements call each stored or attached table, by its database and its own name."""
        self._longest, self._numbers = 0, itertools.count()

    def add(self, name: str, columns: Mapping[str, str], rows: Iterable[Sequence[Any]]) -> None:
        """Adds a table, whose `columns` have these SQL types. Each row starts with a number that no other has."""
        stored, listed = f"{self._hidden}{next(self._numbers)}", ", ".join(map(quoted, columns))
        typed = ", ".join(f"{quoted(column)} {type}" for column, type in columns.items())
        self._db.execute(f"CREATE TABLE {stored} ({self._hidden} INTEGER PRIMARY KEY, {typed})")
        with self._db:
            self._db.execute("BEGIN")
            self._db.executemany(f"INSERT INTO {stored} VALUES (?{', ?' * len(columns)})", rows)
        for column in columns:
            [(longest,)] = self._db.execute(f"SELECT max(length(CAST({quoted(column)} AS BLOB))) FROM {stored}")
            self._longest = max(self._longest, longest or 0)
        # SQLite tests a correlated subquery last, so this one hears only of the rows that pass the other conditions.
        traced = f"(SELECT {self._hidden}({self._hidden})) IS NULL"
        self._db.execute(f"CREATE VIEW {quoted(name)} AS SELECT {listed} FROM {stored} WHERE {traced}")
        self._names["main", stored] = name

    def drop(self, name: str) -> None:
        """Takes out a table that was added."""
        [key] = [key for key, known in self._names.items() if known == name]
        self._db.execute(f"DROP VIEW {quoted(self._names.pop(key))}")
        self._db.execute(f"DROP TABLE {key[1]}")

    def select(self, sql: str, files: Mapping[str, FileTable], most_rows: int, seconds: float) -> Selected:
        """Runs one SELECT, or raises `BadQuery`. It can also read the tables of `files`, by the names given there."""
        strict = _TOKEN.sub(_strictly, sql)
        if not re.match(r"\s*(select|with|values)\b", strict, re.I):
            raise BadQuery("only a SELECT is allowed")
        selected = Selected()
        with _bounded(self._db, seconds) as deadline, self._attached(files) as (names, hidden):
            self._db.create_function(self._hidden, 1, selected.behind.add)
            failures = _add_functions(self._db, deadline)
            # Their first use declares a table, which the authorizer would refuse.
            self._db.execute("SELECT 1 FROM json_each('[]'), json_tree('[]')").close()
            self._db.set_authorizer(functools.partial(_authorize, self._names | names, hidden, selected.read))
            try:
                self._db.execute(f"EXPLAIN {strict}").close()
                with contextlib.closing(self._db.execute(sql)) as cursor:
                    _fetch(cursor, most_rows, selected)
            except sqlite3.Error:
                if failures:
                    raise BadQuery(failures[0]) from None
                raise
        if not all(table.keeps_secrets for table in files.values()):
            selected.rows = [tuple(map(_masked, selected.columns, row)) for row in selected.rows]
        return selected

    @contextlib.contextmanager
    def _attached(
        self, files: Mapping[str, FileTable]
    ) -> Iterator[tuple[dict[tuple[str, str], str], set[tuple[str, ...]]]]:
        """Gives the names of the files' tables, and their secret columns. Values get a limit on their length."""
        db, names, hidden, longest = self._db, {}, set[tuple[str, ...]](), self._longest
        with contextlib.ExitStack() as undo:
            aliases: dict[Path, str] = {}
            for name, table in files.items():
                if table.path not in aliases:
                    alias = aliases[table.path] = f"{self._hidden}_file{len(aliases)}"
                    db.execute(f"ATTACH ? AS {alias}", [_address(table.path)])
                    undo.callback(db.execute, f"DETACH {alias}")
                    hidden |= set() if table.keeps_secrets else _secret_columns(db, alias)
                    longest = max(longest, _size(table.path))
                db.execute(
                    f"CREATE TEMP VIEW {quoted(name)} AS SELECT * FROM {aliases[table.path]}.{quoted(table.name)}"
                )
                undo.callback(db.execute, f"DROP VIEW temp.{quoted(name)}")
                names["temp", name] = names[aliases[table.path], table.name] = name
            before = db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(longest + _VALUE_BYTES, 2**31 - 1))
            undo.callback(db.setlimit, sqlite3.SQLITE_LIMIT_LENGTH, before)
            undo.callback(db.set_progress_handler, None, 0)
            undo.callback(db.set_authorizer, None)
            yield names, hidden


def _strictly(token: re.Match[str]) -> str:
    """SQLite takes a misspelt name in double quotes for a string, and adds it up as 0. In backticks it does not."""
    if token[0][0] == '"':
        return "`" + token[0][1:-1].replace('""', '"').replace("`", "``") + "`"
    return " " if token[0][0] in "-/" else token[0]


@contextlib.contextmanager
def _bounded(db: sqlite3.Connection, seconds: float) -> Iterator[float]:
    """Stops what runs past a deadline, which it gives, and turns every failure into `BadQuery`."""
    deadline = time.monotonic() + seconds
    db.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_TIME_CHECKS)
    try:
        yield deadline
    except (sqlite3.Error, sqlite3.Warning, ValueError, OverflowError, MemoryError) as error:
        cause = f"it took over {seconds:.3g} seconds" if time.monotonic() > deadline else brief(error)
        raise BadQuery(cause) from error
    finally:
        db.set_progress_handler(None, 0)


def _authorize(
    names: Mapping[tuple[str, str], str],
    hidden: set[tuple[str, ...]],
    read: set[tuple[str, str]],
    action: int,
    table: str | None,
    name: str | None,
    database: str | None,
    _: object,
) -> int:
    """SQLite's authorizer. `name` is a column's or a function's. A secret column reads as null in any expression."""
    if action == sqlite3.SQLITE_FUNCTION:
        return sqlite3.SQLITE_DENY if name in _FORBIDDEN_FUNCTIONS else sqlite3.SQLITE_OK
    if action != sqlite3.SQLITE_READ:
        return sqlite3.SQLITE_OK if action in (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_RECURSIVE) else sqlite3.SQLITE_DENY
    if (table or "").lower().startswith(("sqlite_", "pragma_", "dbstat")):
        return sqlite3.SQLITE_DENY
    if known := names.get((database or "main", table or "")):
        read.add((known, name or ""))
    return sqlite3.SQLITE_IGNORE if (database, table, name) in hidden else sqlite3.SQLITE_OK


def _add_functions(db: sqlite3.Connection, deadline: float) -> list[str]:
    """Adds `REGEXP` and `regexp_extract`. SQLite drops their errors, so the list that is returned gets the causes."""
    failures: list[str] = []

    @functools.lru_cache(maxsize=64)
    def searcher(pattern: object) -> Callable[[str], Any]:
        try:
            return patterns.searcher(str(pattern), deadline)
        except UsageError as error:
            failures.append(str(error).rstrip("."))
            raise

    def matches(pattern: object, text: object) -> bool | None:
        return None if pattern is None or text is None else searcher(pattern)(str(text)) is not None

    def extract(text: object, pattern: object, group: int | str | None = None) -> str | None:
        match = None if text is None else searcher(pattern)(str(text))
        if not match:
            return None
        try:
            return match[min(1, match.re.groups) if group is None else group]  # type: ignore[no-any-return]
        except (IndexError, TypeError):
            failures.append(f"the pattern has no group {group!r}")
            raise

    db.create_function("regexp", 2, matches, deterministic=True)
    for arguments in (2, 3):
        db.create_function("regexp_extract", arguments, extract, deterministic=True)
    return failures


def _fetch(cursor: sqlite3.Cursor, most_rows: int, selected: Selected) -> None:
    selected.columns, room = [column[0] for column in cursor.description], _RESULT_CHARACTERS
    for row in cursor:
        if len(selected.rows) == most_rows or room < 0:
            selected.has_more = True
            return
        selected.rows.append(tuple(map(_plain, row)))
        room -= len(str(selected.rows[-1]))


def _plain(value: object) -> object:
    """A blob is left out, and a float loses the noise that adding leaves in its last digits."""
    if isinstance(value, float):
        return float(f"{value:.14g}")
    return None if isinstance(value, bytes) else value


def _masked(column: str, value: object) -> object:
    if value is None and secrets.is_named_as_secret(column):
        return secrets.MASK
    return secrets.mask(value) if isinstance(value, str) else value


def _address(path: Path) -> str:
    """Even a reader makes side files for a database in WAL mode, unless it is told that nothing will change."""
    has_side_files = any(Path(f"{path}-{side}").exists() for side in ("wal", "journal"))
    return f"{path.as_uri()}?mode=ro{'' if has_side_files else '&immutable=1'}"


def _size(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, Path(f"{path}-wal")) if file.exists())


def _secret_columns(db: sqlite3.Connection, database: str) -> set[tuple[str, ...]]:
    """The columns that hold passwords or keys, as their names and first values show, with their database and table."""
    found = set[tuple[str, ...]]()
    stored = f"SELECT name FROM {database}.sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
    for (table,) in db.execute(stored).fetchall():
        source = f"{database}.{quoted(table)}"
        columns = [column[0] for column in db.execute(f"SELECT * FROM {source} LIMIT 0").description]
        for column in filter(secrets.is_named_as_secret, columns):
            select = f"SELECT {quoted(column)} AS value FROM {source} WHERE value != '' LIMIT {_SAMPLED_FOR_SECRETS}"
            if any(secrets.is_value_of(column, str(value)) for (value,) in db.execute(select).fetchall()):
                found.add((database, table, column))
    return found


def describe(path: Path) -> Iterator[tuple[str, int, Selected]]:
    """Each table and view of a file, but for virtual tables and SQLite's own, with its number of rows and the first."""
    list_tables = (
        "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' "
        "AND sql NOT LIKE 'CREATE VIRTUAL%' ORDER BY name"
    )
    with contextlib.closing(sqlite3.connect(_address(path), uri=True)) as db, _bounded(db, MOST_SECONDS):
        names = list(itertools.chain.from_iterable(db.execute(list_tables)))
    sandbox = Sandbox()
    for name in names:
        files = {"described": FileTable(path, name)}
        [(count,)] = sandbox.select("SELECT count(*) FROM described", files, 1, 3 * MOST_SECONDS).rows
        yield name, count, sandbox.select("SELECT * FROM described", files, _SAMPLE_ROWS, MOST_SECONDS)


def lookup(table: str, columns: Sequence[str], values: Sequence[str]) -> str:
    """A statement for the rows in which a cell, in lower case, is one of the values. Those with most come first."""
    wanted = ", ".join("('" + value.replace("'", "''") + "')" for value in values)
    hits = " + ".join(f"coalesce(lower({quoted(name)}) IN wanted, 0)" for name in columns[:_LOOKUP_COLUMNS])
    select = f"SELECT * FROM {quoted(table)} WHERE {hits} ORDER BY {hits} DESC LIMIT {_LOOKUP_ROWS}"
    return f"WITH wanted(value) AS (VALUES {wanted}) {select}"
