"""Asks a chat model whether an answer's reworded claims are faithful to their sources."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from traversal.agent.roles import Prompts
from traversal.agent.run import Run, Unjudged, Verdict
from traversal.agent.state import Agent
from traversal.answers.verifying import Case
from traversal.budget import Amount
from traversal.budget.ledger import Refused
from traversal.models import Message
from traversal.models.metered import ChatRequest
from traversal.models.retry import CallFailed
from traversal.navigators import AgentModel, as_data

TOOL: Message = {
    "type": "function",
    "function": {
        "name": "verdict",
        "parameters": {
            "type": "object",
            "properties": {
                "unsupported": {"type": "array", "items": {"type": "integer"}},
                "no_answer": {"type": "boolean"},
            },
            "required": ["unsupported"],
        },
    },
}
_TOKENS_HELD = 900
"""For the claims and sources of a usual answer, as a request is estimated."""
_CHARACTERS_A_CALL = 30_000


class _Arguments(BaseModel):
    unsupported: list[int]
    no_answer: bool | None = None


class ModelJudge:
    """A `Judge` that makes one call, or for a very long answer one for each part."""

    def __init__(self, prompts: Prompts, model: AgentModel) -> None:
        self._prompts, self._model, self._chat = prompts, model, model.chat

    def cost(self) -> Amount:
        """The most that the verdict on a usual answer takes."""
        chat = self._chat
        size = chat.size(self._messages("", []), [TOOL], _TOKENS_HELD)
        return chat.worst(size, chat.room.held_for_answer(chat.least_output))

    async def verdict(self, run: Run, agent: Agent, cases: Sequence[Case]) -> Verdict:
        """Raises `Unjudged` if the budget has no room for the call, or if that gives no verdict."""
        parts, unsupported, no_answer = list(_in_parts(cases)), [], False
        for part in parts:
            arguments = _parsed(await self._reply(run, agent, self._messages(agent.candidates.question, part)))
            if not arguments or not all(1 <= number <= len(part) for number in arguments.unsupported):
                raise Unjudged(f"{self._chat.name} gave no verdict on them")
            unsupported += [part[number - 1].claim for number in arguments.unsupported]
            no_answer = len(parts) == 1 and bool(arguments.no_answer)
        return Verdict(unsupported, no_answer)

    def _messages(self, question: str, cases: Sequence[Case]) -> list[Message]:
        """Each source stands once, under its place, however many claims rest on it."""
        places: dict[str, dict[str, None]] = {}
        claims = []
        for case in cases:
            for source in case.sources:
                places.setdefault(source.place, {}).update(dict.fromkeys([*source.above, *source.sentences]))
            numbers = sorted({list(places).index(source.place) + 1 for source in case.sources})
            claims.append({"text": as_data(case.claim.text, links=True), "sources": numbers})
        sources = [
            as_data("\n".join([place, *said]), links=any("://" in one.claim.text for one in cases))
            for place, said in places.items()
        ]
        task = self._prompts.render("verdict-case", question=question, sources=sources, claims=claims)
        return [{"role": "system", "content": self._prompts.render("verdict")}, {"role": "user", "content": task}]

    async def _reply(self, run: Run, agent: Agent, messages: list[Message]) -> Message:
        """An answer that is given again, or again after a crash, is not paid for twice."""
        key = f"{agent.id} verdict {hashlib.sha256(json.dumps(messages).encode()).hexdigest()[:12]}"
        if exchange := await run.workers.run(run.record.conversation, key):
            return dict(exchange["messages"][-1])
        try:
            attempt, reply = await self._model.ask(run, agent, lambda: self._request(run, agent, messages), key)
        except Refused as refused:
            raise Unjudged(f"the limit on {refused.limit} left no room for that") from None
        except CallFailed as failure:
            raise Unjudged(str(failure)) from None
        await self._model.record(run, agent, attempt, key, {"messages": [*messages, reply.message]}, "judge")
        return reply.message

    def _request(self, run: Run, agent: Agent, messages: list[Message]) -> ChatRequest:
        role = self._model.role
        requests = self._chat.requests(messages, [TOOL], role.output_tokens, role.context_tokens)
        if not requests:
            raise CallFailed("overflow", f"they are too long for {self._chat.name}")
        return self._model.affordable(run, agent, requests)


def _in_parts(cases: Sequence[Case]) -> Iterator[list[Case]]:
    part, size = list[Case](), 0
    for case in cases:
        own = len(case.claim.text) + len(str(case.sources))
        if part and size + own > _CHARACTERS_A_CALL:
            yield part
            part, size = [], 0
        part.append(case)
        size += own
    yield part


def _parsed(message: dict[str, Any]) -> _Arguments | None:
    calls = [call.get("function") or {} for call in message.get("tool_calls") or ()]
    try:
        [arguments] = [call.get("arguments") or "" for call in calls if call.get("name") == "verdict"]
        return _Arguments.model_validate_json(arguments)
    except (ValueError, ValidationError):
        return None
