"""Asks a chat model which passages, of those that were read together, a future question would need as a pair."""

import itertools
from datetime import datetime

from traversal.consolidation.curator import Curator, numbered
from traversal.documents import Passage, View
from traversal.store import Store
from traversal.text import words
from traversal.trace import events

_BATCH = 15


def _pairs(store: Store, view: View, run: str) -> list[tuple[Passage, Passage]]:
    """Those of different documents that nothing links yet."""
    loads = map(events.parse, store.journal.record(run).events(("loaded",)))
    ids = list(dict.fromkeys(event.passage for event in loads if isinstance(event, events.Loaded)))
    return [
        (a, b)
        for a, b in itertools.combinations(store.catalog.passages(view, ids[:5]).values(), 2)
        if a.document_id != b.document_id
        and b.document_id not in store.learned_links.user_links(a.document_id, view.owner)
        and all(link.other(a.id) != b.id for link in store.learned_links.of(a.id, view.owner))
        and all(to.document != y.document_id for x, y in ((a, b), (b, a)) for to in store.catalog.links_from(x))
    ]


def connect(store: Store, view: View, now: datetime, curator: Curator) -> int:
    """Goes through the runs since the last time. Returns how many links were made."""
    mark, made = f"connected {view.owner}", 0
    modules = {module.id: module for module in view.modules}
    waiting: dict[frozenset[int], tuple[Passage, Passage]] = {}
    runs = store.journal.learned_since(store.database.meta(mark), view.owner)
    for run in runs:
        for a, b in _pairs(store, view, run):
            if curator.may_read(modules[a.module_id]) and curator.may_read(modules[b.module_id]):
                waiting[frozenset((a.id, b.id))] = a, b
        if len(waiting) < _BATCH and run != runs[-1]:
            continue
        pairs, waiting = list(waiting.values()), {}
        if pairs:
            shown = [[words.shorten(passage.searchable, 350) for passage in pair] for pair in pairs]
            if (reply := curator.write("connect", pairs=shown)) is None:
                break
            for index in dict(numbered(reply, len(pairs))):
                store.learned_links.reinforce(pairs[index][0].id, pairs[index][1].id, view.owner, now, None)
                made += 1
        store.database.set_meta(mark, run)
    return made
