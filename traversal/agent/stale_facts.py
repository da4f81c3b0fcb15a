"""Keeps an answer about the present from resting on what someone said before things changed."""

import itertools

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers import Quote, QuotedClaim
from traversal.answers.excerpts import MOST_WORDS
from traversal.answers.segments import best_sentence
from traversal.documents import Passage
from traversal.models.subjects import SUBJECTS
from traversal.retrieval.facts import StandingFacts, history, is_about_a_speaker
from traversal.text import utterances, words
from traversal.text.dates import spelled

_MOST_STATEMENTS = 6
"""Each is only a line or two, so more are shown than of documents."""
_WHOLE_MESSAGE_WORDS = 45
_ALSO_SHOWN, _SHOWN_ALONE = 0.6, 0.9
"""Merits of a fact. The higher is for where the walk has found documents, and no episode."""
_WORTH_SHOWING, _MAY_LEAD = 0.7 * history.ON_THE_SUBJECT, 0.8 * history.ON_THE_SUBJECT
_DOUBTS = 2


def _quote_of(passage: Passage, question: str) -> Quote:
    """A short message whole, since its news may be in any of its sentences."""
    is_short = words.size(passage.text) <= _WHOLE_MESSAGE_WORDS
    return Quote(0, len(passage.text), passage=passage.id) if is_short else best_sentence(passage, question)


def _beside(standing: StandingFacts, passage: Passage, question: str) -> list[int]:
    """The passages of facts that hold beside its own: another allergy, or what another who may be "I" has said."""
    found = []
    for fact in (fact for fact in standing.in_passage(passage.id) if fact.is_clear):
        subject = SUBJECTS[standing.subject(fact)]
        for other, _ in standing.answering(question, _SHOWN_ALONE) if subject.is_narrow else ():
            is_another = (
                other.speaker != fact.speaker and bool(standing.who(fact)) and utterances.asks_of_myself(question)
            )
            is_alike = other.passage != passage.id and standing.subject(other) == standing.subject(fact)
            if is_alike and (subject.can_be_several or is_another) and not standing.ended_by(other):
                found.append(other.passage)
    return found


def doubts(run: Run, agent: Agent, evidence: list[Quote], answer: str, has_judged: bool) -> dict[str, list[Quote]]:
    """Why an answer may be out of date, each with what was said later.

    A model that chooses its own steps `has_judged` whatever it has read.
    """
    corpus, query = run.corpus_of(agent), agent.candidates.searched
    cited, said = corpus.passages(one.passage for one in evidence), words.term_set(answer) - words.term_set(query.whole)
    # Where an answer cites both sides, it rests on the passages that have its words.
    grounds = [one for one in cited if said & words.term_set(one.text)] or cited
    known = {one.id for one in grounds}.union(agent.has_read if has_judged else ())
    rivals: list[Passage] = []
    for passage in (one for one in grounds[-_MOST_STATEMENTS:] if history.may_have_changed(corpus, query, one)):
        later = history.said_later(corpus, passage, query.text)
        rivals += [one.passage for one in later if one.raises_doubt]
        rivals += corpus.passages(_beside(StandingFacts.of(corpus), passage, query.text))
    found: dict[str, list[Quote]] = {}
    for rival in [one for one in rivals if one.id not in known][:_DOUBTS]:
        run.record.saw([rival.id])
        agent.candidates.add(rival.id)
        when = f" on {spelled(rival.written)}" if rival.written else ""
        found[f"What was said{when} (p{rival.id}) may overtake it, or hold beside it."] = [_quote_of(rival, query.text)]
    today = corpus.view.as_of or corpus.today
    if cited and all(one.is_told_by_a_person and one.written and one.written > today for one in cited):
        found[f"This was only said after {spelled(today)}."] = []
    return found


def shown(run: Run, agent: Agent, excerpts: list[QuotedClaim]) -> tuple[list[QuotedClaim], str]:
    """What to show in place of an answer that was not trusted, with a remark if things may have changed.

    For a question about the present, that is what was said on the subject and since, the latest first.
    """
    corpus, query = run.corpus_of(agent), agent.candidates.searched
    by_id = {excerpt.evidence[0].passage: excerpt for excerpt in excerpts}
    found = corpus.passages(by_id)
    is_from_episodes = bool(found) and found[0].moment is not None
    if not agent.parent and is_about_a_speaker(corpus, query):
        facts = StandingFacts.of(corpus).answering(
            query.text, _SHOWN_ALONE if found and not is_from_episodes else _ALSO_SHOWN
        )
        if facts and not utterances.is_about_talk(query.text):
            found = [one for one in found if one.speaker != "assistant"]
        found = _by_turns(found, corpus.passages(fact.passage for fact, _ in facts))
    statements = [one for one in found if history.may_have_changed(corpus, query, one)][: history.FOLLOWED]
    later = [one for passage in statements for one in history.said_later(corpus, passage, query.text)]
    later.sort(key=lambda one: -one.nearness)
    is_faint = all(one.nearness < history.ON_THE_SUBJECT for one in later)
    news = [one.passage for one in later if one.nearness >= _WORTH_SHOWING or (is_faint and one.raises_doubt)]
    kept, size = list[Passage](), 0
    for passage in _by_turns([*found[:1], *news], [*news[:1], *found[1:]])[:_MOST_STATEMENTS]:
        run.record.saw([passage.id])
        if passage.id not in by_id or (passage in statements + news and len(by_id[passage.id].evidence) == 1):
            quote = _quote_of(passage, query.text)
            by_id[passage.id] = QuotedClaim(text=words.squeeze(run.quoted(quote)), evidence=[quote])
        if not (kept and statements) or size + words.size(by_id[passage.id].text) <= MOST_WORDS:
            kept.append(passage)
            size += words.size(by_id[passage.id].text)
    if not (is_from_episodes and statements and len(kept) > 1):
        return [by_id[passage.id] for passage in kept], ""
    # What may well be on something else must not lead.
    since = history.said_later(corpus, statements[0], query.text)
    near = [one.passage for one in since if one.nearness >= (history.ON_THE_SUBJECT if one != since[0] else _MAY_LEAD)]
    kept.sort(key=lambda one: (one in (statements[0], *near), one.recency, one.id), reverse=True)
    return [
        by_id[passage.id] for passage in kept
    ], "This was said on it, the latest first, and then what may be related."


def _by_turns(first: list[Passage], second: list[Passage]) -> list[Passage]:
    """One of each in turn, and each passage once."""
    return list({one.id: one for pair in itertools.zip_longest(first, second) for one in pair if one}.values())
