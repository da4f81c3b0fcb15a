"""What a finished question leaves in the graph: saved answers, links between their sources, and sweeps' readings."""

import itertools
from dataclasses import replace
from datetime import datetime

import numpy as np

from traversal.agent.run import Run
from traversal.agent.state import Agent
from traversal.answers import Finding, checks, readings
from traversal.answers.checks import ClaimSources
from traversal.answers.sweeps import SweepState
from traversal.consolidation.sleep import run_due_upkeep
from traversal.errors import TraversalError
from traversal.runner.options import Request
from traversal.runner.services import Services
from traversal.store.records.derived import Derived
from traversal.text import words

_LINKED = 6
"""Of an answer's passages. A long list would otherwise link everything to everything."""
_RUNS_KEPT = 20


def after_question(services: Services, request: Request, run: Run, root: Agent, outcome: Finding) -> list[str]:
    """Learns from a run and remembers its question, as far as the request allows. Returns warnings."""
    warnings = []
    run.record.flush()
    if request.learn:
        try:
            _learn(request, run, root, services.now())
            run_due_upkeep(services)
        except TraversalError as error:
            warnings.append(f"Nothing was learned from this question: {error}")
    if request.remember:
        _remember_question(run, root.question, outcome, services.now())
    return warnings


def _learn(request: Request, run: Run, root: Agent, now: datetime) -> None:
    store, owner = run.corpus.store, run.corpus.view.owner
    saved: list[tuple[Agent, Derived]] = []
    pairs: set[tuple[int, int]] = set()
    for agent in [root, *(agent for agent in run.agents.values() if agent.parent)]:
        if agent.outcome and _is_worth_saving(run, agent, root, agent.outcome):
            saved.append((agent, _saved_answer(run, agent, agent.outcome, now)))
            pairs |= _served(agent, agent.outcome)
    # Embedded now, so that the store is not locked meanwhile.
    run.corpus.embed_all([item.text for _, item in saved])
    sweeps = [sweep for agent in run.agents.values() for sweep in agent.sweeps if _is_the_askers(sweep, request)]
    read = [one for sweep in sweeps for one in readings.as_derived(sweep, store, run.corpus.view, run.record.id, now)]
    with store.writer.transaction():
        if run.record.is_erased():
            return
        replaced = [other.id for agent, item in saved for other in _replaced(run, agent, item)]
        store.derived.put([_with_all_seen(run, item) for _, item in saved], run.corpus.embed_all)
        store.derived.delete(replaced)
        store.derived.put(read, lambda texts: np.empty((len(texts), 0), np.float32))
        for pair in sorted(pairs):
            one, other = run.corpus.passages(pair)
            if store.learned_links.user_links(one.document_id, owner).get(other.document_id, True):
                store.learned_links.reinforce(one.id, other.id, owner, now, run.record.id)


def _is_the_askers(sweep: SweepState, request: Request) -> bool:
    """A question or a column in a model's own words may repeat anything that it had seen, and so is not kept."""
    written = sweep.form.with_question(sweep.question)
    return request.form is not None or words.term_set(request.question).issuperset(words.terms(written))


def _is_worth_saving(run: Run, agent: Agent, root: Agent, outcome: Finding) -> bool:
    # A row can change without any passage changing.
    if outcome.status != "answered" or outcome.is_unjudged or any(evidence.row for evidence in outcome.evidence):
        return False
    # A list is whole only until something is added. An answer within a scope or a conversation holds only there.
    if agent.sweep or agent.sweeps or agent.scope is not None or root.history:
        return False
    # A sub-question may hold a name or number from another passage, which would then outlive that passage.
    sources = tuple(passage.searchable for passage in run.corpus.passages(outcome.cited))
    return not checks.fault(agent.question, ClaimSources("", sources, said=root.question))


def _remember_question(run: Run, question: str, outcome: Finding, now: datetime) -> None:
    """Keeps the question as an episode. It is derived, so it shows in `context` but is never evidence."""
    corpus, sources = run.corpus, tuple(outcome.cited)
    if corpus.view.modules and not run.record.is_erased():
        module = next((passage.module_id for passage in corpus.passages(sources)), corpus.view.modules[0].id)
        body = {"answer": outcome.answer or "not found", "day": str(corpus.today), "scope": corpus.view.scope}
        key, owner = f"{corpus.today} {words.key(question)}", corpus.view.owner
        item = Derived("asked", module, key, question, body, sources, owner, run.record.id, now.isoformat())
        corpus.store.derived.put([_with_all_seen(run, item)], corpus.embed_all)


def _with_all_seen(run: Run, item: Derived) -> Derived:
    """What a run wrote may repeat anything that any of its agents was shown, whether it cites that or not."""
    answers = {id for agent in run.agents.values() for id in agent.candidates.recalled_answers}
    return replace(item, reads=tuple(run.record.seen()), after=tuple(answers))


def _served(agent: Agent, outcome: Finding) -> set[tuple[int, int]]:
    """Cited passages with each other, and each step on the way to one. Steps that led nowhere earn nothing."""
    cited, candidates = outcome.cited[:_LINKED], agent.candidates
    pairs = set(itertools.combinations(cited, 2))
    for id in cited:
        while id in candidates.loaded and (source := candidates.by_id[id].route.source):
            pairs.add((source, id))
            id = source
    return {(min(pair), max(pair)) for pair in pairs}


def _replaced(run: Run, agent: Agent, item: Derived) -> list[Derived]:
    """Earlier answers to the same question, and to a rewording of it if the answer is the same too."""
    derived = run.corpus.store.derived
    reworded = derived.get(agent.candidates.reusable_answers)
    same = derived.saved_answers(item.owner, item.key)
    return same + [other for other in reworded if other.body["answer"] == item.body["answer"]]


def _saved_answer(run: Run, agent: Agent, outcome: Finding, now: datetime) -> Derived:
    view, sources = run.corpus.view, tuple(outcome.cited)
    # Only what rests on its own sources, so that every word of it falls with them and stays in their scope.
    steps = [child for child in agent.children if child.outcome.cited and set(child.outcome.cited) <= set(sources)]
    body = outcome.to_saved() | {
        "reasoning": [f"{child.question} {child.outcome.answer}" for child in steps],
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
    runs = []
    for earlier in _replaced(run, agent, item):
        if earlier.body["answer"] == outcome.answer:
            runs += earlier.body["runs"]
            was_shown = earlier.id in agent.candidates.recalled_answers
            if was_shown and not body["reasoning"] and set(earlier.sources) <= set(sources):
                body["reasoning"] = earlier.body["reasoning"]
    # Marking any of these runs as wrong takes the answer back.
    body["runs"] = [*dict.fromkeys(runs), run.record.id][-_RUNS_KEPT:]
    return item
