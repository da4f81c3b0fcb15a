"""Modules themselves: their policies and versions, and renaming, dropping and splitting them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from traversal.documents import Module
from traversal.store.database import IN, Database, many
from traversal.store.indexes import keywords
from traversal.store.records import derived, facts, timeline
from traversal.store.records.journal import erase_runs

_OWNER_INCLUDES = "instr(replace(replace(owner, '[', ' '), ']', ','), ?) > 0"
"""True for a row whose owner includes a module, given as " 7,". An owner is empty, or a list such as "[3, 7]"."""


@dataclass(frozen=True)
class Version:
    """Describes one compression of a module: a mask over its passages, with digests for some of them."""

    number: int
    parent: int
    """The version that was current when this one was drafted; 0 is the whole module."""
    made: str | None
    """When it was first adopted; None while it is a draft."""
    share: float
    """The fraction of the module's searchable words that it keeps, digests included."""


class Modules:
    """Manages existing modules: their policies, names and versions, and which documents they have."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def policy(self, module: Module) -> dict[str, Any]:
        """Returns the settings of a module's upkeep policy, which are empty if it has none."""
        return dict(json.loads(self._db.value("SELECT policy FROM modules WHERE id = ?", module.id) or "{}"))

    def set_policy(self, module: int, policy: dict[str, Any]) -> None:
        """Replaces a module's upkeep policy.

        A module that has a policy, even an empty one, stays when its last folder is removed.
        """
        with self._db.write() as db:
            db.execute("UPDATE modules SET policy = ? WHERE id = ?", (json.dumps(policy), module))

    def rename(self, module: Module, name: str) -> None:
        """Gives a module another name. Its parts keep theirs."""
        with self._db.write() as db:
            db.execute("UPDATE modules SET name = ? WHERE id = ?", (name, module.id))

    def documents(self, module: Module) -> list[int]:
        """Lists the ids of a module's own documents, without those of its parts."""
        return self._db.column("SELECT id FROM documents WHERE module = ? ORDER BY id", module.id)

    def passages(self, module: Module) -> list[int]:
        """Lists the ids of a module's own passages, masked ones included."""
        return self._db.column("SELECT id FROM passages WHERE module = ? ORDER BY id", module.id)

    def drop(self, module: Module) -> None:
        """Deletes a module whose documents are already gone.

        What belongs to any `Memory` that was opened on it is deleted too.
        """
        with self._db.write() as db:
            erase_runs(db, self._db.column(f"SELECT id FROM runs WHERE {_OWNER_INCLUDES}", f" {module.id},"))
            for table in ("runs", "derived", "link_uses", "ties", "layers"):
                db.execute(f"DELETE FROM {table} WHERE {_OWNER_INCLUDES}", (f" {module.id},",))
            of_a_tenant = "SELECT id FROM modules WHERE id = ? AND tenant = 1"
            db.execute(f"DELETE FROM forgotten_text WHERE module IN ({of_a_tenant})", (module.id,))
            db.execute("DELETE FROM modules WHERE id = ?", (module.id,))
            self._db.set_meta("purge runs", f"module {module.id}")

    def move(self, documents: Sequence[int], source: Module, target: int) -> None:
        """Moves documents to another module. Passages keep their ids, so links, saved answers and runs still hold."""
        with self._db.write() as db:
            passages = self._db.column(f"SELECT id FROM passages WHERE document {IN}", many(documents))
            ids = many(passages)
            timeline.mark_changed(db, passages, erased=True)
            keywords.move(db, source.id, target, passages)
            db.execute(f"UPDATE documents SET module = ? WHERE id {IN}", (target, many(documents)))
            db.execute(f"UPDATE passages SET module = ? WHERE id {IN}", (target, ids))
            dependants = f"SELECT derived FROM derived_sources WHERE passage {IN}"
            for id, *key in db.rows(f"SELECT id, kind, owner, key FROM derived WHERE id IN ({dependants})", ids):
                sql = "DELETE FROM derived WHERE (module, kind, owner, key) = (?, ?, ?, ?) AND id != ?"
                db.execute(sql, (target, *key, id))
                db.execute("UPDATE derived SET module = ? WHERE id = ?", (target, id))
            consulted = "SELECT derived, ?, is_unknown FROM derived_modules WHERE module = ?"
            db.execute(f"INSERT INTO derived_modules {consulted} ON CONFLICT DO NOTHING", (target, source.id))
            timeline.mark_changed(db, passages)
            facts.read_again(db, target)
            db.execute("UPDATE modules SET revision = revision + 1 WHERE id IN (?, ?)", (source.id, target))
            self._db.set_meta(f"purge {source.id}", "moved")

    def versions(self, module: Module) -> list[Version]:
        """Lists a module's versions, the oldest first. Drafts are left out."""
        sql = "SELECT number, parent, made, share FROM versions WHERE module = ? AND made IS NOT NULL ORDER BY number"
        return [Version(*row) for row in self._db.rows(sql, module.id)]

    def draft(self, module: Module, masked: Iterable[int], share: float) -> int:
        """Stores a new version that masks these passages, and returns its number. It is unused until `adopt`."""
        with self._db.write() as db:
            number = self._db.value("SELECT coalesce(max(number), 0) + 1 FROM versions WHERE module = ?", module.id)
            db.execute("INSERT INTO versions VALUES (?, ?, ?, NULL, ?)", (module.id, number, module.version, share))
            db.execute(f"INSERT INTO masks SELECT id, ? FROM passages WHERE id {IN}", (number, many(masked)))
            return int(number)

    def adopt(self, module: Module, number: int, now: datetime) -> None:
        """Makes a version the one that questions see. Number 0 is the whole module."""
        with self._db.write() as db:
            sql = "UPDATE versions SET made = coalesce(made, ?) WHERE module = ? AND number = ?"
            db.execute(sql, (now.isoformat(timespec="seconds"), module.id, number))
            db.execute("UPDATE modules SET version = ? WHERE id = ?", (number, module.id))

    def discard(self, module: Module, drafts_only: bool = True) -> None:
        """Deletes a module's drafts, or all its versions, with their masks and digests."""
        with self._db.write() as db:
            sql = "DELETE FROM versions WHERE module = ? AND (made IS NULL OR ? = 0) RETURNING number"
            for number in self._db.column(sql, module.id, drafts_only):
                in_module = "SELECT id FROM passages WHERE module = ?"
                db.execute(f"DELETE FROM masks WHERE number = ? AND passage IN ({in_module})", (number, module.id))
                derived.drop_digests(db, module.id, number)
                # The next draft may reuse the number, so cached vectors are keyed by this counter too.
                discarded = int(self._db.meta("drafts") or 0)
                self._db.set_meta("drafts", str(discarded + 1))

    def masked(self, module: Module) -> set[int]:
        """Returns the passages that the module's current version hides from searches."""
        sql = "SELECT passage FROM masks JOIN passages p ON p.id = passage WHERE number = ? AND p.module = ?"
        return set(self._db.column(sql, module.version, module.id))
