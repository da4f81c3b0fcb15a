"""What an action and a tool are, and the turn in which they are carried out."""

import functools
import itertools
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, ClassVar, Protocol

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from traversal.agent.run import Run
from traversal.agent.state import ActionResult, Agent
from traversal.answers import Finding, Quote
from traversal.budget import Amount
from traversal.budget.ledger import Refused
from traversal.errors import Denied
from traversal.retrieval.walk import Walk
from traversal.trace import events

RunChild = Callable[[Agent], Coroutine[None, None, Finding]]
"""Runs a sub-agent to its end."""

MOST_IDLE_TURNS = 3


def _number(id: object) -> object:
    """A passage's number. Models see it as `p12`."""
    if isinstance(id, str) and not (id := id.strip().lower().removeprefix("p")).isdecimal():
        raise ValueError("give a passage's id, such as p12")
    return id


def as_list(value: object) -> object:
    """A model may give one item, or null, where a list is asked for."""
    if value is None:
        return []
    return [value] if isinstance(value, str | int) else value


Id = Annotated[int, BeforeValidator(_number), Field(ge=0, lt=2**62), WithJsonSchema({"type": "string"})]
Ids = Annotated[list[Id], BeforeValidator(as_list), Field(max_length=100)]
Texts = Annotated[list[str], BeforeValidator(as_list), Field(max_length=100)]
PlaceNames = Texts
"""Folders, documents, sections, ranges, the id of a find or `queue`. Empty is all that the agent can see."""


class Turn:
    """Charges and events are numbered within the turn, so running it again after a crash repeats neither."""

    def __init__(self, run: Run, agent: Agent, run_child: RunChild | None) -> None:
        self.run, self.agent, self.role, self._run_child = run, agent, run.role(agent), run_child
        self.last_because = agent.short_of
        """The limit that makes this turn the last. One that is met during the turn leaves one more."""
        self.made_progress = False
        self.seen = list(agent.workspace)
        """What was loaded when the navigator chose this turn's actions."""
        self._step_numbers, self._event_numbers = itertools.count(), itertools.count()

    @functools.cached_property
    def walk(self) -> Walk:
        """The agent's walk."""
        return self.run.walk(self.agent)

    async def run_child(self, child: Agent) -> Finding:
        """Runs a sub-agent to its end. Only a turn of the loop can."""
        assert self._run_child
        return await self._run_child(child)

    def emit(self, event: events.Event) -> None:
        """Adds an event to the trace, unless the run has ended while this turn was still at work."""
        if not self.run.ledger.ended:
            self.run.emit(self.agent, f"{self.agent.turn} {next(self._event_numbers)}", event)

    def keep(self, quote: Quote) -> bool:
        """Adds a quote to the agent's notes, and tells the trace. False if a note holds it already."""
        is_new = self.agent.keep(quote)
        if is_new:
            self.made_progress = True
            self.emit(events.Noted(passage=quote.passage, quote=self.run.quoted(quote), why=quote.why))
        return is_new

    def charge_step(self) -> None:
        """Pays for a search, load or query. If there is no step left, it raises `Denied`."""
        agent = self.agent
        try:
            self.run.ledger.reserve(
                agent.id, f"{agent.id} {agent.turn} step {next(self._step_numbers)}", Amount(steps=1)
            )
        except Refused as refused:
            agent.short_of = refused.limit
            raise Denied(f"no {refused.limit} left") from None


class Action(BaseModel):
    """What a navigator asks the engine to do: its arguments, and the code that does it."""

    model_config = ConfigDict(
        extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True, populate_by_name=True
    )

    kind: ClassVar[str]
    """Its name, for a model, in a role's `tools` and in a checkpoint."""
    is_allowed_last: ClassVar[bool] = False
    """Whether it is still of use once a limit has been reached."""

    def run(self, turn: Turn) -> ActionResult:
        """Carries it out on a worker thread, where it may read the store. It raises `Denied` if it cannot."""
        raise NotImplementedError

    async def arun(self, turn: Turn) -> ActionResult:
        """An action that waits for something overrides this. It is on the event loop, and may not read the store."""
        return await turn.run.workers.run(self.run, turn)

    def saved(self) -> dict[str, Any]:
        """As a checkpoint keeps it."""
        return {"kind": self.kind} | self.model_dump(mode="json")


class Tool(Action):
    """An action that a role can grant. A model is offered each of its fields as an argument."""

    description: ClassVar[str]
    """What a model is told of it. Every turn pays for these words."""


class BuiltInNavigator(Protocol):
    """Chooses what an agent does next. It only reads the state; the engine carries out and checks its actions."""

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        """One turn's actions, in order."""
