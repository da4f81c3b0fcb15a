"""The keyword index: an FTS5 table for each module, so that no statistic spans modules."""

import math
import sqlite3
from collections.abc import Collection, Iterable, Sequence

from traversal.documents import Module, Passage, View
from traversal.store.database import IN, Database, many
from traversal.store.scope import visible
from traversal.text import words

# Commoner terms cost time in proportion to the module's size and change little at the top of the list.
_MAX_POSTINGS = 2500


def create(db: sqlite3.Connection, module: int) -> None:
    # `words.terms` has already cut and stemmed the text; `ascii` leaves such terms as they are.
    db.execute(f"CREATE VIRTUAL TABLE keywords_{module:d} USING fts5(terms, tokenize='ascii')")
    db.execute(f"CREATE VIRTUAL TABLE vocabulary_{module:d} USING fts5vocab(keywords_{module:d}, 'row')")


def drop(db: sqlite3.Connection, module: int) -> None:
    db.execute(f"DROP TABLE vocabulary_{module:d}")
    db.execute(f"DROP TABLE keywords_{module:d}")


def insert(db: sqlite3.Connection, module: int, passage: int, text: str) -> None:
    sql = f"INSERT INTO keywords_{module:d} (rowid, terms) VALUES (?, ?)"
    db.execute(sql, (passage, " ".join(words.terms(text))))


def delete(db: sqlite3.Connection, module: int, passages: list[int]) -> None:
    db.execute(f"DELETE FROM keywords_{module:d} WHERE rowid {IN}", (many(passages),))


def move(db: sqlite3.Connection, source: int, target: int, passages: list[int]) -> None:
    rows = f"SELECT rowid, terms FROM keywords_{source:d} WHERE rowid {IN}"
    db.execute(f"INSERT INTO keywords_{target:d} (rowid, terms) {rows}", (many(passages),))
    delete(db, source, passages)


def purge(db: sqlite3.Connection, module: int) -> None:
    """A deleted passage's terms stay in the index until its segments are merged."""
    db.execute(f"INSERT INTO keywords_{module:d} (keywords_{module:d}) VALUES ('optimize')")


def _any(phrases: Iterable[str]) -> str:
    # Terms hold no quote marks, so in quotes they can never be read as operators.
    return "(" + " OR ".join(f'"{phrase}"' for phrase in phrases) + ")"


class Keywords:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._counts: dict[int, tuple[int, dict[str, int]]] = {}

    def _known(self, module: Module) -> dict[str, int]:
        revision, counts = self._counts.get(module.id, (-1, {}))
        if revision != module.revision or len(counts) > 200_000:
            counts = {"": self._db.value("SELECT count(*) FROM passages WHERE module = ?", module.id)}
            self._counts[module.id] = module.revision, counts
        return counts

    def of(self, passages: Collection[Passage]) -> dict[int, frozenset[str]]:
        """Their terms. Reading them back is quicker than stemming the text again."""
        found: dict[int, frozenset[str]] = {}
        for module in {passage.module_id for passage in passages}:
            sql = f"SELECT rowid, terms FROM keywords_{module:d} WHERE rowid {IN}"
            rows = self._db.rows(sql, many(passage.id for passage in passages if passage.module_id == module))
            found |= {id: frozenset(terms.split()) for id, terms in rows}
        return found

    def count(self, module: Module, phrase: str) -> int:
        """The passages that hold these terms in a row; all passages for the empty phrase."""
        counts = self._known(module)
        if phrase not in counts:
            if " " in phrase:
                sql = f"SELECT count(*) FROM keywords_{module.id:d} WHERE terms MATCH ?"
                counts[phrase] = self._db.value(sql, _any([phrase]))
            else:
                sql = f"SELECT doc FROM vocabulary_{module.id:d} WHERE term = ?"
                counts[phrase] = self._db.value(sql, phrase) or 0
        return counts[phrase]

    def has(self, module: Module, phrase: str) -> bool:
        return bool(self._db.value(f"SELECT 1 FROM keywords_{module.id:d} WHERE terms MATCH ? LIMIT 1", _any([phrase])))

    def rarity(self, module: Module, phrase: str) -> float:
        """From 0 for a phrase in every passage to 1 for a phrase in at most one."""
        total = self.count(module, "") + 1
        return math.log((total + 1) / max(1, self.count(module, phrase))) / math.log(total + 1)

    def search(self, view: View, module: Module, terms: Iterable[str], k: int, names: Sequence[str] = ()) -> list[int]:
        """The best passages by BM25. With `names`, only those that hold one of these phrases."""
        counted = sorted((n, term) for term in set(terms) if (n := self.count(module, term)))
        kept: list[str] = []
        postings = 0
        for count, term in counted[:64]:
            postings += count
            if kept and postings > _MAX_POSTINGS // (3 if names else 1):
                break
            kept.append(term)
        if not kept and not names:
            return []
        query = f"{_any(names)} AND {_any([*kept, *names])}" if names else _any(kept)
        seen, args = visible(view)
        table = f"keywords_{module.id:d}"
        # Of passages with the same text only the best is kept, so that copies cannot fill the list.
        return self._db.column(
            f"WITH hits AS MATERIALIZED (SELECT rowid AS id, rank FROM {table} WHERE terms MATCH ? "
            f"ORDER BY rank LIMIT ?) SELECT p.id, min(rank) AS best FROM hits CROSS JOIN passages p "
            f"ON p.id = hits.id WHERE {seen} GROUP BY p.twin ORDER BY best, p.id LIMIT ?",
            *(query, -1 if view.within or view.frame else 12 * k + 50, *args, k),
        )
