"""Reads an answer from the passages that one agent has loaded, and measures how well they support it."""

import re
from dataclasses import dataclass

from traversal import words
from traversal.agent.local import grammar, reading
from traversal.agent.local.reading import Found, Quote
from traversal.agent.roles import Prompts
from traversal.documents import Passage
from traversal.measures.scores import f1
from traversal.models.local import Reader
from traversal.search.corpus import Corpus
from traversal.search.leads import Leads

_READ_WORDS = 330
_WORTH_READING = 0.05
_SHORT = 40
"""Words. A passage this short is quick to read on its own."""
_COUNTED = re.compile(r"\b(when|how (many|much|old|long)|(what|which) (year|date|version))\b", re.I)


@dataclass
class Finding:
    answer: str | None
    quotes: list[Quote]
    signals: dict[str, float]
    """For `trust`. `doubt` rules out `answered`, and `why` then says why."""
    inferred: bool = False
    why: str = ""


class Desk:
    def __init__(self, corpus: Corpus, leads: Leads, prompts: Prompts, reader: Reader) -> None:
        self._corpus, self._leads, self._prompts, self._reader = corpus, leads, prompts, reader
        self._question = leads.question
        self.passages = corpus.passages(leads.loaded)

    def _readable(self) -> list[Passage]:
        chosen, held = list[Passage](), 0
        for passage in self.passages:
            size = words.size(passage.searchable)
            if not chosen or (held + size <= _READ_WORDS and self._leads.all[passage.id].chance >= _WORTH_READING):
                chosen.append(passage)
                held += size
        return chosen

    def _ask(self, passages: list[Passage], prompt: str = "read") -> Found:
        return reading.read(self._reader, self._prompts, self._question, passages, prompt)

    def read_quotes(self, quotes: list[Quote]) -> str:
        texts = [f"{quote.passage.title}: {words.squeeze(quote.text)}" for quote in quotes]
        return self._reader.read(self._prompts.render("read", question=self._question, passages=texts))[0].text

    def passages_as_answer(self) -> Finding:
        quotes = [Quote(passage, passage.text) for passage in self._readable()]
        why = "An explanation takes a chat model; these passages fit the question best."
        answer = words.squeeze(quotes[0].passage.body or quotes[0].passage.label)
        return Finding(answer, quotes, self.support("", quotes) | {"doubt": 1, "read": 1}, why=why)

    def read(self, options: tuple[str, ...] = ()) -> Finding:
        """With `options`, the answer is one of them."""
        passages, yes_no = self._readable(), grammar.is_yes_no(self._question)
        found = self._ask(passages, "verify" if yes_no else "read")
        signals = {"read": found.chance, "read silence": found.silence}
        if yes_no or options:
            answer = max(options, key=lambda option: f1(found.answer, [option]), default=found.answer.lower())
            if options or answer in ("yes", "no"):
                quotes = [reading.best_sentence(passage, self._question) for passage in passages[:2]]
                return Finding(answer, quotes, signals | self.support(answer, quotes) | {"verdict": 1}, inferred=True)
        if not found.quote:
            return Finding(None, [], signals)
        finding = Finding(found.answer, [*self._bridge(found.quote.passage), found.quote], signals)
        finding.signals |= self._standing(found.quote) | self.support(found.answer, finding.quotes)
        return self._with_rival(finding, found.quote.passage)

    def _bridge(self, passage: Passage) -> list[Quote]:
        lead = self._leads.all[passage.id]
        if not lead.source or ": " not in lead.via:
            return []
        [source] = self._corpus.passages([lead.source])
        return [reading.bridge(source, lead.via.partition(": ")[2], self._question)]

    def _fit(self, passage: Passage) -> float:
        lead = self._leads.all[passage.id]
        if lead.fit is None:
            [lead.fit] = self._corpus.ranker.score([(self._question, passage.searchable)])
        return lead.fit

    def _covers(self, text: str) -> float:
        terms = set(words.terms(text))
        weights = self._corpus.weights(self._corpus.module(self.passages[0]), words.term_set(self._question))
        return sum(weight for term, weight in weights.items() if term in terms)

    def _standing(self, quote: Quote) -> dict[str, float]:
        """Of the passage that holds the answer."""
        passage, lead = quote.passage, self._leads.all[quote.passage.id]
        sentence = f"{passage.title}: {words.squeeze(quote.text)}"
        return {
            "lead": lead.chance,
            "fit": self._fit(passage) / 10,
            "quote fit": self._corpus.ranker.score([(self._question, sentence)])[0] / 10,
            "quote covers": self._covers(sentence),
            "named": lead.named_rarity,
        }

    def support(self, answer: str, quotes: list[Quote]) -> dict[str, float]:
        """Of the answer as a whole."""
        leads, said = self._leads, words.term_set(answer)
        chances = sorted((leads.all[id].chance for id in leads.loaded), reverse=True)
        cited = " ".join(quote.passage.searchable for quote in quotes)
        names = re.findall(r"(?<=\s)[A-Z]\w+|\d+", self._question)
        return {
            "covers": self._covers(cited),
            "loaded covers": self._covers(" ".join(passage.searchable for passage in self.passages)),
            "lacks name": float(not set(words.terms(" ".join(names))) <= set(words.terms(cited))),
            "best fit": max(lead.fit or -11 for lead in leads.all.values()) / 10,
            "first lead": chances[0],
            "second lead": sum(chances[1:2]),
            "question length": min(len(words.term_set(self._question)), 20) / 10,
            "repeats question": float(bool(said) and said <= words.term_set(self._question)),
            "lacks number": float(bool(_COUNTED.match(self._question)) and not re.search(r"\d", answer)),
            "answer length": min(len(answer.split()), 10) / 5,
        }

    def _with_rival(self, finding: Finding, cited: Passage) -> Finding:
        """Another document may answer the same question differently. Then both are cited."""
        newest = min((recalled.newest for recalled in self._leads.recalled if recalled.newest), default=None)
        for passage in self.passages:
            newer = newest is not None and (passage.id > newest) != (cited.id > newest)
            equal = words.size(passage.body) <= _SHORT and self._covers(passage.searchable) >= self._covers(
                cited.searchable
            )
            if passage.document_id == cited.document_id or not (newer or equal):
                continue
            if self._fit(passage) < min(self._fit(cited) - 6, 0) or passage in (q.passage for q in finding.quotes):
                continue
            rival = self._ask([passage])
            if rival.quote and rival.chance > rival.silence and not f1(rival.answer, [finding.answer or ""]):
                why = f"Sources differ: {cited.document} says {finding.answer}; {passage.document} says {rival.answer}."
                answer = f"{finding.answer}; {rival.answer}" if newer else finding.answer
                return Finding(answer, [*finding.quotes, rival.quote], finding.signals | {"doubt": 1}, why=why)
        return finding
