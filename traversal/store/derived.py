"""Derived memory: texts that were made from passages, are matched by vector alone, and fall with them."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import numpy as np

from traversal.documents import Module, View
from traversal.store.database import IN, Database, many
from traversal.store.vectors import Vector

Kind = Literal["question", "answer", "asked", "day", "week", "month", "year", "theme", "digest"]
Embed = Callable[[Sequence[str]], Vector]


@dataclass(frozen=True)
class Derived:
    kind: Kind
    module: int
    """That of its first source."""
    key: str
    """Writing the same kind and key again replaces it."""
    text: str
    """What is matched."""
    body: dict[str, Any] = field(default_factory=dict)
    sources: tuple[int, ...] = ()
    owner: str = ""
    run: str | None = None
    used: str = ""
    id: int = 0


def fall(db: sqlite3.Connection, passages: Iterable[int], kind: Kind | None = None) -> None:
    """Deletes what was made from these passages."""
    made = f"SELECT derived FROM derived_sources WHERE passage {IN}"
    db.execute(f"DELETE FROM derived WHERE id IN ({made}) AND kind = coalesce(?, kind)", (many(passages), kind))


def drop_digests(db: sqlite3.Connection, module: int, version: int) -> None:
    db.execute("DELETE FROM derived WHERE module = ? AND kind = 'digest' AND key GLOB ?", (module, f"{version} *"))


class DerivedMemory:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._matrices: dict[tuple[int, str], tuple[object, list[int], Vector]] = {}

    def put(self, items: Sequence[Derived], embed: Embed) -> int:
        """Skips those whose sources have gone in the meantime. Returns how many were stored."""
        if not items:
            return 0
        vectors, stored = embed([item.text for item in items]), 0
        with self._db.write() as db:
            for item, vector in zip(items, vectors, strict=True):
                sources = many(set(item.sources))
                if self._db.value(f"SELECT count(*) FROM passages WHERE id {IN}", sources) < len(set(item.sources)):
                    continue
                place = item.kind, item.module, item.owner, item.key
                db.execute("DELETE FROM derived WHERE (kind, module, owner, key) = (?, ?, ?, ?)", place)
                id = db.execute(
                    "INSERT INTO derived (kind, module, owner, key, text, body, vector, run, used) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                    (*place, item.text, json.dumps(item.body), vector.tobytes(), item.run, item.used),
                ).lastrowid
                db.execute("INSERT INTO derived_sources SELECT ?, value FROM json_each(?)", (id, sources))
                stored += 1
        return stored

    def _where(self, condition: str, *args: object) -> list[Derived]:
        rows = self._db.rows(
            "SELECT kind, module, key, text, body, (SELECT json_group_array(passage) FROM derived_sources "
            f"WHERE derived = d.id), owner, run, used, id FROM derived d WHERE {condition}",
            *args,
        )
        return [
            Derived(kind, module, key, text, json.loads(body), tuple(json.loads(sources)), *rest)
            for kind, module, key, text, body, sources, *rest in rows
        ]

    def get(self, ids: Iterable[int]) -> list[Derived]:
        return self._where(f"id {IN} ORDER BY id", many(ids))

    def keyed(self, module: int, kind: str, first: str, last: str, limit: int = -1) -> list[Derived]:
        """Those with a key in this range, the highest first."""
        condition = "module = ? AND kind = ? AND owner = '' AND key BETWEEN ? AND ? ORDER BY key DESC LIMIT ?"
        return self._where(condition, module, kind, first, last, limit)

    def saved_answers(self, owner: str, key: str) -> list[Derived]:
        """An owner's saved answers to one question, in any module."""
        return self._where("kind = 'answer' AND owner = ? AND key = ?", owner, key)

    def asked_since(self, owner: str, since: datetime) -> list[Derived]:
        """The questions that an owner has had kept as episodes since then."""
        return self._where("kind = 'asked' AND owner = ? AND used > ?", owner, since.isoformat())

    def unused_since(self, kind: Kind, owner: str | None, since: datetime) -> list[Derived]:
        """Those of a kind that were last used before then. With no owner, anyone's."""
        return self._where("kind = ? AND owner = coalesce(?, owner) AND used < ?", kind, owner, since.isoformat())

    def extracts(self, module: int, kind: Kind) -> list[Derived]:
        """A module's summaries of one kind that no chat model wrote, the latest first."""
        return self._where("module = ? AND kind = ? AND run IS NULL ORDER BY key DESC", module, kind)

    def vectors(self, items: Sequence[Derived]) -> Vector:
        blobs = dict(self._db.rows(f"SELECT id, vector FROM derived WHERE id {IN}", many(item.id for item in items)))
        return np.array([np.frombuffer(blobs[item.id], np.float32) for item in items])

    def made_from(self, passages: Iterable[int]) -> list[Derived]:
        return self._where(
            f"id IN (SELECT derived FROM derived_sources WHERE passage {IN}) ORDER BY id", many(passages)
        )

    def count(self, kind: Kind, owner: str) -> int:
        return int(self._db.value("SELECT count(*) FROM derived WHERE kind = ? AND ? IN ('', owner)", kind, owner))

    def delete(self, ids: Iterable[int]) -> None:
        self._db.rows(f"DELETE FROM derived WHERE id {IN}", many(ids))

    def lacking(self, kind: Kind, module: Module) -> list[int]:
        """The module's passages from which nothing of this kind was made."""
        return self._db.column(
            "SELECT id FROM passages p WHERE module = ? AND body != '' AND NOT EXISTS (SELECT 1 FROM derived_sources s "
            "JOIN derived d ON d.id = s.derived WHERE s.passage = p.id AND d.kind = ?) ORDER BY id",
            *(module.id, kind),
        )

    def nearest(self, view: View, vector: Vector, k: int, least: float) -> list[tuple[Derived, float]]:
        """With their closeness. The caller must check that the view holds all of each one's sources."""
        found: dict[int, float] = {}
        for module in view.modules:
            ids, matrix = self._matrix(module, view.owner)
            if ids:
                near = matrix @ vector
                found |= {ids[row]: float(near[row]) for row in np.argsort(-near)[:k] if near[row] >= least}
        items = self.get(sorted(found, key=lambda id: (-found[id], id))[:k]) if found else []
        return sorted(((item, found[item.id]) for item in items), key=lambda pair: -pair[1])

    def digests(self, module: Module) -> list[Derived]:
        """The leads of the version that it is at."""
        return self._where("module = ? AND kind = 'digest' AND key GLOB ?", module.id, f"{module.version} *")

    def _matrix(self, module: Module, owner: str) -> tuple[list[int], Vector]:
        # What a question taught belongs to whoever asked it; what was made from the documents alone is everyone's.
        mine = (
            "FROM derived WHERE module = ? AND kind != 'asked' AND (owner = ? OR kind != 'answer') "
            "AND (key GLOB ? OR kind != 'digest')"
        )
        args = module.id, owner, f"{module.version} *"
        state = args, self._db.rows(f"SELECT max(id), count(*) {mine}", *args), self._db.meta("epoch")
        cached = self._matrices.get((module.id, owner))
        if not cached or cached[0] != state:
            rows = self._db.rows(f"SELECT id, vector {mine} ORDER BY id", *args)
            matrix = np.array([np.frombuffer(blob, np.float32) for _, blob in rows])
            cached = self._matrices[module.id, owner] = state, [id for id, _ in rows], matrix
        return cached[1:]
