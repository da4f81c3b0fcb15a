"""What goes: faded links, the surplus of a crowded passage, unused saved answers and old runs."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from traversal.consolidation.curator import Curator, numbered
from traversal.documents import View
from traversal.store import Store
from traversal.store.derived import Derived
from traversal.store.learned_links import FADED, LearnedLink
from traversal.text import words

MOST_LINKS = 8
"""Learned links at one passage."""
_ANSWER_DAYS = 90
"""That a saved answer is kept unused. Each further use adds as many, up to four times."""


@dataclass
class Forgotten:
    links: list[LearnedLink]
    answers: list[Derived]
    runs: list[str]

    def carry_out(self, store: Store, deadline: float) -> bool:
        """False if some is left. Runs are the bulk, so they go in batches until the deadline."""
        with store.writer.transaction():
            store.learned_links.forget(self.links)
            store.derived.delete(answer.id for answer in self.answers)
        for start in range(0, len(self.runs), 50):
            if start and time.monotonic() > deadline:
                return False
            store.journal.delete(self.runs[start : start + 50])
        return True


def due(store: Store, view: View, now: datetime, curator: Curator | None = None) -> Forgotten:
    """A view with no owner tends what belongs to every owner."""
    owner = view.owner or None
    links = store.learned_links.every(owner)
    faded = [link for link in links if link.strength(now) < FADED]
    surplus = list(_surplus(store, view, [link for link in links if link.strength(now) >= FADED], now, curator))
    cutoff = now - timedelta(_ANSWER_DAYS)
    answers = [
        answer
        for answer in store.derived.unused_since("answer", owner, cutoff)
        if now - datetime.fromisoformat(answer.used) > timedelta(_ANSWER_DAYS * min(4, len(answer.body["runs"])))
    ]
    answers += store.derived.unused_since("asked", owner, cutoff)
    return Forgotten(faded + surplus, answers, store.journal.old(now, owner))


def _surplus(
    store: Store, view: View, links: list[LearnedLink], now: datetime, curator: Curator | None
) -> Iterator[LearnedLink]:
    around: dict[tuple[int, str], list[LearnedLink]] = {}
    for link in sorted(links, key=lambda link: link.strength(now) * link.half_life):
        for passage in (link.a, link.b):
            around.setdefault((passage, link.owner), []).append(link)
    gone: set[int] = set()
    for (passage, _), weakest_first in around.items():
        left = [link for link in weakest_first if id(link) not in gone]
        if (extra := len(left) - MOST_LINKS) > 0:
            chosen = _least_useful(store, view, passage, left, extra, curator) if curator else []
            for link in [*chosen, *(link for link in left if link not in chosen)][:extra]:
                gone.add(id(link))
                yield link


def _least_useful(
    store: Store, view: View, id: int, links: list[LearnedLink], count: int, curator: Curator
) -> list[LearnedLink]:
    passages = store.catalog.passages(view, [id, *(link.other(id) for link in links)])
    modules = {passage.module_id for passage in passages.values()}
    if len(passages) <= len(links) or not all(curator.may_read(m) for m in view.modules if m.id in modules):
        return []
    centre, *others = (words.shorten(passage.searchable, 400) for passage in passages.values())
    reply = curator.write("prune", passage=centre, neighbours=others[:40], count=count)
    return [links[index] for index in dict(numbered(reply, len(others)))]
