"""How an agent ends. Whatever the navigator says, the status is decided here, from checked quotes."""

from traversal.actions import Answer, Conclude
from traversal.agent import citing, claims, completeness, overtaking
from traversal.agent.checks import support
from traversal.agent.citing import CitedAnswer
from traversal.agent.run import Run
from traversal.agent.state import Agent, Evidence, Outcome
from traversal.agent.verifying import Verifier
from traversal.budget.limits import Limit
from traversal.results import Claim
from traversal.text import words
from traversal.trace.events import Finished

_SILENT = "The documents do not tell."
_INCONCLUSIVE = "The evidence is not conclusive."


def judged(
    run: Run, agent: Agent, action: Answer, cited: CitedAnswer, by_tools: bool = False
) -> tuple[Outcome, list[str]]:
    """The outcome of an answer, and those of the doubts about it that the navigator could still clear."""
    limit = agent.short_of or run.ledger.halted
    if not action.answer:
        reason = f"The limit on {limit} was reached before an answer was found." if limit else action.why or _SILENT
        absent = [f"“{find.pattern}”" for find in agent.finds if not (find.passages or find.is_scoped)]
        reason += f" No passage matches {' or '.join(absent)}." if absent else ""
        return _with_sweeps(run, agent, _without_answer(reason, limit)), []
    if not cited.evidence:
        reason = "The model's answer had no quote that is in the documents, so it is withheld."
        return agent.draft or _with_sweeps(run, agent, _without_answer(reason, limit)), []
    verifier = Verifier(run, agent, cited, action.inferred)
    mendable = verifier.doubts() + _inherited_doubts(agent, cited)
    mendable += overtaking.doubts(run, agent, cited.evidence, cited.text, has_judged=by_tools)
    doubts = ["Some of its quotes are not in the documents and were left out."] if cited.faults else []
    if run.schema and not agent.parent:
        mendable += verifier.doubts_of_data(action.data, run.schema.model_json_schema())
        doubts += ["It does not fit the schema."] if action.data is None else []
    remarks = [f"A sub-agent did not finish “{child.question}”." for child in agent.children if child.is_unfinished]
    if partial := completeness.partial(run, agent, cited):
        (mendable if partial.is_doubt else remarks).append(partial.remark)
    doubts = mendable + doubts
    cause = " ".join(doubts) or action.why or ("" if action.sure else _INCONCLUSIVE)
    outcome = Outcome(
        status="answered" if action.sure and not doubts else "unsure",
        answer=cited.text,
        inferred=action.inferred or support.is_verdict(cited.text),
        evidence=cited.evidence,
        claims=_claims(cited),
        data=action.data,
        reason=" ".join(filter(None, [cause, *remarks])),
        probability=action.probability,
        signals=action.signals,
        stopped_by=limit,
    )
    return _with_sweeps(run, agent, outcome), mendable


def _without_answer(reason: str, limit: Limit | None) -> Outcome:
    """Only a search that has ended can say that there is nothing to find."""
    return Outcome(status="unsure" if limit else "not_found", reason=reason, stopped_by=limit)


def with_excerpts(doubted: Outcome, action: Conclude) -> Outcome:
    """The outcome that shows the source in place of a doubted answer. One that the checks refute is no guess either."""
    evidence: list[Evidence] = []
    made = []
    for excerpt in action.excerpts:
        numbers = list(range(len(evidence) + 1, len(evidence) + len(excerpt.spans) + 1))
        evidence += [Evidence(passage=excerpt.passage, start=start, end=end) for start, end in excerpt.spans]
        made.append(Claim(text=excerpt.text, citations=numbers))
    is_refuted = any(claim.doubt for claim in doubted.claims)
    said = " ".join(claim.text for claim in doubted.claims)
    has_own_reason = doubted.answer and not is_refuted and not doubted.reason.startswith(_INCONCLUSIVE)
    update = {
        "status": "unsure",
        "answer": "\n\n".join(excerpt.text for excerpt in action.excerpts),
        "is_excerpt": True,
        "guess": None if is_refuted else said or None,
        "inferred": False,
        "evidence": evidence,
        "claims": made,
        "reason": doubted.reason if has_own_reason else action.answer.why or "This is what fits the question best.",
        "signals": action.answer.signals,
    }
    return doubted.model_copy(update=update)


