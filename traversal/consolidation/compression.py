"""Chooses what a module keeps offering to retrieval: whole passages, and short leads to some that are masked.

A masked passage stays in the store, but no search returns it. A lead is a line that is searched in its place.
"""

import heapq
import math
import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from traversal.consolidation import summaries
from traversal.consolidation.curator import Curator, numbered
from traversal.documents import Module, Passage, View
from traversal.retrieval.speakers import FIRST_PERSON
from traversal.store import Store
from traversal.store.indexes.vectors import Vector
from traversal.text import words

_SECOND_PERSON = re.compile(r"\b(you|your)\b", re.I)
_NAME_OR_NUMBER = re.compile(r"(?<=\w )[A-Z]\w+|\d+")
_RESOLVED_DATE = re.compile(r": [^;]*\d{4}")
"""How an episode's context spells out a relative date, such as "yesterday"."""

_QUESTION_WEIGHT = 0.3
_SECOND_PERSON_WEIGHT = 0.3
_THIRD_PERSON_WEIGHT = 0.6
_NAME_WEIGHT = 1.5
_DATE_WEIGHT = 4
_FIRST_MENTION_WEIGHT = 2
_NEWS_WEIGHT = 1.4
"""For the turns that open a conversation or answer a question."""
_OPENING_TURNS = 4
_TYPICALITY_PENALTY = 3
_REPEAT_DISCOUNT = 0.8
"""What a fact is still worth for each better passage that holds it."""
_OVERHEAD_WORDS = 20
"""Added to every passage's size, so that the very shortest do not win on size alone."""

_DUPLICATE_SIMILARITY = 0.95
_SIMILARITY_BATCH = 500
"""Rows compared at once, which bounds the size of the similarity matrix."""

_MIN_WORDS_FOR_LEAD = 70
"""A shorter passage is nearly as cheap to keep whole."""
_MAX_LEAD_SHARE = 0.2
"""The part of the budget that may be set aside for leads."""
_LEADS_PER_CALL = 15


class Lead(NamedTuple):
    """A line that is searched in place of a masked passage."""

    text: str
    reads: tuple[int, ...] = ()
    """The passages that a model was shown while it wrote the line."""


@dataclass
class Plan:
    """A proposed version of a module: what it masks, and the leads that it adds."""

    masked: list[int]
    leads: dict[int, Lead]
    """By passage id, for the masked passages that can still be reached."""
    words: int
    """The size of the version, leads included."""
    whole: int
    """The size of the module with nothing masked."""


class _Priority(NamedTuple):
    """A passage's place in the ranking. Uses and gain are negated, because a heap pops its smallest entry."""

    minus_uses: int
    minus_gain: float
    row: int


def size(passage: Passage) -> int:
    """Counts a passage's searchable words, the unit of every size budget."""
    return words.size(passage.searchable)


def facts(store: Store, module: Module, passage: Passage) -> dict[str, float]:
    """Weighs a passage's terms by how likely a question is to turn on them.

    Rare terms, names, numbers and dates weigh most.
    """
    weights: dict[str, float] = {}
    for start, end in words.sentences(passage.body):
        sentence = passage.body[start:end]
        sentence_weight = _sentence_weight(sentence, is_spoken=bool(passage.speaker))
        names = set(words.terms(" ".join(_NAME_OR_NUMBER.findall(sentence))))
        for term in words.terms(sentence):
            weight = sentence_weight * store.keywords.rarity(module, term) ** 2
            if term in names:
                weight *= _NAME_WEIGHT
            weights[term] = max(weight, weights.get(term, 0))
    if passage.moment is not None and _RESOLVED_DATE.search(passage.context):
        weights[f"date {passage.id}"] = _DATE_WEIGHT
    return weights


def _sentence_weight(sentence: str, is_spoken: bool) -> float:
    """Estimates how likely a sentence is to state a fact."""
    weight = _QUESTION_WEIGHT if sentence.endswith("?") else 1.0
    # In talk, people give facts about themselves, and mostly react to each other's.
    if not is_spoken or FIRST_PERSON.search(sentence):
        return weight
    if _SECOND_PERSON.search(sentence):
        return weight * _SECOND_PERSON_WEIGHT
    return weight * _THIRD_PERSON_WEIGHT


