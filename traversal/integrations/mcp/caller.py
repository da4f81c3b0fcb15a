"""What the calls of one client share: its limits, its sweeps, and the one run that traces what it did."""

import contextlib
import itertools
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from mcp.server.mcpserver import Context

from traversal import results
from traversal.budget import Amount, Budget
from traversal.budget.ledger import ROOT
from traversal.integrations.mcp.downloads import Downloads
from traversal.memory import Memory, asking
from traversal.memory.handing_out import HandedSweep
from traversal.runner.options import ModelOptions, Request, Session, as_budget, model_config, saved_form
from traversal.runner.runner import open_chats
from traversal.store.records.journal import RunRecord
from traversal.trace import events

_QUESTION = "Calls over MCP"
_IDLE_SECONDS, _MOST_CALLS = 1800, 200
"""After so long a pause, or so many calls, the next call begins another run."""


class Caller:
    """One client of the server."""

    def __init__(self, memory: Memory, options: ModelOptions, read_only: bool) -> None:
        self.memory, self.services, self.read_only = memory, memory._services, read_only
        self._options, self._limits = options, as_budget(options.get("budget"))
        # A wrong model or a missing key should stop the server from starting, not fail each call.
        chats = open_chats(self.services, model_config(self.services, options), self._limits)
        self.has_model, self.downloads = bool(chats), Downloads(self.services, chats)
        self.downloads.start("search")
        self.downloads.start("reader")
        self.sweeps: list[HandedSweep] = []
        self.lock = threading.Lock()
        """Held while a sweep is looked for and begun, so that readers who come at once share one."""
        self.trace = _Trace(self)

    def budget(self, steps: int | None = None) -> Budget:
        """The server's limits, with fewer steps if the client asks for that."""
        most = self.services.filled(self._limits).steps or 0
        return replace(self._limits, steps=most if steps is None else min(steps, most))

    def with_model(self, steps: int | None = None) -> dict[str, Any]:
        """The options of a call that may use the server's chat model, and learn."""
        return {**self._options, "budget": self.budget(steps), "learn": not self.read_only}

    async def watched(self, request: Request, session: Session, context: Context[Any, Any] | None) -> results.Retrieval:
        """Runs a request, and reports each of its events as progress."""
        async with contextlib.aclosing(asking.stream(self.services, request, session)) as stream:
            for done in itertools.count(1):
                if isinstance(event := await anext(stream), results.Retrieval):
                    break
                about = getattr(event, "question", None) or getattr(event, "label", "")
                if context:
                    await context.report_progress(done, None, f"{event.kind} {about}".strip())
        assert isinstance(event, results.Retrieval)
        return event


class _Trace:
    """A run whose steps are the client's calls. Like any other, it is erased with the text that it has seen."""

    def __init__(self, caller: Caller) -> None:
        self._services, self._budget, self._lock = caller.services, caller.budget(), threading.Lock()
        self._record: RunRecord | None = None
        self._said: list[dict[str, str]] = []
        self._started = self._latest = 0.0

    def add(self, arguments: Mapping[str, object], seen: Iterable[int], *steps: events.Event) -> str:
        """Records one call, and returns the run's id. It blocks."""
        with self._lock:
            record, self._latest = self._going_on() or self._begin(), time.monotonic()
            # As a run's history, the client's own words are within the reach of `forget`.
            self._said.append({"role": "user", "content": " ".join(map(str, arguments.values()))})
            record.reopen(self._request())
            record.saw(seen)
            for number, step in enumerate(steps):
                step.agent, step.seconds = ROOT, round(self._latest - self._started, 3)
                record.add_event(f"{ROOT} {len(self._said)} {number}", step.model_dump_json())
            seconds = round(self._latest - self._started, 3)
            usage = results.Usage(steps=len(self._said), calls=0, tokens=0, usd=0, seconds=seconds)
            ended = results.Retrieval(run=record.id, hits=[], modules=[], warnings=[], stopped_by=None, usage=usage)
            record.finish(ended.model_dump_json())
            return record.id

    def _going_on(self) -> RunRecord | None:
        is_over = time.monotonic() - self._latest > _IDLE_SECONDS or len(self._said) >= _MOST_CALLS
        return None if is_over or not self._record or self._record.is_erased() else self._record

    def _request(self) -> dict[str, Any]:
        request = Request(kind="walk", question=_QUESTION, budget=self._budget, history=self._said)
        return saved_form(request, Session())

    def _begin(self) -> RunRecord:
        services, self._said, self._started = self._services, [], time.monotonic()
        record = self._record = services.store.journal.begin(_QUESTION, self._request(), services.now(), services.owner)
        granted = events.Spend.of(Amount(steps=_MOST_CALLS), priced=True)
        started = events.Started(agent=ROOT, parent=None, question=_QUESTION, granted=granted)
        record.add_event(f"{ROOT} started", started.model_dump_json())
        return record
