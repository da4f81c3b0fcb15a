"""What was said later on the same subject. With no model, that is shown and not judged.

An update ("handed my notice in") seldom has the words of a question ("Where do I work?"). So the search goes forward in
time from what the question has found.
"""

from typing import NamedTuple

import numpy as np

from traversal.documents import Passage
from traversal.models.subjects import SUBJECTS
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.facts import NARROW, SAME_SUBJECT, Fact, StandingFacts, is_about_a_state
from traversal.retrieval.question.query import SearchQuery
from traversal.retrieval.speakers import is_aside
from traversal.text import utterances, words

_PARAPHRASE = 0.7
"""A similarity."""
_COMPARED = 300
"""Of years of facts, only the next and the latest are held against one."""
FOLLOWED = 2
"""The search goes forward from so many of a question's first hits."""
_HITS, _KEPT = 30, 6
_WEIGHTS = np.array([1, 0.8, 0.45, 0.3, 0.8, 0.45, 2])
"""Of its likeness to the statement and to the question, of their rare words and their subject, of how well its facts
answer the question, of its bringing a new name or figure, and of its putting the statement right."""
_NEW_NAME = 4
"""The most passages that have it."""
_MUCH_SINCE = 10
"""Of so many later messages, any may tell of a change in words that give no sign of it."""
ON_THE_SUBJECT = 1.25
"""A nearness."""
_MAY_SHARE_A_SUBJECT = 0.15
"""A probability."""
_IF_OF_ANOTHER = 0.3
_SEVERAL = np.array([subject.can_be_several for subject in SUBJECTS.values()])


class Later(NamedTuple):
    """A later episode, and how near it is to the subject."""

    passage: Passage
    nearness: float
    raises_doubt: bool
    """It keeps the earlier statement from `answered`, for which a faint sign is enough."""


def overtaking(standing: StandingFacts, fact: Fact) -> list[Fact]:
    """The fact that has ended it, or else the later ones on its subject that nobody has reviewed, the latest first."""
    if ending := standing.ended_by(fact):
        while following := standing.ended_by(ending):
            ending = following
        return [ending]
    after = np.arange(fact.row + 1, len(standing.facts))
    alike = after[standing.table.top_subjects[after] == standing.table.top_subjects[fact.row]]
    rows = np.unique(np.concatenate([after[:_COMPARED], alike[:_COMPARED], alike[-_COMPARED:]]))
    # A second home replaces the first, and a second allergy does not.
    is_near = standing.subjects[rows] @ (standing.subjects[fact.row] * NARROW * ~_SEVERAL) >= SAME_SUBJECT
    is_near |= standing.vectors[rows] @ standing.vectors[fact.row] >= _PARAPHRASE
    near = {*rows[is_near].tolist(), *standing.table.amendments.get(fact.passage, ())}
    return [one for row in sorted(near, reverse=True) if _may_overtake(standing, one := standing.facts[row], fact)]


def _may_overtake(standing: StandingFacts, later: Fact, fact: Fact) -> bool:
    has_verdict = later.verdicts.get(fact.key) is False or (later.author and fact.author and later.id > fact.id)
    is_of_one_person = standing.person(later.module, later.speaker) == standing.person(fact.module, fact.speaker)
    is_news = later.passage != fact.passage and later.text != fact.text and later.frame == fact.frame
    is_sure = later.is_clear or later.amends == fact.passage
    return is_of_one_person and is_news and is_sure and not (has_verdict or standing.ended_by(later))


def may_have_changed(corpus: Corpus, query: SearchQuery, passage: Passage) -> bool:
    """Whether a question asks how things stand, and a passage is somebody's word on that.

    A dated page may as well be a meeting's minutes, unless the question is about the one who asks.
    """
    is_personal = passage.speaker or not passage.path or utterances.asks_of_myself(query.whole)
    return bool(
        passage.is_told_by_a_person and is_personal and not query.is_confined and is_about_a_state(corpus, query)
    )


def said_later(corpus: Corpus, passage: Passage, question: str) -> list[Later]:
    """The few later episodes that are nearest to what one says on a question, the nearest first."""

    def search() -> list[Later]:
        passages, signs = _later_with_signs(corpus, passage, question)
        found = []
        for later, nearness in zip(passages, (signs @ _WEIGHTS).tolist(), strict=True):
            is_near = nearness >= ON_THE_SUBJECT or _share_a_subject(corpus, passage, later)
            if _is_of_another(question, passage.body, later.body):
                nearness, is_near = nearness * _IF_OF_ANOTHER, False
            found.append(Later(later, nearness, is_near or len(passages) >= _MUCH_SINCE))
        return sorted(found, key=lambda one: -one.nearness)[:_KEPT]

    return corpus.once(("said later", passage.id, question, corpus.view.modules), search)


