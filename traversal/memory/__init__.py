"""`Memory`: the public face, which wires the parts together."""

import os
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Self, Unpack, cast

from pydantic import BaseModel

from traversal import results, settings
from traversal.answers.sweeps import form_of
from traversal.background import in_thread, iterate
from traversal.budget import Budget
from traversal.consolidation import sleep, versions
from traversal.consolidation.curator import open_curator
from traversal.consolidation.policy import SplitBy, split
from traversal.consolidation.versions import PROBES
from traversal.errors import UsageError
from traversal.formats.custom import ReadFile
from traversal.ingest import Report
from traversal.ingest.folders import absolute, local_path
from traversal.memory import adding, asking, browsing, history, inspecting, modules, remembering
from traversal.memory.asking import run_question
from traversal.memory.async_methods import blocking, threaded, with_help
from traversal.memory.batch import BatchRunner
from traversal.memory.browsing import PlaceNames
from traversal.memory.forget import Confirm, forget
from traversal.memory.history import alias, set_link, wrong
from traversal.memory.modules import export, reindex, restore
from traversal.results import Answer, Done, Interference, Retrieval
from traversal.retrieval.finding import Pattern
from traversal.runner.options import (
    AnyPath,
    AskOptions,
    ModelOptions,
    Options,
    ResumeOptions,
    ScopeOptions,
    SweepOptions,
    as_budget,
    check_known,
    listed,
    new_request,
    new_session,
    unused,
)
from traversal.runner.services import OwnParts, Services
from traversal.text.dates import When, moment
from traversal.trace.events import Event

_HITS_OF_AN_ANSWER = 5


def _unused_in_upkeep(options: Mapping[str, Any], curator: object, dry_run: bool) -> list[str]:
    if curator and not dry_run:
        return []
    return unused(options, options, "a dry run calls no chat model" if curator else "there is no chat model")


