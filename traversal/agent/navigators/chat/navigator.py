"""Chooses actions by asking a chat model, within what the ledger allows."""

from dataclasses import dataclass
from typing import Any

from traversal.actions import Action, Invalid, LastTurn, Stop, Unload
from traversal.agent.navigators.chat import tools
from traversal.agent.navigators.chat.sizing import RequestSizer
from traversal.agent.roles import Prompts, Role
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.view import AgentView
from traversal.budget.ledger import Refused
from traversal.budget.limits import Amount
from traversal.errors import TraversalError, UsageError
from traversal.models.metered import MeteredChat, Payer
from traversal.models.retry import CallFailed, with_retries
from traversal.protocols import Message
from traversal.trace.events import Called

_NO_TOOL = Invalid(name="reply", cause="no tool was called")


@dataclass(frozen=True)
class _Seat:
    """The model and the tools of one role."""

    chat: MeteredChat
    tools: list[Message]


class ChatNavigator:
    """A `Navigator` whose every turn is one request to a tool-calling model."""

    def __init__(self, prompts: Prompts, root: tuple[MeteredChat, Role], child: tuple[MeteredChat, Role]) -> None:
        self._prompts = prompts
        self._root, self._child = (_Seat(chat, tools.schemas(prompts, role.tools)) for chat, role in (root, child))

    def _seat(self, agent: Agent) -> _Seat:
        return self._child if agent.parent else self._root

    def _sizer(self, run: Run, agent: Agent) -> RequestSizer:
        seat = self._seat(agent)
        return RequestSizer(seat.chat, seat.tools, self._prompts, run, agent)

    def cost_of_answer(self, run: Run, agent: Agent) -> Amount:
        """What the agent needs to reach an answer at all."""
        return self._sizer(run, agent).cost_of_answer()

    async def decide(self, state: AgentView) -> list[Action]:
        """The model's tool calls. A reply that was paid for before a crash is used again."""
        run, agent = state.run, state.agent
        exchange = await run.workers.run(run.record.conversation, f"{agent.id} {agent.turn}")
        if not exchange:
            payer = Payer(run.ledger, agent.id, run.spans[agent.id], run.save)
            try:
                exchange = await with_retries(lambda: self._attempt(run, agent, payer), payer.may_wait)
            except Refused as refused:
                return [Stop(limit=refused.limit)]
            except CallFailed as failure:
                return self._after_failure(run, agent, failure)
        last: list[Action] = [LastTurn(limit=exchange["last"])] if exchange["last"] else []
        if actions := tools.actions(exchange["messages"][-1]):
            return [*last, *actions]
        if last or agent.actions == [_NO_TOOL]:
            reason = (
                f"{self._seat(agent).chat.name} wrote prose instead of calling tools. Prose cannot be checked "
                "against the documents, so it is withheld; use a model that calls tools, or none."
            )
            return [Stop(reason=reason)]
        return [_NO_TOOL]

    async def _attempt(self, run: Run, agent: Agent, payer: Payer) -> dict[str, Any]:
        """One request, sized for what is left now. Returns the exchange as the run's record keeps it."""
        chat, turn = self._seat(agent).chat, f"{agent.id} {agent.turn}"
        async with run.slots:
            planned = await run.workers.run(lambda: self._sizer(run, agent).plan())
            attempt = await chat.attempt(planned.request, run.role(agent).reply_seconds, payer, turn)
        event = Called(
            model=chat.name,
            tokens=attempt.tokens,
            input_tokens=attempt.tokens - attempt.output_tokens,
            output_tokens=attempt.output_tokens,
        )
        if isinstance(attempt.result, CallFailed):
            run.emit(agent, attempt.key, event.model_copy(update={"failure": str(attempt.result)}))
            await run.save()
            raise attempt.result
        messages = [*planned.request.messages, attempt.result.message]
        exchange = {"messages": messages, "last": planned.last_because, "previewed": planned.previewed}
        with run.record.atomic():
            run.record.save_conversation(turn, exchange)
            run.emit(agent, attempt.key, event.model_copy(update={"prompt": turn}))
        return exchange

    def _after_failure(self, run: Run, agent: Agent, failure: CallFailed) -> list[Action]:
        if failure.kind == "wrong call":
            raise UsageError(str(failure))
        if failure.kind == "overflow":
            if agent.workspace:
                return [Unload(ids=_least_useful(agent))]
            return [Stop(reason=f"Even with no passage loaded, {failure}.")]
        if agent.notes:
            return [Stop(reason=f"{failure}.")]
        remedy = "" if agent.parent else f"; when that is mended, `traversal resume {run.record.id}` goes on"
        raise TraversalError(f"{failure}{remedy}.") from failure.__cause__


def _least_useful(agent: Agent) -> list[int]:
    """Half of the workspace: first what has been noted from, then the least likely."""
    noted = {note.passage for note in agent.notes}
    ranked = sorted(agent.workspace, key=lambda id: (id not in noted, agent.candidates.by_id[id].probability))
    return ranked[: (len(ranked) + 1) // 2]
