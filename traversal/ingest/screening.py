"""Withholds the files of a sync that hold removed, local-only or another module's content under a new name, or a copy.

The user can always overrule it by adding the path, and each message says how.
"""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from traversal.documents import Document
from traversal.ingest import scan
from traversal.ingest.copies import Copies, UnsyncedDocuments
from traversal.ingest.tombstones import Content, is_numbered
from traversal.store import Store
from traversal.store.records.sources import File, Root
from traversal.store.records.tombstones import Reason, Tombstone

CAUSES = {
    "local-only": "it seems to have come here from a local-only module; `add` it with --local-only, and a new "
    "--module if the rest of its folder is not private, or `add` its folder with --no-local-only",
    "foreign": "it may have moved here from another module's folder, which has changed or is missing; `add` its own "
    "path to read it here, or with --module to keep it apart",
    "excerpt": "it repeats some text of a local-only module, and that is left out; `add` the file with "
    "--no-local-only to read all of it",
    "removed": "it seems to be what you removed, under another name; `add` it to bring it back",
    "record": "a record that is like one you removed is left out; `add` the file to bring it back",
}
"""What the user is told, by the reason that a file keeps. The gravest comes first."""
GUARDED: tuple[Reason, ...] = ("local-only", "foreign")
"""The reasons that protect someone's text, as against keeping out what was removed."""
_IN_PART = ("", "record", "excerpt")
"""What a file keeps if some or all of it is read."""


@dataclass(frozen=True)
class Consent:
    """What the `add` that started a sync has named."""

    paths: Sequence[Path] = ()
    not_local_only: bool = False
    """It said in so many words that they are not local-only."""


class Verdict(NamedTuple):
    """What may be stored of a file."""

    documents: Iterable[Document]
    withheld: str = ""
    """A key of `CAUSES`, if anything is left out."""
    is_news: bool = True
    """False if that is just the record which the user removed, in its own file."""


def _content(documents: Iterable[Document]) -> Content:
    return Content(chunk.body for document in documents for chunk in document.chunks)


