"""The vector index on a Chroma server, which any number of processes can share.

When the server cannot be reached, searches scan SQLite's vectors, and it is tried again a little later.
"""

import contextlib
import hashlib
import re
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from traversal.errors import UsageError, brief
from traversal.store.chroma import HNSW, Batch

_PATIENCE = 5
_RETRY_AFTER = 30
_WRITING = 120


class RemoteChroma:
    def __init__(self, url: str, folder: Path) -> None:
        if not re.fullmatch(r"https?://[^\s/?#@]+/?", url):
            raise UsageError("The Chroma address is not a plain http(s) one; write it like http://127.0.0.1:8000.")
        self._url, self._lock = url.rstrip("/"), threading.RLock()
        # A copy of a store has the same epoch, and would otherwise write into the original's collections.
        self._store = f"traversal-{hashlib.sha256(str(folder).encode()).hexdigest()[:12]}"
        self._client: Any = None
        self._collections: dict[int, Any] = {}
        self._retry_at, self._epoch = 0.0, ""
        self.trouble: str | None = None

    def _connect(self) -> Any:
        if self._client is None:
            import chromadb
            from chromadb.config import Settings

            # Chroma's client waits for ever, also while it starts.
            urllib.request.urlopen(f"{self._url}/api/v2/heartbeat", timeout=_PATIENCE).close()
            address, secure = urlsplit(self._url), self._url.startswith("https")
            settings = Settings(_env_file=None, anonymized_telemetry=False)  # type: ignore[call-arg]
            port = address.port or (443 if secure else 80)
            self._client = chromadb.HttpClient(address.hostname or "", port, secure, settings=settings)
        return self._client

    @contextlib.contextmanager
    def _trying(self, seconds: float) -> Iterator[None]:
        try:
            with self._lock:
                if self._client:
                    self._client._server._session.timeout = seconds
                yield
        except Exception as error:
            self._client, self._collections, self._retry_at = None, {}, time.monotonic() + _RETRY_AFTER
            self.trouble = (
                f"The Chroma server at {self._url} failed ({brief(error, 80)}), so searches are exact and slower; "
                "start it, or leave out --chroma-url."
            )

    def _is_up(self) -> bool:
        if not self._client and time.monotonic() >= self._retry_at:
            with self._trying(_PATIENCE):
                self._connect()
                self.trouble = None
        return bool(self._client)

    def _name(self, module: int) -> str:
        return f"{self._store}-{self._epoch[:12]}-{module}"

    def indexed(self, epoch: str, module: int) -> tuple[int, int]:
        """Asked anew each time, since other processes write too."""
        if not self._is_up():
            return 0, 0
        from chromadb.errors import NotFoundError

        with self._trying(_PATIENCE), contextlib.suppress(NotFoundError):
            if epoch != self._epoch:
                self._epoch = epoch
                self._delete_outdated()
            collection = self._collections[module] = self._client.get_collection(
                self._name(module), embedding_function=None
            )
            marks = collection.metadata or {}
            return int(marks.get("highest", 0)), int(marks.get("count", 0))
        return 0, 0

    def _delete_outdated(self) -> None:
        for collection in self._client.list_collections():
            if collection.name.startswith(self._store) and not collection.name.startswith(self._name(0)[:-1]):
                self._client.delete_collection(collection.name)

    def query(self, module: int, vector: NDArray[np.float32], k: int) -> list[int] | None:
        with self._trying(_PATIENCE):
            return [int(id) for id in self._collections[module].query([vector], n_results=k, include=[])["ids"][0]]
        return None

    def extend(self, epoch: str, work: Mapping[int, bool], rows: Callable[[int, int], Iterator[Batch]]) -> None:
        """The mark moves only after the vectors are in, and writing one twice does no harm."""
        for module, afresh in work.items():
            highest, count = (0, 0) if afresh else self.indexed(epoch, module)
            if not self._is_up():
                return
            with self._trying(_WRITING):
                if afresh:
                    self._client.delete_collection(self._name(module))
                collection = self._client.get_or_create_collection(
                    self._name(module), configuration={"hnsw": HNSW}, embedding_function=None
                )
                for ids, vectors in rows(module, highest):
                    collection.upsert(ids=[str(id) for id in ids], embeddings=vectors)
                    collection.modify(metadata={"highest": ids[-1], "count": (count := count + len(ids))})

    def close(self) -> None:
        self._client = None
