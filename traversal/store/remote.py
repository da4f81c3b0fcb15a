"""The vector index on a Chroma server, which any number of processes can share.

When the server cannot be reached, searches scan SQLite's vectors, and it is tried again a little later.
"""

import contextlib
import hashlib
import re
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from traversal.errors import UsageError, brief
from traversal.store.vector_index import HNSW, NOT_INDEXED, Coverage, ReadBatches

_READ_TIMEOUT_SECONDS = 5
_RETRY_AFTER_SECONDS = 30
_WRITE_TIMEOUT_SECONDS = 120
_NUMBERS_PER_REQUEST = 1_000_000
"""A server turns down a request of more than about 40 MB."""


class RemoteChroma:
    """Provides a `VectorIndex` on a Chroma server. A failure of the server sets `trouble`, and is never raised."""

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

    def _connect(self) -> Any:
        if self._client is None:
            import chromadb
            from chromadb.config import Settings

            # Chroma's client waits for ever, also while it starts.
            urllib.request.urlopen(f"{self._url}/api/v2/heartbeat", timeout=_READ_TIMEOUT_SECONDS).close()
            address = urlsplit(self._url)
            secure = self._url.startswith("https")
            settings = Settings(_env_file=None, anonymized_telemetry=False)  # type: ignore[call-arg]
            port = address.port or (443 if secure else 80)
            self._client = chromadb.HttpClient(address.hostname or "", port, secure, settings=settings)
        return self._client

    @contextlib.contextmanager
    def _surviving_failure(self, timeout: float) -> Iterator[None]:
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

    def _is_up(self) -> bool:
        """Tells whether there is a client, after connecting if a retry is due."""
        if not self._client and time.monotonic() >= self._retry_at:
            with self._surviving_failure(_READ_TIMEOUT_SECONDS):
                self._connect()
                self.trouble = None
        return bool(self._client)

    def _epoch_prefix(self) -> str:
        return f"{self._store_prefix}-{self._epoch[:12]}-"

    def _collection_name(self, module: int) -> str:
        return f"{self._epoch_prefix()}{module}"

    def coverage(self, epoch: str, module: int) -> Coverage:
        """Says how much of a module is indexed. It asks the server each time, since other processes write too."""
        if not self._is_up():
            return NOT_INDEXED
        from chromadb.errors import NotFoundError

        with self._surviving_failure(_READ_TIMEOUT_SECONDS), contextlib.suppress(NotFoundError):
            if epoch != self._epoch:
                self._epoch = epoch
                self._delete_outdated()
            collection = self._client.get_collection(self._collection_name(module), embedding_function=None)
            self._collections[module] = collection
            marks = collection.metadata or {}
            return Coverage(int(marks.get("highest", 0)), int(marks.get("count", 0)))
        return NOT_INDEXED

    def _delete_outdated(self) -> None:
        """Deletes this store's collections from other epochs."""
        for collection in self._client.list_collections():
            name = collection.name
            if name.startswith(self._store_prefix) and not name.startswith(self._epoch_prefix()):
                self._client.delete_collection(name)

    def query(self, module: int, vector: NDArray[np.float32], k: int) -> list[int] | None:
        """Proposes the `k` passages nearest to a vector. Returns None when the server has failed."""
        with self._surviving_failure(_READ_TIMEOUT_SECONDS):
            result = self._collections[module].query([vector], n_results=k, include=[])
            return [int(id) for id in result["ids"][0]]
        return None

    def extend(self, epoch: str, modules: Mapping[int, bool], read_batches: ReadBatches) -> None:
        """Adds the vectors that each module's collection lacks. One that maps to True is rebuilt from nothing."""
        for module, afresh in modules.items():
            highest, count = NOT_INDEXED if afresh else self.coverage(epoch, module)
            if not self._is_up():
                return
            with self._surviving_failure(_WRITE_TIMEOUT_SECONDS):
                if afresh:
                    self._client.delete_collection(self._collection_name(module))
                collection = self._client.get_or_create_collection(
                    self._collection_name(module), configuration={"hnsw": HNSW}, embedding_function=None
                )
                for ids, vectors in read_batches(module, highest):
                    at_once = max(1, _NUMBERS_PER_REQUEST // len(vectors[0]))
                    for start in range(0, len(ids), at_once):
                        names = [str(id) for id in ids[start : start + at_once]]
                        collection.upsert(ids=names, embeddings=vectors[start : start + at_once])
                    count += len(ids)
                    # The coverage moves only after the vectors are in, and writing one twice does no harm.
                    collection.modify(metadata={"highest": ids[-1], "count": count})

    def erase(self, epoch: str, passages: Mapping[int, Sequence[int]]) -> bool:
        """A server's files are out of reach."""
        return False

    def close(self) -> None:
        """Lets go of the client. The collections stay on the server."""
        self._client = None
