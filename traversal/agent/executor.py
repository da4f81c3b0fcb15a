"""Carries out one turn's actions on an agent: the queue, workspace, notes, log, budget and trace."""

import asyncio
import contextlib
import itertools

from traversal import actions
from traversal.actions import Denied
from traversal.agent import delegation, outcomes, query_tools
from traversal.agent.evidence import checked
from traversal.agent.run import Run
from traversal.agent.state import Agent, Evidence, Result
from traversal.budget.ledger import Refused
from traversal.budget.limits import Amount
from traversal.retrieval import frontier
from traversal.retrieval.flat import flat
from traversal.store.tables import BadQuery
from traversal.text import words
from traversal.trace import events

_IDLE_TURNS = 3
_SEARCH_HITS = 6


def _names(ids: list[int]) -> str:
    return ", ".join(f"p{id}" for id in ids)


class Turn:
    """Charges and events are numbered within the turn, so running it again after a crash repeats neither."""

    def __init__(self, run: Run, agent: Agent, live: delegation.Live) -> None:
        self._run, self._agent, self._live = run, agent, live
        self._role = run.role(agent)
        self._frontier = frontier.Frontier(run.corpus, agent.leads)
        self._steps, self._events = itertools.count(), itertools.count()
        self._last = agent.short_of
        self._progress = False

    def _emit(self, event: events.Event) -> None:
        self._run.emit(self._agent, f"{self._agent.turn} {next(self._events)}", event)

    def _step(self) -> None:
        agent = self._agent
        try:
            self._run.ledger.reserve(agent.id, f"{agent.id} {agent.turn} step {next(self._steps)}", Amount(steps=1))
        except Refused as refused:
            agent.short_of = refused.limit
            raise Denied(f"no {refused.limit} left") from None

    def _tell_modules(self, otherwise: str = "link") -> None:
        """Each module once for an agent, and once for the run if it was only reached."""
        corpus, agent = self._run.corpus, self._agent
        told = {id for other in self._run.agents.values() for id in other.consulted}
        new = dict.fromkeys(corpus.consulted - told, otherwise) | agent.leads.modules
        names = {m.name: new[m.id] for m in corpus.scope.modules if m.id in new and m.id not in agent.consulted}
        agent.consulted = sorted({*agent.consulted, *new})
        if names and len(corpus.scope.modules) > 1:
            self._emit(events.Consulted(modules=names, of=len(corpus.scope.modules)))

    async def seed(self) -> None:
        agent = self._agent
        try:
            self._step()
        except Denied:
            return
        await asyncio.to_thread(self._frontier.seed, self._role.seed_pairs)
        agent.searches.append(words.key(agent.question))
        self._run.record.saw(id for recalled in agent.leads.recalled for id in recalled.sources)
        self._tell_modules()
        self._emit(
            events.Searched(query=agent.question, found=self._offer(self._frontier.best()), queue=agent.queue.ids)
        )
        if self._run.navigator.preloads:
            await self._preload()
        agent.log.append(f"searched for the question and loaded {_names(agent.workspace) or 'nothing'}")

    async def _preload(self) -> None:
        agent = self._agent
        for _ in self._role.load_pairs[: self._run.ledger.granted(agent.id).steps - 1]:
            if any(recalled.close for recalled in agent.leads.recalled) and self._frontier.is_spent(0):
                break
            with contextlib.suppress(Denied):
                await self._load(actions.Load())
            agent.queue.ids = []
            self._offer(self._frontier.best())

    async def act(self) -> None:
        agent = self._agent
        agent.fresh, agent.results = False, []
        for action in delegation.merged(agent.actions):
            agent.results.append(await self._result(action))
        agent.idle = 0 if self._progress else agent.idle + 1
        if not agent.outcome and self._last:
            agent.outcome = outcomes.cut_short(self._run, agent, self._last)
        elif not agent.outcome and agent.idle >= _IDLE_TURNS:
            reason = f"The model got no further in {_IDLE_TURNS} turns ({agent.results[-1].text})."
            agent.outcome = outcomes.from_notes(self._run, agent, reason)

    async def _result(self, action: actions.Action | None) -> Result:
        agent = self._agent
        if action is None or agent.outcome:
            return Result(text="see the result above")
        try:
            if action.kind in actions.TOOLS and action.kind not in self._role.tools:
                raise Denied("this agent does not have that tool")
            if self._last and action.kind in ("search", "load", "delegate", "query"):
                raise Denied(f"no {self._last} left")
            result: Result = await getattr(self, f"_{action.kind}")(action)
        except Denied as denied:
            name = action.name if isinstance(action, actions.Invalid) else action.kind
            result = Result(text=f"{name} refused: {denied}")
            # Hundreds of surplus calls in one turn are one fact.
            if agent.log[-1:] == [result.text]:
                return result
            self._emit(events.Refusal(action=name, cause=str(denied)))
        agent.log.append(result.text)
        return result

    def _offer(self, fresh: list[int]) -> list[int]:
        leads = self._agent.leads
        joined = self._agent.queue.offer({id: leads.all[id].chance for id in self._frontier.best()}, fresh)
        self._run.record.saw(joined)
        return joined

    async def _search(self, action: actions.Search) -> Result:
        agent, query = self._agent, words.key(action.query)
        if query in agent.searches:
            raise Denied(f'you already searched for "{words.shorten(action.query, 80)}"; use other words')
        self._step()
        agent.searches.append(query)
        self._progress = True
        k = _SEARCH_HITS + len(agent.leads.loaded)
        hits = [id for id, _ in await asyncio.to_thread(flat, self._run.corpus, action.query, k, 20)]
        found = [id for id in hits if id not in agent.leads.loaded][:_SEARCH_HITS]
        self._run.record.saw(found)
        for id in found:
            agent.leads.of(id)
        agent.queue.insert(found, 1)
        self._tell_modules("search")
        self._emit(events.Searched(query=action.query, found=found, queue=agent.queue.ids))
        result = await self._load_all(found[: action.load])
        seen = [id for id in hits[:2] if id not in found]
        again = f"its best hits include {_names(seen)}, read before; " if seen else ""
        result.text = f'searched for "{words.shorten(action.query, 200)}": {again}{result.text}'
        # Hits go to the front so that the navigator sees them, but it did not choose that order.
        agent.queue.placed = 0
        return result

    async def _load(self, action: actions.Load) -> Result:
        ids = list(dict.fromkeys(action.ids)) or self._agent.queue.ids[:1]
        if not ids:
            raise Denied("the queue is empty; search or answer")
        result = await self._load_all(ids)
        if not result.loaded:
            raise Denied(result.text.removeprefix("loaded nothing; "))
        return result

    async def _load_all(self, ids: list[int]) -> Result:
        queue, loaded, problems = self._agent.queue, [], []
        passed_over = [id for id in queue.ids if id not in ids][:1]
        late = [id for id in ids for other in passed_over if id in queue.ids[queue.ids.index(other) :]]
        if late:
            self._emit(events.Ranked(queue=[id for id in ids if id in queue.ids], promoted=late, dropped=[]))
        for id in ids:
            try:
                await self._load_one(id)
                loaded.append(id)
            except Denied as denied:
                problems.append(f"p{id}: {denied}")
        return Result(text="; ".join([f"loaded {_names(loaded) or 'nothing'}", *problems[:5]]), loaded=loaded)

    async def _load_one(self, id: int) -> None:
        agent, corpus = self._agent, self._run.corpus
        known = id in agent.leads.all or id in agent.queue.ids or any(note.passage == id for note in agent.notes)
        if id in agent.workspace:
            raise Denied("already loaded")
        if not known or not (passages := corpus.passages([id])):
            raise Denied("no such passage has been offered to you")
        held = sum(words.size(passage.text) for passage in corpus.passages([*agent.workspace, id]))
        if agent.workspace and held > self._role.workspace_words:
            raise Denied("the workspace is full; note what matters, then unload")
        self._step()
        self._progress |= id not in agent.leads.loaded
        self._run.record.saw([id])
        # A chat model may walk on from any passage, so it is always shown the neighbours.
        pairs = self._role.pairs(len(agent.leads.loaded)) or (0 if self._run.navigator.preloads else None)
        await asyncio.to_thread(self._frontier.expand, id, pairs)
        agent.workspace.append(id)
        agent.queue.remove([id])
        lead, best = agent.leads.all[id], self._frontier.best()
        found = self._offer(
            [other for other in best if agent.leads.all[other].source == id or other not in agent.queue.ids]
        )
        label, timing = passages[0].label, self._frontier.precedence.remark(passages[0])
        self._emit(
            events.Loaded(
                passage=id,
                label=label,
                via=lead.via,
                source=lead.source,
                found=found,
                queue=agent.queue.ids,
                timing=timing,
            )
        )
        self._tell_modules()
        # A model's tools cannot change within a conversation.
        agent.fresh |= query_tools.queryable(self._run, agent) == passages

    async def _query(self, action: actions.Query) -> Result:
        agent = self._agent
        if not (found := [passage for passage in query_tools.queryable(self._run, agent) if passage.id == action.id]):
            raise Denied(f"p{action.id} is no table or tool that you loaded")
        self._step()
        had = agent.queried.setdefault(action.id, [])
        try:
            rows, more = await query_tools.rows(self._run, found[0], action.query)
        except BadQuery as cause:
            raise Denied(cause) from None
        self._progress |= not set(rows) <= set(had)
        had += [row for row in rows if row not in had]
        self._emit(events.Queried(passage=action.id, query=action.query, rows=len(rows)))
        count = f"{len(rows)} rows{', and more that are not shown' if more else ''}"
        return Result(text=f'queried p{action.id} with "{words.shorten(action.query, 200)}": {count}', rows=rows)

    async def _rank(self, action: actions.Rank) -> Result:
        agent = self._agent
        if unknown := [
            id for id in action.ids + action.drop if id not in agent.leads.all and id not in agent.queue.ids
        ]:
            raise Denied(f"{_names(unknown[:5])} is not in the queue")
        self._run.record.saw(action.ids)
        promoted = agent.queue.insert([id for id in action.ids if id not in agent.workspace], action.at)
        agent.queue.drop(action.drop)
        self._emit(events.Ranked(queue=agent.queue.ids, promoted=promoted, dropped=action.drop))
        dropped = f"; dropped {_names(action.drop)}" if action.drop else ""
        return Result(text=f"the queue now starts {_names(agent.queue.ids[:3])}{dropped}")

    def _keep(self, evidence: Evidence) -> None:
        if self._agent.keep(evidence):
            self._progress = True
            quote = outcomes.quoted(self._run, evidence)
            self._emit(events.Noted(passage=evidence.passage, quote=quote, why=evidence.why))

    async def _note(self, action: actions.Note) -> Result:
        evidence = checked(self._run, self._agent, action.quote, action.id)
        evidence.why = action.why
        self._keep(evidence)
        return Result(text=f"noted a quote from p{evidence.passage}")

    async def _unload(self, action: actions.Unload) -> Result:
        agent = self._agent
        if not (ids := [id for id in agent.workspace if id in action.ids]):
            raise Denied("none of these is loaded")
        agent.workspace = [id for id in agent.workspace if id not in ids]
        agent.fresh = True
        self._emit(events.Unloaded(passages=ids))
        noted = {note.passage for note in agent.notes}
        passages = self._run.corpus.passages(ids)
        described = (
            f"p{p.id} ({words.shorten(p.label, 60)}{'' if p.id in noted else '; nothing noted'})" for p in passages
        )
        return Result(text=f"unloaded {', '.join(described)}")

    async def _delegate(self, action: actions.Delegate) -> Result:
        children = await delegation.delegate(self._run, self._agent, action, self._live)
        for evidence in (evidence for child in children for evidence in child.outcome.evidence):
            self._progress |= self._agent.keep(evidence)
        self._agent.children += children
        return Result(text="; ".join(map(delegation.summary, children)), children=children)

    async def _answer(self, action: actions.Answer) -> Result:
        agent, evidence, wrong = self._agent, [], []
        for quote in action.quotes:
            try:
                evidence.append(checked(self._run, agent, quote))
                self._keep(evidence[-1])
            except Denied as denied:
                wrong.append(str(denied))
        final = self._last or agent.idle + 1 >= _IDLE_TURNS
        if action.answer and not final and (wrong or not agent.notes):
            raise Denied("; ".join(wrong[:3]) or "an answer needs quotes from passages that you loaded")
        for cause in wrong[:3]:
            self._emit(events.Refusal(action="quote", cause=cause))
        agent.outcome = outcomes.judged(self._run, agent, action, evidence or agent.notes, bool(wrong))
        return Result(text="answered")

    async def _stop(self, action: actions.Stop) -> Result:
        run, agent = self._run, self._agent
        agent.outcome = (
            outcomes.cut_short(run, agent, action.limit)
            if action.limit
            else outcomes.from_notes(run, agent, action.reason)
        )
        return Result(text="stopped")

    async def _invalid(self, action: actions.Invalid) -> Result:
        raise Denied(action.cause)
