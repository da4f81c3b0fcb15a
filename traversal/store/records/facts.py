"""Standing facts, which are derived memory with one source each, and how far the episodes have been read for them."""

import json
import uuid
from collections.abc import Iterable
from datetime import date
from typing import Literal, NamedTuple

from traversal.documents import Module, View
from traversal.store.database import IN, Database, many
from traversal.store.scope import visible

Pass = Literal["quoted", "written"]
"""Episodes are read once for quotes, and once more if there is a chat model to write facts."""
CLASSIFIER = "subject classifier"
"""The key in `meta` of what was learned with the store's embedder."""


class FactRow(NamedTuple):
    """A fact, with what its source passage says of who said it and when."""

    id: int
    key: str
    text: str
    body: str
    vector: bytes
    passage: int
    module: int
    speaker: str
    written: str | None
    moment: str
    frame: str | None


class FactsState(NamedTuple):
    """Changes whenever the facts of some modules do, or what a view sees of them."""

    total: int
    newest: int
    marks: tuple[object, ...]


def _revision_key(module: int) -> str:
    return f"facts revised {module}"


def mark_revised(db: Database, module: int) -> None:
    """For a change to a module's facts, or to the times or frames of their sources, that adds and deletes none."""
    db.set_meta(_revision_key(module), uuid.uuid4().hex)


def _place_key(reading: Pass, module: int) -> str:
    return f"facts {reading} {module}"


def read_again(db: Database, module: int) -> None:
    """For a module that has been given older passages. Those that have their facts keep them."""
    db.delete_meta(_place_key("quoted", module))
    db.delete_meta(_place_key("written", module))


class Facts:
    """Lists standing facts, and keeps the verdicts on them. `DerivedMemory` stores and deletes them."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def in_view(self, view: View, until: date | None, after: int = 0) -> list[FactRow]:
        """Those said up to a day whose source is in the view, in that order. No compression hides one.

        `after` is an id, and leaves out the facts that were stored up to that one.
        """
        in_view, args = visible(view, masked_too=True)
        rows = self._db.rows(
            "SELECT x.id, x.key, x.text, x.body, x.vector, p.id, p.module, speaker, written, moment, frame "
            "FROM derived x JOIN derived_sources s ON s.derived = x.id JOIN passages p ON p.id = s.passage "
            f"WHERE x.module {IN} AND x.kind = 'fact' AND x.id > ? AND moment IS NOT NULL "
            f"AND coalesce(written, '') <= ? AND {in_view} ORDER BY moment, p.document, position, x.id",
            *(many(module.id for module in view.modules), after, str(until or date.max), *args),
        )
        return [FactRow(*row) for row in rows]

    def state(self, view: View, up_to: int = 2**62) -> FactsState:
        """That of the facts in a view's modules, or of those among them whose ids go `up_to` one."""
        modules = [module.id for module in view.modules]
        sql = f"SELECT count(*), coalesce(max(id), 0) FROM derived WHERE module {IN} AND kind = 'fact' AND id <= ?"
        [(count, newest)] = self._db.rows(sql, many(modules), up_to)
        keys = many(["epoch", *map(_revision_key, modules)])
        marks = self._db.column(f"SELECT value FROM meta WHERE key {IN} ORDER BY key", keys) if count else []
        sql = "SELECT count(*), max(id) FROM documents WHERE replaces IS NOT NULL"
        return FactsState(count, newest, (*marks, *(self._db.rows(sql)[0] if count else ())))

    def reject(self, ids: Iterable[int]) -> None:
        """Records that a model has read the messages of these statements, and did not take them for facts."""
        with self._db.write() as db:
            for id, module, saved in db.rows(f"SELECT id, module, body FROM derived WHERE id {IN}", many(ids)):
                body = json.loads(saved) | {"is_rejected": True}
                db.execute("UPDATE derived SET body = ? WHERE id = ?", (json.dumps(body), id))
                mark_revised(db, module)

    def change_key(self, old: str, new: str) -> None:
        """Has the verdicts on a fact follow it to its new key."""
        sql = "UPDATE derived SET body = replace(body, ?1, ?2) WHERE kind = 'fact' AND instr(body, ?1) > 0"
        with self._db.write() as db:
            for module in db.column(f"{sql} RETURNING module", old, new):
                mark_revised(db, module)

    def with_episodes(self, modules: Iterable[Module]) -> list[Module]:
        """Those of the modules that hold any episode."""
        by_id = {module.id: module for module in modules}
        has_one = "EXISTS (SELECT 1 FROM passages p WHERE p.module = m.id AND moment IS NOT NULL)"
        return [
            by_id[id] for id in self._db.column(f"SELECT id FROM modules m WHERE id {IN} AND {has_one}", many(by_id))
        ]

    def tenants(self, modules: Iterable[Module]) -> dict[int, int]:
        """For each of these modules that is a tenant's own, or a part of one, its family."""
        families = {module.id: module.family for module in modules}
        own = set(self._db.column(f"SELECT id FROM modules WHERE tenant = 1 AND id {IN}", many(families.values())))
        return {id: family for id, family in families.items() if family in own}

    def unread(self, reading: Pass, module: Module) -> list[int]:
        """The episodes' passages that this pass has not reached, by rising id. Only a model reads an assistant's."""
        last = int(self._db.meta(_place_key(reading, module.id)) or 0)
        whose = "AND speaker != 'assistant'" if reading == "quoted" else ""
        sql = f"SELECT id FROM passages p WHERE module = ? AND id > ? AND +p.moment IS NOT NULL {whose} ORDER BY id"
        return self._db.column(sql, module.id, last)

    def mark_read(self, reading: Pass, module: Module, last: int) -> None:
        """Records the last passage that a pass has read."""
        self._db.set_meta(_place_key(reading, module.id), str(last))
