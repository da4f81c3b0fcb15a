"""Starting a run, going on with one, and watching it as a stream of events."""

import asyncio
from collections.abc import AsyncGenerator, Callable

from traversal.budget.limits import Budget
from traversal.errors import UsageError
from traversal.memory import history
from traversal.memory.background import in_thread, on_loop
from traversal.memory.parts import Parts
from traversal.memory.request import Request
from traversal.results import Retrieval
from traversal.store.journal import RunRecord
from traversal.trace.events import Event


async def run(
    parts: Parts, request: Request, record: RunRecord | None = None, listen: Callable[[Event], object] | None = None
) -> Retrieval:
    async def work() -> Retrieval:
        from traversal.memory.asking import Asking

        asking = await in_thread(lambda: Asking(parts, request, record, listen))
        return await asking.result()

    return await on_loop(work())


async def resume(parts: Parts, id: str, budget: Budget) -> Retrieval:
    saved = parts.store.journal.find(id, parts.owner)
    if saved.erased:
        raise UsageError(f"Run {saved.id} was erased, since text that it saw has changed; ask again.")
    if saved.owner != parts.owner:
        raise UsageError(f"Run {saved.id} belongs to a Memory that was opened on some modules; resume it from there.")
    request, result = Request.model_validate(saved.request), history.saved_result(saved)
    if result and not result.stopped_by:
        return result
    request.budget = budget.over(request.budget)
    return await run(parts, request, parts.store.journal.record(saved.id))


async def stream(parts: Parts, request: Request) -> AsyncGenerator[Event | Retrieval, None]:
    """Closing the stream cancels the run."""
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[Event | None]()
    task = asyncio.create_task(
        run(parts, request, None, lambda event: loop.call_soon_threadsafe(queue.put_nowait, event))
    )
    task.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while event := await queue.get():
            yield event
        yield task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])
