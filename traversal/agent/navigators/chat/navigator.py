"""Chooses actions by asking a chat model, within what the ledger allows."""

import asyncio
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from traversal.actions import Action, Invalid, Stop, Unload
from traversal.agent.navigators.chat import tools
from traversal.agent.navigators.chat.conversation import Conversation
from traversal.agent.query_tools import queryable
from traversal.agent.roles import Prompts, Role
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.budget.limits import Amount, Limit
from traversal.errors import TraversalError, UsageError
from traversal.models.chat import Chat, Message
from traversal.models.provider import ATTEMPTS, CallFailed, pause
from traversal.trace.events import Called

_LEAST_OUTPUT = 600
"""With less room a reply is cut off, and the call is wasted."""
_GROWTH = 1200
"""Tokens that a turn's results are expected to add."""
_NO_TOOL = "no tool was called"


@dataclass(frozen=True)
class _Request:
    messages: list[Message]
    output: int
    worst: Amount
    last: Limit | None


class ChatNavigator:
    preloads = True

    def __init__(self, prompts: Prompts, root: tuple[Chat, Role], child: tuple[Chat, Role]) -> None:
        self._prompts = prompts
        self._seats = [(chat, tools.schemas(prompts, role.tools)) for chat, role in (root, child)]

    def _seat(self, run: Run, agent: Agent) -> tuple[Chat, list[Message]]:
        chat, schemas = self._seats[agent.parent is not None]
        locked = "" if queryable(run, agent) else "query"
        return chat, [schema for schema in schemas if schema["function"]["name"] != locked]

    def least(self, run: Run, agent: Agent) -> Amount:
        """One last call, from the notes and what a turn adds."""
        chat, schemas = self._seat(run, agent)
        messages = Conversation(self._prompts, run, agent).fresh(True, 0) if run.ledger.has(agent.id) else []
        return chat.worst(chat.size(messages, schemas) + _GROWTH * (1 if messages else 2), _LEAST_OUTPUT)

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        saved = run.record.conversation(f"{agent.id} {agent.turn}")
        if not saved:
            try:
                asked = await self._ask(run, agent)
            except CallFailed as failure:
                return self._failed(run, agent, failure)
            if not isinstance(asked, dict):
                return [asked]
            saved = asked
        agent.short_of = saved["last"]
        if actions := tools.actions(saved["messages"][-1]):
            return actions
        if agent.short_of or (agent.log and agent.log[-1].endswith(_NO_TOOL)):
            reason = (
                f"{self._seat(run, agent)[0].name} wrote prose instead of calling tools. Prose cannot be checked "
                "against the documents, so it is withheld; use a model that calls tools, or none."
            )
            return [Stop(reason=reason)]
        return [Invalid(name="reply", cause=_NO_TOOL)]

    def _failed(self, run: Run, agent: Agent, failure: CallFailed) -> list[Action]:
        if failure.kind == "wrong call":
            raise UsageError(str(failure))
        if failure.kind == "overflow":
            if agent.workspace:
                return [Unload(ids=self._least_useful(agent))]
            return [Stop(reason=f"Even with no passage loaded, {failure}.")]
        if agent.notes:
            return [Stop(reason=f"{failure}.")]
        remedy = "" if agent.parent else f"; when that is mended, `traversal resume {run.record.id}` goes on"
        raise TraversalError(f"{failure}{remedy}.")

    def _least_useful(self, agent: Agent) -> list[int]:
        """Half of the workspace: first what has been noted from, then the least likely."""
        noted = {note.passage for note in agent.notes}
        ranked = sorted(agent.workspace, key=lambda id: (id not in noted, agent.leads.all[id].chance))
        return ranked[: (len(ranked) + 1) // 2]

    def _requests(self, run: Run, agent: Agent) -> Iterator[_Request]:
        """From the best request to the smallest. All but a last one leave enough for a last one."""
        chat, schemas = self._seat(run, agent)
        talk, role = Conversation(self._prompts, run, agent), run.role(agent)
        history = [] if agent.fresh else run.record.conversation(f"{agent.id} {agent.turn - 1}").get("messages")
        outputs = sorted({max(role.output_tokens // n, min(_LEAST_OUTPUT, role.output_tokens)) for n in (1, 2, 4, 99)})

        def sized(messages: list[Message], last: Limit | None) -> list[_Request]:
            size = chat.size(messages, schemas)
            fitting = [output for output in reversed(outputs) if size + output <= chat.context]
            return [_Request(messages, output, chat.worst(size, output), last) for output in fitting]

        last = agent.short_of
        if not last:
            usual = (history and sized(talk.continued(history, False), None)) or sized(talk.fresh(False), None)
            if not usual:
                raise CallFailed("overflow", f"the request is too long for {chat.name}")
            closing = self.least(run, agent)
            yield from (request for request in usual if not run.ledger.lacks(agent.id, request.worst + closing))
            last = run.ledger.lacks(agent.id, usual[-1].worst + closing)
        if history:
            yield from sized(talk.continued(history, True), last)
        for passages in range(len(agent.workspace), -1 if agent.notes else 0, -1):
            yield from sized(talk.fresh(True, passages), last)
        agent.short_of = last

    async def _ask(self, run: Run, agent: Agent) -> dict[str, Any] | Stop:
        attempt = 0
        while True:
            attempt += 1
            try:
                async with run.slots:
                    fitting = (r for r in self._requests(run, agent) if not run.ledger.lacks(agent.id, r.worst))
                    if not (request := next(fitting, None)):
                        return Stop(reason="", limit=agent.short_of or "tokens")
                    return await self._call(run, agent, request)
            except CallFailed as failure:
                if failure.kind != "passing" or attempt == ATTEMPTS:
                    raise
                if limit := run.ledger.lacks(agent.id, Amount(calls=1)):
                    return Stop(reason="", limit=limit)
                if (wait := pause(failure, attempt)) >= run.ledger.seconds_left:
                    return Stop(reason="", limit="seconds")
                await asyncio.sleep(wait)

    async def _call(self, run: Run, agent: Agent, request: _Request) -> dict[str, Any]:
        chat, schemas = self._seat(run, agent)
        ledger, turn = run.ledger, f"{agent.id} {agent.turn}"
        # An attempt that a crash cut off keeps its reservation: the provider may have billed it.
        key = next(key for n in itertools.count() if not ledger.has(key := f"{turn} call {n}"))
        ledger.reserve(agent.id, key, request.worst)
        run.record.flush()
        try:
            reply = await chat.send(request.messages, schemas, request.output, run.role(agent).reply_seconds)
        except CallFailed as failure:
            cost = Amount(calls=1) if failure.unbilled else request.worst
            ledger.settle(key, cost)
            run.emit(agent, key, Called(model=chat.name, tokens=cost.tokens, failure=str(failure)))
            raise
        cost = reply.cost or request.worst
        saved = {"messages": [*request.messages, reply.message], "last": request.last}
        with run.record.atomic():
            ledger.settle(key, cost)
            run.record.save_conversation(turn, saved)
            run.emit(agent, key, Called(model=chat.name, tokens=cost.tokens, prompt=turn))
        run.record.flush()
        return saved
