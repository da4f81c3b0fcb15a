"""Another loaded passage may answer the same question differently. Then the one that holds wins, or both are cited."""

from datetime import date

from traversal.agent.navigators.local.extractive_reader import ExtractiveReader, Finding
from traversal.agent.navigators.local.mismatches import is_of_another
from traversal.agent.navigators.local.reading import Quote
from traversal.agent.saved_answers import SOURCES_DIFFER
from traversal.documents import Passage
from traversal.models.calibration import MAY_ANSWER, SAME_SUBJECT, WIDE_GAP
from traversal.retrieval.precedence import Precedence
from traversal.retrieval.speakers import is_aside
from traversal.text import whose, words
from traversal.text.overlap import f1
from traversal.text.values import values

_SHORT = 40
"""Words. A passage this short is quick to read on its own."""


def _figures(text: str) -> set[str]:
    return {value.digits for value in values(text)}


def _differ(answer: str, other: str) -> bool:
    """They have no word in common, or each has a figure that the other lacks, as "3 May 2025" and "9 May 2025" do."""
    own, others = _figures(answer), _figures(other)
    return not f1(answer, [other]) or bool(own - others and others - own)


def _says(answer: str | None, quote: Quote) -> str:
    passage = quote.passage
    return f"{passage.document}{f' ({passage.written})' if passage.written else ''} says {answer}"


class ConflictResolver:
    """Checks one finding against the other loaded passages."""

    def __init__(self, reader: ExtractiveReader, finding: Finding) -> None:
        self._reader, self._finding, self._cited = reader, finding, finding.quotes[-1].passage
        self._precedence = Precedence(reader.corpus, reader.candidates.searched.text)
        self._saved = max((recalled.newest for recalled in reader.candidates.recalled), default=0)

    def _is_news(self, passage: Passage) -> bool:
        """Of it and the cited passage, just one came after the saved answer."""
        return bool(self._saved) and (passage.id > self._saved) != (self._cited.id > self._saved)

    def _is_worth_reading(self, passage: Passage) -> bool:
        reader, cited, overrules = self._reader, self._cited, self._precedence.overrules
        # The passage that led to the cited one may well be a later word on the same thing.
        if any(quote.passage == passage for quote in self._finding.quotes) and not overrules(passage, cited):
            return False
        # What another contract says does not contradict the one that was asked about.
        if reader.candidates.searched.is_outside(passage) and not reader.candidates.searched.is_outside(cited):
            return False
        if passage.document_id == cited.document_id and not overrules(passage, cited):
            return False
        if overrules(cited, passage) and not self._precedence.only_newer(cited, passage):
            return False
        if self._precedence.is_later(passage) or is_aside(reader.candidates.searched.text, passage, cited):
            return False
        if self._is_news(passage):
            return reader.rerank_score(passage) >= SAME_SUBJECT
        # Dates and amounts are what later documents most often revise.
        may_revise = reader.is_root and _figures(self._finding.answer or "") and _figures(passage.body)
        is_short = words.size(passage.body) <= _SHORT
        # A dated note may tell of a change in other words. Any other must have the question's words that the cited has.
        to_match = cited.searchable if is_short and passage.written else f"{cited.searchable} {passage.searchable}"
        if reader.covers(passage.searchable) < reader.covers(to_match) - 0.05 or not (is_short or may_revise):
            return False
        return reader.rerank_score(passage) >= min(reader.rerank_score(cited) - WIDE_GAP, MAY_ANSWER)

    def _is_of_its_own_subject(self, answer: str, quote: Quote) -> bool:
        """Whether the question names the cited page, and this answer is about the subject of its own page instead."""
        asked, said = words.term_set(self._reader.candidates.searched.text), words.term_set(quote.text)
        named, own = words.term_set(self._cited.title), words.term_set(quote.passage.title)
        if not (named and own and named <= asked) or own & asked:
            return False
        return (own <= said and not named & said) or whose.follows_a_pronoun(answer, quote.text, named)

    def resolve(self) -> Finding:
        """The finding as it was, or else one that takes a rival answer into account."""
        question = self._reader.candidates.searched.whole
        # The first rival decides, so of three minutes that each revise a figure, the newest must be read first.
        newest_first = sorted(self._reader.passages, key=lambda one: one.written or date.min, reverse=True)
        for passage in filter(self._is_worth_reading, newest_first):
            rival = self._reader.ask([passage])
            least = rival.silence if passage.written else 0.6
            if self._is_news(passage):
                least = rival.silence / 8
            tells = rival.probability >= least
            if not (rival.quote and tells and _differ(rival.answer, self._finding.answer or "")):
                continue
            if not (self._is_of_its_own_subject(rival.answer, rival.quote) or is_of_another(question, rival.quote)):
                return self._against(rival.answer, rival.quote)
        return self._finding

    def _against(self, answer: str, quote: Quote) -> Finding:
        finding, precedence = self._finding, self._precedence
        wins, loses = precedence.overrules(quote.passage, self._cited), precedence.overrules(self._cited, quote.passage)
        if wins and not precedence.only_newer(quote.passage, self._cited):
            return Finding(answer, [quote], finding.signals, is_whole=True)
        sides = [(finding.answer, finding.quotes[-1]), (answer, quote)]
        if wins:
            sides.reverse()
        undecided = not (wins or loses)
        given = f"{finding.answer}; {answer}" if undecided and self._is_news(quote.passage) else sides[0][0]
        bridges = [one for one in finding.quotes[:-1] if one.passage != quote.passage]
        quotes = [*bridges, *(quote for _, quote in sides)]
        why = f"{SOURCES_DIFFER}{'; '.join(_says(*side) for side in sides)}."
        return Finding(given, quotes, finding.signals | {"doubt": undecided}, why=why, is_whole=True)
