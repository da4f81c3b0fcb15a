"""Modules, the paths that were added to them, and what is known of each file."""

import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from traversal.documents import Module
from traversal.errors import UsageError
from traversal.store.database import IN, Database, Lock, many
from traversal.store.scope import under

_READ_AGAIN = "UPDATE files SET stamp = '', hash = ''"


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
    encodings: dict[str, str]
    """By the path of a folder or file, what the user says that its text is in, where that is not Unicode."""
    is_elsewhere: bool = False
    """Another machine added it. Its files are not this one's to read, check or drop."""

    def encoding_of(self, file: Path) -> str | None:
        """The encoding that was given for a file, or for the nearest folder above it."""
        return next((self.encodings[str(path)] for path in (file, *file.parents) if str(path) in self.encodings), None)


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
    withheld: str = ""
    """Why it, or a record of it, is left out."""
    omissions: Sequence[str] = ()
    """The kinds of its content that are not read on purpose."""
    edition: int = 0
    """That of the built-in readers when it was read."""


class Removal(NamedTuple):
    """A path that a root must not read, or one document in it."""

    path: str
    document: str = ""
    kind: Literal["own", "foreign", "untraced"] = "own"
    """`foreign` if another module had the path; `untraced` if it is from format 1, and has no tombstone yet."""


class DocumentFile(NamedTuple):
    """Says which file a document came from, with the `stamp` and `hash` of its `File`."""

    document: int
    path: str
    stamp: str
    hash: str
    root: int


class Machine(NamedTuple):
    """One of the machines that share a database. Either field tells it, so that it is known when the other changes."""

    name: str = ""
    """Its host name, or what the user calls it. It is empty for a store that only one machine can reach."""
    token: str = ""
    """A random one that its user's home folder keeps. It is empty if the user has named the machine."""

    def is_same(self, other: "Machine") -> bool:
        """Whether this is the machine that was recorded as the other."""
        return self.name in ("", other.name) or (bool(self.token) and self.token == other.token)


