"""What the agents of one run share, and the places in it that they can name. None of it is in a checkpoint."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from pydantic import BaseModel

from traversal.agent.roles import Role
from traversal.agent.state import Agent
from traversal.answers import Quote, QuotedClaim, citing
from traversal.answers.sweeps import SweepState
from traversal.answers.verifying import Case
from traversal.background import Workers
from traversal.budget import Amount
from traversal.budget.ledger import Ledger
from traversal.documents import Passage
from traversal.errors import Denied, UsageError
from traversal.models.gate import Clearance
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.places import Places
from traversal.retrieval.walk import Walk
from traversal.retrieval.walk.frontier import Frontier
from traversal.store.records.contents import PassageSize
from traversal.store.records.journal import RunRecord
from traversal.trace import TraceSpan
from traversal.trace.events import Event, Spend

OwnTool = Callable[[str], object]
"""An application's own tool. It takes a query's text, and returns its output or an awaitable of it."""


class Costs(Protocol):
    """What a navigator whose turns are paid for needs, so that the engine can divide a budget."""

    def of_answer(self, run: "Run", agent: Agent) -> Amount:
        """The agent's last turn. So much is held back when it starts sub-agents."""

    def of_slice(self, parent: Agent, sweep: SweepState, tokens: int) -> Amount | None:
        """Reading a slice whose text has so many tokens by `estimate`. None if no request could hold it."""

    def of_reading(self, parent: Agent, sweep: SweepState, tokens: int, slices: int) -> Amount:
        """What it is expected to take, and not the most, to read so many tokens in so many slices."""

    def slice_words(self, parent: Agent) -> int:
        """How long a slice of this agent's sweeps should be, while calls are not short."""

    def reader(self, parent: Agent) -> str:
        """The name under which the readings of this agent's sweeps are remembered."""

    def chooses_tools(self, agent: Agent) -> bool:
        """Whether the agent's model chooses its actions, and so can think again when it is told a price."""


class Verdict(NamedTuple):
    """What a judge has found."""

    unsupported: list[QuotedClaim]
    no_answer: bool
    """The claims only say that the documents do not tell."""


class Unjudged(Exception):
    """No verdict could be had. The message says why."""


class Judge(Protocol):
    """Tells whether claims in other words than their sources' are faithful to them."""

    def cost(self) -> Amount:
        """So much is held back for it."""

    async def verdict(self, run: "Run", agent: Agent, cases: Sequence[Case]) -> Verdict:
        """Raises `Unjudged` if it cannot give one."""


