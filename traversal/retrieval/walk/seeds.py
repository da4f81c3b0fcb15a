"""Where a walk can start: hits for the question and its clauses, pages that it names, and what memory recalls."""

from traversal.retrieval import names, search
from traversal.retrieval.corpus import MOST_LOADED, Corpus
from traversal.retrieval.facts import StandingFacts, is_about_oneself
from traversal.retrieval.facts.history import FactHistory
from traversal.retrieval.question import understand
from traversal.retrieval.walk.candidates import Candidates, Route
from traversal.retrieval.walk.recall import recall
from traversal.text.questions import halves

_CLAUSE_HITS = 8
# A question that is merely like an earlier one says little: it may be about someone else.
_HIGHEST_PRIOR = {"question": 0.7, "digest": 0.7}
_FACT_BEARS, _FACT_PRIOR = 0.65, 0.5
_WAYS = {"question": "question seed", "answer": "saved answer", "digest": "compressed lead"}


def seed_candidates(corpus: Corpus, candidates: Candidates) -> None:
    """Adds all that the question leads to by itself."""
    query = candidates.query = understand(corpus, candidates.question)
    corpus.embed_all([query.text, query.whole, *halves(query.text)])
    by_name = () if query.is_confined else (_named,)
    for find in (_hits, _clause_hits, *by_name, _coded, _defined, _around_episodes, _recalled, _standing):
        find(corpus, candidates)


def _better(place: int, other: int | None) -> int:
    return place if other is None else min(place, other)


def _hits(corpus: Corpus, candidates: Candidates) -> None:
    for hits in search.searches(corpus, candidates.searched):
        for place, candidate in enumerate(map(candidates.add, hits.by_vector)):
            candidate.vector_place = _better(place, candidate.vector_place)
        for place, candidate in enumerate(map(candidates.add, hits.by_keyword)):
            candidate.keyword_place = _better(place, candidate.keyword_place)


def _clause_hits(corpus: Corpus, candidates: Candidates) -> None:
    query = candidates.searched
    for clause in halves(query.text):
        if query.focus and query.is_confined:
            hits = search.search(corpus, sorted(query.focus.passages), clause, _CLAUSE_HITS)
        else:
            by_vector = corpus.by_vector(corpus.embed(clause), _CLAUSE_HITS)
            hits = search.Hits(by_vector, corpus.by_keyword(corpus.search_terms(clause), _CLAUSE_HITS))
        for place, id in (*enumerate(hits.by_vector), *enumerate(hits.by_keyword)):
            candidate = candidates.add(id)
            candidate.clause_place = _better(place, candidate.clause_place)


def _named(corpus: Corpus, candidates: Candidates) -> None:
    """Pages whose titles the question holds, at their start and where they best fit it."""
    question = candidates.searched.text
    for name in names.titles(corpus, question):
        pages = [page for page in corpus.pages(name.documents).values() if page]
        ids = [id for page in pages for id in page][:MOST_LOADED]
        starts = [page[0] for page in pages[:5]]
        for id in (*starts, *corpus.closest(ids, corpus.embed(question), 1 + len(starts))):
            candidate = candidates.add(id)
            candidate.named, candidate.named_rarity = name.text, name.rarity


def _coded(corpus: Corpus, candidates: Candidates) -> None:
    """The passages that have a code of the question whole."""
    query = candidates.searched
    for ids in search.holders(corpus, query.text).values():
        for place, passage in enumerate(corpus.passages(ids)):
            if not query.is_outside(passage):
                candidate = candidates.add(passage.id)
                candidate.keyword_place = _better(place, candidate.keyword_place)


def _defined(corpus: Corpus, candidates: Candidates) -> None:
    """The definitions of the symbols that the question names."""
    for name, ids in names.definitions(corpus, candidates.searched.text).items():
        for id in ids:
            candidate = candidates.add(id)
            candidate.named, candidate.named_rarity = name, 1
            candidates.raise_prior(id, 0.6 / len(ids), Route("definition", name))


def _around_episodes(corpus: Corpus, candidates: Candidates) -> None:
    """One turn of a conversation often holds the words, and the next the answer."""
    best = corpus.passages([id for id, candidate in candidates.by_id.items() if candidate.is_within(10)])
    episodes = [passage for passage in best if passage.moment is not None]
    for ids in corpus.store.timeline.around(corpus.scope, episodes):
        for id in filter(None, ids):
            candidates.add(id)


def _recalled(corpus: Corpus, candidates: Candidates) -> None:
    """The sources of derived memory, and good hits that are newer than a saved answer."""
    candidates.recalled = recall(corpus, candidates.searched.whole)
    for recalled in candidates.recalled:
        nearness = max(0.1, 2 * recalled.similarity - 1) ** 2
        prior = 0.95 if recalled.reusable else _HIGHEST_PRIOR.get(recalled.kind, 0.1) * nearness
        for id in recalled.sources:
            candidates.raise_prior(id, prior, Route(_WAYS.get(recalled.kind, "summary")))
        for id, candidate in candidates.by_id.items():
            if 0 < recalled.newest < id and candidate.is_within(3):
                candidates.raise_prior(id, 0.5, Route("newer than the saved answer"))


def _standing(corpus: Corpus, candidates: Candidates) -> None:
    """For a question about oneself, the facts on its subject. A change is often told in none of its words."""
    if not is_about_oneself(corpus, candidates.searched):
        return
    standing, succession = StandingFacts.of(corpus), FactHistory(corpus)
    for fact, merit in standing.answering(candidates.searched.text, _FACT_BEARS):
        later = succession.later(fact)[:1]
        for one in [fact, *later]:
            candidates.raise_prior(
                one.passage, _FACT_PRIOR * min(1, merit), Route("standing fact", standing.subject(one))
            )
        if standing.ended_by(fact):
            candidates.add(fact.passage).overruled_by = later[0].passage
