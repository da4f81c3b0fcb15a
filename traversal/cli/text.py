"""Small pieces of terminal output. Text from documents and models never acts as markup or as an escape code."""

import os
import re
from pathlib import Path
from typing import IO

from rich.console import Console
from rich.style import Style
from rich.text import Text

from traversal.results import Citation, Hit
from traversal.trace.events import Spend

# Control characters, the marks that reverse the direction of the text after them, and lone surrogates.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# So wide that piped lines stay whole, for grep and for `path:line`.
_PIPE_WIDTH = 100_000


def new_console(file: IO[str]) -> Console:
    """Make a console that prints strings literally, and replaces the characters that the file cannot encode."""
    if hasattr(file, "reconfigure"):
        file.reconfigure(errors="replace")
    width = None if file.isatty() else _PIPE_WIDTH
    return Console(file=file, markup=False, emoji=False, highlight=False, width=width, force_terminal=file.isatty())


def safe_text(text: str, style: str = "") -> Text:
    """Make untrusted text safe to print, by removing the characters that could control the terminal."""
    return Text(_CONTROL.sub("", text), style=style)


def short_path(path: str) -> str:
    """Make a path relative if it lies in the working folder. Either way it can be opened from there."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def location(item: Citation | Hit) -> Text:
    """Say where a passage comes from: a clickable `path:line`, then its title, heading, date and frame."""
    position = short_path(item.path) if item.path else item.document
    if item.line:
        position += f":{item.line}"
    elif item.page:
        position += f", page {item.page}"
    link = safe_text(position.replace("\n", " "))
    link.stylize(Style(color="cyan", link=Path(item.path).as_uri() if item.path else None))

    label = join_nonempty(" > ", item.title, item.heading)
    # A label with the year in it most likely gives the date already.
    date = str(item.date) if item.date and str(item.date.year) not in label else ""
    frame = f"frame {item.frame}" if item.frame else ""
    return link + safe_text("  " + join_nonempty(", ", label, date, frame), "dim")


def join_nonempty(separator: str, *parts: str) -> str:
    """Join the parts, leaving out the empty ones so that no separator is doubled."""
    return separator.join(part for part in parts if part)


def pluralize(number: int, noun: str) -> str:
    """Write a number with its noun, as in "1 step" or "1,200 tokens"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def format_spend(amount: Spend, has_chat_model: bool) -> str:
    """Write an amount of budget as "3 steps, 2 calls, 900 tokens, $0.0012". Without a chat model, only the steps."""
    parts = [pluralize(amount.steps, "step")]
    if has_chat_model:
        parts += [pluralize(amount.calls, "call"), pluralize(amount.tokens, "token")]
        if amount.usd:
            parts.append(f"${amount.usd:.4f}")
    return ", ".join(parts)
