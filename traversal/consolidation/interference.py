"""Measures what a change of one module's version does to a store's queries."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from traversal.agent.roles import Role
from traversal.consolidation.compression import facts
from traversal.documents import Module, Passage, View
from traversal.results import Change
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.walk import Walk
from traversal.store import Store
from traversal.text import words

TEMPERATURE = 0.1
"""Scores are probabilities, so a passage 0.1 behind another gets 1/e of its weight."""

_Distribution = NDArray[np.float64]

_TOP = 5
"""Quote counts as found when it is among this many of a walk's first passages."""
_CANDIDATES_PER_PROBE = 4
_TERMS_PER_PROBE = 6


def divergence(before: Mapping[int, float], after: Mapping[int, float]) -> float:
    """Computes the Jensen–Shannon divergence, in bits, between two sets of softmaxed passage scores.

    It is 0 if they are equal, and 1 if they have no passage in common.
    """
    if not before and not after:
        return 0.0
    if not before or not after:
        return 1.0
    ids = sorted({*before, *after})
    p = _softmax(before, ids)
    q = _softmax(after, ids)
    mixture = (p + q) / 2
    return (_kl_divergence(p, mixture) + _kl_divergence(q, mixture)) / 2


def _softmax(scores: Mapping[int, float], ids: list[int]) -> _Distribution:
    """A passage with no score gets no weight."""
    weights: _Distribution = np.exp([scores.get(id, -np.inf) / TEMPERATURE for id in ids])
    return weights / float(weights.sum())


def _kl_divergence(p: _Distribution, q: _Distribution) -> float:
    support = p > 0
    return float((p[support] * np.log2(p[support] / q[support])).sum())


@dataclass(frozen=True)
class ProbeQuery:
    """A question to walk before and after a change, with the passages that it should find."""

    text: str
    evidence: tuple[Passage, ...]
    """The passages that were cited, or the one that a probe was drawn from."""
    logged: bool = False
    """True for a question that a user asked, and False for a probe."""
    frame: str | None = None
    everyday: bool = True
    """False for the extra probes of the changed module, which would overstate its share of queries."""

    @property
    def modules(self) -> set[int]:
        """The ids of the modules that hold its evidence."""
        return {passage.module_id for passage in self.evidence}


@dataclass(frozen=True)
class Walked:
    """What one walk for one query came to, in the terms in which two versions are compared."""

    scores: dict[int, float]
    """By passage id, for the best passages."""
    top: list[Passage]
    loads: list[int]
    """The ids of the passages loaded, in order."""
    consulted: frozenset[int]
    """The ids of the modules consulted."""

    def found(self, query: ProbeQuery) -> set[int]:
        """Returns the ids of the query's evidence that reached the top passages."""
        return {passage.id for passage in query.evidence} & {passage.id for passage in self.top}


@dataclass(frozen=True)
class _Comparison:
    """One query's walks before and after the change."""

    query: ProbeQuery
    before: Walked
    after: Walked

    @property
    def is_rerouted(self) -> bool:
        """Whether the change sent the query to other modules."""
        return self.before.consulted != self.after.consulted

    @property
    def divergence(self) -> float:
        """How far the scores moved, from 0 to 1."""
        return divergence(self.before.scores, self.after.scores)

    @property
    def lost(self) -> set[int]:
        """The ids of the evidence that was found only before the change."""
        return self.before.found(self.query) - self.after.found(self.query)

    @property
    def gained(self) -> set[int]:
        """The ids of the evidence that is found only after the change."""
        return self.after.found(self.query) - self.before.found(self.query)


def walked(corpus: Corpus, question: str, role: Role) -> Walked:
    """Takes the walk that `retrieve` would, and keeps what a comparison needs of it."""
    walk = Walk.new(corpus, question, role.effort)
    ids = walk.run()[: 2 * _TOP]
    scores = {id: walk.candidates.by_id[id].probability for id in ids}
    return Walked(scores, corpus.passages(ids[:_TOP]), walk.candidates.loaded, frozenset(corpus.consulted))


