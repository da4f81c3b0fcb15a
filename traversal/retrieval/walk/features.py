"""Each candidate as named numbers, and the fitted logistic model that turns such numbers into a probability.

To add a feature, give it a name and a value in the group that it belongs to, and run `benchmarks/fit.py`. The scorer
takes features by name, so until then it passes the new one over. None may tell one format of file from another, or
the weights would learn which benchmark they are on.
"""

import functools
import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from traversal.models.calibration import FEATURE_UNIT
from traversal.retrieval import speakers
from traversal.retrieval.corpus import Corpus, Known
from traversal.retrieval.walk.candidates import Candidates
from traversal.retrieval.walk.neighbours import hop_vector
from traversal.text import dates, words
from traversal.text.questions import halves

T = TypeVar("T")
Array = NDArray[np.float64]
Columns = dict[str, Array]
Values = dict[str, float]

_WINDOW = 12
"""Terms: about a sentence."""
_NEAR = 5
"""Passages that are fewer positions apart count as near."""
_TEMPERATURE = 2.0
"""Of the softmax over rerank scores."""
_TELLING_WAYS = ("backlink", "mention", "shared name", "follow-up")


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


def _reciprocal_rank(place: int | None) -> float:
    return 0 if place is None else 2 / (place + 2)


def _reciprocal_ranks(places: Iterable[int | None]) -> Array:
    return np.array(list(map(_reciprocal_rank, places)), float)


