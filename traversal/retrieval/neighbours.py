"""The passages that a loaded passage leads to."""

import math
from collections.abc import Iterator

import numpy as np

from traversal.documents import Passage
from traversal.retrieval import names
from traversal.retrieval.candidates import Edge, Hop, Way
from traversal.retrieval.corpus import Corpus
from traversal.store.learned_links import FADED
from traversal.store.vectors import Vector
from traversal.text import words

Found = Iterator[tuple[int, Edge]]

_NAMES = 12
_CUE_WORDS = 7
_OWN = "made by you"
_FOLLOWED = 11


def _discount(count: int) -> float:
    """A page that links to everything, or that everything links to, says little about any one."""
    return 1 / (1 + math.log(max(1, count)))


def hop_vector(corpus: Corpus, hop: Hop) -> Vector:
    query, told = corpus.embed_all([hop.query, hop.told or hop.query])
    return np.asarray(query + 0.7 * told, np.float32)


def taught(corpus: Corpus, passage: Passage) -> Iterator[tuple[int, float, str]]:
    """Where learned links and the user's own lead, each with a chance that its strength sets."""
    learned_links, owner = corpus.store.learned_links, corpus.view.owner
    for link in learned_links.of(passage.id, owner):
        if corpus.know([link.other(passage.id)]) and (strength := link.strength(corpus.now)) >= FADED:
            yield link.other(passage.id), 0.15 * strength, "learned link"
    for document in (id for id, linked in learned_links.user_links(passage.document_id, owner).items() if linked):
        for id in corpus.store.catalog.passages_in_document(corpus.scope, document, 0, 0):
            yield id, 0.3, f"link: {_OWN}"


