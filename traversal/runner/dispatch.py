"""Starting a run, going on with one, and watching it as a stream of events."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from traversal.budget.limits import Budget
from traversal.errors import UsageError
from traversal.memory import history
from traversal.results import Retrieval
from traversal.runner.background import in_thread, on_loop
from traversal.runner.request import Request
from traversal.runner.services import Services
from traversal.store.run_record import RunRecord
from traversal.trace.events import Event


async def run(
    services: Services,
    request: Request,
    record: RunRecord | None = None,
    listen: Callable[[Event], object] | None = None,
) -> Retrieval:
    async def work() -> Retrieval:
        from traversal.runner.runner import QuestionRunner

        asking = await in_thread(lambda: QuestionRunner(services, request, record, listen))
        return await asking.result()

    return await on_loop(work())


async def resume(services: Services, id: str, budget: Budget) -> Retrieval:
    saved = services.store.journal.find(id, services.owner)
    if saved.erased:
        raise UsageError(f"Run {saved.id} was erased, since text that it saw has changed; ask again.")
    if saved.owner != services.owner:
        raise UsageError(f"Run {saved.id} belongs to a Memory that was opened on some modules; resume it from there.")
    request, result = Request.model_validate(saved.request), history.saved_result(saved)
    if result and not result.stopped_by:
        return result
    request.budget = budget.over(request.budget)
    return await run(services, request, services.store.journal.record(saved.id))


async def stream(services: Services, request: Request) -> AsyncGenerator[Event | Retrieval, None]:
    """Closing the stream cancels the run."""
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[Event | None]()
    task = asyncio.create_task(
        run(services, request, None, lambda event: loop.call_soon_threadsafe(queue.put_nowait, event))
    )
    task.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while event := await queue.get():
            yield event
        yield task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])
