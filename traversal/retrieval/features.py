"""Each candidate as named numbers: how it fits the question, what it adds to what is loaded, how it was reached.

To add a feature, give it a name and a value in the group that it belongs to, and run `benchmarks/fit.py`. The scorer
takes features by name, so until then it passes the new one over.
"""

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from traversal.models.calibration import FEATURE_UNIT, UNRELATED
from traversal.retrieval import years
from traversal.retrieval.candidates import WAYS, Candidates
from traversal.retrieval.clauses import clauses
from traversal.retrieval.corpus import Corpus, Known
from traversal.retrieval.neighbours import hop_vector
from traversal.retrieval.scorer import Array
from traversal.text import words

T = TypeVar("T")
Columns = dict[str, Array]
Values = dict[str, float]

_WANTS_NUMBER = re.compile(r"\b(when|how (many|much|old|long)|year|date|version|older|newer|first|earlier)\b", re.I)
_SAME_PAGE = 25
"""Passages that are fewer positions apart count as one page."""


class Row(NamedTuple):
    """One way to a candidate: from a loaded passage, or from the search if `source` is None."""

    id: int
    source: int | None


@dataclass(frozen=True)
class FeatureTable:
    """A column of values for each feature, with an entry for each row."""

    rows: list[Row]
    features: Columns


def _columns(rows: Sequence[Mapping[str, float]]) -> Columns:
    """Rows of named values as named columns. The rows come from one function; an empty one is all zeros."""
    names = next((list(row) for row in rows if row), [])
    zeros = [0.0] * len(names)
    table = np.array([list(row.values()) or zeros for row in rows], float)
    return dict(zip(names, table.T, strict=True))


def _reciprocal_ranks(places: Iterable[int | None]) -> Array:
    return np.array([0 if place is None else 2 / (place + 2) for place in places])


