"""Brings the store in step with one added folder or file."""

import contextlib
import functools
import os
import unicodedata
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from pathlib import Path

from traversal import formats
from traversal.documents import Document
from traversal.formats import fields, messages
from traversal.formats.source import LOST_PARTS, MAX_FILE, Source, stamp
from traversal.ingest import Problem, Report, masking, scan
from traversal.ingest.batches import BatchWriter, Vectors
from traversal.ingest.cutting import FORGOTTEN, ForgottenText
from traversal.ingest.screening import CAUSES, GUARDED, Consent, Screen
from traversal.ingest.tombstones import TombstoneWriter
from traversal.models import Embedder
from traversal.store import Store
from traversal.store.database import Lock
from traversal.store.records.passage_rows import searchable_chunk
from traversal.store.records.sources import File, Root
from traversal.text.words import counted

Progress = Callable[[str, float], None]
"""Takes the name of the work and the fraction of it that is done."""

_MAX_PROBLEMS_PER_FILE = 100


@dataclass
class _PendingFile:
    """A file whose documents are being stored."""

    path: str
    id: int | None = None
    """None until the first write makes the file's row."""
    document_ids: list[str] = field(default_factory=list)
    """The documents that it holds now. Any others that the store has for it are dropped."""


def _relative_name(root: Root, path: str) -> str:
    base = root.path if root.is_folder else root.path.parent
    return unicodedata.normalize("NFC", Path(path).relative_to(base).as_posix())


