"""Leaves tombstones for content that is removed or leaves a guarded place, by which it is known elsewhere."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from traversal.documents import Document, Module
from traversal.ingest import scan
from traversal.store import Store
from traversal.store.records.sources import File, Removal, Root
from traversal.store.records.tombstones import Reason, Tombstone
from traversal.text import words

_KEPT = 16
_MOST_TRIED = 64
_SHINGLE = 3
_SHARE_THAT_MATCHES = 0.25
"""Of a tombstone's fingerprints. Only its own shingles have one, so a few are telling."""
_NEAR_COPIES = 3
"""A shingle that more passages than so many have is taken for a part of a template."""


def _hash(text: str) -> int:
    # Too short to give a phrase away with any certainty, and long enough not to match one by chance.
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:5])


class Sample(NamedTuple):
    """A few of some content's shingles."""

    shingles: int
    """How many the content has."""
    whole: int
    phrases: dict[str, tuple[int, int]]
    """Each with its hash, and how many of the content's passages have it."""

    def engraved_on(self, tombstone: Tombstone, counts: Mapping[str, int], is_stored: bool) -> Tombstone:
        """The tombstone with the content's fingerprints. `counts` has how many stored passages have each phrase."""
        others = {hash: counts[phrase] - own * is_stored for phrase, (hash, own) in self.phrases.items()}
        telling = [hash for hash, count in others.items() if count <= 0]
        if tombstone.reason != "removed" and len(telling) < len(others) * _SHARE_THAT_MATCHES:
            # What a backup beside it also says is no less private.
            telling = [hash for hash, count in others.items() if count <= _NEAR_COPIES]
        return replace(tombstone, shingles=self.shingles, whole=self.whole, fingerprints=tuple(telling[:_KEPT]))


class Content:
    """The shingles of some passages. Case, markup, punctuation and line breaks make no difference to them."""

    def __init__(self, bodies: Iterable[str]) -> None:
        self._shingles: dict[int, str] = {}
        self._passages_with = Counter[int]()
        for body in bodies:
            terms = words.terms(body)
            runs = [terms[start : start + _SHINGLE] for start in range(len(terms) - _SHINGLE + 1)]
            # Its opening too, by which a passage that is shorter than a shingle is still known after it has grown.
            hashed = {_hash(" ".join(run)): " ".join(run) for run in (terms[: _SHINGLE - 1], *runs) if run}
            self._shingles |= hashed
            self._passages_with.update(hashed.keys())
        self.hashes = self._shingles.keys()
        self.whole = _hash(str(sorted(self.hashes)))

    def sample(self) -> Sample:
        """The shingles from which a tombstone's fingerprints are chosen."""
        tried = sorted(self.hashes)[:_MOST_TRIED]
        phrases = {self._shingles[hash]: (hash, self._passages_with[hash]) for hash in tried}
        return Sample(len(self.hashes), self.whole, phrases)

    def matches(self, tombstone: Tombstone) -> bool:
        """Whether this is the tombstone's content, perhaps edited or within more."""
        if not self.hashes or tombstone.whole == self.whole:
            return bool(self.hashes)
        # A longer document that repeats a phrase of a removed note is not that note.
        if tombstone.reason == "removed" and len(self.hashes) > 3 * tombstone.shingles:
            return False
        shared, kept = sum(one in self.hashes for one in tombstone.fingerprints), len(tombstone.fingerprints)
        return shared >= max(1 if kept < 3 else 2, math.ceil(_SHARE_THAT_MATCHES * kept))


def is_numbered(path: str, document: str) -> bool:
    """Whether a document is named by its place in its file, as `log.jsonl#3` is, so that an edit can shift its name."""
    name, mark, number = document.rpartition("#")
    return bool(mark) and number.isdigit() and Path(name).name == Path(path).name


