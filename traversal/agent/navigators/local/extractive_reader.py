"""Reads an answer from the passages that one agent has loaded, and measures how well they support it."""

import re
from dataclasses import dataclass, replace

from traversal.agent.navigators.local import grammar, reading
from traversal.agent.navigators.local.reading import Found, Quote
from traversal.agent.roles import Prompts
from traversal.documents import Passage
from traversal.models.calibration import FEATURE_UNIT, UNRELATED
from traversal.protocols import Reader
from traversal.retrieval.candidates import Candidates
from traversal.retrieval.clauses import step_asked
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.speakers import is_aside
from traversal.text import relative_dates, words
from traversal.text.dates import MONTHS, spelled
from traversal.text.overlap import f1

_READ_WORDS = 380
_WORTH_READING = 0.1
_WHEN = re.compile(r"\W*(when|(on )?(what|which) (day|date))\b", re.I)
_TIME = re.compile(
    rf"\d{{4}}|\d:\d\d|\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|{'|'.join(MONTHS).replace('may|', '')})\b", re.I
)
_COUNTED = re.compile(r"\b(when|how (many|much|old|long)|(what|which) (year|date|version))\b", re.I)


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


class ExtractiveReader:
    """Finds a span of the loaded passages that answers one question."""

    def __init__(self, corpus: Corpus, candidates: Candidates, prompts: Prompts, reader: Reader) -> None:
        self.corpus, self.candidates, self._prompts, self._reader = corpus, candidates, prompts, reader
        self._question = candidates.question
        self.passages = corpus.passages(candidates.loaded)
        scores = {id: candidate.rerank_score for id, candidate in candidates.by_id.items()}
        self._rerank_scores = {id: score for id, score in scores.items() if score is not None}

    def _readable(self) -> list[Passage]:
        """The loaded passages that hold, are likely enough, and fit the reader together."""
        chosen, held = list[Passage](), 0
        standing = [p for p in self.passages if self.candidates.by_id[p.id].overruled_by not in self.candidates.loaded]
        standing = [p for p in standing if not any(is_aside(self._question, p, other) for other in standing)]
        for passage in standing or self.passages:
            size = words.size(passage.searchable)
            worth = self.candidates.by_id[passage.id].probability >= _WORTH_READING / (2 if len(chosen) == 1 else 1)
            if not chosen or (held + size <= _READ_WORDS and worth):
                chosen.append(passage)
                held += size
        return chosen

    def ask(self, passages: list[Passage], prompt: str = "read") -> Found:
        """What the reader makes of these passages."""
        return reading.read(self._reader, self._prompts, self._question, passages, prompt)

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

    def passages_as_answer(self) -> Finding:
        """For a question that no short span answers: the best passages themselves."""
        quotes = [Quote(passage, passage.text) for passage in self._readable()]
        why = "An explanation takes a chat model; these passages fit the question best."
        answer = words.squeeze(quotes[0].passage.body or quotes[0].passage.label)
        return Finding(answer, quotes, self.support("", quotes) | {"doubt": 1, "read": 1}, why=why)

    def read(self, options: tuple[str, ...] = ()) -> Finding:
        """The span or verdict that best answers the question. With `options`, the answer is one of them."""
        passages, yes_no = self._readable(), grammar.is_yes_no(self._question)
        found = self.ask(passages, "verify" if yes_no else "read")
        if not options and found.quote and (about := self._about_the_subject(found.quote.passage, passages)):
            found = self.ask(about)
        signals = {"read": found.probability, "read silence": found.silence}
        if yes_no or options:
            answer = max(options, key=lambda option: f1(found.answer, [option]), default=found.answer.lower())
            if options or answer in ("yes", "no"):
                quotes = [reading.best_sentence(passage, self._question) for passage in passages[:2]]
                return Finding(answer, quotes, signals | self.support(answer, quotes) | {"verdict": 1}, inferred=True)
        if dated := self._when(found):
            return dated
        if not found.quote:
            return Finding(None, [], signals)
        finding = Finding(found.answer, [*self._bridge(found.quote.passage), found.quote], signals, is_span=True)
        finding.signals |= self._standing(found.quote) | self.support(found.answer, finding.quotes)
        if reading.is_reversed(self._question, found.answer, found.quote.passage.body):
            finding.signals["doubt"], finding.why = 1, "The quote seems to have it the other way round."
        return finding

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
        if not route.source or not route.name:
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
        terms = set(words.terms(text))
        weights = self.corpus.weights(self.corpus.module(self.passages[0]), words.term_set(self._question))
        return sum(weight for term, weight in weights.items() if term in terms)

    def _standing(self, quote: Quote) -> dict[str, float]:
        """The signals of the passage that holds the answer."""
        passage, candidate = quote.passage, self.candidates.by_id[quote.passage.id]
        sentence = f"{passage.title}: {words.squeeze(quote.text)}"
        return {
            "lead": candidate.probability,
            "fit": self.rerank_score(passage) / FEATURE_UNIT,
            "quote fit": self.corpus.ranker.score([(self._question, sentence)])[0] / FEATURE_UNIT,
            "quote covers": self.covers(sentence),
            "named": candidate.named_rarity,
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
            "first lead": probabilities[0],
            # In a page, as against a record, the walk is less sure of passages that prove right.
            "in page": float(any(quote.passage.line != quote.passage.last_line for quote in quotes)),
            "second lead": sum(probabilities[1:2]),
            "question length": min(len(words.term_set(self._question)), 20) / 10,
            "repeats question": float(bool(said) and said <= words.term_set(self._question)),
            "lacks number": float(bool(_COUNTED.match(self._question)) and not re.search(r"\d", answer)),
            "answer length": min(len(answer.split()), 10) / 5,
        }
