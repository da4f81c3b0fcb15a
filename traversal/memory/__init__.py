"""`Memory`: the public face, which wires the parts together."""

import asyncio
import inspect
import math
import os
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Self, TypedDict, Unpack, cast

from traversal import frames, settings
from traversal.budget.limits import Budget
from traversal.dates import When, moment
from traversal.documents import View
from traversal.errors import UsageError
from traversal.ingest.folders import absolute
from traversal.ingest.report import Report
from traversal.memory import compressing, inspecting, moving, organising, remembering, sleeping, teaching
from traversal.memory import request as requests
from traversal.memory.background import blocking, in_thread, on_loop, threaded
from traversal.memory.compressing import PROBES
from traversal.memory.parts import Parts
from traversal.memory.request import MAX_HITS, Request, clean_question
from traversal.results import (
    Answer,
    Context,
    Done,
    Interference,
    ModuleStatus,
    Remembered,
    Retrieval,
    Scratchpad,
    Shown,
    Slept,
    StoreStatus,
    Trace,
)
from traversal.store.journal import RunRecord
from traversal.upkeep.curator import Curator
from traversal.upkeep.policy import SplitBy
from traversal.upkeep.questions import write_questions

AnyPath = str | os.PathLike[str]


class ModelOptions(TypedDict, total=False):
    """For every call that can use a chat model. One that is left out comes from the settings."""

    model: str | None
    """None is no chat model, whatever the settings say."""
    sub_model: str | None
    api_base: str | None
    price: tuple[float, float] | None
    budget: Budget | str | None


class Options(ModelOptions, total=False):
    """What `ask`, `retrieve` and `context` take."""

    frame: str | None
    as_of: When | None
    """A date, or in a story "chapter 3"."""
    within: AnyPath | None
    modules: str | Sequence[str] | None
    sync: bool


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | os.PathLike) else list(value or ())


def _budget(budget: Budget | str | None) -> Budget:
    if not isinstance(budget, Budget | str | None):
        raise UsageError(f"The budget is {budget!r}; give a Budget(...) or a preset's name.")
    return budget if isinstance(budget, Budget) else Budget(preset=budget)


