"""Switches a store's embedder. New vectors wait in a table of their own, so an interruption loses nothing."""

import uuid
from collections.abc import Callable

from traversal.documents import searchable
from traversal.store.database import Database

Embed = Callable[[list[str], bool], list[bytes]]
"""Takes texts, and whether they are questions."""

_WAITING = (
    "SELECT p.id, title, heading, context, body FROM passages p JOIN documents d ON d.id = p.document "
    "WHERE p.id > (SELECT coalesce(max(passage), 0) FROM next_vectors) ORDER BY p.id LIMIT 128"
)


def reembed(database: Database, name: str, embed: Embed) -> int:
    """Returns the number of passages."""
    database.rows(
        "CREATE TABLE IF NOT EXISTS next_vectors (passage INTEGER PRIMARY KEY "
        "REFERENCES passages ON DELETE CASCADE, embedder TEXT NOT NULL, vector BLOB NOT NULL)"
    )
    database.rows("DELETE FROM next_vectors WHERE embedder != ?", name)
    while True:
        _catch_up(database, name, embed)
        derived = _derived(database, embed, asked=True) | _derived(database, embed, asked=False)
        with database.write() as db:
            # Another process may have added more meanwhile.
            if database.rows(_WAITING) or not derived.keys() >= set(database.column("SELECT id FROM derived")):
                continue
            count = db.execute("REPLACE INTO vectors SELECT passage, vector FROM next_vectors").rowcount
            db.execute("DROP TABLE next_vectors")
            db.executemany("UPDATE derived SET vector = ?2 WHERE id = ?1", derived.items())
            db.execute("UPDATE modules SET revision = revision + 1")
            database.set_meta("embedder", name)
            database.set_meta("epoch", uuid.uuid4().hex)
            return count


def _derived(database: Database, embed: Embed, asked: bool) -> dict[int, bytes]:
    texts = dict(database.rows("SELECT id, text FROM derived WHERE (kind IN ('answer', 'question')) = ?", asked))
    return dict(zip(texts, embed(list(texts.values()), asked), strict=True)) if texts else {}


def _catch_up(database: Database, name: str, embed: Embed) -> None:
    while rows := database.rows(_WAITING):
        vectors = embed([searchable(*row[1:]) for row in rows], False)
        with database.write() as db:
            db.executemany(
                "INSERT OR REPLACE INTO next_vectors SELECT id, ?, ? FROM passages WHERE id = ?",
                [(name, vector, row[0]) for row, vector in zip(rows, vectors, strict=True)],
            )
