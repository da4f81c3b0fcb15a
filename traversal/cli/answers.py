"""Prints an answer: its status, its text with citation marks, and its sources by file."""

import re

from rich import box
from rich.console import Console, RenderableType
from rich.markdown import Markdown
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from traversal.cli.text import join_nonempty, location, position, safe_text
from traversal.cli.tree import STATUS_COLOURS
from traversal.results import Answer, Citation, Derivation, as_marks
from traversal.text import words

_QUOTE_CHARACTERS = 400
_LINES_NAMED = 3

_HIGHLIGHT = "bold reverse"
_TABLE = re.compile(r"\|.*\|\n\| --- .*(\n\|.*\|)+")


def print_answer(out: Console, answer: Answer) -> None:
    """Print an answer that has a text."""
    print_status(out, answer)
    if answer.is_excerpt:
        _print_excerpts(out, answer)
        return
    _print_text(out, answer)
    by_file: dict[str, list[tuple[int, Citation]]] = {}
    for number, citation in enumerate(answer.citations, 1):
        source = citation.derivation.statement if citation.derivation else citation.path or citation.document
        by_file.setdefault(source, []).append((number, citation))
    for cited in by_file.values():
        if derivation := cited[0][1].derivation:
            _print_rows(out, cited, derivation)
        else:
            _print_source(out, cited)


def _print_rows(out: Console, cited: list[tuple[int, Citation]], derivation: Derivation) -> None:
    """The statement, the rows of it that are cited, and the first lines behind them."""
    out.print(safe_text(words.squeeze(derivation.statement), "cyan"))
    for number, citation in cited:
        out.print(safe_text(f"    [{number}] {words.shorten(citation.quote, _QUOTE_CHARACTERS)}"))
    places = [position(line) for line in derivation.lines[:_LINES_NAMED]]
    if others := max(0, derivation.total - len(places)):
        places.append(Text(f"and {words.counted(others, 'more line')}"))
    if places:
        out.print(Text("    from ", "dim") + Text(", ").join(places), soft_wrap=True)


def _print_text(out: Console, answer: Answer) -> None:
    text = safe_text(_marked(answer)).plain
    if out.is_terminal and _is_markdown(answer):
        # Links are shown with their address, so that a document cannot hide one behind other words.
        out.print(Markdown(text, hyperlinks=False))
    else:
        out.print(Text(text, "bold" if len(answer.claims) == 1 else ""))
    out.print()


def print_status(out: Console, answer: Answer) -> None:
    """Print the status, how much was swept, and the reason."""
    coverage = answer.coverage
    is_whole = coverage and coverage.read == coverage.total and not coverage.unread
    notes = join_nonempty(
        ", ",
        "inferred" if answer.inferred else "",
        f"swept all {coverage.total:,} passages" if coverage and is_whole else "",
    )
    status = Text(answer.status.capitalize(), f"bold {STATUS_COLOURS[answer.status]}")
    out.print(
        status + Text(f" ({notes})" if notes else "") + safe_text(f". {answer.reason}" if answer.reason else "", "dim")
    )


def _is_markdown(answer: Answer) -> bool:
    """A short span is shown as the source has it: `__init__` is no bold word."""
    return len((answer.answer or "").split()) > 8 or "\n" in (answer.answer or "") or "**" in (answer.answer or "")


def _marked(answer: Answer) -> str:
    """The text with marks. An answer that brought none gets each claim's after it."""
    text = answer.answer or ""
    if any(as_marks(claim.citations) in text for claim in answer.claims):
        return text
    done = 0
    for claim in answer.claims:
        start = text.find(claim.text, done)
        if start >= 0 and not claim.text.endswith(("```", "|")):
            done, marks = start + len(claim.text), f" {as_marks(claim.citations)}"
            text, done = text[:done] + marks + text[done:], done + len(marks)
    return text


def _print_source(out: Console, cited: list[tuple[int, Citation]]) -> None:
    """The first citation of a file names it, and the others only their place in it."""
    for index, (number, citation) in enumerate(cited):
        mark = Text(f"{'    ' if index else ''}[{number}] ")
        out.print(mark + location(citation, in_file=bool(index)), soft_wrap=True)
        quote = safe_text(f'"{words.shorten(citation.quote, _QUOTE_CHARACTERS)}"')
        out.print(Padding(quote, (0, 0, 0, 4), expand=False))


def _print_excerpts(out: Console, answer: Answer) -> None:
    """Each source stands apart, under its place. A terminal gets the deciding words highlighted."""
    for claim in answer.claims:
        first, text = answer.citations[claim.citations[0] - 1], safe_text(claim.text).plain
        place = safe_text(first.derivation.statement, "cyan") if first.derivation else location(first)
        out.print()
        out.print(Text(f"{as_marks(claim.citations)} ") + place, soft_wrap=True)
        for part in _laid_out(text, answer) if out.is_terminal else [Text(text)]:
            out.print(part)
    out.print()


def _laid_out(text: str, answer: Answer) -> list[RenderableType]:
    if _TABLE.fullmatch(text):
        return [_table(text, answer)]
    parts: list[RenderableType] = []
    for index, part in enumerate(re.split(r"^```$", text, flags=re.M)):
        if part.strip():
            shown = _highlighted(part.strip("\n"), answer)
            parts.append(Padding(shown, (0, 0, 0, 4), style="cyan", expand=False) if index % 2 else shown)
    return parts or [Text(text)]


def _highlighted(text: str, answer: Answer) -> Text:
    """The question's words are bold, and the guess stands out more."""
    shown, asked = Text(text), words.term_set(answer.agents[0].question)
    for word in words.WORD.finditer(text):
        if asked.intersection(words.terms(word[0])):
            shown.stylize("bold", *word.span())
    if answer.guess:
        shown.highlight_regex(rf"(?<![A-Za-z0-9]){re.escape(answer.guess.rstrip('.'))}(?![A-Za-z0-9])", _HIGHLIGHT)
    return shown


def _table(text: str, answer: Answer) -> Table:
    header, _, *rows = (_cells(line) for line in text.split("\n"))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(_highlighted(cell, answer) for cell in row))
    return table


def _cells(line: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
