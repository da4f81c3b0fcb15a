"""Many questions at once under one total budget. The same batch again goes on where it stopped."""

import asyncio
import hashlib
import time
import uuid
from dataclasses import dataclass, field, replace
from typing import cast

from pydantic_core import to_json

from traversal.background import in_thread
from traversal.budget import NANOS, Amount, Budget, Limit
from traversal.budget.ledger import ROOT, Ledger
from traversal.errors import TraversalError, UsageError
from traversal.memory.asking import run_question
from traversal.results import Answer, Batch, BatchItem, Usage, saved_result
from traversal.runner import runner
from traversal.runner.options import FILTERS, Request, Session, saved_form
from traversal.runner.runner import begin_run
from traversal.runner.scope import sync_and_resolve
from traversal.runner.services import Services
from traversal.store.database import Busy
from traversal.store.records.journal import RunRecord

_AT_ONCE = 16
_SHARED_LIMITS = ("steps", "calls", "tokens", "usd")
# Two batches are the same if these fields are. A store keeps an unfinished batch under their hash, in this order.
_IDENTITY = (
    "kind question k within modules model sub_model api_base price sync learn remember batch frame as_of chapter"
)

_PASSING = ("seconds", "overload")
"""What stops a question that may well finish with the same grant another time."""


@dataclass
class _Job:
    """One question of the batch."""

    request: Request
    record: RunRecord | None = None
    result: Answer | None = None
    error: str | None = None
    held: Amount = field(default_factory=Amount)
    """What it has used; while it is open, all that it was granted, since its sub-agents hold parts of that."""

    @property
    def is_done(self) -> bool:
        return bool(self.result and not self.result.stopped_by)

    @property
    def is_open(self) -> bool:
        return bool(self.record) and (not self.result or self.result.stopped_by in _PASSING)


def _ledger(record: RunRecord) -> Ledger:
    return Ledger(Amount(), 0, entries=record.entries())


