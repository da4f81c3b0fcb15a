"""One run, from its request to its result."""

import asyncio
import contextlib
import functools
import logging
from collections.abc import Callable

from filelock import Timeout

from traversal.agent import outcomes
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.budget.ledger import ROOT, Ledger, Refused
from traversal.budget.limits import Amount
from traversal.consolidation import learning, sleep
from traversal.errors import TraversalError, UsageError
from traversal.results import Retrieval
from traversal.retrieval.flat import flat
from traversal.runner import request as requests
from traversal.runner.request import Request
from traversal.runner.result_builder import ResultBuilder
from traversal.runner.services import Services
from traversal.runner.setup import guard, setup
from traversal.store.run_record import RunRecord
from traversal.trace import events


class QuestionRunner:
    def __init__(
        self,
        services: Services,
        request: Request,
        record: RunRecord | None,
        listen: Callable[[events.Event], object] | None,
    ) -> None:
        """Checks, syncs, downloads and imports: everything that comes before the clock starts.

        With a `record`, that run goes on.
        """
        self._services, self._request, self._resumed = services, request, record
        self._listen = listen
        self._setup = setup(services, request)
        view, self._warnings = requests.view(services, request)
        view, warnings = guard(services, view, self._setup.chats)
        self._warnings += warnings
        embedder = services.embedder()
        embedder.prepare()
        services.ranker.prepare()
        if request.kind == "ask" and not request.model:
            services.reader.prepare()
        self._corpus = services.corpus(view)
        if request.kind in ("ask", "walk"):
            import traversal.agent.loop
            import traversal.store.checkpoints  # noqa: F401

    async def result(self) -> Retrieval:
        request, saved = self._request, self._request.model_dump(mode="json")
        record = self._resumed or self._services.store.journal.begin(
            request.question, saved, self._services.now(), self._services.owner
        )
        try:
            lock = record.lock().acquire(timeout=0)
        except Timeout:
            raise UsageError(f"Run {record.id} is still going in another process; wait for it.") from None
        with lock:
            if self._resumed:
                record.reopen(saved)
            run = self._run(record)
            gathering = ResultBuilder(self._services, request, run, self._warnings)
            try:
                result = await (self._walk if request.kind in ("ask", "walk") else self._search)(run, gathering)
            except asyncio.CancelledError:
                self._services.watcher.interrupted(gathering.so_far("The run was interrupted."))
                raise
            finally:
                run.ledger.end()
                record.flush()
            record.finish(result.model_dump_json())
        if not result.stopped_by or record.is_erased():
            record.delete_checkpoints()
        return result

    def _run(self, record: RunRecord) -> Run:
        ready, budget = self._setup, self._setup.budget
        ledger = Ledger(budget.amount, budget.seconds or 0, record.write_entry, record.entries())
        slots = asyncio.Semaphore(self._services.settings.concurrency)
        listen = functools.partial(self._tell, record.id)
        return Run(
            self._corpus,
            record,
            ledger,
            ready.navigator,
            *ready.roles,
            budget.depth or 0,
            ready.priced,
            slots,
            listen,
            self._services.store.layers.identity(self._services.owner),
            self._services.tools,
            self._services.store.catalog.newest(self._corpus.scope),
        )

    def _tell(self, run: str, event: events.Event) -> None:
        try:
            self._services.watcher.event(run, event)
            if self._listen:
                self._listen(event)
        except Exception:
            logging.getLogger("traversal").debug("A listener failed; the run goes on.", exc_info=True)

    async def _walk(self, run: Run, gathering: ResultBuilder) -> Retrieval:
        from traversal.agent.loop import Loop, finish
        from traversal.store.checkpoints import checkpointer

        root = Agent.new(ROOT, self._request.question)
        # A local search pays nothing and starts no sub-agent, so to resume it is to run it again.
        free = self._request.kind == "walk" and not self._request.model
        async with contextlib.nullcontext() if free else checkpointer(run.record) as saver:
            deadline = asyncio.timeout(max(0, run.ledger.seconds_left))
            try:
                async with deadline:
                    outcome = await Loop(run, saver).live(root, go_on=bool(self._resumed))
            except TimeoutError:
                if not deadline.expired():
                    raise
                outcome = outcomes.cut_short(run, gathering.root(), "seconds")
        disputed = self._services.store.journal.was_wrong(root.question, outcome.answer or "", self._services.owner)
        disputed = disputed and bool(outcome.answer)
        if disputed:
            outcome = outcome.model_copy(update={"status": "unsure", "reason": "You marked this answer wrong before."})
        finish(run, root, outcome)
        result = gathering.result(outcome)
        if self._request.learn and not disputed:
            await asyncio.to_thread(self._learn, run, gathering.root(), result)
        if self._request.remember:
            await asyncio.to_thread(learning.note_asked, run, root.question, outcome, self._services.now())
        return result

    def _learn(self, run: Run, root: Agent, result: Retrieval) -> None:
        try:
            learning.learn(run, root, self._services.now())
            sleep.run_due_upkeep(self._services)
        except TraversalError as error:
            result.warnings.append(f"Nothing was learned from this question: {error}")

    async def _search(self, run: Run, gathering: ResultBuilder) -> Retrieval:
        question, k, corpus = self._request.question, self._request.k, self._corpus
        root = Agent.new(ROOT, question)
        run.emit(
            root, "started", events.Started(parent=None, question=question, granted=run.spend(run.ledger.granted(ROOT)))
        )

        def search() -> list[tuple[int, float]]:
            if self._request.kind == "flat":
                return flat(corpus, question, k)
            vector = corpus.embed(question)
            corpus.narrowed(corpus.scope.modules)
            return [
                (id, float(known.vector @ vector)) for id, known in corpus.know(corpus.by_vector(vector, k)).items()
            ]

        try:
            run.ledger.reserve(ROOT, "search", Amount(steps=1))
            found = await asyncio.wait_for(asyncio.to_thread(search), run.ledger.seconds_left)
        except (Refused, TimeoutError) as error:
            limit = error.limit if isinstance(error, Refused) else "seconds"
            return gathering.result(Outcome(status="not_found", stopped_by=limit), [])
        run.record.saw(id for id, _ in found)
        if len(corpus.scope.modules) > 1:
            names = {module.name: "routed" for module in corpus.scope.modules if module.id in corpus.consulted}
            run.emit(root, "modules", events.Consulted(modules=names, of=len(corpus.scope.modules)))
        run.emit(root, "search", events.Searched(query=question, found=(ids := [id for id, _ in found]), queue=ids))
        return gathering.result(Outcome(status="not_found"), [(id, score, "search") for id, score in found])
