"""An index of every passage's sentences and lines, by which a copy of local-only text is known.

It is kept only from the time that a store has a local-only module, and is brought up to date before each use.
"""

import hashlib
from collections.abc import Collection, Iterable

from traversal.store.database import IN, NO_LIMIT, Database, many
from traversal.text import pieces

_INDEXED_UP_TO = "sentences indexed"
_BATCH = 500
TEMPLATE_DOCUMENTS = 3
"""A sentence that more local-only documents than so many have is a part of a template, such as a signature."""
ALL_BUT = 0.9
"""A file is a copy if so much of it is local-only, however many documents have that."""


def sentence_hash(key: str) -> int:
    """The hash of a piece's key. It fits in a signed integer."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:7])


class Sentences:
    """Says which sentences are local-only."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def catch_up(self) -> None:
        """Indexes the passages that were added since the last time."""
        sql = f"SELECT id, text FROM passages WHERE id > ? ORDER BY id LIMIT {_BATCH}"
        while self._db.value("SELECT 1 FROM passages WHERE id > ? LIMIT 1", self._indexed_up_to()):
            with self._db.write() as db:
                rows = db.rows(sql, self._indexed_up_to())
                hashed = {(sentence_hash(piece.key), id) for id, text in rows for piece in pieces.pieces(text)}
                db.insert("sentences", sorted(hashed))
                if rows:
                    db.set_meta(_INDEXED_UP_TO, str(rows[-1][0]))

    def _indexed_up_to(self) -> int:
        return int(self._db.meta(_INDEXED_UP_TO) or 0)

    def known_among(self, hashes: Iterable[int]) -> set[int]:
        """Those that any stored passage has."""
        return set(self._db.column(f"SELECT hash FROM sentences WHERE hash {IN}", many(hashes)))

    def private_among(self, hashes: Iterable[int], modules: Iterable[int]) -> dict[int, int]:
        """Those that these local-only modules have, and no open one had first, each with how many documents have it."""
        first_private = (
            "SELECT hash, min(passage) AS first, count(DISTINCT document) AS holders "
            "FROM sentences s JOIN passages p ON p.id = s.passage "
            f"WHERE hash {IN} AND +p.module {IN} GROUP BY hash"
        )
        earlier_open = (
            "SELECT 1 FROM sentences s JOIN passages p ON p.id = s.passage JOIN modules m ON m.id = p.module "
            "WHERE s.hash = private.hash AND s.passage < private.first AND local_only = 0"
        )
        sql = f"SELECT hash, holders FROM ({first_private}) AS private WHERE NOT EXISTS ({earlier_open})"
        return dict(self._db.rows(sql, many(hashes), many(modules)))

    def copies_of(self, private: Collection[int], others: Iterable[int]) -> list[int]:
        """The files of the other modules that are mostly text of the private ones."""
        of_private = (
            "SELECT hash FROM sentences s JOIN passages p ON p.id = s.passage "
            f"WHERE p.module {IN} GROUP BY hash HAVING count(DISTINCT document) <= ?"
        )
        share = f"avg(CASE WHEN s.hash IN ({of_private}) THEN 1.0 ELSE 0 END)"
        return self._db.column(
            "SELECT file FROM documents d JOIN passages p ON p.document = d.id JOIN sentences s ON s.passage = p.id "
            f"WHERE d.module {IN} AND file IS NOT NULL GROUP BY file "
            f"HAVING {share} > 0.5 OR {share} >= {ALL_BUT}",
            *(many(others), many(private), TEMPLATE_DOCUMENTS, many(private), NO_LIMIT),
        )
