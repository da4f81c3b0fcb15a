"""Reads of passages, names and written links."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import date
from typing import Any

from traversal.documents import Frame, Link, Module, Passage, View
from traversal.store.database import IN, Database, many
from traversal.store.scope import visible

_RANK = {"path": 0, "title": 1, "alias": 2, "given": 3}
FRAME = ", ".join(_FRAME := [field.name for field in fields(Frame)])


def _passage(row: Any) -> Passage:
    frame = dict(zip(_FRAME, row[-len(_FRAME) :], strict=True))
    days = {name: date.fromisoformat(frame[name]) for name in ("valid_from", "valid_to", "written") if frame[name]}
    frame.update(days)
    return Passage(*row[: -len(_FRAME)], **frame)


@dataclass(frozen=True)
class Landing:
    """Where a written link leads."""

    link: Link
    document: int | None
    """None when no page has that name."""
    passage: int | None
    """The heading or block named; None for the page as a whole."""


class Catalog:
    def __init__(self, database: Database) -> None:
        self._db = database

    def passages(self, view: View, ids: Iterable[int]) -> dict[int, Passage]:
        """In the order asked for, without those that are gone or out of view."""
        ids = list(ids)
        seen, args = visible(view, masked_too=True)
        rows = self._db.rows(
            "SELECT p.id, p.module, p.document, position, text, body, heading, context, line, last_line, page, "
            f"m.name, d.name, title, f.path, kind, coalesce(m.parent, m.id), metadata, {FRAME} "
            "FROM passages p JOIN documents d ON d.id = p.document "
            f"JOIN modules m ON m.id = p.module LEFT JOIN files f ON f.id = d.file WHERE p.id {IN} AND {seen}",
            *(many(ids), *args),
        )
        found = {row[0]: _passage(row) for row in rows}
        return {id: found[id] for id in ids if id in found}

    def content_hashes(self, ids: Iterable[int]) -> dict[int, int]:
        """A number for each passage that is equal for copies of one text."""
        return dict(self._db.rows(f"SELECT id, twin FROM passages WHERE id {IN}", many(ids)))

    def passages_in_document(self, view: View, document: int, first: int = 0, last: int = 2**62) -> list[int]:
        """A document's passages in reading order, by position."""
        seen, args = visible(view)
        sql = f"SELECT id FROM passages p WHERE document = ? AND position BETWEEN ? AND ? AND {seen}"
        return self._db.column(f"{sql} ORDER BY position", document, first, last, *args)

    def passages_in_documents(self, view: View, documents: Iterable[int], limit: int) -> list[int]:
        """The passages of several documents, the first of each before any other."""
        seen, args = visible(view)
        sql = f"SELECT id FROM passages p WHERE document {IN} AND {seen} ORDER BY position, id LIMIT ?"
        return self._db.column(sql, many(documents), *args, limit)

    def find(self, name: str, path: str | None = None) -> list[tuple[int, str, str | None, int | None]]:
        """The documents with this id or in this file: number, id, path and root."""
        select = "SELECT d.id, d.name, f.path, f.root FROM documents d LEFT JOIN files f ON f.id = d.file"
        if (named := self._db.rows(f"{select} WHERE d.name = ?", name)) or not path:
            return named
        return self._db.rows(f"{select} WHERE d.file IN (SELECT id FROM files WHERE path = ?) ORDER BY d.id", path)

    def holds(self, view: View, text: str) -> bool:
        """Whether a passage or a piece of derived memory has this text in it."""
        modules, start = many(module.id for module in view.modules), text.rstrip("…")[:60]
        sql = f"SELECT 1 FROM {{}} WHERE module {IN} AND instr(replace(text, char(10), ' '), ?) LIMIT 1"
        return any(self._db.value(sql.format(table), modules, start) for table in ("derived", "passages"))

    def frames(self, view: View) -> list[str]:
        sql = f"SELECT DISTINCT frame FROM passages WHERE module {IN} AND frame IS NOT NULL ORDER BY frame"
        return self._db.column(sql, many(module.id for module in view.modules))

    def corrections(self, document: int) -> list[tuple[int, bool]]:
        """The documents that replace this one (True), and the one that it replaces (False)."""
        sql = "SELECT id, 1 FROM documents WHERE replaces = ?1 UNION SELECT replaces, 0 FROM documents WHERE id = ?1"
        return [(id, bool(newer)) for id, newer in self._db.rows(sql, document) if id]

    def newest(self, view: View) -> int:
        """Ids only rise, so a passage with a higher one came later."""
        sql = "SELECT max(id) FROM passages WHERE module = ?"
        return max((self._db.value(sql, module.id) or 0 for module in view.modules), default=0)

    def is_empty(self, view: View) -> bool:
        seen, args = visible(view)
        return not self._db.value(f"SELECT 1 FROM passages p WHERE {seen} LIMIT 1", *args)

    def called(self, module: Module, keys: Iterable[str]) -> dict[str, list[int]]:
        """The documents that have one of these keys as a title or alias."""
        found: dict[str, list[int]] = {}
        sql = (
            "SELECT DISTINCT key, document FROM names n CROSS JOIN documents d ON d.id = document "
            f"WHERE n.module = ? AND key {IN} AND key IS NOT NULL AND d.module = ?"
        )
        for key, document in sorted(self._db.rows(sql, module.family, many(keys), module.id)):
            found.setdefault(key, []).append(document)
        return found

    def name(self, document: int) -> str:
        return str(self._db.value("SELECT name FROM documents WHERE id = ?", document))

    def modules_of(self, passages: Iterable[int]) -> list[int]:
        return self._db.column(f"SELECT DISTINCT module FROM passages WHERE id {IN}", many(passages))

    def name_keys(self, document: int) -> list[str]:
        sql = "SELECT DISTINCT key FROM names WHERE document = ? AND key != '' ORDER BY key"
        return self._db.column(sql, document)

    def links_from(self, passage: Passage) -> list[Landing]:
        rows = self._db.rows("SELECT target, fragment, label FROM links WHERE passage = ?", passage.id)
        return [self._land(passage.family, passage.document_id, passage.document, Link(*r)) for r in rows]

    def links_to(self, view: View, passage: Passage, limit: int = 200) -> list[tuple[int, Landing]]:
        """The passages whose links land on this one, or on its page as a whole."""
        names = self._db.column("SELECT name FROM names WHERE document = ?", passage.document_id)
        seen, args = visible(view)
        select = (
            "SELECT p.id, d.id, d.name, target, fragment, label FROM links l "
            f"JOIN passages p ON p.id = l.passage JOIN documents d ON d.id = p.document WHERE {seen}"
        )
        tails = many({name.rpartition("/")[2] for name in names} - {""})
        rows = self._db.rows(f"{select} AND l.module = ? AND tail {IN} LIMIT ?", *args, passage.family, tails, limit)
        rows += self._db.rows(
            f"{select} AND target = '' AND fragment IN (SELECT anchor FROM anchors WHERE passage = ?) "
            "AND l.module = ? AND tail = '' LIMIT ?",
            *(*args, passage.id, passage.family, limit),
        )
        landings = [(row[0], self._land(passage.family, row[1], row[2], Link(*row[3:]))) for row in rows]
        return [
            (source, landing)
            for source, landing in landings
            if landing.document == passage.document_id
            and landing.passage in (None, passage.id)
            and source != passage.id
        ]

    def count_links(self, module: int) -> tuple[int, int]:
        """Written links that lead to a page, and those that name none."""
        total, resolved = self._db.rows(
            "SELECT count(*), total(target = '' OR EXISTS (SELECT 1 FROM names n WHERE n.module = l.module "
            "AND n.name IN (l.target, iif(l.target LIKE '/%', l.tail, NULL)))) FROM links l WHERE module = ?",
            module,
        )[0]
        return int(resolved), total - int(resolved)

    def _land(self, module: int, origin: int, origin_name: str, link: Link) -> Landing:
        document = self._page(module, origin_name, link.target) if link.target else origin
        if not link.fragment or document is None:
            return Landing(link, document, None)
        select = "SELECT p.document, p.id FROM anchors a JOIN passages p ON p.id = a.passage WHERE anchor = ?"
        rows = self._db.rows(f"{select} AND +p.document = ? ORDER BY position", link.fragment, document)
        # A block id is unique in its module, so a reference to it names no page.
        if not rows and not link.target and link.fragment.startswith("^"):
            family = "+p.module IN (SELECT id FROM modules WHERE coalesce(parent, id) = ?)"
            rows = self._db.rows(f"{select} AND {family} ORDER BY p.id", link.fragment, module)
        return Landing(link, *rows[0]) if rows else Landing(link, document, None)

    def _page(self, module: int, origin: str, target: str) -> int | None:
        """File names come before titles and aliases, then the same folder, then the shortest path."""
        sql = (
            "SELECT n.kind, d.name, d.id FROM names n JOIN documents d ON d.id = n.document "
            "WHERE n.module = ? AND n.name = ?"
        )
        rows = self._db.rows(sql, module, target)
        if not rows and target.startswith("/"):
            rows = self._db.rows(sql, module, target.rpartition("/")[2])
        folder = posixpath.dirname(origin)
        ranked = [(_RANK[kind], posixpath.dirname(n) != folder, len(n), n, id) for kind, n, id in rows]
        return int(min(ranked)[-1]) if ranked else None
