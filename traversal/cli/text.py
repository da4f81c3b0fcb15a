"""Small pieces of terminal output. Text from documents and models never acts as markup or as an escape code."""

import os
import re
from pathlib import Path
from typing import IO

from rich.console import Console
from rich.style import Style
from rich.text import Text

from traversal.results import Citation, Hit
from traversal.text.words import counted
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


def position(item: Citation | Hit, in_file: bool = False) -> Text:
    """Say where a passage stands, as a clickable `path:line`. With `in_file`, the path has been given above."""
    if in_file:
        text = f"line {item.line}" if item.line else f"page {item.page}" if item.page else ""
        text = join_nonempty(", ", text, item.location or "") or item.passage
    else:
        text = short_path(item.path) if item.path else item.document
        text += f":{item.line}" if item.line else f", page {item.page}" if item.page else ""
        text = join_nonempty(", ", text, item.location or "")
    link = safe_text(text.replace("\n", " "))
    link.stylize(Style(color="cyan", link=Path(item.path).as_uri() if item.path else None))
    return link


def location(item: Citation | Hit, in_file: bool = False) -> Text:
    """Say where a passage comes from: its position, then its title, heading, date and frame."""
    # The title of a source file is its path, which has just been given.
    label = join_nonempty(" > ", "" if item.path and item.title == item.document else item.title, item.heading)
    # A label with the year in it most likely gives the date already.
    date = str(item.date) if item.date and str(item.date.year) not in label else ""
    frame = f"frame {item.frame}" if item.frame else ""
    return position(item, in_file) + safe_text("  " + join_nonempty(", ", label, date, frame), "dim")


def join_nonempty(separator: str, *parts: str) -> str:
    """Join the parts, leaving out the empty ones so that no separator is doubled."""
    return separator.join(part for part in parts if part)


def format_spend(amount: Spend, has_chat_model: bool) -> str:
    """Write an amount of budget as "3 steps, 2 calls, 900 tokens, $0.0012". Without a chat model, only the steps."""
    parts = [counted(amount.steps, "step")]
    if has_chat_model:
        parts += [counted(amount.calls, "call"), counted(amount.tokens, "token")]
        if amount.usd:
            parts.append(f"${amount.usd:.4f}")
    return ", ".join(parts)
