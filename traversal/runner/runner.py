"""One run, from its request to its result, and the choice of who navigates it."""

import asyncio
import contextvars
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from traversal.agent import outcomes
from traversal.agent.loop import AgentLoop
from traversal.agent.roles import Prompts, Role, role
from traversal.agent.run import Costs, Judge, Run
from traversal.agent.state import Agent
from traversal.agent.tools import TOOLS
from traversal.agent.turn import BuiltInNavigator
from traversal.answers import Finding
from traversal.answers.sweeps import SweepState
from traversal.budget import Amount, Budget
from traversal.budget.ledger import ROOT, Ledger, Refused
from traversal.errors import UsageError
from traversal.models.builtin import is_builtin
from traversal.models.config import ModelConfig, require_price, unpriced_warning
from traversal.models.metered import MeteredChat
from traversal.navigators import AgentModel, AgentModels, ToolsOrGuided
from traversal.navigators.custom import CustomNavigator
from traversal.navigators.guided import LocalParts, PromptedParts
from traversal.navigators.judge import ModelJudge
from traversal.navigators.tabulator import Tabulator
from traversal.navigators.tools import ToolsNavigator
from traversal.navigators.tools.calls import schemas
from traversal.results import Answer, Retrieval
from traversal.retrieval.search import by_vector_alone, flat
from traversal.runner import scope
from traversal.runner.options import Request, Session, saved_form
from traversal.runner.result_builder import ResultBuilder, ScoredPassage, with_caveats
from traversal.runner.scope import sync_and_resolve
from traversal.runner.services import Services
from traversal.store.database import Busy
from traversal.store.records.journal import RunRecord
from traversal.text.questions import standalone
from traversal.trace import TraceSpan, events, surviving_failure


class Concluded(NamedTuple):
    """A walk that has ended, with its root agent and what that found."""

    request: Request
    run: Run
    root: Agent
    outcome: Finding


