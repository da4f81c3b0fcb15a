"""Other people's text on a terminal: never markup, never an escape code."""

import os
import re
from pathlib import Path
from typing import IO

from rich.console import Console
from rich.style import Style
from rich.text import Text

from traversal.results import Citation, Hit
from traversal.trace.events import Spend

# Control characters, and the marks that reverse the direction of the text after them.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def console(file: IO[str]) -> Console:
    if reconfigure := getattr(file, "reconfigure", None):
        reconfigure(errors="replace")
    # Piped lines stay whole, for grep and for `path:line`.
    width = None if file.isatty() else 100_000
    return Console(file=file, markup=False, emoji=False, highlight=False, width=width, force_terminal=file.isatty())


def plain(text: str, style: str = "") -> Text:
    return Text(_CONTROL.sub("", text), style=style)


def short_path(path: str) -> str:
    """Relative where that is shorter; either way it opens from the working folder."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def place(item: Citation | Hit) -> Text:
    where = short_path(item.path) if item.path else item.document
    where += f":{item.line}" if item.line else f", page {item.page}" if item.page else ""
    text = plain(where.replace("\n", " "))
    text.stylize(Style(color="cyan", link=Path(item.path).as_uri() if item.path else None))
    label = " > ".join(filter(None, (item.title, item.heading)))
    day = item.date if item.date and str(item.date.year) not in label else None
    return text + plain(
        "  " + ", ".join(map(str, filter(None, (label, day, item.frame and f"frame {item.frame}")))), "dim"
    )


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def spend(amount: Spend, chat: bool) -> str:
    parts = [count(amount.steps, "step")]
    if chat:
        parts += [count(amount.calls, "call"), count(amount.tokens, "token")]
        parts += [f"${amount.usd:.4f}"] if amount.usd else []
    return ", ".join(parts)
