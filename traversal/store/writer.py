"""Every change to documents and passages, and the erasing of what they leave behind."""

import hashlib
import itertools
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
from traversal.store.catalog import FRAME_COLUMNS
from traversal.store.database import IN, Database, many
from traversal.store.sources import File, Root
from traversal.text import words

_PLACE_COLUMNS = f"position, line, last_line, page, location, heading, context, {FRAME_COLUMNS}"
"""Where a passage stands in its document and in time. An edit updates these in a passage that it keeps."""
_PLACE_PLACEHOLDERS = ", ".join("?" for _ in _PLACE_COLUMNS.split())
_CHUNK_PLACE_FIELDS = _PLACE_COLUMNS.split(", ")[1:]
"""All but the position, which a `Chunk` does not know."""

_SHORT_TEXT_WORDS = 12
_CONTENT_HASH_BYTES = 7
"""The most that always fit in one of SQLite's signed integers."""


def _text_hash(text: str) -> bytes:
    """Returns the `digest` column for a searchable text, by which its stored vector is found again."""
    return hashlib.sha256(text.encode()).digest()[:16]


def searchable_chunk(document: Document, chunk: Chunk) -> str:
    """Returns the text of a chunk that is embedded: its body, after its title and headings."""
    return searchable(document.title, chunk.heading, chunk.context, chunk.body)


def _content_hash(document: Document, chunk: Chunk) -> int:
    """Returns the `twin` column for a chunk: a number that is equal for copies of one text.

    A short text means little without its title and headings, and an episode without its day and speaker,
    so those are hashed with it.
    """
    text = chunk.body if words.size(chunk.body) >= _SHORT_TEXT_WORDS else searchable_chunk(document, chunk)
    if chunk.moment is not None:
        text += f" {chunk.written} {chunk.speaker}"
    return int.from_bytes(_text_hash(text)[:_CONTENT_HASH_BYTES])


def _column_value(chunk: Chunk, name: str) -> object:
    value = getattr(chunk, name)
    return str(value) if isinstance(value, date) else value


def _bump_revision(db: sqlite3.Connection, module: int) -> None:
    """Invalidates what any process has cached about a module."""
    db.execute("UPDATE modules SET revision = revision + 1 WHERE id = ?", (module,))


def _insert_names(db: sqlite3.Connection, family: int, document_id: int, document: Document) -> None:
    rows = []
    for kind, name in dict.fromkeys(document.names):
        # Only names with a key are looked for in prose.
        key = None if kind == "path" else words.key(name)
        rows.append((document_id, family, kind, words.fold(name), key))
    db.executemany("INSERT INTO names VALUES (?, ?, ?, ?, ?)", rows)


def _insert_anchors_and_links(db: sqlite3.Connection, family: int, passage: int, chunk: Chunk) -> None:
    db.executemany("INSERT OR IGNORE INTO anchors VALUES (?, ?)", [(passage, anchor) for anchor in chunk.anchors])
    for link in chunk.links:
        target = words.fold(link.target)
        tail = target.rpartition("/")[2]
        row = (passage, family, target, tail, link.fragment, link.label)
        db.execute("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?)", row)


