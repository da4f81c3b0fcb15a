"""How an agent ends. Whatever the navigator says, the status is decided here, from checked quotes."""

import re

from traversal.actions import Answer
from traversal.agent import quotes
from traversal.agent.run import Run
from traversal.agent.state import Agent, Evidence, Outcome
from traversal.budget.limits import Limit
from traversal.text import words
from traversal.text.dates import spelled
from traversal.trace.events import Finished

_ABOUT_TALK = re.compile(r"\b(you|your|assistant|say|said|tell|told|suggest\w*|recommend\w*|advi\w+)\b", re.I)
_SILENT = "The documents do not tell."


def judged(run: Run, agent: Agent, action: Answer, evidence: list[Evidence], misquoted: bool) -> Outcome:
    """The outcome of an answer, given those of its quotes that are real."""
    limit = agent.short_of or run.ledger.halted
    if not action.answer:
        reason = f"The limit on {limit} was reached before an answer was found." if limit else action.why or _SILENT
        return Outcome(status="not_found", reason=reason, stopped_by=limit)
    if not evidence:
        reason = "The model's answer had no quote that is in the documents, so it is withheld."
        return Outcome(status="not_found", reason=reason, stopped_by=limit)
    inferred = action.inferred or quotes.is_verdict(action.answer)
    doubts = _doubts(run, agent.question, action.answer, evidence, inferred)
    if misquoted:
        doubts.append("Some of its quotes are not in the documents and were left out.")
    return Outcome(
        status="answered" if action.sure and not doubts else "unsure",
        answer=action.answer,
        inferred=inferred,
        evidence=evidence,
        reason=" ".join(doubts) or action.why or ("" if action.sure else "The evidence is not conclusive."),
        probability=action.probability,
        signals=action.signals,
        stopped_by=limit,
    )


def _doubts(run: Run, question: str, answer: str, evidence: list[Evidence], inferred: bool) -> list[str]:
    passages = run.corpus.passages(note.passage for note in evidence)
    sources = [run.quoted(note) for note in evidence]
    for passage in passages:
        dates = f"{spelled(passage.written)} {passage.written}" if passage.written else ""
        sources.append(f"{passage.label} {passage.context} {dates}")
    around = " ".join(passage.body for passage in passages)
    doubts = []
    if missing := quotes.unsupported(answer, question, sources, inferred, around):
        doubts.append(f"The quotes do not bear out the answer: they lack {missing}.")
    if all(passage.speaker == "assistant" for passage in passages) and not _ABOUT_TALK.search(question):
        doubts.append("Only an assistant said this, which does not show that it is so.")
    return doubts


def from_notes(run: Run, agent: Agent, reason: str) -> Outcome:
    """An outcome whose answer is the notes. This needs no model, so it fits inside any limit."""
    if not agent.notes:
        return Outcome(status="not_found", reason=reason)
    answer = " … ".join(words.squeeze(run.quoted(note)) for note in agent.notes[-4:])
    return Outcome(status="unsure", answer=answer, evidence=agent.notes, reason=f"{reason} These are the notes so far.")


def cut_short(run: Run, agent: Agent, limit: Limit, detail: str = "") -> Outcome:
    """The outcome of an agent that a limit has stopped."""
    reason = f"The limit on {limit} was reached. {detail}".strip()
    if run.ledger.halted:
        reason = f"The provider billed more {limit} than were reserved, so the run stopped."
    return from_notes(run, agent, reason).model_copy(update={"stopped_by": limit})


def report_end(run: Run, agent: Agent, outcome: Outcome) -> None:
    """Tells the trace how an agent ended."""
    fields = outcome.model_dump(include={"status", "answer", "reason", "stopped_by"})
    run.emit(agent, "finished", Finished(**fields, cited=outcome.cited, used=run.spent(agent.id)))
