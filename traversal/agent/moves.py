"""The actions of the built-in navigators that are no model's tools."""

from traversal.agent import outcomes, stale_facts, workspace
from traversal.agent.review import judge_items, reviewed
from traversal.agent.run import Run
from traversal.agent.state import ActionResult, Agent
from traversal.agent.turn import Action, Ids, Turn
from traversal.answers import Finding, Quote
from traversal.answers.citing import Citer
from traversal.budget import Limit
from traversal.errors import Denied
from traversal.retrieval.question import occasions
from traversal.retrieval.walk.candidates import Route
from traversal.text.words import counted
from traversal.trace import events


class ReadOn(Action):
    """Loads the head of the queue again and again, until the walk finds nothing likely left."""

    kind = "read on"

    def run(self, turn: Turn) -> ActionResult:
        return workspace.read_on(turn)


class LoadSources(Action):
    """Loads the passages that a saved answer rests on, which need not be in the queue."""

    kind = "load sources"

    ids: Ids

    def run(self, turn: Turn) -> ActionResult:
        for id in self.ids:
            turn.agent.candidates.add(id).route = Route("saved answer")
        return workspace.loaded_result(*workspace.load_each(turn, list(dict.fromkeys(self.ids))))


class DismissSaved(Action):
    """Gives up a saved answer that did not hold, so that the walk which it cut short can go on."""

    kind = "dismiss saved"

    def run(self, turn: Turn) -> ActionResult:
        for recalled in turn.agent.candidates.recalled:
            turn.made_progress |= recalled.reusable
            recalled.reusable = False
        return ActionResult(text="dismissed the saved answer")


class Count(Action):
    """Ends the agent with the number of days on which episodes tell of what its question asks about."""

    kind = "count"

    def run(self, turn: Turn) -> ActionResult:
        """There is a quote for each day. It is never `answered`, since other words are missed."""
        found = occasions.asked_for(turn.run.corpus_of(turn.agent), turn.agent.candidates.searched.whole)
        if not found:
            raise Denied("no episode tells of it")
        turn.charge_step()
        evidence = [Quote(one.start, one.end, passage=one.passage.id) for one in found.found]
        ids, sought = [one.passage for one in evidence], " and ".join(f"“{word}”" for word in found.words)
        turn.run.record.saw(ids)
        documents = len({one.passage.document_id for one in found.found})
        turn.emit(events.Found(pattern=" ".join(found.words), total=len(ids), documents=documents, shown=ids))
        within = f" ({found.period})" if found.period else ""
        reason = f"Episodes with {sought} tell of {counted(len(ids), 'day')}{within}; one in other words is missed."
        if found.left_out:
            reason += f" Left out as not done: {counted(found.left_out, 'sentence')}."
        total = Finding(answer=str(len(ids)), inferred=True, evidence=evidence, reason=reason)
        turn.agent.outcome = total if evidence else Finding(status="not_found", reason=reason)
        return ActionResult(text="counted")


class Conclude(Action):
    """Ends a guided agent. Its draft is checked like any answer, and if that is not trusted its excerpts are shown."""

    kind = "conclude"
    is_allowed_last = True

    draft: Finding

    async def arun(self, turn: Turn) -> ActionResult:
        """An answer whose only lack is a judge is kept as it is."""
        run, agent = turn.run, turn.agent
        cited = await run.workers.run(lambda: Citer(run.corpus, agent, self.draft).cite())
        outcome, faults = await reviewed(run, agent, cited, is_verbatim=not run.costs)
        is_kept = outcome.status == "answered" or (outcome.is_unjudged and not faults)
        return await run.workers.run(self._end, turn, outcome, is_kept)

    def _end(self, turn: Turn, outcome: Finding, is_kept: bool) -> ActionResult:
        run, agent, draft = turn.run, turn.agent, self.draft
        may_show = draft.excerpts or not (draft.answer or draft.status == "not_found")
        if may_show and not is_kept:
            outcome = self._with_excerpts(run, agent, outcome)
        for quote in outcome.evidence:
            turn.keep(quote)
        agent.outcome = outcome
        return ActionResult(text="answered")

    def _with_excerpts(self, run: Run, agent: Agent, doubted: Finding) -> Finding:
        """The outcome that shows the source, if there is any. A guess that may have been overtaken is taken back."""
        guess = self.draft.answer or ""
        shown, remark = stale_facts.shown(run, agent, self.draft.excerpts)
        if not shown:
            return doubted
        outcome = outcomes.with_excerpts(doubted, shown, self.draft.reason if self.draft.excerpts else "")
        are_two_values = self.draft.signals.get("differ") and len(shown) <= len(self.draft.excerpts)
        outcome.reason = self.draft.reason if are_two_values else remark or outcome.reason
        if guess and stale_facts.doubts(run, agent, doubted.evidence, guess, has_judged=False):
            outcome.guess = None
        return outcome


class Tabulate(Action):
    """Ends an agent whose whole task was a sweep, once the judge has read the items that are reworded."""

    kind = "tabulate"

    async def arun(self, turn: Turn) -> ActionResult:
        """Verdicts stay with the items, so that they are remembered with them."""
        run, agent = turn.run, turn.agent
        [sweep] = agent.sweeps
        unjudged = [item for item in sweep.items if not (item.is_judged or item.doubt)]
        why_not = await judge_items(run, agent, unjudged)
        agent.outcome = await run.workers.run(outcomes.of_table, run, agent, why_not)
        return ActionResult(text="tabulated")


class Guide(Action):
    """Hands the agent, and the sub-agents that it starts, to the guided navigator."""

    kind = "guide"

    because: str

    def run(self, turn: Turn) -> ActionResult:
        turn.agent.guided_because, turn.made_progress = self.because, True
        turn.emit(events.Refusal(action="tools", cause=f"{self.because}, so it is guided from here"))
        return ActionResult(text="guided from here")


class LastTurn(Action):
    """Says that a limit allows no turn after this one. It has no result."""

    kind = "last turn"

    limit: Limit


class Stop(Action):
    """Ends the agent with what its notes hold."""

    kind = "stop"
    is_allowed_last = True

    reason: str = ""
    limit: Limit | None = None

    def run(self, turn: Turn) -> ActionResult:
        if self.limit:
            turn.agent.outcome = outcomes.cut_short(turn.run, turn.agent, self.limit, self.reason)
        else:
            turn.agent.outcome = outcomes.from_notes(turn.run, turn.agent, self.reason)
        return ActionResult(text="stopped")


class Invalid(Action):
    """A model's call that fits no tool. It still gets a result."""

    kind = "invalid"
    is_allowed_last = True

    name: str
    cause: str

    def run(self, turn: Turn) -> ActionResult:
        raise Denied(self.cause)


MOVES = {
    move.kind: move
    for move in (ReadOn, LoadSources, DismissSaved, Count, Conclude, Tabulate, Guide, LastTurn, Stop, Invalid)
}
