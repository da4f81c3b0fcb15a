"""What is kept apart from the graph: identity, and a small scratchpad. No upkeep and no model touches either."""

from traversal.errors import UsageError
from traversal.store.database import Database
from traversal.text import words

SCRATCHPAD_WORDS = 1000


class Layers:
    def __init__(self, database: Database) -> None:
        self._db = database

    def identity(self, owner: str) -> str:
        return self._db.value("SELECT text FROM layers WHERE owner = ? AND kind = 'identity'", owner) or ""

    def set_identity(self, owner: str, text: str) -> None:
        with self._db.write() as db:
            db.execute("DELETE FROM layers WHERE owner = ? AND kind = 'identity'", (owner,))
            db.execute("INSERT INTO layers (owner, kind, text) VALUES (?, 'identity', ?)", (owner, text))

    def notes(self, owner: str) -> list[tuple[int, bool, str]]:
        """Oldest first: the id, whether it records a failure, and the text."""
        sql = "SELECT id, kind = 'failure', text FROM layers WHERE owner = ? AND kind != 'identity' ORDER BY id"
        return [(id, bool(failed), text) for id, failed, text in self._db.rows(sql, owner)]

    def clear_notes(self, owner: str) -> None:
        self._db.rows("DELETE FROM layers WHERE owner = ? AND kind != 'identity'", owner)

    def note(self, owner: str, text: str, failed: bool) -> None:
        """The oldest notes make room. An agent that forgot a failure would repeat it, so those never do."""
        with self._db.write() as db:
            row = owner, "failure" if failed else "note", text
            db.execute("DELETE FROM layers WHERE (owner, kind, text) = (?, ?, ?)", row)
            db.execute("INSERT INTO layers (owner, kind, text) VALUES (?, ?, ?)", row)
            notes = self.notes(owner)
            over = sum(words.size(note) for *_, note in notes) - SCRATCHPAD_WORDS
            for id, is_failure, note in notes[:-1]:
                if over > 0 and not is_failure:
                    db.execute("DELETE FROM layers WHERE id = ?", (id,))
                    over -= words.size(note)
            if over > 0:
                raise UsageError(
                    f"The scratchpad holds {SCRATCHPAD_WORDS} words, and this note does not fit beside its records of "
                    "failure; shorten it, or clear the scratchpad."
                )
