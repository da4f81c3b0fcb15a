"""An MCP server on one `Memory`. No tool adds a path or takes a model, and a limit can only be lowered."""

import asyncio
import concurrent.futures
import contextlib
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated, Any, cast

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from traversal import results
from traversal.errors import TraversalError
from traversal.memory import Memory, asking
from traversal.models.metered import MeteredChat
from traversal.runner.options import (
    FILTERS,
    Kind,
    ModelOptions,
    Options,
    as_budget,
    model_config,
    new_request,
    new_session,
)
from traversal.runner.runner import open_chats
from traversal.runner.services import Services

_MOST_HITS, _MOST_TOKENS = 50, 100_000
_WAIT_FOR_MODELS_SECONDS = 40
"""Desktop clients cancel a call after a minute."""
_READS = ToolAnnotations(read_only_hint=True)

Filter = Annotated[dict[str, Any] | None, Field(description='On metadata, as in Chroma: {"year": {"$gte": 2020}}')]
Day = Annotated[str | None, Field(description="A bound on the day of writing, such as 2024-03-02")]


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """A client sees the text of a `ToolError` alone."""
    try:
        yield
    except TraversalError as error:
        raise ToolError(str(error)) from error


def _without_model(options: Options) -> Options:
    """The scope and budget alone, for the tools that never use the server's chat model."""
    kept = {name: value for name, value in options.items() if name in ("modules", "frame", "as_of", "budget", *FILTERS)}
    return cast(Options, kept | {"model": None})


class _Downloads:
    """Fetches the local models while the server runs, since a first download outlasts a client's patience."""

    def __init__(self, services: Services, chats: Sequence[MeteredChat]) -> None:
        self._services, self._chats = services, chats
        self._jobs: dict[str, Future[None]] = {}

    def start(self, model: str) -> Future[None]:
        """Begins to fetch `search` or `reader` models, unless that is under way or done."""
        job = self._jobs.get(model)
        if not job or (job.done() and job.exception()):
            job = self._jobs[model] = Future()
            threading.Thread(target=self._fetch, args=(model, job), daemon=True).start()
        return job

    def _fetch(self, model: str, job: Future[None]) -> None:
        services = self._services
        try:
            if model == "search":
                services.embedder(()).prepare()
                services.ranker(()).prepare()
            else:
                for reader in self._chats or (services.reader,):
                    reader.prepare()
            job.set_result(None)
        except Exception as error:
            job.set_exception(error)

    async def wait(self, *models: str) -> None:
        """Returns when these models are ready, or soon says that they are not. The download goes on either way."""
        jobs = [self.start(model) for model in models]
        await asyncio.to_thread(concurrent.futures.wait, jobs, _WAIT_FOR_MODELS_SECONDS)
        if not all(job.done() for job in jobs):
            raise ToolError("Traversal is still downloading its models, once; try again in a minute.")
        for job in jobs:
            job.result()


