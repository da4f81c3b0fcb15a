"""Prints what `find` and `outline` return."""

import itertools

from rich.console import Console
from rich.text import Text

from traversal.cli.text import join_nonempty, position, safe_text, short_path
from traversal.results import Matches, Outline
from traversal.text import words
from traversal.text.words import counted


def matches(out: Console, found: Matches) -> None:
    """Print each document with its count, and under it the sentences that match."""
    if not found.total:
        out.print("No match.")
        return
    grouped = itertools.groupby(found.matches, key=lambda match: (match.module, match.document, match.path))
    quoted = {key: list(group) for key, group in grouped}
    for document in found.documents:
        name = short_path(document.path) if document.path else document.document
        out.print(safe_text(name, "bold") + Text(f"  {counted(document.count, 'passage')}", "dim"), soft_wrap=True)
        for match in quoted.get((document.module, document.document, document.path), ()):
            out.print(Text("  ") + position(match, in_file=True) + safe_text(f"  {words.squeeze(match.quote)}"))
    out.print(f"{counted(found.total, 'passage')} in {counted(len(found.documents), 'document')}.")


def outline(out: Console, found: Outline) -> None:
    """Print an outline as an indented list, with sizes and dates beside it."""
    for entry in found.entries:
        facts = [
            entry.title if words.key(entry.title) not in words.key(entry.name) else "",
            counted(entry.documents, "document") if entry.kind == "folder" else "",
            counted(entry.tokens, "token"),
            " to ".join(dict.fromkeys(str(day) for day in (entry.date, entry.last_date) if day)),
            f"{entry.left_out:,} not shown" if entry.left_out else "",
        ]
        name = safe_text(words.squeeze(entry.name), "bold" if entry.kind == "folder" else "")
        line = Text("  " * entry.depth) + name + safe_text(f"  {join_nonempty(', ', *facts)}", "dim")
        out.print(line, no_wrap=True, overflow="ellipsis")
    out.print(f"{counted(found.documents, 'document')}, about {counted(found.tokens, 'token')}.")
