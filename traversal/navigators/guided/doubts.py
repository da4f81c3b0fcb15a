"""What speaks against a draft: it may be of another source, time or person, or another passage may answer otherwise."""

from collections.abc import Sequence

from traversal.answers import SOURCES_DIFFER, Finding, Quote
from traversal.answers.citing import quoted
from traversal.answers.quotes import f1
from traversal.documents import Passage
from traversal.models.calibration import MAY_ANSWER, SAME_SUBJECT, WIDE_GAP
from traversal.navigators.guided.span_finder import SpanFinder
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.question import CONCENTRATED, references
from traversal.retrieval.question.query import SearchQuery
from traversal.retrieval.speakers import is_aside
from traversal.retrieval.walk.candidates import Candidates
from traversal.retrieval.walk.rules import Precedence
from traversal.text import periods, sources, utterances, words
from traversal.text.dates import MONTHS
from traversal.text.values import values

_SHOWN_CHARACTERS = 80

_SHORT = 40
"""Words. A passage this short is quick to read on its own."""


def reason(corpus: Corpus, candidates: Candidates, evidence: Sequence[Quote]) -> str:
    """What to tell the user, or "" if the quotes are from where and when the question asks."""
    query, passages = candidates.searched, corpus.passages(quote.passage for quote in evidence)
    if not passages:
        return ""
    said = [quoted(corpus, quote) for quote in evidence]
    if name := _other_source(corpus, query, passages) or _other_time(corpus, query, passages, said):
        return f"This is not from “{words.shorten(name, _SHOWN_CHARACTERS)}”."
    if any(passage.id in query.ruled_out for passage in passages):
        return "This is from a document that the question leaves aside."
    if is_of_another(corpus, query.whole, evidence[-1]):
        return "This may be about someone or something else."
    for typed, name in query.corrections.items():
        # Marta may be a slip for Maria, or another person.
        if typed[0].isupper() and not candidates.question.startswith(typed):
            return f"No document has “{typed}”, and this is about “{name}”."
    return ""


def is_of_another(corpus: Corpus, question: str, quote: Quote) -> bool:
    """Whether one asks about oneself, and is quoted on somebody else."""
    [passage] = corpus.passages([quote.passage])
    return passage.is_told_by_a_person and utterances.is_of_another(question, quote.text(passage))


def _other_source(corpus: Corpus, query: SearchQuery, passages: list[Passage]) -> str:
    if query.focus and query.is_confined:
        return query.focus.name if all(map(query.is_outside, passages)) else ""
    cited = set(words.terms(" ".join(passage.searchable for passage in passages)))
    for named in references.documents(corpus, query.whole):
        terms = words.term_set(named.text)
        is_name = named.is_whole and len(terms) > 1 and named.concentration >= CONCENTRATED
        is_cited = terms <= cited or any(passage.id in named.passages for passage in passages)
        if is_name and not is_cited and not sources.is_shifted(query.whole, named.start):
            return named.text
    return ""


def _other_time(corpus: Corpus, query: SearchQuery, passages: list[Passage], said: list[str]) -> str:
    """A quote that was written at another time may still tell of the one that is asked about."""
    named = periods.named_in(query.text, corpus.view.as_of or corpus.today)
    told = {*words.words(" ".join([*(passage.context for passage in passages), *said]))}
    days = [passage.written for passage in passages]
    for period in named:
        readings = [one for one in named if one.text == period.text]
        is_told = any(MONTHS[one.first.month - 1] in told for one in readings)
        is_told |= words.term_set(period.text) <= set(map(words.stem, told))
        if not is_told and all(day and not any(one.includes(day) for one in readings) for day in days):
            return period.text
    return ""


def _figures(text: str) -> set[str]:
    return {value.digits for value in values(text)}


def _differ(answer: str, other: str) -> bool:
    """They have no word in common, or each has a figure that the other lacks, as "3 May 2025" and "9 May 2025" do."""
    own, others = _figures(answer), _figures(other)
    return not f1(answer, [other]) or bool(own - others and others - own)


