"""Embedded Chroma as a disposable index that proposes passage ids. It holds no text.

Embedded Chroma loses vectors when two processes share it and may crash on damaged files. So one process
owns the folder from opening to closing, and a folder is opened only if it matches its manifest.
"""

import json
import logging
import os
import shutil
import sqlite3
import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from filelock import Timeout
from numpy.typing import NDArray

from traversal.private_files import lock_file, make_private
from traversal.store.vector_index import HNSW, NOT_INDEXED, Coverage, ReadBatches

_CHECKSUM_BLOCK_BYTES = 1 << 20
_ADDED_FOR_ONE_OVERWRITTEN = 10
"""So many vectors can be indexed anew in the time that it takes to overwrite one."""
_DECOY = "0"
_log = logging.getLogger("traversal")
_opened_by: list[int] = []
"""The process that first started Chroma's threads. A fork has none of them, and would wait on them for ever."""


def _noise(count: int, dimensions: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((count, dimensions), np.float32)


def _collection_name(module: int) -> str:
    return f"module-{module}"


class Chroma:
    """Provides a `VectorIndex` in a folder of the store, for the one process that holds the folder's lock."""

    trouble = None
    """A damaged folder is rebuilt, so there is never anything to report."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._manifest = folder / "manifest.json"
        self._folder_lock = lock_file(folder.with_suffix(".lock"))
        self._lock = threading.RLock()
        self._process = os.getpid()
        self._client: Any = None
        self._collections: dict[int, Any] = {}
        self._epoch = ""
        self._marks: dict[str, list[int]] = {}
        """Each module's `Coverage`, in the form that the manifest's JSON has."""

    def coverage(self, epoch: str, module: int) -> Coverage:
        """Says how much of a module is indexed, which is nothing while another process owns the folder."""
        if self._is_inherited():
            return NOT_INDEXED
        with self._lock:
            if not self._take_ownership(epoch):
                return NOT_INDEXED
            return Coverage(*self._marks.get(str(module), NOT_INDEXED))

    def query(self, module: int, vector: NDArray[np.float32], k: int) -> list[int] | None:
        """Proposes the `k` passages nearest to a vector.

        Returns None when the index has failed. It is then discarded, and the next sync rebuilds it.
        """
        with self._lock:
            try:
                if module not in self._collections:
                    name = _collection_name(module)
                    self._collections[module] = self._open().get_collection(name, embedding_function=None)
                result = self._collections[module].query(query_embeddings=[vector], n_results=k, include=[])
            except Exception:
                self._discard()
                return None
            return [int(id) for id in result["ids"][0]]

    def extend(self, epoch: str, modules: Mapping[int, bool], read_batches: ReadBatches) -> None:
        """Adds the vectors that each module's collection lacks. One that maps to True is rebuilt from nothing."""

        def add() -> None:
            for module, afresh in modules.items():
                self._extend_collection(module, afresh, read_batches)
            self._close_client()
            # Vectors pass through Chroma's own SQLite file, and would stay in its free pages.
            with closing(sqlite3.connect(self._folder / "chroma.sqlite3", isolation_level=None)) as own_file:
                own_file.execute("VACUUM")

        self._change(epoch, add)

    def erase(self, epoch: str, passages: Mapping[int, Sequence[int]]) -> bool:
        """Overwrites the vectors of deleted passages with noise. Deleting alone would only mark them in the graph."""
        highest = {module: self.coverage(epoch, module).highest_id for module in passages}
        indexed = {module: [id for id in ids if id <= highest[module]] for module, ids in passages.items()}

        def overwrite() -> None:
            size = sum(Coverage(*mark).size for mark in self._marks.values())
            if sum(map(len, indexed.values())) * _ADDED_FOR_ONE_OVERWRITTEN > size:
                self._discard()
                return
            for module, ids in indexed.items():
                if ids:
                    self._overwrite(module, [str(id) for id in ids])

        return self._change(epoch, overwrite if any(indexed.values()) else None)

    def _overwrite(self, module: int, ids: list[str]) -> None:
        collection = self._open().get_collection(_collection_name(module), embedding_function=None)
        found = collection.get(ids=ids, include=["embeddings"])
        if found["ids"]:
            collection.update(ids=found["ids"], embeddings=_noise(*found["embeddings"].shape))
            collection.delete(ids=found["ids"])

    def _change(self, epoch: str, change: Callable[[], None] | None) -> bool:
        """Changes the folder and writes its manifest anew. False if it is another process's."""
        if self._is_inherited():
            return False
        with self._lock:
            if not self._take_ownership(epoch):
                return False
            if not change:
                return True
            # Without its manifest, a folder that a crash leaves half written is never opened again.
            self._manifest.unlink(missing_ok=True)
            try:
                change()
                self._close_client()
                if self._marks:
                    manifest = {"epoch": epoch, "marks": self._marks, "files": self._checksums()}
                    self._manifest.write_text(json.dumps(manifest), encoding="utf-8")
                    make_private(self._folder)
            except Exception:
                self._discard()
                _log.warning("The vector index could not be written; searches are exact and slower until a sync can.")
            except BaseException:
                self._discard()
                raise
            return True

    def _extend_collection(self, module: int, afresh: bool, read_batches: ReadBatches) -> None:
        name = _collection_name(module)
        self._collections.pop(module, None)
        if afresh and str(module) in self._marks:
            del self._marks[str(module)]
            self._open().delete_collection(name)
        collection = self._open().get_or_create_collection(name, configuration={"hnsw": HNSW}, embedding_function=None)
        highest, count = self._marks.get(str(module), NOT_INDEXED)
        dimensions = 0
        for ids, vectors in read_batches(module, highest):
            collection.upsert(ids=[str(id) for id in ids], embeddings=vectors)
            highest, count = ids[-1], count + len(ids)
            dimensions = vectors.shape[1]
        if dimensions:
            # Chroma keeps its last operation in its log, so that must not be a passage's vector.
            collection.upsert(ids=[_DECOY], embeddings=_noise(1, dimensions))
            collection.delete(ids=[_DECOY])
        self._marks[str(module)] = [highest, count]

    def _is_inherited(self) -> bool:
        """Tells whether this process is a fork. The index then stays the parent's, and searches here are exact."""
        return any(process != os.getpid() for process in (self._process, *_opened_by))

    def _take_ownership(self, epoch: str) -> bool:
        """Locks the folder unless another process has, and discards an index that is damaged or of another epoch."""
        if not self._folder_lock.is_locked:
            try:
                self._folder_lock.acquire(timeout=0)
            except Timeout:
                return False
            self._epoch, self._marks = self._read_manifest()
        if self._epoch != epoch:
            self._discard()
            self._epoch = epoch
        return True

    def _read_manifest(self) -> tuple[str, dict[str, list[int]]]:
        """Returns the epoch and the marks of the folder, or empty ones if its files do not match its manifest."""
        try:
            manifest = json.loads(self._manifest.read_text(encoding="utf-8"))
            if manifest["files"] == self._checksums() and (self._folder / "chroma.sqlite3").stat().st_size:
                return manifest["epoch"], manifest["marks"]
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return "", {}

    def _checksums(self) -> dict[str, int]:
        """Checksums the HNSW graph files. Chroma's own SQLite file changes with every opening, and fails safely."""
        checksums = {}
        for path in sorted(self._folder.glob("*/*")):
            checksum = 0
            with path.open("rb") as file:
                while block := file.read(_CHECKSUM_BLOCK_BYTES):
                    checksum = zlib.crc32(block, checksum)
            checksums[path.relative_to(self._folder).as_posix()] = checksum
        return checksums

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

    def _close_client(self) -> None:
        client = self._client
        self._client = None
        self._collections = {}
        if client is not None:
            client.close()

    def _discard(self) -> None:
        """Deletes the whole index, which a later `extend` builds again."""
        with self._lock:
            self._close_client()
            self._marks = {}
            shutil.rmtree(self._folder, ignore_errors=True)

    def close(self) -> None:
        """Closes Chroma and unlocks the folder, so that another process can own it."""
        if self._is_inherited():
            return
        with self._lock:
            self._close_client()
            self._folder_lock.release(force=True)