class Neighbours:
    def __init__(self, corpus: Corpus, passage: Passage, question: str, hop: Hop) -> None:
        self._corpus, self._passage, self._catalog, self._hop = corpus, passage, corpus.store.catalog, hop
        self._asked = words.term_set(question)
        self._open_terms = words.terms(f"{hop.open_part} {hop.query}")
        self._hop_vector = hop_vector(corpus, hop)
        self._vector = corpus.embed(hop.query) + corpus.embed(question)
        # Prefixes let "directed" be a cue for "director", which stems alone do not.
        self._cues = {term[:5] for term in self._asked - words.term_set(passage.title)}

    def all(self) -> Found:
        named = (self._links, self._backlinks, self._mentions, self._mentioned_in, self._shared)
        found = [pair for find in (*named, self._next, self._follow_up) for pair in find()]
        ties = self._corpus.store.learned_links.user_links(self._passage.document_id, self._corpus.view.owner)
        cut = set(
            self._catalog.passages_in_documents(self._corpus.scope, (id for id in ties if not ties[id]), -1)
            if ties
            else ()
        )
        yield from ((id, edge) for id, edge in found if id not in cut)
        for document in (id for id in ties if ties[id]):
            yield from ((id, self._edge("link", _OWN, place=place)) for place, id in enumerate(self._page(document)))

    def _edge(self, way: Way, name: str = "", strength: float = 1, place: int = 0, marked: bool = False) -> Edge:
        cue = self._cue(name) if name and way in ("link", "mention", "shared name") else 0
        return Edge(source=self._passage.id, way=way, name=name, strength=strength, place=place, marked=marked, cue=cue)

    def _cue(self, name: str) -> float:
        before, found, after = self._passage.body.partition(name)
        if not found:
            return 0
        near = [*enumerate(reversed(words.terms(before[-120:]))), *enumerate(words.terms(after[:60]), 2)]
        cues = {term[:5]: 1 - at / _CUE_WORDS for at, term in sorted(near, reverse=True) if at < _CUE_WORDS}
        return sum(weight for term, weight in cues.items() if term in self._cues)

    def _page(self, document: int) -> list[int]:
        """A page is entered where it best fits the question, and at its start."""
        parts = self._corpus.reach(self._catalog.passages_in_document(self._corpus.scope, document))
        best = self._corpus.closest(parts, self._vector, 3) if len(parts) > 1 else []
        return list(dict.fromkeys([*best, *parts[:1]]))

    def _section(self, first: int) -> list[int]:
        for start in self._corpus.passages([first]):
            ids = self._catalog.passages_in_document(
                self._corpus.scope, start.document_id, start.position, start.position + 6
            )
            if first not in ids:
                break
            rest = [
                p.id for p in self._corpus.passages(ids[1:]) if start.heading and p.heading.startswith(start.heading)
            ]
            return [first, *self._corpus.closest(rest, self._vector, 1)]
        return []

    def _links(self) -> Found:
        landings = self._catalog.links_from(self._passage)
        for landing in landings[:40]:
            name = landing.link.label or landing.link.target
            if landing.passage:
                ids = self._section(landing.passage)
            elif landing.document:
                ids = self._page(landing.document)
            else:
                continue
            for place, id in enumerate(ids):
                yield id, self._edge("link", name, _discount(len(landings)), place, bool(landing.passage))

    def _backlinks(self) -> Found:
        sources = dict(self._catalog.links_to(self._corpus.scope, self._passage))
        for place, id in enumerate(self._corpus.closest(self._corpus.reach(list(sources)), self._vector, 5)):
            landing = sources[id]
            yield id, self._edge("backlink", landing.link.label, _discount(len(sources)), place, bool(landing.passage))

    def _mentions(self) -> Found:
        mentioned = {name.phrase: name for name in names.titles(self._corpus, self._passage.body)}
        for name in sorted(mentioned.values(), key=lambda name: -name.rarity)[:_NAMES]:
            others = [document for document in name.documents if document != self._passage.document_id]
            for document in others[:4]:
                for place, id in enumerate(self._page(document)):
                    strength = name.rarity * _discount(len(name.documents))
                    yield id, self._edge("mention", name.text, strength, place, name.capitalised)

    def _mentioned_in(self) -> Found:
        module, keywords = self._corpus.module(self._passage), self._corpus.store.keywords
        phrases = [p for key in self._catalog.name_keys(self._passage.document_id) if (p := " ".join(words.terms(key)))]
        if phrases:
            rarity = min(keywords.rarity(module, phrase) for phrase in phrases)
            found = self._corpus.passages(self._corpus.by_keyword(self._open_terms, 8, phrases))
            for place, other in enumerate([p for p in found if p.document_id != self._passage.document_id][:5]):
                yield other.id, self._edge("mentioned in", self._passage.title, rarity, place)

    def _shared(self) -> Found:
        found = names.shared(self._corpus, self._passage, self._asked | words.term_set(self._passage.title))
        found.sort(key=lambda name: -name.rarity - 0.25 * name.capitalised - 0.5 * self._cue(name.text))
        for name in found[:_NAMES]:
            ids = [id for id in self._corpus.by_keyword(self._open_terms, 4, [name.phrase]) if id != self._passage.id]
            for place, id in enumerate(ids[:3]):
                yield id, self._edge("shared name", name.text, name.rarity, place, name.capitalised)

    def _next(self) -> Found:
        at = self._passage.position
        if self._passage.moment is not None:
            for place, name in enumerate(("after", "before")):
                if id := self._corpus.store.timeline.beside(self._corpus.scope, self._passage, name == "after"):
                    yield id, self._edge("next", name, marked=True, place=place)
            return
        for other in self._corpus.passages(
            self._catalog.passages_in_document(self._corpus.view, self._passage.document_id, at - 1, at + 1)
        ):
            yield (
                other.id,
                self._edge("next", marked=other.heading == self._passage.heading, place=int(other.position < at)),
            )

    def _follow_up(self) -> Found:
        """A search for what is still open, together with what the passage has told."""
        terms = words.terms(f"{self._hop.query} {self._hop.told}")
        for found in self._corpus.by_vector(self._hop_vector, _FOLLOWED), self._corpus.by_keyword(terms, _FOLLOWED):
            for place, id in enumerate(id for id in found if id != self._passage.id):
                yield id, self._edge("follow-up", strength=2 / (place + 2), place=place)