class QuestionRunner:
    """Takes one request through its run."""

    def __init__(self, services: Services, request: Request, session: Session, earlier: RunRecord | None) -> None:
        """Checks, syncs, downloads and imports: everything that comes before the clock starts. It blocks."""
        self._services, self._request, self._session, self._workers = services, request, session, services.workers
        self._earlier, self._budget = earlier, services.filled(request.budget)
        self._navigation = choose(services, request, session)
        view, warnings = sync_and_resolve(services, request)
        # A sweep lists its own scope again and again, to take in what is added meanwhile.
        view = replace(view, only=None) if request.form else view
        request.places = [scope.place_named(services, view, place) for place in request.places]
        chats = self._navigation.chats
        self._access = scope.for_run(services, view, [chat.model for chat in chats], session.span, earlier)
        unpriced = [unpriced_warning(chat, self._budget.usd) for chat in chats if not chat.price]
        self._warnings = [*warnings, *request.warnings, *unpriced, *self._access.warnings]
        services.embedder(()).prepare()
        services.ranker(()).prepare()
        for chat in chats:
            chat.prepare()
        self._is_local = session.models.model is None and session.navigator is None
        if request.kind == "ask" and self._is_local:
            services.reader.prepare()
        self.corpus = services.corpus(self._access.view)
        self.concluded: Concluded | None = None
        """Once a walk has ended, what can be learned from it."""
        # A local search pays nothing and starts no sub-agent, so to resume it is to run it again.
        self._keeps_checkpoints = request.has_agents and not (request.kind == "walk" and self._is_local)
        if self._keeps_checkpoints:
            # langgraph takes a second to import, which is not to count against the run's time.
            import langgraph.graph  # noqa: F401

    async def run(self) -> Retrieval:
        """Starts a run, or goes on with the earlier one, and stores its result."""
        request, earlier = self._request, self._earlier
        record = earlier or await self._workers.run(begin_run, self._services, request, self._session)
        try:
            lock = await self._workers.run(record.hold)
        except Busy:
            raise UsageError(f"Run {record.id} is still going in another process; wait for it.") from None
        with lock, self._access.span.child("run", request.kind, request.question, run=record.id) as span:
            run = await self._workers.run(self.open, record, asyncio.get_running_loop())
            run.spans[None] = span
            builder = ResultBuilder(self._services.folders, request, run, self._warnings)
            try:
                result = await (self._walk(run) if request.has_agents else self._search(run, builder))
            except asyncio.CancelledError:
                run.ledger.end()
                self._services.watcher.interrupted(await self._workers.run(builder.so_far, "The run was interrupted."))
                raise
            finally:
                run.ledger.end()
                await run.save()
            await self._workers.run(record.finish, result.model_dump_json())
            _describe(span, result)
        if not result.stopped_by or await self._workers.run(record.is_erased):
            await self._workers.run(record.delete_checkpoints)
        return result

    def open(self, record: RunRecord, loop: asyncio.AbstractEventLoop) -> Run:
        """Gathers what the agents share. The clock starts here."""
        services, budget, chosen = self._services, self._budget, self._navigation
        if self._earlier:
            record.reopen(saved_form(self._request, self._session) | services.own_names())

        def listen(event: events.Event) -> None:
            # Events come from several threads, and listeners get them in order on one.
            loop.call_soon_threadsafe(self._tell, record.id, event)

        return Run(
            corpus=self.corpus,
            record=record,
            ledger=Ledger(budget.amount, budget.seconds or 0, record.write_entry, record.entries(), record.atomic()),
            workers=self._workers,
            clearance=self._access.clearance,
            app_loop=self._session.app_loop,
            root_role=chosen.root_role,
            child_role=chosen.child_role,
            slice_role=chosen.slice_role,
            max_depth=budget.depth or 0,
            priced=chosen.priced,
            costs=chosen.costs,
            judge=chosen.judge,
            concurrency=services.settings.concurrency,
            schema=self._session.schema,
            is_one_sweep=self._request.form is not None,
            slots=asyncio.Semaphore(services.settings.concurrency),
            listen=listen,
            identity=self._access.identity,
            tools=services.tools,
            newest=services.store.catalog.newest(self.corpus.scope),
        )

    def _tell(self, run: str, event: events.Event) -> None:
        with surviving_failure():
            self._services.watcher.event(run, event)
            if self._session.listen:
                self._session.listen(event)

    async def _walk(self, run: Run) -> Retrieval:
        outcome, checkpoints = None, None
        if self._keeps_checkpoints:
            from traversal.store.records.checkpoints import LatestCheckpoints

            checkpoints = LatestCheckpoints(run.record)
        navigator = Tabulator(self._navigation.navigator) if run.is_one_sweep else self._navigation.navigator
        loop = AgentLoop(run, navigator, checkpoints)
        deadline = asyncio.timeout(max(0, run.ledger.seconds_left))
        try:
            async with deadline:
                # An empty context keeps an application's own langgraph run, if we are inside one, out of ours.
                walking = loop.run_agent(self.root, reopen=bool(self._earlier))
                outcome = await asyncio.create_task(walking, context=contextvars.Context())
        except TimeoutError:
            if not deadline.expired():
                raise
            run.ledger.end()
        return await self._workers.run(self.conclude, run, outcome)

    @functools.cached_property
    def root(self) -> Agent:
        """The first agent. A follow-up is searched for in words that stand alone, and a model gets it as asked."""
        request = self._request
        root = Agent.new(ROOT, standalone(request.question, request.history))
        if not self._is_local:
            root.question, root.history = request.question, request.history
        if request.form:
            sweep = SweepState(id="s1", question=request.question, scope=request.places, form=request.form)
            root.sweeps, sweep.may_stop = [sweep], request.stop_early or None
        return root

    def conclude(self, run: Run, outcome: Finding | None) -> Retrieval:
        """Builds the result of a walk. With no outcome, the deadline came first."""
        builder = ResultBuilder(self._services.folders, self._request, run, self._warnings)
        services, request, root = self._services, self._request, builder.root()
        outcome = outcome or outcomes.cut_short(run, root, "seconds")
        if request.kind == "ask":
            outcome = with_caveats(services, run, root.question, builder.with_best_hits(outcome), request.sync)
        if outcome.answer and services.store.journal.was_wrong(root.question, outcome.answer, services.owner):
            outcome = outcome.but(status="unsure", reason="You marked this answer wrong before.")
            request = request.model_copy(update={"learn": False})
        if outcome.answer and request.kind == "ask":
            run.emit(root, "text", events.AnswerText(text=outcome.answer, provisional=False))
        outcomes.report_end(run, root, outcome)
        self.concluded = Concluded(request, run, root, outcome)
        return builder.result(outcome)

    async def _search(self, run: Run, builder: ResultBuilder) -> Retrieval:
        question, corpus = self._request.question, self.corpus
        root, granted = Agent.new(ROOT, question), run.spend(run.ledger.granted(ROOT))
        run.emit(root, "started", events.Started(parent=None, question=question, granted=granted))
        search = functools.partial(flat if self._request.kind == "flat" else by_vector_alone, corpus, question)
        try:
            run.ledger.reserve(ROOT, "search", Amount(steps=1))
            hits = await asyncio.wait_for(self._workers.run(search, self._request.k), run.ledger.seconds_left)
        except (Refused, TimeoutError) as error:
            limit = error.limit if isinstance(error, Refused) else "seconds"
            return await self._workers.run(builder.result, Finding(status="not_found", stopped_by=limit), [])
        ids = [id for id, _ in hits]
        run.record.saw(ids)
        if len(corpus.scope.modules) > 1:
            names = {module.name: "routed" for module in corpus.scope.modules if module.id in corpus.consulted}
            run.emit(root, "modules", events.Consulted(modules=names, of=len(corpus.scope.modules)))
        run.emit(root, "search", events.Searched(query=question, found=ids, queue=ids))
        found = [ScoredPassage(id, score, "search") for id, score in hits]
        return await self._workers.run(builder.result, Finding(status="not_found"), found)


def begin_run(services: Services, request: Request, session: Session) -> RunRecord:
    """Enters a new run in the journal."""
    saved = saved_form(request, session) | services.own_names()
    return services.store.journal.begin(request.question, saved, services.now(), services.owner)


