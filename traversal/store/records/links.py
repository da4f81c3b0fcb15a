"""Where the links lead that authors wrote. They are resolved when they are read, so an edit touches one document."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from traversal.documents import Link, Passage, View
from traversal.store.database import IN, Database, many
from traversal.store.scope import visible

_NAME_PRIORITY = {"path": 0, "title": 1, "alias": 2, "given": 3}
"""When a link's target names several documents, the kind of name with the lowest number wins."""


@dataclass(frozen=True)
class Landing:
    """Says which document and passage a written link leads to."""

    link: Link
    document: int | None
    """None when no page has that name."""
    passage: int | None
    """The heading or block named; None for the page as a whole."""


class _Written(NamedTuple):
    """A link, with the document in which it is written."""

    origin: int
    origin_name: str
    link: Link


class _Page(NamedTuple):
    """A document, with the kind of name by which a link may mean it."""

    kind: str
    name: str
    id: int


class Links:
    """Resolves written links. However many there are, it takes a few queries."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def out_of(self, passage: Passage) -> list[Landing]:
        """Resolves the links that are written in a passage."""
        rows = self._db.rows("SELECT target, fragment, label FROM links WHERE passage = ?", passage.id)
        return self._resolve(passage.family, [_Written(passage.document_id, passage.document, Link(*r)) for r in rows])

    def into(self, view: View, passage: Passage, limit: int = 200) -> list[tuple[int, Landing]]:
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
        landings = self._resolve(passage.family, [_Written(id, name, Link(*link)) for _, id, name, *link in rows])
        backlinks = []
        for (source, *_), landing in zip(rows, landings, strict=True):
            leads_here = landing.document == passage.document_id and landing.passage in (None, passage.id)
            if leads_here and source != passage.id:
                backlinks.append((source, landing))
        return backlinks

    def count(self, module: int) -> tuple[int, int]:
        """Counts a module's written links: those that lead to a page, and those that name none."""
        total, resolved = self._db.rows(
            "SELECT count(*), count(CASE WHEN target = '' OR EXISTS (SELECT 1 FROM names n WHERE n.module = l.module "
            "AND n.name IN (l.target, CASE WHEN l.target LIKE '/%' THEN l.tail END)) THEN 1 END) "
            "FROM links l WHERE module = ?",
            module,
        )[0]
        return int(resolved), total - int(resolved)

    def _resolve(self, family: int, written: Sequence[_Written]) -> list[Landing]:
        pages = self._pages(family, {one.link.target for one in written} - {""})
        documents = [_choose(pages, one) if one.link.target else one.origin for one in written]
        anchors = self._anchors(family, written, documents)
        landings = []
        for (_, _, link), document in zip(written, documents, strict=True):
            places = anchors.get(link.fragment, []) if document else []
            own = [place for place in places if place[0] == document]
            # A block id is unique in its module, so a reference to it names no page.
            if not own and not link.target and link.fragment.startswith("^"):
                own = places
            landings.append(Landing(link, *own[0]) if own else Landing(link, document, None))
        return landings

    def _pages(self, family: int, targets: set[str]) -> dict[str, list[_Page]]:
        """The documents that go by each target, or by the last part of one that is a path from the top."""
        names = targets | {target.rpartition("/")[2] for target in targets if target.startswith("/")}
        sql = (
            "SELECT n.name, n.kind, d.name, d.id FROM names n JOIN documents d ON d.id = n.document "
            f"WHERE n.module = ? AND n.name {IN}"
        )
        pages: dict[str, list[_Page]] = {}
        for name, *page in self._db.rows(sql, family, many(names)) if names else ():
            pages.setdefault(name, []).append(_Page(*page))
        return pages

    def _anchors(
        self, family: int, written: Sequence[_Written], documents: Sequence[int | None]
    ) -> dict[str, list[tuple[int, int]]]:
        """The documents and passages that have each of the links' fragments."""
        fragments = {one.link.fragment for one in written} - {""}
        if not fragments:
            return {}
        blocks = many(fragment for fragment in fragments if fragment.startswith("^"))
        sql = (
            "SELECT anchor, p.document, p.id FROM anchors a CROSS JOIN passages p ON p.id = a.passage "
            f"WHERE anchor {IN} AND (+p.document {IN} OR +a.anchor {IN} "
            "AND +p.module IN (SELECT id FROM modules WHERE coalesce(parent, id) = ?)) ORDER BY p.document, position"
        )
        anchors: dict[str, list[tuple[int, int]]] = {}
        for anchor, document, id in self._db.rows(sql, many(fragments), many(filter(None, documents)), blocks, family):
            anchors.setdefault(anchor, []).append((document, id))
        return anchors


def _choose(pages: dict[str, list[_Page]], written: _Written) -> int | None:
    """Picks the document that a link's target names.

    File names come before titles and aliases, then the linking page's own folder, then the shortest path.
    """
    target, folder = written.link.target, posixpath.dirname(written.origin_name)
    named = pages.get(target) or (pages.get(target.rpartition("/")[2]) if target.startswith("/") else None)

    def preference(page: _Page) -> tuple[int, bool, int, str, int]:
        in_other_folder = posixpath.dirname(page.name) != folder
        return _NAME_PRIORITY[page.kind], in_other_folder, len(page.name), page.name, page.id

    return min(named, key=preference).id if named else None
