"""Grows an agent's leads, spends the ranker on the most promising, and gives each a chance."""

import re
from collections.abc import Iterable
from pathlib import Path

from traversal import words
from traversal.search import names, network
from traversal.search.corpus import Corpus
from traversal.search.leads import Lead, Leads
from traversal.search.neighbours import Neighbours
from traversal.search.signals import Measure, Signals, strongest

WEIGHTS = Path(__file__).with_name("weights.json")
_SEEDS = 25
_KEPT = 120
"""Leads beyond these are forgotten, so that a long walk's turns stay quick."""

Row = tuple[int, int | None, Signals]
"""A lead, the source it was reached from (None for the search), and its signals."""


def flat(corpus: Corpus, question: str, k: int, pairs: int = 30) -> list[tuple[int, float]]:
    """Vector and keyword hits in the ranker's order, with no walk."""
    count = max(pairs, k)
    fused: dict[int, float] = {}
    for found in corpus.by_vector(corpus.embed(question), count), corpus.by_keyword(words.terms(question), count):
        for place, id in enumerate(found):
            fused[id] = fused.get(id, 0) + 1 / (place + 10)
    known = corpus.know(sorted(fused, key=lambda id: -fused[id]))
    distinct = list({k.twin: k.passage for k in reversed(known.values())}.values())
    passages = sorted(distinct, key=lambda passage: (-fused[passage.id], passage.id))[:count]
    if words.CJK.search(question):
        # The ranker reads English, and would only shuffle what the keywords found.
        return [(passage.id, fused[passage.id]) for passage in passages[:k]]
    fits = corpus.ranker.score([(question, passage.searchable) for passage in passages])
    return sorted(zip((passage.id for passage in passages), fits, strict=True), key=lambda hit: -hit[1])[:k]


def open_part(question: str, covered: frozenset[str]) -> str:
    """The question without the words that are covered. Its small words stay, since the ranker reads them."""

    def keep(word: re.Match[str]) -> str:
        terms = words.terms(word[0])
        return "" if terms and covered.issuperset(terms) else word[0]

    return words.squeeze(words.WORD.sub(keep, question))


class Frontier:
    def __init__(self, corpus: Corpus, leads: Leads, weights: network.Network | None = None) -> None:
        self._corpus, self._leads = corpus, leads
        self._network = weights or network.load(WEIGHTS)

    def _lead(self, id: int) -> Lead:
        return self._leads.all.setdefault(id, Lead())

    def seed(self, pairs: int) -> None:
        corpus, question = self._corpus, self._leads.question
        vector = corpus.embed(question)
        for place, id in enumerate(corpus.by_vector(vector, _SEEDS)):
            self._lead(id).vector_place = place
        for place, id in enumerate(corpus.by_keyword(words.terms(question), _SEEDS)):
            self._lead(id).keyword_place = place
        for name in names.titles(corpus, question):
            for document in name.documents[:5]:
                parts = corpus.store.catalog.parts(corpus.view, document)
                for id in {*parts[:1], *corpus.closest(parts, vector, 2)}:
                    self._lead(id).named, self._lead(id).named_rarity = name.text, name.rarity
        self._judge(pairs)

    def add(self, ids: Iterable[int]) -> None:
        """Hits of a search that the navigator worded itself."""
        for id in ids:
            self._lead(id)

    def expand(self, id: int, pairs: int) -> None:
        """Takes a lead as loaded, and its neighbours as leads."""
        leads = self._leads
        if id in leads.loaded:
            return
        known = self._corpus.know([id])[id]
        source = self._lead(id).source
        leads.loaded.append(id)
        leads.open_parts[id] = open_part(leads.open_parts[source] if source else leads.question, known.terms)
        for other, edge in Neighbours(self._corpus, known.passage, leads.question, leads.open_parts[id]).all():
            if other not in leads.loaded:
                self._lead(other).edges.append(edge)
        self._judge(pairs)

    def rows(self) -> list[Row]:
        """Copies of a text that is loaded, or that another lead already offers, get none."""
        measure = Measure(self._corpus, self._leads)
        twins = {measure.known[id].twin for id in self._leads.loaded if id in measure.known}
        rows: list[Row] = []
        for id, known in measure.known.items():
            if known.twin not in twins:
                twins.add(known.twin)
                rows += [(id, source, signals) for source, signals in measure.rows(id)]
        return rows

    def _scored(self) -> list[tuple[float, int, int | None]]:
        rows = self.rows()
        chances = self._network.chances([signals for *_, signals in rows])
        scored = [(chance, id, source) for chance, (id, source, _) in zip(chances, rows, strict=True)]
        return sorted(scored, key=lambda row: (-row[0], row[1]))

    def _judge(self, pairs: int) -> None:
        leads, scored = self._leads, self._scored()
        waiting = [
            (id, source)
            for _, id, source in scored
            if (leads.all[id].fit is None if source is None else source not in leads.all[id].fits)
        ][:pairs]
        known = self._corpus.know(id for id, _ in waiting)
        fits = self._corpus.ranker.score([(self._query(id, s), known[id].passage.searchable) for id, s in waiting])
        for (id, source), fit in zip(waiting, fits, strict=True):
            if source is None:
                leads.all[id].fit = fit
            else:
                leads.all[id].fits[source] = fit
        self._rate(self._scored() if waiting else scored)

    def _query(self, id: int, source: int | None) -> str:
        return self._leads.question if source is None else self._leads.open_parts[source]

    def _rate(self, scored: list[tuple[float, int, int | None]]) -> None:
        leads = self._leads
        for id, lead in leads.all.items():
            if id not in leads.loaded:
                lead.chance = 0
        for chance, id, source in reversed(scored):
            lead = leads.all[id]
            lead.chance, lead.source, lead.via = chance, source, "named in the question" if lead.named else "search"
            if source is not None:
                edge = strongest([edge for edge in lead.edges if edge.source == source])
                lead.via = f"{edge.way}: {edge.name}" if edge.name else edge.way
        for id in self.best()[_KEPT:]:
            if leads.all[id].edges and not leads.all[id].judged:
                del leads.all[id]

    def best(self) -> list[int]:
        """The leads not yet loaded, likeliest first."""
        leads = self._leads
        waiting = [id for id, lead in leads.all.items() if lead.chance and id not in leads.loaded]
        return sorted(waiting, key=lambda id: (-leads.all[id].chance, id))