def probes(store: Store, module: Module, count: int, seed: int) -> Iterable[tuple[str, Passage]]:
    """Makes up queries for a module, each from a few key words of a passage, and yields them with their passages.

    The more facts a passage holds, the likelier it is to be drawn.
    """
    rng = random.Random(seed)
    ids = store.modules.passages(module)
    sample = rng.sample(ids, min(len(ids), _CANDIDATES_PER_PROBE * count))
    candidates: dict[Passage, dict[str, float]] = {}
    for passage in store.catalog.passages(View((module,), any_frame=True), sample).values():
        if weights := facts(store, module, passage):
            candidates[passage] = weights

    def sampling_key(passage: Passage) -> float:
        # Taking the largest of these keys is weighted sampling without replacement (Efraimidis and Spirakis).
        weight = sum(candidates[passage].values()) + 1e-6
        return float(rng.random() ** (1 / weight))

    for passage in sorted(candidates, key=sampling_key, reverse=True)[:count]:
        yield _key_words(passage, candidates[passage]), passage


def _key_words(passage: Passage, weights: dict[str, float]) -> str:
    """Spells out a passage's weightiest terms in its own words, since terms are stemmed."""
    best_terms = set(sorted(weights, key=lambda term: -weights[term])[:_TERMS_PER_PROBE])
    key_words = [word for word in words.words(passage.body) if words.term_set(word) & best_terms]
    return " ".join(dict.fromkeys(key_words))


def measure(
    queries: Sequence[ProbeQuery],
    module: int,
    before: Callable[[ProbeQuery], Walked],
    after: Callable[[ProbeQuery], Walked],
) -> dict[str, object]:
    """Walks each query before and after a change to `module`, and works out the figures of the report.

    The keys are fields of `Interference`, and docs/modules.md defines each.
    """
    comparisons = _compare(queries, module, before, after)
    everyday = [pair for pair in comparisons if pair.query.everyday]
    rerouted = [pair for pair in everyday if pair.is_rerouted]
    stable = [pair for pair in everyday if not pair.is_rerouted]
    own = [pair for pair in comparisons if module in pair.query.modules and pair.before.found(pair.query)]
    spanning = [pair for pair in comparisons if len(pair.query.modules) > 1]
    divergences = [pair.divergence for pair in stable]
    rho = _mean(module in pair.before.consulted for pair in stable)
    epsilon = max(divergences, default=0)
    changes = [_describe_change(pair) for pair in comparisons]
    return {
        "changes": [change for change in changes if change],
        "queries": len(comparisons),
        "rho": rho,
        "delta": _mean(divergences),
        "epsilon": epsilon,
        "bound": rho * epsilon,
        "regression": _mean(bool(pair.lost) for pair in own),
        "action_drift": _mean(pair.before.loads != pair.after.loads for pair in everyday),
        "spanning_before": _mean(_found_all(pair.before, pair.query) for pair in spanning) if spanning else None,
        "spanning_after": _mean(_found_all(pair.after, pair.query) for pair in spanning) if spanning else None,
        "rerouted": [pair.query.text for pair in rerouted],
        "rerouted_delta": _mean(pair.divergence for pair in rerouted) if rerouted else None,
    }


def _compare(
    queries: Sequence[ProbeQuery],
    module: int,
    before: Callable[[ProbeQuery], Walked],
    after: Callable[[ProbeQuery], Walked],
) -> list[_Comparison]:
    """Pairs each query's two walks. A query that is given twice counts once."""
    comparisons = {}
    for query in queries:
        old = before(query)
        # No statistic spans modules, so a walk that never consults this one cannot differ.
        new = after(query) if module in old.consulted else old
        comparisons[query] = _Comparison(query, old, new)
    return list(comparisons.values())


def _found_all(result: Walked, query: ProbeQuery) -> bool:
    return len(result.found(query)) == len(query.evidence)


def _mean(values: Iterable[float]) -> float:
    """The mean of no values is 0."""
    return fmean(list(values) or [0])


def _describe_change(pair: _Comparison) -> Change | None:
    """Says what evidence a query lost or gained, or else that a user's question has a new first passage."""
    query, old_top, new_top = pair.query, pair.before.top, pair.after.top
    lost, gained = pair.lost, pair.gained
    phrases = []
    for passage in query.evidence:
        if passage.id in lost:
            phrases.append(f"no longer finds {passage.label} (p{passage.id})")
        elif passage.id in gained:
            phrases.append(f"now finds {passage.label} (p{passage.id})")
    if not phrases and query.logged and old_top and new_top and old_top[0].id != new_top[0].id:
        phrases.append(f"now starts with {new_top[0].label} (p{new_top[0].id}) instead of {old_top[0].label}")
    if not phrases:
        return None
    return Change(question=query.text, logged=query.logged, change="; ".join(phrases))
