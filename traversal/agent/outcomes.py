"""How an agent ends. Whatever the navigator says, the status is decided here, from checked quotes."""

from traversal.agent import completeness, stale_facts
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers import checks, citing
from traversal.answers.finding import Finding, QuotedClaim
from traversal.answers.verifying import Verifier
from traversal.budget.limits import Limit
from traversal.text import words
from traversal.trace.events import Finished

_SILENT = "The documents do not tell."
_INCONCLUSIVE = "The evidence is not conclusive."


def judged(
    run: Run, agent: Agent, cited: Finding, has_false_quotes: bool = False, by_tools: bool = False
) -> tuple[Finding, list[str]]:
    """The outcome of a cited draft, and those of the doubts about it that the navigator could still clear."""
    limit = agent.short_of or run.ledger.halted
    if not cited.answer:
        reason = f"The limit on {limit} was reached before an answer was found." if limit else cited.reason or _SILENT
        absent = [f"“{find.pattern}”" for find in agent.finds if not (find.passages or find.is_scoped)]
        reason += f" No passage matches {' or '.join(absent)}." if absent else ""
        return _with_sweeps(run, agent, _without_answer(reason, limit).but(signals=cited.signals)), []
    if not cited.evidence:
        reason = "The model's answer had no quote that is in the documents, so it is withheld."
        return agent.draft or _with_sweeps(run, agent, _without_answer(reason, limit)), []
    verifier = Verifier(run.corpus, agent, cited, run.identity)
    mendable = verifier.doubts() + _inherited_doubts(agent, cited)
    mendable += stale_facts.doubts(run, agent, cited.evidence, cited.answer, has_judged=by_tools)
    doubts = ["Some of its quotes are not in the documents and were left out."] if has_false_quotes else []
    if run.schema and not agent.parent:
        mendable += verifier.doubts_of_data(cited.data, run.schema.model_json_schema())
        doubts += ["It does not fit the schema."] if cited.data is None else []
    remarks = [f"A sub-agent did not finish “{child.question}”." for child in agent.children if child.is_unfinished]
    if partial := completeness.partial(run, agent, cited):
        (mendable if partial.is_doubt else remarks).append(partial.remark)
    doubts, is_sure = mendable + doubts, cited.status == "answered"
    cause = " ".join(doubts) or cited.reason or ("" if is_sure else _INCONCLUSIVE)
    outcome = cited.but(
        status="answered" if is_sure and not doubts else "unsure",
        inferred=cited.inferred or checks.is_verdict(cited.answer),
        claims=[
            claim for claim in cited.claims if claim.doubt or not (claim.is_heading or checks.is_aside(claim.text))
        ],
        excerpts=[],
        reason=" ".join(filter(None, [cause, *remarks])),
        stopped_by=limit,
    )
    return _with_sweeps(run, agent, outcome), mendable


def _without_answer(reason: str, limit: Limit | None) -> Finding:
    """Only a search that has ended can say that there is nothing to find."""
    return Finding(status="unsure" if limit else "not_found", reason=reason, stopped_by=limit)


def with_excerpts(doubted: Finding, excerpts: list[QuotedClaim], reason: str) -> Finding:
    """The outcome that shows the source in place of a doubted answer. One that the checks refute is no guess either."""
    is_refuted = any(claim.doubt for claim in doubted.claims)
    has_own_reason = doubted.answer and not is_refuted and not doubted.reason.startswith(_INCONCLUSIVE)
    return doubted.but(
        status="unsure",
        answer="\n\n".join(excerpt.text for excerpt in excerpts),
        is_excerpt=True,
        guess=None if is_refuted else " ".join(claim.text for claim in doubted.claims) or None,
        inferred=False,
        evidence=[quote for excerpt in excerpts for quote in excerpt.evidence],
        claims=excerpts,
        reason=doubted.reason if has_own_reason else reason or "This is what fits the question best.",
    )


def _inherited_doubts(agent: Agent, cited: Finding) -> list[str]:
    """A sub-agent's doubt holds for what is built on its evidence, until the parent has read that for itself."""
    unseen = set(cited.cited) - set(agent.has_read)
    unseen -= {id for child in agent.children if child.outcome.status == "answered" for id in child.outcome.cited}
    doubtful = [child for child in agent.children if not child.sweep and unseen.intersection(child.outcome.cited)]
    return [f"A sub-agent was unsure of “{child.question}”: {child.outcome.reason}" for child in doubtful]


def _with_sweeps(run: Run, agent: Agent, outcome: Finding) -> Finding:
    """The outcome with its coverage. If a sweep was cut short, or is in doubt, it is not `answered`."""
    coverage = completeness.coverage(run, agent)
    doubts = [completeness.shortfall(coverage), *(doubt for sweep in agent.sweeps for doubt in sweep.doubts)]
    outcome = outcome.but(coverage=coverage)
    if not any(doubts):
        return outcome
    limits = [*(sweep.stopped_by for sweep in agent.sweeps if sweep.left), outcome.stopped_by]
    return outcome.doubted(" ".join(filter(None, doubts))).but(stopped_by=next(filter(None, limits), None))


def from_notes(run: Run, agent: Agent, reason: str) -> Finding:
    """An outcome whose answer is a draft, a sweep's items or the notes. This needs no model, so it fits any limit."""
    if agent.draft:
        return agent.draft
    outcome = Finding(reason=reason)
    if listed := "\n".join(filter(None, [citing.list_items(run.corpus, sweep, outcome) for sweep in agent.sweeps])):
        outcome.answer, outcome.reason = listed, f"{reason} These are the items that the sweep found."
    elif agent.notes:
        answer = " … ".join(words.squeeze(run.quoted(note)) for note in agent.notes[-4:])
        outcome = Finding(answer=answer, evidence=list(agent.notes), reason=f"{reason} These are the notes so far.")
    return _with_sweeps(run, agent, outcome)


def cut_short(run: Run, agent: Agent, limit: Limit, detail: str = "") -> Finding:
    """The outcome of an agent that a limit has stopped."""
    reason = f"The limit on {limit} was reached. {detail}".strip()
    if limit == "overload":
        reason = detail
    elif run.ledger.halted:
        reason = f"The provider billed more {limit} than were reserved, so the run stopped."
    return from_notes(run, agent, reason).but(stopped_by=limit)


def report_end(run: Run, agent: Agent, outcome: Finding) -> None:
    """Tells the trace how an agent ended."""
    fields = outcome.model_dump(include={"status", "answer", "reason", "stopped_by"})
    run.emit(agent, "finished", Finished(**fields, cited=outcome.cited, used=run.spent(agent.id)))
