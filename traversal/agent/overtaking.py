"""Keeps an answer about the present from resting on what someone said before things changed."""

from traversal.actions import Excerpt
from traversal.agent.run import Run
from traversal.agent.state import Agent, Evidence
from traversal.retrieval.fact_table import Fact
from traversal.retrieval.standing import StandingFacts, is_about_a_state, is_about_oneself
from traversal.retrieval.succession import Succession
from traversal.text import small_talk, words
from traversal.text.dates import spelled

_SHOWN = 3
_ALSO_SHOWN, _SHOWN_ALONE = 0.6, 0.9
"""Merits of a fact: beside other excerpts, and where the walk found none."""


def rivals(run: Run, agent: Agent, evidence: list[Evidence], answer: str) -> list[Fact]:
    """The facts that may overtake some evidence, or hold beside it. The latest comes first.

    None of it counts if the question is about the past.
    """
    corpus, query = run.corpus_of(agent), agent.candidates.searched
    episodes = {one.id: one for one in corpus.passages(one.passage for one in evidence) if one.is_told_by_a_person}
    if not episodes or query.is_confined or not is_about_a_state(corpus, query):
        return []
    succession, found = Succession(corpus), dict[str, Fact]()
    for quote in (one for one in evidence if one.passage in episodes):
        later = succession.rivals(episodes[quote.passage], quote.start, quote.end, query.whole, answer)
        found |= {fact.key: fact for fact in later}
    surest = list(found.values())[:_SHOWN]
    run.record.saw(fact.passage for fact in surest)
    return sorted(surest, key=lambda fact: -fact.row)


def quote_of(fact: Fact) -> Evidence:
    """The words that a fact rests on."""
    return Evidence(passage=fact.passage, start=fact.start, end=fact.end)


def doubts(run: Run, agent: Agent, evidence: list[Evidence], answer: str, has_judged: bool) -> list[str]:
    """Why an answer may be out of date. A model that chooses its own steps `has_judged` whatever it has read."""
    corpus, found = run.corpus_of(agent), []
    said = words.term_set(answer) - words.term_set(agent.question)
    # Where an answer cites both sides, it rests on the quotes that have its words.
    passages = {one.id: one for one in corpus.passages(one.passage for one in evidence)}
    telling = [
        one for one in evidence if one.passage in passages and said & words.term_set(one.text(passages[one.passage]))
    ]
    for fact in rivals(run, agent, telling or evidence, answer):
        is_told = any(one.passage == fact.passage for one in telling or evidence)
        is_judged = has_judged and fact.passage in agent.has_read
        if not (is_told or is_judged):
            agent.candidates.add(fact.passage)
            when = f" on {spelled(fact.written)}" if fact.written else ""
            found.append(f"What was said{when} (p{fact.passage}) may overtake it, or hold beside it.")
    return found + _from_the_future(run, agent, evidence)


def _from_the_future(run: Run, agent: Agent, evidence: list[Evidence]) -> list[str]:
    corpus = run.corpus_of(agent)
    as_of, cited = corpus.view.as_of, corpus.passages(one.passage for one in evidence)
    if as_of and cited and all(one.is_told_by_a_person and one.written and one.written > as_of for one in cited):
        return [f"This was only said after {spelled(as_of)}."]
    return []


def _with_facts(run: Run, agent: Agent, excerpts: list[Excerpt]) -> list[Excerpt]:
    """For a question about oneself, the excerpts after the facts that answer it, which the reader may have missed."""
    corpus, query = run.corpus_of(agent), agent.candidates.searched
    if agent.parent or not is_about_oneself(corpus, query):
        return excerpts
    passages = {one.id: one for one in corpus.passages(one.passage for one in excerpts)}
    is_from_episodes = excerpts and passages[excerpts[0].passage].moment is not None
    answering = StandingFacts.of(corpus).answering(query.text, _ALSO_SHOWN if is_from_episodes else _SHOWN_ALONE)
    if answering and not small_talk.is_about_talk(query.text):
        excerpts = [one for one in excerpts if passages[one.passage].speaker != "assistant"]
    quoted = _evidence(excerpts)
    facts = [fact for fact, _ in answering if not any(one.contains(quote_of(fact)) for one in quoted)]
    run.record.saw(fact.passage for fact in facts)
    return [*_excerpts(run, facts), *excerpts] if is_from_episodes else [*excerpts, *_excerpts(run, facts)]


def shown(run: Run, agent: Agent, excerpts: list[Excerpt], answer: str) -> tuple[list[Excerpt], bool]:
    """What to show in place of an answer that was not trusted, and whether things may have changed.

    If they may have, the later statements are shown too, and episodes come latest first.
    """
    excerpts = _with_facts(run, agent, excerpts)
    later = [fact for one in excerpts[:2] for fact in rivals(run, agent, _evidence([one]), answer)]
    if not later:
        return excerpts, False
    quoted = _evidence(excerpts)
    new = {fact.key: fact for fact in later if not any(one.contains(quote_of(fact)) for one in quoted)}
    together = [*_excerpts(run, list(new.values())[:_SHOWN]), *excerpts[:_SHOWN]]
    moments = {one.id: one.moment or "" for one in run.corpus.passages(one.passage for one in together)}
    return sorted(together, key=lambda one: (moments.get(one.passage, ""), one.passage), reverse=True), True


def _evidence(excerpts: list[Excerpt]) -> list[Evidence]:
    return [Evidence(passage=one.passage, start=start, end=end) for one in excerpts for start, end in one.spans]


def _excerpts(run: Run, facts: list[Fact]) -> list[Excerpt]:
    passages = {one.id: one for one in run.corpus.passages(fact.passage for fact in facts)}
    return [
        Excerpt(passage=one.passage, spans=[(one.start, one.end)], text=words.squeeze(one.text(passages[one.passage])))
        for one in map(quote_of, facts)
        if one.passage in passages
    ]