def _duplicates(store: Store, passages: list[Passage]) -> set[int]:
    """Finds the near copies of earlier passages. One that differs in a number, a frame or a date is no copy."""
    vectors = store.vectors.of(passage.id for passage in passages)
    groups: dict[object, list[Passage]] = {}
    for passage in passages:
        numbers = tuple(re.findall(r"\d+", passage.body))
        key = numbers, passage.frame, passage.valid_from, passage.valid_to, passage.written
        groups.setdefault(key, []).append(passage)
    duplicates: set[int] = set()
    for group in groups.values():
        duplicates |= _duplicates_in_group(group, np.array([vectors[passage.id] for passage in group]))
    return duplicates


def _duplicates_in_group(group: list[Passage], matrix: Vector) -> set[int]:
    """A duplicate has nearly the vector of an earlier passage, and at most a tenth of its terms are new."""
    duplicates = set()
    for start in range(0, len(group), _SIMILARITY_BATCH):
        end = start + _SIMILARITY_BATCH
        is_similar = matrix[start:end] @ matrix[:end].T >= _DUPLICATE_SIMILARITY
        similar_earlier = np.tril(is_similar, start - 1)
        for row in np.flatnonzero(similar_earlier.any(1)):
            passage, original = group[start + row], group[similar_earlier[row].argmax()]
            terms = set(words.terms(passage.body))
            new_terms = terms - set(words.terms(original.body))
            if len(new_terms) <= len(terms) / 10:
                duplicates.add(passage.id)
    return duplicates


def _facts_in_reading_order(store: Store, module: Module, passages: list[Passage]) -> list[dict[str, float]]:
    """Weighs each passage's facts, favouring first mentions, since a thing is mostly explained where it comes up."""
    mentioned: set[str] = set()
    all_facts = []
    for passage in passages:
        weights = facts(store, module, passage)
        for term in weights.keys() - mentioned:
            weights[term] *= _FIRST_MENTION_WEIGHT
        mentioned.update(weights)
        all_facts.append(weights)
    return all_facts


def _priors(store: Store, passages: list[Passage]) -> list[float]:
    """Weighs each passage apart from its facts. What resembles everything else says little."""
    vectors = store.vectors.of(passage.id for passage in passages)
    centroid = np.mean(list(vectors.values()), 0)
    priors = []
    for passage in passages:
        prior = math.exp(-_TYPICALITY_PENALTY * float(vectors[passage.id] @ centroid))
        if passage.moment is not None and (passage.position < _OPENING_TURNS or "asked: " in passage.context):
            prior *= _NEWS_WEIGHT
        priors.append(prior)
    return priors


def _rank(store: Store, module: Module, passages: list[Passage], used: Counter[int]) -> list[Passage]:
    """Puts first what questions have needed, then what adds the most facts for its size to those before it."""
    all_facts = _facts_in_reading_order(store, module, passages)
    priors = _priors(store, passages)
    times_covered: Counter[str] = Counter()

    def priority(row: int) -> _Priority:
        passage = passages[row]
        value = sum(weight * _REPEAT_DISCOUNT ** times_covered[term] for term, weight in all_facts[row].items())
        gain = priors[row] * value / (size(passage) + _OVERHEAD_WORDS)
        return _Priority(-used[passage.id], -gain, row)

    # Lazy greedy selection: gains only fall as facts are covered, so only the head of the heap needs rescoring.
    heap = sorted(priority(row) for row in range(len(passages)))
    ranked = []
    while heap:
        head = priority(heapq.heappop(heap).row)
        if heap and head > heap[0]:
            heapq.heappush(heap, head)
        else:
            ranked.append(passages[head.row])
            times_covered.update(all_facts[head.row].keys())
    return ranked


def _needs_lead(passage: Passage) -> bool:
    return words.size(passage.body) >= _MIN_WORDS_FOR_LEAD


