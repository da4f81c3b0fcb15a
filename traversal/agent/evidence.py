"""The actions that rest on quotes: `note` and `answer`. A quote becomes evidence only if it is in its source."""

from traversal import actions
from traversal.actions import Denied
from traversal.agent import outcomes, quotes
from traversal.agent.run import Run
from traversal.agent.state import ActionResult, Agent, Evidence
from traversal.agent.turn import MOST_IDLE_TURNS, Turn
from traversal.text import words
from traversal.trace import events


def note(turn: Turn, action: actions.Note) -> ActionResult:
    """Keeps a quote."""
    evidence = _checked(turn.run, turn.agent, action.quote, action.id)
    evidence.why = action.why
    _keep(turn, evidence)
    return ActionResult(text=f"noted a quote from p{evidence.passage}")


def answer(turn: Turn, action: actions.Answer) -> ActionResult:
    """Ends the agent. While there are turns left, an answer with a wrong quote or with none is sent back."""
    agent, evidence, faults = turn.agent, [], []
    for quote in action.quotes:
        try:
            evidence.append(_checked(turn.run, agent, quote))
            _keep(turn, evidence[-1])
        except Denied as denied:
            faults.append(str(denied))
    is_final = turn.last_because or agent.idle_turns + 1 >= MOST_IDLE_TURNS
    if action.answer and not is_final and (faults or not agent.notes):
        raise Denied("; ".join(faults[:3]) or "an answer needs quotes from passages that you loaded")
    for cause in faults[:3]:
        turn.emit(events.Refusal(action="quote", cause=cause))
    agent.outcome = outcomes.judged(turn.run, agent, action, evidence or agent.notes, bool(faults))
    return ActionResult(text="answered")


def _keep(turn: Turn, evidence: Evidence) -> None:
    if turn.agent.keep(evidence):
        turn.made_progress = True
        turn.emit(events.Noted(passage=evidence.passage, quote=turn.run.quoted(evidence), why=evidence.why))


def _checked(run: Run, agent: Agent, quote: str, first: int | None = None) -> Evidence:
    """It must be in a passage that this agent loaded, in a row that it queried, or in a note that a child handed up."""
    loaded = run.corpus.passages(sorted(agent.candidates.loaded, key=lambda id: id != first))
    for passage in loaded:
        if span := quotes.locate(quote, passage.text):
            return Evidence(passage=passage.id, start=span.start, end=span.end)
    for id, rows in agent.queried.items():
        for row in rows:
            if span := quotes.locate(quote, row):
                return Evidence(passage=id, start=span.start, end=span.end, row=row)
    for kept in agent.notes:
        if span := quotes.locate(quote, run.quoted(kept)):
            return Evidence(
                passage=kept.passage, start=kept.start + span.start, end=kept.start + span.end, row=kept.row
            )
    remedy = "copy one unbroken span exactly"
    for passage in (*loaded, *run.corpus.passages(agent.queue.front)):
        if written := quotes.loosely(quote, passage.text):
            unread = "" if passage in loaded else ", so load it first"
            remedy = f'p{passage.id} has "{words.shorten(written, 400)}"{unread}'
            break
    raise Denied(f'"{words.shorten(quote, 80)}" is in no passage that you loaded; {remedy}')