def server(memory: Memory, options: ModelOptions, read_only: bool) -> MCPServer:
    """The server, not yet running. `options` set the model and the highest limits of its `ask`."""
    services, app = memory._services, MCPServer("traversal", version=version("traversal-engine"), log_level=None)
    # The client is most likely a hosted model. Naming a module is the way to serve a local-only one.
    services.store.sources.hides_local_only = not services.owner
    limits = as_budget(options.get("budget"))
    most_steps = services.filled(limits).steps or 0
    # A wrong model or a missing key should stop the server from starting, not fail each call.
    chats = open_chats(services, model_config(services, options), limits)
    downloads, for_answers = _Downloads(services, chats), ("search", "reader")
    for model in for_answers:
        downloads.start(model)

    def scope(
        module: str | None, frame: str | None, as_of: str | None, steps: int | None = None, **filters: object
    ) -> Options:
        budget = replace(limits, steps=most_steps if steps is None else min(steps, most_steps))
        return cast(
            Options, {**options, "modules": module, "frame": frame, "as_of": as_of, "budget": budget, **filters}
        )

    async def watched(kind: Kind, question: str, k: int, given: Any, ctx: Context) -> results.Retrieval:
        """Runs a question, and reports each of its events as progress."""
        request, session = new_request(services, kind, question, k, given), new_session(services, given)
        await downloads.wait(*(for_answers if kind == "ask" else ("search",)))
        async with contextlib.aclosing(asking.stream(services, request, session)) as stream:
            done = 0
            while not isinstance(event := await anext(stream), results.Retrieval):
                done += 1
                about = getattr(event, "question", None) or getattr(event, "label", "")
                await ctx.report_progress(done, None, f"{event.kind} {about}".strip())
            return event

    @app.tool(annotations=_READS if read_only else None)
    async def ask(
        question: str,
        ctx: Context,
        module: str | None = None,
        frame: str | None = None,
        as_of: str | None = None,
        max_steps: int | None = None,
        where: Filter = None,
        since: Day = None,
        until: Day = None,
    ) -> results.Answer:
        """Answer a question from the user's documents, with checked quotes. It may need several documents."""
        with _explained():
            given = {
                **scope(module, frame, as_of, max_steps, where=where, since=since, until=until),
                "learn": not read_only,
            }
            return cast(results.Answer, await watched("ask", question, 5, given, ctx))

    @app.tool(annotations=_READS)
    async def search(
        question: str,
        ctx: Context,
        k: int = 5,
        module: str | None = None,
        frame: str | None = None,
        as_of: str | None = None,
        where: Filter = None,
        since: Day = None,
        until: Day = None,
    ) -> results.Retrieval:
        """The passages that together serve a question, found by following links. At most 50."""
        with _explained():
            given = _without_model(scope(module, frame, as_of, where=where, since=since, until=until))
            return await watched("walk", question, min(k, _MOST_HITS), given, ctx)

    @app.tool(annotations=_READS)
    async def find(
        pattern: str,
        regex: bool = False,
        limit: int = 20,
        module: str | None = None,
        frame: str | None = None,
        where: Filter = None,
        since: Day = None,
        until: Day = None,
    ) -> results.Matches:
        """Count every passage with these whole words, or that matches a regular expression. At most 50 are quoted."""
        with _explained():
            await downloads.wait("search")
            return await memory.afind(
                pattern,
                regex=regex,
                limit=min(limit, _MOST_HITS),
                modules=module,
                frame=frame,
                where=where,
                since=since,
                until=until,
            )

    @app.tool(annotations=_READS)
    async def outline(
        place: str | None = None,
        module: str | None = None,
        frame: str | None = None,
        where: Filter = None,
        since: Day = None,
        until: Day = None,
    ) -> results.Outline:
        """The stored folders and documents, or the headings of one document, with sizes and dates."""
        with _explained():
            await downloads.wait("search")
            return await memory.aoutline(place, modules=module, frame=frame, where=where, since=since, until=until)

    @app.tool(annotations=_READS)
    async def show(id: str) -> results.Shown:
        """A stored passage (such as p12) or document, with its links."""
        with _explained():
            return await memory.ashow(id)

    @app.tool(annotations=_READS)
    async def context(
        question: str | None = None,
        tokens: int = 2000,
        frame: str | None = None,
        where: Filter = None,
        since: Day = None,
        until: Day = None,
    ) -> results.Context:
        """Working memory: the date, facts, recent episodes, summaries, and quotes that bear on the question."""
        with _explained():
            await downloads.wait("search")
            return await memory.acontext(
                question,
                min(tokens, _MOST_TOKENS),
                **_without_model(scope(None, frame, None, where=where, since=since, until=until)),
            )

    @app.tool(annotations=_READS)
    async def facts(module: str | None = None, frame: str | None = None, as_of: str | None = None) -> results.Facts:
        """What holds about the user, such as their home or allergies, each with its date and its quote."""
        with _explained():
            await downloads.wait("search")
            return await memory.afacts(modules=module, frame=frame, as_of=as_of)

    async def remember(
        text: str, at: str | None = None, speaker: str = "", replaces: str | None = None, frame: str | None = None
    ) -> results.Remembered:
        """Store an episode. Give speaker "assistant" for your own words, and `replaces` to correct an earlier id."""
        with _explained():
            await downloads.wait("search")
            return await memory.aremember(text, at=at, speaker=speaker, replaces=replaces, frame=frame)

    if not read_only:
        app.tool()(remember)
    return app
