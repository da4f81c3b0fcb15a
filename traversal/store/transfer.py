"""A whole store as JSONL: a header, a line for each row, and a last line that proves the file is whole."""

import base64
import json
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from traversal.documents import searchable
from traversal.errors import UsageError, brief
from traversal.store import keywords
from traversal.store.database import Database
from traversal.store.schema import FORMAT

# Each table comes after those it refers to.
_TABLES = (
    *("modules", "roots", "removals", "files", "documents", "names", "passages", "vectors", "anchors", "links"),
    *("derived", "derived_sources", "link_uses", "ties", "unslept", "layers", "versions", "masks", "items"),
    *("runs", "run_passages", "events", "replies", "ledger"),
)
_SETTINGS = ("embedder", "timezone")


def _columns(database: Database, table: str) -> dict[str, str]:
    return dict(database.rows("SELECT name, type FROM pragma_table_info(?)", table))


def export(database: Database) -> Iterator[str]:
    count = 0
    with database.snapshot():
        yield json.dumps({"traversal": FORMAT, **{key: database.meta(key) for key in _SETTINGS}})
        for table in _TABLES:
            columns = _columns(database, table)
            for row in database.stream(f"SELECT * FROM {table}"):
                values = (base64.b64encode(v).decode() if isinstance(v, bytes) else v for v in row)
                count += 1
                yield json.dumps({table: dict(zip(columns, values, strict=True))}, ensure_ascii=False)
    yield json.dumps({"rows": count})


def restore(database: Database, lines: Iterable[bytes], name: str) -> None:
    """Fills an empty store, with all of the file or none of it."""
    columns = {table: _columns(database, table) for table in _TABLES}
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    number, whole = 1, False
    with database.write() as db:
        if database.value("SELECT 1 FROM modules UNION SELECT 1 FROM runs"):
            raise UsageError(f"The store in {database.folder} is not empty; import into a new one with --store.")
        # A correction may come before the memory that it replaces.
        db.execute("PRAGMA defer_foreign_keys=ON")
        try:
            _check_header(database, json.loads(next(filled, (1, b"{}"))[1]), name)
            for count, (number, line) in enumerate(filled):  # noqa: B007 (the handler names the line)
                [(table, row)] = json.loads(line).items()
                whole = table == "rows" and row == count
                if table != "rows":
                    _insert(db, table, columns[table], row)
        except (ValueError, KeyError, TypeError, AttributeError, sqlite3.IntegrityError) as error:
            raise UsageError(
                f"{name}:{number} is not a line that `traversal export` writes ({brief(error)}); export again."
            ) from error
        if not whole:
            raise UsageError(f"{name} is cut short or lacks lines; export it again.")
        _index(database, db)


def _check_header(database: Database, header: dict[str, Any], name: str) -> None:
    if "traversal" not in header:
        raise UsageError(f"{name} was not written by `traversal export`; to read documents, use `traversal add`.")
    if header["traversal"] > FORMAT:
        raise UsageError(f"{name} has format {header['traversal']}, newer than {FORMAT}; upgrade Traversal.")
    for key in filter(header.get, _SETTINGS):
        database.set_meta(key, header[key])


def _insert(db: sqlite3.Connection, table: str, columns: dict[str, str], row: dict[str, Any]) -> None:
    """A column that an older format lacks gets its default, as it does in a migration."""
    values = [base64.b64decode(value) if columns[name] == "BLOB" else value for name, value in row.items()]
    if not values or any(isinstance(value, list | dict) for value in values):
        raise ValueError("a value is not a number or text")
    db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(values))})", values)


def _index(database: Database, db: sqlite3.Connection) -> None:
    for module in database.column("SELECT id FROM modules"):
        keywords.create(db, module)
    sql = "SELECT p.module, p.id, title, heading, context, body FROM passages p JOIN documents d ON d.id = document"
    for module, passage, *parts in database.stream(sql):
        keywords.insert(db, module, passage, searchable(*parts))
