"""The interactive session: `traversal ask` with no question."""

import contextlib
from collections.abc import Callable, Sequence

from rich.console import Console

from traversal.cli.text import safe_text
from traversal.errors import TraversalError
from traversal.results import Answer

_MESSAGES_KEPT = 6
_CHARACTERS_KEPT = 900
_HELP = """Type a question. A follow-up may say he, she or it.
  new    starts a new subject
  help   shows this
  exit   ends the session, as do quit and Ctrl-D
Up and Ctrl-R recall earlier questions. Ctrl-C stops one."""


def run_session(err: Console, ask: Callable[[str, list[dict[str, str]]], Answer], earlier: Sequence[str]) -> None:
    """Prompt for questions and pass each to `ask` with the latest exchanges. An error or Ctrl-C ends only one.

    `earlier` are the questions of the store's runs, the oldest first. No file of our own keeps them, so a run that
    is deleted takes its question along.
    """
    with contextlib.suppress(ImportError):
        # Importing it gives `input` its editing keys.
        import readline

        for question in earlier:
            readline.add_history(question)
    err.print("Ask away. Type help for help, and exit to leave.", style="dim")
    history: list[dict[str, str]] = []
    while True:
        try:
            question = input("? ").strip()
            command = question.lower().strip("/:()!.")
            if command in ("exit", "quit", "q"):
                return
            if command in ("help", "?"):
                err.print(_HELP)
            elif command == "new":
                history.clear()
            elif question:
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
