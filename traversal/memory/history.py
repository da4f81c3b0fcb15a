"""Looking back at runs: the list, one run's trace, and what became of a document in it."""

from traversal.errors import UsageError
from traversal.memory.inspecting import passages_of
from traversal.results import Answer, Fate, Hit, Retrieval, RunSummary, Trace
from traversal.runner.services import Services
from traversal.store.journal import SavedRun
from traversal.text import words
from traversal.trace import events


def saved_result(run: SavedRun) -> Answer | Retrieval | None:
    return (Answer if "status" in run.result else Retrieval).model_validate(run.result) if run.result else None


def runs(services: Services, search: str, limit: int) -> list[RunSummary]:
    found: list[RunSummary] = []
    for id, started, question, status, answer in services.store.journal.summaries(services.owner):
        if len(found) >= limit:
            break
        if all(word in words.fold(f"{id} {question} {answer or ''}") for word in words.fold(search).split()):
            found.append(
                RunSummary.model_validate(
                    {"run": id, "started": started, "question": question, "status": status, "answer": answer}
                )
            )
    return found


def trace(services: Services, id: str | None) -> Trace:
    run = services.store.journal.find(id, services.owner)
    record = services.store.journal.record(run.id)
    saved = [events.parse(event) for event in record.events()]
    passages = services.store.catalog.passages(services.view(), record.seen()).values()
    stale = services.folders.stale(passages)
    calls = (event.prompt for event in saved if isinstance(event, events.Called) and event.prompt)
    return Trace(
        run=run.id,
        started=run.started,
        question=run.question,
        erased=run.erased,
        events=saved,
        result=saved_result(run),
        passages={passage.id: Hit.of(passage, 0, "trace") for passage in passages if passage.path not in stale},
        prompts={key: record.conversation(key).get("messages", []) for key in calls},
    )


def why(services: Services, document: str, run: str | None) -> Fate:
    passages, found = passages_of(services, document), trace(services, run)
    ids, name = {passage.id for passage in passages}, passages[0].document
    if found.erased:
        raise UsageError(f"Run {found.run} was erased, since text that it saw has changed; ask again.")
    asked = {event.agent: event.question for event in found.events if isinstance(event, events.Started)}
    steps = [f"{what}, for “{asked[agent]}”." for agent in asked if (what := _in_agent(found.events, agent, ids))]
    cited = [
        citation.passage for citation in getattr(found.result, "citations", ()) if int(citation.passage[1:]) in ids
    ]
    hits = [n for n, hit in enumerate(found.result.hits if found.result else (), 1) if int(hit.passage[1:]) in ids]
    steps += [f"It is hit {hits[0]} of the result."] if hits else []
    read = any(isinstance(event, events.Loaded) and event.passage in ids for event in found.events)
    fate = "cited" if cited else "read" if read else "queued" if steps else "never found"
    if not steps and found.result and passages[0].module not in found.result.modules:
        steps = [f"Its module, {passages[0].module}, was not consulted; --module searches it."]
    elif not steps:
        steps = ["No search or link brought it into a queue, or the question's scope or a compression hid it."]
    return Fate.model_validate({"run": found.run, "document": name, "fate": fate, "steps": steps})


def _in_agent(history: list[events.Event], agent: str, ids: set[int]) -> str | None:
    own = [event for event in history if event.agent == agent]
    cited = {id for event in own if isinstance(event, events.Finished) for id in event.cited}
    for event in own:
        if isinstance(event, events.Loaded) and event.passage in (ids & cited or ids):
            unloaded = any(isinstance(later, events.Unloaded) and event.passage in later.passages for later in own)
            end = "cited" if event.passage in cited else "unloaded, and not cited" if unloaded else "not cited"
            return f"p{event.passage} was read ({event.via}) and {end}"
    places = [(place, id) for event in own for place, id in enumerate(getattr(event, "queue", ()), 1) if id in ids]
    dropped = any(isinstance(event, events.Ranked) and ids.intersection(event.dropped) for event in own)
    if not places:
        return None
    place, id = min(places)
    return f"p{id} was queued, at best in place {place}, and {'dropped' if dropped else 'never loaded'}"
