"""Prints the table of a sweep, and lays it out for a file."""

from rich.console import Console
from rich.text import Text

from traversal.cli import answers, browsing
from traversal.cli.text import safe_text
from traversal.results import Answer, SweepTable, Table
from traversal.retrieval.pages import place_of
from traversal.text import words


def print_table(out: Console, answer: Answer, table: SweepTable) -> None:
    """Print the status, each row with the place of its first quote, and then any doubts."""
    answers.print_status(out, answer)
    firsts = [next((number for cell in row for number in cell), 0) for row in table.citations]
    places = [place_of(answer.citations[first - 1]) if first else "" for first in firsts]
    places = [place or document for place, document in zip(places, table.documents, strict=True)]
    rows = [(*row, place) for row, place in zip(table.rows, places, strict=True)]
    browsing.table(out, Table(columns=[*table.columns, "source"], rows=rows))
    for place, doubt in zip(places, table.doubts, strict=True):
        if doubt:
            out.print(Text("? ", "yellow") + safe_text(f"{place}: {doubt}"))


def with_sources(answer: Answer, table: SweepTable) -> Table:
    """The table with each row's document and doubt, and then the quotes and places of each of its cells."""
    columns = [*table.columns, "document", "doubt"]
    columns += [f"{name} {part}" for name in table.columns for part in ("quote", "source")]
    rows = []
    for values, cells, document, doubt in zip(table.rows, table.citations, table.documents, table.doubts, strict=True):
        sources = []
        for numbers in cells:
            cited = [answer.citations[number - 1] for number in numbers]
            sources.append(" … ".join(words.squeeze(citation.quote) for citation in cited))
            sources.append("; ".join(dict.fromkeys(map(place_of, cited))))
        rows.append((*values, document, doubt, *sources))
    return Table(columns=columns, rows=rows)
