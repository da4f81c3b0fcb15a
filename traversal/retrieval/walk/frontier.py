"""Grows a walk's candidates, spends the ranker on the most promising, and gives each a probability."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from traversal.documents import Module, Passage
from traversal.models import calibration
from traversal.retrieval import routing, search
from traversal.retrieval.corpus import Corpus, Known
from traversal.retrieval.facts import history, is_about_the_owner
from traversal.retrieval.question.query import Focus
from traversal.retrieval.walk import rules
from traversal.retrieval.walk.candidates import Candidate, Candidates, Hop, Route
from traversal.retrieval.walk.features import FeatureExtractor, FeatureTable, Scorer
from traversal.retrieval.walk.neighbours import Neighbours, learned_neighbours
from traversal.retrieval.walk.queue import Queue
from traversal.retrieval.walk.rules import Precedence
from traversal.retrieval.walk.seeds import seed_candidates
from traversal.text import dates, words
from traversal.text.questions import halves, open_part, step_asked

WEIGHTS = Path(__file__).with_name("weights.json")
_KEPT = 120
"""Candidates beyond these are forgotten, so that a long walk's turns stay quick."""
_WORTH_RERANKING, _LEAST_WORTH_RERANKING = 0.025, 0.004
"""The first is a share of the likeliest passage's probability, so the ranker stops early on an easy question."""
_ALWAYS_RERANKED = 3
_NOTABLE_PRIOR = 0.02
_LIKELY = 0.3
_SAID_LATER, _SAID_LATER_BY_OTHERS = 0.3, 0.01
"""Priors. People keep their assistant up to date, while most that friends tell one another changes nothing."""
_DOUBTED = 0.2
"""The share of its probability that a passage keeps if it is about another version or code than the question."""


class _Scored(NamedTuple):
    """A candidate's probability by way of one loaded passage, or of the search if `source` is None."""

    probability: float
    id: int
    source: int | None


