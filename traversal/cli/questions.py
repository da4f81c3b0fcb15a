"""Where questions come from besides an argument: stdin, a batch file, or an interactive session."""

import contextlib
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console

from traversal.cli.text import plain
from traversal.errors import TraversalError, UsageError
from traversal.ingest.source import Source, Unreadable
from traversal.results import Answer

_PRONOUN = re.compile(r"\b(?:(?P<person>he|she|him|they|them)|(?P<own>his|her|their|its)|(?P<thing>it|there))\b", re.I)


def read(name: str) -> str:
    """`-` is stdin."""
    try:
        return Source(name, sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes()).text()
    except (OSError, Unreadable) as error:
        raise UsageError(f"Cannot read {name} ({getattr(error, 'strerror', error)}); check the path.") from error


def batch(name: str) -> list[str]:
    """One a line, as text or as JSON with a `question` field."""
    questions = []
    for number, line in enumerate(map(str.strip, read(name).split("\n")), 1):
        try:
            questions += [json.loads(line)["question"] if line.startswith("{") else line] if line else []
        except (ValueError, KeyError):
            raise UsageError(f"{name}:{number} is not JSON with a `question` field; correct it.") from None
    return questions


def follow_up(question: str, last: Answer | None, asked: str, chat: bool) -> str:
    """A chat model is told the last exchange. Without one, a pronoun becomes the last answer, if that is a name."""
    if not last or not last.answer:
        return question
    if chat:
        return f"{question} (Asked just before: {asked[:300]} Answer: {last.answer[:300]})"
    match = _PRONOUN.search(question)
    if not match or re.search(r"(?<=\s)[A-Z]\w", question[: match.start()]):
        return question
    if len(last.answer.split()) > 5 or not re.search(r"[A-Z]", last.answer):
        return question
    owns = match["own"] and re.match(r" \w", question[match.end() :])
    name = f"{last.answer}'s" if owns else f"in {last.answer}" if match[0].lower() == "there" else last.answer
    return f"{question[: match.start()]}{name}{question[match.end() :]}"


def session(err: Console, ask: Callable[[str], Answer], chat: bool) -> None:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (importing it gives `input` its editing keys)
    err.print("Ask away; follow-ups may say he, she or it. Ctrl-D ends the session.", style="dim")
    last, asked = None, ""
    while True:
        try:
            if question := input("? ").strip():
                last, asked = ask(follow_up(question, last, asked, chat)), question
        except EOFError:
            return err.print()
        except KeyboardInterrupt:
            err.print()
        except TraversalError as error:
            err.print(plain(f"traversal: {error}", "red"))
