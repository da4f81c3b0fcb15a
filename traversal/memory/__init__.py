"""`Memory`: the public face, which wires the parts together."""

import asyncio
import inspect
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, Self, Unpack, cast

from traversal import results, settings
from traversal.budget.limits import Budget
from traversal.dates import When, moment
from traversal.errors import UsageError
from traversal.ingest.folders import absolute
from traversal.ingest.report import Report
from traversal.memory import (
    adding,
    compressing,
    history,
    inspecting,
    moving,
    organising,
    remembering,
    running,
    sleeping,
    teaching,
)
from traversal.memory.background import blocking, in_thread, iterate, threaded
from traversal.memory.compressing import PROBES
from traversal.memory.options import AnyPath, AskOptions, ModelOptions, Options, as_budget, listed, new_request
from traversal.memory.parts import Parts
from traversal.memory.setup import curator
from traversal.results import Answer, Done, Interference, Retrieval
from traversal.trace.events import Event
from traversal.upkeep.policy import SplitBy


class Memory:
    """A store of documents that answers questions. Safe to share between threads and tasks."""

    def __init__(
        self,
        store: AnyPath | None = None,
        *,
        modules: str | Sequence[str] | None = None,
        embedder: str | None = None,
        chroma_url: str | None = None,
        overrides: AnyPath | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        """With `modules`, nothing outside them can be reached, and new things go into the first."""
        given = {"embedder": embedder, "chroma_url": chroma_url, "overrides": overrides}
        chosen = settings.load(store=store and absolute(store), **given)
        self._parts = Parts(chosen, clock, None if modules is None else listed(modules))

    def close(self) -> None:
        self._parts.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    # Documents

    def add(
        self,
        *paths: AnyPath | Sequence[AnyPath],
        module: str | None = None,
        exclude: str | Sequence[str] | None = None,
        local_only: bool | None = None,
        frame: str | None = None,
        questions: bool = False,
        **options: Unpack[ModelOptions],
    ) -> Report:
        """Reads folders and files, and keeps track of them. `exclude` takes .gitignore patterns.

        With `questions`, a chat model then writes question seeds for the passages that have none.
        """
        if unknown := options.keys() - ModelOptions.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        named = [absolute(path) for given in paths for path in listed(given)]
        patterns = None if exclude is None else listed(exclude)
        return adding.add(self._parts, named, module, patterns, local_only, frame, options if questions else None)

    def add_records(self, records: Iterable[Mapping[str, object]], *, module: str | None = None) -> list[str]:
        """Adds documents that have no file, with the fields of a JSONL record. Returns their ids."""
        return adding.add_records(self._parts, records, module)

    def sync(self) -> Report:
        """Picks up edits, additions, renames and deletions in everything that was added."""
        return self._parts.folders.count(self._parts.folders.sync(self._parts.store.sources.roots()))

    def remove(self, target: AnyPath) -> Report:
        """Erases a folder, file or record from the store and from the runs that saw it. No file is touched."""
        return self._parts.folders.remove(os.fspath(target))

    aadd, aadd_records, async_, aremove = threaded(add), threaded(add_records), threaded(sync), threaded(remove)

    # Questions

    async def aask(self, question: str, **options: Unpack[AskOptions]) -> Answer:
        """Answers with checked quotes."""
        return cast(Answer, await running.run(self._parts, new_request(self._parts, "ask", question, 5, options)))

    async def aretrieve(self, question: str, k: int = 5, *, walk: bool = True, **options: Unpack[Options]) -> Retrieval:
        """The `k` passages that together best serve the question."""
        return await running.run(
            self._parts, new_request(self._parts, "walk" if walk else "flat", question, k, options)
        )

    async def aresume(self, run: str, *, budget: Budget | str | None = None) -> Answer | Retrieval:
        """Finishes a run that was interrupted or ran out. Limits count the run's earlier spend."""
        return await running.resume(self._parts, run, as_budget(budget))

    async def abatch(self, questions: Sequence[str], **options: Unpack[AskOptions]) -> results.Batch:
        """Answers them at once. The budget's own limits are totals; its preset bounds each question."""
        from traversal.memory.batch import Batching

        if not (asked := [new_request(self._parts, "ask", question, 5, options) for question in listed(questions)]):
            raise UsageError("The batch holds no questions; give at least one.")
        return await (await in_thread(lambda: Batching(self._parts, asked))).result()

    def astream(self, question: str, **options: Unpack[AskOptions]) -> AsyncGenerator[Event | Answer, None]:
        """As `ask`, but yields each event as it happens, and last the answer."""
        asked = new_request(self._parts, "ask", question, 5, options)
        return cast(AsyncGenerator[Event | Answer, None], running.stream(self._parts, asked))

    def stream(self, question: str, **options: Unpack[AskOptions]) -> Iterator[Event | Answer]:
        return iterate(self.astream(question, **options))

    ask, retrieve, resume, batch = blocking(aask), blocking(aretrieve), blocking(aresume), blocking(abatch)

    # Long-term memory

    def remember(
        self,
        text: str,
        *,
        at: When | None = None,
        id: str | None = None,
        module: str | None = None,
        frame: str | None = None,
        speaker: str = "",
        replaces: str | None = None,
    ) -> results.Remembered:
        """Stores an episode, dated now unless `at` says otherwise. `replaces` corrects an earlier one."""
        stored = remembering.remember(self._parts, text, at, id, module, frame, speaker, replaces)
        sleeping.tend(self._parts)
        return stored

    async def acontext(
        self, question: str | None = None, tokens: int = 2000, **options: Unpack[Options]
    ) -> results.Context:
        """An agent's working memory, within `tokens`. It takes no chat model unless one is named here."""
        from traversal.memory.context import recalled

        return await recalled(self._parts, question or "", tokens, options)

    def sleep(
        self, now: When | None = None, *, dry_run: bool = False, **options: Unpack[ModelOptions]
    ) -> results.Slept:
        """Summarises what has changed, applies the modules' policies, and forgets what has faded."""
        parts = self._parts
        return sleeping.sleep(parts, moment(now, parts.zone) if now else parts.now(), curator(parts, options), dry_run)

    def identity(self, text: str | None = None) -> str:
        """Returns the identity and standing instructions, after setting them if `text` is given."""
        return remembering.identity(self._parts, text)

    def scratch(self, text: str | None = None, *, failed: bool = False, clear: bool = False) -> results.Scratchpad:
        """Returns the scratchpad, after adding `text` to it. A note of what `failed` is never compacted away."""
        return remembering.scratch(self._parts, text, failed, clear)

    def tool(self, name: str, description: str, function: Callable[[str], Any], *, module: str | None = None) -> None:
        """Remembers a tool. An agent of this `Memory` that loads the description can call it and cite its lines."""

        async def call(text: str) -> object:
            result = await in_thread(lambda: function(text))
            return await result if inspect.isawaitable(result) else result

        self._parts.tools[remembering.tool(self._parts, name, description, module)] = call

    context, aremember, asleep = blocking(acontext), threaded(remember), threaded(sleep)
    aidentity, ascratch, atool = threaded(identity), threaded(scratch), threaded(tool)

    # The user's hand

    def alias(self, document: AnyPath, name: str, *, remove: bool = False) -> Done:
        return teaching.alias(self._parts, os.fspath(document), name, remove)

    def link(self, one: AnyPath, other: AnyPath) -> Done:
        return teaching.tie(self._parts, os.fspath(one), os.fspath(other), True)

    def unlink(self, one: AnyPath, other: AnyPath) -> Done:
        """No walk steps between the two documents any more, by any kind of link."""
        return teaching.tie(self._parts, os.fspath(one), os.fspath(other), False)

    def wrong(self, run: str | None = None) -> Done:
        """Takes back what a run taught; the latest question's by default."""
        return teaching.wrong(self._parts, run)

    aalias, alink, aunlink, awrong = threaded(alias), threaded(link), threaded(unlink), threaded(wrong)

    # Modules

    def modules(self) -> list[results.ModuleStatus]:
        return organising.listed(self._parts)

    def create_module(self, name: str) -> Done:
        return organising.create(self._parts, name)

    def rename_module(self, name: str, new: str) -> Done:
        return organising.rename(self._parts, name, new)

    def drop_module(self, name: str) -> Done:
        """Erases it, its parts, and the identity, saved answers and runs of any `Memory` opened on it."""
        return organising.drop(self._parts, name)

    def split_module(self, name: str, by: SplitBy = "subfolder") -> Done:
        made = organising.split(self._parts, name, by)
        return Done(message=f"Split {name} into {', '.join(made)}." if made else f"Nothing in {name} has a {by}.")

    def set_policy(self, /, name: str, *, local_only: bool | None = None, **policy: object) -> Done:
        """Takes `mode`, `words`, `every`, `max_regression`, `split_at` and `split_by`; see docs/modules.md."""
        return organising.set_policy(self._parts, name, local_only, policy)

    def compress(
        self, module: str, to: float, *, dry_run: bool = False, probes: int = PROBES, **options: Unpack[ModelOptions]
    ) -> Interference:
        """Shrinks what a module offers to retrieval to a fraction of its words, unless too much regresses."""
        return compressing.compress(self._parts, module, to, dry_run, probes, curator(self._parts, options))

    def rollback(self, module: str, to: int | None = None) -> Done:
        return compressing.rollback(self._parts, module, to)

    def interference(
        self, module: str, before: int | None = None, after: int | None = None, *, probes: int = PROBES
    ) -> Interference:
        """Between two versions; by default the current one and the one that it was made from."""
        return compressing.compare(self._parts, module, before, after, probes)

    amodules, acreate_module, arename_module = threaded(modules), threaded(create_module), threaded(rename_module)
    adrop_module, asplit_module, aset_policy = threaded(drop_module), threaded(split_module), threaded(set_policy)
    acompress, arollback, ainterference = threaded(compress), threaded(rollback), threaded(interference)

    # Looking in

    def show(self, id: AnyPath) -> results.Shown:
        """A passage (`p12`), a saved answer or summary (`a3`), or a document by its id or path, with its links."""
        return inspecting.show(self._parts, os.fspath(id))

    def trace(self, run: str | None = None) -> results.Trace:
        """A run's events, passages and prompts; the latest run's by default."""
        return history.trace(self._parts, run)

    def runs(self, search: str = "", limit: int = 20) -> list[results.RunSummary]:
        """Newest first. `search` is looked for in questions and answers."""
        return history.runs(self._parts, search, limit)

    def why(self, document: AnyPath, run: str | None = None) -> results.Fate:
        """What became of a document in a run."""
        return history.why(self._parts, os.fspath(document), run)

    def status(self) -> results.StoreStatus:
        return inspecting.status(self._parts)

    ashow, atrace, aruns, awhy, astatus = (
        threaded(show),
        threaded(trace),
        threaded(runs),
        threaded(why),
        threaded(status),
    )

    # The whole store

    def reindex(self, embedder: str | None = None) -> Report:
        """Rebuilds the vector index; with another embedder, embeds every passage again."""
        return moving.reindex(self._parts, embedder)

    def export(self, path: AnyPath) -> Report:
        return moving.export(self._parts, absolute(path))

    def import_(self, path: AnyPath) -> Report:
        """Fills this store, which must be empty, from an export."""
        return moving.restore(self._parts, absolute(path))

    areindex, aexport, aimport = threaded(reindex), threaded(export), threaded(import_)
