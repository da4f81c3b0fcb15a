"""What an agent has been asked and has seen, and so what its answer may cite."""

from pydantic import BaseModel

from traversal.answers import Quote
from traversal.answers.sweeps import Form, SweepState
from traversal.retrieval.walk.candidates import Candidates
from traversal.retrieval.walk.queue import Queue


class FindState(BaseModel):
    """What a `find` has matched."""

    id: str
    pattern: str
    passages: list[int]
    documents: int
    shown: list[Quote]
    """The totals and the matches that the navigator has seen, and may cite."""
    is_scoped: bool = False


class QueryState(BaseModel):
    """What a `query` has returned."""

    id: str
    rows: list[Quote] = []
    total: Quote | None = None
    """The number of rows, if they are all there. A lone row is a value, and no count."""
    passages: list[int] = []
    """Those that the rows name."""

    @property
    def citable(self) -> list[Quote]:
        """Its rows, and their number."""
        return [*self.rows, *filter(None, [self.total])]


class Notebook(BaseModel):
    """The part of an agent's state that its answer is checked against."""

    question: str
    ancestors: list[str] = []
    """The questions of the agents above it, the root's first."""
    history: list[dict[str, str]] = []
    """The conversation that led to the root's question."""
    sweep: str | None = None
    """The id of its parent's sweep, if its whole task is to read the slice in its workspace."""
    form: Form = Form()
    """That sweep's."""
    copies: dict[int, list[int]] = {}
    """The other passages that have the same text as one of its slice."""
    candidates: Candidates
    queue: Queue = Queue()
    read: list[int] = []
    """What came into the workspace by `read`, and not through the queue."""
    finds: list[FindState] = []
    sweeps: list[SweepState] = []
    notes: list[Quote] = []
    queries: list[QueryState] = []

    @property
    def has_read(self) -> list[int]:
        """Every passage that it has been shown whole, unloaded ones too."""
        return list(dict.fromkeys([*self.candidates.loaded, *self.read]))

    @property
    def glimpsed(self) -> list[int]:
        """The passages of which it has seen a part that it may cite: in a note, an item or a match."""
        shown = [quote.passage for find in self.finds for quote in find.shown]
        named = [id for query in self.queries for id in query.passages]
        return list(dict.fromkeys([*(note.passage for note in self.notes), *shown, *named]))

    def keep(self, evidence: Quote) -> bool:
        """Adds a quote to the notes. False if a note already holds it."""
        is_new = not any(note.contains(evidence) for note in self.notes)
        if is_new:
            self.notes.append(evidence)
        return is_new

    @property
    def rows(self) -> list[Quote]:
        """The rows that it queried, or that a sub-agent handed up."""
        return [*(row for query in self.queries for row in query.rows), *(note for note in self.notes if note.row)]
