"""What one run can see of the store, with what it has looked up so far."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

import numpy as np

from traversal.documents import Module, Passage, View
from traversal.models import Embedder, Ranker
from traversal.store import Store
from traversal.store.indexes.vectors import Vector
from traversal.text import languages, words

T = TypeVar("T")
HITS = 30
"""How many hits a search for a question takes."""
MOST_LOADED = 400
"""The most passages that are looked up to search among them. Of more, the store picks this many first."""

_UNKNOWN_TERM_WEIGHT = 0.2


@dataclass(frozen=True)
class Known:
    """A passage, with what its features are made from."""

    passage: Passage
    vector: Vector
    content_hash: int
    """The same for copies of one text."""
    terms: frozenset[str]
    sequence: str
    """The terms in order, with a space on either side of each."""
    size: int
    """How many those are."""
    title_terms: frozenset[str]
    heading_terms: frozenset[str]


class Corpus:
    """A run's way to the store and the models. It caches passages and vectors, and any call of it may block."""

    def __init__(
        self, store: Store, view: View, embedder: Embedder, ranker: Ranker, now: datetime, routes: bool = True
    ) -> None:
        """`now` is in the store's time zone."""
        self.store, self.ranker, self.now, self.routes = store, ranker, now, routes
        self.scope = self.view = view
        """`scope` is all that the run may reach; `view`, the modules of it that one agent searches."""
        self.consulted: set[int] = set()
        """By any agent of the run: searched, or reached by a link."""
        self.today = now.date()
        self.embedder = embedder
        self._modules = {module.id: module for module in view.modules}
        self._known: dict[int, Known] = {}
        self._vectors: dict[str, Vector] = {}
        self._passage_vectors: dict[int, Vector] = {}
        self.memo: dict[object, Any] = {}
        """What stays the same from turn to turn."""
        self.corrections: dict[str, str] = {}
        """The typos that any search of the run has corrected."""

    def once(self, key: object, make: Callable[[], T]) -> T:
        """What `make` returns, which is kept for the run. A corpus that can reach fewer passages keeps its own."""
        key = key, self.scope.only
        if key not in self.memo:
            self.memo[key] = make()
        value: T = self.memo[key]
        return value

    def narrowed(self, modules: Iterable[Module], record: bool = True) -> "Corpus":
        """One that searches only these modules, and shares all that has been looked up."""
        narrow, ids = copy.copy(self), {module.id for module in modules}
        narrow.view = replace(self.scope, modules=tuple(module for module in self.scope.modules if module.id in ids))
        if record:
            self.consulted.update(ids)
        return narrow

    def restricted(self, passages: Iterable[int] | None) -> "Corpus":
        """One that can reach only these passages, and shares all that has been looked up. None changes nothing."""
        if passages is None:
            return self
        restricted, only = copy.copy(self), frozenset(passages)
        modules = set(self.store.catalog.modules_of(only))
        in_scope = tuple(module for module in self.scope.modules if module.id in modules)
        restricted.scope = restricted.view = replace(self.scope, modules=in_scope, only=only)
        return restricted

    def reach(self, ids: list[int]) -> list[int]:
        """Notes that a link has led to these passages, whichever of them the walk takes."""
        if len(self.view.modules) < len(self.scope.modules):
            self.consulted.update(self.store.catalog.modules_of(ids))
        return ids

    def know(self, ids: Iterable[int]) -> dict[int, Known]:
        """Looks passages up, leaving out those that are not in scope or that another process has deleted."""
        ids = [id for id in ids if self.scope.only is None or id in self.scope.only]
        if new := [id for id in ids if id not in self._known]:
            self._look_up(new)
        return {id: self._known[id] for id in ids if id in self._known}

    def _look_up(self, ids: list[int]) -> None:
        for id, (passage, (blob, content_hash, sequence)) in self.store.catalog.indexed(self.scope, ids).items():
            self.consulted.add(passage.module_id)
            vector = self._passage_vectors[id] = np.frombuffer(blob, np.float32)
            title_terms, heading_terms = words.term_set(passage.title), words.term_set(passage.heading)
            terms = sequence.split()
            self._known[id] = Known(
                passage, vector, content_hash, frozenset(terms), sequence, len(terms), title_terms, heading_terms
            )

    def passages(self, ids: Iterable[int]) -> list[Passage]:
        """As `know`, but only the passages, in the order given."""
        return [known.passage for known in self.know(ids).values()]

    def pages(self, documents: Iterable[int]) -> dict[int, list[int]]:
        """The passages in scope of each of these documents, in reading order."""
        known, wanted = self.once("pages", dict[int, list[int]]), list(documents)
        if new := [document for document in wanted if document not in known]:
            known |= self.store.catalog.passages_by_document(self.scope, new)
        return {document: known[document] for document in wanted}

    def module(self, passage: Passage) -> Module:
        """The module that holds a passage."""
        return self._modules[passage.module_id]

    def embed(self, text: str) -> Vector:
        """The vector of a question or query."""
        if text not in self._vectors:
            self.embed_all([text])
        return self._vectors[text]

    def embed_all(self, texts: Sequence[str]) -> Vector:
        """The vectors of several queries, made in one batch."""
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self.embedder.embed(new, asked=True), strict=True))
        return np.array([self._vectors[text] for text in texts])

    def vectors(self, ids: Iterable[int]) -> dict[int, Vector]:
        """The vectors of those of these passages that still exist."""
        ids, known = list(ids), self._passage_vectors
        if new := [id for id in ids if id not in known]:
            known.update(self.store.vectors.of(new))
        return {id: known[id] for id in ids if id in known}

    def closest(self, ids: Iterable[int], vector: Vector, k: int) -> list[int]:
        """The `k` of these passages that are nearest to a vector."""
        vectors = self.vectors(ids)
        similarities = (np.array(list(vectors.values())) @ vector).tolist() if vectors else []
        return [id for _, id in sorted((-one, id) for one, id in zip(similarities, vectors, strict=True))[:k]]

    def by_vector(self, vector: Vector, k: int = HITS) -> list[int]:
        """A vector search of the modules in view."""

        def search() -> list[int]:
            hits = []
            for module in self.view.modules:
                hits += self.store.vectors.nearest(self.view, module, vector, k)
            return hits if len(self.view.modules) == 1 else self.closest(hits, vector, k)

        return self.once((vector.tobytes(), k, self.view.modules), search)

    def search_terms(self, text: str) -> list[str]:
        """What to search the keyword index for: a text's terms, and its stems in each language of the view."""
        terms = words.terms(text)
        for language in self.once(("languages", self.view.modules), self._languages):
            terms += languages.stems(text, language)
        return terms

    def _languages(self) -> list[str]:
        return sorted({language for module in self.view.modules for language in self.store.keywords.languages(module)})

    def counts(self, phrases: Iterable[str]) -> dict[str, int]:
        """How many passages of the modules in view have each term or phrase."""
        counts = dict.fromkeys(phrases, 0)
        for module in self.view.modules:
            for phrase, count in self.store.keywords.counts(module, counts).items():
                counts[phrase] += count
        return counts

    def having_rarest(self, words_by_forms: Iterable[frozenset[str]]) -> set[int]:
        """All the passages in scope with any form of the rarest of some words. Only these can have all the words."""
        rarest = min(words_by_forms, key=lambda forms: sum(self.counts(forms).values()))
        return {one.id for form in rarest for one in self.store.contents.texts(self.scope, [form])}

    def by_keyword(self, terms: list[str], k: int = HITS) -> list[int]:
        """A keyword search of the modules in view."""

        def search() -> list[int]:
            lists = [self.store.keywords.search(self.view, module, terms, k) for module in self.view.modules]
            return self._merged(lists, terms, k)

        return self.once((tuple(terms), k, self.view.modules), search)

    def by_keyword_each(self, terms: list[str], k: int, names: Sequence[str]) -> list[list[int]]:
        """For each of some phrases, a keyword search among the passages that have it."""
        keywords, view = self.store.keywords, self.view
        by_module = [keywords.search_each(view, module, terms, k, names) for module in view.modules]
        return [self._merged([lists[index] for lists in by_module], terms, k) for index in range(len(names))]

    def _merged(self, lists: list[list[int]], terms: list[str], k: int) -> list[int]:
        if len(lists) == 1:
            return lists[0]
        # BM25 scores of two modules cannot be compared, so their hits merge by the terms they hold.
        places: dict[int, int] = {}
        for hits in lists:
            places |= {id: place for place, id in enumerate(hits)}
        known = self.know(places)
        return sorted(known, key=lambda id: (-len(known[id].terms.intersection(terms)), places[id], id))[:k]

    def weights(self, module: Module, terms: Iterable[str]) -> dict[str, float]:
        """Each term's share of a question, by its rarity in the module. One that it lacks counts for little."""
        keywords, raw = self.store.keywords, {}
        for term, count in keywords.counts(module, sorted(set(terms))).items():
            raw[term] = keywords.rarity(module, term) if count else _UNKNOWN_TERM_WEIGHT
        total = sum(raw.values()) or 1
        return {term: weight / total for term, weight in raw.items()}
