"""Where a walk can start: hits for the question and its clauses, pages that it names, and what memory recalls."""

from traversal.retrieval import names
from traversal.retrieval.candidates import Candidates, Route
from traversal.retrieval.clauses import clauses
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.derived import recall
from traversal.text import relative_dates, words
from traversal.text.dates import parse_date

_HITS = 25
_CLAUSE_HITS = 8
# A question that is merely like an earlier one says little: it may be about someone else.
_HIGHEST_PRIOR = {"question": 0.7, "digest": 0.7}
_WAYS = {"question": "question seed", "answer": "saved answer", "digest": "compressed lead"}


def seed_candidates(corpus: Corpus, candidates: Candidates) -> None:
    """Adds all that the question leads to by itself."""
    for find in (_hits, _named, _defined, _around_episodes, _on_the_day, _recalled):
        find(corpus, candidates)


def _hits(corpus: Corpus, candidates: Candidates) -> None:
    question = candidates.question
    vector, *_ = corpus.embed_all([question, *clauses(question)])
    for place, id in enumerate(corpus.by_vector(vector, _HITS)):
        candidates.add(id).vector_place = place
    for place, id in enumerate(corpus.by_keyword(words.terms(question), _HITS)):
        candidates.add(id).keyword_place = place
    for clause in clauses(question):
        by_vector = corpus.by_vector(corpus.embed(clause), _CLAUSE_HITS)
        by_keyword = corpus.by_keyword(words.terms(clause), _CLAUSE_HITS)
        for place, id in (*enumerate(by_vector), *enumerate(by_keyword)):
            candidate = candidates.add(id)
            candidate.clause_place = place if candidate.clause_place is None else min(place, candidate.clause_place)


def _named(corpus: Corpus, candidates: Candidates) -> None:
    """Pages whose titles the question holds, at their start and where they best fit it."""
    question = candidates.question
    for name in names.titles(corpus, question):
        ids = corpus.store.catalog.passages_in_documents(corpus.view, name.documents, 300)
        pages = min(5, len(name.documents))
        for id in (*ids[:pages], *corpus.entries(ids, question, corpus.embed(question), 1 + pages)):
            candidate = candidates.add(id)
            candidate.named, candidate.named_rarity = name.text, name.rarity


def _defined(corpus: Corpus, candidates: Candidates) -> None:
    """The definitions of the symbols that the question names."""
    for name, ids in names.definitions(corpus, candidates.question).items():
        for id in ids:
            candidate = candidates.add(id)
            candidate.named, candidate.named_rarity = name, 1
            candidates.raise_prior(id, 0.6 / len(ids), Route("definition", name))


def _around_episodes(corpus: Corpus, candidates: Candidates) -> None:
    """One turn of a conversation often holds the words, and the next the answer."""
    best = corpus.passages([id for id, candidate in candidates.by_id.items() if candidate.is_within(10)])
    episodes = [passage for passage in best if passage.moment is not None]
    for episode in episodes:
        for after in (True, False):
            if id := corpus.store.timeline.beside(corpus.scope, episode, after):
                candidates.add(id)


def _on_the_day(corpus: Corpus, candidates: Candidates) -> None:
    """A question about yesterday shares no word with the episodes of that day."""
    view = corpus.view
    for _, meant in relative_dates.resolved(candidates.question, view.as_of or corpus.today):
        day = parse_date(meant, whole=True)
        if not day:
            continue
        episodes = []
        for module in view.modules:
            episodes += corpus.store.timeline.on(view, module.id, day, day, 200)
        for id in corpus.closest(episodes, corpus.embed(candidates.question), 4):
            candidates.raise_prior(id, 0.5, Route(f"on {day}"))


def _recalled(corpus: Corpus, candidates: Candidates) -> None:
    """The sources of derived memory, and good hits that are newer than a saved answer."""
    candidates.recalled = recall(corpus, candidates.question)
    for recalled in candidates.recalled:
        nearness = max(0.1, 2 * recalled.similarity - 1) ** 2
        prior = 0.95 if recalled.reusable else _HIGHEST_PRIOR.get(recalled.kind, 0.1) * nearness
        for id in recalled.sources:
            candidates.raise_prior(id, prior, Route(_WAYS.get(recalled.kind, "summary")))
        for id, candidate in candidates.by_id.items():
            if 0 < recalled.newest < id and candidate.is_within(3):
                candidates.raise_prior(id, 0.5, Route("newer than the saved answer"))
