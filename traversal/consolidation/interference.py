"""Measures what a change of one module's version does to a store's queries."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from traversal.agent.roles import Role
from traversal.consolidation.compression import facts
from traversal.consolidation.divergence import divergence
from traversal.documents import Module, Passage, View
from traversal.results import Change
from traversal.retrieval.candidates import Leads
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.frontier import Frontier
from traversal.retrieval.walk import walk
from traversal.store import Store
from traversal.text import words

_TOP = 5


@dataclass(frozen=True)
class Query:
    text: str
    evidence: tuple[Passage, ...]
    """What it needs: the passages that were cited, or the one that a probe was drawn from."""
    logged: bool = False
    frame: str | None = None
    everyday: bool = True
    """False for the extra probes of the changed module, which would overstate its share of queries."""


@dataclass(frozen=True)
class Walked:
    scores: dict[int, float]
    top: list[Passage]
    loads: list[int]
    consulted: frozenset[int]

    def found(self, query: Query) -> set[int]:
        return {p.id for p in query.evidence} & {p.id for p in self.top}


def walked(corpus: Corpus, question: str, role: Role) -> Walked:
    leads = Leads(question=question)
    walk(frontier := Frontier(corpus, leads), role.seed_pairs, role.load_pairs)
    ids = [*leads.loaded, *frontier.best()][: 2 * _TOP]
    scores = {id: leads.all[id].chance for id in ids}
    return Walked(scores, corpus.passages(ids[:_TOP]), leads.loaded, frozenset(corpus.consulted))


def probes(store: Store, module: Module, count: int, seed: int) -> Iterable[tuple[str, Passage]]:
    """A few telling words of a passage. The more facts a passage holds, the likelier it is to be drawn."""
    dice, ids = random.Random(seed), store.modules.passages(module)
    drawn = store.catalog.passages(View((module,), any_frame=True), dice.sample(ids, min(len(ids), 4 * count))).values()
    told = {p: found for p in drawn if (found := facts(store, module, p))}
    for passage in sorted(told, key=lambda p: -(dice.random() ** (1 / (sum(told[p].values()) + 1e-6))))[:count]:
        best = sorted(told[passage], key=lambda term: -told[passage][term])[:6]
        telling = (word for word in words.words(passage.body) if words.term_set(word) & {*best})
        yield " ".join(dict.fromkeys(telling)), passage


def measure(
    queries: Sequence[Query], module: int, before: Callable[[Query], Walked], after: Callable[[Query], Walked]
) -> dict[str, object]:
    """The fields of `Interference` that the queries decide."""
    pairs = {}
    for query in queries:
        old = before(query)
        # No statistic spans modules, so a walk that never consults this one cannot differ.
        pairs[query] = old, after(query) if module in old.consulted else old
    everyday = [query for query in pairs if query.everyday]
    rerouted = [query for query in everyday if pairs[query][0].consulted != pairs[query][1].consulted]
    stable = [query for query in everyday if query not in rerouted]
    apart = {query: divergence(old.scores, new.scores) for query, (old, new) in pairs.items()}
    own = [q for q, (old, _) in pairs.items() if old.found(q) and any(p.module_id == module for p in q.evidence)]
    spanning = [query for query in pairs if len({passage.module_id for passage in query.evidence}) > 1]
    overlap = _mean(module in pairs[query][0].consulted for query in stable)
    worst = max((apart[query] for query in stable), default=0)

    def accuracy(side: int) -> float | None:
        return _mean(len(pairs[q][side].found(q)) == len(q.evidence) for q in spanning) if spanning else None

    return {
        "changes": [change for query, (old, new) in pairs.items() if (change := _change(query, old, new))],
        "queries": len(pairs),
        "rho": overlap,
        "delta": _mean(apart[query] for query in stable),
        "epsilon": worst,
        "bound": overlap * worst,
        "regression": _mean(bool(pairs[query][0].found(query) - pairs[query][1].found(query)) for query in own),
        "action_drift": _mean(pairs[query][0].loads != pairs[query][1].loads for query in everyday),
        "spanning_before": accuracy(0),
        "spanning_after": accuracy(1),
        "rerouted": [query.text for query in rerouted],
        "rerouted_delta": _mean(apart[query] for query in rerouted) if rerouted else None,
    }


def _mean(values: Iterable[float]) -> float:
    return fmean(list(values) or [0])


def _change(query: Query, old: Walked, new: Walked) -> Change | None:
    lost, gained = old.found(query) - new.found(query), new.found(query) - old.found(query)
    said = [
        f"{'no longer' if p.id in lost else 'now'} finds {p.label} (p{p.id})"
        for p in query.evidence
        if p.id in lost | gained
    ]
    if not said and query.logged and old.top and new.top and old.top[0].id != new.top[0].id:
        said = [f"now starts with {new.top[0].label} (p{new.top[0].id}) instead of {old.top[0].label}"]
    return Change(question=query.text, logged=query.logged, change="; ".join(said)) if said else None