class Memory:
    """A store of documents that answers questions. Safe to share between threads and tasks."""

    def __init__(
        self,
        store: AnyPath | None = None,
        *,
        modules: str | Sequence[str] | None = None,
        embedder: str | None = None,
        overrides: AnyPath | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        """With `modules`, nothing outside them can be reached, and new things go into the first."""
        given = settings.load(store=store and absolute(store), embedder=embedder, overrides=overrides)
        self._parts = Parts(given, clock, None if modules is None else _listed(modules))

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
        if not (named := [absolute(path) for given in paths for path in _listed(given)]):
            raise UsageError("No path was given; name a file or folder.")
        parts, folders = self._parts, self._parts.folders
        curator = self._curator(options) if questions else None
        if questions and not curator:
            raise UsageError("Question seeds need a chat model; give --model.")
        embedder = parts.embedder()
        roots = folders.enrol(named, module, None if exclude is None else _listed(exclude), local_only, frame)
        report = folders.count(folders.sync(roots))
        if questions and (curator := self._curator(options)):  # A new one, since its clock starts after the sync.
            view = View(tuple(module for module in parts.view().modules if module.name in report.modules))
            report.questions = write_questions(parts.store, view, embedder, curator, parts.progress)
            report.warnings += curator.warnings
            if curator.stopped_by:
                report.warnings.append(f"The limit on {curator.stopped_by} was reached; add again to write the rest.")
        return report

    def sync(self) -> Report:
        """Picks up edits, additions, renames and deletions in everything that was added."""
        return self._parts.folders.count(self._parts.folders.sync(self._parts.store.sources.roots()))

    def remove(self, target: AnyPath) -> Report:
        """Erases a folder, file or record from the store and from the runs that saw it. No file is touched."""
        return self._parts.folders.remove(os.fspath(target))

    async def aask(
        self, question: str, *, learn: bool = True, remember: bool = False, **options: Unpack[Options]
    ) -> Answer:
        """Answers with checked quotes. With `learn=False`, the question leaves the graph untouched.

        With `remember`, the question also becomes an episode, marked as derived.
        """
        request = self._request("ask", question, 5, options).model_copy(update={"learn": learn, "remember": remember})
        return cast(Answer, await self._run(request))

    async def aretrieve(self, question: str, k: int = 5, *, walk: bool = True, **options: Unpack[Options]) -> Retrieval:
        """The `k` passages that together best serve the question."""
        return await self._run(self._request("walk" if walk else "flat", question, k, options))

    async def aresume(self, run: str, *, budget: Budget | str | None = None) -> Answer | Retrieval:
        """Finishes a run that was interrupted or ran out. Limits count the run's earlier spend."""
        saved = self._parts.store.journal.find(run, self._parts.owner)
        if saved.erased:
            raise UsageError(f"Run {saved.id} was erased, since text that it saw has changed; ask again.")
        request, result = Request.model_validate(saved.request), inspecting.saved_result(saved)
        if result and not result.stopped_by:
            return result
        request.budget = _budget(budget).over(request.budget)
        return await self._run(request, self._parts.store.journal.record(saved.id))

    def sleep(self, now: When | None = None, *, dry_run: bool = False, **options: Unpack[ModelOptions]) -> Slept:
        """Summarises what has changed and forgets what has faded. A chat model also proposes links."""
        return sleeping.sleep(
            self._parts, moment(now, self._parts.zone) if now else self._parts.now(), self._curator(options), dry_run
        )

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
    ) -> Remembered:
        """Stores an episode, dated now unless `at` says otherwise. `replaces` corrects an earlier one."""
        stored = remembering.remember(self._parts, text, at, id, module, frame, speaker, replaces)
        sleeping.tend(self._parts)
        return stored

    async def acontext(self, question: str | None = None, tokens: int = 2000, **options: Unpack[Options]) -> Context:
        """An agent's working memory, within `tokens`. It takes no chat model unless one is named here."""
        from traversal.memory.context import context

        if not isinstance(tokens, int) or tokens < 1:
            raise UsageError(f"tokens is {tokens!r}; give a whole number, 1 or more.")
        parts, request = self._parts, self._request("walk", question or "context", 8, {"model": None, **options})
        view, warnings = await in_thread(lambda: requests.view(parts, request, may_be_empty=True))
        found = await self._run(request) if question and not parts.store.catalog.is_empty(view) else None
        return await in_thread(lambda: context(parts, view, tokens, question, found.hits if found else [], warnings))

    def identity(self, text: str | None = None) -> str:
        """Returns the identity and standing instructions, after setting them if `text` is given."""
        return remembering.identity(self._parts, text)

    def scratch(self, text: str | None = None, *, failed: bool = False, clear: bool = False) -> Scratchpad:
        """Returns the scratchpad, after adding `text` to it. A note of what `failed` is never compacted away."""
        return remembering.scratch(self._parts, text, failed, clear)

    def tool(self, name: str, description: str, function: Callable[[str], Any], *, module: str | None = None) -> None:
        """Remembers a tool. An agent of this `Memory` that loads the description can call it and cite its lines."""

        async def call(text: str) -> object:
            result = await in_thread(lambda: function(text))
            return await result if inspect.isawaitable(result) else result

        self._parts.tools[remembering.tool(self._parts, name, description, module)] = call

    def alias(self, document: AnyPath, name: str, *, remove: bool = False) -> Done:
        return teaching.alias(self._parts, os.fspath(document), name, remove)

    def link(self, one: AnyPath, other: AnyPath) -> Done:
        return teaching.tie(self._parts, os.fspath(one), os.fspath(other), True)

    def unlink(self, one: AnyPath, other: AnyPath) -> Done:
        """No walk steps between the two documents any more, by any kind of link."""
        return teaching.tie(self._parts, os.fspath(one), os.fspath(other), False)

    def wrong(self, run: str | None = None) -> Done:
        """Takes back what a run taught; the latest run by default."""
        return teaching.wrong(self._parts, run)

    def modules(self) -> list[ModuleStatus]:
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
        return compressing.compress(self._parts, module, to, dry_run, probes, self._curator(options))

    def rollback(self, module: str, to: int | None = None) -> Done:
        return compressing.rollback(self._parts, module, to)

    def interference(
        self, module: str, before: int | None = None, after: int | None = None, *, probes: int = PROBES
    ) -> Interference:
        """Between two versions; by default the current one and the one that it was made from."""
        return compressing.compare(self._parts, module, before, after, probes)

    def show(self, id: AnyPath) -> Shown:
        """A passage (`p12`), a saved answer (`a3`), or a document by its id or path, with its links."""
        return inspecting.show(self._parts, os.fspath(id))

    def trace(self, run: str | None = None) -> Trace:
        """A run's events; the latest run's by default."""
        return inspecting.trace(self._parts, run)

    def status(self) -> StoreStatus:
        return inspecting.status(self._parts)

    def reindex(self, embedder: str | None = None) -> Report:
        """Rebuilds the vector index; with another embedder, embeds every passage again."""
        return moving.reindex(self._parts, embedder)

    def export(self, path: AnyPath) -> Report:
        return moving.export(self._parts, absolute(path))

    def import_(self, path: AnyPath) -> Report:
        """Fills this store, which must be empty, from an export."""
        return moving.restore(self._parts, absolute(path))

    ask, retrieve, resume = blocking(aask), blocking(aretrieve), blocking(aresume)
    aadd, async_, aremove = threaded(add), threaded(sync), threaded(remove)
    ashow, atrace, astatus = threaded(show), threaded(trace), threaded(status)
    areindex, aexport, aimport = threaded(reindex), threaded(export), threaded(import_)

    asleep, aalias, awrong = threaded(sleep), threaded(alias), threaded(wrong)
    context, aremember, atool = blocking(acontext), threaded(remember), threaded(tool)
    aidentity, ascratch = threaded(identity), threaded(scratch)
    amodules, acreate_module, arename_module = threaded(modules), threaded(create_module), threaded(rename_module)
    adrop_module, asplit_module, aset_policy = threaded(drop_module), threaded(split_module), threaded(set_policy)
    acompress, arollback, ainterference = threaded(compress), threaded(rollback), threaded(interference)
    alink, aunlink = threaded(link), threaded(unlink)

    def _curator(self, options: ModelOptions) -> Curator | None:
        from traversal.memory.setup import curator

        return curator(self._parts, self._request("ask", "upkeep", 1, cast(Options, options)))

    def _request(self, kind: str, question: str, k: int, options: Options) -> Request:
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        if not isinstance(k, int) or not 1 <= k <= MAX_HITS:
            raise UsageError(f"k is {k!r}; ask for 1 to {MAX_HITS} hits.")
        if (price := options.get("price")) and (len(price) != 2 or not all(0 <= rate < math.inf for rate in price)):
            raise UsageError(f"The price is {price!r}; give dollars for a million input and output tokens, 0 or more.")
        given, within = self._parts.settings, options.get("within")
        model = options.get("model", given.model)
        if options.get("sub_model") and model in (None, "local"):
            raise UsageError("A model for sub-agents needs a chat model for the root too; give --model.")
        # A configured address and sub-model go with the configured model, not with another one.
        usual = model == given.model or not given.model
        return Request.model_validate(
            {
                "kind": kind,
                "question": clean_question(question),
                "k": k,
                "within": None if within is None else absolute(within),
                "modules": _listed(options.get("modules")),
                "model": None if model == "local" else model,
                "sub_model": options.get("sub_model") or (given.sub_model if usual else None),
                "api_base": options.get("api_base") or (given.api_base if usual else None),
                "price": price,
                "budget": _budget(options.get("budget")),
                "sync": options.get("sync", given.sync),
                "frame": frames.tidy((given.frame if options.get("frame") is None else options.get("frame")) or ""),
                **requests.as_of(options.get("as_of"), self._parts),
            }
        )

    async def _run(self, request: Request, record: RunRecord | None = None) -> Retrieval:
        from traversal.memory.asking import Asking

        async def run() -> Retrieval:
            asking = await in_thread(lambda: Asking(self._parts, request, record))
            return await asking.result()

        return await on_loop(run())
