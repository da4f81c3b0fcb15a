"""Switches a store's embedder. New vectors wait in a table of their own, so an interruption loses nothing."""

import uuid
from collections.abc import Callable

from traversal.documents import searchable
from traversal.store.database import Database
from traversal.store.records import facts
from traversal.store.schema import PLAIN_VECTORS

EmbedTexts = Callable[[list[str], bool], list[bytes]]
"""Takes texts, and whether they are questions."""

_NEXT_BATCH = (
    "SELECT p.id, title, heading, context, body FROM passages p JOIN documents d ON d.id = p.document "
    "WHERE p.id > (SELECT coalesce(max(passage), 0) FROM pending_vectors) ORDER BY p.id LIMIT 128"
)
"""Selects the first passages that have no new vector yet."""


def reembed(database: Database, name: str, embed: EmbedTexts) -> int:
    """Embeds the whole store with the embedder called `name`, and returns the number of passages.

    The old vectors serve until one transaction swaps them all for the new ones.
    """
    with database.write() as db:
        db.execute("DELETE FROM pending_vectors WHERE embedder != ?", (name,))
    while True:
        _embed_passages(database, name, embed)
        derived = _embed_derived(database, embed, questions=True) | _embed_derived(database, embed, questions=False)
        with database.write() as db:
            # Another process may have added more meanwhile.
            if database.rows(_NEXT_BATCH) or set(database.column("SELECT id FROM derived")).difference(derived):
                continue
            db.execute("DELETE FROM vectors")
            count = db.execute("INSERT INTO vectors SELECT passage, vector FROM pending_vectors")
            db.execute("DELETE FROM pending_vectors")
            for id, vector in derived.items():
                db.execute("UPDATE derived SET vector = ? WHERE id = ?", (vector, id))
            db.execute("UPDATE modules SET revision = revision + 1")
            database.set_meta("embedder", name)
            database.delete_meta(PLAIN_VECTORS)
            database.delete_meta(facts.CLASSIFIER)
            database.set_meta("epoch", uuid.uuid4().hex)
            return count


def _embed_derived(database: Database, embed: EmbedTexts, questions: bool) -> dict[int, bytes]:
    """Returns new vectors, by id, for the derived memories whose text is a question, or for all the others."""
    among = "IN" if questions else "NOT IN"
    texts = dict(database.rows(f"SELECT id, text FROM derived WHERE kind {among} ('answer', 'question')"))
    if not texts:
        return {}
    vectors = embed(list(texts.values()), questions)
    return dict(zip(texts, vectors, strict=True))


def _embed_passages(database: Database, name: str, embed: EmbedTexts) -> None:
    """Fills `pending_vectors` for the passages that it lacks, and commits each batch."""
    while rows := database.rows(_NEXT_BATCH):
        texts = {id: searchable(title, heading, context, body) for id, title, heading, context, body in rows}
        vectors = embed(list(texts.values()), False)
        with database.write() as db:
            for id, vector in zip(texts, vectors, strict=True):
                sql = "INSERT INTO pending_vectors SELECT id, ?, ? FROM passages WHERE id = ? ON CONFLICT DO NOTHING"
                db.execute(sql, (name, vector, id))
