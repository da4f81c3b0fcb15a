"""Finds and deletes what has expired: faded links, a crowded passage's weakest links, unused answers and old runs."""

import time
from dataclasses import dataclass
from datetime import datetime, timedelta

from traversal.consolidation.curator import Curator, numbered
from traversal.documents import View
from traversal.store import Store
from traversal.store.records.derived import Derived
from traversal.store.records.learned_links import FADED, LearnedLink
from traversal.text import words

MOST_LINKS = 8
"""How many learned links one passage may keep."""
_ANSWER_LIFETIME = timedelta(days=90)
"""How long a saved answer is kept unused. Each further run that gave it adds as long again."""
_MAX_LIFETIMES = 4
_RUNS_PER_BATCH = 50
_EXCERPT_CHARACTERS = 400
_NEIGHBOURS_SHOWN = 40


@dataclass
class Expired:
    """What is due to be forgotten. It stays in the store until `delete`, so that a dry run can list it."""

    links: list[LearnedLink]
    answers: list[Derived]
    runs: list[str]

    def delete(self, store: Store, deadline: float) -> bool:
        """Deletes all of it from the store, and returns False if the deadline came first.

        Runs are the bulk, so they go in batches. The first batch goes whatever the time.
        """
        with store.writer.transaction():
            store.learned_links.forget(self.links)
            store.derived.delete(answer.id for answer in self.answers)
        for start in range(0, len(self.runs), _RUNS_PER_BATCH):
            if start and time.monotonic() > deadline:
                return False
            store.journal.delete(self.runs[start : start + _RUNS_PER_BATCH])
        return True


def find_expired(store: Store, view: View, now: datetime, curator: Curator | None = None) -> Expired:
    """Lists the links, saved answers and runs that are due to be forgotten.

    A view with no owner covers what belongs to every owner.
    """
    owner = view.owner or None
    links = store.learned_links.every(owner)
    faded = [link for link in links if link.strength(now) < FADED]
    alive = [link for link in links if link.strength(now) >= FADED]
    return Expired(
        links=faded + _surplus_links(store, view, alive, now, curator),
        answers=_unused_answers(store, owner, now),
        runs=store.journal.old(now, owner),
    )


def _unused_answers(store: Store, owner: str | None, now: datetime) -> list[Derived]:
    """Lists the saved answers, and the questions kept as episodes, that have gone unused for too long."""
    cutoff = now - _ANSWER_LIFETIME
    unused = []
    for answer in store.derived.unused_since("answer", owner, cutoff):
        lifetime = _ANSWER_LIFETIME * min(_MAX_LIFETIMES, len(answer.body["runs"]))
        if now - datetime.fromisoformat(answer.used) > lifetime:
            unused.append(answer)
    return unused + store.derived.unused_since("asked", owner, cutoff)


def _surplus_links(
    store: Store, view: View, links: list[LearnedLink], now: datetime, curator: Curator | None
) -> list[LearnedLink]:
    """Picks the links that put a passage over `MOST_LINKS`: those that a model finds least useful, then the weakest."""
    by_passage: dict[tuple[int, str], list[LearnedLink]] = {}
    for link in sorted(links, key=lambda link: link.strength(now) * link.half_life):
        for passage_id in (link.a, link.b):
            by_passage.setdefault((passage_id, link.owner), []).append(link)
    # Keyed by identity, because a link holds a list and so has no hash.
    surplus: dict[int, LearnedLink] = {}
    for (passage_id, _), weakest_first in by_passage.items():
        remaining = [link for link in weakest_first if id(link) not in surplus]
        excess = len(remaining) - MOST_LINKS
        if excess <= 0:
            continue
        least_useful = _least_useful(store, view, passage_id, remaining, excess, curator) if curator else []
        others = [link for link in remaining if link not in least_useful]
        for link in (least_useful + others)[:excess]:
            surplus[id(link)] = link
    return list(surplus.values())


def _least_useful(
    store: Store, view: View, passage_id: int, links: list[LearnedLink], count: int, curator: Curator
) -> list[LearnedLink]:
    """Asks the model which of a passage's links to drop, provided that it may read both ends of them all."""
    ids = [passage_id] + [link.other(passage_id) for link in links]
    passages = store.catalog.passages(view, ids).values()
    if len(passages) < len(ids):
        return []
    module_ids = {passage.module_id for passage in passages}
    if not all(curator.may_read(module) for module in view.modules if module.id in module_ids):
        return []
    centre, *neighbours = [words.shorten(passage.searchable, _EXCERPT_CHARACTERS) for passage in passages]
    reply = curator.write("prune", passages, passage=centre, neighbours=neighbours[:_NEIGHBOURS_SHOWN], count=count)
    return [links[index] for index in dict(numbered(reply, len(neighbours[:_NEIGHBOURS_SHOWN])))]
