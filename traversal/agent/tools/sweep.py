"""The `sweep` tool."""

import asyncio
import contextlib
import contextvars
from datetime import date

from pydantic import Field

from traversal.agent import completeness, scopes, slicing
from traversal.agent.slicing import Slice, Slicer
from traversal.agent.state import ActionResult, Agent, Child
from traversal.agent.turn import PlaceNames, Tool, Turn
from traversal.answers.finding import Finding
from traversal.answers.notebook import SweepState
from traversal.budget.ledger import Refused
from traversal.errors import Denied
from traversal.text import words
from traversal.text.words import counted
from traversal.trace import events

_FAILURES_THAT_END_IT = 3
"""In a row."""
_NOT_READ = "A slice was not read:"


class Sweep(Tool):
    """Has sub-agents read a whole scope in slices, and merges the items that they find."""

    kind = "sweep"
    description = (
        "Sub-agents read all of `scope` and return cited items. It costs about the scope's tokens. Any scope is a"
        ' list of places, patterns such as "2024-*", a find\'s id or "queue" (default: all).'
    )
    # It needs no further turn, since code can list its items.
    is_allowed_last = True

    question: str = Field(min_length=1, max_length=4000)
    scope: PlaceNames = []

    async def arun(self, turn: Turn) -> ActionResult:
        """Starts a sweep, or goes on with the same one if it was begun before."""
        run, agent = turn.run, turn.agent
        if not run.can_delegate(agent):
            raise Denied("the limit on depth allows no sub-agents here; find, read or answer")
        scope = list(filter(None, self.scope))
        same = [
            one for one in agent.sweeps if (words.key(one.question), one.scope) == (words.key(self.question), scope)
        ]
        if not same:
            sizes = await run.workers.run(scopes.resolve, run, agent, scope)
            ids = await run.workers.run(slicing.likeliest_first, run, self.question, sizes)
            id, newest = f"s{len(agent.sweeps) + 1}", max(ids, default=0)
            state = SweepState(id=id, question=self.question, scope=scope, total=len(ids), left=ids, newest=newest)
            agent.sweeps.append(state)
        state = (same or agent.sweeps)[-1]
        await _Sweeper(turn, state).run()
        return ActionResult(text=_summary(state), sweep=state.id)


async def go_on(turn: Turn) -> None:
    """Reads what the agent's sweeps have left."""
    await turn.run.workers.run(completeness.take_in_new, turn.run, turn.agent)
    for state in turn.agent.sweeps:
        if state.left:
            await _Sweeper(turn, state).run()
            turn.agent.log.append(_summary(state))


def _summary(state: SweepState) -> str:
    extent = f"all {counted(state.total, 'passage')}"
    if state.left:
        cause = f"no {state.stopped_by} are left" if state.stopped_by else "sub-agents failed"
        extent = f"only {state.total - len(state.left):,} of {counted(state.total, 'passage')}, since {cause}"
    return f"sweep {state.id} read {extent}: {counted(len(state.items), 'item')}"


