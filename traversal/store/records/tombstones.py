"""Hashes of content that must not come back unnoticed: removed or moved files, forgotten text and dropped facts."""

import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from typing import Literal, NamedTuple

from traversal.store.database import Database

Reason = Literal["removed", "local-only", "foreign"]
"""The user removed it; or it has left a local-only module; or another module's folder inside an added one."""

_COLUMNS = "reason, path, document, file_hash, module, folder, shingles, whole, fingerprints"
_KEY = "(reason, path, document, file_hash) = (?, ?, ?, ?)"

OF_FORMAT_2 = "2:"
"""Opens the hash of a whole passage with its day and speaker, which is all that format 2 kept."""
ANY_MODULE = 0


@dataclass(frozen=True)
class Tombstone:
    """What is kept of a file, or of one record in it."""

    reason: Reason
    path: str
    document: str
    """Empty for a whole file."""
    file_hash: str
    """While the file at `path` has this hash, nothing has moved."""
    module: int
    folder: str
    """A folder to all of which the reason applies, if there is one."""
    shingles: int = 0
    """How many runs of three terms it had."""
    whole: int = 0
    """A hash of them all."""
    fingerprints: tuple[int, ...] = ()
    """Hashes of a few that no other document of its module had."""

    @property
    def key(self) -> tuple[str, str, str, str]:
        """What tells it from other tombstones."""
        return self.reason, self.path, self.document, self.file_hash


class StoredText(NamedTuple):
    """One passage of a file, whoever may see it."""

    document: str
    module: int
    body: str


class Tombstones:
    """The table of tombstones."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def standing(self) -> list[Tombstone]:
        """Those that the user has not lifted."""
        tombstones = []
        for *fields, fingerprints in self._db.rows(f"SELECT {_COLUMNS} FROM tombstones WHERE lifted = 0"):
            tombstones.append(replace(Tombstone(*fields), fingerprints=tuple(json.loads(fingerprints))))
        return tombstones

    def has(self, key: tuple[str, str, str, str]) -> bool:
        """Whether there is one with this key, lifted or not."""
        return bool(self._db.value(f"SELECT 1 FROM tombstones WHERE {_KEY}", *key))

    def is_lifted_at(self, path: str) -> bool:
        """Whether the user has said of the file at this path that it is not local-only."""
        sql = "SELECT 1 FROM tombstones WHERE reason = 'local-only' AND path = ? AND module = 0 AND lifted = 1"
        return bool(self._db.value(sql, path))

    def put(self, tombstone: Tombstone) -> None:
        """Stores one, in place of any with its key."""
        *fields, fingerprints = astuple(tombstone)
        with self._db.write() as db:
            self.delete(tombstone)
            db.insert(f"tombstones ({_COLUMNS})", [(*fields, json.dumps(fingerprints))])

    def lift(self, tombstone: Tombstone) -> None:
        """Lets its content in from now on. The row stays, so that it is not made again."""
        self._db.rows(f"UPDATE tombstones SET lifted = 1, whole = 0, fingerprints = '[]' WHERE {_KEY}", *tombstone.key)

    def delete(self, tombstone: Tombstone) -> None:
        """For content that turns out not to have left."""
        self._db.rows(f"DELETE FROM tombstones WHERE {_KEY}", *tombstone.key)

    def texts(self, file: int, document: str = "") -> list[StoredText]:
        """The passages of a file, or of one of its documents, from which a tombstone is made."""
        sql = "SELECT name, p.module, body FROM documents d JOIN passages p ON p.document = d.id WHERE file = ?"
        rows = self._db.rows(f"{sql} AND name = ?", file, document) if document else self._db.rows(sql, file)
        return [StoredText(*row) for row in rows]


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
