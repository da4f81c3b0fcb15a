"""A trace as a flat list of steps, each with details, and as a file of JSONL or HTML."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2
from rich.text import Text

from traversal.cli import tree
from traversal.cli.text import join_nonempty, location, safe_text
from traversal.errors import UsageError
from traversal.private_files import open_private
from traversal.results import Answer, Trace
from traversal.trace import events


@dataclass(frozen=True)
class Step:
    """One line of a run's tree, with the details that a reader can open behind it."""

    depth: int
    is_agent: bool
    """True if the line is an agent's question, and False if it is something that the agent did."""
    line: Text
    detail: str
    """A passage, the queue, or a model's exact prompt and reply."""


def steps(trace: Trace) -> Iterator[Step]:
    """Yield the steps of a saved run, in the order in which its tree shows them."""
    for line in tree.lines(trace.events):
        is_agent = isinstance(line.event, events.Started)
        yield Step(depth=line.depth, is_agent=is_agent, line=line.text, detail=_detail(trace, line))


def _detail(trace: Trace, line: tree.TreeLine) -> str:
    """Write out in full what a line of the tree abbreviates."""
    event = line.event
    sections = [line.text.plain]
    match event:
        case events.Called() if event.prompt:
            sections.append(_format_messages(trace.prompts[event.prompt]))
        case events.Finished():
            sections += [event.answer or "", event.reason]
        case events.Loaded():
            sections.append(_format_passage(trace, event.passage))
        case events.Read():
            sections += [_format_passage(trace, id) for id in event.passages]
        case events.Found():
            sections += [_format_passage(trace, id) for id in event.shown]
        case events.Noted():
            sections += [event.quote, _format_passage(trace, event.passage)]
        case events.Queried():
            sections += [event.query, _format_passage(trace, event.passage) if event.passage else ""]
    if isinstance(event, events.Searched | events.Loaded | events.Ranked) and event.queue:
        sections.append(_format_queue(trace, event.queue))
    return join_nonempty("\n\n", *sections)


def _format_passage(trace: Trace, passage_id: int) -> str:
    hit = trace.passages.get(passage_id)
    if hit is None:
        return f"p{passage_id} has changed since, so it is withheld."
    return f"p{passage_id}  {location(hit).plain}\n\n{hit.text}"


def _format_messages(messages: list[dict[str, object]]) -> str:
    lines = []
    for message in messages:
        lines.append(f"── {message['role']} ──")
        if message.get("content"):
            lines.append(str(message["content"]))
        if message.get("tool_calls"):
            lines.append(json.dumps(message["tool_calls"], indent=1, ensure_ascii=False))
    return "\n".join(lines)


def _format_queue(trace: Trace, queue: list[int]) -> str:
    lines = ["The queue after this step:"]
    for position, passage_id in enumerate(queue, 1):
        hit = trace.passages.get(passage_id)
        label = location(hit).plain if hit else ""
        lines.append(f"{position:2}. p{passage_id}  {label}")
    return "\n".join(lines)


def citation_paths(trace: Trace) -> list[str]:
    """Describe how the walk got from a seed to each cited passage, in the agent that loaded that passage first."""
    if not isinstance(trace.result, Answer):
        return []
    loads_by_agent: dict[str, dict[int, events.Loaded]] = {}
    first_loader: dict[int, str] = {}
    for event in trace.events:
        if isinstance(event, events.Loaded):
            loads = loads_by_agent.setdefault(event.agent, {})
            loads[event.passage] = event
            first_loader.setdefault(event.passage, event.agent)

    # A citation names its passage as `p12`, and an event names it as 12.
    cited = [int(citation.passage.removeprefix("p")) for citation in trace.result.citations]
    paths = []
    for passage_id in dict.fromkeys(cited):
        if passage_id in first_loader:
            loads = loads_by_agent[first_loader[passage_id]]
            paths.append(_path_to(passage_id, loads))
    return paths


def _path_to(passage_id: int, loads: dict[int, events.Loaded]) -> str:
    """Describe the hops that led one agent to a passage, by following each load back to its source."""
    load = loads[passage_id]
    hop = f"{load.via} → p{passage_id} {load.label}"
    if load.source and load.source in loads:
        return f"{_path_to(load.source, loads)} → {hop}"
    return hop


def export(trace: Trace, path: Path) -> None:
    """Write a trace to a new file, in the format that its suffix names. An existing file is never overwritten."""
    renderers = {".jsonl": _render_jsonl, ".html": _render_html}
    render = renderers.get(path.suffix.lower())
    if render is None:
        raise UsageError(f"{path.name} ends in neither .html nor .jsonl; name a file that does.")
    try:
        with open_private(path, "x") as file:
            file.write(render(trace))
    except OSError as error:
        raise UsageError(f"Cannot write {path} ({error.strerror}); name a new file in a folder that exists.") from error


def _render_jsonl(trace: Trace) -> str:
    """Put the run without its events on the first line, and then each event on a line of its own."""
    lines = [trace.model_dump_json(exclude={"events"})]
    lines += [event.model_dump_json() for event in trace.events]
    return "\n".join(lines) + "\n"


def _render_html(trace: Trace) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, finalize=_strip_control_codes)
    template = environment.from_string(Path(__file__).with_name("trace.html").read_text(encoding="utf-8"))
    # A search has no answer, and neither has a run that is unfinished or erased.
    result = trace.result if isinstance(trace.result, Answer) else None
    citations = result.citations if result else []
    return template.render(
        trace=trace,
        result=result,
        quotes=[(location(citation).plain, citation.quote) for citation in citations],
        paths=citation_paths(trace),
        steps=list(steps(trace)),
    )


def _strip_control_codes(value: object) -> str:
    return safe_text(str(value)).plain
