"""Reads an answer from the passages that one agent has loaded, and measures how well they support it."""

import functools
import re
from dataclasses import dataclass, replace

from traversal.agent.checks import negation
from traversal.agent.checks.grounds import Grounds
from traversal.agent.navigators.local import cells, reading
from traversal.agent.navigators.local.excerpts import Excerpter
from traversal.agent.navigators.local.reading import Found, Quote
from traversal.agent.roles import Prompts
from traversal.documents import Passage
from traversal.ingest.formats.languages import is_code
from traversal.models.calibration import FEATURE_UNIT, UNRELATED
from traversal.protocols import Reader
from traversal.retrieval.candidates import Candidates
from traversal.retrieval.clauses import step_asked
from traversal.retrieval.corpus import Corpus
from traversal.text import questions, relative_dates, words
from traversal.text.dates import MONTHS, spelled
from traversal.text.numbers import NUMBER_WORDS
from traversal.text.overlap import f1

_READ_WORDS = 380
_WORTH_READING = 0.1
_LONGEST_SPAN = 10
"""Words. A longer one starts and ends just anywhere, and its sentence reads better."""
_ON_THE_SUBJECT, _ALL_STATED = 0.5, 0.85
"""Shares of a question's terms."""
_WHEN = re.compile(r"\W*(when|(on )?(what|which) (day|date))\b", re.I)
_WHO = re.compile(r"\W*who\b", re.I)
_OWN_DEED = re.compile(r"\bI(?:['’](?:ve|m|ll)| (?:have|had|am|was|will|just|already|finally|also))* (\w+)")
_TIME = re.compile(
    rf"\d{{4}}|\d:\d\d|\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|{'|'.join(MONTHS).replace('may|', '')})\b", re.I
)
_CLOSED = re.compile(r"\b(who|whom|whose|when|where|which|how (many|much|old|long)|what (year|time|day))\b", re.I)
"""Asks for a name or a figure, where a span has clear ends."""
_COUNTED = re.compile(r"\b(when|how (many|much|old|long)|(what|which) (year|date|version))\b", re.I)


def _has_figure(answer: str) -> bool:
    """In digits or in words. A weekday or a month counts as one."""
    return bool(re.search(r"\d", answer) or _TIME.search(answer) or NUMBER_WORDS.keys() & set(words.words(answer)))


@dataclass
class Finding:
    """An answer that was read, with its quotes and the signals of how far it can be trusted."""

    answer: str | None
    quotes: list[Quote]
    signals: dict[str, float]
    """For `confidence`. `doubt` rules out `answered`, and `why` then says why. `settled` is the probability itself."""
    inferred: bool = False
    why: str = ""
    is_span: bool = False
    """The answer stands in the last quote."""
    is_whole: bool = False
    """Its quotes are all that need be shown in its place."""


