"""One event loop for the whole process, on a thread of its own.

Sync calls then work inside a running loop, as in a notebook, and litellm's connections stay on one loop.
"""

import asyncio
import contextvars
import functools
import os
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")
Self = TypeVar("Self")

_lock = threading.Lock()
_stop: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("stop", default=None)
_GRACE_SECONDS = 5


@functools.cache
def _loop(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(16))
    threading.Thread(target=loop.run_forever, name="traversal", daemon=True).start()
    return loop


class _Job:
    """Cancelling it waits for the work to wind down, so that a run is saved before its caller moves on."""

    def __init__(self, work: Coroutine[Any, Any, Any]) -> None:
        self.done: Future[Any] = Future()
        with _lock:
            self._loop = _loop(os.getpid())
        self._loop.call_soon_threadsafe(self._start, work)

    def _start(self, work: Coroutine[Any, Any, Any]) -> None:
        self._task = self._loop.create_task(work)
        self._task.add_done_callback(self.done.set_result)

    def cancel(self) -> None:
        self._loop.call_soon_threadsafe(lambda: self._task.cancel())


async def on_loop(work: Coroutine[Any, Any, T]) -> T:
    job = _Job(work)
    done = asyncio.wrap_future(job.done)
    try:
        task: asyncio.Task[T] = await asyncio.shield(done)
    except asyncio.CancelledError:
        job.cancel()
        await asyncio.shield(done)
        raise
    return task.result()


def wait(work: Coroutine[Any, Any, T]) -> T:
    job = _Job(work)
    try:
        task: asyncio.Task[T] = job.done.result()
    except KeyboardInterrupt:
        job.cancel()
        job.done.result()
        raise
    return task.result()


async def in_thread(work: Callable[[], T]) -> T:
    """Long work that ends at its next `stop_if_cancelled`. A download has none, so the thread is a daemon."""
    done, stop = Future[T](), threading.Event()

    def run() -> None:
        _stop.set(stop)
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    done.set_running_or_notify_cancel()
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(done)
    except asyncio.CancelledError:
        stop.set()
        await asyncio.to_thread(thread.join, _GRACE_SECONDS)
        raise


def stop_if_cancelled() -> None:
    if (stop := _stop.get()) and stop.is_set():
        raise InterruptedError


def iterate(stream: AsyncGenerator[T, None]) -> Iterator[T]:
    """The sync twin of an async stream."""

    async def step() -> list[T]:
        async for item in stream:
            return [item]
        return []

    async def close() -> None:
        await stream.aclose()

    try:
        while found := wait(step()):
            yield found[0]
    finally:
        wait(close())


def blocking(method: Callable[Concatenate[Self, P], Coroutine[Any, Any, T]]) -> Callable[Concatenate[Self, P], T]:
    """The sync twin of an async method."""

    @functools.wraps(method)
    def twin(self: Self, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return wait(method(self, *args, **kwargs))

    return twin


def threaded(method: Callable[Concatenate[Self, P], T]) -> Callable[Concatenate[Self, P], Coroutine[Any, Any, T]]:
    """The async twin of a sync method."""

    @functools.wraps(method)
    async def twin(self: Self, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await in_thread(functools.partial(method, self, *args, **kwargs))

    return twin
