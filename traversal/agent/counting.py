"""Answers from the dates of episodes, for the navigators that take fixed steps: how often, and what happened when."""

from traversal import actions
from traversal.actions import Action, Denied, Excerpt
from traversal.agent.run import Run
from traversal.agent.state import ActionResult, Agent, Evidence, Outcome
from traversal.agent.turn import Turn
from traversal.results import Claim
from traversal.retrieval import occasions
from traversal.text import words
from traversal.text.counts import counted
from traversal.trace import events

_EPISODES_SHOWN = 8
_LINE = 240
"""Characters."""


def _occasions(run: Run, agent: Agent) -> occasions.Occasions | None:
    corpus, question = run.corpus_of(agent), agent.candidates.searched.whole
    return corpus.once(("occasions", question), lambda: occasions.occasions(corpus, question))


def wanted(run: Run, agent: Agent) -> list[Action]:
    """The action that counts, if the question asks for that and episodes tell of it."""
    is_allowed = not (agent.parent or agent.short_of or run.schema or "count" in agent.refused_kinds)
    is_asked = is_allowed and occasions.COUNT.search(agent.candidates.searched.whole)
    return [actions.Count()] if is_asked and _occasions(run, agent) else []


def of_a_period(run: Run, agent: Agent) -> list[Action]:
    """For "What did I do last month?", the episodes of that time which say most, in order."""
    told = None if agent.parent else occasions.of_a_period(run.corpus_of(agent), agent.candidates.searched.whole)
    if not told:
        return []
    fullest = sorted(told.found, key=lambda one: -len(words.term_set(one.passage.body)))[:_EPISODES_SHOWN]
    run.record.saw(one.passage.id for one in fullest)
    excerpts = [
        Excerpt(passage=one.passage.id, spans=[(one.start, one.end)], text=words.shorten(one.passage.body, _LINE))
        for one in told.found
        if one in fullest
    ]
    extent = "all" if len(fullest) == len(told.found) else f"the fullest {len(fullest)} of {len(told.found):,}"
    why = f"These are {extent} messages from or about that time ({told.period}), without the small talk."
    return [actions.Conclude(answer=actions.Answer(why=why), excerpts=excerpts)]


def count(turn: Turn, action: actions.Count) -> ActionResult:
    """Ends the agent with the count and a quote for each day. It is never `answered`, since other words are missed."""
    found = _occasions(turn.run, turn.agent)
    if not found:
        raise Denied("no episode tells of it")
    turn.charge_step()
    evidence = [Evidence(passage=one.passage.id, start=one.start, end=one.end) for one in found.found]
    ids, sought = [one.passage for one in evidence], " and ".join(f"“{word}”" for word in found.words)
    turn.run.record.saw(ids)
    documents = len({one.passage.document_id for one in found.found})
    turn.emit(events.Found(pattern=" ".join(found.words), total=len(ids), documents=documents, shown=ids))
    within = f" ({found.period})" if found.period else ""
    reason = f"Episodes with {sought} tell of {counted(len(ids), 'day')}{within}; one in other words is missed."
    if found.left_out:
        reason += f" Left out as not done: {counted(found.left_out, 'sentence')}."
    if evidence:
        claims = [Claim(text=str(len(ids)), citations=list(range(1, len(ids) + 1)))]
        outcome = Outcome(status="unsure", answer=str(len(ids)), inferred=True, evidence=evidence, claims=claims)
    else:
        outcome = Outcome(status="not_found")
    turn.agent.outcome = outcome.model_copy(update={"reason": reason})
    return ActionResult(text="counted")
