"""Searches among a few passages, such as those of one document, by what tells them from each other.

A word that is rare in a module may be on every page of one paper, so words are weighed within the passages alone.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from traversal.retrieval.corpus import HITS, Corpus
from traversal.retrieval.query import Focus, Query
from traversal.retrieval.scorer import Array
from traversal.store.keywords import saturation

MOST_LOADED = 400
"""Of more passages, the store picks this many first."""
_WAYS_OUT = 2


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
    idf = _idf((counts > 0).sum(0), len(known))
    scores = saturation(counts, lengths / max(1, lengths.mean())) @ idf
    by_keyword = [known[index].passage.id for index in np.argsort(-scores, kind="stable")[:k] if scores[index] > 0]
    return Hits(corpus.closest((one.passage.id for one in known), vector, k), by_keyword)


def _idf(having: Array, total: int) -> Array:
    """BM25's inverse document frequency of terms, from how many of `total` passages have each."""
    return np.log1p((total - having + 0.5) / (having + 0.5))


def searches(corpus: Corpus, query: Query, k: int = HITS) -> list[Hits]:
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


def weights(corpus: Corpus, ids: Iterable[int], terms: Sequence[str]) -> dict[str, float]:
    """As `Corpus.weights`, by each term's rarity among these passages."""
    known = corpus.know(ids).values()
    having = np.array([sum(term in one.terms for one in known) for term in terms], float)
    rarities = np.where(having, _idf(having, len(known)) / np.log(len(known) + 2), 0.2)
    return dict(zip(terms, (rarities / (rarities.sum() or 1)).tolist(), strict=True))
