"""Whether a list or a count can be taken for whole. Quotes show that items belong, never that none is missing."""

import re
from typing import NamedTuple

from traversal.agent import scopes
from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers import claims
from traversal.answers.finding import Finding
from traversal.models.tokens import typical
from traversal.results import Coverage
from traversal.text.questions import asks_for_account, asks_for_all, asks_for_list
from traversal.text.words import counted

_UNREAD_NAMED = 50
_SWEEP_OVERHEAD = 1.3
"""Prompts, ids and replies, on top of a scope's own tokens."""
_MANY = 3


class Partial(NamedTuple):
    """Why an answer may not be whole."""

    remark: str
    is_doubt: bool = False
    """The question asks for all, so this rules out `answered`."""


def take_in_new(run: Run, agent: Agent) -> None:
    """Adds to each of the agent's sweeps the passages that have come into its scope since it began."""
    for sweep in agent.sweeps:
        if run.corpus.store.catalog.newest(run.corpus.scope) > sweep.newest:
            new = [passage.id for passage in scopes.resolve_anew(run, agent, sweep.scope) if passage.id > sweep.newest]
            sweep.left, sweep.total, sweep.newest = sweep.left + new, sweep.total + len(new), max([sweep.newest, *new])


def coverage(run: Run, agent: Agent) -> Coverage | None:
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


def shortfall(swept: Coverage | None) -> str:
    """Says what a sweep has left, and what finishing it would cost. It is empty if nothing is left."""
    if not swept or swept.read == swept.total:
        return ""
    others = swept.unread_documents - len(swept.unread[:_MANY])
    unread = ", ".join(swept.unread[:_MANY]) + (f" and {counted(others, 'more document')}" if others else "")
    cost = f"about {max(100, round(swept.tokens_to_finish, -2)):,} more tokens"
    return f"The sweep read {swept.read:,} of {swept.total:,} passages. Left: {unread}. Finishing takes {cost}."


def partial(run: Run, agent: Agent, answer: Finding) -> Partial | None:
    """Says so if the answer is a list or a count, and rests on nothing that went through a whole scope."""
    cited = {evidence.passage for evidence in answer.evidence}
    inline = max((len(claims.listed(claim.text)) for claim in answer.claims), default=0)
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