@dataclass(kw_only=True)
class Run:
    """One question's corpus, budget and record. Whatever reads the corpus must run on `workers`."""

    corpus: Corpus
    record: RunRecord
    ledger: Ledger
    workers: Workers
    clearance: Clearance
    """For all the text that the run can see or has seen."""
    root_role: Role
    child_role: Role
    slice_role: Role
    max_depth: int
    priced: bool
    costs: Costs | None
    """None if turns are not paid for."""
    judge: Judge | None
    concurrency: int
    slots: asyncio.Semaphore
    """Held around a model call only. Holding it while waiting for children would deadlock."""
    schema: type[BaseModel] | None
    """The form in which the root must also give its answer."""
    is_one_sweep: bool
    """The root's whole task is a sweep, for which it calls no model."""
    listen: Callable[[Event], None]
    identity: str
    tools: Mapping[tuple[int, str], OwnTool]
    """By the module and id of the memory that unlocks each."""
    app_loop: asyncio.AbstractEventLoop | None
    newest: int
    """The latest passage in scope when the run began."""
    agents: dict[str, Agent] = field(default_factory=dict)
    """As they are now, for an answer at the deadline or on Ctrl-C."""
    spans: dict[str | None, TraceSpan] = field(default_factory=dict)
    """Each agent's, and under None the run's own."""

    def role(self, agent: Agent) -> Role:
        """What the agent may do, and how much it may hold."""
        if agent.sweep:
            return self.slice_role
        return self.child_role if agent.parent else self.root_role

    def corpus_of(self, agent: Agent) -> Corpus:
        """The corpus as far as the agent's scope reaches."""
        key = "corpus of", agent.id
        if key not in self.corpus.memo:
            self.corpus.memo[key] = self.corpus.restricted(agent.scope)
        corpus: Corpus = self.corpus.memo[key]
        return corpus

    def cost_of_answer(self, agent: Agent) -> Amount:
        """What the agent's last turn would take, with the verdict on its answer."""
        turn = self.costs.of_answer(self, agent) if self.costs and not self.is_one_sweep else Amount()
        return turn + self.cost_of_verdict(agent)

    def judge_of(self, agent: Agent) -> Judge | None:
        """Only the root's answer is judged. A model that has turned out to call no tools cannot do that."""
        return None if agent.parent or agent.guided_because else self.judge

    def cost_of_verdict(self, agent: Agent) -> Amount:
        """What is held back for the judge."""
        judge = self.judge_of(agent)
        return judge.cost() if judge else Amount()

    def walk(self, agent: Agent) -> Walk:
        """The walk over the agent's candidates and queue."""
        return Walk(Frontier(self.corpus_of(agent), agent.candidates), agent.queue, self.role(agent).effort)

    def can_delegate(self, agent: Agent) -> bool:
        """Whether the limit on depth leaves room for sub-agents under this one."""
        return len(agent.ancestors) < self.max_depth

    def queryable(self, agent: Agent) -> list[Passage]:
        """The memories of tables and of the application's tools that the agent has loaded."""

        def can_query(passage: Passage) -> bool:
            is_registered = (passage.module_id, passage.document) in self.tools
            return passage.kind == "table" or (passage.kind == "tool" and is_registered)

        return list(filter(can_query, self.corpus.passages(agent.candidates.loaded)))

    def quoted(self, evidence: Quote) -> str:
        """The text of a checked quote; empty if its passage is gone."""
        return citing.quoted(self.corpus, evidence)

    def spend(self, amount: Amount) -> Spend:
        """An amount of the ledger's, as users see it."""
        return Spend.of(amount, self.priced)

    def spent(self, agent: str) -> Spend:
        """What an agent and its descendants have used. Without a price, the provider may still have told the cost."""
        return Spend.of(self.ledger.used(agent), self.priced or self.ledger.is_all_billed)

    def emit(self, agent: Agent, key: str, event: Event) -> None:
        """Records an event and tells the listeners. One with the same key replaces it."""
        event.agent, event.seconds = agent.id, round(self.ledger.elapsed, 3)
        event.left = self.spend(self.ledger.left(agent.id))
        self.record.add_event(f"{agent.id} {key}", event.model_dump_json())
        self.listen(event)

    async def save(self) -> None:
        """Writes the events, replies and ledger entries that are waiting."""
        await self.workers.run(self.record.flush)


def places_of(run: Run, agent: Agent) -> Places:
    """The folders and documents that the agent can name. They are listed once for a run."""
    corpus = run.corpus_of(agent)
    known: Places = corpus.memo.setdefault(_key(agent), Places(corpus.store, corpus.scope))
    return known


def _key(agent: Agent) -> tuple[str, object]:
    return "places", agent.scope and agent.id


def resolve_anew(run: Run, agent: Agent, names: Sequence[str]) -> list[PassageSize]:
    """As `resolve`, with the documents that have been added during the run. A place that has gone holds nothing."""
    run.corpus_of(agent).memo.pop(_key(agent), None)
    try:
        return resolve(run, agent, names)
    except Denied:
        return []


def resolve(run: Run, agent: Agent, names: Sequence[str]) -> list[PassageSize]:
    """The passages of some places, each once, in reading order within each place. No place is everything."""
    corpus = run.corpus_of(agent)
    if not any(names):
        return corpus.store.contents.passages(corpus.scope)
    passages = [passage for name in filter(None, names) for passage in _passages_of(run, agent, name)]
    if not passages:
        raise Denied(f"{', '.join(names)} holds no passage; `outline` lists what there is")
    return list(dict.fromkeys(passages))


def _passages_of(run: Run, agent: Agent, name: str) -> list[PassageSize]:
    """A pattern that fits no document is an empty place, and any other unknown name an error."""
    corpus = run.corpus_of(agent)
    listed = {"queue": agent.queue.front} | {find.id: find.passages for find in agent.finds}
    if name in listed:
        return corpus.store.contents.passages(replace(corpus.scope, only=frozenset(listed[name])))
    try:
        return places_of(run, agent).passages(name)
    except UsageError as error:
        if "*" in name:
            return []
        raise Denied(str(error).rstrip(".")) from None


def empty_among(run: Run, agent: Agent, names: Sequence[str]) -> list[str]:
    """Those of some places that hold nothing."""
    return [name for name in names if len(names) > 1 and name and not _passages_of(run, agent, name)]


def corpus_within(run: Run, agent: Agent, names: Sequence[str]) -> Corpus:
    """The agent's corpus, narrowed to some places."""
    ids = [passage.id for passage in resolve(run, agent, names)] if any(names) else None
    return run.corpus_of(agent).restricted(ids)