class Writer:
    """Adds, changes and deletes documents, and keeps the indexes and derived memory in step with them."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def transaction(self) -> AbstractContextManager[object]:
        """Makes the changes inside it one transaction."""
        return self._db.write()

    def embedder(self) -> str | None:
        """Returns the name of the embedder that filled the store, or None if none has."""
        return self._db.meta("embedder")

    def has_format_1_vectors(self, name: str) -> bool:
        """Tells whether the stored vectors are this embedder's, made as format 1 made them."""
        return self._db.meta("format 1 embedder") == name

    def check_embedder(self, name: str | None) -> None:
        """Refuses another embedder than the one that made the stored vectors, since theirs cannot be compared."""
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
        """Records the embedder whose vectors are about to be stored, after checking that it is allowed."""
        self.check_embedder(name)
        self._db.set_meta("embedder", name)
        if not self.has_format_1_vectors(name):
            self._db.delete_meta("format 1 embedder")

    def known_vectors(self, texts: Iterable[str]) -> dict[str, bytes]:
        """Returns the stored vectors of those searchable texts that have one, so that they are not embedded again."""
        sql = "SELECT vector FROM passages p JOIN vectors ON passage = p.id WHERE digest = ? LIMIT 1"
        vectors = {}
        for text in texts:
            vector = self._db.value(sql, _text_hash(text))
            if vector:
                vectors[text] = vector
        return vectors

    def open_file(self, root: Root, path: str) -> int:
        """Marks a file as partly stored, so that a sync after a crash reads it again. Returns its id."""
        return int(
            self._db.value(
                "INSERT INTO files (root, path) VALUES (?, ?) "
                "ON CONFLICT DO UPDATE SET stamp = '', hash = '' RETURNING id",
                *(root.id, path),
            )
        )

    def close_file(self, file: File) -> None:
        """Marks a file as wholly stored."""
        self._db.rows(
            "UPDATE files SET (stamp, hash, problems, reader, withheld, omissions, edition) = (?, ?, ?, ?, ?, ?, ?) "
            "WHERE id = ?",
            *(file.stamp, file.hash, json.dumps(file.problems), file.reader, file.withheld),
            *(json.dumps(file.omissions), file.edition, file.id),
        )

    def put(
        self,
        module: int,
        file: int | None,
        document: Document,
        hash: str,
        vectors: Mapping[str, bytes],
        replaces: int | None = None,
    ) -> None:
        """Stores a document, or updates the one with the same name and file.

        `vectors` maps the searchable text of each new chunk to its vector. `replaces` is a document that it corrects.
        """
        with self._db.write() as db:
            family = self._db.value("SELECT coalesce(parent, id) FROM modules WHERE id = ?", module)
            # A document that a split has moved stays in its part.
            module = self._part_holding(family, file, document.id) or module
            metadata = json.dumps(document.metadata, ensure_ascii=False)
            id = self._db.value(
                "INSERT INTO documents (module, file, name, title, kind, hash, replaces, metadata) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
                "SET (title, kind, hash, replaces, metadata) = (?4, ?5, ?6, coalesce(?7, replaces), ?8) RETURNING id",
                *(module, file, document.id, document.title, document.kind, hash, replaces, metadata),
            )
            if replaces and self._family_of(replaces) != family:
                db.execute("UPDATE documents SET personal = 1 WHERE id = ?", (id,))
            elif replaces:
                timeline.mark_changed(db, self._passages_of(replaces), erased=True)
            db.execute("DELETE FROM names WHERE document = ? AND kind != 'given'", (id,))
            _insert_names(db, family, id, document)
            is_edited = not self._says_the_same(id, document)
            if is_edited:
                # An edit anywhere in a document can change what one of its passages means for an answer.
                derived.delete_made_from(db, self._passages_of(id), "answer")
                # The days that it had before the edit need new summaries, and so do those that it has after.
                timeline.mark_changed(db, self._passages_of(id))
            self._put_byline(db, module, id, document.title, document.byline)
            self._put_passages(db, module, family, id, document, vectors)
            if is_edited:
                timeline.mark_changed(db, self._passages_of(id))
            _bump_revision(db, module)

    def _says_the_same(self, id: int, document: Document) -> bool:
        """Whether the stored passages have the text and frames of these chunks, as when a file is only read again."""
        stored = self._db.rows(
            f"SELECT digest, text, {FRAME_COLUMNS} FROM passages WHERE document = ? ORDER BY position", id
        )
        if len(stored) != len(document.chunks):
            return False
        for row, chunk in zip(stored, document.chunks, strict=True):
            frame = [_column_value(chunk, name) for name in FRAME_COLUMNS.split(", ")]
            if tuple(row) != (_text_hash(searchable_chunk(document, chunk)), chunk.text, *frame):
                return False
        return True

    def _put_byline(self, db: sqlite3.Connection, module: int, id: int, title: str, byline: str) -> None:
        """Stores a document's byline. If that is new, the passages that it has are indexed again."""
        if not db.execute("UPDATE documents SET byline = ?1 WHERE id = ?2 AND byline != ?1", (byline, id)).rowcount:
            return
        sql = "SELECT id, heading, context, body FROM passages WHERE document = ?"
        for passage, heading, context, body in self._db.rows(sql, id):
            keywords.delete(db, module, [passage])
            keywords.insert(db, module, passage, searchable(title, heading, context, body, byline))
            self._db.set_meta(f"purge {module}", uuid.uuid4().hex)

    def _family_of(self, document: int) -> int:
        sql = "SELECT coalesce(parent, m.id) FROM documents d JOIN modules m ON m.id = module WHERE d.id = ?"
        return int(self._db.value(sql, document))

    def _part_holding(self, family: int, file: int | None, name: str) -> int | None:
        """Finds the part of a split module that already has this document, if one does."""
        part: int | None = self._db.value(
            "SELECT module FROM documents d INDEXED BY documents_by_name JOIN modules m ON m.id = d.module "
            "WHERE d.name = ? AND file IS ? AND m.parent = ?",
            *(name, file, family),
        )
        return part

    def _passages_of(self, document: int) -> list[int]:
        return self._db.column("SELECT id FROM passages WHERE document = ?", document)

    def _place_values(self, module: int, position: int, chunk: Chunk) -> list[object]:
        """Returns a chunk's values for `_PLACE_COLUMNS`."""
        # An episode with no time takes that of the latest one, and so follows it.
        if chunk.moment == "":
            sql = "SELECT max(moment) FROM passages WHERE module = ? AND moment IS NOT NULL"
            chunk = replace(chunk, moment=self._db.value(sql, module) or "")
        return [position, *(_column_value(chunk, name) for name in _CHUNK_PLACE_FIELDS)]

    def _put_passages(
        self,
        db: sqlite3.Connection,
        module: int,
        family: int,
        document_id: int,
        document: Document,
        vectors: Mapping[str, bytes],
    ) -> None:
        """Makes a document's stored passages match its chunks.

        A passage that an edit left alone keeps its id, and so its place in saved runs.
        """
        unmatched: dict[tuple[bytes, str], list[int]] = {}
        stored = db.execute("SELECT digest, text, id FROM passages WHERE document = ?", (document_id,)).fetchall()
        for text_hash, verbatim, passage in stored:
            unmatched.setdefault((text_hash, verbatim), []).append(passage)
        for position, chunk in enumerate(document.chunks):
            text = searchable_chunk(document, chunk)
            text_hash = _text_hash(text)
            place = self._place_values(module, position, chunk)
            unchanged = unmatched.get((text_hash, chunk.text))
            if unchanged:
                passage = unchanged.pop(0)
                sql = f"UPDATE passages SET ({_PLACE_COLUMNS}, twin) = ({_PLACE_PLACEHOLDERS}, ?) WHERE id = ?"
                db.execute(sql, (*place, _content_hash(document, chunk), passage))
                db.execute("DELETE FROM links WHERE passage = ?", (passage,))
                db.execute("DELETE FROM anchors WHERE passage = ?", (passage,))
            else:
                passage = self._db.value(
                    f"INSERT INTO passages ({_PLACE_COLUMNS}, module, document, digest, twin, body, text) "
                    f"VALUES ({_PLACE_PLACEHOLDERS}, ?, ?, ?, ?, ?, ?) RETURNING id",
                    *(*place, module, document_id, text_hash, _content_hash(document, chunk), chunk.body, chunk.text),
                )
                db.execute("INSERT INTO vectors VALUES (?, ?)", (passage, vectors[text]))
                indexed = searchable(document.title, chunk.heading, chunk.context, chunk.body, document.byline)
                keywords.insert(db, module, passage, indexed)
            _insert_anchors_and_links(db, family, passage, chunk)
        self._drop_passages(db, module, list(itertools.chain.from_iterable(unmatched.values())))

    def _drop_passages(self, db: sqlite3.Connection, module: int, passages: list[int]) -> None:
        """Deletes passages and all that may repeat their text, and leaves a request for `purge`."""
        if passages:
            keywords.delete(db, module, passages)
            derived.delete_made_from(db, passages)
            timeline.mark_changed(db, passages, erased=True)
            db.execute(f"DELETE FROM passages WHERE id {IN}", (many(passages),))
            journal.erase_runs_that_saw(db, passages)
            self._db.set_meta(f"purge {module}", uuid.uuid4().hex)

    def drop_documents(self, documents: Sequence[int]) -> int:
        """Deletes documents with their passages, and returns how many documents were deleted."""
        with self._db.write() as db:
            ids = many(documents)
            for module in self._db.column(f"SELECT DISTINCT module FROM documents WHERE id {IN}", ids):
                sql = f"SELECT id FROM passages WHERE document {IN} AND +module = ?"
                self._drop_passages(db, module, self._db.column(sql, ids, module))
                _bump_revision(db, module)
            return db.execute(f"DELETE FROM documents WHERE id {IN}", (ids,)).rowcount

    def alias(self, document: int, name: str, keep: bool) -> None:
        """Gives a document an alias or, if `keep` is false, takes it away. An edit of the file leaves it alone."""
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

    def note_table_state(self, file: int, state: str) -> None:
        """Records the state of a SQLite file. If it is another than before, all that may hold its rows is erased.

        A row can change without any passage changing, since a table's passage only describes it.
        """
        key = f"table {file}"
        if self._db.meta(key) == state:
            return
        with self._db.write() as db:
            sql = "SELECT p.id FROM documents d JOIN passages p ON p.document = d.id WHERE file = ? AND kind = 'table'"
            passages = self._db.column(sql, file)
            derived.delete_made_from(db, passages, "asked")
            journal.erase_runs_that_queried(db, passages)
            self._db.set_meta(key, state)

    def request_purge(self) -> None:
        """Has the next `purge` clear deleted text that was no passage's, such as a run's or a note's."""
        self._db.set_meta("purge runs", uuid.uuid4().hex)

    def keep_only(self, file: int, names: Iterable[str]) -> int:
        """Deletes a file's documents other than the named ones, and returns how many were deleted."""
        sql = f"SELECT id FROM documents WHERE file = ? AND name NOT {IN}"
        return self.drop_documents(self._db.column(sql, file, many(names)))

    def drop_files(self, files: Sequence[int]) -> int:
        """Deletes files from the store with their documents, and returns how many documents were deleted."""
        if not files:
            return 0
        with self._db.write() as db:
            ids = many(files)
            dropped = self.drop_documents(self._db.column(f"SELECT id FROM documents WHERE file {IN}", ids))
            db.execute(f"DELETE FROM files WHERE id {IN}", (ids,))
            return dropped

    def drop_root(self, root: Root, keep_module: bool = False) -> int:
        """Deletes a root with its files, and returns how many documents were deleted.

        A module that only existed for this root is deleted too, unless `keep_module` is set.
        """
        with self._db.write() as db:
            dropped = self.drop_files(self._db.column("SELECT id FROM files WHERE root = ?", root.id))
            db.execute("DELETE FROM roots WHERE id = ?", (root.id,))
            if keep_module:
                return dropped
            # The module and its parts, parts first, unless it has a policy or any of them has a root or a document.
            unused = (
                "SELECT id FROM modules m WHERE ?1 IN (id, parent) AND NOT EXISTS (SELECT 1 FROM modules k "
                "WHERE ?1 IN (k.id, k.parent) AND (k.id = ?1 AND k.policy IS NOT NULL "
                "OR k.id IN (SELECT module FROM roots) OR EXISTS (SELECT 1 FROM documents WHERE module = k.id))) "
                "ORDER BY id DESC"
            )
            for module in self._db.column(unused, root.module):
                keywords.drop(db, module)
                db.execute("DELETE FROM modules WHERE id = ?", (module,))
            return dropped

    def purge(self) -> bool:
        """Clears deleted text from the store's files. Returns False if that must wait for another process.

        The request for this is committed with each deletion, so a crash only delays it.
        """
        requests = dict(self._db.rows("SELECT key, value FROM meta WHERE key LIKE 'purge %'"))
        if not requests or self._db.is_writing:
            return True
        journal.delete_erased_checkpoints(self._db)
        with self._db.write() as db:
            for module in self._db.column("SELECT id FROM modules"):
                if f"purge {module}" in requests:
                    keywords.purge(db, module)
        if not self._db.empty_log():
            return False
        with self._db.write() as db:
            db.executemany("DELETE FROM meta WHERE key = ? AND value = ?", requests.items())
        return True

    def outdate_index(self) -> None:
        """Starts a new epoch, so that the vector index is rebuilt. Only that erases deleted vectors from its files."""
        self._db.set_meta("epoch", uuid.uuid4().hex)
