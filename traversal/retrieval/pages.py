"""The results of the tools as compact text. Each begins with its totals, fits a page, and says how to get the next."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from traversal.results import MatchedLine, Matches, Outline, OutlineEntry
from traversal.retrieval.places import distinct_names
from traversal.store.records.contents import DocumentName
from traversal.text import lines, words
from traversal.text.words import counted

PAGE_TOKENS = 2000
PAGE_CHARACTERS = 4 * PAGE_TOKENS
_LIST_CHARACTERS = 600
"""Of a line that names many documents or groups."""
_ELSEWHERE_NAMED = 4
_LABELLED_ROWS = 3
_HEADINGS_SHOWN = 2


class Page(NamedTuple):
    """A result as text."""

    totals: list[str]
    """The first is one short line."""
    body: list[str]
    shown: int = 0
    """How many of the result's lines or rows it holds."""


def compact(text: str, links: bool = False) -> str:
    """A document's text without its padding, and without its links' addresses unless they are asked for."""
    text = text if links else lines.without_addresses(text)
    text = re.sub(r"\n\s*\n", "\n", text)
    is_padded = "   " in text or "\t" in text
    return re.sub(r"(?<=\S)[ \t]{3,}", "  ", text).replace("    ", "  ") if is_padded else text


def listed(parts: Sequence[str], room: int = _LIST_CHARACTERS) -> str:
    """Some names on one line. Of too many it has the first and the last, since those are often what is asked for."""
    parts = [words.shorten(part, room // 4) for part in parts]
    fitting = sum(size <= room for size in itertools.accumulate(len(part) + 2 for part in parts))
    if fitting == len(parts):
        return ", ".join(parts)
    kept = max(1, fitting // 2)
    return ", ".join([*parts[:kept], f"({len(parts) - 2 * kept:,} more)", *parts[-kept:]])


def of_matches(found: Matches, start: int, is_more: bool, links: bool) -> Page:
    """The lines under their headings. They are those from number `start`, and `is_more` if others follow them."""
    documents = sorted(found.documents, key=lambda one: (str(one.date), words.natural(one.document)))
    totals = [f"{counted(found.total_lines, 'line')} in {counted(len(documents), 'document')}"]
    names = distinct_names([DocumentName(one.module, one.document, one.title, one.path) for one in documents])
    if len(documents) > 1 and start == 1:
        totals.append("Lines: " + listed([f"{name} ({one.lines})" for name, one in zip(names, documents, strict=True)]))
        if 1 < len(found.groups) <= len(documents) / 1.5:
            totals.append("Documents: " + listed([f"{group} ({count})" for group, count in found.groups.items()]))
    name_of = {(one.module, one.document, one.path): name for name, one in zip(names, documents, strict=True)}
    body, room = list[str](), PAGE_CHARACTERS - sum(map(len, totals))
    for shown, (before, line) in enumerate(zip([None, *found.lines], found.lines, strict=False)):
        text = _line(line, links)
        if not before or (before.passage, _elsewhere(before)) != (line.passage, _elsewhere(line)):
            text = f"{_heading(line, before, name_of[line.module, line.document, line.path])}\n{text}"
        room -= len(text)
        if room < 0 and shown:
            return Page(totals, [*body, f"More follow: give start={start + shown}."], shown)
        body.append(text)
    more = [f"More follow: give start={start + len(found.lines)}."] if is_more else []
    return Page(totals, body + more, len(found.lines))


def _heading(line: MatchedLine, before: MatchedLine | None, name: str) -> str:
    """Its passage, its document unless that stands above, its last headings, and where else it stands."""
    is_same_document = before and (before.document, before.path, before.date) == (line.document, line.path, line.date)
    day = f" ({line.date})" if line.date and str(line.date) not in name else ""
    headings = line.heading.split(" > ")[: -1 if line.quote.startswith("#") else None]
    trail = ["" if is_same_document else name + day, *(words.shorten(one, 90) for one in headings[-_HEADINGS_SHOWN:])]
    page = f"page {line.page}" if line.page else ""
    place = ", ".join(filter(None, [" > ".join(filter(None, trail)), page, line.location, line.speaker]))
    return f"[{line.passage}] {place}{_elsewhere(line)}"


def _elsewhere(line: MatchedLine) -> str:
    places = list(dict.fromkeys(f"{one.document} {one.passage}" for one in line.also))
    if len(places) > _ELSEWHERE_NAMED:
        places = [places[0], f"({len(places) - 2} more)", places[-1]]
    return f"; also in {', '.join(places)}" if places else ""


def _line(line: MatchedLine, links: bool) -> str:
    return f"{line.line or ''}: {compact(line.quote, links or line.is_in_address)}".removeprefix(": ")


def labelled(columns: Sequence[str], row: Sequence[Any]) -> str:
    """A row as "column: value; column: value", without its nulls."""
    cells = [f"{name}: {value}" for name, value in zip(columns, row, strict=True) if value is not None]
    return _cut("; ".join(cells), PAGE_CHARACTERS // 2) or "NULL"


def of_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]], has_more: bool, links: bool) -> Page:
    """A header and a line for each row. A few rows have their labels in them instead."""
    is_labelled = len(rows) <= _LABELLED_ROWS
    body, room, shown = [] if is_labelled else [" | ".join(columns)], PAGE_CHARACTERS, 0
    for row in rows:
        cells = [value if links or not isinstance(value, str) else lines.without_addresses(value) for value in row]
        text = labelled(columns, cells) if is_labelled else _cells(cells)
        room -= len(text)
        if room < 0:
            break
        body.append(text)
        shown += 1
    if has_more or shown < len(rows):
        more = "More follow: narrow it, or go on with OFFSET."
        return Page([f"the first {counted(shown, 'row')}"], [*body, more], shown)
    return Page([counted(shown, "row")], body, shown)


def _cells(row: Iterable[Any]) -> str:
    return _cut(" | ".join("" if value is None else str(value) for value in row), PAGE_CHARACTERS // 4)


def _cut(row: str, most: int) -> str:
    row = words.squeeze(row)
    return row if len(row) <= most else f"{row[:most]}… ({len(row) - most:,} more characters)"


def of_outline(found: Outline) -> Page:
    """The sums by year and by recurring heading, and then the entries."""
    totals = [f"{counted(found.documents, 'document')}, {counted(found.tokens, 'token')}", *sums(found)]
    # A title that several documents share tells none of them apart.
    titles = Counter(entry.title for entry in found.entries)
    entries = [one.model_copy(update={"title": ""}) if titles[one.title] > 1 else one for one in found.entries]
    return Page(totals, [*map(_entry, entries), *found.warnings], len(entries))


def sums(found: Outline, most: int | None = None) -> list[str]:
    """How many documents each year and each recurring heading has."""
    years = [f"{year} ({count})" for year, count in found.years.items()]
    headings = [
        f"{words.shorten(one.heading, 50)} ({one.documents}, {one.tokens:,} tokens)" for one in found.headings[:most]
    ]
    return [
        f"{name}: {', '.join(parts)}" for name, parts in (("By year", years), ("Recurring headings", headings)) if parts
    ]


def _entry(entry: OutlineEntry) -> str:
    return f"{' ' * entry.depth}{words.shorten(entry.name, 100)} ({facts_of(entry)})"


def facts_of(entry: OutlineEntry) -> str:
    """An entry's title, size and dates, as far as its name does not give them."""
    has_other_title = not words.term_set(entry.title) <= words.term_set(entry.name)
    dates = " to ".join(dict.fromkeys(str(day) for day in (entry.date, entry.last_date) if day))
    facts = [
        f'"{words.shorten(entry.title, 60)}"' if has_other_title else "",
        counted(entry.documents, "document") if entry.kind == "folder" else "",
        f"{entry.tokens} tokens",
        "" if dates in entry.name else dates,
        f"from {entry.first_passage}" if entry.kind == "section" else "",
        f"{entry.left_out} not shown" if entry.left_out else "",
    ]
    return ", ".join(filter(None, facts))
