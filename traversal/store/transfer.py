"""A whole store as JSONL: a header, a line for each row, and a last line that proves the file is whole."""

import base64
import json
from collections.abc import Generator, Iterable
from typing import Any

from traversal.errors import UsageError, brief
from traversal.store import filters, keywords, migrations
from traversal.store.database import Database, Rejected
from traversal.store.schema import FORMAT
from traversal.store.sources import Machine
from traversal.store.tenant_rows import TenantRows
from traversal.text import words

# Each table comes after those it refers to.
_TABLES = (
    *("modules", "roots", "removals", "files", "documents", "names", "passages", "vectors", "anchors", "links"),
    *("derived", "derived_sources", "link_uses", "ties", "unslept", "layers", "versions", "masks", "items"),
    *("runs", "run_passages", "events", "replies", "ledger", "tombstones", "forgotten"),
    *("derived_reads", "derived_modules", "forgotten_text"),
)
_KEYS = {"anchors": ("anchor",), "names": ("name", "key"), "links": ("tail", "fragment"), "derived": ("key",)}
"""The columns that hold a text as `words.bounded` gives it. Format 2 left them as long as they were."""
_BATCH_ROWS = 500
_SETTINGS = ("embedder", "timezone", "format 1 embedder", keywords.MULTILINGUAL)


def export(database: Database, tenant: TenantRows | None = None) -> Generator[str, None, None]:
    """Yields the lines of an export, without line breaks, from one snapshot of the store, or of one tenant's part."""
    count = 0
    with database.snapshot():
        settings = {key: database.meta(key) for key in _SETTINGS}
        yield json.dumps({"traversal": FORMAT, **settings})
        for table in _TABLES:
            columns = database.dialect.columns(database, table)
            names, order = ", ".join(columns), "rowid" if table == "runs" else "1"
            select = f"SELECT {names} FROM {table} ORDER BY {order}"
            for row in tenant.rows(table, names, order) if tenant else database.stream(select):
                values = [base64.b64encode(value).decode() if isinstance(value, bytes) else value for value in row]
                fields = dict(zip(columns, values, strict=True))
                count += 1
                yield json.dumps({table: tenant.detached(table, fields) if tenant else fields}, ensure_ascii=False)
    yield json.dumps({"rows": count})


def restore(database: Database, lines: Iterable[bytes], name: str, machine: Machine) -> None:
    """Fills an empty store from the lines of an export, with all of it or none. Errors call the file `name`.

    Folders that no machine has claimed become those of `machine`.
    """
    columns = {table: database.dialect.columns(database, table) for table in _TABLES}
    numbered_lines = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    number = 1
    is_complete = False
    with database.write() as db:
        if database.value("SELECT 1 FROM modules UNION SELECT 1 FROM runs"):
            raise UsageError(f"The store in {database.dialect.name} is not empty; import into a new one with --store.")
        importer = _Importer(db, columns, machine)
        try:
            _, header = next(numbered_lines, (1, b"{}"))
            version = _apply_header(database, json.loads(header), name)
            for count, (number, line) in enumerate(numbered_lines):  # noqa: B007 (the handler names the line)
                [(table, row)] = json.loads(line).items()
                # The last line is {"rows": N}, where N counts the lines between it and the header.
                is_complete = table == "rows" and row == count
                if table != "rows":
                    importer.add(table, row)
            if is_complete:
                importer.finish()
        except (ValueError, KeyError, TypeError, AttributeError, Rejected) as error:
            raise UsageError(
                f"{name}:{number} is not a line that `traversal export` writes ({brief(error)}); export again."
            ) from error
        if not is_complete:
            raise UsageError(f"{name} is cut short or lacks lines; export it again.")
        keywords.index_all(db)
        filters.index_all(db)
        migrations.convert_rows(db, version)


def _apply_header(database: Database, header: dict[str, Any], name: str) -> int:
    """Stores an export's settings, and returns its format. It refuses a file that is no export of a known format."""
    if "traversal" not in header:
        raise UsageError(f"{name} was not written by `traversal export`; to read documents, use `traversal add`.")
    if header["traversal"] > FORMAT:
        raise UsageError(f"{name} has format {header['traversal']}, newer than {FORMAT}; upgrade Traversal.")
    if header["traversal"] == 1:
        header["format 1 embedder"] = header.get("embedder")
    for key in _SETTINGS:
        if header.get(key):
            database.set_meta(key, header[key])
    return int(header["traversal"])


class _Importer:
    """Inserts exported rows a batch at a time. A column that an older format lacks gets its default."""

    def __init__(self, db: Database, columns: dict[str, dict[str, bool]], machine: Machine) -> None:
        self._db, self._columns, self._machine = db, columns, machine
        self._target = ""
        self._batch: list[list[object]] = []
        self._corrections: list[tuple[int, int]] = []

    def add(self, table: str, row: dict[str, Any]) -> None:
        """Takes one row."""
        if table == "documents" and row.get("replaces"):
            # A correction may come before the memory that it replaces.
            self._corrections.append((row["replaces"], row["id"]))
            row["replaces"] = None
        if table == "roots" and not row.get("machine"):
            row["machine"], row["machine_token"] = self._machine
        row |= {name: words.bounded(row[name]) for name in _KEYS.get(table, ()) if row[name]}
        values = [base64.b64decode(value) if self._columns[table][name] else value for name, value in row.items()]
        if not values or any(isinstance(value, list | dict) for value in values):
            raise ValueError("a value is not a number or text")
        target = f"{table} ({', '.join(row)})"
        if target != self._target or len(self._batch) >= _BATCH_ROWS:
            self._flush()
        self._target = target
        self._batch.append(values)

    def _flush(self) -> None:
        self._db.insert(self._target, self._batch)
        self._batch = []

    def finish(self) -> None:
        """Stores what is left."""
        self._flush()
        for correction in self._corrections:
            self._db.execute("UPDATE documents SET replaces = ? WHERE id = ?", correction)
        self._db.dialect.continue_ids(self._db)
