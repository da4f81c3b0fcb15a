"""Brings the store in step with one added folder or file."""

import hashlib
import os
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path

from traversal.documents import Document
from traversal.ingest import episodes, fields, formats, scan
from traversal.ingest.report import Problem, Report
from traversal.ingest.source import Source
from traversal.protocols import Embedder
from traversal.store import Store
from traversal.store.sources import File, Root
from traversal.store.writer import searchable_chunk

Progress = Callable[[str, float], None]
"""Takes the name of the work and the fraction of it that is done."""

_BATCH = 128
"""Passages embedded between commits: the most that a crash can cost, bar one long document."""
_MAX_PROBLEMS = 100


@dataclass
class _Open:
    """A file whose documents are being stored."""

    path: str
    id: int | None = None


class Sync:
    def __init__(
        self,
        store: Store,
        embedder: Embedder,
        readers: formats.FileReaders,
        root: Root,
        report: Report,
        progress: Progress,
        zone: tzinfo | None,
    ) -> None:
        self._zone, self._readers = zone, readers
        self._store, self._embedder, self._root = store, embedder, root
        self._report, self._progress = report, progress
        self._texts: list[str] = []
        self._writes: list[Callable[[dict[str, bytes]], object]] = []
        self._shown = self._reached = 0.0
        self._gone: dict[str, list[tuple[str, int]]] = {}
        """The paths and ids of deleted files, by hash: a new file with the same bytes is one of them, renamed."""

    def run(self) -> None:
        store, root = self._store, self._root
        known = store.sources.files(root)
        self._removals = store.sources.removals(root)
        elsewhere = {str(other.path) for other in store.sources.all_roots()} | {str(store.folder)}
        removed = {path for path, record in self._removals if not record}
        # Opening the store without an application's reader, as the CLI does, must not lose what that reader read.
        kept = {path for path, file in known.items() if file.reader and not self._readers.custom_name(path)}
        listing = scan.scan(root, elsewhere, removed, lambda path: path in kept or self._readers.can_read(path))
        self._report.skipped += [Problem(path=printable(path), cause=cause) for path, cause in listing.skipped]
        if not known and listing.skipped:
            self._report.met(
                Problem(path=str(root.path), cause=f"{len(listing.skipped)} skipped; `traversal sync` says why")
            )
        self._warn_of_changes({path: known[path] for path in kept if path in listing.files})
        changed = {
            path: status
            for path, status in listing.files.items()
            if path not in kept and not self._is_current(path, status, known.get(path))
        }
        self._report.unchanged += len(listing.files) - len(changed)
        gone = {p: f for p, f in known.items() if p not in listing.files and not p.startswith(tuple(listing.closed))}
        for path, file in sorted(gone.items()):
            self._gone.setdefault(file.hash, []).append((path, file.id))
        total, done = sum(status.st_size for status in changed.values()) or 1, 0
        for path, status in sorted(changed.items()):
            self._file(path, status, known.get(path), done / total, status.st_size / total)
            done += status.st_size
        self._flush()
        # Deletions come last, so that a renamed file finds its vectors under the old name.
        self._report.removed += store.writer.drop_files([file.id for file in gone.values()])
        for path, file in sorted(store.sources.files(root).items()) if changed or gone else sorted(known.items()):
            if file.problems:
                listed = self._report.problems if store.sources.hashes(file.id) else self._report.skipped
                listed += [Problem(path=path, line=line, cause=cause) for line, cause in file.problems]

    def _is_current(self, path: str, status: os.stat_result, known: File | None) -> bool:
        return known is not None and (known.stamp, known.reader) == (
            scan.stamp(status),
            self._readers.custom_name(path),
        )

    def _warn_of_changes(self, unreadable: dict[str, File]) -> None:
        for path, file in sorted(unreadable.items()):
            if file.hash and scan.has_changed(Path(path), file.stamp, file.hash):
                self._report.warnings.append(
                    f"{path} has changed, and only the reader {file.reader} reads it; sync with that in `formats`."
                )

    def _name(self, path: str) -> str:
        base = self._root.path if self._root.is_folder else self._root.path.parent
        return unicodedata.normalize("NFC", Path(path).relative_to(base).as_posix())

    def _documents(self, path: str, file: int) -> dict[str, int]:
        """By the part of their names that a rename leaves alone."""
        called = self._name(path)
        return {name.removeprefix(called): id for name, id in self._store.sources.documents(file).items()}

    def _file(self, path: str, status: os.stat_result, known: File | None, before: float, share: float) -> None:
        writer, stamp = self._store.writer, scan.trusted_stamp(status)
        source = Source(self._name(path), b"", [], Path(path), self._zone)
        try:
            source.data = Path(path).read_bytes()
            hash = scan.content_hash(source.data)
        except OSError as error:
            source.problems.append((None, f"it cannot be opened ({error.strerror})"))
            stamp = hash = ""
        reader = self._readers.custom_name(path)
        if known and hash and (hash, reader) == (known.hash, known.reader):
            self._report.unchanged += 1
            if stamp:
                self._writes.append(lambda _: writer.close_file(replace(known, stamp=stamp)))
            return
        old = self._store.sources.hashes(known.id) if known else {}
        file, ids, passed = _Open(path), [], 0
        for document in self._readers.read(source):
            fields.fill(document, source.stem, self._root.frame)
            if document.kind == "source":
                episodes.journal(document, source.stem if document.id == source.name else "", self._zone)
            passed += sum(len(cut.text) for cut in document.chunks)
            self._reached = before + share * min(1, passed / len(source.data))
            if (path, document.id) not in self._removals:
                ids.append(document.id)
                self._document(file, document, old.get(document.id))
        self._report.read += bool(ids)
        if source.try_again:
            stamp = hash = ""
        problems = source.problems[:_MAX_PROBLEMS]
        if more := len(source.problems) - len(problems):
            problems.append((None, f"and {more} more problems"))

        for line, cause in problems:
            if cause != formats.NO_TEXT:
                self._report.met(Problem(path=path, line=line, cause=cause))

        def close(_: object) -> None:
            self._report.removed += writer.keep_only(self._id(file), ids)
            writer.close_file(File(self._id(file), stamp, hash, problems, reader))
            if hash and self._gone.get(hash):
                was, now = self._documents(*self._gone[hash].pop(0)), self._documents(path, self._id(file))
                self._store.learned_links.hand_over({id: now[name] for name, id in was.items() if name in now})

        self._writes.append(close)

    def _id(self, file: _Open) -> int:
        file.id = file.id or self._store.writer.open_file(self._root, file.path)
        return file.id

    def _document(self, file: _Open, document: Document, old_hash: str | None) -> None:
        hash = hashlib.sha256(repr(document).encode()).hexdigest()
        if hash == old_hash:
            return
        self._report.added += old_hash is None
        self._report.updated += old_hash is not None
        self._texts += [searchable_chunk(document, cut) for cut in document.chunks]
        put = self._store.writer.put
        self._writes.append(lambda vectors: put(self._root.module, self._id(file), document, hash, vectors))
        if len(self._texts) >= _BATCH:
            self._flush()

    def _flush(self) -> None:
        """Embeds outside the transaction, so that other processes never wait for the model."""
        vectors = self._store.writer.known_vectors(self._texts)
        missing = [text for text in dict.fromkeys(self._texts) if text not in vectors]
        for start in range(0, len(missing), _BATCH):
            self._progress(self._root.path.name, self._shown + (self._reached - self._shown) * start / len(missing))
            texts = missing[start : start + _BATCH]
            self._embedder.prepare()
            vectors.update(zip(texts, (row.tobytes() for row in self._embedder.embed(texts)), strict=True))
        if self._writes:
            with self._store.writer.transaction():
                if self._texts:
                    self._store.writer.claim_embedder(self._embedder.name)
                for write in self._writes:
                    write(vectors)
        self._report.embedded += len(missing)
        self._texts, self._writes, self._shown = [], [], self._reached


def printable(path: str) -> str:
    return path.encode(errors="replace").decode()
