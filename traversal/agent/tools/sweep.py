"""The `sweep` tool: it cuts a scope into slices, has sub-agents read them, and merges their items."""

import asyncio
import contextlib
import contextvars
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from pydantic import Field

from traversal.agent import outcomes
from traversal.agent.run import Run, resolve
from traversal.agent.state import ActionResult, Agent, Child
from traversal.agent.turn import PlaceNames, Tool, Turn
from traversal.answers import Finding
from traversal.answers.notebook import SweepState
from traversal.budget import Amount
from traversal.budget.ledger import Refused
from traversal.documents import Passage
from traversal.errors import Denied
from traversal.models.limits import estimate
from traversal.store.records.contents import PassageSize
from traversal.text import words
from traversal.text.words import counted
from traversal.trace import events

_FAILURES_THAT_END_IT = 3
"""In a row. Slices that were under way together count as one, since none could learn from another."""
_NOT_READ = "A slice was not read:"

_BLOCK_CHARACTERS = 8000
"""Neighbouring passages stay together up to so much, so that a slice can be read as prose."""
_SLACK = 0.25
"""A slice may be so much longer or shorter, in order to end where a document does."""
_VECTORS_AT_ONCE = 5000
_LEAST_WORTH_A_CALL = 300
"""Tokens. With less room, a call would be nearly all instructions."""


class Slice(NamedTuple):
    """The passages of one sub-agent, in reading order, and what it may spend."""

    passages: list[int]
    grant: Amount


class Sweep(Tool):
    """Has sub-agents read a whole scope in slices, and merges the items that they find."""

    kind = "sweep"
    description = "Sub-agents read all of scope and list cited items that words cannot find."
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
            sizes = await run.workers.run(resolve, run, agent, scope)
            ids = await run.workers.run(likeliest_first, run, self.question, sizes)
            id, newest = f"s{len(agent.sweeps) + 1}", max(ids, default=0)
            state = SweepState(id=id, question=self.question, scope=scope, total=len(ids), left=ids, newest=newest)
            agent.sweeps.append(state)
        state = (same or agent.sweeps)[-1]
        await _Sweeper(turn, state).run()
        return ActionResult(text=_summary(state), sweep=state.id)


async def go_on(turn: Turn) -> None:
    """Reads what the agent's sweeps have left."""
    await turn.run.workers.run(outcomes.take_in_new, turn.run, turn.agent)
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
        self._last_before_failure = self._number
        """The latest slice that had begun when a failure was last counted."""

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
            self._waiting = piece.passages + self._waiting
            self._slicer.halve(piece.passages)
            state.stopped_by = outcome.stopped_by
            if int(id.rpartition(".")[2]) > self._last_before_failure:
                self._failures, self._last_before_failure = self._failures + 1, self._number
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


def likeliest_first(run: Run, question: str, sizes: Sequence[PassageSize]) -> list[int]:
    """A scope's passages in blocks, from the block that has the passage nearest to the question."""
    vector, similarity = run.corpus.embed(question), dict[int, float]()
    for start in range(0, len(sizes), _VECTORS_AT_ONCE):
        vectors = run.corpus.store.vectors.of(size.id for size in sizes[start : start + _VECTORS_AT_ONCE])
        similarity |= {id: float(other @ vector) for id, other in vectors.items()}
    blocks: list[list[int]] = []
    for _, of_document in itertools.groupby(sizes, key=lambda size: size.document):
        held = _BLOCK_CHARACTERS
        for size in of_document:
            if held >= _BLOCK_CHARACTERS:
                blocks.append([])
                held = 0
            blocks[-1].append(size.id)
            held += size.characters
    blocks.sort(key=lambda block: -max(similarity.get(id, 0) for id in block))
    return [id for block in blocks for id in block]


def heading_of(passage: Passage) -> str:
    """What a slice says of where a passage stands. It is as short as can be, since a sweep pays for it each time."""
    opening = passage.text[:200]
    labels = [
        part for part in (passage.title or passage.document, passage.heading) if part and f"# {part}\n" not in opening
    ]
    day = str(passage.written) if passage.written and str(passage.written) not in passage.label else ""
    return " > ".join(filter(None, [*labels, passage.context, day, passage.speaker]))


