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
_MAX_POSTINGS_WITH_NAMES = _MAX_POSTINGS // 3
_MAX_TERMS = 64
_MAX_CACHED_COUNTS = 200_000
# Hits are ranked before the view and the removal of copies thin them out, so a search takes more than it returns.
_CANDIDATES_PER_HIT = 12
_SPARE_CANDIDATES = 50
_NO_LIMIT = -1


def create(db: sqlite3.Connection, module: int) -> None:
    """Creates a module's keyword index, and the table that counts the passages for each term."""
    # `words.terms` has already split and stemmed the text; `ascii` leaves such terms as they are.
    db.execute(f"CREATE VIRTUAL TABLE keywords_{module:d} USING fts5(terms, tokenize='ascii')")
    db.execute(f"CREATE VIRTUAL TABLE vocabulary_{module:d} USING fts5vocab(keywords_{module:d}, 'row')")


def drop(db: sqlite3.Connection, module: int) -> None:
    """Deletes a module's keyword index."""
    db.execute(f"DROP TABLE vocabulary_{module:d}")
    db.execute(f"DROP TABLE keywords_{module:d}")


def insert(db: sqlite3.Connection, module: int, passage: int, text: str) -> None:
    """Adds the terms of a passage's text to its module's index."""
    sql = f"INSERT INTO keywords_{module:d} (rowid, terms) VALUES (?, ?)"
    db.execute(sql, (passage, " ".join(words.terms(text))))


def delete(db: sqlite3.Connection, module: int, passages: list[int]) -> None:
    """Removes passages from a module's index. `purge` must follow to erase their terms from disk."""
    db.execute(f"DELETE FROM keywords_{module:d} WHERE rowid {IN}", (many(passages),))


def move(db: sqlite3.Connection, source: int, target: int, passages: list[int]) -> None:
    """Moves passages from one module's index to another's, without stemming them again."""
    rows = f"SELECT rowid, terms FROM keywords_{source:d} WHERE rowid {IN}"
    db.execute(f"INSERT INTO keywords_{target:d} (rowid, terms) {rows}", (many(passages),))
    delete(db, source, passages)


def purge(db: sqlite3.Connection, module: int) -> None:
    """Erases the terms of deleted passages, which stay in the index until its segments are merged."""
    db.execute(f"INSERT INTO keywords_{module:d} (keywords_{module:d}) VALUES ('optimize')")


def _any_of(phrases: Iterable[str]) -> str:
    """Builds an FTS5 query that matches any of these phrases."""
    # Terms hold no quote marks, so in quotes they can never be read as operators.
    return "(" + " OR ".join(f'"{phrase}"' for phrase in phrases) + ")"


class Keywords:
    """Searches the keyword index, and says how common terms and phrases are."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._counts: dict[int, tuple[int, dict[str, int]]] = {}
        """For each module: a revision, and the number of passages with each phrase that was counted at it."""

    def _cached_counts(self, module: Module) -> dict[str, int]:
        revision, counts = self._counts.get(module.id, (-1, {}))
        if revision != module.revision or len(counts) > _MAX_CACHED_COUNTS:
            counts = {"": self._db.value("SELECT count(*) FROM passages WHERE module = ?", module.id)}
            self._counts[module.id] = module.revision, counts
        return counts

    def of(self, passages: Collection[Passage]) -> dict[int, frozenset[str]]:
        """Maps each passage to its terms. Reading them back is quicker than stemming the text again."""
        terms_by_id: dict[int, frozenset[str]] = {}
        for module in {passage.module_id for passage in passages}:
            sql = f"SELECT rowid, terms FROM keywords_{module:d} WHERE rowid {IN}"
            rows = self._db.rows(sql, many(passage.id for passage in passages if passage.module_id == module))
            terms_by_id |= {id: frozenset(terms.split()) for id, terms in rows}
        return terms_by_id

    def count(self, module: Module, phrase: str) -> int:
        """Counts the module's passages that have these terms in a row. The empty phrase counts all passages."""
        counts = self._cached_counts(module)
        if phrase not in counts:
            if " " in phrase:
                sql = f"SELECT count(*) FROM keywords_{module.id:d} WHERE terms MATCH ?"
                counts[phrase] = self._db.value(sql, _any_of([phrase]))
            else:
                sql = f"SELECT doc FROM vocabulary_{module.id:d} WHERE term = ?"
                counts[phrase] = self._db.value(sql, phrase) or 0
        return counts[phrase]

    def has(self, module: Module, phrase: str) -> bool:
        """Tells whether any passage of the module has these terms in a row."""
        return bool(
            self._db.value(f"SELECT 1 FROM keywords_{module.id:d} WHERE terms MATCH ? LIMIT 1", _any_of([phrase]))
        )

    def rarity(self, module: Module, phrase: str) -> float:
        """Scores how rare a phrase is in a module, from about 0 if every passage has it to 1 if at most one does."""
        total = self.count(module, "") + 1
        return math.log((total + 1) / max(1, self.count(module, phrase))) / math.log(total + 1)

    def search(self, view: View, module: Module, terms: Iterable[str], k: int, names: Sequence[str] = ()) -> list[int]:
        """Finds a module's `k` best passages by BM25. With `names`, each must have one of these phrases."""
        rarest = self._rarest_terms(module, terms, _MAX_POSTINGS_WITH_NAMES if names else _MAX_POSTINGS)
        if not rarest and not names:
            return []
        query = f"{_any_of(names)} AND {_any_of([*rarest, *names])}" if names else _any_of(rarest)
        # A folder or a frame may rule out any number of the best hits.
        candidates = _NO_LIMIT if view.is_narrowed or view.frame else _CANDIDATES_PER_HIT * k + _SPARE_CANDIDATES
        in_view, args = visible(view)
        table = f"keywords_{module.id:d}"
        # Of passages with the same text only the best is kept, so that copies cannot fill the list.
        return self._db.column(
            f"WITH hits AS MATERIALIZED (SELECT rowid AS id, rank FROM {table} WHERE terms MATCH ? "
            f"ORDER BY rank LIMIT ?) SELECT p.id, min(rank) AS best FROM hits CROSS JOIN passages p "
            f"ON p.id = hits.id WHERE {in_view} GROUP BY p.twin ORDER BY best, p.id LIMIT ?",
            *(query, candidates, *args, k),
        )

    def _rarest_terms(self, module: Module, terms: Iterable[str], max_postings: int) -> list[str]:
        """Picks terms that the module has, the rarest first, while their postings fit. The first always does."""
        counts = {term: self.count(module, term) for term in set(terms)}
        rarest_first = sorted((count, term) for term, count in counts.items() if count)
        kept: list[str] = []
        postings = 0
        for count, term in rarest_first[:_MAX_TERMS]:
            postings += count
            if kept and postings > max_postings:
                break
            kept.append(term)
        return kept
