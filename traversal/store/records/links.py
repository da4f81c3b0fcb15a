"""The links that authors wrote, those learned from use, and those that the user made or cut.

Written ones are resolved when they are read, so an edit touches one document.
"""

import itertools
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from traversal.documents import Link, Passage, View
from traversal.store.database import IN, Database, many, owned_by
from traversal.store.records import derived, journal
from traversal.store.scope import visible

_NAME_PRIORITY = {"path": 0, "title": 1, "alias": 2, "given": 3}
"""When a link's target names several documents, the kind of name with the lowest number wins."""

FADED = 0.1
"""The strength below which a link is no longer followed."""
_FIRST_HALF_LIFE_DAYS = 14.0
_LONGEST_HALF_LIFE_DAYS = 365.0
# A success lengthens the half-life by a multiple of the wait before it, but by no more than a multiple of itself.
_GAIN_PER_DAY_WAITED = 3
_MAX_RELATIVE_GAIN = 1.5
_MAX_USES_KEPT = 12
_SECONDS_PER_DAY = 86400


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


@dataclass(frozen=True)
class Use:
    """Records one time that a link served an answer, or that a model proposed it."""

    id: int
    at: datetime
    run: str | None


@dataclass(frozen=True)
class LearnedLink:
    """Joins two passages that were useful together. It fades unless it is used again.

    `a` is the lower of their ids, and `b` the higher.
    """

    a: int
    b: int
    owner: str
    uses: list[Use]
    """Oldest first. Strength is worked out from these, so that one run's part can be taken back."""

    def other(self, passage: int) -> int:
        """Returns the passage at the opposite end from this one."""
        return self.a + self.b - passage

    @property
    def half_life(self) -> float:
        """Gives the days in which the link's strength halves. Spaced uses lengthen it, and cramming does not."""
        days = _FIRST_HALF_LIFE_DAYS
        for previous, use in itertools.pairwise(self.uses):
            seconds_waited = (use.at - previous.at).total_seconds()
            days += min(_MAX_RELATIVE_GAIN * days, _GAIN_PER_DAY_WAITED * seconds_waited / _SECONDS_PER_DAY)
        return min(days, _LONGEST_HALF_LIFE_DAYS)

    def strength(self, now: datetime) -> float:
        """Returns how strong the link is now: 1 just after a use, and half as much after each half-life."""
        days_idle = max(0, (now - self.uses[-1].at).total_seconds()) / _SECONDS_PER_DAY
        return float(0.5 ** (days_idle / self.half_life))


def _most_crowded(uses: list[Use]) -> Use:
    """Picks the use with the closest neighbours in time, which says least about the spacing."""
    inner = range(1, len(uses) - 1)
    return uses[min(inner, key=lambda n: uses[n + 1].at - uses[n - 1].at)]


class LearnedLinks:
    """Keeps the links between passages that were learned from use, and the user's links between documents."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def _select(self, condition: str, *args: object) -> list[LearnedLink]:
        links: dict[tuple[int, int, str], list[Use]] = {}
        sql = f"SELECT a, b, owner, id, at, run FROM link_uses WHERE {condition} ORDER BY at, id"
        for a, b, owner, id, at, run in self._db.rows(sql, *args):
            links.setdefault((a, b, owner), []).append(Use(id, datetime.fromisoformat(at), run))
        return [LearnedLink(*key, uses) for key, uses in sorted(links.items())]

    def of(self, passage: int, owner: str) -> list[LearnedLink]:
        """Lists an owner's learned links that have this passage at either end."""
        return self._select("(a = ?1 OR b = ?1) AND owner = ?2", passage, owner)

    def every(self, owner: str | None) -> list[LearnedLink]:
        """Lists all of an owner's learned links. An owner of None means anyone."""
        owned, args = owned_by(owner)
        return self._select(owned, *args)

    def reinforce(self, one: int, other: int, owner: str, at: datetime, run: str | None) -> None:
        """Records a use of the link between two passages, which makes the link if it is new.

        Nothing is recorded if either passage has been deleted.
        """
        key = *sorted((one, other)), owner
        with self._db.write() as db:
            db.execute(
                "INSERT INTO link_uses (a, b, owner, at, run) SELECT ?1, ?2, ?3, ?4, ?5 "
                "WHERE (SELECT count(*) FROM passages WHERE id IN (?1, ?2)) = 2",
                (*key, at.isoformat(timespec="seconds"), run),
            )
            for link in self._select("(a, b, owner) = (?, ?, ?)", *key):
                if len(link.uses) > _MAX_USES_KEPT:
                    db.execute("DELETE FROM link_uses WHERE id = ?", (_most_crowded(link.uses).id,))

    def forget(self, links: Iterable[LearnedLink]) -> None:
        """Deletes learned links, by deleting their uses."""
        use_ids: list[int] = []
        for link in links:
            use_ids += [use.id for use in link.uses]
        self._db.rows(f"DELETE FROM link_uses WHERE id {IN}", many(use_ids))

    def undo(self, run: str, answer: str) -> tuple[int, int]:
        """Takes back what a run taught, and marks it as wrong. Returns how many answers and links that touched."""
        with self._db.write() as db:
            db.execute("UPDATE runs SET wrong = ? WHERE id = ?", (journal.fingerprint(answer), run))
            answers = derived.delete_learned_from(db, run)
            links = db.execute("DELETE FROM link_uses WHERE run = ?", (run,))
            return answers, links

    def set_user_link(self, one: int, other: int, owner: str, linked: bool) -> None:
        """Records that the user linked two documents, or cut them apart.

        It joins documents so that it outlives edits. A cut also deletes what was learned between their passages.
        """
        with self._db.write() as db:
            sql = "INSERT INTO ties VALUES (?1, ?2, ?3, ?4) ON CONFLICT (a, b, owner) DO UPDATE SET linked = ?4"
            db.execute(sql, (*sorted((one, other)), owner, linked))
            first = "(SELECT id FROM passages WHERE document = ?1)"
            second = "(SELECT id FROM passages WHERE document = ?2)"
            between = f"a IN {first} AND b IN {second} OR a IN {second} AND b IN {first}"
            db.execute(
                f"DELETE FROM link_uses WHERE ({between}) AND owner = ?3 AND ?4 = 0", (one, other, owner, linked)
            )

    def hand_over(self, heirs: Mapping[int, int]) -> None:
        """Moves the user's aliases and links from each old document to the new one that `heirs` maps it to."""
        with self._db.write() as db:
            for old, new in heirs.items():
                db.execute("UPDATE names SET document = ? WHERE document = ? AND kind = 'given'", (new, old))
                sql = "DELETE FROM ties WHERE a = ?1 OR b = ?1 RETURNING a + b - ?1, owner, linked"
                for other, owner, linked in db.rows(sql, old):
                    if other != new:
                        row = *sorted((other, new)), owner, linked
                        db.execute("INSERT INTO ties VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", row)

    def user_links(self, document: int, owner: str) -> dict[int, bool]:
        """Returns the documents that the user has linked to this one (True) or cut from it (False)."""
        sql = "SELECT a + b - ?1, linked FROM ties WHERE (a = ?1 OR b = ?1) AND owner = ?2"
        return {other: bool(linked) for other, linked in self._db.rows(sql, document, owner)}
