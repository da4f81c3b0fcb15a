"""Turns what a run's agents found into its result, withholding whatever has gone stale."""

from dataclasses import replace

from traversal.agent import outcomes
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.budget.ledger import ROOT
from traversal.documents import Passage
from traversal.ingest import scan
from traversal.results import AgentResult, Answer, Citation, Hit, Retrieval, Usage
from traversal.retrieval.frontier import Frontier
from traversal.runner.request import Request
from traversal.runner.services import Services
from traversal.trace import events

Found = list[tuple[int, float, str]]
"""Passages with their scores and how they were reached."""


class ResultBuilder:
    def __init__(self, services: Services, request: Request, run: Run, warnings: list[str]) -> None:
        self._services, self._request, self._run, self._warnings = services, request, run, warnings

    def root(self) -> Agent:
        """With the notes of sub-agents that have not reported back."""
        root = self._run.agents.get(ROOT) or Agent.new(ROOT, self._request.question)
        notes = [note for agent in self._run.agents.values() for note in agent.notes]
        root = root.model_copy(update={"notes": []})
        for note in notes:
            root.keep(note)
        return root

    def so_far(self, reason: str) -> Retrieval:
        return self.result(outcomes.from_notes(self._run, self.root(), reason))

    def _walked(self, outcome: Outcome) -> Found:
        """What was cited, then what was loaded, then what would have been loaded next."""
        run, root = self._run, self.root()
        leads = {
            id: lead for agent in run.agents.values() for id in agent.leads.loaded if (lead := agent.leads.all[id])
        }
        leads |= {id: lead for id, lead in root.leads.all.items() if id not in leads or id in root.leads.loaded}
        waiting = [id for id in Frontier(run.corpus, root.leads).best() if id not in root.queue.dropped]
        cited = [evidence.passage for evidence in outcome.evidence]
        found: Found = []
        for id in list(dict.fromkeys([*cited, *root.leads.loaded, *waiting]))[: self._request.k + 10]:
            chance = 1 if id in cited else leads[id].chance
            # A passage can be worth more once another is loaded, but the list's scores should only fall.
            found.append(
                (id, min(chance, found[-1][1]) if found else chance, leads[id].via if id in leads else "search")
            )
        return found

    def result(self, outcome: Outcome, found: Found | None = None) -> Retrieval:
        run, warnings = self._run, list(self._warnings)
        found = self._walked(outcome) if found is None else found
        ids = [*(id for id, _, _ in found), *(evidence.passage for evidence in outcome.evidence)]
        run.record.saw(ids)
        run.record.flush()
        # Read again rather than from the run's cache: another process may have removed a passage.
        stored = self._services.store.catalog.passages(run.corpus.view, ids)
        stale = self._services.folders.stale(stored.values())
        warnings += map(scan.withheld, sorted(stale))
        fresh = {id: passage for id, passage in stored.items() if passage.path not in stale}
        if outcome.status != "answered":
            warnings += self._elsewhere([fresh[id] for id, _, _ in found[:3] if id in fresh])
        warnings += filter(None, [self._services.store.vectors.trouble])
        used = run.spend(run.ledger.used(ROOT))
        retrieval = Retrieval(
            run=run.record.id,
            hits=[Hit.of(fresh[id], score, via) for id, score, via in found if id in fresh][: self._request.k],
            modules=[module.name for module in run.corpus.scope.modules if module.id in self._consulted()],
            warnings=list(dict.fromkeys(warnings)),
            stopped_by=outcome.stopped_by,
            usage=Usage(**used.model_dump(), seconds=round(run.ledger.elapsed, 3)),
        )
        if self._request.kind != "ask":
            return retrieval
        agents = self._agents(outcome)
        if any(evidence.passage not in fresh for evidence in outcome.evidence):
            outcome = Outcome(status="not_found", reason="The answer rested on a file that has changed.")
        if len(fresh) < len(set(ids)):
            # The trace, and a sub-agent's question or answer, may repeat the withheld text.
            run.record.erase()
            agents = [a.model_copy(update={"answer": None} | ({"question": ""} if a.parent else {})) for a in agents]
        retrieval.warnings += [
            f"Sub-agent {agent.id} failed; `traversal trace` says why." for agent in agents if agent.status == "failed"
        ]
        return Answer(
            **dict(retrieval),
            **outcome.model_dump(include={"status", "answer", "inferred", "reason"}),
            citations=list(
                {
                    (e.passage, e.row, e.start, e.end): Citation.of(fresh[e.passage], e.start, e.text(fresh[e.passage]))
                    for e in outcome.evidence
                }.values()
            ),
            agents=agents,
        )

    def _consulted(self) -> set[int]:
        return self._run.corpus.consulted.union(*(agent.consulted for agent in self._run.agents.values()))

    def _elsewhere(self, best: list[Passage]) -> list[str]:
        """Names another frame if it alone has evidence, without a word of what it says."""
        corpus, question = self._run.corpus, self._request.question
        view, store = corpus.narrowed(m for m in corpus.scope.modules if m.id in self._consulted()).view, corpus.store
        if not (view.frame or store.catalog.frames(view)) or self._run.ledger.seconds_left < 1:
            return []
        wide = replace(view, any_frame=True)
        near = [id for module in view.modules for id in store.vectors.nearest(wide, module, corpus.embed(question), 3)]
        others = [
            p for p in store.catalog.passages(wide, near).values() if p.frame != view.frame and not corpus.know([p.id])
        ]
        fits = corpus.ranker.score([(question, passage.searchable) for passage in (*others[:6], *best)])
        bar = max([-2, *(fit + 3 for fit in fits[len(others[:6]) :])])
        names = dict.fromkeys(p.frame or "" for p, fit in zip(others[:6], fits, strict=False) if fit > bar)
        return [f"Only another frame has evidence; ask with --frame {name!r}." for name in names]

    def _agents(self, outcome: Outcome) -> list[AgentResult]:
        run = self._run
        started: dict[str, tuple[str | None, str]] = {ROOT: (None, self._request.question)}
        finished: dict[str, Outcome | events.Finished] = {}
        for event in map(events.parse, run.record.events(("started", "finished"))):
            if isinstance(event, events.Started):
                started[event.agent] = event.parent, event.question
            elif isinstance(event, events.Finished):
                finished[event.agent] = event
        finished[ROOT] = outcome
        return [
            AgentResult(
                id=id,
                parent=parent,
                question=question,
                status=finished[id].status if id in finished else "stopped",
                answer=finished[id].answer if id in finished else None,
                granted=run.spend(run.ledger.granted(id)),
                used=run.spend(run.ledger.used(id)),
            )
            for id, (parent, question) in sorted(started.items(), key=lambda item: [*map(int, item[0].split("."))])
        ]
