"""Search with no walk: in the whole view, among a few passages, and for codes that must match whole.

A word that is rare in a module may be on every page of one paper, so among a few passages words are weighed anew.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from traversal.documents import Passage
from traversal.models import local
from traversal.models.calibration import HIGHEST, WIDE_GAP
from traversal.retrieval import names, routing
from traversal.retrieval.corpus import HITS, MOST_LOADED, Corpus
from traversal.retrieval.question import understand
from traversal.retrieval.question.query import Focus, SearchQuery
from traversal.store.indexes.keywords import saturation
from traversal.text import identifiers, words

_MOST_WORDS_LOOKED_UP = 40
_MOST_CODES = 6
_LOOKED_AT = 12
_KEPT = 4

_WAYS_OUT = 2


def holders(corpus: Corpus, question: str) -> dict[str, list[int]]:
    """For each code of the question, the best few passages that have it. One that none has is left out."""
    return corpus.once(("codes", question, corpus.view.modules), lambda: _holders(corpus, question))


def _holders(corpus: Corpus, question: str) -> dict[str, list[int]]:
    found = {}
    for code in identifiers.codes(question)[:_MOST_CODES]:
        # A "v" before a version makes one term with its first number.
        phrases = list(filter(None, [names.phrase(code), names.phrase(f"v{code}") if code[0].isdigit() else ""]))
        hits = corpus.by_keyword_each(words.terms(question), _LOOKED_AT, phrases)
        passages = corpus.passages(id for ids in hits for id in ids)
        if ids := [passage.id for passage in passages if identifiers.holds(passage.searchable, code)]:
            found[code] = ids[:_KEPT]
    return found


def near_misses(corpus: Corpus, question: str, passages: Iterable[Passage]) -> set[int]:
    """The passages that have none of the question's codes, but one that looks like them, while others do have them."""
    held = holders(corpus, question)

    def is_near_miss(text: str) -> bool:
        return any(identifiers.is_near_miss(text, code) for code in held) and not any(
            identifiers.holds(text, c) for c in held
        )

    return {passage.id for passage in passages if is_near_miss(passage.searchable)} if held else set()


class Hits(NamedTuple):
    """The hits of one search, the best first."""

    by_vector: list[int]
    by_keyword: list[int]


def search(corpus: Corpus, ids: Sequence[int], text: str, k: int = HITS) -> Hits:
    """The best `k` of some passages for a text."""
    vector, terms = corpus.embed(text), sorted(set(corpus.search_terms(text)))
    if len(ids) > MOST_LOADED:
        half = MOST_LOADED // 2
        ids = [*corpus.closest(ids, vector, half), *corpus.restricted(ids).by_keyword(terms, half)]
    known = list({one.content_hash: one for one in reversed(corpus.know(ids).values())}.values())[::-1]
    if not known:
        return Hits([], [])
    counts = np.array([[one.sequence.count(f" {term} ") for term in terms] for one in known], float)
    lengths = np.array([[one.size] for one in known], float)
    having = (counts > 0).sum(0)
    idf = np.log1p((len(known) - having + 0.5) / (having + 0.5))
    scores = saturation(counts, lengths / max(1, lengths.mean())) @ idf
    by_keyword = [known[index].passage.id for index in np.argsort(-scores, kind="stable")[:k] if scores[index] > 0]
    return Hits(corpus.closest((one.passage.id for one in known), vector, k), by_keyword)


def searches(corpus: Corpus, query: SearchQuery, k: int = HITS) -> list[Hits]:
    """The hits in each place of a query's focus, and then those of the whole view.

    If it is confined, only a few of the last are kept, as its way back out.
    """
    everywhere = Hits(
        corpus.by_vector(corpus.embed(query.text), k), corpus.by_keyword(corpus.search_terms(query.text), k)
    )
    if not query.focus:
        return [everywhere]
    if query.is_confined:
        everywhere = Hits(*(_not_in_focus(corpus, query.focus, ids) for ids in everywhere))
    return [*(search(corpus, place, query.text, k) for place in query.focus.places), everywhere]


def _not_in_focus(corpus: Corpus, focus: Focus, hits: list[int]) -> list[int]:
    """The ways out among some hits, and those that a focus on a time says nothing about, since they have no date."""
    undated = {passage.id for passage in corpus.passages(hits) if not passage.written} if focus.is_a_time else ()
    return [id for place, id in enumerate(hits) if id not in focus.passages and (place < _WAYS_OUT or id in undated)]


def flat(corpus: Corpus, question: str, k: int, pairs: int = 30) -> list[tuple[int, float]]:
    """The best `k` vector and keyword hits with their scores, after the ranker has read `pairs` of them."""
    count, corpus = max(pairs, k), corpus.narrowed(routing.route(corpus, question))
    query = understand(corpus, question)
    fused = _fuse(searches(corpus, query, max(count, HITS)))
    for ids in holders(corpus, query.text).values():
        fused |= {id: fused.get(id, 0) + 1 for id in ids}
    distinct: dict[int, Passage] = {}
    for known in corpus.know(sorted(fused, key=lambda id: -fused[id])).values():
        distinct.setdefault(known.content_hash, known.passage)
    passages = sorted(distinct.values(), key=lambda passage: (-fused[passage.id], passage.id))[:count]
    if corpus.ranker.name == local.RANKER and words.is_unspaced(question):
        # This ranker reads English, and would only shuffle what the keywords found.
        return [(passage.id, fused[passage.id]) for passage in passages[:k]]
    scores = corpus.ranker.score([(query.text, query.shown(passage)) for passage in passages])
    doubted, scored = near_misses(corpus, query.text, passages) | set(query.ruled_out), []
    for passage, score in zip(passages, scores, strict=True):
        if query.is_outside(passage):
            score -= 2 * HIGHEST if query.is_confined else WIDE_GAP
        scored.append((passage.id, score - WIDE_GAP * (passage.id in doubted)))
    return sorted(scored, key=lambda hit: -hit[1])[:k]


def _fuse(searches: list[Hits]) -> dict[int, float]:
    """Reciprocal rank fusion of the vector and keyword hits of some searches."""
    fused: dict[int, float] = {}
    for ids in (ids for hits in searches for ids in hits):
        for place, id in enumerate(ids):
            fused[id] = fused.get(id, 0) + 1 / (place + 10)
    return fused


def by_vector_alone(corpus: Corpus, question: str, k: int) -> list[tuple[int, float]]:
    """The `k` nearest passages of all modules with their similarities: the baseline of an evaluation."""
    vector, corpus = corpus.embed(question), corpus.narrowed(corpus.scope.modules)
    return [(id, float(known.vector @ vector)) for id, known in corpus.know(corpus.by_vector(vector, k)).items()]


def absent_words(corpus: Corpus, text: str) -> list[str]:
    """The words of a text that no module in scope has in any form, and no document has in its name."""

    def is_absent(word: str) -> bool:
        phrase = " ".join(words.terms(word))
        if not phrase or any(corpus.store.keywords.has(module, phrase) for module in corpus.scope.modules):
            return False
        return not corpus.store.contents.is_in_a_name(corpus.scope, word)

    written = [re.sub(r"['’]s$", "", word.strip(".,;:!?()\"'“”")) for word in text.split()[:_MOST_WORDS_LOOKED_UP]]
    return [word for word in dict.fromkeys(written) if not words.CJK.search(word) and is_absent(word)]
