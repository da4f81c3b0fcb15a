"""The occasions on which something was done, for "how many times" and "the last time". They rest on exact words."""

import itertools
import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from traversal.documents import Passage
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.question import spelling
from traversal.retrieval.speakers import FIRST_PERSON
from traversal.text import dates, periods, utterances, words
from traversal.text.utterances import is_small_talk
from traversal.text.words import Span

COUNT = re.compile(r"\bhow (many (times|days)|often (?=did|have|has|was))|\bnumber of times\b", re.I)
END = re.compile(r"\b(?:the |my |our )?(?:last|first) time\b|\b(?:I|we) (?:last|first)\b", re.I)
_ASKING = words.term_set("many times often number days last first time ever so far total altogether now say tell")
_ANYTHING = words.term_set("happen done go went get got talk discuss say said tell anything summarise summarize")
_LIGHT = words.term_set("go get take make see visit play attend eat meet come")
"""Verbs that a diary may leave out, or swap for another: "Tennis with Bo"."""
_NOT_DONE = re.compile(
    r"\b(not|never|no|\w+n t|didnt|cant|wont|skip\w*|miss\w*|will|ll|shall|would|might|should|must|want\w*|hop(e|ing)"
    r"|plan\w*|maybe|if|going to|need to|have to|booked|remind|love|like|hate|enjoy)\b"
)
"""Before the deed's own word."""
_CALLED_OFF = re.compile(r"\b(cancel|postpon|called off)", re.I)
_MOST_PASSAGES = 5000


@dataclass(frozen=True)
class Occasion(Span):
    """One sentence that tells of it."""

    day: date
    passage: Passage


class Occasions(NamedTuple):
    """All that were found for a question."""

    words: list[str]
    """What was looked for, as the question has it."""
    period: str
    found: list[Occasion]
    """One for each day, in order."""
    left_out: int
    """Sentences with those words that deny, plan, ask or tell of someone else."""


def asked_for(corpus: Corpus, question: str) -> Occasions | None:
    """The days on which episodes say that a question's deed was done. None if no episode has its words."""
    today = corpus.view.as_of or corpus.today
    spans, period = _spans(question, today)
    if spans is None:
        return None
    sought = _sought(question.replace(period, " ") if period else question)
    told = [one for passage in _with_words(corpus, sought) for one in _sentences(passage, sought)]
    if not told:
        return None
    is_asked = [one for one in told if one.day <= today and (not spans or any(a <= one.day <= b for a, b in spans))]
    others = _names(told) if FIRST_PERSON.search(question) else None
    done = [one for one in is_asked if _is_done(one, sought, others)]
    by_day = {one.day: one for one in reversed(done)}
    return Occasions(sought, period, [by_day[day] for day in sorted(by_day)], len(is_asked) - len(done))


def of_a_period(corpus: Corpus, question: str) -> Occasions | None:
    """All that was told on or of the days of a question that names nothing else, as "What did I do last month?"."""
    today = corpus.view.as_of or corpus.today
    spans, period = _spans(question, today)
    if not spans or spans[0][0] == spans[0][1] or words.term_set(question.replace(period, " ")) - _ANYTHING:
        return None
    first, last = spans[0]
    dated = [(one.written, one) for one in _told(corpus, first, last)]
    for later in _told(corpus, last + timedelta(1), today):
        within = [start for start, end in _times_told_of(later.text, later.written) if first <= start and end <= last]
        dated += [(day, later) for day in within[:1]]
    found = [Occasion(0, len(one.text), day, one) for day, one in dated if day and not is_small_talk(one.body)]
    found.sort(key=lambda one: (one.day, one.passage.moment or ""))
    return Occasions([], period, found, 0) if found else None


def _told(corpus: Corpus, first: date, last: date) -> list[Passage]:
    timeline, modules = corpus.store.timeline, corpus.scope.modules
    ids = [id for one in modules for id in timeline.on(corpus.scope, one.id, first, last, _MOST_PASSAGES)]
    return [one for one in corpus.passages(ids) if one.is_told_by_a_person]


