"""Modules, the paths that were added to them, and what is known of each file."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from filelock import BaseFileLock, FileLock

from traversal.documents import Module
from traversal.errors import UsageError
from traversal.store import keywords
from traversal.store.database import IN, Database, many
from traversal.store.scope import under


@dataclass(frozen=True)
class Root:
    """Describes a folder or file that the user added to a module."""

    id: int
    module: int
    path: Path
    is_folder: bool
    device: str
    """The file system that it was on, by which an unmounted drive is told from an emptied folder."""
    excludes: list[str]
    """Patterns for the paths under it that are not read."""
    frame: str | None
    """The default frame of its passages."""


@dataclass(frozen=True)
class File:
    """Records the state in which a file was last read, so that a sync can tell whether it has changed."""

    id: int
    stamp: str
    """Size and times when it was read; empty when they cannot be trusted to show a change."""
    hash: str
    """Empty until the whole file is stored."""
    problems: list[tuple[int | None, str]]
    """What could not be read: the line, if it is known, and the cause."""
    reader: str
    """The name of the application's own function that read it; empty for a built-in reader."""


class DocumentFile(NamedTuple):
    """Says which file a document came from, with the `stamp` and `hash` of its `File`."""

    document: int
    path: str
    stamp: str
    hash: str
    root: int


