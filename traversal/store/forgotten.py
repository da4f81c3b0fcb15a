"""Keeps hashes of forgotten text that may still be in a file, and the keys of dropped facts, so that none returns."""

from collections.abc import Iterable

from traversal.store.database import Database

OF_FORMAT_2 = "2:"
"""Opens the hash of a whole passage with its day and speaker, which is all that format 2 kept."""
ANY_MODULE = 0


class Forgotten:
    """The two tables of them. In both, `module` is the family."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, family: int, key: str) -> None:
        """Records the key of a dropped fact."""
        self._db.rows("INSERT INTO forgotten VALUES (?, ?) ON CONFLICT DO NOTHING", family, key)

    def has(self, family: int, key: str) -> bool:
        """Whether `add` has recorded this."""
        return bool(self._db.value("SELECT 1 FROM forgotten WHERE module = ? AND hash = ?", family, key))

    def add_text(self, family: int, hashes: Iterable[str]) -> None:
        """Records the hashes of text that was forgotten in a module, or in `ANY_MODULE`."""
        for hash in hashes:
            self._db.rows("INSERT INTO forgotten_text VALUES (?, ?) ON CONFLICT DO NOTHING", family, hash)

    def text_of(self, family: int) -> set[str]:
        """The hashes that hold in a module.

        Unless it is a tenant's, so do those of modules that are gone, since their files may come back in this one.
        """
        is_shared = "module NOT IN (SELECT id FROM modules) AND (SELECT tenant FROM modules WHERE id = ?1) = 0"
        return set(self._db.column(f"SELECT hash FROM forgotten_text WHERE module = ?1 OR {is_shared}", family))

    def speakers_in(self, path: str) -> list[str]:
        """The speakers of a file as it is stored, whose names may be in hashes of format 2."""
        passages = "passages p JOIN documents d ON d.id = p.document JOIN files f ON f.id = d.file"
        return self._db.column(f"SELECT DISTINCT speaker FROM {passages} WHERE f.path = ?", path)
