"""The walk: seed the queue, then load its head until nothing likely is left.

Agents, interference reports and the benchmarks all walk through this class.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from traversal.retrieval.corpus import Corpus
from traversal.retrieval.walk.candidates import Candidates
from traversal.retrieval.walk.frontier import Frontier
from traversal.retrieval.walk.queue import Queue

_WORTH_LOADING, _WORTH_FOLLOWING = 0.06, 0.2
_SAVED_SOURCE = 0.5
"""The least prior of a passage that a saved answer rests on, or that may have outdated it."""
_MOST_SAVED_SOURCES = 6


@dataclass(frozen=True)
class Effort:
    """How much of the ranker's time, which is the cost, a walk may take."""

    seed_pairs: int
    """Search hits that the ranker reads."""
    load_pairs: Sequence[int]
    """A number for each passage that the walk loads: the neighbours of it that the ranker reads."""

    def pairs_after(self, loaded: int) -> int:
        """For the next load, when so many passages have been loaded."""
        return self.load_pairs[min(loaded, len(self.load_pairs) - 1)]


class Walk:
    """Moves through the graph for one question. Its state is in the candidates and the queue, which it changes."""

    def __init__(self, frontier: Frontier, queue: Queue, effort: Effort) -> None:
        self.frontier, self.queue, self.candidates, self._effort = frontier, queue, frontier.candidates, effort

    @classmethod
    def new(cls, corpus: Corpus, question: str, effort: Effort) -> "Walk":
        """A walk with no agent around it."""
        return cls(Frontier(corpus, Candidates(question=question)), Queue(), effort)

    def run(self) -> list[int]:
        """Walks from start to end. Returns the passages that it loaded, then those still in the queue."""
        self.seed()
        for _ in self.read_on():
            pass
        return [*self.candidates.loaded, *self.queue.ids]

    def seed(self) -> list[int]:
        """Fills the queue from the question alone. Returns its front."""
        self.frontier.seed(self._effort.seed_pairs)
        return self.frontier.fill(self.queue)

    def load(self, id: int, find_neighbours: bool = True) -> list[int]:
        """Takes a passage out of the queue, and rates the rest anew. Returns those that joined the front."""
        pairs = self._effort.pairs_after(len(self.candidates.loaded))
        self.frontier.expand(id, pairs, find_neighbours)
        self.queue.remove([id])
        return self.frontier.fill(self.queue)

    def read_on(
        self, admit: Callable[[int], bool] = lambda id: True, finds_neighbours: bool = False
    ) -> Iterator[tuple[int, list[int]]]:
        """Loads the head of the queue again and again. Yields each passage with those that it brought to the front.

        `admit` is asked before each load, and ends the walk by saying no. A walk that a navigator will take
        further `finds_neighbours` even of an unlikely passage, and of its last.
        """
        while not self.is_over() and admit(self.queue.ids[0]):
            id = self.queue.ids[0]
            yield id, self.load(id, find_neighbours=finds_neighbours or self._is_worth_following(id))

    def _is_worth_following(self, id: int) -> bool:
        """The neighbours of an unlikely passage are hardly ever needed, and finding them takes most of the queries."""
        loaded = len(self.candidates.loaded)
        is_likely = not loaded or self.candidates.by_id[id].probability >= _WORTH_FOLLOWING
        return is_likely and self._effort.pairs_after(loaded) > 0

    def is_over(self) -> bool:
        """Whether the walk should end. An easy question, or one that was answered before, ends sooner."""
        waiting = [self.candidates.by_id[id] for id in self.queue.ids]
        loaded, most = len(self.candidates.loaded), len(self._effort.load_pairs)
        if not waiting:
            return True
        if self.candidates.reusable_answers:
            has_sources = all(candidate.prior < _SAVED_SOURCE for candidate in waiting)
            return has_sources or loaded >= most + _MOST_SAVED_SOURCES
        # A short walk is for one hop, which one passage can settle.
        least = 2 if most > 2 else 1
        nothing_likely = loaded >= least and waiting[0].probability < _WORTH_LOADING
        return loaded >= most or nothing_likely
