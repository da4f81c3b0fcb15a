"""Which standing facts may overtake which, where no chat model or user has said. It errs towards doubt."""

import functools
from typing import NamedTuple

import numpy as np

from traversal.documents import Passage
from traversal.models.subjects import SUBJECTS
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.facts import AS_GOOD, CLEAR, NARROW, SAME_SUBJECT, Fact, StandingFacts
from traversal.retrieval.speakers import FIRST_PERSON
from traversal.store.indexes.vectors import Vector
from traversal.text import utterances, words

_SURE_SUBJECT, _APART = 0.45, 0.06
"""If the subject of a fact is so sure, and another is so unlikely to share it, they are unrelated."""
_PARAPHRASE = 0.75
"""A similarity."""
_IF_A_CHANGE = 1.4
"""A sentence that tells of a change need not be as close."""
_SURE_OF_A_CHANGE = 0.3
"""Nor need it look as lasting, since a move is told as an event."""
_WORTH_A_LOOK = 0.2
_COMPARED = 150
_LOOKED_AT = 30
"""So many of the closest and of the latest facts are compared by their words."""
_BEARS = 0.85
"""The bearing from which a fact may answer a question."""
_MAY_SHARE_A_SUBJECT = 0.15


class _Quote(NamedTuple):
    fact: Fact
    vector: Vector
    subjects: Vector


