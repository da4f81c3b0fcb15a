"""The passages that a loaded passage leads to."""

import math
from collections.abc import Iterator

import numpy as np

from traversal.documents import Passage
from traversal.ingest.formats.languages import is_code
from traversal.retrieval import names
from traversal.retrieval.candidates import Edge, Hop, Route, Way
from traversal.retrieval.corpus import Corpus
from traversal.store.learned_links import FADED
from traversal.store.vectors import Vector
from traversal.text import words

Edges = Iterator[tuple[int, Edge]]
"""Passages, each with the edge that leads to it."""

_MOST_NAMES = 12
_MOST_LINKS = 40
_CUE_WORDS = 7
_CUE_LETTERS = 5
"""Prefixes let "directed" be a cue for "director", which stems alone do not."""
_USER_LINK = "made by you"
_FOLLOW_UP_HITS = 11


def _discount(count: int) -> float:
    """A page that links to everything, or that everything links to, says little about any one."""
    return 1 / (1 + math.log(max(1, count)))


def hop_vector(corpus: Corpus, hop: Hop) -> Vector:
    """The vector of a follow-up search: what is still open, and to a lesser degree what was just found out."""
    query, new_words = corpus.embed_all([hop.query, hop.new_words or hop.query])
    return np.asarray(query + 0.7 * new_words, np.float32)


def learned_neighbours(corpus: Corpus, passage: Passage) -> Iterator[tuple[int, float, Route]]:
    """Where learned links and the user's own lead, each with a prior that its strength sets."""
    learned_links, owner = corpus.store.learned_links, corpus.view.owner
    for link in learned_links.of(passage.id, owner):
        other, strength = link.other(passage.id), link.strength(corpus.now)
        if corpus.know([other]) and strength >= FADED:
            yield other, 0.15 * strength, Route("learned link", source=passage.id)
    for document, is_linked in learned_links.user_links(passage.document_id, owner).items():
        if is_linked:
            for id in corpus.store.catalog.passages_in_document(corpus.scope, document, 0, 0):
                yield id, 0.3, Route("link", _USER_LINK, passage.id)


