"""A store, or one tenant's part, as JSONL: a header, a line for each row, and a last line that proves it is whole."""

import base64
import json
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any

from traversal.errors import UsageError, brief
from traversal.store import migrations
from traversal.store.database import IN, Database, Rejected, many
from traversal.store.indexes import keywords
from traversal.store.indexes.fields import index_all
from traversal.store.records.derived import OWNED
from traversal.store.records.sources import Machine
from traversal.store.schema import FORMAT, LAST_UNMASKED, PLAIN_VECTORS
from traversal.text import words

# A query begins with `_TENANT`, which names the tenant's modules and its owner.
_TENANT = f"WITH own AS (SELECT id FROM modules WHERE id {IN}), tenant AS (SELECT CAST(? AS TEXT) AS name)"
_MODULES = "(SELECT id FROM own)"
_OWNER = "owner = (SELECT name FROM tenant)"
_ROOTS = f"(SELECT id FROM roots WHERE module IN {_MODULES})"
_DOCUMENTS = f"(SELECT id FROM documents WHERE module IN {_MODULES})"
_PASSAGES = f"(SELECT id FROM passages WHERE module IN {_MODULES})"
_DERIVED = (
    f"(SELECT id FROM derived d WHERE module IN {_MODULES} "
    f"AND ({_OWNER} OR owner = '' AND kind NOT IN {OWNED}) "
    f"AND NOT EXISTS (SELECT 1 FROM derived_sources WHERE derived = d.id AND passage NOT IN {_PASSAGES}) "
    f"AND NOT EXISTS (SELECT 1 FROM derived_reads WHERE derived = d.id AND passage NOT IN {_PASSAGES}) "
    f"AND NOT EXISTS (SELECT 1 FROM derived_modules WHERE derived = d.id AND module NOT IN {_MODULES}))"
)
_RUNS = f"(SELECT id FROM runs WHERE {_OWNER})"
_SAW_MORE = f"SELECT run FROM run_passages WHERE run IN {_RUNS} AND passage NOT IN {_PASSAGES}"

_CONDITIONS = {
    "modules": f"id IN {_MODULES}",
    **dict.fromkeys(("roots", "documents", "passages", "unslept", "versions"), f"module IN {_MODULES}"),
    **dict.fromkeys(("tombstones", "forgotten", "forgotten_text"), f"module IN {_MODULES}"),
    **dict.fromkeys(("removals", "files"), f"root IN {_ROOTS}"),
    **dict.fromkeys(("names", "items"), f"document IN {_DOCUMENTS}"),
    **dict.fromkeys(("vectors", "anchors", "links", "masks"), f"passage IN {_PASSAGES}"),
    "derived": f"id IN {_DERIVED}",
    **dict.fromkeys(("derived_sources", "derived_reads", "derived_modules"), f"derived IN {_DERIVED}"),
    "link_uses": f"{_OWNER} AND a IN {_PASSAGES} AND b IN {_PASSAGES}",
    "ties": f"{_OWNER} AND a IN {_DOCUMENTS} AND b IN {_DOCUMENTS}",
    **dict.fromkeys(("layers", "runs"), _OWNER),
    **dict.fromkeys(("run_passages", "events", "replies"), f"run IN {_RUNS} AND run NOT IN ({_SAW_MORE})"),
    "ledger": f"run IN {_RUNS}",
}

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
_SETTINGS = ("embedder", "timezone", PLAIN_VECTORS, LAST_UNMASKED, keywords.MULTILINGUAL)


class TenantRows:
    """The rows of some modules, and of the `Memory` that was opened on them, perhaps with others read-only."""

    def __init__(self, database: Database, modules: Sequence[int], owner: str) -> None:
        self._db, self._arguments = database, (many(modules), owner)
        self._old_owner = owner
        self._new_owner = json.dumps([id for id in json.loads(owner) if id in modules])

    def rows(self, table: str, columns: str, order: str) -> Iterator[Any]:
        """A table's rows that belong to the tenant. Call it for the tables in order, within one snapshot."""
        if table == "modules":
            self._documents = set(self._column(f"SELECT id FROM documents WHERE module IN {_MODULES}"))
            self._saw_more = set(self._column(_SAW_MORE))
            self._newest = self._column(f"SELECT max(id) FROM passages WHERE module IN {_MODULES}")[0] or 0
        sql = f"{_TENANT} SELECT {columns} FROM {table} WHERE {_CONDITIONS[table]} ORDER BY {order}"
        return self._db.stream(sql, *self._arguments)

    def _column(self, sql: str) -> list[Any]:
        return self._db.column(f"{_TENANT} {sql}", *self._arguments)

    def detached(self, table: str, row: dict[str, Any]) -> dict[str, Any]:
        """A row without what it says of anything that stays behind."""
        if row.get("owner") == self._old_owner:
            row["owner"] = self._new_owner
        if table == "documents" and row["replaces"] not in self._documents:
            row |= {"replaces": None, "personal": 0}
        if table == "runs" and row["id"] in self._saw_more:
            # It holds text of a module that stays behind, so it goes as an erased run does: with its question alone.
            row |= {"erased": 1, "result": None}
        if table == "derived" and row["kind"] == "answer":
            # The new store numbers its next passage after its own last, and that must count as newer.
            body = json.loads(row["body"])
            row["body"] = json.dumps(body | {"newest": min(body["newest"], self._newest)})
        return row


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
        index_all(db)
        migrations.convert_rows(db, version)


def _apply_header(database: Database, header: dict[str, Any], name: str) -> int:
    """Stores an export's settings, and returns its format. It refuses a file that is no export of a known format."""
    if "traversal" not in header:
        raise UsageError(f"{name} was not written by `traversal export`; to read documents, use `traversal add`.")
    if header["traversal"] > FORMAT:
        raise UsageError(f"{name} has format {header['traversal']}, newer than {FORMAT}; upgrade Traversal.")
    if header["traversal"] < 3:
        header[PLAIN_VECTORS] = header.get("embedder" if header["traversal"] == 1 else "format 1 embedder")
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
