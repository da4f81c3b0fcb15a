"""Links that no author wrote: those learned from use, and those that the user made or cut."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from traversal.store import journal
from traversal.store.database import IN, Database, many

HALF_LIFE = 14.0
"""Days, after one success."""
FADED = 0.1
_LONGEST_HALF_LIFE = 365.0
_REMEMBERED = 12


@dataclass(frozen=True)
class Use:
    """One time that a link served an answer, or that a model proposed it."""

    id: int
    at: datetime
    run: str | None


@dataclass(frozen=True)
class LearnedLink:
    a: int
    b: int
    owner: str
    uses: list[Use]
    """Oldest first. Strength is worked out from these, so that one run's part can be taken back."""

    def other(self, passage: int) -> int:
        return self.a + self.b - passage

    @property
    def half_life(self) -> float:
        """A success adds up to three times the wait before it, so cramming on one day adds nothing."""
        days = HALF_LIFE
        for before, use in zip(self.uses, self.uses[1:], strict=False):
            days += min(1.5 * days, 3 * (use.at - before.at).total_seconds() / 86400)
        return min(days, _LONGEST_HALF_LIFE)

    def strength(self, now: datetime) -> float:
        """1 just after a success, then halving."""
        return float(0.5 ** (max(0, (now - self.uses[-1].at).total_seconds()) / 86400 / self.half_life))


class LearnedLinks:
    def __init__(self, database: Database) -> None:
        self._db = database

    def _links(self, condition: str, *args: object) -> list[LearnedLink]:
        links: dict[tuple[int, int, str], list[Use]] = {}
        sql = f"SELECT a, b, owner, id, at, run FROM link_uses WHERE {condition} ORDER BY at, id"
        for a, b, owner, id, at, run in self._db.rows(sql, *args):
            links.setdefault((a, b, owner), []).append(Use(id, datetime.fromisoformat(at), run))
        return [LearnedLink(*key, uses) for key, uses in sorted(links.items())]

    def of(self, passage: int, owner: str) -> list[LearnedLink]:
        return self._links("(a = ?1 OR b = ?1) AND owner = ?2", passage, owner)

    def every(self, owner: str | None) -> list[LearnedLink]:
        return self._links("owner = coalesce(?, owner)", owner)

    def reinforce(self, one: int, other: int, owner: str, at: datetime, run: str | None) -> None:
        key = *sorted((one, other)), owner
        with self._db.write() as db:
            db.execute(
                "INSERT INTO link_uses (a, b, owner, at, run) SELECT ?1, ?2, ?3, ?4, ?5 "
                "WHERE (SELECT count(*) FROM passages WHERE id IN (?1, ?2)) = 2",
                (*key, at.isoformat(timespec="seconds"), run),
            )
            for link in self._links("(a, b, owner) = (?, ?, ?)", *key):
                if len(uses := link.uses) > _REMEMBERED:
                    # The use with the closest neighbours says least about the spacing.
                    least = min(range(1, len(uses) - 1), key=lambda n: uses[n + 1].at - uses[n - 1].at)
                    db.execute("DELETE FROM link_uses WHERE id = ?", (uses[least].id,))

    def forget(self, links: Iterable[LearnedLink]) -> None:
        self._db.rows(f"DELETE FROM link_uses WHERE id {IN}", many(use.id for link in links for use in link.uses))

    def undo(self, run: str, answer: str) -> tuple[int, int]:
        """Takes back what a run taught, and marks it as wrong. Returns how many answers and links that touched."""
        with self._db.write() as db:
            db.execute("UPDATE runs SET wrong = ? WHERE id = ?", (journal.fingerprint(answer), run))
            answers = db.execute(
                "DELETE FROM derived WHERE kind IN ('answer', 'asked') AND (run = ?1 OR EXISTS "
                "(SELECT 1 FROM json_each(body, '$.runs') WHERE value = ?1))",
                (run,),
            ).rowcount
            return answers, db.execute("DELETE FROM link_uses WHERE run = ?", (run,)).rowcount

    def set_user_link(self, one: int, other: int, owner: str, linked: bool) -> None:
        """Between documents, so that it outlives edits. A cut also ends what was learned between them."""
        with self._db.write() as db:
            db.execute("REPLACE INTO ties VALUES (?, ?, ?, ?)", (*sorted((one, other)), owner, linked))
            parts = "(SELECT id FROM passages WHERE document = ?{})"
            first, second = parts.format(1), parts.format(2)
            between = f"a IN {first} AND b IN {second} OR a IN {second} AND b IN {first}"
            db.execute(
                f"DELETE FROM link_uses WHERE ({between}) AND owner = ?3 AND NOT ?4", (one, other, owner, linked)
            )

    def hand_over(self, heirs: Mapping[int, int]) -> None:
        """Moves the user's aliases and ties from documents to those that take their place."""
        with self._db.write() as db:
            for pair in heirs.items():
                db.execute("UPDATE names SET document = ?2 WHERE document = ?1 AND kind = 'given'", pair)
                db.execute(
                    "UPDATE OR IGNORE ties SET (a, b) = (min(a + b - ?1, ?2), max(a + b - ?1, ?2)) "
                    "WHERE (a = ?1 OR b = ?1) AND a + b - ?1 != ?2",
                    pair,
                )

    def user_links(self, document: int, owner: str) -> dict[int, bool]:
        """The documents that the user has linked to this one (True) or cut from it (False)."""
        sql = "SELECT a + b - ?1, linked FROM ties WHERE (a = ?1 OR b = ?1) AND owner = ?2"
        return {other: bool(linked) for other, linked in self._db.rows(sql, document, owner)}
