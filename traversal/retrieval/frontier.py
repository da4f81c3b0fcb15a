"""Grows a walk's candidates, spends the ranker on the most promising, and gives each a probability."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from traversal.documents import Module, Passage
from traversal.models import calibration
from traversal.retrieval import routing, scorer, years
from traversal.retrieval.candidates import Candidate, Candidates, Hop, Route
from traversal.retrieval.clauses import clauses, open_part, step_asked
from traversal.retrieval.corpus import Corpus, Known
from traversal.retrieval.features import FeatureExtractor, FeatureTable
from traversal.retrieval.neighbours import Neighbours, learned_neighbours
from traversal.retrieval.precedence import Precedence
from traversal.retrieval.queue import Queue
from traversal.retrieval.seeds import seed_candidates
from traversal.retrieval.speakers import said_by_others
from traversal.text import words

WEIGHTS = Path(__file__).with_name("weights.json")
_KEPT = 120
"""Candidates beyond these are forgotten, so that a long walk's turns stay quick."""
_WORTH_RERANKING = 0.015
_ALWAYS_RERANKED = 3
_NOTABLE_PRIOR = 0.02
_LIKELY = 0.3
_HEARSAY = 0.2
"""The share of its probability that a turn keeps when the question is about another speaker."""


class _Scored(NamedTuple):
    """A candidate's probability by way of one loaded passage, or of the search if `source` is None."""

    probability: float
    id: int
    source: int | None