def _describe(span: TraceSpan, result: Retrieval) -> None:
    span.attributes |= {**result.usage.model_dump(), "stopped_by": result.stopped_by}
    if isinstance(result, Answer):
        span.attributes["status"] = result.status
        span.set_output(result.answer)


@dataclass(frozen=True)
class Navigation:
    """A run's navigator, with the roles and the chat models that go with it."""

    navigator: BuiltInNavigator
    root_role: Role
    child_role: Role
    slice_role: Role
    chats: Sequence[MeteredChat] = ()
    costs: Costs | None = None
    judge: Judge | None = None

    @property
    def priced(self) -> bool:
        """Whether the run's cost in dollars can be known."""
        return all(chat.price for chat in self.chats)


def choose(services: Services, request: Request, session: Session) -> Navigation:
    """An application's own navigator, or else one for the chat model if there is any, or else the local one."""
    root, child = role(services.bundle, "root").for_hits(request.k), role(services.bundle, "sub-agent")
    roles, prompts = (root, child, role(services.bundle, "slice")), Prompts(services.bundle)
    if unknown := {tool for one in roles for tool in one.tools} - TOOLS.keys():
        raise UsageError(f"A role in agents/ names the tool {min(unknown)!r}; choose from {', '.join(TOOLS)}.")
    if request.form and session.navigator is None and session.models.model is None:
        raise UsageError(
            "A sweep needs a chat model to read for it; give --model. "
            "With none, `find` lists every line with some words, and `query` counts them."
        )
    if request.form and services.filled(request.budget).depth == 0:
        raise UsageError("A sweep's slices are read by sub-agents; allow a depth of 1 or more.")
    if session.navigator is not None:
        if not request.has_agents:
            raise UsageError("A flat search has no navigator; leave out one or the other.")
        chats = open_chats(services, session.models, request.budget)[1:2]
        judges = [
            ModelJudge(prompts, AgentModel(child, chat, [], False)) for chat in chats if not is_builtin(chat.name)
        ]
        return Navigation(CustomNavigator(session.navigator), *roles, chats, judge=next(iter(judges), None))
    if session.models.model is not None and request.has_agents:
        return _with_chat_model(services, request, session, roles)
    if session.schema:
        raise UsageError("An answer in the form of a schema takes a chat model; give a model too.")

    reader = services.reader if request.kind == "ask" else None
    return Navigation(LocalParts(prompts, reader), *roles)


def _with_chat_model(
    services: Services, request: Request, session: Session, roles: tuple[Role, Role, Role]
) -> Navigation:
    prompts, chosen = Prompts(services.bundle), session.models.navigator
    chats, each = open_chats(services, session.models, request.budget), []
    for own_role, chat, schema in zip(roles, chats, (session.schema, None, None), strict=True):
        if chosen == "tools" and is_builtin(chat.name):
            raise UsageError(f"The model {chat.name} calls no tools; leave out --navigator tools.")
        is_guided = chosen == "guided" or is_builtin(chat.name)
        each.append(AgentModel(own_role, chat, schemas(prompts, own_role.tools, schema), is_guided))
    agent_models = AgentModels(*each)
    if session.schema and agent_models.root.is_guided:
        raise UsageError("An answer in the form of a schema takes a model that calls tools, and not a guided one.")
    tools = ToolsNavigator(prompts, agent_models, may_guide=chosen != "tools" and not session.schema)
    guided = PromptedParts(prompts, role(services.bundle, "guided"), agent_models)
    navigator = ToolsOrGuided(agent_models, tools, guided)
    judge = None if agent_models.child.is_guided else ModelJudge(prompts, agent_models.child)
    return Navigation(navigator, *roles, chats, navigator, judge)


def open_chats(services: Services, models: ModelConfig, budget: Budget) -> list[MeteredChat]:
    """The models of the root, of sub-agents and of slices, if any. A wrong name or a missing key is refused here."""
    if models.model is None:
        return []
    root, child, slice = (role(services.bundle, name) for name in ("root", "sub-agent", "slice"))
    slice = slice.model_copy(update={"model": slice.model or child.model})
    if models.navigator == "guided":
        # A server such as Ollama sets memory aside for the whole window.
        window = {"context_tokens": role(services.bundle, "guided").context_tokens}
        root, child, slice = (one.model_copy(update=window) for one in (root, child, slice))
    sub_chats = [open_chat(services, models, own_role, budget, models.sub_model) for own_role in (child, slice)]
    return [open_chat(services, models, root, budget), *sub_chats]


def open_chat(
    services: Services, models: ModelConfig, own_role: Role, budget: Budget, model: object = None
) -> MeteredChat:
    """The model for a role: the one given, or else the role's own, or else the call's."""
    chosen = next(choice for choice in (model, own_role.model, models.model) if choice is not None)
    prices = services.settings.prices
    chat = models.open(chosen, model is not None, own_role.context_tokens, prices, services.rooms, services.model_cache)
    if budget.usd is not None:
        require_price(chat)
    return chat
