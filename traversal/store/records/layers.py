"""What is kept apart from the graph: identity, and a small scratchpad. No upkeep and no model touches either."""

from typing import NamedTuple

from traversal.errors import UsageError
from traversal.store.database import Database
from traversal.text import words

SCRATCHPAD_WORDS = 1000


class ScratchEntry(NamedTuple):
    """Holds one entry of the scratchpad."""

    id: int
    failed: bool
    """Whether it records a failure."""
    text: str


class Layers:
    """Keeps each owner's identity and scratchpad."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def owners(self) -> list[str]:
        """Lists everyone who has an identity or a scratchpad."""
        return self._db.column("SELECT DISTINCT owner FROM layers ORDER BY owner")

    def identity(self, owner: str) -> str:
        """Returns an owner's identity text, which is empty if none was set."""
        return self._db.value("SELECT text FROM layers WHERE owner = ? AND kind = 'identity'", owner) or ""

    def set_identity(self, owner: str, text: str) -> None:
        """Replaces an owner's identity text."""
        with self._db.write() as db:
            db.execute("DELETE FROM layers WHERE owner = ? AND kind = 'identity'", (owner,))
            db.execute("INSERT INTO layers (owner, kind, text) VALUES (?, 'identity', ?)", (owner, text))

    def notes(self, owner: str) -> list[ScratchEntry]:
        """Lists the notes on an owner's scratchpad, the oldest first."""
        sql = "SELECT id, kind = 'failure', text FROM layers WHERE owner = ? AND kind != 'identity' ORDER BY id"
        return [ScratchEntry(id, bool(failed), text) for id, failed, text in self._db.rows(sql, owner)]

    def clear_notes(self, owner: str) -> None:
        """Empties an owner's scratchpad, records of failure included."""
        with self._db.write() as db:
            db.execute("DELETE FROM layers WHERE owner = ? AND kind != 'identity'", (owner,))

    def shorten_note(self, id: int, text: str) -> None:
        """Gives a note a shorter text. With none, it is deleted."""
        with self._db.write() as db:
            db.execute("UPDATE layers SET text = ? WHERE id = ?", (text, id))
            db.execute("DELETE FROM layers WHERE id = ? AND text = ''", (id,))

    def note(self, owner: str, text: str, failed: bool) -> None:
        """Adds a note to an owner's scratchpad, and deletes the oldest notes if it needs their room.

        Records of failure never make room, because an agent that forgot a failure would repeat it.
        """
        with self._db.write() as db:
            row = owner, "failure" if failed else "note", text
            db.execute("DELETE FROM layers WHERE (owner, kind, text) = (?, ?, ?)", row)
            db.execute("INSERT INTO layers (owner, kind, text) VALUES (?, ?, ?)", row)
            notes = self.notes(owner)
            excess_words = sum(words.size(note.text) for note in notes) - SCRATCHPAD_WORDS
            for older in notes[:-1]:
                if excess_words > 0 and not older.failed:
                    db.execute("DELETE FROM layers WHERE id = ?", (older.id,))
                    excess_words -= words.size(older.text)
            if excess_words > 0:
                raise UsageError(
                    f"The scratchpad holds {SCRATCHPAD_WORDS} words, and this note does not fit beside its records of "
                    "failure; shorten it, or clear the scratchpad."
                )