class Screen:
    """Judges the new and changed files of one root's sync against the tombstones."""

    def __init__(
        self, store: Store, root: Root, known: Mapping[str, File], consent: Consent, unsynced: UnsyncedDocuments
    ) -> None:
        self._store, self._root, self._known, self._consent = store, root, known, consent
        self._modules = {module.id: module for module in store.sources.all_modules()}
        self._copies = Copies(store, self._modules[root.module], unsynced)
        self._tenants = store.sources.tenants()
        self._tombstones = list(filter(self._concerns_root, store.tombstones.standing()))
        self._by_hash: dict[int, list[Tombstone]] = {}
        for tombstone in self._tombstones:
            for hash in (tombstone.whole, *tombstone.fingerprints):
                self._by_hash.setdefault(hash, []).append(tombstone)
        self._lifted: set[Tombstone] = set()
        self._suspect_folders: dict[Path, str] = {}
        """Those that seem to be a guarded or removed folder under a new name, with the reason."""

    def _concerns_root(self, tombstone: Tombstone) -> bool:
        origin, is_inside = self._modules.get(tombstone.module), Path(tombstone.path).is_relative_to(self._root.path)
        is_own = bool(origin and origin.family == self._root.module)
        if tombstone.reason == "foreign":
            return is_inside and not is_own
        if tombstone.reason == "local-only":
            is_guarded_here = self._modules[self._root.module].local_only
            return (not origin or origin.local_only) and (is_own or not is_guarded_here)
        # What one tenant removes says nothing about another's own copy.
        return is_own or is_inside or bool(origin and origin.family not in self._tenants)

    @functools.cached_property
    def _settled_folders(self) -> set[Path]:
        """Those under which a file has been read before. Any other folder is new."""
        paths = [Path(path) for path, file in self._known.items() if file.withheld in _IN_PART]
        return {folder for parent in {path.parent for path in paths} for folder in (parent, *parent.parents)}

    def survey(self, changed: Iterable[str], read: Callable[[str], list[Document]]) -> None:
        """Finds the new folders that are to be withheld whole, since their other files may be just as private."""
        moved = {one for one in self._tombstones if one.folder and not Path(one.path).parent.exists()}
        missing_roots = [one for one in self._tombstones if one.path == one.folder and self._is_still_missing(one)]
        withheld = {path: file.withheld for path, file in self._known.items() if file.withheld in GUARDED}
        if not (moved or missing_roots or withheld):
            return
        for path, reason in withheld.items():
            if Path(path).parent not in self._settled_folders and Path(path).exists():
                new = [folder for folder in self._new_folders(path) if folder != self._root.path]
                self._suspect_folders[new[-1] if new else Path(path).parent] = reason
        for path in changed:
            folder = Path(path).parent
            if folder in self._settled_folders:
                continue
            suspects = [one for one in self._matching(_content(read(path))) if one in moved] if moved else []
            suspects += missing_roots if folder != self._root.path else []
            for tombstone in suspects:
                if self._stands(tombstone, path):
                    # The folder that has moved lies as far above this file as it did above the old one.
                    depth = len(Path(tombstone.path).relative_to(tombstone.folder).parts)
                    suspect = (self._new_folders(path)[:depth] or [folder])[-1]
                    self._suspect_folders[suspect] = _gravest(
                        [tombstone.reason, self._suspect_folders.get(suspect, "")]
                    )

    def _new_folders(self, path: str) -> list[Path]:
        """The folders of this root above a file that no sync has read from, the innermost first."""
        inside = [folder for folder in Path(path).parents if folder.is_relative_to(self._root.path)]
        return [folder for folder in inside if folder not in self._settled_folders]

    def _is_still_missing(self, tombstone: Tombstone) -> bool:
        path = Path(tombstone.path)
        return not path.exists() and any(root.path == path for root in self._store.sources.all_roots())

    def judge(self, path: str, documents: Iterable[Document]) -> Verdict:
        """Decides what of a file may be stored."""
        earlier = self._known[path].withheld if path in self._known else ""
        # Once withheld, a file stays so however it is edited.
        inherited = [earlier, *(self._suspect_folders.get(folder, "") for folder in Path(path).parents)]
        reasons = [why for why in inherited if why not in _IN_PART and not self._is_waived(why, path)]
        if self._tombstones and not reasons:
            documents = list(documents)
            for tombstone in self._matching(_content(documents)):
                if not tombstone.document and self._stands(tombstone, path):
                    reasons.append(tombstone.reason)
        if reasons:
            return Verdict((), _gravest(reasons))
        verdict = self._without_removed_records(path, documents)
        return self._without_copied_text(path, verdict) if self._copies.are_possible else verdict

    def _without_copied_text(self, path: str, verdict: Verdict) -> Verdict:
        documents = list(verdict.documents)
        verdict, copied = verdict._replace(documents=documents), self._copies.found_in(documents)
        if not (copied.is_most or any(copied.excerpts)) or self._store.tombstones.is_lifted_at(path):
            return verdict
        if self._is_named("local-only", path):
            consent = Tombstone("local-only", path, "", "", 0, "")
            self._store.tombstones.put(consent)
            self._store.tombstones.lift(consent)
            return verdict
        if copied.is_most:
            return Verdict((), "local-only")
        copied.cut_from(documents)
        return Verdict([document for document in documents if document.chunks], "excerpt")

    def _without_removed_records(self, path: str, documents: Iterable[Document]) -> Verdict:
        if not any(tombstone.document for tombstone in self._tombstones):
            return Verdict(documents)
        kept, is_news = [], False
        used: set[Tombstone] = set()
        for document in documents:
            content = _content([document])
            matches = [one for one in self._matching(content) if one.document and self._stands(one, path)]
            if not matches:
                kept.append(document)
                continue
            exact = [one for one in matches if (one.path, one.whole) == (path, content.whole) and one not in used]
            is_news |= not exact
            used.update(exact[:1] or matches)
        return Verdict(kept, "record" if used else "", is_news)

    def _matching(self, content: Content) -> list[Tombstone]:
        sharing = {one for hash in (content.whole, *content.hashes) for one in self._by_hash.get(hash, ())}
        return sorted(filter(content.matches, sharing), key=lambda tombstone: tombstone.key)

    def _stands(self, tombstone: Tombstone, path: str) -> bool:
        """Whether a tombstone that a file matches keeps it out. One that the user has overruled is lifted."""
        if tombstone in self._lifted:
            return False
        if self._is_overruled(tombstone, path):
            self._lifted.add(tombstone)
            self._store.tombstones.lift(tombstone)
            return False
        origin = self._modules.get(tombstone.module)
        if tombstone.reason == "local-only" and origin and origin.family == self._root.module:
            if tombstone.path == path:
                # It was only edited.
                self._store.tombstones.delete(tombstone)
            if tombstone.path == path or self._modules[self._root.module].local_only:
                return False
        if tombstone.path == path:
            # A record with an id of its own is kept out by that id, and its text under another id is a new record.
            return not tombstone.document or is_numbered(path, tombstone.document)
        if tombstone.reason == "local-only" and tombstone.module:
            return True
        # While the original is in its place, this is a copy, which the user has made on purpose.
        return scan.has_changed(Path(tombstone.path), "", tombstone.file_hash)

    def _is_overruled(self, tombstone: Tombstone, path: str) -> bool:
        if tombstone.reason != "removed":
            return self._is_named(tombstone.reason, path)
        was_reported = path in self._known and bool(self._known[path].withheld)
        return self._is_named("removed", path) and (was_reported or self._is_named("removed", tombstone.path))

    def _is_waived(self, reason: str, path: str) -> bool:
        """Whether a reason that comes from a file's past, or from its folder, no longer holds."""
        if reason == "local-only" and self._modules[self._root.module].local_only:
            return True
        was_reported = path in self._known and bool(self._known[path].withheld)
        return self._is_named(reason, path) and (was_reported or reason != "removed")

    def _is_named(self, reason: str, path: str) -> bool:
        """Whether the `add` asks for a path plainly enough to overrule this reason."""
        named = [added for added in self._consent.paths if Path(path).is_relative_to(added)]
        if reason == "foreign":
            # Adding the whole folder again is routine, and is no wish for what another module had.
            return any(added != self._root.path and added.is_relative_to(self._root.path) for added in named)
        return bool(named) and (reason == "removed" or self._consent.not_local_only)


def _gravest(reasons: Sequence[str]) -> str:
    return next(reason for reason in CAUSES if reason in reasons)