@with_help
class Memory:
    """A store of documents that answers questions. Safe to share between threads and tasks, and across a fork."""

    def __init__(
        self,
        store: AnyPath | None = None,
        *,
        modules: str | Sequence[str] | None = None,
        read_only: str | Sequence[str] | None = None,
        multilingual: bool | None = None,
        embedder: object = None,
        ranker: object = None,
        formats: Mapping[str, ReadFile] | None = None,
        callbacks: object = None,
        telemetry: object = None,
        telemetry_text: bool | None = None,
        chroma_url: str | None = None,
        overrides: AnyPath | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        """Opens the store in a folder, or makes it. What is not given comes from the settings.

        store: Its folder, or a postgresql:// address.
        modules: Nothing outside them can be reached, and new things go into the first.
        read_only: Shared modules, which it can also read, but not change.
        multilingual: True makes a new store one for other languages than English, which it then stays.
        embedder: A model's name, or a LangChain `Embeddings`.
        ranker: A cross-encoder's name, or an object with `score(pairs)`.
        formats: For each file extension, a function from a path to text or records.
        callbacks: LangChain callback handlers, which hear of runs, agents and model calls.
        telemetry: True sends the same as OpenTelemetry spans; so does a `TracerProvider` of your own.
        telemetry_text: True lets callbacks and spans hold questions, answers and prompts.
        chroma_url: A Chroma server for the vector index.
        overrides: A folder of your own roles, prompts and presets.
        clock: Returns the time that counts as now.
        """
        provider = telemetry if hasattr(telemetry, "get_tracer") else None
        chosen = settings.load(
            store=store if not store or settings.is_address(store) else absolute(store),
            multilingual=multilingual,
            embedder=embedder if isinstance(embedder, str) else None,
            ranker=ranker if isinstance(ranker, str) else None,
            telemetry=True if provider else telemetry,
            telemetry_text=telemetry_text,
            chroma_url=chroma_url,
            overrides=overrides,
        )
        own = OwnParts(
            embedder=None if isinstance(embedder, str) else embedder,
            ranker=None if isinstance(ranker, str) else ranker,
            formats={} if formats is None else formats,
            callbacks=callbacks,
            tracer_provider=provider,
            clock=clock,
        )
        # An empty list of shared modules must not open the whole store.
        opened_on = None if modules is None and read_only is None else listed(modules)
        self._services = Services(chosen, own, opened_on, listed(read_only))

    def close(self) -> None:
        """Closes the store. Later calls are refused."""
        self._services.store.close()

    aclose = threaded(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    # Documents

    def add(
        self,
        *paths: AnyPath | Sequence[AnyPath],
        module: str | None = None,
        exclude: str | Sequence[str] | None = None,
        local_only: bool | None = None,
        frame: str | None = None,
        encoding: str | None = None,
        keep_secrets: bool | None = None,
        questions: bool = False,
        **options: Unpack[ModelOptions],
    ) -> Report:
        """Reads folders and files, and keeps track of them. `exclude` takes .gitignore patterns.

        `encoding` is that of their text where it is not Unicode. Passwords and keys are masked, unless a local-only
        module is to `keep_secrets`. With `questions`, a chat model then writes question seeds for the passages that
        have none.
        """
        check_known(options, ModelOptions)
        named: list[Path] = []
        for given in paths:
            named += map(local_path, listed(given))
        patterns = None if exclude is None else listed(exclude)
        writer = options if questions else None
        report = adding.add(self._services, named, module, patterns, local_only, frame, encoding, keep_secrets, writer)
        if not questions:
            report.warnings += unused(options, options, "`add` needs a chat model only for `questions`")
        return report

    def add_records(self, records: Iterable[Mapping[str, object]], *, module: str | None = None) -> list[str]:
        """Adds documents that have no file, with the fields of a JSONL record. Returns their ids."""
        return adding.add_records(self._services, records, module)

    def sync(self) -> Report:
        """Picks up edits, additions, renames and deletions in everything that was added."""
        return self._services.folders.count(self._services.folders.sync(self._services.store.sources.roots()))

    def documents(self, module: str | None = None) -> list[results.DocumentSummary]:
        """Lists the documents of one module, or of all."""
        return browsing.listed(self._services, module)

    def remove(
        self, target: AnyPath | Sequence[AnyPath] | None = None, *more: AnyPath, module: str | None = None
    ) -> Report:
        """Erases folders, files or records from the store and from the runs that saw them. No file is touched.

        Either all go or none. With `module` they are looked for only there, and with no target all of it is emptied.
        """
        targets = None if target is None and not more else [os.fspath(one) for one in (*listed(target), *more)]
        return browsing.remove(self._services, targets, module)

    adocuments = threaded(documents)
    aadd, aadd_records, async_, aremove = threaded(add), threaded(add_records), threaded(sync), threaded(remove)

    # Questions

    async def aask(self, question: str, **options: Unpack[AskOptions]) -> Answer:
        """Answers a question, with checked quotes."""
        request = new_request(self._services, "ask", question, _HITS_OF_AN_ANSWER, options)
        return cast(Answer, await run_question(self._services, request, new_session(self._services, options)))

    async def aretrieve(
        self, question: str, k: int = 5, *, walk: bool = True, scope: PlaceNames = None, **options: Unpack[Options]
    ) -> Retrieval:
        """Finds the `k` passages that together best serve a question. Without `walk` it is one reranked search."""
        if not walk and options.get("model") not in (None, "", "local"):
            raise UsageError("A flat search calls no chat model; leave out one or the other.")
        request = new_request(self._services, "walk" if walk else "flat", question, k, options)
        request.places = list(map(os.fspath, listed(scope)))
        return await run_question(self._services, request, new_session(self._services, options))

    async def asweep(
        self,
        question: str,
        columns: Sequence[str] | Mapping[str, str] | type[BaseModel] | None = None,
        *,
        per_document: bool | None = None,
        stop_early: bool = False,
        scope: PlaceNames = None,
        **options: Unpack[SweepOptions],
    ) -> Answer:
        """Has a chat model read everything in scope, the likeliest first, and returns an answer with a `table`.

        `columns` are names, `name=description`, a dict of descriptions or a pydantic model. `per_document` says whether
        a row is a whole document, which is otherwise told from the question. `stop_early` stops when finds dry up.
        """
        check_known(options, SweepOptions)
        request = new_request(self._services, "ask", question, _HITS_OF_AN_ANSWER, options)
        request.form, request.stop_early = form_of(columns, per_document), stop_early
        request.places = list(map(os.fspath, listed(scope)))
        return cast(Answer, await run_question(self._services, request, new_session(self._services, options)))

    async def aresume(
        self, run: str, *, budget: Budget | str | None = None, **options: Unpack[ResumeOptions]
    ) -> Answer | Retrieval:
        """Finishes a run that was interrupted or ran out. Limits count the run's earlier spend.

        A store keeps no object, key or model parameters, so those that the run had must be given again.
        """
        return await asking.resume(self._services, run, as_budget(budget), options)

    async def abatch(self, questions: Sequence[str], **options: Unpack[AskOptions]) -> results.Batch:
        """Answers many questions at once. The budget's own limits are totals; its preset bounds each question."""
        services = self._services
        requests = [new_request(services, "ask", text, _HITS_OF_AN_ANSWER, options) for text in listed(questions)]
        if not requests:
            raise UsageError("The batch holds no questions; give at least one.")
        session = new_session(services, options)
        runner = await in_thread(lambda: BatchRunner(services, requests, session))
        return await runner.run()

    def astream(self, question: str, **options: Unpack[AskOptions]) -> AsyncGenerator[Event | Answer, None]:
        """As `ask`, but yields each event as it happens, and last the answer. Each item has a `kind`."""
        request = new_request(self._services, "ask", question, _HITS_OF_AN_ANSWER, options)
        stream = asking.stream(self._services, request, new_session(self._services, options))
        return cast(AsyncGenerator[Event | Answer, None], stream)

    def stream(self, question: str, **options: Unpack[AskOptions]) -> Iterator[Event | Answer]:
        """As `ask`, but yields each event as it happens, and last the answer. Each item has a `kind`."""
        return iterate(self.astream(question, **options))

    ask, retrieve, resume, batch = blocking(aask), blocking(aretrieve), blocking(aresume), blocking(abatch)
    sweep = blocking(asweep)

    def find(
        self,
        pattern: str,
        *,
        regex: bool = False,
        whole: bool = False,
        start: int = 1,
        limit: int = 1000,
        scope: PlaceNames = None,
        **options: Unpack[ScopeOptions],
    ) -> results.Matches:
        """Counts every line with these whole words in any case, or that matches a `regex`, and quotes `limit` of them.

        With `whole`, each line comes with the rest of its bullet or paragraph. `start` skips to a later line, and
        `scope` keeps to some folders, documents or sections.
        """
        return browsing.find(self._services, Pattern(pattern, regex), whole, start, limit, scope, options)

    def outline(
        self, path: AnyPath | None = None, *, limit: int = 200, **options: Unpack[ScopeOptions]
    ) -> results.Outline:
        """Lists the folders and documents under a path, or a document's headings, with their sizes and dates."""
        return browsing.outline(self._services, path, limit, options)

    def read(self, place: AnyPath, *, limit: int = 1000, **options: Unpack[ScopeOptions]) -> results.Reading:
        """The text of a document, of `document > heading`, of `document:10-40`, or of passages such as `p12-p20`."""
        return browsing.read(self._services, place, limit, options)

    def query(
        self, sql: str, *, limit: int = 100_000, scope: PlaceNames = None, **options: Unpack[ScopeOptions]
    ) -> results.QueryResult:
        """Runs one SQLite SELECT on `documents`, `lines` and the tables of data files, for up to `limit` rows."""
        return browsing.query(self._services, sql, limit, scope, options, {})

    afind, aoutline, aread, aquery = threaded(find), threaded(outline), threaded(read), threaded(query)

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
        stored = remembering.remember(self._services, text, at, id, module, frame, speaker, replaces)
        sleep.run_due_upkeep(self._services)
        return stored

    async def acontext(
        self, question: str | None = None, tokens: int = 2000, **options: Unpack[Options]
    ) -> results.Context:
        """An agent's working memory, within `tokens`. It takes no chat model unless one is named here."""
        from traversal.memory.context import recalled

        return await recalled(self._services, question or "", tokens, options)

    def facts(self, *, history: bool = False, **options: Unpack[ScopeOptions]) -> results.Facts:
        """Lists the standing facts with their sources. `history` adds those that have ended."""
        return remembering.listed(self._services, history, options)

    def correct_fact(self, id: str, text: str) -> Done:
        """Ends the fact with this id, and remembers `text` as what holds from now on."""
        return remembering.correct(self._services, id, text)

    def drop_fact(self, id: str) -> Done:
        """Says that what was taken for a fact is none. Its episode stays."""
        return remembering.drop(self._services, id)

    def forget(self, text: str, *, module: str | None = None, confirm: Confirm = False) -> results.Forgotten:
        """Finds the episodes, facts, notes and past questions on a topic, and erases them if `confirm` is True.

        `confirm` may also be a function, which is given what was found and says whether to erase just that.
        """
        return forget(self._services, text, module, confirm)

    afacts, aforget = threaded(facts), threaded(forget)
    acorrect_fact, adrop_fact = threaded(correct_fact), threaded(drop_fact)

    def sleep(
        self, now: When | None = None, *, dry_run: bool = False, **options: Unpack[ModelOptions]
    ) -> results.Slept:
        """Writes facts and summaries of what has changed, applies the modules' policies, and forgets what has faded."""
        services = self._services
        curator = open_curator(services, options)
        slept = sleep.sleep(services, moment(now, services.zone) if now else services.now(), curator, dry_run)
        slept.warnings += _unused_in_upkeep(options, curator, dry_run)
        return slept

    def identity(self, text: str | None = None) -> str:
        """Returns the identity and standing instructions, after setting them if `text` is given."""
        return remembering.identity(self._services, text)

    def scratch(self, text: str | None = None, *, failed: bool = False, clear: bool = False) -> results.Scratchpad:
        """Returns the scratchpad, after adding `text` to it. A note of what `failed` is never compacted away."""
        return remembering.scratch(self._services, text, failed, clear)

    def tool(
        self, name: Any, description: str | None = None, function: Any = None, *, module: str | None = None
    ) -> None:
        """Remembers a tool. An agent of this `Memory` that loads the description can call it and cite its lines.

        `function` takes a string, or is a LangChain tool. Given alone, a LangChain tool brings its own name and text.
        """
        if function is None and adding.is_langchain_tool(name):
            name, description, function = name.name, description or name.description, name
        call = adding.as_tool(function)
        described = f"{description}{adding.argument_hint(function)}" if description else ""
        self._services.tools[remembering.tool(self._services, name, described, module)] = call

    context, aremember, asleep = blocking(acontext), threaded(remember), threaded(sleep)
    aidentity, ascratch, atool = threaded(identity), threaded(scratch), threaded(tool)

    # The user's hand

    def alias(self, document: AnyPath, name: str, *, remove: bool = False) -> Done:
        """Gives a document another name, by which questions and passages can mention it."""
        return alias(self._services, os.fspath(document), name, remove)

    def link(self, one: AnyPath, other: AnyPath) -> Done:
        """Lets walks step between two documents."""
        return set_link(self._services, os.fspath(one), os.fspath(other), True)

    def unlink(self, one: AnyPath, other: AnyPath) -> Done:
        """Keeps walks from stepping between two documents, by any kind of link."""
        return set_link(self._services, os.fspath(one), os.fspath(other), False)

    def wrong(self, run: str | None = None) -> Done:
        """Takes back what a run taught; the latest question's by default."""
        return wrong(self._services, run)

    aalias, alink, aunlink, awrong = threaded(alias), threaded(link), threaded(unlink), threaded(wrong)

    # Modules

    def modules(self) -> list[results.ModuleStatus]:
        """Lists the modules, with their sizes and policies."""
        return modules.listed(self._services)

    def create_module(self, name: str) -> Done:
        """Makes an empty module."""
        return modules.create(self._services, name)

    def rename_module(self, name: str, new: str) -> Done:
        """Renames a module and its parts."""
        return modules.rename(self._services, name, new)

    def drop_module(self, name: str) -> Done:
        """Erases a module, its parts, and the identity, saved answers and runs of any `Memory` opened on it."""
        return modules.drop(self._services, name)

    def split_module(self, name: str, by: SplitBy = "subfolder") -> Done:
        """Divides a module into parts by `subfolder`, `topic` or `period`."""
        made = split(self._services, name, by)
        return Done(message=f"Split {name} into {', '.join(made)}." if made else f"Nothing in {name} has a {by}.")

    def set_policy(
        self, /, name: str, *, local_only: bool | None = None, keep_secrets: bool | None = None, **policy: object
    ) -> Done:
        """Sets what `sleep` may do to a module, whether hosted models may read it, and whether it keeps its secrets.

        It takes `mode`, `words`, `every`, `max_regression`, `split_at` and `split_by`; see docs/modules.md.
        """
        return modules.set_policy(self._services, name, local_only, keep_secrets, policy)

    def compress(
        self, module: str, to: float, *, dry_run: bool = False, probes: int = PROBES, **options: Unpack[ModelOptions]
    ) -> Interference:
        """Shrinks what a module offers to retrieval to a fraction of its words, unless too much regresses."""
        curator = open_curator(self._services, options)
        report = versions.compress(self._services, module, to, dry_run, probes, None if dry_run else curator)
        report.warnings += _unused_in_upkeep(options, curator, dry_run)
        return report

    def rollback(self, module: str, to: int | None = None) -> Done:
        """Goes back to an earlier version of a module; by default the one that the current was made from."""
        return versions.rollback(self._services, module, to)

    def interference(
        self, module: str, before: int | None = None, after: int | None = None, *, probes: int = PROBES
    ) -> Interference:
        """Measures how two versions differ for queries; by default the current one and its parent."""
        return versions.compare(self._services, module, before, after, probes)

    amodules, acreate_module, arename_module = threaded(modules), threaded(create_module), threaded(rename_module)
    adrop_module, asplit_module, aset_policy = threaded(drop_module), threaded(split_module), threaded(set_policy)
    acompress, arollback, ainterference = threaded(compress), threaded(rollback), threaded(interference)

    # Looking in

    def show(self, id: AnyPath) -> results.Shown:
        """Shows a passage (`p12`), a saved answer or summary (`a3`), or a document, with its links."""
        return inspecting.show(self._services, os.fspath(id))

    def trace(self, run: str | None = None) -> results.Trace:
        """A run's events, passages and prompts; the latest run's by default."""
        return history.trace(self._services, run)

    def runs(self, search: str = "", limit: int = 20) -> list[results.RunSummary]:
        """Lists runs, newest first. `search` is looked for in questions and answers."""
        return history.runs(self._services, search, limit)

    def why(self, document: AnyPath, run: str | None = None) -> results.Fate:
        """What became of a document in a run."""
        return history.why(self._services, os.fspath(document), run)

    def delete_runs(self, *runs: str | Sequence[str], all: bool = False) -> Done:
        """Deletes runs by their ids, or `all` of them, with their questions and what was learned from them."""
        ids: list[str] = []
        for given in runs:
            ids += listed(given)
        return browsing.delete_runs(self._services, ids, all)

    adelete_runs = threaded(delete_runs)

    def status(self) -> results.StoreStatus:
        """Describes the store, the settings in force, and anything that is amiss."""
        return inspecting.status(self._services)

    ashow, atrace, aruns, awhy, astatus = (
        threaded(show),
        threaded(trace),
        threaded(runs),
        threaded(why),
        threaded(status),
    )

    # The whole store

    def reindex(self, embedder: object = None, *, multilingual: bool | None = None) -> Report:
        """Rebuilds the vector index; with another embedder, by name or as an object, embeds every passage again.

        `multilingual` switches the store to the models and stemming for many languages, or back to those for English.
        """
        return reindex(self._services, embedder, multilingual)

    def export(self, path: AnyPath) -> Report:
        """Writes the store to a new file, which `import_` reads. A tenant's `Memory` writes only what is its own."""
        return export(self._services, absolute(path))

    def import_(self, path: AnyPath) -> Report:
        """Fills this store, which must be empty, from an export."""
        return restore(self._services, absolute(path))

    areindex, aexport, aimport = threaded(reindex), threaded(export), threaded(import_)
