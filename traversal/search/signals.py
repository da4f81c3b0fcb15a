"""Each lead as numbers: how it fits the question, what it adds to the loaded passages, how it was reached."""

import math
from typing import get_args

from traversal import words
from traversal.search.corpus import Corpus, Known
from traversal.search.leads import Edge, Lead, Leads, Way

Signals = dict[str, float]
WAYS: tuple[Way, ...] = get_args(Way)


def _place(place: int | None) -> float:
    return 0 if place is None else 2 / (place + 2)


def _overlap(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / len(part) if part else 0


class Measure:
    """Measures leads against one state of a walk."""

    def __init__(self, corpus: Corpus, leads: Leads) -> None:
        self._corpus, self._leads = corpus, leads
        self.known = corpus.know(leads.all)
        self._loaded = [self.known[id] for id in leads.loaded if id in self.known]
        self._asked = frozenset(words.terms(leads.question))
        self._vector = corpus.embed(leads.question)
        self._weights = {module.id: corpus.weights(module, self._asked) for module in corpus.view.modules}
        self._covered = frozenset[str]().union(*(known.terms for known in self._loaded))
        self._titles = frozenset[str]().union(*(known.title_terms for known in self._loaded))
        self._best_fit = max((lead.fit for lead in leads.all.values() if lead.fit is not None), default=0)
        self._best_near = max((float(k.vector @ self._vector) for k in self.known.values()), default=0)
        self._best_fits: dict[int, float] = {}
        for lead in leads.all.values():
            for source, fit in lead.fits.items():
                self._best_fits[source] = max(fit, self._best_fits.get(source, -math.inf))

    def _share(self, known: Known, terms: frozenset[str]) -> float:
        return sum(weight for term, weight in self._weights[known.passage.module_id].items() if term in terms)

    def rows(self, id: int) -> list[tuple[int | None, Signals]]:
        """A row for each loaded passage that leads here, and one if the search did."""
        lead, known = self._leads.all[id], self.known[id]
        common = self._alone(lead, known) | self._beside_loaded(lead, known)
        sources = dict.fromkeys(edge.source for edge in lead.edges if edge.source in self.known)
        rows: list[tuple[int | None, Signals]] = [(s, common | self._reached(lead, known, s)) for s in sources]
        seeded = lead.vector_place is not None or lead.keyword_place is not None or lead.named
        return [(None, common), *rows] if seeded or not rows else rows

    def _alone(self, lead: Lead, known: Known) -> Signals:
        near = float(known.vector @ self._vector)
        signals = {
            "near": near,
            "near gap": near - self._best_near,
            "vector place": _place(lead.vector_place),
            "keyword place": _place(lead.keyword_place),
            "covers": self._share(known, known.terms),
            "title covers": self._share(known, known.title_terms),
            "heading covers": self._share(known, known.heading_terms),
            "title asked": _overlap(known.title_terms, self._asked),
            "named": lead.named_rarity,
            "named covers": self._share(known, frozenset(words.terms(lead.named))) if lead.named else 0,
            "first": float(known.passage.position == 0),
            "in file": float(known.passage.line != known.passage.last_line or known.passage.position > 2),
            "length": math.log1p(len(known.terms)) / 4,
            "question length": math.log1p(len(self._asked)) / 2,
            "best fit": self._best_fit / 10,
        }
        if lead.fit is not None:
            signals |= {"judged": 1, "fit": lead.fit / 10, "fit gap": (lead.fit - self._best_fit) / 10}
        return signals

    def _beside_loaded(self, lead: Lead, known: Known) -> Signals:
        if not self._loaded:
            return {"start": 1}
        named = frozenset(words.terms(lead.named))
        return {
            "loaded": len(self._loaded) / 4,
            "expected": sum(self._leads.all[id].chance for id in self._leads.loaded) / 3,
            "last chance": self._leads.all[self._leads.loaded[-1]].chance,
            "still open": 1 - self._share(known, self._covered),
            "adds": self._share(known, known.terms - self._covered),
            "adds to first": self._share(known, known.terms - self._loaded[0].terms),
            "title adds": self._share(known, known.title_terms - self._covered),
            "newly named": lead.named_rarity * (1 - _overlap(named, self._titles)),
            "alike": max(float(known.vector @ other.vector) for other in self._loaded),
            "title alike": max(_overlap(known.title_terms, other.title_terms) for other in self._loaded),
            "same document": float(any(o.passage.document_id == known.passage.document_id for o in self._loaded)),
            "sources": math.log1p(len({e.source for e in lead.edges if e.way != "open part"})),
        }

    def _reached(self, lead: Lead, known: Known, source: int) -> Signals:
        edges = [edge for edge in lead.edges if edge.source == source]
        origin, by = self.known[source], self._leads.all[source]
        open_part = self._leads.open_parts[source]
        open_terms = frozenset(words.terms(open_part))
        followed = [self._leads.all[id] for id in self._leads.loaded if self._leads.all[id].source == source]
        best = strongest(edges)
        signals = {
            "reached": 1,
            "source chance": by.chance,
            "source first": float(source == self._leads.loaded[0]),
            "source last": float(source == self._leads.loaded[-1]),
            "source reached": float(by.source is not None),
            "source named": by.named_rarity,
            "source followed": sum(other.chance for other in followed),
            "source leaves": self._share(known, open_terms),
            "source alike": float(known.vector @ origin.vector),
            "open near": float(known.vector @ self._corpus.embed(open_part)),
            "open covers": self._share(known, known.terms & open_terms),
            "open filled": _overlap(open_terms, known.terms),
            "title in source": _overlap(known.title_terms, origin.terms),
            "name in title": _overlap(frozenset(words.terms(best.name)), known.title_terms | known.heading_terms),
            "name words": math.log1p(len(best.name.split())),
            "cue": min(2, max(edge.cue for edge in edges)),
            "marked": float(best.marked),
            "edge place": _place(best.place),
            "edges": math.log1p(len(edges)),
        }
        for edge in edges:
            strength = _place(edge.place) if edge.way == "open part" else edge.strength
            signals[edge.way] = max(strength, signals.get(edge.way, 0))
        if (fit := lead.fits.get(source)) is not None:
            signals |= {"open judged": 1, "open fit": fit / 10, "open gap": (fit - self._best_fits[source]) / 10}
        return signals


def strongest(edges: list[Edge]) -> Edge:
    """An author's link before a mention, and so on down `Way`."""
    return max(edges, key=lambda edge: (-WAYS.index(edge.way), edge.cue + edge.strength + edge.marked / 4))