def _claims(cited: CitedAnswer) -> list[Claim]:
    made = []
    for claim in cited.claims:
        if claim.doubt or not (claim.draft.is_heading or support.is_aside(claim.draft.text)):
            numbers = sorted({cited.number(evidence) for evidence in claim.evidence})
            made.append(Claim(text=claim.draft.text, citations=numbers, doubt=claim.doubt))
    return made


def _inherited_doubts(agent: Agent, cited: CitedAnswer) -> list[str]:
    """A sub-agent's doubt holds for what is built on its evidence, until the parent has read that for itself."""
    unseen = {evidence.passage for evidence in cited.evidence} - set(agent.has_read)
    unseen -= {id for child in agent.children if child.outcome.status == "answered" for id in child.outcome.cited}
    doubtful = [child for child in agent.children if not child.sweep and unseen.intersection(child.outcome.cited)]
    return [f"A sub-agent was unsure of “{child.question}”: {child.outcome.reason}" for child in doubtful]


def _with_sweeps(run: Run, agent: Agent, outcome: Outcome) -> Outcome:
    """The outcome with its coverage. If a sweep was cut short, or is in doubt, it is not `answered`."""
    coverage = completeness.coverage(run, agent)
    doubts = [completeness.shortfall(coverage), *(doubt for sweep in agent.sweeps for doubt in sweep.doubts)]
    update: dict[str, object] = {"coverage": coverage}
    if any(doubts):
        update["reason"] = " ".join(filter(None, [*doubts, outcome.reason]))
        update["status"] = "unsure"
        limits = [sweep.stopped_by for sweep in agent.sweeps if sweep.left]
        update["stopped_by"] = next(filter(None, [*limits, outcome.stopped_by]), None)
    return outcome.model_copy(update=update)


def from_notes(run: Run, agent: Agent, reason: str) -> Outcome:
    """An outcome whose answer is a draft, a sweep's items or the notes. This needs no model, so it fits any limit."""
    if agent.draft:
        return agent.draft
    listed = CitedAnswer("", [claim for sweep in agent.sweeps for claim in citing.item_lines(run, agent, sweep.id)])
    if listed.claims:
        made = _claims(listed)
        answer = "\n".join(f"- {claim.text} {claims.as_marks(claim.citations)}" for claim in made)
        reason = f"{reason} These are the items that the sweep found."
        outcome = Outcome(status="unsure", answer=answer, evidence=listed.evidence, claims=made, reason=reason)
    elif agent.notes:
        answer = " … ".join(words.squeeze(run.quoted(note)) for note in agent.notes[-4:])
        outcome = Outcome(
            status="unsure", answer=answer, evidence=agent.notes, reason=f"{reason} These are the notes so far."
        )
    else:
        outcome = Outcome(status="unsure", reason=reason)
    return _with_sweeps(run, agent, outcome)


def cut_short(run: Run, agent: Agent, limit: Limit, detail: str = "") -> Outcome:
    """The outcome of an agent that a limit has stopped."""
    reason = f"The limit on {limit} was reached. {detail}".strip()
    if limit == "overload":
        reason = detail
    elif run.ledger.halted:
        reason = f"The provider billed more {limit} than were reserved, so the run stopped."
    return from_notes(run, agent, reason).model_copy(update={"stopped_by": limit})


def report_end(run: Run, agent: Agent, outcome: Outcome) -> None:
    """Tells the trace how an agent ended."""
    fields = outcome.model_dump(include={"status", "answer", "reason", "stopped_by"})
    run.emit(agent, "finished", Finished(**fields, cited=outcome.cited, used=run.spent(agent.id)))
