"""Sets the status of an agent's answer. Whatever the navigator says, that is decided here, from checked quotes."""

from typing import NamedTuple

from traversal.agent import stale_facts
from traversal.agent.outcomes import INCONCLUSIVE, with_sweeps
from traversal.agent.run import Run, Unjudged, Verdict
from traversal.agent.state import Agent
from traversal.answers import Finding, Item, checks, citing
from traversal.answers.verifying import Verifier
from traversal.text.questions import asks_for_account, asks_for_all, asks_for_count, asks_for_list

_SILENT = "The documents do not tell."
_NO_JUDGE = "this run has no chat model that can judge"
_NOT_BORNE_OUT = "a model that read only the cited sentences found that they do not say all of it"
_MANY = 3


async def reviewed(
    run: Run,
    agent: Agent,
    cited: Finding,
    has_false_quotes: bool = False,
    by_tools: bool = False,
    is_verbatim: bool = False,
) -> tuple[Finding, list[str]]:
    """The outcome of a cited draft, and those of the doubts about it that the navigator could still clear.

    A draft `is_verbatim` if it is the local reader's span, or what code has made of such spans.
    """
    if not (cited.answer and cited.evidence):
        return await run.workers.run(_unanswered, run, agent, cited), []
    review = await run.workers.run(_Review, run, agent, cited, has_false_quotes, by_tools, is_verbatim)
    judge = run.judge_of(agent)
    if not (judge and review.cases):
        return await run.workers.run(review.outcome, _NO_JUDGE)
    # It stands if the deadline comes before the verdict.
    earlier, (agent.draft, _) = agent.draft, await run.workers.run(review.outcome, "the time ran out")
    verdict: Verdict | str
    try:
        verdict = await judge.verdict(run, agent, review.cases)
    except Unjudged as cause:
        verdict = str(cause)
    agent.draft = earlier
    if isinstance(verdict, Verdict) and verdict.no_answer:
        return await run.workers.run(_unanswered, run, agent, Finding()), []
    return await run.workers.run(review.outcome, verdict)


async def judge_items(run: Run, agent: Agent, items: list[Item]) -> str:
    """Marks a sweep's items as judged, and doubts those that the judge does. If that fails, it returns why."""
    judge = run.judge_of(agent)
    if not (items and judge):
        return _NO_JUDGE if items else ""
    quoted = Finding(evidence=[quote for item in items for quote in item.evidence])
    cases = await run.workers.run(lambda: Verifier(run.corpus, agent, quoted, run.identity).cases(items))
    try:
        verdict = await judge.verdict(run, agent, cases)
    except Unjudged as cause:
        return str(cause)
    for item in items:
        item.is_judged = True
    for claim in verdict.unsupported:
        claim.doubt = _NOT_BORNE_OUT
    return ""


def _unanswered(run: Run, agent: Agent, cited: Finding) -> Finding:
    """Only a search that has ended can say that there is nothing to find."""
    limit = agent.short_of or run.ledger.halted
    if cited.answer and agent.draft:
        return agent.draft
    if cited.answer:
        reason = "The model's answer had no quote that is in the documents, so it is withheld."
    else:
        reason = f"The limit on {limit} was reached before an answer was found." if limit else cited.reason or _SILENT
        absent = [f"“{find.pattern}”" for find in agent.finds if not (find.passages or find.is_scoped)]
        reason += f" No passage matches {' or '.join(absent)}." if absent else ""
    outcome = Finding(status="unsure" if limit else "not_found", reason=reason, stopped_by=limit, signals=cited.signals)
    return with_sweeps(run, agent, outcome)


