"""Prints an answer that is the source's own text: sentences, rows under their header, lists and code."""

import re

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from traversal.cli.text import safe_text
from traversal.results import Answer
from traversal.results.questions import as_marks

_HIGHLIGHT = "bold reverse"
_TABLE = re.compile(r"\|.*\|\n\| --- .*(\n\|.*\|)+")


def print_excerpts(out: Console, answer: Answer) -> None:
    """Print each excerpt with its marks. A terminal gets the guess highlighted, and a pipe the text as it is."""
    for claim in answer.claims:
        marks, text = Text(as_marks(claim.citations), "dim"), safe_text(claim.text).plain
        parts = _laid_out(text, answer.guess) if out.is_terminal else [Text(text)]
        if isinstance(parts[-1], Text) and not text.endswith(("```", "|")):
            parts[-1] += Text(" ") + marks
        else:
            parts.append(marks)
        for part in parts:
            out.print(part)
        out.print()


def _laid_out(text: str, guess: str | None) -> list[RenderableType]:
    if _TABLE.fullmatch(text):
        return [_table(text, guess)]
    parts: list[RenderableType] = []
    for index, part in enumerate(re.split(r"^```$", text, flags=re.M)):
        if part.strip():
            shown = _highlighted(part.strip("\n"), guess)
            parts.append(Padding(shown, (0, 0, 0, 4), style="cyan", expand=False) if index % 2 else shown)
    return parts or [Text(text)]


def _highlighted(text: str, guess: str | None) -> Text:
    shown = Text(text)
    # A guess at yes or no is no span of the text, even where the text has that word.
    if guess and guess not in ("yes", "no"):
        shown.highlight_regex(rf"(?<![A-Za-z0-9]){re.escape(guess.rstrip('.'))}(?![A-Za-z0-9])", _HIGHLIGHT)
    return shown


def _table(text: str, guess: str | None) -> Table:
    header, _, *rows = (_cells(line) for line in text.split("\n"))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(_highlighted(cell, guess) for cell in row))
    return table


def _cells(line: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
