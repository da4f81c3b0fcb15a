"""What a navigator is shown of its agent."""

from dataclasses import dataclass, field

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.retrieval.candidates import Candidate, Route
from traversal.trace.events import Spend


@dataclass(frozen=True)
class PassageView:
    """A passage in the queue or the workspace. It can be quoted only once it has been loaded."""

    id: int
    document: str
    title: str
    heading: str
    text: str
    probability: float
    """That the question needs it, as the walk reckons."""
    via: str


@dataclass(frozen=True)
class NoteView:
    """A checked quote, the agent's own or handed up by a sub-agent."""

    passage: int
    quote: str
    why: str


@dataclass(frozen=True)
class ChildView:
    """A sub-agent that has ended."""

    question: str
    status: str
    answer: str | None


@dataclass(frozen=True)
class ResultView:
    """What one action of the last turn did, or why it was refused."""

    text: str
    refused: bool
    rows: tuple[str, ...]
    """What a query returned, or the lines of an outline or of a find's matches."""


@dataclass(frozen=True)
class AgentView:
    """An agent's state at the start of a turn. It is a copy, so reading it never blocks."""

    question: str
    depth: int
    """0 for the root agent."""
    turn: int
    """From 1."""
    queue: tuple[PassageView, ...]
    workspace: tuple[PassageView, ...]
    notes: tuple[NoteView, ...]
    children: tuple[ChildView, ...]
    results: tuple[ResultView, ...]
    left: Spend
    is_last_turn: bool
    """A limit has been reached, and only an answer is of any use."""
    is_slice: bool
    """Its whole task is to answer from its workspace, which holds a slice of a sweep, with a quote for each item."""
    run: Run = field(repr=False)
    agent: Agent = field(repr=False)
    """With `run`, the engine's own objects, which the built-in navigators read. They are not public."""

    @classmethod
    def of(cls, run: Run, agent: Agent) -> "AgentView":
        """Takes the copy. This may read the store."""
        return cls(
            question=agent.question,
            depth=len(agent.ancestors),
            turn=agent.turn,
            queue=_passages(run, agent, agent.queue.front),
            workspace=_passages(run, agent, agent.workspace),
            notes=tuple(NoteView(note.passage, run.quoted(note), note.why) for note in agent.notes),
            children=tuple(
                ChildView(child.question, child.outcome.status, child.outcome.answer) for child in agent.children
            ),
            results=tuple(
                ResultView(result.text, result.refused, (*result.rows, *result.details)) for result in agent.results
            ),
            left=run.spend(run.ledger.left(agent.id)),
            is_last_turn=bool(agent.short_of),
            is_slice=bool(agent.sweep),
            run=run,
            agent=agent,
        )


def _passages(run: Run, agent: Agent, ids: list[int]) -> tuple[PassageView, ...]:
    views = []
    for passage in run.corpus.passages(ids):
        candidate = agent.candidates.by_id.get(passage.id) or Candidate(route=Route("read"))
        place = passage.id, passage.document, passage.title, passage.heading
        views.append(PassageView(*place, passage.text, candidate.probability, str(candidate.route)))
    return tuple(views)
