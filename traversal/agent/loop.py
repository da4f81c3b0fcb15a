"""The loop that runs every agent, root or child: seed, then decide and act until it is done.

langgraph runs it and keeps its checkpoints. That takes a second to import, which a run with no checkpoints is spared.
"""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypedDict

from traversal.agent import outcomes, sweeping, workspace
from traversal.agent.moves import MOVES, Invalid, LastTurn
from traversal.agent.outcomes import report_end
from traversal.agent.run import Run
from traversal.agent.state import ActionResult, Agent
from traversal.agent.tools import TOOLS
from traversal.agent.tools.delegate import merged
from traversal.agent.turn import MOST_IDLE_TURNS, Action, BuiltInNavigator, Tool, Turn
from traversal.answers import Finding
from traversal.errors import Denied, brief
from traversal.trace import events

_ACTIONS: dict[str, type[Action]] = {**TOOLS, **MOVES}
_PAGES_KEPT = 8


class State(TypedDict):
    """What langgraph keeps after each node."""

    agent: str
    """An `Agent` as JSON. Checkpoints then hold no classes, and loading one can run no code."""
    done: bool


@dataclass
class AgentLoop:
    """Runs the agents of one run, each on a checkpoint thread of its own."""

    run: Run
    navigator: BuiltInNavigator
    checkpointer: Any
    """One of langgraph's, or None for a run that costs nothing to repeat."""

    def __post_init__(self) -> None:
        self._graph: Any = _graph().copy({"checkpointer": self.checkpointer}) if self.checkpointer else None
        self._parsed: dict[str, Agent] = {}

    async def run_agent(self, agent: Agent, *, reopen: bool = False) -> Finding:
        """Runs an agent from its last checkpoint, if it has one. `reopen` lets one that ran out of budget go on."""
        run = self.run
        config = {"configurable": {"thread_id": agent.id}, "recursion_limit": 10**6}
        start = await self._start(agent, config, reopen)
        granted = run.spend(run.ledger.granted(agent.id))
        started = events.Started(parent=agent.parent, question=agent.question, granted=granted, sweep=agent.sweep)
        run.emit(agent, "started", started)
        with run.spans[agent.parent].child("agent", agent.id, agent.question) as span:
            run.spans[agent.id] = span
            state = await (self._through_graph(start, config) if self.checkpointer else self._directly(start))
            outcome = self.load_state(state).outcome
            assert outcome
            span.attributes |= {"status": outcome.status, **run.spent(agent.id).model_dump()}
            span.set_output(outcome.answer)
        return outcome

    async def _through_graph(self, start: State | None, config: dict[str, Any]) -> Any:
        import langsmith

        # A tracing switch in the environment would otherwise send every state to LangSmith.
        with langsmith.tracing_context(enabled=False):
            return await self._graph.ainvoke(start, config, context=self, durability="sync")

    async def _directly(self, start: State | None) -> State:
        assert start
        state = await _act(self, await _decide(self, await _seed(self, start)))
        while not state["done"]:
            state = await _act(self, await _decide(self, state))
        return state

    async def _start(self, agent: Agent, config: dict[str, Any], reopen: bool) -> State | None:
        """The graph's input. None makes it go on from its checkpoint."""
        saved = (await self._graph.aget_state(config)).values if self.checkpointer else None
        if not saved:
            return await self.save_state(agent)
        agent = self.load_state(saved)
        if reopen and agent.outcome and agent.outcome.stopped_by:
            agent.outcome, agent.short_of, agent.idle_turns, agent.new_conversation = None, None, 0, True
            agent.draft = None
            for sweep in agent.sweeps:
                sweep.may_stop = False if sweep.stopped_by == "dry" else sweep.may_stop
            return await self.save_state(agent)
        return None

    async def run_child(self, agent: Agent) -> Finding:
        """Runs a sub-agent, and returns what it has not spent to its parent."""
        try:
            outcome = await self.run_agent(agent)
        except Exception as error:
            # A child's failure is a result, so that its siblings' work is kept.
            notes = self.run.agents.get(agent.id, agent).notes
            outcome = Finding(status="failed", reason=f"The sub-agent failed: {brief(error, 400)}", evidence=notes)
        self.run.ledger.close(agent.id)
        report_end(self.run, agent, outcome)
        return outcome

    async def save_state(self, agent: Agent) -> State:
        """The agent as a node's output. The record is written first, so that no checkpoint is ahead of it."""
        await self.run.save()
        saved = agent.model_dump_json()
        self._parsed[saved] = agent
        return {"agent": saved, "done": agent.outcome is not None}

    def load_state(self, state: Any) -> Agent:
        """The agent in a node's input. Only what comes from an earlier process needs parsing."""
        agent = self._parsed.pop(state["agent"], None) or Agent.model_validate_json(state["agent"])
        self.run.agents[agent.id] = agent
        return agent


