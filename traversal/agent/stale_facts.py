"""Keeps an answer about the present from resting on what someone said before things changed."""

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers import Quote, QuotedClaim
from traversal.retrieval.facts import Fact, StandingFacts, is_about_a_state, is_about_oneself
from traversal.retrieval.facts.history import FactHistory
from traversal.text import utterances, words
from traversal.text.dates import spelled

_SHOWN = 3
_ALSO_SHOWN, _SHOWN_ALONE = 0.6, 0.9
"""Merits of a fact: beside other excerpts, and where the walk found none."""
_NEARLY_AS_TELLING, _FAINT, _IF_OF_ANOTHER = 0.65, 0.6, 0.75
"""Shares of a merit."""


def _rivals(run: Run, agent: Agent, evidence: list[Quote], answer: str) -> list[Fact]:
    """The facts that may overtake some evidence, or hold beside it.

    None of it counts if the question is about the past.
    """
    corpus, query = run.corpus_of(agent), agent.candidates.searched
    episodes = {one.id: one for one in corpus.passages(one.passage for one in evidence) if one.is_told_by_a_person}
    if not episodes or query.is_confined or not is_about_a_state(corpus, query):
        return []
    succession, found = FactHistory(corpus), dict[str, Fact]()
    for quote in (one for one in evidence if one.passage in episodes):
        later = succession.rivals(episodes[quote.passage], quote.start, quote.end, query.whole, answer)
        found |= {fact.key: fact for fact in later}
    return list(found.values())


def _most_telling(run: Run, agent: Agent, facts: list[Fact], quoted: str) -> list[tuple[Fact, float]]:
    """The few rivals of some quoted text that bear most on the question, the latest first.

    Each has its merit, as a share of the best fact's. Small talk may raise a doubt, but is not shown beside real news.
    """
    if not facts:
        return []
    question = agent.candidates.searched.whole
    of_all = StandingFacts.of(run.corpus_of(agent)).merits(question)

    def merit(fact: Fact) -> float:
        # These may have none of the question's words: "Sorry, I meant Thursday", or "Meera has moved".
        names_what_changed = utterances.tells_of_change(fact.text) and utterances.share_a_name(quoted, fact.text)
        if fact.amends or any(fact.verdicts.values()) or names_what_changed:
            return 1
        share = float(of_all[fact.row] / of_all.max())
        return share * _IF_OF_ANOTHER if utterances.is_of_another(question, fact.text) else share

    best = sorted(((fact, merit(fact)) for fact in facts), key=lambda pair: -pair[1])[:_SHOWN]
    telling = [(fact, share) for fact, share in best if share >= _NEARLY_AS_TELLING * best[0][1]]
    run.record.saw(fact.passage for fact, _ in telling)
    return sorted(telling, key=lambda pair: -pair[0].row)


def quote_of(fact: Fact) -> Quote:
    """The words that a fact rests on."""
    return Quote(fact.start, fact.end, passage=fact.passage)


def doubts(run: Run, agent: Agent, evidence: list[Quote], answer: str, has_judged: bool) -> dict[str, list[Quote]]:
    """Why an answer may be out of date, each with what was said later.

    A model that chooses its own steps `has_judged` whatever it has read.
    """
    corpus, found = run.corpus_of(agent), dict[str, list[Quote]]()
    said = words.term_set(answer) - words.term_set(agent.question)
    # Where an answer cites both sides, it rests on the quotes that have its words.
    passages = {one.id: one for one in corpus.passages(one.passage for one in evidence)}
    telling = [
        one for one in evidence if one.passage in passages and said & words.term_set(one.text(passages[one.passage]))
    ]
    grounds = telling or evidence
    known = {one.passage for one in grounds}.union(agent.has_read if has_judged else ())
    # What such a model gathers from many documents is an account of them, and no one fact that could have changed.
    is_account = has_judged and len({one.document_id for one in passages.values() if not one.speaker}) >= _SHOWN
    rivals = [] if is_account else _rivals(run, agent, grounds, answer)
    quoted = " ".join(one.text(passages[one.passage]) for one in grounds if one.passage in passages)
    for fact, _ in _most_telling(run, agent, rivals, quoted):
        if fact.passage not in known:
            agent.candidates.add(fact.passage)
            when = f" on {spelled(fact.written)}" if fact.written else ""
            found[f"What was said{when} (p{fact.passage}) may overtake it, or hold beside it."] = [quote_of(fact)]
    return found | {doubt: [] for doubt in _from_the_future(run, agent, evidence)}


