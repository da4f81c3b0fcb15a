"""Which chat model each agent of a run has, and the navigator that chooses how that model is used."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

from traversal.agent.moves import Stop
from traversal.agent.roles import Role
from traversal.agent.run import Costs, Run
from traversal.agent.state import Agent
from traversal.agent.turn import Action, BuiltInNavigator
from traversal.budget.limits import Amount
from traversal.errors import TraversalError, UsageError
from traversal.models.metered import Attempt, MeteredChat, Payer
from traversal.models.protocols import Message
from traversal.models.retry import CallFailed
from traversal.trace.events import Called


@dataclass(frozen=True)
class Seat:
    """A role, with its model and its tools."""

    role: Role
    chat: MeteredChat
    tools: list[Message]
    is_guided: bool
    """Its model is never offered the tools."""

    def called(self, attempt: Attempt, failure: str | None = None, prompt: str | None = None) -> Called:
        """The trace's event for an attempt of its model."""
        return Called(
            model=self.chat.name,
            tokens=attempt.tokens,
            input_tokens=attempt.tokens - attempt.output_tokens,
            output_tokens=attempt.output_tokens,
            failure=failure,
            prompt=prompt,
        )


class Seats(NamedTuple):
    """Those of one run."""

    root: Seat
    child: Seat
    slice: Seat

    def of(self, agent: Agent) -> Seat:
        """The one that an agent takes."""
        if agent.sweep:
            return self.slice
        return self.child if agent.parent else self.root


def payer_for(run: Run, agent: Agent) -> Payer:
    """Who pays for an agent's calls."""
    return Payer(run.ledger, agent.id, run.clearance, run.workers, run.spans[agent.id], run.save)


def after_failure(run: Run, agent: Agent, failure: CallFailed) -> list[Action]:
    """Stops an agent whose model has failed for good, if there is something to go on from, and raises otherwise."""
    if failure.kind == "wrong call":
        raise UsageError(str(failure)) from None
    remedy = "" if agent.parent else f"; when that is mended, `traversal resume {run.record.id}` goes on"
    if failure.kind == "overloaded" and not agent.parent:
        return [Stop(reason=f"{failure}{remedy}.", limit="overload")]
    if agent.notes:
        return [Stop(reason=f"{failure}.")]
    raise TraversalError(f"{failure}{remedy}.") from failure.__cause__


class PaidNavigator(BuiltInNavigator, Costs, Protocol):
    """A navigator that calls a chat model."""


class ToolsOrGuided:
    """Gives each agent to the navigator that its model can work with."""

    def __init__(self, seats: Seats, tools: PaidNavigator, guided: PaidNavigator) -> None:
        self._seats, self._tools, self._guided = seats, tools, guided

    def _for(self, agent: Agent, seat: Seat) -> PaidNavigator:
        return self._guided if seat.is_guided or agent.guided_because else self._tools

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        """One turn's actions."""
        return await self._for(agent, self._seats.of(agent)).decide(run, agent)

    def of_answer(self, run: Run, agent: Agent) -> Amount:
        """See `Costs`."""
        return self._for(agent, self._seats.of(agent)).of_answer(run, agent)

    def of_slice(self, parent: Agent, question: str, tokens: int) -> Amount | None:
        """See `Costs`."""
        return self._for(parent, self._seats.slice).of_slice(parent, question, tokens)

    def slice_words(self, parent: Agent) -> int:
        """See `Costs`."""
        return self._for(parent, self._seats.slice).slice_words(parent)
