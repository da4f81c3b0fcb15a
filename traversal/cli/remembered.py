"""Prints standing facts, and what `forget` has found."""

import itertools

from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from traversal.cli.text import join_nonempty, position, safe_text
from traversal.results import Fact, Facts, Forgotten
from traversal.text import words
from traversal.text.words import counted

_LINE_CHARACTERS = 300


def facts(out: Console, listing: Facts) -> None:
    """Print the facts under their subjects, each with its span of time and its source."""
    for (speaker, subject), group in itertools.groupby(listing.facts, lambda fact: (fact.speaker, fact.subject)):
        out.print(safe_text(join_nonempty(": ", speaker or "", subject.capitalize()), "bold"))
        rows = Table.grid(padding=(0, 2))
        for fact in group:
            text = safe_text(fact.text, "" if fact.status == "current" else "dim")
            rows.add_row(fact.id, text + safe_text(f"\n{_provenance(fact)}", "dim") + position(fact.source))
        out.print(Padding(rows, (0, 0, 0, 2), expand=False))
    if not listing.facts:
        out.print("No standing facts. They come from what `remember` stores, and from chat logs.")


def _provenance(fact: Fact) -> str:
    span = f"since {fact.since}" if fact.since else "undated"
    if fact.status == "ended":
        span = f"{fact.since or 'undated'} until {fact.until or 'later'}, ended by {fact.later[0]}"
    elif fact.later:
        span += f", may be overtaken by {', '.join(fact.later[:3])}"
    quote = words.shorten(fact.source.quote, _LINE_CHARACTERS)
    is_reworded = fact.author not in (None, "user") and fact.text != quote
    return f'{span}; from "{quote}" in ' if is_reworded else f"{span}; in "


def found(out: Console, result: Forgotten) -> None:
    """Print all that is on a topic."""
    said = [
        f"{join_nonempty(', ', one.module, str(one.date or ''), one.speaker or '')}: {one.quote}"
        for one in result.episodes
    ]
    lists = {"message": said, "fact": result.facts, "past question": result.questions, "note": result.notes}
    lists |= {"metadata value": result.metadata, "earlier message": result.histories}
    for name, lines in lists.items():
        if lines:
            out.print(counted(len(lines), name), style="bold")
        for line in lines:
            out.print(Padding(safe_text(words.shorten(line, _LINE_CHARACTERS)), (0, 0, 0, 2), expand=False))


def outcome(out: Console, result: Forgotten) -> None:
    """Say whether it was erased."""
    if result.is_empty:
        out.print(safe_text(f"Nothing was found on “{result.topic}”. Try other words, or see `traversal facts`."))
    else:
        out.print("Erased." if result.erased else "Nothing was erased; --yes erases all of this.")
