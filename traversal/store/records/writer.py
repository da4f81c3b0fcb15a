"""Every change to documents and passages, and the erasing of what they leave behind."""

import json
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from traversal.documents import OBJECT_PREFIX, Document
from traversal.errors import UsageError
from traversal.store.database import IN, Database, many
from traversal.store.indexes import fields, keywords
from traversal.store.records import derived, journal, timeline
from traversal.store.records.journal import erase_runs
from traversal.store.records.passage_rows import PassageRows, text_hash
from traversal.store.records.sources import File, Root
from traversal.store.schema import PLAIN_VECTORS
from traversal.text import words

_TEXTS_PER_QUERY = 128


class _StoredDocument(NamedTuple):
    id: int
    module: int
    family: int
    is_whole: bool
    """False while it is new, or only a part of it has been stored."""
    byline: str


def _as_json(document: Document) -> str:
    return json.dumps(document.metadata, ensure_ascii=False)


def _bump_revision(db: Database, module: int) -> None:
    """Invalidates what any process has cached about a module."""
    db.execute("UPDATE modules SET revision = revision + 1 WHERE id = ?", (module,))


def _insert_names(db: Database, family: int, document_id: int, document: Document) -> None:
    rows = []
    for kind, name in dict.fromkeys(document.names):
        # Only names with a key are looked for in prose.
        key = None if kind == "path" else words.bounded(words.key(name))
        rows.append((document_id, family, kind, words.bounded(words.fold(name)), key))
    db.insert("names", rows)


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

    def has_plain_vectors(self, name: str) -> bool:
        """Tells whether the stored vectors are this embedder's, and are plain ones."""
        return self._db.meta(PLAIN_VECTORS) == name

    def check_embedder(self, name: str | None) -> None:
        """Refuses another embedder than the one that made the stored vectors, since theirs cannot be compared."""
        stored = self.embedder()
        if name and stored and stored != name and self._db.value("SELECT 1 FROM vectors LIMIT 1"):
            is_object = name.startswith(OBJECT_PREFIX)
            switch = "`memory.reindex()`" if is_object else f"`traversal reindex --embedder {name}`"
            raise UsageError(
                f"This store was embedded with {stored}, not {name}; use that one, or switch with {switch}."
            )

    def is_multilingual(self) -> bool:
        """Tells whether the store is one for other languages than English."""
        return keywords.is_multilingual(self._db)

    def set_multilingual(self, wanted: bool) -> None:
        """Makes the store multilingual or English, with a keyword index to match. The vectors stay as they are."""
        with self._db.write() as db:
            keywords.set_multilingual(db, wanted)

    def require_multilingual(self, wanted: bool) -> None:
        """Makes an empty store multilingual or English, and refuses one that has been filled as the other."""
        if self.is_multilingual() == wanted:
            return
        with self._db.write() as db:
            if db.value("SELECT 1 FROM vectors LIMIT 1"):
                kind, flag = ("an English", "--multilingual") if wanted else ("a multilingual", "--no-multilingual")
                raise UsageError(f"This store was filled as {kind} one; switch it with `traversal reindex {flag}`.")
            db.delete_meta("embedder")
            keywords.set_multilingual(db, wanted)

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
        if self.embedder() == name:
            return
        self.check_embedder(name)
        self._db.set_meta("embedder", name)
        if not self.has_plain_vectors(name):
            self._db.delete_meta(PLAIN_VECTORS)

    def known_vectors(self, texts: Iterable[str]) -> dict[str, bytes]:
        """Returns the stored vectors of those searchable texts that have one, so that they are not embedded again."""
        by_digest = {text_hash(text): text for text in texts}
        digests, vectors = list(by_digest), dict[str, bytes]()
        for start in range(0, len(digests), _TEXTS_PER_QUERY):
            batch = digests[start : start + _TEXTS_PER_QUERY]
            firsts = f"SELECT min(id) FROM passages WHERE digest IN ({', '.join('?' * len(batch))}) GROUP BY digest"
            sql = f"SELECT digest, vector FROM passages p JOIN vectors ON passage = p.id WHERE p.id IN ({firsts})"
            vectors |= {by_digest[digest]: vector for digest, vector in self._db.rows(sql, *batch)}
        return vectors

    def open_file(self, root: Root, path: str) -> int:
        """Marks a file as partly stored, so that a sync after a crash reads it again. Returns its id."""
        return int(
            self._db.value(
                "INSERT INTO files (root, path) VALUES (?, ?) "
                "ON CONFLICT (root, path) DO UPDATE SET stamp = '', hash = '' RETURNING id",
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
            stored = self._open_document(module, file, document)
            id, passages = stored.id, PassageRows(db, stored.module, stored.family, stored.id, document)
            db.execute(
                "UPDATE documents SET (title, kind, hash, replaces, metadata, byline) = "
                "(?, ?, ?, coalesce(?, replaces), ?, ?) WHERE id = ?",
                (document.title, document.kind, hash, replaces, _as_json(document), document.byline, id),
            )
            if replaces and self._family_of(replaces) != stored.family:
                db.execute("UPDATE documents SET personal = 1 WHERE id = ?", (id,))
            elif replaces:
                timeline.mark_changed(
                    db, db.column("SELECT id FROM passages WHERE document = ?", replaces), erased=True
                )
            db.execute("DELETE FROM names WHERE document = ? AND kind != 'given'", (id,))
            _insert_names(db, stored.family, id, document)
            fields.put(db, id, document.metadata)
            is_edited = not stored.is_whole or not passages.say_the_same()
            if is_edited and (before := passages.ids()):
                # An edit anywhere in a document can change what one of its passages means for an answer.
                derived.delete_made_from(db, before, "answer")
                # The days that it had before the edit need new summaries, and so do those that it has after.
                timeline.mark_changed(db, before)
            if stored.byline != document.byline:
                passages.index_again()
                self.request_purge()
            self._drop_passages(db, stored.module, passages.update(vectors))
            if is_edited and any(chunk.moment is not None for chunk in document.chunks):
                timeline.mark_changed(db, passages.ids())
            _bump_revision(db, stored.module)

    def put_part(
        self, module: int, file: int, document: Document, positions: Iterable[int], vectors: Mapping[str, bytes]
    ) -> None:
        """Stores some new chunks of a long document ahead of its `put`, so that a crash does not lose them."""
        with self._db.write() as db:
            stored = self._open_document(module, file, document)
            db.execute("UPDATE documents SET hash = '' WHERE id = ?", (stored.id,))
            PassageRows(db, stored.module, stored.family, stored.id, document).insert(positions, vectors)
            _bump_revision(db, stored.module)

    def _open_document(self, module: int, file: int | None, document: Document) -> _StoredDocument:
        """Finds a document's row, or makes one. A document that a split has moved stays in its part."""
        family = self._db.value("SELECT coalesce(parent, id) FROM modules WHERE id = ?", module)
        select = "SELECT id, module, hash, byline FROM documents WHERE name = ?"
        if file is None:
            parts = "SELECT id FROM modules WHERE id = ? OR parent = ?"
            rows = self._db.rows(f"{select} AND file IS NULL AND module IN ({parts})", document.id, module, family)
        else:
            rows = self._db.rows(f"{select} AND file = ?", document.id, file)
        if rows:
            id, module, hash, byline = rows[0]
            return _StoredDocument(id, module, family, bool(hash), byline)
        id = self._db.value(
            "INSERT INTO documents (module, file, name, title, kind, hash, metadata, byline) "
            "VALUES (?, ?, ?, ?, ?, '', ?, ?) RETURNING id",
            *(module, file, document.id, document.title, document.kind, _as_json(document), document.byline),
        )
        return _StoredDocument(id, module, family, False, document.byline)

    def _family_of(self, document: int) -> int:
        sql = "SELECT coalesce(parent, m.id) FROM documents d JOIN modules m ON m.id = module WHERE d.id = ?"
        return int(self._db.value(sql, document))

    def _drop_passages(self, db: Database, module: int, passages: list[int]) -> None:
        """Deletes passages and all that may repeat their text, and leaves a request for `purge`."""
        if passages:
            keywords.delete(db, module, passages)
            derived.delete_made_from(db, passages)
            derived.delete_having_read(db, module, passages)
            timeline.mark_changed(db, passages, erased=True)
            db.execute(f"DELETE FROM passages WHERE id {IN}", (many(passages),))
            journal.erase_runs_that_saw(db, passages)
            if db.dialect.folder:
                db.insert("deleted", [(passage, module) for passage in passages])
            self.request_purge()

    def drop_documents(self, documents: Sequence[int]) -> int:
        """Deletes documents with their passages, and returns how many documents were deleted."""
        with self._db.write() as db:
            ids = many(documents)
            for module in self._db.column(f"SELECT DISTINCT module FROM documents WHERE id {IN}", ids):
                sql = f"SELECT id FROM passages p WHERE document {IN} AND +p.module = ?"
                self._drop_passages(db, module, self._db.column(sql, ids, module))
                _bump_revision(db, module)
            return db.execute(f"DELETE FROM documents WHERE id {IN}", (ids,))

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
            for run in journal.runs_that_queried(db, passages):
                derived.delete_learned_from(db, run)
                erase_runs(db, [run])
            self._db.set_meta(key, state)

    def request_purge(self) -> None:
        """Has the next `purge` clear deleted text from the store's files."""
        self._db.set_meta("purge runs", uuid.uuid4().hex)

    def keep_only(self, file: int, names: Iterable[str]) -> int:
        """Deletes a file's documents other than the named ones, and returns how many were deleted."""
        sql = f"SELECT id FROM documents WHERE file = ? AND NOT (name {IN})"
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
                db.execute("DELETE FROM modules WHERE id = ?", (module,))
            return dropped

    def purge(self) -> bool:
        """Clears deleted text from the store's files. Returns False if that must wait for another process.

        The request for this is committed with each deletion, so a crash only delays it.
        """
        requests = dict(self._db.rows("SELECT key, value FROM meta WHERE key BETWEEN 'purge ' AND 'purge~'"))
        if not requests or self._db.is_writing or self._db.dialect.is_read_only:
            return True
        if not self._db.dialect.clear_deleted(self._db):
            return False
        for request in requests.items():
            self._db.execute("DELETE FROM meta WHERE key = ? AND value = ?", request)
        return True

    def outdate_index(self) -> None:
        """Starts a new epoch, so that the vector index is rebuilt."""
        with self._db.write() as db:
            db.set_meta("epoch", uuid.uuid4().hex)
            db.execute("DELETE FROM deleted")
