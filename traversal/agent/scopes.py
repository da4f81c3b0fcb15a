"""The scope that a navigator names for an action, as passages."""

from collections.abc import Sequence
from dataclasses import replace

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.errors import Denied, denying
from traversal.retrieval.corpus import Corpus
from traversal.retrieval.places import Places
from traversal.store.records.contents import PassageSize


def places(run: Run, agent: Agent) -> Places:
    """The folders and documents that the agent can name. They are listed once for a run."""
    corpus = run.corpus_of(agent)
    known: Places = corpus.memo.setdefault(_key(agent), Places(corpus.store, corpus.scope))
    return known


def _key(agent: Agent) -> tuple[str, object]:
    return "places", agent.scope and agent.id


def resolve_anew(run: Run, agent: Agent, names: Sequence[str]) -> list[PassageSize]:
    """As `resolve`, with the documents that have been added during the run. A place that has gone holds nothing."""
    run.corpus_of(agent).memo.pop(_key(agent), None)
    try:
        return resolve(run, agent, names)
    except Denied:
        return []


def resolve(run: Run, agent: Agent, names: Sequence[str]) -> list[PassageSize]:
    """The passages of some places, each once, in reading order within each place. No place is everything."""
    corpus = run.corpus_of(agent)
    if not any(names):
        return corpus.store.contents.passages(corpus.scope)
    listed = {"queue": agent.queue.front} | {find.id: find.passages for find in agent.finds}
    passages = []
    for name in filter(None, names):
        with denying():
            if name in listed:
                passages += corpus.store.contents.passages(replace(corpus.scope, only=frozenset(listed[name])))
            else:
                passages += places(run, agent).passages(name)
    if not passages:
        raise Denied("that scope holds no passage")
    return list(dict.fromkeys(passages))


def corpus_within(run: Run, agent: Agent, names: Sequence[str]) -> Corpus:
    """The agent's corpus, narrowed to some places."""
    ids = [passage.id for passage in resolve(run, agent, names)] if any(names) else None
    return run.corpus_of(agent).restricted(ids)
