"""The langgraph loop that runs every agent, root or child: seed, then decide and act until it is done."""

import functools
from dataclasses import dataclass
from typing import Any, TypedDict

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime

from traversal.agent.executor import Turn
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.errors import brief
from traversal.trace import events


class State(TypedDict):
    agent: str
    """An `Agent` as JSON. Checkpoints then hold no classes, and loading one can run no code."""
    done: bool


@dataclass
class Loop:
    run: Run
    checkpointer: BaseCheckpointSaver[Any] | None
    """None for a run that costs nothing to repeat."""

    def __post_init__(self) -> None:
        self._graph = _graph().copy({"checkpointer": self.checkpointer})
        self._awake: dict[str, Agent] = {}

    async def live(self, agent: Agent, *, go_on: bool = False) -> Outcome:
        """Runs an agent from its last checkpoint, if it has one. `go_on` reopens one that ran out of budget."""
        config: RunnableConfig = {"configurable": {"thread_id": agent.id}, "recursion_limit": 10**6}
        saved = (await self._graph.aget_state(config)).values if self.checkpointer else None
        start = None if saved else self.state(agent)
        if saved:
            agent = self.wake(saved)
            if go_on and agent.outcome and agent.outcome.stopped_by:
                agent.outcome, agent.short_of, agent.idle, agent.fresh = None, None, 0, True
                start = self.state(agent)
        granted = self.run.spend(self.run.ledger.granted(agent.id))
        self.run.emit(agent, "started", events.Started(parent=agent.parent, question=agent.question, granted=granted))
        durability = "sync" if self.checkpointer else None
        # A tracing switch in the environment would otherwise send every state to LangSmith.
        with langsmith.tracing_context(enabled=False):
            agent = self.wake(await self._graph.ainvoke(start, config, context=self, durability=durability))
        assert agent.outcome
        return agent.outcome

    async def live_child(self, agent: Agent) -> Outcome:
        try:
            outcome = await self.live(agent)
        except Exception as error:
            # A child's failure is a result, so that its siblings' work is kept.
            notes = self.run.agents.get(agent.id, agent).notes
            outcome = Outcome(status="failed", reason=f"The sub-agent failed: {brief(error, 400)}", evidence=notes)
        self.run.ledger.close(agent.id)
        finish(self.run, agent, outcome)
        return outcome

    def state(self, agent: Agent) -> State:
        self.run.record.flush()
        self._awake[saved := agent.model_dump_json()] = agent
        return {"agent": saved, "done": agent.outcome is not None}

    def wake(self, state: Any) -> Agent:
        """Parses only what comes from an earlier process."""
        agent = self._awake.pop(state["agent"], None) or Agent.model_validate_json(state["agent"])
        self.run.agents[agent.id] = agent
        return agent


def finish(run: Run, agent: Agent, outcome: Outcome) -> None:
    event = events.Finished(
        **outcome.model_dump(include={"status", "answer", "reason", "stopped_by"}),
        cited=list(dict.fromkeys(evidence.passage for evidence in outcome.evidence)),
        used=run.spend(run.ledger.used(agent.id)),
    )
    run.emit(agent, "finished", event)


async def _seed(state: State, runtime: Runtime[Loop]) -> State:
    loop = runtime.context
    agent = loop.wake(state)
    if not agent.searches:
        await Turn(loop.run, agent, loop.live_child).seed()
    return loop.state(agent)


async def _decide(state: State, runtime: Runtime[Loop]) -> State:
    """At most one paid call, and its reply is stored before this returns."""
    loop = runtime.context
    agent = loop.wake(state)
    agent.turn += 1
    agent.actions = await loop.run.navigator.decide(loop.run, agent)
    return loop.state(agent)


async def _act(state: State, runtime: Runtime[Loop]) -> State:
    loop = runtime.context
    agent = loop.wake(state)
    await Turn(loop.run, agent, loop.live_child).act()
    return loop.state(agent)


async def _next(state: State) -> str:
    return END if state["done"] else "decide"


@functools.cache
def _graph() -> Any:
    graph = StateGraph(State, context_schema=Loop)
    graph.add_sequence([("seed", _seed), ("decide", _decide), ("act", _act)])
    graph.add_edge(START, "seed")
    graph.add_conditional_edges("act", _next, ["decide", END])
    return graph.compile()
