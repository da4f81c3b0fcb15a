"""Runs a question, goes on with an earlier one or watches one, and hands what it found to `consolidation`."""

import asyncio
import json
from collections.abc import AsyncGenerator, Mapping
from dataclasses import replace
from typing import Any

from traversal.background import application_loop, in_thread, on_loop
from traversal.budget import Budget
from traversal.consolidation import facts
from traversal.consolidation.learning import after_question
from traversal.errors import UsageError
from traversal.models.config import name_of
from traversal.results import Answer, Retrieval, saved_result
from traversal.runner.options import Request, ResumeOptions, Session, check_known, new_session
from traversal.runner.runner import QuestionRunner
from traversal.runner.services import Services
from traversal.store.records.journal import RunRecord, SavedRun
from traversal.trace.events import Event


async def run_question(
    services: Services, request: Request, session: Session, record: RunRecord | None = None
) -> Retrieval:
    """Runs a request, from any event loop. With a `record`, that run goes on."""
    session = replace(session, app_loop=application_loop())

    async def work() -> Retrieval:
        runner = await in_thread(lambda: QuestionRunner(services, request, session, record))
        if request.has_agents:
            await in_thread(lambda: facts.catch_up(services, runner.corpus.view))
        result = await runner.run()
        if runner.concluded:
            result.warnings += await services.workers.run(after_question, services, *runner.concluded)
        return result

    return await on_loop(work())


async def resume(services: Services, id: str, budget: Budget, options: Mapping[str, Any]) -> Retrieval:
    """Finishes a run, or returns its result if it has ended by itself."""
    check_known(options, ResumeOptions)
    saved = await services.workers.run(services.store.journal.find, id, services.owner)
    if saved.erased:
        raise UsageError(f"Run {saved.id} was erased, since text that it saw has changed; ask again.")
    if saved.owner != services.owner:
        raise UsageError(f"Run {saved.id} belongs to a Memory that was opened on some modules; resume it from there.")
    request, result = Request.model_validate(saved.request), saved_result(saved.result)
    if result and not result.stopped_by:
        if isinstance(result, Answer) and result.data is not None and options.get("schema"):
            result.data = options["schema"].model_validate_json(json.dumps(result.data))
        return result
    request.budget = budget.over(request.budget)
    session = _session_of(services, saved, options)
    await services.workers.run(_check_own_parts, services, saved)
    return await run_question(services, request, session, services.store.journal.record(saved.id))


def _check_own_parts(services: Services, run: SavedRun) -> None:
    """Refuses to go on without the application's ranker, or without a tool that the run has come across."""
    own, ranker = services.own_names(), run.request.get("own_ranker")
    if ranker and ranker != own["own_ranker"]:
        raise UsageError(f"Run {run.id} had the ranker {ranker}; resume it from a Memory with that ranker.")
    seen = services.store.catalog.passages(services.view(), services.store.journal.record(run.id).seen()).values()
    met = {passage.document for passage in seen if passage.kind == "tool"}
    if missing := met.intersection(run.request.get("tools", ())) - set(own["tools"]):
        raise UsageError(f"Run {run.id} had the tool {min(missing)!r}; give it to `memory.tool` again, then resume.")


def _session_of(services: Services, run: SavedRun, options: Mapping[str, Any]) -> Session:
    """The session that a run had. What it could not save must be given again, and nothing may be swapped."""
    saved, needs = run.request, run.request.get("needs", [])
    given = {name: value for name, value in options.items() if value is not None}
    if missing := [f"{name}=…" for name in needs if name not in given]:
        raise UsageError(
            f"Run {run.id} was given what a store cannot keep; "
            f'go on from Python, with memory.resume("{run.id}", {", ".join(missing)}).'
        )
    for name in ("model", "sub_model"):
        if name in given and name_of(given[name]) != saved["model" if "navigator" in needs else name]:
            raise UsageError(f"The {name} of run {run.id} is {saved[name] or 'none'}; resume with that, or ask again.")
    for name in ("navigator", "schema"):
        if name in given and name not in needs:
            raise UsageError(f"Run {run.id} had no {name} of yours; resume without one, or ask again.")
    names = "api_base", "sub_api_base", "effort", "price", "sub_model", "navigator"
    kept = {name: saved.get(name) for name in names}
    if saved["model"] is None:
        kept = {}
    # Beside a navigator of one's own, the run's model is its judge, and is given as the sub-model.
    session = new_session(services, kept | {"sub_model" if "navigator" in needs else "model": saved["model"]} | given)
    # The settings may have changed since, and must not send the rest of the run elsewhere.
    unchanged: dict[str, Any] = {name: value for name, value in kept.items() if name not in given and name != "price"}
    return replace(session, models=replace(session.models, **unchanged))


async def stream(services: Services, request: Request, session: Session) -> AsyncGenerator[Event | Retrieval, None]:
    """Yields a run's events as they happen, then its result. Closing the stream cancels the run."""
    loop, queue = asyncio.get_running_loop(), asyncio.Queue[Event | None]()
    session = replace(session, listen=lambda event: loop.call_soon_threadsafe(queue.put_nowait, event))
    task = asyncio.create_task(run_question(services, request, session))
    task.add_done_callback(lambda _: queue.put_nowait(None))
    try:
        while event := await queue.get():
            yield event
        yield task.result()
    finally:
        task.cancel()
        await asyncio.wait([task])
