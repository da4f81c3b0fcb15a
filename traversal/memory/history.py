"""Looking back at runs, and applying a user's corrections to what they have taught."""

from traversal.errors import UsageError
from traversal.memory.inspecting import passages_of
from traversal.results import Answer, Done, Fate, Hit, RunSummary, Trace, saved_result
from traversal.runner.services import Services
from traversal.text import words
from traversal.text.words import normalize_text
from traversal.trace import events

_MAX_ALIAS_CHARACTERS = 200


def runs(services: Services, search: str, limit: int) -> list[RunSummary]:
    """Lists the latest runs whose id, question or answer contains every word of `search`."""
    search_words = words.fold(search).split()
    matches: list[RunSummary] = []
    for id, started, question, status, answer, _ in services.store.journal.summaries(services.owner):
        if len(matches) >= limit:
            break
        text = words.fold(f"{id} {question} {answer or ''}")
        if all(word in text for word in search_words):
            fields = {"run": id, "started": started, "question": question, "status": status, "answer": answer}
            matches.append(RunSummary.model_validate(fields))
    return matches


def trace(services: Services, id: str | None) -> Trace:
    """Loads a run's events, result, passages and prompts: by default, those of the latest run.

    Passages whose files have changed since the last sync are left out.
    """
    run = services.store.journal.find(id, services.owner)
    record = services.store.journal.record(run.id)
    run_events = [events.parse(event) for event in record.events()]
    passages = services.store.catalog.passages(services.view(), record.seen()).values()
    stale = services.folders.stale(passages)
    prompt_keys = [event.prompt for event in run_events if isinstance(event, events.Called) and event.prompt]
    return Trace(
        run=run.id,
        started=run.started,
        question=run.question,
        erased=run.erased,
        events=run_events,
        result=saved_result(run.result),
        passages={passage.id: Hit.of(passage, 0, "trace") for passage in passages if passage.path not in stale},
        prompts={key: record.conversation(key).get("messages", []) for key in prompt_keys},
    )


def why(services: Services, document: str, run: str | None) -> Fate:
    """Explains how far a document got in a run: cited, read, queued or never found."""
    passages = passages_of(services, document)
    run_trace = trace(services, run)
    if run_trace.erased:
        raise UsageError(f"Run {run_trace.run} was erased, since text that it saw has changed; ask again.")
    ids = {passage.id for passage in passages}
    steps = _steps(run_trace, ids)
    citations = run_trace.result.citations if isinstance(run_trace.result, Answer) else []
    if any(int(citation.passage[1:]) in ids for citation in citations):
        fate = "cited"
    elif any(ids.intersection(_entered(event)) for event in run_trace.events):
        fate = "read"
    elif steps:
        fate = "queued"
    else:
        fate = "never found"
    if not steps:
        steps = [_why_never_found(run_trace, passages[0].module)]
    return Fate.model_validate({"run": run_trace.run, "document": passages[0].document, "fate": fate, "steps": steps})


def _steps(run_trace: Trace, ids: set[int]) -> list[str]:
    """Says what each agent did with these passages, and where the first of them stands among the hits."""
    questions = {event.agent: event.question for event in run_trace.events if isinstance(event, events.Started)}
    steps = []
    for agent, question in questions.items():
        agent_events = [event for event in run_trace.events if event.agent == agent]
        outcome = _describe_reading(agent_events, ids) or _describe_queueing(agent_events, ids)
        if outcome:
            steps.append(f"{outcome}, for “{question}”.")
    hits = run_trace.result.hits if run_trace.result else []
    for rank, hit in enumerate(hits, 1):
        if int(hit.passage[1:]) in ids:
            steps.append(f"It is hit {rank} of the result.")
            break
    return steps


def _describe_reading(agent_events: list[events.Event], ids: set[int]) -> str | None:
    """Says what became of the first of these passages that an agent loaded, preferring one that it cited."""
    cited: set[int] = set()
    unloaded: set[int] = set()
    for event in agent_events:
        if isinstance(event, events.Finished):
            cited.update(event.cited)
        elif isinstance(event, events.Unloaded):
            unloaded.update(event.passages)
    wanted = (ids & cited) or ids
    for event in agent_events:
        for id in sorted(wanted.intersection(_entered(event))):
            if id in cited:
                ending = "cited"
            elif id in unloaded:
                ending = "unloaded, and not cited"
            else:
                ending = "not cited"
            how = event.via if isinstance(event, events.Loaded) else "with its section or slice"
            return f"p{id} was read ({how}) and {ending}"
    return None


def _entered(event: events.Event) -> list[int]:
    """The passages that an event brought into a workspace."""
    if isinstance(event, events.Loaded):
        return [event.passage]
    return event.passages if isinstance(event, events.Read) else []


def _describe_queueing(agent_events: list[events.Event], ids: set[int]) -> str | None:
    """Says how near the front of an agent's queue any of these passages came."""
    places = []
    for event in agent_events:
        for place, id in enumerate(getattr(event, "queue", ()), 1):
            if id in ids:
                places.append((place, id))
    if not places:
        return None
    place, id = min(places)
    dropped = any(isinstance(event, events.Ranked) and ids.intersection(event.dropped) for event in agent_events)
    return f"p{id} was queued, at best in place {place}, and {'dropped' if dropped else 'never loaded'}"


def _why_never_found(run_trace: Trace, module: str) -> str:
    if run_trace.result and module not in run_trace.result.modules:
        return f"Its module, {module}, was not consulted; --module searches it."
    return "No search or link brought it into a queue, or the question's scope or a compression hid it."


def _one_document(services: Services, id: str) -> tuple[int, str]:
    """Finds the number and name of the document that `id` refers to, which must be exactly one."""
    documents = {passage.document_id: passage.document for passage in passages_of(services, id)}
    if len(documents) > 1:
        raise UsageError(f"{id!r} names {len(documents)} documents; give the path of one, or a passage id such as p12.")
    return documents.popitem()


def alias(services: Services, id: str, name: str, remove: bool) -> Done:
    """Gives a document another name that text may mention it by, or takes that name away."""
    document_id, document_name = _one_document(services, id)
    services.store.sources.require_writable(passages_of(services, id)[0].module_id)
    name = words.squeeze(normalize_text(name))
    if not words.key(name) or len(name) > _MAX_ALIAS_CHARACTERS:
        raise UsageError(f"An alias needs a word, and at most {_MAX_ALIAS_CHARACTERS} characters; give another.")
    services.store.writer.alias(document_id, name, not remove)
    return Done(message=f"{document_name} is {'no longer' if remove else 'also'} called {name}.")


def set_link(services: Services, one: str, other: str, linked: bool) -> Done:
    """Links two documents so that walks step between them, or with `linked` False cuts them apart."""
    first_id, first_name = _one_document(services, one)
    second_id, second_name = _one_document(services, other)
    if first_id == second_id:
        raise UsageError(f"Both are {first_name}; name two documents.")
    services.store.learned_links.set_user_link(first_id, second_id, services.owner, linked)
    return Done(message=f"Walks {'now' if linked else 'no longer'} step between {first_name} and {second_name}.")


def wrong(services: Services, run: str | None) -> Done:
    """Marks a run as wrong, and takes back the answers and links that it taught. By default it is the last asked."""
    journal = services.store.journal
    saved = journal.find(run or journal.last_asked(services.owner), services.owner)
    wrong_answer = (saved.result or {}).get("answer") or ""
    answers, links = services.store.learned_links.undo(saved.id, wrong_answer)
    return Done(message=f"Run {saved.id} is marked wrong. Taken back: {answers} saved answers, {links} uses of a link.")