class Neighbours:
    """Finds the edges out of one loaded passage. Each kind of edge has a method, and `all` lists them."""

    def __init__(self, corpus: Corpus, passage: Passage, question: str, hop: Hop) -> None:
        self._corpus, self._passage, self._catalog, self._hop = corpus, passage, corpus.store.catalog, hop
        self._asked = words.term_set(question)
        self._open_terms = words.terms(f"{hop.open_part} {hop.query}")
        self._hop_vector = hop_vector(corpus, hop)
        self._vector = corpus.embed(hop.query) + corpus.embed(question)
        self._cues = {term[:_CUE_LETTERS] for term in self._asked - words.term_set(passage.title)}

    def all(self) -> Edges:
        """Every edge, bar those into documents that the user has unlinked from this one."""
        user_links = self._corpus.store.learned_links.user_links(self._passage.document_id, self._corpus.view.owner)
        unlinked = [document for document, is_linked in user_links.items() if not is_linked]
        barred = set(self._catalog.passages_in_documents(self._corpus.scope, unlinked, -1)) if unlinked else set()
        by_name = (self._links, self._definitions, self._backlinks, self._mentions, self._mentioned_in, self._shared)
        for find in (*by_name, self._next, self._follow_up):
            yield from ((id, edge) for id, edge in find() if id not in barred)
        for document, is_linked in user_links.items():
            for place, id in enumerate(self._page(document) if is_linked else ()):
                yield id, self._edge("link", _USER_LINK, place=place)

    def _edge(self, way: Way, name: str = "", strength: float = 1, place: int = 0, marked: bool = False) -> Edge:
        cue = self._cue(name) if name and way in ("link", "mention", "shared name") else 0
        return Edge(source=self._passage.id, way=way, name=name, strength=strength, place=place, marked=marked, cue=cue)

    def _cue(self, name: str) -> float:
        """How much of the question stands around a name in this passage. Nearer words count for more."""
        before, found, after = self._passage.body.partition(name)
        if not found:
            return 0
        by_distance = [*enumerate(reversed(words.terms(before[-120:]))), *enumerate(words.terms(after[:60]), 2)]
        weights = {}
        for distance, term in sorted(by_distance, reverse=True):
            if distance < _CUE_WORDS:
                weights[term[:_CUE_LETTERS]] = 1 - distance / _CUE_WORDS
        return sum(weight for term, weight in weights.items() if term in self._cues)

    def _page(self, document: int) -> list[int]:
        """A page is entered where it best fits the question, and at its start."""
        ids = self._corpus.reach(self._catalog.passages_in_document(self._corpus.scope, document))
        best = self._corpus.closest(ids, self._vector, 3) if len(ids) > 1 else []
        return list(dict.fromkeys([*best, *ids[:1]]))

    def _section(self, first: int) -> list[int]:
        """A section is entered at its start, and where it best fits the question."""
        known = self._corpus.know([first]).get(first)
        if not known:
            return []
        start = known.passage
        ids = self._catalog.passages_in_document(
            self._corpus.scope, start.document_id, start.position, start.position + 6
        )
        if first not in ids:
            return []
        following = self._corpus.passages(ids[1:])
        rest = [passage.id for passage in following if start.heading and passage.heading.startswith(start.heading)]
        return [first, *self._corpus.closest(rest, self._vector, 1)]

    def _links(self) -> Edges:
        landings = self._catalog.links_from(self._passage)
        for landing in landings[:_MOST_LINKS]:
            name = landing.link.label or landing.link.target
            if landing.passage:
                ids = self._section(landing.passage)
            elif landing.document:
                ids = self._page(landing.document)
            else:
                continue
            for place, id in enumerate(ids):
                yield id, self._edge("link", name, _discount(len(landings)), place, bool(landing.passage))

    def _definitions(self) -> Edges:
        """To the definitions of the symbols that this passage uses. A use is as good as a written link."""
        defined = names.definitions(self._corpus, self._passage.text, is_code=is_code(self._passage.document))
        used = [(name, ids) for name, ids in defined.items() if self._passage.id not in ids]
        for name, ids in used[:_MOST_LINKS]:
            for place, id in enumerate(ids):
                yield id, self._edge("link", name, _discount(len(used) * len(ids)), place, marked=True)

    def _backlinks(self) -> Edges:
        sources = dict(self._catalog.links_to(self._corpus.scope, self._passage))
        for place, id in enumerate(self._corpus.closest(self._corpus.reach(list(sources)), self._vector, 5)):
            landing = sources[id]
            yield id, self._edge("backlink", landing.link.label, _discount(len(sources)), place, bool(landing.passage))

    def _mentions(self) -> Edges:
        """To the pages whose titles this passage holds."""
        mentioned = {names.phrase(name.text): name for name in names.titles(self._corpus, self._passage.body)}
        for name in sorted(mentioned.values(), key=lambda name: -name.rarity)[:_MOST_NAMES]:
            strength = name.rarity * _discount(len(name.documents))
            others = [document for document in name.documents if document != self._passage.document_id]
            for document in others[:4]:
                for place, id in enumerate(self._page(document)):
                    yield id, self._edge("mention", name.text, strength, place, name.capitalised)

    def _mentioned_in(self) -> Edges:
        """To the passages that hold this page's title."""
        phrases = list(filter(None, map(names.phrase, self._catalog.name_keys(self._passage.document_id))))
        if not phrases:
            return
        module, keywords = self._corpus.module(self._passage), self._corpus.store.keywords
        rarity = min(keywords.rarity(module, phrase) for phrase in phrases)
        hits = self._corpus.passages(self._corpus.by_keyword(self._open_terms, 8, phrases))
        others = [hit for hit in hits if hit.document_id != self._passage.document_id]
        for place, other in enumerate(others[:5]):
            yield other.id, self._edge("mentioned in", self._passage.title, rarity, place)

    def _shared(self) -> Edges:
        """To the passages that hold one of this passage's rare names."""
        shared = names.shared(self._corpus, self._passage, self._asked | words.term_set(self._passage.title))
        shared.sort(key=lambda name: -name.rarity - 0.25 * name.capitalised - 0.5 * self._cue(name.text))
        for name in shared[:_MOST_NAMES]:
            hits = self._corpus.by_keyword(self._open_terms, 4, [names.phrase(name.text)])
            others = [id for id in hits if id != self._passage.id]
            for place, id in enumerate(others[:3]):
                yield id, self._edge("shared name", name.text, name.rarity, place, name.capitalised)

    def _next(self) -> Edges:
        """To the passages or episodes on either side."""
        passage, corpus = self._passage, self._corpus
        if passage.moment is not None:
            for place, name in enumerate(("after", "before")):
                if id := corpus.store.timeline.beside(corpus.scope, passage, name == "after"):
                    yield id, self._edge("next", name, marked=True, place=place)
            return
        position = passage.position
        ids = self._catalog.passages_in_document(corpus.view, passage.document_id, position - 1, position + 1)
        for other in corpus.passages(ids):
            is_before = other.position < position
            yield other.id, self._edge("next", marked=other.heading == passage.heading, place=int(is_before))

    def _follow_up(self) -> Edges:
        """A search for what is still open, together with what the passage has told."""
        terms = words.terms(f"{self._hop.query} {self._hop.new_words}")
        by_vector = self._corpus.by_vector(self._hop_vector, _FOLLOW_UP_HITS)
        for hits in by_vector, self._corpus.by_keyword(terms, _FOLLOW_UP_HITS):
            for place, id in enumerate(id for id in hits if id != self._passage.id):
                yield id, self._edge("follow-up", strength=2 / (place + 2), place=place)
