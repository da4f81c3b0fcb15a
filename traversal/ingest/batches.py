"""Embeds and commits a sync's passages a batch at a time, so that a crash costs little."""

import functools
from collections.abc import Callable

from traversal.models import Embedder
from traversal.store import Store
from traversal.store.database import Lock

Vectors = dict[str, bytes]
"""Those of one batch, by text."""
Write = Callable[[Vectors], object]
"""A change to the store that waits for its batch to be embedded."""

_BATCH_PASSAGES = 128
"""Passages embedded between commits: about the most that a crash can cost."""


class BatchWriter:
    """Queues writes with the texts whose vectors they need, and commits them once there is a batch of those."""

    def __init__(self, store: Store, embedder: Embedder, lock: Lock, progress: Callable[[float], None]) -> None:
        self._store = store
        self._embedder = embedder
        self._lock = lock
        self._progress = progress
        self._texts: list[str] = []
        self._writes: list[Write] = []
        self._fraction_stored = 0.0
        self.fraction_read = 0.0
        """The share of the sync's work that has been queued, which the caller keeps up to date."""
        self.embedded = 0
        """Passages so far."""

    def queue(self, write: Write) -> None:
        """Queues a write that needs no vector."""
        self._writes.append(write)

    def queue_document(self, texts: list[str], put: Write, put_part: Callable[[list[int], Vectors], object]) -> None:
        """Queues a document. A long one is first stored in parts, which `put_part` is given as places in `texts`."""
        if len(texts) > _BATCH_PASSAGES:
            self._store_in_parts(texts, put_part)
        self._texts += texts
        self._writes.append(put)
        if len(self._texts) >= _BATCH_PASSAGES:
            self.flush()

    def _store_in_parts(self, texts: list[str], put_part: Callable[[list[int], Vectors], object]) -> None:
        """Embeds and commits a long document's new passages a batch at a time, all but the last."""
        known = self._store.writer.known_vectors(texts)
        new = sorted({text: position for position, text in enumerate(texts) if text not in known}.values())
        start_fraction, end_fraction = self._fraction_stored, self.fraction_read
        for end in range(_BATCH_PASSAGES, len(new), _BATCH_PASSAGES):
            positions = new[end - _BATCH_PASSAGES : end]
            self.fraction_read = start_fraction + (end_fraction - start_fraction) * end / len(new)
            self._texts += [texts[position] for position in positions]
            self._writes.append(functools.partial(put_part, positions))
            self.flush()
        self.fraction_read = end_fraction

    def flush(self) -> None:
        """Embeds the queued passages, and then commits the queued writes in one transaction."""
        # Embedding stays outside the transaction, so that other processes never wait for the model.
        vectors = self._store.writer.known_vectors(self._texts)
        missing = [text for text in dict.fromkeys(self._texts) if text not in vectors]
        fraction_queued = self.fraction_read - self._fraction_stored
        for start in range(0, len(missing), _BATCH_PASSAGES):
            self._progress(self._fraction_stored + fraction_queued * start / len(missing))
            texts = missing[start : start + _BATCH_PASSAGES]
            self._embedder.prepare()
            for text, vector in zip(texts, self._embedder.embed(texts), strict=True):
                vectors[text] = vector.tobytes()
        if self._writes:
            with self._store.writer.transaction():
                self._lock.check()
                if self._texts:
                    self._store.writer.claim_embedder(self._embedder.name)
                for write in self._writes:
                    write(vectors)
        self.embedded += len(missing)
        self._texts, self._writes = [], []
        self._fraction_stored = self.fraction_read