class Slicer:
    """Cuts one slice at a time, since each that ends returns what it did not spend. It reads the store."""

    def __init__(self, run: Run, agent: Agent, sweep: SweepState) -> None:
        self._run, self._agent, self._sweep = run, agent, sweep
        sizes = run.corpus.store.contents.passages(run.corpus.restricted(sweep.left).scope)
        self._characters = {size.id: size.characters for size in sizes}
        self._document = {size.id: size.document for size in sizes}
        self.place = {size.id: place for place, size in enumerate(sizes)}
        """Of each passage that is left, in reading order."""
        self._most_characters = math.inf
        self.holds_back = True
        """Whether enough is kept for the parent's last turn."""

    def halve(self, failed: Sequence[int]) -> None:
        """Makes later slices half the size of one that failed, in case it was too long for its model."""
        self._most_characters = min(self._most_characters, sum(self._characters.get(id, 0) for id in failed) / 2)

    def cut(self, waiting: list[int], running: Sequence[Slice]) -> Slice | None:
        """The next slice of those `waiting`. None if it must wait for a running one; `Refused` if none can be paid."""
        run = self._run
        pool = run.ledger.left(self._agent.id) - (run.cost_of_answer(self._agent) if self.holds_back else Amount())
        count = self._slices_left(waiting, pool, running)
        ids, tokens = self._take(waiting, count)
        while (need := self._need(sum(tokens))) is None or need.exceeds(pool):
            if need and running:
                return None
            if len(ids) == 1 or (need and sum(tokens) < _LEAST_WORTH_A_CALL):
                raise Refused((need and need.exceeds(pool)) or "tokens")
            kept = len(ids) * 7 // 8
            ids, tokens = ids[:kept], tokens[:kept]
        share = pool.part(1 / min(count, run.concurrency - len(running)))
        grant = replace(Amount(*map(max, need.parts, share.parts)), steps=1)
        return Slice(sorted(ids, key=lambda id: self.place.get(id, 0)), grant)

    def _slices_left(self, waiting: list[int], pool: Amount, running: Sequence[Slice]) -> int:
        """Slices are of the role's size, or larger if calls or steps are short."""
        characters = sum(self._characters.get(id, 0) for id in waiting)
        costs = self._run.costs
        slice_words = costs.slice_words(self._agent) if costs else self._run.slice_role.workspace_words
        wanted = math.ceil(characters / (slice_words * words.CHARACTERS_A_WORD))
        calls = pool.calls + sum(one.grant.calls - 1 for one in running) if costs else wanted
        return max(1, min(wanted, calls, pool.steps))

    def _take(self, waiting: list[int], count: int) -> tuple[list[int], list[int]]:
        """An even share of what is waiting, and the tokens of each of its passages."""
        share = sum(self._characters.get(id, 0) for id in waiting) / count
        # No request holds more characters than this, and the rest need not be looked up.
        room = min(share, self._most_characters, self._run.slice_role.context_tokens * 4)
        ids = waiting[: self._end(waiting, room)]
        passages = {passage.id: passage for passage in self._run.corpus.passages(ids)}
        shown = [f"[p{id}] {heading_of(passages[id])}\n{passages[id].text}\n" if id in passages else "" for id in ids]
        return ids, list(map(estimate, shown))

    def _end(self, waiting: list[int], room: float) -> int:
        """How many passages fill the room. A document is not split if its start or end is near."""
        sizes = itertools.accumulate(self._characters.get(id, 0) for id in waiting)
        reached = list(itertools.takewhile(lambda size: size <= room * (1 + _SLACK), sizes))
        documents = [self._document.get(id) for id in waiting[: len(reached) + 1]] + [None]
        borders = [
            count
            for count, size in enumerate(reached, 1)
            if size >= room * (1 - _SLACK) and documents[count - 1] != documents[count]
        ]
        full = sum(size < room for size in reached) + 1
        return min(borders, key=lambda count: abs(count - full), default=full)

    def _need(self, tokens: int) -> Amount | None:
        costs = self._run.costs
        cost = costs.of_slice(self._agent, self._sweep.question, tokens) if costs else Amount()
        return None if cost is None else cost + Amount(steps=1)