def _share_a_subject(corpus: Corpus, one: Passage, other: Passage) -> bool:
    standing = StandingFacts.of(corpus)
    own, others = (standing.subjects[[fact.row for fact in standing.in_passage(each.id)]] for each in (one, other))
    return bool((own @ others.T).max(initial=0) >= _MAY_SHARE_A_SUBJECT)


def _is_of_another(question: str, earlier: str, later: str) -> bool:
    """As "My brother is called…" is, after "My sister is called…" and for a question about the sister."""
    first, second = (words.term_set(utterances.subject_of(text)) for text in (earlier, later))
    is_named_alike = words.words(earlier)[:1] == words.words(later)[:1] == ["my"] and first & words.term_set(question)
    return bool(is_named_alike and second and second.isdisjoint(words.terms(f"{question} {earlier}")))


def _later_with_signs(corpus: Corpus, passage: Passage, question: str) -> tuple[list[Passage], np.ndarray]:
    standing = StandingFacts.of(corpus)
    asked = corpus.embed(standing.in_own_words(question))
    vector, terms = corpus.vectors([passage.id])[passage.id], words.term_set(passage.body)
    own = standing.in_passage(passage.id)
    ids = [*corpus.by_vector(vector + asked, _HITS), *corpus.by_keyword(sorted(terms), _HITS)]
    merits, subjects = standing.merits(question), np.zeros(len(standing.facts))
    for fact in own:
        subjects = np.maximum(subjects, standing.subjects @ standing.subjects[fact.row] * standing.table.lasts**0.5)
    first = standing.row_before(passage.moment or "", passage.id) + 1
    ids += [standing.facts[first + row].passage for row in np.argsort(-(merits + subjects)[first:])[:_HITS]]
    ended = {ending.passage for fact in own if standing.ended_by(fact) for ending in overtaking(standing, fact)}
    righting = ended | {standing.facts[row].passage for row in standing.table.amendments.get(passage.id, ())}
    later = [one for one in corpus.passages([*ids, *righting]) if _is_news(corpus, one, passage, question)]
    names = {one.id: utterances.names(one.body) - terms for one in later if utterances.names(passage.body)}
    counts, wants_figure = corpus.counts(terms.union(*names.values())), "how m" in question.lower()
    rarity = {term: corpus.store.keywords.rarity(corpus.module(passage), term) ** 2 for term in terms}
    signs = np.zeros((len(later), len(_WEIGHTS)))
    for own_signs, one in zip(signs, later, strict=True):
        rows, stored = [fact.row for fact in standing.in_passage(one.id)], corpus.vectors([one.id])[one.id]
        shared = min(1, sum(rarity[term] for term in terms & words.term_set(one.body)))
        facts = subjects[rows].max(initial=0), merits[rows].max(initial=0)
        is_new = any(counts[name] <= _NEW_NAME for name in names.get(one.id, ()))
        is_new = any(map(str.isdigit, one.body)) if wants_figure else is_new
        own_signs[:] = stored @ vector, stored @ asked, shared, *facts, is_new, one.id in righting
    best = np.argsort(-signs @ _WEIGHTS)[: 2 * _KEPT]
    later, signs = [later[index] for index in best], signs[best]
    if later:
        # A stored vector also has its message's date and speaker, which make any two short ones alike.
        bare = corpus.embedder.embed([one.body for one in (passage, *later)])
        signs[:, 0], signs[:, 1] = bare[1:] @ bare[0], bare[1:] @ asked
    return later, signs


def _is_news(corpus: Corpus, later: Passage, passage: Passage, question: str) -> bool:
    standing = StandingFacts.of(corpus)
    tenants = {standing.person(one.module_id, one.speaker)[0] for one in (later, passage)}
    is_later = (later.moment or "", later.id) > (passage.moment or "", passage.id)
    is_by_now = not later.written or later.written <= (corpus.view.as_of or corpus.today)
    is_in_its_world = len(tenants) == 1 and len(later.frame or "") >= len(passage.frame or "")
    says_something = later.body != passage.body and not utterances.is_small_talk(later.body)
    return (
        later.is_told_by_a_person
        and is_later
        and is_by_now
        and is_in_its_world
        and says_something
        and not is_aside(question, later, passage)
    )
