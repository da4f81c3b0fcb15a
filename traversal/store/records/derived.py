"""Derived memory: texts that were made from passages, are matched by vector alone, and are deleted with them."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import numpy as np

from traversal.documents import Module, View
from traversal.store.database import IN, Database, at_most, many, owned_by
from traversal.store.indexes.vectors import Vector
from traversal.store.scope import visible
from traversal.text import words

DerivedKind = Literal[
    "question", "answer", "asked", "day", "week", "month", "year", "theme", "digest", "fact", "reading"
]
"""What a derived memory is.

- `question`: a question that its source passage answers, written ahead of time to seed searches.
- `answer`: a saved answer, matched by its question.
- `asked`: a question that the owner asked, kept as an episode.
- `day`, `week`, `month`, `year` and `theme`: summaries of episodes.
- `digest`: a short stand-in (a lead) for a passage that a compression masked. Its key starts with the version.
- `fact`: a standing fact, which `retrieval/facts/` explains.
- `reading`: what a sweep found in some passages. Its key starts with the sweep's name. It has no vector.
"""
OWNED = "('answer', 'asked', 'reading')"
"""The kinds that come of a question, and so belong to whoever asked it."""
Embed = Callable[[Sequence[str]], Vector]


@dataclass(frozen=True)
class Derived:
    """Holds one text that was made from passages, such as a saved answer or a summary."""

    kind: DerivedKind
    module: int
    """The module of its first source."""
    key: str
    """Storing the same kind and key again, for the same module and owner, replaces it."""
    text: str
    """What is embedded and matched."""
    body: dict[str, Any] = field(default_factory=dict)
    """Further fields, which depend on the kind."""
    sources: tuple[int, ...] = ()
    """The passages that it was made from."""
    owner: str = ""
    run: str | None = None
    """The run that made it, if one did."""
    used: str = ""
    """When it was last used, in ISO format."""
    id: int = 0
    """0 until it has been loaded from the store."""
    reads: tuple[int, ...] = ()
    """The other passages that its author was shown. It may repeat any of them, so it is as private as each."""
    after: tuple[int, ...] = ()
    """The saved answers that its author was shown, whose restrictions `put` passes on. They are not stored."""


class _CachedMatrix(NamedTuple):
    state: object
    """Changes whenever the matrix would."""
    ids: list[int]
    matrix: Vector


def delete_made_from(db: Database, passages: Iterable[int], kind: DerivedKind | None = None) -> None:
    """Deletes the derived memories that have one of these passages as a source; with `kind`, only those of it."""
    dependants = f"SELECT derived FROM derived_sources WHERE passage {IN}"
    db.execute(f"DELETE FROM derived WHERE id IN ({dependants}) AND kind = coalesce(?, kind)", (many(passages), kind))


def delete_having_read(db: Database, module: int, passages: Iterable[int]) -> None:
    """Deletes the derived memories whose authors were shown, or may have been shown, one of a module's passages."""
    readers = db.column(
        f"SELECT derived FROM derived_reads WHERE passage {IN} "
        "UNION SELECT derived FROM derived_modules WHERE module = ? AND is_unknown = 1",
        *(many(passages), module),
    )
    # A masked passage is found only through its digest, so it is offered whole again.
    digested = f"SELECT passage FROM derived_sources JOIN derived d ON d.id = derived WHERE d.id {IN}"
    db.execute(f"DELETE FROM masks WHERE passage IN ({digested} AND kind = 'digest')", (many(readers),))
    db.execute(f"DELETE FROM derived WHERE id {IN}", (many(readers),))


def delete_learned_from(db: Database, run: str) -> int:
    """Deletes the saved answers, kept questions and readings that a run made or had a part in, and returns how many."""
    of_its_owner = f"kind IN {OWNED} AND owner = (SELECT owner FROM runs WHERE id = ?1)"
    among_its_runs = "instr(json_extract(body, '$.runs'), ?2) > 0"
    return db.execute(f"DELETE FROM derived WHERE {of_its_owner} AND (run = ?1 OR {among_its_runs})", (run, f'"{run}"'))


def drop_digests(db: Database, module: int, version: int) -> None:
    """Deletes the digests of one version of a module."""
    db.execute("DELETE FROM derived WHERE module = ? AND kind = 'digest' AND key LIKE ?", (module, f"{version} %"))


