"""Search with no walk."""

from traversal.documents import Passage
from traversal.retrieval import routing
from traversal.retrieval.corpus import Corpus
from traversal.text import words


def flat(corpus: Corpus, question: str, k: int, pairs: int = 30) -> list[tuple[int, float]]:
    """The best `k` vector and keyword hits with their scores, after the ranker has read `pairs` of them."""
    count, corpus = max(pairs, k), corpus.narrowed(routing.route(corpus, question))
    fused: dict[int, float] = {}
    for hits in corpus.by_vector(corpus.embed(question), count), corpus.by_keyword(words.terms(question), count):
        for place, id in enumerate(hits):
            fused[id] = fused.get(id, 0) + 1 / (place + 10)
    distinct: dict[int, Passage] = {}
    for known in corpus.know(sorted(fused, key=lambda id: -fused[id])).values():
        distinct.setdefault(known.content_hash, known.passage)
    passages = sorted(distinct.values(), key=lambda passage: (-fused[passage.id], passage.id))[:count]
    if words.CJK.search(question):
        # The ranker reads English, and would only shuffle what the keywords found.
        return [(passage.id, fused[passage.id]) for passage in passages[:k]]
    scores = corpus.ranker.score([(question, passage.searchable) for passage in passages])
    scored = [(passage.id, score) for passage, score in zip(passages, scores, strict=True)]
    return sorted(scored, key=lambda hit: -hit[1])[:k]


def by_vector_alone(corpus: Corpus, question: str, k: int) -> list[tuple[int, float]]:
    """The `k` nearest passages of all modules with their similarities: the baseline of an evaluation."""
    vector, corpus = corpus.embed(question), corpus.narrowed(corpus.scope.modules)
    return [(id, float(known.vector @ vector)) for id, known in corpus.know(corpus.by_vector(vector, k)).items()]
