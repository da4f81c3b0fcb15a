"""Where questions come from besides an argument: stdin, a batch file, or an interactive session."""

import contextlib
import json
import re
import sys
from collections.abc import Callable
from pathlib import Path

from rich.console import Console

from traversal.cli.text import safe_text
from traversal.errors import TraversalError, UsageError
from traversal.ingest.source import Source, Unreadable
from traversal.results import Answer

_PRONOUN = re.compile(r"\b(?:he|she|him|they|them|(?P<possessive>his|her|their|its)|it|there)\b", re.I)
_NAME_MID_SENTENCE = re.compile(r"(?<=\s)[A-Z]\w")
_MAX_NAME_WORDS = 5
_MAX_QUOTED_CHARACTERS = 300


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


def run_session(err: Console, ask: Callable[[str], Answer], has_chat_model: bool) -> None:
    """Prompt for questions and pass each to `ask`, until Ctrl-D. An error or Ctrl-C ends only the current one."""
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401 (importing it gives `input` its editing keys)
    err.print("Ask away; follow-ups may say he, she or it. Ctrl-D ends the session.", style="dim")
    last_question = ""
    last_answer: str | None = None
    while True:
        try:
            question = input("? ").strip()
            if question:
                result = ask(_resolve_follow_up(question, last_question, last_answer, has_chat_model))
                last_question, last_answer = question, result.answer
        except EOFError:
            err.print()
            return
        except KeyboardInterrupt:
            err.print()
        except TraversalError as error:
            err.print(safe_text(f"traversal: {error}", "red"))


def _resolve_follow_up(question: str, last_question: str, last_answer: str | None, has_chat_model: bool) -> str:
    """Rewrite a question so that it can be understood without the exchange before it.

    A chat model is given that exchange. Without one, a pronoun becomes the last answer, if that is a name.
    """
    if not last_answer:
        return question
    if has_chat_model:
        asked = last_question[:_MAX_QUOTED_CHARACTERS]
        answered = last_answer[:_MAX_QUOTED_CHARACTERS]
        return f"{question} (Asked just before: {asked} Answer: {answered})"
    if _looks_like_name(last_answer):
        return _replace_first_pronoun(question, last_answer)
    return question


def _looks_like_name(text: str) -> bool:
    has_capital = re.search(r"[A-Z]", text) is not None
    return has_capital and len(text.split()) <= _MAX_NAME_WORDS


def _replace_first_pronoun(question: str, name: str) -> str:
    pronoun = _PRONOUN.search(question)
    if pronoun is None:
        return question
    before = question[: pronoun.start()]
    after = question[pronoun.end() :]
    if _NAME_MID_SENTENCE.search(before):
        # The pronoun more likely refers to the name that the question itself has just given.
        return question
    # "Her" is possessive in "Who was her husband?", but not in "Who married her?".
    if pronoun["possessive"] and re.match(r" \w", after):
        return f"{before}{name}'s{after}"
    if pronoun.group().lower() == "there":
        return f"{before}in {name}{after}"
    return f"{before}{name}{after}"
