"""Reads of passages, documents and their names."""

import json
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import date
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from traversal.documents import Chunk, Document, Frame, Link, Module, Passage, View
from traversal.store.database import IN, Database, at_most, many
from traversal.store.indexes.fields import OWN_FIELDS
from traversal.store.scope import visible

_FRAME_FIELDS = [field.name for field in fields(Frame)]
_DATE_FIELDS = ("valid_from", "valid_to", "written")
FRAME_COLUMNS = ", ".join(_FRAME_FIELDS)
"""The columns of `passages` that hold a `Frame`."""

_MATCHED_CHARACTERS = 60
"""How much of a text's opening `Catalog.holds` looks for."""

_COPIED = [field.name for field in fields(Chunk) if field.name not in ("links", "anchors")]


def _passage_from_row(row: Any) -> Passage:
    """The row has the fields of `Passage` in their order, and then `FRAME_COLUMNS`."""
    frame_start = -len(_FRAME_FIELDS)
    frame = dict(zip(_FRAME_FIELDS, row[frame_start:], strict=True))
    for name in _DATE_FIELDS:
        if frame[name]:
            frame[name] = date.fromisoformat(frame[name])
    return Passage(*row[:frame_start], **frame)


class DocumentLocation(NamedTuple):
    """Says which document a look-up found, and which file it came from."""

    id: int
    name: str
    """The id by which the user knows it."""
    path: str | None
    """None for a document that was not read from a file, and then `root` is None too."""
    root: int | None


class DocumentLabel(NamedTuple):
    """What a document is called, and when it was written."""

    id: int
    name: str
    title: str
    written: str
    """The day, or empty."""


class DocumentRow(NamedTuple):
    """Describes a stored document without its text."""

    id: int
    module_id: int
    module: str
    name: str
    title: str
    kind: str
    path: str | None
    metadata: str
    passages: int
    written: str | None