class Frontier:
    """The edge of what a walk has seen. It rates candidates; their order is the queue's business."""

    def __init__(self, corpus: Corpus, candidates: Candidates, weights: scorer.Network | None = None) -> None:
        self._corpus, self.candidates = corpus, candidates
        self._consult([], "")
        self.precedence = Precedence(corpus, candidates.question)
        self._network = weights or scorer.load(WEIGHTS)

    def _consult(self, modules: Iterable[Module], why: str) -> None:
        """Adds modules to those that this walk searches."""
        searched = self.candidates.modules
        for module in modules:
            searched.setdefault(module.id, why)
        self._corpus = self._corpus.narrowed(module for module in self._corpus.scope.modules if module.id in searched)

    def seed(self, pairs: int) -> None:
        """Finds the first candidates. If the routed modules hold nothing, it searches all."""
        candidates, scope = self.candidates, self._corpus.scope
        if years.years(words.term_set(candidates.question)):
            # A page has many passages that fit a question but for its year.
            pairs *= 2
        self._consult(routing.route(self._corpus, candidates.question), "routed")
        seed_candidates(self._corpus, candidates)
        self._rerank_and_rate(pairs)
        scores = {id: one.rerank_score for id, one in candidates.by_id.items() if one.rerank_score is not None}
        found_nothing = all(score <= calibration.NOTHING_FOUND for score in scores.values())
        if found_nothing and len(candidates.modules) < len(scope.modules):
            candidates.by_id = {id: Candidate(rerank_score=score) for id, score in scores.items()}
            self._consult(scope.modules, "fallback")
            seed_candidates(self._corpus, candidates)
            self._rerank_and_rate(pairs)

    def expand(self, id: int, pairs: int, find_neighbours: bool) -> None:
        """Takes a candidate as loaded, and has the ranker read `pairs` of those that are left."""
        candidates = self.candidates
        if id in candidates.loaded:
            return
        known = self._corpus.know([id])[id]
        candidates.hops[id] = self._hop(candidates.add(id), known)
        self._consult([self._corpus.module(known.passage)], "link")
        candidates.loaded.append(id)
        if find_neighbours:
            self._add_neighbours(known.passage)
        self._rerank_and_rate(pairs)

    def fill(self, queue: Queue) -> list[int]:
        """Hands the waiting candidates to the queue. Returns those that joined its front."""
        for id in (*queue.ids[: queue.placed], *queue.hits):
            # These stay in the queue, however unlikely they seem.
            self.candidates.add(id)
        return queue.refill(self._by_probability())

    def _add_neighbours(self, passage: Passage) -> None:
        candidates = self.candidates
        hop, probability = candidates.hops[passage.id], candidates.by_id[passage.id].probability
        if probability >= _LIKELY:
            self._consult(routing.having_titles(self._corpus, passage.body), "mention")
        self._consult(routing.route_on(self._corpus, f"{hop.query} {hop.new_words}"), "follow-up")
        for id, edge in Neighbours(self._corpus, passage, candidates.question, hop).all():
            if id not in candidates.loaded:
                candidates.add(id).edges.append(edge)
        for id, prior, route in learned_neighbours(self._corpus, passage):
            candidates.raise_prior(id, prior * probability, route)
        step = step_asked(candidates.question)
        if step and passage.moment is not None and len(candidates.loaded) == 1:
            beside = self._corpus.store.timeline.beside(self._corpus.scope, passage, step == "after")
            if beside:
                candidates.raise_prior(beside, 0.9, Route("next", step, passage.id))

    def _hop(self, candidate: Candidate, known: Known) -> Hop:
        """What is left to find once this passage is loaded."""
        corpus, question, source = self._corpus, self.candidates.question, candidate.route.source
        weights = corpus.weights(corpus.module(known.passage), words.term_set(question))

        def weight(terms: Iterable[str]) -> float:
            return sum(weights.get(term, 0) for term in sorted(terms))

        def answered(clause: str) -> float:
            terms = words.term_set(clause)
            return float(corpus.embed(clause) @ known.vector) + weight(terms & known.terms) / (weight(terms) or 1)

        rest = open_part(self.candidates.hops[source].open_part if source else question, known.terms)
        # Where the question names the page, its words say what is covered. A paraphrase has only its clauses.
        by_words = source or weight(words.term_set(candidate.named)) > 0.25
        query = rest if by_words else min(clauses(question), key=answered, default=rest)
        body = known.passage.body
        sentences = [body[start:end][:400] for start, end in words.sentences(body)]
        best = max(sentences, key=lambda text: weight(set(words.terms(text))), default=known.passage.label)
        return Hop(open_part=rest, query=query, new_words=open_part(best, words.term_set(question)))

    def features(self) -> FeatureTable:
        """The features of every waiting candidate, as things stand."""
        return FeatureExtractor(self._corpus, self.candidates).table()

    def _score(self) -> list[_Scored]:
        """The scorer's verdict on every way to every waiting candidate, likeliest first."""
        table, by_id = self.features(), self.candidates.by_id
        if not table.rows:
            return []
        hearsay = said_by_others(self.candidates.question, self._corpus.passages(by_id))
        probabilities = self._network.probabilities(table.features).tolist()
        scored = []
        for probability, (id, source) in zip(probabilities, table.rows, strict=True):
            if id in hearsay:
                probability *= _HEARSAY
            scored.append(_Scored(1 - (1 - probability) * (1 - by_id[id].prior), id, source))
        return sorted(scored, key=lambda row: (-row.probability, row.id))

    def _rerank_and_rate(self, pairs: int) -> None:
        """Scores cheaply, lets the ranker read the most promising, then scores again with what it said."""
        scored = self._score()
        chosen = self._worth_reranking(scored)[:pairs]
        if chosen:
            known = self._corpus.know(row.id for row in chosen)
            texts = [(self._rerank_query(row), known[row.id].passage.searchable) for row in chosen]
            for row, score in zip(chosen, self._corpus.ranker.score(texts), strict=True):
                candidate = self.candidates.by_id[row.id]
                if row.source is None:
                    candidate.rerank_score = score
                else:
                    candidate.hop_scores[row.source] = score
            scored = self._score()
        self._rate(scored)

    def _worth_reranking(self, scored: list[_Scored]) -> list[_Scored]:
        with_prior, others = [], []
        for place, row in enumerate(scored):
            candidate = self.candidates.by_id[row.id]
            is_read = candidate.rerank_score is not None if row.source is None else row.source in candidate.hop_scores
            if is_read or (row.probability < _WORTH_RERANKING and place >= _ALWAYS_RERANKED):
                continue
            # A candidate from derived memory has few features of its own until the ranker has read it.
            if row.source is None and candidate.prior >= _NOTABLE_PRIOR:
                with_prior.append(row)
            else:
                others.append(row)
        return with_prior + others

    def _rerank_query(self, row: _Scored) -> str:
        if row.source is None:
            return self.candidates.question
        edge = self.candidates.by_id[row.id].strongest_edge(row.source)
        name = edge.name if edge.way in ("link", "shared name") else ""
        return f"{self.candidates.hops[row.source].query} {name}".strip()

    def _rate(self, scored: list[_Scored]) -> None:
        """Gives each waiting candidate the probability and the route of its best row."""
        candidates = self.candidates
        best_rows = {row.id: row for row in reversed(scored)}
        for id, candidate in candidates.by_id.items():
            if id in best_rows:
                candidate.probability, candidate.route = best_rows[id].probability, _route(candidate, best_rows[id])
            elif id not in candidates.loaded:
                candidate.probability = 0
        for passage in self._corpus.passages(self._by_probability()):
            candidates.by_id[passage.id].probability *= self.precedence.factor(passage)
        self.precedence.adjust(candidates, self._by_probability())
        for id in self._by_probability()[_KEPT:]:
            if candidates.by_id[id].edges and not candidates.by_id[id].is_reranked:
                del candidates.by_id[id]

    def _by_probability(self) -> list[int]:
        by_id, loaded = self.candidates.by_id, self.candidates.loaded
        waiting = [id for id, candidate in by_id.items() if candidate.probability and id not in loaded]
        return sorted(waiting, key=lambda id: (-by_id[id].probability, id))


def _route(candidate: Candidate, row: _Scored) -> Route:
    """The way that does most to make the candidate likely."""
    only_by_prior = candidate.prior and not (candidate.edges or candidate.is_seed)
    if only_by_prior or candidate.prior > row.probability / 2:
        return candidate.prior_route
    if row.source is None:
        return Route("named in the question" if candidate.named else "search")
    edge = candidate.strongest_edge(row.source)
    is_previous = edge.way == "next" and edge.place and not edge.name
    return Route("previous" if is_previous else edge.way, edge.name, row.source)