class RootSync:
    """One pass over one root, which stores new and changed files and drops deleted ones."""

    def __init__(
        self,
        store: Store,
        embedder: Embedder,
        readers: formats.FileReaders,
        root: Root,
        report: Report,
        progress: Progress,
        zone: tzinfo | None,
        consent: Consent,
        lock: Lock,
    ) -> None:
        self._store = store
        self._readers = readers
        self._root = root
        self._report = report
        self._zone = zone
        self._consent = consent
        self._batches = BatchWriter(store, embedder, lock, functools.partial(progress, root.path.name))
        self._removals: set[tuple[str, str]] = set()
        """What the user removed: a path, and a document's id or "" for all of it."""
        self._deleted_by_hash: dict[str, list[tuple[str, int]]] = {}
        """The paths and ids of deleted files. A new file with the same bytes is one of them, renamed."""

    @functools.cached_property
    def _departures(self) -> TombstoneWriter:
        return TombstoneWriter(self._store)

    def run(self) -> scan.Listing | None:
        """Syncs the root, and adds what it did to the report. The caller holds the root's lock.

        Returns what it found on disk, unless the next sync has work to do even if none of that changes.
        """
        known = self._store.sources.files(self._root)
        self._removals = self._load_removals()
        # Opening the store without an application's reader, as the CLI does, must not lose what that reader read.
        lacking_reader = {path for path, file in known.items() if file.reader and not self._readers.custom_name(path)}
        listing = self._list_files(lacking_reader, is_first_sync=not known)
        self._warn_of_changes({path: known[path] for path in lacking_reader if path in listing.files})

        changed = {
            path: status
            for path, status in listing.files.items()
            if path not in lacking_reader and not self._is_current(path, status, known.get(path))
        }
        self._report.unchanged += len(listing.files) - len(changed)
        unlisted = (*listing.unlisted_folders, *self._unmounted(listing, known))
        deleted = {
            path: file for path, file in known.items() if path not in listing.files and not path.startswith(unlisted)
        }
        for path, file in sorted(deleted.items()):
            self._deleted_by_hash.setdefault(file.hash, []).append((path, file.id))

        if changed or deleted:
            self._departures.note_moves()
        self._warn_of_emptied(listing, deleted, changed)
        self._sync_files(changed, known)
        # Deletions come last, so that a renamed file finds its vectors under the old name.
        self._report.removed += self._store.writer.drop_files([file.id for file in deleted.values()])
        if any(file.edition < formats.EDITION and file.hash for file in known.values()):
            self._report_upgrade(known, listing)
        stored = self._store.sources.files(self._root) if changed or deleted else known
        self._report_stored_problems(stored)
        self._report_withheld(stored)
        databases = list(filter(formats.is_database, stored.keys() & listing.files.keys()))
        for path in databases:
            self._store.writer.note_table_state(stored[path].id, scan.table_state(path))
        return None if databases or not listing.files or not all(file.stamp for file in stored.values()) else listing

    def _report_upgrade(self, known: dict[str, File], listing: scan.Listing) -> None:
        """Says what better readers have changed, since a question's own sync prints no report."""
        reread = sum(
            known[path].edition < formats.EDITION and not known[path].reader for path in known.keys() & listing.files
        )
        if reread:
            new = len(listing.files.keys() - known.keys())
            self._report.warnings.append(
                f"The readers have improved, so {counted(reread, 'file')} in {self._root.path} "
                f"{'was' if reread == 1 else 'were'} read again, and {new:,} more for the first time."
            )

    def _load_removals(self) -> set[tuple[str, str]]:
        sources = self._store.sources
        for removal in sources.removals(self._root):
            if removal.kind == "untraced":
                self._departures.trace_old_removal(self._root, removal, self._peek)
        return {(removal.path, removal.document) for removal in sources.removals(self._root)}

    def _unsynced(self, root: Root) -> Iterator[Document]:
        """The documents of another root that no sync has stored as they are now."""
        sources = self._store.sources
        known, inner = sources.files(root), {str(one.path) for one in sources.roots_under(root.path)}
        for path, status in scan.list_files(root, inner, (), self._readers.cause_to_skip).files.items():
            if path not in known or known[path].stamp != stamp(status):
                yield from self._peek(path, root)

    def _peek(self, path: str, root: Root | None = None) -> list[Document]:
        """A file's documents, for screening alone. Whatever is wrong with it is reported when it is really read."""
        with contextlib.suppress(OSError):
            if not self._readers.cause_to_skip(path) and Path(path).is_file() and Path(path).stat().st_size <= MAX_FILE:
                source = self._source(path, root or self._root)
                source.data = Path(path).read_bytes()
                documents = list(self._readers.read(source))
                for document in documents:
                    masking.mask_document(document)
                return documents
        return []

    def _unmounted(self, listing: scan.Listing, known: dict[str, File]) -> list[str]:
        """The subfolders whose file system has gone, each ending in a separator. Their files are not deleted."""
        earlier = self._store.sources.mounts(self._root)
        holding_files = [mount for mount in earlier if any(path.startswith(mount + os.sep) for path in known)]
        gone = [mount for mount in holding_files if mount not in listing.mounts and scan.is_unmounted(mount)]
        if sorted([*listing.mounts, *gone]) != earlier:
            self._store.sources.set_mounts(self._root, sorted([*listing.mounts, *gone]))
        self._report.warnings += map(scan.missing, gone)
        return [mount + os.sep for mount in gone]

    def _warn_of_emptied(self, listing: scan.Listing, deleted: dict[str, File], changed: Collection[str]) -> None:
        """A mount that was never seen as one, such as a bind mount, leaves just an empty folder when it goes."""
        moved = {Path(path).name for path in changed}
        lost = [path for path in deleted if Path(path).name not in moved]
        for folder in listing.empty_folders:
            count = sum(path.startswith(folder + os.sep) for path in lost)
            if count > 1:
                self._report.warnings.append(
                    f"{folder} is now empty, so its {count} files were erased from the store; "
                    "if it is a drive, mount it and sync again."
                )

    def _report_withheld(self, files: dict[str, File]) -> None:
        """Warns at every sync of files that may be another module's, since the user has a choice to make."""
        for reason in (*GUARDED, "excerpt"):
            paths = sorted(path for path, file in files.items() if file.withheld == reason)
            if paths:
                extent = "" if reason in GUARDED else " in part"
                others = f" (as are {len(paths) - 1} more)" if len(paths) > 1 else ""
                self._report.warnings.append(f"{paths[0]} is withheld{extent}{others}: {CAUSES[reason]}.")

    def _list_files(self, lacking_reader: set[str], *, is_first_sync: bool) -> scan.Listing:
        """Scans the root, and reports what the scan skipped."""
        inner_roots = self._store.sources.roots_under(self._root.path)
        owned_elsewhere = {self._store.name, *(str(root.path) for root in inner_roots)}
        removed = {path for path, document_id in self._removals if not document_id}

        def cause_by_name(path: str) -> str | None:
            return None if path in lacking_reader else self._readers.cause_to_skip(path)

        listing = scan.list_files(self._root, owned_elsewhere, removed, cause_by_name)
        self._report.skipped += [Problem(path=scan.printable(path), cause=cause) for path, cause in listing.skipped]
        if is_first_sync and listing.skipped:
            cause = f"{len(listing.skipped)} skipped; `traversal sync` says why"
            self._report.note_new_problem(Problem(path=str(self._root.path), cause=cause))
        return listing

    def _is_current(self, path: str, status: os.stat_result, known: File | None) -> bool:
        """Whether the store has the file with this stamp, and from the reader that would read it now."""
        if known is None:
            return False
        return known.stamp == stamp(status) and self._has_same_reader(path, known)

    def _has_same_reader(self, path: str, known: File) -> bool:
        return known.reader == self._readers.custom_name(path) and known.edition >= formats.EDITION

    def _warn_of_changes(self, lacking_reader: dict[str, File]) -> None:
        for path, file in sorted(lacking_reader.items()):
            if file.hash and scan.has_changed(Path(path), file.stamp, file.hash):
                self._report.warnings.append(
                    f"{path} has changed, and only the reader {file.reader} reads it; sync with that in `formats`."
                )

    def _report_stored_problems(self, files: dict[str, File]) -> None:
        """Lists every file's problems, old and new. A file that gave no document counts as skipped."""
        for path, file in sorted(files.items()):
            self._report.left_out += [Problem(path=path, cause=kind) for kind in file.omissions if kind != LOST_PARTS]
            if not file.problems:
                continue
            problems = [Problem(path=path, line=line, cause=cause) for line, cause in file.problems]
            if self._store.sources.hashes(file.id):
                self._report.problems += problems
            else:
                self._report.skipped += problems

    def _sync_files(self, changed: dict[str, os.stat_result], known: dict[str, File]) -> None:
        if not changed:
            return
        self._screen = Screen(self._store, self._root, known, self._consent, self._unsynced)
        self._forgotten = ForgottenText(self._store.forgotten.text_of(self._root.module))
        self._keeps_secrets = self._store.sources.keeps_secrets(self._root.module)
        self._screen.survey(changed, self._peek)
        total_bytes = sum(status.st_size for status in changed.values()) or 1
        done_bytes = 0
        for path, status in sorted(changed.items()):
            self._sync_file(path, status, known.get(path), done_bytes / total_bytes, status.st_size / total_bytes)
            done_bytes += status.st_size
        self._batches.queue(lambda _: self._store.forgotten.add_text(self._root.module, self._forgotten.learned))
        self._batches.flush()
        self._report.embedded += self._batches.embedded

    def _sync_file(self, path: str, status: os.stat_result, known: File | None, done: float, share: float) -> None:
        """Reads one file and queues its writes. `done` and `share` are the fractions of the work before and in it."""
        stamp = scan.trusted_stamp(status)
        source = self._source(path, self._root)
        try:
            source.data = Path(path).read_bytes()
            content_hash = scan.content_hash(source.data)
        except OSError as error:
            source.problems.append((None, f"it cannot be opened ({error.strerror})"))
            stamp = content_hash = ""
        is_unchanged = known is not None and bool(content_hash) and known.hash == content_hash
        if known and is_unchanged and self._has_same_reader(path, known):
            self._report.unchanged += 1
            if stamp:
                self._batches.queue(lambda _: self._store.writer.close_file(replace(known, stamp=stamp)))
            return

        old_hashes = self._store.sources.hashes(known.id) if known else {}
        file = _PendingFile(path)
        characters_read = 0
        verdict = self._screen.judge(path, self._read_documents(source))
        for reason in GUARDED:
            if verdict.withheld == reason:
                self._departures.note_withheld(self._root, path, content_hash, reason, self._peek(path))
        for document in verdict.documents:
            characters_read += sum(len(chunk.text) for chunk in document.chunks)
            self._batches.fraction_read = done + share * min(1, characters_read / len(source.data))
            if (path, document.id) not in self._removals:
                file.document_ids.append(document.id)
                self._queue_document(file, document, old_hashes.get(document.id))
        if file.document_ids:
            self._report.read += 1
            self._report.reread += is_unchanged
            lines = dict.fromkeys(source.masked_lines)
            self._report.masked += [Problem(path=path, line=line, cause=masking.SECRETS) for line in lines]
        if source.try_again:
            stamp = content_hash = ""
        if verdict.withheld and verdict.is_news:
            source.problems.append((None, CAUSES[verdict.withheld]))
        problems = self._report_new_problems(path, source)

        def finish(_vectors: object) -> None:
            reader = self._readers.custom_name(path)
            omissions = sorted(source.omissions) if file.document_ids else []
            id = self._file_id(file)
            row = File(id, stamp, content_hash, problems, reader, verdict.withheld, omissions, formats.EDITION)
            self._finish_file(file, row)

        self._batches.queue(finish)

    def _source(self, path: str, root: Root) -> Source:
        """A file as its reader gets it, but for its bytes."""
        encoding = root.encoding_of(Path(path))
        return Source(_relative_name(root, path), b"", path=Path(path), zone=self._zone, encoding=encoding)

    def _read_documents(self, source: Source) -> Iterator[Document]:
        """The file's documents, with the frames, chapters and days that their folder and names imply.

        They are without what the user has had forgotten, and their secrets are masked.
        """
        speakers = self._store.forgotten.speakers_in(str(source.path)) if self._forgotten.has_old else []
        for document in self._readers.read(source):
            fields.fill(document, source.stem, self._root.frame)
            if document.kind == "source":
                is_whole_file = document.id == source.name
                messages.date_journal_entries(document, source.stem if is_whole_file else "", self._zone)
            if self._forgotten.cut_from(document, speakers):
                source.omissions.add(FORGOTTEN)
            lines = [] if self._keeps_secrets else masking.mask_document(document)
            if lines:
                source.omissions.add(masking.SECRETS)
                source.masked_lines += lines
                # A sentence that was forgotten is known as it was stored.
                self._forgotten.cut_from(document)
            if document.chunks:
                yield document

    def _report_new_problems(self, path: str, source: Source) -> list[tuple[int | None, str]]:
        """Reports the problems of a file just read, up to a limit, and returns them for storing."""
        distinct = list(dict.fromkeys(source.problems))
        problems = distinct[:_MAX_PROBLEMS_PER_FILE]
        left_out = len(distinct) - len(problems)
        if left_out:
            problems.append((None, f"and {left_out} more problems"))
        for line, cause in problems:
            if cause not in (formats.NO_TEXT, CAUSES["local-only"], CAUSES["foreign"], CAUSES["excerpt"]):
                self._report.note_new_problem(Problem(path=path, line=line, cause=cause))
        return problems

    def _queue_document(self, file: _PendingFile, document: Document, old_hash: str | None) -> None:
        """Queues a document to be embedded and stored, unless the store already has it as it is."""
        content_hash = scan.content_hash(repr(document).encode())
        if content_hash == old_hash:
            return
        if old_hash is None:
            self._report.added += 1
        else:
            self._report.updated += 1

        def put(vectors: Vectors) -> None:
            self._store.writer.put(self._root.module, self._file_id(file), document, content_hash, vectors)

        def put_part(positions: list[int], vectors: Vectors) -> None:
            self._store.writer.put_part(self._root.module, self._file_id(file), document, positions, vectors)

        texts = [searchable_chunk(document, chunk) for chunk in document.chunks]
        self._batches.queue_document(texts, put, put_part)

    def _file_id(self, file: _PendingFile) -> int:
        """The id of the file's row, which is opened on first use so that it falls in the batch's transaction."""
        file.id = file.id or self._store.writer.open_file(self._root, file.path)
        return file.id

    def _finish_file(self, file: _PendingFile, row: File) -> None:
        """Drops the documents that the file no longer holds, and marks it as wholly stored."""
        self._report.removed += self._store.writer.keep_only(row.id, file.document_ids)
        self._store.writer.close_file(row)
        if row.hash and self._deleted_by_hash.get(row.hash):
            self._follow_rename(file.path, row)

    def _follow_rename(self, path: str, row: File) -> None:
        """Moves the user's aliases and links to this file from a deleted one with the same content."""
        old_path, old_id = self._deleted_by_hash[row.hash].pop(0)
        old = self._documents_by_suffix(old_path, old_id)
        new = self._documents_by_suffix(path, row.id)
        self._store.learned_links.hand_over({id: new[suffix] for suffix, id in old.items() if suffix in new})

    def _documents_by_suffix(self, path: str, file_id: int) -> dict[str, int]:
        """A file's documents by the part of their names that a rename leaves alone, such as `#2` of `log.json#2`."""
        file_name = _relative_name(self._root, path)
        return {name.removeprefix(file_name): id for name, id in self._store.sources.documents(file_id).items()}