class Catalog:
    """Looks up passages and documents."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._folders: dict[int, tuple[int, list[str]]] = {}
        """By module, each with the revision that had them."""

    def passages(self, view: View, ids: Iterable[int]) -> dict[int, Passage]:
        """Loads passages by id, in the order asked for. Those that are deleted or out of view are left out."""
        return {id: passage for id, (passage, _) in self._load(view, ids, "", "").items()}

    def indexed(self, view: View, ids: Iterable[int]) -> dict[int, tuple[Passage, tuple[bytes, int, str]]]:
        """As `passages`, each with its vector, a number that is equal for copies of one text, and its terms.

        The terms are in order, with a space on either side of each.
        """
        joined = "JOIN vectors v ON v.passage = p.id JOIN keywords k ON k.passage = p.id"
        return self._load(view, ids, ", vector, twin, terms || stems || ' '", joined)

    def _load(self, view: View, ids: Iterable[int], columns: str, joined: str) -> dict[int, tuple[Passage, Any]]:
        """Each passage with the values of some further columns."""
        ids = list(ids)
        in_view, args = visible(view, masked_too=True)
        sql = (
            "SELECT p.id, p.module, p.document, position, text, body, heading, context, line, last_line, page, "
            "m.name, d.name, title, f.path, kind, coalesce(m.parent, m.id), metadata, location, byline, header, cells, "
            f"{', '.join(f'p.{name}' for name in _FRAME_FIELDS)}{columns} "
            "FROM passages p JOIN documents d ON d.id = p.document JOIN modules m ON m.id = p.module "
            f"{joined} LEFT JOIN files f ON f.id = d.file WHERE p.id {IN} AND {in_view}"
        )
        rows = self._db.rows(sql, many(ids), *args) if ids else []
        width = len(fields(Passage))
        loaded = {row[0]: (_passage_from_row(row[:width]), row[width:]) for row in rows}
        return {id: loaded[id] for id in ids if id in loaded}

    def passages_in_document(self, view: View, document: int, first: int = 0, last: int = 2**62) -> list[int]:
        """Lists a document's passages in reading order, from position `first` to `last` inclusive."""
        in_view, args = visible(view)
        sql = f"SELECT id FROM passages p WHERE document = ? AND position BETWEEN ? AND ? AND {in_view}"
        return self._db.column(f"{sql} ORDER BY position", document, first, last, *args)

    def passages_by_document(self, view: View, documents: Iterable[int]) -> dict[int, list[int]]:
        """Lists the passages of each of these documents, in reading order."""
        in_view, args = visible(view)
        listed: dict[int, list[int]] = {document: [] for document in documents}
        sql = f"SELECT document, id FROM passages p WHERE document {IN} AND {in_view} ORDER BY position"
        for document, id in self._db.rows(sql, many(listed), *args):
            listed[document].append(id)
        return listed

    def passages_in_documents(self, view: View, documents: Iterable[int], limit: int) -> list[int]:
        """Lists the passages of several documents: the first of each, then the second of each, and so on."""
        in_view, args = visible(view)
        sql = f"SELECT id FROM passages p WHERE document {IN} AND {in_view} ORDER BY position, id LIMIT ?"
        return self._db.column(sql, many(documents), *args, at_most(limit))

    def find(self, name: str, path: str | None = None) -> list[DocumentLocation]:
        """Finds the documents with this name or, if there are none, those in the file at `path`."""
        select = "SELECT d.id, d.name, f.path, f.root FROM documents d LEFT JOIN files f ON f.id = d.file"
        rows = self._db.rows(f"{select} WHERE d.name = ?", name)
        if not rows and path:
            rows = self._db.rows(f"{select} WHERE d.file IN (SELECT id FROM files WHERE path = ?) ORDER BY d.id", path)
        return [DocumentLocation(*row) for row in rows]

    def with_file_name(self, view: View, name: str) -> list[tuple[int, str]]:
        """The numbers and names of the documents that have this name within some subfolder."""
        sql = f"SELECT id, name FROM documents WHERE module {IN} AND instr(name, ?) > 0 ORDER BY id"
        rows = self._db.rows(sql, many(module.id for module in view.modules), f"/{name}")
        return [(id, whole) for id, whole in rows if whole.endswith(f"/{name}")]

    def holds(self, view: View, text: str) -> bool:
        """Tells whether a passage or a derived memory in the view's modules contains the opening of this text."""
        modules = many(module.id for module in view.modules)
        opening = text.rstrip("…")[:_MATCHED_CHARACTERS]
        sql = f"SELECT 1 FROM {{}} WHERE module {IN} AND instr(replace(text, ?, ' '), ?) > 0 LIMIT 1"
        return any(self._db.value(sql.format(table), modules, "\n", opening) for table in ("derived", "passages"))

    def frames(self, view: View) -> list[str]:
        """Lists the names of the frames that are used in the view's modules."""
        sql = f"SELECT DISTINCT frame FROM passages WHERE module {IN} AND frame IS NOT NULL ORDER BY frame"
        return self._db.column(sql, many(module.id for module in view.modules))

    def documents(self, modules: Iterable[int]) -> list[DocumentRow]:
        """Lists the documents of these modules, by module and name."""
        rows = self._db.rows(
            "SELECT d.id, m.id, m.name, d.name, title, kind, f.path, metadata, "
            "(SELECT count(*) FROM passages WHERE document = d.id), "
            "(SELECT min(written) FROM passages WHERE document = d.id) "
            f"FROM documents d JOIN modules m ON m.id = d.module LEFT JOIN files f ON f.id = d.file WHERE m.id {IN} "
            "ORDER BY m.name, d.name, d.id",
            many(modules),
        )
        return [DocumentRow(*row) for row in rows]

    def has_field(self, view: View, key: str) -> bool:
        """Whether any document in view has this field in its metadata."""
        in_view, args = visible(view, masked_too=True)
        sql = f"SELECT 1 FROM fields x JOIN passages p ON p.document = x.document WHERE key = ? AND {in_view} LIMIT 1"
        return key in OWN_FIELDS or bool(self._db.value(sql, key, *args))

    def fields(self, view: View) -> list[str]:
        """Lists the fields by which the documents in view can be filtered."""
        in_view, args = visible(view, masked_too=True)
        sql = f"SELECT DISTINCT key FROM fields x JOIN passages p ON p.document = x.document WHERE {in_view}"
        return [*sorted(self._db.column(sql, *args)), *OWN_FIELDS]

    def corrections(self, document: int) -> list[tuple[int, bool]]:
        """Lists the documents that replace this one (True), and the one that it replaces (False)."""
        sql = "SELECT id, 1 FROM documents WHERE replaces = ?1 UNION SELECT replaces, 0 FROM documents WHERE id = ?1"
        return [(id, bool(newer)) for id, newer in self._db.rows(sql, document) if id]

    def newest(self, view: View) -> int:
        """Returns the highest passage id in the view's modules, or 0. Any passage added later has a higher one."""
        sql = "SELECT max(id) FROM passages WHERE module = ?"
        return max((self._db.value(sql, module.id) or 0 for module in view.modules), default=0)

    def is_empty(self, view: View) -> bool:
        """Tells whether the view has no passage that a search could find."""
        in_view, args = visible(view)
        return not self._db.value(f"SELECT 1 FROM passages p WHERE {in_view} LIMIT 1", *args)

    def called(self, module: Module, keys: Iterable[str]) -> dict[str, list[int]]:
        """Maps each of these name keys to the module's documents that have it as a title or alias, if any do."""
        documents: dict[str, list[int]] = {}
        sql = (
            "SELECT DISTINCT key, document FROM names n CROSS JOIN documents d ON d.id = document "
            f"WHERE n.module = ? AND key {IN} AND key IS NOT NULL AND d.module = ?"
        )
        for key, document in sorted(self._db.rows(sql, module.family, many(keys), module.id)):
            documents.setdefault(key, []).append(document)
        return documents

    def anchored(self, view: View, anchors: Iterable[str]) -> dict[str, list[int]]:
        """Maps each of these anchors to the passages in view that have it, if any do."""
        in_view, args = visible(view)
        sql = f"SELECT anchor, id FROM anchors CROSS JOIN passages p ON id = passage WHERE anchor {IN} AND {in_view}"
        passages: dict[str, list[int]] = {}
        for anchor, id in sorted(self._db.rows(sql, many(anchors), *args)):
            passages.setdefault(anchor, []).append(id)
        return passages

    def name(self, document: int) -> str:
        """Returns the id by which the user knows a document."""
        return str(self._db.value("SELECT name FROM documents WHERE id = ?", document))

    def modules_of(self, passages: Iterable[int]) -> list[int]:
        """Lists the modules to which these passages belong."""
        return self._db.column(f"SELECT DISTINCT module FROM passages WHERE id {IN}", many(passages))

    def one_of_each_file(self, passages: Iterable[int]) -> list[int]:
        """Lists a document for each file that holds any of these passages."""
        sql = f"SELECT min(d.id) FROM passages p JOIN documents d ON d.id = p.document WHERE p.id {IN}"
        return self._db.column(f"{sql} AND d.file IS NOT NULL GROUP BY d.file", many(passages))

    def name_keys(self, document: int) -> list[str]:
        """Lists a document's titles and aliases, as normalised by `words.key`."""
        sql = "SELECT DISTINCT key FROM names WHERE document = ? AND key != '' ORDER BY key"
        return self._db.column(sql, document)

    def written_between(self, view: View, spans: Sequence[tuple[date, date]], limit: int) -> list[tuple[int, str]]:
        """Lists the passages that were written within any of these spans of days, the latest first, with their days."""
        in_view, args = visible(view)
        select = f"SELECT id, written FROM passages p WHERE module {IN} AND written BETWEEN ? AND ? AND {in_view}"
        modules, values = many(module.id for module in view.modules), list[object]()
        for first, last in spans:
            values += [modules, str(first), str(last), *args]
        sql = " UNION ALL ".join([select] * len(spans))
        return [(id, day) for id, day in self._db.rows(f"{sql} ORDER BY 2 DESC, 1 LIMIT ?", *values, limit)]

    def folders(self, module: Module) -> list[str]:
        """Lists the folders that hold the module's files, by their paths from the top of what was added."""
        revision, folders = self._folders.get(module.id, (None, []))
        if revision != module.revision:
            sql = "SELECT name FROM documents WHERE id IN (SELECT (SELECT min(id) FROM documents WHERE file = f.id) "
            sql += "FROM files f WHERE root IN (SELECT id FROM roots WHERE module = ?))"
            direct = {posixpath.dirname(name) for name in self._db.column(sql, module.family)}
            folders = sorted({*direct, *(str(above) for folder in direct for above in PurePosixPath(folder).parents)})
            folders = [folder for folder in folders if folder not in ("", ".")]
            self._folders[module.id] = module.revision, folders
        return folders

    def documents_under(self, view: View, folder: str, limit: int) -> list[DocumentLabel]:
        """Lists the documents in view that lie in a folder or below it. The empty name is the top."""
        in_view, args = visible(view)
        first = f"SELECT coalesce(written, '') FROM passages p WHERE document = d.id AND {in_view} ORDER BY position"
        sql = f"SELECT id, name, title, ({first} LIMIT 1) FROM documents d WHERE module {IN} AND instr(name, ?) = 1"
        modules = many(module.id for module in view.modules)
        rows = self._db.rows(f"{sql} ORDER BY id DESC LIMIT ?", *args, modules, folder and f"{folder}/", limit)
        return [DocumentLabel(*row) for row in rows if row[-1] is not None]

    def headings(self, view: View, documents: Iterable[int]) -> dict[int, str]:
        """Maps the passages of some documents, in reading order, to the headings above them."""
        in_view, args = visible(view)
        sql = f"SELECT id, heading FROM passages p WHERE document {IN} AND {in_view} ORDER BY document, position"
        return dict(self._db.rows(sql, many(documents), *args))


