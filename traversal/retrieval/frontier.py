"""Grows an agent's leads, spends the ranker on the most promising, and gives each a chance."""

from collections.abc import Iterable
from pathlib import Path

from traversal.documents import Module
from traversal.retrieval import routing, scorer, years
from traversal.retrieval.candidates import Hop, Lead, Leads
from traversal.retrieval.clauses import clauses, open_part, step_asked
from traversal.retrieval.corpus import Corpus, Known
from traversal.retrieval.features import Measure, Table, strongest
from traversal.retrieval.neighbours import Neighbours, taught
from traversal.retrieval.precedence import Precedence
from traversal.retrieval.seeds import seed_candidates
from traversal.retrieval.speakers import said_by_others
from traversal.text import words

WEIGHTS = Path(__file__).with_name("weights.json")
_KEPT = 120
"""Leads beyond these are forgotten, so that a long walk's turns stay quick."""
_WORTH_JUDGING = 0.015
_ALWAYS_JUDGED = 3
_NOTHING = -8.0
"""With no better score from the ranker, a search has found nothing."""
_LIKELY = 0.3
_WORTH_LOADING = 0.06
_HEARSAY = 0.2
"""The share of its chance that a turn keeps when the question is about another speaker."""


class Frontier:
    def __init__(self, corpus: Corpus, leads: Leads, weights: scorer.Network | None = None) -> None:
        self._corpus, self._leads = corpus, leads
        self._consult([], "")
        self.precedence = Precedence(corpus, leads.question)
        self._network = weights or scorer.load(WEIGHTS)

    def _consult(self, modules: Iterable[Module], why: str) -> None:
        for module in modules:
            self._leads.modules.setdefault(module.id, why)
        self._corpus = self._corpus.narrowed(m for m in self._corpus.scope.modules if m.id in self._leads.modules)

    def seed(self, pairs: int) -> None:
        leads, scope = self._leads, self._corpus.scope
        # A page has many passages that fit a question but for its year.
        pairs *= 2 if years.years(words.term_set(leads.question)) else 1
        self._consult(routing.route(self._corpus, leads.question), "routed")
        seed_candidates(self._corpus, leads)
        self._judge(pairs)
        fits = [lead.fit for lead in leads.all.values() if lead.fit is not None]
        if len(leads.modules) < len(scope.modules) and max(fits, default=_NOTHING) <= _NOTHING:
            leads.all = {id: Lead(fit=lead.fit) for id, lead in leads.all.items() if lead.fit is not None}
            self._consult(scope.modules, "fallback")
            seed_candidates(self._corpus, leads)
            self._judge(pairs)

    def expand(self, id: int, pairs: int | None) -> None:
        """Takes a lead as loaded, and its neighbours as leads. With None, as at a walk's end, only the first."""
        leads = self._leads
        if id in leads.loaded:
            return
        known = self._corpus.know([id])[id]
        leads.hops[id] = self._hop(leads.of(id), known)
        self._consult([self._corpus.module(known.passage)], "link")
        leads.loaded.append(id)
        if pairs is None:
            self._judge(0)
            return
        if leads.of(id).chance >= _LIKELY:
            self._consult(routing.having_titles(self._corpus, known.passage.body), "mention")
        self._consult(routing.route_on(self._corpus, f"{leads.hops[id].query} {leads.hops[id].told}"), "follow-up")
        for other, edge in Neighbours(self._corpus, known.passage, leads.question, leads.hops[id]).all():
            if other not in leads.loaded:
                leads.of(other).edges.append(edge)
        for other, chance, by in taught(self._corpus, known.passage):
            leads.hint(other, chance * leads.of(id).chance, by, id)
        if known.passage.moment is not None and len(leads.loaded) == 1 and (way := step_asked(leads.question)):
            for other in filter(
                None, [self._corpus.store.timeline.beside(self._corpus.scope, known.passage, way == "after")]
            ):
                leads.hint(other, 0.9, f"next: {way}", id)
        self._judge(pairs)

    def _hop(self, lead: Lead, known: Known) -> Hop:
        corpus, question = self._corpus, self._leads.question
        weights = corpus.weights(corpus.module(known.passage), words.term_set(question))

        def weight(terms: Iterable[str]) -> float:
            return sum(weights.get(term, 0) for term in sorted(terms))

        def answered(clause: str) -> float:
            terms = words.term_set(clause)
            return float(corpus.embed(clause) @ known.vector) + weight(terms & known.terms) / (weight(terms) or 1)

        rest = open_part(self._leads.hops[lead.source].open_part if lead.source else question, known.terms)
        # Where the question names the page, its words say what is covered. A paraphrase has only its clauses.
        by_words = lead.source or weight(words.term_set(lead.named)) > 0.25
        query = rest if by_words else min(clauses(question), key=answered, default=rest)
        body = known.passage.body
        sentences = [body[start:end][:400] for start, end in words.sentences(body)]
        best = max(sentences, key=lambda text: weight(set(words.terms(text))), default=known.passage.label)
        return Hop(open_part=rest, query=query, told=open_part(best, words.term_set(question)))

    def table(self) -> Table:
        return Measure(self._corpus, self._leads).table()

    def _scored(self) -> list[tuple[float, int, int | None]]:
        table = self.table()
        chances = self._network.chances(table.signals).tolist() if table.rows else []
        passages = [known.passage for known in self._corpus.know(self._leads.all).values()]
        others = said_by_others(self._leads.question, passages)
        scored = [
            (1 - (1 - chance * (_HEARSAY if id in others else 1)) * (1 - self._leads.all[id].hint), id, source)
            for chance, (id, source) in zip(chances, table.rows, strict=True)
        ]
        return sorted(scored, key=lambda row: (-row[0], row[1]))

    def _judge(self, pairs: int) -> None:
        leads, scored = self._leads, self._scored()
        waiting = [
            (id, source)
            for place, (chance, id, source) in enumerate(scored)
            if chance >= _WORTH_JUDGING or place < _ALWAYS_JUDGED
            if (leads.all[id].fit is None if source is None else source not in leads.all[id].fits)
        ]
        # A hinted lead has few signals of its own until the ranker has read it.
        waiting = sorted(waiting, key=lambda row: row[1] is not None or leads.all[row[0]].hint < 0.02)[:pairs]
        known = self._corpus.know(id for id, _ in waiting)
        fits = self._corpus.ranker.score([(self._query(id, s), known[id].passage.searchable) for id, s in waiting])
        for (id, source), fit in zip(waiting, fits, strict=True):
            if source is None:
                leads.all[id].fit = fit
            else:
                leads.all[id].fits[source] = fit
        self._rate(self._scored() if waiting else scored)

    def _query(self, id: int, source: int | None) -> str:
        if source is None:
            return self._leads.question
        edge = strongest([edge for edge in self._leads.all[id].edges if edge.source == source])
        name = edge.name if edge.way in ("link", "shared name") else ""
        return f"{self._leads.hops[source].query} {name}".strip()

    def _rate(self, scored: list[tuple[float, int, int | None]]) -> None:
        leads = self._leads
        for id, lead in leads.all.items():
            if id not in leads.loaded:
                lead.chance = 0
        for chance, id, source in reversed(scored):
            lead = leads.all[id]
            lead.chance, lead.source, lead.via = chance, source, "named in the question" if lead.named else "search"
            if source is not None:
                edge = strongest([edge for edge in lead.edges if edge.source == source])
                lead.via = f"{edge.way}: {edge.name}" if edge.name else edge.way
                lead.via = "previous" if lead.via == "next" and edge.place else lead.via
            if lead.hint > chance / 2 or (lead.hint and not (lead.edges or lead.seeded)):
                lead.via, lead.source = lead.hinted_by, lead.hinted_from
        for id, known in self._corpus.know(self.best()).items():
            leads.all[id].chance *= self.precedence.factor(known.passage)
        self.precedence.reorder(leads, self.best())
        for id in self.best()[_KEPT:]:
            if leads.all[id].edges and not leads.all[id].judged:
                del leads.all[id]

    def best(self) -> list[int]:
        """The leads not yet loaded, likeliest first."""
        leads = self._leads
        waiting = [id for id, lead in leads.all.items() if lead.chance and id not in leads.loaded]
        return sorted(waiting, key=lambda id: (-leads.all[id].chance, id))

    def is_spent(self, most: int) -> bool:
        """Whether a walk of `most` loads should end. An easy question, or one answered before, ends sooner."""
        leads, best = self._leads, self.best()
        if not best:
            return True
        if any(recalled.close for recalled in leads.recalled):
            return all(leads.all[id].hint < 0.5 for id in best) or len(leads.loaded) >= most + 6
        # A short walk is for one hop, which one passage can settle.
        least = 2 if most > 2 else 1
        return len(leads.loaded) >= most or (len(leads.loaded) >= least and leads.all[best[0]].chance < _WORTH_LOADING)
