"""The user's folders as a whole: adding, syncing, removing, and telling what is stale."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import tzinfo
from pathlib import Path

from filelock import Timeout

from traversal.documents import Module, Passage, View
from traversal.errors import UsageError
from traversal.ingest import formats, scan
from traversal.ingest.report import Report
from traversal.ingest.sync import Progress, Sync, printable
from traversal.protocols import Embedder
from traversal.store import Store
from traversal.store.sources import Root
from traversal.text import frames


def absolute(path: str | os.PathLike[str]) -> Path:
    if not os.fspath(path).strip() or "\0" in os.fspath(path):
        raise UsageError("The path is empty or holds a null character; name a file or folder.")
    resolved = Path(os.path.realpath(Path(path).expanduser()))
    if printable(str(resolved)) != str(resolved):
        raise UsageError(f"The name {printable(str(resolved))} is not valid Unicode; rename it.")
    return resolved


def check_name(name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= 200):
        raise UsageError("A name or id cannot be empty, hold control characters or pass 200 characters; give another.")
    return name


class Folders:
    def __init__(
        self,
        store: Store,
        embedder: Callable[[], Embedder],
        progress: Progress,
        zone: tzinfo | None,
        own_module: Callable[[], str],
        readers: formats.FileReaders,
    ) -> None:
        self._readers = readers
        self._zone, self._own_module = zone, own_module
        self._store, self._sources = store, store.sources
        self._embedder, self._progress = embedder, progress

    def enrol(
        self,
        paths: Sequence[Path],
        module: str | None,
        exclude: Sequence[str] | None,
        local_only: bool | None,
        frame: str | None = None,
    ) -> list[Root]:
        """Makes the paths known, and returns the roots that hold them. Nothing is read yet."""
        for path in paths:
            if not path.exists():
                raise UsageError(f"{path} does not exist; check the path.")
            if not path.is_dir() and not self._readers.can_read(path.name):
                raise UsageError(f"There is no reader for {path.name}; see the formats in docs/folders.md.")
        if module is not None:
            check_name(module)
        if wrong := [pattern for pattern in exclude or () if not scan.is_pattern(pattern)]:
            raise UsageError(f"{wrong[0]!r} is not a valid pattern; write it as in a .gitignore file.")
        with self._store.writer.transaction():
            roots = {root.id: root for path in paths for root in self._enrol(path, module, exclude)}
            for path in paths if local_only is not None else ():
                self._set_local_only(path, bool(local_only), list(roots.values()))
            for path in paths if frame is not None else ():
                if not (own := [root for root in roots.values() if root.path == path]):
                    raise UsageError(f"{path} is part of an added folder; give it a --module too, or a `frame` field.")
                self._sources.set_frame(own[0], frames.normalize_frame(frame or ""))
        return [root for root in self._sources.roots() if root.id in roots]

    def _set_local_only(self, path: Path, local_only: bool, roots: list[Root]) -> None:
        """In doubt, more is protected: the flag is set on all that holds the path's files, and cleared only exactly."""
        holder = max((root for root in roots if path.is_relative_to(root.path)), key=lambda root: root.path)
        if not local_only and holder.path != path:
            raise UsageError(f"{path} is part of {holder.path}; give --no-local-only for that, or give it a --module.")
        for root in (holder, *(root for root in roots if local_only and root.path.is_relative_to(path))):
            self._sources.set_local_only(root.module, local_only)

    def _enrol(self, path: Path, module: str | None, exclude: Sequence[str] | None) -> list[Root]:
        roots, modules = self._sources.roots(), {m.id: m for m in self._sources.modules()}
        if any(path.is_relative_to(r.path) for r in self._sources.all_roots() if r not in roots):
            raise UsageError(f"{path} belongs to a module that this Memory was not opened on; add another path.")
        if self._sources.scope is not None and not any(path.is_relative_to(root.path) for root in roots):
            module = module or self._own_module()
        if module in [m.name for m in modules.values() if m.parent]:
            raise UsageError(f"{module} is a part of a split module; add to the whole.")
        holder = max((r for r in roots if path.is_relative_to(r.path)), key=lambda r: r.path, default=None)
        inner = [root for root in roots if root.path != path and root.path.is_relative_to(path)]
        if holder and module in (None, modules[holder.module].name):
            self._sources.unmark_removed(holder, path)
            if holder.path == path:
                patterns = holder.excludes if exclude is None else list(filter(None, exclude))
                return [self._sources.put_root(holder.module, path, patterns), *inner]
            if exclude:
                raise UsageError(f"{path} is part of {holder.path}; give --exclude when adding that folder.")
            return [holder, *inner]
        if holder and holder.path == path:
            raise UsageError(
                f"{path} is already in the module {modules[holder.module].name!r}; `remove` it there first."
            )
        id = self._sources.ensure_module(module or self._module_name(path, roots, modules))
        if holder and modules[holder.module].local_only:
            self._sources.set_local_only(id, True)
        root = self._sources.put_root(id, path, list(exclude or ()))
        # A file belongs to the innermost root, so the outer one has to let go of it.
        return [root, *inner, *([holder] if holder else [])]

    def _module_name(self, path: Path, roots: list[Root], modules: dict[int, Module]) -> str:
        """Single files of one folder share a module, so that the links between them work."""
        folder = path if path.is_dir() else path.parent
        for root in roots:
            if not root.is_folder and root.path.parent == folder:
                return modules[root.module].name
        taken, base = {module.name for module in modules.values()}, folder.name or "files"
        return next(name for n in range(1, len(taken) + 2) if (name := f"{base}-{n}".removesuffix("-1")) not in taken)

    def sync(self, roots: Iterable[Root], *, wait: bool = True) -> Report:
        report, touched = Report(), set()
        for root in roots:
            touched.add(root.module)
            if scan.is_missing(root):
                report.warnings.append(scan.missing(root))
                continue
            embedder = self._embedder()
            if embedder.hosted:
                self.refuse_local_only([root.module], embedder.name)
            try:
                with self._sources.lock(root).acquire(timeout=-1 if wait else 2):
                    if root.id in {known.id for known in self._sources.roots()}:
                        Sync(self._store, embedder, self._readers, root, report, self._progress, self._zone).run()
            except Timeout:
                report.warnings.append(f"Another process is still reading {root.path}; some of it may be missed.")
        self._purge_and_refresh(report, touched)
        return report

    def refuse_local_only(self, modules: Sequence[int], embedder: str) -> None:
        for module in self._sources.modules():
            if module.local_only and {module.id, module.family} & {*modules}:
                raise UsageError(
                    f"The module {module.name!r} is local-only, and {embedder} is hosted; use a local embedder."
                )

    def purge_and_refresh(self) -> None:
        self._purge_and_refresh(Report(), {module.family for module in self._sources.modules()})

    def _purge_and_refresh(self, report: Report, touched: set[int]) -> None:
        modules = [module for module in self._sources.modules() if module.family in touched]
        report.modules = [module.name for module in modules]
        if not self._store.writer.purge():
            report.warnings.append("Deleted text stays in the store's log while another process reads; `sync` later.")
        self._store.vectors.refresh(modules)
        report.warnings += filter(None, [self._store.vectors.trouble])

    def count(self, report: Report) -> Report:
        """Adds the totals, which a question's own sync has no use for."""
        for module in self._sources.modules():
            if module.name in report.modules:
                documents, passages = self._sources.sizes(module.id)
                links, without_page = self._store.catalog.count_links(module.id)
                report.documents += documents
                report.passages += passages
                report.links += links
                report.links_without_page += without_page
        return report

    def remove(self, target: str) -> Report:
        path, report, writer = absolute(target), Report(), self._store.writer
        roots = self._sources.roots()
        whole = [root for root in roots if root.path.is_relative_to(path)]
        files = [
            (root, name, file)
            for root in roots
            if root not in whole and path.is_relative_to(root.path)
            for name, file in self._sources.files(root).items()
            if Path(name).is_relative_to(path)
        ]
        with writer.transaction():
            if (whole or files) and (path.exists() or not self._store.catalog.find(target)):
                report.removed = sum(map(writer.drop_root, whole)) + writer.drop_files([f.id for *_, f in files])
                for root in roots:
                    if root not in whole and path.is_relative_to(root.path) and path.exists():
                        self._sources.mark_removed(root.id, str(path))
            else:
                report.removed = self._remove_document(target)
            writer.outdate_index()
        self._purge_and_refresh(report, {module.family for module in self._sources.modules()})
        return self.count(report)

    def _remove_document(self, id: str) -> int:
        catalog, view = self._store.catalog, View(tuple(self._sources.modules()), any_frame=True)
        found = [document for document in catalog.find(id) if catalog.passages_in_document(view, document[0], 0, 0)]
        if not found and re.fullmatch(r"p[0-9]{1,18}", id):
            for passage in catalog.passages(view, [int(id[1:])]).values():
                found = [document for document in catalog.find(passage.document) if document[0] == passage.document_id]
        if not found:
            raise UsageError(f"The store has no path or document {id!r}; `traversal status` lists its folders.")
        if len(found) > 1:
            firsts = ", ".join(f"p{catalog.passages_in_document(view, document[0], 0, 0)[0]}" for document in found[:5])
            raise UsageError(f"{len(found)} documents have the id {id!r}; name one by a passage of it: {firsts}.")
        [(document, id, path, root)] = found
        if path and root:
            self._sources.mark_removed(root, path, id)
        return self._store.writer.drop_documents([document])

    def stale(self, passages: Iterable[Passage]) -> set[str]:
        """The paths among these passages' files that have changed since they were read."""
        files = {row[1:] for row in self._sources.files_of([passage.document_id for passage in passages])}
        changed = {(path, root) for path, stamp, hash, root in files if scan.has_changed(Path(path), stamp, hash)}
        missing = {root.id for root in self._sources.roots() if scan.is_missing(root)} if changed else set()
        return {path for path, root in changed if root not in missing}
