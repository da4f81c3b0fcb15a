"""Every change to documents and passages, and the erasing of what they leave behind."""

import hashlib
import json
import sqlite3
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import date

from traversal.documents import OBJECT_PREFIX, Chunk, Document, searchable
from traversal.errors import UsageError
from traversal.store import derived, journal, keywords, timeline
from traversal.store.catalog import FRAME
from traversal.store.database import IN, Database, many
from traversal.store.sources import File, Root
from traversal.text import words

_PLACE = f"position, line, last_line, page, heading, context, {FRAME}"
_MARKS = ", ".join("?" for _ in _PLACE.split())


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()[:16]


def searchable_chunk(document: Document, cut: Chunk) -> str:
    return searchable(document.title, cut.heading, cut.context, cut.body)


def _twin(document: Document, cut: Chunk) -> int:
    """Equal for copies of one text. A short text means little without its place, so it keeps that."""
    text = cut.body if words.size(cut.body) >= 12 else searchable_chunk(document, cut)
    if cut.moment is not None:
        text += f" {cut.written} {cut.speaker}"
    return int.from_bytes(digest(text)[:7])


class Writer:
    def __init__(self, database: Database) -> None:
        self._db = database

    def transaction(self) -> AbstractContextManager[object]:
        """Makes the changes inside it one transaction."""
        return self._db.write()

    def embedder(self) -> str | None:
        return self._db.meta("embedder")

    def check_embedder(self, name: str | None) -> None:
        """Vectors of two embedders cannot be compared, so a store has one."""
        stored = self.embedder()
        if name and stored and stored != name and self._db.value("SELECT 1 FROM vectors LIMIT 1"):
            is_object = name.startswith(OBJECT_PREFIX)
            switch = "`memory.reindex()`" if is_object else f"`traversal reindex --embedder {name}`"
            raise UsageError(
                f"This store was embedded with {stored}, not {name}; use that one, or switch with {switch}."
            )

    def check_dimensions(self, name: str, dimensions: int) -> None:
        """Refuses vectors of another length than the stored ones, which shows another model behind the same name."""
        stored = self._db.value("SELECT length(vector) / 4 FROM vectors LIMIT 1")
        if stored not in (None, dimensions):
            raise UsageError(
                f"This store's vectors have {stored} dimensions, and {name} gives {dimensions}; "
                "use the embedder that filled it, or switch with `reindex`."
            )

    def claim_embedder(self, name: str) -> None:
        self.check_embedder(name)
        self._db.set_meta("embedder", name)

    def known_vectors(self, texts: Iterable[str]) -> dict[str, bytes]:
        sql = "SELECT vector FROM passages p JOIN vectors ON passage = p.id WHERE digest = ? LIMIT 1"
        return {text: vector for text in texts if (vector := self._db.value(sql, digest(text)))}

    def open_file(self, root: Root, path: str) -> int:
        """Marks a file as partly stored, so that a sync after a crash reads it again."""
        return int(
            self._db.value(
                "INSERT INTO files (root, path) VALUES (?, ?) "
                "ON CONFLICT DO UPDATE SET stamp = '', hash = '' RETURNING id",
                *(root.id, path),
            )
        )

    def close_file(self, file: File) -> None:
        """Marks a file as wholly stored."""
        sql = "UPDATE files SET stamp = ?, hash = ?, problems = ?, reader = ? WHERE id = ?"
        self._db.rows(sql, file.stamp, file.hash, json.dumps(file.problems), file.reader, file.id)

    def put(
        self,
        module: int,
        file: int | None,
        document: Document,
        hash: str,
        vectors: Mapping[str, bytes],
        replaces: int | None = None,
    ) -> None:
        with self._db.write() as db:
            family = self._db.value("SELECT coalesce(parent, id) FROM modules WHERE id = ?", module)
            # A document that a split has moved stays in its part.
            moved = (
                "SELECT module FROM documents d INDEXED BY documents_by_name JOIN modules m ON m.id = d.module "
                "WHERE d.name = ? AND file IS ? AND m.parent = ?"
            )
            module = self._db.value(moved, document.id, file, family) or module
            metadata = json.dumps(document.metadata, ensure_ascii=False)
            id = self._db.value(
                "INSERT INTO documents (module, file, name, title, kind, hash, replaces, metadata) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                "SET (title, kind, hash, replaces, metadata) = (?4, ?5, ?6, coalesce(?7, replaces), ?8) RETURNING id",
                *(module, file, document.id, document.title, document.kind, hash, replaces, metadata),
            )
            if replaces:
                timeline.changed(db, self._parts(replaces), erased=True)
            db.execute("DELETE FROM names WHERE document = ? AND kind != 'given'", (id,))
            # An edit anywhere in a document can change what one of its passages means for an answer.
            derived.fall(db, self._parts(id), "answer")
            db.executemany(
                "INSERT INTO names VALUES (?, ?, ?, ?, ?)",
                [
                    (id, family, kind, words.fold(name), None if kind == "path" else words.key(name))
                    for kind, name in dict.fromkeys(document.names)
                ],
            )
            timeline.changed(db, self._parts(id))
            self._put_passages(db, module, family, id, document, vectors)
            timeline.changed(db, self._parts(id))
            db.execute("UPDATE modules SET revision = revision + 1 WHERE id = ?", (module,))

    def _parts(self, document: int) -> list[int]:
        return self._db.column("SELECT id FROM passages WHERE document = ?", document)

    def _place(self, module: int, position: int, cut: Chunk) -> tuple[object, ...]:
        """In the order of `_PLACE`. An episode with no time takes that of the latest one, and so follows it."""
        if cut.moment == "":
            sql = "SELECT max(moment) FROM passages WHERE module = ? AND moment IS NOT NULL"
            cut = replace(cut, moment=self._db.value(sql, module) or "")
        values = (getattr(cut, name) for name in _PLACE.split(", ")[1:])
        return position, *(str(value) if isinstance(value, date) else value for value in values)

    def _put_passages(
        self,
        db: sqlite3.Connection,
        module: int,
        family: int,
        id: int,
        document: Document,
        vectors: Mapping[str, bytes],
    ) -> None:
        """A passage that an edit left alone keeps its id, and so its place in saved runs."""
        old: dict[tuple[bytes, str], list[int]] = {}
        for row in db.execute("SELECT digest, text, id FROM passages WHERE document = ?", (id,)).fetchall():
            old.setdefault(row[:2], []).append(row[2])
        for position, cut in enumerate(document.chunks):
            text = searchable_chunk(document, cut)
            place = self._place(module, position, cut)
            if same := old.get((digest(text), cut.text)):
                passage = same.pop(0)
                db.execute(f"UPDATE passages SET ({_PLACE}) = ({_MARKS}) WHERE id = ?", (*place, passage))
                db.execute("DELETE FROM links WHERE passage = ?", (passage,))
                db.execute("DELETE FROM anchors WHERE passage = ?", (passage,))
            else:
                passage = self._db.value(
                    f"INSERT INTO passages ({_PLACE}, module, document, digest, twin, body, text) "
                    f"VALUES ({_MARKS}, ?, ?, ?, ?, ?, ?) RETURNING id",
                    *(*place, module, id, digest(text), _twin(document, cut), cut.body, cut.text),
                )
                db.execute("INSERT INTO vectors VALUES (?, ?)", (passage, vectors[text]))
                keywords.insert(db, module, passage, text)
            db.executemany("INSERT OR IGNORE INTO anchors VALUES (?, ?)", [(passage, a) for a in cut.anchors])
            for link in cut.links:
                target = words.fold(link.target)
                row = (passage, family, target, target.rpartition("/")[2], link.fragment, link.label)
                db.execute("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", row)
        self._drop_passages(db, module, [passage for left in old.values() for passage in left])

    def _drop_passages(self, db: sqlite3.Connection, module: int, passages: list[int]) -> None:
        if passages:
            keywords.delete(db, module, passages)
            derived.fall(db, passages)
            timeline.changed(db, passages, erased=True)
            db.execute(f"DELETE FROM passages WHERE id {IN}", (many(passages),))
            journal.erase_runs_that_saw(db, passages)
            self._db.set_meta(f"purge {module}", uuid.uuid4().hex)

    def drop_documents(self, documents: Sequence[int]) -> int:
        with self._db.write() as db:
            ids = many(documents)
            for module in self._db.column(f"SELECT DISTINCT module FROM documents WHERE id {IN}", ids):
                sql = f"SELECT id FROM passages WHERE document {IN} AND +module = ?"
                self._drop_passages(db, module, self._db.column(sql, ids, module))
                db.execute("UPDATE modules SET revision = revision + 1 WHERE id = ?", (module,))
            return db.execute(f"DELETE FROM documents WHERE id {IN}", (ids,)).rowcount

    def alias(self, document: int, name: str, keep: bool) -> None:
        """A name that the user gave, which an edit of the file leaves alone."""
        with self._db.write() as db:
            row = document, words.fold(name), words.key(name)
            db.execute("DELETE FROM names WHERE (document, name, key, kind) = (?, ?, ?, 'given')", row)
            if keep:
                family = (
                    "SELECT coalesce(parent, m.id) FROM documents d JOIN modules m ON m.id = module WHERE d.id = ?1"
                )
                db.execute(f"INSERT INTO names VALUES (?1, ({family}), 'given', ?2, ?3)", row)
            sql = "UPDATE modules SET revision = revision + 1 WHERE id = (SELECT module FROM documents WHERE id = ?)"
            db.execute(sql, (document,))

    def keep_only(self, file: int, names: Iterable[str]) -> int:
        sql = f"SELECT id FROM documents WHERE file = ? AND name NOT {IN}"
        return self.drop_documents(self._db.column(sql, file, many(names)))

    def drop_files(self, files: Sequence[int]) -> int:
        """Returns the number of documents that went."""
        if not files:
            return 0
        with self._db.write() as db:
            ids = many(files)
            dropped = self.drop_documents(self._db.column(f"SELECT id FROM documents WHERE file {IN}", ids))
            db.execute(f"DELETE FROM files WHERE id {IN}", (ids,))
            return dropped

    def drop_root(self, root: Root, keep_module: bool = False) -> int:
        """A module that only existed for this root goes with it."""
        with self._db.write() as db:
            dropped = self.drop_files(self._db.column("SELECT id FROM files WHERE root = ?", root.id))
            db.execute("DELETE FROM roots WHERE id = ?", (root.id,))
            unused = (
                "SELECT id FROM modules m WHERE ?1 IN (id, parent) AND NOT EXISTS (SELECT 1 FROM modules k "
                "WHERE ?1 IN (k.id, k.parent) AND (k.id = ?1 AND k.policy IS NOT NULL "
                "OR k.id IN (SELECT module FROM roots) OR EXISTS (SELECT 1 FROM documents WHERE module = k.id))) "
                "ORDER BY id DESC"
            )
            for module in [] if keep_module else self._db.column(unused, root.module):
                keywords.drop(db, module)
                db.execute("DELETE FROM modules WHERE id = ?", (module,))
            return dropped

    def purge(self) -> bool:
        """Clears deleted text from the store's files. False if that must wait for another process.

        The marks that ask for this are committed with the deletion, so a crash only delays it.
        """
        marks = self._db.rows("SELECT key, value FROM meta WHERE key LIKE 'purge %'")
        if not marks or self._db.is_writing:
            return True
        journal.delete_erased_checkpoints(self._db)
        with self._db.write() as db:
            for module in self._db.column("SELECT id FROM modules"):
                if f"purge {module}" in dict(marks):
                    keywords.purge(db, module)
        if not self._db.empty_log():
            return False
        with self._db.write() as db:
            db.executemany("DELETE FROM meta WHERE key = ? AND value = ?", marks)
        return True

    def outdate_index(self) -> None:
        """Chroma's files keep deleted vectors; only a rebuild erases them."""
        self._db.set_meta("epoch", uuid.uuid4().hex)
