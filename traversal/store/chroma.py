"""Embedded Chroma as a disposable index that proposes passage ids. It holds no text.

Embedded Chroma loses vectors when two processes share it and may crash on damaged files. So one process
owns the folder from opening to closing, and a folder is opened only if it matches its manifest.
"""

import json
import logging
import os
import shutil
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

Batch = tuple[list[int], NDArray[np.float32]]

# A lower sync_threshold than the default keeps Chroma from re-indexing its newest vectors at each opening.
HNSW = {"space": "cosine", "ef_search": 400, "sync_threshold": 2}
_log = logging.getLogger("traversal")
_opened_by: list[int] = []
"""The process that first started Chroma's threads. A fork has none of them, and would wait on them for ever."""


class Chroma:
    trouble = None
    """A damaged folder is rebuilt, so there is never anything to report."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manifest = folder / "manifest.json"
        self._owner = FileLock(f"{folder}.lock", thread_local=False)
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._client: Any = None
        self._collections: dict[int, Any] = {}
        self._epoch = ""
        self._marks: dict[str, list[int]] = {}
        """For each module: the highest passage id in its collection, and how many it holds."""

    def indexed(self, epoch: str, module: int) -> tuple[int, int]:
        """The highest id and the number of vectors in a module's collection; zeros if it cannot be used."""
        if self._is_inherited():
            return 0, 0
        with self._lock:
            highest, count = self._marks.get(str(module), (0, 0)) if self._own(epoch) else (0, 0)
            return highest, count

    def query(self, module: int, vector: NDArray[np.float32], k: int) -> list[int] | None:
        """None when the index has failed; it is then discarded, and the next sync rebuilds it."""
        with self._lock:
            try:
                if module not in self._collections:
                    self._collections[module] = self._open().get_collection(f"module-{module}", embedding_function=None)
                found = self._collections[module].query(query_embeddings=[vector], n_results=k, include=[])
            except Exception:
                self.discard()
                return None
            return [int(id) for id in found["ids"][0]]

    def extend(self, epoch: str, work: Mapping[int, bool], rows: Callable[[int, int], Iterator[Batch]]) -> None:
        """Adds each module's newer rows. `work` says for each whether to start its collection afresh."""
        if self._is_inherited():
            return
        with self._lock:
            if not self._own(epoch):
                return
            # Without its manifest, a folder that a crash leaves half written is never opened again.
            self._manifest.unlink(missing_ok=True)
            try:
                for module, afresh in work.items():
                    self._extend(module, afresh, rows)
                self._shut()
                manifest = {"epoch": epoch, "marks": self._marks, "files": self._checksums()}
                self._manifest.write_text(json.dumps(manifest), encoding="utf-8")
            except Exception:
                self.discard()
                _log.warning("The vector index could not be written; searches are exact and slower until a sync can.")
            except BaseException:
                self.discard()
                raise

    def _extend(self, module: int, afresh: bool, rows: Callable[[int, int], Iterator[Batch]]) -> None:
        name = f"module-{module}"
        self._collections.pop(module, None)
        if afresh and str(module) in self._marks:
            del self._marks[str(module)]
            self._open().delete_collection(name)
        collection = self._open().get_or_create_collection(name, configuration={"hnsw": HNSW}, embedding_function=None)
        highest, count = self._marks.get(str(module), (0, 0))
        for ids, vectors in rows(module, highest):
            collection.upsert(ids=[str(id) for id in ids], embeddings=vectors)
            highest, count = ids[-1], count + len(ids)
        self._marks[str(module)] = [highest, count]

    def _is_inherited(self) -> bool:
        """After a fork the index stays the parent's, and this process scans vectors exactly."""
        return any(process != os.getpid() for process in (self._process, *_opened_by))

    def _own(self, epoch: str) -> bool:
        if not self._owner.is_locked:
            try:
                self._owner.acquire(timeout=0)
            except Timeout:
                return False
            self._epoch, self._marks = self._read_manifest()
        if self._epoch != epoch:
            self.discard()
            self._epoch = epoch
        return True

    def _read_manifest(self) -> tuple[str, dict[str, list[int]]]:
        try:
            manifest = json.loads(self._manifest.read_text(encoding="utf-8"))
            if manifest["files"] == self._checksums() and (self._folder / "chroma.sqlite3").stat().st_size:
                return manifest["epoch"], manifest["marks"]
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return "", {}

    def _checksums(self) -> dict[str, int]:
        """Of the graph files. Chroma's own SQLite file changes with every opening, and fails safely."""
        sums = {}
        for path in sorted(self._folder.glob("*/*")):
            total = 0
            with path.open("rb") as file:
                while chunk := file.read(1 << 20):
                    total = zlib.crc32(chunk, total)
            sums[path.relative_to(self._folder).as_posix()] = total
        return sums

    def _open(self) -> Any:
        if self._client is None:
            import chromadb
            from chromadb.api.shared_system_client import SharedSystemClient
            from chromadb.config import Settings

            _opened_by[:] = [os.getpid()]
            # A `.env` file in the working folder could otherwise choose which classes Chroma loads.
            settings = Settings(_env_file=None, anonymized_telemetry=False)  # type: ignore[call-arg]
            try:
                self._client = chromadb.PersistentClient(str(self._folder), settings=settings)
            except Exception:
                # Chroma remembers a client that failed to start, and would hand it out for the rebuilt folder too.
                SharedSystemClient._identifier_to_system.pop(str(self._folder), None)
                raise
        return self._client

    def _shut(self) -> None:
        client, self._client, self._collections = self._client, None, {}
        if client is not None:
            client.close()

    def discard(self) -> None:
        with self._lock:
            self._shut()
            self._marks = {}
            shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        if self._is_inherited():
            return
        with self._lock:
            self._shut()
            self._owner.release(force=True)