def plan(
    store: Store, module: Module, fraction: float, used: Counter[int], evict: bool, curator: Curator | None
) -> Plan:
    """Plans a version that offers `fraction` of a module's searchable words.

    `used` counts the questions that needed each passage. Without `evict`, every masked passage gets a lead, even
    past the budget. A plan always starts from the whole module, so that errors do not pile up between versions.
    """
    view = View((module,), any_frame=True)
    passages = list(store.catalog.passages(view, store.modules.passages(module)).values())
    whole = sum(map(size, passages))
    budget = int(fraction * whole)
    copies = _duplicates(store, passages) - used.keys()
    ranked = _rank(store, module, [passage for passage in passages if passage.id not in copies], used)
    ranked_copies = [] if evict else [passage for passage in passages if passage.id in copies]

    extracted = {passage.id: f"{passage.label}: {summaries.line(passage)}" for passage in ranked + ranked_copies}
    lead_costs = {p.id: min(size(p), words.size(extracted[p.id])) for p in ranked + ranked_copies}
    if evict:
        kept, with_leads = _select_evicting(ranked, lead_costs, budget)
    else:
        kept, with_leads = _select_merging(ranked, lead_costs, budget)
        with_leads += ranked_copies

    leads = {passage.id: Lead(extracted[passage.id]) for passage in with_leads}
    if curator and curator.may_read(module):
        leads |= _write_leads(curator, with_leads, lead_costs)
    kept_ids = {passage.id for passage in kept}
    return Plan(
        masked=[passage.id for passage in passages if passage.id not in kept_ids],
        leads=leads,
        words=sum(map(size, kept)) + sum(words.size(lead.text) for lead in leads.values()),
        whole=whole,
    )


def _select_evicting(
    ranked: list[Passage], lead_costs: dict[int, int], budget: int
) -> tuple[list[Passage], list[Passage]]:
    """Returns the passages to keep whole, and the long ones among the rest whose leads still fit."""
    reserved = 0
    if sum(map(size, ranked)) > budget:
        all_leads = sum(lead_costs[passage.id] for passage in ranked if _needs_lead(passage))
        reserved = int(min(_MAX_LEAD_SHARE * budget, all_leads / 2))
    kept, rest = _fill(ranked, {passage.id: size(passage) for passage in ranked}, budget - reserved)
    long_passages = [passage for passage in rest if _needs_lead(passage)]
    with_leads, _ = _fill(long_passages, lead_costs, budget - sum(map(size, kept)))
    return kept, with_leads


def _select_merging(
    ranked: list[Passage], lead_costs: dict[int, int], budget: int
) -> tuple[list[Passage], list[Passage]]:
    """Returns the passages to keep whole, and the rest, which all get leads.

    Every lead is paid for first, so keeping a passage costs only the words that it has over its lead.
    """
    extra_costs = {passage.id: size(passage) - lead_costs[passage.id] for passage in ranked}
    return _fill(ranked, extra_costs, max(budget - sum(lead_costs.values()), 0))


def _fill(passages: list[Passage], costs: dict[int, int], budget: int) -> tuple[list[Passage], list[Passage]]:
    """Takes, in order, each passage that still fits the budget. Returns those taken and those passed over."""
    taken, rest = [], []
    for passage in passages:
        if costs[passage.id] <= budget:
            taken.append(passage)
            budget -= costs[passage.id]
        else:
            rest.append(passage)
    return taken, rest


def _write_leads(curator: Curator, passages: list[Passage], lead_costs: dict[int, int]) -> dict[int, Lead]:
    """Has a chat model write leads, each no longer than the extract that it replaces."""
    leads = {}
    for start in range(0, len(passages), _LEADS_PER_CALL):
        batch = passages[start : start + _LEADS_PER_CALL]
        reply = curator.write(
            "digest", batch, passages=[(lead_costs[passage.id], passage.searchable) for passage in batch]
        )
        for index, line in numbered(reply, len(batch)):
            passage = batch[index]
            limit = lead_costs[passage.id]
            lead = " ".join(line.split()[:limit])
            # Text without spaces can still be too long.
            if words.size(lead) <= limit:
                leads[passage.id] = Lead(lead, tuple(shown.id for shown in batch))
    return leads
