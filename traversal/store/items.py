"""Values under a namespace and key, as langgraph keeps them. Each rides on a document, and goes with it."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from traversal.store.database import Database


@dataclass(frozen=True)
class Item:
    document: int
    namespace: tuple[str, ...]
    key: str
    value: dict[str, Any]
    created: datetime
    updated: datetime


def name(namespace: tuple[str, ...], key: str) -> str:
    """The id of its document. A namespace's labels hold no full stop, so the first colon after them is ours."""
    return f"{json.dumps('.'.join(namespace), ensure_ascii=False)}:{key}"


class Items:
    def __init__(self, database: Database) -> None:
        self._db = database

    def put(self, module: int, namespace: tuple[str, ...], key: str, value: str, now: datetime) -> None:
        self._db.rows(
            "INSERT INTO items SELECT id, ?, ?, ?, ?4, ?4 FROM documents WHERE file IS NULL AND module IN (SELECT id "
            "FROM modules WHERE ? IN (id, parent)) AND name "
            "= ? "
            "ON CONFLICT DO UPDATE SET (value, updated) = (?3, ?4)",
            *(json.dumps(namespace), key, value, now.isoformat(), module, name(namespace, key)),
        )

    def _found(self, module: str, condition: str, *args: object) -> list[Item]:
        rows = self._db.rows(
            "SELECT document, namespace, key, value, created, updated FROM items JOIN documents d ON d.id = document "
            "WHERE d.module IN (SELECT p.id FROM modules p JOIN modules m ON m.id IN (p.id, p.parent) WHERE m.name = "
            "?) "
            f"AND {condition} ORDER BY updated DESC, document DESC",
            *(module, *args),
        )
        return [
            Item(id, tuple(json.loads(namespace)), key, json.loads(value), *map(datetime.fromisoformat, times))
            for id, namespace, key, value, *times in rows
        ]

    def get(self, module: str, namespace: tuple[str, ...], key: str) -> Item | None:
        return next(iter(self._found(module, "d.name = ?", name(namespace, key))), None)

    def under(self, module: str, prefix: tuple[str, ...]) -> list[Item]:
        """The latest first."""
        return self._found(module, "instr(namespace, ?) = 1", json.dumps(prefix)[:-1])
