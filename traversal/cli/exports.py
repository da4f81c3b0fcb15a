"""A trace as a file: JSONL, or one HTML page that loads nothing and runs no script."""

from pathlib import Path

import jinja2

from traversal.cli import steps
from traversal.cli.text import place, plain
from traversal.errors import UsageError
from traversal.results import Trace


def _jsonl(trace: Trace) -> str:
    return "".join(
        f"{line}\n"
        for line in (trace.model_dump_json(exclude={"events"}), *(e.model_dump_json() for e in trace.events))
    )


def _html(trace: Trace) -> str:
    templates = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, finalize=lambda value: plain(str(value)).plain
    )
    page = templates.from_string(Path(__file__).with_name("trace.html").read_text(encoding="utf-8"))
    cited = [(place(citation).plain, citation.quote) for citation in getattr(trace.result, "citations", ())]
    told = {name: getattr(trace.result, name, None) for name in ("status", "answer", "reason")}
    return page.render(trace=trace, steps=list(steps.steps(trace)), paths=steps.paths(trace), cited=cited, **told)


def export(trace: Trace, path: Path) -> None:
    if not (write := {".jsonl": _jsonl, ".html": _html}.get(path.suffix.lower())):
        raise UsageError(f"{path.name} ends in neither .html nor .jsonl; name a file that does.")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(write(trace))
    except OSError as error:
        raise UsageError(f"Cannot write {path} ({error.strerror}); name a new file in a folder that exists.") from error
