"""What an application keeps apart from the graph and its upkeep: identity, a scratchpad and langgraph's values."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from traversal.errors import UsageError
from traversal.store.database import Database
from traversal.text import words

SCRATCHPAD_WORDS = 1000


class ScratchEntry(NamedTuple):
    """Holds one entry of the scratchpad."""

    id: int
    failed: bool
    """Whether it records a failure."""
    text: str


class Layers:
    """Keeps each owner's identity and scratchpad."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def owners(self) -> list[str]:
        """Lists everyone who has an identity or a scratchpad."""
        return self._db.column("SELECT DISTINCT owner FROM layers ORDER BY owner")

    def identity(self, owner: str) -> str:
        """Returns an owner's identity text, which is empty if none was set."""
        return self._db.value("SELECT text FROM layers WHERE owner = ? AND kind = 'identity'", owner) or ""

    def set_identity(self, owner: str, text: str) -> None:
        """Replaces an owner's identity text."""
        with self._db.write() as db:
            db.execute("DELETE FROM layers WHERE owner = ? AND kind = 'identity'", (owner,))
            db.execute("INSERT INTO layers (owner, kind, text) VALUES (?, 'identity', ?)", (owner, text))

    def notes(self, owner: str) -> list[ScratchEntry]:
        """Lists the notes on an owner's scratchpad, the oldest first."""
        sql = "SELECT id, kind = 'failure', text FROM layers WHERE owner = ? AND kind != 'identity' ORDER BY id"
        return [ScratchEntry(id, bool(failed), text) for id, failed, text in self._db.rows(sql, owner)]

    def clear_notes(self, owner: str) -> None:
        """Empties an owner's scratchpad, records of failure included."""
        with self._db.write() as db:
            db.execute("DELETE FROM layers WHERE owner = ? AND kind != 'identity'", (owner,))

    def shorten_note(self, id: int, text: str) -> None:
        """Gives a note a shorter text. With none, it is deleted."""
        with self._db.write() as db:
            db.execute("UPDATE layers SET text = ? WHERE id = ?", (text, id))
            db.execute("DELETE FROM layers WHERE id = ? AND text = ''", (id,))

    def note(self, owner: str, text: str, failed: bool) -> None:
        """Adds a note to an owner's scratchpad, and deletes the oldest notes if it needs their room.

        Records of failure never make room, because an agent that forgot a failure would repeat it.
        """
        with self._db.write() as db:
            row = owner, "failure" if failed else "note", text
            db.execute("DELETE FROM layers WHERE (owner, kind, text) = (?, ?, ?)", row)
            db.execute("INSERT INTO layers (owner, kind, text) VALUES (?, ?, ?)", row)
            notes = self.notes(owner)
            excess_words = sum(words.size(note.text) for note in notes) - SCRATCHPAD_WORDS
            for older in notes[:-1]:
                if excess_words > 0 and not older.failed:
                    db.execute("DELETE FROM layers WHERE id = ?", (older.id,))
                    excess_words -= words.size(older.text)
            if excess_words > 0:
                raise UsageError(
                    f"The scratchpad holds {SCRATCHPAD_WORDS} words, and this note does not fit beside its records of "
                    "failure; shorten it, or clear the scratchpad."
                )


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
