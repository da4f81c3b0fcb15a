"""Values under a namespace and key, as langgraph keeps them. Each belongs to a document, and is deleted with it."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from traversal.store.database import Database


@dataclass(frozen=True)
class Item:
    """Holds one value of langgraph's store, with the id of the document through which it is searched."""

    document: int
    namespace: tuple[str, ...]
    key: str
    value: dict[str, Any]
    created: datetime
    updated: datetime


def name(namespace: tuple[str, ...], key: str) -> str:
    """Returns the name of the document that stands for an item.

    Labels hold no full stop and are quoted together, so no two items get the same name.
    """
    return f"{json.dumps('.'.join(namespace), ensure_ascii=False)}:{key}"


class Items:
    """Stores and reads the values behind the langgraph integration."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def put(self, module: int, namespace: tuple[str, ...], key: str, value: str, now: datetime) -> None:
        """Stores or replaces a value, given as JSON. Its document must already be in the module or a part of it."""
        self._db.rows(
            "INSERT INTO items SELECT id, ?1, ?2, ?3, ?4, ?4 FROM documents WHERE file IS NULL "
            "AND module IN (SELECT id FROM modules WHERE id = ?5 OR parent = ?5) AND name = ?6 "
            "ON CONFLICT (document) DO UPDATE SET (value, updated) = (?3, ?4)",
            *(json.dumps(namespace), key, value, now.isoformat(), module, name(namespace, key)),
        )

    def _select(self, module: str, condition: str, *args: object) -> list[Item]:
        """Loads the items that meet a condition in a module and its parts, the latest first."""
        rows = self._db.rows(
            "SELECT document, namespace, key, value, created, updated FROM items JOIN documents d ON d.id = document "
            "WHERE d.module IN (SELECT p.id FROM modules p JOIN modules m ON m.id = p.id OR m.id = p.parent "
            f"WHERE m.name = ?) AND {condition} ORDER BY updated DESC, document DESC",
            *(module, *args),
        )
        return [
            Item(
                document=document,
                namespace=tuple(json.loads(namespace)),
                key=key,
                value=json.loads(value),
                created=datetime.fromisoformat(created),
                updated=datetime.fromisoformat(updated),
            )
            for document, namespace, key, value, created, updated in rows
        ]

    def get(self, module: str, namespace: tuple[str, ...], key: str) -> Item | None:
        """Returns the item under a namespace and key, or None."""
        items = self._select(module, "d.name = ?", name(namespace, key))
        return items[0] if items else None

    def under(self, module: str, prefix: tuple[str, ...]) -> list[Item]:
        """Lists the items whose namespace starts with these labels, the latest first."""
        # Without its closing bracket, the prefix's JSON opens that of every namespace below it.
        return self._select(module, "instr(namespace, ?) = 1", json.dumps(prefix).removesuffix("]"))
