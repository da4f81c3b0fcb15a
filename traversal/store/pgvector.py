"""The approximate index of a PostgreSQL store: one HNSW graph for the passages of all its large modules."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from traversal.store.database import Database
from traversal.store.dialect import Busy
from traversal.store.sql import IN, many
from traversal.store.vector_index import NOT_INDEXED, Coverage, ReadBatches


def _literal(vector: NDArray[np.float32]) -> str:
    return f"[{','.join(f'{value:.4g}' for value in vector.tolist())}]"


class PgVector:
    """Provides a `VectorIndex` in the table `nearest`, whose rows are deleted with their passages.

    Half precision is enough, since the index only proposes, and the stored vectors decide.
    """

    trouble = None
    """It fails only with the database."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def coverage(self, epoch: str, module: int) -> Coverage:
        """Says how much of a module is indexed."""
        mark = self._db.meta(f"indexed {epoch} {module}")
        return Coverage(*map(int, mark.split())) if mark else NOT_INDEXED

    def query(self, module: int, vector: NDArray[np.float32], k: int) -> list[int] | None:
        """Proposes the `k` passages nearest to a vector. The scan goes on until it has that many of the module."""
        sql = "SELECT passage FROM nearest WHERE module = ? ORDER BY vector <=> CAST(? AS halfvec) LIMIT ?"
        return self._db.column(sql, module, _literal(vector), k)

    def extend(self, epoch: str, modules: Mapping[int, bool], read_batches: ReadBatches) -> None:
        """Adds the vectors that each module lacks, unless another worker is doing so."""
        try:
            lock = self._db.lock("index").hold(timeout=0)
        except Busy:
            return
        with lock:
            for module, afresh in modules.items():
                highest, size = self.coverage(epoch, module)
                if afresh:
                    # Deleted passages have left the table already, and only the count is out of date.
                    size = self._db.value("SELECT count(*) FROM nearest WHERE module = ?", module)
                    self._db.set_meta(f"indexed {epoch} {module}", f"{highest} {size}")
                for ids, vectors in read_batches(module, highest):
                    self._prepare(epoch, vectors.shape[1])
                    size += len(ids)
                    self._add(module, ids, vectors, (f"indexed {epoch} {module}", f"{ids[-1]} {size}"))
            # A graph is built far more quickly over rows that are there than it is extended.
            self._db.execute(
                "CREATE INDEX IF NOT EXISTS nearest_by_vector ON nearest USING hnsw (vector halfvec_cosine_ops)"
            )
            self._db.execute("ANALYZE nearest")

    def _prepare(self, epoch: str, dimensions: int) -> None:
        """Makes the table anew if it is of another epoch."""
        if self._db.meta("index epoch") == epoch:
            return
        with self._db.write() as db:
            db.execute("DROP TABLE IF EXISTS nearest")
            db.execute(
                "CREATE TABLE nearest (passage BIGINT PRIMARY KEY REFERENCES passages ON DELETE CASCADE, "
                f"module BIGINT NOT NULL, vector halfvec({dimensions:d}) NOT NULL)"
            )
            db.execute("DELETE FROM meta WHERE key LIKE 'indexed %'")
            db.set_meta("index epoch", epoch)

    def _add(self, module: int, ids: list[int], vectors: NDArray[np.float32], mark: tuple[str, str]) -> None:
        with self._db.transaction("record") as db:
            standing = set(db.column(f"SELECT id FROM passages WHERE id {IN}", many(ids)))
            rows = zip(ids, vectors, strict=True)
            db.insert("nearest", [(id, module, _literal(vector)) for id, vector in rows if id in standing])
            db.set_meta(*mark)

    def erase(self, epoch: str, passages: Mapping[int, Sequence[int]]) -> bool:
        """Their rows went with them."""
        return True

    def close(self) -> None:
        """It holds nothing of its own."""
