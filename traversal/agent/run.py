"""What the agents of one run share. None of it is in a checkpoint: a resumed run is given it anew."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from traversal.actions import Action
from traversal.agent.roles import Role
from traversal.agent.state import Agent
from traversal.budget.ledger import Ledger
from traversal.budget.limits import Amount
from traversal.retrieval.corpus import Corpus
from traversal.store.run_record import RunRecord
from traversal.trace.events import Event, Spend


class Navigator(Protocol):
    preloads: bool
    """Whether the engine should walk before the first turn, because turns cost money."""

    async def decide(self, run: "Run", agent: Agent) -> list[Action]: ...

    def least(self, run: "Run", agent: Agent) -> Amount:
        """What this agent needs to reach an answer at all."""
        ...


@dataclass
class Run:
    corpus: Corpus
    record: RunRecord
    ledger: Ledger
    navigator: Navigator
    root_role: Role
    child_role: Role
    max_depth: int
    priced: bool
    slots: asyncio.Semaphore
    """Held around a model call only. Holding it while waiting for children would deadlock."""
    listen: Callable[[Event], None]
    identity: str
    tools: Mapping[tuple[int, str], Callable[[str], Awaitable[object]]]
    """The user's own, by the module and id of the memory that unlocks each."""
    newest: int
    """The latest passage in scope when the run began."""
    agents: dict[str, Agent] = field(default_factory=dict)
    """As they are now, for an answer at the deadline or on Ctrl-C."""

    def role(self, agent: Agent) -> Role:
        return self.child_role if agent.parent else self.root_role

    def spend(self, amount: Amount) -> Spend:
        return Spend.of(amount, self.priced)

    def emit(self, agent: Agent, key: str, event: Event) -> None:
        event.agent, event.seconds = agent.id, round(self.ledger.elapsed, 3)
        event.left = self.spend(self.ledger.left(agent.id))
        self.record.add_event(f"{agent.id} {key}", event.model_dump_json())
        self.listen(event)
