"""Where a walk can start: hits for the question and its clauses, pages that it names, and what memory recalls."""

from traversal.retrieval import names
from traversal.retrieval.candidates import Leads
from traversal.retrieval.clauses import clauses
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.derived import recall
from traversal.text import relative_dates, words
from traversal.text.dates import parse_date

_HITS = 25
_CLAUSE_HITS = 8
# A question that is merely like an earlier one says little: it may be about someone else.
_MOST = {"question": 0.7, "digest": 0.7}
_VIA = {"question": "question seed", "answer": "saved answer", "digest": "compressed lead"}


def seed_candidates(corpus: Corpus, leads: Leads) -> None:
    for find in (_hits, _named, _around_episodes, _on_the_day, _recalled):
        find(corpus, leads)


def _hits(corpus: Corpus, leads: Leads) -> None:
    question = leads.question
    vector, *_ = corpus.embed_all([question, *clauses(question)])
    for place, id in enumerate(corpus.by_vector(vector, _HITS)):
        leads.of(id).vector_place = place
    for place, id in enumerate(corpus.by_keyword(words.terms(question), _HITS)):
        leads.of(id).keyword_place = place
    for clause in clauses(question):
        near = corpus.by_vector(corpus.embed(clause), _CLAUSE_HITS)
        for place, id in (*enumerate(near), *enumerate(corpus.by_keyword(words.terms(clause), _CLAUSE_HITS))):
            lead = leads.of(id)
            lead.clause_place = place if lead.clause_place is None else min(place, lead.clause_place)


def _named(corpus: Corpus, leads: Leads) -> None:
    for name in names.titles(corpus, leads.question):
        parts, pages = (
            corpus.store.catalog.passages_in_documents(corpus.view, name.documents, 300),
            min(5, len(name.documents)),
        )
        for id in (*parts[:pages], *corpus.entries(parts, leads.question, corpus.embed(leads.question), 1 + pages)):
            leads.of(id).named, leads.of(id).named_rarity = name.text, name.rarity


def _around_episodes(corpus: Corpus, leads: Leads) -> None:
    """One turn of a conversation often holds the words, and the next the answer."""
    for passage in corpus.passages([id for id, lead in leads.all.items() if lead.is_within(10)]):
        for after in (True, False) if passage.moment is not None else ():
            if id := corpus.store.timeline.beside(corpus.scope, passage, after):
                leads.of(id)


def _on_the_day(corpus: Corpus, leads: Leads) -> None:
    """A question about yesterday shares no word with the episodes of that day."""
    view = corpus.view
    for _, meant in relative_dates.resolved(leads.question, view.as_of or corpus.today):
        if day := parse_date(meant, whole=True):
            ids = [id for module in view.modules for id in corpus.store.timeline.on(view, module.id, day, day, 200)]
            for id in corpus.closest(ids, corpus.embed(leads.question), 4):
                leads.hint(id, 0.5, f"on {day}")


def _recalled(corpus: Corpus, leads: Leads) -> None:
    leads.recalled = recall(corpus, leads.question)
    for recalled in leads.recalled:
        chance = _MOST.get(recalled.kind, 0.1) * max(0.1, 2 * recalled.near - 1) ** 2
        for id in recalled.sources:
            leads.hint(id, 0.95 if recalled.close else chance, _VIA.get(recalled.kind, "summary"))
        for id, lead in leads.all.items():
            if 0 < recalled.newest < id and lead.is_within(3):
                leads.hint(id, 0.5, "newer than the saved answer")
