"""What `Vectors` needs of an approximate index, which Chroma, a Chroma server and pgvector provide."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Batch = tuple[list[int], NDArray[np.float32]]
"""Passage ids in rising order, and their vectors."""
ReadBatches = Callable[[int, int], Iterator[Batch]]
"""Takes a module and a passage id, and yields the module's vectors after that id."""

# A lower sync_threshold than the default keeps Chroma from re-indexing its newest vectors at each opening.
HNSW = {"space": "cosine", "ef_search": 400, "sync_threshold": 2}


class Coverage(NamedTuple):
    """Says how much of a module the index holds. Passage ids only rise, so it lacks just those above `highest_id`."""

    highest_id: int
    size: int
    """The number of vectors, including those of passages that have been deleted since."""


NOT_INDEXED = Coverage(0, 0)


class VectorIndex(Protocol):
    """Proposes the passages near a vector, from one collection for each module.

    An `epoch` is the store's token for its present vectors. Whatever was indexed under another is thrown away.
    """

    @property
    def trouble(self) -> str | None:
        """Gives a warning for the user while the index is out of order."""

    def coverage(self, epoch: str, module: int) -> Coverage:
        """Says how much of a module is indexed, which is nothing while the index cannot be used."""

    def query(self, module: int, vector: NDArray[np.float32], k: int) -> list[int] | None:
        """Proposes the `k` passages nearest to a vector, or returns None on failure. `coverage` must come first."""

    def extend(self, epoch: str, modules: Mapping[int, bool], read_batches: ReadBatches) -> None:
        """Adds the vectors that each module's collection lacks. One that maps to True is rebuilt from nothing."""

    def erase(self, epoch: str, passages: Mapping[int, Sequence[int]]) -> bool:
        """Takes the vectors of each module's deleted passages out of its files. False if it cannot do so now."""

    def close(self) -> None:
        """Releases the index."""
