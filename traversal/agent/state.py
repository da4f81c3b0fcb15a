"""Everything one agent knows. It is saved after each step, and holds passage ids rather than their text."""

from typing import Literal

from pydantic import BaseModel, JsonValue

from traversal.actions import Action
from traversal.budget.limits import Limit
from traversal.documents import Passage
from traversal.results import Claim, Coverage
from traversal.retrieval.candidates import Candidates, Route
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
        """The quote, as its source has it."""
        return (self.row or passage.text)[self.start : self.end]

    def contains(self, other: "Evidence") -> bool:
        """Whether the other quote is a part of this one."""
        same_source = (self.passage, self.row) == (other.passage, other.row)
        return same_source and self.start <= other.start and other.end <= self.end


class Item(BaseModel):
    """One thing that a sweep has found."""

    text: str
    """In a sub-agent's words. It is empty if that gave only a quote."""
    evidence: list[Evidence]
    doubt: str | None = None


class SweepState(BaseModel):
    """How far a sweep has got."""

    id: str
    question: str
    scope: list[str]
    total: int
    left: list[int]
    """The passages that no slice has read yet, the likeliest first."""
    newest: int = 0
    """The latest passage that there was when its scope was last listed."""
    items: list[Item] = []
    remarks: list[str] = []
    """What sub-agents wrote beside their items. It is not checked."""
    doubts: list[str] = []
    stopped_by: Limit | None = None

    @property
    def evidence(self) -> list[Evidence]:
        """That of all its items."""
        return [evidence for item in self.items for evidence in item.evidence]


class FindState(BaseModel):
    """What a `find` has matched."""

    id: str
    pattern: str
    passages: list[int]
    documents: int
    shown: list[Evidence]
    """The matches that the navigator has seen, and may cite."""
    is_scoped: bool = False


class Outcome(BaseModel):
    """How an agent ended."""

    status: Status | Literal["failed"]
    answer: str | None = None
    is_excerpt: bool = False
    """The answer is the source's own text, shown because no shorter one could be trusted."""
    guess: str | None = None
    """The shorter one, if there was any."""
    inferred: bool = False
    evidence: list[Evidence] = []
    reason: str = ""
    probability: float = 0
    signals: dict[str, float] = {}
    stopped_by: Limit | None = None
    claims: list[Claim] = []
    coverage: Coverage | None = None
    data: JsonValue = None
    items: list[Item] | None = None
    """Of an agent that has read a slice. None if it has not."""
    summary: str = ""
    """What such an agent wrote beside its items."""

    @property
    def short_answer(self) -> str | None:
        """What a parent can put into its next question."""
        return self.guess if self.is_excerpt else self.answer

    @property
    def cited(self) -> list[int]:
        """The passages of its evidence, each once."""
        return list(dict.fromkeys(evidence.passage for evidence in self.evidence))


class Child(BaseModel):
    """A sub-agent that has ended, as its parent keeps it."""

    id: str
    question: str
    outcome: Outcome
    sweep: str | None = None
    """The id of the sweep of which it read a slice."""

    @property
    def is_unfinished(self) -> bool:
        """Whether it failed or ran out before it had an answer to a sub-question."""
        return not (self.sweep or self.outcome.answer) and (
            self.outcome.status == "failed" or bool(self.outcome.stopped_by)
        )


class ActionResult(BaseModel):
    """What an action did, for the navigator's next turn."""

    text: str
    refused: bool = False
    loaded: list[int] = []
    children: list[Child] = []
    rows: list[str] = []
    details: list[str] = []
    """Lines that are shown once and not logged, such as an outline."""
    sweep: str | None = None
    """The id of a sweep whose items are to be shown."""


class Agent(BaseModel):
    """One agent's state. Only the engine changes it."""

    id: str
    parent: str | None = None
    question: str
    ancestors: list[str] = []
    """The questions of the agents above it, the root's first."""
    history: list[dict[str, str]] = []
    """The conversation that led to the root's question."""
    scope: list[int] | None = None
    """The only passages that it can reach, if its parent gave it a scope."""
    sweep: str | None = None
    """The id of its parent's sweep, if its whole task is to read the slice in its workspace."""
    guided_because: str = ""
    """Why the guided navigator has taken it over from a model that was to call tools."""
    turn: int = 0
    candidates: Candidates
    queue: Queue = Queue()
    workspace: list[int] = []
    read: list[int] = []
    """What came into the workspace by `read`, and not through the queue."""
    finds: list[FindState] = []
    sweeps: list[SweepState] = []
    draft: Outcome | None = None
    """An answer that was sent back for repair. It stands if no better one comes."""
    notes: list[Evidence] = []
    log: list[str] = []
    children: list[Child] = []
    searches: list[str] = []
    consulted: list[int] = []
    """The modules that the trace has been told of."""
    queried: dict[int, list[str]] = {}
    """The rows that queries have returned, by the passage that unlocked them."""
    actions: list[Action] = []
    results: list[ActionResult] = []
    """Both of the latest turn."""
    refused_kinds: list[str] = []
    """The kinds of action that it has been refused so far."""
    new_conversation: bool = True
    """A chat model's next request must start from the task, notes and log, and not from its history."""
    idle_turns: int = 0
    """Turns in a row that found out nothing."""
    short_of: Limit | None = None
    """The limit that makes this the agent's last turn."""
    outcome: Outcome | None = None

    @classmethod
    def new(cls, id: str, question: str, parent: "Agent | None" = None) -> "Agent":
        """An agent that has done nothing yet."""
        agent = cls(id=id, question=question, candidates=Candidates(question=question))
        if parent:
            agent.parent, agent.ancestors, agent.scope = parent.id, [*parent.ancestors, parent.question], parent.scope
            agent.guided_because = parent.guided_because
            # Its workspace starts clean, but what the parent found worth loading is worth a look.
            for passage in parent.candidates.loaded:
                agent.candidates.raise_prior(passage, 0.02, Route("the parent"))
        return agent

    @property
    def has_read(self) -> list[int]:
        """Every passage that it has been shown whole, unloaded ones too."""
        return list(dict.fromkeys([*self.candidates.loaded, *self.read]))

    @property
    def glimpsed(self) -> list[int]:
        """The passages of which it has seen a part that it may cite: in a note, an item or a match."""
        shown = [evidence for find in self.finds for evidence in find.shown]
        return list(dict.fromkeys(evidence.passage for evidence in (*self.notes, *shown)))

    def keep(self, evidence: Evidence) -> bool:
        """Adds a quote to the notes. False if a note already holds it."""
        is_new = not any(note.contains(evidence) for note in self.notes)
        if is_new:
            self.notes.append(evidence)
        return is_new
