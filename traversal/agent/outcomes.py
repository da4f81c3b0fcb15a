"""How an agent ends. Whatever the navigator says, the status is decided here, from checked quotes."""

import re

from traversal.actions import Answer
from traversal.agent import quotes
from traversal.agent.run import Run
from traversal.agent.state import Agent, Evidence, Outcome
from traversal.budget.limits import Limit
from traversal.text import words
from traversal.text.dates import spelled

_ABOUT_TALK = re.compile(r"\b(you|your|assistant|say|said|tell|told|suggest\w*|recommend\w*|advi\w+)\b", re.I)
SILENT = "The documents do not tell."


def quoted(run: Run, evidence: Evidence) -> str:
    return "".join(evidence.text(p) for p in run.corpus.passages([evidence.passage]))


def judged(run: Run, agent: Agent, action: Answer, evidence: list[Evidence], misquoted: bool) -> Outcome:
    limit = agent.short_of or run.ledger.halted
    if not action.answer:
        reason = f"The limit on {limit} was reached before an answer was found." if limit else action.why or SILENT
        return Outcome(status="not_found", reason=reason, stopped_by=limit)
    if not evidence:
        reason = "The model's answer had no quote that is in the documents, so it is withheld."
        return Outcome(status="not_found", reason=reason, stopped_by=limit)
    passages = run.corpus.passages(note.passage for note in evidence)
    sources = [
        *(quoted(run, note) for note in evidence),
        *(f"{p.label} {p.context} {spelled(p.written) if p.written else ''} {p.written or ''}" for p in passages),
    ]
    inferred = action.inferred or quotes.is_verdict(action.answer)
    doubts = []
    if missing := quotes.unsupported(
        action.answer, agent.question, sources, inferred, " ".join(p.body for p in passages)
    ):
        doubts.append(f"The quotes do not bear out the answer: they lack {missing}.")
    if all(p.speaker == "assistant" for p in passages) and not _ABOUT_TALK.search(agent.question):
        doubts.append("Only an assistant said this, which does not show that it is so.")
    if misquoted:
        doubts.append("Some of its quotes are not in the documents and were left out.")
    status = "answered" if action.sure and not doubts else "unsure"
    reason = " ".join(doubts) or action.why or ("" if action.sure else "The evidence is not conclusive.")
    return Outcome.model_validate(
        {"status": status, "answer": action.answer, "inferred": inferred, "evidence": evidence}
        | {"reason": reason, "stopped_by": limit, "chance": action.chance, "signals": action.signals}
    )


def from_notes(run: Run, agent: Agent, reason: str) -> Outcome:
    """The notes are the answer. This needs no model, so it fits inside any limit."""
    if not agent.notes:
        return Outcome(status="not_found", reason=reason)
    answer = " … ".join(words.squeeze(quoted(run, note)) for note in agent.notes[-4:])
    return Outcome(status="unsure", answer=answer, evidence=agent.notes, reason=f"{reason} These are the notes so far.")


def cut_short(run: Run, agent: Agent, limit: Limit) -> Outcome:
    reason = f"The limit on {limit} was reached."
    if run.ledger.halted:
        reason = f"The provider billed more {limit} than were reserved, so the run stopped."
    return from_notes(run, agent, reason).model_copy(update={"stopped_by": limit})
