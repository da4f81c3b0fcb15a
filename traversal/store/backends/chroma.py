"""Chroma as a disposable index that proposes passage ids, in a folder of the store or on a server. It holds no text.

When it fails, searches scan the store's own vectors.
"""

import contextlib
import hashlib
import json
import logging
import os
import re
import shutil
import sqlite3
import threading
import time
import urllib.request
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from filelock import Timeout
from numpy.typing import NDArray

from traversal.errors import UsageError, brief
from traversal.private_files import lock_file, make_private
from traversal.store.indexes.vectors import NOT_INDEXED, IndexCoverage, ReadBatches

_CHECKSUM_BLOCK_BYTES = 1 << 20
_ADDED_FOR_ONE_OVERWRITTEN = 10
"""So many vectors can be indexed anew in the time that it takes to overwrite one."""
_READ_TIMEOUT_SECONDS = 5
_RETRY_AFTER_SECONDS = 30
_WRITE_TIMEOUT_SECONDS = 120
_NUMBERS_PER_REQUEST = 1_000_000
"""A server turns down a request of more than about 40 MB."""
# A lower sync_threshold than the default keeps Chroma from re-indexing its newest vectors at each opening.
_HNSW = {"space": "cosine", "ef_search": 400, "sync_threshold": 2}
_DECOY = "0"
_log = logging.getLogger("traversal")
_opened_by: list[int] = []
"""The process that first started Chroma's threads. A fork has none of them, and would wait on them for ever."""


