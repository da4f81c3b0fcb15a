"""What a finished question leaves in the graph: saved answers, and links between what served them."""

import itertools
from datetime import datetime

from traversal.agent import quotes
from traversal.agent.run import Run
from traversal.agent.state import Agent, Outcome
from traversal.store.derived import Derived
from traversal.text import words

_LINKED = 6
"""Of an answer's passages. A long list would otherwise link everything to everything."""
_RUNS = 20


def learn(run: Run, root: Agent, now: datetime) -> None:
    store, view = run.corpus.store, run.corpus.view
    agents = [root, *(agent for agent in run.agents.values() if agent.parent)]
    answered = [(agent, agent.outcome) for agent in agents if agent.outcome and agent.outcome.status == "answered"]
    answered = [(agent, outcome) for agent, outcome in answered if _stands_alone(run, agent, root, outcome)]
    # A row can change without any passage changing.
    answered = [(agent, outcome) for agent, outcome in answered if not any(e.row for e in outcome.evidence)]
    saved = [_saved(run, agent, outcome, now) for agent, outcome in answered]
    pairs = {pair for agent, outcome in answered for pair in _served(agent, outcome)}
    run.corpus.embed_all([item.text for item in saved])
    with store.writer.transaction():
        if run.record.is_erased():
            return
        for item, (agent, _) in zip(saved, answered, strict=True):
            store.derived.delete(other.id for other in _replaced(run, agent, item))
        store.derived.put(saved, run.corpus.embed_all)
        for one, other in sorted(pairs):
            a, b = run.corpus.passages([one, other])
            if store.learned_links.user_links(a.document_id, view.owner).get(b.document_id, True):
                store.learned_links.reinforce(one, other, view.owner, now, run.record.id)


def _stands_alone(run: Run, agent: Agent, root: Agent, outcome: Outcome) -> bool:
    """A sub-question may hold a name or number from another passage, which would then outlive that passage."""
    sources = [passage.searchable for passage in run.corpus.passages(e.passage for e in outcome.evidence)]
    return not quotes.unsupported(agent.question, root.question, sources, inferred=True)


def note_asked(run: Run, question: str, outcome: Outcome, now: datetime) -> None:
    """The question as an episode. It is derived, so it shows in `context` but is never evidence."""
    corpus, sources = run.corpus, tuple(evidence.passage for evidence in outcome.evidence)
    if corpus.view.modules and not run.record.is_erased():
        module = next((passage.module_id for passage in corpus.passages(sources)), corpus.view.modules[0].id)
        body = {"answer": outcome.answer or "not found", "day": str(corpus.today), "scope": corpus.view.scope}
        key, owner = f"{corpus.today} {words.key(question)}", corpus.view.owner
        item = Derived("asked", module, key, question, body, sources, owner, run.record.id, now.isoformat())
        corpus.store.derived.put([item], corpus.embed_all)


def _served(agent: Agent, outcome: Outcome) -> set[tuple[int, int]]:
    """Cited passages with each other, and each step on the way to one. Steps that led nowhere earn nothing."""
    cited = list(dict.fromkeys(evidence.passage for evidence in outcome.evidence))[:_LINKED]
    pairs = set(itertools.combinations(cited, 2))
    for id in cited:
        while id in agent.leads.loaded and (source := agent.leads.all[id].source):
            pairs.add((source, id))
            id = source
    return {(min(pair), max(pair)) for pair in pairs}


def _replaced(run: Run, agent: Agent, item: Derived) -> list[Derived]:
    """Earlier answers to the same question, and to a rewording of it if the answer is the same too."""
    derived = run.corpus.store.derived
    close = derived.get(recalled.id for recalled in agent.leads.recalled if recalled.close)
    same = derived.saved_answers(item.owner, item.key)
    return same + [other for other in close if other.body["answer"] == item.body["answer"]]


def _saved(run: Run, agent: Agent, outcome: Outcome, now: datetime) -> Derived:
    view, sources = run.corpus.view, tuple(dict.fromkeys(evidence.passage for evidence in outcome.evidence))
    body = outcome.model_dump(include={"answer", "inferred", "evidence", "chance", "signals"}) | {
        # Only what rests on its own sources, so that every word of it falls with them and stays in their scope.
        "reasoning": [
            f"{child.question} {child.outcome.answer}"
            for child in agent.children
            if child.outcome.evidence and {evidence.passage for evidence in child.outcome.evidence} <= set(sources)
        ],
        "modules": sorted(run.corpus.consulted),
        "day": str(run.corpus.today),
        "scope": view.scope,
        "newest": run.newest,
    }
    [first] = run.corpus.passages(sources[:1])
    key = f"{view.scope} {words.key(agent.question)}"
    item = Derived(
        "answer", first.module_id, key, agent.question, body, sources, view.owner, run.record.id, now.isoformat()
    )
    earlier = [other for other in _replaced(run, agent, item) if other.body["answer"] == outcome.answer]
    # Marking any of these runs as wrong takes the answer back.
    body["runs"] = [*dict.fromkeys(id for other in earlier for id in other.body["runs"]), run.record.id][-_RUNS:]
    inherited = (other.body["reasoning"] for other in earlier if set(other.sources) <= set(sources))
    body["reasoning"] = body["reasoning"] or next(inherited, [])
    return item
