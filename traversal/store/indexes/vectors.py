"""Nearest passages by vector, which an index proposes and the stored vectors decide; and the change of embedder."""

import itertools
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from traversal.documents import Module, View, searchable
from traversal.store.database import IN, Database, many
from traversal.store.records import facts
from traversal.store.schema import PLAIN_VECTORS
from traversal.store.scope import visible

VectorBatch = tuple[list[int], NDArray[np.float32]]
"""Passage ids in rising order, and their vectors."""
ReadBatches = Callable[[int, int], Iterator[VectorBatch]]
"""Takes a module and a passage id, and yields the module's vectors after that id."""

Vector = NDArray[np.float32]
"""One embedding, or a matrix with an embedding in each row."""
INDEX_FROM = 1000
"""The number of passages from which a module is indexed. Smaller modules are scanned exactly."""
_SCANNED_FOR_ONE_QUESTION = 50_000
"""So many vectors are read in less time than it takes to open Chroma."""
_MAX_UNINDEXED = 250
"""Up to this many new passages, scanning them is cheaper than writing the index again."""
_REBUILD_FRACTION = 0.25
"""A collection is rebuilt when its deleted vectors outnumber this fraction of the module's passages."""
_PROPOSALS_PER_HIT = 3
_SAMPLE_SIZE = 256
_BATCH_SIZE = 5000
_ERASURE = "erase from index"
_SELECT = "SELECT p.id, p.twin, vector FROM passages p JOIN vectors ON passage = p.id WHERE"

EmbedTexts = Callable[[list[str], bool], list[bytes]]
"""Takes texts, and whether they are questions."""
_NEXT_BATCH = (
    "SELECT p.id, title, heading, context, body FROM passages p JOIN documents d ON d.id = p.document "
    "WHERE p.id > (SELECT coalesce(max(passage), 0) FROM pending_vectors) ORDER BY p.id LIMIT 128"
)
"""Selects the first passages that have no new vector yet."""


class IndexCoverage(NamedTuple):
    """Says how much of a module the index holds. Passage ids only rise, so it lacks just those above `highest_id`."""

    highest_id: int
    size: int
    """The number of vectors, including those of passages that have been deleted since."""


NOT_INDEXED = IndexCoverage(0, 0)


class VectorIndex(Protocol):
    """Proposes the passages near a vector, from one collection for each module.

    An `epoch` is the store's token for its present vectors. Whatever was indexed under another is thrown away.
    """

    @property
    def trouble(self) -> str | None:
        """Gives a warning for the user while the index is out of order."""

    def coverage(self, epoch: str, module: int) -> IndexCoverage:
        """Says how much of a module is indexed, which is nothing while the index cannot be used."""

    def query(self, module: int, vector: NDArray[np.float32], k: int) -> list[int] | None:
        """Proposes the `k` passages nearest to a vector, or returns None on failure. `coverage` must come first."""

    def extend(self, epoch: str, modules: Mapping[int, bool], read_batches: ReadBatches) -> None:
        """Adds the vectors that each module's collection lacks. One that maps to True is rebuilt from nothing."""

    def erase(self, epoch: str, passages: Mapping[int, Sequence[int]]) -> bool:
        """Takes the vectors of each module's deleted passages out of its files. False if it cannot do so now."""

    def close(self) -> None:
        """Releases the index."""


class _Block(NamedTuple):
    """Holds the vectors of some passages, with one row of each array for each passage."""

    ids: NDArray[np.int64]
    content_hashes: NDArray[np.int64]
    matrix: Vector


def _block_from_rows(rows: Sequence[Any]) -> _Block:
    if not rows:
        return _Block(np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 0), np.float32))
    ids, content_hashes, blobs = zip(*rows, strict=True)
    matrix = np.frombuffer(b"".join(blobs), np.float32).reshape(len(ids), -1)
    return _Block(np.array(ids, np.int64), np.array(content_hashes, np.int64), matrix)


def _nearest_distinct(blocks: Iterable[_Block], vector: Vector, k: int) -> list[int]:
    """Picks the `k` nearest passages. Of those with the same text only one counts, so copies cannot fill the list."""
    filled = [block for block in blocks if len(block.ids)]
    if not filled:
        return []
    ids = np.concatenate([block.ids for block in filled])
    content_hashes = np.concatenate([block.content_hashes for block in filled])
    scores = np.concatenate([block.matrix @ vector for block in filled])
    id_by_content: dict[int, int] = {}
    for row in np.lexsort((ids, -scores)):
        id_by_content.setdefault(int(content_hashes[row]), int(ids[row]))
        if len(id_by_content) == k:
            break
    return list(id_by_content.values())