def _from_the_future(run: Run, agent: Agent, evidence: list[Quote]) -> list[str]:
    corpus = run.corpus_of(agent)
    as_of, cited = corpus.view.as_of, corpus.passages(one.passage for one in evidence)
    if as_of and cited and all(one.is_told_by_a_person and one.written and one.written > as_of for one in cited):
        return [f"This was only said after {spelled(as_of)}."]
    return []


def _with_facts(run: Run, agent: Agent, excerpts: list[QuotedClaim]) -> list[QuotedClaim]:
    """For a question about oneself, the excerpts after the facts that answer it, which the reader may have missed."""
    corpus, query = run.corpus_of(agent), agent.candidates.searched
    if agent.parent or not is_about_oneself(corpus, query):
        return excerpts
    passages = {one.id: one for one in corpus.passages(map(_passage, excerpts))}
    is_from_episodes = excerpts and passages[_passage(excerpts[0])].moment is not None
    answering = StandingFacts.of(corpus).answering(query.text, _ALSO_SHOWN if is_from_episodes else _SHOWN_ALONE)
    if answering and not utterances.is_about_talk(query.text):
        excerpts = [one for one in excerpts if passages[_passage(one)].speaker != "assistant"]
    quoted = _evidence(excerpts)
    facts = [fact for fact, _ in answering if not any(one.contains(quote_of(fact)) for one in quoted)]
    run.record.saw(fact.passage for fact in facts)
    if not is_from_episodes:
        return [*excerpts, *_excerpts(run, facts)]
    return sorted([*_excerpts(run, facts), *excerpts], key=lambda one: utterances.is_of_another(query.whole, one.text))


def shown(run: Run, agent: Agent, excerpts: list[QuotedClaim], answer: str) -> tuple[list[QuotedClaim], str]:
    """What to show in place of an answer that was not trusted, with a remark if things may have changed.

    If they may have, the later statements are shown too, and episodes come latest first.
    """
    excerpts = _with_facts(run, agent, excerpts)
    rivals = {fact.key: fact for one in excerpts[:2] for fact in _rivals(run, agent, one.evidence, answer)}
    later = _most_telling(run, agent, list(rivals.values()), " ".join(one.text for one in excerpts[:2]))
    if not later:
        return excerpts, ""
    quoted = _evidence(excerpts[:_SHOWN])
    new = [fact for fact, _ in later if not any(one.contains(quote_of(fact)) for one in quoted)]
    together = [*excerpts[:_SHOWN], *_excerpts(run, new)]
    if all(merit < _FAINT for _, merit in later):
        return together, "Something that was said later may have changed this."
    recency = {one.id: one.recency for one in run.corpus.passages(map(_passage, together))}
    together.sort(key=lambda one: (recency[_passage(one)], _passage(one), one.evidence[0].start), reverse=True)
    return together, "Several things were said on this; the latest comes first."


def _passage(excerpt: QuotedClaim) -> int:
    return excerpt.evidence[0].passage


def _evidence(excerpts: list[QuotedClaim]) -> list[Quote]:
    return [quote for one in excerpts for quote in one.evidence]


def _excerpts(run: Run, facts: list[Fact]) -> list[QuotedClaim]:
    shown = [QuotedClaim(text=words.squeeze(run.quoted(quote)), evidence=[quote]) for quote in map(quote_of, facts)]
    return [one for one in shown if one.text]
