"""Picks one tenant's rows out of a store, and cuts their ties to the rest, so that they make a store of their own."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from traversal.store.database import Database
from traversal.store.sql import IN, many

# A query begins with `_TENANT`, which names the tenant's modules and its owner.
_TENANT = f"WITH own AS (SELECT id FROM modules WHERE id {IN}), tenant AS (SELECT CAST(? AS TEXT) AS name)"
_MODULES = "(SELECT id FROM own)"
_OWNER = "owner = (SELECT name FROM tenant)"
_ROOTS = f"(SELECT id FROM roots WHERE module IN {_MODULES})"
_DOCUMENTS = f"(SELECT id FROM documents WHERE module IN {_MODULES})"
_PASSAGES = f"(SELECT id FROM passages WHERE module IN {_MODULES})"
_DERIVED = (
    f"(SELECT id FROM derived d WHERE module IN {_MODULES} "
    f"AND ({_OWNER} OR owner = '' AND kind NOT IN ('answer', 'asked')) "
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
