"""Where work runs: one event loop for the whole process, and threads for all that can block.

The loop has a thread of its own, so sync calls work inside a running loop, as in a notebook, and litellm's
connections stay on one loop. Every run shares it, so nothing on it may touch a database or a local model.
All of this is kept by process id, since threads do not survive a fork.
"""

import asyncio
import contextvars
import functools
import inspect
import os
import threading
import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from traversal.errors import UsageError

T = TypeVar("T")
P = ParamSpec("P")

_THREADS = 16
_GRACE_SECONDS = 5
_stop: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("stop", default=None)
_loops: dict[int, asyncio.AbstractEventLoop] = {}
_pools: weakref.WeakValueDictionary[tuple[int, str], ThreadPoolExecutor] = weakref.WeakValueDictionary()
_locks: dict[tuple[int, str], threading.Lock] = {}


def process_lock(name: str) -> threading.Lock:
    """This process's lock of this name. An inherited lock may be held by a thread that the child does not have."""
    return _locks.setdefault((os.getpid(), name), threading.Lock())


def _loop() -> asyncio.AbstractEventLoop:
    with process_lock("loop"):
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            loop.set_default_executor(ThreadPoolExecutor(_THREADS))
            threading.Thread(target=loop.run_forever, name="traversal", daemon=True).start()
        return _loops[os.getpid()]


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def application_loop() -> asyncio.AbstractEventLoop | None:
    """The event loop that the caller is on, unless that is the shared one."""
    running = _running_loop()
    return None if running is _loop() else running


async def call_application(work: Callable[[], Any], app_loop: asyncio.AbstractEventLoop | None) -> Any:
    """Runs an application's plain or async code. The async kind gets the application's own loop, if there is one."""
    result = await in_thread(work, grace_seconds=0)
    if not inspect.isawaitable(result):
        return result

    async def finish() -> Any:
        try:
            return await result
        except SystemExit as error:
            raise RuntimeError(f"it raised {error!r}") from None

    return await (asyncio.wrap_future(asyncio.run_coroutine_threadsafe(finish(), app_loop)) if app_loop else finish())


class Workers:
    """The threads that do one store's blocking work. A store that is locked can tie up only its own."""

    def __init__(self, store: str) -> None:
        self._store = store
        self._held: dict[int, ThreadPoolExecutor] = {}

    def _pool(self) -> ThreadPoolExecutor:
        process = os.getpid()
        if process not in self._held:
            with process_lock("pools"):
                self._held[process] = _pools.setdefault((process, self._store), ThreadPoolExecutor(_THREADS))
        return self._held[process]

    async def run(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Does a short piece of work. If the caller is cancelled, the work still runs to its end."""
        call = functools.partial(work, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._pool(), call)


class _Job:
    """A coroutine on the shared loop, as another thread sees it."""

    def __init__(self, work: Coroutine[Any, Any, Any]) -> None:
        self.done: Future[Any] = Future()
        self._loop = _loop()
        self._loop.call_soon_threadsafe(self._start, work)

    def _start(self, work: Coroutine[Any, Any, Any]) -> None:
        self._task = self._loop.create_task(work)
        self._task.add_done_callback(self.done.set_result)

    def cancel(self) -> None:
        self._loop.call_soon_threadsafe(lambda: self._task.cancel())


async def on_loop(work: Coroutine[Any, Any, T]) -> T:
    """Awaits work on the shared loop. Cancelling waits for it to wind down, so that a run is saved first."""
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
    """Blocks until work on the shared loop is done. Ctrl-C cancels it, and waits for it to wind down."""
    if _running_loop() is _loop():
        work.close()
        raise UsageError(
            "A sync method of Memory was called from a callback or other code on Traversal's own event loop, "
            "where it would wait for ever; use its async twin, or a thread."
        )
    job = _Job(work)
    try:
        task: asyncio.Task[T] = job.done.result()
    except KeyboardInterrupt:
        job.cancel()
        job.done.result()
        raise
    return task.result()


async def in_thread(work: Callable[[], T], grace_seconds: float = _GRACE_SECONDS) -> T:
    """Does long work, or an application's own code, on a new thread.

    Cancelling gives it `grace_seconds` to reach a `stop_if_cancelled`. A download has none, so the thread is a daemon.
    """
    done, stop = Future[T](), threading.Event()

    def run() -> None:
        _stop.set(stop)
        try:
            done.set_result(work())
        except (StopIteration, SystemExit) as error:
            # A future cannot carry the first, and the second would end the loop that all runs share.
            done.set_exception(RuntimeError(f"it raised {error!r}"))
        except BaseException as error:
            done.set_exception(error)

    done.set_running_or_notify_cancel()
    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        return await asyncio.wrap_future(done)
    except asyncio.CancelledError:
        stop.set()
        await asyncio.to_thread(thread.join, grace_seconds)
        raise


def stop_if_cancelled() -> None:
    """Ends the work of `in_thread` here, if its caller has been cancelled."""
    stop = _stop.get()
    if stop and stop.is_set():
        raise InterruptedError


def iterate(stream: AsyncGenerator[T, None]) -> Iterator[T]:
    """An async stream as a sync one."""

    async def step() -> list[T]:
        async for item in stream:
            return [item]
        return []

    async def close() -> None:
        await stream.aclose()

    try:
        while items := wait(step()):
            yield items[0]
    finally:
        wait(close())
