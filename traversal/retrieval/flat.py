"""Search with no walk."""

from traversal.documents import Passage
from traversal.models import local
from traversal.models.calibration import HIGHEST, WIDE_GAP
from traversal.retrieval import exact, routing, within
from traversal.retrieval.corpus import HITS, Corpus
from traversal.retrieval.understanding import understand
from traversal.text import words


def flat(corpus: Corpus, question: str, k: int, pairs: int = 30) -> list[tuple[int, float]]:
    """The best `k` vector and keyword hits with their scores, after the ranker has read `pairs` of them."""
    count, corpus = max(pairs, k), corpus.narrowed(routing.route(corpus, question))
    query = understand(corpus, question)
    fused = _fuse(within.searches(corpus, query, max(count, HITS)))
    for ids in exact.holders(corpus, query.text).values():
        fused |= {id: fused.get(id, 0) + 1 for id in ids}
    distinct: dict[int, Passage] = {}
    for known in corpus.know(sorted(fused, key=lambda id: -fused[id])).values():
        distinct.setdefault(known.content_hash, known.passage)
    passages = sorted(distinct.values(), key=lambda passage: (-fused[passage.id], passage.id))[:count]
    if corpus.ranker.name == local.RANKER and words.is_unspaced(question):
        # This ranker reads English, and would only shuffle what the keywords found.
        return [(passage.id, fused[passage.id]) for passage in passages[:k]]
    scores = corpus.ranker.score([(query.text, query.shown(passage)) for passage in passages])
    doubted, scored = exact.near_misses(corpus, query.text, passages) | set(query.ruled_out), []
    for passage, score in zip(passages, scores, strict=True):
        if query.is_outside(passage):
            score -= 2 * HIGHEST if query.is_confined else WIDE_GAP
        scored.append((passage.id, score - WIDE_GAP * (passage.id in doubted)))
    return sorted(scored, key=lambda hit: -hit[1])[:k]


def _fuse(searches: list[within.Hits]) -> dict[int, float]:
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