class StoredDocument(NamedTuple):
    """A document, with what `Writer.put` needs to store it in the same place."""

    module: int
    file: int | None
    document: Document
    passages: list[Passage]
    """One for each of its chunks, as it was loaded."""


def stored_document(db: Database, view: View, id: int) -> StoredDocument | None:
    """The document with this number, if it is still there. The view must have its module, and every frame."""
    ids = db.column("SELECT id FROM passages WHERE document = ? ORDER BY position", id)
    passages = list(Catalog(db).passages(view, ids).values())
    if not passages:
        return None
    chunks = []
    for passage in passages:
        links = db.rows("SELECT target, fragment, label FROM links WHERE passage = ?", passage.id)
        anchors = db.column("SELECT anchor FROM anchors WHERE passage = ?", passage.id)
        copied = {name: getattr(passage, name) for name in _COPIED}
        chunks.append(Chunk(**copied, links=tuple(Link(*link) for link in links), anchors=tuple(anchors)))
    names = [(kind, name) for kind, name in db.rows("SELECT kind, name FROM names WHERE document = ?", id)]
    first = passages[0]
    own_names = [(kind, name) for kind, name in names if kind != "given"]
    document = Document(first.document, first.title, chunks, own_names, first.kind, json.loads(first.metadata))
    document.byline = first.byline
    return StoredDocument(first.module_id, db.value("SELECT file FROM documents WHERE id = ?", id), document, passages)
