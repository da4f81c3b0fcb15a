"""A sweep is the queue at full size: sub-agents read slices from its head, and what they find reorders the rest.

`progress.py` has its queue and its finds, `slicing.py` its price and its slices, and `items.py` the checks of a slice.
"""

import asyncio
import contextlib
import contextvars
import math
from collections.abc import Mapping

from traversal.agent import outcomes
from traversal.agent.state import Agent, Child
from traversal.agent.sweeping.progress import Progress
from traversal.agent.sweeping.slicing import Slice, Slicer
from traversal.agent.turn import Turn
from traversal.answers import Finding
from traversal.answers.sweeps import SweepState
from traversal.budget.ledger import Refused
from traversal.errors import Denied
from traversal.text.words import counted
from traversal.trace import events

_FAILURES_THAT_END_IT = 3
"""In a row. Slices that were under way together count as one, since none could learn from another."""
_NOT_READ = "A slice was not read:"


async def go_on(turn: Turn) -> None:
    """Reads what the agent's sweeps have left."""
    await turn.run.workers.run(outcomes.take_in_new, turn.run, turn.agent)
    for state in turn.agent.sweeps:
        if state.left:
            sweeper = await turn.run.workers.run(Sweeper, turn, state)
            await sweeper.run()
            turn.agent.log.append(summary(state))


def summary(state: SweepState) -> str:
    """How far a sweep has got, for a navigator."""
    extent = f"all {counted(state.total, 'passage')}"
    if state.left:
        cause = f"no {state.stopped_by} are left" if state.stopped_by else "sub-agents failed"
        cause = "finds dried up" if state.stopped_by == "dry" else cause
        extent = f"only {state.total - len(state.left):,} of {counted(state.total, 'passage')}, since {cause}"
    within = f" in {', '.join(state.scope[:5])}, and nothing outside that" if state.scope else ""
    return f"sweep {state.id} read {extent}{within}: {counted(len(state.items), 'item')}"


def enter_slice(turn: Turn) -> None:
    """Begins a sub-agent whose slice is already in its workspace."""
    with contextlib.suppress(Denied):
        turn.charge_step()
    turn.emit(events.Read(label="its slice", passages=turn.agent.workspace))