class _Review:
    """The checks that code makes of one answer, and the `cases` that are left for the judge. It reads the store."""

    def __init__(
        self, run: Run, agent: Agent, cited: Finding, has_false_quotes: bool, by_tools: bool, is_verbatim: bool
    ) -> None:
        self._run, self._agent, self._cited, self._has_false_quotes = run, agent, cited, has_false_quotes
        verifier = self._verifier = Verifier(run.corpus, agent, cited, run.identity)
        verifier.check()
        self._is_contested = is_verbatim and not cited.inferred and verifier.is_contested()
        # No verdict could make an answer surer than its navigator is.
        is_sure = cited.status == "answered"
        self._reworded = verifier.reworded() if is_sure and not is_verbatim else []
        self._overtaking = stale_facts.doubts(run, agent, cited.evidence, cited.answer or "", has_judged=by_tools)
        later = [quote for quotes in self._overtaking.values() for quote in quotes if is_sure]
        self.cases = verifier.cases(
            [claim for claim in cited.claims if not claim.doubt] if later else self._reworded, later
        )

    def outcome(self, verdict: Verdict | str) -> tuple[Finding, list[str]]:
        """The outcome and its mendable doubts, given the judge's verdict, or else why there is none."""
        run, agent, cited = self._run, self._agent, self._cited
        mendable, doubts, remarks = self._mendable(verdict), self._lasting(verdict), []
        remarks += [
            f"A sub-agent did not finish “{child.question}”." for child in agent.children if child.is_unfinished
        ]
        if partial := _partial(run, agent, cited):
            (mendable if partial.is_doubt else remarks).append(partial.remark)
        doubts, is_sure = mendable + doubts, cited.status == "answered"
        cause = " ".join(doubts) or cited.reason or ("" if is_sure else INCONCLUSIVE)
        claims = [
            claim for claim in cited.claims if claim.doubt or not (claim.is_heading or checks.is_aside(claim.text))
        ]
        outcome = cited.but(
            status="answered" if is_sure and not doubts else "unsure",
            inferred=cited.inferred or checks.is_verdict(cited.answer or ""),
            claims=claims,
            excerpts=[],
            reason=" ".join(filter(None, [cause, *remarks])),
            is_unjudged=bool(self._reworded) and isinstance(verdict, str),
            stopped_by=agent.short_of or run.ledger.halted,
        )
        return with_sweeps(run, agent, outcome), mendable

    def _mendable(self, verdict: Verdict | str) -> list[str]:
        run, agent, cited = self._run, self._agent, self._cited
        for claim in verdict.unsupported if isinstance(verdict, Verdict) else ():
            claim.doubt = _NOT_BORNE_OUT
        is_cleared = isinstance(verdict, Verdict) and not verdict.unsupported
        doubts = self._verifier.doubts() + _inherited_doubts(agent, cited)
        doubts += [doubt for doubt, later in self._overtaking.items() if not (later and is_cleared)]
        if run.schema and not agent.parent:
            doubts += self._verifier.doubts_of_data(cited.data, run.schema.model_json_schema())
        return doubts

    def _lasting(self, verdict: Verdict | str) -> list[str]:
        """The doubts that another turn would not clear."""
        doubts = ["Some of its quotes are not in the documents and were left out."] if self._has_false_quotes else []
        if self._is_contested:
            doubts.append("The source may say that of something else.")
        if self._agent.parent:
            return doubts
        if self._run.schema and self._cited.data is None:
            doubts.append("It does not fit the schema.")
        if self._reworded and isinstance(verdict, str):
            doubts.append(f"Its figures and names agree with its sources, but its wording was not judged: {verdict}.")
        return doubts


def _inherited_doubts(agent: Agent, cited: Finding) -> list[str]:
    """A sub-agent's doubt holds for what is built on its evidence, until the parent has read that for itself."""
    unseen = set(cited.cited) - set(agent.has_read)
    unseen -= {id for child in agent.children if child.outcome.status == "answered" for id in child.outcome.cited}
    doubtful = [child for child in agent.children if not child.sweep and unseen.intersection(child.outcome.cited)]
    return [f"A sub-agent was unsure of “{child.question}”: {child.outcome.reason}" for child in doubtful]


class Partial(NamedTuple):
    """Why an answer may not be whole."""

    remark: str
    is_doubt: bool = False
    """The question asks for all, so this rules out `answered`."""


def _partial(run: Run, agent: Agent, answer: Finding) -> Partial | None:
    """Says so if the answer is a list or a count, and rests on nothing that went through a whole scope."""
    cited = {evidence.passage for evidence in answer.evidence}
    inline = max((len(citing.listed(claim.text)) for claim in answer.claims), default=0)
    items = max(sum(claim.is_item for claim in answer.claims), inline if asks_for_list(agent.question) else 0)
    items = 0 if asks_for_account(agent.question) else items
    is_count = asks_for_count(agent.question) and agent.question.count("?") < 2 and len(answer.evidence) >= _MANY
    wants_all = asks_for_all(agent.question)
    if not (
        wants_all or is_count or items >= _MANY or (items > 1 and len(cited) > 1 and asks_for_list(agent.question))
    ):
        return None
    if any(quote.trail for quote in answer.evidence):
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
    if any(query.total and cited.intersection(query.passages) for query in agent.queries):
        return None
    if len(agent.has_read) >= corpus.store.contents.totals(corpus.scope).passages:
        return None
    is_from_read = not cited.isdisjoint(agent.read)
    basis = "the parts that were read" if is_from_read else "the passages that a search found"
    # What sub-agents were asked for one by one is no list that a search happened upon.
    searched = cited.difference(*(child.outcome.cited for child in agent.children))
    is_gathered = items >= _MANY and len(searched) >= _MANY and asks_for_list(agent.question)
    remark = (
        f"The {'count' if is_count else 'list'} may be partial: it rests on {basis}, and on no sweep, find or query."
    )
    return Partial(remark, (wants_all or is_gathered) and not (is_count or is_from_read))
