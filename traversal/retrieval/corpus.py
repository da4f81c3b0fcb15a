"""What one run can see of the store, with what it has looked up so far."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from traversal.documents import Module, Passage, View
from traversal.models.embedders import Embedder
from traversal.models.local import Ranker
from traversal.retrieval import years
from traversal.store import Store
from traversal.store.vectors import Vector
from traversal.text import words


@dataclass(frozen=True)
class Known:
    passage: Passage
    vector: Vector
    twin: int
    terms: frozenset[str]
    title_terms: frozenset[str]
    heading_terms: frozenset[str]


class Corpus:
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
        self._embedder = embedder
        self._modules = {module.id: module for module in view.modules}
        self._known: dict[int, Known] = {}
        self._vectors: dict[str, Vector] = {}
        self.memo: dict[object, Any] = {}
        """Signals that stay the same from turn to turn."""

    def narrowed(self, modules: Iterable[Module], record: bool = True) -> "Corpus":
        """It shares all that has been looked up."""
        narrow, ids = copy.copy(self), {module.id for module in modules}
        narrow.view = replace(self.scope, modules=tuple(m for m in self.scope.modules if m.id in ids))
        self.consulted.update(ids if record else ())
        return narrow

    def reach(self, ids: list[int]) -> list[int]:
        """Notes that a link has led to these passages, whichever of them the walk takes."""
        if len(self.view.modules) < len(self.scope.modules):
            self.consulted.update(self.store.catalog.modules_of(ids))
        return ids

    def know(self, ids: Iterable[int]) -> dict[int, Known]:
        """Without passages that are out of view, or that another process has deleted."""
        ids = list(ids)
        if new := [id for id in ids if id not in self._known]:
            with self.store.database.snapshot():
                vectors, twins = self.store.vectors.of(new), self.store.catalog.content_hashes(new)
                passages = self.store.catalog.passages(self.scope, new)
                terms = self.store.keywords.of(passages.values())
                self.consulted.update(passage.module_id for passage in passages.values())
                for id, p in passages.items():
                    place = words.term_set(p.title), words.term_set(p.heading)
                    self._known[id] = Known(p, vectors[id], twins[id], terms[id], *place)
        return {id: self._known[id] for id in ids if id in self._known}

    def passages(self, ids: Iterable[int]) -> list[Passage]:
        return [known.passage for known in self.know(ids).values()]

    def module(self, passage: Passage) -> Module:
        return self._modules[passage.module_id]

    def embed(self, text: str) -> Vector:
        if text not in self._vectors:
            self.embed_all([text])
        return self._vectors[text]

    def embed_all(self, texts: Sequence[str]) -> Vector:
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new, self._embedder.embed(new, asked=True), strict=True))
        return np.array([self._vectors[text] for text in texts])

    def closest(self, ids: Iterable[int], vector: Vector, k: int) -> list[int]:
        vectors = self.store.vectors.of(ids)
        return sorted(vectors, key=lambda id: (-float(vectors[id] @ vector), id))[:k]

    def entries(self, ids: list[int], question: str, vector: Vector, k: int) -> list[int]:
        """Where to enter a page: the `k` nearest passages, and as many again that fit the question's years."""
        if not (asked := years.years(words.term_set(question))) or len(ids) <= k:
            return self.closest(ids, vector, k)
        known = self.know(self.closest(ids, vector, 60))
        merits = {id: sum(years.fit(asked, years.years(k.terms))) + 8 * k.vector @ vector for id, k in known.items()}
        return list(dict.fromkeys([*list(known)[:k], *sorted(known, key=lambda id: -merits[id])[: k + 2]]))

    def by_vector(self, vector: Vector, k: int) -> list[int]:
        found = [id for m in self.view.modules for id in self.store.vectors.nearest(self.view, m, vector, k)]
        return found if len(self.view.modules) == 1 else self.closest(found, vector, k)

    def by_keyword(self, terms: list[str], k: int, names: list[str] | None = None) -> list[int]:
        """BM25 scores of two modules cannot be compared, so their hits merge by the terms they hold."""
        lists = [self.store.keywords.search(self.view, m, terms, k, names or ()) for m in self.view.modules]
        if len(lists) == 1:
            return lists[0]
        places = {id: place for found in lists for place, id in enumerate(found)}
        known = self.know(places)
        return sorted(known, key=lambda id: (-len(known[id].terms.intersection(terms)), places[id], id))[:k]

    def weights(self, module: Module, terms: Iterable[str]) -> dict[str, float]:
        """Each term's share of a question, by its rarity in the module. One that it lacks counts for little."""
        keywords = self.store.keywords
        raw = {t: keywords.rarity(module, t) if keywords.count(module, t) else 0.2 for t in sorted(set(terms))}
        total = sum(raw.values()) or 1
        return {term: weight / total for term, weight in raw.items()}
