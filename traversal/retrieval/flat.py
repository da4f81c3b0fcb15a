"""Search with no walk."""

from traversal.retrieval import routing
from traversal.retrieval.corpus import Corpus
from traversal.text import words


def flat(corpus: Corpus, question: str, k: int, pairs: int = 30) -> list[tuple[int, float]]:
    """Vector and keyword hits in the ranker's order."""
    count, corpus = max(pairs, k), corpus.narrowed(routing.route(corpus, question))
    fused: dict[int, float] = {}
    for found in corpus.by_vector(corpus.embed(question), count), corpus.by_keyword(words.terms(question), count):
        for place, id in enumerate(found):
            fused[id] = fused.get(id, 0) + 1 / (place + 10)
    known = corpus.know(sorted(fused, key=lambda id: -fused[id]))
    distinct = list({k.twin: k.passage for k in reversed(known.values())}.values())
    passages = sorted(distinct, key=lambda passage: (-fused[passage.id], passage.id))[:count]
    if words.CJK.search(question):
        # The ranker reads English, and would only shuffle what the keywords found.
        return [(passage.id, fused[passage.id]) for passage in passages[:k]]
    fits = corpus.ranker.score([(question, passage.searchable) for passage in passages])
    return sorted(zip((passage.id for passage in passages), fits, strict=True), key=lambda hit: -hit[1])[:k]
