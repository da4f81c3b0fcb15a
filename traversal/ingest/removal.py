"""Removes folders, files and documents from the store, so that no later sync brings them back."""

import re
from collections.abc import Sequence
from pathlib import Path

from traversal.documents import Module, Passage, View
from traversal.errors import UsageError
from traversal.ingest.folders import absolute
from traversal.ingest.tombstones import TombstoneWriter
from traversal.store import Store
from traversal.store.records.sources import Root

_MAX_CHOICES_SHOWN = 5
# "p42", with no more digits than fit in a SQLite integer.
_PASSAGE_ID = re.compile(r"p[0-9]{1,18}")


class Remover:
    """Removes from some modules. Use it inside one transaction, so that a wrong target leaves all as it was."""

    def __init__(self, store: Store, modules: Sequence[Module]) -> None:
        self._store, self._view = store, View(tuple(modules), any_frame=True)
        self._departures = TombstoneWriter(store)
        # What has been moved away but not yet synced must be recognised after its stored text has gone.
        self._departures.note_moves()

    def _roots(self) -> list[Root]:
        families = {module.family for module in self._view.modules}
        return [root for root in self._store.sources.roots() if root.module in families]

    def remove_targets(self, targets: Sequence[str]) -> int:
        """Each is a path, a document's id, or the id of one of its passages. Returns how many documents went."""
        paths, documents = [], []
        # All are looked up first, since one target may hold another.
        for target in targets:
            path = absolute(target)
            # A target that is both a stored path and a document's id is the path only while that exists on disk.
            if self._is_stored(path) and (path.exists() or not self._store.catalog.find(target)):
                paths.append(path)
            else:
                documents.append(self._one_document(target))
        for passage in documents:
            self._store.sources.require_writable(passage.module_id)
        removed = self.remove_documents(sorted({passage.document_id for passage in documents}))
        return removed + sum(map(self._remove_path, paths))

    def remove_all(self) -> int:
        """Removes every folder and document of the modules, which themselves stay."""
        removed, ids = 0, {module.id for module in self._view.modules}
        for module in self._view.modules:
            self._store.sources.require_writable(module.id)
        for root in self._roots():
            if root.module in ids:
                removed += self._remove_root(root, keep_module=True)
        for module in self._view.modules:
            removed += self.remove_documents(self._store.modules.documents(module))
        return removed

    def remove_documents(self, documents: list[int]) -> int:
        """Removes documents by their numbers. Their folders stay added."""
        self._departures.note_removed_documents(documents)
        return self._store.writer.drop_documents(documents)

    def _remove_root(self, root: Root, keep_module: bool) -> int:
        self._store.sources.require_writable(root.module)
        self._departures.note_removed_root(root)
        return self._store.writer.drop_root(root, keep_module)

    def _files_under(self, root: Root, path: Path) -> list[int]:
        files = self._store.sources.files(root, path) if path.is_relative_to(root.path) else {}
        return [file.id for file in files.values()]

    def _is_stored(self, path: Path) -> bool:
        return any(root.path.is_relative_to(path) or self._files_under(root, path) for root in self._roots())

    def _remove_path(self, path: Path) -> int:
        removed = 0
        for root in self._roots():
            if root.path.is_relative_to(path):
                removed += self._remove_root(root, keep_module=False)
        for root in self._roots():
            files = self._files_under(root, path)
            if files:
                self._store.sources.require_writable(root.module)
            if path.is_relative_to(root.path) and self._store.sources.is_writable(root.module):
                self._departures.note_removed_path(root, path)
                removed += self._store.writer.drop_files(files)
        return removed

    def _one_document(self, id: str) -> Passage:
        """The first passage of the one document that an id names."""
        catalog, firsts = self._store.catalog, []
        for document, *_ in catalog.find(id):
            firsts += catalog.passages_in_document(self._view, document, 0, 0)
        if not firsts and _PASSAGE_ID.fullmatch(id):
            firsts = [int(id[1:])]
        matches = list(catalog.passages(self._view, firsts).values())
        if not matches and (files := catalog.with_file_name(self._view, id)):
            raise UsageError(f"The store has no path or document {id!r}; did you mean {files[0][1]!r}?")
        if not matches:
            raise UsageError(f"The store has no path or document {id!r}; `traversal documents` lists what it has.")
        if len(matches) > 1:
            choices = ", ".join(f"p{match.id}" for match in matches[:_MAX_CHOICES_SHOWN])
            raise UsageError(f"{len(matches)} documents have the id {id!r}; name one by a passage of it: {choices}.")
        return matches[0]