class Vectors:
    """Reads passages' vectors, searches them, and keeps the approximate index up to date."""

    def __init__(self, database: Database, index: VectorIndex, is_remote: bool) -> None:
        """`is_remote` says that the index is on a Chroma server."""
        self._db, self._index, self._is_remote = database, index, is_remote
        self.is_for_one_question = False
        """Set by a process that will end after it."""
        # Caches by module. Each value is paired with the state of the store for which it holds.
        self._scans: dict[int, tuple[object, _Block]] = {}
        self._samples: dict[int, tuple[object, Vector]] = {}
        self._sizes: dict[int, tuple[int, int]] = {}

    @property
    def trouble(self) -> str | None:
        """Gives a warning for the user if the Chroma server has failed, and None otherwise."""
        return self._index.trouble

    def check(self) -> str | None:
        """Tries the Chroma server, if there is one, and returns `trouble`."""
        if self._is_remote:
            self._index.coverage(self._epoch(), 0)
        return self.trouble

    def _is_indexed(self, module: Module) -> bool:
        # Vectors give much of their text away, so those of a local-only module stay off a server.
        is_barred = self._db.dialect.is_read_only or (self._is_remote and module.local_only)
        return not is_barred and self._size(module) >= INDEX_FROM

    def of(self, ids: Iterable[int]) -> dict[int, Vector]:
        """Maps each of these passages to its vector. Deleted ones are left out."""
        rows = self._db.rows(f"SELECT passage, vector FROM vectors WHERE passage {IN}", many(ids))
        return {id: np.frombuffer(blob, np.float32) for id, blob in rows}

    def nearest(self, view: View, module: Module, vector: Vector, k: int) -> list[int]:
        """Finds the module's `k` passages in the view that are nearest to a vector, the nearest first."""
        blocks = self._candidates_from_index(view, module, vector, k) or [self._scan(view, module, after=0)]
        return _nearest_distinct(blocks, vector, k)

    def _candidates_from_index(self, view: View, module: Module, vector: Vector, k: int) -> list[_Block] | None:
        """Returns what the index proposes, and the passages that are newer than it. None calls for an exact scan."""
        if view.is_narrowed or not self._is_indexed(module):
            return None
        is_embedded = self._db.dialect.folder and not self._is_remote
        if self.is_for_one_question and is_embedded and self._size(module) <= _SCANNED_FOR_ONE_QUESTION:
            return None
        highest_id = self._index.coverage(self._epoch(), module.id).highest_id
        if not highest_id:
            return None
        proposed = self._index.query(module.id, vector, _PROPOSALS_PER_HIT * k)
        if proposed is None:
            return None
        in_view, args = visible(view)
        rows = self._db.rows(f"{_SELECT} p.id {IN} AND +p.module = ? AND {in_view}", many(proposed), module.id, *args)
        # Too few are left when the nearest vectors belong to copies, or to passages that are deleted or filtered out.
        if len({content_hash for _, content_hash, _ in rows}) < k:
            return None
        return [_block_from_rows(rows), self._scan(view, module, after=highest_id)]

    def sample(self, module: Module) -> Vector:
        """Returns the vectors of passages spread evenly over a module, by which questions are routed to it.

        Masks are ignored, so that a compression does not move the router.
        """
        state = module.revision, self._epoch()
        cached = self._samples.get(module.id)
        if not cached or cached[0] != state:
            ids = self._db.column("SELECT id FROM passages WHERE module = ? ORDER BY id", module.id)
            chosen = {ids[n * len(ids) // _SAMPLE_SIZE] for n in range(_SAMPLE_SIZE)} if ids else ()
            vectors = list(self.of(chosen).values())
            cached = self._samples[module.id] = state, np.array(vectors)
        return cached[1]

    def _scan(self, view: View, module: Module, after: int) -> _Block:
        """Loads the vectors of the module's passages in the view with an id above `after`."""
        # A version's number can be used again once it is discarded, with other masks.
        discarded_drafts = self._db.meta("drafts") if module.version else None
        state = (module, after, view.scope, view.only, view.any_frame, discarded_drafts)
        cached = self._scans.get(module.id)
        if not cached or cached[0] != state:
            in_view, args = visible(view)
            rows = self._db.rows(f"{_SELECT} p.module = ? AND p.id > ? AND {in_view}", module.id, after, *args)
            cached = self._scans[module.id] = state, _block_from_rows(rows)
        return cached[1]

    def _size(self, module: Module) -> int:
        """Counts the module's passages, once for each revision."""
        revision, size = self._sizes.get(module.id, (None, 0))
        if revision != module.revision:
            size = self._db.value("SELECT passages FROM sizes WHERE module = ?", module.id) or 0
            self._sizes[module.id] = module.revision, size
        return size

    def _count_after(self, module: Module, after: int) -> int:
        return int(self._db.value("SELECT count(*) FROM passages WHERE module = ? AND id > ?", module.id, after))

    def _epoch(self) -> str:
        return self._db.meta("epoch") or ""

    def refresh(self, modules: Iterable[Module]) -> None:
        """Brings the index up to date, unless another process owns it."""
        folder = self._db.dialect.folder
        has_files = self._is_remote or bool(folder and (folder / "chroma").exists())
        self._erase_deleted(has_files)
        epoch = self._epoch()
        if has_files:
            # Taking ownership is what discards an outdated folder, also when no module is large any more.
            self._index.coverage(epoch, 0)
        outdated: dict[int, bool] = {}
        for module in modules:
            if not self._is_indexed(module):
                continue
            size = self._size(module)
            coverage = self._index.coverage(epoch, module.id)
            unindexed = self._count_after(module, coverage.highest_id)
            deleted = coverage.size - (size - unindexed)
            needs_rebuild = deleted > _REBUILD_FRACTION * size
            if unindexed > _MAX_UNINDEXED or needs_rebuild:
                outdated[module.id] = needs_rebuild
        if outdated:
            self._index.extend(epoch, outdated, self._read_batches)

    def request_erasure(self) -> None:
        """Has the next `refresh` take the vectors of all deleted passages out of the index's files."""
        self._db.set_meta(_ERASURE, uuid.uuid4().hex)

    def _erase_deleted(self, has_files: bool) -> None:
        if self._db.dialect.is_read_only or not (request := self._db.meta(_ERASURE)):
            return
        rows = self._db.rows("SELECT module, passage FROM deleted ORDER BY module, passage")
        deleted = {module: [id for _, id in own] for module, own in itertools.groupby(rows, key=lambda row: row[0])}
        if self._is_remote:
            # Only a collection that is built anew leaves a server's disk.
            self._db.set_meta("epoch", uuid.uuid4().hex)
        elif has_files and not self._index.erase(self._epoch(), deleted):
            # The process that owns the index does it at its next question.
            return
        with self._db.write() as db:
            db.execute(f"DELETE FROM deleted WHERE passage {IN}", (many(id for _, id in rows),))
            db.execute("DELETE FROM meta WHERE key = ? AND value = ?", (_ERASURE, request))

    def _read_batches(self, module: int, after: int) -> Iterator[VectorBatch]:
        sql = f"{_SELECT} p.module = ? AND p.id > ? ORDER BY p.id LIMIT {_BATCH_SIZE}"
        while rows := self._db.rows(sql, module, after):
            block = _block_from_rows(rows)
            yield block.ids.tolist(), block.matrix
            after = int(block.ids[-1])


def reembed(database: Database, name: str, embed: EmbedTexts) -> int:
    """Embeds the whole store with the embedder called `name`, and returns the number of passages.

    The old vectors serve until one transaction swaps them all for the new ones.
    """
    with database.write() as db:
        db.execute("DELETE FROM pending_vectors WHERE embedder != ?", (name,))
    while True:
        _embed_passages(database, name, embed)
        derived = _embed_derived(database, embed, questions=True) | _embed_derived(database, embed, questions=False)
        with database.write() as db:
            # Another process may have added more meanwhile.
            if database.rows(_NEXT_BATCH) or set(database.column("SELECT id FROM derived")).difference(derived):
                continue
            db.execute("DELETE FROM vectors")
            count = db.execute("INSERT INTO vectors SELECT passage, vector FROM pending_vectors")
            db.execute("DELETE FROM pending_vectors")
            for id, vector in derived.items():
                db.execute("UPDATE derived SET vector = ? WHERE id = ?", (vector, id))
            db.execute("UPDATE modules SET revision = revision + 1")
            database.set_meta("embedder", name)
            database.delete_meta(PLAIN_VECTORS)
            database.delete_meta(facts.CLASSIFIER)
            database.set_meta("epoch", uuid.uuid4().hex)
            return count


def _embed_derived(database: Database, embed: EmbedTexts, questions: bool) -> dict[int, bytes]:
    """Returns new vectors, by id, for the derived memories whose text is a question, or for all the others."""
    among = "IN" if questions else "NOT IN"
    texts = dict(database.rows(f"SELECT id, text FROM derived WHERE kind {among} ('answer', 'question')"))
    if not texts:
        return {}
    vectors = embed(list(texts.values()), questions)
    return dict(zip(texts, vectors, strict=True))


def _embed_passages(database: Database, name: str, embed: EmbedTexts) -> None:
    """Fills `pending_vectors` for the passages that it lacks, and commits each batch."""
    while rows := database.rows(_NEXT_BATCH):
        texts = {id: searchable(title, heading, context, body) for id, title, heading, context, body in rows}
        vectors = embed(list(texts.values()), False)
        with database.write() as db:
            for id, vector in zip(texts, vectors, strict=True):
                sql = "INSERT INTO pending_vectors SELECT id, ?, ? FROM passages WHERE id = ? ON CONFLICT DO NOTHING"
                db.execute(sql, (name, vector, id))