async def _seed(loop: AgentLoop, state: State) -> State:
    agent = loop.load_state(state)
    if agent.sweep:
        sweeping.enter_slice(Turn(loop.run, agent, loop.run_child))
    elif not (agent.searches or agent.sweeps):
        await loop.run.workers.run(workspace.seed, Turn(loop.run, agent, loop.run_child))
    elif agent.sweeps:
        # The agent has been reopened with more budget, or its whole task is a sweep.
        agent.turn += 1
        await sweeping.go_on(Turn(loop.run, agent, loop.run_child))
    return await loop.save_state(agent)


async def _decide(loop: AgentLoop, state: State) -> State:
    """A paid reply is stored as soon as it comes, so that running this again after a crash pays for none twice."""
    agent = loop.load_state(state)
    agent.turn += 1
    agent.actions = [action.saved() for action in await loop.navigator.decide(loop.run, agent)]
    return await loop.save_state(agent)


async def _act(loop: AgentLoop, state: State) -> State:
    agent = loop.load_state(state)
    await ActionExecutor(Turn(loop.run, agent, loop.run_child)).execute()
    return await loop.save_state(agent)


@functools.cache
def _graph() -> Any:
    from langgraph.graph import END, START, StateGraph
    from langgraph.runtime import Runtime

    def node(step: Callable[[AgentLoop, State], Awaitable[State]]) -> Any:
        async def run(state: State, runtime: Runtime[AgentLoop]) -> State:
            return await step(runtime.context, state)

        return run

    async def following(state: State) -> str:
        return END if state["done"] else "decide"

    graph = StateGraph(State, context_schema=AgentLoop)
    graph.add_sequence([("seed", node(_seed)), ("decide", node(_decide)), ("act", node(_act))])
    graph.add_edge(START, "seed")
    graph.add_conditional_edges("act", following, ["decide", END])
    return graph.compile()


def _parse(kind: str, **arguments: object) -> Action:
    return _ACTIONS[kind].model_validate(arguments)


class ActionExecutor:
    """Carries out the actions that a navigator chose, and ends an agent that has run out or gets no further."""

    def __init__(self, turn: Turn) -> None:
        self._turn, self._run, self._agent = turn, turn.run, turn.agent

    async def execute(self) -> None:
        """Runs the agent's `actions` in order, and leaves a result for each in its `results`."""
        turn, agent = self._turn, self._agent
        pages = [result for result in agent.results if result.details]
        agent.kept = [*agent.kept, *(page for page in pages if not page.is_large)][-_PAGES_KEPT:]
        agent.has_seen_large &= not agent.new_conversation
        agent.has_seen_large |= any(page.is_large for page in pages)
        agent.new_conversation, agent.results = False, []
        for action in merged([_parse(**saved) for saved in agent.actions]):
            if isinstance(action, LastTurn):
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
        self._agent.log.append(result.logged or result.text)
        return result

    async def _handle(self, action: Action) -> ActionResult:
        turn = self._turn
        if isinstance(action, Tool) and action.kind not in turn.role.tools:
            raise Denied("this agent does not have that tool")
        if turn.last_because and not action.is_allowed_last:
            raise Denied(f"no {turn.last_because} left")
        return await action.arun(turn)

    def _refusal(self, action: Action, cause: str) -> ActionResult:
        agent = self._agent
        name = action.name if isinstance(action, Invalid) else action.kind
        result = ActionResult(text=f"{name} refused: {cause}", refused=True)
        if action.kind not in agent.refused_kinds:
            agent.refused_kinds.append(action.kind)
        # Hundreds of surplus calls in one turn are one fact.
        if agent.log[-1:] != [result.text]:
            agent.log.append(result.text)
            self._turn.emit(events.Refusal(action=name, cause=cause))
        return result
