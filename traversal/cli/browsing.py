"""Prints what `find`, `outline`, `read` and `query` return."""

import itertools

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from traversal import results
from traversal.cli.text import join_nonempty, location, position, safe_text, short_path
from traversal.retrieval import pages
from traversal.text import words
from traversal.text.words import counted

_ELSEWHERE_CHARACTERS = 200


def matches(out: Console, found: results.Matches) -> None:
    """Print the totals, and then the lines of each document under their headings."""
    if not found.total:
        out.print("No match.")
        return
    out.print(f"{counted(found.total_lines, 'line')} in {counted(len(found.documents), 'document')}.", style="bold")
    if len(found.groups) > 1:
        groups = ", ".join(f"{name} ({count})" for name, count in found.groups.items())
        out.print(safe_text(f"Documents: {groups}", "dim"))
    left = {(one.module, one.document, one.path): one for one in found.documents}
    for key, lines in itertools.groupby(found.lines, lambda line: (line.module, line.document, line.path)):
        out.print(_document(left.pop(key)) if key in left else safe_text(key[1], "bold"), soft_wrap=True)
        for heading, under in itertools.groupby(lines, lambda line: line.heading):
            if heading:
                out.print(safe_text(f"  {heading}", "dim"))
            for line in under:
                _print_line(out, line)
    for document in left.values():
        out.print(_document(document), soft_wrap=True)


def _document(document: results.DocumentMatches) -> Text:
    name = short_path(document.path) if document.path else document.document
    return safe_text(name, "bold") + Text(f"  {counted(document.lines, 'line')}", "dim")


def _print_line(out: Console, line: results.MatchedLine) -> None:
    text = pages.compact(line.quote, line.is_in_address).replace("\n", "\n    ")
    out.print(Text("  ") + position(line, in_file=True) + safe_text(f"  {text}"))
    if line.also:
        places = [join_nonempty(":", other.document, str(other.line or "")) for other in line.also]
        out.print(safe_text(f"    also in {pages.listed(places, _ELSEWHERE_CHARACTERS)}", "dim"))


def outline(out: Console, found: results.Outline) -> None:
    """Print an outline's sums, and then its entries as an indented list, with sizes and dates beside them."""
    out.print(f"{counted(found.documents, 'document')}, about {counted(found.tokens, 'token')}.", style="bold")
    for line in pages.sums(found):
        out.print(safe_text(line, "dim"))
    for entry in found.entries:
        name = safe_text(words.squeeze(entry.name), "bold" if entry.kind == "folder" else "")
        facts = safe_text(f"  {pages.facts_of(entry)}", "dim")
        out.print(Text("  " * entry.depth) + name + facts, no_wrap=True, overflow="ellipsis")


def reading(out: Console, found: results.Reading) -> None:
    """Print the text as its source has it, with the place wherever another document, page or section begins."""
    for _, group in itertools.groupby(found.passages, lambda one: (one.path, one.document, one.page, one.heading)):
        passages = list(group)
        out.print(location(passages[0]), soft_wrap=True)
        for before, passage in itertools.pairwise([passages[0], *passages]):
            follows_on = passage is before or passage.line == (before.line or 0) + before.quote.count("\n") + 1
            out.print(safe_text(passage.quote if follows_on else f"\n{passage.quote}"), soft_wrap=True)
        out.print()


def table(out: Console, found: results.Table) -> None:
    """Print rows under their columns' names. A pipe gets them with tabs between the cells."""
    rows = [[safe_text("" if cell is None else words.squeeze(str(cell))) for cell in row] for row in found.rows]
    names = [safe_text(words.squeeze(name)) for name in found.columns]
    if not out.is_terminal:
        out.file.writelines("\t".join(cell.plain for cell in row) + "\n" for row in (names, *rows))
        return
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(names):
        is_numeric = all(isinstance(row[index], int | float | None) for row in found.rows)
        grid.add_column(name, justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(*row)
    out.print(grid)
    out.print(counted(len(rows), "row"), style="dim")


def sources(out: Console, derivation: results.Derivation) -> None:
    """Print the lines behind a result."""
    extent = f", of which the first {len(derivation.lines)}" if derivation.total > len(derivation.lines) else ""
    out.print(f"From {counted(derivation.total or len(derivation.lines), 'line')}{extent}:")
    for line in derivation.lines:
        out.print(
            Padding(position(line) + safe_text(f"  {words.shorten(line.quote, 200)}"), (0, 0, 0, 2), expand=False)
        )
