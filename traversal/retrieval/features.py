"""Each lead as numbers: how it fits the question, what it adds to the loaded passages, how it was reached."""

import functools
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar, get_args

import numpy as np

from traversal.retrieval import years
from traversal.retrieval.candidates import Edge, Leads, Way
from traversal.retrieval.clauses import clauses
from traversal.retrieval.corpus import Corpus, Known
from traversal.retrieval.neighbours import hop_vector
from traversal.retrieval.scorer import Array
from traversal.text import words

T = TypeVar("T")
Columns = dict[str, Array]
WAYS: tuple[Way, ...] = get_args(Way)

_WANTS_NUMBER = re.compile(r"\b(when|how (many|much|old|long)|year|date|version|older|newer|first|earlier)\b", re.I)
_SOURCE = ("reached", *(f"source {x}" for x in ("chance", "first", "last", "reached", "named", "followed")))
_PATH = (
    *("open near", "open covers", "open filled", "hop near", "told covers", "source alike", "source leaves"),
    *("title in source", "name in title", "name words", "name told", "cue", "marked", "edge place", "edges"),
    *("own page", "by clause", *WAYS),
)


@dataclass(frozen=True)
class Table:
    rows: list[tuple[int, int | None]]
    """A lead, and the loaded passage that it was reached from; None for the search."""
    signals: Columns


def _places(places: Iterable[int | None]) -> Array:
    return np.array([0 if place is None else 2 / (place + 2) for place in places])


