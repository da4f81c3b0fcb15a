"""The approximate index of a PostgreSQL store: one HNSW graph for the passages of all its large modules."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from traversal.errors import TraversalError, UsageError
from traversal.store.backends.postgres_sql import INDEX_TABLE, quoted
from traversal.store.database import IN, Busy, Database, many
from traversal.store.indexes.vectors import NOT_INDEXED, IndexCoverage, ReadBatches

_OLDEST_PGVECTOR = (0, 8)
_MOST_DIMENSIONS = 4000
"""That an HNSW graph takes."""
_INSTALLED = (
    "SELECT CAST(nspname AS text), extversion FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace "
    "WHERE extname = 'vector'"
)
_OWN_SCHEMA = "SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = (SELECT tableoid FROM format)"


def install(database: Database) -> str:
    """Returns the quoted schema that has pgvector. In a database that lacks it, that becomes the store's own."""
    name = database.dialect.name
    if not database.rows(_INSTALLED):
        own = database.value(_OWN_SCHEMA)
        try:
            database.execute(f"CREATE EXTENSION vector SCHEMA {own}")
        except TraversalError as error:
            remedy = "Install it on the server, and have an administrator run CREATE EXTENSION vector."
            raise UsageError(f"{name} lacks the extension pgvector. {error} {remedy}") from None
    [(schema, version)] = database.rows(_INSTALLED)
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_PGVECTOR:
        raise UsageError(f"The database {name} has pgvector {version}, and 0.8 is needed; upgrade it.")
    if not database.value("SELECT has_schema_privilege(CAST(? AS text), 'USAGE')", schema):
        raise UsageError(f"The user of {name} may not use pgvector; GRANT USAGE ON SCHEMA {quoted(schema)} to them.")
    return quoted(schema)


def _literal(vector: NDArray[np.float32]) -> str:
    return f"[{','.join(f'{value:.4g}' for value in vector[:_MOST_DIMENSIONS].tolist())}]"


class PgVector:
    """Provides a `VectorIndex` in a table whose rows are deleted with their passages.

    Half precision and the first dimensions are enough, since the index only proposes, and the stored vectors decide.
    """

    trouble = None
    """It fails only with the database."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._extension = ""
        """The quoted schema of pgvector's names, once the table is known to be there."""

    def _has_vectors(self) -> bool:
        """They go when pgvector is dropped, as it is with the schema of another store that had installed it."""
        if not self._extension and "vector" in self._db.dialect.columns(self._db, INDEX_TABLE):
            self._extension = install(self._db)
        return bool(self._extension)

    def coverage(self, epoch: str, module: int) -> IndexCoverage:
        """Says how much of a module is indexed."""
        mark = self._db.meta(f"indexed {epoch} {module}")
        return IndexCoverage(*map(int, mark.split())) if mark and self._has_vectors() else NOT_INDEXED

    def query(self, module: int, vector: NDArray[np.float32], k: int) -> list[int] | None:
        """Proposes the `k` passages nearest to a vector. The scan goes on until it has that many of the module."""
        distance = f"vector OPERATOR({self._extension}.<=>) CAST(? AS {self._extension}.halfvec)"
        sql = f"SELECT passage FROM {INDEX_TABLE} WHERE module = ? ORDER BY {distance} LIMIT ?"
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
                if afresh and size:
                    # Deleted passages have left the table already, and only the count is out of date.
                    size = self._db.value(f"SELECT count(*) FROM {INDEX_TABLE} WHERE module = ?", module)
                    self._db.set_meta(f"indexed {epoch} {module}", f"{highest} {size}")
                for ids, vectors in read_batches(module, highest):
                    self._prepare(epoch, vectors.shape[1])
                    size += len(ids)
                    self._add(module, ids, vectors, (f"indexed {epoch} {module}", f"{ids[-1]} {size}"))
            # A graph is built far more quickly over rows that are there than it is extended.
            graph = f"hnsw (vector {self._extension}.halfvec_cosine_ops)"
            self._db.execute(f"CREATE INDEX IF NOT EXISTS {INDEX_TABLE}_by_vector ON {INDEX_TABLE} USING {graph}")
            self._db.execute(f"ANALYZE {INDEX_TABLE}")

    def _prepare(self, epoch: str, dimensions: int) -> None:
        """Makes the table anew if it is of another epoch."""
        made_in = self._db.meta("index epoch")
        if made_in == epoch and self._has_vectors():
            return
        with self._db.write() as db:
            self._extension = install(db)
            if made_in and db.dialect.columns(db, INDEX_TABLE):
                db.execute(f"DROP TABLE {INDEX_TABLE}")
            vector = f"{self._extension}.halfvec({min(dimensions, _MOST_DIMENSIONS):d})"
            db.execute(
                f"CREATE TABLE {INDEX_TABLE} (passage BIGINT PRIMARY KEY REFERENCES passages ON DELETE CASCADE, "
                f"module BIGINT NOT NULL, vector {vector} NOT NULL)"
            )
            db.execute("DELETE FROM meta WHERE key LIKE 'indexed %'")
            db.set_meta("index epoch", epoch)

    def _add(self, module: int, ids: list[int], vectors: NDArray[np.float32], mark: tuple[str, str]) -> None:
        with self._db.transaction("record") as db:
            standing = set(db.column(f"SELECT id FROM passages WHERE id {IN}", many(ids)))
            rows = zip(ids, vectors, strict=True)
            db.insert(INDEX_TABLE, [(id, module, _literal(vector)) for id, vector in rows if id in standing])
            db.set_meta(*mark)

    def erase(self, epoch: str, passages: Mapping[int, Sequence[int]]) -> bool:
        """Their rows went with them."""
        return True

    def close(self) -> None:
        """It holds nothing of its own."""