class Sweeper:
    """Keeps as many slices under way as may run at once, until the scope, the finds or the budget end."""

    def __init__(self, turn: Turn, state: SweepState) -> None:
        """Prices the sweep, which reads the store."""
        self._turn, self._run, self._agent, self._state = turn, turn.run, turn.agent, state
        state.reader = self._run.costs.reader(turn.agent) if self._run.costs else ""
        self._progress = Progress(turn.run, turn.agent, state)
        self._slicer = Slicer(turn.run, turn.agent, state, self._progress)
        self._slicer.holds_back = not turn.last_because
        self.price = state.rest = self._slicer.price()
        self.is_covered = self._slicer.covers()
        self._running: dict[str, Slice] = {}
        self._number = len(turn.agent.children)
        self._failures = 0
        self._last_before_failure = self._number
        """The latest slice that had begun when a failure was last counted."""

    @property
    def bytes_left(self) -> int:
        """Of the text that has not been read."""
        under_way = (id for piece in self._running.values() for id in piece.passages)
        return self._progress.size_waiting + self._progress.material.size_of(under_way)

    def begin(self, most_bytes: float = math.inf) -> None:
        """Tells the trace the price. With `most_bytes`, its readers ask for slices themselves, of at most that size."""
        state = self._state
        state.price, state.stopped_by = state.price or self.price, None
        if most_bytes < math.inf:
            self._slicer.serve_on_demand(most_bytes)
            self.is_covered = self._slicer.covers()
        self._report()

    async def run(self) -> None:
        """Has sub-agents read it."""
        workers, tasks = self._run.workers, dict[asyncio.Task[Finding], str]()
        self.begin()
        async with asyncio.TaskGroup() as group:
            while True:
                while len(tasks) < self._run.concurrency and (child := await workers.run(self.next_slice)):
                    # An empty context keeps langgraph from filing a child's checkpoints under its parent's.
                    tasks[group.create_task(self._turn.run_child(child), context=contextvars.Context())] = child.id
                if not tasks:
                    break
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                await workers.run(self.take_in, {tasks.pop(task): task.result() for task in done})

    def next_slice(self) -> Agent | None:
        """The sub-agent for the head of the queue. None if there is nothing more to read, or not yet."""
        while self._is_erased(id := f"{self._agent.id}.{self._number + 1}"):
            self._number += 1
        piece = self._progress.queue.ids and (self._earlier(id) or self._new(id, list(self._running.values())))
        if not piece:
            return None
        self._number, self._running[id] = self._number + 1, piece
        return self._child(id, piece)

    def _is_erased(self, id: str) -> bool:
        """Whether a sub-agent had a slice that is no longer known, since text that the run saw has changed."""
        return self._run.ledger.has(id) and not self._run.record.conversation(f"{id} slice")

    def _earlier(self, id: str) -> Slice | None:
        """The slice that this sub-agent had before a crash, whose reply may have been paid for."""
        if not self._run.ledger.has(id):
            return None
        return Slice(self._run.record.conversation(f"{id} slice")["passages"], self._run.ledger.granted(id))

    def _new(self, id: str, running: list[Slice]) -> Slice | None:
        run, progress = self._run, self._progress
        if self._failures >= _FAILURES_THAT_END_IT:
            return None
        may_stop = not self.is_covered if self._state.may_stop is None else self._state.may_stop
        if may_stop and progress.is_dry():
            self._state.stopped_by = "dry"
            return None
        try:
            piece = self._slicer.cut(running)
            if piece:
                with run.record.atomic():
                    run.ledger.grant(self._agent.id, id, piece.grant)
                    run.record.save_conversation(f"{id} slice", {"passages": piece.passages})
        except Refused as refused:
            if self._slicer.holds_back and not (running or self._state.readings):
                # Items with no last turn are worth more than a last turn with no items.
                self._slicer.holds_back = False
                return self._new(id, running)
            self._state.stopped_by = refused.limit
            return None
        return piece

    def _child(self, id: str, piece: Slice) -> Agent:
        child, place = Agent.new(id, self._state.question), self._progress.material.place
        child.parent, child.ancestors = self._agent.id, [*self._agent.ancestors, self._agent.question]
        child.guided_because, child.sweep, child.form = self._agent.guided_because, self._state.id, self._state.form
        child.workspace = child.read = sorted(piece.passages, key=lambda id: place.get(id, 0))
        child.copies = self._progress.issue(piece.passages)
        self._run.record.saw([*piece.passages, *(copy for copies in child.copies.values() for copy in copies)])
        return child

    def take_in(self, ended: Mapping[str, Finding]) -> None:
        """Takes in the outcomes of some slices' agents, and reorders the queue by them."""
        state, progress = self._state, self._progress
        for id, outcome in ended.items():
            piece = self._running.pop(id)
            bare = outcome.but(items=None, evidence=[], claims=[])
            self._agent.children.append(Child(id=id, question=state.question, outcome=bare, sweep=state.id))
            if outcome.items is None:
                self._take_failure(id, piece, outcome)
                continue
            self._failures, self._turn.made_progress = 0, True
            state.doubts = [doubt for doubt in state.doubts if not doubt.startswith(_NOT_READ)]
            if outcome.status == "unsure" and outcome.reason not in state.doubts:
                state.doubts.append(outcome.reason)
            state.remarks += [outcome.summary] if outcome.summary else []
            progress.take_in(piece.passages, outcome)
        progress.reorder()
        state.rest = self._slicer.price(list(self._running.values()))
        state.stopped_by = state.stopped_by if state.left else None
        state.items_left = progress.items_left()
        self._report()

    def _take_failure(self, id: str, piece: Slice, outcome: Finding) -> None:
        self._progress.give_back(piece.passages)
        self._slicer.halve(piece.passages)
        self._state.stopped_by = outcome.stopped_by
        if int(id.rpartition(".")[2]) > self._last_before_failure:
            self._failures, self._last_before_failure = self._failures + 1, self._number
            if self._failures == _FAILURES_THAT_END_IT:
                self._state.doubts.append(f"{_NOT_READ} {outcome.reason}")

    def _report(self) -> None:
        state = self._state
        swept = events.Swept(
            sweep=state.id,
            question=state.question,
            scope=state.scope,
            read=state.total - len(state.left),
            total=state.total,
            items=len(state.items),
            remembered=state.remembered,
            price=self._run.spend(self.price),
            is_covered=self.is_covered,
            finds=self._progress.finds(),
        )
        self._turn.emit(swept)
