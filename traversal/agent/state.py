"""Everything one agent knows. It is saved after each step, and holds passage ids rather than their text."""

from typing import Literal

from pydantic import BaseModel

from traversal.actions import Action
from traversal.budget.limits import Limit
from traversal.documents import Passage
from traversal.retrieval.candidates import Lead, Leads
from traversal.retrieval.queue import Queue
from traversal.trace.events import Status


class Evidence(BaseModel):
    """A checked quote, as a span of a passage's text."""

    passage: int
    start: int
    end: int
    why: str = ""
    row: str | None = None
    """For a quote from a query: the row, of which it is a span. The passage is then the table's memory."""

    def text(self, passage: Passage) -> str:
        return (self.row or passage.text)[self.start : self.end]

    def holds(self, other: "Evidence") -> bool:
        return (
            (self.passage, self.row) == (other.passage, other.row)
            and self.start <= other.start
            and other.end <= self.end
        )


class Outcome(BaseModel):
    status: Status | Literal["failed"]
    answer: str | None = None
    inferred: bool = False
    evidence: list[Evidence] = []
    reason: str = ""
    chance: float = 0
    signals: dict[str, float] = {}
    stopped_by: Limit | None = None


class Child(BaseModel):
    id: str
    question: str
    outcome: Outcome


class Result(BaseModel):
    """What an action did, for the navigator's next turn."""

    text: str
    loaded: list[int] = []
    children: list[Child] = []
    rows: list[str] = []


class Agent(BaseModel):
    id: str
    parent: str | None = None
    question: str
    above: list[str] = []
    """The questions of its ancestors, the root's first."""
    turn: int = 0
    leads: Leads
    queue: Queue = Queue()
    workspace: list[int] = []
    notes: list[Evidence] = []
    log: list[str] = []
    children: list[Child] = []
    searches: list[str] = []
    consulted: list[int] = []
    queried: dict[int, list[str]] = {}
    """The rows that queries have returned, by the passage that unlocked them."""
    actions: list[Action] = []
    results: list[Result] = []
    fresh: bool = True
    """The next request starts a new conversation."""
    idle: int = 0
    """Turns in a row that found out nothing."""
    short_of: Limit | None = None
    """The limit that makes this the agent's last turn."""
    outcome: Outcome | None = None

    @classmethod
    def new(cls, id: str, question: str, parent: "Agent | None" = None) -> "Agent":
        above = [*parent.above, parent.question] if parent else []
        leads = Leads(question=question)
        # Its workspace starts clean, but what the parent found worth loading is worth a look.
        leads.all = {
            found: Lead(hint=0.02, hinted_by="the parent") for found in (parent.leads.loaded if parent else ())
        }
        return cls(id=id, parent=parent.id if parent else None, question=question, above=above, leads=leads)

    def keep(self, evidence: Evidence) -> bool:
        """False if a note already holds the quote."""
        new = not any(note.holds(evidence) for note in self.notes)
        if new:
            self.notes.append(evidence)
        return new