class BatchRunner:
    """Shares a total budget among questions. Limits that the caller gives are totals; the preset bounds each one."""

    def __init__(self, services: Services, requests: list[Request], session: Session) -> None:
        """Checks the options and syncs, once for all the questions. It blocks."""
        self._services, self._session, self._given = services, session, requests[0].budget
        self._priced = runner.choose(services, requests[0], session).priced
        self._each = services.filled(Budget(preset=self._given.preset))
        totals = {name: getattr(self._each, name) * len(requests) for name in _SHARED_LIMITS}
        self._total = self._given.over(Budget(**totals)).amount
        _, self._warnings = sync_and_resolve(services, requests[0])
        self._name = self._name_of(requests)
        self._jobs = [_Job(request.model_copy(update={"sync": False})) for request in requests]
        self._erased: list[Ledger] = []
        """Of earlier runs that cannot go on. What they spent still counts."""
        self._running = 0
        self._deadline = 0.0
        self._stopped_by: Limit | None = None

    def _name_of(self, requests: list[Request]) -> str:
        identities = []
        for request in requests:
            saved = saved_form(request, self._session)
            names = [*_IDENTITY.split(), *(name for name in FILTERS if saved[name])]
            identities.append(to_json({name: saved[name] for name in names}).decode())
        return f"batch-{hashlib.sha256(repr((self._services.owner, identities)).encode()).hexdigest()[:16]}"

    async def run(self) -> Batch:
        """Answers the questions that an earlier attempt has not."""
        try:
            lock = await self._services.workers.run(self._services.store.database.lock(f"locks/{self._name}").hold, 0)
        except Busy:
            raise UsageError("This batch is still going in another process; wait for it.") from None
        with lock:
            await in_thread(self._recover)
            started = time.monotonic()
            self._deadline = started + (self._given.seconds or 0)
            await self._run_all([job for job in self._jobs if not job.is_done], _AT_ONCE)
            # What the others left over goes to those that ran short, one at a time.
            await self._run_all([job for job in self._jobs if not job.is_done and not job.error], 1)
        return await self._services.workers.run(self._finish, time.monotonic() - started)

    def _recover(self) -> None:
        """Takes over the runs of an earlier attempt at this batch."""
        store = self._services.store
        id = store.database.meta(self._name) or uuid.uuid4().hex
        store.database.set_meta(self._name, id)
        for number, job in enumerate(self._jobs):
            job.request.batch = f"{id} {number}"
        jobs = {job.request.batch: job for job in self._jobs}
        for saved in store.journal.of_batch(id):
            job, record = jobs[saved.request["batch"]], store.journal.record(saved.id)
            if saved.erased:
                self._erased.append(_ledger(record))
                continue
            job.record, job.request.budget = record, Request.model_validate(saved.request).budget
            job.result = cast(Answer | None, saved_result(saved.result))
            job.held = self._to_hold(job)
        if any(job.is_open for job in self._jobs) and (limit := self._held().exceeds(self._total)):
            raise UsageError(
                f"The earlier attempt at this batch has used or granted more {limit} than this total; "
                "give at least the limit that it had."
            )

    def _held(self) -> Amount:
        amounts = [*(job.held for job in self._jobs), *(ledger.used(ROOT) for ledger in self._erased)]
        return sum(amounts, Amount())

    def _to_hold(self, job: _Job) -> Amount:
        if job.is_open:
            return self._granted(job)
        return _ledger(job.record).used(ROOT) if job.record else Amount()

    def _granted(self, job: _Job) -> Amount:
        return job.request.budget.over(self._each).amount

    def _grant(self, job: _Job, sharers: int) -> bool:
        """Gives a job its share of what is free. False if that is no more than it had."""
        share = Amount(*(max(0, part) // sharers for part in (self._total - self._held()).parts))
        grant = Amount(*map(min, (job.held + share).parts, self._each.amount.parts))
        seconds = (self._each.seconds or 0) if self._given.seconds is None else self._deadline - time.monotonic()
        had = self._granted(job) if job.result and job.result.stopped_by not in _PASSING else Amount()
        if seconds <= 0:
            self._stopped_by = "seconds"
            return False
        if not grant.steps or not grant.exceeds(had):
            self._stopped_by = job.result.stopped_by if job.result else "steps"
            return False
        job.held = grant
        job.request.budget = replace(
            self._given,
            steps=grant.steps,
            calls=grant.calls,
            tokens=grant.tokens,
            usd=None if self._given.usd is None else grant.nanos / NANOS,
            seconds=seconds + (job.result.usage.seconds if job.result else 0),
        )
        return True

    async def _run_all(self, jobs: list[_Job], at_once: int) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(at_once):
                    group.create_task(self._take_jobs(jobs, at_once))
        except* UsageError as errors:
            raise errors.exceptions[0] from None

    async def _take_jobs(self, waiting: list[_Job], at_once: int) -> None:
        services = self._services
        while waiting:
            job = waiting.pop(0)
            if not self._grant(job, sharers=min(len(waiting) + 1, at_once - self._running)):
                continue
            self._running += 1
            job.record = job.record or await services.workers.run(begin_run, services, job.request, self._session)
            job.result = job.error = None
            try:
                job.result = cast(Answer, await run_question(services, job.request, self._session, job.record))
            except UsageError:
                raise
            except TraversalError as error:
                job.error = str(error)
            job.held = await services.workers.run(self._to_hold, job)
            self._running -= 1
            answered = sum(bool(other.result) for other in self._jobs)
            services.watcher.progress(f"{len(self._jobs)} questions", answered / len(self._jobs))

    def _finish(self, seconds: float) -> Batch:
        is_done = all(job.is_done for job in self._jobs)
        if is_done:
            self._services.store.database.delete_meta(self._name)
        ledgers = [*self._erased, *(_ledger(job.record) for job in self._jobs if job.record)]
        stops = (job.result.stopped_by for job in self._jobs if job.result and job.result.stopped_by)
        return Batch(
            items=[BatchItem(question=job.request.question, result=job.result, error=job.error) for job in self._jobs],
            usage=Usage.of_ledgers(ledgers, self._priced, seconds),
            stopped_by=None if is_done else self._stopped_by or next(stops, None),
            warnings=self._warnings,
        )
