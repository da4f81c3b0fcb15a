"""A trace as a flat list of steps, each with what opens behind it. The explorer and the HTML page show these."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from rich.text import Text

from traversal.cli import tree
from traversal.cli.text import place
from traversal.results import Trace
from traversal.trace import events


@dataclass(frozen=True)
class Step:
    depth: int
    is_agent: bool
    line: Text
    detail: str
    """A passage, the queue, or a model's exact prompt and reply."""


def _passage(trace: Trace, id: int) -> str:
    hit = trace.passages.get(id)
    return f"p{id}  {place(hit).plain}\n\n{hit.text}" if hit else f"p{id} has changed since, so it is withheld."


def _prompt(messages: list[dict[str, object]]) -> str:
    parts = []
    for message in messages:
        calls = [json.dumps(message["tool_calls"], indent=1, ensure_ascii=False)] if message.get("tool_calls") else []
        parts += [f"── {message['role']} ──", *filter(None, [str(message.get("content") or ""), *calls])]
    return "\n".join(parts)


def _detail(trace: Trace, event: events.Event, line: Text) -> str:
    parts = [line.plain]
    if isinstance(event, events.Called) and event.prompt:
        parts.append(_prompt(trace.prompts[event.prompt]))
    if isinstance(event, events.Finished):
        parts += [event.answer or "", event.reason]
    if isinstance(event, events.Loaded | events.Noted | events.Queried):
        parts += [getattr(event, "quote", None) or getattr(event, "query", ""), _passage(trace, event.passage)]
    if queue := getattr(event, "queue", None):
        labels = (place(trace.passages[id]).plain if id in trace.passages else "" for id in queue)
        lines = (f"{n:2}. p{id}  {label}" for n, (id, label) in enumerate(zip(queue, labels, strict=True), 1))
        parts.append("\n".join(["The queue after this step:", *lines]))
    return "\n\n".join(filter(None, parts))


def steps(trace: Trace) -> Iterator[Step]:
    for depth, event, line in tree.lines(trace.events):
        yield Step(depth, isinstance(event, events.Started), line, _detail(trace, event, line))


def paths(trace: Trace) -> list[str]:
    """From a seed to each cited passage, in the agent that loaded it first."""
    loads = {(e.agent, e.passage): e for e in trace.events if isinstance(e, events.Loaded)}

    def path(agent: str, id: int) -> list[str]:
        load = loads[agent, id]
        before = path(agent, load.source) if load.source and (agent, load.source) in loads else []
        return [*before, f"{load.via} → p{id} {load.label}"]

    cited = dict.fromkeys(int(citation.passage[1:]) for citation in getattr(trace.result, "citations", ()))
    firsts = (next(((agent, id) for agent, passage in loads if passage == id), None) for id in cited)
    return [" → ".join(path(*first)) for first in firsts if first]
