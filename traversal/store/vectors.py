"""Nearest passages by vector: Chroma proposes for large modules, and SQLite's vectors decide."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from traversal.documents import Module, View
from traversal.store.chroma import Batch, Chroma
from traversal.store.database import IN, Database, many
from traversal.store.remote import RemoteChroma
from traversal.store.scope import visible

Vector = NDArray[np.float32]
Block = tuple[NDArray[np.int64], NDArray[np.int64], Vector]
"""Passage ids, their twin numbers and their vectors."""

INDEX_FROM = 1000
"""Smaller modules are scanned exactly."""
_UNINDEXED = 250
"""So many newer rows are scanned sooner than the index is written again."""
_SAMPLE = 256

_SELECT = "SELECT p.id, p.twin, vector FROM passages p JOIN vectors ON passage = p.id WHERE"


def _block(rows: Sequence[Any]) -> Block:
    ids, twins, blobs = zip(*rows, strict=True) if rows else ((), (), ())
    matrix = np.frombuffer(b"".join(blobs), np.float32).reshape(len(ids), -1 if rows else 0)
    return np.array(ids, np.int64), np.array(twins, np.int64), matrix


def _best(blocks: Iterable[Block], vector: Vector, k: int) -> list[int]:
    """Of passages with the same text only the nearest is kept, so that copies cannot fill the list."""
    filled = [(ids, twins, matrix @ vector) for ids, twins, matrix in blocks if len(ids)]
    if not filled:
        return []
    ids, twins, scores = (np.concatenate(part) for part in zip(*filled, strict=True))
    best: dict[int, int] = {}
    for row in np.lexsort((ids, -scores)):
        best.setdefault(int(twins[row]), int(ids[row]))
        if len(best) == k:
            break
    return list(best.values())


class Vectors:
    def __init__(self, database: Database, url: str | None) -> None:
        self._db = database
        self._chroma = RemoteChroma(url, database.folder) if url else Chroma(database.folder / "chroma")
        self._remote = bool(url)
        self._scans: dict[int, tuple[object, Block]] = {}
        self._samples: dict[int, tuple[object, Vector]] = {}
        self._sizes: dict[int, tuple[int, int]] = {}

    @property
    def trouble(self) -> str | None:
        return self._chroma.trouble

    def check(self) -> str | None:
        if self._remote:
            self._chroma.indexed(self._epoch(), 0)
        return self.trouble

    def _is_indexed(self, module: Module) -> bool:
        """Vectors give much of their text away, so those of a local-only module stay off a server."""
        return self._size(module) >= INDEX_FROM and not (self._remote and module.local_only)

    def of(self, ids: Iterable[int]) -> dict[int, Vector]:
        rows = self._db.rows(f"SELECT passage, vector FROM vectors WHERE passage {IN}", many(ids))
        return {id: np.frombuffer(blob, np.float32) for id, blob in rows}

    def nearest(self, view: View, module: Module, vector: Vector, k: int) -> list[int]:
        if not view.within and self._is_indexed(module):
            highest, _ = self._chroma.indexed(self._epoch(), module.id)
            if highest and (proposed := self._chroma.query(module.id, vector, 3 * k)) is not None:
                seen, args = visible(view)
                rows = self._db.rows(
                    f"{_SELECT} p.id {IN} AND +p.module = ? AND {seen}", many(proposed), module.id, *args
                )
                # Too few are left when the nearest vectors belong to copies or to deleted passages.
                if len({row[1] for row in rows}) >= k:
                    return _best([_block(rows), self._scan(view, module, highest)], vector, k)
        return _best([self._scan(view, module, 0)], vector, k)

    def sample(self, module: Module) -> Vector:
        """Evenly spread, for routing. Masks are ignored, so that a compression does not move the router."""
        key = module.revision, self._epoch()
        if self._samples.get(module.id, (None,))[0] != key:
            ids = self._db.column("SELECT id FROM passages WHERE module = ? ORDER BY id", module.id)
            chosen = {ids[n * len(ids) // _SAMPLE] for n in range(_SAMPLE)} if ids else ()
            self._samples[module.id] = key, np.array(list(self.of(chosen).values()))
        return self._samples[module.id][1]

    def _scan(self, view: View, module: Module, after: int) -> Block:
        key = (module, after, view.scope, view.any_frame, module.version and self._db.meta("drafts"))
        cached = self._scans.get(module.id)
        if not cached or cached[0] != key:
            seen, args = visible(view)
            rows = self._db.rows(f"{_SELECT} p.module = ? AND p.id > ? AND {seen}", module.id, after, *args)
            cached = self._scans[module.id] = key, _block(rows)
        return cached[1]

    def _size(self, module: Module) -> int:
        if self._sizes.get(module.id, (-1, 0))[0] != module.revision:
            self._sizes[module.id] = module.revision, self._count(module, 0)
        return self._sizes[module.id][1]

    def _count(self, module: Module, after: int) -> int:
        return int(self._db.value("SELECT count(*) FROM passages WHERE module = ? AND id > ?", module.id, after))

    def _epoch(self) -> str:
        return self._db.meta("epoch") or ""

    def refresh(self, modules: Iterable[Module]) -> None:
        """Brings the index up to date from SQLite, unless another process owns it."""
        epoch, work = self._epoch(), {}
        if self._remote or (self._db.folder / "chroma").exists():
            # Taking ownership is what discards an outdated folder, also when no module is large any more.
            self._chroma.indexed(epoch, 0)
        for module in modules:
            if self._is_indexed(module):
                size = self._size(module)
                highest, held = self._chroma.indexed(epoch, module.id)
                newer = self._count(module, highest)
                mostly_deleted = held - (size - newer) > size // 4
                if newer > _UNINDEXED or mostly_deleted:
                    work[module.id] = mostly_deleted
        if work:
            self._chroma.extend(epoch, work, self._batches)

    def _batches(self, module: int, after: int) -> Iterator[Batch]:
        sql = f"{_SELECT} p.module = ? AND p.id > ? ORDER BY p.id LIMIT 5000"
        while rows := self._db.rows(sql, module, after):
            ids, _, matrix = _block(rows)
            yield ids.tolist(), matrix
            after = rows[-1][0]

    def close(self) -> None:
        self._chroma.close()