def _times_told_of(text: str, written: date | None) -> list[tuple[date, date]]:
    """The spans of days that a text names. One without a year is the nearest to the day on which it was written."""
    if not written:
        return []
    spans = []
    for period in periods.named_in(text, written):
        near = [period.in_year(written.year + step) for step in (-1, 0, 1)]
        spans.append(period[1:3] if period.has_year else min(near, key=lambda span: abs(span[0] - written)))
    return spans


def _spans(question: str, today: date) -> tuple[list[tuple[date, date]] | None, str]:
    """The days within which a question asks, and its words for them. None if it only bounds a time: "before May"."""
    named = periods.named_in(question, today)
    if len(named) == 1:
        return [named[0].latest(today)], named[0].text
    if named or re.search(r"\b(before|after|since|until|between)\b", question, re.I):
        return None, ""
    asked = dates.years(words.term_set(question))
    return [(date(year, 1, 1), date(year, 12, 31)) for year in asked], " ".join(map(str, asked))


def _sought(question: str) -> list[str]:
    named = [word for word in words.words(question) if word not in words.STOP and words.stem(word) not in _ASKING]
    telling = [word for word in named if not utterances.forms(word) & _LIGHT]
    return list(dict.fromkeys(telling or named))


def _with_words(corpus: Corpus, sought: list[str]) -> list[Passage]:
    """The dated episodes with the rarest of the words, in any form."""
    if not sought:
        return []
    ids = corpus.having_rarest(map(utterances.forms, sought))
    passages = corpus.passages(sorted(ids)) if len(ids) <= _MOST_PASSAGES else []
    return [one for one in passages if one.is_told_by_a_person]


def _sentences(passage: Passage, sought: list[str]) -> list[Occasion]:
    found = []
    for start, end in words.sentences(passage.text, any_case=True):
        sentence = passage.text[start:end]
        terms = set(words.terms(f"{passage.speaker} {sentence}"))
        if passage.written and all(terms & utterances.forms(word) for word in sought):
            days = [first for first, _ in _times_told_of(sentence, passage.written)]
            # What is said of tomorrow keeps its own day, and is then left out as a plan.
            found.append(Occasion(start, end, min([passage.written, *days[:1]]), passage))
    return found


def _is_done(occasion: Occasion, sought: list[str], others: frozenset[str] | None) -> bool:
    """`others` are the names of people whose deeds do not count. With None, anyone's do."""
    passage = occasion.passage
    sentence = passage.text[occasion.start : occasion.end]
    forms = frozenset[str]().union(*map(utterances.forms, sought))
    clauses = [clause for clause in words.clauses(sentence) if forms & words.term_set(clause)]
    for clause in clauses or [sentence]:
        days = [first for first, _ in _times_told_of(clause, passage.written)]
        is_ahead = any(day > (passage.written or occasion.day) for day in days)
        before = " ".join(itertools.takewhile(lambda word: words.stem(word) not in forms, words.words(clause)))
        subject = utterances.subject_of(clause)
        is_another = (
            others is not None and utterances.is_a_person(subject, others) and not forms & words.term_set(subject)
        )
        is_denied = _NOT_DONE.search(before) or _CALLED_OFF.search(clause)
        if not (is_ahead or is_another or is_denied or f"{clause}?" in sentence):
            return True
    return False


def _names(told: list[Occasion]) -> frozenset[str]:
    """The terms that some sentences write as names. A first word has its capital anyway, so it must be no English."""
    sentences = [one.passage.text[one.start : one.end] for one in told]
    first_words = [word for sentence in sentences for word in words.words(utterances.subject_of(sentence))[:1]]
    unknown = words.term_set(" ".join(word for word in first_words if not spelling.is_english(word)))
    return unknown.union(*map(utterances.names, sentences))
