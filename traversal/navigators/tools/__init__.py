"""Chooses actions by asking a chat model, within what the ledger allows."""

import functools
import re
from typing import Any

from traversal.agent.moves import Guide, Invalid, LastTurn, Stop
from traversal.agent.roles import Prompts
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.agent.tools import Answer, Unload
from traversal.agent.turn import Action
from traversal.answers.sweeps import SweepState
from traversal.budget import Amount
from traversal.budget.ledger import Refused
from traversal.models import Message, Reply
from traversal.models.limits import LEAST_OUTPUT
from traversal.models.metered import Attempt, Payer
from traversal.models.retry import CallFailed, with_retries
from traversal.navigators import AgentModels, after_failure, payer_for
from traversal.navigators.tools import calls
from traversal.navigators.tools.conversation import slice_messages
from traversal.navigators.tools.sizing import PlannedTurn, RequestSizer
from traversal.text import words

_MOST_TIME_TO_REMIND = 0.25
"""The seconds spent, against those left."""
_TOKENS_READ_FOR_ONE_WRITTEN = 10
_NO_TOOL = Invalid(name="reply", cause="no tool was called")


class ToolsNavigator:
    """A `Navigator` whose every turn is one request to a tool-calling model. It also tells their `Costs`."""

    def __init__(self, prompts: Prompts, agent_models: AgentModels, may_guide: bool) -> None:
        """With `may_guide`, an agent whose model does not call tools is handed to the guided navigator."""
        self._prompts, self._model_of, self._slice, self._may_guide = (
            prompts,
            agent_models.of,
            agent_models.slice,
            may_guide,
        )

    def _sizer(self, run: Run, agent: Agent) -> RequestSizer:
        agent_model = self._model_of(agent)
        return RequestSizer(agent_model.chat, agent_model.tools_for(agent.form), self._prompts, run, agent)

    def of_answer(self, run: Run, agent: Agent) -> Amount:
        """What the agent needs to reach an answer at all."""
        return self._sizer(run, agent).cost_of_answer()

    def of_slice(self, sweep: SweepState, tokens: int) -> Amount | None:
        """What one call on a slice needs, or None if its model's window is too small for it."""
        chat, role = self._slice.chat, self._slice.role
        size = chat.size(self.slice_prompt(sweep), [], tokens)
        cap = chat.room.held_for_answer(chat.least_output)
        fits = chat.room.allows(size, cap, role.context_tokens, role.output_tokens) and chat.room.likely_fits(size, cap)
        return chat.worst(size, cap + tokens // _TOKENS_READ_FOR_ONE_WRITTEN) if fits else None

    def slice_prompt(self, sweep: SweepState) -> list[Message]:
        """The messages for a slice with no text, and its tool."""
        messages = slice_messages(self._prompts, self._slice.role, sweep.question, sweep.form, [])
        return [*messages, *self._slice.tools_for(sweep.form)]

    def slice_words(self) -> int:
        """As the slices' role says."""
        return self._slice.role.workspace_words

    async def decide(self, run: Run, agent: Agent) -> list[Action]:
        """The model's tool calls. A reply that was paid for before a crash is used again."""
        exchange = await run.workers.run(run.record.conversation, f"{agent.id} {agent.turn}")
        if not exchange:
            try:
                exchange = await self._ask(run, agent)
            except Refused as refused:
                return [Stop(limit=refused.limit)]
            except CallFailed as failure:
                return self._after_failure(run, agent, failure)
        return self._actions(run, agent, exchange)

    def _actions(self, run: Run, agent: Agent, exchange: dict[str, Any]) -> list[Action]:
        name, limit = self._model_of(agent).chat.name, exchange["last"]
        if actions := calls.actions(exchange["messages"][-1], self._model_of(agent).tools_for(agent.form)):
            return [LastTurn(limit=limit), *actions] if limit else actions
        if refusal := exchange.get("refusal"):
            return [Stop(reason=f"{name} refused to reply ({words.shorten(refusal, 200).rstrip('.')}).")]
        if cap := exchange.get("cut_off_at"):
            limit = exchange.get("no_room") or limit
            cause = "the budget had no room for more" if limit else "that is the most that it may write"
            remedy = "If it spent them on thinking, lower --effort."
            return [Stop(reason=f"The reply of {name} was cut off at {cap:,} tokens; {cause}. {remedy}", limit=limit)]
        prose = str(exchange["messages"][-1].get("content") or "")
        if agent.sweep and re.search(r"\[p\d+\]", prose):
            # Its lines are checked like any others, and asking again would pay for the slice twice.
            return [Answer(answer=prose)]
        # A slow model that is reminded of its tools would leave no time to be guided.
        is_slow = self._may_guide and run.ledger.elapsed > _MOST_TIME_TO_REMIND * run.ledger.seconds_left
        if limit or agent.sweep or is_slow or agent.actions == [_NO_TOOL.saved()]:
            if self._may_guide and not agent.sweep:
                return [Guide(because=f"{name} did not call tools")]
            reason = (
                f"{name} wrote prose instead of calling tools. Prose cannot be checked "
                "against the documents, so it is withheld; use a model that calls tools, or --navigator guided."
            )
            return [Stop(reason=reason)]
        return [_NO_TOOL]

    async def _ask(self, run: Run, agent: Agent) -> dict[str, Any]:
        """Gets this turn's reply, and records it. One that was cut off is asked for again with more room."""
        payer, agent_model, turn = payer_for(run, agent), self._model_of(agent), f"{agent.id} {agent.turn}"
        planned, attempt, reply = await with_retries(lambda: self._attempt(run, agent, payer), payer.may_wait)
        no_room = None
        while reply.cut_off and not calls.is_usable(reply.message):
            cap = planned.request.max_tokens
            run.emit(
                agent, attempt.key, agent_model.called(attempt, failure=f"the reply was cut off at {cap:,} tokens")
            )
            try:
                with_more_room = functools.partial(self._attempt, run, agent, payer, cap)
                planned, attempt, reply = await with_retries(with_more_room, payer.may_wait)
            except Refused as refused:
                no_room = refused.limit
                break
            except CallFailed as failure:
                if failure.kind != "overflow":
                    raise
                break
        exchange = {
            "messages": [*planned.request.messages, reply.message],
            "last": planned.last_because,
            "previewed": planned.previewed,
            "refusal": reply.refusal,
            "cut_off_at": planned.request.max_tokens if reply.cut_off else None,
            "no_room": no_room,
        }
        with run.record.atomic():
            run.record.save_conversation(turn, exchange)
            run.emit(agent, attempt.key, agent_model.called(attempt, prompt=turn))
        return exchange

    async def _attempt(
        self, run: Run, agent: Agent, payer: Payer, above: int = 0
    ) -> tuple[PlannedTurn, Attempt, Reply]:
        """One request, sized for what is left now, with a cap on its reply of more than `above`."""
        chat = self._model_of(agent).chat
        async with run.slots:
            planned = await run.workers.run(lambda: self._sizer(run, agent).plan(above))
            request = planned.request
            attempt = await chat.attempt(request, run.role(agent).reply_seconds, payer, f"{agent.id} {agent.turn}")
        if isinstance(attempt.result, Reply):
            return planned, attempt, attempt.result
        failure = attempt.result
        run.emit(agent, attempt.key, self._model_of(agent).called(attempt, failure=str(failure)))
        await run.save()
        if failure.kind == "overflow" and not above and chat.room.likely_fits(request.size, LEAST_OUTPUT):
            # The cap on the reply counts towards the window, so a lower one is enough.
            raise CallFailed("transient", str(failure), wait=0)
        raise failure

    def _after_failure(self, run: Run, agent: Agent, failure: CallFailed) -> list[Action]:
        if failure.lacks_tools and self._may_guide and not agent.sweep:
            return [Guide(because=f"{self._model_of(agent).chat.name} takes no tools")]
        if failure.kind == "overflow":
            if agent.workspace and not agent.sweep:
                return [Unload(ids=_least_useful(agent))]
            return [Stop(reason=f"{failure}." if agent.sweep else f"Even with no passage loaded, {failure}.")]
        return after_failure(run, agent, failure)


def _least_useful(agent: Agent) -> list[int]:
    """Half of the workspace: first what has been noted from, then the least likely, and last what is still unseen."""
    unseen = {id for result in agent.results for id in result.loaded}
    noted = {note.passage for note in agent.notes}
    probabilities = {id: candidate.probability for id, candidate in agent.candidates.by_id.items()}
    ranked = sorted(agent.workspace, key=lambda id: (id in unseen, id not in noted, probabilities.get(id, 0)))
    return ranked[: min(100, (len(ranked) + 1) // 2)]