class Sources:
    """Keeps track of where documents come from: modules, their roots, and the files under those."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self.scope: set[int] | None = None
        """If set, `modules` and `roots` show only these modules and their parts."""
        self.hides_local_only = False
        """Whether they leave out local-only modules when there is no scope."""

    def modules(self) -> list[Module]:
        """Lists the modules that this store's user may see, the oldest first."""
        rows = self._db.rows("SELECT id, name, revision, local_only, version, parent FROM modules ORDER BY id")
        modules = [
            Module(id, name, revision, bool(local_only), version, parent)
            for id, name, revision, local_only, version, parent in rows
        ]
        if self.scope is None:
            return [module for module in modules if not (module.local_only and self.hides_local_only)]
        opened = [module for module in modules if module.id in self.scope]

        def is_in_scope(module: Module) -> bool:
            return any(whole.includes(module) for whole in opened)

        return [module for module in modules if is_in_scope(module)]

    def all_roots(self) -> list[Root]:
        """Lists every root, including those of modules that this store's user may not see."""
        rows = self._db.rows("SELECT id, module, path, is_folder, device, excludes, frame FROM roots ORDER BY id")
        return [
            Root(id, module, Path(path), bool(is_folder), device, json.loads(excludes), frame)
            for id, module, path, is_folder, device, excludes, frame in rows
        ]

    def roots(self) -> list[Root]:
        """Lists the roots of the modules that this store's user may see."""
        reachable = {module.id for module in self.modules()}
        return [root for root in self.all_roots() if root.module in reachable]

    def is_taken(self, name: str) -> bool:
        """Tells whether any module has this name, even one that is out of scope."""
        return bool(self._db.value("SELECT 1 FROM modules WHERE name = ?", name))

    def ensure_module(self, name: str) -> int:
        """Returns the id of the module with this name, creating it if it is new. Refuses one that is out of scope."""
        with self._db.write() as db:
            if self.scope is not None and name not in [module.name for module in self.modules()]:
                raise UsageError(f"This Memory was not opened on the module {name!r}; use one of its own.")
            id = self._db.value("SELECT id FROM modules WHERE name = ?", name)
            if id is None:
                id = db.execute("INSERT INTO modules (name) VALUES (?)", (name,)).lastrowid or 0
                keywords.create(db, id)
            return int(id)

    def ensure_part(self, module: Module, name: str) -> int:
        """Returns the id of a named part of a module, creating it with the module's policy if it is new."""
        with self._db.write() as db:
            created = self._db.value(
                "INSERT OR IGNORE INTO modules (name, parent, local_only, policy) SELECT ?, ?, local_only, policy "
                "FROM modules WHERE id = ? RETURNING id",
                *(name, module.family, module.id),
            )
            if created:
                keywords.create(db, created)
            id = self._db.value("SELECT id FROM modules WHERE name = ? AND parent = ?", name, module.family)
            if not id:
                raise UsageError(f"The name {name!r} is taken by another module; rename that first.")
            return int(id)

    def set_local_only(self, module: int, local_only: bool) -> None:
        """Sets whether the text of a module and its parts must stay on this machine."""
        self._db.rows("UPDATE modules SET local_only = ? WHERE ? IN (id, parent)", local_only, module)

    def put_root(self, module: int, path: Path, excludes: list[str]) -> Root:
        """Registers a folder or file as a root of a module. One that is already a root stays in its own module."""
        self._db.rows(
            "INSERT INTO roots (module, path, is_folder, device, excludes) VALUES (?, ?, ?, ?, ?) "
            "ON CONFLICT (path) DO UPDATE SET (is_folder, device, excludes) = (?3, ?4, ?5)",
            *(module, str(path), path.is_dir(), str(path.stat().st_dev), json.dumps(excludes)),
        )
        return next(root for root in self.roots() if root.path == path)

    def set_frame(self, root: Root, frame: str | None) -> None:
        """Sets a root's default frame. After a change its files are read again, though not embedded again."""
        with self._db.write() as db:
            update = db.execute("UPDATE roots SET frame = ?1 WHERE id = ?2 AND frame IS NOT ?1", (frame, root.id))
            if update.rowcount:
                db.execute("UPDATE files SET stamp = '', hash = '' WHERE root = ?", (root.id,))

    def lock(self, root: Root) -> BaseFileLock:
        """Returns the lock to hold while a root is synced, so that two processes never embed the same file."""
        name = hashlib.sha256(str(root.path).encode()).hexdigest()[:16]
        return FileLock(self._db.folder / "locks" / f"{name}.lock")

    def files(self, root: Root) -> dict[str, File]:
        """Returns what is known of each file under a root, by path."""
        rows = self._db.rows("SELECT path, id, stamp, hash, problems, reader FROM files WHERE root = ?", root.id)
        files = {}
        for path, id, stamp, hash, problems_json, reader in rows:
            problems = [(line, cause) for line, cause in json.loads(problems_json)]
            files[path] = File(id, stamp, hash, problems, reader)
        return files

    def files_of(self, documents: list[int]) -> list[DocumentFile]:
        """Lists the file of each of these documents that has one."""
        rows = self._db.rows(
            "SELECT d.id, f.path, f.stamp, f.hash, f.root FROM documents d JOIN files f ON f.id = d.file "
            f"WHERE d.id {IN}",
            many(documents),
        )
        return [DocumentFile(*row) for row in rows]

    def hashes(self, file: int) -> dict[str, str]:
        """Maps the name of each document in a file to the hash with which it was stored."""
        return dict(self._db.rows("SELECT name, hash FROM documents WHERE file = ?", file))

    def documents(self, file: int) -> dict[str, int]:
        """Maps the name of each document in a file to its id."""
        return dict(self._db.rows("SELECT name, id FROM documents WHERE file = ?", file))

    def removals(self, root: Root) -> set[tuple[str, str]]:
        """Returns what the user removed from a root though it is still on disk.

        Each is a path, with a document's name if only that was removed, and otherwise with ''.
        """
        return set(self._db.rows("SELECT path, document FROM removals WHERE root = ?", root.id))

    def mark_removed(self, root: int, path: str, document: str = "") -> None:
        """Records that the user removed a path, or one document in it, so that a sync does not add it again."""
        self._db.rows("INSERT OR IGNORE INTO removals VALUES (?, ?, ?)", root, path, document)

    def unmark_removed(self, root: Root, path: Path) -> None:
        """Forgets the removals at or under a path, so that the next sync reads those files again."""
        inside, args = under("path", str(path))
        with self._db.write():
            self._db.rows(
                f"UPDATE files SET stamp = '', hash = '' WHERE root = ? AND {inside} "
                "AND path IN (SELECT path FROM removals)",
                *(root.id, *args),
            )
            self._db.rows(f"DELETE FROM removals WHERE root = ? AND {inside}", root.id, *args)

    def sizes(self, module: int) -> tuple[int, int]:
        """Counts a module's documents and its passages."""
        sql = "SELECT count(DISTINCT document), count(*) FROM passages WHERE module = ?"
        documents, passages = self._db.rows(sql, module)[0]
        return documents, passages