class ExtractiveReader:
    """Finds a span of the loaded passages that answers one question."""

    def __init__(self, corpus: Corpus, candidates: Candidates, prompts: Prompts, reader: Reader, is_root: bool) -> None:
        """Only the root rates segments, since a sub-agent shows no excerpt."""
        self.corpus, self.candidates, self._prompts, self._reader = corpus, candidates, prompts, reader
        self._question, self.is_root = questions.direct(candidates.searched.for_reading), is_root
        self.passages = corpus.passages(candidates.loaded)
        scores = {id: candidate.rerank_score for id, candidate in candidates.by_id.items()}
        self._rerank_scores = {id: score for id, score in scores.items() if score is not None}

    @functools.cached_property
    def excerpter(self) -> Excerpter:
        """For the loaded passages."""
        return Excerpter(self.corpus, self.candidates)

    def _readable(self) -> list[Passage]:
        """The loaded passages that hold, are likely enough, and fit the reader together."""
        chosen, held = list[Passage](), 0
        for passage in self.excerpter.passages:
            size = words.size(passage.searchable)
            worth = self.candidates.by_id[passage.id].probability >= _WORTH_READING / (2 if len(chosen) == 1 else 1)
            if not chosen or (held + size <= _READ_WORDS and worth):
                chosen.append(passage)
                held += size
        return chosen

    def ask(self, passages: list[Passage]) -> Found:
        """What the reader makes of these passages."""
        return reading.read(self._reader, self._prompts, self._question, passages)

    def read_quotes(self, quotes: list[Quote]) -> str:
        """What the reader answers from these quotes alone."""
        texts = [f"{quote.passage.title}: {words.squeeze(quote.text)}" for quote in quotes]
        return self._reader.read(self._prompts.render("read", question=self._question, passages=texts))[0].text

    def read_rows(self, queried: dict[int, list[str]]) -> Finding | None:
        """The answer in the rows that queries returned, or None if they do not tell."""
        rows = []
        for table in self.corpus.passages(queried):
            rows += [replace(table, text=row, body=row, heading="", title="") for row in queried[table.id][:5]]
        if not rows or not (found := self.ask(rows)).quote or found.probability < found.silence / 4:
            return None
        return Finding(
            found.answer, [Quote(found.quote.passage, found.quote.passage.text)], {"settled": found.probability}
        )

    def next_episode(self) -> Finding | None:
        """For "what happened after…": the episode that is described, and its neighbour in the chain."""
        way, first = step_asked(self._question), self.passages[0]
        if not way or first.moment is None:
            return None
        id = self.corpus.store.timeline.beside(self.corpus.view, first, way == "after")
        for other in (passage for passage in self.passages if passage.id == id):
            covered = self.covers(first.searchable)
            return Finding(other.body, [Quote(p, p.text) for p in (first, other)], {"settled": 0.4 + covered / 2})
        return None

    def _when(self, found: Found) -> Finding | None:
        """An episode's own date answers "when", or else what "yesterday" meant on that date."""
        told = found.quote and found.answer in found.quote.text and _TIME.search(found.answer)
        if not _WHEN.match(self._question) or (
            told and not any(relative_dates.resolved(found.answer, self.corpus.today))
        ):
            return None
        passage = found.quote.passage if found.quote else self._readable()[0]
        if passage.moment is None or not passage.written:
            return None
        quote = reading.best_sentence(passage, self._question)
        meanings = []
        for text in (found.answer, quote.text):
            meanings += [meant for _, meant in relative_dates.resolved(text, passage.written)]
        # Else a time that it names itself, such as a weekday, and only then the day on which it was said.
        meanings += _TIME.findall(quote.text)
        answer = meanings[0] if meanings else spelled(passage.written)
        signals = {"read": 0.8 if meanings else 0.4} | self._standing(quote) | self.support(answer, [quote])
        return Finding(answer, [quote], signals, inferred=not meanings)

    def _who(self, found: Found) -> Finding | None:
        """An episode's speaker answers "who did it", if the episode says "I did it"."""
        passage = found.quote.passage if found.quote else self._readable()[0]
        asked = words.terms(self._question)
        if not (asked and _WHO.match(self._question)) or passage.speaker in ("", "user", "assistant"):
            return None
        quote = reading.best_sentence(passage, self._question)
        deeds = [words.stem(words.fold(deed)) for deed in _OWN_DEED.findall(quote.text)]
        if asked[0] not in deeds:
            return None
        signals = {"read": 0.8} | self._standing(quote) | self.support(passage.speaker, [quote])
        return Finding(passage.speaker, [quote], signals, inferred=True)

    def verdict(self) -> Finding:
        """A guess at yes or no, from the words of the deciding segment. It is too often wrong to be an answer."""
        best = self.excerpter.segments[int(self.excerpter.probabilities().argmax())]
        quote = Quote(best.passage, best.passage.text[best.start : best.end])
        covered = self.covers(" ".join(passage.searchable for passage in self._readable()))
        is_denied = negation.is_negative(best.prose) and not negation.is_negative(self._question)
        grounds = Grounds(self._question, (best.prose,))
        guess = None
        if covered > _ON_THE_SUBJECT and not grounds.is_foreign:
            guess = "no" if is_denied or covered < _ALL_STATED else "yes"
        return Finding(guess, [quote], {"doubt": 1}, inferred=True, why="This bears on it most.")

    def _from_table(self, passages: list[Passage]) -> Finding | None:
        """If a table's row fits the question best, only the row that the question names is read."""
        rows = [segment for segment in self.excerpter.segments if segment.cells and segment.passage in passages]
        row = cells.named_row(self._question, rows)
        prose = [segment.prose for segment in self.excerpter.segments if not segment.cells]
        if not row or self.covers(row.prose) < max(map(self.covers, prose), default=0):
            return None
        quote = Quote(row.passage, row.passage.text[row.start : row.end])
        found = self.ask([replace(row.passage, text=quote.text, body=row.prose, context=" | ".join(row.header))])
        cell = cells.named_cell(self._question, row)
        is_in_cell = bool(cell and found.quote and found.answer in cell)
        answer = cell if cell and not is_in_cell else found.answer
        if not (cell or found.quote):
            return None
        signals = {"read": found.probability, "read silence": found.silence, "cell": float(is_in_cell)}
        signals |= self._standing(quote) | self.support(answer, [quote])
        # Without its column, a cell is only known to be the right one if the row has no other like it.
        has_rivals = sum(bool(re.search(r"\d", one)) == bool(re.search(r"\d", answer)) for one in row.cells[1:]) > 1
        return Finding(answer, [quote], signals | {"doubt": float(has_rivals and not cell)}, is_span=True)

    def read(self, options: tuple[str, ...] = ()) -> Finding:
        """The span that best answers the question. With `options`, the answer is one of them."""
        passages = self._readable()
        if not options and (cell := self._from_table(passages)):
            return cell
        found = self.ask(passages)
        if not options and found.quote and (about := self._about_the_subject(found.quote.passage, passages)):
            found = self.ask(about)
        signals = {"read": found.probability, "read silence": found.silence}
        if options:
            answer = max(options, key=lambda option: f1(found.answer, [option]))
            quotes = [reading.best_sentence(passage, self._question) for passage in passages[:2]]
            return Finding(answer, quotes, signals | self.support(answer, quotes) | {"doubt": 1}, inferred=True)
        if told := self._when(found) or self._who(found):
            return told
        if not found.quote:
            return Finding(None, [], signals)
        finding = Finding(found.answer, [*self._bridge(found.quote.passage), found.quote], signals, is_span=True)
        finding.signals |= self._standing(found.quote) | self.support(found.answer, finding.quotes)
        # The question names no row, so the reader may have taken any.
        rows = [segment for segment in self.excerpter.segments if segment.cells]
        is_any_row = len(rows) > 1 and any(map(found.quote.overlaps, rows))
        finding.signals["doubt"] = float(is_any_row or len(found.answer.split()) > _LONGEST_SPAN)
        # The reader learned from prose. Of code, the function itself says more than a span.
        if self._is_any_item(found.quote) or is_code(found.quote.passage.document):
            finding.signals["doubt"] = 1
        if reading.is_reversed(self._question, found.answer, found.quote.passage.body):
            finding.signals["doubt"], finding.why = 1, "The quote seems to have it the other way round."
        return finding

    def _is_any_item(self, quote: Quote) -> bool:
        """Whether it is one item of a list, and nothing in the question picks that item out from the others."""
        lists = [one for one in self.excerpter.segments if one.kind == "list" and one.passage.id == quote.passage.id]
        lines = [line for segment in lists for line in segment.text.split("\n")]
        lead_ins = [line for line in lines if line.endswith(":")]
        if _CLOSED.search(self._question) or len(lines) - len(lead_ins) < 2 or not any(map(quote.overlaps, lists)):
            return False
        shared = " ".join([quote.passage.label, *lead_ins])
        return self.covers(f"{shared} {quote.text}") <= self.covers(shared)

    def _about_the_subject(self, cited: Passage, passages: list[Passage]) -> list[Passage]:
        """Those to read instead, if the answer is a fact about something other than the page that the question names.

        That is so when the name is all that the cited passage lacks: no word of the question then leads from one to
        the other. A word that is also in the cited page's own title, such as a family name, does not count.
        """
        held, asked = set(words.terms(cited.searchable)), words.term_set(self._question)
        for name in (words.term_set(self.candidates.by_id[passage.id].named) for passage in self.passages):
            if name - held and not name & held - words.term_set(cited.title) and asked - name <= held:
                return [passage for passage in passages if name <= set(words.terms(passage.searchable))]
        return []

    def _bridge(self, passage: Passage) -> list[Quote]:
        """The sentence in which the passage that led here names this one, if it does."""
        route = self.candidates.by_id[passage.id].route
        # Two passages that share an ordinary word need not be about the same thing.
        if not route.source or not route.name or (route.way == "shared name" and route.name.islower()):
            return []
        [source] = self.corpus.passages([route.source])
        return [reading.bridge(source, route.name, self._question)]

    def rerank_score(self, passage: Passage) -> float:
        """The ranker's score of a passage for the question."""
        if passage.id not in self._rerank_scores:
            [self._rerank_scores[passage.id]] = self.corpus.ranker.score([(self._question, passage.searchable)])
        return self._rerank_scores[passage.id]

    def covers(self, text: str) -> float:
        """The share of the question's terms that a text holds, by their rarity."""
        return self.excerpter.covers(text)

    def _standing(self, quote: Quote) -> dict[str, float]:
        """The signals of the passage that holds the answer."""
        passage, candidate = quote.passage, self.candidates.by_id[quote.passage.id]
        sentence = f"{passage.title}: {words.squeeze(quote.text)}"
        return self._among_segments(quote) | {
            "lead": candidate.probability,
            "fit": self.rerank_score(passage) / FEATURE_UNIT,
            "quote fit": self.corpus.ranker.score([(self._question, sentence)])[0] / FEATURE_UNIT,
            "quote covers": self.covers(sentence),
            "named": candidate.named_rarity,
        }

    def _among_segments(self, quote: Quote) -> dict[str, float]:
        """How the segment with the answer compares with the others, judged without the reader."""
        if not self.is_root:
            return {"child": 1}
        rated = list(zip(self.excerpter.segments, self.excerpter.probabilities().tolist(), strict=True))
        own = [(segment, probability) for segment, probability in rated if quote.overlaps(segment)]
        others = [(segment, probability) for segment, probability in rated if not quote.overlaps(segment)]
        best_cover = max((self.covers(f"{one.passage.label} {one.prose}") for one, _ in others), default=0)
        own_cover = self.covers(" ".join([quote.passage.label, *(segment.prose for segment, _ in own)]))
        return {
            "segment": max((probability for _, probability in own), default=0),
            "rival segment": max((probability for _, probability in others), default=0),
            "rival covers": max(0, best_cover - own_cover),
            "in list": float(any(segment.kind != "sentence" for segment, _ in own)),
        }

    def support(self, answer: str, quotes: list[Quote]) -> dict[str, float]:
        """The signals of the answer as a whole."""
        candidates, said = self.candidates, words.term_set(answer)
        probabilities = sorted((candidates.by_id[id].probability for id in candidates.loaded), reverse=True)
        cited = " ".join(quote.passage.searchable for quote in quotes)
        names = re.findall(r"(?<=\s)[A-Z]\w+|\d+", self._question)
        return {
            "covers": self.covers(cited),
            "loaded covers": self.covers(" ".join(passage.searchable for passage in self.passages)),
            "lacks name": float(not set(words.terms(" ".join(names))) <= set(words.terms(cited))),
            "best fit": max([UNRELATED, *self._rerank_scores.values()]) / FEATURE_UNIT,
            # Within a named source, the best passage leads whether or not it has the answer.
            "narrowed": float(self.candidates.searched.is_confined),
            "first lead": probabilities[0],
            "second lead": sum(probabilities[1:2]),
            "question length": min(len(words.term_set(self._question)), 20) / 10,
            "repeats question": float(bool(said) and said <= words.term_set(self._question)),
            "lacks number": float(bool(_COUNTED.match(self._question)) and not _has_figure(answer)),
            "open question": float(not _CLOSED.search(self._question)),
            "answer length": min(len(answer.split()), 10) / 5,
        }