class Sources:
    """Keeps track of where documents come from: modules, their roots, and the files under those."""

    def __init__(self, database: Database, machine: Machine) -> None:
        self._db, self.machine = database, machine
        self.scope: set[int] | None = None
        """If set, `modules` and `roots` show only these modules and their parts."""
        self.read_only: set[int] = set()
        """Those of them that may not be changed."""
        self.hides_local_only = False
        """Whether they leave out local-only modules when there is no scope."""

    def all_modules(self) -> list[Module]:
        """Lists every module, the oldest first, including those that this store's user may not see."""
        return self._modules("1 = 1")

    def _modules(self, condition: str, *args: object) -> list[Module]:
        select = "SELECT id, name, revision, local_only, version, parent FROM modules"
        rows = self._db.rows(f"{select} WHERE {condition} ORDER BY id", *args)
        return [
            Module(id, name, revision, bool(local_only), version, parent)
            for id, name, revision, local_only, version, parent in rows
        ]

    def _with_parts(self, ids: Collection[int]) -> list[Module]:
        """Some modules and their parts, without reading any other's row."""
        families = f"SELECT coalesce(parent, id) FROM modules WHERE id {IN}"
        related = f"SELECT id FROM modules WHERE parent IN ({families}) UNION SELECT id FROM modules WHERE id {IN}"
        modules = self._modules(f"id IN ({related})", many(ids), many(ids))
        wholes = [module for module in modules if module.id in ids]
        return [module for module in modules if any(whole.includes(module) for whole in wholes)]

    def named(self, name: str) -> Module | None:
        """The module of this name, even one that this store's user may not see."""
        return next(iter(self._modules("name = ?", name)), None)

    def local_only_among(self, modules: Iterable[int]) -> list[str]:
        """Names those of these modules that are local-only."""
        return self._db.column(f"SELECT name FROM modules WHERE local_only = 1 AND id {IN} ORDER BY id", many(modules))

    def tenants(self) -> set[int]:
        """The modules that some `Memory` has been opened on as its own."""
        return set(self._db.column("SELECT id FROM modules WHERE tenant = 1"))

    def keep_for_tenant(self, own: Sequence[int], shared: Collection[int]) -> None:
        """Records that the first of a tenant's modules is its own. All get a policy, so that they stay while empty."""
        unmarked = f"id {IN} AND policy IS NULL OR id = ? AND tenant = 0"
        args = many([*own, *shared]), own[0] if own else 0
        if not self._db.dialect.is_read_only and self._db.value(f"SELECT 1 FROM modules WHERE {unmarked}", *args):
            with self._db.write() as db:
                db.execute(f"UPDATE modules SET policy = coalesce(policy, '{{}}') WHERE id {IN}", args[:1])
                db.execute("UPDATE modules SET tenant = 1 WHERE id = ?", args[1:])

    def is_writable(self, module: int) -> bool:
        """Tells whether this store's user may change a module that they can see."""
        return module not in self._read_only_modules()

    def _read_only_modules(self) -> dict[int, str]:
        return {module.id: module.name for module in self._with_parts(self.read_only)} if self.read_only else {}

    def require_writable(self, module: int) -> None:
        """Refuses a change to a module that was opened read-only."""
        if name := self._read_only_modules().get(module):
            raise UsageError(f"This Memory has the module {name!r} read-only; change it from one that does not.")

    def modules(self) -> list[Module]:
        """Lists the modules that this store's user may see, the oldest first."""
        if self.scope is None:
            return self._modules("local_only = 0" if self.hides_local_only else "1 = 1")
        return self._with_parts(self.scope)

    def _roots(self, condition: str, *args: object) -> list[Root]:
        select = "SELECT id, module, path, is_folder, device, excludes, frame, encodings, machine, machine_token"
        rows = self._db.rows(f"{select} FROM roots WHERE {condition} ORDER BY id", *args)
        roots = []
        for id, module, path, is_folder, device, excludes, frame, encodings, *machine in rows:
            options = json.loads(excludes), frame, json.loads(encodings)
            is_elsewhere = not self.machine.is_same(Machine(*machine))
            roots.append(Root(id, module, Path(path), bool(is_folder), device, *options, is_elsewhere))
        return roots

    def renew_machine(self) -> None:
        """Records this machine's present name and token with the roots that know it by only one of them."""
        half_known = "(machine = ?1) != (machine_token = ?2)"
        if self.machine.token and self._db.value(f"SELECT 1 FROM roots WHERE {half_known}", *self.machine):
            self._db.rows(f"UPDATE roots SET (machine, machine_token) = (?1, ?2) WHERE {half_known}", *self.machine)

    def all_roots(self) -> list[Root]:
        """Lists every root, including those of modules that this store's user may not see."""
        return self._roots("1 = 1")

    def roots_under(self, path: Path) -> list[Root]:
        """Lists the roots at or under a path, whoever's they are."""
        inside, args = under("path", str(path))
        return self._roots(inside, *args)

    def roots(self) -> list[Root]:
        """Lists the roots of the modules that this store's user may see."""
        if self.scope is None and not self.hides_local_only:
            return self.all_roots()
        return self._roots(f"module {IN}", many(module.id for module in self.modules()))

    def is_taken(self, name: str) -> bool:
        """Tells whether any module has this name, even one that is out of scope."""
        return self.named(name) is not None

    def ensure_module(self, name: str) -> int:
        """Returns the id of the module with this name, creating it if it is new. It must be one that may be changed."""
        if self.scope is not None and name not in [module.name for module in self.modules()]:
            raise UsageError(f"This Memory was not opened on the module {name!r}; use one of its own.")
        if not (module := self.named(name)):
            with self._db.write() as db:
                db.execute("INSERT INTO modules (name) VALUES (?) ON CONFLICT DO NOTHING", (name,))
                [module] = self._modules("name = ?", name)
        self.require_writable(module.id)
        return module.id

    def ensure_part(self, module: Module, name: str) -> int:
        """Returns the id of a named part of a module, creating it with the module's policy if it is new."""
        with self._db.write() as db:
            db.execute(
                "INSERT INTO modules (name, parent, local_only, policy) SELECT ?, ?, local_only, policy "
                "FROM modules WHERE id = ? ON CONFLICT DO NOTHING",
                (name, module.family, module.id),
            )
            id = self._db.value("SELECT id FROM modules WHERE name = ? AND parent = ?", name, module.family)
            if not id:
                raise UsageError(f"The name {name!r} is taken by another module; rename that first.")
            return int(id)

    def set_local_only(self, module: int, local_only: bool) -> None:
        """Sets whether the text of a module and its parts must stay on this machine. One that keeps secrets must."""
        family = self._db.value("SELECT coalesce(parent, id) FROM modules WHERE id = ?", module)
        local_only = local_only or self.keeps_secrets(family)
        sql = "UPDATE modules SET local_only = ?1 WHERE ?2 IN (id, parent) AND local_only != ?1"
        has_changed = self._db.execute(sql, (local_only, module))
        if local_only:
            # What was withheld for having come from a local-only module can now be read.
            own = "withheld IN ('local-only', 'excerpt') AND root IN (SELECT id FROM roots WHERE module = ?)"
            self._db.rows(f"{_READ_AGAIN} WHERE {own}", module)
        elif has_changed:
            self._db.rows(f"{_READ_AGAIN} WHERE withheld = 'excerpt'")

    def withhold_as_local_only(self, files: Iterable[int]) -> None:
        """Has the next sync withhold these files. Until then, nothing of them is shown."""
        self._db.rows(f"{_READ_AGAIN}, withheld = 'local-only' WHERE id {IN}", many(files))

    def keeps_secrets(self, family: int) -> bool:
        """Whether the passwords and keys in a module, and in its parts, are left unmasked."""
        return bool(self._db.value("SELECT keeps_secrets FROM modules WHERE id = ?", family))

    def set_keeps_secrets(self, family: int, keeps: bool) -> None:
        """Sets what `keeps_secrets` says. After a change the module's files are read again."""
        with self._db.write() as db:
            if db.execute(
                "UPDATE modules SET keeps_secrets = ?1 WHERE id = ?2 AND keeps_secrets != ?1", (keeps, family)
            ):
                db.execute(f"{_READ_AGAIN} WHERE root IN (SELECT id FROM roots WHERE module = ?)", (family,))

    def put_root(self, module: int, path: Path, excludes: list[str]) -> Root:
        """Registers a folder or file as a root of a module. One that is already a root stays in its own module."""
        self._db.rows(
            "INSERT INTO roots (module, path, is_folder, device, excludes, machine, machine_token) "
            "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) "
            "ON CONFLICT (path) DO UPDATE SET (is_folder, device, excludes) = (?3, ?4, ?5)",
            *(module, str(path), path.is_dir(), str(path.stat().st_dev), json.dumps(excludes), *self.machine),
        )
        return next(root for root in self.roots() if root.path == path)

    def set_frame(self, root: Root, frame: str | None) -> None:
        """Sets a root's default frame. After a change its files are read again, though not embedded again."""
        with self._db.write() as db:
            sql = "UPDATE roots SET frame = ?1 WHERE id = ?2 AND coalesce(frame, '') != coalesce(?1, '')"
            if db.execute(sql, (frame, root.id)):
                db.execute(f"{_READ_AGAIN} WHERE root = ?", (root.id,))

    def set_encoding(self, root: Root, path: Path, encoding: str) -> None:
        """Sets the encoding at and under a path, or clears it with "". A change has those files read again."""
        with self._db.write() as db:
            before = json.loads(self._db.value("SELECT encodings FROM roots WHERE id = ?", root.id))
            after = {other: name for other, name in before.items() if other != str(path)}
            after |= {str(path): encoding} if encoding else {}
            if after != before:
                db.execute("UPDATE roots SET encodings = ? WHERE id = ?", (json.dumps(after), root.id))
                files = [file.id for file in self.files(root, path).values()]
                db.execute(f"{_READ_AGAIN} WHERE id {IN}", (many(files),))

    def lock(self, root: Root) -> Lock:
        """Returns the lock to hold while a root is synced, so that two processes never embed the same file."""
        name = hashlib.sha256(str(root.path).encode()).hexdigest()[:16]
        return self._db.lock(f"locks/{name}")

    def files(self, root: Root, within: Path | None = None) -> dict[str, File]:
        """Returns what is known of each file of a root, or of those at or under a path, by path."""
        inside, args = under("path", str(within)) if within else ("1 = 1", [])
        select = "SELECT path, id, stamp, hash, problems, reader, withheld, omissions, edition FROM files"
        rows = self._db.rows(f"{select} f WHERE {'+' if within else ''}f.root = ? AND {inside}", root.id, *args)
        files = {}
        for path, id, stamp, hash, problems_json, reader, withheld, omissions, edition in rows:
            problems = [(line, cause) for line, cause in json.loads(problems_json)]
            files[path] = File(id, stamp, hash, problems, reader, withheld, json.loads(omissions), edition)
        return files

    def state(self, root: Root) -> object:
        """What changes with anything but the disk that could make a sync of a root do or report something."""
        revisions = "SELECT sum(revision), sum(local_only) FROM modules WHERE id = ? OR parent = ?"
        unread = "SELECT count(*), 0 FROM files WHERE root = ? AND stamp = ''"
        removals = "SELECT count(*), 0 FROM removals WHERE root = ?"
        rows = self._db.rows(f"{revisions} UNION ALL {unread} UNION ALL {removals}", *[root.module] * 2, *[root.id] * 2)
        return rows, self.roots_under(root.path)

    def problems(self, roots: Iterable[Root]) -> list[tuple[int, set[str]]]:
        """The root of each file that had problems, and their causes."""
        sql = f"SELECT root, problems FROM files WHERE root {IN} AND problems != '[]'"
        rows = self._db.rows(sql, many(root.id for root in roots))
        return [(root, {cause for _, cause in json.loads(problems)}) for root, problems in rows]

    def problems_of(self, documents: list[int]) -> dict[int, list[str]]:
        """The causes of the problems in the file of each of these documents that has one."""
        sql = f"SELECT d.id, problems FROM documents d JOIN files f ON f.id = d.file WHERE d.id {IN}"
        return {
            id: [cause for _, cause in json.loads(problems)] for id, problems in self._db.rows(sql, many(documents))
        }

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

    def removals(self, root: Root) -> list[Removal]:
        """Lists what was removed from a root though it may still be on disk."""
        rows = self._db.rows("SELECT path, document, kind FROM removals WHERE root = ?", root.id)
        return [Removal(*row) for row in rows]

    def mark_removed(self, root: int, removal: Removal) -> None:
        """Records a removal, so that a sync does not add that path or document again."""
        insert = "INSERT INTO removals (root, path, document, kind) VALUES (?1, ?2, ?3, ?4)"
        self._db.rows(f"{insert} ON CONFLICT (root, path, document) DO UPDATE SET kind = ?4", root, *removal)

    def forget_removal(self, root: Root, removal: Removal) -> None:
        """Deletes the record of one removal."""
        self._db.rows("DELETE FROM removals WHERE (root, path, document) = (?, ?, ?)", root.id, *removal[:2])

    def unmark_removed(self, root: Root, path: Path) -> None:
        """Forgets the user's removals at or under a path, and has the next sync judge its withheld files again.

        What another module had comes in only if it is named itself.
        """
        inside, args = under("path", str(path))
        with self._db.write():
            self._db.rows(
                f"{_READ_AGAIN} WHERE root = ? AND {inside} "
                "AND (withheld != '' OR path IN (SELECT path FROM removals UNION SELECT path FROM tombstones))",
                *(root.id, *args),
            )
            sql = f"DELETE FROM removals WHERE root = ? AND {inside} AND (kind != 'foreign' OR path = ?)"
            self._db.rows(sql, root.id, *args, str(path))

    def mounts(self, root: Root) -> list[str]:
        """The subfolders of a root on which another file system has been seen."""
        return list(json.loads(self._db.meta(f"mounts {root.id}") or "[]"))

    def set_mounts(self, root: Root, mounts: list[str]) -> None:
        """Replaces what `mounts` returns."""
        self._db.set_meta(f"mounts {root.id}", json.dumps(mounts))

    def sizes(self, module: int) -> tuple[int, int]:
        """Counts a module's documents and its passages."""
        has_text = "EXISTS (SELECT 1 FROM passages WHERE document = d.id)"
        documents = f"SELECT count(*) FROM documents d WHERE module = ?1 AND {has_text}"
        [sizes] = self._db.rows(f"SELECT ({documents}), (SELECT passages FROM sizes WHERE module = ?1)", module)
        return sizes[0], sizes[1] or 0
