"""Many questions at once under one total budget. The same batch again goes on where it stopped."""

import asyncio
import hashlib
import time
import uuid
from dataclasses import dataclass, replace
from typing import cast

from filelock import FileLock, Timeout

from traversal.budget.ledger import ROOT, Ledger
from traversal.budget.limits import NANOS, Amount, Budget, Limit
from traversal.errors import TraversalError, UsageError
from traversal.memory import history
from traversal.results import Answer, Batch, BatchItem, Usage
from traversal.runner import dispatch
from traversal.runner import request as requests
from traversal.runner.background import in_thread
from traversal.runner.request import Request
from traversal.runner.services import Services
from traversal.runner.setup import setup
from traversal.store.run_record import RunRecord
from traversal.trace.events import Spend

_AT_ONCE = 16
_SHARED = ("steps", "calls", "tokens", "usd")


@dataclass
class _Job:
    request: Request
    record: RunRecord | None = None
    result: Answer | None = None
    error: str | None = None
    held: Amount = Amount()  # noqa: RUF009 (it is frozen)
    """What it has used; while it is open, all that it was granted, since its sub-agents hold parts of that."""

    @property
    def is_done(self) -> bool:
        return bool(self.result and not self.result.stopped_by)

    @property
    def is_open(self) -> bool:
        return bool(self.record) and (not self.result or self.result.stopped_by == "seconds")

    def used(self) -> Amount:
        return Ledger(Amount(), 0, lambda *_: None, self.record.entries()).used(ROOT) if self.record else Amount()


class Batching:
    def __init__(self, services: Services, asked: list[Request]) -> None:
        """Limits that the caller gives are totals. The preset still bounds each question."""
        self._services, self._given, ready = services, asked[0].budget, setup(services, asked[0])
        self._priced = ready.priced
        self._each = Budget(preset=self._given.preset).filled(services.bundle, services.settings.budget)
        totals = {name: getattr(self._each, name) * len(asked) for name in _SHARED}
        self._total = self._given.over(Budget(**totals)).amount
        _, self._warnings = requests.view(services, asked[0])
        same = [request.model_dump_json(exclude={"budget"}) for request in asked]
        self._name = f"batch-{hashlib.sha256(repr((services.owner, same)).encode()).hexdigest()[:16]}"
        self._jobs = [_Job(request.model_copy(update={"sync": False})) for request in asked]
        self._lost = Amount()
        self._stopped_by: Limit | None = None

    def _recover(self) -> None:
        store = self._services.store
        store.database.set_meta(self._name, id := store.database.meta(self._name) or uuid.uuid4().hex)
        for number, job in enumerate(self._jobs):
            job.request.batch = f"{id} {number}"
        for saved in store.journal.of_batch(id):
            job = self._jobs[int(saved.request["batch"].split()[1])]
            if saved.erased:
                self._lost += _Job(job.request, store.journal.record(saved.id)).used()
                continue
            job.record, job.request.budget = store.journal.record(saved.id), Request(**saved.request).budget
            job.result = cast(Answer | None, history.saved_result(saved))
            self._settle(job)
        held = sum((job.held for job in self._jobs), self._lost)
        if any(job.is_open for job in self._jobs) and (limit := held.exceeds(self._total)):
            raise UsageError(
                f"The earlier attempt at this batch has used or granted more {limit} than this total; "
                "give at least the limit that it had."
            )

    def _settle(self, job: _Job) -> None:
        job.held = self._granted(job) if job.is_open else job.used()

    def _granted(self, job: _Job) -> Amount:
        return job.request.budget.over(self._each).amount

    def _grant(self, job: _Job, sharers: int) -> bool:
        """False if there is nothing to go on with."""
        free = self._total - self._lost - sum((other.held for other in self._jobs), Amount())
        share = [max(0, part) // sharers for part in free.parts]
        grant = Amount(
            *(
                min(held + more, most)
                for held, more, most in zip(job.held.parts, share, self._each.amount.parts, strict=True)
            )
        )
        seconds = self._each.seconds if self._given.seconds is None else self._deadline - time.monotonic()
        had = self._granted(job) if job.result and job.result.stopped_by != "seconds" else Amount()
        if (seconds or 0) <= 0 or not grant.steps or not grant.exceeds(had):
            self._stopped_by = "seconds" if (seconds or 0) <= 0 else job.result.stopped_by if job.result else "steps"
            return False
        job.held, usd = grant, None if self._given.usd is None else grant.nanos / NANOS
        spent = job.result.usage.seconds if job.result else 0
        limits = {"steps": grant.steps, "calls": grant.calls, "tokens": grant.tokens}
        job.request.budget = replace(self._given, usd=usd, seconds=spent + (seconds or 0), **limits)  # type: ignore[arg-type]
        return True

    async def _work(self, waiting: list[_Job], workers: int, running_now: list[_Job]) -> None:
        services = self._services
        while waiting:
            job = waiting.pop(0)
            if not self._grant(job, min(len(waiting) + 1, workers - len(running_now))):
                continue
            running_now.append(job)
            job.record = job.record or services.store.journal.begin(
                job.request.question, job.request.model_dump(mode="json"), services.now(), services.owner
            )
            job.result = None
            try:
                job.result, job.error = cast(Answer, await dispatch.run(services, job.request, job.record)), None
            except UsageError:
                raise
            except TraversalError as error:
                job.error = str(error)
            running_now.remove(job)
            self._settle(job)
            services.watcher.progress(
                f"{len(self._jobs)} questions", sum(bool(j.result) for j in self._jobs) / len(self._jobs)
            )

    async def _pass(self, jobs: list[_Job], workers: int) -> None:
        running_now: list[_Job] = []
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(workers):
                    group.create_task(self._work(jobs, workers, running_now))
        except* UsageError as errors:
            raise errors.exceptions[0] from None

    async def result(self) -> Batch:
        try:
            lock = FileLock(self._services.store.folder / "locks" / f"{self._name}.lock", thread_local=False).acquire(
                timeout=0
            )
        except Timeout:
            raise UsageError("This batch is still going in another process; wait for it.") from None
        with lock:
            await in_thread(self._recover)
            started = time.monotonic()
            self._deadline = started + (self._given.seconds or 0)
            await self._pass([job for job in self._jobs if not job.is_done], _AT_ONCE)
            # What the others left over goes to those that ran short, one at a time.
            await self._pass([job for job in self._jobs if not job.is_done and not job.error], 1)
        if done := all(job.is_done for job in self._jobs):
            self._services.store.database.delete_meta(self._name)
        used = Spend.of(sum((job.used() for job in self._jobs), self._lost), self._priced)
        stops = (job.result.stopped_by for job in self._jobs if job.result and job.result.stopped_by)
        return Batch(
            items=[BatchItem(question=job.request.question, result=job.result, error=job.error) for job in self._jobs],
            usage=Usage(**used.model_dump(), seconds=round(time.monotonic() - started, 3)),
            stopped_by=None if done else self._stopped_by or next(stops, None),
            warnings=self._warnings,
        )