class FactHistory:
    """Compares the facts of one view."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus, self._standing = corpus, StandingFacts.of(corpus)

    def later(self, fact: Fact) -> list[Fact]:
        """The later facts that end it or may well overtake it, the surest first."""
        standing, quote = self._standing, self._quote(fact)
        # Of years of facts, only the next, the latest, and the next and latest on its subject are compared.
        after = np.arange(fact.row + 1, len(standing.facts))
        alike = after[standing.table.top_subjects[after] == standing.table.top_subjects[fact.row]]
        rows = np.concatenate([after[:_COMPARED], after[-_COMPARED:], alike[:_COMPARED], alike[-_COMPARED:]])
        closeness = np.zeros(len(standing.facts), np.float32)
        closeness[rows] = standing.closeness(quote.vector, quote.subjects, rows)
        likely = []
        for sureness, one in self._later(quote, closeness):
            is_change = utterances.tells_of_change(one.text) and standing.subject(one) == standing.subject(fact)
            if sureness >= CLEAR or (is_change and sureness >= _SURE_OF_A_CHANGE):
                likely.append(one)
        return [one for one in likely if standing.ended_by(fact) or not self._can_both_hold(fact, one)]

    def rivals(self, passage: Passage, start: int, end: int, question: str, answer: str) -> list[Fact]:
        """The facts that may make an answer from a quote stale or partial, even if faintly, the surest first.

        The quote need not have been taken for a fact itself.
        """
        standing, found = self._standing, dict[str, Fact]()
        for quote in self._quotes(passage, start, end) if standing.facts else ():
            own_bearing = float(standing.bearing_of(quote.vector, quote.subjects, question))
            rivalry = standing.bearing(question) / max(_BEARS, AS_GOOD * own_bearing)
            on_subject = standing.subjects @ quote.subjects / _MAY_SHARE_A_SUBJECT
            closeness = standing.closeness(quote.vector, quote.subjects, slice(None))
            cues = words.term_set(question) & words.term_set(quote.fact.text), words.term_set(answer)
            later = self._later(quote, np.maximum.reduce([closeness, rivalry, on_subject.clip(max=1)]), cues)
            beside = self._beside(quote.fact, closeness, bool(FIRST_PERSON.search(question)))
            found |= {one.key: one for one in [*(one for _, one in later), *beside]}
        return list(found.values())

    def _quote(self, fact: Fact) -> _Quote:
        return _Quote(fact, self._standing.vectors[fact.row], self._standing.subjects[fact.row])

    def _quotes(self, passage: Passage, start: int, end: int) -> list[_Quote]:
        standing = self._standing
        if own := [fact for fact in standing.in_passage(passage.id) if fact.start < end and start < fact.end]:
            return list(map(self._quote, own))
        row = standing.row_before(passage.moment or "", passage.id)
        place = passage.id, passage.module_id, passage.speaker, passage.written, passage.frame, row
        fact = Fact(0, "", passage.text[start:end], *place, start, end, lasts=1)
        [vector] = self._corpus.embedder.embed([fact.text])
        return [_Quote(fact, vector, standing.classifier.subjects(vector))]

    def _beside(self, fact: Fact, closeness: Vector, is_about_oneself: bool) -> list[Fact]:
        """The facts on its subject that it leaves standing.

        One allergy leaves another. So does what is dated in the future, and what is said by someone who may not be "I".
        """
        standing, found = self._standing, []
        is_ahead = bool(fact.written and fact.written > self._corpus.today)
        may_be_another = is_about_oneself and bool(standing.who(fact))
        for one in (standing.facts[row] for row in np.flatnonzero(closeness >= 1)[-_LOOKED_AT:]):
            if not one.is_clear or standing.ended_by(one) or one.passage == fact.passage:
                continue
            is_earlier = bool(fact.key) and one.row < fact.row and self._is_on_topic(fact, one)
            holds_too = is_ahead or (is_earlier and self._can_both_hold(one, fact) and not _repeats(fact, one))
            if holds_too if self._have_one_speaker(fact, one) else may_be_another:
                found.append(one)
        return found

    def _is_on_topic(self, fact: Fact, other: Fact) -> bool:
        subject = self._standing.subject(fact)
        is_alike = SUBJECTS[subject].is_narrow or utterances.share_a_topic(fact.text, other.text)
        return is_alike and subject == self._standing.subject(other)

    def _can_both_hold(self, earlier: Fact, later: Fact) -> bool:
        can_be_several = SUBJECTS[self._standing.subject(later)].can_be_several
        adds = utterances.adds(later.text) or (can_be_several and not utterances.tells_of_change(later.text))
        return adds and later.amends != earlier.passage

    def _later(
        self, quote: _Quote, closeness: Vector, cues: tuple[frozenset[str], ...] = ()
    ) -> list[tuple[float, Fact]]:
        """Each with how sure that is. A fact that has all the terms of a cue is on the subject, however it looks."""
        standing, fact = self._standing, quote.fact
        if ending := standing.ended_by(fact):
            while following := standing.ended_by(ending):
                ending = following
            return [(1, ending)]
        near = np.flatnonzero(closeness[fact.row + 1 :] >= _WORTH_A_LOOK) + fact.row + 1
        rows = {*near[np.argsort(-closeness[near])[:_LOOKED_AT]].tolist(), *near[-_LOOKED_AT:].tolist()}
        found = []
        for other in (standing.facts[row] for row in rows.union(standing.table.amendments.get(fact.passage, ()))):
            nearness = self._nearness(quote, other, float(closeness[other.row]))
            if any(cue and cue <= words.term_set(other.text) for cue in cues):
                nearness = max(1, nearness) + 0.5
            if nearness >= 1 and self._may_overtake(other, fact):
                found.append((nearness * other.lasts, other))
        return sorted(found, key=lambda pair: (-pair[0], -pair[1].row))

    def _nearness(self, quote: _Quote, later: Fact, closeness: float) -> float:
        """Their closeness, with what their words say of it."""
        if later.amends == quote.fact.passage:
            return 3
        text, subjects = quote.fact.text, self._standing.subjects[later.row]
        is_change, shares_words = utterances.tells_of_change(later.text), utterances.share_a_topic(text, later.text)
        if is_change and utterances.share_a_name(text, later.text):
            return 2
        is_apart = quote.subjects.max() > _SURE_SUBJECT and subjects @ quote.subjects < _APART
        is_narrow = subjects @ (quote.subjects * NARROW) >= SAME_SUBJECT
        is_paraphrase = self._standing.vectors[later.row] @ quote.vector >= _PARAPHRASE
        is_another = utterances.names_its_own_topic(later.text) and not is_change
        if not (shares_words or is_narrow or is_paraphrase) and (is_apart or is_another):
            return 0
        return min(2, closeness * (_IF_A_CHANGE if is_change else 1))

    def _may_overtake(self, later: Fact, fact: Fact) -> bool:
        is_outer = len(later.frame or "") < len(fact.frame or "")
        if (
            later.verdicts.get(fact.key) is False
            or self._standing.ended_by(later)
            or is_outer
            or later.passage == fact.passage
        ):
            return False
        if not self._have_one_speaker(later, fact):
            tenants = {self._standing.person(one.module, one.speaker)[0] for one in (later, fact)}
            is_named = bool(words.term_set(fact.speaker) & words.term_set(later.text) - {"user"})
            return len(tenants) == 1 and is_named and not FIRST_PERSON.search(later.text)
        other_person = utterances.person_told_of(later.text, self._relatives)
        return not _repeats(later, fact) and other_person <= words.term_set(fact.text)

    def _have_one_speaker(self, one: Fact, other: Fact) -> bool:
        return self._standing.person(one.module, one.speaker) == self._standing.person(other.module, other.speaker)

    @functools.cached_property
    def _relatives(self) -> frozenset[str]:
        table = self._standing.table
        rows = np.flatnonzero((table.top_subjects == list(SUBJECTS).index("family")) & (table.lasts >= CLEAR))
        return frozenset[str]().union(*(utterances.names(table.facts[row].text) for row in rows[-_COMPARED:]))


def _repeats(later: Fact, earlier: Fact) -> bool:
    return set(words.words(later.text)) <= {*words.words(earlier.text), "still", "yes"}
