"""How an agent ends: with excerpts, with its notes or cut short, and with what its sweeps have left unread."""

from traversal.agent.run import Run, resolve_anew
from traversal.agent.state import Agent
from traversal.answers import Finding, QuotedClaim, citing
from traversal.budget import Amount, Limit
from traversal.models.limits import typical
from traversal.results import Coverage
from traversal.text import words
from traversal.text.words import counted
from traversal.trace.events import Finished, Spend

INCONCLUSIVE = "The evidence is not conclusive."

_UNREAD_NAMED = 50
_MANY = 3


def with_excerpts(doubted: Finding, excerpts: list[QuotedClaim], reason: str) -> Finding:
    """The outcome that shows the source in place of a doubted answer. One that the checks refute is no guess either."""
    is_refuted = any(claim.doubt for claim in doubted.claims)
    has_own_reason = doubted.answer and not is_refuted and not doubted.reason.startswith(INCONCLUSIVE)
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


def with_sweeps(run: Run, agent: Agent, outcome: Finding) -> Finding:
    """The outcome with its coverage. If a sweep was cut short, or is in doubt, it is not `answered`."""
    swept = coverage(run, agent)
    is_dry = any(sweep.stopped_by == "dry" for sweep in agent.sweeps)
    doubts = [_shortfall(swept, is_dry), *(doubt for sweep in agent.sweeps for doubt in sweep.doubts)]
    outcome = outcome.but(coverage=swept)
    if swept and swept.total < swept.in_view:
        extent = f"The sweep's scope was only {swept.total:,} of the {swept.in_view:,} passages in view."
        outcome.reason = f"{outcome.reason} {extent}".strip()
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
    return with_sweeps(run, agent, outcome)


def of_table(run: Run, agent: Agent, why_unjudged: str) -> Finding:
    """The outcome of an agent whose whole task was a sweep."""
    [sweep], outcome = agent.sweeps, Finding(status="answered")
    outcome.answer = citing.list_items(run.corpus, sweep, outcome) or None
    if not outcome.answer:
        outcome = Finding(status="not_found", reason="Nothing was found in what was read.")
    if why_unjudged:
        outcome = outcome.doubted(f"Some rows reword their sources, and that was not judged: {why_unjudged}.")
    if doubted := sum(bool(row.doubt) for row in citing.rows_of(run.corpus, sweep)):
        outcome = outcome.doubted(f"There is doubt about {counted(doubted, 'row')}.")
    if run.costs and not run.costs.chooses_tools(agent):
        outcome = outcome.doubted("A guided model misses items, so the table may be partial.")
    return with_sweeps(run, agent, outcome)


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
    fields = outcome.model_dump(include={"status", "answer", "reason", "stopped_by", "is_excerpt"})
    run.emit(agent, "finished", Finished(**fields, cited=outcome.cited, used=run.spent(agent.id)))


def take_in_new(run: Run, agent: Agent) -> None:
    """Adds to each of the agent's sweeps the passages that have come into its scope since it began."""
    for sweep in agent.sweeps:
        if run.corpus.store.catalog.newest(run.corpus.scope) > sweep.newest:
            new = [passage.id for passage in resolve_anew(run, agent, sweep.scope) if passage.id > sweep.newest]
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
    rest = sum((sweep.rest for sweep in agent.sweeps if sweep.left), Amount())
    estimates = [sweep.items_left for sweep in agent.sweeps if sweep.left]
    expected = run.spend(sum((sweep.price or Amount() for sweep in agent.sweeps), Amount()))
    return Coverage(
        read=total - len(left),
        total=total,
        in_view=run.corpus.store.contents.totals(run.corpus.scope).passages,
        remembered=sum(sweep.remembered for sweep in agent.sweeps),
        unread=[names[document].name for document in documents if document in names],
        unread_documents=len(documents),
        items_left=None if None in estimates else sum(filter(None, estimates)),
        expected_tokens=expected.tokens,
        expected_usd=expected.usd,
        # What was added during the run has not been priced.
        tokens_to_finish=rest.tokens or typical(sum(unread[id].characters for id in left if id in unread)),
        usd_to_finish=run.spend(rest).usd,
    )


def _shortfall(swept: Coverage | None, is_dry: bool) -> str:
    """Says what a sweep has left, and what finishing it would cost. It is empty if nothing is left."""
    if not swept or swept.read == swept.total:
        return ""
    others = swept.unread_documents - len(swept.unread[:_MANY])
    unread = ", ".join(swept.unread[:_MANY]) + (f" and {counted(others, 'more document')}" if others else "")
    cost = Spend(steps=0, calls=0, tokens=swept.tokens_to_finish, usd=swept.usd_to_finish)
    sentences = [
        "Finds had dried up." if is_dry else "",
        f"The sweep read {swept.read:,} of {swept.total:,} passages. Left: {unread}.",
        "" if swept.items_left is None else f"About {counted(swept.items_left, 'more item')} may remain.",
        f"Finishing takes about {cost.in_words}.",
    ]
    return " ".join(filter(None, sentences))
