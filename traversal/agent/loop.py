"""The langgraph loop that runs every agent, root or child: seed, then decide and act until it is done."""

import functools
import inspect
from dataclasses import dataclass
from typing import Any, TypedDict

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from traversal.agent import sweeps, workspace
from traversal.agent.checkpoint_formats import parse_agent
from traversal.agent.executor import ActionExecutor
from traversal.agent.outcomes import report_end
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.agent.turn import Turn
from traversal.agent.view import AgentView
from traversal.errors import brief
from traversal.protocols import Navigator
from traversal.trace import events


class State(TypedDict):
    """What langgraph keeps after each node."""

    agent: str
    """An `Agent` as JSON. Checkpoints then hold no classes, and loading one can run no code."""
    done: bool


@dataclass
class AgentLoop:
    """Runs the agents of one run, each on a checkpoint thread of its own."""

    run: Run
    navigator: Navigator
    checkpointer: BaseCheckpointSaver[Any] | None
    """None for a run that costs nothing to repeat."""

    def __post_init__(self) -> None:
        self._graph = _graph().copy({"checkpointer": self.checkpointer})
        self._parsed: dict[str, Agent] = {}

    async def run_agent(self, agent: Agent, *, reopen: bool = False) -> Outcome:
        """Runs an agent from its last checkpoint, if it has one. `reopen` lets one that ran out of budget go on."""
        run = self.run
        config: RunnableConfig = {"configurable": {"thread_id": agent.id}, "recursion_limit": 10**6}
        start = await self._start(agent, config, reopen)
        granted = run.spend(run.ledger.granted(agent.id))
        started = events.Started(parent=agent.parent, question=agent.question, granted=granted, sweep=agent.sweep)
        run.emit(agent, "started", started)
        with run.spans[agent.parent].child("agent", agent.id, agent.question) as span:
            run.spans[agent.id] = span
            # A tracing switch in the environment would otherwise send every state to LangSmith.
            with langsmith.tracing_context(enabled=False):
                durability = "sync" if self.checkpointer else None
                state = await self._graph.ainvoke(start, config, context=self, durability=durability)
            outcome = self.load_state(state).outcome
            assert outcome
            span.attributes |= {"status": outcome.status, **run.spent(agent.id).model_dump()}
            span.set_output(outcome.answer)
        return outcome

    async def _start(self, agent: Agent, config: RunnableConfig, reopen: bool) -> State | None:
        """The graph's input. None makes it go on from its checkpoint."""
        saved = (await self._graph.aget_state(config)).values if self.checkpointer else None
        if not saved:
            return await self.save_state(agent)
        agent = self.load_state(saved)
        if reopen and agent.outcome and agent.outcome.stopped_by:
            agent.outcome, agent.short_of, agent.idle_turns, agent.new_conversation = None, None, 0, True
            agent.draft = None
            return await self.save_state(agent)
        return None

    async def run_child(self, agent: Agent) -> Outcome:
        """Runs a sub-agent, and returns what it has not spent to its parent."""
        try:
            outcome = await self.run_agent(agent)
        except Exception as error:
            # A child's failure is a result, so that its siblings' work is kept.
            notes = self.run.agents.get(agent.id, agent).notes
            outcome = Outcome(status="failed", reason=f"The sub-agent failed: {brief(error, 400)}", evidence=notes)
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
        agent = self._parsed.pop(state["agent"], None) or parse_agent(state["agent"])
        self.run.agents[agent.id] = agent
        return agent


async def _seed(state: State, runtime: Runtime[AgentLoop]) -> State:
    loop = runtime.context
    agent = loop.load_state(state)
    if agent.sweep:
        sweeps.enter_slice(Turn(loop.run, agent, loop.run_child))
    elif not agent.searches:
        await loop.run.workers.run(workspace.seed, Turn(loop.run, agent, loop.run_child))
    elif agent.sweeps:
        # The agent has been reopened with more budget.
        agent.turn += 1
        await sweeps.go_on(Turn(loop.run, agent, loop.run_child))
    return await loop.save_state(agent)


async def _decide(state: State, runtime: Runtime[AgentLoop]) -> State:
    """A paid reply is stored as soon as it comes, so that running this again after a crash pays for none twice."""
    loop = runtime.context
    agent = loop.load_state(state)
    agent.turn += 1
    decided = loop.navigator.decide(await loop.run.workers.run(AgentView.of, loop.run, agent))
    agent.actions = list(await decided if inspect.isawaitable(decided) else decided)
    return await loop.save_state(agent)


async def _act(state: State, runtime: Runtime[AgentLoop]) -> State:
    loop = runtime.context
    agent = loop.load_state(state)
    await ActionExecutor(Turn(loop.run, agent, loop.run_child)).execute()
    return await loop.save_state(agent)


async def _next(state: State) -> str:
    return END if state["done"] else "decide"


@functools.cache
def _graph() -> Any:
    graph = StateGraph(State, context_schema=AgentLoop)
    graph.add_sequence([("seed", _seed), ("decide", _decide), ("act", _act)])
    graph.add_edge(START, "seed")
    graph.add_conditional_edges("act", _next, ["decide", END])
    return graph.compile()
