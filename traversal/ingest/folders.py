"""The user's folders as a whole: adding, syncing, and telling what is stale."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import tzinfo
from pathlib import Path

from traversal import formats
from traversal.documents import Module, Passage
from traversal.errors import UsageError
from traversal.formats.source import codec_name
from traversal.ingest import Report, scan
from traversal.ingest.copies import guarded_from
from traversal.ingest.screening import Consent
from traversal.ingest.sync import Progress, RootSync
from traversal.models import Embedder
from traversal.models.gate import Withheld
from traversal.store import Store
from traversal.store.database import Busy
from traversal.store.records.sources import Root
from traversal.text import frames

_MAX_NAME_CHARACTERS = 200
_LOCK_WAIT_SECONDS = 2
"""How long a sync that must not block waits for another process to finish with a root."""
_WAIT_FOREVER = -1


def local_path(path: str | os.PathLike[str]) -> Path:
    """As `absolute`, for something that is to be read."""
    if re.match(r"[a-z][a-z0-9+]+://", os.fspath(path), re.I):
        raise UsageError("Traversal reads files and folders, and fetches no address; save the page, and add that file.")
    return absolute(path)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Resolves a user's path to the form in which the store keeps it, without `~` or symlinks."""
    if not os.fspath(path).strip() or "\0" in os.fspath(path):
        raise UsageError("The path is empty or holds a null character; name a file or folder.")
    resolved = Path(os.path.realpath(Path(path).expanduser()))
    printable = scan.printable(str(resolved))
    if printable != str(resolved):
        raise UsageError(f"The name {printable} is not valid Unicode; rename it.")
    return resolved


def check_name(name: str) -> str:
    """Returns a module's name or a memory's id unchanged if it is usable, and raises a `UsageError` if not."""
    if not (name.strip() and name.isprintable() and len(name) <= _MAX_NAME_CHARACTERS):
        raise UsageError(
            f"A name or id cannot be empty, hold control characters or pass {_MAX_NAME_CHARACTERS} characters; "
            "give another."
        )
    return name


def _check_encoding(name: str) -> str:
    """Returns Python's name for an encoding of text, and raises a `UsageError` if it has none."""
    if not (codec := codec_name(name)):
        raise UsageError(f"{name!r} is not an encoding; give one such as cp1250, iso-8859-2 or mac-roman.")
    return codec


def _roots_holding(path: Path, roots: Iterable[Root]) -> list[Root]:
    """The roots at or above a path, outermost first. A file belongs to the last of them."""
    holding = [root for root in roots if path.is_relative_to(root.path)]
    return sorted(holding, key=lambda root: root.path)


def _default_module_name(path: Path, roots: list[Root], modules: dict[int, Module]) -> str:
    """Names a new root's module after its folder: `notes`, or `notes-2` if that is taken."""
    folder = path if path.is_dir() else path.parent
    # Single files of one folder share a module, so that the links between them work.
    for root in roots:
        if not root.is_folder and root.path.parent == folder:
            return modules[root.module].name
    taken = {module.name for module in modules.values()}
    base = folder.name or "files"
    name, number = base, 1
    while name in taken:
        number += 1
        name = f"{base}-{number}"
    return name


