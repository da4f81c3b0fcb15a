"""Reads of passages, names and written links."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, NamedTuple

from traversal.documents import Frame, Link, Module, Passage, View
from traversal.store.database import Database
from traversal.store.scope import visible
from traversal.store.sql import IN, at_most, many

_FRAME_FIELDS = [field.name for field in fields(Frame)]
_DATE_FIELDS = ("valid_from", "valid_to", "written")
FRAME_COLUMNS = ", ".join(_FRAME_FIELDS)
"""The columns of `passages` that hold a `Frame`."""

_NAME_PRIORITY = {"path": 0, "title": 1, "alias": 2, "given": 3}
"""When a link's target names several documents, the kind of name with the lowest number wins."""
_MATCHED_CHARACTERS = 60
"""How much of a text's opening `Catalog.holds` looks for."""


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


@dataclass(frozen=True)
class Landing:
    """Says which document and passage a written link leads to."""

    link: Link
    document: int | None
    """None when no page has that name."""
    passage: int | None
    """The heading or block named; None for the page as a whole."""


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
    """Looks up passages and documents, and resolves the links that their authors wrote."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def passages(self, view: View, ids: Iterable[int]) -> dict[int, Passage]:
        """Loads passages by id, in the order asked for. Those that are deleted or out of view are left out."""
        return {id: passage for id, (passage, _) in self._load(view, ids, "", "").items()}

    def indexed(self, view: View, ids: Iterable[int]) -> dict[int, tuple[Passage, tuple[bytes, int, str]]]:
        """As `passages`, each with its vector, a number that is equal for copies of one text, and its terms."""
        joined = "JOIN vectors v ON v.passage = p.id JOIN keywords k ON k.passage = p.id"
        return self._load(view, ids, ", vector, twin, terms", joined)

    def _load(self, view: View, ids: Iterable[int], columns: str, joined: str) -> dict[int, tuple[Passage, Any]]:
        """Each passage with the values of some further columns."""
        ids = list(ids)
        in_view, args = visible(view, masked_too=True)
        sql = (
            "SELECT p.id, p.module, p.document, position, text, body, heading, context, line, last_line, page, "
            "m.name, d.name, title, f.path, kind, coalesce(m.parent, m.id), metadata, location, byline, "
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

    def name_keys(self, document: int) -> list[str]:
        """Lists a document's titles and aliases, as normalised by `words.key`."""
        sql = "SELECT DISTINCT key FROM names WHERE document = ? AND key != '' ORDER BY key"
        return self._db.column(sql, document)

    def links_from(self, passage: Passage) -> list[Landing]:
        """Resolves the links that are written in a passage."""
        rows = self._db.rows("SELECT target, fragment, label FROM links WHERE passage = ?", passage.id)
        return [self._resolve(passage.family, passage.document_id, passage.document, Link(*row)) for row in rows]

    def links_to(self, view: View, passage: Passage, limit: int = 200) -> list[tuple[int, Landing]]:
        """Finds a passage's backlinks: the links that lead to it, or to its page as a whole.

        Each comes with the id of the passage in which it is written.
        """
        names = self._db.column("SELECT name FROM names WHERE document = ?", passage.document_id)
        in_view, args = visible(view)
        select = (
            "SELECT p.id, d.id, d.name, target, fragment, label FROM links l "
            f"JOIN passages p ON p.id = l.passage JOIN documents d ON d.id = p.document WHERE {in_view}"
        )
        # Candidates are links that end in one of the page's names, then links that give only one of its anchors.
        tails = many({name.rpartition("/")[2] for name in names} - {""})
        rows = self._db.rows(f"{select} AND l.module = ? AND tail {IN} LIMIT ?", *args, passage.family, tails, limit)
        rows += self._db.rows(
            f"{select} AND target = '' AND fragment IN (SELECT anchor FROM anchors WHERE passage = ?) "
            "AND l.module = ? AND tail = '' LIMIT ?",
            *(*args, passage.id, passage.family, limit),
        )
        backlinks = []
        for source, origin, origin_name, target, fragment, label in rows:
            landing = self._resolve(passage.family, origin, origin_name, Link(target, fragment, label))
            leads_here = landing.document == passage.document_id and landing.passage in (None, passage.id)
            if leads_here and source != passage.id:
                backlinks.append((source, landing))
        return backlinks

    def count_links(self, module: int) -> tuple[int, int]:
        """Counts a module's written links: those that lead to a page, and those that name none."""
        total, resolved = self._db.rows(
            "SELECT count(*), count(CASE WHEN target = '' OR EXISTS (SELECT 1 FROM names n WHERE n.module = l.module "
            "AND n.name IN (l.target, CASE WHEN l.target LIKE '/%' THEN l.tail END)) THEN 1 END) "
            "FROM links l WHERE module = ?",
            module,
        )[0]
        return int(resolved), total - int(resolved)

    def _resolve(self, family: int, origin: int, origin_name: str, link: Link) -> Landing:
        """Works out where a link leads that was written in the document `origin`."""
        document = self._find_page(family, origin_name, link.target) if link.target else origin
        if not link.fragment or document is None:
            return Landing(link, document, None)
        select = "SELECT p.document, p.id FROM anchors a JOIN passages p ON p.id = a.passage WHERE anchor = ?"
        rows = self._db.rows(f"{select} AND +p.document = ? ORDER BY position", link.fragment, document)
        # A block id is unique in its module, so a reference to it names no page.
        if not rows and not link.target and link.fragment.startswith("^"):
            in_family = "+p.module IN (SELECT id FROM modules WHERE coalesce(parent, id) = ?)"
            rows = self._db.rows(f"{select} AND {in_family} ORDER BY p.id", link.fragment, family)
        return Landing(link, *rows[0]) if rows else Landing(link, document, None)

    def _find_page(self, family: int, origin_name: str, target: str) -> int | None:
        """Picks the document that a link's target names.

        File names come before titles and aliases, then the linking page's own folder, then the shortest path.
        """
        sql = (
            "SELECT n.kind, d.name, d.id FROM names n JOIN documents d ON d.id = n.document "
            "WHERE n.module = ? AND n.name = ?"
        )
        rows = self._db.rows(sql, family, target)
        if not rows and target.startswith("/"):
            rows = self._db.rows(sql, family, target.rpartition("/")[2])
        if not rows:
            return None
        folder = posixpath.dirname(origin_name)

        def preference(row: tuple[str, str, int]) -> tuple[int, bool, int, str, int]:
            kind, name, id = row
            in_other_folder = posixpath.dirname(name) != folder
            return _NAME_PRIORITY[kind], in_other_folder, len(name), name, id

        _, _, document = min(rows, key=preference)
        return int(document)
