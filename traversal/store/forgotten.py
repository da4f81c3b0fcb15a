"""Keeps a hash of each forgotten message that is still in a file, and of each dropped fact, so that none returns."""

import hashlib
from collections.abc import Iterable

from traversal.documents import Chunk, Passage
from traversal.store.database import Database
from traversal.store.sql import IN, many


def _hash(said: Chunk | Passage) -> str:
    return hashlib.sha256(f"{said.written} {said.speaker} {said.text}".encode()).hexdigest()[:32]


class Forgotten:
    """The table of those hashes. Its `module` is the family."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def note(self, passages: Iterable[Passage]) -> None:
        """Records those of these passages that are from a file."""
        for row in {(passage.family, _hash(passage)) for passage in passages if passage.path}:
            self.add(*row)

    def add(self, family: int, hash: str) -> None:
        """Records the hash of a message, or the key of a fact."""
        self._db.rows("INSERT INTO forgotten VALUES (?, ?) ON CONFLICT DO NOTHING", family, hash)

    def has(self, family: int, hash: str) -> bool:
        """Whether `add` has recorded this."""
        return bool(self._db.value("SELECT 1 FROM forgotten WHERE module = ? AND hash = ?", family, hash))

    def without(self, family: int, chunks: list[Chunk]) -> list[Chunk]:
        """The chunks of a document that have not been forgotten."""
        hashes = {at: _hash(chunk) for at, chunk in enumerate(chunks) if chunk.moment is not None}
        if not hashes:
            return chunks
        sql = f"SELECT hash FROM forgotten WHERE module = ? AND hash {IN}"
        gone = set(self._db.column(sql, family, many(hashes.values())))
        return [chunk for at, chunk in enumerate(chunks) if hashes.get(at) not in gone]