class DerivedMemory:
    """Stores derived memories, and finds them by key, by source or by vector."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._matrices: dict[tuple[int, str], _CachedMatrix] = {}
        """By module and owner."""

    def put(self, items: Sequence[Derived], embed: Embed) -> int:
        """Embeds and stores derived memories, and returns how many were stored.

        One is skipped if any passage that it was made from or with has been deleted since.
        """
        if not items:
            return 0
        vectors = embed([item.text for item in items])
        stored = 0
        with self._db.write() as db:
            for item, vector in zip(items, vectors, strict=True):
                sources = set(item.sources)
                passages = sources.union(item.reads)
                if db.value(f"SELECT count(*) FROM passages WHERE id {IN}", many(passages)) < len(passages):
                    continue
                sql = f"SELECT module, max(is_unknown) FROM derived_modules WHERE derived {IN} GROUP BY module"
                inherited = db.rows(sql, many(item.after)) if item.after else []
                unique_key = item.kind, item.module, item.owner, words.bounded(item.key)
                db.execute("DELETE FROM derived WHERE (kind, module, owner, key) = (?, ?, ?, ?)", unique_key)
                id = db.value(
                    "INSERT INTO derived (kind, module, owner, key, text, body, vector, run, used) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                    *(*unique_key, item.text, json.dumps(item.body), vector.tobytes(), item.run, item.used),
                )
                db.insert("derived_sources", [(id, source) for source in sources])
                db.insert("derived_reads", [(id, passage) for passage in passages - sources])
                db.insert("derived_modules", [(id, *row) for row in inherited])
                stored += 1
        return stored

    def _select(self, condition: str, *args: object) -> list[Derived]:
        select = "SELECT kind, module, key, text, body, owner, run, used, id FROM derived d"
        rows = self._db.rows(f"{select} WHERE {condition}", *args)
        sources: dict[int, list[int]] = {row[-1]: [] for row in rows}
        sql = f"SELECT derived, passage FROM derived_sources WHERE derived {IN} ORDER BY derived, passage"
        for id, passage in self._db.rows(sql, many(sources)) if rows else ():
            sources[id].append(passage)
        return [
            Derived(kind, module, key, text, json.loads(body), tuple(sources[id]), owner, run, used, id)
            for kind, module, key, text, body, owner, run, used, id in rows
            # Another process may have deleted it between the two queries.
            if sources[id] or self._db.value("SELECT 1 FROM derived WHERE id = ?", id)
        ]

    def reads(self, ids: Iterable[int]) -> list[int]:
        """Lists the passages that the authors of these memories were shown, besides the sources."""
        return self._db.column(f"SELECT DISTINCT passage FROM derived_reads WHERE derived {IN}", many(ids))

    def in_view(self, view: View, items: Sequence[Derived]) -> list[Derived]:
        """Keeps the memories that a view may see, which takes all that their authors saw."""
        if not items:
            return []
        ids, (is_visible, args) = many(item.id for item in items), visible(view, masked_too=True)
        unseen = f"derived {IN} AND NOT EXISTS (SELECT 1 FROM passages p WHERE p.id = passage AND {is_visible})"
        hidden: set[int] = set()
        for table in ("derived_sources", "derived_reads"):
            hidden.update(self._db.column(f"SELECT derived FROM {table} WHERE {unseen}", ids, *args))
        modules = many(module.id for module in view.modules)
        sql = f"SELECT derived FROM derived_modules WHERE derived {IN} AND NOT (module {IN})"
        hidden.update(self._db.column(sql, ids, modules))
        if view.is_filtered or view.within:
            # A model's summary may tell of any episode of its period, and those are too many to list.
            hidden.update(item.id for item in items if item.run and "first" in item.body)
        return [item for item in items if item.id not in hidden]

    def get(self, ids: Iterable[int]) -> list[Derived]:
        """Loads derived memories by id, the oldest first."""
        return self._select(f"id {IN} ORDER BY id", many(ids))

    def keyed(self, module: int, kind: str, first: str, last: str, limit: int = -1) -> list[Derived]:
        """Lists the ownerless memories of a kind with a key from `first` to `last`, the highest key first.

        A negative `limit` means all of them.
        """
        condition = "module = ? AND kind = ? AND owner = '' AND key BETWEEN ? AND ? ORDER BY key DESC LIMIT ?"
        return self._select(condition, module, kind, first, last, at_most(limit))

    def saved_answers(self, owner: str, key: str) -> list[Derived]:
        """Lists an owner's saved answers to one question, in any module."""
        return self._select("kind = 'answer' AND owner = ? AND key = ?", owner, words.bounded(key))

    def readings(self, owner: str, sweep: str) -> list[Derived]:
        """Lists an owner's readings for one sweep, the latest first."""
        return self._select("kind = 'reading' AND owner = ? AND key LIKE ? ORDER BY id DESC", owner, f"{sweep} %")

    def sweeps(self, owner: str) -> list[str]:
        """Lists the names of the sweeps that an owner has readings for, the latest first."""
        keys = self._db.column("SELECT key FROM derived WHERE kind = 'reading' AND owner = ? ORDER BY id DESC", owner)
        return list(dict.fromkeys(key.partition(" ")[0] for key in keys))

    def asked_since(self, owner: str, since: datetime) -> list[Derived]:
        """Lists the questions that were kept as an owner's episodes after a given time."""
        return self._select("kind = 'asked' AND owner = ? AND used > ?", owner, since.isoformat())

    def questions(self, view: View) -> list[Derived]:
        """Lists the saved answers, kept questions and readings of a view's owner. With no owner, they are anyone's."""
        owned, args = owned_by(view.owner or None)
        return self._select(f"kind IN {OWNED} AND {owned}", *args)

    def unused_since(self, kind: DerivedKind, owner: str | None, since: datetime) -> list[Derived]:
        """Lists the memories of a kind that were last used before a given time. An owner of None means anyone."""
        owned, args = owned_by(owner)
        return self._select(f"kind = ? AND {owned} AND used < ?", kind, *args, since.isoformat())

    def extracts(self, module: int, kind: DerivedKind) -> list[Derived]:
        """Lists a module's summaries of one kind that no chat model wrote, the latest first."""
        return self._select("module = ? AND kind = ? AND run IS NULL ORDER BY key DESC", module, kind)

    def vectors(self, items: Sequence[Derived]) -> Vector:
        """Returns the stored vectors of these memories as a matrix, with a row for each in their order."""
        blobs = dict(self._db.rows(f"SELECT id, vector FROM derived WHERE id {IN}", many(item.id for item in items)))
        return np.array([np.frombuffer(blobs[item.id], np.float32) for item in items])

    def made_from(self, passages: Iterable[int]) -> list[Derived]:
        """Lists the derived memories that have one of these passages as a source."""
        return self._select(
            f"id IN (SELECT derived FROM derived_sources WHERE passage {IN}) ORDER BY id", many(passages)
        )

    def count(self, kind: DerivedKind, owner: str) -> int:
        """Counts an owner's derived memories of one kind. An empty owner means anyone."""
        owned, args = owned_by(owner or None)
        return int(self._db.value(f"SELECT count(*) FROM derived WHERE kind = ? AND {owned}", kind, *args))

    def delete(self, ids: Iterable[int]) -> None:
        """Deletes derived memories by id. Their source passages stay."""
        self._db.rows(f"DELETE FROM derived WHERE id {IN}", many(ids))

    def lacking(self, kind: DerivedKind, module: Module) -> list[int]:
        """Lists the module's passages from which nothing of this kind has been made."""
        return self._db.column(
            "SELECT id FROM passages p WHERE module = ? AND body != '' AND NOT EXISTS (SELECT 1 FROM derived_sources s "
            "JOIN derived d ON d.id = s.derived WHERE s.passage = p.id AND d.kind = ?) ORDER BY id",
            *(module.id, kind),
        )

    def nearest(self, view: View, vector: Vector, k: int, least: float) -> list[tuple[Derived, float]]:
        """Finds the `k` derived memories most similar to a vector, each with its similarity, the best first.

        None is less similar than `least`. The caller must put them through `in_view`.
        """
        similarities: dict[int, float] = {}
        for module in view.modules:
            ids, matrix = self._searchable_vectors(module, view.owner)
            if not ids:
                continue
            scores = matrix @ vector
            for row in np.argsort(-scores)[:k]:
                if scores[row] >= least:
                    similarities[ids[row]] = float(scores[row])
        if not similarities:
            return []
        best = sorted(similarities, key=lambda id: (-similarities[id], id))[:k]
        items = sorted(self.get(best), key=lambda item: -similarities[item.id])
        return [(item, similarities[item.id]) for item in items]

    def digests(self, module: Module) -> list[Derived]:
        """Lists the digests that stand in for masked passages in the module's current version."""
        return self._select("module = ? AND kind = 'digest' AND key LIKE ?", module.id, f"{module.version} %")

    def _searchable_vectors(self, module: Module, owner: str) -> tuple[list[int], Vector]:
        """Returns the ids and vectors of what an owner's search can match in a module, cached until they change."""
        # What a question taught belongs to whoever asked it; what was made from the documents alone is everyone's.
        searchable = (
            "FROM derived WHERE module = ? AND kind NOT IN ('asked', 'fact', 'reading') "
            "AND (owner = ? OR kind != 'answer') AND (key LIKE ? OR kind != 'digest')"
        )
        args = module.id, owner, f"{module.version} %"
        epoch = "(SELECT value FROM meta WHERE meta.key = 'epoch')"
        state = args, self._db.rows(f"SELECT max(id), count(*), {epoch} {searchable}", *args)
        cached = self._matrices.get((module.id, owner))
        if not cached or cached.state != state:
            rows = self._db.rows(f"SELECT id, vector {searchable} ORDER BY id", *args)
            matrix = np.array([np.frombuffer(blob, np.float32) for _, blob in rows])
            cached = _CachedMatrix(state, [id for id, _ in rows], matrix)
            self._matrices[module.id, owner] = cached
        return cached.ids, cached.matrix
