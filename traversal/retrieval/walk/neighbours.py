"""The passages that a loaded passage leads to."""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np

from traversal.documents import Passage
from traversal.formats.file_types import is_code
from traversal.retrieval import names
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.names import NameSpan
from traversal.retrieval.walk.candidates import Edge, Hop, Route, Way
from traversal.store.indexes.vectors import Vector
from traversal.store.records.links import FADED, Landing
from traversal.text import words

Edges = Iterator[tuple[int, Edge]]
"""Passages, each with the edge that leads to it."""

_MOST_NAMES = 12
_MOST_NAMESAKES = 4
_MOST_LINKS = 40
_LONGEST_SECTION = 7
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


def _user_links(corpus: Corpus, passage: Passage) -> dict[int, bool]:
    links, document = corpus.store.learned_links, passage.document_id
    return corpus.once(("user links", document), lambda: links.user_links(document, corpus.view.owner))


def learned_neighbours(corpus: Corpus, passage: Passage) -> Iterator[tuple[int, float, Route]]:
    """Where learned links and the user's own lead, each with a prior that its strength sets."""
    learned_links, owner = corpus.store.learned_links, corpus.view.owner
    for link in learned_links.of(passage.id, owner):
        other, strength = link.other(passage.id), link.strength(corpus.now)
        if corpus.know([other]) and strength >= FADED:
            yield other, 0.15 * strength, Route("learned link", source=passage.id)
    for document, is_linked in _user_links(corpus, passage).items():
        if is_linked:
            for id in corpus.store.catalog.passages_in_document(corpus.scope, document, 0, 0):
                yield id, 0.3, Route("link", _USER_LINK, passage.id)


