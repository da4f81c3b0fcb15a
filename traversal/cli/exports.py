"""Writes a trace to a file: as JSONL, or as one HTML page that loads nothing and runs no script."""

from pathlib import Path

import jinja2

from traversal.cli import steps
from traversal.cli.text import location, safe_text
from traversal.errors import UsageError
from traversal.private_files import open_private
from traversal.results import Answer, Trace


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
        paths=steps.citation_paths(trace),
        steps=list(steps.steps(trace)),
    )


def _strip_control_codes(value: object) -> str:
    return safe_text(str(value)).plain
