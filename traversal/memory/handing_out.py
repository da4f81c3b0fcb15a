"""A sweep whose slices are read by the caller, at its own pace. The queue, the checks and the table stay here."""

import asyncio
import threading
from typing import NoReturn

from pydantic import BaseModel

from traversal.agent import outcomes, sweeping
from traversal.agent.roles import Prompts
from traversal.agent.state import Agent
from traversal.agent.tools import Answer as Returned
from traversal.agent.turn import Turn
from traversal.answers import Finding, readings
from traversal.documents import View
from traversal.errors import UsageError
from traversal.models.limits import typical
from traversal.navigators.tools.conversation import slice_passages
from traversal.results import Answer, Coverage
from traversal.retrieval.tables import MadeTable
from traversal.runner.options import Request, Session
from traversal.runner.runner import QuestionRunner, begin_run
from traversal.runner.scope import sync_and_resolve
from traversal.runner.services import Services
from traversal.text.words import counted
from traversal.trace import events

_SLICE_BYTES = 20_000
"""With its slack, a slice then fits one reply."""
_NOT_JUDGED = "the caller read for it, and no other model"
_WITHHELD = "Some passages changed or were withheld before their slice was handed out."


class Handed(BaseModel):
    """The next slice of a sweep, or its answer."""

    sweep: str
    coverage: Coverage | None
    slice: str | None = None
    """The id to return it under."""
    text: str = ""
    """Its passages, with what is asked of their reader."""
    answer: Answer | None = None


class _Elsewhere:
    """Stands for the caller as the run's navigator, so that no chat model is opened for it."""

    def decide(self, state: object) -> NoReturn:
        raise UsageError("This sweep was read by an MCP client, and only that can go on with it.")


class HandedSweep:
    """One such sweep, which is a run like any other. Its methods block, and may be called from any thread."""

    def __init__(self, services: Services, id: str, request: Request, loop: asyncio.AbstractEventLoop) -> None:
        self.id, self._services, self._request, self._lock = id, services, request, threading.Lock()
        session = Session(navigator=_Elsewhere())
        self._runner = QuestionRunner(services, request, session, None)
        run = self._run = self._runner.open(begin_run(services, request, session), loop)
        root = self._root = run.agents[self._runner.root.id] = self._runner.root
        self._start(root)
        outcomes.take_in_new(run, root)
        [self._state] = root.sweeps
        self._sweeper = sweeping.Sweeper(Turn(run, root, None), self._state)
        self._sweeper.begin(most_bytes=_SLICE_BYTES)
        self._out: dict[str, Agent] = {}
        """The slices that have not come back, with the one that was handed out longest ago first."""
        self._ended: Answer | None = None

    def serves(self, request: Request) -> bool:
        """Whether it is the sweep that a request asks for. One that has ended holds only until the store changes."""
        if request != self._request:
            return False
        return not self._ended or sync_and_resolve(self._services, request)[0].modules == self._run.corpus.scope.modules

    def table(self, view: View) -> MadeTable:
        """Its rows so far, for `query`."""
        state, items = self._state, list(self._state.items)
        ids = {quote.passage for item in items for quote in item.evidence}
        remark = f"Sweep {self.id} has read only {state.total - len(state.left):,} of {state.total:,} passages."
        passages = self._services.store.catalog.passages(view, ids)
        return readings.table_of(items, state.form, passages, remark if state.left else "")

    def exchange(self, slice: str, returned: Returned, wants_more: bool) -> Handed:
        """Takes back a slice, if one is named. Returns the next, or the answer so far if there is none or no wish."""
        with self._lock:
            if slice:
                self._take_back(slice, returned)
            child = self._next() if wants_more and not self._ended else None
            self._run.record.flush()
            coverage = outcomes.coverage(self._run, self._root)
            if child:
                name = self._name(child)
                return Handed(sweep=self.id, coverage=coverage, slice=name, text=self._text(name, child))
            answer = self._ended or self._conclude()
            self._ended = answer if wants_more or not self._state.left else self._ended
            return Handed(sweep=self.id, coverage=answer.coverage, answer=answer)

    def _name(self, child: Agent) -> str:
        return f"{self.id}.{child.id.rpartition('.')[2]}"

    def _start(self, agent: Agent) -> None:
        run = self._run
        granted = run.spend(run.ledger.granted(agent.id))
        started = events.Started(parent=agent.parent, question=agent.question, granted=granted, sweep=agent.sweep)
        run.emit(agent, "started", started)

    def _next(self) -> Agent | None:
        """A new slice from the head of the queue. If there is none, one that its reader has not returned."""
        if child := self._sweeper.next_slice():
            self._start(child)
            sweeping.enter_slice(Turn(self._run, child, None))
        elif self._out:
            child = self._out.pop(next(iter(self._out)))
        if child:
            self._out[self._name(child)] = child
        return child

    def _take_back(self, slice: str, returned: Returned) -> None:
        """A slice with a false citation stays out, so that its reader can mend that. The first to return one counts."""
        run, child = self._run, self._out.get(slice)
        if not child:
            if slice not in (f"{self.id}.{one.id.rpartition('.')[2]}" for one in self._root.children):
                raise UsageError(f"No slice {slice[:40]!r} was handed out; give the id that came with it.")
            return
        outcome = returned.of_slice(Turn(run, child, None))
        if fault := _fault(outcome):
            raise UsageError(f"Slice {slice} was not taken back. {fault} Return it again, with all its items.")
        del self._out[slice]
        run.ledger.close(child.id)
        outcomes.report_end(run, child, outcome)
        self._sweeper.take_in({child.id: outcome})

    def _text(self, name: str, child: Agent) -> str:
        """A passage that has changed or left the view since the sweep began is not shown."""
        services, state = self._services, self._state
        now = services.store.catalog.passages(services.view(), child.workspace)
        stale = services.folders.stale(now.values())
        held = {id for id, passage in now.items() if passage.path not in stale}
        if len(held) < len(child.workspace) and _WITHHELD not in state.doubts:
            state.doubts.append(_WITHHELD)
        cover = "" if self._sweeper.is_covered else ", which is more than the server's limit on steps allows"
        return Prompts(services.bundle).render(
            "handed-slice",
            sweep=self.id,
            slice=name,
            question=state.question,
            form=state.form,
            read=state.total - len(state.left),
            total=state.total,
            found=counted(len(state.items), "item"),
            price=f"The rest is about {typical(self._sweeper.bytes_left):,} tokens{cover}.",
            passages=[one for one in slice_passages(self._run, child) if one["id"] in held],
        )

    def _conclude(self) -> Answer:
        unjudged = any(not (item.is_judged or item.doubt) for item in self._state.items)
        outcome = outcomes.of_table(self._run, self._root, _NOT_JUDGED if unjudged else "")
        answer = self._runner.conclude(self._run, outcome)
        self._run.record.finish(answer.model_dump_json())
        assert isinstance(answer, Answer)
        return answer


def _fault(outcome: Finding) -> str:
    if outcome.items is None or outcome.status == "unsure":
        return outcome.reason
    if outcome.summary and not outcome.items:
        return f"“{outcome.summary[:100]}” cites no passage; end each item with its passage, or give no items."
    return ""
