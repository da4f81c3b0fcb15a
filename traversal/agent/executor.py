"""Carries out a turn's actions. `_HANDLERS` says where the code of each is."""

import inspect
from collections.abc import Callable
from typing import Any

from traversal import actions
from traversal.actions import Action, Denied
from traversal.agent import browsing, counting, delegation, evidence, outcomes, query_tools, sweeps, workspace
from traversal.agent.state import ActionResult
from traversal.agent.turn import MOST_IDLE_TURNS, Turn
from traversal.trace import events


def _stop(turn: Turn, action: actions.Stop) -> ActionResult:
    if action.limit:
        turn.agent.outcome = outcomes.cut_short(turn.run, turn.agent, action.limit, action.reason)
    else:
        turn.agent.outcome = outcomes.from_notes(turn.run, turn.agent, action.reason)
    return ActionResult(text="stopped")


def _guide(turn: Turn, action: actions.Guide) -> ActionResult:
    turn.agent.guided_because, turn.made_progress = action.because, True
    turn.emit(events.Refusal(action="tools", cause=f"{action.because}, so it is guided from here"))
    return ActionResult(text="guided from here")


def _invalid(turn: Turn, action: actions.Invalid) -> ActionResult:
    raise Denied(action.cause)


# A handler takes the turn and the action, and returns an `ActionResult` or raises `Denied`. A plain one runs on a
# worker thread, and may read the store. An async one runs on the event loop, and may not.
_HANDLERS: dict[type, Callable[[Turn, Any], Any]] = {
    actions.Search: workspace.search,
    actions.Find: browsing.find,
    actions.Outline: browsing.outline,
    actions.Read: browsing.read,
    actions.Sweep: sweeps.sweep,
    actions.Load: workspace.load,
    actions.Rank: workspace.rank,
    actions.Unload: workspace.unload,
    actions.ReadOn: workspace.read_on,
    actions.LoadSources: workspace.load_sources,
    actions.DismissSaved: workspace.dismiss_saved,
    actions.Count: counting.count,
    actions.Note: evidence.note,
    actions.Answer: evidence.answer,
    actions.Conclude: evidence.conclude,
    actions.Guide: _guide,
    actions.Delegate: delegation.delegate,
    actions.Query: query_tools.query,
    actions.Stop: _stop,
    actions.Invalid: _invalid,
}
# A sweep needs no further turn, since code can list its items.
_ALLOWED_ON_LAST_TURN = (
    actions.Sweep,
    actions.Rank,
    actions.Unload,
    actions.Note,
    actions.Answer,
    actions.Conclude,
    actions.Stop,
    actions.Invalid,
)


class ActionExecutor:
    """Carries out the actions that a navigator chose, and ends an agent that has run out or gets no further."""

    def __init__(self, turn: Turn) -> None:
        self._turn, self._run, self._agent = turn, turn.run, turn.agent

    async def execute(self) -> None:
        """Runs the agent's `actions` in order, and leaves a result for each in its `results`."""
        turn, agent = self._turn, self._agent
        agent.new_conversation, agent.results = False, []
        for action in delegation.merged(agent.actions):
            if isinstance(action, actions.LastTurn):
                turn.last_because = agent.short_of = action.limit
            elif action is None or agent.outcome:
                agent.results.append(ActionResult(text="see the result above"))
            else:
                agent.results.append(await self._result(action))
        agent.idle_turns = 0 if turn.made_progress else agent.idle_turns + 1
        if agent.outcome:
            return
        if turn.last_because:
            agent.outcome = await self._run.workers.run(outcomes.cut_short, self._run, agent, turn.last_because)
        elif agent.idle_turns >= MOST_IDLE_TURNS:
            reason = f"The model got no further in {MOST_IDLE_TURNS} turns ({agent.results[-1].text})."
            agent.outcome = await self._run.workers.run(outcomes.from_notes, self._run, agent, reason)

    async def _result(self, action: Action) -> ActionResult:
        try:
            result = await self._handle(action)
        except Denied as denied:
            return self._refusal(action, str(denied))
        self._agent.log.append(result.text)
        return result

    async def _handle(self, action: Action) -> ActionResult:
        turn, handler = self._turn, _HANDLERS[type(action)]
        if action.kind in actions.TOOLS and not turn.role.allows(action.kind):
            raise Denied("this agent does not have that tool")
        if turn.last_because and not isinstance(action, _ALLOWED_ON_LAST_TURN):
            raise Denied(f"no {turn.last_because} left")
        is_async = inspect.iscoroutinefunction(handler)
        result: ActionResult = await (
            handler(turn, action) if is_async else self._run.workers.run(handler, turn, action)
        )
        return result

    def _refusal(self, action: Action, cause: str) -> ActionResult:
        agent = self._agent
        name = action.name if isinstance(action, actions.Invalid) else action.kind
        result = ActionResult(text=f"{name} refused: {cause}", refused=True)
        if action.kind not in agent.refused_kinds:
            agent.refused_kinds.append(action.kind)
        # Hundreds of surplus calls in one turn are one fact.
        if agent.log[-1:] != [result.text]:
            agent.log.append(result.text)
            self._turn.emit(events.Refusal(action=name, cause=cause))
        return result
