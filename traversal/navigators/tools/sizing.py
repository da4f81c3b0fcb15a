"""Chooses the best request that an agent's budget and its model's window allow."""

from collections.abc import Iterator
from dataclasses import dataclass

from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.budget import Amount, Limit
from traversal.budget.ledger import Refused
from traversal.models import Message
from traversal.models.metered import ChatRequest, MeteredChat
from traversal.models.retry import CallFailed
from traversal.navigators.tools.conversation import Conversation

_GROWTH = 1200
"""Tokens that a turn's results are expected to add."""
_FEWEST_TO_UNLOAD_UNASKED = 3
"""With fewer passages loaded, a request that seems too long for a small window is still tried."""


@dataclass(frozen=True)
class PlannedTurn:
    """A request, and what the next turn must know of it."""

    request: ChatRequest
    last_because: Limit | None
    """The limit that makes it the agent's last."""
    previewed: list[int]
    """The queued passages of which its conversation holds a preview."""


class RequestSizer:
    """Sizes one agent's next request. It reads the store."""

    def __init__(self, chat: MeteredChat, tools: list[Message], prompts: Prompts, run: Run, agent: Agent) -> None:
        self._chat, self._run, self._agent = chat, run, agent
        self._conversation = Conversation(prompts, run, agent)
        self._tools = tools

    def cost_of_answer(self) -> Amount:
        """The most that a last call would cost, from the notes and what one more turn adds."""
        has_started = self._run.ledger.has(self._agent.id)
        if has_started:
            size = self._chat.size(self._conversation.fresh(True, 0), self._tools) + _GROWTH
        else:
            size = self._chat.size([], self._tools) + 2 * _GROWTH
        return self._chat.worst(size, self._chat.room.held_for_answer(self._chat.least_output))

    def plan(self, above: int = 0) -> PlannedTurn:
        """An ordinary turn if that leaves enough for a last one, or else the fullest last turn that fits.

        Its cap on the reply is more than `above`.
        It raises `Refused` if none does, and `CallFailed` if the window is too small for the workspace.
        """
        agent, ledger = self._agent, self._run.ledger
        if agent.sweep:
            return self._whole_slice(above)
        previous = {} if agent.new_conversation else self._run.record.conversation(f"{agent.id} {agent.turn - 1}")
        limit, for_verdict = agent.short_of, self._run.cost_of_verdict(agent)
        if not limit:
            held_back = self.cost_of_answer() + for_verdict
            ordinary = [planned for planned in self._ordinary(previous) if planned.request.max_tokens > above]
            if not ordinary:
                raise CallFailed("overflow", f"the request is too long for {self._chat.name}")
            for planned in ordinary:
                limit = ledger.lacks(agent.id, planned.request.worst + held_back)
                if not limit:
                    return planned
        # An answer that cannot be judged is still better than none.
        planned_last = self._last_turn(previous, limit, above, for_verdict) or self._last_turn(
            previous, limit, above, Amount()
        )
        if not planned_last:
            raise Refused(limit or "tokens")
        return planned_last

    def _last_turn(self, previous: Message, limit: Limit | None, above: int, held_back: Amount) -> PlannedTurn | None:
        affordable = None
        for planned in self._last_turns(previous, limit):
            request = planned.request
            if request.max_tokens > above and not self._run.ledger.lacks(self._agent.id, request.worst + held_back):
                affordable = planned
                if self._chat.likely_fits(request):
                    break
        return affordable

    def _whole_slice(self, above: int) -> PlannedTurn:
        """A slice is read whole or not at all, since coverage counts all of it."""
        agent, ledger = self._agent, self._run.ledger
        sized = self._sized(self._conversation.of_slice(), None, [])
        fitting = [one for one in sized if one.request.max_tokens > above and self._chat.likely_fits(one.request)]
        if not fitting:
            raise CallFailed("overflow", f"the slice is too long for {self._chat.name}")
        for planned in fitting:
            limit = ledger.lacks(agent.id, planned.request.worst)
            if not limit:
                return planned
        raise Refused(limit or "tokens")

    def _ordinary(self, previous: Message) -> list[PlannedTurn]:
        """The history if it fits the window, or else a new conversation."""
        continued = [planned for planned in self._continued(previous, None) if self._chat.likely_fits(planned.request)]
        fresh = [] if continued else self._fresh(None)
        fitting = continued or [planned for planned in fresh if self._chat.likely_fits(planned.request)]
        return fitting or ([] if len(self._agent.workspace) >= _FEWEST_TO_UNLOAD_UNASKED else fresh[-1:])

    def _last_turns(self, previous: Message, limit: Limit | None) -> Iterator[PlannedTurn]:
        """From the whole history down to the notes alone, or to one passage if there are none."""
        yield from self._continued(previous, limit)
        fewest = 0 if self._agent.notes else 1
        for passages in range(len(self._agent.workspace), fewest - 1, -1):
            yield from self._fresh(limit, passages)

    def _continued(self, previous: Message, limit: Limit | None) -> list[PlannedTurn]:
        if not previous:
            return []
        previewed = previous.get("previewed", [])
        return self._sized(self._conversation.continued(previous["messages"], previewed, bool(limit)), limit, previewed)

    def _fresh(self, limit: Limit | None, passages: int | None = None) -> list[PlannedTurn]:
        return self._sized(self._conversation.fresh(bool(limit), passages), limit, [])

    def _sized(self, messages: list[Message], limit: Limit | None, previewed: list[int]) -> list[PlannedTurn]:
        """These messages with each cap on the reply that fits the window, the highest first."""
        role, previewed = self._run.role(self._agent), sorted({*previewed, *self._conversation.queue_shown})
        requests = self._chat.requests(messages, self._tools, role.output_tokens, role.context_tokens)
        return [PlannedTurn(request, limit, previewed) for request in requests]
