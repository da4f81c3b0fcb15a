"""Asks a chat model which passages, of those that were read together, a future question would need as a pair."""

import itertools
from datetime import datetime

from traversal.consolidation.curator import Curator, numbered
from traversal.documents import Passage, View
from traversal.store import Store
from traversal.text import words
from traversal.trace import events

_PAIRS_PER_CALL = 15
"""Pairs are gathered run by run until there are at least this many."""
_PASSAGES_PER_RUN = 5
_EXCERPT_CHARACTERS = 350

_Pair = tuple[Passage, Passage]


def connect(store: Store, view: View, now: datetime, curator: Curator) -> int:
    """Links the pairs that the model picks from the runs since the last time, and returns how many it linked."""
    last_run_key = f"connected {view.owner}"
    modules = {module.id: module for module in view.modules}
    runs = store.journal.learned_since(store.database.meta(last_run_key), view.owner)
    batch: dict[frozenset[int], _Pair] = {}
    linked = 0
    for run in runs:
        for a, b in _unlinked_pairs(store, view, run):
            if curator.may_read(modules[a.module_id]) and curator.may_read(modules[b.module_id]):
                batch[frozenset((a.id, b.id))] = a, b
        if len(batch) < _PAIRS_PER_CALL and run != runs[-1]:
            continue
        chosen = _choose_pairs(curator, list(batch.values()))
        if chosen is None:
            break
        for a, b in chosen:
            store.learned_links.reinforce(a.id, b.id, view.owner, now, None)
        linked += len(chosen)
        batch = {}
        store.database.set_meta(last_run_key, run)
    return linked


def _unlinked_pairs(store: Store, view: View, run: str) -> list[_Pair]:
    """Pairs the first passages that a run loaded, where they are of different documents and nothing links them."""
    loads = map(events.parse, store.journal.record(run).events(("loaded",)))
    ids = list(dict.fromkeys(event.passage for event in loads if isinstance(event, events.Loaded)))
    passages = store.catalog.passages(view, ids[:_PASSAGES_PER_RUN]).values()
    pairs = itertools.combinations(passages, 2)
    return [(a, b) for a, b in pairs if a.document_id != b.document_id and not _has_link(store, view.owner, a, b)]


def _has_link(store: Store, owner: str, a: Passage, b: Passage) -> bool:
    """Looks for a link of any kind. One that the user cut counts, so that it is not made again."""
    if b.document_id in store.learned_links.user_links(a.document_id, owner):
        return True
    if any(link.other(a.id) == b.id for link in store.learned_links.of(a.id, owner)):
        return True
    return _has_written_link(store, a, b) or _has_written_link(store, b, a)


def _has_written_link(store: Store, source: Passage, target: Passage) -> bool:
    return any(landing.document == target.document_id for landing in store.links.out_of(source))


def _choose_pairs(curator: Curator, pairs: list[_Pair]) -> list[_Pair] | None:
    """Asks the model which pairs belong together. Returns None if it gave no reply."""
    if not pairs:
        return []
    excerpts = [[_excerpt(a), _excerpt(b)] for a, b in pairs]
    reply = curator.write("connect", itertools.chain(*pairs), pairs=excerpts)
    if reply is None:
        return None
    return [pairs[index] for index in dict(numbered(reply, len(pairs)))]


def _excerpt(passage: Passage) -> str:
    return words.shorten(passage.searchable, _EXCERPT_CHARACTERS)