class Folders:
    """Keeps the store in step with the folders and files that the user has added, which are called roots.

    `embedder` and `own_module` are functions, so that neither is looked up before it is needed. `own_module` names
    the module for new paths when the store was opened on certain modules only.
    """

    def __init__(
        self,
        store: Store,
        embedder: Callable[[Iterable[int]], Embedder],
        progress: Progress,
        zone: tzinfo | None,
        own_module: Callable[[], str],
        readers: formats.FileReaders,
    ) -> None:
        self._store = store
        self._sources = store.sources
        self._embedder = embedder
        self._progress = progress
        self._zone = zone
        self._own_module = own_module
        self.readers = readers

    def enrol(
        self,
        paths: Sequence[Path],
        module: str | None,
        exclude: Sequence[str] | None,
        local_only: bool | None,
        frame: str | None = None,
        encoding: str | None = None,
        keep_secrets: bool = False,
    ) -> list[Root]:
        """Registers the paths, and returns the roots that then need a sync.

        Nothing is read yet. An option that is None leaves that setting as it is.
        """
        self._check_arguments(paths, module, exclude)
        encoding = encoding and _check_encoding(encoding)
        with self._store.writer.transaction():
            affected: dict[int, Root] = {}
            for path in paths:
                for root in self._enrol_path(path, module, exclude):
                    affected[root.id] = root
            if local_only is not None:
                for path in paths:
                    self._set_local_only(path, bool(local_only), list(affected.values()))
            if frame is not None:
                for path in paths:
                    self._set_frame(path, frame, affected.values())
            if encoding is not None:
                for path in paths:
                    self._sources.set_encoding(_roots_holding(path, affected.values())[-1], path, encoding)
            for path in paths if keep_secrets else ():
                self.keep_secrets(_roots_holding(path, affected.values())[-1].module)
        return [root for root in self._sources.roots() if root.id in affected]

    def keep_secrets(self, family: int) -> None:
        """Leaves the passwords and keys in a module unmasked from now on."""
        if not self._sources.local_only_among([family]):
            raise UsageError("Only a local-only module can keep its secrets; give --local-only too.")
        self._sources.set_keeps_secrets(family, True)

    def withhold_copies(self, were_private: Collection[int]) -> list[str]:
        """Withholds the open files that are copies from a module that has just become local-only. Returns warnings."""
        new = {module.id for module in self._sources.modules() if module.local_only} - set(were_private)
        roots: list[Root] = []
        for module in self._sources.modules() if new else ():
            private = new.intersection(one.id for one in guarded_from(self._store, module))
            if private and self._sources.is_writable(module.id):
                self._store.sentences.catch_up()
                if files := self._store.sentences.copies_of(private, [module.id]):
                    self._sources.withhold_as_local_only(files)
                    roots += [root for root in self._sources.roots() if root.module == module.family]
        return self.sync(roots).warnings if roots else []

    def _check_arguments(self, paths: Sequence[Path], module: str | None, exclude: Sequence[str] | None) -> None:
        for path in paths:
            if not path.exists():
                raise UsageError(f"{path} does not exist; check the path.")
            if not path.is_dir() and (cause := self.readers.cause_to_skip(path.name)):
                raise UsageError(f"{path.name} is not read ({cause}); see docs/formats.md.")
        if module is not None:
            check_name(module)
        for pattern in exclude or ():
            if not scan.is_pattern(pattern):
                raise UsageError(f"{pattern!r} is not a valid pattern; write it as in a .gitignore file.")

    def _enrol_path(self, path: Path, module: str | None, exclude: Sequence[str] | None) -> list[Root]:
        """Makes a root of the path unless one of the same module holds it, and returns the roots affected."""
        roots = self._sources.roots()
        modules = {known.id: known for known in self._sources.modules()}
        in_scope = {root.id for root in roots}
        out_of_scope = [root for root in self._sources.all_roots() if root.id not in in_scope]
        if any(not self._has_let_go(root, path) for root in _roots_holding(path, out_of_scope)):
            raise UsageError(f"{path} belongs to a module that this Memory was not opened on; add another path.")
        holding = _roots_holding(path, roots)
        owner = holding[-1] if holding else None
        if owner:
            self._sources.require_writable(owner.module)
        if any(root.is_elsewhere for root in (*holding, *self._sources.roots_under(path))):
            raise UsageError(
                f"Another machine has added {path}, or a folder around or in it; add it there, `remove` it first, "
                "or give both machines the same TRAVERSAL_MACHINE."
            )
        if self._sources.scope is not None and not owner:
            module = module or self._own_module()
        if any(known.parent and known.name == module for known in modules.values()):
            raise UsageError(f"{module} is a part of a split module; add to the whole.")
        nested = [root for root in roots if root.path != path and root.path.is_relative_to(path)]
        if owner and module in (None, modules[owner.module].name):
            return [self._add_again(path, owner, exclude), *nested]
        if owner and owner.path == path:
            raise UsageError(
                f"{path} is already in the module {modules[owner.module].name!r}; `remove` it there first."
            )

        module_id = self._sources.ensure_module(module or _default_module_name(path, roots, modules))
        if owner and modules[owner.module].local_only:
            self._sources.set_local_only(module_id, True)
        affected = [self._sources.put_root(module_id, path, list(exclude or ())), *nested]
        if owner:
            # A file belongs to the innermost root, so the outer one has to let go of it.
            affected.append(owner)
        return affected

    def _has_let_go(self, root: Root, path: Path) -> bool:
        """Whether a path inside a root was another module's, so that the root does not read it."""
        foreign = [removal.path for removal in self._sources.removals(root) if removal.kind == "foreign"]
        foreign += [str(inner.path) for inner in self._sources.roots() if inner.path.is_relative_to(root.path)]
        return any(map(path.is_relative_to, foreign))

    def _add_again(self, path: Path, owner: Root, exclude: Sequence[str] | None) -> Root:
        """Brings back what was removed under a path that `owner` already holds, and updates the owner's excludes."""
        self._sources.unmark_removed(owner, path)
        if owner.path == path:
            patterns = owner.excludes if exclude is None else [pattern for pattern in exclude if pattern]
            return self._sources.put_root(owner.module, path, patterns)
        if exclude:
            raise UsageError(f"{path} is part of {owner.path}; give --exclude when adding that folder.")
        return owner

    def _set_local_only(self, path: Path, local_only: bool, roots: list[Root]) -> None:
        """Sets the flag on every module that holds any of the path's files, or clears it on the path's own root.

        The two differ so that, in doubt, more is protected.
        """
        owner = _roots_holding(path, roots)[-1]
        if not local_only and owner.path != path and self._sources.local_only_among([owner.module]):
            raise UsageError(f"{path} is part of {owner.path}; give --no-local-only for that, or give it a --module.")
        self._sources.set_local_only(owner.module, local_only)
        if local_only:
            for root in roots:
                if root.path.is_relative_to(path) and self._sources.is_writable(root.module):
                    self._sources.set_local_only(root.module, True)

    def _set_frame(self, path: Path, frame: str, roots: Iterable[Root]) -> None:
        own_root = next((root for root in roots if root.path == path), None)
        if own_root is None:
            raise UsageError(f"{path} is part of an added folder; give it a --module too, or a `frame` field.")
        self._sources.set_frame(own_root, frames.normalize_frame(frame or ""))

    def sync(self, roots: Iterable[Root], *, wait: bool = True, consent: Consent | None = None) -> Report:
        """Reads what has changed under the roots into the store. `consent` is given by an `add`.

        Without `wait`, a root that another process is reading is left to it, with a warning.
        """
        report = Report()
        families = set()
        private = {module.id for module in self._sources.modules() if module.local_only}
        # An original is read before any copy of it.
        for root in sorted(roots, key=lambda root: root.module not in private):
            families.add(root.module)
            if root.is_elsewhere or self._store.is_read_only:
                continue
            if scan.is_missing(root):
                report.warnings.append(scan.missing(root.path))
                continue
            try:
                report.include(self._sync_root(root, wait, consent))
            except Busy:
                report.warnings.append(f"Another process is still reading {root.path}; some of it may be missed.")
            except Withheld as refusal:
                if consent:
                    raise
                remedy = "Switch with `reindex --embedder`, or `remove` the folder."
                report.warnings.append(f"The changes in {root.path} were not read. {refusal} {remedy}")
        self._purge_and_refresh(report, families)
        return report

    def _sync_root(self, root: Root, wait: bool, consent: Consent | None) -> Report:
        key = "settled", root.id, self.readers.custom_names(), formats.EDITION
        earlier = self._store.memo.get(key)
        if not consent and isinstance(earlier, scan.ScanCache) and earlier.still_holds(self._sources.state(root)):
            return earlier.report
        report, lock = Report(), self._sources.lock(root)
        with lock.hold(_WAIT_FOREVER if wait else _LOCK_WAIT_SECONDS):
            # Another process may have removed the root in the meantime.
            if root.id not in {known.id for known in self._sources.roots_under(root.path)}:
                return report
            embedder = self._embedder(module.id for module in self._sources.modules() if module.family == root.module)
            state, above = self._sources.state(root), scan.rules_above(root.path)
            syncing = self._store, embedder, self.readers, root, report, self._progress, self._zone
            listing = RootSync(*syncing, consent or Consent(), lock).run()
        is_idle = not (report.read or report.removed or report.warnings or report.news())
        self._store.memo[key] = scan.ScanCache.after(listing, above, state, report) if listing and is_idle else None
        return report

    def purge_and_refresh(self) -> Report:
        """Erases deleted text from the store's files, and brings every module's vector index up to date."""
        report = Report()
        self._purge_and_refresh(report, {module.family for module in self._sources.modules()})
        return report

    def _purge_and_refresh(self, report: Report, families: set[int]) -> None:
        modules = [module for module in self._sources.modules() if module.family in families]
        report.modules = [module.name for module in modules]
        if not self._store.writer.purge():
            report.warnings.append("Deleted text stays in the store's log while another process reads; `sync` later.")
        self._store.vectors.refresh(modules)
        if self._store.vectors.trouble:
            report.warnings.append(self._store.vectors.trouble)

    def count(self, report: Report) -> Report:
        """Adds its modules' totals to a report. This is apart from `sync`, since a question's own sync needs none."""
        for module in self._sources.modules():
            if module.name in report.modules:
                documents, passages = self._sources.sizes(module.id)
                links, without_page = self._store.links.count(module.id)
                report.documents += documents
                report.passages += passages
                report.links += links
                report.links_without_page += without_page
        return report

    def why_not_read(self, name: str) -> str | None:
        """Why a file was skipped, if it was. Its name is a path from here, or from the top of an added folder."""
        for root in self._sources.roots():
            if root.is_elsewhere:
                continue
            removed = {removal.path for removal in self._sources.removals(root) if not removal.document}
            causes = dict(scan.list_files(root, (), removed, self.readers.cause_to_skip).skipped)
            for path, file in self._sources.files(root).items():
                if file.problems and not self._sources.hashes(file.id):
                    causes[path] = file.problems[0][1]
            for named in filter(os.path.lexists, (absolute(name), root.path / name)):
                for place in map(str, (named, *named.parents)):
                    if place in causes:
                        return causes[place]
        return None

    def stale(self, passages: Iterable[Passage]) -> set[str]:
        """The paths among these passages' files that have changed since they were read, as far as can be checked."""
        return self.stale_among([passage.document_id for passage in passages])

    def stale_among(self, documents: list[int]) -> set[str]:
        """As `stale`, of some documents' files."""
        differing = self._differing(documents)
        return differing.keys() - self._out_of_reach(differing, elsewhere_too=True)

    def unchecked(self, passages: Iterable[Passage], elsewhere_too: bool) -> set[str]:
        """The paths among these passages' files that cannot be checked, since their folder or drive is missing."""
        return self._out_of_reach(self._differing([passage.document_id for passage in passages]), elsewhere_too)

    def _differing(self, documents: list[int]) -> dict[str, int]:
        """The files that are not on this disk as they were read, each with its root."""
        rows = self._sources.files_of(documents)
        # Many documents can share a file, which is checked once.
        files = {(path, stamp, content_hash, root_id) for _, path, stamp, content_hash, root_id in rows}
        return {path: root for path, stamp, hash, root in files if scan.has_changed(Path(path), stamp, hash)}

    def _out_of_reach(self, files: dict[str, int], elsewhere_too: bool) -> set[str]:
        roots = self._sources.roots() if files else []
        missing_roots = {root.id for root in roots if (elsewhere_too if root.is_elsewhere else scan.is_missing(root))}
        unmounted: list[str] = []
        for root in roots:
            unmounted += [mount + os.sep for mount in self._sources.mounts(root) if scan.is_unmounted(mount)]
        return {path for path, root in files.items() if root in missing_roots or path.startswith(tuple(unmounted))}