def _overlap(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / len(part) if part else 0


class FeatureExtractor:
    """Measures candidates against one state of a walk. Its arrays have a row for each, loaded ones too."""

    def __init__(self, corpus: Corpus, candidates: Candidates) -> None:
        self._corpus, self._candidates, self._question = corpus, candidates, candidates.question
        self._known = corpus.know(candidates.by_id)
        self._each = [candidates.by_id[id] for id in self._known]
        self._index = {id: index for index, id in enumerate(self._known)}
        self._loaded = [self._index[id] for id in candidates.loaded if id in self._index]
        self._terms = sorted(words.term_set(self._question))
        self._vectors = np.array([known.vector for known in self._known.values()], float)
        term_rows = [self._once(("terms", id), functools.partial(self._term_row, id)) for id in self._known]
        self._term_weights = np.array([weights for weights, _ in term_rows])
        """For each candidate, each question term's weight in its module."""
        self._has_term = np.array([present for _, present in term_rows])

    def table(self) -> FeatureTable:
        """Every feature of every way to a waiting candidate."""
        rows = self._rows()
        if not rows:
            return FeatureTable([], {})
        own = self._of_passages() | self._of_search() | self._of_reranking() | self._of_clauses()
        own |= self._of_company(own) | self._of_progress()
        indexes = [self._index[row.id] for row in rows]
        features = {name: np.broadcast_to(column, len(self._each))[indexes] for name, column in own.items()}
        return FeatureTable(rows, features | self._of_routes(rows))

    def _rows(self) -> list[Row]:
        """Copies of a text that is loaded, or that another candidate already offers, get no row."""
        seen_texts = {self._known[id].content_hash for id in self._candidates.loaded if id in self._known}
        rows = []
        for (id, known), candidate in zip(self._known.items(), self._each, strict=True):
            if known.content_hash in seen_texts:
                continue
            seen_texts.add(known.content_hash)
            sources = dict.fromkeys(edge.source for edge in candidate.edges if edge.source in self._known)
            if candidate.is_seed or not sources:
                rows.append(Row(id, None))
            rows += [Row(id, source) for source in sources]
        return rows

    def _once(self, key: object, make: Callable[[], T]) -> T:
        """Keeps what stays the same from one step of the walk to the next."""
        memo, key = self._corpus.memo, (self._question, key)
        if key not in memo:
            memo[key] = make()
        value: T = memo[key]
        return value

    def _mask(self, terms: frozenset[str]) -> Array:
        return np.array([term in terms for term in self._terms], float)

    def _weights(self, known: Known) -> dict[str, float]:
        module = self._corpus.module(known.passage)
        return self._once(("weights", module.id), lambda: self._corpus.weights(module, self._terms))

    def _term_row(self, id: int) -> tuple[Array, Array]:
        known = self._known[id]
        return np.array(list(self._weights(known).values())), self._mask(known.terms)

    def _share(self, known: Known, terms: frozenset[str]) -> float:
        """How much of the question these terms make up, by the weights of the passage's module."""
        return sum(weight for term, weight in self._weights(known).items() if term in terms)

    # The groups of features

    def _of_passages(self) -> Columns:
        return _columns([self._once(id, functools.partial(self._of_passage, id)) for id in self._known])

    def _of_passage(self, id: int) -> Values:
        """What a passage and the question show alone, whatever else the walk has found."""
        known = self._known[id]
        passage = known.passage
        return {
            "title covers": self._share(known, known.title_terms),
            "heading covers": self._share(known, known.heading_terms),
            "title asked": _overlap(known.title_terms, words.term_set(self._question)),
            "first": passage.position == 0,
            "in file": passage.line != passage.last_line or passage.position > 2,
            "length": math.log1p(len(known.terms)) / 4,
            "prose": min(1, len(passage.body) / (len(passage.text) + 1)),
            "numbers": math.log1p(sum(term[0].isdigit() for term in known.terms)) / 2,
            "episode": passage.moment is not None,
            **years.features(years.years(self._terms), years.years(known.terms)),
        }

    def _of_search(self) -> Columns:
        """How the searches for the question found it."""
        similarity = self._vectors @ self._corpus.embed(self._question)
        named_covers = [
            self._share(known, words.term_set(candidate.named)) if candidate.named else 0
            for known, candidate in zip(self._known.values(), self._each, strict=True)
        ]
        return {
            "similarity": similarity,
            "similarity gap": similarity - similarity.max(),
            "vector place": _reciprocal_ranks(candidate.vector_place for candidate in self._each),
            "keyword place": _reciprocal_ranks(candidate.keyword_place for candidate in self._each),
            "clause place": _reciprocal_ranks(candidate.clause_place for candidate in self._each),
            "covers": (self._term_weights * self._has_term).sum(1),
            "named": np.array([candidate.named_rarity for candidate in self._each], float),
            "named covers": np.array(named_covers),
            "question length": np.array(math.log1p(len(self._terms)) / 2),
            "wants number": np.array(float(bool(_WANTS_NUMBER.search(self._question)))),
        }

    def _of_reranking(self) -> Columns:
        """What the ranker made of it for the whole question, if it has read it."""
        is_reranked = np.array([candidate.rerank_score is not None for candidate in self._each])
        scores = np.array([candidate.rerank_score or 0 for candidate in self._each]) / FEATURE_UNIT
        best = max(scores[is_reranked], default=0)
        return {
            "best rerank": np.array(best),
            "reranked": is_reranked.astype(float),
            "rerank": scores,
            "rerank gap": is_reranked * (scores - best),
        }

    def _of_clauses(self) -> Columns:
        """A passage that answers one clause well may fit the whole question poorly."""
        parts = self._once("clauses", lambda: clauses(self._question) or [self._question])
        similarity = self._vectors @ self._corpus.embed_all(parts).T
        masks = np.array([self._mask(words.term_set(part)) for part in parts]).T
        covers = (self._term_weights * self._has_term) @ masks / np.maximum(self._term_weights @ masks, 1e-9)
        return {
            "clauses": np.array(len(parts) - 1.0),
            "clause gap": (similarity - similarity.max(0)).max(1),
            "clause covers": covers.max(1),
            "clause nearer": (similarity - similarity[self._loaded].max(0, initial=0)).max(1),
            "clause adds": (covers - covers[self._loaded].max(0, initial=0)).max(1),
        }

    def _of_company(self, own: Columns) -> Columns:
        """Hits on the same page, and next door, speak for a passage too."""
        places = []
        for known in self._known.values():
            passage = known.passage
            # Episodes are one long page, and are nearly always added in order.
            is_episode = passage.moment is not None
            page = (-passage.module_id, passage.id) if is_episode else (passage.document_id, passage.position)
            places.append((*page, hash(passage.title or passage.id)))
        pages, positions, titles = np.array(places).T
        # Records with one title are parts of one page, in no known order.
        between_records = np.where(titles[:, None] == titles, 10, 10**6)
        distance = np.where(pages[:, None] == pages, abs(positions[:, None] - positions), between_records)
        is_beside, is_before = distance == 1, positions[:, None] > positions
        votes = own["vector place"] + own["keyword place"] + own["clause place"] / 2
        above_unrelated = own["rerank"] - UNRELATED / FEATURE_UNIT
        return {
            "page votes": np.log1p(((distance > 0) & (distance < _SAME_PAGE)) @ votes),
            "beside votes": (is_beside * votes).max(1),
            "before votes": ((is_beside & is_before) * votes).max(1),
            "beside rerank": np.where(is_beside * own["reranked"], above_unrelated, 0).max(1),
            "same document": (distance[:, self._loaded] < _SAME_PAGE).any(1).astype(float),
        }

    def _of_progress(self) -> Columns:
        """How far the walk has come, and what the passage adds to those that are loaded."""
        known, loaded, has_term = list(self._known.values()), self._loaded, self._has_term
        probabilities = [self._each[index].probability for index in loaded]
        title_terms = frozenset[str]().union(*(known[index].title_terms for index in loaded))
        still_open = self._term_weights * (1 - has_term[loaded].max(0, initial=0))
        open_after_first = 1 - has_term[loaded[:1]].max(0, initial=0)
        newly_named, naming_sources = [], []
        for candidate in self._each:
            newly_named.append(candidate.named_rarity * (1 - _overlap(words.term_set(candidate.named), title_terms)))
            naming_sources.append(len({edge.source for edge in candidate.edges if edge.name}))
        return {
            "start": np.array(float(not loaded)),
            "loaded": np.array(min(len(loaded), 4) / 4),
            "expected": np.array(sum(probabilities[:4]) / 3),
            "last probability": np.array(sum(probabilities[-1:]), float),
            "still open": still_open.sum(1),
            "adds": (still_open * has_term).sum(1),
            "adds to first": (self._term_weights * has_term * open_after_first).sum(1),
            "newly named": np.array(newly_named),
            "alike": (self._vectors @ self._vectors[loaded].T).max(1, initial=0),
            "title alike": np.array([_overlap(one.title_terms, title_terms) for one in known]),
            "sources": np.log1p(naming_sources),
        }

    def _of_routes(self, rows: list[Row]) -> Columns:
        """How a loaded passage leads to it. Before any does, these are left out, which the scorer takes as zeros."""
        of_source = {id: self._of_source(id) for id in self._candidates.loaded}
        best_scores: dict[int, float] = {}
        for candidate in self._each:
            for loaded, score in candidate.hop_scores.items():
                best_scores[loaded] = max(score, best_scores.get(loaded, -math.inf))
        values: list[Values] = []
        for id, source in rows:
            if source is None:
                values.append({})
                continue
            hop, hop_score = self._candidates.hops[source], self._candidates.by_id[id].hop_scores.get(source)
            of_reranking = {
                "open reranked": hop_score is not None,
                "open rerank": (hop_score or 0) / FEATURE_UNIT,
                "open gap": 0 if hop_score is None else (hop_score - best_scores[source]) / FEATURE_UNIT,
            }
            of_path = self._once((id, source, hop.open_part, hop.query), functools.partial(self._of_path, id, source))
            values.append(of_source[source] | of_reranking | of_path)
        return _columns(values)

    def _of_source(self, id: int) -> Values:
        by_id, loaded = self._candidates.by_id, self._candidates.loaded
        source = by_id[id]
        return {
            "reached": 1,
            "source probability": source.probability,
            "source first": id == loaded[0],
            "source last": id == loaded[-1],
            "source reached": source.route.source is not None,
            "source named": source.named_rarity,
            "source followed": sum(by_id[other].probability for other in loaded if by_id[other].route.source == id),
        }

    def _of_path(self, id: int, source_id: int) -> Values:
        corpus, candidate, hop = self._corpus, self._candidates.by_id[id], self._candidates.hops[source_id]
        known, source = self._known[id], self._known[source_id]
        edges, best = candidate.edges_from(source_id), candidate.strongest_edge(source_id)
        open_terms, new_terms = words.term_set(hop.open_part), words.term_set(hop.new_words)
        module, keywords = corpus.module(known.passage), corpus.store.keywords
        rarities = self._once((module.id, new_terms), lambda: {t: keywords.rarity(module, t) ** 2 for t in new_terms})
        follow_up = self._once((hop.query, hop.new_words), lambda: hop_vector(corpus, hop))
        strengths = dict.fromkeys(WAYS, 0.0)
        for edge in edges:
            strengths[edge.way] = max(edge.strength, strengths[edge.way])
        return {
            "open similarity": float(known.vector @ corpus.embed(hop.query)),
            "open covers": self._share(known, known.terms & open_terms),
            "open filled": _overlap(words.term_set(hop.query), known.terms),
            "hop similarity": float(known.vector @ follow_up),
            "new words covered": math.log1p(math.fsum(rarities[term] for term in new_terms & known.terms)),
            "source alike": float(known.vector @ source.vector),
            "source leaves": self._share(known, open_terms),
            "title in source": _overlap(known.title_terms, source.terms),
            "name in title": _overlap(words.term_set(best.name), known.title_terms | known.heading_terms),
            "name words": math.log1p(len(best.name.split())),
            "name in new words": max(_overlap(words.term_set(edge.name), new_terms) for edge in edges),
            "cue": min(2, max(edge.cue for edge in edges)),
            "marked": best.marked,
            "edge place": 2 / (best.place + 2),
            "edges": math.log1p(len(edges)),
            "own page": known.passage.title == source.passage.title,
            "by clause": hop.query != hop.open_part,
            **{str(way): strength for way, strength in strengths.items()},
        }
