"""Lists the standing facts, and takes the user's corrections of them."""

import functools
from collections.abc import Mapping
from typing import Any

from traversal import results
from traversal.consolidation import statements
from traversal.documents import Passage
from traversal.errors import UsageError
from traversal.ingest import scan
from traversal.memory import remembering
from traversal.retrieval.facts import Fact, StandingFacts, fact_table
from traversal.retrieval.facts.history import FactHistory
from traversal.runner.options import ScopeOptions, check_known, new_scope
from traversal.runner.scope import sync_and_resolve
from traversal.runner.services import Services
from traversal.store.records.derived import Derived


def listed(services: Services, history: bool, options: Mapping[str, Any]) -> results.Facts:
    """The facts in a scope, by speaker and subject, and then in order of time. `history` adds those that have ended."""
    check_known(options, ScopeOptions)
    view, warnings = sync_and_resolve(services, new_scope(services, options), may_be_empty=True)
    statements.catch_up(services, view)
    view, left_out = services.gate.narrow(view, services.search_models())
    warnings += [f"Left out because it is local-only, and the embedder is hosted: {one.name}." for one in left_out]
    corpus = services.corpus(view)
    standing, succession = StandingFacts.of(corpus), FactHistory(corpus)
    later = functools.cache(lambda row: succession.later(standing.facts[row]))
    rows: set[int] = set()
    for fact in standing.facts:
        if fact.is_clear:
            # What ends or overtakes a listed fact is listed too, however faint it is.
            ending = standing.ended_by(fact) or fact
            rows.update(one.row for one in [fact, ending, *later(fact.row)])
    chosen = [fact for fact in standing.facts if fact.row in rows and (history or not standing.ended_by(fact))]
    passages = services.store.catalog.passages(view, [fact.passage for fact in chosen])
    stale = services.folders.stale(passages.values())
    fresh = {id: passage for id, passage in passages.items() if passage.path not in stale}
    facts = [
        _described(standing, fact, later(fact.row), fresh[fact.passage]) for fact in chosen if fact.passage in fresh
    ]
    facts.sort(key=lambda fact: (fact.speaker or "", fact.subject))
    return results.Facts(facts=facts, warnings=[*warnings, *map(scan.withheld, sorted(stale))])


def _described(standing: StandingFacts, fact: Fact, later: list[Fact], passage: Passage) -> results.Fact:
    ending = standing.ended_by(fact)
    return results.Fact(
        id=f"a{fact.id}",
        text=fact.text,
        subject=standing.subject(fact),
        speaker=standing.who(fact) or None,
        status="ended" if ending else "maybe_overtaken" if later else "current",
        since=fact.written,
        until=ending.written if ending else None,
        later=[f"a{one.id}" for one in ([ending] if ending else later)],
        author=fact.author or None,
        source=results.Citation.of(passage, fact.start, passage.text[fact.start : fact.end]),
    )


def drop(services: Services, id: str) -> results.Done:
    """Deletes a fact, and sees to it that its episode does not give it again."""
    store, (item, source) = services.store, _named(services, id)
    store.sources.require_writable(item.module)
    with store.writer.transaction():
        store.forgotten.add(source.family, item.key)
        store.derived.delete([item.id])
    return results.Done(message=f"{id} is no longer a standing fact. Its episode stays; `forget` erases that.")


def correct(services: Services, id: str, text: str) -> results.Done:
    """Ends a fact with a new statement, which is remembered as an episode."""
    item, source = _named(services, id)
    store = services.store
    if ending := fact_table(services.corpus(services.view())).endings.get(item.key):
        raise UsageError(f"{id} has been ended by a{ending.id}; correct that one.")
    module = remembering.module_of_correction(services, source, None)
    episode = remembering.remember(services, text, None, None, module, source.frame, source.speaker, None)
    if not episode.id:
        raise UsageError("The correction only repeats recalled context; say what holds now.")
    [(document, *_)] = store.catalog.find(episode.id)
    first = store.catalog.passages_in_document(services.view(), document, 0, 0)
    [passage] = store.catalog.passages(services.view(), first).values()
    whole = statements.Statement(passage, 0, len(passage.text))
    fact = whole.as_fact(lasts=1, author="user", verdicts={item.key: True})
    store.derived.put([fact], services.embedder([passage.module_id]).embed)
    return results.Done(message=f"Ended {id}, and remembered what holds now as {episode.id}.")


def _named(services: Services, id: str) -> tuple[Derived, Passage]:
    is_id = isinstance(id, str) and id[:1] == "a" and id[1:].isdecimal() and len(id) < 19
    for item in services.store.derived.get([int(id[1:])] if is_id else []):
        sources = services.store.catalog.passages(services.view(), item.sources)
        if item.kind == "fact" and sources:
            return item, sources[item.sources[0]]
    raise UsageError(f"There is no fact {id!r}; `traversal facts` gives their ids.")
