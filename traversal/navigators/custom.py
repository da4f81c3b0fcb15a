"""An application's own navigator: what it is shown of its agent, and the adapter that runs it."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from traversal.agent.moves import Invalid
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.tools import TOOLS
from traversal.agent.turn import Action, Tool
from traversal.background import call_application
from traversal.errors import TraversalError, UsageError, brief
from traversal.retrieval.walk.candidates import Candidate, Route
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
    columns: tuple[str, ...]
    """Of that sweep. If it has any, the answer is `rows`, whose cells end with their passages."""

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
                ResultView(result.text, result.refused, tuple(result.rows or result.details))
                for result in agent.results
            ),
            left=run.spend(run.ledger.left(agent.id)),
            is_last_turn=bool(agent.short_of),
            is_slice=bool(agent.sweep),
            columns=tuple(column.name for column in agent.form.columns),
        )


def _passages(run: Run, agent: Agent, ids: list[int]) -> tuple[PassageView, ...]:
    views = []
    for passage in run.corpus.passages(ids):
        candidate = agent.candidates.by_id.get(passage.id) or Candidate(route=Route("read"))
        place = passage.id, passage.document, passage.title, passage.heading
        views.append(PassageView(*place, passage.text, candidate.probability, str(candidate.route)))
    return tuple(views)


class Navigator(Protocol):
    """Chooses what an agent does next. It only reads the state; the engine carries out and checks its actions."""

    def decide(self, state: AgentView) -> Sequence[Tool] | Awaitable[Sequence[Tool]]:
        """One turn's actions, in order. A plain method runs in a thread, and an `async` one on the event loop."""


class CustomNavigator:
    """Keeps a navigator's blocking code off the event loop, and checks what it returns."""

    def __init__(self, navigator: Any) -> None:
        self._name = type(navigator).__name__
        if isinstance(navigator, type) or not callable(getattr(navigator, "decide", None)):
            raise UsageError(
                f"The navigator {navigator!r} is no object with a `decide(state)` method; see docs/extending.md."
            )
        self._decide = navigator.decide

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        """The navigator's actions. If it has none, the turn counts as one that got no further."""
        state = await run.workers.run(AgentView.of, run, agent)
        try:
            decided = await call_application(lambda: self._decide(state), run.app_loop)
        except Exception as error:
            cause = f"{type(error).__name__}: {brief(error)}"
            raise TraversalError(f"The navigator {self._name} failed ({cause}).") from error
        actions = list(decided) if isinstance(decided, list | tuple) else [decided]
        for action in actions:
            if type(action) not in TOOLS.values():
                raise UsageError(
                    f"The navigator {self._name} returned a {type(action).__name__}; "
                    "return a list of the actions in traversal.actions."
                )
        return actions or [Invalid(name="turn", cause="it holds no action")]
