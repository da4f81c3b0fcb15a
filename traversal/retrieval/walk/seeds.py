"""Where a walk can start: hits for the question, pages that it names, and what derived memory offers."""

import re

from traversal.retrieval import names, search
from traversal.retrieval.corpus import MOST_LOADED, Corpus
from traversal.retrieval.facts import StandingFacts, is_about_the_owner
from traversal.retrieval.facts.history import overtaking
from traversal.retrieval.question import understand
from traversal.retrieval.walk.candidates import Candidates, Recalled, Route
from traversal.store.records.derived import Derived
from traversal.text import periods, words
from traversal.text.questions import halves

_CLAUSE_HITS = 8
# A question that is merely like an earlier one says little: it may be about someone else.
_HIGHEST_PRIOR = {"question": 0.7, "digest": 0.7}
_FACT_BEARS, _FACT_PRIOR = 0.65, 0.5
_WAYS = {"question": "question seed", "answer": "saved answer", "digest": "compressed lead"}

_DIGEST = 0.3
_RELATED = 0.55
_REWORDED = 0.78
"""Similarities to the question."""
_RARE = 0.45
_INNER_CAPITAL = re.compile(r"(?<=\s)[A-Z]\w+")
# Embeddings put opposites close together, so a question that swaps one of these is another question.
_CONTRASTS = """not never no without before after first last earlier later older younger oldest youngest more less most
least fewer larger smaller longer shorter higher lower father mother son daughter brother sister uncle aunt nephew
niece grandfather grandmother grandson granddaughter paternal maternal start end north south east west buy sell"""
_SAME = {"die": "death", "died": "death", "death": "death", "born": "birth", "birth": "birth", "birthplace": "birth"}
_TELLING = {word: word for word in _CONTRASTS.split()} | _SAME
_KINDS = {"time": r"when\b|(what|which) (year|date|day)", "number": r"how (many|much)", "reason": r"why\b"}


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
    if not is_about_the_owner(corpus, candidates.searched):
        return
    standing = StandingFacts.of(corpus)
    for fact, merit in standing.answering(candidates.searched.text, _FACT_BEARS):
        later = overtaking(standing, fact)[:1]
        for one in [fact, *later]:
            candidates.raise_prior(
                one.passage, _FACT_PRIOR * min(1, merit), Route("standing fact", standing.subject(one))
            )
        if standing.ended_by(fact):
            candidates.add(fact.passage).overruled_by = later[0].passage


def _numbers(question: str) -> set[str]:
    return set(re.findall(r"\d+", question))


def _marks(question: str) -> set[str]:
    """What two wordings of one question must share: numbers, opposites, and the kind of thing asked for."""
    kinds = {kind for kind, pattern in _KINDS.items() if re.search(rf"\b({pattern})", question, re.I)}
    return _numbers(question) | kinds | {_TELLING[word] for word in words.words(question) if word in _TELLING}


def _is_rewording(corpus: Corpus, question: str, saved: Derived) -> bool:
    """Whether the two have the same marks, and neither names something that the other lacks."""
    sources = list(corpus.know(saved.sources).values())
    module, keywords = corpus.module(sources[0].passage), corpus.store.keywords
    capitalised = [*_INNER_CAPITAL.findall(question), *_INNER_CAPITAL.findall(saved.text)]
    names = set(words.terms(" ".join(capitalised)))
    title_terms = frozenset[str]().union(*(known.title_terms for known in sources))
    names |= {term for term in words.term_set(saved.text) & title_terms if keywords.rarity(module, term) >= _RARE}
    shared = words.term_set(question) & words.term_set(saved.text)
    return _marks(question) == _marks(saved.text) and names <= shared


def _is_current(corpus: Corpus, question: str, saved: Derived) -> bool:
    """Not if more modules are searched now, or if it turns on what day it is and that has changed."""
    timed = any(passage.valid_from or passage.valid_to for passage in corpus.passages(saved.sources))
    if saved.body["day"] != str(corpus.today) and (timed or any(periods.resolved(question, corpus.today))):
        return False
    return all(module.id in saved.body["modules"] for module in corpus.view.modules)


def _exact_words(question: str) -> list[str]:
    without_possessive = re.sub(r"(?i)^(wh\w+ is) ([^'’]+)['’]s (\w+)\?$", r"\1 \3 of \2", question)
    return [word for word in words.words(without_possessive) if word not in ("the", "a", "an")]


def is_same(question: str, saved: str) -> bool:
    """Whether two questions match word for word, bar articles, and "Ada's father" for "the father of Ada"."""
    return _exact_words(question) == _exact_words(saved)


def recall(corpus: Corpus, question: str) -> list[Recalled]:
    """The derived memory near a question, nearest first. At most one saved answer is taken for a rewording of it."""
    recalled: list[Recalled] = []
    nearest = corpus.store.derived.nearest(corpus.view, corpus.embed(question), 10, _DIGEST)
    allowed = {item.id for item in corpus.store.derived.in_view(corpus.scope, [item for item, _ in nearest])}
    for item, similarity in nearest:
        sources = list(item.sources)
        # A digest is the only way to its passage, so it need not be as near as the others.
        if similarity < _RELATED and item.kind != "digest":
            continue
        is_routed_to = sources and len(corpus.store.catalog.passages(corpus.view, sources)) == len(sources)
        if item.id not in allowed or not is_routed_to:
            continue
        entry = Recalled(id=item.id, kind=item.kind, similarity=similarity, sources=sources)
        if item.kind == "answer":
            asked, saved = _numbers(question), _numbers(item.text)
            if item.body["scope"] != corpus.view.scope or (asked - saved and saved - asked):
                continue
            is_first = not any(other.newest for other in recalled)
            if is_first and similarity >= _REWORDED and _is_rewording(corpus, question, item):
                entry.reusable, entry.newest = _is_current(corpus, question, item), item.body["newest"]
        recalled.append(entry)
    return recalled
