"""Chooses what a module keeps offering to retrieval: whole passages, and short leads to some that are masked."""

import heapq
import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from traversal.consolidation import extracts
from traversal.consolidation.curator import Curator, numbered
from traversal.documents import Module, Passage, View
from traversal.retrieval.speakers import FIRST_PERSON
from traversal.store import Store
from traversal.text import words

_DUPLICATE = 0.95
_WORTH_A_LEAD = 70
"""Words. A shorter passage is nearly as cheap to keep whole."""
_LEAD_SHARE = 0.2
_YOURS = re.compile(r"\b(you|your)\b", re.I)


@dataclass
class Plan:
    masked: list[int]
    leads: dict[int, str]
    """For masked passages that can still be reached."""
    words: int
    whole: int


def size(passage: Passage) -> int:
    return words.size(passage.searchable)


def facts(store: Store, module: Module, passage: Passage) -> dict[str, float]:
    """Its terms, weighed by how likely a question is to turn on them: rare ones, names, numbers and dates."""
    found: dict[str, float] = {}
    for start, end in words.sentences(passage.body):
        sentence = passage.body[start:end]
        stated = 0.3 if sentence.endswith("?") else 1.0
        if passage.speaker:
            # In talk, people give facts about themselves, and mostly react to each other's.
            stated *= 1.0 if FIRST_PERSON.search(sentence) else 0.3 if _YOURS.search(sentence) else 0.6
        names = set(words.terms(" ".join(re.findall(r"(?<=\w )[A-Z]\w+|\d+", sentence))))
        for term in words.terms(sentence):
            weight = stated * store.keywords.rarity(module, term) ** 2 * (1.5 if term in names else 1)
            found[term] = max(weight, found.get(term, 0))
    if passage.moment is not None and re.search(r": [^;]*\d{4}", passage.context):
        found[f"date {passage.id}"] = 4
    return found


def _duplicates(store: Store, passages: list[Passage]) -> set[int]:
    """All but the first of passages that are near copies. One that differs in a number or a frame is no copy."""
    vectors, found = store.vectors.of(p.id for p in passages), set()
    kinds: dict[object, list[Passage]] = {}
    for p in passages:
        kinds.setdefault((*re.findall(r"\d+", p.body), p.frame, p.valid_from, p.valid_to, p.written), []).append(p)
    for group in kinds.values():
        matrix = np.array([vectors[p.id] for p in group])
        for start in range(0, len(group), 500):
            near = np.tril(matrix[start : start + 500] @ matrix[: start + 500].T >= _DUPLICATE, start - 1)
            for row in np.flatnonzero(near.any(1)):
                mine, first = (set(words.terms(group[at].body)) for at in (start + row, near[row].argmax()))
                if len(mine - first) <= len(mine) / 10:
                    found.add(group[start + row].id)
    return found


def _ranked(store: Store, module: Module, passages: list[Passage], used: Counter[int]) -> list[Passage]:
    """What questions have needed, then what adds the most facts for its size to those before it."""
    told, seen = {p.id: facts(store, module, p) for p in passages}, Counter[str]()
    vectors, mentioned, worth = store.vectors.of(told), set[str](), []
    middle = np.mean(list(vectors.values()), 0)
    for passage in passages:
        # A thing is mostly explained where it first comes up, and what resembles everything else says little.
        told[passage.id] |= {term: 2 * weight for term, weight in told[passage.id].items() if term not in mentioned}
        mentioned.update(told[passage.id])
        replies = passage.moment is not None and (passage.position < 4 or "asked: " in passage.context)
        worth.append(math.exp(-3 * float(vectors[passage.id] @ middle)) * (1.4 if replies else 1))

    def entry(at: int) -> tuple[int, float, int]:
        passage = passages[at]
        value = sum(weight * 0.8 ** seen[term] for term, weight in told[passage.id].items())
        return -used[passage.id], -worth[at] * value / (size(passage) + 20), at

    waiting, ranked = sorted(map(entry, range(len(passages)))), []
    while waiting:
        now = entry(heapq.heappop(waiting)[-1])
        if waiting and now > waiting[0]:
            heapq.heappush(waiting, now)
        else:
            ranked.append(passages[now[-1]])
            seen.update(told[ranked[-1].id].keys())
    return ranked


def _needs_lead(passage: Passage) -> bool:
    return words.size(passage.body) >= _WORTH_A_LEAD


def _lead(passage: Passage) -> str:
    return f"{passage.label}: {extracts.line(passage)}"


def plan(
    store: Store, module: Module, fraction: float, used: Counter[int], evict: bool, curator: Curator | None
) -> Plan:
    """Always from the whole module, so that errors do not pile up from one version to the next."""
    every = list(store.catalog.passages(View((module,), any_frame=True), store.modules.passages(module)).values())
    copies, whole = _duplicates(store, every) - used.keys(), sum(map(size, every))
    ranked = _ranked(store, module, [passage for passage in every if passage.id not in copies], used)
    # Last, so that each gets at most a lead.
    ranked += [passage for passage in every if passage.id in copies and not evict]
    allowed, leads = int(fraction * whole), {p.id: _lead(p) for p in ranked}
    costs = {p.id: min(size(p), words.size(leads[p.id])) for p in ranked}
    if evict:
        for_leads = min(_LEAD_SHARE * allowed, sum(costs[p.id] for p in ranked if _needs_lead(p)) / 2)
        left = allowed - (int(for_leads) if sum(map(size, ranked)) > allowed else 0)
    else:
        left = allowed - sum(costs.values())
    kept = set()
    for passage in ranked:
        if passage.id not in copies and (extra := size(passage) - (0 if evict else costs[passage.id])) <= max(left, 0):
            kept.add(passage.id)
            left -= extra
    held, led = sum(size(p) for p in ranked if p.id in kept), []
    for passage in (p for p in ranked if p.id not in kept):
        if not evict or (_needs_lead(passage) and held + costs[passage.id] <= allowed):
            led.append(passage)
            held += costs[passage.id]
    texts = {p.id: leads[p.id] for p in led} | (
        _written(curator, led, costs) if curator and curator.may_read(module) else {}
    )
    held = sum(size(p) for p in ranked if p.id in kept) + sum(map(words.size, texts.values()))
    return Plan([p.id for p in every if p.id not in kept], texts, held, whole)


def _written(curator: Curator, passages: list[Passage], costs: dict[int, int]) -> dict[int, str]:
    """A model's leads, each no longer than the extract that it replaces."""
    texts = {}
    for start in range(0, len(passages), 15):
        batch = passages[start : start + 15]
        reply = curator.write("digest", passages=[(costs[p.id], p.searchable) for p in batch])
        for index, text in numbered(reply, len(batch)):
            if words.size(text := " ".join(text.split()[: costs[batch[index].id]])) <= costs[batch[index].id]:
                texts[batch[index].id] = text
    return texts
