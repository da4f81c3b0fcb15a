"""How an agent ends. Whatever the navigator says, the status is decided here, from checked quotes."""

import re
from typing import NamedTuple

from traversal.agent import stale_facts
from traversal.agent.run import Run, resolve_anew
from traversal.agent.state import Agent
from traversal.answers import Finding, QuotedClaim, checks, citing
from traversal.answers.verifying import Verifier
from traversal.budget import Limit
from traversal.models.limits import typical
from traversal.results import Coverage
from traversal.text import words
from traversal.text.questions import asks_for_account, asks_for_all, asks_for_list
from traversal.text.words import counted
from traversal.trace.events import Finished

_SILENT = "The documents do not tell."
_INCONCLUSIVE = "The evidence is not conclusive."

_UNREAD_NAMED = 50
_SWEEP_OVERHEAD = 1.3
"""Prompts, ids and replies, on top of a scope's own tokens."""
_MANY = 3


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
    if partial := _partial(run, agent, cited):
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
    coverage = _coverage(run, agent)
    doubts = [_shortfall(coverage), *(doubt for sweep in agent.sweeps for doubt in sweep.doubts)]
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


class Partial(NamedTuple):
    """Why an answer may not be whole."""

    remark: str
    is_doubt: bool = False
    """The question asks for all, so this rules out `answered`."""


def take_in_new(run: Run, agent: Agent) -> None:
    """Adds to each of the agent's sweeps the passages that have come into its scope since it began."""
    for sweep in agent.sweeps:
        if run.corpus.store.catalog.newest(run.corpus.scope) > sweep.newest:
            new = [passage.id for passage in resolve_anew(run, agent, sweep.scope) if passage.id > sweep.newest]
            sweep.left, sweep.total, sweep.newest = sweep.left + new, sweep.total + len(new), max([sweep.newest, *new])


def _coverage(run: Run, agent: Agent) -> Coverage | None:
    """What the agent's sweeps have read and left; None if it made none."""
    if not agent.sweeps:
        return None
    take_in_new(run, agent)
    left = [id for sweep in agent.sweeps for id in sweep.left]
    total = sum(sweep.total for sweep in agent.sweeps)
    unread = {size.id: size for size in run.corpus.store.contents.passages(run.corpus.restricted(left).scope)}
    documents = list(dict.fromkeys(unread[id].document for id in left if id in unread))
    names = run.corpus.store.contents.names(documents[:_UNREAD_NAMED])
    run.record.saw({size.document: id for id, size in unread.items() if size.document in names}.values())
    return Coverage(
        read=total - len(left),
        total=total,
        unread=[names[document].name for document in documents if document in names],
        unread_documents=len(documents),
        tokens_to_finish=int(typical(sum(unread[id].characters for id in left if id in unread)) * _SWEEP_OVERHEAD),
    )


def _shortfall(swept: Coverage | None) -> str:
    """Says what a sweep has left, and what finishing it would cost. It is empty if nothing is left."""
    if not swept or swept.read == swept.total:
        return ""
    others = swept.unread_documents - len(swept.unread[:_MANY])
    unread = ", ".join(swept.unread[:_MANY]) + (f" and {counted(others, 'more document')}" if others else "")
    cost = f"about {max(100, round(swept.tokens_to_finish, -2)):,} more tokens"
    return f"The sweep read {swept.read:,} of {swept.total:,} passages. Left: {unread}. Finishing takes {cost}."


def _partial(run: Run, agent: Agent, answer: Finding) -> Partial | None:
    """Says so if the answer is a list or a count, and rests on nothing that went through a whole scope."""
    cited = {evidence.passage for evidence in answer.evidence}
    inline = max((len(citing.listed(claim.text)) for claim in answer.claims), default=0)
    items = max(sum(claim.is_item for claim in answer.claims), inline if asks_for_list(agent.question) else 0)
    items = 0 if asks_for_account(agent.question) else items
    asks_how_many = re.search(r"\bhow many\b", agent.question, re.I) and agent.question.count("?") < 2
    is_count = bool(asks_how_many) and len(answer.evidence) >= _MANY
    wants_all = asks_for_all(agent.question)
    if not (
        wants_all or is_count or items >= _MANY or (items > 1 and len(cited) > 1 and asks_for_list(agent.question))
    ):
        return None
    if agent.sweeps:
        found = {evidence.passage for sweep in agent.sweeps for evidence in sweep.evidence}
        if len(found & cited) < len(found) and (wants_all or asks_for_list(agent.question)):
            return Partial(
                f"It cites {len(found & cited)} of the {len(found)} passages in which the sweep found items."
            )
        return None
    seen, corpus = {*agent.has_read, *agent.glimpsed}, run.corpus_of(agent)
    if any(cited.intersection(find.passages) and seen.issuperset(find.passages) for find in agent.finds):
        return None
    if is_count and any(find.id in claim.references for find in agent.finds for claim in answer.claims):
        return None
    if len(agent.has_read) >= corpus.store.contents.totals(corpus.scope).passages:
        return None
    is_from_read = not cited.isdisjoint(agent.read)
    basis = "the parts that were read" if is_from_read else "the passages that a search found"
    # What sub-agents were asked for one by one is no list that a search happened upon.
    searched = cited.difference(*(child.outcome.cited for child in agent.children))
    is_gathered = items >= _MANY and len(searched) >= _MANY and asks_for_list(agent.question)
    remark = f"The {'count' if is_count else 'list'} may be partial: it rests on {basis}, and on no sweep or find."
    return Partial(remark, (wants_all or is_gathered) and not (is_count or is_from_read))
