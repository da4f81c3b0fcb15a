"""Where questions come from besides an argument: stdin, a batch file, or an interactive session."""

import contextlib
import json
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console

from traversal.cli.text import safe_text
from traversal.errors import TraversalError, UsageError
from traversal.ingest.source import Source, Unreadable
from traversal.results import Answer

_MESSAGES_KEPT = 6
_CHARACTERS_KEPT = 900


def read_text(name: str) -> str:
    """Return the decoded text of a file, or of stdin if the name is `-`."""
    try:
        content = sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes()
        return Source(name, content).text()
    except (OSError, Unreadable) as error:
        raise UsageError(f"Cannot read {name} ({getattr(error, 'strerror', error)}); check the path.") from error


def read_batch(name: str) -> list[str]:
    """Read the questions of a batch file. Each has a line, as plain text or as JSON with a `question` field."""
    questions = []
    for number, raw_line in enumerate(read_text(name).split("\n"), 1):
        line = raw_line.strip()
        if line.startswith("{"):
            try:
                questions.append(json.loads(line)["question"])
            except (ValueError, KeyError):
                raise UsageError(f"{name}:{number} is not JSON with a `question` field; correct it.") from None
        elif line:
            questions.append(line)
    return questions


def run_session(err: Console, ask: Callable[[str, list[dict[str, str]]], Answer]) -> None:
    """Prompt for questions and pass each to `ask` with the latest exchanges. An error or Ctrl-C ends only one."""
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (importing it gives `input` its editing keys)
    err.print("Ask away; follow-ups may say he, she or it. Ctrl-D ends the session.", style="dim")
    history: list[dict[str, str]] = []
    while True:
        try:
            question = input("? ").strip()
            if question:
                result = ask(question, history[-_MESSAGES_KEPT:])
                for role, text in ("user", question), ("assistant", result.answer or ""):
                    history.append({"role": role, "content": text[:_CHARACTERS_KEPT]})
        except EOFError:
            err.print()
            return
        except KeyboardInterrupt:
            err.print()
        except TraversalError as error:
            err.print(safe_text(f"traversal: {error}", "red"))