class Frontier:
    """The edge of what a walk has seen. It rates candidates; their order is the queue's business."""

    def __init__(self, corpus: Corpus, candidates: Candidates, weights: Scorer | None = None) -> None:
        self._corpus, self.candidates = corpus, candidates
        self._consult([], "")
        self._scorer = weights or Scorer.load(WEIGHTS)

    @property
    def precedence(self) -> Precedence:
        """Compares passages by the time and frame of the question."""
        return Precedence(self._corpus, self.candidates.searched.text)

    def _consult(self, modules: Iterable[Module], why: str) -> None:
        """Adds modules to those that this walk searches."""
        searched = self.candidates.modules
        for module in modules:
            searched.setdefault(module.id, why)
        self._corpus = self._corpus.narrowed(module for module in self._corpus.scope.modules if module.id in searched)

    def seed(self, pairs: int) -> None:
        """Finds the first candidates. If the routed modules hold nothing, it searches all."""
        candidates, scope = self.candidates, self._corpus.scope
        self._consult(routing.route(self._corpus, candidates.question), "routed")
        self._seed(pairs)
        scores = {id: one.rerank_score for id, one in candidates.by_id.items() if one.rerank_score is not None}
        found_nothing = all(score <= calibration.NOTHING_FOUND for score in scores.values())
        if found_nothing and len(candidates.modules) < len(scope.modules) and not candidates.searched.is_confined:
            candidates.by_id = {id: Candidate(rerank_score=score) for id, score in scores.items()}
            self._consult(scope.modules, "fallback")
            self._seed(pairs)

    def _seed(self, pairs: int) -> None:
        seed_candidates(self._corpus, self.candidates)
        query = self.candidates.searched
        if dates.years(words.term_set(query.text)):
            # A page has many passages that fit a question but for its year.
            pairs += pairs // 2
        scored = self._rerank(pairs)
        if query.focus:
            rules.settle(self._corpus, self.candidates, {row.id: row.probability for row in reversed(scored)})
            scored = self._score()
        self._rate(scored)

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
        self._rate(self._rerank(pairs))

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
        query = candidates.searched
        if not query.is_confined:
            self._consult(routing.route_on(self._corpus, f"{hop.query} {hop.new_words}"), "follow-up")
        for id, edge in Neighbours(self._corpus, passage, query.text, hop).all(written_only=query.is_confined):
            if id not in candidates.loaded:
                candidates.add(id).edges.append(edge)
        for id, prior, route in learned_neighbours(self._corpus, passage):
            candidates.raise_prior(id, prior * probability, route)
        if len(candidates.loaded) <= history.FOLLOWED and history.may_have_changed(self._corpus, query, passage):
            most = _SAID_LATER if is_about_the_owner(self._corpus, query) else _SAID_LATER_BY_OTHERS
            for later, nearness, _ in history.said_later(self._corpus, passage, query.text):
                prior = most * probability * min(1, nearness / history.ON_THE_SUBJECT) ** 2
                candidates.raise_prior(later.id, prior, Route("said later", source=passage.id))
        step = step_asked(query.text)
        if step and passage.moment is not None and len(candidates.loaded) == 1:
            beside = self._corpus.store.timeline.beside(self._corpus.scope, passage, step == "after")
            if beside:
                candidates.raise_prior(beside, 0.9, Route("next", step, passage.id))

    def _hop(self, candidate: Candidate, known: Known) -> Hop:
        """What is left to find once this passage is loaded."""
        corpus, question, source = self._corpus, self.candidates.searched.text, candidate.route.source
        weights = corpus.weights(corpus.module(known.passage), words.term_set(question))

        def weight(terms: Iterable[str]) -> float:
            return sum(weights.get(term, 0) for term in sorted(terms))

        def answered(clause: str) -> float:
            terms = words.term_set(clause)
            return float(corpus.embed(clause) @ known.vector) + weight(terms & known.terms) / (weight(terms) or 1)

        rest = open_part(self.candidates.hops[source].open_part if source else question, known.terms)
        # Where the question names the page, its words say what is covered. A paraphrase has only its clauses.
        by_words = source or weight(words.term_set(candidate.named)) > 0.25
        query = rest if by_words else min(halves(question), key=answered, default=rest)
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
        query, known = self.candidates.searched, self._corpus.know(by_id)
        doubted = self._doubted([one.passage for one in known.values()])
        probabilities = self._scorer.probabilities(table.features).tolist()
        scored = []
        for probability, (id, source) in zip(probabilities, table.rows, strict=True):
            if id in doubted:
                probability *= _DOUBTED
            if query.focus:
                probability = rules.adjusted(query.focus, known[id].passage, by_id[id].edges_from(source), probability)
            scored.append(_Scored(1 - (1 - probability) * (1 - by_id[id].prior), id, source))
        return sorted(scored, key=lambda row: (-row.probability, row.id))

    def _doubted(self, passages: list[Passage]) -> set[int]:
        """Those that look right to a model, but are ruled out, or are about another version or code."""
        question = self.candidates.searched.text
        near_misses = search.near_misses(self._corpus, question, passages)
        # A link from one release or ticket to another is as good as any.
        unlinked = {id for id in near_misses if not rules.is_pointed_to(self.candidates.by_id[id].edges)}
        return unlinked | set(self.candidates.searched.ruled_out)

    def _rerank(self, pairs: int) -> list[_Scored]:
        """Scores cheaply, lets the ranker read the most promising, then scores again with what it said."""
        scored = self._score()
        chosen = self._worth_reranking(scored)[:pairs]
        if not chosen:
            return scored
        known, query = self._corpus.know(row.id for row in chosen), self.candidates.searched
        texts = [(self._rerank_query(row), query.shown(known[row.id].passage)) for row in chosen]
        for row, score in zip(chosen, self._corpus.ranker.score(texts), strict=True):
            candidate = self.candidates.by_id[row.id]
            if row.source is None:
                candidate.rerank_score = score
            else:
                candidate.hop_scores[row.source] = score
        return self._score()

    def _worth_reranking(self, scored: list[_Scored]) -> list[_Scored]:
        by_id, with_prior, others = self.candidates.by_id, [], []
        best = max((by_id[id].probability for id in self.candidates.loaded), default=0)
        least = max(_LEAST_WORTH_RERANKING, _WORTH_RERANKING * best)
        for place, row in enumerate(scored):
            candidate = by_id[row.id]
            is_read = candidate.rerank_score is not None if row.source is None else row.source in candidate.hop_scores
            if is_read or (row.probability < least and place >= _ALWAYS_RERANKED):
                continue
            # A candidate from derived memory has few features of its own until the ranker has read it.
            if row.source is None and candidate.prior >= _NOTABLE_PRIOR:
                with_prior.append(row)
            else:
                others.append(row)
        return with_prior + others

    def _rerank_query(self, row: _Scored) -> str:
        if row.source is None:
            return self.candidates.searched.text
        edge = self.candidates.by_id[row.id].strongest_edge(row.source)
        name = edge.name if edge.way in ("link", "shared name") else ""
        return f"{self.candidates.hops[row.source].query} {name}".strip()

    def _rate(self, scored: list[_Scored]) -> None:
        """Gives each waiting candidate the probability and the route of its best row."""
        candidates = self.candidates
        best_rows = {row.id: row for row in reversed(scored)}
        for id, candidate in candidates.by_id.items():
            if id in best_rows:
                candidate.probability = best_rows[id].probability
                candidate.route = _route(candidate, best_rows[id], candidates.searched.focus)
            elif id not in candidates.loaded:
                candidate.probability = 0
        precedence = self.precedence
        for passage in self._corpus.passages(self._by_probability()):
            candidates.by_id[passage.id].probability *= precedence.factor(passage)
        precedence.adjust(candidates, self._by_probability())
        for id in self._by_probability()[_KEPT:]:
            if candidates.by_id[id].edges and not candidates.by_id[id].is_reranked:
                del candidates.by_id[id]

    def _by_probability(self) -> list[int]:
        by_id, loaded = self.candidates.by_id, self.candidates.loaded
        waiting = [id for id, candidate in by_id.items() if candidate.probability and id not in loaded]
        return sorted(waiting, key=lambda id: (-by_id[id].probability, id))


def _route(candidate: Candidate, row: _Scored, focus: Focus | None) -> Route:
    """The way that does most to make the candidate likely."""
    only_by_prior = candidate.prior and not (candidate.edges or candidate.is_seed)
    if only_by_prior or candidate.prior > row.probability / 2:
        return candidate.prior_route
    if row.source is None and focus and row.id in focus.passages:
        return Route("within", focus.name)
    if row.source is None:
        return Route("named in the question" if candidate.named else "search")
    edge = candidate.strongest_edge(row.source)
    is_previous = edge.way == "next" and edge.place and not edge.name
    return Route("previous" if is_previous else edge.way, edge.name, row.source)