def _noise(count: int, dimensions: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((count, dimensions), np.float32)


def _settings() -> Any:
    from chromadb.config import Settings

    # A `.env` file in the working folder could otherwise choose which classes Chroma loads.
    return Settings(_env_file=None, anonymized_telemetry=False)  # type: ignore[call-arg]


class Chroma:
    """A `VectorIndex` with a collection for each module. Its host says where those are, and what a failure means."""

    def __init__(self, host: "Folder | Server") -> None:
        self._host = host

    @property
    def trouble(self) -> str | None:
        """A warning while a server is out of order."""
        return self._host.trouble

    def coverage(self, epoch: str, module: int) -> IndexCoverage:
        """Says how much of a module is indexed."""
        return self._host.coverage(epoch, module)

    def close(self) -> None:
        """Releases the index."""
        self._host.close()

    def query(self, module: int, vector: NDArray[np.float32], k: int) -> list[int] | None:
        """Proposes the `k` passages nearest to a vector. Returns None when the index has failed."""
        with self._host.reading():
            result = self._host.collection(module).query(query_embeddings=[vector], n_results=k, include=[])
            return [int(id) for id in result["ids"][0]]
        return None

    def extend(self, epoch: str, modules: Mapping[int, bool], read_batches: ReadBatches) -> None:
        """Adds the vectors that each module's collection lacks. One that maps to True is rebuilt from nothing."""
        covered = {module: self.coverage(epoch, module) for module in modules}
        if self._host.is_ours(epoch):
            with self._host.writing():
                for module, afresh in modules.items():
                    self._extend(module, covered[module], afresh, read_batches)
                self._host.compact()

    def _extend(self, module: int, covered: IndexCoverage, afresh: bool, read_batches: ReadBatches) -> None:
        client, name = self._host.client(), self._host.name(module)
        if afresh and covered.size:
            client.delete_collection(name)
        collection = client.get_or_create_collection(name, configuration={"hnsw": _HNSW}, embedding_function=None)
        highest, count = NOT_INDEXED if afresh else covered
        for ids, vectors in read_batches(module, highest):
            at_once = max(1, _NUMBERS_PER_REQUEST // vectors.shape[1])
            for start in range(0, len(ids), at_once):
                names = [str(id) for id in ids[start : start + at_once]]
                collection.upsert(ids=names, embeddings=vectors[start : start + at_once])
            # Chroma keeps its last operation in its log, so that must not be a passage's vector.
            collection.upsert(ids=[_DECOY], embeddings=_noise(1, vectors.shape[1]))
            collection.delete(ids=[_DECOY])
            # The coverage moves only after the vectors are in, and writing one twice does no harm.
            count += len(ids)
            self._host.mark(module, collection, IndexCoverage(ids[-1], count))

    def erase(self, epoch: str, passages: Mapping[int, Sequence[int]]) -> bool:
        """Takes the vectors of deleted passages out of a folder's files. A server's are out of reach."""
        return isinstance(self._host, Folder) and self._host.erase(epoch, passages)


class Folder:
    """Embedded Chroma, which loses vectors when two processes share it and may crash on damaged files.

    So one process owns the folder from opening to closing, and it is opened only if it matches its manifest.
    """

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
        """Each module's `IndexCoverage`, in the form that the manifest's JSON has."""

    def name(self, module: int) -> str:
        """Of a module's collection."""
        return f"module-{module}"

    def is_ours(self, epoch: str) -> bool:
        """Whether this process may use the index."""
        if self._is_inherited():
            return False
        with self._lock:
            return self._take_ownership(epoch)

    def coverage(self, epoch: str, module: int) -> IndexCoverage:
        """Says how much of a module is indexed, which is nothing while another process owns the folder."""
        if not self.is_ours(epoch):
            return NOT_INDEXED
        with self._lock:
            return IndexCoverage(*self._marks.get(str(module), NOT_INDEXED))

    def mark(self, module: int, collection: Any, covered: IndexCoverage) -> None:
        """Notes a coverage for the manifest."""
        self._marks[str(module)] = list(covered)

    def collection(self, module: int) -> Any:
        """A module's."""
        if module not in self._collections:
            self._collections[module] = self.client().get_collection(self.name(module), embedding_function=None)
        return self._collections[module]

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """An error ends the block quietly and discards the index, which the next sync rebuilds."""
        with self._lock:
            try:
                yield
            except Exception:
                self._discard()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Without its manifest, a folder that a crash leaves half written is never opened again."""
        with self._lock:
            self._manifest.unlink(missing_ok=True)
            try:
                yield
                self._close_client()
                if self._marks:
                    manifest = {"epoch": self._epoch, "marks": self._marks, "files": self._checksums()}
                    self._manifest.write_text(json.dumps(manifest), encoding="utf-8")
                    make_private(self._folder)
            except Exception:
                self._discard()
                _log.warning("The vector index could not be written; searches are exact and slower until a sync can.")
            except BaseException:
                self._discard()
                raise

    def compact(self) -> None:
        """Vectors pass through Chroma's own SQLite file, and would stay in its free pages."""
        self._close_client()
        with closing(sqlite3.connect(self._folder / "chroma.sqlite3", isolation_level=None)) as own_file:
            own_file.execute("VACUUM")

    def erase(self, epoch: str, passages: Mapping[int, Sequence[int]]) -> bool:
        """Overwrites the vectors with noise, since deleting alone would only mark them. False if it is not ours."""
        if not self.is_ours(epoch):
            return False
        highest = {module: self.coverage(epoch, module).highest_id for module in passages}
        indexed = {module: [str(id) for id in ids if id <= highest[module]] for module, ids in passages.items()}
        count = sum(map(len, indexed.values()))
        if count * _ADDED_FOR_ONE_OVERWRITTEN > sum(size for _, size in self._marks.values()):
            self._discard()
        elif count:
            with self.writing():
                for module in filter(indexed.get, indexed):
                    found = self.collection(module).get(ids=indexed[module], include=["embeddings"])
                    if found["ids"]:
                        self.collection(module).update(ids=found["ids"], embeddings=_noise(*found["embeddings"].shape))
                        self.collection(module).delete(ids=found["ids"])
        return True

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

    def client(self) -> Any:
        """Opens it if need be."""
        if self._client is None:
            import chromadb
            from chromadb.api.shared_system_client import SharedSystemClient

            _opened_by[:] = [os.getpid()]
            try:
                self._client = chromadb.PersistentClient(str(self._folder), settings=_settings())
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


class Server:
    """A Chroma server, which any number of processes can share. A failure sets `trouble`, and is never raised."""

    def __init__(self, url: str, folder: Path) -> None:
        if not re.fullmatch(r"https?://[^\s/?#@]+/?", url):
            raise UsageError("The Chroma address is not a plain http(s) one; write it like http://127.0.0.1:8000.")
        self._url = url.rstrip("/")
        self._lock = threading.RLock()
        # A copy of a store has the same epoch, and would otherwise write into the original's collections.
        self._store_prefix = f"traversal-{hashlib.sha256(str(folder).encode()).hexdigest()[:12]}"
        self._client: Any = None
        self._collections: dict[int, Any] = {}
        self._retry_at = 0.0
        self._epoch = ""
        self.trouble: str | None = None

    def name(self, module: int | str) -> str:
        """Of a module's collection."""
        return f"{self._store_prefix}-{self._epoch[:12]}-{module}"

    def is_ours(self, epoch: str) -> bool:
        """Whether it is up. It connects if a retry is due, and deletes this store's collections of other epochs."""
        if (self._client or time.monotonic() >= self._retry_at) and (not self._client or epoch != self._epoch):
            with self.reading():
                self._epoch = epoch
                for collection in self.client().list_collections():
                    if collection.name.startswith(self._store_prefix) and not collection.name.startswith(self.name("")):
                        self._client.delete_collection(collection.name)
                self.trouble = None
        return bool(self._client)

    def client(self) -> Any:
        """Connects if need be."""
        if self._client is None:
            import chromadb

            # Chroma's client waits for ever, also while it starts.
            urllib.request.urlopen(f"{self._url}/api/v2/heartbeat", timeout=_READ_TIMEOUT_SECONDS).close()
            address, secure = urlsplit(self._url), self._url.startswith("https")
            port = address.port or (443 if secure else 80)
            self._client = chromadb.HttpClient(address.hostname or "", port, secure, settings=_settings())
            self._client._server._session.timeout = _READ_TIMEOUT_SECONDS
        return self._client

    def coverage(self, epoch: str, module: int) -> IndexCoverage:
        """Says how much of a module is indexed. It asks the server each time, since other processes write too."""
        if self.is_ours(epoch):
            from chromadb.errors import NotFoundError

            with self.reading(), contextlib.suppress(NotFoundError):
                self._collections[module] = self._client.get_collection(self.name(module), embedding_function=None)
                marks = self._collections[module].metadata or {}
                return IndexCoverage(int(marks.get("highest", 0)), int(marks.get("count", 0)))
        return NOT_INDEXED

    def mark(self, module: int, collection: Any, covered: IndexCoverage) -> None:
        """Keeps a coverage with its collection."""
        collection.modify(metadata={"highest": covered.highest_id, "count": covered.size})

    def collection(self, module: int) -> Any:
        """As `coverage` last found it."""
        return self._collections[module]

    @contextlib.contextmanager
    def reading(self, timeout: float = _READ_TIMEOUT_SECONDS) -> Iterator[None]:
        """Runs calls to the server. An error ends the block quietly, and drops the client until it is time to retry."""
        try:
            with self._lock:
                if self._client:
                    self._client._server._session.timeout = timeout
                yield
        except Exception as error:
            self._client = None
            self._collections = {}
            self._retry_at = time.monotonic() + _RETRY_AFTER_SECONDS
            self.trouble = (
                f"The Chroma server at {self._url} failed ({brief(error, 80)}), so searches are exact and slower; "
                "start it, or leave out --chroma-url."
            )

    def writing(self) -> AbstractContextManager[None]:
        """As `reading`, with more time."""
        return self.reading(_WRITE_TIMEOUT_SECONDS)

    def compact(self) -> None:
        """That is the server's own business."""

    def close(self) -> None:
        """Lets go of the client. The collections stay on the server."""
        self._client = None