def _overlap(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / len(part) if part else 0


def _best_window(terms: list[str], weights: Mapping[str, float]) -> float:
    """The most of a question that stands within a few terms."""
    matches = [(at, term) for at, term in enumerate(terms) if term in weights]
    best = 0.0
    for first, (start, _) in enumerate(matches):
        near = {term: weights[term] for at, term in matches[first : first + _WINDOW] if at < start + _WINDOW}
        best = max(best, sum(near.values()))
    return best


class FeatureExtractor:
    """Measures candidates against one state of a walk. Its arrays have a row for each, loaded ones too."""

    def __init__(self, corpus: Corpus, candidates: Candidates) -> None:
        self._corpus, self._candidates, self._query = corpus, candidates, candidates.searched
        self._question = self._query.text
        self._memo: dict[object, Any] = corpus.once(("features", self._query.whole, self._question), dict)
        self._known = corpus.know(candidates.by_id)
        self._each = [candidates.by_id[id] for id in self._known]
        self._index = {id: index for index, id in enumerate(self._known)}
        self._loaded = [self._index[id] for id in candidates.loaded if id in self._index]
        self._terms = sorted(words.term_set(self._question))
        self._vectors = np.array([known.vector for known in self._known.values()])
        self._rivals = np.ones(len(self._each), bool)
        """Those that the others are measured against."""
        if self._query.is_confined:
            inside = np.array([not self._query.is_outside(known.passage) for known in self._known.values()])
            self._rivals = inside if inside.any() else self._rivals

    def table(self) -> FeatureTable:
        """Every feature of every way to a waiting candidate."""
        rows = self._rows()
        if not rows:
            return FeatureTable([], {})
        own = self._of_passages() | self._of_search() | self._of_reranking() | self._of_progress()
        own |= self._of_company(own)
        indexes = [self._index[row.id] for row in rows]
        features = {name: np.broadcast_to(column, len(self._each))[indexes] for name, column in own.items()}
        return FeatureTable(rows, features | self._of_routes(rows))

    def _rows(self) -> list[Row]:
        """Copies of a text that is loaded, or that another candidate already offers, get no row."""
        seen_texts = {self._known[id].content_hash for id in self._candidates.loaded if id in self._known}
        ids, rows = list(self._known), []
        # Of two copies, the one in the source that the question names is offered.
        for index in np.argsort(~self._rivals, kind="stable").tolist():
            id, candidate = ids[index], self._each[index]
            if self._known[id].content_hash in seen_texts:
                continue
            seen_texts.add(self._known[id].content_hash)
            sources = dict.fromkeys(edge.source for edge in candidate.edges if edge.source in self._known)
            if not sources or candidate.is_seed:
                rows.append(Row(id, None))
            rows += [Row(id, source) for source in sources]
        return rows

    def _once(self, key: object, make: Callable[..., T], *arguments: object) -> T:
        """Keeps what stays the same from one step of the walk to the next."""
        if key not in self._memo:
            self._memo[key] = make(*arguments)
        value: T = self._memo[key]
        return value

    def _weights(self, known: Known) -> dict[str, float]:
        """Each term's share of the question, by its rarity in the passage's module."""
        module = self._corpus.module(known.passage)
        return self._once(("weights", module.id), self._corpus.weights, module, self._terms)

    def _distances(self) -> Array:
        """How many positions apart each two candidates stand."""
        places = []
        for known in self._known.values():
            passage = known.passage
            # Episodes are one long page, and are nearly always added in order.
            is_episode = passage.moment is not None
            places.append((-passage.module_id, passage.id) if is_episode else (passage.document_id, passage.position))
        pages, positions = np.array(places).T
        return np.where(pages[:, None] == pages, abs(positions[:, None] - positions), math.inf)

    # The groups of features

    def _of_passages(self) -> Columns:
        columns = _columns([self._once(id, self._of_passage, known) for id, known in self._known.items()])
        # Against the others, so that it says nothing of how a format is cut into passages.
        return columns | {"size": columns["size"] - np.median(columns["size"])}

    def _of_passage(self, known: Known) -> Values:
        """What a passage and the question show alone, whatever else the walk has found."""
        asked = self._once("years", dates.years, self._terms)
        stated = dates.years(known.terms) if asked else []
        return {
            "size": math.log1p(known.size) / 2,
            "window covers": _best_window(known.sequence.split(), self._weights(known)),
            "speaker": speakers.share_of_named(self._question, known.passage),
            "asks year": bool(asked),
            # A state is mostly told where it begins.
            "first year": bool(stated) and asked[0] in stated,
            "years around": bool(stated) and stated[0] <= asked[0] and asked[-1] <= stated[-1],
        }

    def _of_search(self) -> Columns:
        """How the searches found it. A passage that answers one clause well may fit the whole question poorly."""
        parts = self._once("clauses", halves, self._question) or [self._question]
        similarities = self._vectors @ self._corpus.embed_all([self._question, *parts]).T
        gaps = np.minimum(0, similarities - similarities[self._rivals].max(0))
        return {
            "similarity gap": gaps[:, 0],
            "clause gap": gaps[:, 1:].max(1),
            "vector place": _reciprocal_ranks(candidate.vector_place for candidate in self._each),
            "keyword place": _reciprocal_ranks(candidate.keyword_place for candidate in self._each),
            "clause place": _reciprocal_ranks(candidate.clause_place for candidate in self._each),
            "question length": np.array(math.log1p(len(self._terms)) / 2),
        }

    def _of_reranking(self) -> Columns:
        """What the ranker made of it for the whole question, beside the others that it has read."""
        is_reranked = np.array([candidate.rerank_score is not None for candidate in self._each])
        scores = np.array([candidate.rerank_score or 0 for candidate in self._each])
        rivals = scores[is_reranked & self._rivals]
        best = max(rivals, default=0)
        gaps = is_reranked * np.minimum(0, scores - best)
        odds = is_reranked * np.exp(gaps / _TEMPERATURE)
        return {
            "best rerank": np.array(best / FEATURE_UNIT),
            "rerank gap": gaps / FEATURE_UNIT,
            "rerank place": is_reranked * 2 / (2 + (rivals > scores[:, None]).sum(1)),
            "rerank share": odds / max(1, odds[self._rivals].sum()),
        }

    def _of_company(self, own: Columns) -> Columns:
        """A subject runs over several passages, so hits close by speak for a passage too."""
        votes = own["vector place"] + own["keyword place"] + own["clause place"] / 2
        distances = self._distances()
        nearness = ((distances > 0) & (distances < _NEAR)) / np.maximum(1, distances)
        term_rows = [self._once(("terms", id), self._term_row, known) for id, known in self._known.items()]
        weights, has_term = map(np.array, zip(*term_rows, strict=True))
        has_term_nearby = (distances <= 1) @ has_term > 0
        return {
            "near votes": np.log1p(nearness @ votes),
            "nearby covers": (weights * has_term_nearby).sum(1),
        }

    def _term_row(self, known: Known) -> tuple[Array, Array]:
        """The weight of each of the question's terms, and whether the passage has it."""
        weights = self._weights(known)
        return np.array(list(weights.values())), np.array([term in known.terms for term in weights], float)

    def _of_progress(self) -> Columns:
        """How far the walk has come, and what the passage adds to those that are loaded."""
        known, loaded = list(self._known.values()), self._loaded
        probabilities = [self._each[index].probability for index in loaded]
        title_terms = frozenset[str]().union(*(known[index].title_terms for index in loaded))
        open_terms = words.term_set(self._question) - (known[loaded[0]].terms if loaded else set())
        adds, newly_named, naming_sources = [], [], []
        for one, candidate in zip(known, self._each, strict=True):
            adds.append(math.fsum(map(self._weights(one).__getitem__, open_terms & one.terms)))
            newly_named.append(candidate.named_rarity * (1 - _overlap(words.term_set(candidate.named), title_terms)))
            naming_sources.append(len({edge.source for edge in candidate.edges if edge.name}))
        return {
            "expected": np.array(sum(probabilities[:4]) / 3),
            "last probability": np.array(sum(probabilities[-1:]), float),
            "adds to first": np.array(adds),
            "newly named": np.array(newly_named),
            "sources": np.log1p(naming_sources),
        }

    def _of_routes(self, rows: list[Row]) -> Columns:
        """How a loaded passage leads to it. Before any does, these are left out, which the scorer takes as zeros."""
        by_id = self._candidates.by_id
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
            hop_score = by_id[id].hop_scores.get(source)
            odds = 0 if hop_score is None else math.exp((hop_score - best_scores[source]) / _TEMPERATURE)
            of_path = self._once((id, source, self._candidates.hops[source].query), self._of_path, id, source)
            values.append(of_source[source] | {"hop rerank": odds} | of_path)
        return _columns(values)

    def _of_source(self, id: int) -> Values:
        by_id, loaded = self._candidates.by_id, self._candidates.loaded
        return {
            "reached": 1,
            "source followed": sum(by_id[other].probability for other in loaded if by_id[other].route.source == id),
        }

    def _of_path(self, id: int, source_id: int) -> Values:
        candidate, hop = self._candidates.by_id[id], self._candidates.hops[source_id]
        known, source = self._known[id], self._known[source_id]
        edges = candidate.edges_from(source_id)
        follow_up = self._once((hop.query, hop.new_words), hop_vector, self._corpus, hop)
        strengths = {way: max((edge.strength for edge in edges if edge.way == way), default=0) for way in _TELLING_WAYS}
        # An edge to what the search has found anyway is no news, and leaves it in the search's order.
        news = 1 - max(map(_reciprocal_rank, (candidate.vector_place, candidate.keyword_place)))
        return {
            "hop similarity": float(known.vector @ follow_up),
            "source alike": float(known.vector @ source.vector),
            "cue": news * min(2, max(edge.cue * edge.strength for edge in edges)),
            "mention by named": news * strengths["mention"] * self._candidates.by_id[source_id].named_rarity,
            **{way: news * strength for way, strength in strengths.items()},
        }


@dataclass(frozen=True)
class Scorer:
    """The log-odds are the bias, and the sum of each feature times its weight."""

    weights: Mapping[str, float]
    bias: float
    fitted_on: Mapping[str, int] = field(default_factory=dict)
    """How many questions of each set."""

    def probabilities(self, features: Mapping[str, Array]) -> Array:
        """The probability for each row of these columns. A feature that is not given is 0."""
        logits = np.full(max(map(len, features.values()), default=1), self.bias, float)
        for name, weight in self.weights.items():
            if name in features:
                logits += weight * features[name]
        return np.asarray(1 / (1 + np.exp(-logits.clip(-30, 30))))

    @staticmethod
    @functools.cache
    def load(path: Path) -> "Scorer":
        """The scorer that `save` wrote."""
        return Scorer(**json.loads(path.read_text(encoding="utf-8")))

    def save(self, path: Path) -> None:
        """Writes it as JSON."""
        weights = {name: round(weight, 3) for name, weight in self.weights.items()}
        saved = {"fitted_on": self.fitted_on, "bias": round(self.bias, 3), "weights": weights}
        path.write_text(json.dumps(saved, indent=1) + "\n", encoding="utf-8")