class Neighbours:
    """Finds the edges out of one loaded passage. Each kind of edge has a method, and `all` lists them."""

    def __init__(self, corpus: Corpus, passage: Passage, question: str, hop: Hop) -> None:
        self._corpus, self._passage, self._catalog, self._hop = corpus, passage, corpus.store.catalog, hop
        self._asked = words.term_set(question)
        self._open_terms = corpus.search_terms(f"{hop.open_part} {hop.query}")
        self._hop_vector = hop_vector(corpus, hop)
        self._vector = corpus.embed(hop.query) + corpus.embed(question)
        self._cues = {term[:_CUE_LETTERS] for term in self._asked - words.term_set(passage.title)}

    def all(self, written_only: bool = False) -> Edges:
        """Every edge, bar those into documents that the user has unlinked from this one.

        `written_only` leaves out those that take a search of the whole view, and keeps what the passage points to.
        """
        user_links = _user_links(self._corpus, self._passage)
        unlinked = [document for document, is_linked in user_links.items() if not is_linked]
        barred = set(self._catalog.passages_in_documents(self._corpus.scope, unlinked, -1)) if unlinked else set()
        self._look_up_pages()
        searched = () if written_only else (self._backlinks, self._mentioned_in, self._shared, self._follow_up)
        for find in (self._links, self._definitions, self._mentions, self._next, *searched):
            yield from ((id, edge) for id, edge in find() if id not in barred)
        for document, is_linked in user_links.items():
            for place, id in enumerate(self._page(document) if is_linked else ()):
                yield id, self._edge("link", _USER_LINK, place=place)

    @functools.cached_property
    def _landings(self) -> list[Landing]:
        return self._corpus.store.links.out_of(self._passage)

    @functools.cached_property
    def _mentioned(self) -> list[NameSpan]:
        mentioned = {names.phrase(name.text): name for name in names.titles(self._corpus, self._passage.body)}
        return sorted(mentioned.values(), key=lambda name: -name.rarity)[:_MOST_NAMES]

    def _look_up_pages(self) -> None:
        """Reads all the pages that may be entered in a few queries, where each by itself would take several."""
        landings = self._landings[:_MOST_LINKS]
        entered = [landing.document for landing in landings if landing.document and not landing.passage]
        entered += [document for name in self._mentioned for document in name.documents[: _MOST_NAMESAKES + 1]]
        with_sections = [landing.document for landing in landings if landing.document and landing.passage]
        pages = self._corpus.pages([self._passage.document_id, *entered, *with_sections])
        self._corpus.vectors(id for document in entered if len(pages[document]) > 1 for id in pages[document])
        self._corpus.know(id for landing in landings for id in self._from_landing(landing))

    def _from_landing(self, landing: Landing) -> list[int]:
        """The passage at which a link to a section lands, and the few after it."""
        if not (landing.document and landing.passage):
            return []
        page = self._corpus.pages([landing.document])[landing.document]
        return page[page.index(landing.passage) :][:_LONGEST_SECTION] if landing.passage in page else []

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
        ids = self._corpus.reach(self._corpus.pages([document])[document])
        best = self._corpus.closest(ids, self._vector, 3) if len(ids) > 1 else []
        return list(dict.fromkeys([*best, *ids[:1]]))

    def _section(self, landing: Landing) -> list[int]:
        """A section is entered at its start, and where it best fits the question."""
        passages = self._corpus.passages(self._from_landing(landing))
        if not passages:
            return []
        start, *following = passages
        rest = [passage.id for passage in following if start.heading and passage.heading.startswith(start.heading)]
        return [start.id, *self._corpus.closest(rest, self._vector, 1)]

    def _links(self) -> Edges:
        landings = self._landings
        for landing in landings[:_MOST_LINKS]:
            name = landing.link.label or landing.link.target
            if landing.passage:
                ids = self._section(landing)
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
        sources = dict(self._corpus.store.links.into(self._corpus.scope, self._passage))
        for place, id in enumerate(self._corpus.closest(self._corpus.reach(list(sources)), self._vector, 5)):
            landing = sources[id]
            yield id, self._edge("backlink", landing.link.label, _discount(len(sources)), place, bool(landing.passage))

    def _mentions(self) -> Edges:
        """To the pages whose titles this passage holds."""
        for name in self._mentioned:
            strength = name.rarity * _discount(len(name.documents))
            others = [document for document in name.documents if document != self._passage.document_id]
            for document in others[:_MOST_NAMESAKES]:
                for place, id in enumerate(self._page(document)):
                    yield id, self._edge("mention", name.text, strength, place, name.capitalised)

    def _mentioned_in(self) -> Edges:
        """To the passages that hold this page's title."""
        phrases = list(filter(None, map(names.phrase, self._catalog.name_keys(self._passage.document_id))))
        if not phrases:
            return
        module, keywords = self._corpus.module(self._passage), self._corpus.store.keywords
        lists = self._corpus.by_keyword_each(self._open_terms, 8, phrases)
        rarity = min(keywords.rarity(module, phrase) for phrase in phrases)
        hits = self._corpus.passages(id for ids in itertools.zip_longest(*lists) for id in ids if id)
        others = [hit for hit in hits if hit.document_id != self._passage.document_id]
        for place, other in enumerate(others[:5]):
            yield other.id, self._edge("mentioned in", self._passage.title, rarity, place)

    def _shared(self) -> Edges:
        """To the passages that hold one of this passage's rare names."""
        corpus, passage = self._corpus, self._passage
        known = corpus.know([passage.id])[passage.id]
        shared = names.shared(corpus, known, self._asked | known.title_terms)
        shared.sort(key=lambda name: -name.rarity - 0.25 * name.capitalised - 0.5 * self._cue(name.text))
        del shared[_MOST_NAMES:]
        lists = corpus.by_keyword_each(self._open_terms, 4, [names.phrase(name.text) for name in shared])
        corpus.know(itertools.chain(*lists))
        for name, ids in zip(shared, lists, strict=True):
            others = [
                other for other in corpus.passages(ids) if other.id != passage.id and names.is_name_in(name, other)
            ]
            for place, other in enumerate(others[:3]):
                yield other.id, self._edge("shared name", name.text, name.rarity, place, name.capitalised)

    def _next(self) -> Edges:
        """To the passages or episodes on either side."""
        passage, corpus = self._passage, self._corpus
        if passage.moment is not None:
            [ids] = corpus.store.timeline.around(corpus.scope, [passage])
            for place, (id, name) in enumerate(zip(ids, ("after", "before"), strict=True)):
                if id:
                    yield id, self._edge("next", name, marked=True, place=place)
            return
        page = corpus.pages([passage.document_id])[passage.document_id]
        at = page.index(passage.id) if passage.id in page else None
        for other in corpus.passages([] if at is None else page[max(0, at - 1) : at + 2]):
            if abs(other.position - passage.position) == 1:
                is_before = other.position < passage.position
                yield other.id, self._edge("next", marked=other.heading == passage.heading, place=int(is_before))

    def _follow_up(self) -> Edges:
        """A search for what is still open, together with what the passage has told."""
        terms = self._corpus.search_terms(f"{self._hop.query} {self._hop.new_words}")
        by_vector = self._corpus.by_vector(self._hop_vector, _FOLLOW_UP_HITS)
        for hits in by_vector, self._corpus.by_keyword(terms, _FOLLOW_UP_HITS):
            for place, id in enumerate(id for id in hits if id != self._passage.id):
                yield id, self._edge("follow-up", strength=2 / (place + 2), place=place)
