"""The one rule about sources that differ: a span is never `answered` while another hit gives another value for it."""

import re
from pathlib import PurePosixPath

from traversal.answers import Finding, Quote
from traversal.answers.checks import figures
from traversal.answers.excerpts import Excerpter
from traversal.answers.quotes import f1
from traversal.answers.segments import segments
from traversal.documents import Passage
from traversal.models.calibration import MAY_ANSWER, WIDE_GAP
from traversal.navigators.guided.doubts import is_of_another
from traversal.navigators.guided.span_finder import SpanFinder
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.speakers import is_aside
from traversal.retrieval.walk.candidates import Candidates
from traversal.retrieval.walk.rules import Precedence
from traversal.text import utterances, words
from traversal.text.values import values

_PASSAGES_READ = 2
"""The reader is the cost."""
_TELLS = 0.5
"""The reader's probability of an undated passage's own answer."""


class Rivals:
    """Holds one finding against the other hits."""

    def __init__(
        self, corpus: Corpus, candidates: Candidates, excerpter: Excerpter, finder: SpanFinder, finding: Finding
    ) -> None:
        self._corpus, self._query, self._finder, self._finding = corpus, candidates.searched, finder, finding
        self._precedence = Precedence(corpus, self._query.text)
        [self._cited] = corpus.passages([finding.evidence[-1].passage])
        # Of three minutes that each revise a figure, the newest must be read first.
        self._hits = sorted(filter(self._is_on_the_same, excerpter.hits), key=lambda one: one.recency, reverse=True)

    def _is_on_the_same(self, passage: Passage) -> bool:
        """Whether it may speak of the same thing as the cited passage, and hold at the same time and in its frame."""
        cited, precedence, query = self._cited, self._precedence, self._query
        is_mail_header = not passage.speaker and passage.text.startswith("From: ")
        if is_mail_header or passage.body == cited.body or (query.is_outside(passage) and not query.is_outside(cited)):
            return False
        if precedence.overrules(cited, passage) and not precedence.only_newer(cited, passage):
            return False
        if precedence.is_later(passage) or is_aside(query.text, passage, cited):
            return False
        if not passage.written and self._is_a_page_of_its_own(passage):
            return False
        # The passage that led here is a step on the way, unless it is a later word on the same thing.
        if passage.id in self._finding.cited and not precedence.overrules(passage, cited):
            return False
        if self._is_news(passage):
            return self._finder.covers(passage.searchable) > 0
        return self._finder.rerank_score(passage) >= min(self._finder.rerank_score(cited) - WIDE_GAP, MAY_ANSWER)

    def _is_a_page_of_its_own(self, passage: Passage) -> bool:
        """Whether the question names the cited page and not this one, which then speaks of its own subject.

        An ordinary word is no such name if both have it.
        """
        question, cited = self._query.text, self._cited
        asked, held = words.term_set(question), words.term_set(passage.searchable)
        capitalised = words.term_set(" ".join(word for word in question.split()[1:] if word != word.lower()))
        stems = PurePosixPath(cited.document).stem, PurePosixPath(passage.document).stem
        for pair in (cited.title, passage.title), stems:
            name, own = map(words.term_set, pair)
            if name and name <= asked and not own <= asked and (name & capitalised or not name <= held):
                return True
        return False

    def _is_news(self, passage: Passage) -> bool:
        """Whether it is a later word, or from the same mail or day. That may tell of a change in other words."""
        is_same_source = passage.written and passage.document_id == self._cited.document_id
        return bool(is_same_source or self._precedence.overrules(passage, self._cited))

    def _fits_as_well(self, passage: Passage) -> bool:
        return self._finder.covers(passage.searchable) >= 0.9 * self._finder.covers(self._cited.searchable)

    def resolve(self, is_trusted: bool) -> Finding | None:
        """A finding with both values, if there are two. One that is not trusted anyway is only held against news."""
        hits = [passage for passage in self._hits if is_trusted or passage.written]
        for number, passage in enumerate(hits):
            rival = self._by_figure(passage) or (self._by_reading(passage) if number < _PASSAGES_READ else None)
            if rival and not self._is_of_someone_else(rival.evidence[0], passage):
                return self._against(rival, passage)
        return None

    def _is_of_someone_else(self, quote: Quote, passage: Passage) -> bool:
        """Whether it tells of another than the one who asks, or is the "I" of a speaker whom nobody asked about."""
        question, asked = self._query.whole, words.term_set(self._query.whole)
        if utterances.asks_of_myself(question) or not passage.speaker:
            return is_of_another(self._corpus, question, quote)
        return not words.term_set(passage.speaker) & asked and bool(
            utterances.of_the_speaker(quote.text(passage), asked)
        )

    def _by_figure(self, passage: Passage) -> Finding | None:
        """A correction seldom repeats the question's words, but it has a figure of the same kind and unit."""
        own = [value for value in values(self._finding.answer or "") if value.units]
        if not own or any(one.is_stated_by(other) for one in own for other in values(passage.body)):
            return None
        # The other sections of one page are about other things, unless the question cannot tell them apart.
        is_elsewhere = passage.document_id != self._cited.document_id
        if not (is_elsewhere or self._is_news(passage) or self._fits_as_well(passage)):
            return None
        alike = [one for one in segments(passage) if figures.has_alike(one.prose, own, self._query.text)]
        best = max(alike, key=lambda one: self._finder.covers(one.prose), default=None)
        if not best:
            return None
        said = [value.text for value in values(best.prose) if figures.has_alike(value.text, own, self._query.text)]
        return Finding(answer="".join(said[:1]) or best.prose, evidence=[best.quote])

    def _by_reading(self, passage: Passage) -> Finding | None:
        is_news = self._is_news(passage)
        if not (is_news or self._fits_as_well(passage)):
            return None
        rival = self._finder.find([passage])
        tells = rival.evidence and rival.signals["read"] >= (rival.signals["read silence"] if is_news else _TELLS)
        # The model may take a passage's speaker or title for the answer, of which the text says nothing.
        is_in_text = f1(rival.answer, [passage.body]) > 0
        return rival if tells and is_in_text and _differ(rival.answer or "", self._finding.answer or "") else None

    def _against(self, rival: Finding, passage: Passage) -> Finding:
        own, wins = self._finding, self._precedence.overrules(passage, self._cited)
        if wins and not self._precedence.only_newer(passage, self._cited):
            # The cited passage is of another time or world.
            return rival.but(signals=own.signals)
        sides = [(own, self._cited), (rival, passage)]
        if wins or _is_later_version(passage, self._cited):
            sides.reverse()
        said = [f"{one.document}{f' ({one.written})' if one.written else ''} says {side.answer}" for side, one in sides]
        return Finding(
            answer=sides[0][0].answer,
            evidence=[side.evidence[-1] for side, _ in sides],
            signals=own.signals | {"doubt": 1, "differ": 1},
            reason=f"Sources differ: {'; '.join(said)}.",
        )


def _is_later_version(one: Passage, other: Passage) -> bool:
    """Whether the other has no date, and is what this one replies to, or has its names with a lower number."""
    if other.written:
        return False
    if one.document_id == other.document_id:
        return bool(one.written)
    pairs = (one.document, other.document), (one.title, other.title)
    is_same_name = all(re.sub(r"\d+", "", own) == re.sub(r"\d+", "", others) for own, others in pairs)
    return is_same_name and words.natural(one.document) > words.natural(other.document)


def _differ(answer: str, other: str) -> bool:
    """They have no word in common, or each has a figure that the other lacks, as "3 May 2025" and "9 May 2025" do."""
    own, others = ({value.digits for value in values(text)} for text in (answer, other))
    return not f1(answer, [other]) or bool(own - others and others - own)