class ConflictResolver:
    """Checks one finding against the other loaded passages."""

    def __init__(
        self, corpus: Corpus, candidates: Candidates, reader: SpanFinder, finding: Finding, is_root: bool
    ) -> None:
        self._corpus, self._query, self._reader, self._finding = corpus, candidates.searched, reader, finding
        self._loaded, self._is_root = corpus.passages(candidates.loaded), is_root
        [self._cited] = corpus.passages([finding.evidence[-1].passage])
        self._precedence = Precedence(corpus, self._query.text)
        self._saved = max((recalled.newest for recalled in candidates.recalled), default=0)

    def _is_news(self, passage: Passage) -> bool:
        """Of it and the cited passage, just one came after the saved answer."""
        return bool(self._saved) and (passage.id > self._saved) != (self._cited.id > self._saved)

    def _is_worth_reading(self, passage: Passage) -> bool:
        reader, cited, overrules = self._reader, self._cited, self._precedence.overrules
        # The passage that led to the cited one may well be a later word on the same thing.
        if passage.id in self._finding.cited and not overrules(passage, cited):
            return False
        # What another contract says does not contradict the one that was asked about.
        if self._query.is_outside(passage) and not self._query.is_outside(cited):
            return False
        if passage.document_id == cited.document_id and not overrules(passage, cited):
            return False
        if overrules(cited, passage) and not self._precedence.only_newer(cited, passage):
            return False
        if self._precedence.is_later(passage) or is_aside(self._query.text, passage, cited):
            return False
        if self._is_news(passage):
            return reader.rerank_score(passage) >= SAME_SUBJECT
        # What a page says of its own subject does not contradict the page that the question names.
        asked, own = words.term_set(self._query.text), words.term_set(passage.title)
        if cited.title and own and words.term_set(cited.title) <= asked and not own & asked and not passage.written:
            return False
        # Dates and amounts are what later documents most often revise.
        may_revise = self._is_root and _figures(self._finding.answer or "") and _figures(passage.body)
        is_short = words.size(passage.body) <= _SHORT
        # A dated note may tell of a change in other words. Any other must have the question's words that the cited has.
        to_match = cited.searchable if is_short and passage.written else f"{cited.searchable} {passage.searchable}"
        if reader.covers(passage.searchable) < reader.covers(to_match) - 0.05 or not (is_short or may_revise):
            return False
        return reader.rerank_score(passage) >= min(reader.rerank_score(cited) - WIDE_GAP, MAY_ANSWER)

    def resolve(self) -> Finding | None:
        """A finding that takes a rival answer into account, if there is one."""
        # The first rival decides, so of three minutes that each revise a figure, the newest must be read first.
        newest_first = sorted(self._loaded, key=lambda one: one.recency, reverse=True)
        for passage in filter(self._is_worth_reading, newest_first):
            rival = self._reader.find([passage])
            least = rival.signals["read silence"] if passage.written else 0.6
            if self._is_news(passage):
                least = rival.signals["read silence"] / 8
            tells = rival.evidence and rival.signals["read"] >= least
            differs = tells and _differ(rival.answer or "", self._finding.answer or "")
            if differs and not is_of_another(self._corpus, self._query.whole, rival.evidence[0]):
                return self._against(rival, passage)
        return None

    def _against(self, rival: Finding, passage: Passage) -> Finding:
        own, precedence = self._finding, self._precedence
        wins, loses = precedence.overrules(passage, self._cited), precedence.overrules(self._cited, passage)
        if wins and not precedence.only_newer(passage, self._cited):
            return rival.but(signals=own.signals)
        sides = [(own, self._cited), (rival, passage)]
        if wins:
            sides.reverse()
        undecided = not (wins or loses)
        said = [f"{one.document}{f' ({one.written})' if one.written else ''} says {side.answer}" for side, one in sides]
        bridges = [quote for quote in own.evidence[:-1] if quote.passage != passage.id]
        return Finding(
            answer=f"{own.answer}; {rival.answer}" if undecided and self._is_news(passage) else sides[0][0].answer,
            evidence=[*bridges, *(side.evidence[-1] for side, _ in sides)],
            signals=own.signals | {"doubt": undecided},
            reason=f"{SOURCES_DIFFER}{'; '.join(said)}.",
        )
