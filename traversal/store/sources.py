"""Modules, the paths that were added to them, and what is known of each file."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock

from traversal.documents import Module
from traversal.errors import UsageError
from traversal.store import keywords
from traversal.store.database import IN, Database, many
from traversal.store.scope import under


@dataclass(frozen=True)
class Root:
    """A folder or file that the user added."""

    id: int
    module: int
    path: Path
    is_folder: bool
    device: str
    excludes: list[str]
    frame: str | None


@dataclass(frozen=True)
class File:
    id: int
    stamp: str
    """Size and times when it was read; empty when they cannot be trusted to show a change."""
    hash: str
    """Empty until the whole file is stored."""
    problems: list[tuple[int | None, str]]
    reader: str
    """The name of the application's own function that read it; empty for a built-in reader."""


class Sources:
    def __init__(self, database: Database) -> None:
        self._db = database
        self.scope: set[int] | None = None
        """With one, no other module or root exists for this store's user, bar the parts of these."""
        self.hides_local_only = False

    def modules(self) -> list[Module]:
        rows = self._db.rows("SELECT id, name, revision, local_only, version, parent FROM modules ORDER BY id")
        every = [Module(id, name, revision, bool(local), *rest) for id, name, revision, local, *rest in rows]
        if self.scope is None:
            return [module for module in every if not (module.local_only and self.hides_local_only)]
        opened = [module for module in every if module.id in self.scope]
        return [module for module in every if any(other.includes(module) for other in opened)]

    def all_roots(self) -> list[Root]:
        rows = self._db.rows("SELECT id, module, path, is_folder, device, excludes, frame FROM roots ORDER BY id")
        return [Root(r[0], r[1], Path(r[2]), bool(r[3]), r[4], json.loads(r[5]), r[6]) for r in rows]

    def roots(self) -> list[Root]:
        reachable = {module.id for module in self.modules()}
        return [root for root in self.all_roots() if root.module in reachable]

    def is_taken(self, name: str) -> bool:
        return bool(self._db.value("SELECT 1 FROM modules WHERE name = ?", name))

    def ensure_module(self, name: str) -> int:
        with self._db.write() as db:
            if self.scope is not None and name not in [module.name for module in self.modules()]:
                raise UsageError(f"This Memory was not opened on the module {name!r}; use one of its own.")
            if (id := self._db.value("SELECT id FROM modules WHERE name = ?", name)) is None:
                id = db.execute("INSERT INTO modules (name) VALUES (?)", (name,)).lastrowid
                keywords.create(db, int(id or 0))
            return int(id or 0)

    def ensure_part(self, module: Module, name: str) -> int:
        """A new part starts with the module's policy."""
        with self._db.write() as db:
            new = "INSERT OR IGNORE INTO modules (name, parent, local_only, policy) SELECT ?, ?, local_only, policy"
            for (id,) in db.execute(
                f"{new} FROM modules WHERE id = ? RETURNING id", (name, module.family, module.id)
            ).fetchall():
                keywords.create(db, id)
            if not (id := self._db.value("SELECT id FROM modules WHERE name = ? AND parent = ?", name, module.family)):
                raise UsageError(f"The name {name!r} is taken by another module; rename that first.")
            return int(id)

    def set_local_only(self, module: int, local_only: bool) -> None:
        self._db.rows("UPDATE modules SET local_only = ? WHERE ? IN (id, parent)", local_only, module)

    def put_root(self, module: int, path: Path, excludes: list[str]) -> Root:
        self._db.rows(
            "INSERT INTO roots (module, path, is_folder, device, excludes) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (path) DO UPDATE SET (is_folder, device, excludes) = (?3, ?4, ?5)",
            *(module, str(path), path.is_dir(), str(path.stat().st_dev), json.dumps(excludes)),
        )
        return next(root for root in self.roots() if root.path == path)

    def set_frame(self, root: Root, frame: str | None) -> None:
        """Its files are then read again, though nothing is embedded again."""
        with self._db.write() as db:
            if db.execute("UPDATE roots SET frame = ?1 WHERE id = ?2 AND frame IS NOT ?1", (frame, root.id)).rowcount:
                db.execute("UPDATE files SET stamp = '', hash = '' WHERE root = ?", (root.id,))

    def lock(self, root: Root) -> BaseFileLock:
        """Held while a root is synced, so that two processes never embed the same file."""
        name = hashlib.sha256(str(root.path).encode()).hexdigest()[:16]
        return FileLock(self._db.folder / "locks" / f"{name}.lock")

    def files(self, root: Root) -> dict[str, File]:
        rows = self._db.rows("SELECT path, id, stamp, hash, problems, reader FROM files WHERE root = ?", root.id)
        return {
            path: File(id, stamp, hash, [(line, cause) for line, cause in json.loads(problems)], reader)
            for path, id, stamp, hash, problems, reader in rows
        }

    def files_of(self, documents: list[int]) -> list[tuple[int, str, str, str, int]]:
        """For each document that has a file: its id, the path, stamp and hash, and the root."""
        return self._db.rows(
            "SELECT d.id, f.path, f.stamp, f.hash, f.root FROM documents d JOIN files f ON f.id = d.file "
            f"WHERE d.id {IN}",
            many(documents),
        )

    def hashes(self, file: int) -> dict[str, str]:
        return dict(self._db.rows("SELECT name, hash FROM documents WHERE file = ?", file))

    def documents(self, file: int) -> dict[str, int]:
        return dict(self._db.rows("SELECT name, id FROM documents WHERE file = ?", file))

    def removals(self, root: Root) -> set[tuple[str, str]]:
        """What the user removed though it is still on disk: a path, and a record's id or ''."""
        return set(self._db.rows("SELECT path, document FROM removals WHERE root = ?", root.id))

    def mark_removed(self, root: int, path: str, document: str = "") -> None:
        self._db.rows("INSERT OR IGNORE INTO removals VALUES (?, ?, ?)", root, path, document)

    def unmark_removed(self, root: Root, path: Path) -> None:
        inside, args = under("path", str(path))
        with self._db.write():
            self._db.rows(
                f"UPDATE files SET stamp = '', hash = '' WHERE root = ? AND {inside} "
                "AND path IN (SELECT path FROM removals)",
                *(root.id, *args),
            )
            self._db.rows(f"DELETE FROM removals WHERE root = ? AND {inside}", root.id, *args)

    def sizes(self, module: int) -> tuple[int, int]:
        """Documents and passages."""
        sql = "SELECT count(DISTINCT document), count(*) FROM passages WHERE module = ?"
        documents, passages = self._db.rows(sql, module)[0]
        return documents, passages