class _Sweeper:
    """Keeps as many slices under way as may run at once, until the scope or the budget ends."""

    def __init__(self, turn: Turn, state: SweepState) -> None:
        self._turn, self._run, self._agent, self._state = turn, turn.run, turn.agent, state
        self._waiting = list(state.left)
        self._running: dict[asyncio.Task[Finding], tuple[str, Slice]] = {}
        self._number = len(turn.agent.children)
        self._failures = 0

    async def run(self) -> None:
        self._slicer = await self._run.workers.run(Slicer, self._run, self._agent, self._state)
        self._slicer.holds_back, self._state.stopped_by = not self._turn.last_because, None
        self._report()
        async with asyncio.TaskGroup() as group:
            while True:
                for id, piece in await self._run.workers.run(self._next_slices):
                    # An empty context keeps langgraph from filing a child's checkpoints under its parent's.
                    task = group.create_task(
                        self._turn.run_child(self._child(id, piece)), context=contextvars.Context()
                    )
                    self._running[task] = id, piece
                if not self._running:
                    break
                done, _ = await asyncio.wait(self._running, return_when=asyncio.FIRST_COMPLETED)
                for task in done:
                    self._merge(*self._running.pop(task), task.result())
                self._report()
        await self._run.workers.run(self._put_in_order)

    def _next_slices(self) -> list[tuple[str, Slice]]:
        started: list[tuple[str, Slice]] = []
        while self._waiting and len(self._running) + len(started) < self._run.concurrency:
            id = f"{self._agent.id}.{self._number + 1}"
            piece = self._earlier(id) or self._new(id, [piece for _, piece in (*self._running.values(), *started)])
            if not piece:
                break
            self._number += 1
            taken = set(piece.passages)
            self._waiting = [passage for passage in self._waiting if passage not in taken]
            started.append((id, piece))
        return started

    def _earlier(self, id: str) -> Slice | None:
        """The slice that this sub-agent had before a crash, whose reply may have been paid for."""
        if not self._run.ledger.has(id):
            return None
        return Slice(self._run.record.conversation(f"{id} slice")["passages"], self._run.ledger.granted(id))

    def _new(self, id: str, running: list[Slice]) -> Slice | None:
        run = self._run
        if self._failures >= _FAILURES_THAT_END_IT:
            return None
        try:
            piece = self._slicer.cut(self._waiting, running)
            if piece:
                with run.record.atomic():
                    run.ledger.grant(self._agent.id, id, piece.grant)
                    run.record.saw(piece.passages)
                    run.record.save_conversation(f"{id} slice", {"passages": piece.passages})
        except Refused as refused:
            if self._slicer.holds_back and len(self._waiting) == self._state.total:
                # Items with no last turn are worth more than a last turn with no items.
                self._slicer.holds_back = False
                return self._new(id, running)
            self._state.stopped_by = refused.limit
            return None
        return piece

    def _child(self, id: str, piece: Slice) -> Agent:
        child = Agent.new(id, self._state.question)
        child.parent, child.ancestors = self._agent.id, [*self._agent.ancestors, self._agent.question]
        child.guided_because = self._agent.guided_because
        child.sweep, child.workspace, child.read = self._state.id, piece.passages, piece.passages
        return child

    def _merge(self, id: str, piece: Slice, outcome: Finding) -> None:
        state, agent = self._state, self._agent
        ended = outcome.but(items=None, evidence=[], claims=[])
        agent.children.append(Child(id=id, question=state.question, outcome=ended, sweep=state.id))
        if outcome.items is None:
            self._failures += 1
            self._waiting = piece.passages + self._waiting
            self._slicer.halve(piece.passages)
            state.stopped_by = outcome.stopped_by
            state.doubts += [f"{_NOT_READ} {outcome.reason}"] if self._failures == _FAILURES_THAT_END_IT else []
            return
        self._failures, self._turn.made_progress, read = 0, True, set(piece.passages)
        state.left = [passage for passage in state.left if passage not in read]
        state.doubts = [doubt for doubt in state.doubts if not doubt.startswith(_NOT_READ)]
        state.doubts += [outcome.reason] if outcome.status == "unsure" and outcome.reason not in state.doubts else []
        state.remarks += [outcome.summary] if outcome.summary else []
        by_text = {words.key(item.text): item for item in state.items if item.text}
        for item in outcome.items:
            if same := by_text.get(words.key(item.text)):
                same.evidence += [evidence for evidence in item.evidence if evidence not in same.evidence]
                same.doubt = same.doubt and item.doubt
            else:
                state.items.append(item)
                by_text |= {words.key(item.text): item} if item.text else {}
            for evidence in item.evidence:
                agent.keep(evidence)

    def _put_in_order(self) -> None:
        """Items come as slices end. They are shown by date, and then in reading order."""
        firsts = self._run.corpus.passages(item.evidence[0].passage for item in self._state.items)
        places = {one.id: (one.recency[0], words.natural(one.document), one.position) for one in firsts}
        self._state.items.sort(
            key=lambda item: (places.get(item.evidence[0].passage, (date.min,)), item.evidence[0].start)
        )

    def _report(self) -> None:
        state = self._state
        swept = events.Swept(
            sweep=state.id,
            question=state.question,
            scope=state.scope,
            read=state.total - len(state.left),
            total=state.total,
            items=len(state.items),
        )
        self._turn.emit(swept)


def enter_slice(turn: Turn) -> None:
    """Begins a sub-agent whose slice is already in its workspace."""
    with contextlib.suppress(Denied):
        turn.charge_step()
    turn.emit(events.Read(label="its slice", passages=turn.agent.workspace))
