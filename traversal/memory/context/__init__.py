"""An agent's working memory: the date, who it is, what holds now, what happened, and what bears on a question."""

from traversal.background import in_thread
from traversal.consolidation import facts
from traversal.documents import View
from traversal.errors import UsageError
from traversal.formats.messages import CLOSES, OPENS, without_recalled
from traversal.memory.asking import run_question
from traversal.memory.context.sections import FACTS, QUOTES, Sections, TokenBudget, escape
from traversal.models.limits import estimate
from traversal.results import Context, Hit
from traversal.runner.options import ModelOptions, Options, check_known, new_request, new_scope, new_session, unused
from traversal.runner.scope import sync_and_resolve
from traversal.runner.services import Services

_QUESTION = 600
"""How many characters from the end of a question are searched for."""
_LEAST_HITS, _MOST_HITS, _TOKENS_A_HIT = 8, 100, 50
_TOKENS_A_FACT = 20
_SUMMARY_TITLES = {"year": "Years", "month": "Months", "week": "Weeks", "day": "Days"}


async def recalled(services: Services, question: str, tokens: int, options: Options) -> Context:
    """Builds the context, with the hits of a walk if there is a question."""
    if not isinstance(tokens, int) or tokens < 1:
        raise UsageError(f"tokens is {tokens!r}; give a whole number, 1 or more.")
    if not isinstance(question, str):
        raise UsageError(f"The question is {question!r}; give a text, and the limit as `tokens`.")
    check_known(options, Options)
    scope, session = new_scope(services, options), new_session(services, {"model": None, **options})
    view, warnings = await in_thread(lambda: sync_and_resolve(services, scope, may_be_empty=True))
    # It is often a whole turn of a conversation, so its end is used, and no run keeps it.
    question, hits = without_recalled(question)[-_QUESTION:], []
    if question and not await services.workers.run(services.store.catalog.is_empty, view):
        k = min(max(_LEAST_HITS, tokens // _TOKENS_A_HIT), _MOST_HITS)
        request = new_request(services, "walk", question, k, options | {"sync": False})
        found = await run_question(services, request, session)
        await services.workers.run(services.store.journal.delete, [found.run])
        hits, warnings = found.hits, warnings + request.warnings
    elif not question:
        warnings += unused(options, [*ModelOptions.__annotations__, "navigator"], "there is no question")
    return await in_thread(lambda: _context(services, view, tokens, question, hits, warnings))


def _context(
    services: Services, view: View, tokens: int, question: str, hits: list[Hit], warnings: list[str]
) -> Context:
    """Assembles the block of text: the date and the identity, and then as much of each section as fits in `tokens`."""
    identity = services.store.layers.identity(services.owner)
    head = [OPENS, "## Identity", escape(identity)] if identity else [OPENS]
    fixed_tokens = sum(map(estimate, [*head, CLOSES]))
    if fixed_tokens > tokens:
        raise UsageError(f"The identity and the frame around it take {fixed_tokens} tokens; allow at least that many.")
    day = view.as_of or services.today()
    date_line = f"As of {day}." if view.as_of else f"Today is {day:%A} {day}."
    if fixed_tokens + estimate(date_line) <= tokens:
        head.insert(1, date_line)
        fixed_tokens += estimate(date_line)

    facts.catch_up(services, view)
    searchable, _ = services.gate.narrow(view, services.search_models())
    sections = Sections(services.corpus(searchable), services.folders, view, question)
    candidates = {FACTS: sections.facts(max(_LEAST_HITS, tokens // _TOKENS_A_FACT))}
    candidates |= {title: sections.summaries(kind) for kind, title in _SUMMARY_TITLES.items()}
    candidates["Not yet summarised"] = sections.unsummarised()
    candidates["Today"] = sections.today()
    candidates["Scratchpad"] = sections.scratchpad()
    candidates[QUOTES] = sections.quotes(hits)
    room = TokenBudget(candidates, tokens - fixed_tokens)
    room.fill(sections.share_of_facts, sections.sure_quotes)
    body = []
    for title, lines in room.kept.items():
        if lines:
            # Quotes read best first, and everything else oldest first.
            body += [f"## {title}", *(line.text for line in sorted(lines, key=lambda line: line.place))]
    text = "\n".join([*head, *body, CLOSES])
    return Context(text=text, tokens=fixed_tokens + room.spent, left_out=room.left_out, warnings=warnings)