class TombstoneWriter:
    """Makes tombstones. It sees every module, since one tenant's sync must not take in another's files."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._modules = {module.id: module for module in store.sources.all_modules()}
        self._roots = store.sources.all_roots()
        self._roots_by_path = {root.path: root for root in self._roots}
        self._due: dict[Module, list[tuple[Tombstone, Sample, bool]]] = {}
        """The tombstones that lack their fingerprints, each with whether its own text is in the store."""

    def around(self, root: Root) -> list[Root]:
        """The other roots that hold this one."""
        return [self._roots_by_path[folder] for folder in root.path.parents if folder in self._roots_by_path]

    def note_moves(self) -> None:
        """Covers each guarded file that is no longer where and as it was read. It may turn up in any other root."""
        private_families = {module.family for module in self._modules.values() if module.local_only}
        tenants = self._store.sources.tenants()
        for root in self._roots:
            if root.is_elsewhere:
                continue
            reasons: list[Reason] = ["local-only"] if root.module in private_families else []
            if others := {outer.module for outer in self.around(root)} - {root.module}:
                is_gone, is_of_tenants = not root.path.exists(), bool(tenants & {root.module, *others})
                if is_gone or is_of_tenants:
                    reasons.append("foreign")
                if is_gone and root.is_folder and (is_of_tenants or root.module in private_families):
                    self._note_missing_root(root)
            for path, file in self._store.sources.files(root).items() if reasons else ():
                if file.hash and scan.has_changed(Path(path), file.stamp, file.hash):
                    new = [why for why in reasons if not self._store.tombstones.has((why, path, "", file.hash))]
                    self._bury(path, file, new, root.path)
        self._engrave()

    def _note_missing_root(self, root: Root) -> None:
        """Its files may have been edited past knowing, so while it is missing any new folder could be it."""
        path, revision = str(root.path), str(self._modules[root.module].revision)
        tombstone = Tombstone("foreign", path, "", revision, root.module, path)
        if not self._store.tombstones.has(tombstone.key):
            self._store.tombstones.put(tombstone)

    def note_removed_path(self, root: Root, path: Path) -> None:
        """Keeps a file or subfolder of a root out, here and wherever it moves."""
        for name, file in self._store.sources.files(root, path).items():
            self._bury(name, file, ["removed", "local-only"], path)
        self._engrave()
        is_marked = any(removal[:2] == (str(path), "") for removal in self._store.sources.removals(root))
        if (root.is_elsewhere or path.exists()) and not is_marked:
            self._store.sources.mark_removed(root.id, Removal(str(path)))

    def note_removed_root(self, root: Root) -> None:
        """Keeps the roots around a removed one, whoever has them, from taking its files in.

        Local-only files stay so wherever they turn up.
        """
        around = self.around(root)
        for outer in around:
            kind: Literal["own", "foreign"] = "own" if outer.module == root.module else "foreign"
            self._store.sources.mark_removed(outer.id, Removal(str(root.path), "", kind))
        is_foreign = any(outer.module != root.module for outer in around)
        reasons: list[Reason] = ["foreign" if is_foreign else "removed"] if around else []
        if any(module.local_only and module.family == root.module for module in self._modules.values()):
            reasons.append("local-only")
        for path, file in self._store.sources.files(root).items():
            self._bury(path, file, reasons, root.path)
        self._engrave()

    def note_removed_documents(self, documents: list[int]) -> None:
        """Keeps documents that came from files out, whatever happens to their names and lines."""
        roots = {root.id: root for root in self._roots}
        for stored in self._store.sources.files_of(documents):
            file = self._store.sources.files(roots[stored.root], Path(stored.path))[stored.path]
            name = self._store.catalog.name(stored.document)
            is_whole_file = Path(name).name == Path(stored.path).name
            self._bury(stored.path, file, ["removed"], None, "" if is_whole_file else name)
            if not is_numbered(stored.path, name):
                self._store.sources.mark_removed(stored.root, Removal(stored.path, name))
        self._engrave()

    def note_withheld(self, root: Root, path: str, file_hash: str, reason: Reason, documents: list[Document]) -> None:
        """Follows a file that a sync has withheld. It may never have been stored, and may move on."""
        # A local-only tombstone of no module stands wherever text is unguarded.
        tombstone = Tombstone(reason, path, "", file_hash, root.module if reason == "foreign" else 0, "")
        bodies = [chunk.body for document in documents for chunk in document.chunks]
        if bodies and not self._store.tombstones.has(tombstone.key):
            self._put(tombstone, bodies, self._modules[root.module], is_stored=False)
            self._engrave()

    def trace_old_removal(self, root: Root, removal: Removal, read: Callable[[str], list[Document]]) -> None:
        """Gives a removal of format 1 its tombstones. The store no longer has the text, so it is read from disk."""
        removed = Path(removal.path)
        for path in sorted(removed.rglob("*")) if removed.is_dir() else [removed]:
            documents = [one for one in read(str(path)) if removal.document in ("", one.id)]
            bodies = [chunk.body for document in documents for chunk in document.chunks]
            if bodies:
                folder, file_hash = removal.path if removed.is_dir() else "", scan.content_hash(path.read_bytes())
                tombstone = Tombstone("removed", str(path), removal.document, file_hash, root.module, folder)
                self._put(tombstone, bodies, self._modules[root.module], is_stored=False)
        self._engrave()
        self._store.sources.forget_removal(root, removal)
        if not is_numbered(removal.path, removal.document):
            self._store.sources.mark_removed(root.id, removal._replace(kind="own"))

    def _bury(self, path: str, file: File, reasons: Iterable[Reason], folder: Path | None, document: str = "") -> None:
        """Makes a tombstone for each reason that applies to a stored file, or to one of its documents."""
        for reason in reasons:
            texts = self._store.tombstones.texts(file.id, document)
            if reason == "local-only":
                texts = [text for text in texts if self._modules[text.module].local_only]
            if texts:
                whole_folder = str(folder) if folder and str(folder) != path else ""
                tombstone = Tombstone(reason, path, document, file.hash, texts[0].module, whole_folder)
                self._put(tombstone, [text.body for text in texts], self._modules[texts[0].module], is_stored=True)

    def _put(self, tombstone: Tombstone, bodies: list[str], module: Module, is_stored: bool) -> None:
        self._due.setdefault(module, []).append((tombstone, Content(bodies).sample(), is_stored))

    def _engrave(self) -> None:
        """Stores the tombstones that are due. Their phrases are counted together, which one by one takes far longer."""
        for module, due in self._due.items():
            counts = self._store.keywords.counts_of_many(
                module, {one for _, sample, _ in due for one in sample.phrases}
            )
            with self._store.writer.transaction():
                for tombstone, sample, is_stored in due:
                    self._store.tombstones.put(sample.engraved_on(tombstone, counts, is_stored))
        self._due = {}
