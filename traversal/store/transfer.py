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
from traversal.store.tenant_rows import TenantRows

# Each table comes after those it refers to.
_TABLES = (
    *("modules", "roots", "removals", "files", "documents", "names", "passages", "vectors", "anchors", "links"),
    *("derived", "derived_sources", "link_uses", "ties", "unslept", "layers", "versions", "masks", "items"),
    *("runs", "run_passages", "events", "replies", "ledger", "tombstones"),
)
_SETTINGS = ("embedder", "timezone", "format 1 embedder")


def _columns(database: Database, table: str) -> dict[str, str]:
    """Maps the name of each column of a table to its declared type."""
    return dict(database.rows("SELECT name, type FROM pragma_table_info(?)", table))


def export(database: Database, tenant: TenantRows | None = None) -> Iterator[str]:
    """Yields the lines of an export, without line breaks, from one snapshot of the store, or of one tenant's part."""
    count = 0
    with database.snapshot():
        settings = {key: database.meta(key) for key in _SETTINGS}
        yield json.dumps({"traversal": FORMAT, **settings})
        for table in _TABLES:
            columns = _columns(database, table)
            for row in tenant.rows(table) if tenant else database.stream(f"SELECT * FROM {table}"):
                values = [base64.b64encode(value).decode() if isinstance(value, bytes) else value for value in row]
                fields = dict(zip(columns, values, strict=True))
                count += 1
                yield json.dumps({table: tenant.detached(table, fields) if tenant else fields}, ensure_ascii=False)
    yield json.dumps({"rows": count})


def restore(database: Database, lines: Iterable[bytes], name: str) -> None:
    """Fills an empty store from the lines of an export, with all of it or none. Errors call the file `name`."""
    columns = {table: _columns(database, table) for table in _TABLES}
    numbered_lines = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    number = 1
    is_complete = False
    with database.write() as db:
        if database.value("SELECT 1 FROM modules UNION SELECT 1 FROM runs"):
            raise UsageError(f"The store in {database.folder} is not empty; import into a new one with --store.")
        # A correction may come before the memory that it replaces.
        db.execute("PRAGMA defer_foreign_keys=ON")
        try:
            _, header = next(numbered_lines, (1, b"{}"))
            _apply_header(database, json.loads(header), name)
            for count, (number, line) in enumerate(numbered_lines):  # noqa: B007 (the handler names the line)
                [(table, row)] = json.loads(line).items()
                # The last line is {"rows": N}, where N counts the lines between it and the header.
                is_complete = table == "rows" and row == count
                if table != "rows":
                    _insert(db, table, columns[table], row)
        except (ValueError, KeyError, TypeError, AttributeError, sqlite3.IntegrityError) as error:
            raise UsageError(
                f"{name}:{number} is not a line that `traversal export` writes ({brief(error)}); export again."
            ) from error
        if not is_complete:
            raise UsageError(f"{name} is cut short or lacks lines; export it again.")
        _build_keyword_index(database, db)


def _apply_header(database: Database, header: dict[str, Any], name: str) -> None:
    """Refuses a file that is not an export of a known format, and stores the settings of one that is."""
    if "traversal" not in header:
        raise UsageError(f"{name} was not written by `traversal export`; to read documents, use `traversal add`.")
    if header["traversal"] > FORMAT:
        raise UsageError(f"{name} has format {header['traversal']}, newer than {FORMAT}; upgrade Traversal.")
    if header["traversal"] == 1:
        header["format 1 embedder"] = header.get("embedder")
    for key in _SETTINGS:
        if header.get(key):
            database.set_meta(key, header[key])


def _insert(db: sqlite3.Connection, table: str, columns: dict[str, str], row: dict[str, Any]) -> None:
    """Inserts one exported row. A column that an older format lacks gets its default, as it does in a migration."""
    values = [base64.b64decode(value) if columns[name] == "BLOB" else value for name, value in row.items()]
    if not values or any(isinstance(value, list | dict) for value in values):
        raise ValueError("a value is not a number or text")
    names = ", ".join(row)
    placeholders = ", ".join("?" * len(values))
    db.execute(f"INSERT INTO {table} ({names}) VALUES ({placeholders})", values)


def _build_keyword_index(database: Database, db: sqlite3.Connection) -> None:
    for module in database.column("SELECT id FROM modules"):
        keywords.create(db, module)
    columns = "p.module, p.id, title, heading, context, body, byline"
    for module, passage, *parts in database.stream(
        f"SELECT {columns} FROM passages p JOIN documents d ON d.id = document"
    ):
        keywords.insert(db, module, passage, searchable(*parts))
