"""Links that no author wrote: those learned from use, and those that the user made or cut."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from traversal.store.database import IN, Database, many, owned_by
from traversal.store.records import derived, journal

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