def _overlap(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / len(part) if part else 0


def strongest(edges: list[Edge]) -> Edge:
    """An author's link before a mention, and so on down `Way`."""
    return max(edges, key=lambda edge: (-WAYS.index(edge.way), edge.cue + edge.strength + edge.marked / 4))


class Measure:
    """Measures leads against one state of a walk. Arrays have a row for each lead, loaded ones too."""

    def __init__(self, corpus: Corpus, leads: Leads) -> None:
        self._corpus, self._leads = corpus, leads
        self._known = corpus.know(leads.all)
        self._all = [leads.all[id] for id in self._known]
        self._index = {id: row for row, id in enumerate(self._known)}
        self._loaded = [self._index[id] for id in leads.loaded if id in self._index]
        self._asked = sorted(words.term_set(leads.question))

    def _once(self, key: object, make: Callable[[], T]) -> T:
        memo, key = self._corpus.memo, (self._leads.question, key)
        if key not in memo:
            memo[key] = make()
        found: T = memo[key]
        return found

    def _mask(self, terms: frozenset[str]) -> list[bool]:
        return [term in terms for term in self._asked]

    def _weights(self, known: Known) -> dict[str, float]:
        module = self._corpus.module(known.passage)
        return self._once(("weights", module.id), lambda: self._corpus.weights(module, self._asked))

    def _share(self, known: Known, terms: frozenset[str]) -> float:
        return sum(weight for term, weight in self._weights(known).items() if term in terms)

    def table(self) -> Table:
        """Copies of a text that is loaded, or that another lead already offers, get no row."""
        twins = {self._known[id].twin for id in self._leads.loaded if id in self._known}
        rows: list[tuple[int, int | None]] = []
        for (id, known), lead in zip(self._known.items(), self._all, strict=True):
            if known.twin not in twins:
                twins.add(known.twin)
                sources = list(dict.fromkeys(edge.source for edge in lead.edges if edge.source in self._known))
                rows += [(id, source) for source in ([None, *sources] if lead.seeded or not sources else sources)]
        if not rows:
            return Table([], {})
        own, of_row = self._leads_alone(), [self._index[id] for id, _ in rows]
        signals = {name: np.broadcast_to(column, len(self._all))[of_row] for name, column in own.items()}
        return Table(rows, signals | self._reached(rows))

    def _fixed(self, known: Known) -> tuple[Array, Array, Array]:
        """The question's weights in its module, which terms it holds, and signals of the passage alone."""
        passage, weights = known.passage, self._weights(known)
        signals = [
            self._share(known, known.title_terms),
            self._share(known, known.heading_terms),
            _overlap(known.title_terms, words.term_set(self._leads.question)),
            passage.position == 0,
            passage.line != passage.last_line or passage.position > 2,
            math.log1p(len(known.terms)) / 4,
            min(1, len(passage.body) / (len(passage.text) + 1)),
            math.log1p(sum(term[0].isdigit() for term in known.terms)) / 2,
            passage.moment is not None,
            *years.fit(years.years(self._asked), years.years(known.terms)),
        ]
        return np.array(list(weights.values())), np.array(self._mask(known.terms), float), np.array(signals, float)

    def _leads_alone(self) -> Columns:
        question, known, leads = self._leads.question, list(self._known.values()), self._all
        fixed = [self._once(k.passage.id, functools.partial(self._fixed, k)) for k in known]
        self._weighed, self._holds, alone = (np.array(part) for part in zip(*fixed, strict=True))
        self._vectors = np.array([k.vector for k in known], float)
        near = self._vectors @ self._corpus.embed(question)
        judged, fit = np.array([x.fit is not None for x in leads], float), np.array([x.fit or 0 for x in leads]) / 10
        best_fit = max((lead.fit / 10 for lead in leads if lead.fit is not None), default=0)
        names = (
            "title covers",
            "heading covers",
            "title asked",
            "first",
            "in file",
            "length",
            "prose",
            "numbers",
            "episode",
        )
        signals = dict(zip((*names, *years.SIGNALS), alone.T, strict=True)) | {
            "near": near,
            "near gap": near - near.max(),
            "vector place": _places(lead.vector_place for lead in leads),
            "keyword place": _places(lead.keyword_place for lead in leads),
            "clause place": _places(lead.clause_place for lead in leads),
            "covers": (self._weighed * self._holds).sum(1),
            "named": np.array([lead.named_rarity for lead in leads], float),
            "named covers": np.array(
                [self._share(k, words.term_set(x.named)) if x.named else 0 for k, x in zip(known, leads, strict=True)]
            ),
            "question length": np.array(math.log1p(len(self._asked)) / 2),
            "wants number": np.array(float(bool(_WANTS_NUMBER.search(question)))),
            "best fit": np.array(best_fit),
            "judged": judged,
            "fit": fit,
            "fit gap": judged * (fit - best_fit),
        }
        return signals | self._by_clause() | self._by_company(signals) | self._beside_loaded()

    def _by_clause(self) -> Columns:
        """A passage that answers one clause well may fit the whole question poorly."""
        parts = self._once("clauses", lambda: clauses(self._leads.question) or [self._leads.question])
        near = self._vectors @ self._corpus.embed_all(parts).T
        masks = np.array([self._mask(words.term_set(part)) for part in parts], float).T
        covers = (self._weighed * self._holds) @ masks / np.maximum(self._weighed @ masks, 1e-9)
        return {
            "clauses": np.array(len(parts) - 1.0),
            "clause gap": (near - near.max(0)).max(1),
            "clause covers": covers.max(1),
            "clause nearer": (near - near[self._loaded].max(0, initial=0)).max(1),
            "clause adds": (covers - covers[self._loaded].max(0, initial=0)).max(1),
        }

    def _by_company(self, signals: Columns) -> Columns:
        """Hits on the same page, and next door, speak for a passage too."""
        passages = [known.passage for known in self._known.values()]
        # Episodes are one long page, and are nearly always added in order.
        places = [(p.document_id, p.position) if p.moment is None else (-p.module_id, p.id) for p in passages]
        numbers = [(*place, hash(p.title or p.id)) for place, p in zip(places, passages, strict=True)]
        page, at, title = np.array(numbers).T
        # Records with one title are parts of one page, in no known order.
        apart = np.where(page[:, None] == page, abs(at[:, None] - at), np.where(title[:, None] == title, 10, 10**6))
        votes = signals["vector place"] + signals["keyword place"] + signals["clause place"] / 2
        return {
            "page votes": np.log1p(((apart > 0) & (apart < 25)) @ votes),
            "beside votes": ((apart == 1) * votes).max(1),
            "before votes": (((apart == 1) & (at[:, None] > at)) * votes).max(1),
            "beside fit": np.where((apart == 1) * signals["judged"], signals["fit"] + 1.1, 0).max(1),
            "same document": (apart[:, self._loaded] < 25).any(1).astype(float),
        }

    def _beside_loaded(self) -> Columns:
        known, rows = list(self._known.values()), self._loaded
        chances, titles = [self._all[row].chance for row in rows], [known[row].title_terms for row in rows]
        named = frozenset[str]().union(*titles)
        still_open = self._weighed * (1 - self._holds[rows].max(0, initial=0))
        return {
            "start": np.array(float(not rows)),
            "loaded": np.array(min(len(rows), 4) / 4),
            "expected": np.array(sum(chances[:4]) / 3),
            "last chance": np.array(sum(chances[-1:]), float),
            "still open": still_open.sum(1),
            "adds": (still_open * self._holds).sum(1),
            "adds to first": (self._weighed * self._holds * (1 - self._holds[rows[:1]].max(0, initial=0))).sum(1),
            "newly named": np.array(
                [x.named_rarity * (1 - _overlap(words.term_set(x.named), named)) for x in self._all]
            ),
            "alike": (self._vectors @ self._vectors[rows].T).max(1, initial=0),
            "title alike": np.array([_overlap(k.title_terms, named) for k in known]),
            "sources": np.log1p([len({e.source for e in x.edges if e.name}) for x in self._all]),
        }

    def _reached(self, rows: list[tuple[int, int | None]]) -> Columns:
        leads = self._leads
        best_fits: dict[int, float] = {}
        for lead in self._all:
            for source, fit in lead.fits.items():
                best_fits[source] = max(fit, best_fits.get(source, -math.inf))
        origins = {
            id: [
                *(1, by.chance, id == leads.loaded[0], id == leads.loaded[-1], by.source is not None, by.named_rarity),
                sum(leads.all[other].chance for other in leads.loaded if leads.all[other].source == id),
            ]
            for id in leads.loaded
            if (by := leads.all[id])
        }
        names = (*_SOURCE, "open judged", "open fit", "open gap", *_PATH)
        table = np.zeros((len(rows), len(names)))
        for row, (id, origin) in enumerate(rows):
            if origin is not None:
                found = leads.all[id].fits.get(origin)
                judged = (0, 0, 0) if found is None else (1, found / 10, (found - best_fits[origin]) / 10)
                key = id, origin, leads.hops[origin].open_part, leads.hops[origin].query
                path = self._once(key, functools.partial(self._path, id, origin))
                table[row] = [*origins[origin], *judged, *path]
        return dict(zip(names, table.T, strict=True))

    def _path(self, id: int, source: int) -> list[float]:
        """In the order of `_PATH`."""
        corpus, known, origin, hop = self._corpus, self._known[id], self._known[source], self._leads.hops[source]
        edges = [edge for edge in self._leads.all[id].edges if edge.source == source]
        best, open_terms, told = strongest(edges), words.term_set(hop.open_part), words.term_set(hop.told)
        module = corpus.module(known.passage)
        rarities = self._once(
            (module.id, told), lambda: {t: corpus.store.keywords.rarity(module, t) ** 2 for t in told}
        )
        return [
            float(known.vector @ corpus.embed(hop.query)),
            self._share(known, known.terms & open_terms),
            _overlap(words.term_set(hop.query), known.terms),
            float(known.vector @ self._once((hop.query, hop.told), lambda: hop_vector(corpus, hop))),
            math.log1p(math.fsum(rarities[term] for term in told & known.terms)),
            float(known.vector @ origin.vector),
            self._share(known, open_terms),
            _overlap(known.title_terms, origin.terms),
            _overlap(words.term_set(best.name), known.title_terms | known.heading_terms),
            math.log1p(len(best.name.split())),
            max(_overlap(words.term_set(edge.name), told) for edge in edges),
            min(2, max(edge.cue for edge in edges)),
            best.marked,
            2 / (best.place + 2),
            math.log1p(len(edges)),
            known.passage.title == origin.passage.title,
            hop.query != hop.open_part,
            *(max((edge.strength for edge in edges if edge.way == way), default=0) for way in WAYS),
        ]
